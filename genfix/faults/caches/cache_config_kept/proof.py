from contextlib import suppress

from genfix import toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("the keys of a cache_config after a call", ["backend"])
def keys() -> list[str]:
    require("4.56")
    settings = {"backend": "unknown"}  # The call fails once it has read this, and so needs no backend.
    with suppress(KeyError, ValueError):
        toys.answers(toys.random_model("llama"), "one", cache_implementation="quantized", cache_config=settings)
    return list(settings)
