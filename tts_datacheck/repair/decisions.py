"""What the user decided in review: rows to keep or drop, corrected transcripts, and clips to trim, split or join."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import polars as pl

from tts_datacheck.core import storage
from tts_datacheck.core.results import Action
from tts_datacheck.repair.draft import Draft

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class RowKey(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row is known by its path and text, and not by its line, so the list may be reordered meanwhile."""

    path: str
    text: str | None = None
    split: str | None = None
    occurrence: int = 0  # among rows that are alike in all three


class SplitPoint(msgspec.Struct, frozen=True):
    at: Seconds
    text: str | None = None  # of the piece that starts here


class Decision(RowKey, frozen=True):
    mark: Literal["keep", "drop"] | None = None
    new_text: str | None = None  # with splits, of the first piece
    round: int = 0  # it was made on the rows as the earlier rounds left them
    start: Seconds | None = None
    end: Seconds | None = None
    splits: tuple[SplitPoint, ...] = ()
    joins: RowKey | None = None  # the clip to whose end this one is added

    def __post_init__(self) -> None:
        # JSON can hold half of a character, and a list cannot.
        texts = (self.path, self.text, self.new_text, self.joins.path if self.joins else None)
        "".join(filter(None, (*texts, *(split.text for split in self.splits)))).encode()

    @property
    def key(self) -> RowKey:
        return RowKey(self.path, self.text, self.split, self.occurrence)

    @property
    def cuts(self) -> bool:
        return bool(self.start or self.end or self.splits or self.joins)


class Decisions(storage.Record, frozen=True):
    """Version 2 has cuts. The first release would skip them, and so keep half of a split clip's text."""

    WHAT = "decisions file"
    ADVICE = "Save one from the report."
    NEWEST = 2
    rows: list[Decision]


@dataclass(frozen=True)
class Cut:
    """A decision on a clip's sound, once its row is found."""

    decision: Decision
    joins: int | None  # the id of the row before it


def read_decisions(path: Path) -> list[Decision]:
    return storage.read_record(path, Decisions).rows


def write_decisions(path: Path, rows: list[Decision]) -> None:
    """Without `write_record`'s indenting, which is too slow for a file that is written at every key."""
    record = Decisions(rows, version=2 if any(item.cuts for item in rows) else 1)
    storage.write_bytes(path, msgspec.json.encode(record), durable=True)


def tidy(text: str) -> str:
    return re.sub(r"\s*[|\t\r\n][\s|]*", " ", text).strip()


def apply_decisions(draft: Draft, decisions: list[Decision]) -> list[Decision]:
    """Returns those that match no row. A repair's report has the repaired paths, so they get a second try later."""
    unmatched = []
    for number in sorted({item.round for item in decisions}):
        waiting = [item for item in decisions if item.round == number]
        # A file without rounds can hold a correction of a correction.
        while waiting and (left := _apply_together(draft, waiting)) != waiting:
            waiting = left
        unmatched += waiting
    return unmatched


def _apply_together(draft: Draft, decisions: list[Decision]) -> list[Decision]:
    joined = [Decision(*msgspec.structs.astuple(item.joins)) for item in decisions if item.joins]
    found = _rows_of(draft, [*decisions, *joined])
    matched = [(row, item) for item in decisions if (row := found[item]) is not None]
    # A split clip keeps its whole text until its sound is cut too.
    _correct_texts(
        draft, {row: item.new_text for row, item in matched if item.new_text is not None and not item.splits}
    )
    _note_cuts(draft, matched, {item.key: found[item] for item in joined})
    dropped = [row for row, item in matched if item.mark == "drop"]
    kept = [row for row, item in matched if item.mark == "keep" or item.cuts]  # to cut a clip is to want it
    draft.rows = draft.rows.with_columns(kept=pl.col("kept") | pl.col("row").is_in(kept))
    draft.set_aside(pl.col("row").is_in(dropped), "decision", "You marked it to drop")
    return [item for item in decisions if found[item] is None]


def _rows_of(draft: Draft, decisions: list[Decision]) -> dict[Decision, int | None]:
    names = {item: list(_spellings(item.path)) for item in decisions}
    wanted = {name for spellings in names.values() for name in spellings}
    by_name = defaultdict(list)
    for row, path, whole, text, split in draft.rows.select(
        "row", "path", "original_audio", "text", "split"
    ).iter_rows():
        # A conversion lists the clips by their whole paths, and the decisions were made on the list before it.
        ends = _ends(whole or "") if draft.options.to else ()
        for name in wanted.intersection((path, whole, *ends)):
            by_name[name].append((row, text, split))
    return {item: _match(item, next(filter(None, map(by_name.get, names[item])), [])) for item in decisions}


def _spellings(path: str) -> Iterator[str]:
    yield path
    if path.startswith("~"):  # the home folder, in a report that is safe to share
        yield from (home + path[1:] for home in (str(Path.home()), Path.home().as_posix()))


def _ends(path: str) -> Iterator[str]:
    """The ways in which a list can have named it."""
    parts = path.split("/")
    for start in range(1, len(parts)):
        yield from ("/".join(parts[start:]), "\\".join(parts[start:]), "/".join([".", *parts[start:]]))


def _note_cuts(draft: Draft, matched: list[tuple[int, Decision]], joined: dict[RowKey, int | None]) -> None:
    if cuts := [(row, item) for row, item in matched if item.cuts and item.mark != "drop"]:
        ids = dict(draft.rows["row", "id"].rows())
        for row, item in cuts:
            draft.cuts[ids[row]] = Cut(item, ids.get(joined[item.joins]) if item.joins else None)


def _match(decision: Decision, rows: list[tuple[int, str | None, str]]) -> int | None:
    alike = [(row, split) for row, text, split in rows if text in (decision.text, decision.new_text or decision.text)]
    same = [row for row, split in alike if split == decision.split] or [row for row, _ in alike]
    if same:
        return same[decision.occurrence] if 0 <= decision.occurrence < len(same) else None
    # The text has been edited since. A mark is about the clip, but a correction would undo that edit.
    return rows[0][0] if len(rows) == 1 and decision.new_text is None else None


def _correct_texts(draft: Draft, texts: dict[int, str]) -> None:
    if not texts:
        return
    tidied = {row: tidy(text) for row, text in texts.items()}
    value = pl.col("row").replace_strict(tidied, default=None, return_dtype=pl.String)
    draft.change("text", value, Action.CORRECT_TEXT, "You corrected it")
    if draft.rows["phones"].null_count() < draft.rows.height:
        draft.todo.append(
            "This trainer learns from phonemes, which a corrected transcript does not change. Correct your raw list"
            " too, and preprocess it again."
        )
