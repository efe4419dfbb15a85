from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("a completion that begins with a space", "the sky is blue")
def leading_space() -> Any:
    return toys.completion("the sky is", "is blue </s>")


@demonstrates("the new text after a prompt that ends in a space", "!a")
def trailing_space() -> Any:
    return toys.completion("yes ", "▁ ! a </s>", return_full_text=False, clean_up_tokenization_spaces=True)
