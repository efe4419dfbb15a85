import pytest
import torch
import transformers

import genfix
from genfix import toys
from tests.support import assert_same_as_stock, assert_stands_aside, embedded, mends, only_where_needed, within

PATCH = "prefix-fn-rows"


def first_tokens(kind, as_embeddings=False, **options):
    model = toys.random_model(kind)
    inputs = toys.batch(model, [5, 6], [7, 8], [9, 5])
    inputs = embedded(model, inputs) if as_embeddings else inputs
    options |= {"max_new_tokens": 1, "prefix_allowed_tokens_fn": lambda batch_id, _: [10 + batch_id]}
    return model.generate(**inputs, **options)[:, -1].tolist()


@pytest.mark.parametrize("mode", [{}, {"do_sample": True}, {"num_beams": 2, "num_return_sequences": 2}])
def test_near_miss_other_modes_are_as_stock(mode):
    assert_stands_aside(lambda: first_tokens("gpt2", **mode), [PATCH])


@pytest.mark.skipif(not within("4.43.0", "4.56.0"), reason="the release has no DoLa")
def test_near_miss_dola_which_has_one_row_for_each_input():
    def batch_ids():
        model, seen = toys.random_model("llama"), []
        options = {"dola_layers": [0], "do_sample": True, "num_return_sequences": 2, "max_new_tokens": 1}
        allowed = list(range(toys.WORD_COUNT))
        model.generate(
            torch.tensor([[5], [6]]), prefix_allowed_tokens_fn=lambda n, _: seen.append(n) or allowed, **options
        )
        return seen

    assert_same_as_stock(batch_ids, PATCH)


@pytest.mark.parametrize(("kind", "as_embeddings"), [("gpt2", False), ("t5", False), ("gpt2", True)])
@mends(PATCH)
def test_samples_get_their_inputs_number(kind, as_embeddings):
    assert first_tokens(kind, as_embeddings, do_sample=True, num_return_sequences=2) == [
        10,
        10,
        11,
        11,
        12,
        12,
    ]


@mends(PATCH, faulty=not within("4.50.0"))
def test_the_function_sees_the_new_tokens_alone_after_embeddings():
    def allowed(batch_id, sequence):
        seen.append((batch_id, sequence.tolist()))
        return [10 + batch_id]

    model, seen = toys.random_model(), []
    model.generate(
        **embedded(model, toys.batch(model, [5, 6], [7, 8])), max_new_tokens=2, prefix_allowed_tokens_fn=allowed
    )
    assert seen == [(0, []), (1, []), (0, [10]), (1, [11])]


@mends(PATCH)
def test_the_function_sees_each_samples_own_sequence():
    model, seen = toys.random_model(), []
    options = {"do_sample": True, "num_return_sequences": 2, "max_new_tokens": 1}
    model.generate(
        torch.tensor([[5], [6]]), prefix_allowed_tokens_fn=lambda n, ids: seen.append((n, *ids)) or [9], **options
    )
    assert seen == [(0, 5), (0, 5), (1, 6), (1, 6)]


@only_where_needed(PATCH)
@pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
def test_near_miss_groups_of_one_beam():
    mode = {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 1.0, "num_return_sequences": 2}
    assert_stands_aside(lambda: first_tokens("gpt2", **mode), PATCH)


@only_where_needed(PATCH)
def test_a_loop_of_the_users_own_that_names_no_prompts_gets_each_samples_input():
    model, config = toys.random_model(), transformers.GenerationConfig(do_sample=True, num_return_sequences=2)
    vars(config).update(_eos_token_tensor=None, top_k=None, num_beams=1)
    call = {
        "input_ids_seq_length": 1,
        "encoder_input_ids": None,
        "logits_processor": transformers.LogitsProcessorList(),
    }
    with genfix.patched(only=PATCH):
        processors = model._get_logits_processor(config, prefix_allowed_tokens_fn=lambda number, _: [number], **call)
        assert processors(torch.full((4, 1), 5), torch.zeros(4, 9)).argmax(1).tolist() == [0, 0, 1, 1]


@pytest.mark.skipif(not within("4.44.0", "4.45.0"), reason="it is tested only here, where the first round is wrong")
def test_near_miss_the_error_stays_where_an_assistant_would_misread_the_embeddings():
    model = toys.random_model()
    options = {"assistant_model": toys.random_model(), "max_new_tokens": 3, "max_time": 0.0}
    inputs = embedded(model, toys.batch(model, [5, 6]))
    with genfix.patched(only=[PATCH]), pytest.raises(RuntimeError, match="cannot reshape tensor of 0 elements"):
        model.generate(**inputs, **options, prefix_allowed_tokens_fn=lambda *_: [9, 18])
