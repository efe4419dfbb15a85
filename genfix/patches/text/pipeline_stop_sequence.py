"""The pipeline turns `stop_sequence` into `eos_token_id`: any one of its tokens stops, and EOS no longer does.

Upstream mended it in 5.20.0, where it is a stop string.
"""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.patches.pipeline.options import generation_option
from genfix.patches.text.stop_matcher import StopMatcher
from genfix.patches.views import Stock

_ASSISTANTS = ("prompt_lookup_num_tokens", "assistant_model", "assistant_early_exit")


class _StopSequence(list[int]):
    """The ids that stock passes as `eos_token_id`, so that a pipeline works on if the patch is reverted."""

    strings: tuple[str, ...]
    users_eos: Any


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if getattr(self, "framework", "pt") != "pt":
        return stock(self, *args, **options)
    strings = _strings(options.pop("stop_sequence", None))
    preprocess_params, forward_params, postprocess_params = stock(self, *args, **options)

    # The call's options win over the constructor's, but its `eos_token_id` does not undo the other's stop.
    eos = getattr(self, "_forward_params", {}).get("eos_token_id")
    if isinstance(eos, _StopSequence):
        strings, eos = eos.strings if strings is None else strings, eos.users_eos
    eos = forward_params.get("eos_token_id", eos)
    if strings is not None and not isinstance(eos, _StopSequence):
        stop = _StopSequence(self.tokenizer.encode("".join(strings[:1]), add_special_tokens=False))
        stop.strings, stop.users_eos = strings, eos
        forward_params = {**forward_params, "eos_token_id": stop}
    return preprocess_params, forward_params, postprocess_params


def forward(stock: Stock, self: Any, model_inputs: Any, **options: Any) -> Any:
    stop = options.get("eos_token_id")
    if not isinstance(stop, _StopSequence):
        return stock(self, model_inputs, **options)
    from transformers import LogitsProcessorList, StoppingCriteriaList

    del options["eos_token_id"]
    option = partial(generation_option, self, options)
    eos = stop.users_eos if stop.users_eos is not None else option("eos_token_id")
    if eos is None:  # Without an EOS, stock lets a row that has stopped go on beside the others.
        eos = self.tokenizer.pad_token_id
    if eos is not None:
        options["eos_token_id"] = eos

    matcher = StopMatcher(self.tokenizer, stop.strings, model_inputs["input_ids"].device)
    has_old_beams = (option("num_beams") or 1) > 1 and not hasattr(self.model, "_update_finished_beams")
    if has_old_beams and eos is not None:
        end = _EndAfterStop(matcher, int(torch.as_tensor(eos).flatten()[0]), model_inputs["input_ids"].shape[1])
        options["logits_processor"] = LogitsProcessorList([*(options.get("logits_processor") or ()), end])
    else:
        options["stopping_criteria"] = StoppingCriteriaList([*(options.get("stopping_criteria") or ()), matcher])
    outputs = stock(self, model_inputs, **options)
    if any(option(name) is not None for name in _ASSISTANTS):
        _cut_at_stop(outputs, matcher, max(model_inputs["input_ids"].shape[1], 1))
    return outputs


def _cut_at_stop(outputs: dict[str, Any], matcher: StopMatcher, prompt_length: int) -> None:
    """Without `assisted-stop`, assisted decoding looks inside a block only for EOS. It has a single row."""
    ids = outputs["generated_sequence"][0]
    lengths = range(prompt_length + 1, ids.shape[1])
    end = next((length for length in lengths if matcher(ids[:, :length], None).all()), ids.shape[1])
    outputs["generated_sequence"] = ids[None, :, :end]


def _strings(stop_sequence: Any) -> tuple[str, ...] | None:
    if stop_sequence is None:
        return None
    strings = stop_sequence if isinstance(stop_sequence, list | tuple) else [stop_sequence]
    if not all(isinstance(string, str) for string in strings):
        raise TypeError(f"stop_sequence must be a string or a list of strings, not {stop_sequence!r}")
    return tuple(string for string in strings if string)


class _EndAfterStop:
    """The beam scorer of 4.49 and earlier finishes a beam only at EOS, so EOS must follow the stop."""

    def __init__(self, matcher: StopMatcher, eos: int, prompt_length: int) -> None:
        self._matcher = matcher
        self._eos = eos
        self._prompt_length = max(prompt_length, 1)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if input_ids.shape[1] <= self._prompt_length:
            return scores
        only_eos = torch.full_like(scores[:1], -math.inf)
        only_eos[:, self._eos] = 0
        return torch.where(self._matcher(input_ids, None)[:, None], only_eos, scores)
