"""The constructor takes the task's `prefix`, such as T5's "summarize: ", out of the model's config. A second pipeline
on that model, and the config that it saves, lack it. Patched, the config keeps it.

Symptom: A second T5 pipeline on one model no longer summarises or translates.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.pipeline_options import pipeline_option_order
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Making a pipeline leaves the task's prefix in the model's config.",
    Releases("4.45.0", "5.20.0"),
    (Target(PIPELINE, "Pipeline.__init__", "init_pipeline", uses=("model", "task")),),
    inside=(pipeline_option_order.PATCH,),
)
