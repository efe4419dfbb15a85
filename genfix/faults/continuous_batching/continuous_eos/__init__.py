"""A request never stops if `eos_token_id` is a list, as it is in most chat models. Up to 5.0, an EOS can also come one
token past `max_new_tokens`. Patched, a request ends at any of its EOS tokens, and at its limit.

Symptom: `generate_batch` runs past EOS.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import BATCHING, BATCHING_API, EARLY_BATCHING

PATCH = Patch(
    __name__,
    "A request of continuous batching stops at any EOS in a list, and at its limit.",
    Releases("4.57.0", "5.4.0"),
    (
        Target(
            BATCHING_API, "ContinuousBatchProcessor.update_batch", "update_batch", releases=Releases("4.57.0", "5.4.0")
        ),
        Target(
            f"{BATCHING}.requests", "RequestState.update_with_token", "take_token", releases=Releases("4.57.0", "5.0.0")
        ),
        Target(
            f"{BATCHING}.requests",
            "RequestState.update_and_check_completion",
            "take_token",
            releases=Releases("5.0.0", "5.4.0"),
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    not_covered=EARLY_BATCHING,
    keywords=("transformers serve, ContinuousBatchingManager, never stops",),
    example=Example(
        "model.generate_batch([prompt], config)  # How many tokens? Its third is one of two EOS tokens.",
        release="4.57.6",
        stock=8,
        right=3,
    ),
)
