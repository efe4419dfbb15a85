"""Records on a pipeline which patches saw its constructor, and whether they changed anything there.

A patch that did so counts a hit at each of the pipeline's calls. `require` finds those that a patch did not see.
"""

from typing import Any

from genfix.support.hits import hit, patch_name
from genfix.support.ownership import Stock

_ATTRIBUTE = "_made_with"  # It is plain data, so that copies keep it and the pipeline unpickles without genfix.


def is_in_constructor(pipeline: Any) -> bool:
    """For a wrapper of `_sanitize_parameters`, whose results the constructor stores."""
    return "_forward_params" not in vars(pipeline)


def record(fix: str, pipeline: Any, *, has_acted: bool = False) -> None:
    vars(pipeline).setdefault(_ATTRIBUTE, {})[patch_name(fix)] = has_acted


def run_constructor(fix: str, stock: Stock, pipeline: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Runs `Pipeline.__init__`, and records that the patch was there. A subclass may bypass any other method."""
    stock(pipeline, *args, **kwargs)
    if getattr(pipeline.model, "generation_config", None) is not None:
        record(fix, pipeline)


def was_made_without(fix: str, pipeline: Any) -> bool:
    return patch_name(fix) not in vars(pipeline).get(_ATTRIBUTE, ())


def hit_if_it_acted(fix: str, pipeline: Any) -> None:
    if (made_with := vars(pipeline).get(_ATTRIBUTE)) and made_with.get(patch_name(fix)):
        hit(fix)
