"""`WhisperNoSpeechDetection.set_inputs` keeps `input_ids` among the model's inputs, which Whisper does not accept."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def set_inputs(stock: Stock, self: Any, inputs: Any) -> None:
    stock(self, inputs)
    if "decoder_input_ids" in self.inputs and self.inputs.pop("input_ids", None) is not None:
        hit(__name__)
