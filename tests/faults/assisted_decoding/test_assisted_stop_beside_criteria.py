"""`assisted-stop` beside a user's stopping criteria that remember, read a flag, pass their tokens on or raise."""

import dataclasses
import datetime
import io
import itertools
import queue
import sys
import threading
import uuid
import weakref
from collections import deque
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import StoppingCriteria, StoppingCriteriaList

import genfix
from genfix import toys
from tests.faults.assisted_decoding.test_assisted_stop import LOOP, PATCH, Collector
from tests.support import assert_same_as_stock, mends, since, within

PROMPT_LENGTH = len(LOOP.split())
asks_about_drafts = pytest.mark.skipif(within("5.18.0"), reason="stock shows the criteria no draft, and runs on")


class Remembering(StoppingCriteria):
    """Once it has seen its word, it stops at any text."""

    def __init__(self, word):
        self.word, self.done, self.calls = toys.token(word), [False], 0

    def __call__(self, input_ids, scores, **_):
        self.calls += 1
        self.done[0] |= bool(input_ids[0, -1] == self.word)
        return self.done[0]


def after_the_loop(criterion, **options):
    """Prompt lookup or an assistant drafts `two STOP three`, and the model accepts that and adds `four`."""
    model = toys.scripted_model(LOOP)
    inputs = toys.batch(model, toys.tokens(LOOP))
    options = {"max_new_tokens": 8, "prompt_lookup_num_tokens": None if "assistant_model" in options else 3, **options}
    output = model.generate(**inputs, **options, stopping_criteria=StoppingCriteriaList([criterion]))[0]
    if options.get("streamer"):
        assert options["streamer"].ids == output.tolist()
    return toys.spell(output[PROMPT_LENGTH:])


def assistant(schedule="constant"):
    model = toys.scripted_model(LOOP)
    model.generation_config.update(num_assistant_tokens=3, num_assistant_tokens_schedule=schedule)
    return model


def sampled(criterion):
    return after_the_loop(criterion, assistant_model=assistant(), do_sample=True, top_k=1)


def last_word(input_ids):
    return toys.spell(input_ids[0, -1:])


@pytest.mark.parametrize("is_streamed", [False, True])
def test_near_miss_a_criterion_that_reads_a_flag_keeps_the_block(is_streamed):
    def generate():
        return after_the_loop(lambda *_: True, streamer=Collector() if is_streamed else None)

    assert len(generate().split()) > 1
    assert_same_as_stock(generate, PATCH)


def test_near_miss_sampling_keeps_the_block_in_whose_pass_a_flag_is_raised():
    def generate():
        flag, model = threading.Event(), assistant()
        model.register_forward_hook(lambda *_: flag.set())
        return after_the_loop(lambda *_: flag.is_set(), assistant_model=model, do_sample=True, top_k=1)

    assert len(generate().split()) > 1
    assert_same_as_stock(generate, PATCH)


class Lazy:
    """Like a web framework's user, it loads itself at any question."""

    @property
    def __class__(self):
        raise ConnectionError

    def __getattr__(self, name):
        raise ConnectionError


def _closed_text():
    with io.StringIO() as text:
        return text


_BAGGAGE = {
    "id": uuid.uuid4,
    "time": datetime.datetime.now,
    "array": lambda: np.zeros(1000),
    "queue": queue.SimpleQueue,
    "inference tensor": torch.inference_mode()(lambda: torch.zeros(2)),
    "long prompt": lambda: [[token] for token in range(600)],
    "lazy proxy": Lazy,
    "dead proxy": lambda: weakref.proxy(Lazy()),
    "closed text": _closed_text,
}


class Carrying(StoppingCriteria):
    def __init__(self, baggage, stops):
        self.baggage, self.stops = _BAGGAGE[baggage](), stops

    def __call__(self, input_ids, scores, **_):
        return self.stops(input_ids)


@pytest.mark.parametrize("baggage", _BAGGAGE)
def test_near_miss_a_flag_keeps_the_block_whatever_else_it_holds(baggage):
    assert_same_as_stock(lambda: after_the_loop(Carrying(baggage, lambda _: True)), PATCH)


