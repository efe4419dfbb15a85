import pytest

from genfix.toys import speech as speech_toys
from genfix.toys.speech import SILENCE_THRESHOLDS, features, recording, whisper
from tests.faults.speech.listening import BASICS
from tests.support import as_subclass, assert_stands_aside, mends

PATCH = "whisper-thresholds"


def heard(checkpoint_options=(), **options):
    model = whisper()
    vars(model.generation_config).update(checkpoint_options)
    tokens = model.generate(features(recording(35, the=0)), return_timestamps=True, **options)[0]
    return speech_toys.tokenizer().decode(tokens[tokens < len(speech_toys.WORDS)])


@pytest.mark.parametrize(
    "options", [{}, {"logprob_threshold": -9.0, "temperature": 0.0}, {"compression_ratio_threshold": 2}]
)
def test_near_miss_what_stock_expects(options):
    assert_stands_aside(lambda: heard(**options), PATCH)


@pytest.mark.parametrize("missing", [["temperature"], ["logprob_threshold"], ["temperature", "logprob_threshold"]])
@mends(PATCH, helped_by=BASICS)
def test_silence_is_skipped_without_the_other_options(missing):
    assert heard(**{name: value for name, value in SILENCE_THRESHOLDS.items() if name not in missing}) == " the"


@mends(PATCH, helped_by=BASICS)
def test_thresholds_in_the_generation_config():
    assert heard({"logprob_threshold": -0.2, "no_speech_threshold": 0.5}, temperature=0.0) == " the"


@mends(PATCH, helped_by=BASICS)
def test_a_missing_temperature_counts_as_zero():
    assert heard(logprob_threshold=-0.2, no_speech_threshold=0.5) == heard(**SILENCE_THRESHOLDS)
    assert heard(logprob_threshold=-9.0, no_speech_threshold=0.5) == " the um"


@mends(PATCH, helped_by=BASICS)
def test_a_skipped_window_is_not_tried_again_and_the_threshold_holds_for_later_windows():
    model, passes = whisper(), []
    model.model.encoder.register_forward_hook(lambda *_: passes.append(None))
    options = {"return_timestamps": True, "language": "en", "no_speech_threshold": 0.5}
    counts = []
    for temperature in ((0.0,), (0.0, 0.01)):
        model.generate(features(recording(35, the=0)), temperature=temperature, **options)
        counts.append(len(passes))
    assert counts[1] == 2 * counts[0]


@mends(PATCH, helped_by=BASICS)
def test_the_scores_are_judged_at_a_temperature_of_zero():
    model, seen = whisper(), []
    judge = model._retrieve_avg_logprobs
    model._retrieve_avg_logprobs = lambda *args: seen.append(args[-1]) or judge(*args)
    model.generate(features(recording(31, the=0)), return_timestamps=True, logprob_threshold=-9.0)
    assert set(seen) == {0}


@mends(PATCH, helped_by=BASICS)
def test_a_chance_of_silence_that_only_equals_the_threshold_skips_nothing():
    def judge(self, tokens, outputs, index, processors, *args):
        chances.extend(float(one.no_speech_prob[index]) for one in processors if hasattr(one, "no_speech_prob"))
        return type(self).__base__._need_fallback(self, tokens, outputs, index, processors, *args)

    chances, model = [], as_subclass(whisper(), _need_fallback=judge)
    model.generate(features(recording(35, the=0)), return_timestamps=True, no_speech_threshold=0.5)
    assert heard(no_speech_threshold=max(chances)) == " the um"


@mends(PATCH, helped_by=BASICS)
def test_the_detector_is_found_behind_a_subclasses_processor():
    def judge(self, tokens, outputs, index, processors, *args):
        return type(self).__base__._need_fallback(self, tokens, outputs, index, [len, *processors], *args)

    model = as_subclass(whisper(), _need_fallback=judge)
    (tokens,) = model.generate(features(recording(35, the=0)), return_timestamps=True, no_speech_threshold=0.5)
    assert speech_toys.tokenizer().decode(tokens[tokens < len(speech_toys.WORDS)]) == " the"
