"""An encoder-decoder's `attention_mask` never reaches cross-attention, so padding changes the answer. Patched, it
does. PEFT keeps its own reference to the patched method, so apply genfix before you make a PEFT model.

Symptom: T5 or BART answers differently in a padded batch.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "An encoder-decoder's attention_mask reaches cross-attention.",
    Releases("4.49.0", "4.50.0"),
    (
        Target(GENERATION, "GenerationMixin.prepare_inputs_for_generation", "prepare_inputs", uses=("attention_mask",)),
        Target(
            GENERATION,
            "GenerationMixin._prepare_decoder_input_ids_for_generation",
            "prepare_decoder_input_ids",
            uses=("model_kwargs",),
        ),
    ),
    effect="outputs",
    added_in="0.1.0",
    upstream=(36018,),
    keywords=(
        "a batch gives a different output than a single input; batched results differ; batch size changes the output",
    ),
    example=Example(
        't5.generate(["blue sky", "one two three four five"], output_scores=True).scores[0][0, :3]',
        release="4.49.0",
        stock=[0.327, 0.412, 0.888],
        right=[0.345, 0.412, 0.834],
    ),
)
