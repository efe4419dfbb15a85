"""An `inputs_embeds` prompt of one position is fed again at every step, in place of the new token.

Stock takes "as many positions as the prompt has" for the first step. Some of its models repeat that
test in their own `prepare_inputs_for_generation`, so the prompt is withdrawn where all of them pass.
Upstream mended it in 5.0.0.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock, is_transformers_own

_WAS_FED = "was_fed"  # on an alias of the embeddings, which belongs to one call


def update_model_kwargs(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    model_kwargs = stock(self, *args, **kwargs)
    embeds = model_kwargs.get("inputs_embeds")
    if embeds is None or embeds.shape[1] != 1 or self.config.is_encoder_decoder or hasattr(embeds, _WAS_FED):
        return model_kwargs
    hit(__name__)
    return _without_the_prompt(self, model_kwargs)


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Any, **call: Any) -> Any:
    if hasattr(call.get("inputs_embeds"), _WAS_FED):
        call["inputs_embeds"] = None
    return stock(self, input_ids, **call)


def _without_the_prompt(model: Any, model_kwargs: dict[str, Any]) -> dict[str, Any]:
    if is_transformers_own(model.prepare_inputs_for_generation):
        return {name: value for name, value in model_kwargs.items() if name != "inputs_embeds"}
    # Someone else's method may go by the embeddings. They are withdrawn only if it hands them on to stock's.
    alias = model_kwargs["inputs_embeds"][:]
    setattr(alias, _WAS_FED, True)
    return {**model_kwargs, "inputs_embeds": alias}
