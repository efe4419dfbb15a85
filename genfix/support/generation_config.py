"""Marks the values on a `GenerationConfig` that the user set, as against those that the library filled in."""

import weakref
from functools import cache
from typing import Any

# This mark means that the config was made from a whole `to_dict()`. It names a real attribute, so copies keep it.
FULL_DICT_MARK = "transformers_version"
_TOKEN_IDS = ("bos_token_id", "eos_token_id")
# The marks are kept outside the config, because all its attributes get saved. Its hash changes, so the key is its id.
_explicit_names: dict[int, set[str]] = {}


def mark_explicit(config: Any, *names: str) -> None:
    if id(config) not in _explicit_names:
        weakref.finalize(config, _explicit_names.pop, id(config), None)
    _explicit_names.setdefault(id(config), set()).update(names)


def clear_marks(config: Any) -> None:
    if id(config) in _explicit_names:
        _explicit_names[id(config)].clear()


def unmark(config: Any, name: str) -> None:
    _explicit_names.get(id(config), set()).discard(name)


def is_explicit(config: Any, name: str) -> bool:
    return name in _explicit_names.get(id(config), ())


def explicit_values(config: Any) -> dict[str, Any]:
    return _values(config, _explicit_names.get(id(config), ()))


def explicit_defaults(config: Any, models_config: Any) -> dict[str, Any]:
    """The explicit values that equal the library's default and differ from the model's. Stock overwrites these."""
    values = explicit_values(config)
    # `to_dict()` lists every default. Only if it came from the model's own config is a difference the user's change.
    if FULL_DICT_MARK in values:
        ids = [getattr(config, name, None) for name in _TOKEN_IDS]
        if ids != [None, None] and ids == [getattr(models_config, name, None) for name in _TOKEN_IDS]:
            values = _values(config, vars(config))
    return {
        name: value
        for name, value in values.items()
        if name != FULL_DICT_MARK and is_default(name, value) and getattr(models_config, name, value) != value
    }


def is_default(name: str, value: Any) -> bool:
    return isinstance(value, int | float | str | None) and value == _library_defaults().get(name)


@cache
def _library_defaults() -> dict[str, Any]:
    from transformers import GenerationConfig

    return dict(vars(GenerationConfig()))


def _values(config: Any, names: Any) -> dict[str, Any]:
    public = (name for name in sorted(names) if not name.startswith("_"))
    return {name: value for name in public if (value := vars(config).get(name)) is not None}


def option_of_the_call(model: Any, call: dict[str, Any], name: str) -> Any:
    """An option of generate(), before stock has merged the call's arguments, its config and the model's."""
    sources = call, getattr(call.get("generation_config"), "__dict__", {}), vars(model.generation_config)
    return next((source[name] for source in sources if source.get(name) is not None), None)
