"""Looks among the runs for one that tells a mutant from the original."""

import gc
import os
import signal
from collections import defaultdict
from itertools import chain, islice, zip_longest
from types import CodeType, FunctionType

from tools.corpus.pool import fingerprints

_TRIES, _MOST_SECONDS = 6, 10


def functions_by_file():
    found = defaultdict(list)
    gc.unfreeze()
    for function in gc.get_objects():
        if type(function) is FunctionType:
            found[function.__code__.co_filename].append(function)
    gc.freeze()  # Otherwise each fork's collections would copy the whole heap.
    return found


def candidates(mutant, runs, decisions):
    """Runs that reach the mutant in ways as unlike as can be. Of those that are alike, it takes the first."""
    statement = (str(mutant.path), mutant.statement)
    if not (own := decisions.of_statement.get(statement)):
        return []
    around, ways = decisions.of_function[decisions.function_at[statement]], defaultdict(dict)
    for run in runs:
        if run.trace & own:
            ways[run.trace & own].setdefault((run.trace & around, run.outcomes[-1][0]), run)
    groups = [sorted(alike.items(), key=_repeats_a_path()) for alike in ways.values()]
    return [run for _, run in islice(filter(None, chain(*zip_longest(*groups))), _TRIES)]


def first_that_tells(mutant, runs, functions):
    """It tries them in a fork, whose functions get the mutant's code. One that never ends there tells too."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            _swap_code(mutant, functions[str(mutant.path)])
            signal.alarm(_MOST_SECONDS)
            for run in runs:
                os.write(writing, b".")
                if fingerprints(run.program) != run.outcomes:
                    os._exit(1)
        finally:
            os._exit(0)
    os.close(writing)
    has_told = os.waitpid(child, 0)[1]
    with os.fdopen(reading, "rb") as begun:
        return runs[len(begun.read()) - 1] if has_told else None


def _repeats_a_path():
    """A sort key: how many earlier runs took the same path through the function."""
    times = defaultdict(int)

    def key(item):
        (path, _), _ = item
        times[path] += 1
        return times[path]

    return key


def _swap_code(mutant, functions):
    codes = [compile(mutant.source, mutant.path, "exec")]
    for code in codes:
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
    by_place = {(code.co_name, code.co_firstlineno, code.co_freevars): code for code in codes}
    for function in functions:
        code = function.__code__
        function.__code__ = by_place.get((code.co_name, code.co_firstlineno, code.co_freevars), code)
