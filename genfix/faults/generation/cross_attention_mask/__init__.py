"""An encoder-decoder's `attention_mask` never reaches cross-attention, so padding changes the answer. Patched, it
does. PEFT keeps its own reference to the patched method, so apply genfix before you make a PEFT model.

Symptom: T5 or BART answers differently in a padded batch.
"""

from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "An encoder-decoder's attention_mask reaches cross-attention.",
    Releases("4.49.0", "4.50.0"),
    (
        Target(GENERATION, "GenerationMixin.prepare_inputs_for_generation", "prepare_inputs", uses=("attention_mask",)),
        Target(
            GENERATION,
            "GenerationMixin._prepare_decoder_input_ids_for_generation",
            "start_decoder",
            uses=("model_kwargs",),
        ),
    ),
)
