from genfix import toys
from genfix.toys.demonstration import demonstrates

_CODE = "one:\n    two\n    three"


@demonstrates("streamed lines with indentation", _CODE)
def indented_lines() -> str:
    return toys.streamed(_CODE)


@demonstrates("a skipped special token after the newline", "one\n two")
def skipped_token() -> str:
    return toys.streamed("one\n<s> two", skip_special_tokens=True)
