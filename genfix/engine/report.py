"""What `apply`, `revert` and `status` return."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from genfix.engine.selection import normalize


class State(str, Enum):
    APPLIED = "applied"
    PENDING = "pending"
    OFF = "off"
    NOT_NEEDED = "not-needed"
    NOT_COVERED = "not-covered"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class PatchStatus:
    """The state of one patch, and one sentence that says why."""

    state: State
    reason: str


class Report(Mapping[str, PatchStatus]):
    """A read-only snapshot: every patch name, in catalogue order, with its status."""

    __slots__ = ("_statuses",)

    def __init__(self, statuses: Mapping[str, PatchStatus]) -> None:
        self._statuses = dict(statuses)

    def __getitem__(self, name: str) -> PatchStatus:
        return self._statuses.get(name) or self._statuses[normalize(name) if isinstance(name, str) else name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._statuses)

    def __len__(self) -> int:
        return len(self._statuses)

    def as_dict(self) -> dict[str, dict[str, str]]:
        """Plain strings, ready for JSON."""
        return {name: {"state": status.state.value, "reason": status.reason} for name, status in self.items()}

    def __repr__(self) -> str:
        rows = [("patch", "state", "reason"), *((name, str(s.state), s.reason) for name, s in self.items())]
        name_width, state_width = (max(len(row[column]) for row in rows) for column in (0, 1))
        return "\n".join(f"{name:{name_width}}  {state:{state_width}}  {reason}" for name, state, reason in rows)


def broken(statuses: Mapping[str, PatchStatus]) -> dict[str, PatchStatus]:
    """The patches that were asked for and could not go in."""
    return {name: s for name, s in statuses.items() if s.state in (State.UNSUPPORTED, State.FAILED)}
