"""Reads the JSON of an earlier `genfix compare`, of any release of genfix, as a baseline."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

from genfix.engine.problems import UsageError
from genfix.verify.prompts import PromptFile


def read_entries(path: str, prompts: PromptFile, count: int, *, is_limited: bool) -> list[dict[str, Any]]:
    """An entry for each of the first `count` prompts. They must be the earlier run's, in its order."""
    try:
        run = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not the output of `genfix compare --json`: it is not valid JSON ({error})"
        ) from None
    entries = run.get("results") if isinstance(run, dict) else None
    if not isinstance(entries, list) or not all(
        isinstance(e, dict) and {"prompt", "patched"} <= e.keys() for e in entries
    ):
        raise UsageError(f"{path} is not the output of `genfix compare --json`: it has no list of results")
    for number, prompt in enumerate(islice(prompts, count), start=1):
        if number > len(entries):
            raise prompts.error(prompt.line, f"{path} ends before this prompt, after {len(entries)}; pass --limit")
        if entries[number - 1]["prompt"] != prompt.content:
            raise prompts.error(prompt.line, f"prompt number {number} of {path} is another one")
    if len(entries) > count and not is_limited:
        raise UsageError(f"{path} has {len(entries)} prompts, and {prompts.name} only {count}; pass --limit {count}")
    return entries[:count]
