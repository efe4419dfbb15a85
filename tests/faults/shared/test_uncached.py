"""The order in which the readings of a turn are tried, and the errors that end the tries."""

import pytest
import torch
import transformers

from genfix.support.multimodal.turns import Given, Turn
from genfix.support.multimodal.uncached import decode_with_new_media
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, Talk
from tests.support import as_subclass, since

pytestmark = since("4.49.0")
# Each reading, by the cached tokens and the pictures that its pass gets.
NEW, BOTH, AGAIN = (7, 1), (7, 2), (0, 2)


def tries(given, errors, *, is_a_subclass=False, raises_late=False, **more):
    """The readings that are tried if the passes raise these errors in turn, and the error that the caller gets."""
    talk, seen, pending = Talk("llava"), [], list(errors)
    call = {**talk.inputs(FIRST + PICTURE_TURN), **talk.cache_of(FIRST), **more}
    call["generation_config"] = transformers.GenerationConfig()
    ids, pictures, cache = call.pop("input_ids"), call["pixel_values"], call[CACHE]
    if is_a_subclass:
        as_subclass(cache)

    def loop(model, ids, **_):
        cached = cache.get_seq_length()
        return model(input_ids=ids[:, cached:], pixel_values=None if cached else pictures, **{CACHE: cache})

    def fail(*_):
        if pending:
            raise pending.pop(0)

    def note(_, __, inputs):
        seen.append((cache.get_seq_length(), len(inputs["pixel_values"])))

    talk.model.register_forward_pre_hook(note, with_kwargs=True)
    (talk.model.register_forward_hook if raises_late else talk.model.register_forward_pre_hook)(fail)
    turn = Turn(7, {"image"}, {"image": given}, {"pixel_values": pictures[1:]})
    try:
        decode_with_new_media(loop, talk.model, ids, call, turn, {"pixel_values": pictures}, lambda: None)
    except Exception as error:
        return seen, errors.index(error)
    return seen, None


@pytest.mark.parametrize(
    ("given", "errors", "readings", "raised"),
    [
        (Given.CACHED_TOO, [], [NEW], None),
        (Given.CACHED_TOO, [ValueError, TypeError], [NEW, BOTH], 0),
        (Given.UNKNOWN, [IndexError], [BOTH, NEW], None),
        (Given.UNKNOWN, [RuntimeError, TypeError], [BOTH, NEW, AGAIN], None),
        (Given.UNKNOWN, [ValueError] * 3, [BOTH, NEW, AGAIN], 0),
        (Given.UNKNOWN, [KeyError], [BOTH], 0),
        (Given.UNKNOWN, [torch.cuda.OutOfMemoryError], [BOTH], 0),
        (Given.UNKNOWN, [UnboundLocalError], [BOTH, AGAIN], None),
        (Given.CACHED_TOO, [UnboundLocalError], [NEW], 0),
    ],
)
def test_the_likeliest_reading_comes_first_and_its_error_is_the_callers(given, errors, readings, raised):
    assert tries(given, [kind() for kind in errors]) == (readings, raised)


@pytest.mark.parametrize("call", [{"synced_gpus": True}, {"candidate_generator": None}])
@pytest.mark.parametrize("kind", [ValueError, UnboundLocalError])
def test_sharded_ranks_and_drafts_get_one_try(call, kind):
    assert tries(Given.UNKNOWN, [kind()], **call) == ([BOTH], 0)


def test_an_error_after_the_cache_was_written_ends_the_tries():
    assert tries(Given.CACHED_TOO, [ValueError()], raises_late=True) == ([NEW], 0)


def test_a_cache_of_the_users_class_is_not_read_again():
    assert tries(Given.UNKNOWN, [ValueError(), ValueError()], is_a_subclass=True) == ([BOTH, NEW], 0)
