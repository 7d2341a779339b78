"""Cuts out the stretches of recordings that a corpus's rows stand for, since a trainer loads whole files."""

import re
from typing import Any

import polars as pl

from tts_datacheck.core import columns, limits, words
from tts_datacheck.core.columns import IS_AUDIO, ON_DISK
from tts_datacheck.core.results import Action
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.measure.runner import compare_with_header
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import SourceSegment, Splice
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.repair.repairs.convert import job_for, staged_as
from tts_datacheck.rules import audio

_START, _END, _LENGTH = pl.col("start"), pl.col("end"), pl.coalesce("held_samples", "samples") / pl.col("rate")
_IS_DUE = pl.col("excerpt") & ON_DISK & IS_AUDIO
_IS_INSIDE = (_START >= 0) & (pl.min_horizontal(_END, _LENGTH) > _START)
_IS_INSIDE &= _END.fill_null(0) <= _LENGTH + limits.LENGTH_SLACK_SECONDS
_IS_WHOLE = (_START == 0) & (_END.fill_null(_LENGTH) > _LENGTH - 0.01)


@repair(
    cures={"Sets the row aside.": [audio.bad_stretch]},
    done={Action.EXTRACT: counted("Cut {} out of longer recordings", "clip")},
)
def cut_excerpts(draft: Draft) -> None:
    from tts_datacheck.repair.splice import splice

    if "excerpt" not in draft.rows or not draft.dataset.found.trainer.upstream:
        return
    _set_aside(draft, _IS_DUE & ~_IS_INSIDE.fill_null(False), str(audio.bad_stretch().summary))
    due = draft.rows.filter(_IS_DUE & ~_IS_WHOLE)
    if due.is_empty():
        return
    draft.watch(due["audio"].unique())
    recordings = due.with_columns(place=_places(draft, due)).partition_by("audio")
    splices = [_splice(draft, rows) for rows in recordings]
    finished = dict(draft.prober.map("Cutting clips", splice, splices, due["audio"].unique().to_list()))
    made = list[dict[str, Any]]()
    for rows, work in zip(recordings, splices, strict=True):
        if error := next((result.error for result in finished[work] if result.error), None):
            reason = f"{words.shown(rows['audio'][0])} could not be cut: {error}"
            _set_aside(draft, pl.col("row").is_in(rows["row"].implode()), reason)
            continue
        for (row, place), (job, _), result in zip(rows["row", "place"].rows(), work.clips, finished[work], strict=True):
            made += [
                facts | {"row": row, "audio": name}
                for name, facts in staged_as(draft, job, result, place).pieces.items()
            ]
    _take(draft, pl.DataFrame(made, schema={name: columns.ALL[name] for name in ("row", "audio", *columns.MEASURED)}))


def _set_aside(draft: Draft, where: pl.Expr, reason: str) -> None:
    if count := draft.set_aside(where, audio.bad_stretch.name, reason):
        draft.todo.append(f"{reason} ({words.count(count, 'row')}). {audio.bad_stretch().advice}")


def _places(draft: Draft, rows: pl.DataFrame) -> pl.Series:
    """A name tells where the stretch starts and ends, so that a trainer's cache never takes one for another."""
    spans = rows.select("path", _START * 1000, _END.fill_null(_LENGTH) * 1000).rows()
    names = [f"{re.sub(AUDIO_NAME, '', path)}_{start:.0f}-{end:.0f}.wav" for path, start, end in spans]
    return pl.Series(destinations(draft, rows.with_columns(path=pl.Series(names)), draft.output))


def _splice(draft: Draft, rows: pl.DataFrame) -> Splice:
    folder = draft.staging or draft.output.folder
    return Splice(
        tuple(
            (job_for(draft, "", folder / f"excerpt-{row}.wav", needed=True, reshaped=True), (SourceSegment(*stretch),))
            for row, *stretch in rows["row", "audio", "start", "end"].rows()
        )
    )


def _take(draft: Draft, clips: pl.DataFrame) -> None:
    is_cut = pl.col("row").is_in(clips["row"].implode())
    draft.log(draft.rows.filter(is_cut), Action.EXTRACT, pl.format("the row starts at {} s", _START), pl.col("path"))
    rows = draft.rows.update(compare_with_header(clips), on="row", include_nulls=True)
    path = draft.setup.training.format.listed(draft.context, pl.col("audio"))
    draft.rows = rows.with_columns(
        path=pl.when(is_cut).then(path).otherwise("path"), invalidated=pl.col("invalidated") | is_cut
    )
