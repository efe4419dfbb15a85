from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates('a pipeline with stop_strings=["sky is"]', "yes: the sky is")
def stop_in_the_call() -> Any:
    return toys.completion("yes", "yes : the sky is blue", stop_strings=toys.stop_string("sky is")["stop_strings"])
