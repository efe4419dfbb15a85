"""`return_tensors=False` returns token ids in the text and image-text pipelines, or raises beside `return_full_text`.
Patched, it returns text.

Symptom: `return_tensors=False` returns token ids.
"""

from genfix.support.pipelines.targets import MULTIMODAL_CHATS, TEXT, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "return_tensors=False returns text.",
    Releases("4.40.0"),
    (
        *on((TEXT, *MULTIMODAL_CHATS), "_sanitize_parameters", "sanitize_parameters"),
        *on((TEXT, *MULTIMODAL_CHATS), "postprocess", "postprocess"),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("pipeline-image-padding", "pipeline-padding-side", "pipeline-text-join"),
    keywords=("`return_full_text` is mutually exclusive with `return_tensors`",),
    example=Example(
        'pipe("yes", return_tensors=False)[0]["generated_text"]',
        release="4.57.6",
        stock="raises KeyError: 'generated_text'",
        right="yes!",
    ),
)
