"""Finds the row that a decision is about, in the set as it now is."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl

from tts_datacheck.project.decisions import Decision, RowKey, tidy
from tts_datacheck.project.keys import key_of

SAME_SECONDS = 0.011  # resampling and rounding move a clip's length a little
_SAME_CUT_SECONDS, _SAME_WORDS_PERCENT = 0.1, 85  # of a clip, in a recording that was exported again
_Rows = dict[int, RowKey]
Choices = dict[tuple[int, str | None], dict[str, Any]]  # by a row's id, and the piece


class Finder:
    """It holds only the rows that could be meant, as a set can have a million."""

    def __init__(self, keys: pl.DataFrame, wanted: Sequence[RowKey]) -> None:
        dropped = {key.name for key in wanted if isinstance(key, Decision) and key.mark == "drop"}
        self._dropped = Counter(name[:3] for name in dropped)
        is_named = pl.col("path").is_in([key.path for key in wanted]) if wanted else pl.lit(False)
        self.rows = {row["id"]: key_of(row) for row in keys.filter(is_named).iter_rows(named=True)}
        self._unchanged: dict[RowKey, int] = {_whole(key): row for row, key in self.rows.items()}
        self._by_name, self._by_sound = defaultdict[str, _Rows](dict), defaultdict[str, _Rows](dict)
        if sought := [key for key in wanted if _whole(key) not in self._unchanged]:
            self._index(keys, sought)

    def _index(self, keys: pl.DataFrame, sought: Sequence[RowKey]) -> None:
        is_named = pl.col("path").is_in([key.path for key in sought])
        same_name = pl.col("audio").str.extract(r"([^/]*)$").is_in([PureWindowsPath(key.path).name for key in sought])
        same_sound = pl.col("sound").is_in([key.sound for key in sought if key.sound])
        same_recording = pl.col("recording").is_in([key.recording for key in sought if key.recording])
        for row in keys.filter(is_named | same_name | same_sound | same_recording).iter_rows(named=True):
            key = self.rows[row["id"]] = key_of(row)
            self._by_sound[key.sound or ""][row["id"]] = key
            for name in (key.path, *_spellings(row["audio"] or "")):
                self._by_name[name][row["id"]] = key

    def find(self, decision: Decision, choices: Choices) -> int | None:
        """Where one of a dropped row's twins has gone, it may be that row."""
        row = self._find(decision, choices)
        was_one_of_several = decision.mark == "drop" and self._dropped[decision.name[:3]] <= decision.twins
        return None if row is None or (was_one_of_several and self.rows[row].twins < decision.twins) else row

    def _find(self, decision: Decision, choices: Choices) -> int | None:
        if (unchanged := self._unchanged.get(_whole(decision))) is not None:
            return unchanged
        sounding = self._sounding(decision)
        if decision.offset is not None and (clips := sounding or self._exported_again(decision)):
            row, key = next(iter(clips.items()))  # a draft may now be worded otherwise, but a script is the user's own
            is_edited = key.is_scripted and decision.is_scripted and key.text not in (decision.text, decision.new_text)
            return None if is_edited and decision.new_text is not None else row
        rows = sounding or self._named(decision)
        if decision.cuts:  # its times are not those of another take
            rows = {row: key for row, key in rows.items() if _lasts_as_long(key, decision)}
        texts = {tidy(text) for text in (decision.text or "", decision.new_text) if text is not None}
        alike = [row for row, key in rows.items() if not texts.isdisjoint(_texts(key, choices.get((row, None), {})))]
        if same := [row for row in alike if rows[row].split == decision.split] or alike:
            return same[decision.occurrence] if 0 <= decision.occurrence < len(same) else None
        # The text has been edited since. A mark is about the clip, but a correction would undo that edit.
        if len(rows) != 1 or decision.offset is not None:
            return None
        ((row, key),) = rows.items()
        is_of_text = key.offset is None and (decision.new_text is not None or decision.splits)
        return None if is_of_text or _sounds_different(key, decision) else row

    def _sounding(self, decision: Decision) -> _Rows:
        rows = self._by_sound.get(decision.sound, {}) if decision.sound else {}
        return {
            row: key for row, key in rows.items() if key.offset == decision.offset and _lasts_as_long(key, decision)
        }

    def _exported_again(self, decision: Decision) -> _Rows:
        """The one clip of the recording of that name that is as long, and has the same words or else the same place."""
        from rapidfuzz import fuzz

        def is_alike(key: RowKey) -> bool:
            if key.text and decision.text:
                return fuzz.ratio(key.text, decision.text) >= _SAME_WORDS_PERCENT
            return abs((key.offset or 0) - (decision.offset or 0)) < _SAME_CUT_SECONDS

        rows = {
            row: key
            for row, key in self.rows.items()
            if decision.recording and key.recording == decision.recording and key.sound != decision.sound
            if abs((key.seconds or 0) - (decision.seconds or 0)) < _SAME_CUT_SECONDS and is_alike(key)
        }
        return rows if len(rows) == 1 else {}

    def _named(self, decision: Decision) -> _Rows:
        """This very path comes before one that only ends so. A clip that `prepare` named needs no folder."""
        rows = self._by_name.get(decision.path, {})
        namesakes = self._by_name.get(PureWindowsPath(decision.path).name, {})
        own = {row: key for row, key in rows.items() if key.path == decision.path}
        return own or rows or {row: key for row, key in namesakes.items() if key.offset is not None}


def _whole(key: RowKey) -> RowKey:
    return RowKey(key.path, key.text, key.split, key.occurrence, None, key.sound, key.seconds, key.offset)


def _sounds_different(key: RowKey, decision: Decision) -> bool:
    return bool(key.sound and decision.sound and key.sound != decision.sound) or not _lasts_as_long(key, decision)


def is_another_take(key: RowKey, decision: Decision) -> bool:
    """A clip that was only cleaned or converted keeps its length. Of a recording's, that says too little."""
    return not _lasts_as_long(key, decision) if key.offset is None else decision.sound not in (None, key.sound)


def _lasts_as_long(key: RowKey, decision: Decision) -> bool:
    return key.seconds is None or decision.seconds is None or abs(key.seconds - decision.seconds) < SAME_SECONDS


def _texts(key: RowKey, choices: dict[str, Any]) -> set[str]:
    """A later decision may have been made on the corrected text."""
    return {tidy(key.text or ""), tidy(choices.get("new_text", key.text or ""))}


def _spellings(audio: str) -> Iterator[str]:
    """The ways in which a list, or a report that hides the home folder, can have named it."""
    yield audio
    if audio.startswith(home := Path.home().as_posix()):
        hidden = f"~{audio.removeprefix(home)}"
        yield from (hidden, hidden.replace("/", "\\"))
    parts = audio.split("/")
    for start in range(1, len(parts)):
        yield from ("/".join(parts[start:]), "\\".join(parts[start:]), "/".join([".", *parts[start:]]))
