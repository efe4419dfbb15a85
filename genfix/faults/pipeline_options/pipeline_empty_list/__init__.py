"""An empty list or generator raises `IndexError` or `StopIteration` in the text and image-text pipelines, and from 5.0
in every pipeline. Patched, no inputs give an empty list.

Symptom: An empty list of inputs raises `IndexError`.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.pipeline.kinds import CHATS, TEXT, on
from genfix.faults.pipeline_options import pipeline_input_forms
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "No inputs give no results.",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "Pipeline.__call__", "call", releases=Releases("5.0.0")),
        *on((TEXT,), "__call__", "call", releases=Releases("4.40.0", "5.0.0")),
        *on(CHATS, "__call__", "call"),
    ),
    around=(pipeline_input_forms.PATCH,),
)
