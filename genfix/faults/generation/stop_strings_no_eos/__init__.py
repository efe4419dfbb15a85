"""If neither the model nor the call has an EOS token, a row that meets a stop string runs on until its batch-mates have
stopped too. Patched, it is filled with the pad token, as it is with an EOS. With no pad token, it still runs on.

Symptom: A row goes on after its stop string while its batch-mates run.
"""

from genfix.faults.generation import stop_strings_tokenizer
from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A row of a batch ends at its stop string, also without an EOS token.",
    Releases("4.41.0"),
    (Target(GENERATION, "GenerationMixin._sample", "decode", uses=("generation_config", "stopping_criteria")),),
    inside=(stop_strings_tokenizer.PATCH,),
)
