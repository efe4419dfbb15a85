"""A call's parameters replace the constructor's key by key, and these pipelines keep many options under one key.

The trigger is a constructor that was given such options. Upstream has no fix.
"""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock, is_transformers_own
from genfix.faults.pipeline.calls import NESTS, options_in
from genfix.faults.pipeline.conflicts import names_in_conflict

_RETURN_OPTIONS = ("return_type", "return_full_text", "return_tensors")
_PROCESSOR_NESTS = ("processing_kwargs", "processor_kwargs")


class _Merged(dict[str, Any]):
    """A call's options with the constructor's.

    Only `_forward` knows the prompt and the batch, and a subclass's takes no further parameter. So the dict itself
    says which options the call did not give.
    """

    def __init__(self, options: dict[str, Any], inherited: Iterable[str]) -> None:
        super().__init__(options)
        self.inherited = frozenset(inherited)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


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
        forward_params = _without_the_unfit(self, {}, _merged(self._forward_params, forward_params, NESTS))
    return preprocess_params, forward_params, postprocess_params


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    return stock(self, model_inputs, **_without_the_unfit(self, model_inputs, params))


def _without_the_unfit(pipeline: Any, model_inputs: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Leaves out each of the constructor's options that this call does not go with. Stock has lost them all."""
    inherited = {name for nest in NESTS for name in getattr(params.get(nest), "inherited", ())}
    while inherited:
        if (
            name := next(filter(inherited.__contains__, _unfit(pipeline, model_inputs, params, inherited)), None)
        ) is None:
            break
        inherited.remove(name)
        kept = {nest: {n: v for n, v in params[nest].items() if n != name} for nest in NESTS if nest in params}
        params = params | {nest: _Merged(options, inherited) for nest, options in kept.items()}
    return params


def _unfit(pipeline: Any, model_inputs: Any, params: dict[str, Any], inherited: set[str]) -> Iterator[str]:
    model, options = pipeline.model, options_in(pipeline, params)
    if not model.can_generate():
        yield from params.get("generate_kwargs") or ()
        yield from options.keys() - _parameters_of(model.forward)
        return
    written = {name: value for name, value in options.items() if name not in inherited}
    # generate() lets a count of new tokens beat a length, whoever gave which.
    yield from (f"{end}_new_tokens" for end in ("max", "min") if written.get(f"{end}_length") is not None)
    yield from names_in_conflict(pipeline, model_inputs, options, written)
    if is_transformers_own(model.generate) and model.generate.__qualname__.startswith("GenerationMixin."):
        known = {*vars(model.generation_config), *_parameters_of(model.generate), *_parameters_of(model.forward)}
        yield from options.keys() - known - {"tokenizer", "assistant_tokenizer"}


def _parameters_of(function: Stock) -> set[str]:
    return set(inspect.signature(function).parameters)


def _merged(standing: dict[str, Any], params: dict[str, Any], nests: tuple[str, ...]) -> dict[str, Any]:
    given = {name for nest in nests for name in params.get(nest) or ()}
    for nest in nests:
        if nest in params and (lost := {n: v for n, v in (standing.get(nest) or {}).items() if n not in given}):
            hit(__name__)
            params = {**params, nest: _Merged({**lost, **params[nest]}, lost)}
    return params
