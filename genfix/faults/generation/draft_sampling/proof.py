import torch

from genfix.verify import toys
from genfix.verify.demonstration import demonstrates

_EVEN = dict.fromkeys(["yes", "no", "maybe", "one", "two", "three", "four", "five"], 0.0)


@demonstrates("four samples from eight equally likely words differ, though the assistant has a favourite", True)
def even_chances() -> bool:
    model, assistant = (toys.scripted_model(choices={":": {**_EVEN, "yes": lead}}) for lead in (0.0, 0.01))
    options = {"assistant_model": assistant, "do_sample": True, "max_new_tokens": 2}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return len({toys.answers(model, ":", **options)[0].split()[0] for _ in range(4)}) > 1
