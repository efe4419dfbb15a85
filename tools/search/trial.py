"""Runs one program on each side, and finds the patches to blame."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import zip_longest

import torch

from tools.search.foreign import Foreign
from tools.search.outcomes import Grade, NotRunnable, Recorder
from tools.search.programs import audio, batching, generation, pipelines, speech
from tools.search.verdicts import Harm, harm_in, has_regressed
from tools.search.versions import genfix_at

KINDS = {"generate": generation, "pipeline": pipelines, "speech": speech, "audio": audio, "batching": batching}


@dataclass
class Finding:
    harm: Harm | None = None
    details: str = ""
    selection: list = field(default_factory=list)
    stock_completed: bool = False
    hits: frozenset = frozenset()
    is_wrong_on_both_sides: bool = False
    lacks_a_companion: str | None = None  # It names a patch, and those without which it exposes a second fault.


class Trial:
    def __init__(self, program, patches=None, commit=None, against=None):
        self._program, self._kind = program, KINDS[program["kind"]]
        self._genfix, self._earlier = genfix_at(commit), against and genfix_at(against)
        self._patches = patches or list(self._genfix.patches)
        self._foreign = Foreign(self._kind, program["override"])
        self._commit, self._against, self._grades = commit, against, []
        self._stock = self._run(self._genfix, None)
        self._foreign.freeze_keywords()

    @cached_property
    def patched(self):
        return self._run(self._genfix, self._patches)

    @cached_property
    def earlier(self):
        return self._run(self._earlier, self._patches)

    def finding(self):
        patched = self.patched
        found = Finding(stock_completed=not self._stock[0].error, hits=patched[-1].hits, selection=self._patches)
        found.harm, found.details = self._judge(patched)
        is_self_inflicted = (self._program["override"] or [None])[0] == "calls twice"
        found.is_wrong_on_both_sides = not is_self_inflicted and all(
            self._grade(side[0]) is Grade.WRONG for side in (self._stock, patched)
        )
        if not found.harm and (part := self._part_of(found.hits)):
            harm, details = self._judge(outcomes := self._run(self._genfix, part))
            if harm is Harm.SILENCED or (harm is Harm.RAISES and outcomes[-1].is_an_error_of_stocks_own()):
                found.lacks_a_companion = self._missing_companions(part, outcomes[-1].hits, found.hits)
            elif harm and not Trial(self._program, part, self._commit)._is_stocks_own_fault(harm, outcomes):
                found.harm, found.details, found.selection = harm, details, part
        if not found.harm and not self._commit:
            self._check_the_effects(found)
        if not found.harm and self._earlier:
            found.harm, found.details = self._compare(self.earlier, patched)
        if found.harm and found.selection is self._patches and self._is_stocks_own_fault(found.harm, patched):
            found.harm = None
        return found

    def answers(self):
        """The text of the first call on each side, or None for an error, and the oracle's grade of the patched one."""
        sides = {"stock": self._stock[0], "patched": self.patched[0]}
        texts = {side: None if outcome.error else repr(self._answer_in(outcome)) for side, outcome in sides.items()}
        return {**texts, "grade": getattr(self._grade(self.patched[0]), "name", None)}

    def calls(self):
        """For each patched call: how it ends beside stock's and the oracle, which patches act, and what it costs."""

        def ending(stock, patched):
            if patched.error:
                return patched.failure()
            if stock and stock.is_identical_to(patched):
                return "as stock"
            return "ungraded" if (grade := self._grade(patched)) is None else grade.name.lower().replace("_", " ")

        return [
            {"ends": ending(stock, patched), "hits": sorted(patched.hits), **patched.total_costs()}
            for stock, patched in zip_longest(self._stock[: len(self.patched)], self.patched)
        ]

    def harm(self):
        """With all the patches on. `finding` also tries parts of them, and excuses what stock does too."""
        return self._judge(self.patched)[0]

    def blame(self, found):
        """The patch that does the same harm alone, or else the one that completes a selection that does it."""
        if found.harm is Harm.REGRESSED:
            return ", ".join(sorted(self.earlier[-1].hits - found.hits or found.hits))

        def is_harmful(only):
            if found.harm is Harm.EFFECT:
                return bool(self._broken_promise(only, self._run(self._genfix, only)))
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

    def _check_the_effects(self, found):
        """Runs the first two stages of a rollout, where one of their patches has acted."""
        patches, stages = self._genfix.patches, (("crashes",), ("crashes", "fields"))
        for effects in (stage for stage in stages if any(patches[name].effect == stage[-1] for name in found.hits)):
            part = [name for name in self._patches if patches[name].effect in effects]
            outcomes = self._run(self._genfix, part)
            if details := self._broken_promise(part, outcomes):
                found.harm, found.details, found.selection = Harm.EFFECT, details, part
                return
            if self._judge(outcomes)[0] is Harm.SILENCED:
                found.lacks_a_companion = self._missing_companions(part, outcomes[-1].hits, found.hits)

    def _broken_promise(self, selection, outcomes):
        """How a call that stock completes has changed more than the effects of this selection allow, if it has."""
        has_fields = any(self._genfix.patches[name].effect == "fields" for name in selection)
        for stock, patched in zip(self._stock, outcomes, strict=False):
            if stock.error or stock.is_identical_to(patched):
                continue
            is_alike = not patched.error and stock.random_state == patched.random_state
            if not (has_fields and is_alike and self._text_in(stock) == self._text_in(patched)):
                return f"stock:  {stock}\ngenfix: {patched}"
        return ""

    def _missing_companions(self, part, hits_of_the_part, hits):
        """The patches outside the part that the call cannot do without, apart from the declared companions."""
        acting, others = sorted(hits_of_the_part), sorted(hits.difference(part))
        declared = {other for name in acting for other in getattr(self._genfix.patches[name], "companions", ())}
        rest = ([name for name in self._patches if name != other] for other in others)
        needed = [
            other for other, only in zip(others, rest, strict=True) if self._judge(self._run(self._genfix, only))[0]
        ]
        undeclared = [name for name in needed if name not in declared]
        return f"{' + '.join(acting)} without {' + '.join(undeclared)}" if undeclared else None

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

    def _run(self, genfix, only, seed=0):
        with nullcontext() if only is None else genfix.patched(only):
            return _outcomes(self._program, self._foreign, Recorder(genfix.hits, seed))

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
            harm = harm_in(self._kind, self._program, stock, patched, self._grade, same_start=same_start)
            if harm and not (harm is Harm.WRONG and self._are_both_as_their_plain_loop(stock, patched)):
                return harm, f"stock:  {stock}\ngenfix: {patched}"
            same_start = stock.is_identical_to(patched)
        return None, ""

    def _are_both_as_their_plain_loop(self, stock, patched):
        """Stock is then wrong with no option at all. A patch that corrects a part of that changes the plain loop."""
        if self._grade(stock) is not Grade.AS_THE_PLAIN_LOOP:
            return False
        with self._genfix.patched(list(patched.hits)), torch.no_grad():
            return self._kind.grade(self._program, patched.value) is Grade.AS_THE_PLAIN_LOOP

    def _compare(self, earliers, outcomes):
        for earlier, patched in zip(earliers, outcomes, strict=False):
            if has_regressed(earlier, patched, self._grade):
                return Harm.REGRESSED, f"earlier: {earlier}\nnow:     {patched}"
        return None, ""

    def _is_stocks_own_fault(self, harm, outcomes):
        """Whether genfix only gives the program what stock gives the same call in its plainest form.

        A fault of stock then shows that a crash, an edit or a lack of scores had hidden, and no patch has caused it.
        """
        if harm is Harm.RAISES and self._stock_raises_it_with_other_draws(outcomes[-1]):
            return True
        if harm is Harm.RAISES and isinstance(outcomes[-1].error, ValueError) and self._stock_misreads_its_cache():
            return True
        if harm is Harm.COSTLIER and self._stock_leaves_a_spoilt_cache(outcomes[0]):
            return True
        if harm is Harm.UNCOUNTED and self._stock_gives_it_at_other_times(outcomes):
            return True
        style = (self._program["override"] or [None])[0]
        program = getattr(self._kind, "respelled", dict)(self._program)
        if style == "calls twice" or (style, harm) == ("edits", Harm.RAISES):
            program = {**program, "override": None}
        if program == self._program:
            return False
        plain = Trial(program, self._patches, self._commit, self._against)
        if style == "calls twice" and harm is not Harm.REGRESSED:
            # On a method with a state that is the program's fault, unless stock shows that it does no damage.
            once = Trial({**self._program, "override": None}, self._patches, self._commit)._stock
            pairs = zip(once, self._stock, strict=False)
            if any(stock.error or not one.is_identical_to(stock) for one, stock in pairs):
                return not plain.finding().harm
        if harm in (Harm.UNCOUNTED, Harm.COSTLIER, Harm.EFFECT) or plain.finding().harm:
            return False
        if style == "names its parameters" and harm is Harm.RAISES and plain._foreign.keywords - self._foreign.keywords:
            return True  # Stock itself passes that override more keywords, once it obeys the options.
        pairs = zip(plain.patched, outcomes, strict=False)
        return all(self._text_in(plainly) == self._text_in(drawn) for plainly, drawn in pairs)

    def _stock_raises_it_with_other_draws(self, outcome):
        """Where a patch corrects the random draws, they may meet a crash that stock's own avoided by chance."""
        if self._program["kind"] != "generate" or not self._program["options"].get("do_sample"):
            return False
        if type(outcome.error).__name__.startswith("Explained"):  # Stock's own error is its cause.
            outcome = replace(outcome, error=outcome.error.__cause__)
        errors = (self._run(self._genfix, None, seed)[-1] for seed in range(10, 90, 10))
        place = str(outcome).rpartition(" in ")[2]
        return any(type(other.error) is type(outcome.error) and str(other).endswith(f" in {place}") for other in errors)

    def _stock_misreads_its_cache(self):
        """For a fault that the oracle cannot show, as it is too small or in DoLa, which the oracle does not know."""
        program, stock = self._program, self._stock[0]
        if not program.get("cache") or stock.error or "scores" not in stock.value or not self.patched[0].error:
            return False
        if (program["override"] or [None])[0] == "edits":
            return False
        uncached = {**program, "cache": None}
        if "dola_layers" in program["options"]:  # It ignores this option, except in the size of a cache that it makes.
            uncached["options"] = {**program["options"], "num_return_sequences": 1}
        right, is_exact = Trial(uncached, self._patches, self._commit)._stock[0], self._kind.is_exact
        if not right.error and "dola_layers" in program["options"]:
            return not torch.allclose(right.value["scores"][0], stock.value["scores"][0], atol=1e-3, rtol=0)
        with torch.no_grad():
            return not right.error and is_exact(uncached, right.value) and not is_exact(program, stock.value)

    def _stock_leaves_a_spoilt_cache(self, patched):
        """Whether only the cache is larger, and the next turn is right on that cache but not on stock's."""
        if not self._program["cache"] or _tokens_read(patched) > _tokens_read(self._stock[0]):
            return False
        # A program has a next turn only if its options come from the call.
        program = {**self._program, "source": "call", "cache": {**self._program["cache"], "next_turn": "plain"}}
        chat = Trial(program, self._patches, self._commit)
        turns = zip(chat._stock[1:], chat.patched[1:], strict=False)
        return any(
            chat._grade(ours) is Grade.RIGHT and chat._grade(stocks) is not Grade.RIGHT for stocks, ours in turns
        )

    def _stock_gives_it_at_other_times(self, outcomes):
        """What stock gets wrong in continuous batching depends on when the loop's thread sees each request."""
        reruns = (self._run(self._genfix, None) for _ in range(30 if self._program["kind"] == "batching" else 0))
        return any(again[-1].is_identical_to(outcomes[-1]) for again in reruns)

    def _answer_in(self, outcome):
        """Without the prompt, which is the whole one on a release whose model takes no cache."""
        if self._program["kind"] != "generate":
            return self._text_in(outcome)
        return outcome.value["sequences"][:, outcome.value["written_after"].shape[1] :].tolist()

    def _text_in(self, outcome):
        if outcome.error:
            return type(outcome.error)
        return self._kind.text_in(self._program, outcome.value) if hasattr(self._kind, "text_in") else outcome


