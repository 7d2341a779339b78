"""A corpus's table, such as LJSpeech's metadata.csv or a spreadsheet with a header."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.formats import placement
from tts_datacheck.formats.corpus import Finder, with_audio, with_names_to_write
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import Lines, parse
from tts_datacheck.formats.table_columns import table_layout

_REPAIRED = ("path", "text", "speaker", "language")


def has_ids(source: Lines, root: Path) -> bool:
    """Whether the first column names clips without their extension, as LJSpeech's does."""
    ids = [row[0] for row in source.sample[:20] if len(row) > 1 and not looks_like_audio(row[0])]
    finder = Finder.near(source.path, root)
    return len(ids) * 2 > len(source.sample[:20]) and any(map(finder.exists, ids))


def lacks_bars(source: Lines) -> bool:
    """Without a header, metadata.csv is LJSpeech's form, which trainers split at bars."""
    return source.path.name.lower() == "metadata.csv" and not source.dialect.header and source.dialect.separator != "|"


def read_table(source: Lines, root: Path) -> pl.DataFrame:
    finder, dialect = Finder.near(source.path, root), source.dialect
    rows = parse(source, table_layout(source), finder.exists)
    named = dict(zip(dialect.names, dialect.fields, strict=False))
    said = {column: named[name] for column, names in placement.NAMES.items() for name in names if name in named}
    rows = rows.with_columns(**{column: pl.col(field) for column, field in said.items()})
    rows = with_audio(with_spoken_text(rows), finder)
    return placement.with_placement(rows)


def with_spoken_text(rows: pl.DataFrame) -> pl.DataFrame:
    """LJSpeech leaves out the normalised text where it is the same as the written one."""
    if "written" not in rows.columns:
        return rows
    return rows.with_columns(text=pl.when(pl.col("text") != "").then("text").otherwise("written"))


def has_excerpts(source: Lines, root: Path) -> bool:
    return bool(set(placement.STARTS) & set(source.dialect.names)) and read_table(source, root)["start"].count() > 0


def write_table(source: Lines, root: Path, rows: pl.DataFrame, in_place: bool) -> str:
    """The table as it was saved, but for the rows that were changed or set aside."""
    layout = table_layout(source)
    separator = "|" if lacks_bars(source) else source.dialect.separator
    repaired: dict[int, list[dict[str, str]]] = defaultdict(list)  # the pieces of a cut clip share its line
    for row in with_names_to_write(rows, in_place).select("line", *_REPAIRED).iter_rows(named=True):
        repaired[row.pop("line")].append(row)
    saved = parse(source, layout, Finder.near(source.path, root).exists)
    lines: list[str] = []
    as_saved = True
    for line, old in zip(source.lines, saved.iter_rows(named=True), strict=True):
        if old["is_row"]:
            read = old | {"text": old["text"] or old.get("written", old["text"])}
            edits = [
                {name: new[name] for name in new if new[name] not in (None, read[name])}
                for new in repaired[old["line"]]
            ]
            as_saved = bool(edits) and (old["unclear"] or (edits == [{}] and separator == source.dialect.separator))
            if not as_saved:
                lines += [_line((_edited(old, edit)[name] for name in layout.fields), separator) for edit in edits]
                continue
        elif old["form"] not in ("separator", "columns"):  # those continue a cell of the row above
            as_saved = True
        if as_saved:
            lines.append(line)
    return source.as_saved(lines)


def _edited(old: dict[str, Any], edit: dict[str, str]) -> dict[str, Any]:
    """Where a table has the same text twice, a trainer may read either."""
    twin = {"written": edit["text"]} if "text" in edit and old.get("written") == old["text"] else {}
    return old | edit | twin


def _line(cells: Iterable[str | None], separator: str) -> str:
    filled = [cell for cell in cells if cell is not None]
    if separator == "|":
        return "|".join(re.sub(r"[|\r\n]+", " ", cell) for cell in filled)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerow(filled)
    return text.getvalue().removesuffix("\n")
