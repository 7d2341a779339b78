"""What the user decided in the report: rows to keep or drop, and corrected transcripts."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.repair.draft import Draft

VERSION = 1


@dataclass(frozen=True)
class Decision:
    """A row is known by its path and text, and not by its line, so the list may be reordered meanwhile."""

    path: str
    text: str | None = None
    split: str | None = None
    occurrence: int = 0  # among rows that are alike in all three
    mark: str | None = None
    new_text: str | None = None


def read_decisions(path: Path) -> list[Decision]:
    entries = storage.read_record(path, "decisions file", VERSION).get("rows")
    if not isinstance(entries, list):
        raise DatacheckError(f"{words.shown(path)} is not a decisions file. Save one from the report.")
    return [_decision(entry, f"Entry {number} of {words.shown(path)}") for number, entry in enumerate(entries, 1)]


def _decision(entry: object, where: str) -> Decision:
    if not isinstance(entry, dict) or not isinstance(entry.get("path"), str):
        raise DatacheckError(f"{where} has no path.")
    texts = [entry.get(key) for key in ("path", "text", "split", "new_text")]
    plain = all(
        text is None or (isinstance(text, str) and text.encode("utf-8", "replace").decode() == text) for text in texts
    )
    if not plain or entry.get("mark") not in (None, "keep", "drop") or type(entry.get("occurrence", 0)) is not int:
        raise DatacheckError(f'{where} is damaged: its mark must be "keep" or "drop", and its texts must be text.')
    return Decision(
        entry["path"],
        entry.get("text"),
        entry.get("split"),
        entry.get("occurrence", 0),
        entry.get("mark"),
        entry.get("new_text"),
    )


def apply_decisions(draft: Draft, decisions: list[Decision]) -> list[Decision]:
    """Returns those that match no row. A repair's report has the repaired paths, so they get a second try later."""
    if not decisions:
        return []
    by_path = defaultdict(list)
    # A report that is safe to share writes the home folder as ~.
    known = set(draft.rows["path"])
    decisions = [
        item if item.path in known else replace(item, path=item.path.replace("~", str(Path.home()), 1))
        for item in decisions
    ]
    named = draft.rows.filter(pl.col("path").is_in([item.path for item in decisions]))
    for row, path, text, split in named.select("row", "path", "text", "split").iter_rows():
        by_path[path].append((row, text, split))
    matched = [(_match(item, by_path[item.path]), item) for item in decisions]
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
    draft.change("text", value, "correct-text", "You corrected it")
    if draft.rows["phones"].null_count() < draft.rows.height:
        draft.todo.append(
            "This trainer learns from phonemes, which a corrected transcript does not change. Correct your raw list"
            " too, and preprocess it again."
        )
