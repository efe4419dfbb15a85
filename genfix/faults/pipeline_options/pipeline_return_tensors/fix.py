"""The pipelines ask only whether `return_tensors` was given.

The trigger is the value False. Upstream has no fix.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def sanitize_parameters(stock: Stock, self: Any, /, **options: Any) -> Any:
    if options.get("return_tensors") is False:
        hit(__name__)
        del options["return_tensors"]
        standing = vars(self).get("_postprocess_params", {}).get("return_type")
        if getattr(standing, "name", None) == "TENSORS" and options.get("return_full_text") is None:
            options.setdefault("return_type", type(standing).FULL_TEXT)
    return stock(self, **options)
