from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("a pipeline's text with return_tensors=False", "yes!")
def text_is_returned() -> Any:
    return toys.completion("yes", "yes ! </s>", return_tensors=False)
