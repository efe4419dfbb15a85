"""The constructor starts from the pipeline's defaults, and applies the task's parameters last (upstream report 47752).

The trigger is an option that two sources give differently. Upstream mended it in 5.20.0.
"""

import copy
from collections.abc import Iterator
from typing import Any

from genfix.faults.generation.chosen_values import WHOLE_DUMP, is_default, noted_values
from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import options_in, with_options
from genfix.faults.pipeline.conflicts import names_in_conflict, task_parameters, with_standing_minimum

# By option, the patch's value and the one that stock has. It is plain data, so that the pickle needs no genfix.
_DISPLACED = "_displaced_options"
_SAMPLING_OPTIONS = ("temperature", "top_p", "top_k")


def init_pipeline(stock: Stock, self: Any, /, **call: Any) -> None:
    model: Any = call.get("model")
    if not getattr(self, "_pipeline_calls_generate", False) or not hasattr(model, "_prepare_generation_config"):
        stock(self, **call)
        return
    given = call.get("generation_config") if model.can_generate() else None
    of_constructor = {**_given_in(given), **call}
    if given is not None:
        hit(__name__)
        call.pop("generation_config")
        if not is_before("5.16"):
            call["generation_config"] = copy.deepcopy(given)  # Stock fills it in.
    stock(self, **call)
    if (config := vars(self).get("generation_config")) is None:
        return

    defaults, of_model = (
        _given_in(getattr(self, "_default_generation_config", None)),
        _given_in(model.generation_config),
    )
    of_task = task_parameters(self)
    right = {name: of_model[name] for name in defaults.keys() & of_model.keys() - of_task.keys()}
    contested = {*defaults, *of_task, *_given_in(given)}
    right |= {name: value for name, value in of_constructor.items() if name in contested and name in vars(config)}
    changes = {name: (value, getattr(config, name)) for name, value in right.items() if getattr(config, name) != value}
    # A temperature of 0 means greedy decoding, unless sampling was asked for with as much authority.
    asks_to_sample = of_constructor if "temperature" in of_constructor else {**of_model, **of_task, **of_constructor}
    if changes.get("temperature", (1,))[0] == 0 and not asks_to_sample.get("do_sample") and config.do_sample:
        changes["do_sample"] = False, True
    for name, (value, _) in changes.items():
        hit(__name__)
        setattr(config, name, value)
    if changes and (given is None or not is_before("5.16")):  # Otherwise stock raises, and so has no values.
        setattr(self, _DISPLACED, changes)


def forward(stock: Stock, self: Any, /, model_inputs: Any, *args: Any, **params: Any) -> Any:
    """Where a value that the patch brought in does not go with this call, stock's takes its place again."""
    changes = vars(self).get(_DISPLACED)
    if not changes or "generation_config" in (options := options_in(self, params)):
        return stock(self, model_inputs, *args, **params)
    in_force = (name for name, (value, _) in changes.items() if getattr(self.generation_config, name, None) == value)
    yielding, written = set(in_force) - options.keys(), with_standing_minimum(self, options)

    def unfit() -> Iterator[str]:
        # The checkpoint's greedy decoding would leave the call's own sampling options without effect.
        is_the_checkpoints = "do_sample" not in task_parameters(self)  # The constructor's displaces only the task's.
        if is_the_checkpoints and not self.generation_config.do_sample and any(map(options.get, _SAMPLING_OPTIONS)):
            yield "do_sample"
        yield from names_in_conflict(self, model_inputs, options, written)

    while name := next(filter(yielding.__contains__, unfit()), None):
        yielding.remove(name)
        sampling = {"do_sample": True} if name == "temperature" else {}  # From 4.57, the config's 0 would end it.
        params = with_options(self, params, **{name: changes[name][1]}, **sampling)
        options = options_in(self, params)
    restored = {name: changes[name][1] for name in changes.keys() & options.keys() - written.keys()}
    # 5.x validates the config before it reads the arguments, and the config alone may hold both sides of a conflict.
    if restored and (self.generation_config.num_return_sequences or 1) > 1 and not is_before("5.0"):
        config = copy.copy(self.generation_config)
        vars(config).update(restored)
        params = with_options(self, params, generation_config=config)
    return stock(self, model_inputs, *args, **params)


def _given_in(config: Any) -> dict[str, Any]:
    if config is None:
        return {}
    values = {name: value for name, value in vars(config).items() if value is not None and not is_default(name, value)}
    return {
        name: value
        for name, value in {**values, **noted_values(config)}.items()
        if not name.startswith("_") and name != WHOLE_DUMP
    }
