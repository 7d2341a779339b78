"""How a list was really saved: its separator, header and quoting, whatever the trainer expects."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

from tts_datacheck.formats.layout import AUDIO_NAME, AUDIO_SUFFIXES, INVISIBLE, WHITESPACE, other_field

SEPARATORS = ("|", "\t", ";", ",")
EDGES = WHITESPACE + INVISIBLE
_AFTER_PATH = re.compile(rf"(?i)\.(?:{'|'.join(AUDIO_SUFFIXES)})[\"'\u201d{INVISIBLE} \xa0]*([|\t;,])")
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
# A code fence comes with text that was copied from a page. A spreadsheet's error is a row that lost its name.
_COMMENT = re.compile(r'"*(#(?!N/A|[A-Z/0]+[!?])|// )|sep=|```')
_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|totale|sum(me|a)?|gesamt|итого|всего|合[计計]|[总總][计計]|합계)"
    r"( (rows|clips|files|duration|time))?(\s*:.*|\s+[\d(].*)?"
)
_HEADER_WORDS = {
    "path": r"(audio|wave?|file|clip|sound|vocal|utt(erance)?)?_?(file)?_?(path|name|id)?",
    "speaker": r"(speaker|spk|voice|client|singer|actor|narrator|reader|talker|person)_?(name|id)?|sid"
    r"|说话人|角色|話者|화자",
    "language": r"lang(uage)?(_name)?|locale",
    "text": r"(raw_|clean(ed)?_|normali[sz]ed_)?(text|transcript(ion)?|sentence|phonemes?|caption|label)",
}
# Names that stand for a field only where no other column does.
_WEAK_NAMES = re.compile(r"(utt(erance)?|clip|audio|file|sound|wave?)?_?id|name|phonemes?|caption|label")
_COLUMN_NAME = re.compile(r"[^\W\d][\w.()]{0,29}")


@dataclass(frozen=True)
class Dialect:
    separator: str = "|"
    width: int = 0  # the usual number of cells in a row, without a spreadsheet's empty ones at the end
    header: tuple[str | None, ...] = ()  # the field that each column holds
    header_line: int = 0
    first_row_line: int = 1
    padded: bool = False  # a space follows every separator
    names: tuple[str, ...] = ()  # the header's own words, in lower case
    wrapper: str = ""  # what a spreadsheet split the lines at and padded them with, as it does not know bars
    has_empty_first_cells: bool = False  # so a tab that starts a line is no indent

    def trim(self, line: str) -> str:
        return line.rstrip(EDGES).lstrip(EDGES.replace("\t", "") if self.has_empty_first_cells else EDGES)

    def unwrap(self, line: str) -> str:
        """As it was before a spreadsheet opened and saved it."""
        parsed = _csv_cells(line, self.wrapper) if self.wrapper else None
        return self.wrapper.join(parsed).rstrip(self.wrapper) if parsed else line

    def with_columns(self, names: Sequence[str]) -> "Dialect":
        """As the user named them."""
        plain = _plain_names(names)
        return replace(self, header=fields_named(plain), names=plain)

    @property
    def fields(self) -> tuple[str, ...]:
        """The header, with a name of its own for every column."""
        return tuple(
            name if name and name not in self.header[:index] else other_field(index)
            for index, name in enumerate(self.header)
        )

    def path_in(self, row: Sequence[str]) -> str:
        """Transcripts before the path can hold separators, so a last column is counted from the end."""
        index = self.header.index("path") if "path" in self.header else 0
        last = 0 < index == len(self.header) - 1 or index >= len(row)
        return clean_path(row[-1 if last else index])


def sniff(lines: Sequence[str]) -> Dialect:
    """Judge a list by its first lines."""
    outer = Dialect(wrapper=_wrapper([text for line in lines if (text := line.strip(EDGES))]))
    if outer.wrapper:
        return _sniff([outer.unwrap(line.strip(EDGES)) for line in lines], outer)
    if len({line.lstrip(INVISIBLE).startswith("\t") for line in lines if line.strip(EDGES)}) > 1:
        tabbed = _sniff(lines, Dialect(has_empty_first_cells=True))
        if tabbed.separator == "\t" and "path" in tabbed.header[1:] and _are_aligned(lines, tabbed):
            return tabbed
    return _sniff(lines, outer)


def _are_aligned(lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether every clip's name stands in the path's column."""
    rows = (cells(dialect.trim(line), dialect.separator) for line in lines)
    return all(looks_like_audio(dialect.path_in(row)) for row in rows if any(map(looks_like_audio, row)))


