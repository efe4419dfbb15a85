import transformers

from genfix import toys
from tests.support import (
    assert_stands_aside,
    mends,
)

PATCH = "static-cache-config"


def test_near_miss_another_cache():
    assert_stands_aside(lambda: transformers.GenerationConfig(cache_implementation="hybrid").to_dict(), PATCH)


@mends(PATCH)
def test_a_saved_config_gives_the_text_of_the_argument(tmp_path):
    model = toys.random_model("llama")
    model.generation_config.cache_implementation = "static"
    model.generation_config.save_pretrained(tmp_path)
    right = toys.answers(model, "one two", max_new_tokens=5)
    model.generation_config = transformers.GenerationConfig.from_pretrained(tmp_path)
    assert model.generation_config.cache_implementation == "static"
    assert toys.answers(model, "one two", max_new_tokens=5) == right
