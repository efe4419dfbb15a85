import pytest
import torch
import transformers

from genfix.faults.speech.whisper_last_window import fix
from genfix.toys import speech
from tests.faults.speech.listening import ENGLISH
from tests.support import (
    assert_stands_aside,
    mends,
    only_where_needed,
)

PATCH = "whisper-last-window"
pytestmark = only_where_needed(PATCH)


def last_windows_times(*files):
    """For each file of (seconds, words), the times within its last window."""
    frames = [100 * seconds for seconds, _ in files]
    features = speech.features(*(speech.recording(seconds, **words) for seconds, words in files))
    mask = (torch.arange(features.shape[-1]) < torch.tensor(frames)[:, None]).long()
    detail = {"return_timestamps": True, "return_token_timestamps": True, "return_segments": True, "language": "en"}
    output = speech.whisper(encoder_layers=2).generate(features, attention_mask=mask, num_frames=frames, **detail)
    return [segments[-1]["result"]["token_timestamps"] for segments in output["segments"]]


def test_near_miss_whole_windows():
    assert_stands_aside(lambda: last_windows_times((60, {"the": 0, "sky": 31})), PATCH)


@mends(PATCH)
def test_each_file_of_a_batch_ends_within_its_own_audio():
    words = {"shines": 0, **{word: 30 + start for word, start in ENGLISH.items()}}
    short, long = last_windows_times((34, words), (45, words))
    assert short.max() <= 4 < long.max() <= 15


@mends(PATCH)
def test_a_call_without_num_frames_as_the_pipeline_makes_it():
    features = speech.features(speech.recording(34, shines=0, the=30, sky=32))
    detail = {"return_timestamps": True, "return_token_timestamps": True, "return_segments": True}
    (segments,) = speech.whisper(encoder_layers=2).generate(features, **detail)["segments"]
    assert segments[-1]["result"]["token_timestamps"].max() <= 4


@mends(PATCH)
def test_num_frames_tells_the_end_of_a_file_that_is_padded_without_a_mask():
    features = speech.features(speech.recording(45, shines=0, the=30, sky=32))
    detail = {"return_timestamps": True, "return_token_timestamps": True, "return_segments": True}
    (segments,) = speech.whisper(encoder_layers=2).generate(features, num_frames=3400, **detail)["segments"]
    assert segments[-1]["result"]["token_timestamps"].max() <= 4


def frames_for(frames, seek, files, returned, longest=9000):
    """The `num_frames` with which `returned` rows are aligned, in the window that starts at `seek`."""

    def decode(_, generation_config, **__):
        outputs = {"sequences": torch.ones(returned, 1)}
        return fix.postprocess_outputs(align, None, seek_outputs=outputs, generation_config=generation_config)

    def align(_, generation_config, **__):
        return generation_config.num_frames

    call = {"seek": torch.tensor(seek), "batch_idx_map": files, "max_frames": torch.tensor([longest])}
    config = transformers.GenerationConfig(num_frames=frames)
    found = fix.generate_with_fallback(decode, None, return_token_timestamps=True, generation_config=config, **call)
    assert (config.num_frames, align(None, config)) == (frames, frames)
    assert fix._frames_left.get() is None
    return found


WINDOWS = {
    "the first window": (([400, 500], [0, 0], [0, 1], 2), [400, 500]),
    "a whole window is left": ((6000, [3000], [0], 1), 6000),
    "a frame less is left": ((5999, [3000], [0], 1), 2999),
    "one step is left": ((3002, [3000], [0], 1), 2),
    "less than a step is left": ((401, [400], [0], 1), 401),
    "each file has its own": (([3400, 7000], [3000, 2000], [0, 1], 2), [400, 5000]),
    "the first file has ended": (([100, 3400], [3000, 2900], [1], 1), 500),
    "two sequences for each file": (([3400, 3500], [3000] * 4, [1, 2, 3], 3), [400, 500, 500]),
    "counts that fit no rows": (([3400, 3500], [3000] * 3, [0, 1, 2], 3), [3400, 3500]),
    "a retry of an unknown row": (([3400, 3500], [3000] * 2, [0, 1], 1), [3400, 3500]),
    "a retry among equal rows": (([3400, 3400], [3000] * 2, [0, 1], 1), 400),
    "no count for a long file": ((None, [2000], [0], 1, 3001), 1001),
    "no count for a short file": ((None, [2000], [0], 1, 3000), None),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_a_window_is_aligned_with_what_is_left_where_that_is_known_and_less_than_a_window(name):
    window, right = WINDOWS[name]
    assert frames_for(*window) == right
