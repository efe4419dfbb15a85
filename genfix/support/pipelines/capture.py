"""Captures values inside Whisper's generate() that it does not return, for the speech pipeline's wrappers."""

from contextvars import ContextVar
from typing import Any

from genfix.support.ownership import Stock


class Capture:
    def __init__(self, name: str) -> None:
        self._values: ContextVar[list[Any] | None] = ContextVar(f"genfix_{name}", default=None)

    def is_active(self) -> bool:
        return self._values.get() is not None

    def record(self, value: Any) -> None:
        if (values := self._values.get()) is not None:
            values.append(value)

    def run(self, forward: Stock, pipeline: Any, model_inputs: Any, params: Any) -> tuple[Any, list[Any]]:
        """Calls `_forward`, and returns its outputs and the values that were recorded meanwhile."""
        values: list[Any] = []
        token = self._values.set(values)
        try:
            return forward(pipeline, model_inputs, **params), values
        finally:
            self._values.reset(token)


def is_whisper(pipeline: Any) -> bool:
    return getattr(pipeline, "type", None) == "seq2seq_whisper"


def chunk_count(outputs: Any) -> int:
    return len(outputs["is_last"]) if isinstance(outputs["is_last"], list) else 1


def pop_field(output: dict[str, Any], key: str) -> Any:
    """Removes a field that a patch added, which stock would copy to the result. Without batching it is in a list."""
    carried = output.pop(key, None)
    return carried[0] if isinstance(carried, list) else carried
