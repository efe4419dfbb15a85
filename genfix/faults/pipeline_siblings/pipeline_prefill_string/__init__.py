"""An image-text chat that ends with the start of the assistant's answer raises if that is a string, and not a list of
parts. Patched, the answer goes on from it, and comes back as a string.

Symptom: An image-text chat that ends with an assistant's string raises.
"""

from genfix.faults.pipeline.kinds import CHATS, on
from genfix.faults.pipeline_options import pipeline_input_forms
from genfix.faults.pipeline_siblings import pipeline_candidate_rows
from genfix.faults.record import Patch, Releases

PATCH = Patch(
    __name__,
    "An image-text answer goes on from an assistant's message that is a string.",
    Releases("4.47.0", "5.24.0"),
    (*on(CHATS, "preprocess", "preprocess"), *on(CHATS, "postprocess", "postprocess")),
    inside=(pipeline_candidate_rows.PATCH, pipeline_input_forms.PATCH),
)
