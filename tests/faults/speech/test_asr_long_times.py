import pytest
import torch

import genfix
from genfix.faults.speech.asr_long_times.fix import _absolute_timestamps, _shift_timestamps, _Timestamps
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


def segments(*spans):
    """Each span is (start, end, tokens), in steps of 20 ms. Tokens from 100 on are timestamps."""
    return [{"start": start / 50, "end": end / 50, "tokens": torch.tensor(tokens)} for start, end, tokens in spans]


LATER = (1500, 1510, [100, 2, 110])
STAMPS = {
    "one window": ([(5, 10, [105, 1, 110]), (10, 20, [110, 2, 120])], None),
    "one window that was not split": ([(0, 20, [105, 1, 120])], None),
    "a window one step in": ([(6, 11, [105, 1, 110])], [[106], [111]]),
    "a later window that was not split": ([(1500, 1520, [105, 1, 120])], [[1605], [1620]]),
    "text without a timestamp": ([(0, 1500, [1, 99]), LATER], [[1600], [1610]]),
    "an opening that is decoded again": ([(5, 10, [105, 1, 110, 110]), LATER], [[105], [110], [], [1600], [1610]]),
    "such an opening at the first step": ([(0, 0, [100, 1, 100, 100]), LATER], [[100], [100], [], [1600], [1610]]),
    "an opening at the very end": ([(1505, 1510, [105, 1, 110, 110])], [[1605], [1610], [1610]]),
    "a third timestamp after text": ([(5, 10, [105, 1, 110, 2, 120]), LATER], [[105], [110], [120], [1600], [1610]]),
    "two timestamps and no text": ([(5, 10, [105, 110]), LATER], [[105], [110], [1600], [1610]]),
    "no closing timestamp": (
        [(0, 1490, [105, 1]), LATER, (1510, 1520, [110, 3, 120])],
        [[105], [1590, 1600], [1610], [1610], [1620]],
    ),
    "no closing timestamp at the very end": ([(1500, 1600, [105, 1])], [[1605]]),
    "a closing timestamp alone": ([(0, 1500, [1, 100]), LATER], [[100], [1600], [1610]]),
    "text after a closing timestamp": ([(0, 20, [105, 1, 120, 2]), LATER], [[105], [120], [1600], [1610]]),
}


@pytest.mark.parametrize("name", STAMPS)
def test_timestamps_count_from_the_start_of_the_file_and_pair_up(name):
    spans, right = STAMPS[name]
    found = _absolute_timestamps(segments(*spans), 100)
    assert (found and found.replacements) == right
    if found:
        assert found.written == [token for *_, tokens in spans for token in tokens if token >= 100]


@pytest.mark.parametrize(
    ("replacements", "count", "tokens", "times"),
    [
        ([[200], [210], [220]], 5, [200, 1, 210, 2, 220], [0, 1, 2, 3, 4]),
        ([[200], [], [220]], 5, [200, 1, 2, 220], [0, 1, 3, 4]),
        ([[200], [205, 210], [220]], 5, [200, 1, 205, 210, 2, 220], [0, 1, 1, 2, 3, 4]),
        ([[190, 200], [210], [220]], 5, [190, 200, 1, 210, 2, 220], [0, 0, 1, 2, 3, 4]),
        ([[200], [210], [220]], 4, [200, 1, 210, 2, 220], [0, 1, 2, 3]),
    ],
    ids=["moved", "dropped", "inserted", "inserted first", "fewer times than tokens"],
)
def test_each_word_keeps_its_time_when_timestamps_come_and_go(replacements, count, tokens, times):
    output = {"tokens": torch.tensor([[100, 1, 110, 2, 120]]), "token_timestamps": [torch.arange(count)]}
    _shift_timestamps(output, _Timestamps(100, [100, 110, 120], replacements))
    assert (output["tokens"].tolist(), output["token_timestamps"][0].tolist()) == ([tokens], times)


@mends(PATCH, faulty=not within("4.53.0"))
def test_windows_that_go_on_from_the_earlier_text():
    words, options = {"the": 1, "sky": 35}, {"condition_on_prev_tokens": True}
    assert timeline(transcribe(recording(38, **words), options, return_timestamps=True)) == true_timeline(words)
