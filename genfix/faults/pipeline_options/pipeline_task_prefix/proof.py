from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the prefix in a model's config, after a pipeline was made", "the sky")
def prefix_stays() -> Any:
    model = toys.scripted_model()
    model.config.task_specific_params = {"text-generation": {"prefix": "the sky"}}
    toys.pipeline(model)
    return model.config.task_specific_params["text-generation"].get("prefix")
