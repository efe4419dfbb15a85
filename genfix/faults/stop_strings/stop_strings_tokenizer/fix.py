"""On 4.57, `generate` leaves the `tokenizer` for `stop_strings` in `model_kwargs`, so it reaches `forward`.

T5, BART and other models without `**kwargs` then raise a `TypeError`.
"""

import inspect
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock, is_transformers_own


def decode(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if "tokenizer" in kwargs and not _may_use_it(self):
        hit(__name__)
        del kwargs["tokenizer"]  # The stopping criteria have been built by now.
    return stock(self, *args, **kwargs)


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
