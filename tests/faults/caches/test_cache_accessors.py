import pickle

import pytest
import torch
import transformers
from transformers import Cache, DynamicCache

import genfix
from genfix import toys
from tests.faults.caches.calls import model_of
from tests.support import DEVICE, DTYPE, SCORED, assert_same_as_stock, close, mends, since, within

PATCH = "cache-accessors"
on_4x = pytest.mark.skipif(within("5.0.0"), reason="5.0 does not run model code written for 4.x")
ACCESSORS = ("get_max_length", "seen_tokens", "get_usable_length")
STATES = torch.zeros(1, 2, 3, 8)


class OlderModel(transformers.PreTrainedModel, *[transformers.GenerationMixin][: within("4.45.0")]):
    """Like Hub code of 4.40: it slices and masks by the three accessors, and has a window of its own."""

    _supports_cache_class = True
    names_the_layer = True

    def __init__(self, window):
        shape = {"num_hidden_layers": 2, "vocab_size": 30, "pad_token_id": 0, "sliding_window": window}
        super().__init__(transformers.PretrainedConfig(**shape))
        self.generation_config = transformers.GenerationConfig(pad_token_id=0)
        torch.manual_seed(0)
        self.words, self.places = torch.nn.Embedding(30, 8), torch.nn.Embedding(30, 8)

    def forward(self, input_ids, attention_mask=None, past_key_values=None, **_):
        cache, new = DynamicCache() if past_key_values is None else past_key_values, input_ids.shape[1]
        hidden = self.words(input_ids)[:, None]
        past = 0 if past_key_values is None or self.names_the_layer else cache.get_usable_length(new)
        for layer in range(2):
            if past_key_values is not None and self.names_the_layer:
                past = cache.get_usable_length(new, layer)
            places = torch.arange(past + new)
            keys, _ = cache.update(*[hidden + self.places(places[past:])] * 2, layer)
            ages = places[past:, None] - places
            hidden = ((ages >= 0) & (ages < (self.config.sliding_window or 99))).to(keys) @ keys.sin()
        logits = hidden[:, 0] @ self.words.weight.T
        return transformers.modeling_outputs.CausalLMOutputWithPast(logits=logits, past_key_values=cache)

    def prepare_inputs_for_generation(self, input_ids, past_key_values=None, **_):
        cache = DynamicCache() if past_key_values is None else past_key_values
        assert cache.get_max_length() is None
        return {"input_ids": input_ids[:, cache.seen_tokens :], "past_key_values": cache}


def test_near_miss_a_model_of_the_release_itself():
    model = toys.random_model("llama")
    assert_same_as_stock(lambda: model.generate(torch.tensor([[5, 6]]), max_new_tokens=3, **SCORED), PATCH)


@since("4.56.0")
def test_near_miss_a_processor_asks_about_a_sliding_cache():
    def run():
        model = model_of("mistral", sliding_window=6)
        cache = DynamicCache(config=model.config)

        def ask(_, scores):
            getattr(cache, "get_usable_length", int)(1)
            return scores

        output = model.generate(torch.tensor([[5, 6]]), past_key_values=cache, logits_processor=[ask], max_new_tokens=9)
        return output, cache.layers[0].keys

    assert_same_as_stock(run, PATCH)


@since("4.54.0")
def test_near_miss_a_cache_with_a_count_and_a_limit_of_its_own():
    class Own(DynamicCache):
        def get_max_length(self):
            return 7

    def use():
        cache = Own()
        cache.seen_tokens = 5
        return cache.seen_tokens, cache.get_max_length()

    assert_same_as_stock(use, PATCH)


def test_near_miss_revert_and_pickles_leave_nothing():
    before, cache = {name: vars(Cache).get(name) for name in ACCESSORS}, DynamicCache()
    with genfix.patched(only=PATCH):
        cache.update(STATES, STATES, 0)
        assert b"genfix" not in pickle.dumps(cache)
    assert {name: vars(Cache).get(name) for name in ACCESSORS} == before


