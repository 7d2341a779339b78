"""Saves rows by converting their audio into copies."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import Action
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.measure.runner import compare_with_header
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft, StagedClip
from tts_datacheck.repair.jobs import ClipJob, Converted
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules import AnyRule, audio, batches, features, findings_of
from tts_datacheck.rules.audio import IS_AUDIO
from tts_datacheck.trainers.base import AudioFormat, MadeFrom

if TYPE_CHECKING:
    from tts_datacheck.cutting.dividing import Division

SPLIT_SECONDS = 15.0
_BAD_NAMES: tuple[AnyRule, ...] = (audio.unusable_name, audio.overwrites_audio, audio.same_base_name)
_SILENCE_WORTH_TRIMMING = 0.2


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
    done={Action.CONVERT: counted("Wrote {}", "converted clip")},
)
def convert_audio(draft: Draft) -> None:
    from tts_datacheck.repair import dividing
    from tts_datacheck.repair.transcode import convert

    wanted = _wanted(draft)
    if wanted.is_empty():
        return
    draft.watch(wanted["audio"])
    staging = draft.staging or draft.output.folder
    places = dict(zip(wanted["audio"], destinations(draft, wanted, draft.output), strict=True))
    divisions = dividing.divisions(draft, wanted.filter("is_long", "has_transcript"))
    jobs = [
        _job(draft, clip, staging / f"{number}.wav", divisions.get(clip["audio"]))
        for number, clip in enumerate(wanted.iter_rows(named=True))
    ]
    shared = wanted["audio"].to_list()
    if draft.staging:  # a cluster's workers have to see this folder too, and are tested with a file
        (staging / "shared").touch()
        shared.append(str(staging / "shared"))
    finished = dict(draft.prober.map("Converting audio", convert, jobs, shared))
    results = {job.source: staged_as(draft, job, finished[job], places[job.source]) for job in jobs}
    _report_failures(draft, results)
    results = {source: result for source, result in results.items() if result.pieces}
    texts = {
        name: text
        for source in results.keys() & divisions.keys()
        for name, text in zip(results[source].pieces, divisions[source].texts, strict=True)
    }
    _take_copies(draft, wanted, results, texts)


def staged_as(draft: Draft, job: ClipJob, result: Converted, place: str) -> Converted:
    """With its pieces under the names that the commit will give them."""
    pieces = {}
    for staged, facts in result.pieces.items():
        name = place
        if len(result.pieces) > 1:
            name = place.removesuffix(".wav") + staged.removeprefix(job.destination.removesuffix(".wav"))
        pieces[name], draft.clips[name] = facts, StagedClip(Path(staged), facts["bytes"])
    return replace(result, pieces=pieces)


def _in_format(want: AudioFormat) -> pl.Expr:
    plain = columns.READS_AS_WAV & (pl.col("channels") == 1) & (pl.col("sample_type") == want.sample_type)
    return (plain & (pl.col("rate") == want.rate if want.rate else True)).fill_null(False)


def _wanted(draft: Draft) -> pl.DataFrame:
    """The clips to convert, each once: those at fault, and those that an option may change."""
    from tts_datacheck.repair import dividing

    needs = draft.setup.needs
    faults = [item for item in draft.findings(*convert_audio.rules) if item.is_fault or item.severity != "note"]
    # A sampler that goes by file size misjudges a clip in another format.
    misjudged = draft.picked(draft.findings(batches.under_buckets, batches.over_buckets))
    needed = draft.picked(faults) | ((misjudged | needs.converts_all) & ~_in_format(needs.audio))
    # A new header would hide that a file is cut off.
    hopeless = draft.picked(item for item in draft.findings(audio.truncated_audio, audio.silent_audio) if item.is_fault)
    exempt = pl.lit(False) if draft.setup.exempt is None else draft.setup.exempt.fill_null(False)
    rows = draft.judge().scan.rows.filter(
        ON_DISK & IS_AUDIO & ~hopeless & ~pl.col("unclear") & pl.col("split").is_in(draft.editable),
        pl.col("audio") == pl.col("original_audio"),
    )
    speech = pl.col("split").is_in([part.name for part in draft.setup.splits if part.is_speech]) & ~exempt
    rows = rows.with_columns(
        needed=needed,
        renamed=draft.picked(findings_of(faults, *_BAD_NAMES)),
        reshaped=speech & _may_change(draft),
        is_long=speech & _is_long(draft),
        has_transcript=dividing.HAS_TRANSCRIPT,
        longest=dividing.longest_seconds(draft) if draft.options.split_long else None,
    )
    wanted = rows.filter(pl.col("needed") | pl.col("reshaped")).group_by("audio", maintain_order=True)
    flags = pl.col("needed", "renamed", "reshaped", "is_long", "has_transcript")
    return wanted.agg(pl.col("path", "speaker", "longest").first(), flags.any(), texts=pl.col("text").unique())


def _is_long(draft: Draft) -> pl.Expr:
    from tts_datacheck.repair import dividing

    if not draft.options.split_long:
        return pl.lit(False)
    dividing.refuse_if_preprocessed(draft)
    limit = pl.when(dividing.HAS_TRANSCRIPT).then(dividing.longest_seconds(draft)).otherwise(SPLIT_SECONDS)
    return (pl.col("seconds") > limit).fill_null(False)


def _may_change(draft: Draft) -> pl.Expr:
    options = draft.options
    silence = pl.max_horizontal("leading_silence", "trailing_silence") > _SILENCE_WORTH_TRIMMING
    off_level = (pl.col("loudness") - (options.normalize_loudness or 0)).abs() > 0.1
    wishes = (
        (options.trim_silence, silence),
        (options.normalize_loudness is not None, off_level),
        (options.split_long, _is_long(draft)),
    )
    return pl.any_horizontal(
        pl.lit(False), *(where | ~pl.col("decodes") for asked, where in wishes if asked)
    ).fill_null(False)


def job_for(draft: Draft, source: str, staged: Path, needed: bool, reshaped: bool) -> ClipJob:
    options, want = draft.options, draft.setup.needs.audio
    job = ClipJob(source, str(staged), want.rate, want.sample_type, needed, write=draft.staging is not None)
    return replace(job, trim=options.trim_silence, loudness=options.normalize_loudness) if reshaped else job


def _job(draft: Draft, clip: dict[str, Any], staged: Path, division: "Division | None") -> ClipJob:
    job = job_for(draft, clip["audio"], staged, clip["needed"], clip["reshaped"])
    if clip["has_transcript"]:
        return replace(job, cuts=division.cuts if division else ())
    return replace(job, longest_seconds=SPLIT_SECONDS if draft.options.split_long and clip["reshaped"] else None)


def _report_failures(draft: Draft, results: dict[str, Converted]) -> None:
    failed: dict[str, list[str]] = defaultdict(list)
    for source, result in results.items():
        if result.error:
            draft.failed_conversions += 1
            failed[result.error].append(words.shown(source))
    draft.todo += [f"Could not convert {words.some(paths, 3)}: {error}." for error, paths in failed.items()]


def _take_copies(draft: Draft, wanted: pl.DataFrame, results: dict[str, Converted], texts: dict[str, str]) -> None:
    """`texts` are those of the copies that are parts of a transcribed clip."""
    if not results:
        return
    form, context = draft.setup.training.format, draft.context
    renamed = set(wanted.filter("renamed")["audio"])
    records = [
        {
            **facts,
            "original_audio": source,
            "audio": name,
            "steps": ", ".join(result.steps),
            "invalidated": result.sound_changed,
        }
        | {
            "movable": (
                not form.names_clips
                and len(result.pieces) == 1
                and source not in renamed
                and (form.naming is Naming.KEY or source.lower().endswith(".wav"))
            )
        }
        for source, result in results.items()
        for name, facts in result.pieces.items()
    ]
    schema = {
        "original_audio": pl.String,
        "audio": pl.String,
        "steps": pl.String,
        "invalidated": pl.Boolean,
        "movable": pl.Boolean,
    }
    copies = compare_with_header(
        pl.DataFrame(records, schema={**schema, **{name: columns.ALL[name] for name in columns.MEASURED}})
    )
    copied = pl.col("audio").is_in(list(results)) & pl.col("split").is_in(draft.editable)
    rows = (
        draft.rows.filter(copied.fill_null(False))
        .drop("audio", "invalidated", *columns.MEASURED)
        .join(copies, on="original_audio", maintain_order="left_right")
    )
    path = form.listed(context, pl.col("audio"))
    draft.log(rows, Action.CONVERT, pl.col("steps"), pl.col("path"), as_listed(pl.col("audio"), context.root))
    own_text = pl.col("audio").replace_strict(texts, default=None, return_dtype=pl.String)
    # LJSpeech's tables have the text twice: as it is written, and as it is said.
    rows = rows.with_columns(pl.coalesce(own_text, name).alias(name) for name in ("text", "written") if name in rows)
    is_piece = pl.col("audio").n_unique().over("original_audio") > 1
    rows = rows.with_columns(path=path, path_in_place=pl.when("movable").then("path"), is_piece=is_piece)
    rows = rows.select(draft.rows.columns)
    joined = pl.concat([draft.rows.filter(~copied.fill_null(False)), rows]).sort("row", maintain_order=True)
    # The pieces of one clip are new rows, and need ids of their own.
    draft.rows = joined.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int32))
    _name_invalidated(draft, int(rows["invalidated"].sum()))


def _name_invalidated(draft: Draft, count: int) -> None:
    stale = [feature for feature in draft.setup.needs.features if feature.made_from is MadeFrom.SOUND]
    if count and stale:
        steps = " and ".join(dict.fromkeys(feature.step for feature in stale))
        where = " The written list says where they now lie." if draft.setup.training.format.names_clips else ""
        draft.todo.append(
            f"The sound of {words.count(count, 'clip')} changed, so run {steps} to remake their"
            f" {words.some(item.what for item in stale)}.{where}"
        )
