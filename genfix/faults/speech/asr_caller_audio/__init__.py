"""A call takes the samples and the rate out of your audio dict, so that a second call, or a second pass over your list,
raises. Patched, the dict stays as it was.

Symptom: An audio dict is empty after a call.
"""

from genfix.faults.record import Patch, Releases
from genfix.faults.speech import asr_empty_audio
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "A call leaves the caller's audio dict as it was.",
    Releases("4.40.0"),
    in_the_pipeline("preprocess"),
    around=(asr_empty_audio.PATCH,),
)
