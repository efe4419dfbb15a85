import pytest
import transformers

import genfix
from genfix.verify import toys
from tests.faults.caches.calls import CACHE, LONG, STEPS, assert_as_without_a_cache, cache_of, generate, model_of
from tests.support import assert_same_as_stock, mends, needs, since

PATCH = "sliding-window-drafts"
pytestmark = since("4.56.0")


def windowed_cache(model):
    return {CACHE: transformers.DynamicCache(config=model.config)}


@pytest.mark.parametrize(("window", "options"), [(4, []), (64, ["lookup"]), (64, ["assistant"])])
def test_near_miss_no_draft_reaches_the_window(window, options):
    model = model_of("mistral", sliding_window=window)

    def run():
        output = generate(model, *options, **windowed_cache(model))[1]
        return output, output[CACHE].is_sliding

    assert_same_as_stock(run, PATCH)


def test_near_miss_a_text_that_ends_before_the_window_with_an_assistant_that_has_one():
    model, assistant = (model_of("mistral", seed, sliding_window=40) for seed in (0, 1))
    ends = {"eos_token_id": list(range(2, toys.WORD_COUNT, 2)), "max_new_tokens": 50}
    assert_same_as_stock(lambda: generate(model, assistant_model=assistant, do_sample=True, **ends)[1], PATCH)


@pytest.mark.parametrize("kind", ["mistral", "gemma2"])
@pytest.mark.parametrize("drafter", ["lookup", "assistant"])
@mends(PATCH, helped_by=["assisted-stop"])
def test_the_callers_cache(kind, drafter):
    model = model_of(kind)
    assert_as_without_a_cache(model, drafter, **windowed_cache(model), cache_implementation=None)


@pytest.mark.parametrize("kind", ["mistral", "gemma2"])
@mends(PATCH, faulty=False, helped_by=["assisted-stop"])  # Stock makes these caches rightly on some releases.
def test_the_default_caches_of_model_and_assistant(kind):
    assert_as_without_a_cache(model_of(kind), assistant_model=model_of(kind, seed=1))


@mends(PATCH, helped_by=["assisted-stop", "reused-cache"])
def test_a_cached_prefix_within_the_window():
    model = model_of("mistral", sliding_window=8)
    cache = cache_of(model, toys.batch(model, LONG), 5)
    assert_as_without_a_cache(model, "lookup", **{CACHE: cache})
    assert cache.get_seq_length() == len(LONG) + STEPS - 1


@pytest.mark.skipif(not needs(PATCH), reason="stock takes drafts back past the window")
def test_a_cache_that_has_passed_the_window_still_raises():
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="Cannot `crop`"):
        generate(model_of("mistral"), "prefix", "assistant")
