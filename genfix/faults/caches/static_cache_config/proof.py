from typing import Any

import transformers

from genfix.toys.demonstration import demonstrates


@demonstrates("the cache that a new config names", "static")
def named() -> Any:
    return transformers.GenerationConfig(cache_implementation="static").cache_implementation
