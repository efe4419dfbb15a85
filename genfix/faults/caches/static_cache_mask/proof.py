import torch
import transformers

from genfix import toys
from genfix.toys.caches import PROMPT
from genfix.toys.demonstration import demonstrates


@demonstrates("whether a static cache gives the text of the default one", True)
def same_text() -> bool:
    eager = toys.random_model("llama", eos=None)
    with torch.random.fork_rng(devices=[]):
        model = transformers.AutoModelForCausalLM.from_config(eager.config, attn_implementation="sdpa")
    model.load_state_dict(eager.state_dict())
    call = {**toys.batch(model, PROMPT), "max_new_tokens": 30}
    return bool(model.generate(**call).equal(model.generate(**call, cache_implementation="static")))
