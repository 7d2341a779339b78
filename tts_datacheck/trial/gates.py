"""What was seen, as the gates of a route, so that it is worded and weighed like a scan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.core.results import TRAIN, VALIDATION, Check, Crash, Gate
from tts_datacheck.diagnose.explain import explain
from tts_datacheck.route.walk import AT_START, Step, Walk, crashes, damages, drops, notes, unchecked, walk, warns
from tts_datacheck.rules import audio, batches, loader, splits
from tts_datacheck.trial.events import Ending, Fault
from tts_datacheck.trial.invocation import Invocation
from tts_datacheck.trial.marks import Marked
from tts_datacheck.trial.tracing import Traced

_AT_A_ROW = "The trainer stops with {exception} when it reaches one of them."
_AT_ONCE = "The trainer stops with {exception} at its first batch."
_AT_A_BATCH = "The trainer stops with {exception} at such a batch."
# RVC and its forks add silent rows on purpose.
_IS_MEANT_SILENT = pl.col("path").str.contains(r"(?i)(^|[/\\_])(mute|silence)")
_LOADERS = {TRAIN: "the training loader", VALIDATION: "the validation loader"}
_BEYOND_LIMIT = "{items} of {loader}, because of --limit"
_STOPPED_EARLY = "{items} of {loader}, as the walk had to stop early"
_UNTRACED = "Whether {loader} leaves rows out, as not all of its items could be traced to lines"
_OTHER_GPUS = "The steps on {gpus} GPUs: the sampler shares its batches among {count}"
_BLIND_SPOTS = (
    "The model and the training loop, and whatever the loader accepts silently, such as a wrong sample rate."
    " `datacheck scan` covers those"
)


def walk_all(found: Marked, loaders: Sequence[Traced], platform: str) -> Iterator[Walk]:
    loaded = found.rows.filter("was_loaded", split=TRAIN)
    nothing_loads = 1 < loaded["raised"].count() == loaded.height
    for (number, split), rows in found.rows.group_by("table", "split", maintain_order=True):
        yield walk(split, found.tables[number].path, rows, _of_rows(rows, nothing_loads))
    for traced in loaders:
        path = traced.table.path if traced.table else None
        yield walk(traced.split, path, found.rows.clear(), _of_loader(traced, platform))


def list_gaps(invocation: Invocation, ending: Ending, loaders: Sequence[Traced]) -> Iterator[str]:
    if not loaders:
        yield "The rows, as the trainer stopped before it had a loader"
    for traced in loaders:
        plan, name = traced.seen.plan, as_message(_LOADERS[traced.split])
        if (missed := plan.distinct - len(traced.seen.items)) > 0 or plan.size is None:
            items = words.count(missed, "item") if missed > 0 else Message("Any further items")
            yield Message(_BEYOND_LIMIT if invocation.limit else _STOPPED_EARLY, items=items, loader=name)
        if traced.table and not traced.is_complete:
            yield Message(_UNTRACED, loader=name)
        if traced.split == TRAIN and plan.gpus != invocation.gpus:
            yield Message(_OTHER_GPUS, gpus=invocation.gpus, count=plan.gpus)
    if ending.error and ending.error.refusal and ending.stage != "epoch":
        yield Message(
            "Any later loader. {refusal}, and the trainer stopped on that", refusal=as_message(ending.error.refusal)
        )
    yield _BLIND_SPOTS


def _of_rows(rows: pl.DataFrame, nothing_loads: bool) -> Iterator[Step]:
    yield drops(loader.never_loaded(pl.col("left_out")))
    for name in rows["exception"].drop_nulls().unique(maintain_order=True):
        is_it, raises = pl.when(pl.col("exception") == name), Crash(name, _AT_A_ROW)
        if nothing_loads:
            cause = _cause_in_the_machine(rows.filter(exception=name)["raised"].drop_nulls().head(1))
            yield crashes(loader.nothing_loads(is_it.then("raised"), cause), Crash(name, _AT_ONCE))
        else:
            yield crashes(loader.loader_raises(is_it.then("raised")), raises)
        yield crashes(loader.unbatchable(is_it.then("unbatchable")), raises)
    yield Gate(loader.loader_hangs(pl.col("hung")), "crash", "Training stands still when it reaches one of them.")
    overwrites = replace(audio.overwrites_audio(), where=pl.col("overwritten").is_not_null())
    yield Gate(overwrites, "crash", "The trial run held that back.")
    not_finite = loader.non_finite_item(pl.col("not_finite"))
    yield damages(not_finite, "One such row can turn the loss and the weights to NaN.")
    yield damages(loader.silent_item(pl.when(~_IS_MEANT_SILENT).then("silent")), "The model learns from that.")
    meant = replace(loader.silent_item(pl.when(_IS_MEANT_SILENT).then("silent")), advice="Nothing has to be done.")
    yield notes(meant, "Their names say that this is meant.")
    yield damages(loader.unscaled_item(pl.col("too_loud")), "The model learns from that.")
    yield warns(loader.loader_prints(pl.col("printed")), "The trainer goes on.")
    for refusal in rows["refused"].drop_nulls().unique(maintain_order=True):
        yield unchecked(
            Message("{refusal}, which loading needs", refusal=as_message(refusal)), pl.col("refused") == refusal
        )


def _cause_in_the_machine(errors: Iterable[str]) -> str:
    causes = (cause for error in errors for cause in explain(error) if cause.kind == "machine")
    return next((sentences(cause.summary, cause.advice) for cause in causes), "")


def _of_loader(traced: Traced, platform: str) -> Iterator[Step]:
    plan = traced.seen.plan
    of_no_row = (fault for fault in traced.seen.faults if not fault.items)
    for fault in {(fault.stage, fault.error and fault.error.name): fault for fault in of_no_row}.values():
        yield from _of_fault(fault, platform)
    if plan.steps == 0 and traced.split == TRAIN:
        why = "The training loader makes no batch of its rows" if plan.size else "The training dataset is empty"
        advice = "Add rows, or lower the batch size." if plan.size else "Check the list, and the files that it names."
        yield damages(batches.nothing_to_train(why, advice), "The trainer learns nothing.")
    elif plan.steps == 0:
        empty = splits.empty_validation(advice="Move at least one batch of rows into it.")
        empty = replace(empty, summary="The validation loader makes no batch", where=True)
        yield warns(empty, "Many trainers crash on that when they first validate, which a trial run does not reach.")


def _of_fault(fault: Fault, platform: str) -> Iterator[Step]:
    error = str(fault.error) if fault.error else Message("it does not end")
    if fault.error and fault.error.refusal:
        refusal, stage = as_message(fault.error.refusal), as_message(fault.stage)
        yield unchecked(Message("{refusal}, which the {stage} needs", refusal=refusal, stage=stage))
    elif fault.stage != "pickle":
        yield _crash((loader.sampler_fails if fault.stage == "sampler" else loader.batches_fail)(error), fault)
    elif platform != "linux":
        yield _crash(loader.unpicklable_loader(error), fault)


def _crash(check: Check, fault: Fault) -> Gate:
    if fault.error is None:
        return Gate(check, "crash", "Training stands still.")
    return crashes(check, Crash(fault.error.name, _AT_A_BATCH if fault.stage == "collate" else AT_START))
