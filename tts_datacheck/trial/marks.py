"""What became of each row, as a frame with a column for each thing that the trial run can see."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import THIS_PLATFORM
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats.dialect import is_header, looks_like_audio
from tts_datacheck.formats.paths import locate
from tts_datacheck.trial.events import Error, Item, Seen
from tts_datacheck.trial.tables import Row, SeenList
from tts_datacheck.trial.tracing import Traced

# Each holds a detail for the rows that it is true of.
_MARKS = (
    "raised", "unbatchable", "exception", "hung", "left_out", "not_finite", "silent", "too_loud", "printed", "refused",
    "overwritten",
)  # fmt: skip
_FLAWS = {"hung": "hung", "not finite": "not_finite", "silent": "silent", "too loud": "too_loud"}
_REPLACED, _FILTERED = "another row is loaded in their place", "the dataset filters them out"
_LEFT_OUT = {"nothing": "the dataset returns nothing for them", "replaced": _REPLACED}
_UNREACHED = "the sampler never picks them"
_SCHEMA: columns.Schema = {
    "table": pl.Int32,
    **{name: columns.ALL[name] for name in ("split", "line", "raw", "path", "text")},
    "read": pl.List(pl.String),  # null if it was not loaded
    **dict.fromkeys(_MARKS, pl.String),
}
_A_TITLE = re.compile(r"[^\d./\\]*")

Marks = dict[str, str]


@dataclass(frozen=True)
class Marked:
    tables: list[SeenList]
    rows: pl.DataFrame  # `table` counts within `tables`


def mark_rows(seen: Seen, loaders: Sequence[Traced], root: Path) -> Marked:
    marks: dict[Row, Marks] = defaultdict(dict)
    read: dict[Row, list[str]] = defaultdict(list)
    for loader in loaders:
        for index, found in _marks_of_items(seen, loader):
            for row in loader.rows[index]:
                marks[row] |= found
                read[row] += loader.seen.items[index].read
    splits = _splits(loaders)
    for row, why in _find_left_out(loaders, splits):
        marks[row]["left_out"] = why
    by_split = sorted(loaders, key=lambda loader: loader.split != TRAIN)
    tables = list(dict.fromkeys(table for loader in by_split for table in loader.tables))
    records = []
    for number, table in enumerate(tables):
        usual = next(loader.split for loader in by_split if table in loader.tables)
        records += [
            {"table": number, "split": splits.get(row, usual), **_fields(row, read.get(row), root), **marks[row]}
            for row in table.rows
            if row in splits or not _is_title(row, table)
        ]
    return Marked(tables, _complete(pl.DataFrame(records, dict(_SCHEMA)), root))


def _splits(loaders: Sequence[Traced]) -> dict[Row, str]:
    """Of the rows that some dataset holds."""
    splits = {row: VALIDATION for loader in loaders for row in loader.spare}
    for loader in sorted(loaders, key=lambda loader: loader.split == TRAIN):
        splits |= {row: loader.split for row in loader.held if row in loader.reached or row not in splits}
    return splits


def _find_left_out(loaders: Sequence[Traced], held: dict[Row, str]) -> Iterator[tuple[Row, str]]:
    reached = {row for loader in loaders for row in loader.reached}
    for loader in loaders:
        yield from ((row, _UNREACHED) for row in loader.held if row not in reached)
        for table in loader.tables:
            if all(other.is_complete for other in loaders if table in other.tables):
                yield from ((row, _FILTERED) for row in table.rows if row not in held)


def _marks_of_items(seen: Seen, loader: Traced) -> Iterator[tuple[int, Marks]]:
    items = loader.seen.items
    printed = {index: text for index, item in items.items() if (text := seen.printed(*item.output))}
    is_routine = 2 * len(printed) > len(items)
    constant = {item.error for item in items.values() if item.error and not item.is_by_chance}
    for index, item in items.items():
        drew_a_faulty_row = item.is_by_chance and item.error in constant  # as StyleTTS2 does for a reference
        # XTTS draws its rows, and skips a known bad one unread, so only the substitute's file is seen.
        is_substitute = item.flaw == "replaced" and loader.rows_read_for(index) == set(loader.rows[index])
        if drew_a_faulty_row or is_substitute:
            yield index, {}
            continue
        said = "" if is_routine else words.shortened(" ".join(printed.get(index, "").split()), 200)
        yield index, _marks_of(item, said)
    yield from ((index, {"left_out": _REPLACED}) for index in _find_replaced(loader))
    for fault in loader.seen.faults:
        found = _failure("unbatchable", fault.error) if fault.error else {"not_finite": "once it is in a batch"}
        yield from ((index, found) for index in fault.items)


def _marks_of(item: Item, said: str) -> Marks:
    marks = {"overwritten": ""} if any(map(looks_like_audio, item.overwritten)) else {}
    if item.error:
        return marks | _failure("raised", item.error)
    if item.flaw in _LEFT_OUT:
        return marks | {"left_out": _LEFT_OUT[item.flaw]}
    if item.flaw:
        return marks | {_FLAWS[item.flaw]: Message("it prints: {said}", said=said) if said else ""}
    return marks | ({"printed": said} if said else {})


def _failure(mark: str, error: Error) -> Marks:
    return {"refused": error.refusal} if error.refusal else {mark: str(error), "exception": error.name}


def _find_replaced(loader: Traced) -> list[int]:
    """Items for which only other rows' files were opened, in a loader that opens an item's own as a rule."""
    opened = {index: loader.rows_read_for(index) for index, item in loader.seen.items.items() if not item.error}
    strays = [index for index, rows in opened.items() if rows and rows.isdisjoint(loader.rows[index])]
    return strays if 2 * len(strays) <= sum(map(bool, opened.values())) else []


def _is_title(row: Row, table: SeenList) -> bool:
    """Asked only of a row that no dataset holds."""
    is_unlike = _A_TITLE.fullmatch(row.raw) and not all(_A_TITLE.fullmatch(other.raw) for other in table.rows[1:3])
    return row.raw.lstrip().startswith("#") or (row is table.rows[0] and (is_header(row.cells) or bool(is_unlike)))


def _fields(row: Row, read: list[str] | None, root: Path) -> dict[str, object]:
    """The columns of an unknown list are a guess, which only the report's table rests on."""
    cells = [cell.strip() for cell in row.cells]
    clips = [*filter(looks_like_audio, cells), *filter(looks_like_audio, read or ())]
    path = next((clip for clip in clips if os.path.isfile(root / clip)), None) or (clips or cells)[0]
    texts = [cell for cell in cells[1:] if not re.search(r"\w\.(wav|flac|mp3|npy|pt)$|^\d*$", cell)]
    return {
        "line": row.line,
        "raw": row.raw,
        "path": path if not path or "\0" in path else words.relative(root / path, root),
        "text": max(texts, key=len, default=None),
        "read": read and list(dict.fromkeys(read)),
    }


def _complete(rows: pl.DataFrame, root: Path) -> pl.DataFrame:
    return rows.with_columns(
        row=pl.int_range(pl.len(), dtype=pl.Int32),
        audio=locate(rows["path"], root, THIS_PLATFORM),
        is_row=True,
        was_loaded=pl.col("read").is_not_null(),
        text_length=pl.col("text").str.len_chars().cast(pl.Int32),
    )
