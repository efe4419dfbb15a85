"""The constructor starts from the pipeline's defaults, and applies the task's parameters last (upstream report 47752).

The trigger is an option that two sources give differently. Upstream mended it in 5.20.0.
"""

import copy
from typing import Any

from genfix.faults.generation.chosen_values import WHOLE_DUMP, is_default, noted_values
from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.ownership import Stock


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
    of_task = (getattr(model.config, "task_specific_params", None) or {}).get(self.task) or {}
    right = {name: of_model[name] for name in defaults.keys() & of_model.keys() - of_task.keys()}
    contested = {*defaults, *of_task, *_given_in(given)}
    right |= {name: value for name, value in of_constructor.items() if name in contested and name in vars(config)}
    for name, value in right.items():
        if getattr(config, name) != value:
            hit(__name__)
            setattr(config, name, value)


def _given_in(config: Any) -> dict[str, Any]:
    if config is None:
        return {}
    values = {name: value for name, value in vars(config).items() if value is not None and not is_default(name, value)}
    return {
        name: value
        for name, value in {**values, **noted_values(config)}.items()
        if not name.startswith("_") and name != WHOLE_DUMP
    }
