"""`genfix.report`, as a pickled report names it."""

from genfix.engine.report import PatchStatus, Report, State

__all__ = ["PatchStatus", "Report", "State"]
