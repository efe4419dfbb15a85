import inspect
import json
import logging
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
import wrapt
from transformers import GenerationMixin, LogitNormalization

import genfix
from genfix import State, toys
from genfix.engine import problems
from genfix.engine.catalog import PATCHES
from genfix.engine.planning import targets_on
from genfix.engine.slots import find_method
from genfix.faults.logits_processors.guidance_rows import proof as guidance
from genfix.faults.logits_processors.penalty_padding import proof as penalties
from genfix.support.targets import is_optional_module
from tests.support import RELEASE, needs, needs_torch_2

MASK, DECAY = "renormalize-mask", "length-decay-mask"


@pytest.fixture(autouse=True)
def _nothing_warned_yet(monkeypatch):
    monkeypatch.setattr(problems, "_warned", set())


def applied():
    return {name for name, status in genfix.status().items() if status.state == "applied"}


def is_mended(processor=None):
    scores = (processor or LogitNormalization())(torch.zeros(1, 1).long(), torch.full((1, 2), -torch.inf))
    return not scores.isnan().any()


def every_target():
    with genfix.patched(only=[]):
        genfix.apply(strict=True)
    targets = [t for patch in PATCHES.values() if needs(patch.name) for t in targets_on(patch, RELEASE)]
    places = [(target.module, target.path) for target in targets if not target.adds]
    return {place: wrapt.resolve_path(*place)[2] for place in places}


def test_apply_switches_on_what_the_release_needs():
    report = genfix.apply(strict=True)
    assert list(report) == list(PATCHES)
    waiting = {name for name, status in report.items() if status.state == "pending"}
    assert applied() | waiting == set(filter(needs, PATCHES))
    assert all(is_optional_module(t.module) for name in waiting for t in targets_on(PATCHES[name], RELEASE))
    assert {status.state for status in report.values()} <= {"applied", "pending", "not-needed", "not-covered"}
    assert genfix.apply() == report


def test_only_adds_and_skip_leaves_as_it_is():
    genfix.apply(" Renormalize_Mask ")
    genfix.apply(only=[DECAY, "guidance-rows"], skip=[MASK, "guidance-rows"])
    assert applied() == {MASK, DECAY}
    assert genfix.revert(only=DECAY)[DECAY].state is State.OFF
    assert applied() == {MASK}


def test_patched_is_exact_and_restores_also_after_an_error():
    genfix.apply(MASK)
    processor = LogitNormalization()

    def fail_inside():
        with genfix.patched(only=[DECAY]) as report:
            assert (applied(), report[MASK].state, is_mended(processor)) == ({DECAY}, "off", False)
            with genfix.patched(only=[]):
                assert applied() == set()
            assert applied() == {DECAY}
            raise KeyError

    with pytest.raises(KeyError):
        fail_inside()
    assert (applied(), is_mended(processor)) == ({MASK}, True)


@pytest.mark.parametrize("verb", [genfix.apply, genfix.revert, genfix.patched])
def test_a_bad_name_changes_nothing(verb):
    genfix.apply(MASK)
    with pytest.raises(ValueError, match=r"'beam-don-mask'.*did you mean 'beam-done-mask'"):
        verb(only=[MASK, DECAY, "beam-don-mask"])
    with pytest.raises(TypeError, match="must be a string"):
        verb(only=True)
    assert applied() == {MASK}


def test_genfix_skip_wins_over_code(monkeypatch):
    monkeypatch.setenv("GENFIX_SKIP", "Renormalize_Mask, lenght-decay-mask")
    with pytest.warns(genfix.GenfixWarning, match="did you mean 'length-decay-mask'"):
        report = genfix.apply([MASK, DECAY], strict=True)
    assert (applied(), is_mended()) == ({DECAY}, False)
    assert "GENFIX_SKIP" in report[MASK].reason
    monkeypatch.setenv("GENFIX_SKIP", "all")
    with genfix.patched():
        assert applied() == set()


