"""A tokenizer that pads on the right corrupts a batch of the image-text and visual question pipelines. Patched, the
padding is moved to the left, and your tokenizer is not changed. BLIP, GIT and on 4.47 LLaVA read padding on either side
as text, so their batch runs in groups of one length.

Symptom: An image question is answered differently in a batch.
"""

from genfix.support.pipelines.targets import MULTIMODAL_CHATS, VISUAL_QUESTIONS, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "Padding does not change the answers of the image-text and visual question pipelines.",
    Releases("4.40.0", "5.25.0"),
    on((*MULTIMODAL_CHATS, VISUAL_QUESTIONS), "_forward", "forward"),
    effect="outputs",
    added_in="0.2.0",
    keywords=(
        "a batch gives a different output than a single input; batched results differ; batch size changes the output",
        "right-padding, padding_side, garbage, vision",
    ),
    example=Example(
        "image_text(text=chats, batch_size=4)[::2]  # The tokenizer pads on the right.",
        release="4.57.6",
        stock=["is skyc no one", "foura and! the"],
        right=["is skyc no one", ": fouraaa"],
    ),
)
