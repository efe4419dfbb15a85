"""Whisper hears 30 s at a time, and its times start again in each window. To 4.52 the pipeline returns them so. Later
it guesses where a window began, and is wrong after a skipped window, or if a window's first word comes later than the
last one's did. Patched, times count from the start of the file.

Symptom: Timestamps start again, or are 30 s early.
"""

from genfix.faults.record import Patch, Releases
from genfix.faults.speech import asr_language
from genfix.faults.speech.targets import JOINING_SEGMENTS, in_the_pipeline

PATCH = Patch(
    __name__,
    "Times count from the start of the file.",
    Releases("4.40.0"),
    (JOINING_SEGMENTS, *in_the_pipeline("_forward", "postprocess")),
    around=(asr_language.PATCH,),
)
