"""The `tokenizer` that `stop_strings` needs is passed on to the model, and T5 and BART raise a `TypeError`. Patched,
it is not passed on.

Symptom: `stop_strings` raises `TypeError` about `tokenizer` on T5 or BART.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "stop_strings works on models whose forward takes no extra arguments, such as T5 and BART.",
    Releases("4.57.0", "5.0.0"),
    (
        Target(GENERATION, "GenerationMixin._sample", "decode", uses=("generation_config",)),
        Target(GENERATION, "GenerationMixin._beam_search", "decode", uses=("generation_config",)),
    ),
    effect="crashes",
    added_in="0.1.0",
    companions=("beam-pad-fill", "stop-strings-bytes", "stop-strings-no-eos"),
    example=Example(
        '# How many tokens are new?\nt5.generate("yes", max_new_tokens=2, stop_strings=["xyz"], tokenizer=tokenizer)',
        release="4.57.6",
        stock="raises TypeError: T5ForConditionalGeneration.forward() got an unexpected keyword argument 'tokenizer'",
        right=2,
    ),
)
