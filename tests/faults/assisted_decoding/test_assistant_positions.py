import pytest
import torch

import genfix
from genfix import toys
from genfix.faults.assisted_decoding.assistant_positions.fix import prepare_generation_args
from genfix.faults.assisted_decoding.assistant_positions.proof import spelling_assistant
from tests.support import SCORED, assert_stands_aside, mends, only_where_needed, since

PATCH = "assistant-positions"
pytestmark = since("5.0.0")
SCRIPT = "the sky is blue and very deep </s>"


def test_near_miss_an_assistant_that_needs_fewer_tokens():
    model, options = toys.scripted_model(SCRIPT), spelling_assistant("gpt2", "the sky", " is")
    inputs = toys.batch(model, toys.tokens("the sky is"))
    assert_stands_aside(lambda: model.generate(**inputs, **options, max_new_tokens=4, **SCORED), PATCH)


def test_near_miss_an_assistant_with_the_same_tokenizer():
    model, assistant = toys.random_model(eos=None), toys.random_model(seed=1, eos=None)
    options = {"assistant_model": assistant, "do_sample": True, "max_new_tokens": 6, **SCORED}
    assert_stands_aside(lambda: model.generate(**toys.batch(model, [5, 6, 7]), **options), PATCH)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
@pytest.mark.parametrize("prompt", ["the sky", "the sky is blue"])
@mends(PATCH)
def test_the_text_is_that_of_plain_decoding(kind, prompt):
    model = toys.scripted_model(SCRIPT)
    expected = [SCRIPT.removeprefix(f"{prompt} ")]
    assert toys.answers(model, prompt, max_new_tokens=7, **spelling_assistant(kind)) == expected


@only_where_needed(PATCH)
@pytest.mark.parametrize(("name", "axes"), [("position_ids", [1]), ("position_ids", [3, 1]), ("attention_mask", [1])])
@pytest.mark.parametrize("has_a_source", [False, True])
def test_only_what_is_too_short_for_the_assistants_ids_is_withdrawn(name, axes, has_a_source):
    from transformers.generation.candidate_generator import AssistedCandidateGeneratorDifferentTokenizers as Drafter

    genfix.apply(PATCH)
    drafter, kept = object.__new__(Drafter), []
    drafter.assistant_model = toys.random_model()
    for width in (1, 2, 3, 4, 5):
        drafter.assistant_kwargs = {name: torch.ones(*axes, width)} | (
            {"encoder_outputs": None} if has_a_source else {}
        )
        prepare_generation_args(lambda *_: None, drafter, torch.ones(1, 4))
        kept.append(name in drafter.assistant_kwargs)
    assert kept == [True, has_a_source, has_a_source, True, True]


@only_where_needed(PATCH)
def test_an_encoder_decoder_as_the_assistant_keeps_the_mask_of_its_source():
    from transformers.generation.candidate_generator import AssistedCandidateGeneratorDifferentTokenizers as Drafter

    drafter = object.__new__(Drafter)
    drafter.assistant_model, drafter.assistant_kwargs = toys.random_model("t5"), {"attention_mask": torch.ones(1, 2)}
    prepare_generation_args(lambda *_: None, drafter, torch.ones(1, 4))
    assert list(drafter.assistant_kwargs) == ["attention_mask"]