def _wrapper(lines: list[str]) -> str:
    """A spreadsheet gives all lines as many cells, and quotes one that holds its separator or a quote."""
    if len(lines) < 3 or not all("|" in line for line in lines):
        return ""
    for separator in ",;":
        table = [_csv_cells(line, separator) for line in lines]
        if not all(row and "|" in row[0] and len(row) == len(table[0] or ()) for row in table):
            continue
        is_padded = 2 * sum(line.endswith(separator) for line in lines) > len(lines)
        if is_padded or any(line.startswith('"') for line in lines):
            return separator
    return ""


def _csv_cells(line: str, separator: str) -> list[str] | None:
    try:
        return next(csv.reader([line], delimiter=separator, strict=True, skipinitialspace=f'{separator} "' in line))
    except csv.Error:
        return None


def _sniff(lines: Sequence[str], known: Dialect) -> Dialect:
    filled = [(number, text) for number, line in enumerate(lines, 1) if (text := known.trim(line))]
    separator = _commonest_separator([text for _, text in filled])
    table = [(number, cells(text, separator)) for number, text in filled if not is_comment(text)]
    rows = [(number, row) for number, row in table if any(map(looks_like_audio, row))]
    split = [(number, row) for number, row in _below_titles(table) if len(row) > 1 and not _header_fields(row)]
    split = split[1:] if split[1:] and _is_unfamiliar_header(split[0][1], table) else split
    rows = rows if rows and 2 * len(rows) >= len(split) else split or table  # a few ids may have an extension
    if not rows:
        return replace(known, separator=separator)
    width = _usual_width([row for _, row in rows])
    texts = (lines[number - 1].strip(EDGES + separator) for number, _ in rows)
    padded = width > 1 and all(text.count(separator) == text.count(f"{separator} ") for text in texts)
    dialect = replace(
        known, separator=separator, width=width, first_row_line=rows[0][0], padded=padded and len(rows) > 1
    )
    above = [(number, row) for number, row in table if number <= rows[0][0]]
    headers = [(number, row) for number, row in above if _header_fields(row) or _is_unfamiliar_header(row, table)]
    if not headers or (not _header_fields(headers[-1][1]) and len(headers[-1][1]) < 3):
        return replace(dialect, header=_implied_header([row for _, row in rows], separator))
    number, names = headers[-1]
    unnamed = len(cells(lines[number - 1].lstrip(EDGES), separator)[len(names) : width])  # trimmed off its end
    named = replace(dialect.with_columns([*names, *[""] * unnamed]), header_line=number)
    return replace(named, header=_complete_header(named, [row for _, row in rows]))


