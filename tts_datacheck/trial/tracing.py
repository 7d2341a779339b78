"""From the items of each loader to the rows of the lists, and which loader is the one that trains."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats import dialect
from tts_datacheck.trial.events import SeenLoader
from tts_datacheck.trial.tables import ColumnIndex, Row, SeenList

_SAMPLE = 200
_LEAST_SHARE = 0.1  # of a loader's items, for a list to count as one of its own
_OF_VALIDATION = re.compile(r"(?<![a-z])(e?val|dev(?!ice)|test|cv(?![a-z]))", re.IGNORECASE)


@dataclass
class Traced:
    """A loader, with the rows of each item. Items that are in no list get a table of their own, without a path."""

    seen: SeenLoader
    split: str = VALIDATION
    tables: dict[SeenList, ColumnIndex | None] = field(default_factory=dict)
    rows: dict[int, list[Row]] = field(default_factory=dict)
    spare: list[Row] = field(default_factory=list)
    is_complete: bool = False  # every item's row is known, so a row without an item was filtered out

    @property
    def table(self) -> SeenList | None:
        return next((table for table in self.tables if table.path), None)

    @property
    def held(self) -> list[Row]:
        return [row for rows in self.rows.values() for row in rows]

    @cached_property
    def reached(self) -> set[Row]:
        """The rows of the items that the sampler picks."""
        unreached = set(self.seen.plan.unreached)
        return {row for index, rows in self.rows.items() if index not in unreached for row in rows}

    def rows_read_for(self, index: int) -> set[Row]:
        finders = [finder for finder in self.tables.values() if finder]
        matches = (finder.find([path]) for finder in finders for path in self.seen.items[index].read)
        return {row for match in matches if match for row in match.rows}


def trace(loaders: Sequence[SeenLoader], tables: Sequence[SeenList]) -> list[Traced]:
    traced = [_trace_loader(loader, tables) for loader in loaders]
    if traced:
        max(traced, key=_likeness_to_training).split = TRAIN
    unclaimed = [table for table in tables if table.lists_clips and not any(table in item.tables for item in traced)]
    for item in traced:
        if item.seen.plan.size == 0:  # it has no strings to go by
            fitting = (table for table in unclaimed if _is_named_for_validation(table) == (item.split == VALIDATION))
            if table := next(fitting, None):
                item.tables[table], item.is_complete = None, True
    return traced


def _is_named_for_validation(table: SeenList | None) -> bool:
    return bool(table and table.path and _OF_VALIDATION.search(table.path.name))


def _likeness_to_training(item: Traced) -> tuple[bool, bool, int]:
    """They are made in either order. The code says most, as in `eval_loader = DataLoader(`."""
    return (
        not _OF_VALIDATION.search(item.seen.made.code),
        not _is_named_for_validation(item.table),
        item.seen.plan.size or 0,
    )


def _trace_loader(loader: SeenLoader, tables: Sequence[SeenList]) -> Traced:
    traced = Traced(loader)
    held = {index: _with_cells(strings) for index, strings in enumerate(loader.plan.held)}
    _claim(traced, held, tables)
    _claim_blank_lines(traced, sorted(held.keys() - traced.rows.keys()))
    traced.is_complete = bool(held) and len(traced.rows) == len(held)
    for finder in filter(None, traced.tables.values()):
        matches = (finder.find(_with_cells(strings)) for strings in loader.plan.spare)
        traced.spare += [row for match in matches if match for row in match.rows]
    read = {index: list(item.read) for index, item in loader.items.items()}
    _claim(traced, read, tables)
    if unlisted := sorted({*range(loader.plan.size or 0), *read} - traced.rows.keys()):
        rows: dict[object, Row] = {}  # a dataset may repeat its rows
        for index in unlisted:
            strings = held.get(index) or read.get(index) or [f"item {index}"]
            traced.rows[index] = [rows.setdefault(tuple(strings), Row(0, "", strings))]
        table = SeenList(None, list(rows.values()))
        traced.tables[table] = next(iter(table.indexes), None)
    return traced


def _claim_blank_lines(traced: Traced, untraced: list[int]) -> None:
    """A loader that takes them for rows has just as many items that match nothing."""
    table = traced.table
    if table and untraced and len(untraced) == len(table.blank_lines):
        blanks = [Row(line, "", [""]) for line in table.blank_lines]
        table.rows = sorted(table.rows + blanks, key=lambda row: row.line)
        traced.rows |= dict.fromkeys(untraced, blanks)


def _with_cells(strings: list[str]) -> list[str]:
    """Some datasets keep whole lines, and after an open quotation mark a text holds the next lines too."""
    return list(dict.fromkeys(cell for text in strings for cell in _possible_cells(text)))


def _possible_cells(text: str) -> Iterator[str]:
    yield text
    yield from re.split("[|\t\n]", text)
    if separator := dialect.separator_of(text):
        yield from dialect.cells(text, separator)


def _claim(traced: Traced, clues: dict[int, list[str]], tables: Sequence[SeenList]) -> None:
    """The column that fits best takes the items that it can, and so on, for a loader may join several lists."""
    candidates = [(table, finder) for table in tables for finder in table.indexes]
    while candidates and (waiting := [index for index in clues if clues[index] and index not in traced.rows]):
        sample = {tuple(clues[index]) for index in waiting[:: len(waiting) // _SAMPLE + 1]}
        fits = [_fit(table, finder, sample) for table, finder in candidates]
        if not max(fits)[0]:
            return
        table, finder = candidates[fits.index(max(fits))]
        candidates = [candidate for candidate in candidates if candidate[0] is not table]
        traced.tables.setdefault(table, finder)
        traced.rows |= {index: match.rows for index in waiting if (match := finder.find(clues[index]))}


def _fit(table: SeenList, finder: ColumnIndex, sample: set[tuple[str, ...]]) -> tuple[float, int]:
    """A column of speakers matches every item too, but few rows. Of two lists that fit alike, the shorter is meant."""
    matches = [match for strings in sample if (match := finder.find(strings))]
    strengths = {match.rows[0]: match.strength for match in matches}
    fits = len(matches) >= _LEAST_SHARE * len(sample) and 2 * len(strengths) >= len(matches)
    return (sum(strengths.values()) if fits else 0, -len(table.rows))
