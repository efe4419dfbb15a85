"""The pipeline turns `stop_sequence` into `eos_token_id`: any one of its tokens stops, and EOS no longer does.

Upstream mended it in 5.20.0, where it is a stop string.
"""

from typing import Any

from genfix.faults.ownership import Stock
from genfix.faults.text.pipeline_stop_sequence.stop_rules import StopRules

# The attribute for a stop given to the constructor. It is plain data, so that the pipeline's pickle needs no genfix.
STANDING = "_stop_sequence"


class StopIds(list[int]):
    """What stock passes as `eos_token_id`, for whoever reads it before `_forward`, and the stop that it came from."""

    stop: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if options.get("stop_sequence") is None or getattr(self, "framework", "pt") != "pt":
        return stock(self, *args, **options)
    strings = _strings(options.pop("stop_sequence"))
    preprocess_params, forward_params, postprocess_params = stock(self, *args, **options)

    encoded = {string: list(self.tokenizer.encode(string, add_special_tokens=False)) for string in strings}
    stop = {"encoded": encoded, "users_eos": forward_params.get("eos_token_id")}
    ids = list(next(iter(encoded.values()), ()))
    if "_forward_params" in vars(self):
        ids = StopIds(ids)
        ids.stop = stop
    else:
        setattr(self, STANDING, {**stop, "ids": ids})
    return preprocess_params, {**forward_params, "eos_token_id": ids}, postprocess_params


def forward(stock: Stock, self: Any, /, model_inputs: Any, **options: Any) -> Any:
    if (stop := _stop_of_call(self, options.get("eos_token_id"))) is None:
        return stock(self, model_inputs, **options)
    del options["eos_token_id"]
    if stop["users_eos"] is not None:
        options["eos_token_id"] = stop["users_eos"]
    if not stop["encoded"]:
        return stock(self, model_inputs, **options)
    rules = StopRules(self, stop["encoded"], options, model_inputs["input_ids"])
    outputs = stock(self, model_inputs, **rules.added_to(options))
    outputs["generated_sequence"] = rules.trimmed(outputs["generated_sequence"])
    return outputs


def _stop_of_call(pipeline: Any, given: Any) -> dict[str, Any] | None:
    """The call's options win over the constructor's, but its `eos_token_id` does not undo the other's stop."""
    standing_eos = getattr(pipeline, "_forward_params", {}).get("eos_token_id")
    standing: dict[str, Any] | None = vars(pipeline).get(STANDING)
    if isinstance(standing_eos, StopIds):  # A subclass's constructor may sanitize again.
        standing = standing_eos.stop
    elif standing is not None and standing["ids"] != standing_eos:  # Someone has changed the parameters since.
        standing = None

    if given is None or given is standing_eos:
        return None if given is None else standing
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
