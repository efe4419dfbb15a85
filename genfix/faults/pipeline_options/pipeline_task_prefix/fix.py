"""`Pipeline.__init__` pops `prefix` from the model's own `task_specific_params`. The patch gives it a copy."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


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
