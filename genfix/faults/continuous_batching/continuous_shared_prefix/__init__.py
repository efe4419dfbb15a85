"""A request that starts like an earlier one reuses its blocks, as requests with one system prompt do. In that step the
attention mask is prepared for too few keys. Other requests of the batch can then attend to the wrong request's tokens,
and a batch that outgrows its buffers raises. Patched, the step counts the shared tokens.

Symptom: `generate_batch` gives wrong text to prompts beside one that shares a prefix.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import BATCHING, BATCHING_API

_SCHEDULER = f"{BATCHING}.scheduler"
_RELEASES = Releases("5.4.0", "5.7.0")  # The scheduler's methods differ on the others.

PATCH = Patch(
    __name__,
    "Continuous batching keeps requests apart when they share a prefix.",
    _RELEASES,
    (
        Target(BATCHING_API, "ContinuousBatchProcessor.prepare_next_batch", "prepare_next_batch", releases=_RELEASES),
        Target(_SCHEDULER, "Scheduler._process_candidates", "process_candidates", releases=_RELEASES),
        Target(_SCHEDULER, "Scheduler._allocate_blocks_if_needed", "allocate_blocks_if_needed", releases=_RELEASES),
    ),
    effect="outputs",
    added_in="0.2.4",
    upstream=(45530,),
    example=Example(
        "model.generate_batch(prompts_that_begin_alike, config)  # Is it generate()'s text?",
        release="5.5.4",
        stock=False,
        right=True,
    ),
)
