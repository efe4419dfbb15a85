"""`Pipeline.__init__` pops `prefix` from the model's own `task_specific_params`. The patch gives it a copy."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction


def init_pipeline(stock: Stock, self: Any, /, **call: Any) -> None:
    by_task = getattr(getattr(call.get("model"), "config", None), "task_specific_params", None) or {}
    task = call.get("task", "")
    if "prefix" not in (params := by_task.get(task) or {}):
        stock(self, **call)
        return
    hit(__name__)
    by_task[task] = dict(params)
    try:
        stock(self, **call)
    finally:
        by_task[task] = params
    construction.record(__name__, self, has_acted=True)


def forward(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Only counts the hit. In stock, an earlier pipeline may have taken this one's prefix."""
    construction.hit_if_it_acted(__name__, self)
    return stock(self, *args, **kwargs)


def misses(pipeline: Any) -> bool:
    """Whether the pipeline has taken its prefix out of the task's parameters."""
    config, prefix = pipeline.model.config, vars(pipeline).get("prefix")
    params = (getattr(config, "task_specific_params", None) or {}).get(pipeline.task)
    return bool(prefix) and params is not None and "prefix" not in params and prefix != getattr(config, "prefix", None)
