"""Lets an import's callback keep the plans that no import since the last pass can have changed."""

import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from genfix.engine.planning import Plan, is_importing
from genfix.engine.report import State
from genfix.support.record import Patch

Imports = dict[str, bool]  # For each module whose import has begun, whether it has ended.


def state_of_imports(names: Iterable[str], just_imported: str | None) -> Imports:
    return {name: name == just_imported or not is_importing(name) for name in names if name in sys.modules}


class Pass(NamedTuple):
    purpose: object  # The release and the selection that the plans were made for.
    imports: Imports
    plans: dict[str, Plan]

    def still_valid(
        self, patches: Mapping[str, Patch], purpose: object, imports: Imports, just_imported: str | None
    ) -> dict[str, Plan]:
        """A plan that failed is tried again, and outside an import all are."""
        if just_imported is None or purpose != self.purpose:
            return {}
        # Not every import has a callback: another thread may have begun it before the watcher was installed.
        changed = {just_imported, *(name for name, _ in imports.items() ^ self.imports.items())}
        return {
            name: plan
            for name, plan in self.plans.items()
            if plan.status.state is not State.FAILED and changed.isdisjoint(t.module for t in patches[name].targets)
        }
