"""Writes a finished draft under --out."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.config import write as configs
from tts_datacheck.config.read import MISSING, Config
from tts_datacheck.core import spreadsheet, words
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import TRAIN, VALIDATION, Action, Change, Edit
from tts_datacheck.formats.base import Naming
from tts_datacheck.repair.audio import destinations
from tts_datacheck.repair.boundaries import ScriptEdit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import Output
from tts_datacheck.trainers.base import MadeFrom, Split, Stage

SET_ASIDE, CHANGES, SPEAKERS, PATCH = "set-aside.csv", "changes.csv", "speakers.json", "train.patch"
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


def listed(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def lists_of(draft: Draft) -> list[Split]:
    return [part for part in draft.setup.splits if part.output and part.name in draft.editable]


def final_rows(draft: Draft) -> pl.DataFrame:
    """Rows that moved follow those that were in their list already."""
    rows = draft.rows.with_columns(seconds=pl.col("samples") / pl.col("rate"))
    return (
        rows
        if (rows["split"] == rows["origin"]).all()
        else rows.sort(pl.col("split") != pl.col("origin"), maintain_order=True)
    )


def final_config(draft: Draft, places: dict[str, Path], extra: tuple[Edit, ...] = ()) -> Config | None:
    """With its keys pointing at the lists in `places`."""
    original, context = draft.dataset.found.context.config, draft.context
    if original is None or context.config is None or draft.setup.stage is not Stage.TRAINING:
        return None
    if VALIDATION in places and not (draft.rows["split"] == VALIDATION).any():
        places = places | {VALIDATION: places[TRAIN]}  # no row could be spared, and the trainer needs some
    keys = {part.config_key: places[part.name] for part in lists_of(draft) if part.config_key}
    pointers = [
        Edit.of(key, listed(path, context.root))
        for key, path in keys.items()
        if context.resolve(context.config.get(key)) != path
    ]
    return replace(context.config.edited((*pointers, *extra)), flaws=original.flaws)


def config_changes(draft: Draft) -> list[Change]:
    config = draft.dataset.found.context.config
    if config is None or draft.setup.stage is not Stage.TRAINING:
        return []
    changes = []
    for edit, reason in draft.edits.values():
        old, name = config.get(edit.key, MISSING), ".".join(edit.key)
        if old != edit.value or type(old) is not type(edit.value):
            before, after = (
                None if value is MISSING else f"{name} = {json.dumps(value, default=str, ensure_ascii=False)}"
                for value in (old, edit.value)
            )
            changes.append(
                Change(
                    Action.EDIT_CONFIG,
                    reason,
                    words.shown(config.path),
                    config.line_of(edit.key) if before else None,
                    before,
                    after,
                )
            )
    return changes


def write_out(draft: Draft, output: Output, edit: ScriptEdit | None) -> Written:
    form, folder, rows = draft.setup.training.format, output.folder, final_rows(draft)
    _copy_companions(draft, rows, output)
    places = {part.name: folder / part.output for part in lists_of(draft)}
    files = {
        path.relative_to(folder).as_posix(): text.encode()
        for split in lists_of(draft)
        for path, text in split.write(draft.context, rows, places[split.name]).items()
    }
    config = final_config(draft, places, draft.setup.launch.config_edits(listed(folder, draft.context.root)))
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
    )


def _config_name(draft: Draft, config: Config) -> str:
    name = f"config{config.path.suffix.lower() if config.syntax != 'json' else '.json'}"
    folder = draft.setup.training.format.folder
    return f"{folder}/{name}" if folder and draft.context.options.config is None else name


def _logs(draft: Draft) -> dict[str, bytes]:
    file = pl.col("origin").replace_strict(draft.files, default=None, return_dtype=pl.String)
    aside = draft.aside.sort("origin", "line").select(file.alias("file"), "line", "rule", "reason", row="raw")
    changes = pl.DataFrame([tuple(vars(change).values()) for change in draft.changes], schema=_CHANGE, orient="row")
    return {SET_ASIDE: spreadsheet.to_csv(aside), CHANGES: spreadsheet.to_csv(changes)}


def _copy_companions(draft: Draft, rows: pl.DataFrame, output: Output) -> None:
    """Features follow a clip to its copy, and a trainer that reads a folder needs every clip in it."""
    form = draft.setup.training.format
    converted = {f"{output.folder.as_posix()}/{name}" for name in output.sizes}
    copies: dict[str, str] = {}
    if form.place() is not None:
        staying = rows.filter(
            (pl.col("audio") == pl.col("anchor")) & ~pl.col("unclear") & (ON_DISK | (form.naming is Naming.KEY))
        )
        staying = staying.filter(
            ~pl.col("audio").str.contains("\0", literal=True) & ~pl.col("path").is_in(["", ".", ".."])
        ).unique("audio", maintain_order=True)
        places = dict(zip(staying["audio"], destinations(draft, staying, output, converted), strict=True))
        copies = {
            place: source for source, place in places.items() if os.path.isfile(source) and place not in converted
        }
        rows = rows.with_columns(pl.col("audio").replace(places))
    moved = rows.filter((pl.col("audio") != pl.col("anchor")) | (form.place() is not None)).filter(
        pl.col("audio").str.starts_with(output.folder.as_posix())
    )
    outdated = []
    for feature in draft.setup.needs.features:
        pairs = (
            moved.select(feature.beside(pl.col("audio")), feature.beside(pl.col("anchor")), "invalidated").rows()
            if feature.beside
            else []
        )
        copies |= {
            place: source
            for place, source, stale in pairs
            if os.path.isfile(source) and not (stale and feature.made_from is MadeFrom.SOUND)
        }
        outdated += [Path(place).relative_to(output.folder).as_posix() for place, _, _ in pairs if place not in copies]
    output.copy(copies)
    output.retire(outdated)
