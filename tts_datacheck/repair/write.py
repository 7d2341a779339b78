"""Writes a finished draft under --out."""

import json
import os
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
from tts_datacheck.repair.output import Output
from tts_datacheck.trainers.base import MadeFrom

SET_ASIDE, CHANGES, SPEAKERS, PATCH = "set-aside.csv", "changes.csv", "speakers.json", "train.patch"
LOGS = (SET_ASIDE, CHANGES, SPEAKERS)
_CHANGE = {
    "action": pl.String,
    "reason": pl.String,
    "file": pl.String,
    "line": pl.Int32,
    "before": pl.String,
    "after": pl.String,
}


@dataclass(frozen=True)
class Written:
    """Where the trainer's input now is."""

    target: Path
    validation: Path | None
    config: Path | None
    flags: dict[str, object]


def final_rows(draft: Draft) -> pl.DataFrame:
    """Rows that moved follow those that were in their list already."""
    rows = draft.rows.with_columns(seconds=pl.col("samples") / pl.col("rate"))
    return (
        rows
        if (rows["split"] == rows["origin"]).all()
        else rows.sort(pl.col("split") != pl.col("origin"), maintain_order=True)
    )


def write_out(draft: Draft, output: Output, edit: ScriptEdit | None) -> Written:
    form, folder, rows = draft.setup.training.format, output.folder, final_rows(draft)
    _copy_companions(draft, rows, output)
    places = {part.name: folder / part.output for part in draft.lists}
    contents = [item for split in draft.lists for item in split.write(draft.context, rows, places[split.name]).items()]
    output.copy({path.as_posix(): source.as_posix() for path, source in contents if isinstance(source, Path)})
    files = {
        path.relative_to(folder).as_posix(): content.encode() if isinstance(content, str) else content
        for path, content in contents
        if isinstance(content, str | bytes)
    }
    files |= {name: text.encode() for name, text in draft.setup.launch.files.items()}
    config, flags = settings.under_out(draft, places, folder)
    config_name = _config_name(draft, config) if config else ""
    if config:
        files[config_name] = configs.render(config)
    if edit and edit.patch:
        files[PATCH] = edit.patch
    if draft.speaker_map:
        files[SPEAKERS] = json.dumps(draft.speaker_map, indent=2, ensure_ascii=False).encode()
    repairs_a_repair = os.path.realpath(places.get(TRAIN, folder)) in output.inputs
    for name, log in _logs(draft).items():
        current = folder / name
        earlier = current.read_bytes() if repairs_a_repair and current.is_file() else output.applied_log(name)
        files[name] = earlier + log.partition(b"\n")[2] if earlier else log
    if repairs_a_repair or output.applied:  # the earlier speakers' numbers still explain a set
        output.inputs.add(os.path.realpath(folder / SPEAKERS))
    output.write(files)
    if form.naming is Naming.KEY and form.folder and draft.setup.training.path:
        # A trainer can insist on a numbered folder even if no row has a file in it.
        for path in filter(Path.is_dir, draft.setup.training.path.parent.glob("[0-9]-*")):
            output.make_folder(folder / form.folder / path.name)
    if not repairs_a_repair:
        output.retire([PATCH] if output.applied else [PATCH, SPEAKERS])
    output.retire(output.under(form.folder) if form.folder else ())
    output.save()
    return Written(
        folder / form.folder if form.folder else places[TRAIN],
        places.get(VALIDATION),
        folder / config_name if config else None,
        flags,
    )


def _config_name(draft: Draft, config: Config) -> str:
    name = f"config{config.path.suffix.lower() if config.syntax != 'json' else '.json'}"
    folder = draft.setup.training.format.folder
    return f"{folder}/{name}" if folder and draft.context.options.config is None else name


def _logs(draft: Draft) -> dict[str, bytes]:
    file = pl.col("origin").replace_strict(draft.files, default=None, return_dtype=pl.String)
    aside = draft.aside.sort("origin", "line").select(file.alias("file"), "line", "rule", "reason", row="raw")
    if draft.origins is not None:
        aside = aside.with_columns(draft.origins[aside["line"] - 1]).sort("file", "line")
    changes = pl.DataFrame([tuple(vars(change).values()) for change in draft.changes], schema=_CHANGE, orient="row")
    return {SET_ASIDE: spreadsheet.to_csv(aside), CHANGES: spreadsheet.to_csv(changes)}


def _copy_companions(draft: Draft, rows: pl.DataFrame, output: Output) -> None:
    """Features follow a clip to its copy, and a trainer that reads a folder needs every clip in it."""
    form = draft.setup.training.format
    converted = {f"{output.folder.as_posix()}/{name}" for name in output.sizes}
    copies: dict[str, str] = {}
    if form.place() is not None:
        staying = rows.filter(
            (pl.col("audio") == pl.col("original_audio")) & ~pl.col("unclear") & (ON_DISK | (form.naming is Naming.KEY))
        )
        staying = staying.filter(
            ~pl.col("audio").str.contains("\0", literal=True) & ~pl.col("path").is_in(["", ".", ".."])
        ).unique("audio", maintain_order=True)
        places = dict(zip(staying["audio"], destinations(draft, staying, output, converted), strict=True))
        copies = {
            place: source for source, place in places.items() if os.path.isfile(source) and place not in converted
        }
        rows = rows.with_columns(pl.col("audio").replace(places))
    moved = rows.filter((pl.col("audio") != pl.col("original_audio")) | (form.place() is not None)).filter(
        pl.col("audio").str.starts_with(output.folder.as_posix())
    )
    outdated = []
    for feature in draft.setup.needs.features:
        pairs = (
            moved.select(
                feature.beside(pl.col("audio")), feature.beside(pl.col("original_audio")), "invalidated"
            ).rows()
            if feature.beside
            else []
        )
        copies |= {
            place: source
            for place, source, stale in pairs
            if os.path.isfile(source) and not (stale and feature.made_from is MadeFrom.SOUND)
        }
        outdated += [Path(place).relative_to(output.folder).as_posix() for place, _, _ in pairs if place not in copies]
    output.copy(copies | sidecars.of_a_fork(draft, rows))
    output.retire(outdated)
