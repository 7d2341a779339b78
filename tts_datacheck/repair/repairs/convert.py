"""Saves rows by converting their audio into copies."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import columns, words
from tts_datacheck.core.columns import IS_AUDIO, ON_DISK
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message, phrases, sentences
from tts_datacheck.core.results import Action, Change
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.repair.cleanable import may_clean
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import ClipResult, NewClip
from tts_datacheck.repair.new_clips import choose_transforms, replace_rows, reshaping, tabulate, write_clips
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules import AnyRule, audio, batches, features, findings_of
from tts_datacheck.trainers.base import AudioFormat, MadeFrom

if TYPE_CHECKING:
    from tts_datacheck.cutting.pieces import Piece

SPLIT_SECONDS = 15.0
_IN_SHARD = pl.col("stored_in").eq_missing("shard")
_BAD_NAMES: tuple[AnyRule, ...] = (audio.unusable_name, audio.overwrites_audio, audio.same_base_name)
# By a word of the clip's steps, which the cache and the log keep only as text.
_RESHAPED = {
    "trimmed": "Trimmed the silence of {clips}",
    "level": "Set the loudness of {clips}",
}


def _sum_up(changes: list[Change]) -> list[str]:
    counts = {line: sum(step in item.reason for item in changes) for step, line in _RESHAPED.items()}
    reshaped = (Message(line, clips=words.count(count, "clip")) for line, count in counts.items() if count)
    return [*counted("Wrote {changed}", "converted clip")(changes), *reshaped]


@repair(
    cures={
        "Converts the clip into a copy.": [
            audio.not_wav,
            audio.broken_header,
            audio.wrong_rate,
            audio.not_mono,
            audio.wrong_sample_type,
            audio.non_finite_audio,
            audio.over_full_scale,
        ],
        "Uses a copy of the clip, under a plain name and without a cache.": [
            *_BAD_NAMES,
            features.stale_cache,
            features.broken_cache,
        ],
    },
    done={Action.CONVERT: _sum_up},
)
def convert_audio(draft: Draft) -> None:
    from tts_datacheck.repair.dividing import divide_clips

    if draft.setup.training.format.has_timings and (draft.options.trim_silence or draft.options.split_long):
        raise DatacheckError(
            "Trimmed or split clips would no longer fit their durations. Do that before you align them."
        )
    wanted = _find_wanted(draft)
    if wanted.is_empty():
        return
    draft.watch(wanted["audio"])
    wanted = wanted.with_columns(place=pl.Series(destinations(draft, wanted, draft.output)))
    pieces = divide_clips(draft, wanted.filter("is_long", "has_transcript"))
    reshape = reshaping(draft)
    groups = [
        [_plan_copy(draft, reshape, clip, pieces.get(clip["audio"], []))] for clip in wanted.iter_rows(named=True)
    ]
    outcomes = dict(zip(wanted["audio"], write_clips(draft, "Converting audio", groups), strict=True))
    _report_failures(draft, outcomes)
    failed = pl.col("audio").is_in([path for path, outcome in outcomes.items() if outcome.error])
    draft.set_aside(failed & _IN_SHARD, audio.unreadable_audio.name, "It could not be taken out of its shard")
    if any(outcome.clips for outcome in outcomes.values()):
        _take_copies(draft, _tabulate_copies(outcomes, pieces), wanted.filter("renamed")["audio"])


def _in_format(want: AudioFormat) -> pl.Expr:
    plain = columns.READS_AS_WAV & (pl.col("channels") == 1) & (pl.col("sample_type") == want.sample_type)
    return (plain & (pl.col("rate") == want.rate if want.rate else True)).fill_null(False)


def _find_wanted(draft: Draft) -> pl.DataFrame:
    """The clips to convert, each once: those at fault, and those that an option may change."""
    from tts_datacheck.repair import dividing

    needs = draft.setup.needs
    faults = [item for item in draft.findings(*convert_audio.rules) if item.is_fault or item.severity != "note"]
    # A sampler that goes by file size misjudges a clip in another format.
    misjudged = draft.picked(draft.findings(batches.under_buckets, batches.over_buckets))
    needed = draft.picked(faults) | ((misjudged | needs.converts_all) & ~_in_format(needs.audio))
    needed |= _IN_SHARD & draft.setup.training.format.needs_files
    # A new header would hide that a file is cut off.
    hopeless = draft.picked(item for item in draft.findings(audio.truncated_audio, audio.silent_audio) if item.is_fault)
    exempt = pl.lit(False) if draft.setup.exempt is None else draft.setup.exempt.fill_null(False)
    rows = draft.judge().scan.rows.filter(
        ON_DISK & IS_AUDIO & ~hopeless & ~pl.col("unclear") & pl.col("split").is_in(draft.editable),
        pl.col("audio") == pl.col("original_audio"),
    )
    speech = pl.col("split").is_in([part.name for part in draft.setup.splits if part.is_speech]) & ~exempt
    if "start" in rows:  # a manifest keeps its stretches, whose times count in the recording as it is
        speech &= ~columns.IS_EXCERPT
    rows = rows.with_columns(
        needed=needed,
        renamed=draft.picked(findings_of(faults, *_BAD_NAMES)),
        reshaped=speech & _may_change(draft),
        cleaned=_may_be_cleaned(draft),
        is_long=speech & _is_long(draft),
        has_transcript=dividing.HAS_TRANSCRIPT,
        longest=dividing.longest_seconds(draft) if draft.options.split_long else None,
    )
    wanted = rows.filter(pl.col("needed") | pl.col("reshaped")).group_by("audio", maintain_order=True)
    flags = pl.col("needed", "renamed", "reshaped", "cleaned", "is_long", "has_transcript")
    return wanted.agg(pl.col("path", "speaker", "longest").first(), flags.any(), texts=pl.col("text").unique())


def _is_long(draft: Draft) -> pl.Expr:
    from tts_datacheck.repair import dividing

    if not draft.options.split_long:
        return pl.lit(False)
    dividing.refuse_if_preprocessed(draft)
    limit = pl.when(dividing.HAS_TRANSCRIPT).then(dividing.longest_seconds(draft)).otherwise(SPLIT_SECONDS)
    return (pl.col("seconds") > limit).fill_null(False)


def _may_be_cleaned(draft: Draft) -> pl.Expr:
    """A clip that is copied for another reason is not searched for hum that the scan missed."""
    return (may_clean(draft.before) | ~pl.col("decodes")).fill_null(False) if draft.options.clean else pl.lit(False)


def _may_change(draft: Draft) -> pl.Expr:
    wishes = list(choose_transforms(draft.options).values())
    if draft.options.clean:
        wishes.append(_may_be_cleaned(draft))
    if draft.options.split_long:
        wishes.append(_is_long(draft))
    return pl.any_horizontal(pl.lit(False), *(where | ~pl.col("decodes") for where in wishes)).fill_null(False)


def _plan_copy(
    draft: Draft, reshape: Callable[[NewClip], NewClip], clip: dict[str, Any], pieces: "list[Piece]"
) -> NewClip:
    from tts_datacheck.audio.transforms import split_at, split_where_quiet

    copy = NewClip(sources=[AudioSource(clip["audio"])], place=clip["place"], needed=clip["needed"])
    if clip["reshaped"]:
        copy = reshape(copy) if clip["cleaned"] else replace(reshape(copy), cleaning=None)
    if pieces:
        return replace(copy, split=partial(split_at, cuts=[piece.start for piece in pieces[1:]]))
    if draft.options.split_long and clip["reshaped"] and not clip["has_transcript"]:
        return replace(copy, split=partial(split_where_quiet, longest_seconds=SPLIT_SECONDS))
    return copy


def _report_failures(draft: Draft, outcomes: dict[str, ClipResult]) -> None:
    failed: dict[str, list[str]] = defaultdict(list)
    for source, outcome in outcomes.items():
        if outcome.error:
            draft.failed_conversions += 1
            failed[outcome.error].append(words.shown(source))
    draft.todo += [
        Message("Could not convert {paths}: {reason}.", paths=words.some(paths, 3), reason=error)
        for error, paths in failed.items()
    ]


def _tabulate_copies(outcomes: dict[str, ClipResult], pieces: "dict[str, list[Piece]]") -> pl.DataFrame:
    """Only the parts of a transcribed clip have an `own_text`."""
    made = [(source, at, clip) for source, outcome in outcomes.items() for at, clip in enumerate(outcome.clips)]
    texts = [pieces[source][at].text if source in pieces else None for source, at, _ in made]
    return tabulate([clip for *_, clip in made]).with_columns(
        original_audio=pl.Series([source for source, *_ in made]),
        own_text=pl.Series(texts, dtype=pl.String),
        steps=pl.Series([", ".join(clip.steps) for *_, clip in made]),
        invalidated=pl.Series([clip.is_changed for *_, clip in made]),
        is_piece=pl.Series([len(outcomes[source].clips) > 1 for source, *_ in made]),
    )


def _take_copies(draft: Draft, copies: pl.DataFrame, renamed: pl.Series) -> None:
    form, original = draft.setup.training.format, pl.col("original_audio")
    is_copied = pl.col("audio").is_in(copies["original_audio"].implode()) & pl.col("split").is_in(draft.editable)
    is_copied = is_copied.fill_null(False)
    rows = draft.rows.filter(is_copied).select("row", "id", "origin", "line", "path", "original_audio")
    rows = rows.join(copies, on="original_audio", maintain_order="left_right")
    draft.log(rows, Action.CONVERT, pl.col("steps"), pl.col("path"), as_listed(pl.col("audio"), draft.context.root))
    keeps_name = original.str.to_lowercase().str.ends_with(".wav") | (form.naming is Naming.KEY)
    is_movable = keeps_name & ~pl.col("is_piece") & ~original.is_in(renamed.implode()) & (not form.names_clips)
    replace_rows(draft, is_copied, rows.with_columns(path_in_place=pl.when(is_movable).then("path")))
    _name_invalidated(draft, int(rows["invalidated"].sum()))


def _name_invalidated(draft: Draft, count: int) -> None:
    stale = [feature for feature in draft.setup.needs.features if feature.made_from is MadeFrom.SOUND]
    if count and stale:
        clips, steps = words.count(count, "clip"), phrases(" and ", dict.fromkeys(feature.step for feature in stale))
        features = words.some(as_message(feature.what) for feature in stale)
        remake = Message(
            "The sound of {clips} changed, so run {steps} to remake their {features}.",
            clips=clips,
            steps=steps,
            features=features,
        )
        where = "The written list says where they now lie." if draft.setup.training.format.names_clips else ""
        draft.todo.append(sentences(remake, where))
