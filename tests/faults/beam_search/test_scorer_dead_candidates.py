import pytest
import torch
import transformers

from genfix import toys
from genfix.toys.beams import best_allowed_answer
from tests.support import (
    DEVICE,
    assert_stands_aside,
    groups_fail_in_half,
    mends,
    only_where_needed,
)

PATCH = "scorer-dead-candidates"
pytestmark = only_where_needed(PATCH)


def test_near_miss_every_finished_beam_is_real():
    model = toys.random_model(eos=list(range(2, 12)))
    assert_stands_aside(lambda: toys.answers(model, "one", num_beams=3, early_stopping=True, max_new_tokens=9), PATCH)


def test_near_miss_the_scores_decide():
    assert_stands_aside(lambda: best_allowed_answer(early_stopping=False), PATCH)


@pytest.mark.parametrize("length_penalty", [0.0, 1.0, 2.0])
@mends(PATCH)
def test_the_answer_is_that_of_a_search_to_the_end(length_penalty):
    right = best_allowed_answer(early_stopping="never", length_penalty=length_penalty)
    assert best_allowed_answer(length_penalty=length_penalty) == right


@pytest.mark.parametrize("length_penalty", [-2.0, 2.0])
@mends(PATCH)
def test_a_placeholder_that_ends_at_the_first_step_after_embeddings(length_penalty):
    scorer = transformers.BeamSearchScorer(1, 2, DEVICE, length_penalty, do_early_stopping=True, max_length=9)
    ends = {"pad_token_id": 0, "eos_token_id": 2, "decoder_prompt_len": 0}
    steps = [([-1, -1e9, -1e9, -1e9], [7, 2, 8, 9]), ([-1.5, -2, -1e9, -1e9], [2, 7, 8, 9])]
    for width, (scores, tokens) in enumerate(steps):
        candidates = torch.tensor([scores]), torch.tensor([tokens]), torch.zeros(1, 4).long()
        scorer.process(torch.full((2, width), 7), *candidates, **ends)
    assert not scorer.is_done


@groups_fail_in_half
def test_near_miss_groups_of_beams():
    assert_stands_aside(lambda: best_allowed_answer(num_beams=8, num_beam_groups=2, diversity_penalty=0.5), PATCH)
