"""Draws the programs, or runs them on the installed release. Its arguments are a verb, an input and an output."""

import json
import random
import sys
import zlib
from pathlib import Path

import torch

from tools.search.models import toys
from tools.search.outcomes import NotRunnable
from tools.search.programs import pipelines
from tools.search.trial import KINDS, run_together
from tools.search.worker import prepare

_KINDS = ["generate"] * 12 + ["pipeline"] * 12 + ["speech"]
# Releases nest a model's parts in other ways, so these words are no part of a weight's name.
_WRAPPERS = frozenset(("model", "language_model", "text_model", "transformer", "vision_model"))


def drawn(seed, count):
    """Programs with no foreign code. Random draws and a pipeline's default length may rightly differ, so none has
    those.
    """
    chance, programs = random.Random(seed), []
    while len(programs) < count:
        kind = chance.choice(_KINDS)
        program = {"kind": kind, **KINDS[kind].drawn(chance.choice, []), "override": None, "selection": ["all", 0]}
        has_a_limit = kind != "pipeline" or "max_new_tokens" in program["options"].get("call", {})
        if has_a_limit and "do_sample" not in repr(program):
            if kind == "pipeline":  # From 4.52, some pipelines sample unless they are told not to.
                program["options"]["call"]["do_sample"] = False
            programs.append(program)
    return programs


def with_weights_by_name(model):
    """The same weights on every release, in whatever order it makes them."""
    head = getattr(model.get_output_embeddings(), "weight", None)
    for name, weight in model.named_parameters():
        if weight.numel() > 1 and weight.std() > 0:
            plain = ".".join(part for part in name.split(".") if part not in _WRAPPERS)
            values = torch.randn(weight.shape, generator=torch.Generator().manual_seed(zlib.crc32(plain.encode())))
            is_kept = weight == 0 if weight is head else torch.tensor(False)  # The head has no special tokens.
            weight.copy_(values.masked_fill(is_kept, 0) * (0.4 if weight is head else 1.5 / weight[0].numel() ** 0.5))
    return model


def answers(programs):
    """For each program, stock's and genfix's first answer, the grade of the latter, and a sum of the toy's weights."""
    trials, found = run_together(programs), []
    for program in programs:
        try:
            found.append({**trials[repr(program)].answers(), "weights": _sum_of_weights(program)})
        except (KeyError, NotRunnable):
            found.append(None)
    return found


def _sum_of_weights(program):
    if program["kind"] == "speech":  # Its toy's weights are written out, and not drawn.
        return None
    model = (
        toys.toy(program["model"]) if program["kind"] == "generate" else pipelines.template_of(program["model"]).model
    )
    return round(sum(float(weight.double().abs().sum()) for weight in model.parameters()), 2)


if __name__ == "__main__":
    prepare()
    verb, given, path = sys.argv[1:]
    toys.FINISHING_STEPS.append(with_weights_by_name)
    result = drawn(*json.loads(given)) if verb == "draw" else answers(json.loads(Path(given).read_text()))
    Path(path).write_text(json.dumps(result))
