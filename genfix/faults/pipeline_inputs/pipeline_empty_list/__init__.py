"""An empty list or generator raises `IndexError` or `StopIteration` in the text and image-text pipelines, and from 5.0
in every pipeline. Patched, no inputs give an empty list.

Symptom: An empty list of inputs raises `IndexError`.
"""

from genfix.support.pipelines.targets import MULTIMODAL_CHATS, TEXT, on
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

PATCH = Patch(
    __name__,
    "No inputs give no results.",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "Pipeline.__call__", "call", releases=Releases("5.0.0")),
        *on((TEXT,), "__call__", "call", releases=Releases("4.40.0", "5.0.0")),
        *on(MULTIMODAL_CHATS, "__call__", "call"),
    ),
    effect="crashes",
    added_in="0.2.0",
    example=Example(
        "pipe([])",
        release="4.57.6",
        stock="raises IndexError: list index out of range",
        right=[],
    ),
)