@pytest.mark.parametrize("baggage", _BAGGAGE)
@mends(PATCH)
def test_sampling_with_a_criterion_that_holds_what_cannot_be_read(baggage):
    assert sampled(Carrying(baggage, lambda ids: last_word(ids) == "STOP")) == "two STOP"


@asks_about_drafts
def test_near_miss_a_stop_at_a_draft_of_one_token_that_is_remembered_out_of_sight():
    def generate():
        found = threading.Event()
        return after_the_loop(
            lambda ids, _: (last_word(ids) == "two" and found.set()) or found.is_set(), prompt_lookup_num_tokens=1
        )

    assert generate() == "two"
    assert_same_as_stock(generate, PATCH)


@asks_about_drafts
def test_near_miss_a_criterion_that_answers_with_a_tensor_sees_no_token_after_a_drafts_stop():
    seen = []

    def is_three(input_ids, _):
        seen.append(last_word(input_ids))
        return input_ids[:, -1] == toys.token("three")

    assert_same_as_stock(lambda: (after_the_loop(is_three), seen[-1]), PATCH)


class Passing(StoppingCriteria):
    """It passes on the tokens that are new since its last call."""

    def __init__(self):
        self.position, self.queue = PROMPT_LENGTH, deque()

    def __call__(self, input_ids, scores, **_):
        self.queue += input_ids[0, self.position :].tolist()
        self.position = input_ids.shape[1]
        return False


@pytest.mark.parametrize("form", ["object", "method", "closure"])
def test_near_miss_sampling_with_a_criterion_that_passes_its_tokens_on(form):
    def generate():
        passing, calls = Passing(), []
        forms = {"object": passing, "method": passing.__call__, "closure": lambda *a: calls.append(1) or passing(*a)}
        assert sampled(forms[form]) == toys.spell(passing.queue)
        return list(passing.queue)

    assert_same_as_stock(generate, PATCH)


_SINK = []


class PassingToAGlobal(StoppingCriteria):
    position = PROMPT_LENGTH

    def __call__(self, input_ids, scores, **_):
        _SINK.extend(input_ids[0, self.position :].tolist())
        self.position = input_ids.shape[1]
        return False


class PassingToItsClass(StoppingCriteria):
    position, sink = PROMPT_LENGTH, _SINK

    def __call__(self, input_ids, scores, **_):
        self.sink.extend(input_ids[0, self.position :].tolist())
        self.position = input_ids.shape[1]
        return False


class PassingModule(torch.nn.Module):
    position = PROMPT_LENGTH

    def stop(self, input_ids, scores):
        return PassingToAGlobal.__call__(self, input_ids, scores)


@pytest.mark.parametrize("make", [PassingToAGlobal, PassingToItsClass, lambda: PassingModule().stop])
def test_near_miss_sampling_with_a_criterion_that_passes_its_tokens_to_a_shared_list(make):
    def generate():
        _SINK.clear()
        assert sampled(make()) == toys.spell(_SINK)
        return list(_SINK)

    assert_same_as_stock(generate, PATCH)


def test_near_miss_a_criterion_with_a_large_table_is_not_copied():
    class Table(StoppingCriteria):
        def __init__(self):
            self.table = torch.zeros(100_000)
            self.address = self.table.data_ptr()

        def __call__(self, input_ids, scores):
            return self.table.data_ptr() != self.address

    assert_same_as_stock(lambda: sampled(Table()), PATCH)


def test_a_call_ends_although_only_the_copy_of_a_criterion_stops():
    class UntilReplaced(StoppingCriteria):
        def __init__(self):
            self.active = id(self)

        def __call__(self, input_ids, scores):
            return self.active != id(self)

    with genfix.patched(only=[PATCH]):
        assert len(sampled(UntilReplaced()).split()) == 8


class Slotted:
    __slots__ = ("count",)

    def __init__(self):
        self.count = 0


def _count_in_an_attribute(helper):
    helper.count += 1
    return helper.count


