"""A whole trial run: observe, trace items to rows, judge, and leave a record for `fix`."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.messages import Joined, Message, as_message
from tts_datacheck.core.options import THIS_PLATFORM
from tts_datacheck.core.results import TRAIN, VALIDATION, Batching, Finding, Scan, Setting, Training
from tts_datacheck.diagnose.explain import explain
from tts_datacheck.measure.runner import Prober
from tts_datacheck.repair import trial_results
from tts_datacheck.repair.repairs.trial_faults import set_aside_trial_faults
from tts_datacheck.route.walk import Walk, walk
from tts_datacheck.rules import findings_of
from tts_datacheck.scanning.advice import speaker_table
from tts_datacheck.trial import gates, stops
from tts_datacheck.trial.events import Ending, Seen, Withheld
from tts_datacheck.trial.invocation import Invocation
from tts_datacheck.trial.marks import Marked, mark_rows
from tts_datacheck.trial.result import LoaderSummary, Trial
from tts_datacheck.trial.session import observe
from tts_datacheck.trial.tables import CONFIG_SUFFIXES, read_tables
from tts_datacheck.trial.tracing import Traced, trace

_LOADERS = {TRAIN: "the training loader", VALIDATION: "the validation loader"}
_BEYOND_LIMIT = "{items} of {loader}, because of --limit"
_STOPPED_EARLY = "{items} of {loader}, as the walk had to stop early"
_UNTRACED = "Whether {loader} leaves rows out, as not all of its items could be traced to lines"
_OTHER_GPUS = "The steps on {gpus} GPUs: the sampler shares its batches among {count}"
_BLIND_SPOTS = (
    "The model and the training loop, and whatever the loader accepts silently, such as a wrong sample rate."
    " `datacheck scan` covers those"
)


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
    found = replace(found, rows=rows.with_columns(seconds=pl.coalesce("held_samples", "samples") / pl.col("rate")))
    causes = explain(seen.printed(0, seen.ending.output)) if seen.ending.has_failed else []
    walks = [
        walk(None, None, found.rows.clear(), stops.stop_gates(seen, causes, tables, log)),
        *_walks(found, loaders, prober.options.platform or THIS_PLATFORM),
    ]
    result = Trial(
        scan=_scan(invocation, loaders, walks, tuple(_not_checked(invocation, seen.ending, loaders))),
        loaders=tuple(_summary(loader, found) for loader in loaders),
        withheld=tuple(_list_withheld(seen)),
        refused=tuple(seen.refused),
        causes=tuple(causes),
        log=log,
        configs=tuple(Path(path) for path in seen.read if path.lower().endswith(CONFIG_SUFFIXES)),
    )
    storage.write_record(out / trial_results.NAME, _record(result, found))
    return result


def _walks(found: Marked, loaders: Sequence[Traced], platform: str) -> Iterator[Walk]:
    nothing_loads = gates.does_nothing_load(found.rows)
    for (number, split), rows in found.rows.group_by("table", "split", maintain_order=True):
        yield walk(split, found.tables[number].path, rows, gates.of_rows(rows, nothing_loads))
    for loader in loaders:
        path = loader.table.path if loader.table else None
        yield walk(loader.split, path, found.rows.clear(), gates.of_loader(loader, platform))


def _scan(invocation: Invocation, loaders: Sequence[Traced], walks: Sequence[Walk], gaps: tuple[str, ...]) -> Scan:
    rows = columns.completed(pl.concat([state.rows for state in walks], how="diagonal_relaxed")).sort("row")
    training = rows.filter(split=TRAIN)
    steps = next((loader.seen.plan.steps for loader in loaders if loader.split == TRAIN), None)
    trained = 0 if steps == 0 else training.filter(columns.USED).height
    findings = sorted((finding for state in walks for finding in state.findings), key=Finding.rank)
    return Scan(
        trainer="generic",
        training=Training(training.height, round(float(training["seconds"].sum()), 2), trained, None, None, steps),
        findings=tuple(map(_without_empty_details, findings)),
        not_checked=tuple(dict.fromkeys((*(item for state in walks for item in state.not_checked), *gaps))),
        settings=(
            Setting("python", str(invocation.python), "the trial run"),
            Setting("command", words.command(invocation.command), "the trial run"),
            Setting("root", words.shown(invocation.root), "the trial run"),
            Setting("gpus", invocation.gpus, "the trial run"),
        ),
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


def _not_checked(invocation: Invocation, ending: Ending, loaders: Sequence[Traced]) -> Iterator[str]:
    if not loaders:
        yield "The rows, as the trainer stopped before it had a loader"
    for loader in loaders:
        plan, name = loader.seen.plan, as_message(_LOADERS[loader.split])
        if (missed := plan.distinct - len(loader.seen.items)) > 0 or plan.size is None:
            items = words.count(missed, "item") if missed > 0 else Message("Any further items")
            yield Message(_BEYOND_LIMIT if invocation.limit else _STOPPED_EARLY, items=items, loader=name)
        if loader.table and not loader.is_complete:
            yield Message(_UNTRACED, loader=name)
        if loader.split == TRAIN and plan.gpus != invocation.gpus:
            yield Message(_OTHER_GPUS, gpus=invocation.gpus, count=plan.gpus)
    if ending.error and ending.error.refusal and ending.stage != "epoch":
        yield Message("Any later loader. {refusal}, and the trainer stopped on that", refusal=ending.error.refusal)
    yield _BLIND_SPOTS


def _summary(loader: Traced, found: Marked) -> LoaderSummary:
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


def _record(result: Trial, found: Marked) -> trial_results.TrialResults:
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
