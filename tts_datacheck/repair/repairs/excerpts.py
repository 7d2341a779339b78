"""Cuts out the stretches of recordings that a corpus's rows stand for, since a trainer loads whole files."""

import re

import polars as pl

from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import words
from tts_datacheck.core.columns import ON_DISK, own_sound
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.core.results import Action, worded
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.measure.runner import SECONDS
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import NewClip, WrittenClip
from tts_datacheck.repair.new_clips import choose_transforms, replace_rows, reshaping, tabulate, write_clips
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules import audio

_STAY = "The sound of stretches was left as it is, as they stay in their recordings. With --to they become clips."
_START = pl.col("start")
_END = pl.col("end").fill_null(_START + SECONDS)


@repair(
    cures={"Sets the row aside.": [audio.bad_stretch]},
    done={Action.EXTRACT: counted("Cut {changed} out of longer recordings", "clip")},
)
def cut_excerpts(draft: Draft) -> None:
    if "start" not in draft.rows:
        return
    _set_aside(draft, pl.col("state") == "outside", worded(audio.bad_stretch().summary))
    if draft.dataset.found.trainer.upstream:
        _cut(draft, draft.rows.filter(pl.col("stored_in") == "recording"))
        draft.rows = draft.rows.with_columns(pl.when(~ON_DISK).then(name).alias(name) for name in ("start", "end"))
    elif choose_transforms(draft.options) or draft.options.split_long or draft.options.clean:
        draft.notes += [_STAY] if draft.rows["start"].count() else []


def _cut(draft: Draft, due: pl.DataFrame) -> None:
    if due.is_empty():
        return
    draft.watch(due["audio"].unique())
    recordings = due.with_columns(place=_name_clips(draft, due)).partition_by("audio")
    reshape = reshaping(draft)
    outcomes = write_clips(draft, "Cutting clips", [list(map(reshape, _plan_clips(rows))) for rows in recordings])
    made: list[tuple[int, WrittenClip]] = []
    for rows, outcome in zip(recordings, outcomes, strict=True):
        if outcome.error:
            reason = Message(
                "{path} could not be cut: {reason}", path=words.shown(rows["audio"][0]), reason=outcome.error
            )
            _set_aside(draft, pl.col("row").is_in(rows["row"].implode()), reason)
        else:
            made += zip(rows["row"], outcome.clips, strict=True)
    numbers = pl.Series([row for row, _ in made], dtype=pl.Int32)
    is_cut = pl.col("row").is_in(numbers.implode())
    draft.log(draft.rows.filter(is_cut), Action.EXTRACT, pl.format("the row starts at {} s", _START), pl.col("path"))
    if made:
        clips = tabulate([clip for _, clip in made]).with_columns(row=numbers, invalidated=True)
        stretches = due.select("row", original_audio=own_sound(due))  # the times of a later cut count in these
        replace_rows(draft, is_cut, clips.join(stretches, on="row", maintain_order="left"))


def _set_aside(draft: Draft, where: pl.Expr, reason: str) -> None:
    if count := draft.set_aside(where, audio.bad_stretch.name, reason):
        fault = Message("{summary} ({rows}).", summary=as_message(reason), rows=words.count(count, "row"))
        draft.todo.append(sentences(fault, worded(audio.bad_stretch().advice)))


def _name_clips(draft: Draft, rows: pl.DataFrame) -> pl.Series:
    """A name tells where the stretch starts and ends, so that a trainer's cache never takes one for another."""
    spans = rows.select("path", _START * 1000, _END * 1000).rows()
    names = [f"{re.sub(AUDIO_NAME, '', path)}_{start:.0f}-{end:.0f}.wav" for path, start, end in spans]
    return pl.Series(destinations(draft, rows.with_columns(path=pl.Series(names)), draft.output))


def _plan_clips(rows: pl.DataFrame) -> list[NewClip]:
    return [
        NewClip(sources=[AudioSource(path, start, end)], place=place)
        for path, start, end, place in rows["audio", "start", "end", "place"].rows()
    ]
