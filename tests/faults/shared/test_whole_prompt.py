"""Which caches `reused-cache` will crop or refuse."""

import torch

from genfix.support.cache.whole_prompt import is_taken_for_the_whole_prompt
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.support import SCORED, since, within


@since("4.49.0")
def test_a_static_cache_is_left_to_stock_before_5_3():
    model, ids = model_of("llama"), torch.tensor([LONG])
    caches = (model.generate(ids, max_new_tokens=1, cache_implementation=kind, **SCORED) for kind in (None, "static"))
    taken = [is_taken_for_the_whole_prompt(model, ids, {CACHE: output[CACHE]}, len(LONG)) for output in caches]
    assert taken == [True, within("5.3.0")]
