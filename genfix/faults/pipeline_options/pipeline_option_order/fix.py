"""`Pipeline.__init__` lets its own defaults override the checkpoint, and `task_specific_params` override the caller.

After stock's constructor, the patch sets the right values on the pipeline's generation config.
"""

import copy
from collections.abc import Iterator
from typing import Any

from genfix.support.generation_config import FULL_DICT_MARK, explicit_values, is_default
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction
from genfix.support.pipelines.conflicts import names_in_conflict, task_parameters, with_init_minimum
from genfix.support.pipelines.options import copy_of_the_pipelines_config
from genfix.support.pipelines.params import options_in, with_options
from genfix.support.versions import is_before, pipeline_resolves_generation_config

# The pipeline's attribute for {option: (corrected value, stock's value)}. It is plain data, so that the pipeline
# unpickles without genfix.
_DISPLACED = "_displaced_options"
_SAMPLING_OPTIONS = ("temperature", "top_p", "top_k")


def init_pipeline(stock: Stock, self: Any, /, **call: Any) -> None:
    model: Any = call.get("model")
    if not pipeline_resolves_generation_config(self, model):
        stock(self, **call)
        return
    given = call.get("generation_config") if model.can_generate() else None
    of_constructor = {**_set_values(given), **call}
    if given is not None:
        hit(__name__)
        call.pop("generation_config")
        if not is_before("5.16"):
            call["generation_config"] = copy.deepcopy(given)  # Stock fills it in.
    stock(self, **call)
    if (config := vars(self).get("generation_config")) is None:
        return

    defaults, of_model = (
        _set_values(getattr(self, "_default_generation_config", None)),
        _set_values(model.generation_config),
    )
    of_task = task_parameters(self)
    resolved = {name: of_model[name] for name in defaults.keys() & of_model.keys() - of_task.keys()}
    contested = {*defaults, *of_task, *_set_values(given)}
    resolved |= {name: value for name, value in of_constructor.items() if name in contested and name in vars(config)}
    changes = {
        name: (value, getattr(config, name)) for name, value in resolved.items() if getattr(config, name) != value
    }
    # A temperature of 0 means greedy decoding, unless a source of the same or a higher priority sets `do_sample`.
    asks_to_sample = of_constructor if "temperature" in of_constructor else {**of_model, **of_task, **of_constructor}
    if changes.get("temperature", (1,))[0] == 0 and not asks_to_sample.get("do_sample") and config.do_sample:
        changes["do_sample"] = False, True
    for name, (value, _) in changes.items():
        hit(__name__)
        setattr(config, name, value)
    construction.record(__name__, self, has_acted=bool(changes) or given is not None)
    if changes and (given is None or not is_before("5.16")):  # Otherwise stock raises, and so has no values.
        setattr(self, _DISPLACED, changes)


def forward(stock: Stock, self: Any, /, model_inputs: Any, *args: Any, **params: Any) -> Any:
    """Goes back to stock's value for any corrected option that conflicts with this call."""
    construction.hit_if_it_acted(__name__, self)
    changes = vars(self).get(_DISPLACED)
    if not changes or "generation_config" in (options := options_in(self, params)):
        return stock(self, model_inputs, *args, **params)
    still_set = (name for name, (value, _) in changes.items() if getattr(self.generation_config, name, None) == value)
    may_revert, call_options = set(still_set) - options.keys(), with_init_minimum(self, options)

    def conflicting_names() -> Iterator[str]:
        # The checkpoint's greedy decoding would leave the call's own sampling options without effect.
        is_the_checkpoints = "do_sample" not in task_parameters(self)  # Otherwise the value is the constructor's.
        if is_the_checkpoints and not self.generation_config.do_sample and any(map(options.get, _SAMPLING_OPTIONS)):
            yield "do_sample"
        yield from names_in_conflict(self, model_inputs, options, call_options)

    restored: dict[str, Any] = {}
    while name := next(filter(may_revert.__contains__, conflicting_names()), None):
        may_revert.remove(name)
        restored[name] = changes[name][1]
        options = {**options, **restored}
    # In the config, None lets generate() fall back on the checkpoint, as on stock. As an argument it would not.
    arguments = {name: value for name, value in restored.items() if value is not None}
    if "temperature" in restored:  # From 4.57, the config's 0 would end the sampling.
        arguments.setdefault("do_sample", True)
    # 5.x validates the config before it reads the arguments, and the config alone may hold both sides of a conflict.
    is_validated_alone = (self.generation_config.num_return_sequences or 1) > 1 and not is_before("5.0")
    in_config = {name: changes[name][1] for name in changes.keys() & options.keys()}
    if is_validated_alone and "num_beams" in options and "do_sample" in may_revert:
        # Greedy candidates are valid only with the call's beams, so the corrected value must be an argument too.
        corrected, stocks = changes["do_sample"]
        arguments["do_sample"], in_config["do_sample"] = corrected, stocks
    if None in restored.values() or (in_config and is_validated_alone):
        arguments["generation_config"] = config = copy_of_the_pipelines_config(self)
        vars(config).update(in_config)
    return stock(self, model_inputs, *args, **(with_options(self, params, **arguments) if arguments else params))


def misses(pipeline: Any) -> bool:
    resolves = pipeline_resolves_generation_config(pipeline, pipeline.model) and vars(pipeline).get("generation_config")
    return bool(resolves) and construction.was_made_without(__name__, pipeline)


def _set_values(config: Any) -> dict[str, Any]:
    if config is None:
        return {}
    values = {name: value for name, value in vars(config).items() if value is not None and not is_default(name, value)}
    return {
        name: value
        for name, value in {**values, **explicit_values(config)}.items()
        if not name.startswith("_") and name != FULL_DICT_MARK
    }
