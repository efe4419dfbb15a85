"""Runs one program on each side, and finds the patches to blame."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

import torch

from tools.search.foreign import Foreign
from tools.search.outcomes import Grade, Recorder
from tools.search.programs import audio, generation, pipelines, speech
from tools.search.verdicts import Harm, harm_in, has_regressed
from tools.search.versions import genfix_at

KINDS = {"generate": generation, "pipeline": pipelines, "speech": speech, "audio": audio}


@dataclass
class Finding:
    harm: Harm | None = None
    details: str = ""
    selection: list = field(default_factory=list)
    stock_completed: bool = False
    hits: frozenset = frozenset()
    is_wrong_on_both_sides: bool = False
    lacks_a_companion: str | None = None  # the patch that, without the others, ends a crash before a second fault


class Trial:
    def __init__(self, program, patches=None, commit=None, against=None):
        self._program, self._kind = program, KINDS[program["kind"]]
        self._genfix, self._earlier = genfix_at(commit), against and genfix_at(against)
        self._patches = patches or list(self._genfix.patches)
        self._foreign = Foreign(self._kind, program["override"])
        self._commit, self._grades = commit, []
        self._stock = self._run(self._genfix, None)
        self._foreign.freeze_keywords()

    def finding(self):
        patched = self._run(self._genfix, self._patches)
        found = Finding(stock_completed=not self._stock[0].error, hits=patched[-1].hits, selection=self._patches)
        found.harm, found.details = self._judge(patched)
        found.is_wrong_on_both_sides = all(self._grade(side[0]) is Grade.WRONG for side in (self._stock, patched))
        if not found.harm and (part := self._part_of(found.hits)):
            harm, details = self._judge(self._run(self._genfix, part))
            if harm is Harm.SILENCED:
                found.lacks_a_companion = min(found.hits.intersection(part), default=part[0])
            elif harm:
                found.harm, found.details, found.selection = harm, details, part
        if not found.harm and self._earlier:
            found.harm, found.details = self._compare(self._run(self._earlier, self._patches), patched)
        if found.harm and self._is_the_overrides_doing(found.harm):
            found.harm = None
        return found

    def blame(self, found):
        """The patch that does the same harm alone, or else the one that completes a selection that does it."""
        if found.harm is Harm.REGRESSED:
            return ", ".join(sorted(self._run(self._earlier, self._patches)[-1].hits - found.hits or found.hits))

        def is_harmful(only):
            return self._judge(self._run(self._genfix, only))[0] is found.harm

        names = sorted(found.selection, key=lambda name: name in found.hits)
        alone = [name for name in names if name in found.hits and is_harmful([name])]
        if len(alone) == 1:
            return alone[0]
        harmless, harmful = 0, len(names)
        while harmful - harmless > 1:
            middle = (harmless + harmful) // 2
            harmless, harmful = (harmless, middle) if is_harmful(names[:middle]) else (middle, harmful)
        return names[harmless]

    def _part_of(self, hits):
        """The program's second selection. Its lone patch is one that counted a hit, as the others would do nothing."""
        way, index = self._program["selection"]
        if way == "all" or not hits:
            return []
        if way == "those without a hit":
            return [name for name in self._patches if name not in hits]
        chosen, patches = sorted(hits)[index % len(hits)], self._genfix.patches
        if way == "one":
            return [chosen]
        return [name for name in self._patches if patches[name].subject == patches[chosen].subject]

    def _run(self, genfix, only):
        foreign = self._foreign
        with nullcontext() if only is None else genfix.patched(only), foreign.on_the_other_classes():
            recorder = Recorder(genfix.hits)
            return recorder.run(partial(self._kind.run, self._program, recorder, foreign))

    def _grade(self, outcome):
        override = self._program["override"]
        if outcome.error or (override and override[0] == "edits"):
            return None
        for seen, grade in self._grades:
            if seen.is_identical_to(outcome):
                return grade
        with torch.no_grad():
            self._grades.append((outcome, self._kind.grade(self._program, outcome.value)))
        return self._grades[-1][1]

    def _judge(self, outcomes):
        same_start = True
        for stock, patched in zip(self._stock, outcomes, strict=False):
            if harm := harm_in(self._kind, self._program, stock, patched, self._grade, same_start=same_start):
                return harm, f"stock:  {stock}\ngenfix: {patched}"
            same_start = stock.is_identical_to(patched)
        return None, ""

    def _compare(self, earliers, outcomes):
        for earlier, patched in zip(earliers, outcomes, strict=False):
            if has_regressed(earlier, patched, self._grade):
                return Harm.REGRESSED, f"earlier: {earlier}\nnow:     {patched}"
        return None, ""

    def _is_the_overrides_doing(self, harm):
        style = (self._program["override"] or [None])[0]
        if style != "calls twice" and (style, harm) != ("edits", Harm.RAISES):
            return False
        plain = Trial({**self._program, "override": None}, self._patches, self._commit)
        if style == "calls twice":  # On a method with a state, that is a fault of the program.
            return not all(one.is_identical_to(other) for one, other in zip(plain._stock, self._stock, strict=False))
        # An edit hides from the oracle that stock's result is wrong, and that the error is therefore in order.
        outcomes = plain._run(self._genfix, self._patches)
        return bool(outcomes[-1].error) and not plain._judge(outcomes)[0]


def repeat(program, **settings):
    """What a printed script calls. It exits with 1 while the harm is there."""
    trial = Trial(program, **settings)
    found = trial.finding()
    print(f"{trial.blame(found)}: {found.harm.value}\n{found.details}" if found.harm else "no harm")
    raise SystemExit(bool(found.harm))
