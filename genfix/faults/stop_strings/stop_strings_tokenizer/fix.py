"""On 4.57, `generate` leaves the `tokenizer` for `stop_strings` in `model_kwargs`, so it reaches `forward`.

T5, BART and other models without `**kwargs` then raise a `TypeError`.
"""

import inspect
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, cached_length, is_passed_but_switched_off
from genfix.support.hits import hit
from genfix.support.multimodal.second_faults import has_multimodal_fault
from genfix.support.ownership import Stock, is_transformers_own
from genfix.support.prompt_faults import loop_has_a_second_fault


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if "tokenizer" in call and not _may_use_it(self) and not _error_hides_a_fault(self, input_ids, call):
        hit(__name__)
        call.pop("tokenizer")  # The stopping criteria have been built by now.
    return stock(self, input_ids, **call)


def _error_hides_a_fault(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    if cached_length(cache_in(call)) and not _takes_any_keyword(model.forward):
        return loop_has_a_second_fault(model, input_ids, call)
    # No patch brings the media back beside a cache that `use_cache=False` has switched off.
    is_switched_off = is_passed_but_switched_off(cache_in(call), call.get("use_cache"))
    return is_switched_off and has_multimodal_fault(model, input_ids, call, call["generation_config"])


def _may_use_it(model: Any) -> bool:
    """Whether custom model code names the tokenizer, or could read it from `**kwargs` in a call that works in stock."""
    own_code = [m for m in (model.prepare_inputs_for_generation, model.forward) if not is_transformers_own(m)]
    if any("tokenizer" in inspect.signature(method).parameters for method in own_code):
        return True
    forwards = [model.forward, *(vars(kind)["forward"] for kind in type(model).__mro__ if "forward" in vars(kind))]
    checked = [forwards[0], *filter(is_transformers_own, forwards[1:])]
    return bool(own_code) and not model.config.is_encoder_decoder and all(map(_takes_any_keyword, checked))


def _takes_any_keyword(function: Stock) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())
