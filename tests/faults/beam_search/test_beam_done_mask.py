from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import genfix
from genfix import toys
from genfix.faults.beam_search.beam_done_mask.fix import has_unfinished_sequences
from genfix.toys import EOS
from tests.faults.beam_search.steps import MAX_LENGTH, PROMPT_LENGTH, finish
from tests.laws.cases import model_of
from tests.support import SCORED, assert_same_as_stock, assert_stands_aside, close, examples, mends, only_where_needed

PATCH = "beam-done-mask"


def short_and_endless():
    choices = {"yes": {"</s>": 0.0, "!": -0.2, "very": -3.0}, "no": {"one": 0.0, "two": -0.1}}
    return toys.scripted_model("! </s>", "very very", "and and", "one two three </s>", choices=choices)


def search(model, *prompts, **options):
    output = model.generate(
        **toys.batch(model, *prompts), **{"max_new_tokens": 14, "num_beams": 2, **options}, **SCORED
    )
    rows = [row[: row.index(EOS) + 1] if EOS in row else row for row in output.sequences[:, 1:].tolist()]
    return rows, output.sequences_scores.tolist(), len(output.scores)


def assert_batched_equals_alone(model, prompts, **options):
    rows, scores, steps = search(model, *prompts, **options)
    alone = [search(model, prompt, **options) for prompt in prompts]
    assert rows == [row for result in alone for row in result[0]]
    close(scores, [score for result in alone for score in result[1]])
    assert steps == max(result[2] for result in alone)


@pytest.mark.parametrize("words", [["yes"], ["and", "and"], ["yes", "yes"]])
def test_near_miss_a_lone_input_and_inputs_that_end_together(words):
    assert_same_as_stock(lambda: search(short_and_endless(), *map(toys.tokens, words)), PATCH)


@pytest.mark.parametrize("options", [{}, {"length_penalty": 2.0, "num_return_sequences": 2}])
@mends(PATCH)
def test_a_done_input_stays_done(options):
    assert_batched_equals_alone(short_and_endless(), [toys.tokens(word) for word in ("yes", "and", "no")], **options)


@examples(15)
@given(
    prompts=st.lists(st.lists(st.integers(4, 30), min_size=1, max_size=1), min_size=2, max_size=3),
    early_stopping=st.sampled_from([False, True, "never"]),
    length_penalty=st.sampled_from([-0.5, 0.0, 1.0, 2.0]),
)
def test_batched_equals_alone_and_ends_with_its_slowest_input(prompts, **options):
    genfix.apply(PATCH)
    assert_batched_equals_alone(model_of("gpt2", 3), prompts, num_return_sequences=2, **options)


@mends(PATCH)
def test_threads_and_nested_calls_keep_their_own_flags():
    model = short_and_endless()
    yes, endless = toys.tokens("yes"), toys.tokens("and")
    short = search(model, yes)[0][0]

    def search_again(ids, scores):
        if ids.shape[1] == 4:
            assert search(model, endless, endless, yes)[0][2] == short
        return scores

    def job(position):
        prompts = [yes if row == position else endless for row in range(3)]
        return search(model, *prompts, logits_processor=[search_again])[0][position]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(job, range(3))) == [short] * 3


@only_where_needed(PATCH)
@pytest.mark.parametrize("early_stopping", [False, True, "never"])
@pytest.mark.parametrize("length_penalty", [-0.5, 0.0, 0.5, 2.0])
def test_an_input_is_done_for_good_once_no_running_beam_can_beat_its_worst(early_stopping, length_penalty):
    genfix.apply(PATCH)
    state, still_open = None, [True] * 200
    for new_tokens in (1, 2, 3, 4):
        log_probs = (-(torch.rand(200, 4) * 4).exp()).sort(descending=True).values
        stopped = torch.rand(200, 4) < torch.tensor([0.5, 0.5, 0.5, 0])
        before, options = state, {"early_stopping": early_stopping, "length_penalty": length_penalty}
        state = _, scores, _, finished = finish(log_probs, stopped, new_tokens, before, **options)
        best_length = MAX_LENGTH - PROMPT_LENGTH if early_stopping == "never" and length_penalty > 0 else new_tokens
        for row in range(200):
            if not still_open[row]:
                assert scores[row].tolist() == before[1][row].tolist()
            elif finished[row].all():
                best = max(log_probs[row][~stopped[row]]) / best_length**length_penalty
                still_open[row] = early_stopping is not True and bool(best > min(scores[row]))
        assert finished.still_open.flatten().tolist() == still_open


def test_near_miss_a_lone_input_counts_no_hit():
    assert_stands_aside(lambda: search(short_and_endless(), toys.tokens("yes")), PATCH)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("running", "stock_goes_on", "goes_on"), [(-2.0, True, False), (-1.9, True, True), (-1.9, False, False)]
)
def test_the_search_goes_on_only_if_stock_would_and_a_beam_can_do_better_than_a_tie(running, stock_goes_on, goes_on):
    genfix.apply(PATCH)
    finished = finish([[-1, -2, running, -3]] * 2, [[1, 1, 0, 0]] * 2, 1, early_stopping=False, length_penalty=0.0)[3]
    assert has_unfinished_sequences(lambda **_: torch.tensor(stock_goes_on), is_sent_finished=finished) == goes_on
