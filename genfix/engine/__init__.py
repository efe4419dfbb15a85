"""Puts the selected patches into transformers, and takes them out.

Interpreter start-up runs this file, so it imports nothing. It holds what start-up leaves for the engine.
"""

ON_WORDS = frozenset({"1", "true", "yes", "on", "all"})
OFF_WORDS = frozenset({"", "0", "false", "no", "off"})


class AtStartUp:
    requested: str | None = None  # the value of GENFIX, once a route has found it on
    complaints: tuple[str, ...] = ()  # the mistyped names that standard error has been told of
