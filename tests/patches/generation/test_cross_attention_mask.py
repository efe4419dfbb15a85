import pytest
import torch

from genfix.doctor import toys
from tests.support import close, embedded, mends


@pytest.mark.parametrize("kind", ["t5", "bart"])
@pytest.mark.parametrize("as_embeddings", [False, True])
@mends("cross-attention-mask")
def test_each_step_equals_a_forward_pass_with_the_mask(kind, as_embeddings):
    model = toys.random_model(kind, eos=None)
    inputs = toys.batch(model, [5], [6, 7, 8, 9])
    inputs = embedded(model, inputs) if as_embeddings else inputs
    output = model.generate(**inputs, max_new_tokens=3, return_dict_in_generate=True, output_logits=True)
    close(torch.stack(output.logits, dim=1), model(**inputs, decoder_input_ids=output.sequences[:, :-1]).logits)
