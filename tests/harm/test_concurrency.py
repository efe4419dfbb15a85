import inspect
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
import transformers

import genfix
from tests.harm.neighbours import places, whole_call_tracers
from tests.harm.programs import PROGRAMS, SHORT, Kit, observations, results
from tests.support import assert_identical, within

REPEATABLE = [name for name, run in PROGRAMS.items() if not run.draws]


def assert_threads_get(stock_results, kit):
    names = REPEATABLE * 2
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda name: PROGRAMS[name](kit), names))
    assert_identical(found, [stock_results[name][0] for name in names])


def test_threads_on_the_same_objects(stock_results):
    genfix.apply()
    kit = Kit()
    results(kit)
    assert_threads_get(stock_results, kit)


def test_threads_while_another_keeps_switching(stock_results):
    kit, done = Kit(), threading.Event()
    results(kit)
    before = [inspect.getattr_static(*place) for place in places()]

    def keep_switching():
        while not done.is_set():
            genfix.apply()
            genfix.revert()

    with ThreadPoolExecutor(1) as pool:
        switching = pool.submit(keep_switching)
        try:
            assert_threads_get(stock_results, kit)
        finally:
            done.set()
    assert switching.exception() is None
    assert [inspect.getattr_static(*place) for place in places()] == before


@pytest.mark.skipif(within("5.20.0"), reason="stock itself encodes at each call")
def test_threads_that_truncate_on_a_pipeline_with_a_stop():
    genfix.apply()
    pipe = Kit().stopping_pipe
    pipe.tokenizer("sky", truncation=True, max_length=8)

    def ask(_):
        return pipe("the sky " * 2000, truncation=True, max_length=8, **SHORT)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(24))) == [ask(0)] * 24


@contextmanager
def switching_in_each_call(begin, *later):
    """Each whole call begins after `begin()`, and meets one of `later` at each of its first forward passes."""
    depth, pending = [], []

    def around(_, run, args, kwargs):
        depth.append(1)
        pending[:] = later if len(depth) == 1 else pending
        try:
            return run()
        finally:
            depth.pop()
            if not depth:
                pending.clear()
                begin()

    def switch(module, _):
        if pending and isinstance(module, transformers.PreTrainedModel):
            pending.pop(0)()

    with whole_call_tracers(around), torch.nn.modules.module.register_module_forward_pre_hook(switch):
        begin()
        try:
            yield
        finally:
            genfix.revert()


def nothing():
    pass


@pytest.mark.parametrize("later", [(genfix.revert,), (nothing, nothing, genfix.revert, nothing, genfix.apply)])
def test_a_call_that_began_patched_ends_patched(later, patched_observations):
    with switching_in_each_call(genfix.apply, *later):
        assert observations() == patched_observations


@pytest.mark.parametrize("later", [(genfix.apply,), (nothing, nothing, genfix.apply)])
def test_a_call_that_began_stock_ends_stock(later, stock_observations):
    with switching_in_each_call(genfix.revert, *later):
        assert observations() == stock_observations


def test_a_reference_from_before_apply_still_gets_the_patches():
    kit = Kit()
    generate, options = kit.model.generate, {"no_repeat_ngram_size": 1, "output_scores": True, **SHORT}
    inputs = {"input_ids": torch.tensor([[3, 5]]), "attention_mask": torch.tensor([[0, 1]])}
    genfix.apply()
    assert generate(**inputs, **options, return_dict_in_generate=True).scores[0][0, 3].isfinite()


def test_a_child_that_is_forked_while_another_thread_is_inside_a_call(stock_results):
    genfix.apply()
    kit, inside, go_on, parent = Kit(), threading.Event(), threading.Event(), multiprocessing.current_process()

    class Slow(type(kit.tokenizer)):
        def get_vocab(self):
            if threading.current_thread() is not threading.main_thread():
                inside.set(), go_on.wait()
            return super().get_vocab()

    def in_child():
        assert multiprocessing.current_process() is not parent
        assert_identical(results(), stock_results)
        genfix.revert()
        assert "__signature__" not in vars(transformers.GenerationMixin._get_logits_processor)

    pipe = kit.stopping_pipe
    pipe.tokenizer.__class__ = Slow
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(pipe, "sky", **SHORT)
        assert inside.wait(60)
        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        child.join(60)
        go_on.set()
    child.kill()
    assert (child.exitcode, call.exception()) == (0, None)
