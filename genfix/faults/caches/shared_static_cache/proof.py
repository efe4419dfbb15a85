import torch
import transformers

from genfix import toys
from genfix.support.cache.cache_state import cache_in
from genfix.toys.caches import PROMPT, answer, cache_name
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates(
    "a second turn on a static cache, after another call", lambda: answer(toys.random_model("llama", eos=None))
)
def turn_after_another_call() -> str:
    require("4.49")
    model = toys.random_model("llama", eos=None)
    # The limit leaves room in the cache, and the criterion ends the call at once.
    stop = transformers.StoppingCriteriaList([lambda ids, *_, **__: torch.ones(len(ids), dtype=torch.bool)])
    ends = {"max_new_tokens": 20, "stopping_criteria": stop}
    static = {"cache_implementation": "static", "return_dict_in_generate": True, **ends}
    first = model.generate(torch.tensor([PROMPT[:6]]), **static)
    model.generate(torch.tensor([[17, 8, 13, 6, 4, 21]]), **static)
    return answer(model, **{cache_name(model): cache_in(first)})
