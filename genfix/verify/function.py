"""The user's function, named on the command line: importing it, and calling it with a given set of patches."""

import copy
import importlib
import json
import os
import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import reduce
from pathlib import Path
from typing import Any

from genfix.engine.problems import UsageError, one_line
from genfix.verify.comparison import Output
from genfix.verify.difference import outcome_of
from genfix.verify.prompts import Prompt
from genfix.verify.trials import STOCK, Exercise, Patches, trial
from genfix.verify.values import as_json

_NOTES_ONLY = frozenset({"explicit-config"})  # It must see the configs being made, and changes none.


def names_a_function(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", name)) and not Path(name).exists()


class Function:
    def __init__(self, name: str, seed: int, patches: Patches, exercise: Exercise) -> None:
        self._name, self._seed = name, seed
        self._own_modules: list[str] = []
        sys.path.insert(0, os.getcwd())
        with exercise.recording():
            function = self._import(patches)
        # These have shaped what the module built, such as a pipeline. Runs without them need a module of their own.
        self._shaping = exercise.triggered
        self._always = patches & _NOTES_ONLY - self._shaping
        self._imported = {self._shaping: function}
        exercise.reached = self._shaping

    def encode(self, prompt: Prompt) -> Any:
        return prompt.content

    def generate(self, prompts: list[Any], options: dict[str, Any], seed: int, patches: Patches) -> list[Output]:
        if (shaping := patches & self._shaping) not in self._imported:
            self._imported = {key: kept for key, kept in self._imported.items() if key in (STOCK, self._shaping)}
            self._imported[shaping] = self._import(shaping | self._always)
        with trial(patches, seed), redirect_stdout(sys.stderr):
            try:
                results = outcome_of(lambda: self._imported[shaping](copy.deepcopy(prompts)))
            except SystemExit as error:
                results = error
        if isinstance(results, BaseException):
            return [Output(error=f"{one_line(results):.300}")] * len(prompts)
        is_a_list = (
            hasattr(results, "__len__")
            and getattr(results, "ndim", None) != 0
            and not isinstance(results, str | bytes | Mapping)
        )
        if not is_a_list or len(results) != len(prompts):
            returned = f"{len(results)} results" if is_a_list else f"a {type(results).__name__}"
            raise UsageError(
                f"{self._name} returned {returned} for {len(prompts)} prompts; it must return a list with one for each"
            )
        return [Output((_shown(result),), value=[result]) for result in results]

    def spelled_out(self, output: Output) -> Output:
        """For a change that JSON hides, such as one of type."""
        return output._replace(texts=tuple(map(repr, output.value or ())))

    def _import(self, patches: Patches) -> Any:
        module_name, _, path = self._name.partition(":")
        for name in self._own_modules:
            sys.modules.pop(name, None)
        before = set(sys.modules)
        try:
            with trial(patches, self._seed), redirect_stdout(sys.stderr):
                function = reduce(getattr, path.split("."), importlib.import_module(module_name))
        except (Exception, SystemExit) as error:
            raise UsageError(f"cannot import {self._name}: {one_line(error):.300}") from None
        if not callable(function):
            raise UsageError(f"{self._name} is a {type(function).__name__}, and not a function")
        tops = {module_name.partition(".")[0], *(entry.stem for entry in Path.cwd().iterdir())} - {"genfix"}
        self._own_modules = [name for name in sys.modules.keys() - before if name.partition(".")[0] in tops]
        return function


def _shown(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(as_json(result), ensure_ascii=False)