def test_the_report(capsys, caplog):
    with caplog.at_level(logging.INFO, "genfix"):
        report = genfix.apply(MASK)
    assert capsys.readouterr() == ("", "")
    assert f"{MASK}: applied" in caplog.text
    assert json.loads(json.dumps(report.as_dict()))[MASK] == {"state": "applied", "reason": PATCHES[MASK].summary}
    assert any(line.split()[:2] == [MASK, "applied"] for line in str(report).splitlines())
    assert report["RENORMALIZE_MASK"] == pickle.loads(pickle.dumps(report))[MASK]
    with pytest.raises(TypeError):
        report[MASK] = None


def test_wrappers_keep_kinds_and_signatures_and_revert_puts_back_the_identical_objects():
    before = every_target()
    genfix.apply()
    for place, original in before.items():
        method = wrapt.resolve_path(*place)[2]
        assert method is not original
        assert isinstance(method, staticmethod | classmethod) or inspect.isfunction(method)
        assert isinstance(method, staticmethod) == isinstance(original, staticmethod)
        assert isinstance(method, classmethod) == isinstance(original, classmethod)
        assert inspect.signature(getattr(method, "__func__", method)) == inspect.signature(
            getattr(original, "__func__", original)
        )
    assert is_mended(pickle.loads(pickle.dumps(LogitNormalization().__call__)))
    genfix.revert()
    assert all(wrapt.resolve_path(*place)[2] is original for place, original in before.items())
    assert "__setattr__" not in vars(transformers.GenerationConfig)


def test_patches_on_one_target_come_and_go_in_any_order():
    ngram_ban, padded_negative_prompt = penalties.ngram_ban.observe, guidance.padded_negative_prompt.observe

    def mended():
        return ngram_ban() == "</s>", padded_negative_prompt() != stock_guidance

    stock_guidance = padded_negative_prompt()
    genfix.apply("guidance-rows")
    genfix.apply("penalty-padding")
    assert mended() == (True, True)
    genfix.revert("guidance-rows")
    assert mended() == (True, False)


@pytest.mark.parametrize("tracer_first", [True, False])
def test_a_tracers_wrapper_survives_revert(monkeypatch, tracer_first):
    monkeypatch.setattr(LogitNormalization, "__call__", find_method(LogitNormalization, "__call__"))
    instances = []

    def trace(wrapped, instance, args, kwargs):
        instances.append(instance)
        return wrapped(*args, **kwargs)

    steps = [lambda: wrapt.wrap_function_wrapper(LogitNormalization, "__call__", trace), lambda: genfix.apply(MASK)]
    for step in steps if tracer_first else reversed(steps):
        step()
    processor = LogitNormalization()
    for switch, expected in (
        (genfix.apply, True),
        (genfix.revert, False),
        (genfix.apply, True),
        (genfix.revert, False),
    ):
        switch(MASK)
        assert is_mended(processor) is expected
    assert instances == [processor] * 4


def test_a_wrapper_that_hides_genfix_does_not_switch_it_off(monkeypatch):
    genfix.apply(MASK)
    hidden = LogitNormalization.__call__
    with monkeypatch.context() as tracer:
        tracer.setattr(LogitNormalization, "__call__", lambda *arguments: hidden(*arguments))
        assert (genfix.apply(MASK)[MASK].state, is_mended()) == ("applied", True)
    assert is_mended()


def test_blocks_that_overlap_leave_the_earlier_state():
    genfix.apply(MASK)
    first, second = genfix.patched(only=[]), genfix.patched(only=DECAY)
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert applied() == {DECAY}
    second.__exit__(None, None, None)
    assert applied() == {MASK}


def test_a_target_of_another_shape_keeps_the_whole_patch_out(monkeypatch):
    sibling = find_method(transformers.UnbatchedClassifierFreeGuidanceLogitsProcessor, "get_unconditional_logits")
    monkeypatch.setattr(GenerationMixin, "_get_logits_processor", lambda self, settings: [])
    with pytest.raises(genfix.PatchError, match="no parameter 'generation_config'"):
        genfix.apply(["guidance-rows", MASK], strict=True)
    assert {status.state for status in genfix.status().values()} == {"off"}
    with pytest.warns(genfix.GenfixWarning, match="unexpected shape"):
        report = genfix.apply(["guidance-rows", MASK])
    assert (report["guidance-rows"].state, report[MASK].state) == ("unsupported", "applied")
    assert transformers.UnbatchedClassifierFreeGuidanceLogitsProcessor.get_unconditional_logits is sibling
    genfix.apply("guidance-rows")  # A second warning would be an error here.


