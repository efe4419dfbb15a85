import logging
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.engine.catalog import PATCHES
from genfix.toys.pipelines import make
from tests.processes import python
from tests.support import needs, needs_torch_2, only_where_needed


def risen_by(function):
    before = genfix.hits()
    function()
    return {name: count - before[name] for name, count in genfix.hits().items() if count > before[name]}


def renormalized(model):
    return toys.answers(model, "yes", renormalize_logits=True, max_new_tokens=4)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "t5"])
def test_a_plain_greedy_call_raises_none(kind):
    genfix.apply()
    model = toys.random_model(kind)
    assert list(genfix.hits()) == list(PATCHES)
    assert risen_by(lambda: toys.answers(model, "yes no", "the sky", max_new_tokens=4)) == {}


def test_a_plain_pipeline_call_raises_none():
    genfix.apply()
    pipe = toys.pipeline(toys.scripted_model("yes !", "no ."))
    assert risen_by(lambda: pipe(["yes", "no", "the no"], batch_size=2, do_sample=False, max_new_tokens=1)) == {}


def test_a_call_counts_once_and_only_while_its_patch_is_on():
    model = toys.random_model(eos=None)
    assert risen_by(lambda: renormalized(model)) == {}
    genfix.apply()
    assert risen_by(lambda: [renormalized(model) for _ in range(3)]) == {"renormalize-mask": 3}


def test_counts_are_right_under_threads():
    genfix.apply()
    model = toys.random_model(eos=None)
    with ThreadPoolExecutor(8) as pool:
        assert risen_by(lambda: list(pool.map(renormalized, [model] * 40))) == {"renormalize-mask": 40}


def test_a_forked_child_starts_from_zero():
    genfix.apply()
    renormalized(toys.random_model())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert not any(pool.apply(genfix.hits).values())
    assert genfix.hits()["renormalize-mask"] > 0


def test_the_first_hit_logs_one_line_and_polling_imports_nothing_heavy():
    result = python(f"""
        import logging, sys, genfix
        assert not any(genfix.hits().values()) and "torch" not in sys.modules
        genfix.apply("renormalize-mask")
        import torch, transformers
        normalize = transformers.LogitNormalization()
        logging.basicConfig(level={logging.INFO}, stream=sys.stdout)
        for _ in range(3):
            normalize(None, torch.zeros(1, 2))
    """)
    (line,) = result.stdout.splitlines()
    assert line.startswith("INFO:genfix:renormalize-mask: first hit")


@needs_torch_2
def test_compiled_code_counts_when_it_is_traced_and_is_not_traced_again():
    genfix.apply()
    graphs, normalize = [], transformers.LogitNormalization()
    step = torch.compile(
        lambda x: normalize(None, x), backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True
    )
    assert list(risen_by(lambda: step(torch.zeros(1, 2)))) == ["renormalize-mask"]
    normalize(None, torch.zeros(1, 2))
    step(torch.zeros(1, 2))
    assert len(graphs) == 1


def model_with_a_task():
    model = toys.scripted_model("yes no yes")
    model.config.task_specific_params = {"text-generation": {"max_new_tokens": 5, "prefix": "the "}}
    return model


@pytest.mark.parametrize(
    ("patch", "options"),
    [
        ("pipeline-option-order", {"max_new_tokens": 2}),
        ("pipeline-task-prefix", {}),
        ("pipeline-return-tensors", {"return_tensors": False}),
        ("pipeline-stop-sequence", {"stop_sequence": "no yes"}),
    ],
)
def test_a_patch_that_acted_in_the_constructor_counts_at_each_call_also_after_a_fork(patch, options):
    genfix.apply(patch)
    pipe = make("text-generation", model_with_a_task(), tokenizer=toys.tokenizer(), **options)
    expected = {patch: 1} if needs(patch) else {}
    assert [risen_by(lambda: pipe("yes")) for _ in range(2)] == [expected] * 2
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(risen_by(lambda: pipe("yes")) != expected)
    )
    child.start()
    child.join()
    assert child.exitcode == 0


@only_where_needed("stop-strings-bytes")
def test_a_criterion_that_was_made_earlier_counts_in_the_call():
    genfix.apply("stop-strings-bytes")
    criteria = transformers.StoppingCriteriaList([transformers.StopStringCriteria(**toys.stop_string("é"))])
    model = toys.scripted_model("the <0xC3> <0xA9> sky")
    assert risen_by(lambda: toys.answers(model, "the", stopping_criteria=criteria, max_new_tokens=3)) == {
        "stop-strings-bytes": 1
    }
