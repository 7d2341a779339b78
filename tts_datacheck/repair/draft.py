"""The set as it is being repaired. Every change goes through here, so that each is logged and judged anew."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions
from tts_datacheck.core.results import TRAIN, Action, Change, Edit, Finding, Origin, Scan, named_by
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.base import Context, Naming
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project.decisions import Decision, Patch
from tts_datacheck.project.matching import Decided
from tts_datacheck.repair import trial_results
from tts_datacheck.repair.output import Output, StagedClip
from tts_datacheck.rules import AnyRule, findings_of
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Setup, Split

_UNDO_FIRST = "Before that, `datacheck undo` puts them back into your list."
_ASIDE = {
    "row": pl.Int32,
    "id": pl.Int32,
    "origin": pl.String,
    "line": pl.Int32,
    "rule": pl.String,
    "reason": pl.String,
    "raw": pl.String,
}


@dataclass(kw_only=True)
class Draft:
    """Besides the usual columns, rows have `origin` (the list they came from) and the flags in `begin`."""

    dataset: Dataset
    before: Scan
    output: Output  # only to ask where a copy may go
    staging: Path | None  # None if clips are to be measured, and not kept
    keys: pl.DataFrame  # what the user's own rows are known by
    decided: Decided
    prober: Prober
    options: FixOptions
    files: dict[str, str]  # each input list, as users see its path
    editable: tuple[str, ...]  # the parts that a repair can rewrite
    edits: dict[tuple[str, ...], tuple[Edit, str]] = field(default_factory=dict)
    cuts: dict[int, Decision] = field(default_factory=dict)  # still to be made, by the rows' ids
    found_late: list[Patch] = field(default_factory=list)  # they move decisions from copies to the user's own rows
    changes: list[Change] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # good to know, with nothing to do
    on_inference: tuple[str, ...] = ()  # how to make the trained model speak
    aside: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_ASIDE))
    speaker_map: dict[str, int] = field(default_factory=dict)
    boundaries: tuple[int, ...] | None = None
    chosen: tuple[int, ...] | None = None  # the boundaries that --rebucket settled on
    supposed: Edit | None = None  # judged as if it were made, and never written
    clips: dict[str, StagedClip] = field(default_factory=dict)  # by their places under --out
    records: dict[str, bytes] = field(default_factory=dict)  # for later builds, by their names under --out
    origins: pl.DataFrame | None = (
        None  # in a conversion: the file, line, path and text of the user's own row, by its id
    )
    source: Scan | None = None  # of the user's own files, whose rows these ids are of
    ranking: pl.DataFrame | None = None  # as in `Fix`
    faults_before_best: set[str] = field(default_factory=set)  # their rules
    faults_without_rivals: set[str] = field(default_factory=set)  # those that came when rival texts were set aside
    relinked: set[int] = field(default_factory=set)  # the ids of rows that have another clip than they named
    was_converted: bool = False  # so a correction may have been made for another trainer
    failed_conversions: int = 0
    refused: bool = False
    _judged: Prediction | None = None

    @classmethod
    def begin(
        cls,
        dataset: Dataset,
        before: Prediction,
        prober: Prober,
        options: FixOptions,
        output: Output,
        staging: Path | None,
        keys: pl.DataFrame,
        decided: Decided,
        origins: pl.DataFrame | None,
    ) -> "Draft":
        setup = before.setup
        rows = dataset.rows.with_columns(
            origin="split",
            kept=False,  # the user marked it to keep
            invalidated=False,  # its sound was changed, so its features must be made again
            is_piece=False,  # its text is no longer that of its whole original
            piece=pl.lit(None, pl.String),  # which one, if its original gave several or took in another
            path_in_place=pl.lit(None, pl.String),  # set if only its original's place will do for a copy
        )
        files = {part.name: words.shown(part.path) for part in setup.splits if part.path}
        editable = tuple(split.name for split in setup.splits if split.is_editable)
        return cls(
            dataset=replace(dataset, rows=rows),
            before=before.scan,
            output=output,
            staging=staging,
            keys=keys,
            decided=decided,
            prober=prober,
            options=options,
            files=files,
            editable=editable,
            origins=origins,
        )

    @property
    def out(self) -> Path:
        """--out itself, which the builds of all its sets share."""
        return absolute(self.prober.options.out or DEFAULT_OUT)

    @property
    def is_fork(self) -> bool:
        """Its config and its columns are then left alone."""
        return bool(self.before.fork_signs)

    @cached_property
    def is_assumed(self) -> bool:
        """The trainer is a guess, or stands in for a fork whose own loader has been run over this list."""
        found = self.dataset.found
        is_tried = self.is_fork and trial_results.covers(self.out, self.before.files.get(TRAIN))
        return found.is_assumed or (is_tried and not found.context.options.trainer)

    @property
    def rows(self) -> pl.DataFrame:
        return self.dataset.rows

    @rows.setter
    def rows(self, rows: pl.DataFrame) -> None:
        self.dataset, self._judged = replace(self.dataset, rows=rows), None

    @property
    def context(self) -> Context:
        """As the trainer will find things once the repair is written."""
        context = self.dataset.found.context
        edits = [*(edit for edit, _ in self.edits.values()), *filter(None, [self.supposed])]
        config = replace(context.config, flaws=()).edited(edits) if context.config else None
        boundaries, trainer = self.boundaries or context.options.boundaries, self.name_trainer()
        given = context.options.settings
        settings = {**given, **{edit.name: edit.value for edit in edits if edit.name in given or self.is_flag(edit)}}
        options = replace(context.options, boundaries=boundaries, trainer=trainer, settings=settings)
        options = replace(options, batch_size=self.batch_size_flag)
        destination = None if self.options.apply and not self.refused else self.output.folder
        return replace(context, config=config, options=options, patched=True, destination=destination)

    @property
    def batch_size_flag(self) -> int | None:
        """--batch-size, unless an edit has put a better one in its place."""
        flag = self.dataset.found.context.options.batch_size
        given = {item.name for item in self.before.settings if item.origin is Origin.BATCH_SIZE_FLAG}
        return None if any(edit.name in given and edit.value != flag for edit, _ in self.edits.values()) else flag

    def name_trainer(self) -> str | None:
        """For --trainer. An experiment that was named alone is checked for all its stages, and so is its repair."""
        found, asked = self.dataset.found, self.dataset.found.context.options
        is_experiment = self.dataset.loaded_with[1].training.format.naming is Naming.KEY and asked.config is None
        return asked.trainer if is_experiment else found.trainer.name

    def is_flag(self, edit: Edit) -> bool:
        """Whether it goes into the training command, and not into a config."""
        found = self.dataset.found
        if edit.name in (*found.trainer.only_flags, *self.dataset.loaded_with[1].launch.step_settings):
            return True
        return found.trainer.takes_flags and (not found.context.config or edit.name in found.context.options.settings)

    def judge(self, with_advice: bool = False) -> Prediction:
        if self._judged is None or with_advice:
            dataset = replace(self.dataset, found=replace(self.dataset.found, context=self.context))
            self._judged = pipeline.judge(dataset, self.prober, with_advice)
        return self._judged

    @property
    def setup(self) -> Setup:
        return self.judge().setup

    @property
    def lists(self) -> list[Split]:
        """Those that the repair writes."""
        return [split for split in self.setup.splits if split.output and split.name in self.editable]

    def trusted(self, with_advice: bool = False) -> list[Finding]:
        """The findings that a repair may act on. A fork stays one, even if the draft no longer shows its signs."""
        scan = self.judge(with_advice).scan
        findings = [item for item in scan.findings if not item.unconfirmed]
        if set(self.before.fork_signs) <= set(scan.fork_signs):
            return findings
        sure = {item.rule for item in self.before.findings if not item.unconfirmed}
        return [item for item in findings if item.rule in sure]

    def findings(self, *rules: AnyRule) -> list[Finding]:
        return findings_of(self.trusted(), *rules)

    def picked(self, findings: Iterable[Finding]) -> pl.Expr:
        """The rows of these findings, in the lists that can be rewritten."""
        return named_by(findings) & pl.col("split").is_in(self.editable)

    def edit(self, edit: Edit, reason: str) -> None:
        if (self.dataset.found.context.config or self.is_flag(edit)) and not self.is_fork:
            self.edits[edit.key], self._judged = (edit, reason), None

    def suppose(self, edit: Edit | None) -> None:
        self.supposed, self._judged = edit, None

    def refuse(self, reason: str) -> None:
        """The user's files then stay as they are, even with --apply."""
        self.refused, self._judged = True, None
        self.todo.insert(0, reason)

    def use_boundaries(self, boundaries: tuple[int, ...] | None) -> None:
        self.boundaries, self._judged = boundaries, None

    def log(
        self,
        rows: pl.DataFrame,
        action: Action,
        reason: str | pl.Expr,
        before: pl.Expr | None = None,
        after: pl.Expr | None = None,
    ) -> None:
        values = (
            pl.lit(value, pl.String) if not isinstance(value, pl.Expr) else value for value in (reason, before, after)
        )
        table = rows.select("id", "origin", "line", *(value.alias(str(index)) for index, value in enumerate(values)))
        self.changes += [
            Change(action, why, file, line, old, new, row_id)
            for row_id, file, line, why, old, new in self.in_users_list(table).rows()
        ]

    def in_users_list(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the user's own `file` for `origin`. In a conversion, `line` and `raw` are then that file's too."""
        named = rows.with_columns(pl.col("origin").replace_strict(self.files, default=None, return_dtype=pl.String))
        named = named.rename({"origin": "file"})
        if self.origins is None:
            return named
        return named.update(self.origins.drop("path"), on="id", include_nulls=True)

    def listed_path(self) -> pl.Expr:
        """As the user wrote it, where a row's `path` may by now be that of a copy."""
        own = self.before.rows.unique("id") if self.origins is None else self.origins
        return pl.col("id").replace_strict(own["id"], own["path"], default=pl.col("path"), return_dtype=pl.String)

    def change(self, column: str, value: pl.Expr, action: Action, reason: str | pl.Expr) -> None:
        """Set a column of the rows that can be rewritten. A null `value` leaves a row alone."""
        why = pl.lit(reason, pl.String) if isinstance(reason, str) else reason
        rows = self.rows.with_columns(new=pl.when(pl.col("split").is_in(self.editable)).then(value), why=why)
        changed = rows.filter(pl.col("new").is_not_null() & pl.col("new").ne_missing(pl.col(column)))
        if changed.height:
            self.log(changed, action, pl.col("why"), pl.col(column), pl.col("new"))
            self.rows = rows.with_columns(pl.coalesce("new", column).alias(column)).drop("new", "why")

    def set_aside(self, where: pl.Expr, rule: str, reason: str | pl.Expr) -> int:
        why = pl.lit(reason) if isinstance(reason, str) else reason
        picked = self.rows.select((where & pl.col("split").is_in(self.editable)).fill_null(False)).to_series()
        leaving = self.rows.filter(picked).with_columns(rule=pl.lit(rule), reason=why)
        if leaving.height:
            self.log(leaving, Action.SET_ASIDE, pl.col("reason"), self.listed_path())
            self.aside = pl.concat([self.aside, leaving.select(*_ASIDE)])
            self.rows = self.rows.filter(~picked)
        return leaving.height

    def say_how_to_bring_back(self, count: int, rule: str, advice: str) -> None:
        rows, advice = words.count(count, "row"), as_message(advice)
        cure = Message("To bring back {rows} ({rule}): {advice}", rows=rows, rule=rule, advice=advice)
        self.notes.append(self.once_they_are_back(cure))

    def once_they_are_back(self, advice: str) -> str:
        """For advice on rows that are set aside, which --apply takes out of the user's list."""
        return sentences(advice, _UNDO_FIRST) if self.options.apply else advice

    def watch(self, clips: Iterable[str]) -> None:
        """Before they are copied. A new take that is saved meanwhile stops the repair."""
        for path in clips:
            self.dataset.found.context.files.watch(Path(path))

    def snapshot(self) -> "Draft":
        return replace(
            self, edits=dict(self.edits), changes=list(self.changes), todo=list(self.todo), notes=list(self.notes)
        )

    def restore(self, snapshot: "Draft") -> None:
        vars(self).update(vars(snapshot))
