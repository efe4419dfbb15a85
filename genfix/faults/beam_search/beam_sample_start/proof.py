import torch

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("how many of 40 searches of one step return two different words", 40)
def distinct() -> int:
    model = toys.scripted_model(choices={":": {"yes": 3.0, "no": 0.0, "maybe": 0.0, "one": 0.0}})
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        words = toys.answers(model, *[":"] * 40, num_beams=2, num_return_sequences=2, do_sample=True, max_new_tokens=1)
    return sum(first != second for first, second in zip(words[::2], words[1::2], strict=True))
