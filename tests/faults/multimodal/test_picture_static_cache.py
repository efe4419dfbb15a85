import pytest
import transformers

import genfix
from genfix.faults.multimodal.picture_static_cache.fix import _lack_of_support
from tests.faults.multimodal.talks import FIRST, Talk, models, or_its_error
from tests.support import assert_stands_aside, mends, since, within
from tools.search.models.toys import toy

PATCH = "picture-static-cache"
pytestmark = since("4.49.0")
STATIC = {"cache_implementation": "static"}


@pytest.mark.parametrize(("name", "options"), [("llava", STATIC), ("paligemma", {})])
def test_near_miss_a_causal_model_or_a_dynamic_cache(name, options):
    assert_stands_aside(lambda: Talk(name).generate(FIRST, **options), PATCH)


@pytest.mark.skipif(within("5.0.0"), reason="stock then builds the right mask")
@models("paligemma", *["gemma3"] * within("4.52.0", "4.54.0"))
@pytest.mark.parametrize("rows", [[FIRST], [FIRST, [-2, 7]]])
@mends(PATCH)
def test_tokens_still_attend_both_ways(name, rows):
    Talk(name).check(*rows, **STATIC)


@models("mllama", "qwen3.5", "gemma3")
def test_a_model_is_right_or_its_error_names_the_static_cache(name):
    genfix.apply(PATCH)
    error = None
    try:
        Talk(name).check([-1, *range(5, 20)], **STATIC)
    except ValueError as refusal:
        error = refusal
    assert error is None or "static" in str(error)


@models("mllama")
@pytest.mark.skipif(not within("4.56.0"), reason="stock refuses the cache before any pass")
def test_the_users_own_error_stays(name):
    def cancel(*_):
        raise RuntimeError("cancelled")

    genfix.apply(PATCH)
    talk = Talk(name)
    talk.model.register_forward_pre_hook(cancel)
    with pytest.raises(RuntimeError, match="cancelled"):
        talk.generate([-1, 5], **STATIC)


@since("4.53.0")
def test_near_miss_a_window_with_no_picture_that_attends_both_ways():
    def run():
        talk = Talk("llava")
        talk.model.config.text_config.sliding_window = 4
        return talk.generate([-1, *range(5, 20)], **STATIC)

    assert_stands_aside(run, PATCH)


def test_near_miss_an_attention_function_of_the_users(monkeypatch):
    def run():
        return or_its_error(Talk("paligemma").use_own_attention(monkeypatch).generate, FIRST, **STATIC)

    assert_stands_aside(run, PATCH)


@pytest.mark.skipif(within("4.56.0"), reason="later releases have no such cache")
def test_near_miss_paligemma_builds_its_own_mask_for_a_hybrid_cache():
    def run():
        talk = Talk("paligemma")
        talk.model.config.text_config.update({"sliding_window": 32, "layer_types": ["full_attention"] * 2})
        return talk.generate(FIRST, cache_implementation="hybrid")

    assert_stands_aside(run, PATCH)


@pytest.mark.parametrize(
    ("name", "max_length", "words"),
    [("llava", 99, None)]
    + [("gemma3", 14, None), ("gemma3", 15, "a text that is longer than the sliding window of 14")] * within("4.50.0")
    + [("mllama", 9, None if within("5.18.0") else "layers that attend to a picture")]
    + [("qwen3.5", 9, None if within("5.13.0") else "layers of linear attention")] * within("5.2.0"),
)
def test_the_explanation_names_what_a_static_cache_cannot_serve(name, max_length, words):
    call = {**Talk(name).inputs(FIRST), "generation_config": transformers.GenerationConfig(max_length=max_length)}
    assert _lack_of_support(toy(name), call) == (
        words and f"a static cache cannot serve {words}; use the default cache"
    )
