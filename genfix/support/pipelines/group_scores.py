"""Lets group beam search store the scores that a `FieldCollector` has asked for, in any precision.

From 4.45 it writes float32 scores into a tensor of the logits' dtype, and raises. It casts the logits to float32 before
it uses them, so casting them sooner changes no token.
"""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from genfix.support.versions import hooks_take_kwargs, is_before


def with_float32_logits(model: Any) -> AbstractContextManager[Any]:
    # The search calls the model beneath the wrappers of `torch.compile` and PEFT.
    model = getattr(model, "_orig_mod", model)
    generating = model.get_base_model() if hasattr(model, "get_base_model") else model
    if is_before("4.45") or not hooks_take_kwargs(generating):
        return nullcontext()
    thread = threading.get_ident()

    def cast(_: Any, __: Any, inputs: Any, output: Any = None) -> None:  # It gets no `inputs` while it is removed.
        # The search passes both of these. Guidance, and a processor that runs the model, must keep their precision.
        if threading.get_ident() == thread and inputs.get("return_dict") and "use_cache" in inputs:
            output.logits = output.logits.float()

    handle: AbstractContextManager[Any] = generating.register_forward_hook(cast, with_kwargs=True)
    return handle
