"""`assisted-stop` beside criteria that it must tell apart: those that can be copied, and those that have changed."""

import threading
from collections import deque
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import wrapt
from transformers import StoppingCriteria

from genfix.faults.assisted_decoding.assisted_stop.criteria import independent_copy
from genfix.faults.assisted_decoding.assisted_stop.memory import Memory
from tests.faults.assisted_decoding.test_assisted_stop import PATCH
from tests.faults.assisted_decoding.test_assisted_stop_beside_criteria import sampled
from tests.support import as_subclass, assert_same_as_stock


class Holding(StoppingCriteria):
    def __init__(self, value=None):
        self.value = value

    def __call__(self, input_ids, scores, **_):
        return False


def test_near_miss_no_copy_of_a_criterion_closes_its_resource():
    def generate():
        closed = []

        class Closing(Holding):
            def __del__(self):
                closed.append(True)

        criterion = Closing()
        return sampled(criterion), len(closed)

    assert_same_as_stock(generate, PATCH)


_VALUES = {
    "lists, three deep": ([[[1]]], [[[[1]]]]),
    "dicts": ({"a": {"b": [1]}}, {"a": threading.Event()}),
    "a long list": ([0] * 500, [0] * 501),
    "a long tuple": ((0,) * 500, (0,) * 501),
    "a large set": (set(range(500)), set(range(501))),
    "a deque": (deque([(1, "a")]), deque([[1]])),
    "a tuple": ((1, frozenset("ab")), (1, [2])),
    "a tensor": (torch.zeros(10_000), torch.zeros(10_001)),
    "a callback": (int, lambda: None),
    "a callback in a set": ({int}, {lambda: None}),
    "a callback in a tuple": ((int,), (lambda: None,)),
}


@pytest.mark.parametrize("kind", _VALUES)
def test_a_criterion_is_copied_only_if_its_values_are_small_and_plain(kind):
    plain, other = _VALUES[kind]
    assert (type(independent_copy(Holding(plain))), independent_copy(Holding(other))) == (Holding, None)


def test_a_copy_has_equal_values_and_shares_none_that_can_change():
    def values():
        return {"list": [[1]], "set": {2}, "deque": deque([3]), "tensor": torch.tensor(4), "text": "five"}

    criterion = Holding(values())
    copied = independent_copy(criterion).value
    assert copied == values()
    for part in (copied["list"][0], copied["set"], copied["deque"]):
        part.clear()
    copied["tensor"].zero_()
    copied.clear()
    assert criterion.value == values()


def _calling(function):
    return lambda *_: function()


_MEMBERS = {
    "a constant": (("STOP",), ["STOP"]),
    "a default": (lambda _, seen=(): seen, lambda _, seen=[]: seen),
    "helpers, three deep": (_calling(_calling(_calling(int))), _calling(_calling(_calling(_calling(int))))),
    "a helper's output": (_calling(lambda: repr(1)), _calling(lambda: print(1))),
    "a property": (property(len), threading.Event()),
}


@pytest.mark.parametrize("kind", _MEMBERS)
def test_a_criterion_is_copied_only_if_its_class_shares_nothing_that_can_change(kind):
    plain, other = (as_subclass(Holding(), member=member) for member in _MEMBERS[kind])
    assert (type(independent_copy(plain)), independent_copy(other)) == (type(plain), None)


class Slotted(Holding):
    __slots__ = ("seen",)


@pytest.mark.parametrize("criterion", [SimpleNamespace(), Slotted(), type("Listed", (Holding, list), {})()])
def test_only_a_criterion_whose_state_is_all_in_its_attributes_is_copied(criterion):
    assert independent_copy(criterion) is None


_HOLDERS = {
    "default": lambda seen: lambda _, seen=seen: None,
    "method of a list": lambda seen: seen.append,
    "argument of a partial": lambda seen: partial(max, seen),
    "keyword of a partial": lambda seen: partial(max, default=seen),
    "value of a dict": lambda seen: {"seen": seen},
    "32nd item": lambda seen: [*range(31), seen],
}


@pytest.mark.parametrize("holder", _HOLDERS)
def test_a_change_is_seen_wherever_the_criterion_holds_the_list(holder):
    seen = []
    memory = Memory(Holding(_HOLDERS[holder](seen)))
    assert not memory.has_changed()
    seen.append(5)
    assert memory.has_changed()


@pytest.mark.parametrize(("place", "is_seen"), [(0, True), (31, True), (32, False)])
@pytest.mark.parametrize("make", [np.zeros, lambda size: [0] * size])
def test_only_the_first_32_items_of_a_table_are_read_in_each_round(make, place, is_seen):
    criterion = Holding(make(40))
    memory = Memory(criterion)
    criterion.value[place] = 1
    assert memory.has_changed() is is_seen


def test_a_change_is_seen_beside_a_cycle_an_empty_slot_and_a_variable_without_a_value():
    def closure():
        return unset, seen

    criterion, seen = Slotted(closure), []
    criterion.cycle = [criterion] * 32
    memory = Memory(criterion)
    seen.append(5)
    assert memory.has_changed()
    unset = None


def test_a_proxy_that_is_written_in_c_is_not_asked_for_the_attributes_of_its_object():
    asked = []

    class Request:
        def __getattribute__(self, name):
            asked.append(name)
            return super().__getattribute__(name)

    criterion = Holding(wrapt.ObjectProxy(Request()))
    asked.clear()
    assert (Memory(criterion).has_changed(), asked) == (False, [])
