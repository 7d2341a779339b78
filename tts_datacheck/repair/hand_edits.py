"""Reads what the user changed in a written set back as decisions and settings, so that the next build keeps it."""

import contextlib
import io
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.config.read import read_config
from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project.decisions import Patch, make_decision, tidy
from tts_datacheck.project.keys import key_of
from tts_datacheck.project.record import Build
from tts_datacheck.scanning import pipeline

_FOLDER = ".written"
_COMPARED = ("text", "written", "speaker", "language", "split")  # LJSpeech's tables have the text twice
_STEM = pl.col("clip").str.extract(r"([^/]*?)(\.\w+)?$")


@dataclass(frozen=True)
class HandEdits:
    patches: tuple[Patch, ...] = ()
    understood: tuple[Path, ...] = ()  # the lists of which no change is lost
    moved: tuple[Path, ...] = ()  # clips of a written folder, in their new places
    todo: tuple[str, ...] = ()


def save_rows(folder: Path, written: pl.DataFrame, keys: pl.DataFrame, source: pl.DataFrame) -> str:
    """Each row as it was written, with the key and the speaker of the user's own. Returns the table's name."""
    own = keys.drop("audio").join(source.select("id", own_speaker="speaker"), on="id", how="left")
    table = _as_written(written).with_columns(written["id", "piece"]).join(own, on="id", maintain_order="left")
    return _save_table(folder, table)


def follow_rows(build: Build, written: pl.DataFrame) -> str | None:
    """The table of a build that was repaired itself."""
    if (then := _read_table(build)) is None:
        return None
    pairs = _pair(then, _as_written(written))[0]
    now = [name for name in then.columns if f"{name}_now" in pairs]
    return _save_table(build.folder, pairs.with_columns(**{name: f"{name}_now" for name in now}).select(then.columns))


def _save_table(folder: Path, table: pl.DataFrame) -> str:
    name, data = f"{secrets.token_hex(6)}.parquet", io.BytesIO()
    table.write_parquet(data)
    for earlier in (folder / _FOLDER).glob("*.parquet"):
        earlier.unlink()
    storage.write_bytes(folder / _FOLDER / name, data.getvalue())
    return name


def _read_table(build: Build) -> pl.DataFrame | None:
    with contextlib.suppress(OSError, pl.exceptions.PolarsError):
        return pl.read_parquet((build.folder / _FOLDER / build.rows).read_bytes()) if build.rows else None
    return None


def save_config(folder: Path, config: Path | None) -> None:
    for earlier in (folder / _FOLDER).glob("config.*"):
        earlier.unlink()
    if config and config.is_relative_to(folder):
        storage.put(folder / _FOLDER / f"config{config.suffix}", config)


def config_edits(build: Build) -> dict[str, object]:
    """The values that the user changed in the written config, as --set takes them."""
    config = build.options.config if build.options else None
    return (_edits_to(config, build.folder) if config and config.is_relative_to(build.folder) else None) or {}


def has_all_edits(config: Path, edited: Path, folder: Path) -> bool:
    """Whether the new config has all that the user changed in the one before."""
    edits, values = _edits_to(edited, folder), dict(_values(read_config(config).data))
    return edits is not None and all(values.get(key) == value for key, value in edits.items())


def _edits_to(config: Path, folder: Path) -> dict[str, object] | None:
    """None if it cannot be read."""
    try:
        as_written = folder / _FOLDER / f"config{config.suffix}"
        then, now = (dict(_values(read_config(path).data)) for path in (as_written, config))
    except DatacheckError:
        return None
    return {key: value for key, value in now.items() if key not in then or then[key] != value}


