import pytest
from hypothesis import given
from hypothesis import strategies as st

import genfix
from genfix.engine.report import broken
from genfix.toys import EOS
from tests.laws import laws
from tests.laws.cases import BEAM_MODES, CERTAIN_SAMPLING, GREEDY, KINDS, OPTIONS, RANDOM_MODES, Case, applicable, cases
from tests.support import assert_identical, assert_same_as_stock, examples, fails, forced, needs, outcome, since

each_kind = pytest.mark.parametrize("kind", KINDS)
REPEATABLE_MODES = (GREEDY, CERTAIN_SAMPLING, *BEAM_MODES)
PROMPTS = [[5], [7, 8, 5, 7, 9]]


@pytest.fixture(autouse=True)
def _patched():
    genfix.apply()


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_alone(name):
    for kind, mode in zip(KINDS, (GREEDY, BEAM_MODES[0], BEAM_MODES[1], CERTAIN_SAMPLING), strict=True):
        if name in applicable(kind, mode, as_embeddings=False):
            case = Case(kind, EOS, PROMPTS, [name], mode)
            laws.batched_equals_alone(case)
            laws.options_hold(case)


@each_kind
@examples(8)
@given(data=st.data())
def test_batched_equals_alone(kind, data):
    laws.batched_equals_alone(data.draw(cases(kind, REPEATABLE_MODES)))


@each_kind
@examples(5)
@given(data=st.data())
def test_beam_scores_equal_rescoring(kind, data):
    laws.beam_scores_equal_rescoring(data.draw(cases(kind, (*BEAM_MODES, RANDOM_MODES[1]))))


@each_kind
@examples(8)
@given(data=st.data())
def test_options_hold(kind, data):
    laws.options_hold(data.draw(cases(kind, (GREEDY, *RANDOM_MODES, *BEAM_MODES))))


@since("4.43.0")
@each_kind
@examples(4)
@given(data=st.data())
def test_assisted_equals_plain(kind, data):
    laws.assisted_equals_plain(data.draw(cases(kind, (GREEDY,), prompts=(1, 1), embeddings=False)))


@each_kind
@examples(8)
@given(data=st.data())
def test_same_bits_and_random_state_as_stock_where_no_fault_is_triggered(kind, data):
    case = data.draw(cases(kind, (GREEDY, RANDOM_MODES[0], BEAM_MODES[0], BEAM_MODES[2]), (1, 1), embeddings=False))
    triggers = (
        {"bad words", "bias", "decay", "source repetition", "guidance"}
        if case.mode
        else {"bad words", "bias", "minimum"}
    )
    if case.model.config.is_encoder_decoder and needs("stop-strings-tokenizer"):
        triggers.add("stop")
    case = case._replace(pad=3, names=[name for name in case.names if name not in triggers])
    # On 4.50.0 to 4.50.2, any beam search that outlasts its best answers meets a fault.
    left_out = ["beam-output-length"] if "num_beams" in case.mode else []
    assert_same_as_stock(case.generate, [name for name in genfix.status() if name not in left_out])


@each_kind
@examples(4)
@given(data=st.data())
def test_patches_change_nothing_where_upstream_has_the_fix(kind, data):
    case = data.draw(cases(kind, (*REPEATABLE_MODES, *RANDOM_MODES)))
    needed_only = outcome(case.generate)
    with forced() as report:
        assert not broken(report)
        assert_identical(outcome(case.generate), needed_only)


@pytest.mark.parametrize(
    ("law", "case"),
    [
        (laws.batched_equals_alone, Case("gpt2", EOS, PROMPTS, ["unigrams"], GREEDY)),
        (laws.beam_scores_equal_rescoring, Case("llama", 3, PROMPTS, ["guidance"], BEAM_MODES[0])),
        (laws.options_hold, Case("gpt2", 3, PROMPTS, ["minimum", "decay", "finite"], GREEDY)),
        pytest.param(laws.assisted_equals_plain, Case("gpt2", 3, [[5]], ["stop"], GREEDY), marks=since("4.43.0")),
    ],
)
def test_each_law_fails_without_genfix(law, case):
    case = case._replace(
        mode={**case.mode, "exponential_decay_length_penalty": (0, 3.0)} if "decay" in case.names else case.mode
    )
    law(case)
    genfix.revert()
    assert fails(law, case)


@each_kind
@examples(8)
@given(data=st.data())
def test_if_no_count_rose_the_result_is_stocks(kind, data):
    case = data.draw(cases(kind, (*REPEATABLE_MODES, *RANDOM_MODES)))
    before, result = genfix.hits(), outcome(case.generate)
    risen = [name for name, count in genfix.hits().items() if count > before[name]]
    assert_identical(outcome(case.generate, only=risen), result)
