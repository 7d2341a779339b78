"""Where a set stands, and the one step that leads on. Check, Repair and Train are all drawn from this."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import polars as pl

from tts_datacheck.api.sets import View
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Finding, Fix, Scan
from tts_datacheck.report import headline, repairs, summary
from tts_datacheck.report.headline import Headline

_ONLY_CUT = "The clips are cut, and the set is still to be written."
_BEHIND = "Your latest decisions or changes are not in this set yet."


class Next(Enum):
    ANSWER = auto()  # what the repair asks
    OWN_STEP = auto()  # outside the app
    REPAIR = auto()
    NAME_TRAINER = auto()
    TRAIN = auto()


@dataclass(frozen=True, kw_only=True)
class Planned:
    """A plan or a repair, with what it rests on."""

    check: int
    digest: str
    options: FixOptions
    fix: Fix | None = None
    refusal: tuple[str, ...] = ()  # why there is none

    @property
    def name(self) -> str:
        return f"{self.check}-{self.digest}"


@dataclass(frozen=True)
class Outlook:
    view: View
    last: Planned | None = None  # of this check, though perhaps of earlier decisions

    @cached_property
    def planned(self) -> Planned | None:
        return self.last if self.last and self.last.digest == self.view.digest else None

    @property
    def plan(self) -> Fix | None:
        return self.planned.fix if self.planned else None

    @cached_property
    def cured(self) -> list[Finding]:
        """Only a plan can tell: a repair may refuse, or cure one fault of a rule and not another."""
        scan = self.view.trained_on
        offered = repairs.curable(scan)
        if not (self.last and self.last.fix):
            return offered
        left = {(item.rule, item.split) for item in self.last.fix.after.findings}
        gone = (item for item in scan.findings if (item.rule, item.split) not in left)
        return [item for item in gone if item.is_fault or item in offered]

    def only_sets_aside(self, finding: Finding) -> bool:
        """Whether the plan is rid of it by leaving its rows out."""
        return bool(finding.hits.height) and self._rows_set_aside.issuperset(finding.hits["row"])

    @cached_property
    def _rows_set_aside(self) -> set[int]:
        fix = self.last.fix if self.last and not self.view.written else None
        return set(self.view.set_aside_by(fix)) if fix else set()

    @property
    def seconds_of_speakers(self) -> list[float]:
        """That --best chooses from: what its ranking holds, or else what the headline counts."""
        fix = self.plan or self.view.written
        if fix and fix.ranking is not None and not fix.applied:  # in place, the rest has left the list
            return fix.ranking.group_by("speaker").agg(pl.sum("seconds"))["seconds"].to_list()
        scan = fix.after if fix and self.view.project.repair.best is None else self.view.checked.scan
        return list(scan.enough.good.listed_of_speakers) if scan.enough and scan.enough.good else []

    @property
    def needs_repair(self) -> bool:
        is_raw = self.view.trained_on.before_training
        return self.view.is_behind or any(item.is_fault or is_raw for item in self.cured)

    @property
    def needs_plan(self) -> bool:
        """Whether what to do next turns on what a repair would leave."""
        scan = self.view.trained_on
        is_open = repairs.curable(scan) or (self.view.is_behind and scan.verdict != "ok")
        return bool(is_open) and not self.view.checked.prepared

    @property
    def at_best(self) -> Scan | None:
        """The set once the app has done all that it can. None until that is worked out."""
        if not self.needs_repair:
            return self.view.trained_on
        return self.plan.after if self.plan else None

    @cached_property
    def next(self) -> Next:
        if self.needs_repair and self.planned and self.planned.refusal:
            return Next.ANSWER
        if self.at_best and summary.is_unusable(self.at_best):
            return Next.OWN_STEP
        if self.needs_repair:
            return Next.REPAIR
        return Next.TRAIN if summary.has_trainer(self.view.trained_on) else Next.NAME_TRAINER

    @property
    def own_steps(self) -> dict[str, list[Finding]]:
        """The faults that only the user can cure, by what to do. One that names rows is nearer to the cause."""
        faults = (item for item in self.at_best.findings if item.effect != "advice") if self.at_best else ()
        steps: dict[str, list[Finding]] = {}
        for item in sorted(faults, key=lambda item: not item.hits.height):
            steps.setdefault(item.advice, []).append(item)
        return steps

    @property
    def can_train(self) -> bool:
        """On the files as they are, even if a repair would save some rows."""
        scan = self.view.trained_on
        is_unwritten = self.view.is_behind or (scan.before_training and self.needs_repair)
        return summary.has_trainer(scan) and not (summary.is_unusable(scan) or is_unwritten)

    @property
    def verdict(self) -> str:
        """A set that lacks the user's choices has none, unless it is at fault anyway."""
        verdict = self.view.trained_on.verdict
        return "unwritten" if self.view.is_behind and (verdict == "ok" or self.view.checked.written) else verdict

    @property
    def headline(self) -> Headline:
        scan, checked = self.view.trained_on, self.view.checked
        if self.verdict != "unwritten":
            verdict = repairs.patched_sentence(scan, bool(self.view.script_edit))
            return headline.of_scan(scan, verdict, self.view.cutting)
        is_first = checked.prepared and not checked.written
        # Like the figures, these doubts are from before any decision.
        as_cut = checked.prepared.cutting if checked.prepared else None
        return replace(headline.of_scan(scan, _ONLY_CUT if is_first else _BEHIND, as_cut), tone="note")
