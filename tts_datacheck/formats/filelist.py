"""A list as a frame: both what the trainer reads, and what the user meant."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, limits, storage, words
from tts_datacheck.core.decoding import BOM, Decoded, decode, is_wide
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats import dialect as dialects
from tts_datacheck.formats import placement
from tts_datacheck.formats.dialect import Dialect
from tts_datacheck.formats.layout import AUDIO_NAME, INVISIBLE, WHITESPACE, Layout
from tts_datacheck.formats.line_repair import Meaning, repair_line, without_losses
from tts_datacheck.formats.unsupported import refuse_binary

SURPLUS = "surplus"  # the column for the end of a line, where the trainer ignores it
_SAMPLE_LINES = 300
_PIECE_BYTES = limits.MIB
_MOST_LINES_IN_A_CELL = 10
_LINES_WORTH_SHARING = 50_000
_SPREADSHEET_QUOTE = r'""|\|"[^"]*$'  # doubled, or left open for a line break
_ID_AND_BAR = re.compile(r'[^\s"|]+\|')
_JSON_ARRAY = re.compile(rf"{BOM}?(?:\s*(?:```|// )[^\r\n]*[\r\n]){{0,9}}\s*\[\s*[{{\]]")
_ODD_PATH = rf"""^[\s"'\u201c#]|\s$|[\t{INVISIBLE}]"""


@dataclass(frozen=True)
class Lines:
    """A text file's lines, with how it was saved. `decoded` is kept without its text."""

    path: Path
    lines: pl.Series = field(repr=False)
    decoded: Decoded
    dialect: Dialect
    line_end: str = "\n"
    ends_last_line: bool = True
    is_json_array: bool = False

    def as_saved(self, lines: Iterable[str]) -> str:
        """These lines with the file's own line ends and byte order mark."""
        mark = BOM if self.lines.head(1).str.starts_with(BOM).any() else ""
        text = self.line_end.join(lines).removeprefix(BOM)
        return mark + text + (self.line_end if text and self.ends_last_line else "")

    def with_columns(self, names: Sequence[str]) -> "Lines":
        """With the names of --columns in the place of a header."""
        dialect = self.dialect.with_columns(names)
        others = ("other", *(name for own in placement.NAMES.values() for name in own))
        are_known = all(field or name in others for field, name in zip(dialect.header, dialect.names, strict=True))
        if "path" not in dialect.header or len(names) < dialect.width or not are_known:
            raise DatacheckError(
                "--columns needs a name for each of the {width} columns of {path}, and one of them is path. The others"
                " are text, speaker, language, split, start, end or other.",
                width=dialect.width,
                path=words.shown(self.path),
            )
        return replace(self, dialect=dialect)

    @cached_property
    def sample(self) -> list[list[str]]:
        """The cells of the first rows, with the path first."""
        head = self.lines.slice(self.dialect.first_row_line - 1, _SAMPLE_LINES)
        texts = (self.dialect.unwrap(self.dialect.trim(line)) for line in head)
        rows = (
            dialects.cells(text, self.dialect.separator) for text in texts if text and not dialects.is_comment(text)
        )
        return list(map(self._tidy, rows))

    def _tidy(self, row: list[str]) -> list[str]:
        header, width = self.dialect.header, self.dialect.width
        row = row if "".join(row[width:]).strip() else row[: max(width, 1)]
        index = header.index("path") if "path" in header[: len(row)] else 0
        return [self.dialect.path_in(row), *row[:index], *row[index + 1 :]]


def read_lines(path: Path, encoding: str | None = None) -> Lines:
    data = storage.read_bytes(path, "list", limits.LIST_BYTES)
    refuse_binary(path, data)
    if not is_wide(data):
        with suppress(pl.exceptions.ComputeError):  # it is not UTF-8
            return _lines_of_utf8(path, data, Decoded(""))
    return lines_of_text(path, decode(data, path, encoding))


def lines_of_text(path: Path, decoded: Decoded) -> Lines:
    return _lines_of_utf8(path, decoded.text.encode(), replace(decoded, text=""))


def _lines_of_utf8(path: Path, data: bytes, decoded: Decoded) -> Lines:
    """As one Python string, a long list would take twice the memory, and most of the time."""
    pieces = [pl.Series("raw", piece.splitlines(), pl.Binary).cast(pl.String) for piece in _pieces(data)]
    lines = pl.concat(pieces) if pieces else pl.Series("raw", [], pl.String)
    first_end = re.search(b"\r\n?|\n", data)
    ends = (first_end.group().decode() if first_end else "\n", data.endswith((b"\r", b"\n")))
    if _JSON_ARRAY.match(data[:_PIECE_BYTES].decode(errors="ignore")):  # which may all be on one line
        return Lines(path, lines, decoded, Dialect(), *ends, is_json_array=True)
    overlong = (lines.str.len_chars() > limits.LINE_CHARACTERS).arg_true()
    if len(overlong):
        raise DatacheckError(
            "Line {line} of {path} is over the limit of {limit:,} characters. Is it the right file?",
            line=overlong[0] + 1,
            path=words.shown(path),
            limit=limits.LINE_CHARACTERS,
        )
    return Lines(path, lines, decoded, dialects.sniff(lines.head(_SAMPLE_LINES).to_list()), *ends)


def _pieces(data: bytes) -> Iterator[bytes]:
    """Whole lines, a megabyte at a time, so that a million Python objects never exist at once."""
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _PIECE_BYTES) + 1 or len(data)
        yield data[start:end]
        start = end


