"""Puts the selected patches into transformers, and takes them out.

Interpreter start-up runs this file, so it imports nothing. It holds what start-up leaves for the engine.
"""

ON_WORDS = frozenset({"1", "true", "yes", "on", "all"})
OFF_WORDS = frozenset({"", "0", "false", "no", "off"})
# The groups, which stand for patches wherever names do. A version stays here for good, because users freeze it.
EFFECTS = ("crashes", "fields", "outputs")
VERSIONS = (
    "0.1.0",
    "0.2.0",
    "0.2.1",
    "0.2.2",
    "0.2.3",
    "0.2.4",
    "0.2.5",
    "0.2.6",
    "0.2.7",
    "0.3.0",
    "0.3.1",
    "0.3.2",
    "0.3.3",
    "0.3.4",
    "0.3.5",
    "0.3.6",
)


class AtStartUp:
    requested: str | None = None  # It is the value of GENFIX, once a start-up route has found it on.
    complaints: tuple[str, ...] = ()  # Start-up has already printed these complaints about mistyped names.
