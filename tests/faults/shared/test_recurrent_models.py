"""Which recurrent models mishandle drafts or their first steps, and on which releases."""

import pytest
import torch
import transformers

from genfix.support.recurrent_models import (
    continues_a_short_assisted_pass,
    keeps_rejected_drafts,
    misplaces_a_step_after_the_prompt,
)
from tests.support import SCORED, close, fails, since, within
from tools.search.models.toys import toy


def test_a_stateful_model_that_the_table_lacks_keeps_its_drafts_before_5_26():
    model = toy("llama")
    assert not keeps_rejected_drafts(model, is_plain_call=True)
    model._is_stateful = True
    assert keeps_rejected_drafts(model, is_plain_call=True) is not within("5.26.0")


@since("5.15.0")
def test_only_convolutions_undo_their_drafts_before_5_26():
    assert not keeps_rejected_drafts(toy("lfm2"), is_plain_call=True)
    assert keeps_rejected_drafts(toy("bamba"), is_plain_call=True) is not within("5.26.0")


def test_a_hybrid_with_no_recurrent_layer_undoes_its_drafts_only_in_a_plain_call():
    model = toy("llama")
    model.config.model_type = "jamba"
    assert [keeps_rejected_drafts(model, is_plain_call=is_plain) for is_plain in (True, False)] == [False, True]


def test_jamba_goes_on_from_its_state_in_a_short_assisted_pass_from_5_26():
    assert continues_a_short_assisted_pass(toy("jamba")) is within("5.26.0")
    assert not continues_a_short_assisted_pass(toy("recurrent_gemma"))


@since("4.54.0")
@pytest.mark.parametrize(("length", "new"), [(1, 1), (1, 2), (2, 2)])
def test_a_step_is_said_to_be_misplaced_exactly_where_lfm2s_scores_are_wrong(length, new):
    model, ids = toy("lfm2"), torch.tensor([[5, 9][:length]])
    output = model.generate(ids, max_new_tokens=new, **SCORED)
    is_wrong = fails(close, output.scores[-1], model(output.sequences[:, :-1], use_cache=False).logits[:, -1], 1e-3)
    config = transformers.GenerationConfig(max_length=length + new)
    assert misplaces_a_step_after_the_prompt(model, ids, length, config) is is_wrong
