"""Holds back each block on its way to the streamer, until it is known how much of it stays."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import get_ident
from typing import Any

from torch import Tensor


class HeldStream:
    def __init__(self, streamer: Any) -> None:
        self._streamer = streamer
        self._put, self._end = streamer.put, streamer.end
        self._block: Tensor | None = None
        self._is_closed = False
        self._holding_thread: int | None = get_ident()

    def put(self, value: Tensor) -> None:
        self.release()  # in case nobody judged the last block
        self._block = value

    def end(self) -> None:
        self.release()
        self._pass_on(self._end)

    def release(self, count: int | None = None) -> None:
        block, self._block = self._block, None
        if block is not None and not self._is_closed:
            self._pass_on(self._put, block[:, :count])

    def close(self) -> None:
        """With `synced_gpus`, the loop goes on after the stop."""
        self._is_closed = True

    @contextmanager
    def on_the_real_streamer(self) -> Iterator[None]:
        """For a loop that someone else's wrapper can see into, and that must therefore get the streamer itself."""
        own = getattr(self._streamer, "__dict__", {})
        gates = {"put": partial(self._gate, self.put, self._put), "end": partial(self._gate, self.end, self._end)}
        before = {name: own[name] for name in gates if name in own}
        own.update(gates)
        try:
            yield
        finally:
            self._holding_thread = None
            for name, gate in gates.items():
                if own.get(name) is gate:
                    del own[name]
            own.update(before)

    def _gate(self, held: Any, real: Any, *args: Any, **kwargs: Any) -> Any:
        return (held if get_ident() == self._holding_thread else real)(*args, **kwargs)

    def _pass_on(self, method: Any, *args: Any) -> None:
        thread, self._holding_thread = self._holding_thread, None  # The streamer may call its own methods.
        try:
            method(*args)
        finally:
            self._holding_thread = thread
