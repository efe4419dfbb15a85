"""Changes the arguments of one call's forward passes, after the model's own `prepare_inputs_for_generation`.

Each model overrides that method, so no wrapper on `GenerationMixin` sees its result. A forward pre-hook does.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from genfix.support.cache.cache_state import cache_in

Inputs = dict[str, Any]


@contextmanager
def changing_passes(
    model: Any, is_ours: Callable[[Inputs], bool], changes: Callable[[Inputs], Inputs]
) -> Iterator[Any]:
    """Other threads' passes reach the hook too, so `is_ours` must know this call's by an object that only it has."""

    def hook(_: Any, args: Any, inputs: Inputs | None = None) -> Any:  # It gets no `inputs` while it is being removed.
        return (args, {**inputs, **changes(inputs)}) if inputs and is_ours(inputs) else None

    with model.register_forward_pre_hook(hook, with_kwargs=True, prepend=True) as handle:
        yield handle


@contextmanager
def changing_the_first_pass(model: Any, cache: Any, changes: Callable[[Inputs], Inputs]) -> Iterator[None]:
    """The hook is gone before the later steps, which may be compiled."""

    def once(inputs: Inputs) -> Inputs:
        handle.remove()
        return changes(inputs)

    with changing_passes(model, lambda inputs: cache_in(inputs) is cache, once) as handle:
        yield
