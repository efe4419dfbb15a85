import pytest
import torch

import genfix
from genfix import toys
from genfix.toys.caches import PROMPT, cache_of
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    embedded,
    mends,
    only_where_needed,
)

PATCH = "embeds-after-cache"


def scores(model, **cache):
    output = model.generate(**embedded(model, toys.batch(model, PROMPT)), **cache, max_new_tokens=4, **SCORED)
    return torch.stack(output.scores)


def test_near_miss_embeddings_with_no_cache():
    assert_stands_aside(lambda: scores(toys.random_model("llama")), PATCH)


@only_where_needed(PATCH)
def test_near_miss_embeddings_that_are_all_cached_keep_stocks_error():
    model = toys.random_model("llama", eos=None)

    def error():
        with pytest.raises((IndexError, RuntimeError)) as raised:
            scores(model, **cache_of(model, PROMPT))
        return str(raised.value)

    assert_stands_aside(error, PATCH)


@pytest.mark.parametrize("cached", [1, 4, len(PROMPT) - 1])
@mends(PATCH)
def test_the_scores_are_those_with_no_cache(cached):
    model = toys.random_model("llama", eos=None)
    close(scores(model, **cache_of(model, PROMPT[:cached])), scores(model))


@only_where_needed(PATCH)
def test_only_the_new_embeddings_keep_stocks_error():
    model = toys.random_model("llama")
    inputs = embedded(model, toys.batch(model, PROMPT)) | cache_of(model, PROMPT[:3])
    with genfix.patched(), pytest.raises(RuntimeError):
        model.generate(**inputs | {"inputs_embeds": inputs["inputs_embeds"][:, 3:]}, max_new_tokens=2)
