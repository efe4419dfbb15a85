"""A snapshot puts back the contents, and keeps the objects that hold them."""

import torch

from genfix.support.cache.snapshot import snapshot


def test_added_keys_go_and_containers_and_counters_stay_the_same_objects():
    counter, states, keys = torch.tensor(3), [1, 2], torch.ones(2, 2)
    layer = {"counter": counter, "states": states, "keys": keys}
    put_back = snapshot(layer)
    counter.add_(2)
    states.append(3)
    layer.update(keys=torch.zeros(2, 3), added=True)
    put_back()
    assert (list(layer), counter.item(), states) == (["counter", "states", "keys"], 3, [1, 2])
    assert all(layer[name] is held for name, held in {"counter": counter, "states": states, "keys": keys}.items())


def test_a_list_that_was_empty_is_emptied_again():
    put_back = snapshot(states := [])
    states.append(1)
    assert put_back() is states
    assert states == []
