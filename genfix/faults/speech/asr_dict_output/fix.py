"""The speech pipeline's `_forward` assumes that generate() returns a tensor, unless word timestamps are asked for."""

from functools import partial
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import model_calls
from genfix.support.pipelines.capture import is_whisper
from genfix.support.pipelines.model_calls import intercept_model_calls
from genfix.support.pipelines.options import generation_option, truthy_option
from genfix.support.versions import is_within

MODEL = model_calls.MODEL


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not self.type.startswith("seq2seq") or params.get("return_timestamps") == "word":
        return stock(self, model_inputs, **params)
    if _always_returns_a_dict(self, params):
        overrides = {"return_segments": True}
    elif truthy_option(self, params, "return_dict_in_generate"):
        overrides = {"return_dict_in_generate": False}  # Whisper's dict would include the text of skipped windows.
    else:
        return stock(self, model_inputs, **params)
    hit(__name__)
    return intercept_model_calls(partial(_sequences_only, overrides), stock, self, model_inputs, params)


def _always_returns_a_dict(pipeline: Any, params: dict[str, Any]) -> bool:
    """From 4.43.0 to 4.43.2, Whisper returns the dict that it needs for this threshold, unless asked for segments."""
    is_affected = is_within("4.43", "4.43.3") and is_whisper(pipeline)
    return is_affected and generation_option(pipeline, params, "logprob_threshold") is not None


def _sequences_only(overrides: dict[str, bool], generate: Stock, /, *args: Any, **options: Any) -> Any:
    output = generate(*args, **{**options, **overrides})
    return output["sequences"] if isinstance(output, dict) else output
