import torch
import transformers

from genfix import toys
from genfix.toys import speech as speech_toys
from genfix.toys.speech import SILENCE_THRESHOLDS, features, recording, whisper
from tests.support import assert_stands_aside, mends, needs

PATCH = "whisper-no-speech-input"


def heard(**options):
    tokens = whisper().generate(features(recording(35, the=0)), return_timestamps=True, **options)[0]
    return speech_toys.tokenizer().decode(tokens[tokens < len(speech_toys.WORDS)])


def test_near_miss_no_threshold():
    assert_stands_aside(heard, PATCH)


@mends(PATCH)
def test_the_silent_window_is_skipped():
    assert (heard(), heard(**SILENCE_THRESHOLDS)) == (" the um", " the")


def test_near_miss_a_detector_whose_inputs_have_only_one_of_the_names():
    def names(**inputs):
        detector = transformers.generation.logits_process.WhisperNoSpeechDetection(0, 0)
        detector.set_model(toys.random_model())
        detector.model.prepare_inputs_for_generation = lambda *_, **given: given
        detector.set_inputs({"inputs": torch.ones(1), **inputs})
        return sorted(detector.inputs)

    if needs(PATCH):
        assert_stands_aside(lambda: names(input_ids=torch.ones(1)), PATCH)
        assert_stands_aside(lambda: names(decoder_input_ids=torch.ones(1)), PATCH)
