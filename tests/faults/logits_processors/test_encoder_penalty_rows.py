import pytest
import torch
from transformers import EncoderRepetitionPenaltyLogitsProcessor, GenerationConfig

import genfix
from genfix import toys
from tests.support import (
    SCORED,
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    groups_fail_in_half,
    mends,
    needs,
    only_where_needed,
    within,
)

PATCH = "encoder-penalty-rows"
SOURCES = [[5, 6, 6], [7, 8, 9], [10, 5, 11]]


@pytest.mark.skipif(not needs(PATCH), reason="upstream has the fix")
@pytest.mark.parametrize(("sources", "rows", "beams"), [(2, 3, 3), (2, 4, 4), (4, 18, 1)], ids=["RAG", "RAG", "Dia"])
def test_near_miss_a_model_that_lays_out_its_rows_otherwise_is_as_stock(sources, rows, beams):
    """RAG gives a source for each document of its one input. Dia doubles its sources, and has nine channels."""
    config = GenerationConfig(encoder_repetition_penalty=2.0, num_beams=beams)
    config._eos_token_tensor = None
    call = {"encoder_input_ids": torch.arange(sources)[:, None], "input_ids_seq_length": 1, "logits_processor": []}
    model, ids = toys.random_model("t5"), torch.zeros(rows, 1).long()

    def step():
        return model._get_logits_processor(config, **call, prefix_allowed_tokens_fn=None)(ids, torch.randn(rows, 9))

    assert_same_as_stock(step)


@pytest.mark.parametrize("penalty", [0.5, 1.7])
@pytest.mark.parametrize(("inputs", "expansion"), [(1, 4), (2, 2), (3, 5)])
@mends(PATCH)
def test_each_row_is_treated_by_its_own_source(inputs, expansion, penalty):
    sources, scores = torch.tensor(SOURCES[:inputs]), torch.randn(inputs * expansion, 12)
    processor, untouched = EncoderRepetitionPenaltyLogitsProcessor(penalty, sources), scores.clone()
    expected = scores.clone()
    for row in range(len(scores)):
        for token in set(SOURCES[row // expansion]):
            expected[row, token] *= penalty if scores[row, token] > 0 else 1 / penalty
    close(processor(torch.zeros(len(scores), 1, dtype=torch.long), scores), expected)
    assert processor.encoder_input_ids.tolist() == SOURCES[:inputs]
    assert torch.equal(scores, untouched)


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
@mends(PATCH)
def test_batched_beams_equal_lone_ones(kind):
    model = toys.random_model(kind, eos=None)

    def scores(*sources):
        options = {"num_beams": 3, "max_new_tokens": 3, "encoder_repetition_penalty": 2.0}
        return model.generate(**toys.batch(model, *sources), **options, **SCORED).sequences_scores

    close(scores(*SOURCES), torch.cat([scores(source) for source in SOURCES]))


@pytest.mark.skipif(not needs(PATCH), reason="upstream has the fix")
@pytest.mark.parametrize("rows", [2, 4])
def test_rows_that_are_no_multiple_are_refused_unless_the_penalty_does_nothing(rows):
    genfix.apply(PATCH)
    ids, scores = torch.zeros(rows, 1, dtype=torch.long), torch.randn(rows, 12)
    with pytest.raises(ValueError, match=f"{rows} rows of scores for 3 sources"):
        EncoderRepetitionPenaltyLogitsProcessor(2.0, torch.tensor(SOURCES))(ids, scores)
    if rows > len(SOURCES):
        assert_same_as_stock(lambda: EncoderRepetitionPenaltyLogitsProcessor(1.0, torch.tensor(SOURCES))(ids, scores))


@mends(PATCH)
def test_a_subclass_is_itself_in_each_call_and_gets_the_same_scores():
    def call(self, input_ids, scores):
        assert self is own
        assert len(input_ids) == len(scores)
        return EncoderRepetitionPenaltyLogitsProcessor.__call__(self, input_ids, scores)

    sources, scores = torch.tensor(SOURCES[:2]), torch.rand(6, 12)
    own = as_subclass(EncoderRepetitionPenaltyLogitsProcessor(2.0, sources), __call__=call)
    factors = [[2 if token in SOURCES[row // 3] else 1 for token in range(12)] for row in range(6)]
    close(own(torch.zeros(6, 1).long(), scores), scores * torch.tensor(factors))


@only_where_needed(PATCH)
@pytest.mark.parametrize(("penalty", "rows", "width"), [(2.0, 2, 1), (1.0, 4, 1), (2.0, 4, 0)])
def test_near_miss_a_row_for_each_source_no_penalty_or_no_source(penalty, rows, width):
    processor = EncoderRepetitionPenaltyLogitsProcessor(penalty, torch.ones(2, width).long())
    assert_stands_aside(lambda: processor(torch.zeros(rows, 1).long(), torch.randn(rows, 4)), PATCH)


@groups_fail_in_half
@pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
@mends(PATCH)
def test_groups_of_beams_take_turns():
    model, groups = toys.random_model(eos=None), {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0}

    def scores(*sources):
        options = {"max_new_tokens": 2, "encoder_repetition_penalty": 2.0, **groups, **SCORED}
        return torch.cat(model.generate(**toys.batch(model, *sources), **options).scores, 1)

    close(scores(*SOURCES[:2]), torch.cat([scores(source) for source in SOURCES[:2]]))
