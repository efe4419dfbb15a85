import threading

import torch

import genfix
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, model_with
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, mends, since, within

PATCH = "continuous-arguments"
pytestmark = on_the_cpu


def test_near_miss_a_manager_of_the_callers_own_keeps_the_model_and_its_config():
    model, arguments = model_with().train(), batching.settings(max_new_tokens=2)
    with genfix.patched(only=[PATCH]), batching.ready_for_batching(model):
        manager = model.init_continuous_batching(**arguments)
        paged = model.config._attn_implementation
        model.train().generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        assert (model.config._attn_implementation, model.training) == (paged, False)
    assert manager.generation_config is arguments["generation_config"]


@mends(PATCH)
def test_the_model_and_the_config_stay_as_they_were():
    model, arguments = model_with().train(), batching.settings(max_new_tokens=2)
    model.model.norm.eval()
    model.generation_config.update(do_sample=True, top_p=0.5)

    def state():
        configs = (model.generation_config.to_dict(), arguments["generation_config"].eos_token_id)
        return configs, model.config._attn_implementation, [part.training for part in model.modules()]

    with batching.ready_for_batching(model):
        before = state()
        model.generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        assert state() == before


@mends(PATCH)
def test_a_layer_that_does_more_in_train_gets_its_mode_back_through_it():
    class Merging(torch.nn.Identity):
        def train(self, mode=True):
            self.is_merged = not mode
            return super().train(mode)

    model = model_with()
    model.adapter = Merging()
    batching.in_one_batch(model.train(), PROMPTS[:1], max_new_tokens=1)
    assert not model.adapter.is_merged


def test_a_call_does_not_restore_the_model_while_another_thread_makes_a_manager():
    is_inside, may_go_on = threading.Event(), threading.Event()

    def slow_train(self, mode=True):
        torch.nn.Module.train(self, mode)
        if threading.current_thread() is other:
            is_inside.set()
            assert may_go_on.wait(60)
        return self

    model, arguments = as_subclass(model_with(), train=slow_train), batching.settings(max_new_tokens=1)
    other = threading.Thread(target=lambda: model.init_continuous_batching(**arguments))
    with genfix.patched(only=[PATCH]), batching.ready_for_batching(model):
        other.start()
        assert is_inside.wait(60)
        model.train().generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        may_go_on.set()
        other.join()
        assert not model.training


def test_near_miss_the_manager_gets_the_top_p_that_stock_gives_it():
    def init(self, *args, **kwargs):
        manager = type(self).__base__.init_continuous_batching(self, *args, **kwargs)
        seen.append(manager.generation_config.top_p)
        return manager

    seen = []
    for only in ([], [PATCH]):
        with genfix.patched(only=only):
            batching.in_one_batch(
                as_subclass(model_with(), init_continuous_batching=init), PROMPTS[:1], max_new_tokens=1, top_p=0.5
            )
    assert seen == [0.5, 0.5]


def test_a_manager_that_is_made_while_the_model_is_restored_finds_it_in_eval_mode():
    def train(self, mode=True):
        if mode and not managers:
            managers.append(self.init_continuous_batching(**arguments))
        return torch.nn.Module.train(self, mode)

    model, arguments, managers = as_subclass(model_with().train(), train=train), batching.settings(max_new_tokens=1), []
    with genfix.patched(only=[PATCH]), batching.ready_for_batching(model):
        model.generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        assert (len(managers), model.training) == (1, False)


@mends(PATCH)
def test_the_models_own_config_serves_the_manager_as_on_stock_and_stays_as_it_was():
    def init(self, *args, **kwargs):
        manager = type(self).__base__.init_continuous_batching(self, *args, **kwargs)
        seen.append((manager.generation_config.top_p, manager.generation_config.max_new_tokens))
        return manager

    model, seen = as_subclass(model_with().train(), init_continuous_batching=init), []
    arguments = batching.settings(max_new_tokens=1, do_sample=True, top_p=0.5)
    model.generation_config = arguments.pop("generation_config")
    before = model.generation_config.to_dict()
    with batching.ready_for_batching(model):
        model.generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        assert (model.generation_config.to_dict(), model.training) == (before, True)
    assert seen == [(0.5 if within("5.0.0") else None, 1)]


@since("5.5.0")
def test_near_miss_a_persistent_manager_keeps_the_model_and_the_callers_config():
    def run():
        model, arguments = model_with().train(), batching.settings(max_new_tokens=1)
        with batching.ready_for_batching(model):
            model.generate_batch(PROMPTS[:1], progress_bar=False, persistent_manager=True, **arguments)
            return model.config._attn_implementation, model.training, arguments["generation_config"].eos_token_id

    assert_stands_aside(run, PATCH)


@since("5.5.0")
def test_near_miss_later_calls_that_find_a_persistent_manager():
    def run():
        with batching.ready_for_batching(model_with()) as model:
            calls = [{**batching.settings(max_new_tokens=2), "persistent_manager": not number} for number in range(3)]
            results = [model.generate_batch(PROMPTS[:1], progress_bar=False, **call) for call in calls]
            return [
                one.generated_tokens for result in results for one in result.values()
            ], model.config._attn_implementation

    assert_same_as_stock(run, PATCH)
