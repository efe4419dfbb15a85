import transformers

from genfix import toys
from genfix.toys.caches import answer, cache_name
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("whether an empty cache beside use_cache=False gives the text with no cache", True)
def switched_off() -> bool:
    require("4.42")
    model = toys.random_model("llama", eos=None, layers=2)
    return answer(model, **{cache_name(model): transformers.DynamicCache()}, use_cache=False) == answer(model)
