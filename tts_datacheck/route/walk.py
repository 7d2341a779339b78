"""A trainer is an ordered route of steps. Walking it marks rows and collects findings; it deletes nothing.

A crash lets the row go on, so one scan shows every fault. A fault in a dropped row stays known as an `unreached` note,
since a repair can let that row in.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.messages import Message, Omission, as_message, as_sentence, sentences
from tts_datacheck.core.results import (
    TRAIN,
    VALIDATION,
    Batching,
    Check,
    Crash,
    Finding,
    Gate,
    Severity,
    worded,
)
from tts_datacheck.measure import probes
from tts_datacheck.measure.runner import Prober
from tts_datacheck.rules import AnyRule

_LARGE_DROP = 0.1
_ROWS_WORTH_OWN_QUERY = 300_000


# When in a run a trainer stops, as templates for `Crash.when`.
AT_START = "The trainer stops with {exception} at start-up."
AT_FIRST_STEP = "The trainer stops with {exception} at the first step."
AT_FIRST_ROW = "The trainer stops with {exception} at the first row."
AT_FIRST_EPOCH_END = "The trainer stops with {exception} at the end of the first epoch."
AT_THE_BATCH = "The trainer stops with {exception} when it batches such a row."
AT_THE_ROW = "The trainer stops with {exception} when it loads such a row."


@dataclass
class Walk:
    """One list on its way through a trainer. A row is still on the way while its fate is "used"."""

    split: str | None
    file: Path | None
    rows: pl.DataFrame
    prober: Prober | None = None  # measures what a gate asks for, if that is not there yet
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    unchecked_rows: Counter[str] = field(default_factory=Counter)  # by what was not checked in them
    gaps: list[str] = field(default_factory=list)  # what was not checked, and could change the verdict
    skipped_rules: dict[str, bool] = field(default_factory=dict)  # with whether each could change the verdict
    batching: Batching | None = None
    halted: bool = False
    copies: int = 1  # how often the trainer repeats the whole list within an epoch

    def follow(self, steps: Iterable["Step"]) -> None:
        for stretch in _stretches(steps):
            if self.halted:
                return
            if isinstance(stretch, list):
                self.meet(*stretch)
            else:
                stretch(self)

    def stop(self, where: pl.Expr, fate: str) -> None:
        self.rows = self.rows.with_columns(fate=pl.when(columns.USED & where).then(pl.lit(fate)).otherwise("fate"))

    def excuse(self, picked: pl.Series) -> None:
        """Rows of which nothing more can be known. No later gate speaks of them, nor of a list that has no others."""
        self.stop(pl.lit(picked), "unused")
        self.rows = self.rows.with_columns(excused=picked)
        if (picked | ~self.rows["is_row"]).all():
            halt(self)

    def leave_unchecked(self, what: str, where: pl.Expr) -> None:
        if count := self.rows.select(where.sum()).item():
            self.unchecked_rows[what] += count

    def meet(self, *gates: Gate) -> None:
        """All are asked about the rows as they are now, so only the last may drop any."""
        questions = [gate.check.where for gate in gates if isinstance(gate.check.where, pl.Expr)]
        if self.prober:
            self.rows = self.prober.provide(self.rows, {name for item in questions for name in item.meta.root_names()})
        answers = _ask(self.rows, questions)
        for gate in gates:
            if isinstance(gate.check.where, pl.Expr):
                self._meet_answers(gate, gate.check.where, next(answers))
            elif gate.check.where:
                self.findings.append(self._finding(gate, self.rows, None))

    def _meet_answers(self, gate: Gate, question: pl.Expr, answers: pl.Series) -> None:
        check = gate.check
        # A check is null for a row if its answer turns on a value that is missing. That is no pass, and no fault.
        unknown = (check.whole or answers.has_nulls()) and self._was_skipped(question, check.whole or answers.is_null())
        if unknown:
            self.skipped_rules[check.rule] = self.skipped_rules.get(check.rule) or gate.effect != "advice"
        if not check.whole:
            self._meet_rows(gate, answers)
        elif not unknown and answers[0]:
            self.findings.append(self._finding(gate, self.rows, None))

    def _was_skipped(self, question: pl.Expr, where: pl.Series | bool) -> bool:
        """Whether a probe that fills any of the question's columns skipped one of these rows."""
        present = (name for name in self.rows.columns if name.endswith("_status"))
        statuses = probes.statuses(question.meta.root_names(), present)
        filled = (column for status in statuses if (column := self.rows[status]).count())
        return any(((column == columns.SKIPPED) & where).any() for column in filled)

    def _meet_rows(self, gate: Gate, answers: pl.Series) -> None:
        if answers.null_count() == len(answers) or not answers.any():  # most gates end here, without a query
            return
        picked = answers.fill_null(False)
        if "excused" in self.rows:
            picked &= ~self.rows["excused"]
        if not picked.any():
            return
        check = gate.check
        detail = check.excerpt if check.detail is None else check.detail
        hit = self.rows.with_columns(
            detail=pl.lit(None, pl.String) if detail is None else detail.cast(pl.String),
            badness=pl.lit(0.0) if check.badness is None else check.badness.cast(pl.Float64),
        ).filter(picked)
        reached = columns.USED if gate.effect != "advice" else pl.col("line").is_not_null()
        if (active := hit.filter(reached)).height:
            self.findings.append(self._row_finding(gate, active))
        if gate.effect == "drop":
            self.stop(pl.lit(picked), gate.fate)
        elif (hidden := hit.filter(~reached & ~self._already_reported(check.rule))).height:
            then = "The trainer does not load these now, so this will only matter if they are let in."
            self.findings.append(
                replace(self._row_finding(Gate(check, "advice", then, severity="note"), hidden), unreached=True)
            )

    def _already_reported(self, rule: str) -> pl.Expr:
        ids = [row for finding in self.findings if finding.rule == rule for row in finding.row_ids]
        return pl.col("row").is_in(ids)

    def _row_finding(self, gate: Gate, hit: pl.DataFrame) -> Finding:
        if self.split == VALIDATION and gate.effect in ("drop", "damage"):
            then = "That affects only the validation previews and scores, not what the model learns."
            if gate.effect == "drop":
                then = "The trainer validates without them."
            return replace(self._finding(Gate(gate.check, "advice", then), hit, hit), unreached=True)
        return self._finding(gate, hit, hit)

    def _finding(self, gate: Gate, subject: pl.DataFrame, hit: pl.DataFrame | None) -> Finding:
        check, file = gate.check, gate.check.file or self.file
        headline = summary = worded(check.summary, subject)
        if check.particulars:
            summary = Message("{fault}: {particulars}", fault=headline, particulars=_particulars(check, subject))
        fault = as_sentence(summary)
        lines, hits = check.lines, pl.DataFrame()
        if hit is not None:
            rows = words.count(hit.height, "row") if hit["is_row"].all() else words.count(hit.height, "line")
            fault = Message("{summary} ({rows}).", summary=summary, rows=rows)
            lines = tuple(hit["line"].filter(hit["line"] > 0))
            hits = hit.select("row", "line", "path", "detail", "badness")
            hits = hits.sort("badness", descending=True, nulls_last=True, maintain_order=True)
        severities: dict[str, Severity] = {"crash": "error", "damage": "error", "drop": "warning"}
        return Finding(
            rule=check.rule,
            effect=gate.effect,
            severity=severities.get(gate.effect, gate.severity),
            split=self.split if self.split in (TRAIN, VALIDATION) else None,
            file=words.shown(file) if file else None,
            lines=lines,
            raises=gate.raises.exception if gate.raises else None,
            message=sentences(fault, consequence(gate)),
            advice=worded(check.advice, subject),
            hits=hits,
            edits=check.edits,
            summary=summary,
            headline=headline,
            keys=check.keys,
            has_excerpts=check.detail is None and check.excerpt is not None,
        )


