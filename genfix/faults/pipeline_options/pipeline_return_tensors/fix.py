"""`_sanitize_parameters` tests `return_tensors is not None`, so False counts as True."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def sanitize_parameters(stock: Stock, self: Any, /, **options: Any) -> Any:
    if options.get("return_tensors") is False:
        hit(__name__)
        del options["return_tensors"]
        init_return_type = vars(self).get("_postprocess_params", {}).get("return_type")
        if getattr(init_return_type, "name", None) == "TENSORS" and options.get("return_full_text") is None:
            options.setdefault("return_type", type(init_return_type).FULL_TEXT)
    return stock(self, **options)
