import copy
import pickle
import re
from collections import Counter, defaultdict

import pytest
import torch
import transformers

import genfix
from tests.harm.neighbours import STYLES, between_tracers, subclasses, tracers
from tests.harm.programs import PROGRAMS, Kit, observations, results
from tests.support import assert_identical, since

REAL_KINDS = (
    torch.nn.Module,
    transformers.Pipeline,
    transformers.PreTrainedTokenizerBase,
    transformers.LogitsProcessor,
)
# Patches read a config's defaults, and stock's cache decides how often it builds the tables of stop strings.
UNCOUNTED = ("GenerationConfig", "StopStringCriteria.clean_tokenizer", "StopStringCriteria._stop_string")


def must_be_real(value):
    return isinstance(value, REAL_KINDS) or (hasattr(value, "put") and hasattr(value, "end"))


class Sandwich:
    """Compares what a tracer placed after genfix hands down with what one placed before it receives."""

    def __init__(self):
        self.open, self.counts, self.problems = defaultdict(list), Counter(), set()

    def outer(self, name, run, args, kwargs):
        self.open[name].append((args, kwargs))
        try:
            return run()
        finally:
            self.open[name].pop()

    def inner(self, name, run, args, kwargs):
        if not name.startswith(UNCOUNTED):
            self.counts[name] += 1
        for given_args, given_kwargs in self.open[name][-1:]:
            if len(args) != len(given_args):
                self.problems.add(f"{name} got {len(args)} arguments by position, not {len(given_args)}")
            given, got = {**dict(enumerate(given_args)), **given_kwargs}, {**dict(enumerate(args)), **kwargs}
            for key in given.keys() & got.keys():
                if must_be_real(given[key]) and got[key] is not given[key]:
                    self.problems.add(f"{name} got another object as argument {key}")
        is_made = args and isinstance(args[0], transformers.Pipeline) and not name.endswith(".__init__")
        if is_made and not must_be_real(args[0].model):
            self.problems.add(f"{name} got a pipeline with a stand-in for its model")
        return run()


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_gives_stocks_result_and_random_state(name, stock_results):
    genfix.apply()
    kit = Kit()
    torch.manual_seed(0)
    assert_identical((PROGRAMS[name](kit), torch.get_rng_state()), stock_results[name])


@pytest.mark.parametrize("style", STYLES)
def test_tracers_see_the_real_objects_as_often_as_on_stock(style, stock_results):
    stock, patched = Sandwich(), Sandwich()
    with between_tracers(style, stock.inner, stock.outer, only=[]):
        results()
    with between_tracers(style, patched.inner, patched.outer):
        assert_identical(results(), stock_results)
    assert not patched.problems
    assert patched.counts == stock.counts


@pytest.mark.parametrize("style", STYLES)
def test_every_fault_stays_corrected_between_tracers(style, patched_observations):
    with genfix.patched() as untraced:
        pass
    sandwich = Sandwich()
    with between_tracers(style, sandwich.inner, sandwich.outer) as report:
        assert report == untraced
        changed = {title: seen for title, seen in observations().items() if seen != patched_observations[title]}
    assert not sandwich.problems
    # A tracer that hides a signature can break stock itself. Only what was right there, and breaks alike, is excused.
    assert observations(changed) == {title: patched_observations[title] for title in changed}
    with between_tracers(style, sandwich.inner, sandwich.outer, only=[]):
        assert observations(changed) == changed


def test_subclasses_get_their_own_instances_and_every_correction(stock_results, patched_observations):
    strangers, calls = [], []

    def check(made, run, instance):
        calls.append(1)
        if not any(instance is own for own in made):
            strangers.append(type(instance).__name__)
        return run()

    genfix.apply()
    with subclasses(check):
        assert_identical(results(), stock_results)
        assert observations() == patched_observations
    assert calls
    assert not strangers


def test_nothing_that_a_call_has_touched_needs_genfix_to_be_unpickled():
    seen = {}

    def collect(_, run, args, kwargs):
        result = run()
        for value in (*args, *kwargs.values(), result):
            for part in value if isinstance(value, transformers.LogitsProcessorList) else [value]:
                if type(part).__module__.startswith("transformers.") or hasattr(part, "_real"):
                    seen[id(part)] = part
        return result

    def names_genfix(value):
        try:
            return re.search(rb"genfix\.(?!toys)", pickle.dumps(value))  # A toy's hooks are no patch's.
        except (AttributeError, TypeError, RuntimeError, pickle.PicklingError):  # a lambda or a lock, as on stock
            return False

    with genfix.patched(), tracers("wraps", collect):
        results(), observations()
    # A list of processors or criteria also holds those that a patch has added for that one call.
    # Likewise, an output on its way between a pipeline's stages holds the fields for its records.
    owned = [value for value in seen.values() if not isinstance(value, list | transformers.utils.ModelOutput)]
    assert any(isinstance(value, transformers.Pipeline) for value in owned)
    assert {type(value).__name__ for value in owned if names_genfix(value)} == set()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda kit: pickle.loads(pickle.dumps(kit))])
@pytest.mark.parametrize("only", [None, []])
def test_copies_of_used_objects_work_with_and_without_genfix(duplicate, only, stock_results):
    kit = Kit()
    with genfix.patched():
        results(kit)
        assert b"genfix" not in pickle.dumps(kit)
        twin = duplicate(kit)
    with genfix.patched(only=only):
        assert_identical(results(twin), stock_results)


@since("4.57.0")
def test_a_custom_loop_gets_stocks_own_processors_and_may_call_them_its_own_way():
    def loop(model, input_ids, logits_processor, stopping_criteria, **_):
        assert b"genfix" not in pickle.dumps(list(logits_processor)[:-1])
        scores = model(input_ids[:1]).logits[:, -1]
        kinds = [type(part).__qualname__ for part in (*logits_processor, *stopping_criteria)]
        return kinds, [processor(input_ids[:1], scores) for processor in logits_processor[:1]]

    def run(only):
        options = {"sequence_bias": {(5, 7): 1.0}, "repetition_penalty": 1.3, "no_repeat_ngram_size": 2}
        with genfix.patched(only=only):
            return Kit().generate([6, 5], [7], **options, renormalize_logits=True, custom_generate=loop)

    assert_identical(run(None), run([]))


def test_generate_still_unwraps_to_the_function_without_no_grad():
    before = transformers.GenerationMixin.generate.__wrapped__
    genfix.apply()
    assert transformers.GenerationMixin.generate.__wrapped__ is before