_COUNTERS = {
    "helper": lambda: (SimpleNamespace(usage=SimpleNamespace(count=0)), lambda one: _count_in_an_attribute(one.usage)),
    "slots": lambda: (Slotted(), _count_in_an_attribute),
    "tensor": lambda: (torch.zeros(4), lambda counts: int(counts.add_(1)[0])),
    "tensor in a list": lambda: ([torch.zeros(4)], lambda counts: int(counts[0].add_(1)[0])),
    "deque": lambda: (deque(), lambda seen: seen.append(None) or len(seen)),
    "text": lambda: (io.StringIO(), lambda text: text.write(".") and text.tell()),
    "array": lambda: (np.zeros(4), lambda counts: int(np.add(counts, 1, out=counts)[0])),
    "count": lambda: (itertools.count(1), next),
    "queue": lambda: (queue.SimpleQueue(), lambda seen: seen.put(None) or seen.qsize()),
    "thread": lambda: (threading.local(), lambda one: vars(one).update(n=vars(one).get("n", 0) + 1) or one.n),
    "long list": lambda: ([0] * 1000, lambda seen: seen.append(0) or len(seen) - 1000),
    "large": lambda: (SimpleNamespace(count=0, prompt=[0] * 1000), _count_in_an_attribute),
}


@asks_about_drafts
@pytest.mark.parametrize("is_partial", [False, True])
@pytest.mark.parametrize("place", _COUNTERS)
def test_near_miss_sampling_within_a_budget_of_calls(place, is_partial):
    """Plain decoding asks eight times. A criterion that saw the drafts and then each token again would stop sooner."""

    class Budget(StoppingCriteria):
        def __init__(self, counter):
            self.counter = counter

        def __call__(self, input_ids, scores):
            return count(self.counter) > 7

    _, count = _COUNTERS[place]()

    def generate():
        budget = Budget(_COUNTERS[place]()[0])
        return sampled(partial(Budget.__call__, budget) if is_partial else budget)

    assert len(generate().split()) == 8
    assert_same_as_stock(generate, PATCH)


@asks_about_drafts
@pytest.mark.parametrize("drafts", [1, 2])
def test_near_miss_a_criterion_that_writes_its_text_to_a_request(drafts):
    def generate():
        request = SimpleNamespace(text="")

        def record(input_ids, _):
            request.text = toys.spell(input_ids[0, PROMPT_LENGTH:])
            return len(request.text.split()) >= drafts

        assert after_the_loop(record, prompt_lookup_num_tokens=drafts) == request.text
        return request.text

    assert_same_as_stock(generate, PATCH)


@asks_about_drafts
def test_near_miss_a_list_of_criteria_within_the_list():
    assert_same_as_stock(lambda: after_the_loop(StoppingCriteriaList([Remembering("three")])), PATCH)


@asks_about_drafts
def test_near_miss_a_criterion_that_can_only_compare_the_whole_draft():
    stop = torch.tensor(toys.tokens("two STOP three"))
    assert_same_as_stock(lambda: after_the_loop(lambda ids, _: (ids[0, PROMPT_LENGTH:][-3:] == stop).all()), PATCH)


@asks_about_drafts
def test_near_miss_an_assistant_that_tunes_its_confidence_gets_stocks_answer_about_a_draft(monkeypatch):
    monkeypatch.setattr("transformers.utils.is_sklearn_available", lambda: True)

    def generate():
        model, lengths = assistant(), []
        model.generation_config.assistant_confidence_threshold = 0.01
        after_the_loop(lambda ids, _: lengths.append(ids.shape[1]) or last_word(ids) == "three", assistant_model=model)
        return lengths

    assert_same_as_stock(generate, PATCH)


@mends(PATCH)
def test_sampling_with_a_criterion_whose_helper_does_not_change():
    request = SimpleNamespace(words={"stop": ("STOP",)}, cancelled=threading.Event(), tokenizer=toys.tokenizer())
    assert sampled(lambda ids, _: request.cancelled.is_set() or last_word(ids) in request.words["stop"]) == "two STOP"


@mends(PATCH)
def test_a_request_keeps_the_text_of_a_stop_at_the_first_token():
    request = SimpleNamespace(text="")

    def record(input_ids, _):
        request.text = toys.spell(input_ids[0, PROMPT_LENGTH:])
        return request.text == "two"

    assert after_the_loop(record) == request.text == "two"


