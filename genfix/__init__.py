"""Corrects text-generation bugs in Hugging Face transformers at run time.

import genfix
genfix.apply()
"""

__version__ = "0.3.6"
__all__ = [
    "Difference",
    "GenfixWarning",
    "PatchError",
    "PatchStatus",
    "Report",
    "State",
    "__version__",
    "apply",
    "compare",
    "hits",
    "patched",
    "require",
    "revert",
    "status",
]

# Interpreter start-up may run this file, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from genfix.engine.problems import GenfixWarning, PatchError
    from genfix.engine.report import PatchStatus, Report, State
    from genfix.interface import apply, hits, patched, require, revert, status
    from genfix.verify.difference import Difference, compare
else:
    # Pickles name modules of 0.1.0, such as `genfix.patches`. They are found in this folder.
    __path__.append(f"{__path__[0]}/compat")

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'genfix' has no attribute {name!r}")
        if name in ("Difference", "compare"):
            from genfix.verify import difference

            return getattr(difference, name)
        from genfix import interface
        from genfix.engine import problems, report

        return next(vars(module)[name] for module in (interface, problems, report) if name in vars(module))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
