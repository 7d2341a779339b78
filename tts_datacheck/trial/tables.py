"""The lists that the trainer read, whatever their layout, and how a string leads back to one of their rows."""

import json
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tts_datacheck.core.decoding import BOM
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats import dialect
from tts_datacheck.formats.filelist import Lines, read_lines

CONFIG_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_NO_LIST = re.compile(r"\.(py|pyc|pth?|ckpt|np[yz]|bin|pkl|safetensors|onnx|arrow|zip|log|ya?ml|toml|ini|nb[ic])$")
_MOST_ALIKE = 20  # files of one kind in one folder; more are transcripts or features, with one for each clip
_MOST_COLUMNS, _MOST_ENDINGS, _LONGEST = 16, 3, 400
_LONGEST_LABEL, _TELLING = 3, 3  # a key as short as a speaker's number may match by chance, so a longer one weighs more
_ENDING = re.compile(r"\.\w{1,10}$")


@dataclass(eq=False)
class Row:
    line: int  # 0 for an item that is in no list
    raw: str
    cells: list[str]


@dataclass(eq=False)
class SeenList:
    path: Path | None
    rows: list[Row]
    blank_lines: list[int] = field(default_factory=list)

    @cached_property
    def indexes(self) -> "list[ColumnIndex]":
        """One for each column that tells rows apart."""
        width = min(max((len(row.cells) for row in self.rows), default=0), _MOST_COLUMNS)
        columns = ([(row.cells[number], row) for row in self.rows if row.cells[number:]] for number in range(width))
        return [ColumnIndex(column) for column in columns if _tells_apart([cell for cell, _ in column])]

    @property
    def lists_clips(self) -> bool:
        """Or is empty, as no vocabulary is."""
        return all("|" in row.raw or any(map(dialect.looks_like_audio, row.cells)) for row in self.rows[:1])

    @property
    def is_vocabulary(self) -> bool:
        """Its digits and syllables would match clips with short names. No clip is named by a lone comma or stop."""
        return not self.lists_clips and any(row.raw.strip() in (",", ".", "?") for row in self.rows)


def _tells_apart(cells: list[str]) -> bool:
    return 2 * len(set(cells)) > len(cells) or dialect.looks_like_audio(cells[0])


@dataclass(frozen=True)
class RowMatch:
    rows: list[Row]
    strength: float


class ColumnIndex:
    """A loader may put a folder before a cell, add or change its ending, or keep only its last part."""

    def __init__(self, column: list[tuple[str, Row]]) -> None:
        self._tiers: list[dict[str, list[Row]]] = [defaultdict(list) for _ in range(3)]
        for cell, row in column:
            whole = _normal(cell)
            stem = _ENDING.sub("", whole)
            for tier, key in zip(self._tiers, (whole, stem, stem.rpartition("/")[2]), strict=True):
                tier[key].append(row)

    def find(self, strings: Sequence[str]) -> RowMatch | None:
        keys = [key for text in strings for key in _shortenings(text)]
        for weakness, tier in enumerate(self._tiers):
            if key := min((key for key in keys if key in tier), key=lambda key: len(tier[key]), default=None):
                rows, is_telling = _most_alike(tier[key], strings), len(key) > _LONGEST_LABEL
                return RowMatch(rows, (len(self._tiers) - weakness + _TELLING * is_telling) / len(rows))
        return None


def _normal(text: str) -> str:
    return posixpath.normpath(text[:_LONGEST].strip().lstrip(BOM).strip('"').replace("\\", "/"))


def _shortenings(text: str) -> Iterator[str]:
    """Longest first."""
    parts = _normal(text).split("/") if text.strip() else []
    for start in range(len(parts)):
        key = "/".join(parts[start:])
        yield key
        for _ in range(_MOST_ENDINGS):
            key, stripped = _ENDING.subn("", key)
            if not (stripped and key):
                break
            yield key


def _most_alike(rows: list[Row], strings: Sequence[str]) -> list[Row]:
    """Among rows with one clip, those whose other cells agree too."""
    if len(rows) == 1:
        return rows
    held = {text.strip() for text in strings}
    scores = [sum(cell.strip()[:_LONGEST] in held for cell in row.cells) for row in rows]
    best = max(scores)
    return [row for row, score in zip(rows, scores, strict=True) if score == best]


def read_tables(paths: Iterable[str]) -> list[SeenList]:
    possible = [Path(path) for path in paths if not (_NO_LIST.search(path.lower()) or dialect.looks_like_audio(path))]
    alike = Counter((path.parent, path.suffix) for path in possible)
    few = (path for path in possible if alike[path.parent, path.suffix] <= _MOST_ALIKE and os.path.isfile(path))
    return [table for table in map(_read_table, few) if table and not table.is_vocabulary]


def _read_table(path: Path) -> SeenList | None:
    try:
        source = read_lines(path)
    except DatacheckError:
        return None
    lines = list(enumerate(source.lines.str.strip_prefix(BOM), 1))
    filled = [(number, raw) for number, raw in lines if raw.strip()]
    if path.suffix.lower() == ".json" and not (len(filled) > 1 and _json_cells(filled[0][1])):
        return None
    rows = [Row(number, raw, _json_cells(raw) or _cells(raw, source)) for number, raw in filled]
    return SeenList(path, rows, [number for number, raw in lines if not raw.strip()])


def _cells(raw: str, source: Lines) -> list[str]:
    """As a scan splits the list. The file may be none, and a comma in prose divides nothing."""
    usual = source.dialect.separator
    if dialect.separator_of(raw) == usual:
        return dialect.cells(raw, usual)
    separator = next((mark for mark in "|\t" if mark in raw), None)
    if separator or source.path.suffix.lower() == ".csv":
        return dialect.cells(raw, separator or usual)
    return [raw, *raw.split(maxsplit=1)] if " " in raw.strip() else [raw]  # Kaldi's `id path`, or a path with spaces


def _json_cells(raw: str) -> list[str]:
    try:
        fields = json.loads(raw) if raw.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return []
    return [value.encode(errors="replace").decode() for value in fields.values() if isinstance(value, str)]
