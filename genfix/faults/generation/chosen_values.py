"""Remembers which values on a `GenerationConfig` somebody chose, as against those that the library filled in."""

import weakref
from functools import cache
from typing import Any

# Noted for a config made from a whole `to_dict()`. It is an attribute's name, so that copies keep the note.
WHOLE_DUMP = "transformers_version"
_TOKEN_IDS = ("bos_token_id", "eos_token_id")
# Beside the config, as all that is in it gets saved; and by id, as a config's hash changes with its values.
_set_names: dict[int, set[str]] = {}


def note(config: Any, *names: str) -> None:
    if id(config) not in _set_names:
        weakref.finalize(config, _set_names.pop, id(config), None)
    _set_names.setdefault(id(config), set()).update(names)


def forget(config: Any) -> None:
    if id(config) in _set_names:
        _set_names[id(config)].clear()


def unnote(config: Any, name: str) -> None:
    _set_names.get(id(config), set()).discard(name)


def is_noted(config: Any, name: str) -> bool:
    return name in _set_names.get(id(config), ())


def noted_values(config: Any) -> dict[str, Any]:
    return _values(config, _set_names.get(id(config), ()))


def chosen_defaults(config: Any, models_config: Any) -> dict[str, Any]:
    """The chosen values that equal the library's default and differ from the model's."""
    values = noted_values(config)
    # A dump lists every default. Only in a dump of the model's own config is a difference somebody's change.
    if WHOLE_DUMP in values:
        ids = [getattr(config, name, None) for name in _TOKEN_IDS]
        if ids != [None, None] and ids == [getattr(models_config, name, None) for name in _TOKEN_IDS]:
            values = _values(config, vars(config))
    return {
        name: value
        for name, value in values.items()
        if name != WHOLE_DUMP and is_default(name, value) and getattr(models_config, name, value) != value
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
