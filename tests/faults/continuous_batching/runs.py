"""Requests through a manager."""

import time

import pytest

from genfix.support.versions import is_before
from genfix.toys import batching

on_the_cpu = pytest.mark.skipif(not batching.runs_on_the_cpu(), reason="it needs an accelerator, or a later release")


def through_a_manager(model, prompts, room=(), *, streaming=False, late=0, cancelled=(), **options):
    """Each prompt's tokens. The last `late` are added after the first answer. `cancelled` are added and taken back."""
    per_request = {"streaming": streaming} if not is_before("5.0") else {}
    of_the_manager = {} if per_request else {"streaming": streaming}
    with batching.ready_for_batching(model):
        manager = model.init_continuous_batching(**batching.settings(room, **options), **of_the_manager)
        waiting, found, deadline = list(enumerate(prompts)), {}, time.monotonic() + 30

        def add(count):
            for number, ids in (waiting.pop(0) for _ in range(count)):
                manager.add_request(ids, request_id=str(number), **per_request)

        manager.start()
        try:
            add(max(len(prompts) - late, 1))
            for ids in cancelled:
                manager.cancel_request(manager.add_request(ids, **per_request))
            while len(found) < len(prompts):
                assert time.monotonic() < deadline, "a caller was left waiting"
                result = manager.get_result(timeout=0.05)
                assert not (result and result.error), result.error
                assert result or manager.is_running(), "the loop has died"
                if result and result.request_id.isdigit() and result.status.name == "FINISHED":
                    found[int(result.request_id)] = list(result.generated_tokens)
                    add(len(waiting))
        finally:
            manager.stop(block=True)
    return [found[number] for number in range(len(prompts))]
