"""These pipelines take each row that generate() returns for one input's.

The trigger is several returned sequences. Upstream mended it in 5.23.0.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import is_kind, options_in
from genfix.faults.pipeline.kinds import BARE_ROWS, CHATS
from genfix.faults.pipeline.options import truthy_option
from genfix.faults.pipeline.sharing_out import share_out


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    if is_kind(self, *CHATS, *BARE_ROWS) and self.model.can_generate():
        each = truthy_option(self, options_in(self, call["forward_params"]), "num_return_sequences") or 1
        if each > 1:
            hit(__name__)
            share_out(results)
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
