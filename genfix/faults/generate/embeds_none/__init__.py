"""`generate(input_ids, inputs_embeds=None)` raises, so a wrapper that passes on all its arguments cannot call it.
Patched, `None` means that there are no embeddings.

Symptom: `inputs_embeds=None` raises `'NoneType' object is not subscriptable`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "inputs_embeds=None is the same as no inputs_embeds.",
    Releases("4.40.0", "4.54.0"),
    (Target(GENERATION, "GenerationMixin._prepare_model_inputs", "prepare_model_inputs", uses=("model_kwargs",)),),
    effect="crashes",
    added_in="0.2.1",
    upstream=(38467,),
    example=Example(
        'generate("one", inputs_embeds=None)',
        release="4.52.4",
        stock="raises TypeError: 'NoneType' object is not subscriptable",
        right="two three",
    ),
)
