"""`generate(cache_implementation="paged")` reads padding as text, raises if the answers differ in length, and returns a
tensor of shape `(1, rows, length)`. Patched, it returns what `generate()` does with any other cache: one row for each
prompt, filled with the pad token.

Code that takes `output[0]` to get the rows must drop that index.

Symptom: `cache_implementation="paged"` gives a padded batch wrong text.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATE_BATCH, GENERATION

PATCH = Patch(
    __name__,
    "generate() with a paged cache ignores padding, and returns one row for each prompt.",
    Releases("5.0.0"),
    (Target(GENERATION, "GenerationMixin.generate", "generate"), GENERATE_BATCH),
    effect="outputs",
    added_in="0.2.1",
    companions=("continuous-eos", "continuous-order", "continuous-shared-prefix", "continuous-window"),
    example=Example(
        'model.generate(**padded_batch, cache_implementation="paged")  # Is it what the default cache gives?',
        release="5.5.4",
        stock=False,
        right=True,
    ),
)
