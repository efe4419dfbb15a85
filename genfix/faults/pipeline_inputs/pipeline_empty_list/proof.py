from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the results for an empty list", [])
def no_inputs() -> Any:
    return toys.pipeline(toys.scripted_model())([])
