"""Each kind of target, on an engine with records of the test's own."""

import inspect
import itertools
import sys
from contextlib import ExitStack, contextmanager

import pytest
import torch
import transformers
from transformers import GenerationConfig, MaxLengthCriteria, StoppingCriteriaList
from transformers.generation import stopping_criteria, utils
from transformers.generation.stopping_criteria import validate_stopping_criteria

from genfix import toys
from genfix.engine.core import Engine
from genfix.faults.order import Constraint
from genfix.support.record import Patch, Releases, Target
from genfix.support.targets import CONFIG, CRITERIA
from tests.engine.sample import marks, stamps
from tests.support import RELEASE

ALWAYS = Releases("4.40.0")
LIMITS = StoppingCriteriaList([MaxLengthCriteria(7)])
MAX_LENGTH = Target(CRITERIA, "StoppingCriteriaList.max_length", "mark")


def marking(*targets):
    return Patch(marks.__name__, "It marks.", ALWAYS, targets, "outputs", "0.1.0", None)


@contextmanager
def switched_on(*patches, order=None, constraints=()):
    engine = Engine({patch.name: patch for patch in patches}, constraints)
    with ExitStack() as stack:
        stack.callback(lambda: sys.meta_path.remove(engine._watcher))
        stack.callback(engine.refresh)
        stack.callback(engine.select, lambda _: frozenset())
        for patch in order or patches:
            engine.select(lambda selection, name=patch.name: selection | {name})
            report = engine.refresh()
        yield report


def test_a_function_is_replaced_wherever_it_was_imported(monkeypatch):
    kept = validate_stopping_criteria
    monkeypatch.setattr(utils, "under_another_name", kept, raising=False)
    with switched_on(marking(Target(CRITERIA, "validate_stopping_criteria", "mark"))):
        for function in (stopping_criteria.validate_stopping_criteria, validate_stopping_criteria):
            assert function(LIMITS, 7)[0] == "marked"
        assert utils.under_another_name is validate_stopping_criteria
        monkeypatch.setattr(utils, "imported_meanwhile", validate_stopping_criteria, raising=False)
    homes = (stopping_criteria.validate_stopping_criteria, utils.under_another_name, utils.imported_meanwhile)
    assert {validate_stopping_criteria, *homes} == {kept}


def test_a_classmethod_gets_the_class_that_it_was_called_on():
    class Own(GenerationConfig):
        pass

    before = inspect.getattr_static(GenerationConfig, "from_dict")
    with switched_on(marking(Target(CONFIG, "GenerationConfig.from_dict", "mark"))):
        for caller in (Own, Own()):
            mark, config = caller.from_dict({"num_beams": 3})
            assert (mark, type(config), config.num_beams) == ("marked", Own, 3)
    assert inspect.getattr_static(GenerationConfig, "from_dict") is before


def test_a_staticmethod_gets_no_instance():
    name, distances = "_relative_position_bucket", torch.tensor([[-1, 2]])
    attention = toys.random_model("t5").encoder.block[0].layer[0].SelfAttention
    kind, expected = type(attention), attention._relative_position_bucket(distances).tolist()
    before = inspect.getattr_static(kind, name)
    with switched_on(marking(Target(kind.__module__, f"{kind.__name__}.{name}", "mark"))):
        for caller in (attention, kind):
            mark, buckets = getattr(caller, name)(distances)
            assert (mark, buckets.tolist()) == ("marked", expected)
    assert inspect.getattr_static(kind, name) is before


def test_a_property_is_read_through_the_wrapper_and_keeps_its_setter(monkeypatch):
    written = []
    before = StoppingCriteriaList.max_length.setter(lambda _, value: written.append(value))
    monkeypatch.setattr(StoppingCriteriaList, "max_length", before)
    with switched_on(marking(MAX_LENGTH)):
        LIMITS.max_length = 3
        assert (LIMITS.max_length, written) == (("marked", 7), [3])
    assert StoppingCriteriaList.max_length is before


def test_an_attribute_is_added_only_where_it_is_missing_and_is_removed_again():
    targets = (Target(CRITERIA, f"StoppingCriteriaList.{name}", "ADDED", adds=True) for name in ("new", "max_length"))
    with switched_on(marking(*targets)):
        assert (LIMITS.new, LIMITS.max_length) == ("added", 7)
    assert (hasattr(LIMITS, "new"), LIMITS.max_length) == (False, 7)


def test_a_target_counts_only_on_its_own_releases():
    renamed = Target(CRITERIA, "StoppingCriteriaList.its_old_name", "mark", releases=Releases("4.0.0", str(RELEASE)))
    with switched_on(marking(renamed, MAX_LENGTH._replace(releases=Releases(str(RELEASE))))) as report:
        assert (report["marks"].state, LIMITS.max_length) == ("applied", ("marked", 7))


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [("marks", "stamps", ("marked", ("stamped", 7))), ("stamps", "marks", ("stamped", ("marked", 7)))],
)
def test_the_declared_order_holds_however_patches_are_listed_and_switched(outer, inner, expected):
    stamping = Patch(
        stamps.__name__, "It stamps.", ALWAYS, (MAX_LENGTH._replace(wrapper="stamp"),), "outputs", "0.1.0", None
    )
    both = (stamping, marking(MAX_LENGTH))
    for listed, switched in itertools.product((both, both[::-1]), repeat=2):
        with switched_on(*listed, order=switched, constraints=[Constraint(outer, inner, "")]):
            assert LIMITS.max_length == expected
    assert transformers.StoppingCriteriaList.max_length.fget(LIMITS) == 7
