import torch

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
