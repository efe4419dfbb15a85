"""With `do_sample=True` and an assistant model, the assistant's favourite token comes far too often: one that the model
gives 50% can get 90%. Patched, the samples follow the model's distribution. A seed gives other text than before.
With `guidance_scale`, it acts only beside `guidance-rows`.

Symptom: Sampling with an assistant is less varied than without.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CANDIDATE_GENERATORS

PATCH = Patch(
    __name__,
    "Sampling with an assistant model keeps the model's distribution.",
    Releases("4.41.0", "4.45.0"),
    (
        Target(
            CANDIDATE_GENERATORS,
            "AssistedCandidateGenerator.__init__",
            "init_candidate_generator",
            uses=("generation_config", "input_ids", "model_kwargs"),
        ),
        Target(CANDIDATE_GENERATORS, "AssistedCandidateGenerator.get_candidates", "get_candidates"),
    ),
    effect="outputs",
    added_in="0.2.0",
    upstream=(32867, 33534),
    keywords=("speculative decoding, distribution, biased",),
    example=Example(
        "# Eight words are equally likely. How many of 40 answers are the assistant's favourite?\n"
        'generate(":", do_sample=True, assistant_model=assistant)',
        release="4.44.2",
        stock="40 of 40",
        right="a few",
    ),
)
