import transformers

from genfix import toys
from tests.support import (
    assert_stands_aside,
    mends,
    since,
)

PATCH = "static-cache-layers"
pytestmark = since("4.56.0")


def test_near_miss_one_shared_layer():
    config = transformers.LlamaConfig(num_hidden_layers=3, num_kv_shared_layers=1)
    assert_stands_aside(lambda: len(transformers.StaticCache(config, max_cache_len=8).layers), PATCH)


@mends(PATCH)
def test_the_text_is_that_of_the_default_cache_and_the_config_stays():
    model = toys.random_model("llama", layers=2)
    right = toys.answers(model, "one two", max_new_tokens=5)
    model.config.num_kv_shared_layers = 0
    assert toys.answers(model, "one two", max_new_tokens=5, cache_implementation="static") == right
    assert model.config.num_kv_shared_layers == 0
