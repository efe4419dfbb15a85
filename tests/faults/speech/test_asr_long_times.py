import pytest

import genfix
from genfix.toys import speech as speech_toys
from genfix.toys.speech import SILENCE_THRESHOLDS, recording, timeline, transcribe, transcriber, whisper
from tests.faults.speech.listening import BASICS, clips, ctc, true_timeline
from tests.support import as_subclass, assert_same_as_stock, mends, since, within

PATCH = "asr-long-times"


def test_near_miss_one_window():
    assert_same_as_stock(lambda: transcribe(clips()[0], return_timestamps=True, chunk_length_s=30), PATCH)


@pytest.mark.parametrize("words", [{"the": 1, "sky": 35}, {"the": 1, "sky": 33, "shines": 40, "mer": 62, "bleue": 64}])
@mends(PATCH, faulty=not within("4.53.0"))
def test_each_word_is_where_it_sounds(words):
    assert timeline(transcribe(recording(max(words.values()) + 3, **words), return_timestamps=True)) == true_timeline(
        words
    )


@mends(PATCH, helped_by=BASICS)
def test_after_a_skipped_window():
    words = {"the": 1, "sky": 20, "shines": 65}
    assert timeline(transcribe(recording(70, **words), SILENCE_THRESHOLDS, return_timestamps=True)) == true_timeline(
        words
    )


@mends(PATCH, faulty=not within("4.53.0"))
def test_a_window_that_ends_inside_a_word():
    """Whisper then opens a segment that it does not close, and the next window starts where the last word ended."""
    model, stamps = whisper(), len(speech_toys.tokenizer())

    def break_off_at_20_s(_, __, logits):
        opening = logits[..., stamps + 20 * 50] > 0
        logits[..., speech_toys.tokenizer().eos_token_id] += 50 * was_opening.pop()
        was_opening.append(bool(opening[0, -1]))
        return logits

    was_opening = [False]
    model.proj_out.register_forward_hook(break_off_at_20_s)
    words = {"the": 1, "sky": 20}
    result = transcriber(model)(recording(32, **words), return_timestamps=True, generate_kwargs={"num_beams": 1})
    assert timeline(result) == true_timeline(words)


@since("4.43.0")
def test_word_times_stay_in_their_window():
    genfix.apply(PATCH)
    first, second = timeline(transcribe(recording(40, the=1, sky=35), return_timestamps="word"))
    assert (first[0], second[0]) == ("the", "sky")
    assert first[1] <= 30 <= second[1]


def without(is_struck):
    def postprocess(self, outputs, **params):
        for output in outputs:
            output["tokens"] = output["tokens"][~is_struck(output["tokens"])][None]
        return type(self).__base__.postprocess(self, outputs, **params)

    pipe = as_subclass(transcriber(), postprocess=postprocess)
    return pipe(recording(40, the=1, sky=20, shines=35), return_timestamps=True, generate_kwargs={"num_beams": 1})


@mends(PATCH, faulty=not within("4.53.0"))
def test_a_word_that_a_subclass_strikes_stays_out():
    result = without(lambda tokens: tokens == speech_toys.WORDS.index("sky"))
    assert (result["text"], timeline(result)[-1]) == (" the shines", ["shines", 35, 36])


def test_stamps_that_a_subclass_has_changed_stay_as_it_has_them():
    assert_same_as_stock(lambda: without(lambda tokens: tokens >= len(speech_toys.tokenizer()) + 20 * 50), PATCH)


def test_a_call_with_no_timestamps_and_a_ctc_model_stay_as_stock_has_them():
    assert_same_as_stock(lambda: ctc()(recording(1, the=0), return_timestamps="word"), PATCH)
    assert_same_as_stock(lambda: transcribe(clips()[0], chunk_length_s=30), PATCH)


@mends(PATCH, faulty=not within("4.53.0"))
def test_words_at_the_very_start_of_their_windows():
    words = {"the": 0, "sky": 20, "shines": 30, "mer": 33}
    assert timeline(transcribe(recording(36, **words), return_timestamps=True)) == true_timeline(words)
