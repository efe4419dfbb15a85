"""Where each pipeline keeps the options of generate(): among its forward parameters, or in dicts inside them."""

from functools import lru_cache
from typing import Any

from genfix.support.pipelines.targets import AUDIO, MULTIMODAL_CHATS, Kind

NESTED_KWARGS = ("forward_params", "generate_kwargs")  # The later one wins.


def is_kind(pipeline: Any, *kinds: Kind) -> bool:
    return _is_kind(type(pipeline), kinds)  # type: ignore[arg-type]


@lru_cache(256)
def _is_kind(pipeline_class: type, kinds: tuple[Kind, ...]) -> bool:
    return any((base.__module__, base.__name__) == kind[:2] for base in pipeline_class.__mro__ for kind in kinds)


def options_in(pipeline: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The options of generate() in a pipeline's forward parameters. The result must not be changed."""
    if not is_kind(pipeline, *MULTIMODAL_CHATS, AUDIO):
        return params
    return {**(params.get(NESTED_KWARGS[0]) or {}), **(params.get(NESTED_KWARGS[1]) or {})}


def with_options(pipeline: Any, params: dict[str, Any], **options: Any) -> dict[str, Any]:
    if not is_kind(pipeline, *MULTIMODAL_CHATS, AUDIO):
        return {**params, **options}
    return {**params, "generate_kwargs": {**(params.get("generate_kwargs") or {}), **options}}


def tokenizer_of(pipeline: Any) -> Any:
    """The pipeline's tokenizer. While the constructor reads its options, only the processor has it."""
    own = pipeline.tokenizer
    return getattr(getattr(pipeline, "processor", None), "tokenizer", None) if own is None else own


def is_torch(pipeline: Any) -> bool:
    return getattr(pipeline, "framework", "pt") == "pt"
