"""Single processors at the size of a large model's vocabulary."""

import ast
import os
import sys
from functools import partial
from pathlib import Path

import torch
from transformers.generation import logits_process

import genfix
from tools.benchmarks import steps
from tools.benchmarks.pairs import row, time_ratios
from tools.environments import Environment


def measure(step, length, rows=steps.ROWS):
    """Each side keeps its own `__call__`, so that no switching comes between the calls to disturb the CPU's cache."""
    sides = []
    for switch in (genfix.revert, genfix.apply):
        switch()
        sides.append(steps.pinned(step(rows, length, steps.VOCABULARY)))
    return time_ratios(*sides, 6)


def class_of_release(release, name):
    """The class alone, as its module does not load beside another release."""
    folder = Environment().variables(release)["PYTHONPATH"].split(os.pathsep)[0]
    module = ast.parse(Path(folder, "transformers/generation/logits_process.py").read_bytes())
    module.body = [node for node in module.body if getattr(node, "name", None) == name]
    exec(compile(module, name, "exec"), names := dict(vars(logits_process)))
    return names[name]


def against_upstream(length):
    """The patched encoder penalty over that of a release that has fixed it."""
    genfix.apply(strict=True)
    patched = steps.encoder_penalty(steps.ROWS, length, steps.VOCABULARY)
    upstream = class_of_release("5.27.1", type(patched.func).__name__)(1.3, patched.func.encoder_input_ids)
    mended = partial(upstream, *patched.args)
    assert torch.equal(patched(), mended())
    return time_ratios(mended, patched, 6)


missed = [
    row("length decay", measure(steps.length_decay, 128), 0.60),
    row("length decay, one row", measure(steps.length_decay, 128, rows=1), 1.1),
    row("encoder penalty over upstream's, sources of 32 tokens", against_upstream(32), 1.05),
    row("encoder penalty over upstream's, sources of 128 tokens", against_upstream(128), 1.05),
    row("n-gram ban, 2,048 tokens", measure(steps.ngram_ban, 2048), 1.00),
    # This step has no target. `renormalization` holds the patch to the three passes that it needs.
    row("renormalisation", measure(steps.normalization, 128)),
]
sys.exit(any(missed))
