"""The process that `function.py` starts. It imports the user's function, and calls it on each batch."""

import copy
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any

import genfix
from genfix import interface
from genfix.engine import companions
from genfix.engine.problems import UsageError, one_line
from genfix.verify.difference import outcome_of
from genfix.verify.function import MARK
from genfix.verify.trials import Exercise, seed_all
from genfix.verify.values import as_json, fingerprint, hidden_contents


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    del sys.argv[1:]
    # Standard output carries the messages, so all that the function prints goes to standard error.
    with suppress(KeyboardInterrupt), os.fdopen(os.dup(1), "w") as channel:
        os.dup2(2, 1)
        # A forked child that kept the channel open would hide this process's death.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=partial(os.dup2, os.open(os.devnull, os.O_WRONLY), channel.fileno()))
        try:
            for message in _run(job):
                print(MARK, json.dumps(message), file=channel, flush=True)
        except UsageError as error:
            print(MARK, json.dumps({"problem": str(error)}), file=channel)
        print(MARK, "done", file=channel)


def _run(job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    # A service's own gate would refuse to start on the side that lacks its patches.
    vars(genfix)["require"] = vars(interface)["require"] = lambda *args, **kwargs: None
    exercise, prompts, size = Exercise(), job["prompts"], job["batch_size"]
    with companions.unlogged(), exercise.recording():
        interface.apply(job["patches"])
        seed_all(job["seed"])
        function = _imported(job["name"])
        yield _message([], exercise)
        for start in range(0, len(prompts), size):
            seed_all(job["seed"])
            yield _message(_call(function, job["name"], prompts[start : start + size]), exercise)


def _message(outputs: list[dict[str, Any]], exercise: Exercise) -> dict[str, Any]:
    exercise.update()
    return {"outputs": outputs, "reached": sorted(exercise.reached), "triggered": sorted(exercise.triggered)}


def _imported(name: str) -> Any:
    module_name, _, path = name.partition(":")
    if Path(module_name).is_file():
        module_name = module_name.removesuffix(".py")
    try:
        function = reduce(getattr, path.split("."), importlib.import_module(module_name))
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {name}: {one_line(error):.300}") from None
    if not callable(function):
        raise UsageError(f"{name} is a {type(function).__name__}, and not a function")
    return function


def _call(function: Callable[[list[Any]], Any], name: str, prompts: list[Any]) -> list[dict[str, Any]]:
    try:
        results = outcome_of(partial(function, copy.deepcopy(prompts)))
    except SystemExit as error:
        results = error
    if isinstance(results, BaseException):
        return [{"error": f"{one_line(results):.300}"}] * len(prompts)
    if hasattr(results, "columns") and hasattr(results, "to_dict"):  # A DataFrame would give its columns' names.
        results = results.to_dict("records")
    is_a_list = (
        hasattr(results, "__len__")
        and getattr(results, "ndim", None) != 0
        and not isinstance(results, str | bytes | Mapping)
    )
    if not is_a_list or len(results) != len(prompts):
        returned = f"{len(results)} results" if is_a_list else f"a {type(results).__name__}"
        raise UsageError(
            f"{name} returned {returned} for {len(prompts)} prompts; it must return a list with one for each"
        )
    return [
        {"value": as_json(one), "repr": repr(one), "fingerprint": fingerprint(one), "hidden": hidden_contents(one)}
        for one in results
    ]