def _tokens_read(outcome):
    return sum(outcome.costs.get("tokens", ()))


def _outcomes(program, foreign, recorder):
    with foreign.on_the_other_classes():
        return recorder.run(partial(KINDS[program["kind"]].run, program, recorder, foreign))


def run_as_switched(program):
    """The outcomes with the patches that are on now. It runs neither stock nor the oracle."""
    return _outcomes(program, Foreign(KINDS[program["kind"]], program["override"]), Recorder(genfix_at(None).hits))


def run_together(programs, patches=None, commit=None, against=None):
    """The trials of those that can run. Each side is switched on once, since a switch takes as long as a call."""
    trials, patches = {}, patches or list(genfix_at(commit).patches)
    for program in programs:
        with suppress(NotRunnable):
            trials[repr(program)] = Trial(program, patches, commit, against)
    for version, side in ((commit, "patched"), (against, "earlier"))[: 2 if against else 1]:
        with genfix_at(version).patched(patches):
            for trial in trials.values():
                with suppress(NotRunnable):
                    getattr(trial, side)
    return trials


def repeat(program, **settings):
    """What a printed script calls. It exits with 1 while the harm is there."""
    trial = Trial(program, **settings)
    found = trial.finding()
    print(f"{trial.blame(found)}: {found.harm.value}\n{found.details}" if found.harm else "no harm")
    raise SystemExit(bool(found.harm))