@on_4x
@pytest.mark.parametrize(("window", "names_the_layer"), [(None, True), (3, True), (3, False)])
@mends(PATCH)
def test_older_model_code_decodes_as_it_does_without_a_cache(window, names_the_layer):
    model = OlderModel(window).eval()
    model.names_the_layer = names_the_layer
    output = model.generate(torch.tensor([[5, 6]]), max_new_tokens=6, **SCORED)
    close(torch.stack(output.scores, dim=1), model(output.sequences[:, :-1]).logits[:, 1:], 1e-3)


@on_4x
@since("4.56.0")
@mends(PATCH)
def test_older_model_code_in_a_loop_of_the_users_own():
    model, ids = OlderModel(3).eval(), torch.tensor([[5, 6, 7, 8, 9, 4]])
    model.names_the_layer, cache = False, DynamicCache(config=model.config)
    steps = [model.forward(token, past_key_values=cache).logits for token in ids.split(1, dim=1)]
    close(torch.cat(steps, dim=1), model(ids).logits, 1e-3)


@on_4x
@since("4.49.0")
@mends(PATCH)
def test_a_static_cache_has_a_limit_and_room_for_the_new_tokens():
    config = toys.random_model("llama").config
    cache = transformers.StaticCache(config=config, max_batch_size=1, max_cache_len=5, device=DEVICE, dtype=DTYPE)
    cache.update(STATES + 1, STATES + 1, 0, {"cache_position": torch.arange(3)})
    assert [cache.get_max_length(), cache.get_usable_length(1), cache.get_usable_length(4)] == [5, 3, 1]


@on_4x
@since("4.56.0")
@mends(PATCH)
def test_a_sliding_cache_keeps_what_it_has_or_says_that_tokens_are_gone():
    roomy, full = (DynamicCache(config=OlderModel(window).config) for window in (4, 3))
    for cache in (roomy, full):
        cache.update(STATES, STATES, 0)
    assert (roomy.get_usable_length(0, 0), roomy.get_usable_length(1), roomy.is_sliding) == (3, 3, [True, True])
    assert [roomy.get_usable_length(1, 0), roomy.get_usable_length(3, 1)] == [3, 0]
    assert [roomy.update(STATES, STATES, 0)[0].shape[2] for _ in range(2)] == [6, 9]
    assert not hasattr(full, "get_usable_length")
    with pytest.raises(ValueError, match=r"no attribute 'get_usable_length'.* has dropped those before its sliding"):
        full.get_usable_length(1)


@on_4x
@since("4.54.0")
def test_an_accessor_that_could_only_raise_is_missing():
    class Opaque(Cache):
        def __init__(self):
            pass

        def get_seq_length(self, layer_idx=0):
            raise NotImplementedError

    genfix.apply(PATCH)
    assert [hasattr(Opaque(), name) for name in ACCESSORS] == [False] * 3
    assert DynamicCache.get_max_length(DynamicCache()) is None


@on_4x
@since("4.54.0")
def test_the_usable_length_is_missing_where_the_limit_is_unknown():
    class Unbounded(transformers.StaticCache):
        def get_max_cache_shape(self, layer_idx=0):
            raise NotImplementedError

    genfix.apply(PATCH)
    cache = Unbounded(config=toys.random_model("llama").config, max_batch_size=1, max_cache_len=5)
    assert [hasattr(cache, name) for name in ACCESSORS] == [False, True, False]


@on_4x
@since("4.56.0")
@mends(PATCH)
def test_another_cache_that_grows_has_no_limit():
    cache = Cache(layers=[transformers.cache_utils.DynamicLayer()])
    cache.update(STATES, STATES, 0)
    assert (cache.get_max_length(), cache.get_usable_length(2)) == (None, 3)


@on_4x
@since("4.54.0")
@mends(PATCH)
def test_a_tracer_may_take_the_accessors_from_the_class():
    cache = DynamicCache()
    cache.update(STATES, STATES, 0)
    assert vars(Cache)["get_usable_length"](cache, 1, layer_idx=0) == 3
    assert Cache.seen_tokens.__get__(cache) == 3


@on_4x
@since("4.54.0")
@mends(PATCH)
def test_a_cache_that_drops_tokens_is_believed_about_how_many_it_has_seen():
    cache = DynamicCache()
    cache.update(STATES, STATES, 0)
    cache._seen_tokens = 7
    assert cache.seen_tokens == 7