def parse(source: Lines, layout: Layout, exists: Callable[[str], bool] = lambda path: False) -> pl.DataFrame:
    """Split every line as the trainer does, then read the odd ones again, generously."""
    rows = _as_the_trainer_reads(source.lines, layout)
    odd = rows.filter(_is_odd(layout, source.dialect))
    if odd.is_empty():
        return rows
    repaired = _repair_lines(odd, source, layout, exists)
    return pl.concat([rows.join(odd.select("line"), on="line", how="anti"), repaired], how="diagonal").sort("line")


def _as_the_trainer_reads(lines: pl.Series, layout: Layout) -> pl.DataFrame:
    raw = _strip(lines) if layout.trims else lines
    rows = _cells(raw, layout.fields).with_columns(
        raw=raw,
        line=pl.int_range(1, len(raw) + 1, dtype=pl.Int32),
        field_count=(raw.str.count_matches("|", literal=True) + 1).cast(pl.Int32),
        is_row=pl.lit(True),
        unclear=pl.lit(False),
        path_intact=pl.lit(True),
    )
    return columns.completed(rows, columns.LISTED)


def _strip(lines: pl.Series) -> pl.Series:
    """The text is most of a list's memory, so it is copied only if it has to change."""
    # As one pattern, it would take five times as long.
    is_padded = lines.str.contains(f"^[{WHITESPACE}]") | lines.str.contains(f"[{WHITESPACE}]$")
    return lines.str.strip_chars(WHITESPACE) if is_padded.any() else lines


def _cells(lines: pl.Series, fields: tuple[str, ...]) -> pl.DataFrame:
    is_large = len(lines) >= _LINES_WORTH_SHARING
    if is_large and len(fields) > 1 and (lines.str.count_matches("|", literal=True) == len(fields) - 1).all():
        first = lines.str.extract("^([^|]*)").alias(fields[0])
        return _cells(_ends(lines, first.str.len_chars() + 1), fields[1:]).insert_column(0, first)
    if is_large and len(fields) == 1 and not lines.str.contains("|", literal=True).any():
        return lines.to_frame(fields[0])
    return lines.str.split_exact("|", len(fields) - 1).struct.rename_fields(list(fields)).struct.unnest()


def _ends(lines: pl.Series, starts: pl.Series) -> pl.Series:
    """Polars shares the lines' memory with a slice only if all start at one place. A list has few such places."""
    parts = pl.DataFrame({"end": lines, "start": starts}).with_row_index().partition_by("start", as_dict=True)
    sliced = (part.with_columns(pl.col("end").str.slice(start)) for (start,), part in parts.items())
    return pl.concat(sliced).sort("index")["end"]


def _is_odd(layout: Layout, dialect: Dialect) -> pl.Expr:
    reordered = set(layout.fields) <= set(dialect.header) and dialect.header[: len(layout.fields)] != layout.fields
    if dialect.separator != "|" or dialect.padded or dialect.wrapper or reordered:
        return pl.col("line") > 0
    return pl.any_horizontal(
        pl.col("field_count") != len(layout.fields),
        ~pl.col("path").str.contains(AUDIO_NAME),
        pl.col("raw").str.contains(_SPREADSHEET_QUOTE),
        *(pl.col(name).str.contains(_ODD_PATH) for name in layout.fields if name.endswith("path")),
    )


def _repair_lines(odd: pl.DataFrame, source: Lines, layout: Layout, exists: Callable[[str], bool]) -> pl.DataFrame:
    lines = source.lines.gather(odd["line"] - 1) if source.dialect.has_empty_first_cells else odd["raw"]
    raw = dict(zip(odd["line"], lines, strict=True))
    meanings: dict[int, Meaning] = {}
    for number in raw:
        if number not in meanings:
            joined = _with_continuation(number, raw, source.dialect.separator, exists)
            meanings[number] = repair_line("\n".join(joined), number, layout, source.dialect, exists)
            rest = Meaning("separator" if meanings[number].form == "separator" else "columns", is_row=False)
            meanings |= dict.fromkeys(range(number + 1, number + len(joined)), rest)
    ordered = [meanings[number] for number in raw]
    if layout.ignores_extra:
        odd = odd.with_columns(pl.Series(SURPLUS, ["|".join(item.surplus) or None for item in ordered], pl.String))
    else:
        ordered = without_losses(ordered)
    meant = {name: pl.Series([item.fields.get(name) for item in ordered], dtype=pl.String) for name in layout.fields}
    intact = pl.all_horizontal(pl.col(name).eq_missing(meant[name]) for name in layout.fields if name.endswith("path"))
    return odd.with_columns(
        form=pl.Series([item.form for item in ordered], dtype=pl.String),
        is_row=pl.Series([item.is_row for item in ordered]),
        unclear=pl.Series([item.unclear for item in ordered]),
        path_intact=intact,
        text_as_read=pl.when(intact & (pl.col("field_count") == len(layout.fields))).then("text"),
        **meant,
    )


def _with_continuation(number: int, raw: dict[int, str], separator: str, exists: Callable[[str], bool]) -> list[str]:
    """A spreadsheet wraps a cell that holds line breaks in quotes, so one row can span several lines."""
    joined = [raw[number]]
    if f'{separator}"' not in joined[0] or joined[0].count('"') % 2 == 0:
        return joined
    for following in range(number + 1, number + _MOST_LINES_IN_A_CELL):
        if following not in raw or _starts_a_row(raw[following], separator, exists):
            break
        joined.append(raw[following])
        if raw[following].count('"') % 2:
            return joined
    return joined[:1]


def _starts_a_row(line: str, separator: str, exists: Callable[[str], bool]) -> bool:
    """With a clip's name, or with an id that has no extension."""
    return bool(dialects.separator_of(line) or _ID_AND_BAR.match(line)) or exists(line.partition(separator)[0])
