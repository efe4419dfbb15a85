import logging
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.engine.catalog import PATCHES
from tests.processes import python
from tests.support import needs_torch_2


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
