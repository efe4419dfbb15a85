"""A tokenizer that pads on the right corrupts batched prompts. Patched, the padding that the attention mask marks is
moved to the left. Your tokenizer is not changed.

Symptom: Batched prompts get nonsense, with a tokenizer that pads on the right.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import TEXT_PIPELINE

PATCH = Patch(
    __name__,
    "Prompts are padded on the left, whatever the tokenizer says.",
    Releases("4.40.0", "5.3.0"),
    (Target(TEXT_PIPELINE, "TextGenerationPipeline._forward", "forward"),),
    effect="outputs",
    added_in="0.1.0",
    upstream=(38071, 43906, 44021),
    keywords=(
        "a batch gives a different output than a single input; batched results differ; batch size changes the output",
        "right-padding, padding_side, garbage, gibberish",
        "A decoder-only architecture is being used, but right-padding was detected",
    ),
    example=Example(
        'pipe(["the sky is", "yes"], batch_size=2)[1]  # The tokenizer pads on the right.',
        release="4.57.6",
        stock="yes.",
        right="yes!",
    ),
)
