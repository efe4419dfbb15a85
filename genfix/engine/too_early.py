"""Finds the live pipelines and PEFT models that were made before a patch that cannot reach them."""

import gc
import importlib
import sys
from collections.abc import Iterable, Iterator
from types import MethodType
from typing import Any

from genfix.engine.catalog import PATCHES
from genfix.engine.core import ENGINE
from genfix.support.targets import PIPELINE


def missed_by(names: Iterable[str]) -> dict[str, list[str]]:
    """By the name of an object's class, the patches among `names` that miss such an object. All must be applied."""
    names = list(names)
    if not _missed(names):
        return {}
    gc.collect()  # What was found may be garbage.
    return _missed(names)


def describe(missed: dict[str, list[str]]) -> str:
    found = "; ".join(f"a {kind}, before {', '.join(names)}" for kind, names in missed.items())
    return f"Live objects were made before patches that cannot reach them: {found}. Make them after genfix is applied."


def _missed(names: list[str]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {}
    for pipeline in _instances(PIPELINE, "Pipeline"):
        # Its constructor may have failed or still be running, or its owner may have released its model.
        if "_forward_params" in vars(pipeline) and hasattr(vars(pipeline).get("model"), "config"):
            found.setdefault(type(pipeline).__name__, set()).update(name for name in names if _misses(name, pipeline))
    for model in _instances("peft.peft_model", "PeftModel"):
        # PEFT saves bound methods of the model, and those bypass any entry that is installed later.
        saved = [value.__func__ for value in vars(model).values() if isinstance(value, MethodType)]
        bypassed = (name for name in names if any(stock in saved for stock in ENGINE.replaced_functions(name)))
        found.setdefault(type(model).__name__, set()).update(bypassed)
    return {kind: sorted(missing) for kind, missing in found.items() if missing}


def _misses(name: str, pipeline: Any) -> bool:
    """A fix that acts in a pipeline's constructor has a function `misses`, which says whether it came too late."""
    misses = getattr(importlib.import_module(f"{PATCHES[name].home}.fix"), "misses", None)
    return bool(misses and misses(pipeline))


def _instances(module: str, class_name: str) -> Iterator[Any]:
    if (base := getattr(sys.modules.get(module), class_name, None)) is not None:
        # `isinstance` would read `__class__`, which makes a lazy proxy load.
        yield from (found for found in gc.get_objects() if issubclass(type(found), base))
