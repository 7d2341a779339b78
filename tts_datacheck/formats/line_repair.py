"""What the user meant by a line that is not in the trainer's form."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tts_datacheck.core.decoding import BOM
from tts_datacheck.formats import dialect as dialects
from tts_datacheck.formats.dialect import EDGES, Dialect
from tts_datacheck.formats.layout import Layout

_NUMBER = re.compile(r"\s*-?[0-9.]+\s*")


@dataclass(frozen=True)
class Meaning:
    """`form` names what is odd about the line. If it is `unclear`, `fields` has the path alone."""

    form: str | None
    fields: dict[str, str] = field(default_factory=dict)
    is_row: bool = True
    unclear: bool = False
    surplus: tuple[str, ...] = ()  # cells that the layout has no field for


def repair_line(line: str, number: int, layout: Layout, dialect: Dialect, exists: Callable[[str], bool]) -> Meaning:
    text = dialect.unwrap(dialect.trim(line))
    separator = dialects.separator_of(text) or dialect.separator
    row = dialects.cells(text, separator)
    if not exists(dialect.path_in(row)) and (junk := _junk(text, row, number, layout, dialect)):
        lacks_separator = junk == "non-data" and len(layout.fields) > len(row) == 1 and exists(text.split()[0])
        return (
            Meaning("columns", {"path": text.split()[0]}, unclear=True)
            if lacks_separator
            else Meaning(junk, is_row=False)
        )
    arranged = _arrange(row, separator, layout, dialect)
    if arranged is None:
        return Meaning("separator" if separator != "|" else "columns", {"path": dialect.path_in(row)}, unclear=True)
    padded = dialect.padded or separator != "|" or row[0] != row[0].rstrip()
    fields = {name: _tidy(name, cell, padded) for name, cell in zip(layout.fields, arranged, strict=False)}
    return Meaning(_form(line, separator, fields, layout), fields, surplus=tuple(arranged[len(layout.fields) :]))


def without_losses(meanings: list[Meaning]) -> list[Meaning]:
    """A further column can go if it is the same wherever it is filled. One that varies is data: its lines stay."""
    if len({tuple(map(str.strip, item.surplus)) for item in meanings if "".join(item.surplus).strip()}) < 2:
        return meanings
    return [
        Meaning(item.form, {"path": item.fields["path"]}, unclear=True) if "".join(item.surplus).strip() else item
        for item in meanings
    ]


def _junk(text: str, row: list[str], number: int, layout: Layout, dialect: Dialect) -> str | None:
    if not text.strip(EDGES + "".join(dialects.SEPARATORS) + '"\x1a'):
        return "blank"
    if dialects.is_comment(text) or dialects.is_header(row):
        return "non-data"
    if any(map(dialects.looks_like_audio, row)):
        return None
    if dialects.is_total(row):
        return "non-data"
    if re.search(r"[/\\]", row[0]) and not (number < dialect.first_row_line and len(row) < len(layout.fields)):
        return None  # a path without its extension
    lone = len(layout.fields) > 1 and not any(row[1:])
    return "non-data" if lone or number < dialect.first_row_line else None


def _arrange(row: list[str], separator: str, layout: Layout, dialect: Dialect) -> list[str] | None:
    """One cell for each field of the layout and then the surplus, or None where that would be a guess."""
    named = dialect.fields
    if "text" in named[: len(row)] and "path" in named[: len(row)]:
        row = row + [""] * (len(named) - len(row))  # empty last cells, which an editor or a strip takes away
    if set(layout.fields) <= set(named) and (cells := _in_order(row, separator, Layout(named), dialect)):
        by_name = dict(zip(named, cells, strict=False))
        return [*map(by_name.pop, layout.fields), *by_name.values(), *cells[len(named) :]]
    return _in_order(row, separator, layout, dialect)


def _in_order(row: list[str], separator: str, layout: Layout, dialect: Dialect) -> list[str] | None:
    want = len(layout.fields)
    row = row[: max((index + 1 for index, cell in enumerate(row) if index < want or cell.strip()), default=0)]
    if len(row) <= want or layout.ignores_extra:
        return row if len(row) in layout.counts else None
    if "text" not in layout.fields:
        return None
    start = layout.fields.index("text")
    end = len(row) - (want - start - 1)
    return _absorb_extra(row[:start], row[start:end], row[end:], separator, dialect.width > want and not dialect.header)


def _absorb_extra(head: list[str], middle: list[str], tail: list[str], separator: str, usual: bool) -> list[str] | None:
    """`middle` has several cells where the transcript alone should be."""
    numeric = [_NUMBER.fullmatch(cell) is not None for cell in middle]
    if numeric[0]:
        return None  # a speaker's number, or the start of the transcript?
    if separator == "," and not (usual and all(numeric[1:])):
        return [*head, ",".join(middle), *tail]
    if all(numeric[1:]) and not tail:
        return [*head, *middle]
    # If most rows have this many cells, they are real columns and not separators in a transcript.
    return None if usual else [*head, separator.join(middle), *tail]


def _tidy(name: str, cell: str, padded: bool) -> str:
    if name.endswith("path"):
        return dialects.clean_path(cell)
    if name.startswith("extra"):
        return cell
    # The trainer has no way to escape a bar, and it is not a sound.
    cell = re.sub(r"\s*[|\n][\s|]*", " ", cell) if "|" in cell or "\n" in cell else cell
    return cell.strip() if padded else cell


def _form(line: str, separator: str, fields: dict[str, str], layout: Layout) -> str | None:
    as_read = line.split("|")
    if separator != "|":
        return "separator"
    if len(as_read) not in layout.counts:
        return "columns"
    if any(name.endswith("path") and fields[name] != cell for name, cell in zip(fields, as_read, strict=False)):
        if as_read[0].startswith(BOM):
            return "bom"
        return "stray" if dialects.clean_path(as_read[0]) == fields["path"] else "columns"
    meant, as_read = list(fields.values()), as_read[: len(fields)]
    if meant == as_read:
        return None
    return "columns" if sorted(meant) == sorted(as_read) else "padding"
