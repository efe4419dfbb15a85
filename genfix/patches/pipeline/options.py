"""Finds the value of a generation option that a pipeline's call of generate() will go by."""

from typing import Any


def generation_option(pipeline: Any, options: dict[str, Any], name: str) -> Any:
    """The call's own value, else that of the call's or the pipeline's config, else the model's. None is unset."""
    config = options.get("generation_config") or getattr(pipeline, "generation_config", None)
    models_config = getattr(pipeline.model, "generation_config", None)
    values = (options.get(name), getattr(config, name, None), getattr(models_config, name, None))
    return next((value for value in values if value is not None), None)
