"""With `num_return_sequences` above 1, the image-text, image-to-text and visual question pipelines give an input the
candidates of another, or only one. Patched, each input gets a record for each of its own.

Symptom: With `num_return_sequences`, one picture gets another's caption or answer.
"""

from genfix.support.pipelines.targets import MULTIMODAL_CHATS, on
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

PATCH = Patch(
    __name__,
    "Each input of an image pipeline gets its own candidates.",
    Releases("4.40.0", "5.23.0"),
    (
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("forward_params",)),
        *on(MULTIMODAL_CHATS, "postprocess", "postprocess"),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("pipeline-image-padding",),
    example=Example(
        'options = {"num_beams": 2, "num_return_sequences": 2}\n'
        "[len(captions) for captions in image_to_text(two_images, batch_size=2, generate_kwargs=options)]",
        release="4.57.6",
        stock=[1, 1],
        right=[2, 2],
    ),
)