def _values(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _values(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def read_back(build: Build) -> HandEdits:
    """Nothing, if the set cannot be read: an edited file is then only kept aside."""
    then = _read_table(build)
    if then is None or not (build.rows and build.options):
        return HandEdits()
    options = replace(build.options, quick=True, listen=False, pitch=False)
    try:
        with Prober(options) as prober:
            dataset = pipeline.load(options, prober)
    except (DatacheckError, OSError):
        return HandEdits()
    lists, rows = dataset.found.context.files.lists, dataset.rows.filter("is_row")
    if rows.is_empty() or any(source.decoded.rivals for source in lists.values()):
        return HandEdits()
    pairs, removed, added = _pair(then, _as_written(rows.filter(~pl.col("unclear"))))
    # A row that is missing may be among those that were not made out.
    is_sure = (
        added.is_empty() and not rows["unclear"].any() and (bool(lists) or not _is_emptied(then.height, removed.height))
    )
    changes = [*_changes(pairs, then), *((row, {"mark": "drop"}) for row in removed.to_dicts() if is_sure)]
    moved = [] if lists else pairs.filter(pl.col("clip") != pl.col("clip_now"))["clip_now"].to_list()
    patches = tuple(_patch(build.rows, *change) for change in changes)
    may_be_accident = is_sure and not lists and 2 * removed.height > then.height  # as after a copy that broke off
    todo = (_name_missing(options.target or build.folder, removed.height),) if may_be_accident else ()
    return HandEdits(patches, tuple(lists) if is_sure else (), tuple(map(Path, moved)), todo)


def _name_missing(folder: Path, clips: int) -> str:
    return Message(
        "{folder} lacked {clips}, which now count as dropped. If you did not delete them, Keep in the report"
        " brings them back.",
        folder=words.shown(folder),
        clips=words.count(clips, "clip"),
    )


def _is_emptied(clips: int, removed: int) -> bool:
    """As to save space, which may leave a clip that was in use. Deleting one speaker of a talk can take most."""
    return clips - removed <= max(clips // 10, 1) < removed


def _as_written(rows: pl.DataFrame) -> pl.DataFrame:
    """A corpus that is one list marks its validation rows in it."""
    rows = columns.completed(rows, dict.fromkeys(("listed_split", "written", "words"), pl.String))
    rows = rows.with_columns(split=pl.coalesce("listed_split", "split"), written=pl.coalesce("written", "words"))
    return rows.select(pl.col(*_COMPARED).name.prefix("written_"), clip="audio")


def _pair(then: pl.DataFrame, now: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The rows that are in both, those that were removed, and those that were added.

    Unchanged rows go first, as a clip can be in several. Last come those whose folder was changed.
    """
    same = [pl.col(f"written_{name}") for name in _COMPARED]
    parent_and_stem = pl.concat_str(pl.col("clip").str.extract(r"([^/]*/)[^/]*$"), _STEM)
    pairs = []
    for alike in ([pl.col("clip"), *same], [pl.col("clip")], [parent_and_stem], [_STEM]):
        mark = pl.concat_str((part.fill_null("") for part in alike), separator="\n")
        then, now = (rows.with_columns(mark=mark, nth=pl.int_range(pl.len()).over(mark)) for rows in (then, now))
        pairs.append(then.join(now, on=("mark", "nth"), suffix="_now", maintain_order="left"))
        then, now = then.join(now, on=("mark", "nth"), how="anti"), now.join(then, on=("mark", "nth"), how="anti")
    return pl.concat(pairs), then, now


def _changes(pairs: pl.DataFrame, then: pl.DataFrame) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """A speaker's number stands for the name that the user's own set has for them."""
    speakers = dict(then["written_speaker", "own_speaker"].drop_nulls().rows())
    differs = pl.any_horizontal(
        pl.col(f"written_{name}").ne_missing(pl.col(f"written_{name}_now")) for name in _COMPARED
    )
    for row in pairs.filter(differs).iter_rows(named=True):
        now = {name: row[f"written_{name}_now"] for name in _COMPARED}
        changed = {name: value for name, value in now.items() if value not in (None, row[f"written_{name}"])}
        text = changed.get("text", changed.get("written"))
        meant = {
            "new_text": None if text is None else tidy(text),
            "new_speaker": speakers.get(changed.get("speaker"), changed.get("speaker")),
            "new_language": changed.get("language"),
            "new_split": changed["split"] if changed.get("split") in (TRAIN, VALIDATION) else None,
        }
        yield row, {name: value for name, value in meant.items() if value is not None}


def _patch(table: str, row: dict[str, Any], choices: dict[str, Any]) -> Patch:
    """The same edit of the same build has the same id, so it stays taken back once the user takes it back."""
    patch = Patch(make_decision(key_of(row), choices))
    return replace(patch, id=f"{table.removesuffix('.parquet')}-{patch.digest}")
