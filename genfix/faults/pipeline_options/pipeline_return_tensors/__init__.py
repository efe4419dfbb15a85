"""`return_tensors=False` returns token ids in the text and image-text pipelines, or raises beside `return_full_text`.
Patched, it returns text.

Symptom: `return_tensors=False` returns token ids.
"""

from genfix.faults.pipeline import pipeline_metadata
from genfix.faults.pipeline.kinds import CHATS, TEXT, on
from genfix.faults.record import Patch, Releases

PATCH = Patch(
    __name__,
    "return_tensors=False returns text.",
    Releases("4.40.0"),
    on((TEXT, *CHATS), "_sanitize_parameters", "sanitize_parameters"),
    around=(pipeline_metadata.PATCH,),
)
