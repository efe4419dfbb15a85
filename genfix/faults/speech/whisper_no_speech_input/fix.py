"""The detector of silence passes the decoder's prompt to Whisper under a name that it does not take.

The trigger is that name among its inputs. Upstream mended it in 4.53.0.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def set_inputs(stock: Stock, self: Any, inputs: Any) -> None:
    stock(self, inputs)
    if "decoder_input_ids" in self.inputs and self.inputs.pop("input_ids", None) is not None:
        hit(__name__)
