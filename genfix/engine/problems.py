"""How genfix tells its user that something is wrong."""

import logging
import warnings

logger = logging.getLogger("genfix")
logger.addHandler(logging.NullHandler())

_warned: set[str] = set()


class PatchError(RuntimeError):
    """`apply(strict=True)` or `require()` could not vouch for every selected patch, and changed nothing."""


class GenfixWarning(UserWarning):
    """A patch could not go in, or the transformers release is untested."""


class UsageError(Exception):
    """The command line, or a file that it names, is at fault. The message says how."""


def warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        logger.warning(message)
        warnings.warn(message, GenfixWarning, stacklevel=5)


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
