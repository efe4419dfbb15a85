"""The constructor takes the task's `prefix`, such as T5's "summarize: ", out of the model's config. A second pipeline
on that model, and the config that it saves, lack it. Patched, the config keeps it.

Symptom: A second T5 pipeline on one model no longer summarises or translates.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

PATCH = Patch(
    __name__,
    "Making a pipeline leaves the task's prefix in the model's config.",
    Releases("4.45.0", "5.20.0"),
    (
        Target(PIPELINE, "Pipeline.__init__", "init_pipeline", uses=("model", "task")),
        Target(PIPELINE, "Pipeline.forward", "forward"),
    ),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        'pipeline("text-generation", model)\nmodel.config.task_specific_params["text-generation"].get("prefix")',
        release="4.57.6",
        stock=None,
        right="the sky",
    ),
)
