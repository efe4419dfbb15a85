"""The containers that a pipeline takes its inputs in."""

from torch.utils.data import Subset

CONTAINERS = {
    "list": list,
    "single": lambda items: items[0],
    "generator": lambda items: (item for item in items),
    "dataset": lambda items: Subset(items, range(len(items))),
    "tuple": tuple,
    "iterator": iter,
}


def results_of(call, container, items):
    """A list, with the result of each input."""
    results = call(CONTAINERS[container](items))
    return [results] if container == "single" else list(results)
