"""Carries a `stop_sequence` from a pipeline's constructor or call to its `_forward`, in the place that stock uses."""

from typing import Any

from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import options_in, tokenizer_of, with_options

# The attribute for a stop given to the constructor. It is plain data, so that the pipeline's pickle needs no genfix.
STANDING = "_stop_sequence"


class StopIds(list[int]):
    """What stock passes as `eos_token_id`, for whoever reads it before `_forward`, and the stop that it came from."""

    stop: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def sanitize_stop(stock: Stock, pipeline: Any, args: Any, options: dict[str, Any], most: int | None = None) -> Any:
    """`most` is how many of the stop's tokens stock takes for EOS."""
    strings, tokenizer = _strings(options.pop("stop_sequence")), tokenizer_of(pipeline)
    preprocess_params, forward_params, postprocess_params = stock(pipeline, *args, **options)

    encoded = {string: list(tokenizer.encode(string, add_special_tokens=False)) for string in strings}
    stop = {"encoded": encoded, "users_eos": options_in(pipeline, forward_params).get("eos_token_id")}
    ids = list(next(iter(encoded.values()), ()))[:most]
    if "_forward_params" in vars(pipeline):
        ids = StopIds(ids)
        ids.stop = {**stop, "ids": list(ids)}
    else:
        setattr(pipeline, STANDING, {**stop, "ids": list(ids)})
    return preprocess_params, with_options(pipeline, forward_params, eos_token_id=ids), postprocess_params


def with_the_users_eos(options: dict[str, Any], stop: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in options.items() if name != "eos_token_id"}
    return others if stop["users_eos"] is None else {**others, "eos_token_id": stop["users_eos"]}


def stop_of_call(pipeline: Any, given: Any) -> dict[str, Any] | None:
    """The call's options win over the constructor's, but its `eos_token_id` does not undo the other's stop."""
    # A subclass may have added an EOS of its own. COMPATIBILITY: a stop from a pickle of 0.1.0 has no "ids".
    if given is None or (isinstance(given, StopIds) and given != given.stop.get("ids", given)):
        return None
    standing_eos = options_in(pipeline, getattr(pipeline, "_forward_params", {})).get("eos_token_id")
    standing: dict[str, Any] | None = vars(pipeline).get(STANDING)
    if isinstance(standing_eos, StopIds):  # A subclass's constructor may sanitize again.
        standing = standing_eos.stop
    elif standing is not None and standing["ids"] != standing_eos:  # Someone has changed the parameters since.
        standing = None

    if given is standing_eos:
        return standing
    if not isinstance(given, StopIds):
        return standing and {**standing, "users_eos": given}
    if given.stop["users_eos"] is not None:
        return given.stop
    return {**given.stop, "users_eos": standing["users_eos"] if standing else standing_eos}


def _strings(stop_sequence: Any) -> tuple[str, ...]:
    strings = stop_sequence if isinstance(stop_sequence, list | tuple) else [stop_sequence]
    if not all(isinstance(string, str) for string in strings):
        raise TypeError(f"stop_sequence must be a string or a list of strings, not {stop_sequence!r}")
    return tuple(string for string in strings if string)
