"""The document pipeline pads `decoder_input_ids` on the right with no mask, and cannot split generate()'s output.

The patch runs `_forward` once for each length of prompt in the batch.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.groups import by_groups


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if "decoder_input_ids" not in model_inputs or not isinstance(model_inputs.get("is_last"), list):
        return stock(self, model_inputs, **params)
    hit(__name__)

    def unpadded(inputs: dict[str, Any], length: int) -> Any:
        prompts = inputs["decoder_input_ids"][:, :length]
        # Collating has made a list of each of generate()'s options.
        options = {name: inputs[name][0] for name in ("return_dict_in_generate", "page") if name in inputs}
        outputs = stock(self, {**inputs, **options, "decoder_input_ids": prompts}, **params)
        # `postprocess` reads only each input's best sequence.
        outputs["sequences"] = outputs["sequences"][:: len(outputs["sequences"]) // len(prompts)]
        return {name: value for name, value in outputs.items() if name not in CACHE_KEYS and _has_rows(value, prompts)}

    # Stock pads with zeros. A prompt ends with a tag, whose id is not 0.
    lengths = ((model_inputs["decoder_input_ids"] != 0).cumsum(dim=1).argmax(dim=1) + 1).tolist()
    return by_groups(unpadded, model_inputs, lengths, self.tokenizer.pad_token_id)


def _has_rows(value: Any, prompts: Tensor) -> bool:
    return value is None or (isinstance(value, list | Tensor) and len(value) == len(prompts))
