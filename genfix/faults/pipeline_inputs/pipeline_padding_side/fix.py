"""`TextGenerationPipeline._forward` passes a right-padded batch to generate(), and the model continues the padding.

The patch moves the padding to the left. Unlike upstream's fix in 5.3, it does not change the user's tokenizer.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.left_padding import is_padded_on_the_right, padded_on_the_left


def forward(stock: Stock, self: Any, /, model_inputs: Any, **generate_kwargs: Any) -> Any:
    if is_padded_on_the_right(model_inputs) and not self.model.config.is_encoder_decoder:
        hit(__name__)
        model_inputs = padded_on_the_left(model_inputs)
    return stock(self, model_inputs, **generate_kwargs)
