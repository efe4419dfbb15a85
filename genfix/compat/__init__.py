"""COMPATIBILITY: the names that pickles of earlier releases can hold. Nothing else belongs here.

This folder is on the path of `genfix`, so 0.1.0's `genfix.patches`, `genfix.problems` and `genfix.report` resolve to
its files. `subjects/` is on the path of `genfix.faults`, and has the subjects of 0.2.0 that were renamed.
"""

import sys


def stand_in_for(module_name: str, *submodules: str) -> None:
    """Makes a module answer for these submodules too, so that pickle finds their classes in it."""
    for submodule in submodules:
        parts = submodule.split(".")
        for count in range(1, len(parts) + 1):
            sys.modules[".".join([module_name, *parts[:count]])] = sys.modules[module_name]
