"""Carries a `stop_sequence` from a pipeline's constructor or call to its `_forward`, under stock's `eos_token_id`."""

from typing import Any

from genfix.support.ownership import Stock
from genfix.support.pipelines import construction
from genfix.support.pipelines.params import options_in, tokenizer_of, with_options

# The attribute for a stop given to the constructor. It is plain data, so that the pipeline's pickle needs no genfix.
INIT_STOP_ATTRIBUTE = "_stop_sequence"


class StopIds(list[int]):
    """The ids that stock passes as `eos_token_id`, with the stop that they came from.

    It is a list subclass because no other route leads from `_sanitize_parameters` to `_forward`. A subclass's
    `_forward` may take no further argument and may read these ids, and a lazy iterator runs it after any context
    variable has been reset.
    """

    stop: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def sanitize_stop_sequence(
    stock: Stock, pipeline: Any, args: Any, options: dict[str, Any], max_eos_tokens: int | None = None
) -> Any:
    """`max_eos_tokens` is how many of the stop's tokens stock takes for EOS."""
    strings, tokenizer = _strings(options.pop("stop_sequence")), tokenizer_of(pipeline)
    preprocess_params, forward_params, postprocess_params = stock(pipeline, *args, **options)

    encoded = {string: list(tokenizer.encode(string, add_special_tokens=False)) for string in strings}
    stop = {"encoded": encoded, "users_eos": options_in(pipeline, forward_params).get("eos_token_id")}
    ids = list(next(iter(encoded.values()), ()))[:max_eos_tokens]
    if not construction.is_in_constructor(pipeline):
        ids = StopIds(ids)
        ids.stop = {**stop, "ids": list(ids)}
    else:
        setattr(pipeline, INIT_STOP_ATTRIBUTE, {**stop, "ids": list(ids)})
    return preprocess_params, with_options(pipeline, forward_params, eos_token_id=ids), postprocess_params


def with_users_eos(options: dict[str, Any], stop: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in options.items() if name != "eos_token_id"}
    return others if stop["users_eos"] is None else {**others, "eos_token_id": stop["users_eos"]}


def stop_of_call(pipeline: Any, given: Any) -> dict[str, Any] | None:
    """The stop for a `_forward` whose `eos_token_id` is `given`, or None.

    The call's stop overrides the constructor's. The call's own `eos_token_id` applies beside the constructor's stop.
    """
    # A subclass may have added an EOS of its own. COMPATIBILITY: a stop from a pickle of 0.1.0 has no "ids".
    if given is None or (isinstance(given, StopIds) and given != given.stop.get("ids", given)):
        return None
    init_eos = options_in(pipeline, getattr(pipeline, "_forward_params", {})).get("eos_token_id")
    init_stop: dict[str, Any] | None = vars(pipeline).get(INIT_STOP_ATTRIBUTE)
    if isinstance(init_eos, StopIds):  # A subclass's constructor may sanitize again.
        init_stop = init_eos.stop
    elif init_stop is not None and init_stop["ids"] != init_eos:  # Someone has changed the parameters since.
        init_stop = None

    if given is init_eos:
        return init_stop
    if not isinstance(given, StopIds):
        return init_stop and {**init_stop, "users_eos": given}
    if given.stop["users_eos"] is not None:
        return given.stop
    return {**given.stop, "users_eos": init_stop["users_eos"] if init_stop else init_eos}


def may_have_lost_its_stop(fix: str, pipeline: Any) -> bool:
    """Whether a constructor without the patch has stored an `eos_token_id`, which may have been a `stop_sequence`."""
    has_an_eos = options_in(pipeline, pipeline._forward_params).get("eos_token_id") is not None
    return has_an_eos and construction.was_made_without(fix, pipeline) and INIT_STOP_ATTRIBUTE not in vars(pipeline)


def _strings(stop_sequence: Any) -> tuple[str, ...]:
    strings = stop_sequence if isinstance(stop_sequence, list | tuple) else [stop_sequence]
    if not all(isinstance(string, str) for string in strings):
        raise TypeError(f"stop_sequence must be a string or a list of strings, not {stop_sequence!r}")
    return tuple(string for string in strings if string)
