"""A value on a `GenerationConfig` that equals the library's default is taken for unset.

The model's value then replaces it, so `do_sample=False` samples. The patch notes which values were
set. Upstream mended it in 5.0.0, by making None the only unset value.
"""

import weakref
from typing import Any

from genfix.patches.views import Stock, altered

# Beside the config, as all that is in it gets saved; and by id, as a config's hash changes with its values.
_set_names: dict[int, set[str]] = {}


def init_config(stock: Stock, self: Any, /, **values: Any) -> None:
    stock(self, **values)
    if id(self) in _set_names:
        _set_names[id(self)].clear()  # the constructor's own reassignments
    if values and not values.get("_from_model_config"):  # A model's config passes all its defaults along.
        _names_of(self).update(values)


def set_attribute(stock: Stock, self: Any, name: str, value: Any) -> None:
    if name in self.__dict__:  # The first assignment is the constructor's.
        _names_of(self).add(name)
    stock(self, name, value)


def reduce_config(stock: Stock, self: Any, protocol: int) -> Any:
    """Has copies and pickles assign the set values once more, which notes them, and needs no genfix."""
    recipe = stock(self, protocol)
    values = _set_values(self)
    if values and len(recipe) > 2 and isinstance(recipe[2], dict) and not hasattr(self, "__setstate__"):
        return (*recipe[:2], (recipe[2], values), *recipe[3:])
    return recipe


def prepare_config(stock: Stock, self: Any, /, **call: Any) -> Any:
    if values := _set_values(call.get("generation_config")):
        # Stock finds nothing to replace where the model seems to agree.
        self = altered(self, generation_config=altered(self.generation_config, **values))
    return stock(self, **call)


def prepare_length(stock: Stock, self: Any, **call: Any) -> Any:
    # Stock also takes max_length=20 for unset, and adds the prompt's length to it.
    config = call["generation_config"]
    if config.max_new_tokens is None and "max_length" in _set_values(config):
        call["has_default_max_length"] = False
    return stock(self, **call)


def _names_of(config: Any) -> set[str]:
    if id(config) not in _set_names:
        weakref.finalize(config, _set_names.pop, id(config), None)
    return _set_names.setdefault(id(config), set())


def _set_values(config: Any) -> dict[str, Any]:
    return {
        name: value
        for name in sorted(_set_names.get(id(config), ()))
        if not name.startswith("_")
        and name != "transformers_version"
        and (value := config.__dict__.get(name)) is not None
    }
