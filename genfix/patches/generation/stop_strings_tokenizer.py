"""4.57 passes the `tokenizer` that `stop_strings` needs on to the model's `forward`.

T5, BART and other models without `**kwargs` then raise a TypeError. From 5.0.0 the models accept it.
"""

from typing import Any

from genfix.patches.views import Stock


def decode(stock: Stock, self: Any, *args: Any, **kwargs: Any) -> Any:
    kwargs.pop("tokenizer", None)  # The stopping criteria have been built by now.
    return stock(self, *args, **kwargs)