Step = Gate | Callable[[Walk], None]


def _stretches(steps: Iterable[Step]) -> Iterator[list[Gate] | Callable[[Walk], None]]:
    """The steps in their order, with neighbouring gates in one list as far as they see the same rows."""
    gates: list[Gate] = []
    for step in steps:
        if isinstance(step, Gate):
            gates.append(step)
        if gates and (not isinstance(step, Gate) or step.effect == "drop"):
            yield gates
            gates = []
        if not isinstance(step, Gate):
            yield step
    yield gates


def _ask(rows: pl.DataFrame, questions: list[pl.Expr]) -> Iterator[pl.Series]:
    """One query answers all, on all cores. In a very long list that would cost memory."""
    if len(questions) > 1 and 0 < rows.height < _ROWS_WORTH_OWN_QUERY:
        return iter(rows.select(item.alias(str(place)) for place, item in enumerate(questions)).get_columns())
    return (rows.select(item).to_series() for item in questions)


def walk(
    split: str | None, file: Path | None, rows: pl.DataFrame, steps: Iterable[Step], prober: Prober | None = None
) -> Walk:
    state = Walk(split, file, rows.with_columns(fate=pl.lit("used"), bucket=pl.lit(None, pl.Int32)), prober)
    state.follow(steps)
    _count_unmeasured(state)
    drops = [finding for finding in state.findings if finding.effect == "drop"]
    if sum(finding.hits.height for finding in drops) > _LARGE_DROP * rows.height:
        state.findings = [replace(item, severity="error") if item.effect == "drop" else item for item in state.findings]
    return state


