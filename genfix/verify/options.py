"""Checks `--options`, and the options on a line of prompts."""

import difflib
import inspect
import json
from itertools import islice
from typing import Any

from genfix.engine.problems import UsageError
from genfix.verify.prompts import Prompt, PromptFile


def parse_options(text: str) -> dict[str, Any]:
    try:
        options = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--options is not valid JSON: {error}") from None
    if not isinstance(options, dict):
        raise UsageError("""--options must be a JSON object, such as '{"num_beams": 4}'""")
    if problem := problem_with_values(options):
        raise UsageError(f"--options {problem}")
    return options


def problem_with_values(options: dict[str, Any]) -> str | None:
    for name, value in options.items():
        if isinstance(value, str) and value.lower() in ("true", "false") and name != "stop_strings":
            return f"gives {name} as the string {value!r}; write {value.lower()} without quotes"
    pad_id = options.get("pad_token_id")  # The prompts are padded with it, before generate() could object.
    if pad_id is not None and (type(pad_id) is not int or not 0 <= pad_id < 2**63):
        return f"gives pad_token_id as {pad_id!r}, which is no token id"
    return None


def known_options() -> frozenset[str]:
    import transformers

    known = {name for name in vars(transformers.GenerationConfig()) if not name.startswith("_")}
    # The other parameters of generate() take objects, which JSON cannot give.
    parameters = inspect.signature(transformers.GenerationMixin.generate).parameters
    return frozenset(known | {"use_model_defaults", "custom_generate"} & parameters.keys())


def check_option_names(options: dict[str, Any]) -> None:
    known = known_options()
    for name in options:
        if name not in known:
            raise UsageError(f"--options has the unknown option {name!r}{nearest(name, known)}")


def nearest(name: str, known: frozenset[str]) -> str:
    return "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, known, n=1))


def _other_keys(prompt: Prompt) -> dict[str, Any]:
    """Options may stand beside the prompt, or in an object of their own."""
    others = dict(prompt.others)
    return {**others.pop("options"), **others} if isinstance(others.get("options"), dict) else others


def line_options(prompt: Prompt, usable: frozenset[str]) -> dict[str, Any]:
    # Exports of tables write null for what a line does not give.
    return {key: value for key, value in _other_keys(prompt).items() if key in usable and value not in (None, ...)}


def check_other_keys(prompts: PromptFile, limit: int | None, usable: frozenset[str]) -> list[str]:
    """Raises on a bad value, and returns a warning for each key or column that is not used."""
    unused: dict[str, str] = {}
    for prompt in islice(prompts, limit):
        if problem := problem_with_values(line_options(prompt, usable)):
            raise prompts.error(prompt.line, f"it {problem}")
        for key, value in _other_keys(prompt).items():
            if key not in unused and (value is ... or key not in usable):
                what = (
                    f"column {key!r} is not used" if value is ... else f"key {key!r} is not used{nearest(key, usable)}"
                )
                unused[key] = str(prompts.error(prompt.line, f"the {what}"))
    return list(unused.values())
