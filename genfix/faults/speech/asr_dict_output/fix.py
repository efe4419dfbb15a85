"""The pipeline takes what generate() returns for a tensor (upstream report 22164).

The trigger is `return_dict_in_generate` with no word times, for which stock expects a dict. Upstream mended it in
5.7.0.
"""

from functools import partial
from typing import Any

from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.options import generation_option, truthy_option
from genfix.faults.speech.overhearing import is_whisper

MODEL = stand_in.MODEL


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not self.type.startswith("seq2seq") or params.get("return_timestamps") == "word":
        return stock(self, model_inputs, **params)
    if _has_no_choice(self, params):
        plainly = {"return_segments": True}
    elif truthy_option(self, params, "return_dict_in_generate"):
        plainly = {"return_dict_in_generate": False}  # Whisper's dict holds the text of a window that it skipped.
    else:
        return stock(self, model_inputs, **params)
    hit(__name__)
    return stand_in.forward_with(partial(_sequences_only, plainly), stock, self, model_inputs, params)


def _has_no_choice(pipeline: Any, params: dict[str, Any]) -> bool:
    """From 4.43.0 to 4.43.2, Whisper returns the dict that it needs for this threshold, unless asked for segments."""
    is_affected = is_before("4.43.3") and not is_before("4.43") and is_whisper(pipeline)
    return is_affected and generation_option(pipeline, params, "logprob_threshold") is not None


def _sequences_only(plainly: dict[str, bool], generate: Stock, /, *args: Any, **options: Any) -> Any:
    output = generate(*args, **{**options, **plainly})
    return output["sequences"] if isinstance(output, dict) else output
