"""An image-text call writes into your `generate_kwargs`, so that a second call raises or differs, and on 4.x into your
chat. Making a text-to-audio pipeline copies the generation config into the model's config, after which, from 5.0,
the model's own `generate()` raises. Patched, your dicts, your chat and the model's config stay as they were.

Symptom: A second call raises "'max_new_tokens' is defined twice", or gets the first call's picture.
"""

from genfix.support.pipelines.targets import AUDIO, IMAGE_TEXT, MULTIMODAL_CHATS, on
from genfix.support.record import Example, Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A pipeline leaves the caller's dicts, chat and model config as they were.",
    Releases("4.40.0", "5.24.0"),
    (
        *on((*MULTIMODAL_CHATS, AUDIO), "_sanitize_parameters", "sanitize_parameters"),
        *on((*MULTIMODAL_CHATS, AUDIO), "_forward", "forward"),
        *on((AUDIO,), "__init__", "init_audio"),
        Target(IMAGE_TEXT.module, "Chat.__init__", "init_chat", releases=Releases("4.47.0", "5.0.0")),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("pipeline-constructor-options", "pipeline-image-padding"),
    keywords=(
        "'max_new_tokens' is defined twice, once in 'generate_kwargs'",
        "The number of images in the chat messages should be the same",
        "mutates",
    ),
    example=Example(
        "model.generation_config.marker = 1\n"
        'pipeline("text-to-audio", model)\n'
        '[name for name in vars(model.config) if name == "marker"]',
        release="4.57.6",
        stock=["marker"],
        right=[],
    ),
)
