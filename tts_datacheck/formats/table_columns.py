"""What the columns of a table hold, and where that is only a guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from tts_datacheck.core import languages
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.layout import Layout, other_field
from tts_datacheck.formats.paths import folded

_MEASUREMENT = re.compile(r"\s*\d+[.,]\d+\s*")  # a duration or a score
_NUMBERED = re.compile(r"(?i)\s*(spk|speaker|voice|singer)?[-_ ]?\d+(\.0)?\s*")
_LEAST_LIKENESS = 50  # in percent, of a text as it is written and as it is said
_FEWEST_TO_REPEAT = 6  # in so many rows, some speaker has two


@dataclass(frozen=True)
class Guess:
    """A column that was taken for `field`, and could as well hold something else."""

    fields: tuple[str, ...]
    field: str
    values: tuple[str, ...]


def table_layout(source: Lines) -> Layout:
    """From the header, or else from the values. Every column has a field, so that none is lost."""
    if source.dialect.header:
        return Layout(source.dialect.fields)
    width, rows = source.dialect.width, _whole_rows(source)
    # Unquoted commas in transcripts make rows ragged, and real columns do not.
    ragged = source.dialect.separator == "," and not 3 <= len(rows) == len(source.sample)
    if width < 3 or ragged:
        return Layout(("path", "text")[: max(width, 1)])
    known = _known_fields(rows, width)
    return Layout((*known, *map(other_field, range(len(known), width))), last_optional="written" in known)


def guessed_column(source: Lines) -> Guess | None:
    """Only a table without a header has any."""
    fields, rows = table_layout(source).fields, _whole_rows(source)
    if source.dialect.header or len(fields) < 3 or not rows:
        return None
    cells = dict(zip(fields, zip(*rows, strict=True), strict=True))
    doubts = {
        "speaker": "speaker" in cells and not _are_plainly_speakers(cells["speaker"], cells["path"], fields),
        "language": not all(languages.code_in_list(cell) for cell in set(cells.get("language", ())) if cell.strip()),
        "text": "written" in cells and not _say_the_same(cells["written"], cells["text"]),
    }
    field = next(filter(doubts.get, doubts), None)
    return Guess(fields, field, tuple(dict.fromkeys(cells[field]))) if field else _unread_labels(cells)


def _unread_labels(cells: dict[str, tuple[str, ...]]) -> Guess | None:
    """A further column of names, in a table that has no speaker otherwise."""
    for name, values in cells.items() if "speaker" not in cells else ():
        distinct = tuple(dict.fromkeys(filter(None, values)))
        if name.startswith("extra") and 1 < len(distinct) <= len(values) / 2 and _are_labels(values):
            fields = tuple("speaker" if other == name else other for other in cells)
            return None if _are_measurements(values) else Guess(fields, "speaker", distinct)
    return None


def _whole_rows(source: Lines) -> list[list[str]]:
    return [row for row in source.sample if len(row) == source.dialect.width]


def _known_fields(rows: list[list[str]], width: int) -> tuple[str, ...]:
    second, third = ([row[index] for row in rows] for index in (1, 2))
    if _are_measurements(second):
        return ("path", other_field(1), "text")
    if _are_languages(second):
        with_speaker = width > 3 and _are_labels(third)
        return ("path", "language", "speaker", "text") if with_speaker else ("path", "language", "text")
    if _are_labels(second) and second != third:
        with_language = width > 3 and _are_labels(third)
        return ("path", "speaker", "language", "text") if with_language else ("path", "speaker", "text")
    if _are_measurements(third):
        return ("path", "text")
    if _are_labels(third) and any(row[2] and row[1] != row[2] for row in rows):
        return ("path", "text", "speaker")
    return ("path", "written", "text")


def _are_languages(values: Sequence[str]) -> bool:
    """DE and JP could be people's initials."""
    is_plain = any(value.islower() or value.strip() in ("EN", "ZH") for value in values)
    return is_plain and all(languages.USUAL_CODE.fullmatch(value.strip()) for value in values)


def _are_measurements(values: Sequence[str]) -> bool:
    """A spreadsheet writes the speaker 1 as 1.0."""
    are_numbers = all(_MEASUREMENT.fullmatch(value) or value.strip().isdigit() for value in values)
    return are_numbers and not all(map(_NUMBERED.fullmatch, values))


def _are_labels(values: Sequence[str]) -> bool:
    """A speaker's column is short, and repeats itself."""
    if any(len(value) > 40 or value.rstrip().endswith(tuple(".!?。！？")) for value in values):
        return False
    return len(set(values)) * 3 <= len(values) or all(
        re.fullmatch(r"[\w.-]+", value.strip(), re.ASCII) for value in values
    )


def _are_plainly_speakers(labels: Sequence[str], paths: Sequence[str], fields: tuple[str, ...]) -> bool:
    """Trainers' lists name the speaker before the transcript. After it, people keep notes."""
    if "language" in fields:
        return True
    if len(set(labels)) == len(labels) >= _FEWEST_TO_REPEAT:
        return False
    in_paths = all(folded(label.strip()) in folded(path) for label, path in zip(labels, paths, strict=True) if label)
    are_numbered = all(map(_NUMBERED.fullmatch, filter(None, labels)))
    return fields[1] == "speaker" or len(set(labels)) == 1 or are_numbered or in_paths


def _say_the_same(written: Sequence[str], said: Sequence[str]) -> bool:
    from rapidfuzz import fuzz

    pairs = [(one.lower(), other.lower()) for one, other in zip(written, said, strict=True) if one and other]
    return not pairs or median(fuzz.ratio(*pair) for pair in pairs) >= _LEAST_LIKENESS
