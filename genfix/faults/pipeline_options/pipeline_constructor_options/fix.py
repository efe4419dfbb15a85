"""A call's parameters replace the constructor's key by key, and these pipelines keep many options under one key.

The trigger is a constructor that was given such options. Upstream has no fix.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import NESTS, options_in

_RETURN_OPTIONS = ("return_type", "return_full_text", "return_tensors")
_PROCESSOR_NESTS = ("processing_kwargs", "processor_kwargs")


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if "_forward_params" not in vars(self):  # This is the constructor.
        return stock(self, *args, **options)
    standing = self._postprocess_params
    if standing.get("generation_mode") is not None and options.get("generation_mode") is None:
        hit(__name__)
        options["generation_mode"] = standing["generation_mode"]
    preprocess_params, forward_params, postprocess_params = stock(self, *args, **options)

    is_filled_in = "return_type" in postprocess_params and all(options.get(name) is None for name in _RETURN_OPTIONS)
    if is_filled_in and standing.get("return_type") is not None:
        hit(__name__)
        del postprocess_params["return_type"]
    preprocess_params = _merged(self._preprocess_params, preprocess_params, _PROCESSOR_NESTS)
    if "generation_config" not in options_in(self, forward_params):
        forward_params = _merged(self._forward_params, forward_params, NESTS)
    return preprocess_params, forward_params, postprocess_params


def _merged(standing: dict[str, Any], params: dict[str, Any], nests: tuple[str, ...]) -> dict[str, Any]:
    given = {name for nest in nests for name in params.get(nest) or ()}
    for nest in nests:
        if nest in params and (lost := {n: v for n, v in (standing.get(nest) or {}).items() if n not in given}):
            hit(__name__)
            params = {**params, nest: {**lost, **params[nest]}}
    return params
