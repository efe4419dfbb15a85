"""`genfix.faults.generation`, as pickles of 0.2.0 name it."""

from genfix.compat import stand_in_for
from genfix.faults.stop_strings.stop_strings_no_eos.fix import _NoEos

__all__ = ["_NoEos"]
stand_in_for(__name__, "stop_strings_no_eos.fix")
