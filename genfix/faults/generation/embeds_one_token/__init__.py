"""An `inputs_embeds` prompt of one position is fed again at every step. Patched, it is fed once.

Symptom: An `inputs_embeds` prompt of one position gives nonsense.
"""

from genfix.faults.generation import cross_attention_mask
from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "An inputs_embeds prompt of one position is fed once.",
    Releases("4.49.0", "5.0.0"),
    (
        Target(GENERATION, "GenerationMixin._update_model_kwargs_for_generation", "update_model_kwargs"),
        Target(GENERATION, "GenerationMixin.prepare_inputs_for_generation", "prepare_inputs", uses=("inputs_embeds",)),
    ),
    inside=(cross_attention_mask.PATCH,),
)
