"""The image pipelines' `_forward` passes a right-padded batch to generate(), and the model continues the padding.

The patch moves the padding to the left. A model that reads padding on either side runs in groups of one length.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.groups import by_groups
from genfix.support.pipelines.left_padding import is_padded_on_the_right, padded_on_the_left
from genfix.support.pipelines.params import tokenizer_of
from genfix.support.versions import is_before


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    mask, config = model_inputs.get("attention_mask"), self.model.config
    if not isinstance(mask, Tensor) or len(mask) == 1 or config.is_encoder_decoder or not self.model.can_generate():
        return stock(self, model_inputs, **params)
    if _reads_padding(config.model_type) and not mask.all():
        hit(__name__)

        def unpadded(inputs: dict[str, Any], length: int) -> Any:
            is_text = inputs["attention_mask"].bool()
            cut = {name: value[is_text].view(-1, length) for name, value in inputs.items() if _is_like(value, is_text)}
            return stock(self, {**inputs, **cut}, **params)

        return by_groups(unpadded, model_inputs, mask.sum(dim=1).tolist(), tokenizer_of(self).pad_token_id)
    if is_padded_on_the_right(model_inputs) and getattr(config, "use_decoder_only_language_model", True):
        hit(__name__)
        model_inputs = padded_on_the_left(model_inputs)
    return stock(self, model_inputs, **params)


def _is_like(value: Any, mask: Tensor) -> bool:
    return isinstance(value, Tensor) and value.shape == mask.shape


def _reads_padding(model_type: str) -> bool:
    return model_type in ("blip", "git") or ("llava" in model_type and is_before("4.48"))
