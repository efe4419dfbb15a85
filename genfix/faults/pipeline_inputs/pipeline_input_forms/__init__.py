"""Chats from a `Dataset` or a generator fail in the text and image-text pipelines, as does a list of `images` and
`text` dicts, and a tuple or an iterator of prompts. Patched, each gives the results of a list. A `Dataset`, a generator
and an iterator are read as the results are taken, except that 5.0 to 5.13 read the last two at once.

Symptom: Chats from a `Dataset` or a generator raise.
"""

from genfix.support.pipelines.targets import IMAGE_TEXT, MULTIMODAL_CHATS, TEXT, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "Chats and prompts give the same results from a list, a generator and a Dataset.",
    Releases("4.40.0"),
    (
        *on((TEXT,), "preprocess", "preprocess_text"),
        *on(MULTIMODAL_CHATS, "preprocess", "preprocess"),
        *on((TEXT,), "__call__", "call_text"),
        *on((IMAGE_TEXT,), "__call__", "call_image_text", uses=("images", "text")),
    ),
    effect="crashes",
    added_in="0.2.0",
    companions=(
        "pipeline-constructor-options",
        "pipeline-image-padding",
        "pipeline-lost-inputs",
        "pipeline-padding-side",
        "pipeline-prefill-string",
        "pipeline-text-join",
    ),
    upstream=(30558, 35551, 47142),
    keywords=("KeyDataset", "When passing chat dicts as input, each dict must have a 'role' and 'content' key"),
    example=Example(
        "pipe(dataset_of_two_chats)",
        release="4.57.6",
        stock='raises TypeError: can only concatenate str (not "list") to str',
        right=["!", "."],
    ),
)
