import pytest

from genfix import toys
from genfix.toys import EOS
from tests.faults.beam_search.steps import finish
from tests.support import SCORED, assert_same_as_stock, assert_stands_aside, close, mends, since

PATCH = "beam-dead-candidates"
ALLOWED = [toys.tokens(f"{text} </s>") for text in ("one", "one two", "one two three four five")]


def constrained(**options):
    def continuations(_, sequence):
        new = sequence[1:].tolist()
        return [answer[len(new)] for answer in ALLOWED if answer[:-1][: len(new)] == new] or [EOS]

    choices = {"one": {"two": 3.0, "</s>": 0.0}, "two": {"three": 3.0, "</s>": 0.0}}
    model = toys.scripted_model(": one", "three four five </s>", choices=choices, pad=EOS)
    options |= {"prefix_allowed_tokens_fn": continuations, "max_new_tokens": 30, **SCORED}
    return model.generate(**toys.batch(model, toys.tokens(":"), toys.tokens(":")), **options)


def test_near_miss_a_search_without_dead_candidates_keeps_its_bits():
    model = toys.random_model(pad=3)
    options = {"num_beams": 3, "early_stopping": True, "max_new_tokens": 10, "sequence_bias": {(EOS,): 3.0}, **SCORED}
    assert_same_as_stock(lambda: model.generate(**toys.batch(model, [5, 6], [7, 8]), **options), [PATCH])


@pytest.mark.parametrize(("beams", "length_penalty"), [(3, 1.0), (4, 2.0), (6, 0.5)])
@mends(PATCH)
def test_early_stopping_finds_what_the_full_search_finds_and_then_ends(beams, length_penalty):
    options = {"num_beams": beams, "num_return_sequences": 3, "length_penalty": length_penalty}
    early, full = constrained(early_stopping=True, **options), constrained(early_stopping="never", **options)
    assert early.sequences[0, 1:].tolist() == ALLOWED[2]
    assert early.sequences.tolist() == full.sequences[:, : early.sequences.shape[1]].tolist()  # wider on 4.50.0
    close(early.sequences_scores, full.sequences_scores)
    assert len(early.scores) <= len(ALLOWED[2]) + 1


@since("4.50.0")
@pytest.mark.parametrize("length_penalty", [0.5, 2.0])
@pytest.mark.parametrize("new_tokens", [2, 5])
@mends(PATCH)
def test_a_dead_hypothesis_counts_only_once_no_live_beam_runs_on(new_tokens, length_penalty):
    """Half of the placeholder's -1e9 parts the live from the dead."""
    live, dead, options = -4.9e8, -5.1e8, {"early_stopping": True, "length_penalty": length_penalty}
    log_probs = [[live, dead, live, dead], [live, dead, dead, dead], [live, dead, live, dead]]
    first = finish(log_probs, [[1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]], new_tokens, **options)
    assert first[3].tolist() == [[True, False], [True, True], [True, True]]
    assert finish([[live] * 4] * 3, [[0] * 4] * 3, new_tokens + 1, first, **options)[3].sum(1).tolist() == [1, 2, 2]
    assert finish([[dead] * 4] * 3, [[0] * 4] * 3, new_tokens + 1, first, **options)[3].all()
    assert not finish([[dead] * 4], [[0] * 4], new_tokens, **options)[3].any()


@pytest.mark.parametrize("early_stopping", [False, "never"])
def test_near_miss_scores_decide_without_early_stopping(early_stopping):
    assert_stands_aside(lambda: constrained(num_beams=3, early_stopping=early_stopping), PATCH)
