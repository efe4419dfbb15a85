"""These pipelines take each row that generate() returns for one input's.

The trigger is several returned sequences. Upstream mended it in 5.23.0.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import options_in
from genfix.faults.pipeline.options import truthy_option

_CANDIDATES = "genfix_candidates"


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    outputs = stock(self, model_inputs, **params)
    each = truthy_option(self, options_in(self, params), "num_return_sequences") or 1
    rows = outputs.get("generated_sequence") if type(outputs) is dict else outputs
    if each == 1 or not isinstance(rows, Tensor) or rows.dim() != 2 or rows.is_floating_point() or len(rows) % each:
        return outputs
    hit(__name__)
    by_input = rows.reshape(-1, each, rows.shape[1])
    if outputs is rows:
        return by_input
    return {**outputs, "generated_sequence": by_input, _CANDIDATES: [each] * len(by_input)}


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **params: Any) -> Any:
    if isinstance(model_outputs, Tensor) and model_outputs.dim() == 3:
        model_outputs = model_outputs.flatten(0, 1)
    elif type(model_outputs) is dict and _CANDIDATES in model_outputs:
        rows, prompts, ids = (model_outputs[name] for name in ("generated_sequence", "prompt_text", "input_ids"))
        each, prompts = rows.shape[1], prompts if isinstance(prompts, list | tuple) else [prompts]
        model_outputs = {
            **model_outputs,
            "generated_sequence": rows.flatten(0, 1),
            "prompt_text": [prompt for prompt in prompts for _ in range(each)],
            "input_ids": None if ids is None else ids.repeat_interleave(each, dim=0),
        }
    return stock(self, model_outputs, *args, **params)
