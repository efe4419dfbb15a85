"""On the imported release: runs the tests unmutated, and then with each mutant, each time in a fork.

This process imports torch and transformers once, and never genfix. So a fork starts at once, and can take one
of genfix's modules from memory. No file of the checkout changes.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import sys
import traceback
import warnings
from collections import defaultdict
from pathlib import Path

import pytest

from tools.mutants import loading

_PYTEST = ("-x", "-q", "--assert=plain", "-p", "no:faulthandler")
_HEAVY_MODULES = ("torch", "transformers.generation.utils", "transformers.modeling_utils", "transformers.pipelines")


class Survey:
    """A pytest plugin. It notes how long each test takes, and which statements it runs."""

    def __init__(self):
        self.seconds = {}
        self.by_statement = defaultdict(dict)
        self._test = ""

    def note(self, path, line):
        self.by_statement[f"{path}:{line}"][self._test] = True

    def pytest_runtest_logstart(self, nodeid):
        self._test = nodeid

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.seconds[report.nodeid] = report.duration


class Trial:
    """A pytest plugin. It runs the given tests in their order, and leaves the name of the last one in a file."""

    def __init__(self, seconds, note):
        self._seconds = seconds
        self._note = note

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        by_name = {item.nodeid: item for item in items}
        items[:] = [by_name[name] for name in self._seconds if name in by_name]

    def pytest_runtest_logstart(self, nodeid):
        self._note.write_text(nodeid)
        signal.alarm(10 + int(5 * self._seconds[nodeid]))  # The alarm ends the process, so a timeout is a failure.


def survey(orders, result):
    plugin = Survey()
    loading.note_statements({order["path"] for order in orders}, plugin.note)
    code = pytest.main([*_PYTEST, "--tb=short", *sorted({f for order in orders for f in order["tests"]})], [plugin])
    seen = {"seconds": plugin.seconds, "by_statement": plugin.by_statement, "modules": list(sys.modules)}
    result.write_text(json.dumps(seen))
    return code


def tests_for(order, seen):
    """Those that reach the mutant, with their times: file by file, and the quickest of a file first."""
    reaching = seen["by_statement"].get(f"{order['path']}:{order['statement']}", ())
    by_file = defaultdict(list)
    for test, seconds in sorted(seen["seconds"].items(), key=lambda pair: pair[1]):
        if order["statement"] is None or test in reaching:
            by_file[test.partition("::")[0]].append((test, seconds))
    return dict(pair for file in order["tests"] for pair in by_file[file])


def try_mutant(order, tests, note):
    loading.replace_sources({order["path"]: order["source"]})
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    note.write_text("the import of the tests")
    signal.alarm(60)
    files = dict.fromkeys(test.partition("::")[0] for test in tests)
    return pytest.main([*_PYTEST, "--tb=no", f"--basetemp={note}.tmp", *files], [Trial(tests, note)])


def fork(function, *arguments):
    if child := os.fork():
        return child
    code = 1
    try:
        code = int(function(*arguments))
    except Exception:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def warm_up(modules):
    for name in modules:
        if name.partition(".")[0] not in ("genfix", "tests", "tools"):  # The last two import the first.
            with contextlib.suppress(Exception):  # Some entries of sys.modules cannot be imported by their name.
                importlib.import_module(name)
    if "genfix" in sys.modules:
        sys.exit("genfix is imported before the forks, so its mutants would not be loaded.")
    gc.freeze()  # Otherwise each fork's collections would copy the whole heap.


def main(folder, jobs):
    orders = json.loads((folder / "orders.json").read_text())
    warm_up(_HEAVY_MODULES)
    if os.waitpid(fork(survey, orders, folder / "survey.json"), 0)[1]:
        sys.exit("The tests fail without any mutant.")
    seen = json.loads((folder / "survey.json").read_text())
    warm_up(seen["modules"])

    killers, running = [None] * len(orders), {}

    def wait_for_one():
        child, status = os.wait()
        number = running.pop(child)
        killers[number] = (folder / str(number)).read_text() if status else None

    for number, order in enumerate(orders):
        if tests := tests_for(order, seen):
            running[fork(try_mutant, order, tests, folder / str(number))] = number
        if len(running) == jobs:
            wait_for_one()
    while running:
        wait_for_one()
    (folder / "killers.json").write_text(json.dumps(killers))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ.update(TOKENIZERS_PARALLELISM="false", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", GENFIX_TEST_ALONE="1")
    main(Path(sys.argv[1]), int(sys.argv[2]))
