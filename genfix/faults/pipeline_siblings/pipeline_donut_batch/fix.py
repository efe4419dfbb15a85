"""The pipeline pads the decoder's prompts on the right with no mask, and cannot split what generate() returns.

The trigger is a batch with decoder prompts. Upstream has no fix.
"""

from typing import Any

from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.groups import by_groups


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if "decoder_input_ids" not in model_inputs or not isinstance(model_inputs.get("is_last"), list):
        return stock(self, model_inputs, **params)
    hit(__name__)

    def unpadded(inputs: dict[str, Any], length: int) -> Any:
        prompts = inputs["decoder_input_ids"][:, :length]
        # Collating has made a list of each of generate()'s options.
        options = {name: inputs[name][0] for name in ("return_dict_in_generate", "page") if name in inputs}
        outputs = stock(self, {**inputs, **options, "decoder_input_ids": prompts}, **params)
        outputs["sequences"] = outputs["sequences"][:: len(outputs["sequences"]) // len(prompts)]  # It reads the best.
        return {name: value for name, value in outputs.items() if name not in CACHE_KEYS and _has_rows(value, prompts)}

    # Stock pads with zeros, and a prompt ends with a tag.
    lengths = ((model_inputs["decoder_input_ids"] != 0).cumsum(dim=1).argmax(dim=1) + 1).tolist()
    return by_groups(unpadded, model_inputs, lengths, self.tokenizer.pad_token_id)


def _has_rows(value: Any, prompts: Tensor) -> bool:
    return value is None or (isinstance(value, list | Tensor) and len(value) == len(prompts))
