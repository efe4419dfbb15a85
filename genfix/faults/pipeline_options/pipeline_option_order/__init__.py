"""A pipeline's own defaults beat the checkpoint's generation config, and the task parameters in the model's config beat
the constructor. So `pipeline("text-generation", "gpt2", do_sample=False)` samples. Patched, an option comes from the
first of these that gives it: the call, the constructor, the task parameters, the generation config, the pipeline.

**This changes what many programs print.** Exactly these values change:

| Option | Stock | Patched |
|---|---|---|
| One that the constructor and the task parameters both give | the task's | the constructor's |
| `max_new_tokens` in the checkpoint | 256 | the checkpoint's |
| `temperature` or `do_sample` in the checkpoint, for text generation | 0.7, and sampling | the checkpoint's |
| `num_beams` in the checkpoint | 4 for text-to-text, 5 for speech | the checkpoint's |
| The constructor's `generation_config`, before 5.16 | `TypeError` | its values |

Such a value yields to stock's in a call that it does not go with: one that would raise, as two candidates from a
greedy checkpoint do, or whose minimum length or `temperature` it would leave without effect.

To keep the old results, set `GENFIX_SKIP=pipeline-option-order`, or pass the value of the stock column in the call.
The options are settled in the constructor, so apply genfix first. On 4.x, a value that equals the library's default,
such as `do_sample=False`, needs `explicit-config` too if it is in the checkpoint, or if the checkpoint says otherwise.

Symptom: A pipeline samples despite `do_sample=False`, or ignores the checkpoint's settings.
"""

from genfix.support.pipelines.targets import WITH_GENERATION_CONFIG, on
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

PATCH = Patch(
    __name__,
    "An option comes from the call, the constructor, the task, the checkpoint or the pipeline, in that order.",
    Releases("4.52.0", "5.20.0"),
    (
        Target(PIPELINE, "Pipeline.__init__", "init_pipeline", uses=("model", "task")),
        *on(WITH_GENERATION_CONFIG, "_forward", "forward"),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("beam-done-mask", "explicit-config", "pipeline-max-length"),
    upstream=(47752, 47754, 47953),
    keywords=(
        "got multiple values for keyword argument 'generation_config'",
        "greedy, not deterministic, random, precedence",
    ),
    example=Example(
        '# How many tokens are new? The checkpoint has max_new_tokens=3.\npipeline("text-generation", model)("yes")',
        release="4.57.6",
        stock=256,
        right=3,
    ),
)
