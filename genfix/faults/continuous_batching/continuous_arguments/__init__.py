"""Continuous batching writes `eos_token_id=-1` into your generation config, and on 4.57 clears the model's `top_p`.
`generate_batch` also leaves the model in eval mode, and on 5.0 to 5.8 with paged attention, so that the next
`generate()` fails. Patched, all of these stay as they were.

A manager that you start yourself or make persistent changes them as on stock, and so does a call that overlaps with
one.

Symptom: `generate()` changes, or raises, after `generate_batch`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import BATCHING_API, EARLY_BATCHING, GENERATE_BATCH

PATCH = Patch(
    __name__,
    "Continuous batching leaves the model and the generation config as they were.",
    Releases("4.57.0"),
    (
        Target(
            BATCHING_API,
            "ContinuousMixin.init_continuous_batching",
            "init_continuous_batching",
            uses=("generation_config",),
        ),
        GENERATE_BATCH,
    ),
    effect="outputs",
    added_in="0.2.1",
    not_covered=EARLY_BATCHING,
    upstream=(45943,),
    keywords=("paged|sdpa, model.train(), rollouts",),
    example=Example(
        "model.generate_batch(prompts, config)\nconfig.eos_token_id",
        release="4.57.6",
        stock=-1,
        right=None,
    ),
)
