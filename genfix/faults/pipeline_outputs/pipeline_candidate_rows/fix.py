"""The image pipelines' iterator and `postprocess` assume that generate() returns one row for each input.

With `num_return_sequences` above 1, the patch gives each input all of its rows.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.options import truthy_option
from genfix.support.pipelines.params import is_kind, options_in
from genfix.support.pipelines.targets import MULTIMODAL_CHATS, TENSOR_OUTPUT_PIPELINES
from genfix.support.pipelines.unbatch import unbatch_results


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    if is_kind(self, *MULTIMODAL_CHATS, *TENSOR_OUTPUT_PIPELINES) and self.model.can_generate():
        each = truthy_option(self, options_in(self, call["forward_params"]), "num_return_sequences") or 1
        if each > 1:
            hit(__name__)
            unbatch_results(results)
    return results


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **params: Any) -> Any:
    rows, prompts, ids = map(model_outputs.get, ("generated_sequence", "prompt_text", "input_ids"))
    prompts = prompts if isinstance(prompts, list | tuple) else [prompts]
    are_tokens = isinstance(rows, Tensor) and rows.dim() == 2 and not rows.is_floating_point()
    if are_tokens and ids is not None and len(ids) == len(prompts) and (each := len(rows) // len(ids)) > 1:
        hit(__name__)
        repeated = [prompt for prompt in prompts for _ in range(each)]
        model_outputs = {**model_outputs, "prompt_text": repeated, "input_ids": ids.repeat_interleave(each, dim=0)}
    return stock(self, model_outputs, *args, **params)
