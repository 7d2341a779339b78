"""What every repair that makes clips does: has the workers write them, and puts them into the draft's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Action
from tts_datacheck.measure.runner import compare_with_header
from tts_datacheck.repair.cleanable import cleaning_for
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.earlier_clips import EarlierClips
from tts_datacheck.repair.jobs import ClipJob, ClipResult, NewClip, WrittenClip
from tts_datacheck.repair.output import StagedClip
from tts_datacheck.repair.planned_clips import PlannedClips

if TYPE_CHECKING:
    from tts_datacheck.audio.transforms import Transform

_SILENCE_WORTH_TRIMMING = 0.2


def choose_transforms(options: FixOptions) -> dict["Transform", pl.Expr]:
    """Those that the user asked for, in the order in which they run, each with the rows that it may change."""
    from tts_datacheck.audio import transforms
    from tts_datacheck.repair.trimming import trim

    chosen: dict[Transform, pl.Expr] = {}
    if options.trim_silence:
        chosen[trim] = pl.max_horizontal("leading_silence", "trailing_silence") > _SILENCE_WORTH_TRIMMING
    if (lufs := options.normalize_loudness) is not None:
        chosen[partial(transforms.normalize, lufs=float(lufs))] = (pl.col("loudness") - lufs).abs() > 0.1
    return chosen


def reshaping(draft: Draft) -> Callable[[NewClip], NewClip]:
    """Gives a clip of speech the changes that the user asked for."""
    cleaning = cleaning_for(draft.before) if draft.options.clean else None
    return partial(replace, cleaning=cleaning, transforms=list(choose_transforms(draft.options)))


def write_clips(draft: Draft, label: str, groups: Sequence[Sequence[NewClip]]) -> list[ClipResult]:
    """One outcome for each group. Its clips are in the trainer's format, and wait for the commit."""
    want, planned = draft.setup.needs.audio, PlannedClips(draft)
    staging = draft.staging or (planned.make_room() if groups else None)
    jobs = [ClipJob(clips=clips, rate=want.rate, sample_type=want.sample_type, staging=staging) for clips in groups]
    earlier = EarlierClips(draft, jobs)
    finished = earlier.recall()
    if due := [job for job in jobs if job not in finished]:
        made = _run_jobs(draft, label, due)
        earlier.remember(made)
        planned.keep(made.values())
        finished |= made
    for clip in (clip for job in jobs for clip in finished[job].clips):
        draft.clips[clip.place] = StagedClip(clip.staged, clip.facts["bytes"])
    return [finished[job] for job in jobs]


def _run_jobs(draft: Draft, label: str, jobs: Sequence[ClipJob]) -> dict[ClipJob, ClipResult]:
    from tts_datacheck.repair.clip_writer import run_job

    files = [next(iter(job.files)) for job in jobs]
    if draft.staging:  # a cluster's workers have to see this folder too, and are tested with a file
        (draft.staging / "shared").touch()
        files.append(str(draft.staging / "shared"))
    return dict(draft.prober.map(label, run_job, jobs, files))


def tabulate(clips: Sequence[WrittenClip]) -> pl.DataFrame:
    """The columns that a scan would give them."""
    schema = {name: columns.ALL[name] for name in ("audio", *columns.MEASURED)}
    rows = compare_with_header(pl.DataFrame([clip.facts | {"audio": clip.place} for clip in clips], schema=schema))
    return rows.with_columns(cured=pl.Series([list(clip.cured) for clip in clips], dtype=pl.List(pl.String)))


def replace_rows(draft: Draft, replaced: pl.Expr, clips: pl.DataFrame) -> None:
    """The `replaced` rows go. Each clip takes the place of its `row`, and that row's columns where it has none.

    It has the row's words too, unless it has an `own_text`.
    """
    inherited = draft.rows.drop((name for name in clips.columns if name != "row"), strict=False)
    new = inherited.join(columns.completed(clips, {"own_text": pl.String}), on="row", maintain_order="left_right")
    cures = new.filter(pl.col("cured").list.len() > 0).explode("cured").unique(("id", "cured"), maintain_order=True)
    draft.log(cures, Action.CLEAN, pl.col("cured"), pl.col("path"))
    own = pl.when(pl.col("own_text").ne_missing(pl.col("text"))).then("own_text")
    # LJSpeech's tables have the text twice: as it is written, and as it is said.
    new = new.with_columns(pl.coalesce(own, name).alias(name) for name in ("text", "written") if name in new)
    new = new.with_columns(path=draft.setup.training.format.listed(draft.context, pl.col("audio")))
    rows = pl.concat([draft.rows.filter(~replaced), new.select(draft.rows.columns)]).sort("row", maintain_order=True)
    if clips["row"].is_duplicated().any():  # findings name rows by number, and samplers order them by it
        rows = rows.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int32))
    draft.rows = rows
