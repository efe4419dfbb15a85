"""The user's function, named on the command line. Each run of it is a fresh process, as in a deployment."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from genfix.engine.problems import UsageError
from genfix.engine.selection import EVERY_PATCH
from genfix.verify.comparison import Output
from genfix.verify.prompts import Prompt
from genfix.verify.trials import Exercise, Patches
from genfix.verify.values import shown

# The worker must find the same genfix as this process.
_START = "import sys; sys.path[:] = sys.argv[2:]; from genfix.verify.worker import main; main()"
MARK = "genfix-worker "  # It opens each message, because a `sitecustomize` may print lines of its own.
_SECONDS_TO_EXIT = 5


def names_a_function(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", name)) and not Path(name).exists()


class Function:
    option_names: frozenset[str] = frozenset()  # It gets only the prompts.

    def __init__(self, name: str, seed: int, batch_size: int, on_progress: Callable[[int, int, int], None]) -> None:
        """`on_progress` gets the number of the run, how many of its prompts are done, and how many it has."""
        self._job = {"name": name, "seed": seed, "batch_size": batch_size}
        self._on_progress, self._runs = on_progress, 0
        self._exit_status: int | None = None

    def encode(self, prompt: Prompt) -> Any:
        return prompt.content

    def generate(
        self, prompts: list[Any], options: dict[str, Any], patches: Patches, exercise: Exercise | None = None
    ) -> Iterator[Output]:
        self._runs, done = self._runs + 1, 0
        for message in self._messages({**self._job, "prompts": prompts, "patches": sorted(patches)}):
            if "problem" in message:
                raise UsageError(message["problem"])
            if exercise is not None:
                exercise.reached |= set(message["reached"])
                exercise.triggered |= set(message["triggered"])
            self._on_progress(self._runs, done := done + len(message["outputs"]), len(prompts))
            yield from map(_as_output, message["outputs"])
        if done < len(prompts):
            when = f"after {done} of {len(prompts)} prompts, with status {self._exit_status}"
            raise UsageError(f"the process of {self._job['name']} ended {when}")

    def _messages(self, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
        variables = {
            "PYTHONHASHSEED": str(job["seed"] % 2**32),  # Otherwise the order of a set would differ between runs.
            **os.environ,
            "GENFIX": ",".join(job["patches"]),
            "GENFIX_SKIP": ",".join(EVERY_PATCH.difference(job["patches"])),  # The function's code may call `apply()`.
        }
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "job.json")).write_text(json.dumps(job))
            command = [sys.executable, "-c", _START, str(path), os.getcwd(), *sys.path]
            pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
            with subprocess.Popen(command, env=variables, encoding="utf-8", errors="replace", **pipes) as process:
                try:
                    for line in process.stdout or ():
                        if (text := line.partition(MARK)[2].strip()) == "done":
                            break
                        if text:
                            yield json.loads(text)
                    # The function may have left a thread or a server running, which would never end by itself.
                    with suppress(subprocess.TimeoutExpired):
                        self._exit_status = process.wait(_SECONDS_TO_EXIT)
                finally:
                    process.kill()


def _as_output(result: dict[str, Any]) -> Output:
    if "error" in result:
        return Output(error=result["error"])
    return Output(
        (shown(result["value"]),),
        exact_texts=(result["repr"],),
        value=result["value"],
        fingerprint=result["fingerprint"],
        hidden_contents=result["hidden"],
    )
