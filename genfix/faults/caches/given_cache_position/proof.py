import torch

from genfix import toys
from genfix.support.versions import computes_cache_position
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the answer with a cache_position", "three four")
def given() -> str:
    model = toys.scripted_model("one two three four")
    if not computes_cache_position(model):
        raise NotInThisRelease("this release's generate() has no cache_position")
    return toys.answers(model, "one two", cache_position=torch.arange(2), max_new_tokens=2)[0]
