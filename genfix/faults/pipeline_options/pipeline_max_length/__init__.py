"""A pipeline's default of 256 new tokens beats a `max_length` from the call or the task parameters, and one of 20 from
the constructor. Patched, that `max_length` holds, and does not count a batch's padding. So a t5-small summary stops at
its task's 200 tokens, as it did before 4.52. On 5.x, MusicGen no longer writes one frame more than it.

The 256 stay if the prompt leaves no room under `max_length`, if your minimum length lies above it, or if it would take
the text past the model's positions. In text generation they also stay where only the task parameters give a
`max_length`, as gpt2's do, or where you assign the task's own value to the pipeline's config. A `max_new_tokens` that
you or the checkpoint gave still wins, as in `generate()`; pass `max_new_tokens=256` to keep stock's results.

Symptom: A pipeline ignores `max_length`, and writes 256 tokens.
"""

from genfix.support.pipelines.targets import WITH_GENERATION_CONFIG, on
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CONFIG, PIPELINE_CONSTRUCTOR

PATCH = Patch(
    __name__,
    "An explicit max_length beats the pipeline's default max_new_tokens.",
    Releases("4.52.0", "5.20.0"),
    (
        PIPELINE_CONSTRUCTOR,
        Target(CONFIG, "GenerationConfig.max_new_tokens", "max_new_tokens", releases=Releases("5.0.0"), adds=True),
        *on(WITH_GENERATION_CONFIG, "_forward", "forward"),
    ),
    effect="outputs",
    added_in="0.2.0",
    upstream=(40751,),
    keywords=("Both `max_new_tokens` and `max_length` seem to have been set", "too long"),
    example=Example(
        'len(pipe("yes", max_length=4, return_tensors=True)[0]["generated_token_ids"])',
        release="4.57.6",
        stock=257,
        right=4,
    ),
)
