import pytest
import torch

from genfix import toys
from genfix.faults.generate.cross_attention_mask import fix
from tests.support import SCORED, assert_stands_aside, close, embedded, mends


@pytest.mark.parametrize(("kind", "prompts"), [("t5", [[5, 6], [7, 8]]), ("bart", [[5, 6]]), ("gpt2", [[5], [7, 8]])])
def test_near_miss_sources_without_padding_and_causal_models(kind, prompts):
    model = toys.random_model(kind, eos=None)
    inputs = toys.batch(model, *prompts)
    assert_stands_aside(lambda: model.generate(**inputs, max_new_tokens=3, **SCORED), "cross-attention-mask")


@pytest.mark.parametrize("kind", ["t5", "bart"])
@pytest.mark.parametrize("as_embeddings", [False, True])
@mends("cross-attention-mask")
def test_each_step_equals_a_forward_pass_with_the_mask(kind, as_embeddings):
    model = toys.random_model(kind, eos=None)
    inputs = toys.batch(model, [5], [6, 7, 8, 9])
    inputs = embedded(model, inputs) if as_embeddings else inputs
    output = model.generate(**inputs, max_new_tokens=3, return_dict_in_generate=True, output_logits=True)
    close(torch.stack(output.logits, dim=1), model(**inputs, decoder_input_ids=output.sequences[:, :-1]).logits)


def test_a_decoder_only_model_whose_inputs_lack_the_mask_gets_none():
    model, call = toys.random_model(), {"attention_mask": torch.ones(1, 2)}
    assert fix.prepare_inputs(lambda *_, **__: {}, model, torch.ones(1, 2), **call) == {}
