"""`prepare_inputs_for_generation` feeds an `inputs_embeds` prompt of one position again at every step.

It takes a step with as many positions as the prompt for the first step. Some models repeat that test in their own
method, so the patch removes the embeddings in `_update_model_kwargs_for_generation`, which all of them use.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock, is_transformers_own

_WAS_FED = "was_fed"  # It is set on a view of the embeddings, which belongs to one call.


def update_model_kwargs(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    model_kwargs = stock(self, *args, **kwargs)
    embeds = model_kwargs.get("inputs_embeds")
    if embeds is None or embeds.shape[1] != 1 or self.config.is_encoder_decoder or hasattr(embeds, _WAS_FED):
        return model_kwargs
    if _has_drafts_after_a_cache(model_kwargs, kwargs.get("num_new_tokens")):
        return model_kwargs
    hit(__name__)
    return _without_the_prompt(self, model_kwargs)


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Any, **call: Any) -> Any:
    if hasattr(call.get("inputs_embeds"), _WAS_FED):
        call["inputs_embeds"] = None
    return stock(self, input_ids, **call)


def _has_drafts_after_a_cache(model_kwargs: dict[str, Any], num_new_tokens: int | None) -> bool:
    """Stock misreads such a call anyway, and raises without the embeddings. Only assisted decoding passes a count."""
    mask = model_kwargs.get("attention_mask")
    return num_new_tokens is not None and mask is not None and mask.shape[-1] > num_new_tokens + 1


def _without_the_prompt(model: Any, model_kwargs: dict[str, Any]) -> dict[str, Any]:
    if is_transformers_own(model.prepare_inputs_for_generation):
        return {name: value for name, value in model_kwargs.items() if name != "inputs_embeds"}
    # A custom method may need the embeddings. They stay, with a mark, and are removed only if they reach stock's
    # method.
    alias = model_kwargs["inputs_embeds"][:]
    setattr(alias, _WAS_FED, True)
    return {**model_kwargs, "inputs_embeds": alias}