def _count_unmeasured(state: Walk) -> None:
    """Whether or not a gate asked for the measurement."""
    for status in (name for name in state.rows.columns if name.endswith("_status")):
        if state.rows[status].count() and (failed := state.rows[status] == columns.FAILED).any():
            feature = f"{status.rsplit('_', 2)[0]}_path"
            paths = state.rows[feature if feature in state.rows else "audio"].filter(failed).unique(maintain_order=True)
            names = words.some(map(words.shown, paths), 3)
            state.leave_unchecked(
                Message("Files that could not be read or measured: {names}", names=names), pl.lit(failed)
            )
    if decisive := [rule for rule, decides in state.skipped_rules.items() if decides]:
        state.gaps.append(skipped_by_quick(decisive))


def skipped_by_quick(rules: Iterable[str]) -> str:
    whole = Message("What needs the samples, because of --quick: {rules}", rules=", ".join(rules))
    return Omission.of(whole, "the sound (--quick)")


def crashes(check: Check, raises: Crash, then: str = "") -> Gate:
    """The row goes on, so that one scan also shows what the crash would hide."""
    return Gate(check, "crash", then, raises)


def drops(check: Check, then: str = "The trainer leaves them out silently.", fate: str = "filtered") -> Gate:
    return Gate(check, "drop", then, fate=fate)


def damages(check: Check, then: str) -> Gate:
    return Gate(check, "damage", then)


def warns(check: Check, then: str = "") -> Gate:
    return Gate(check, "advice", then)


def notes(check: Check, then: str = "") -> Gate:
    return Gate(check, "advice", then, severity="note")


def only(where: pl.Expr | bool, check: Check) -> Check:
    """Narrow a check, where one defect has different effects on different rows."""
    if where is False or check.where is False:
        return replace(check, where=False)
    return check if where is True else replace(check, where=where if check.where is True else check.where & where)


@dataclass(frozen=True)
class Computed:
    """A step that works its gates out from the rows. It declares them too, as `explain` and `rules` walk no rows."""

    run: Callable[[Walk], None]
    declares: Iterable[Step]

    def __call__(self, state: Walk) -> None:
        self.run(state)


def may_crash(rule: AnyRule, raises: Crash, general: str = "", advice: str = "", keys: tuple[str, ...] = ()) -> Gate:
    """Declare a crash whose check cannot be built without a set's own values. The words are those for `explain`."""
    return crashes(Check(general, advice, False, general=general, keys=keys, rule=rule.name), raises)


def gates_in(steps: Iterable[Step]) -> Iterator[Gate]:
    for step in steps:
        if isinstance(step, Gate):
            yield step
        elif isinstance(step, Computed):
            yield from gates_in(step.declares)


def passes_on(error: pl.Expr, moment: str, *checks: Check, usual: Iterable[Gate] = ()) -> Step:
    """A crash with whichever exception a library raises for the row. `error` holds its name."""

    def step(state: Walk) -> None:
        for exception in state.rows.select(error.drop_nulls().unique(maintain_order=True)).to_series():
            state.follow(crashes(only(error == exception, check), Crash(exception, moment)) for check in checks)

    return Computed(step, usual)


def as_whole(where: pl.Expr, check: Check) -> Check:
    """Make a check about the set depend on its rows."""
    return replace(check, where=where, whole=True)


def stops(where: pl.Expr, fate: str = "unused") -> Step:
    """Rows that go no further, through no fault of their own or through one already reported."""
    return lambda state: state.stop(where, fate)


def halt(state: Walk) -> None:
    """The trainer cannot start, for a reason already reported, and the rest of the route would only echo it."""
    state.stop(pl.lit(True), "unused")
    state.halted = True


def unchecked(what: str, where: pl.Expr | None = None) -> Callable[[Walk], None]:
    """Unknown is not a pass: say what could not be checked."""

    def step(state: Walk) -> None:
        if where is None:
            state.not_checked.append(what)
        else:
            state.leave_unchecked(what, where)

    return step


def consequence(gate: Gate) -> str:
    if gate.raises is None:
        return gate.then
    exception = {"error": "struct.error"}.get(gate.raises.exception, gate.raises.exception)
    return sentences(Message(gate.raises.when, exception=exception), gate.then)


def _particulars(check: Check, rows: pl.DataFrame) -> str:
    """Unlike a summary, they may be another program's words, and so are not looked up in a catalogue."""
    return check.particulars if isinstance(check.particulars, str) else check.particulars(rows)


def list_unchecked(walks: Sequence[Walk]) -> Iterator[str]:
    """Each subject once, with its rows in all lists."""
    for what, count in sum((state.unchecked_rows for state in walks), Counter[str]()).items():
        yield Message("{subject} ({rows})", subject=as_message(what), rows=words.count(count, "row"))
    yield from (what for state in walks for what in state.not_checked)
