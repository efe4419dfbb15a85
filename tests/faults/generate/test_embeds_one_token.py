import pytest
import torch

from genfix import toys
from genfix.faults.generate.embeds_one_token.fix import _has_drafts_after_a_cache
from tests.support import as_subclass, assert_same_as_stock, embedded, hits_of, mends, only_where_needed, since

PATCH = "embeds-one-token"


@pytest.mark.parametrize(("kind", "prompt"), [("llama", [5, 6]), ("t5", [5])])
def test_near_miss_other_embedded_prompts_are_as_stock(kind, prompt):
    model = toys.random_model(kind)
    assert_same_as_stock(lambda: model.generate(**embedded(model, toys.batch(model, prompt)), max_new_tokens=4))


@since("4.49.0")
def test_near_miss_a_model_that_goes_by_the_embeddings_itself_is_as_stock():
    def prepare(self, input_ids, inputs_embeds=None, **_):
        return {"inputs_embeds": torch.cat([inputs_embeds, self.get_input_embeddings()(input_ids)], 1)}

    model = as_subclass(toys.random_model("llama", eos=None), prepare_inputs_for_generation=prepare)
    assert_same_as_stock(lambda: model.generate(inputs_embeds=torch.ones(1, 1, 16), max_new_tokens=4))


@pytest.mark.parametrize("mode", [{}, {"do_sample": True}, {"num_beams": 2}, {"num_beams": 2, "do_sample": True}])
@mends(PATCH)
def test_embeddings_give_what_their_ids_give(mode):
    model = toys.random_model("llama", eos=None)
    inputs = toys.batch(model, [5], [9])

    def new_tokens(inputs):
        torch.manual_seed(0)
        return model.generate(**inputs, max_new_tokens=5, **mode)[:, -5:].tolist()

    assert new_tokens(embedded(model, inputs)) == new_tokens(inputs)
    assert new_tokens(embedded(model, inputs) | inputs) == new_tokens(inputs)


@mends(PATCH)
def test_a_subclass_that_calls_super_is_corrected():
    def prepare(self, input_ids, inputs_embeds=None, **kwargs):
        return super(type(self), self).prepare_inputs_for_generation(input_ids, inputs_embeds=inputs_embeds, **kwargs)

    model = as_subclass(toys.scripted_model("one two three four"), prepare_inputs_for_generation=prepare)
    inputs = embedded(model, toys.batch(model, toys.tokens("one")))
    assert toys.spell(model.generate(**inputs, max_new_tokens=3)[0]) == "two three four"


@only_where_needed(PATCH)
@pytest.mark.parametrize(("kind", "prompt", "hits"), [("llama", [5, 6], 0), ("t5", [5], 0), ("llama", [5], 1)])
def test_only_a_causal_prompt_of_one_position_counts(kind, prompt, hits):
    model = toys.random_model(kind)
    inputs = embedded(model, toys.batch(model, prompt))
    assert hits_of(PATCH, lambda: model.generate(**inputs, max_new_tokens=2)) == hits


@pytest.mark.parametrize(
    ("mask_width", "accepted", "follows_a_cache"), [(3, 2, False), (4, 2, True), (4, None, False), (None, 2, False)]
)
def test_drafts_follow_a_cache_if_the_mask_has_more_than_they_and_the_prompt(mask_width, accepted, follows_a_cache):
    model_kwargs = {"attention_mask": torch.ones(1, mask_width)} if mask_width else {}
    assert _has_drafts_after_a_cache(model_kwargs, accepted) is follows_a_cache
