"""`nox -s architectures`. On each call below stock is right if it runs at all, so genfix must give the same bits."""

import resource

import pytest
import torch

from tests.harm.architectures import ARCHITECTURES, toy
from tests.support import SCORED, assert_identical, outcome

ONE = {"input_ids": torch.tensor([[5, 6, 7, 5, 6]]), "attention_mask": torch.ones(1, 5).long()}
PADDED = {"input_ids": torch.tensor([[0, 5, 6], [7, 8, 9]]), "attention_mask": torch.tensor([[0, 1, 1], [1, 1, 1]])}
ENDLESS = {"max_new_tokens": 4, "do_sample": False, "num_beams": 1, "suppress_tokens": [2]}
ENDLESS["forced_eos_token_id"] = None
CALLS = {
    "greedy": ONE,
    "padded": PADDED,
    "samples": {**PADDED, "do_sample": True, "num_return_sequences": 2},
    "beams": {**ONE, "num_beams": 2},
    "penalties": {**ONE, "repetition_penalty": 1.3, "encoder_repetition_penalty": 1.2, "no_repeat_ngram_size": 2},
    "normalized": {**ONE, "renormalize_logits": True, "bad_words_ids": [[6, 7]]},
    "guidance": {**ONE, "guidance_scale": 1.5},
    "lookup": {**ONE, "prompt_lookup_num_tokens": 1},
    "default length": {**ONE, "max_new_tokens": None, "prefix_allowed_tokens_fn": lambda _, __: [5, 6]},
}
compared = set()


@pytest.fixture(scope="module", autouse=True)
def _bounded_memory():
    """A size that was not shrunk can ask for more than the machine has. This makes it an error."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.mark.parametrize(("auto_class", "model_type"), ARCHITECTURES)
def test_an_architecture_gives_stocks_bits(auto_class, model_type):
    try:
        model = toy(auto_class, model_type)
    except Exception as error:
        pytest.skip(f"it does not shrink: {error!r:.80}")
    for name, options in CALLS.items():

        def call(options=options):
            output = model.generate(**{**ENDLESS, **SCORED, **options})
            return output.sequences, output.scores

        try:
            outcome(call, [])  # Some models keep state from call to call.
            stock = outcome(call, [])
        except Exception:
            continue
        if name == "lookup" and len(stock[0][1]) > ENDLESS["max_new_tokens"]:
            continue  # Stock has passed max_new_tokens, which is a fault.
        assert_identical(outcome(call), stock)
        compared.add(model_type)
    if model_type not in compared:
        pytest.skip("stock does not run on the toy")


def test_most_architectures_were_compared(capsys):
    with capsys.disabled():
        print(f"\n{len(compared)} architectures were compared")
    assert len(compared) >= len({model_type for _, model_type in ARCHITECTURES}) / 2