def _below_titles(table: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """A spreadsheet pads a title with separators. Without a header under it, it may be a row that lacks its text."""
    rest = list(dropwhile(lambda item: sum(bool(cell.strip()) for cell in item[1]) < 2, table))
    return rest if rest and (_header_fields(rest[0][1]) or _is_unfamiliar_header(rest[0][1], table)) else table


def are_transcripts(column: Sequence[str]) -> bool:
    """Whether cells are sentences. Speakers and languages are short, or repeat themselves."""
    sentences = {cell for cell in column if re.search(r"\S \S.* \S|[.,!?。、，！？]$", cell.strip())}
    return len(sentences) * 2 > len(column)


def _names_speakers(header: str, column: Sequence[str]) -> bool:
    """A `name` could be the clip's, and a `character` the one that is read aloud."""
    repeats = len(set(column)) < len(column)
    return (header == "name" and repeats) or (header == "character" and (repeats or max(map(len, column)) > 1))


def _complete_header(dialect: Dialect, rows: list[list[str]]) -> tuple[str | None, ...]:
    """Two fields are plain without a known name: the only column of sentences, and the only one of names."""
    header = list(dialect.header)
    columns = enumerate(zip(*(row for row in rows if len(row) == len(header)), strict=True))
    unknown = {index: column for index, column in columns if header[index] is None}
    worded = [
        at for at, column in unknown.items() if are_transcripts(column) and re.search(r"[^\W\d]", "".join(column))
    ]
    named = [at for at, column in unknown.items() if _names_speakers(dialect.names[at], column)]
    for field, places in (("text", worded), ("speaker", named)):
        if field not in header and len(places) == 1:
            header[places[0]] = field
    return tuple(header)


def _usual_width(rows: list[list[str]]) -> int:
    """Empty last columns are not counted, unless they may be where the transcripts belong."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    filled = max((index + 1 for index, column in enumerate(columns) if "".join(column).strip()), default=width)
    return filled if any(map(are_transcripts, columns[1:filled])) else width


def _implied_header(rows: list[list[str]], separator: str) -> tuple[str | None, ...]:
    """Where the path is not first: it and the text, in either order. A table may number its rows before them."""
    is_numbered = separator != "|" and all(len(row) == 3 and row[0].strip().isdigit() for row in rows)
    is_numbered = is_numbered and len({row[0] for row in rows}) == len(rows) > 1
    orders = {tuple("path" if looks_like_audio(cell) else "text" for cell in row[is_numbered:]) for row in rows}
    if is_numbered and orders in ({("path", "text")}, {("text", "path")}):
        return (None, *orders.pop())
    return ("text", "path") if orders == {("text", "path")} else ()


def cells(line: str, separator: str) -> list[str]:
    """Split a line. Quotes count as a spreadsheet's only if they wrap whole cells, as transcripts have their own."""
    if '"' in line and (parsed := _spreadsheet_cells(line, separator)):
        return parsed
    return line.split(separator)


def separator_of(line: str) -> str | None:
    """The separator that follows the audio's name."""
    matches = [match.group(1) for match in _AFTER_PATH.finditer(line)]
    return "|" if "|" in matches else next(iter(matches), None)


def looks_like_audio(cell: str) -> bool:
    return re.search(AUDIO_NAME, clean_path(cell)) is not None


def clean_path(cell: str) -> str:
    path = cell.strip(EDGES).translate(dict.fromkeys(map(ord, INVISIBLE)))
    if len(path) > 1 and path[0] + path[-1] in ('""', "''", "\u201c\u201d"):
        return path[1:-1].strip(EDGES)
    return path


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def is_total(row: Sequence[str]) -> bool:
    """The line in which a spreadsheet adds up a column."""
    label = next((cell.strip(EDGES) for cell in row if cell.strip(EDGES)), "")
    return _TOTAL.fullmatch(label) is not None


def is_header(row: Sequence[str]) -> bool:
    return bool(_header_fields(row))


def _commonest_separator(lines: list[str]) -> str:
    if votes := Counter(filter(None, map(separator_of, lines))):
        return votes.most_common(1)[0][0]
    for separator in SEPARATORS:  # where the path comes last, no separator follows it
        if any(len(_header_fields(cells(line, separator))) > 1 for line in lines[:10]):
            return separator
    for separator in SEPARATORS[:2] if any(map(looks_like_audio, lines)) else SEPARATORS:  # a name may hold a comma
        if sum(separator in line for line in lines) * 2 > len(lines):
            return separator
    return "|"


def _spreadsheet_cells(line: str, separator: str) -> list[str] | None:
    parsed = _csv_cells(line, separator)
    if separator != "|" or line.startswith('"'):
        return parsed
    # With bars, `a.wav|"Hello."` is a transcript in quotes.
    # Only a doubled quote, or a wrapped bar or line break, gives a spreadsheet away.
    wrapped = (cell[1:-1] for cell in _QUOTED_CELL.findall(line))
    return parsed if any(re.search('""|[|\n]', cell) for cell in wrapped) else None


def fields_named(names: Sequence[str]) -> tuple[str | None, ...]:
    """The field that each name stands for. Of `id` and `path`, or of `phonemes` and `text`, only the second counts."""
    fields = [
        next(
            (field for field, pattern in _HEADER_WORDS.items() if name.strip("_") and re.fullmatch(pattern, name)), None
        )
        for name in names
    ]
    plainly_named = {field for field, name in zip(fields, names, strict=True) if not _WEAK_NAMES.fullmatch(name)}
    return tuple(
        None if field in plainly_named and _WEAK_NAMES.fullmatch(name) else field
        for field, name in zip(fields, names, strict=True)
    )


def _plain_names(row: Sequence[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"[ -]", "_", clean_path(cell).strip("{}<>").lower()) for cell in row[:50])


def _header_fields(row: Sequence[str]) -> tuple[str | None, ...]:
    fields = fields_named(_plain_names(row))
    known = sum(field is not None for field in fields)
    return fields if "path" in fields and known >= min(2, len(row)) and not any(map(looks_like_audio, row)) else ()


def _is_unfamiliar_header(row: Sequence[str], table: list[tuple[int, list[str]]]) -> bool:
    """It names the clip's column, and its other cells are names too, if none that is known.

    Further right, `file` or `sound` may be a transcript, unless clips lie below it, or sentences elsewhere.
    """
    names = _plain_names(row)
    if len(row) < 2 or not all(map(_COLUMN_NAME.fullmatch, names)) or any(map(looks_like_audio, row)):
        return False
    below = [[other[at] for _, other in table if other[at:]] for at in range(len(row))]
    worded = {at for at, column in enumerate(below) if are_transcripts(column)}
    places = (at for at, field in enumerate(fields_named(names)) if field == "path")
    return any(at == 0 or any(map(looks_like_audio, below[at])) or (worded and at not in worded) for at in places)
