"""Learns from a step of Whisper what its generate() does not return, and carries notes on it to `postprocess`."""

from contextvars import ContextVar
from typing import Any

from genfix.faults.ownership import Stock


class Overheard:
    def __init__(self, name: str) -> None:
        self._notes: ContextVar[list[Any] | None] = ContextVar(f"genfix_{name}", default=None)

    def is_listening(self) -> bool:
        return self._notes.get() is not None

    def note(self, value: Any) -> None:
        if (notes := self._notes.get()) is not None:
            notes.append(value)

    def during(self, forward: Stock, pipeline: Any, model_inputs: Any, params: Any) -> tuple[Any, list[Any]]:
        """The outputs of `_forward`, and what was noted while it ran."""
        notes: list[Any] = []
        token = self._notes.set(notes)
        try:
            return forward(pipeline, model_inputs, **params), notes
        finally:
            self._notes.reset(token)


def is_whisper(pipeline: Any) -> bool:
    return getattr(pipeline, "type", None) == "seq2seq_whisper"


def chunks_in(outputs: Any) -> int:
    return len(outputs["is_last"]) if isinstance(outputs["is_last"], list) else 1


def take(output: dict[str, Any], key: str) -> Any:
    """Stock would copy the key to the result. Without batching, nothing has taken the entry out of its list."""
    carried = output.pop(key, None)
    return carried[0] if isinstance(carried, list) else carried