@pytest.mark.parametrize("base", [list, threading.local, object])
def test_near_miss_sampling_with_a_criterion_whose_copy_could_not_answer(base):
    limits = {}

    class Registered(StoppingCriteria, *[base] * (base is not object)):
        __hash__ = object.__hash__

        def __call__(self, input_ids, scores, **_):
            return input_ids.shape[1] >= limits[self]

    criterion = Registered()
    criterion.original, limits[criterion] = None, 99
    assert_same_as_stock(lambda: sampled(criterion), PATCH)


@asks_about_drafts
def test_near_miss_a_stop_at_the_end_of_a_draft_shortens_later_drafts():
    def generate():
        model = assistant("heuristic")
        text = after_the_loop(lambda ids, _: last_word(ids) == "three", assistant_model=model)
        return text, float(model.generation_config.num_assistant_tokens)

    assert_same_as_stock(generate, PATCH)


def test_near_miss_a_criterion_that_cancels_the_call_by_raising_once():
    def generate():
        streamer = Collector()
        cancellations = [InterruptedError()]

        def cancel(input_ids, scores):
            if scores is not None and cancellations:
                raise cancellations.pop()
            return False

        with pytest.raises(InterruptedError):
            after_the_loop(cancel, streamer=streamer, output_scores=True, return_dict_in_generate=True)
        return streamer.ids

    assert_same_as_stock(generate, PATCH)


def test_near_miss_a_criterion_that_compares_more_tokens_than_a_block_begins_with():
    stop = torch.tensor(toys.tokens("four four four"))
    assert_same_as_stock(lambda: after_the_loop(lambda ids, _: (ids[0, PROMPT_LENGTH:][-3:] == stop).all()), PATCH)


@mends(PATCH)
def test_an_error_after_the_stop_is_not_raised():
    def is_two(input_ids, _):
        if last_word(input_ids) == "STOP":
            raise ValueError("a banned word")
        return input_ids[:, -1] == toys.token("two")

    assert after_the_loop(is_two) == "two"


@pytest.mark.parametrize("is_streamed", [False, True])
@mends(PATCH, faulty=within("5.18.0"))
def test_a_criterion_that_remembers_a_stop_at_the_end_of_the_draft(is_streamed):
    assert after_the_loop(Remembering("three"), streamer=Collector() if is_streamed else None) == "two STOP three"


@asks_about_drafts
def test_near_miss_sampling_with_a_criterion_that_remembers_a_stop_in_the_draft():
    assert_same_as_stock(lambda: sampled(Remembering("three")), PATCH)


@pytest.mark.parametrize("text", ["two", "two STOP"])
@mends(PATCH)
def test_sampling_with_a_criterion_that_remembers_its_stop(text):
    assert sampled(Remembering(text.split()[-1])) == text


@mends(PATCH)
def test_a_criterion_sees_each_token_once_as_in_plain_decoding():
    lengths = []
    text = after_the_loop(lambda input_ids, _: lengths.append(input_ids.shape[1] - PROMPT_LENGTH) or False)
    assert lengths[: len(text.split())] == list(range(1, len(text.split()) + 1))


@mends(PATCH)
def test_a_criterion_sees_no_token_after_its_stop():
    seen = []
    after_the_loop(lambda input_ids, _: seen.append(toys.spell(input_ids[0, -1:])) or seen[-1] == "STOP")
    assert seen == ["two", "STOP"]


@pytest.mark.parametrize("empty", [set, dict, lambda: torch.zeros(1, dtype=torch.bool)])
@mends(PATCH)
def test_a_criterion_that_remembers_its_stop_in_place(empty):
    class InPlace(StoppingCriteria):
        def __init__(self):
            self.done = empty()

        def __call__(self, input_ids, scores):
            if input_ids[0, -1] == toys.token("two"):
                self.done |= True if torch.is_tensor(self.done) else type(self.done)({0: True})
            return bool(self.done)

    assert after_the_loop(InPlace()) == "two"


@mends(PATCH)
def test_a_criterion_that_raises_on_the_first_token_of_a_block_is_asked_about_the_second():
    assert after_the_loop(lambda ids, _: bool(ids[0, PROMPT_LENGTH + 1] == toys.token("STOP"))) == "two STOP"


