"""Where each pipeline keeps the options of generate(): among its forward parameters, or in dicts inside them."""

from functools import lru_cache
from typing import Any

from genfix.faults.pipeline.kinds import AUDIO, CHATS, Kind

NESTS = ("forward_params", "generate_kwargs")  # The later one wins.


def is_kind(pipeline: Any, *kinds: Kind) -> bool:
    return _is_kind(type(pipeline), kinds)  # type: ignore[arg-type]


@lru_cache(256)
def _is_kind(pipeline_class: type, kinds: tuple[Kind, ...]) -> bool:
    return any((base.__module__, base.__name__) == kind[:2] for base in pipeline_class.__mro__ for kind in kinds)


def options_in(pipeline: Any, params: dict[str, Any]) -> dict[str, Any]:
    """To read only."""
    if not is_kind(pipeline, *CHATS, AUDIO):
        return params
    return {**(params.get(NESTS[0]) or {}), **(params.get(NESTS[1]) or {})}


def with_options(pipeline: Any, params: dict[str, Any], **options: Any) -> dict[str, Any]:
    if not is_kind(pipeline, *CHATS, AUDIO):
        return {**params, **options}
    return {**params, "generate_kwargs": {**(params.get("generate_kwargs") or {}), **options}}


def tokenizer_of(pipeline: Any) -> Any:
    """The constructor takes it out of the processor only after it has read its options."""
    own = pipeline.tokenizer
    return getattr(getattr(pipeline, "processor", None), "tokenizer", None) if own is None else own


def is_torch(pipeline: Any) -> bool:
    return getattr(pipeline, "framework", "pt") == "pt"
