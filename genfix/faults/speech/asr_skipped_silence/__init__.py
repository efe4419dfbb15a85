"""When `no_speech_threshold` skips a whole clip, `generate()` returns floats for tokens, and the pipeline raises.
Patched, the tokens are integers, and that clip's text is empty.

Symptom: A silent clip raises with `no_speech_threshold`.
"""

from genfix.faults.pipeline.kinds import SPEECH, lending_the_model
from genfix.faults.record import Patch, Releases
from genfix.faults.speech import asr_dict_output
from genfix.faults.speech.targets import JOINING_SEGMENTS, in_the_pipeline

PATCH = Patch(
    __name__,
    "A clip that is skipped as silence has an empty text.",
    Releases("4.40.0"),
    (JOINING_SEGMENTS, *in_the_pipeline("_forward"), *lending_the_model(SPEECH)),
    around=(asr_dict_output.PATCH,),
)
