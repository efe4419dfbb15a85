from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates('stop_sequence="green sea"', "yes: green sky, sea")
def stop_of_two_tokens() -> Any:
    return toys.completion("yes", "yes : green sky , sea </s>", stop_sequence="green sea")


@demonstrates("EOS beside a stop_sequence", "yes!")
def eos_beside_a_stop() -> Any:
    return toys.completion("yes", "yes ! </s> no STOP", stop_sequence="STOP")
