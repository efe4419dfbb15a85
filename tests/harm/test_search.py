"""The search finds each kind of harm when it is planted in a fix, and blames that fix."""

import pytest
import torch

from genfix.faults.beam_search.beam_sample_order import fix as beams_fix
from genfix.faults.stop_strings.stop_strings_no_eos import fix
from tests.support import since, within
from tools.search.outcomes import Grade
from tools.search.programs.generation import grade, is_exact
from tools.search.trial import Trial
from tools.search.verdicts import Harm

pytestmark = since("4.49.0")
PATCH = "stop-strings-no-eos"
PROGRAM = {
    "kind": "generate",
    "model": "llama",
    "adapter": None,
    "records_its_layers": False,
    "rows": [[5, 12, 19]],
    "padding": "usual",
    "form": "ids",
    "cache": None,
    "options": {"max_new_tokens": 3, "return_dict_in_generate": True, "output_scores": True},
    "source": "call",
    "override": None,
    "selection": ("all", 0),
}


def raises(stock, self, input_ids, **call):
    raise ValueError("an explanation does not excuse it where stock is right")


def counted(wrapper):
    def counting(stock, self, /, input_ids, **call):
        fix.hit(fix.__name__)
        return wrapper(stock, self, input_ids, **call)

    return counting


def draws(stock, self, input_ids, **call):
    torch.rand(1)
    return stock(self, input_ids, **call)


def reads_twice(stock, self, input_ids, **call):
    self(input_ids)
    return stock(self, input_ids, **call)


def drops_the_chunks_and_the_options(stock, self, input_ids, **call):
    call["generation_config"].prefill_chunk_size = None
    return stock(self, input_ids, **{**call, "logits_processor": type(call["logits_processor"])()})


def test_the_released_fix_does_no_harm():
    found = Trial(PROGRAM).finding()
    assert (found.harm, found.stock_completed, found.is_wrong_on_both_sides) == (None, True, False)


@pytest.mark.parametrize(
    ("wrapper", "options", "harm"),
    [
        (counted(raises), {}, Harm.RAISES),
        (counted(drops_the_chunks_and_the_options), {"repetition_penalty": 1.5}, Harm.WRONG),
        (counted(draws), {}, Harm.WRONG),
        (draws, {}, Harm.UNCOUNTED),
        (counted(reads_twice), {}, Harm.COSTLIER),
        pytest.param(
            counted(drops_the_chunks_and_the_options),
            {"repetition_penalty": 1.5, "prefill_chunk_size": 2, "use_cache": False},
            Harm.SILENCED,
            marks=since("4.52.0"),
        ),
    ],
)
def test_planted_harm(wrapper, options, harm, monkeypatch):
    monkeypatch.setattr(fix, "sample", wrapper)
    trial = Trial({**PROGRAM, "options": PROGRAM["options"] | options})
    found = trial.finding()
    assert (found.harm, trial.blame(found)) == (harm, PATCH)


@pytest.mark.skipif(not within("4.50.0", "5.24.0"), reason="the patch that carries the harm has another range")
@pytest.mark.parametrize("options", [{}, {"do_sample": True, "top_k": 0}])
def test_a_beam_search_that_loses_its_best_candidate(options, monkeypatch):
    def without_the_best(stock, self, /, **call):
        fix.hit(beams_fix.__name__)
        scores, *rest = stock(self, **call)
        return scores.scatter(1, scores.argmax(dim=1, keepdim=True), -1e9), *rest

    monkeypatch.setattr(beams_fix, "get_top_k_continuations", without_the_best)
    trial = Trial({**PROGRAM, "options": PROGRAM["options"] | {"num_beams": 2} | options})
    assert trial.calls()[0]["ends"] == "wrong"


def test_a_wrong_score_on_a_beam_that_is_not_returned():
    options = PROGRAM["options"] | {"num_beams": 2, "allowed": 14, "eos_token_id": 28}
    program = {**PROGRAM, "rows": [[5, 12, 19, 26, 8, 15, 22, 29]], "options": options}
    value = Trial(program).patched[0].value
    first, second = value["scores"]
    assert value["sequences"][0, 8] == 28  # So the second step belongs to the other beam alone.
    spoilt = {**value, "scores": (first, second.index_add(1, torch.tensor([14]), torch.full((2, 1), -0.01)))}
    with torch.no_grad():
        assert grade(program, spoilt) is Grade.RIGHT  # So genfix must still return the same text.
    assert [is_exact(program, one) for one in (value, spoilt)] == [True, False]
