"""COMPATIBILITY: the names that pickles made under 0.1.0 can hold. Nothing else belongs here.

This folder is on the package's path, so `genfix.patches`, `genfix.problems` and `genfix.report` resolve to its files.
"""
