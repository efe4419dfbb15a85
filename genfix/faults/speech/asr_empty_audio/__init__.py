"""With `chunk_length_s`, an empty file raises, or ends the results, so that three files give one. Patched, its text is
empty. Without chunks, it counts as a tenth of a second of silence, where CTC models and word times raised.

Symptom: A list of files gives too few transcripts.
"""

from genfix.faults.record import Patch, Releases
from genfix.faults.speech import asr_resample
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "An empty file has a result, and so have those after it.",
    Releases("4.40.0"),
    in_the_pipeline("preprocess", "postprocess"),
    around=(asr_resample.PATCH,),
)
