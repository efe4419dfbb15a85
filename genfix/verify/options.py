"""Checks `--options`, and the options on a line of prompts."""

import difflib
import inspect
import json
from typing import Any

from genfix.engine.problems import UsageError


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


def known_options() -> set[str]:
    import transformers

    known = {name for name in vars(transformers.GenerationConfig()) if not name.startswith("_")}
    # The other parameters of generate() take objects, which JSON cannot give.
    parameters = inspect.signature(transformers.GenerationMixin.generate).parameters
    return known | {"use_model_defaults", "custom_generate"} & parameters.keys()


def check_option_names(options: dict[str, Any]) -> None:
    known = known_options()
    for name in options:
        if name not in known:
            raise UsageError(f"--options has the unknown option {name!r}{nearest(name, known)}")


def nearest(name: str, known: set[str]) -> str:
    return "".join(f"; did you mean {match!r}?" for match in difflib.get_close_matches(name, known, n=1))
