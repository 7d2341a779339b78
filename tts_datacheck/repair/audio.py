"""The phase that saves rows by converting their audio into copies."""

import re
from collections import defaultdict
from typing import Any

import polars as pl
import xxhash

from tts_datacheck.core import columns, words
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import as_listed, folded
from tts_datacheck.measure.runner import compared
from tts_datacheck.predict.discover import MANIFEST
from tts_datacheck.repair.convert import Converted, Job, convert
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import Output
from tts_datacheck.rules.audio import IS_AUDIO
from tts_datacheck.trainers.base import AudioFormat, MadeFrom

SPLIT_SECONDS = 15.0
_RENAMING_RULES = ("unusable-name", "overwrites-audio", "same-base-name")
_SILENCE_WORTH_TRIMMING = 0.2


def convert_audio(draft: Draft, output: Output) -> None:
    wanted = _wanted(draft)
    if wanted.is_empty():
        return
    jobs = _jobs(draft, wanted, output)
    output.claim(job.destination for job in jobs)
    results = dict(
        draft.prober.map("Converting audio", convert, jobs, [*wanted["audio"], str(output.folder / MANIFEST)])
    )
    output.made(
        {name: facts["bytes"] for result in results.values() for name, facts in result.pieces.items()},
        draft.setup.needs.caches.suffixes,
    )
    by_source = {job.source: results[job] for job in jobs}
    _report_failures(draft, by_source)
    _take_copies(draft, wanted, {source: result for source, result in by_source.items() if result.pieces})


def _in_format(want: AudioFormat) -> pl.Expr:
    plain = columns.READS_AS_WAV & (pl.col("channels") == 1) & (pl.col("sample_type") == want.sample_type)
    return (plain & (pl.col("rate") == want.rate if want.rate else True)).fill_null(False)


def _wanted(draft: Draft) -> pl.DataFrame:
    """The clips to convert, each once: those at fault, and those that an option may change."""
    needs, findings = draft.setup.needs, draft.judge().scan.findings
    faults = [item for item in draft.findings("convert", "copy") if item.is_fault or item.severity != "note"]
    # A sampler that goes by file size misjudges a clip in another format.
    misjudged = draft.picked(item for item in findings if item.rule in ("too-short", "too-long"))
    needed = draft.picked(faults) | ((misjudged | needs.converts_all) & ~_in_format(needs.audio))
    # A new header would hide that a file is cut off.
    hopeless = draft.picked(
        item for item in findings if item.rule in ("truncated-audio", "silent-audio") and item.is_fault
    )
    exempt = pl.lit(False) if draft.setup.exempt is None else draft.setup.exempt.fill_null(False)
    rows = draft.judge().scan.rows.filter(
        ON_DISK & IS_AUDIO & ~hopeless & ~pl.col("unclear") & pl.col("split").is_in(draft.editable)
    )
    speech = pl.col("split").is_in([part.name for part in draft.setup.splits if part.is_speech]) & ~exempt
    rows = rows.with_columns(
        needed=needed,
        renamed=draft.picked(item for item in faults if item.rule in _RENAMING_RULES),
        reshaped=speech & _may_change(draft),
    )
    wanted = rows.filter(pl.col("needed") | pl.col("reshaped")).group_by("audio", maintain_order=True)
    return wanted.agg(pl.col("path", "speaker").first(), pl.col("needed", "renamed", "reshaped").any())


def _may_change(draft: Draft) -> pl.Expr:
    options, setup = draft.options, draft.setup
    if options.split_long and (
        draft.rows["text"].null_count() < draft.rows.height or any(item.listed for item in setup.needs.features)
    ):
        raise DatacheckError(
            "--split-long is for clips without transcripts or listed features, as it cannot cut those in two."
        )
    silence = pl.max_horizontal("leading_silence", "trailing_silence") > _SILENCE_WORTH_TRIMMING
    off_level = (pl.col("loudness") - (options.normalize_loudness or 0)).abs() > 0.1
    wishes = (
        (options.trim_silence, silence),
        (options.normalize_loudness is not None, off_level),
        (options.split_long, pl.col("seconds") > SPLIT_SECONDS),
    )
    return pl.any_horizontal(
        pl.lit(False), *(where | ~pl.col("decodes") for asked, where in wishes if asked)
    ).fill_null(False)


def _jobs(draft: Draft, wanted: pl.DataFrame, output: Output) -> list[Job]:
    options, want = draft.options, draft.setup.needs.audio
    jobs = []
    for (source, needed, reshaped), destination in zip(
        wanted.select("audio", "needed", "reshaped").rows(), destinations(draft, wanted, output), strict=True
    ):
        shaping: dict[str, Any] = {
            "trim": options.trim_silence,
            "loudness": options.normalize_loudness,
            "longest_seconds": SPLIT_SECONDS if options.split_long else None,
        }
        jobs.append(
            Job(
                source,
                destination,
                want.rate,
                want.sample_type,
                needed,
                write=not options.dry_run,
                **(shaping if reshaped else {}),
            )
        )
    return jobs


