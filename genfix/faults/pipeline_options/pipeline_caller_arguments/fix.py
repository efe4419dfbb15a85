"""The image-text and text-to-audio pipelines write into objects that belong to the caller.

`_sanitize_parameters` and `_forward` change dicts of options, `Chat.__init__` puts images into the messages, and
`TextToAudioPipeline.__init__` changes the model's config. The patch passes copies, and restores the config.
"""

import copy
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction
from genfix.support.pipelines.params import NESTED_KWARGS, is_kind, options_in, with_options
from genfix.support.pipelines.targets import AUDIO

_SOURCES = {"image", "url", "path", "base64"}


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    return stock(self, *args, **_with_copies(options, (*NESTED_KWARGS, "preprocess_params", "processor_kwargs")))


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    """Each batch gets its own copies, because the constructor's dicts are used again by every call."""
    construction.hit_if_it_acted(__name__, self)
    if is_kind(self, AUDIO) and (config := options_in(self, params).get("generation_config")) is not None:
        params = with_options(self, params, generation_config=copy.copy(config))
    return stock(self, model_inputs, **_with_copies(params, NESTED_KWARGS))


def init_audio(stock: Stock, self: Any, /, *args: Any, **options: Any) -> None:
    config = getattr(args[0] if args else options.get("model"), "config", None)
    before = dict(getattr(config, "__dict__", ()))
    stock(self, *args, **options)
    is_changed = any(before.get(name, before) is not value for name, value in getattr(config, "__dict__", {}).items())
    construction.record(__name__, self, has_acted=is_changed)
    if is_changed:
        hit(__name__)
        for name in vars(config).keys() - before.keys():
            del vars(config)[name]
        vars(config).update(before)


def init_chat(stock: Stock, self: Any, /, messages: Any, **call: Any) -> None:
    if isinstance(messages, list | tuple) and any(map(_gets_filled_in, messages)):
        hit(__name__)
        messages = [
            {**message, "content": list(map(copy.copy, message["content"]))} if _gets_filled_in(message) else message
            for message in messages
        ]
    stock(self, messages, **call)


def misses(pipeline: Any) -> bool:
    return is_kind(pipeline, AUDIO) and construction.was_made_without(__name__, pipeline)


def _with_copies(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    copies = {name: dict(options[name]) for name in names if isinstance(options.get(name), dict)}
    if any(copies.values()):
        hit(__name__)
    return {**options, **copies}


def _gets_filled_in(message: Any) -> bool:
    parts = message.get("content") if isinstance(message, dict) else None
    return isinstance(parts, list) and any(
        isinstance(part, dict) and part.get("type") in ("image", "image_url") and not _SOURCES & part.keys()
        for part in parts
    )
