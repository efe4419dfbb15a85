"""With `num_return_sequences` above 1, the image-text, image-to-text and visual question pipelines give an input the
candidates of another, or only one. Patched, each input gets a record for each of its own.

Symptom: With `num_return_sequences`, one picture gets another's caption or answer.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.pipeline import pipeline_lost_inputs
from genfix.faults.pipeline.kinds import CHATS, on
from genfix.faults.pipeline_options import pipeline_caller_arguments
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Each input of an image pipeline gets its own candidates.",
    Releases("4.40.0", "5.23.0"),
    (
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("forward_params",)),
        *on(CHATS, "postprocess", "postprocess"),
    ),
    around=(pipeline_caller_arguments.PATCH, pipeline_lost_inputs.PATCH),
)
