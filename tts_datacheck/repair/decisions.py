"""What the user decided in the report: rows to keep or drop, and corrected transcripts."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from tts_datacheck.core import storage
from tts_datacheck.core.results import Action
from tts_datacheck.repair.draft import Draft


class Decision(msgspec.Struct, frozen=True):
    """A row is known by its path and text, and not by its line, so the list may be reordered meanwhile."""

    path: str
    text: str | None = None
    split: str | None = None
    occurrence: int = 0  # among rows that are alike in all three
    mark: Literal["keep", "drop"] | None = None
    new_text: str | None = None
    round: int = 0  # it was made on the rows as the earlier rounds left them

    def __post_init__(self) -> None:
        f"{self.path}{self.text}{self.new_text}".encode()  # JSON can hold half of a character, and a list cannot


class Decisions(storage.Record, frozen=True):
    WHAT = "decisions file"
    ADVICE = "Save one from the report."
    rows: list[Decision]


def read_decisions(path: Path) -> list[Decision]:
    return storage.read_record(path, Decisions).rows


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
    by_path = defaultdict(list)
    # A report that is safe to share writes the home folder as ~.
    known = set(draft.rows["path"])
    expanded = [
        msgspec.structs.replace(item, path=f"{Path.home()}{item.path[1:]}")
        if item.path.startswith("~") and item.path not in known
        else item
        for item in decisions
    ]
    named = draft.rows.filter(pl.col("path").is_in([item.path for item in expanded]))
    for row, path, text, split in named.select("row", "path", "text", "split").iter_rows():
        by_path[path].append((row, text, split))
    matched = [(_match(item, by_path[full.path]), item) for item, full in zip(decisions, expanded, strict=True)]
    _correct_texts(
        draft, {row: item.new_text for row, item in matched if row is not None and item.new_text is not None}
    )
    kept, dropped = (
        [row for row, item in matched if row is not None and item.mark == mark] for mark in ("keep", "drop")
    )
    draft.rows = draft.rows.with_columns(kept=pl.col("kept") | pl.col("row").is_in(kept))
    draft.set_aside(pl.col("row").is_in(dropped), "decision", "You marked it to drop")
    return [item for row, item in matched if row is None]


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
    tidy = {row: re.sub(r"\s*[|\t\r\n][\s|]*", " ", text).strip() for row, text in texts.items()}
    value = pl.col("row").replace_strict(tidy, default=None, return_dtype=pl.String)
    draft.change("text", value, Action.CORRECT_TEXT, "You corrected it")
    if draft.rows["phones"].null_count() < draft.rows.height:
        draft.todo.append(
            "This trainer learns from phonemes, which a corrected transcript does not change. Correct your raw list"
            " too, and preprocess it again."
        )
