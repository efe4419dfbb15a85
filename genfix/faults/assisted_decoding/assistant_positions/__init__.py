"""An assistant with another tokenizer gets the main model's positions, and raises where it needs more tokens for the
prompt. Patched, it then counts its own.

Symptom: An assistant with another tokenizer raises about a tensor's size.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CANDIDATE_GENERATORS

PATCH = Patch(
    __name__,
    "An assistant with another tokenizer may need more tokens than the main model.",
    Releases("5.0.0", "5.14.0"),
    (Target(CANDIDATE_GENERATORS, "AssistedCandidateGenerator._prepare_generation_args", "prepare_generation_args"),),
    effect="crashes",
    added_in="0.2.0",
    companions=("assisted-stop", "sliding-window-drafts"),
    upstream=(46936,),
    keywords=("universal assisted generation, speculative decoding",),
    example=Example(
        'generate("the sky is", assistant_model=speller, assistant_tokenizer=letters, tokenizer=tokenizer)',
        release="5.5.4",
        stock="raises RuntimeError: The size of tensor a (10) must match the size of tensor b (3)",
        right=["blue and very deep </s>"],
    ),
)