def destinations(draft: Draft, clips: pl.DataFrame, output: Output, taken: set[str] | None = None) -> list[str]:
    """A place under --out for each clip. No listed path can steer it elsewhere, and no two clips share one."""
    form, options = draft.setup.training.format, draft.options
    recipe = repr((draft.setup.needs.audio, options.trim_silence, options.normalize_loudness, options.split_long))
    folders = clips.with_columns(folder=pl.lit(form.place(), pl.String) if form.place() is None else form.place())[
        "folder"
    ]
    taken, places = set(map(folded, output.protected.union(taken or ()))), []
    for path, folder in zip(clips["path"], folders, strict=True):
        *parents, name = re.split(r"[/\\]", path)
        mark = xxhash.xxh32_hexdigest(f"{parents} {recipe}".encode())
        # The parent's name is kept, as some trainers take it for the speaker's.
        folder = folder or f"audio/{mark}/{_safe(parents[-1]) if parents else 'clips'}/"
        stem = _safe(re.sub(AUDIO_NAME, "", name)) + (f"-{mark}" if form.naming is Naming.FILE_NAME else "")
        names = (f"{stem}{f'-{number}' if number > 1 else ''}.wav" for number in range(1, 2**31))
        candidates = (
            f"{output.folder.as_posix()}/{folder}{item}" for item in ([name] if form.naming is Naming.KEY else names)
        )
        places.append(next(place for place in candidates if form.naming is Naming.KEY or folded(place) not in taken))
        taken.add(folded(places[-1]))
    return places


def _safe(name: str) -> str:
    """Fit for any file system and any list, and free of the `.wav` that trainers replace."""
    name = (
        re.sub(r'[\x00-\x1f<>:"|?*]|\.(?=wav)|^\.|[. ]$|(?<=_part)(?=\d{3}$)', "_", name)
        .encode()[:180]
        .decode(errors="ignore")
    )
    return f"_{name}" if not name or re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)", name) else name


def _report_failures(draft: Draft, results: dict[str, Converted]) -> None:
    failed: dict[str, list[str]] = defaultdict(list)
    for source, result in results.items():
        if result.error:
            failed[result.error].append(words.shown(source))
    draft.todo += [f"Could not convert {words.some(paths, 3)}: {error}." for error, paths in failed.items()]


def _take_copies(draft: Draft, wanted: pl.DataFrame, results: dict[str, Converted]) -> None:
    if not results:
        return
    form, context = draft.setup.training.format, draft.context
    renamed = set(wanted.filter("renamed")["audio"])
    records = [
        {
            **facts,
            "anchor": source,
            "audio": name,
            "steps": ", ".join(result.steps),
            "invalidated": result.sound_changed,
        }
        | {
            "movable": (
                len(result.pieces) == 1
                and source not in renamed
                and (form.naming is Naming.KEY or source.lower().endswith(".wav"))
            )
        }
        for source, result in results.items()
        for name, facts in result.pieces.items()
    ]
    schema = {
        "anchor": pl.String,
        "audio": pl.String,
        "steps": pl.String,
        "invalidated": pl.Boolean,
        "movable": pl.Boolean,
    }
    copies = compared(
        pl.DataFrame(records, schema={**schema, **{name: columns.ALL[name] for name in columns.MEASURED}})
    )
    copied = pl.col("audio").is_in(list(results)) & pl.col("split").is_in(draft.editable)
    rows = (
        draft.rows.filter(copied.fill_null(False))
        .drop("audio", "invalidated", *columns.MEASURED)
        .join(copies, on="anchor", maintain_order="left_right")
    )
    path = form.listed(context, pl.col("audio"))
    draft.log(rows, "convert", pl.col("steps"), pl.col("path"), as_listed(pl.col("audio"), context.root))
    rows = rows.with_columns(path=path, path_in_place=pl.when("movable").then("path")).select(draft.rows.columns)
    joined = pl.concat([draft.rows.filter(~copied.fill_null(False)), rows]).sort("row", maintain_order=True)
    # The pieces of one clip are new rows, and need ids of their own.
    draft.rows = joined.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int32))
    _name_invalidated(draft, int(rows["invalidated"].sum()))


def _name_invalidated(draft: Draft, count: int) -> None:
    stale = [feature for feature in draft.setup.needs.features if feature.made_from is MadeFrom.SOUND]
    if count and stale:
        steps = " and ".join(dict.fromkeys(feature.step for feature in stale))
        draft.todo.append(
            f"The sound of {words.count(count, 'clip')} changed, so run {steps} to remake their"
            f" {words.some(item.what for item in stale)}."
        )
