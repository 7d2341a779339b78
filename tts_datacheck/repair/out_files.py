"""Lists what a finished draft puts under --out."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.config import write as configs
from tts_datacheck.config.read import Config
from tts_datacheck.core import spreadsheet
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats.base import Naming
from tts_datacheck.repair import settings, sidecars
from tts_datacheck.repair.boundaries import ScriptEdit
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import OutFiles, Output, StagedClip
from tts_datacheck.trainers.base import MadeFrom, Split

SET_ASIDE, CHANGES, SPEAKERS, PATCH = "set-aside.csv", "changes.csv", "speakers.json", "train.patch"
RANKING = "ranking.csv"
LOGS = (SET_ASIDE, CHANGES, SPEAKERS, RANKING)
_CHANGE = dict.fromkeys(("action", "reason", "file", "line", "before", "after"), pl.String) | {"line": pl.Int32}


@dataclass(frozen=True)
class Written:
    """Where the trainer's input is, once the plan is written."""

    target: Path
    validation: Path | None
    config: Path | None
    flags: dict[str, object]
    ids: pl.DataFrame  # each row's `id` and `piece`, with the `audio` that the trainer opens and its `split`


def ids_by_clip(rows: pl.DataFrame, files: Mapping[Path, object]) -> pl.DataFrame:
    """Also by the copies of those clips among `files`."""
    ids = rows.select("audio", "split", "id", "piece")
    pairs = [(path.as_posix(), source.as_posix()) for path, source in files.items() if isinstance(source, Path)]
    copies = pl.DataFrame(pairs, dict.fromkeys(("copy", "audio"), pl.String), orient="row")
    of_copies = ids.join(copies, on="audio", maintain_order="left").with_columns(audio="copy").drop("copy")
    return pl.concat([ids, of_copies.filter(~pl.col("audio").is_in(ids["audio"].drop_nulls().implode()))])


def list_contents(draft: Draft, split: Split, rows: pl.DataFrame, path: Path) -> dict[Path, bytes | Path | None]:
    files = split.write(draft.context, rows, path).items()
    return {file: content.encode() if isinstance(content, str) else content for file, content in files}


def final_rows(draft: Draft) -> pl.DataFrame:
    """Rows that moved follow those that were in their list already."""
    rows = draft.rows.with_columns(seconds=pl.col("samples") / pl.col("rate"))
    return (
        rows
        if (rows["split"] == rows["origin"]).all()
        else rows.sort(pl.col("split") != pl.col("origin"), maintain_order=True)
    )


def list_files(draft: Draft, edit: ScriptEdit | None) -> tuple[OutFiles, Written]:
    form, output, rows = draft.setup.training.format, draft.output, final_rows(draft)
    out, clips = output.folder, _used_clips(draft)
    places = {split.name: out / split.output for split in draft.lists}
    config, flags = settings.under_out(draft, places, out)
    config_path = out / _config_name(draft, config) if config else None
    repairs_a_repair = os.path.realpath(places.get(TRAIN, out)) in output.inputs

    files, stale_features = _companions(draft, rows, clips)
    for split in draft.lists:
        contents = list_contents(draft, split, rows, places[split.name])
        files |= {path: content for path, content in contents.items() if content is not None}
    if config and config_path:
        files[config_path] = configs.render(config)
    files |= {out / name: data for name, data in _extras(draft, edit)}
    files |= {out / name: _continued(log, output, name, repairs_a_repair) for name, log in _logs(draft).items()}
    if draft.ranking is not None:
        files[out / RANKING] = spreadsheet.to_csv(draft.ranking.drop("id"))

    outdated = [out / RANKING, *stale_features, *(output.under(form.folder) if form.folder else ())]
    if not repairs_a_repair:
        outdated += [out / PATCH] if output.applied else [out / PATCH, out / SPEAKERS]
    suffixes = draft.setup.needs.caches.suffixes
    under_out = OutFiles(
        files=files,
        clips=clips,
        folders=_numbered_folders(draft),
        caches=tuple(Path(str(clip).removesuffix(".wav") + suffix) for clip in clips for suffix in suffixes),
        outdated=tuple(path for path in outdated if path not in files and path not in clips),
        # The earlier speakers' numbers still explain a set.
        worth_keeping=(out / SPEAKERS,) if repairs_a_repair or output.applied else (),
    )
    target = out / form.folder if form.folder else places[TRAIN]
    return under_out, Written(target, places.get(VALIDATION), config_path, flags, ids_by_clip(rows, files))


