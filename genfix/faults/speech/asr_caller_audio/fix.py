"""`AutomaticSpeechRecognitionPipeline.preprocess` pops the keys of the caller's dict. The patch gives it a copy."""

import copy
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    if isinstance(inputs, dict):
        hit(__name__)
        inputs = copy.copy(inputs)
    return stock(self, inputs, **params)
