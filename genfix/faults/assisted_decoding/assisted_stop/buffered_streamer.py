"""Buffers each block of accepted tokens on its way to the streamer, until it is known where the first stop is."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import get_ident
from typing import Any

from torch import Tensor


class BufferedStreamer:
    def __init__(self, streamer: Any) -> None:
        self._streamer = streamer
        self._put, self._end = streamer.put, streamer.end
        self._block: Tensor | None = None
        self._is_closed = False
        self._buffering_thread: int | None = get_ident()

    def put(self, value: Tensor) -> None:
        self.release()  # The criteria may not have been called for the last block.
        self._block = value

    def end(self) -> None:
        self.release()
        self._forward(self._end)

    def release(self, count: int | None = None) -> None:
        block, self._block = self._block, None
        if block is not None and not self._is_closed:
            self._forward(self._put, block[:, :count])

    def close(self) -> None:
        """Drops all later blocks. With `synced_gpus`, the loop goes on after the stop."""
        self._is_closed = True

    @contextmanager
    def installed_on_the_streamer(self) -> Iterator[None]:
        """Intercepts `put` and `end` on the streamer itself, for when a foreign wrapper must see the real object."""
        own = getattr(self._streamer, "__dict__", {})
        overrides = {
            "put": partial(self._dispatch, self.put, self._put),
            "end": partial(self._dispatch, self.end, self._end),
        }
        before = {name: own[name] for name in overrides if name in own}
        own.update(overrides)
        try:
            yield
        finally:
            self._buffering_thread = None
            for name, override in overrides.items():
                if own.get(name) is override:
                    del own[name]
            own.update(before)

    def _dispatch(self, buffered: Any, real: Any, *args: Any, **kwargs: Any) -> Any:
        return (buffered if get_ident() == self._buffering_thread else real)(*args, **kwargs)

    def _forward(self, method: Any, *args: Any) -> None:
        thread, self._buffering_thread = self._buffering_thread, None  # The streamer may call its own methods.
        try:
            method(*args)
        finally:
            self._buffering_thread = thread
