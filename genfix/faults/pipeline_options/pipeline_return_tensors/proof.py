from typing import Any

from genfix.verify import toys
from genfix.verify.demonstration import demonstrates


@demonstrates("a pipeline's text with return_tensors=False", "yes!")
def text_is_returned() -> Any:
    return toys.completion("yes", "yes ! </s>", return_tensors=False)
