"""An `inputs_embeds` prompt of one position is fed again at every step, in place of the new token.

Stock takes "as many positions as the prompt has" for the first step. Some models repeat that test in
their own `prepare_inputs_for_generation`, so the prompt is withdrawn here, where all of them pass.
Upstream mended it in 5.0.0.
"""

from typing import Any

from genfix.patches.views import Stock


def update_model_kwargs(stock: Stock, self: Any, *args: Any, **kwargs: Any) -> Any:
    model_kwargs = stock(self, *args, **kwargs)
    embeds = model_kwargs.get("inputs_embeds")
    if embeds is not None and embeds.shape[1] == 1 and not self.config.is_encoder_decoder:
        return {name: value for name, value in model_kwargs.items() if name != "inputs_embeds"}
    return model_kwargs
