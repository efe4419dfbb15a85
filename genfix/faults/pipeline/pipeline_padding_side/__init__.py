"""A tokenizer that pads on the right corrupts batched prompts. Patched, the padding that the attention mask marks is
moved to the left. Your tokenizer is not changed.

Symptom: Batched prompts get nonsense, with a tokenizer that pads on the right.
"""

from genfix.faults.modules import TEXT_PIPELINE
from genfix.faults.record import Patch, Releases, Target
from genfix.faults.text import pipeline_stop_sequence

PATCH = Patch(
    __name__,
    "Prompts are padded on the left, whatever the tokenizer says.",
    Releases("4.40.0", "5.3.0"),
    (Target(TEXT_PIPELINE, "TextGenerationPipeline._forward", "forward"),),
    inside=(pipeline_stop_sequence.PATCH,),
)
