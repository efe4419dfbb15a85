"""`return_dict_in_generate=True`, from the call or the checkpoint, makes the pipeline raise. Patched, it returns the
text, and no other field, as stock does from 5.7. On 4.43.0 to 4.43.2, `logprob_threshold` has the same fault.

Symptom: `return_dict_in_generate` crashes a transcription.
"""

from genfix.faults.pipeline.kinds import SPEECH, lending_the_model
from genfix.faults.record import Patch, Releases
from genfix.faults.speech import asr_candidate_rows
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "return_dict_in_generate does not break a transcript.",
    Releases("4.40.0", "5.7.0"),
    (*in_the_pipeline("_forward"), *lending_the_model(SPEECH)),
    around=(asr_candidate_rows.PATCH,),
)
