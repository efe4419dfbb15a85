"""`Pipeline.__call__` merges the call's parameters over the constructor's by key, but some keys hold a whole dict.

So one option in the call's `generate_kwargs` removes all of the constructor's. The patch merges those dicts in
`_sanitize_parameters`. In `_forward`, it drops any merged option that conflicts with the call.
"""

import inspect
import math
from collections.abc import Iterable, Iterator
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock, is_transformers_own
from genfix.support.pipelines import construction
from genfix.support.pipelines.conflicts import names_in_conflict, prompt_shape, shortest_length
from genfix.support.pipelines.params import NESTED_KWARGS, options_in

_RETURN_OPTIONS = ("return_type", "return_full_text", "return_tensors")
_NESTED_PROCESSOR_KWARGS = ("processing_kwargs", "processor_kwargs")


class _MergedOptions(dict[str, Any]):
    """The call's options merged with the constructor's. `inherited` names those that came from the constructor.

    It is a dict subclass because no other route leads from `_sanitize_parameters` to `_forward`. A subclass's
    `_forward` may take no further argument, and a lazy iterator runs it after any context variable has been reset.
    """

    def __init__(self, options: dict[str, Any], inherited: Iterable[str]) -> None:
        super().__init__(options)
        self.inherited = frozenset(inherited)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if construction.is_in_constructor(self):
        return stock(self, *args, **options)
    init_params = self._postprocess_params
    if init_params.get("generation_mode") is not None and options.get("generation_mode") is None:
        hit(__name__)
        options["generation_mode"] = init_params["generation_mode"]
    preprocess_params, forward_params, postprocess_params = stock(self, *args, **options)

    is_filled_in = "return_type" in postprocess_params and all(options.get(name) is None for name in _RETURN_OPTIONS)
    if is_filled_in and init_params.get("return_type") is not None:
        hit(__name__)
        del postprocess_params["return_type"]
    preprocess_params = _merged(self._preprocess_params, preprocess_params, _NESTED_PROCESSOR_KWARGS)
    if "generation_config" not in options_in(self, forward_params):
        forward_params = _without_conflicts(self, {}, _merged(self._forward_params, forward_params, NESTED_KWARGS))
    return preprocess_params, forward_params, postprocess_params


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    return stock(self, model_inputs, **_without_conflicts(self, model_inputs, params))


def _without_conflicts(pipeline: Any, model_inputs: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Drops each inherited option that conflicts with this call. Stock loses them all, so the call works there."""
    inherited = {name for key in NESTED_KWARGS for name in getattr(params.get(key), "inherited", ())}
    while inherited:
        conflicting = _conflicting_names(pipeline, model_inputs, params, inherited)
        if (name := next(filter(inherited.__contains__, conflicting), None)) is None:
            break
        inherited.remove(name)
        kept = {key: {n: v for n, v in params[key].items() if n != name} for key in NESTED_KWARGS if key in params}
        params = params | {key: _MergedOptions(options, inherited) for key, options in kept.items()}
    return params


def _conflicting_names(pipeline: Any, model_inputs: Any, params: dict[str, Any], inherited: set[str]) -> Iterator[str]:
    model, options = pipeline.model, options_in(pipeline, params)
    if not model.can_generate():
        yield from params.get("generate_kwargs") or ()
        yield from options.keys() - _parameters_of(model.forward)
        return
    call_options = {name: value for name, value in options.items() if name not in inherited}
    # In generate(), `max_new_tokens` overrides `max_length` whoever gave it, and likewise for the minimum.
    yield from (f"{end}_new_tokens" for end in ("max", "min") if call_options.get(f"{end}_length") is not None)
    if (options.get("max_length") or math.inf) < shortest_length(call_options, prompt_shape(pipeline, model_inputs)[1]):
        yield "max_length"  # From 5.20 it beats the pipeline's default limit, under which the minimum would fit.
    for name in names_in_conflict(pipeline, model_inputs, options, call_options):
        # The pipeline's default limit gives way to `max_length`, so a conflict of that default is no reason to drop it.
        with_no_default = names_in_conflict(pipeline, model_inputs, {"max_new_tokens": None, **options}, call_options)
        if name != "max_length" or name in with_no_default:
            yield name
    if is_transformers_own(model.generate) and model.generate.__qualname__.startswith("GenerationMixin."):
        known = {*vars(model.generation_config), *_parameters_of(model.generate), *_parameters_of(model.forward)}
        yield from options.keys() - known - {"tokenizer", "assistant_tokenizer"}


def _parameters_of(function: Stock) -> set[str]:
    return set(inspect.signature(function).parameters)


def _merged(init_params: dict[str, Any], params: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    given = {name for key in keys for name in params.get(key) or ()}
    for key in keys:
        if key in params and (lost := {n: v for n, v in (init_params.get(key) or {}).items() if n not in given}):
            hit(__name__)
            params = {**params, key: _MergedOptions({**lost, **params[key]}, lost)}
    return params
