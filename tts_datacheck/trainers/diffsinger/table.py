"""A raw data folder: transcriptions.csv, and the clips in wavs/."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.audio.header import probe_header
from tts_datacheck.core import columns, words
from tts_datacheck.rules import lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.diffsinger.phonemes import BINARIZING, Dictionary
from tts_datacheck.trainers.kit import Crash, crashes
from tts_datacheck.trainers.shared.list_steps import saving_gates

TABLE, NEEDED = "transcriptions.csv", ("name", "ph_seq", "ph_dur")
NO_COLUMN = Crash("KeyError", BINARIZING, says="^'(name|ph_seq|ph_dur)'", inside="load_meta_data")
OWN_COLUMNS = dict.fromkeys(("name", "durations", "cells", "audio"), pl.String)
_MOST_TITLE_LINES = 10
_ENDINGS = (".wav", ".flac")
_LEAST_MILLISECONDS = 200  # no clip lasts so many seconds


def table_in(target: Path | None) -> Path | None:
    """The table of phonemes that a target is or holds. It is told by its first bytes, as every target is asked."""
    path = target and (target / TABLE if target.is_dir() else target)
    if path is None or path.name != TABLE or not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            return path if re.search(rb"(?i)ph_(seq|dur)", file.read(1000).replace(b"\0", b"")) else None
    except OSError:
        return None


@dataclass(frozen=True, kw_only=True)
class RawFolder(kit.Format):
    """A repair writes the dictionaries with the first one, if they are not in their form."""

    speaker: str
    language: str
    dictionaries: Mapping[str, Dictionary]
    has_timings: bool = True

    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        source = context.lines(path / TABLE)
        header, is_as_read, records = _parse(source)
        lines = source.lines.to_list()
        found = [self._row(path, header, cells) | {"line": line, "raw": lines[line - 1]} for line, cells in records]
        rows = pl.DataFrame(found, {**columns.LISTED, **OWN_COLUMNS})
        rows = rows.with_columns(audio=kit.locate(rows["audio"], context.root, context.platform))
        has_mark = source.lines.head(1).str.starts_with(kit.BOM).any()
        wrong = lists.wrong_header(",".join(NEEDED), has_mark).when(not is_as_read)
        own = (*saving_gates(source), crashes(wrong, NO_COLUMN))
        return kit.Loaded(rows, (*(gate for one in self.dictionaries.values() for gate in one.gates()), *own))

    def _row(self, folder: Path, header: list[str], cells: list[str]) -> dict[str, object]:
        listed, phones, durations = (dict(zip(header, cells, strict=False)).get(name) for name in NEEDED)
        if not "".join(cells).strip():
            return {"is_row": False, "unclear": False, "form": "blank"}
        names = (listed or "", (listed or "").strip(), re.sub(r"(?i)\.(wav|flac)$", "", (listed or "").strip()))
        clips = [(name, f"{folder.as_posix()}/wavs/{name}{ending}") for name in names for ending in _ENDINGS]
        name, clip = next((pair for pair in clips if os.path.isfile(pair[1])), clips[0])
        is_short, scaled = None in (listed, phones, durations), _from_milliseconds(durations or "", clip)
        forms = {"columns": is_short, "path": name != listed, "milliseconds": scaled}
        return {
            "is_row": True,
            "unclear": is_short,
            "form": next((form for form, applies in forms.items() if applies), None),
            "field_count": len(cells),
            "path": f"wavs/{name}{os.path.splitext(clip)[1]}",
            "audio": clip,
            "name": name,
            "speaker": self.speaker,
            "language": self.language or None,
            "phones": phones and " ".join(phones.split()),
            "durations": scaled or durations,
            "cells": json.dumps(cells),
        }

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        assert original, "the table keeps the columns that it was saved with"
        header, text = _parse(context.lines(original / TABLE))[0], io.StringIO()
        table, files = csv.writer(text, lineterminator="\n"), dict[Path, str | Path]()
        table.writerow(header)
        for row in rows.select("cells", "audio", "state", "name", ph_dur="durations").iter_rows(named=True):
            cells = json.loads(row["cells"])
            meant = {header.index(key): row[key] for key in ("name", "ph_dur") if key in header}
            clip = Path(os.path.normpath(path / "wavs" / f"{row['name']}{os.path.splitext(row['audio'])[1]}"))
            if row["state"] == "ok" and Path(os.path.normpath(row["audio"])) != clip:
                if not clip.is_relative_to(path):
                    raise kit.DatacheckError("The name {name} leads out of wavs/. Move that clip in.", name=row["name"])
                files[clip] = Path(row["audio"])
            table.writerow(meant.get(place, cell) for place, cell in enumerate(cells))
        for language, one in self.dictionaries.items():
            files[one.source.path if path == original else path / dictionary_name(language)] = one.rewritten()
        return files | {path / TABLE: text.getvalue()}


def dictionary_name(language: str) -> str:
    return f"dictionary-{re.sub(r'[^A-Za-z0-9]', '_', language)}.txt"


def _parse(source: kit.Lines) -> tuple[list[str], bool, list[tuple[int, list[str]]]]:
    """The header as it was meant, whether the binarizer finds its columns in it, and each record with its line."""
    head = source.lines.head(_MOST_TITLE_LINES).to_list() or [""]
    start = next((at for at, line in enumerate(head) if re.search("(?i)ph.seq", line)), 0)
    separator = max(",;\t|", key=head[start].count)
    header, *records = [one for one in _records(source, separator) if one[0] > start] or [(1, list(NEEDED))]
    spelt = {name: re.sub(r"\W", "_", name.strip().lower()) for name in header[1]}
    meant = [spelt[name] if spelt[name] in NEEDED else name for name in header[1]]
    if len(meant) == len(NEEDED) and not set(NEEDED) & set(meant):
        meant, records = list(NEEDED), [header, *records]  # it has no header
    return meant, not records or set(NEEDED) <= set(next(csv.reader([head[0][:10_000]]))), records


def _records(source: kit.Lines, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader((f"{one.removeprefix(kit.BOM)}\n" for one in source.lines), delimiter=separator), 1
    try:
        for cells in reader:
            yield from [(line, cells)] if cells else ()
            line = reader.line_num + 1
    except csv.Error as error:
        raise kit.DatacheckError(
            "Line {line} of {path} is not CSV: {reason}.", line=line, path=words.shown(source.path), reason=error
        ) from None


def _from_milliseconds(durations: str, clip: str) -> str | None:
    """In seconds, if they add up to a thousand times the clip's length."""
    try:
        numbers = [float(part) / 1000 for part in durations.split()]
    except ValueError:
        return None
    header = probe_header(clip) if sum(numbers) * 1000 > _LEAST_MILLISECONDS else {}
    fits = header.get("samples") and abs(header["samples"] / header["rate"] - sum(numbers)) < 0.05
    return " ".join(f"{number:.7f}".rstrip("0").rstrip(".") for number in numbers) if fits else None
