"""`stop_strings` raises in a pipeline, from the call, the constructor or the checkpoint, as `generate()` gets no
tokenizer. Patched, it gets the pipeline's, unless you passed one.

Symptom: In a pipeline, `stop_strings` raises "we could not locate a tokenizer".
"""

from genfix.faults.pipeline import pipeline_padding_side
from genfix.faults.pipeline.kinds import SPEECH, TEXT, TEXT_SIBLINGS, on
from genfix.faults.pipeline_options import pipeline_option_order
from genfix.faults.record import Patch, Releases

PATCH = Patch(
    __name__,
    "stop_strings works in the pipelines.",
    Releases("4.41.0"),
    on((TEXT, *TEXT_SIBLINGS, SPEECH), "_forward", "forward"),
    inside=(pipeline_padding_side.PATCH,),
    around=(pipeline_option_order.PATCH,),
)
