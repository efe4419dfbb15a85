import pytest

import genfix
from tests.faults.multimodal.talks import FIRST, Talk, models
from tests.support import assert_stands_aside, mends, since, within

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
