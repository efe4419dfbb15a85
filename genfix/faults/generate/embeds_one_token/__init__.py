"""An `inputs_embeds` prompt of one position is fed again at every step. Patched, it is fed once.

Symptom: An `inputs_embeds` prompt of one position gives nonsense.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "An inputs_embeds prompt of one position is fed once.",
    Releases("4.49.0", "5.0.0"),
    (
        Target(GENERATION, "GenerationMixin._update_model_kwargs_for_generation", "update_model_kwargs"),
        Target(GENERATION, "GenerationMixin.prepare_inputs_for_generation", "prepare_inputs", uses=("inputs_embeds",)),
    ),
    effect="outputs",
    added_in="0.1.0",
    upstream=(41863, 42088),
    example=Example(
        'generate(inputs_embeds=embed("one"))',
        release="4.57.6",
        stock="two two two",
        right="two three four",
    ),
)