def _used_clips(draft: Draft) -> dict[Path, StagedClip]:
    """Those of rows that were set aside after all stay behind."""
    used = {path for named in draft.rows.select("^(audio|reference)$") for path in named} if draft.clips else set()
    used |= {os.path.dirname(clip) for clip in used if clip}  # a shard is the folder of its clips
    return {Path(place): clip for place, clip in draft.clips.items() if place in used}


def _config_name(draft: Draft, config: Config) -> str:
    name = f"config{config.path.suffix.lower() if config.syntax != 'json' else '.json'}"
    folder = draft.setup.training.format.folder
    return f"{folder}/{name}" if folder and draft.context.options.config is None else name


def _extras(draft: Draft, edit: ScriptEdit | None) -> Iterator[tuple[str, bytes]]:
    yield from ((name, text.encode()) for name, text in draft.setup.launch.files.items())
    yield from draft.records.items()
    if edit and edit.patch:
        yield PATCH, edit.patch
    if draft.speaker_map:
        yield SPEAKERS, json.dumps(draft.speaker_map, indent=2, ensure_ascii=False).encode()


def _numbered_folders(draft: Draft) -> tuple[Path, ...]:
    """A trainer can insist on one even if no row has a file in it."""
    form, table = draft.setup.training.format, draft.setup.training.path
    if not (form.naming is Naming.KEY and form.folder and table):
        return ()
    return tuple(
        draft.output.folder / form.folder / path.name for path in table.parent.glob("[0-9]-*") if path.is_dir()
    )


def _logs(draft: Draft) -> dict[str, bytes]:
    aside = draft.in_users_list(draft.aside.sort("origin", "line")).with_columns(row="raw")
    changes = pl.DataFrame([tuple(change.to_json().values()) for change in draft.changes], _CHANGE, orient="row")
    return {
        SET_ASIDE: spreadsheet.to_csv(aside.select("file", "line", "rule", "reason", "row")),
        CHANGES: spreadsheet.to_csv(changes),
    }


def _continued(log: bytes, output: Output, name: str, repairs_a_repair: bool) -> bytes:
    """After the rows of the repairs that this one builds on."""
    current = output.folder / name
    earlier = current.read_bytes() if repairs_a_repair and current.is_file() else output.applied_log(name)
    return earlier + log.partition(b"\n")[2] if earlier else log


def _companions(draft: Draft, rows: pl.DataFrame, clips: Iterable[Path]) -> tuple[dict[Path, bytes | Path], list[Path]]:
    """What is copied besides the converted clips, and the places of features that no longer fit theirs."""
    copies: dict[str, str] = {}
    is_moved = pl.col("audio") != pl.col("original_audio")
    if draft.setup.training.format.place() is not None:  # a trainer that reads a folder needs every clip in it
        converted = {clip.as_posix() for clip in clips}
        places = _places_in_folder(draft, rows.filter(~is_moved), converted)
        copies = {place: clip for clip, place in places.items() if os.path.isfile(clip) and place not in converted}
        rows, is_moved = rows.with_columns(pl.col("audio").replace(places)), pl.lit(True)
    moved = rows.filter(is_moved & pl.col("audio").str.starts_with(draft.output.folder.as_posix()))
    features = dict(_features_of(draft, moved))
    copies |= {place: source for place, source in features.items() if source} | sidecars.of_a_fork(draft, rows)
    return {Path(place): Path(source) for place, source in copies.items()}, list(map(Path, features.keys() - copies))


def _places_in_folder(draft: Draft, rows: pl.DataFrame, taken: set[str]) -> dict[str, str]:
    is_key = draft.setup.training.format.naming is Naming.KEY
    clips = rows.filter(
        ~pl.col("unclear") & (ON_DISK | is_key),
        ~pl.col("audio").str.contains("\0", literal=True) & ~pl.col("path").is_in(["", ".", ".."]),
    ).unique("audio", maintain_order=True)
    return dict(zip(clips["audio"], destinations(draft, clips, draft.output, taken), strict=True))


def _features_of(draft: Draft, copies: pl.DataFrame) -> Iterator[tuple[str, str | None]]:
    """The place of each feature beside a copy, with its original if that still fits."""
    for feature in draft.setup.needs.features:
        if feature.beside:
            pairs = copies.select(
                feature.beside(pl.col("audio")), feature.beside(pl.col("original_audio")), "invalidated"
            )
            for place, source, sounds_different in pairs.rows():
                is_stale = sounds_different and feature.made_from is MadeFrom.SOUND
                yield place, source if os.path.isfile(source) and not is_stale else None
