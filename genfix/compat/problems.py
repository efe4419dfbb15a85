"""`genfix.problems`, as a pickled error or a warning filter names it."""

from genfix.engine.problems import GenfixWarning, PatchError

__all__ = ["GenfixWarning", "PatchError"]
