"""`_prepare_generation_config` treats a value that equals the library's default as unset.

The model's value then replaces it, so `GenerationConfig(do_sample=False)` can sample. The patch records which values
the user set, and passes them as keyword arguments, which have priority.
"""

import copy
from typing import Any

from genfix.support.generation_config import (
    FULL_DICT_MARK,
    clear_marks,
    explicit_defaults,
    explicit_values,
    is_default,
    is_explicit,
    mark_explicit,
)
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction


def init_config(stock: Stock, self: Any, /, **values: Any) -> None:
    stock(self, **values)
    clear_marks(self)  # The constructor's own assignments are not the user's.
    if values and not values.get("_from_model_config"):  # A model's config passes all its defaults along.
        is_dump = len(values) > len(vars(self)) / 2 and "_from_model_config" in values
        mark_explicit(self, *([FULL_DICT_MARK] if is_dump else values.keys() - {FULL_DICT_MARK}))


def from_model_config(stock: Stock, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    config = stock(cls, *args, **kwargs)
    clear_marks(config)  # It assigns all the defaults of a composite model's decoder.
    return config


def set_attribute(stock: Stock, self: Any, name: str, value: Any) -> None:
    if name in self.__dict__:  # The first assignment is the constructor's.
        mark_explicit(self, name)
    stock(self, name, value)


def reduce_config(stock: Stock, self: Any, protocol: int) -> Any:
    """Makes copies and pickles assign the explicit values again. That marks them, and loads without genfix too."""
    recipe = stock(self, protocol)
    values = explicit_values(self)
    if values and len(recipe) > 2 and isinstance(recipe[2], dict) and not hasattr(self, "__setstate__"):
        return (*recipe[:2], (recipe[2], values), *recipe[3:])
    return recipe


def init_pipeline(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> None:
    construction.run_constructor(__name__, stock, self, args, kwargs)


def prepare_config(stock: Stock, self: Any, /, **call: Any) -> Any:
    config: Any = call.get("generation_config")
    models_config = self.generation_config
    # An assistant's config is the library's work, and other drafts would take other random draws.
    if getattr(config, "is_assistant", False) or not (values := explicit_defaults(config, models_config)):
        return stock(self, **call)
    # The number of sequences may need the checkpoint's sampling or beams. Stock then works.
    count = call.get("num_return_sequences") or config.num_return_sequences
    if not _can_return(count, {**values, **call}, config, models_config):
        return stock(self, **call)
    hit(__name__)
    # The copy gets the model's values, so that stock does not warn about replacing them. The arguments then win.
    call["generation_config"] = copy.copy(config)
    vars(call["generation_config"]).update({name: getattr(models_config, name) for name in values})
    if "temperature" in values and models_config.temperature == 0:  # From 4.57, that alone would end sampling.
        values.setdefault("do_sample", config.do_sample or models_config.do_sample)
    if config.num_return_sequences == 1 and not _can_return(
        models_config.num_return_sequences, {**values, **call}, config, models_config
    ):
        values["num_return_sequences"] = 1
    return stock(self, **{**values, **call})


def prepare_length(stock: Stock, self: Any, /, **call: Any) -> Any:
    # Stock also takes max_length=20 for unset, and adds the prompt's length to it.
    config = call["generation_config"]
    is_ambiguous = config.max_new_tokens is None and is_default("max_length", config.max_length)
    # A limit that leaves no room after the prompt would make a working call raise.
    if is_ambiguous and "max_length" in explicit_values(config) and call["input_ids_length"] < config.max_length:
        hit(__name__)
        call["has_default_max_length"] = False
    return stock(self, **call)


def misses(pipeline: Any) -> bool:
    """Whether the pipeline is older than the patch, and has an unmarked value that the model's would replace."""
    config, models_config = vars(pipeline).get("generation_config"), getattr(pipeline.model, "generation_config", None)
    values = ((name, value) for name, value in getattr(config, "__dict__", {}).items() if not name.startswith("_"))
    return construction.was_made_without(__name__, pipeline) and any(
        value is not None and is_default(name, value) and getattr(models_config, name, value) != value
        for name, value in values
        if name != FULL_DICT_MARK and not is_explicit(config, name)
    )


def _can_return(count: int, arguments: dict[str, Any], config: Any, models_config: Any) -> bool:
    """That many sequences may need the sampling or the beams that the caller has turned off."""
    beams = arguments.get("num_beams", config.num_beams if config.num_beams > 1 else models_config.num_beams)
    temperature = arguments.get("temperature", (models_config if config.temperature == 1 else config).temperature)
    is_sampled = arguments.get("do_sample", (config.do_sample or models_config.do_sample) and temperature != 0)
    has_drafts = arguments.get("prompt_lookup_num_tokens", config.prompt_lookup_num_tokens)  # They take one sample.
    return bool(count <= beams or (is_sampled and beams == 1 and not has_drafts))