@pytest.mark.parametrize("text", ["two", "two STOP"])
@mends(PATCH)
def test_a_criterion_that_remembers_a_stop_inside_the_block(text):
    assert after_the_loop(Remembering(text.split()[-1])) == text


@mends(PATCH)
def test_a_criterion_that_needs_a_new_token_and_answers_in_a_column():
    def is_two(input_ids, _):
        return input_ids[:, PROMPT_LENGTH:][:, [-1]] == toys.token("two")

    assert after_the_loop(is_two) == "two"


def _ends_with(text, words):
    return any(text.endswith(word) for [word] in words)


@dataclasses.dataclass
class Noting(StoppingCriteria):
    words: list
    text: str = ""

    @torch.no_grad()
    def __call__(self, input_ids, scores, **_):
        self.text = toys.spell(input_ids[0, PROMPT_LENGTH:])
        return _ends_with(self.text, self.words)


@mends(PATCH)
def test_sampling_with_a_dataclass_that_notes_its_text():
    assert sampled(Noting([["STOP"], ["sky"]])) == "two STOP"


@pytest.mark.parametrize("option", [pytest.param("stop_strings", marks=since("4.41.0")), "min_new_tokens"])
@mends(PATCH)
def test_a_closure_with_a_memory_stops_in_a_call_that_stock_refuses(option):
    if option == "min_new_tokens" and not within("4.57.0", "5.0.0"):
        pytest.skip("stock takes a minimum length here")
    seen = []
    options = {"stop_strings": ["sky"], "tokenizer": toys.tokenizer()} if option == "stop_strings" else {option: 1}
    options |= {"assistant_model": assistant(), "do_sample": True, "top_k": 1}
    assert after_the_loop(lambda ids, _: seen.append(last_word(ids)) or "STOP" in seen[-1:], **options) == "two STOP"


@mends(PATCH)
def test_a_stop_at_the_first_token_by_a_criterion_that_also_stops_at_the_prompt():
    assert after_the_loop(lambda ids, _: last_word(ids) in (LOOP.split()[-1], "two")) == "two"


@asks_about_drafts
@mends(PATCH)
def test_the_last_text_that_a_callback_gets_is_the_result():
    texts = []
    both = [lambda ids, _: last_word(ids) == "STOP", lambda ids, _: texts.append(ids[0, PROMPT_LENGTH:]) or False]
    model = toys.scripted_model(LOOP)
    inputs = toys.batch(model, toys.tokens(LOOP)) | {"assistant_model": assistant(), "do_sample": True, "top_k": 1}
    output = model.generate(**inputs, max_new_tokens=8, stopping_criteria=StoppingCriteriaList(both))
    assert toys.spell(output[0, PROMPT_LENGTH:]) == toys.spell(texts[-1]) == "two STOP"


class Printing(StoppingCriteria):
    position = PROMPT_LENGTH

    def __call__(self, input_ids, scores, **_):
        print(*input_ids[0, self.position :].tolist())
        self.position = input_ids.shape[1]
        return False


class Writing(StoppingCriteria):
    position = PROMPT_LENGTH

    def __call__(self, input_ids, scores, **_):
        sys.stdout.writelines(f"{token} " for token in input_ids[0, self.position :].tolist())
        self.position = input_ids.shape[1]
        return False


@pytest.mark.parametrize("kind", [Printing, Writing])
def test_near_miss_sampling_with_a_criterion_that_prints_its_tokens(kind, capsys):
    assert_same_as_stock(lambda: (sampled(kind()), capsys.readouterr().out.split()), PATCH)


@asks_about_drafts
@pytest.mark.parametrize("is_in_the_class", [False, True])
def test_near_miss_sampling_with_a_count_that_ends_at_the_last_token(is_in_the_class):
    def generate():
        class Counting(StoppingCriteria):
            calls = 0

            def __call__(self, input_ids, scores):
                (Counting if is_in_the_class else self).calls += 1
                return self.calls >= 9

        return after_the_loop(Counting(), assistant_model=assistant(), do_sample=True, top_k=1, max_new_tokens=9)

    assert len(generate().split()) == 9
    assert_same_as_stock(generate, PATCH)
