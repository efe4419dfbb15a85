from typing import Any

import transformers

from genfix.toys import random_model
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("the length of a static cache that gets its config by position", 8)
def by_position() -> Any:
    require("4.53", "4.57")  # Other releases have other arguments or methods.
    cache = transformers.StaticCache(random_model("llama").config, max_batch_size=1, max_cache_len=8)
    return cache.get_max_cache_shape()
