"""`generate_batch` returns its results in the order in which they finish. On 5.0 it also numbers the requests after it
has sorted them, so `req_0` is not the first prompt's. Patched, request n is prompt n, and the results are in that
order.

Symptom: The results of `generate_batch` belong to other prompts.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import BATCHING_API, EARLY_BATCHING, GENERATE_BATCH

PATCH = Patch(
    __name__,
    "The results of continuous batching are in the order of the prompts.",
    Releases("4.57.0", "5.1.0"),
    (
        GENERATE_BATCH,
        Target(
            BATCHING_API, "ContinuousBatchingManager.add_requests", "add_requests", releases=Releases("5.0.0", "5.1.0")
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    not_covered=EARLY_BATCHING,
    upstream=(43626,),
    example=Example(
        "[len(result.prompt_ids) for result in model.generate_batch(prompts, config).values()]",
        release="4.57.6",
        stock=[11, 3, 1],
        right=[3, 11, 1],
    ),
)
