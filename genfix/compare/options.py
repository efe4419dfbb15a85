"""Checks `--options`."""

import difflib
import inspect
import json
from typing import Any

from genfix.problems import UsageError


def parse_options(text: str) -> dict[str, Any]:
    try:
        options = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--options is not valid JSON: {error}") from None
    if not isinstance(options, dict):
        raise UsageError("""--options must be a JSON object, such as '{"num_beams": 4}'""")
    return options


def check_option_names(options: dict[str, Any]) -> None:
    import transformers

    known = {name for name in vars(transformers.GenerationConfig()) if not name.startswith("_")}
    # The other parameters of generate() take objects, which JSON cannot give.
    parameters = inspect.signature(transformers.GenerationMixin.generate).parameters
    known |= {"use_model_defaults", "custom_generate"} & parameters.keys()
    for name in options:
        if name not in known:
            hint = "".join(f"; did you mean {nearest!r}?" for nearest in difflib.get_close_matches(name, known, n=1))
            raise UsageError(f"--options has the unknown option {name!r}{hint}")
