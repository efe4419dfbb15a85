"""`_sanitize_parameters` tests `return_tensors is not None`, so False counts as True."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction
from genfix.support.pipelines.params import is_kind
from genfix.support.pipelines.targets import MULTIMODAL_CHATS, TEXT


def sanitize_parameters(stock: Stock, self: Any, /, **options: Any) -> Any:
    if construction.is_in_constructor(self) and any(
        options.get(name) is not None for name in ("return_tensors", "return_type")
    ):
        construction.record(__name__, self, has_acted=options.get("return_tensors") is False)
    if options.get("return_tensors") is False:
        hit(__name__)
        del options["return_tensors"]
        if _returns_tensors(self) and options.get("return_full_text") is None:
            options.setdefault("return_type", type(self._postprocess_params["return_type"]).FULL_TEXT)
    return stock(self, **options)


def postprocess(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Only counts the hit, for a `return_tensors=False` that the constructor got."""
    construction.hit_if_it_acted(__name__, self)
    return stock(self, *args, **kwargs)


def misses(pipeline: Any) -> bool:
    is_ours = is_kind(pipeline, TEXT, *MULTIMODAL_CHATS)
    return is_ours and _returns_tensors(pipeline) and construction.was_made_without(__name__, pipeline)


def _returns_tensors(pipeline: Any) -> bool:
    """Whether the constructor chose that."""
    return getattr(vars(pipeline).get("_postprocess_params", {}).get("return_type"), "name", None) == "TENSORS"
