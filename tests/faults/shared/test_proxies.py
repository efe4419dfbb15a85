"""Changed copies, lent attributes and detours leave the real objects as they are."""

import copy
import pickle

import pytest
import transformers

from genfix.support.proxies import ContextLocalAttribute, PicklableWrapper, shallow_replace


def test_an_altered_copy_shares_all_else():
    original = transformers.MinLengthLogitsProcessor(3, 2)
    view = shallow_replace(original, min_length=4)
    assert (type(view), view.min_length, original.min_length) == (type(original), 4, 3)
    assert view.eos_token_id is original.eos_token_id


def test_a_loan_reaches_only_transformers_own_reader_of_that_instance_and_ends():
    def read_in(module, name, instance):
        exec(f"def {name}(instance): return instance.model", scope := {"__name__": module})
        return scope[name](instance)

    lendable, pipeline = ContextLocalAttribute("model", reader="_forward"), "transformers.pipelines.text_generation"
    kind = type("Holder", (), {"model": lendable})
    borrower, other = kind(), kind()
    borrower.model = other.model = "own"
    with lendable.overridden(borrower, "lent"):
        assert read_in(pipeline, "_forward", borrower) == lendable.current_value(borrower) == "lent"
        assert read_in(pipeline, "_forward", other) == lendable.current_value(other) == "own"
        assert read_in(pipeline, "postprocess", borrower) == read_in(__name__, "_forward", borrower) == "own"
    assert read_in(pipeline, "_forward", borrower) == "own"
    del borrower.model
    with pytest.raises(AttributeError, match="'Holder' object has no attribute 'model'"):
        read_in(pipeline, "_forward", borrower)


def test_a_detour_pickles_as_its_function_and_copies_as_itself():
    assert pickle.loads(pickle.dumps(PicklableWrapper(len))) is len
    assert copy.deepcopy(PicklableWrapper(len)).function is len
