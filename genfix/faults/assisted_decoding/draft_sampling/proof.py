import torch

from genfix import toys
from genfix.toys.demonstration import demonstrates

_EVEN = dict.fromkeys(["yes", "no", "maybe", "one", "two", "three", "four", "five"], 0.0)


@demonstrates("the answers, of 40, that begin with the assistant's favourite of eight equally likely words", "a few")
def even_chances() -> str:
    model, assistant = (toys.scripted_model(choices={":": {**_EVEN, "yes": lead}}) for lead in (0.0, 0.01))
    options = {"assistant_model": assistant, "do_sample": True, "max_new_tokens": 2}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        count = sum(toys.answers(model, ":", **options)[0].startswith("yes") for _ in range(40))
    return "a few" if count < 15 else f"{count} of 40"