def test_a_class_that_refuses_a_wrapper_fails_the_whole_patch(monkeypatch):
    class Frozen(type):
        def __setattr__(cls, name, value):
            raise TypeError("frozen")

    name = "UnbatchedClassifierFreeGuidanceLogitsProcessor"
    module, sibling = transformers.generation.logits_process, find_method(GenerationMixin, "_get_logits_processor")
    monkeypatch.setattr(module, name, Frozen(name, (getattr(module, name),), {}))
    with pytest.warns(genfix.GenfixWarning, match="frozen"):
        assert genfix.apply("guidance-rows")["guidance-rows"].state == "failed"
    assert find_method(GenerationMixin, "_get_logits_processor") is sibling


@pytest.mark.parametrize("version", ["5.99.0", "6.0.0.dev0"])
def test_an_untested_release_gets_the_open_patches_and_one_warning(monkeypatch, version):
    monkeypatch.setattr(sys.modules["transformers"], "__version__", version)
    with pytest.raises(genfix.PatchError, match="untested"):
        genfix.apply(MASK, strict=True)
    with pytest.warns(genfix.GenfixWarning, match="genfix doctor"):
        genfix.apply([MASK, "bad-words-start"])
    assert applied() == {MASK}


@needs_torch_2
def test_torch_compile_sees_the_patch():
    genfix.apply(MASK)
    processor = LogitNormalization()
    assert is_mended(torch.compile(lambda ids, scores: processor(ids, scores), fullgraph=True, backend="eager"))


def jobs_on_one_model():
    model = toys.random_model(pad=0)
    inputs = toys.batch(model, [5], [6, 7, 8])
    options = [
        {"num_beams": 2, "early_stopping": True, "sequence_bias": {(toys.EOS,): 3.0}},
        {"repetition_penalty": 1.5, "no_repeat_ngram_size": 2},
        {"guidance_scale": 2.0, "num_beams": 2},
        {"exponential_decay_length_penalty": (1, 1.5), "encoder_repetition_penalty": 1.5, "num_beams": 3},
    ]
    jobs = [lambda o=o: model.generate(**inputs, max_new_tokens=5, **o).tolist() for o in options]
    pipe = toys.pipeline(model)
    return [*jobs, lambda: pipe(["yes", "the sky"], batch_size=2, max_new_tokens=3, do_sample=False)]


def test_eight_threads_on_one_model_get_the_serial_results():
    genfix.apply()
    jobs = jobs_on_one_model()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda job: job(), jobs * 4)) == [job() for job in jobs] * 4


def test_switching_during_generation_crashes_no_call():
    before, jobs = every_target(), jobs_on_one_model()
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(job) for job in jobs * 3]

        def keep_switching():
            while not all(call.done() for call in calls):
                genfix.apply()
                genfix.revert()

        with ThreadPoolExecutor(2) as switchers:
            switches = [switchers.submit(keep_switching) for _ in range(2)]
    assert [len(call.result()) for call in calls] == [2] * len(calls)
    assert [switch.exception() for switch in switches] == [None, None]
    assert all(wrapt.resolve_path(*place)[2] is original for place, original in before.items())


def test_a_parameter_that_the_wrapper_does_not_know_keeps_the_patch_out(monkeypatch):
    monkeypatch.setattr(LogitNormalization, "__call__", lambda self, input_ids, scores, dim=-1: scores)
    with pytest.warns(genfix.GenfixWarning, match="unknown parameter 'dim'"):
        assert genfix.apply(MASK)[MASK].state == "unsupported"


@pytest.mark.parametrize("form", ["lambda *a, **k: stock(*a, **k)", "lambda me, ids, logits: stock(me, ids, logits)"])
def test_an_earlier_wrapper_without_wraps_does_not_keep_the_patch_out(monkeypatch, form):
    monkeypatch.setattr(LogitNormalization, "__call__", eval(form, {"stock": LogitNormalization.__call__}))
    assert (genfix.apply(MASK, strict=True)[MASK].state, is_mended()) == ("applied", True)
