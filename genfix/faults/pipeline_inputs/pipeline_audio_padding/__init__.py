"""In a batch of the text-to-audio pipeline, a short sentence's audio is as long as its batch-mate's, and ends in noise.
Patched, VITS (also MMS) and SpeechT5 give each sentence the length and the end that it has alone. Other models stay as
stock has them.

Symptom: Batched speech ends in noise or silence.
"""

from genfix.support.pipelines.targets import AUDIO, model_attribute_on, on
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

PATCH = Patch(
    __name__,
    "A sentence's audio is as long in a batch as it is alone.",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("forward_params",)),
        *on((AUDIO,), "_forward", "forward"),
        *model_attribute_on(AUDIO),
    ),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        '[result["audio"].size for result in speak(["the sky", "is the sea very deep"], batch_size=2)]',
        release="4.57.6",
        stock=[12, 12],
        right=[6, 12],
    ),
)
