"""A whole trial run: observe, trace items to rows, judge, and leave a record for `fix`."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.messages import Joined, Message, as_message
from tts_datacheck.core.options import THIS_PLATFORM
from tts_datacheck.core.results import (
    SCHEMA_VERSION,
    TRAIN,
    Batching,
    Finding,
    Scan,
    Setting,
    Training,
    Verdict,
)
from tts_datacheck.diagnose.explain import Cause, explain
from tts_datacheck.measure.runner import SECONDS, Prober
from tts_datacheck.repair import trial_results
from tts_datacheck.repair.repairs.trial_faults import set_aside_trial_faults
from tts_datacheck.route.walk import Walk, list_unchecked, walk
from tts_datacheck.rules import findings_of
from tts_datacheck.scanning.advice import speaker_table
from tts_datacheck.trial import gates, stops
from tts_datacheck.trial.events import Seen, Withheld
from tts_datacheck.trial.invocation import Invocation
from tts_datacheck.trial.marks import Marked, mark_rows
from tts_datacheck.trial.session import observe
from tts_datacheck.trial.tables import CONFIG_SUFFIXES, read_tables
from tts_datacheck.trial.tracing import Traced, trace


@dataclass(frozen=True, kw_only=True)
class LoaderSummary:
    split: str
    list: str | None  # None if its items come from no list, as with a folder
    rows: int | None  # of that list
    items: int | None  # of its dataset, which may filter or repeat rows
    loaded: int
    steps: int | None  # of one GPU in one epoch


@dataclass(frozen=True, kw_only=True)
class Trial:
    scan: Scan  # in the form that the reports take
    loaders: tuple[LoaderSummary, ...]
    withheld: tuple[Withheld, ...]
    refused: tuple[str, ...]
    causes: tuple[Cause, ...]  # of a crash at start-up
    log: Path
    configs: tuple[Path, ...] = field(repr=False)  # those that the trainer read

    @property
    def verdict(self) -> Verdict:
        return self.scan.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.scan.findings

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA_VERSION,
            "verdict": self.verdict,
            "findings": [finding.to_json() for finding in self.findings],
            "loaders": [dict(vars(loader)) for loader in self.loaders],
            "withheld": list(map(msgspec.structs.asdict, self.withheld)),
            "refused": list(self.refused),
            "causes": [cause.to_json() for cause in self.causes],
            "not_checked": list(self.scan.not_checked),
            "log": words.shown(self.log),
        }


def run_trial(invocation: Invocation, out: Path, prober: Prober) -> Trial:
    log = out / stops.LOG
    storage.write_bytes(log, b"")  # a closed folder had better show before the work than after it
    (out / trial_results.NAME).unlink(missing_ok=True)
    began = time.time()
    seen = observe(invocation, prober.workspace)
    storage.write_bytes(log, seen.log)
    stops.refuse_if_nothing_was_seen(seen, invocation, log)
    tables = read_tables(seen.read)
    loaders = trace(seen.loaders, tables)
    found = mark_rows(seen, loaders, invocation.root)
    stops.refuse_if_files_changed([*found.rows["audio"], *(table.path for table in found.tables)], began)
    stops.refuse_if_no_row_was_checked(found.rows)
    rows = prober.audio(found.rows)
    found = replace(found, rows=rows.with_columns(seconds=SECONDS))
    causes = explain(seen.printed(0, seen.ending.output)) if seen.ending.has_failed else []
    walks = [
        walk(None, None, found.rows.clear(), stops.stop_gates(seen, causes, tables, log)),
        *gates.walk_all(found, loaders, prober.options.platform or THIS_PLATFORM),
    ]
    result = Trial(
        scan=_as_scan(invocation, loaders, walks, tuple(gates.list_gaps(invocation, seen.ending, loaders))),
        loaders=tuple(_summarise(loader, found) for loader in loaders),
        withheld=tuple(_list_withheld(seen)),
        refused=tuple(seen.refused),
        causes=tuple(causes),
        log=log,
        configs=tuple(Path(path) for path in seen.read if path.lower().endswith(CONFIG_SUFFIXES)),
    )
    storage.write_record(out / trial_results.NAME, _make_record(result, found))
    return result


def _as_scan(invocation: Invocation, loaders: Sequence[Traced], walks: Sequence[Walk], gaps: tuple[str, ...]) -> Scan:
    rows = columns.completed(pl.concat([state.rows for state in walks], how="diagonal_relaxed")).sort("row")
    training = rows.filter(split=TRAIN)
    steps = next((loader.seen.plan.steps for loader in loaders if loader.split == TRAIN), None)
    trained = 0 if steps == 0 else training.filter(columns.USED).height
    findings = sorted((finding for state in walks for finding in state.findings), key=Finding.rank)
    command, root = words.command(invocation.command), words.shown(invocation.root)
    settings = {"python": str(invocation.python), "command": command, "root": root, "gpus": invocation.gpus}
    return Scan(
        trainer="generic",
        training=Training(training.height, round(float(training["seconds"].sum()), 2), trained, None, None, steps),
        findings=tuple(map(_without_empty_details, findings)),
        not_checked=tuple(dict.fromkeys((*list_unchecked(walks), *gaps))),
        settings=tuple(Setting(name, value, "the trial run") for name, value in settings.items()),
        rows=rows,
        title=invocation.title,
        files={item.split: item.table.path for item in reversed(loaders) if item.table and item.table.path},
        batching=None if steps is None else Batching(steps),
        stock_boundaries=(),
        frame_seconds=None,
        remarks=("This is what the trainer's own loaders did in a trial run.",),
        root=invocation.root,
        speakers=speaker_table(training),
    )


def _without_empty_details(finding: Finding) -> Finding:
    hits = finding.hits
    return replace(finding, hits=hits.with_columns(pl.col("detail").replace("", None))) if hits.height else finding


def _summarise(loader: Traced, found: Marked) -> LoaderSummary:
    table = loader.table
    return LoaderSummary(
        split=loader.split,
        list=words.shown(table.path) if table and table.path else None,
        rows=int((found.rows["table"] == found.tables.index(table)).sum()) if table else None,
        items=loader.seen.plan.size,
        loaded=len(loader.seen.items),
        steps=loader.seen.plan.steps,
    )


def _list_withheld(seen: Seen) -> Iterator[Withheld]:
    """Without the caches of libraries, and without what the trainer would have made and then changed itself."""
    for change in seen.withheld:
        is_cache = not {"__pycache__", ".cache", ".config"}.isdisjoint(Path(change.path).parts)
        if not is_cache and (change.action == "create") != os.path.lexists(change.path):
            yield Withheld(change.action, words.shown(change.path))


def _make_record(result: Trial, found: Marked) -> trial_results.TrialResults:
    faults: dict[int, dict[int, trial_results.TrialRow]] = {number: {} for number in range(len(found.tables))}
    for finding in findings_of(result.findings, *set_aside_trial_faults.rules):
        if finding.hits.height and set_aside_trial_faults.is_offered(finding):
            fault = Message("In a trial run: {fault}", fault=as_message(finding.headline))
            hits = finding.hits.join(found.rows.select("row", "table", "audio", "read", "left_out"), on="row")
            for hit in hits.iter_rows(named=True):
                reason = Joined(": ", filter(None, (fault, hit["detail"])))
                files = {path: trial_results.stamp(path) for path in (hit["audio"], *(hit["read"] or ()))}
                row = trial_results.TrialRow(hit["line"], finding.rule, reason, hit["left_out"] is not None, files)
                faults[hit["table"]].setdefault(row.line, row)
    lists = [
        trial_results.TrialList(table.path, trial_results.digest(table.path), list(faults[number].values()))
        for number, table in enumerate(found.tables)
        if table.path
    ]
    return trial_results.TrialResults(lists, {str(path): trial_results.digest(path) for path in result.configs})
