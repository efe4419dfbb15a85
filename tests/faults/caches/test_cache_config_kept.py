import pytest

from genfix import toys
from tests.support import (
    assert_stands_aside,
    fails,
    hits_of,
    mends,
    since,
)

PATCH = "cache-config-kept"
pytestmark = since("4.56.0")


def test_near_miss_another_cache():
    assert_stands_aside(
        lambda: toys.answers(toys.random_model(), "one", cache_implementation="static", max_new_tokens=2), PATCH
    )


@mends(PATCH)
def test_each_call_asks_for_the_backend_that_the_dict_names():
    settings = {"backend": "unknown", "nbits": 2}
    for _ in range(2):
        with pytest.raises((KeyError, ValueError), match="unknown"):
            toys.answers(toys.random_model("llama"), "one", cache_implementation="quantized", cache_config=settings)
    assert settings == {"backend": "unknown", "nbits": 2}


def test_near_miss_a_quantized_cache_with_no_settings():
    model = toys.random_model("llama")
    assert not hits_of(
        PATCH, lambda: fails(toys.answers, model, "one", cache_implementation="quantized", max_new_tokens=1)
    )
