"""Which caches `reused-cache` will crop or refuse."""

import torch

from genfix.support.cache.whole_prompt import is_taken_for_the_whole_prompt
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.faults.caches.loops import left_by_generate
from tests.support import SCORED, as_subclass, since, within


@since("4.49.0")
def test_a_static_cache_is_left_to_stock_before_5_3():
    model, ids = model_of("llama"), torch.tensor([LONG])
    caches = (model.generate(ids, max_new_tokens=1, cache_implementation=kind, **SCORED) for kind in (None, "static"))
    taken = [is_taken_for_the_whole_prompt(model, ids, {CACHE: output[CACHE]}, len(LONG)) for output in caches]
    assert taken == [True, within("5.3.0")]


@since("4.56.0")
def test_a_cache_with_a_layer_of_the_users_own_is_left_to_stock():
    cache = left_by_generate(model := model_of("llama"), LONG)
    as_subclass(cache.layers[1])
    assert not is_taken_for_the_whole_prompt(model, torch.tensor([LONG]), {CACHE: cache}, len(LONG))
