"""An image-text chat that ends with the start of the assistant's answer raises if that is a string, and not a list of
parts. Patched, the answer goes on from it, and comes back as a string.

Symptom: An image-text chat that ends with an assistant's string raises.
"""

from genfix.support.pipelines.targets import MULTIMODAL_CHATS, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "An image-text answer goes on from an assistant's message that is a string.",
    Releases("4.47.0", "5.24.0"),
    (*on(MULTIMODAL_CHATS, "preprocess", "preprocess"), *on(MULTIMODAL_CHATS, "postprocess", "postprocess")),
    effect="crashes",
    added_in="0.2.0",
    companions=("pipeline-candidate-rows", "pipeline-image-padding"),
    example=Example(
        '# How does the answer begin?\nimage_text(text=[question, {"role": "assistant", "content": "maybe"}])',
        release="4.57.6",
        stock="raises TypeError: string indices must be integers, not 'str'",
        right="maybe",
    ),
)
