"""Finds the row that each decision is about, in the set as it now is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl
from msgspec.structs import replace

from tts_datacheck.project.decisions import Decision, Patch, RowKey, make_decision, tidy

KEY_COLUMNS = ("path", "text", "split", "occurrence", "sound", "seconds", "offset", "recording", "is_scripted", "twins")
SAME_SECONDS = 0.011  # resampling and rounding move a clip's length a little
_SAME_CUT_SECONDS, _SAME_WORDS_PERCENT = 0.1, 85  # of a clip, in a recording that was exported again
NO_KEYS = pl.DataFrame(schema=dict.fromkeys(("path", "audio", "sound", "recording"), pl.String))
_Rows = dict[int, RowKey]
_Choices = dict[tuple[int, str | None], dict[str, Any]]  # by a row's id, and the piece


def keys_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's `id`, `audio` and key. A sound that several files have tells none of them."""
    return rows.select(
        "id",
        "audio",
        "path",
        "text",
        "split",
        occurrence=pl.int_range(pl.len(), dtype=pl.Int32).over("path", "text", "split"),
        sound=pl.when(pl.col("audio").n_unique().over("digest") == 1).then("digest"),
        seconds=pl.col("seconds").round(3),
        offset=pl.lit(None, pl.Float64),
        recording=pl.lit(None, pl.String),
        is_scripted=False,
        twins=(pl.len().over("path", "text", "split") - 1).cast(pl.Int32),
    )


def frame_of(keys: Sequence[RowKey]) -> pl.DataFrame:
    """As `keys_of`, for clips that are in no list yet."""
    columns = {name: [getattr(key, name) for key in keys] for name in KEY_COLUMNS}
    rows = pl.DataFrame(columns, schema_overrides={"text": pl.String})
    return rows.with_columns(id=pl.int_range(pl.len(), dtype=pl.Int32), audio="path")


def key_of(row: dict[str, Any]) -> RowKey:
    return RowKey(row["path"] or "", piece=row.get("piece"), **{name: row[name] for name in KEY_COLUMNS[1:]})


@dataclass(frozen=True)
class Decided:
    """Every decision of a set. Those that found their rows have the keys that the rows now have."""

    of_rows: dict[tuple[int, str | None], Decision] = field(default_factory=dict)  # by the row's id, and the piece
    joined: dict[RowKey, int] = field(default_factory=dict)  # the ids of the rows that others are added to
    unmatched: tuple[Decision, ...] = ()  # they are kept, as their rows may come back
    retaken: tuple[str, ...] = ()  # the paths of dropped rows whose clips now have another sound and length

    @property
    def all(self) -> list[Decision]:
        return [*self.of_rows.values(), *self.unmatched]


def decide(keys: pl.DataFrame, stored: Iterable[Decision], patches: Iterable[Patch] = ()) -> Decided:
    """The patches follow the stored decisions, in order."""
    earlier, later = ([part for patch in given for part in _in_parts(patch)] for given in (map(Patch, stored), patches))
    wanted = [key for patch in (*earlier, *later) for key in (patch.decision, patch.decision.joins) if key]
    merger = _Merger(_Finder(keys, wanted))
    for patch in earlier:
        merger.add(patch)
    for patch in later:
        row = merger.add(patch)
        if row is not None and patch.decision.mark == "keep" and not patch.decision.piece:
            merger.keep_pieces(row)
    return merger.finish()


class _Merger:
    """Gathers the choices of each row, whichever key they came under."""

    def __init__(self, finder: "_Finder") -> None:
        self._finder = finder
        self._choices: _Choices = {}
        self._pieces = defaultdict[int, set[str | None]](set)
        self._unmatched: dict[object, Decision] = {}
        self._retaken: dict[int, str] = {}

    def add(self, patch: Patch) -> int | None:
        """Returns the row's id."""
        decision = patch.decision
        row = self._finder.find(decision, self._choices)
        if row is None or (decision.name in self._unmatched and patch.cleared):
            earlier = self._unmatched.get(decision.name)
            self._unmatched[decision.name] = make_decision(decision.key, patch.onto(earlier.choices if earlier else {}))
        if row is not None:
            self._choices[row, decision.piece] = patch.onto(self._choices.get((row, decision.piece), {}))
            self._pieces[row].add(decision.piece)
            if decision.mark == "drop" and _is_another_take(self._finder.rows[row], decision):
                self._retaken[row] = decision.path
        return row

    def keep_pieces(self, row: int) -> None:
        """A report shows a piece that was set aside as its whole row, so to keep that is to want the piece back."""
        for piece in filter(None, self._pieces[row]):
            self._choices[row, piece].pop("mark", None)

    def finish(self) -> Decided:
        rows, joined = self._finder.rows, {}
        for own in (own for own in self._choices.values() if "joins" in own):
            if (row := self._finder.find(make_decision(own["joins"], {}), self._choices)) is not None:
                own["joins"], joined[rows[row]] = rows[row], row
        of_rows = {
            (row, piece): make_decision(replace(rows[row], piece=piece), own)
            for (row, piece), own in self._choices.items()
            if own
        }
        dropped = {row for (row, _), item in of_rows.items() if item.mark == "drop"}
        retaken = tuple(path for row, path in self._retaken.items() if row in dropped)
        return Decided(of_rows, joined, tuple(item for item in self._unmatched.values() if item.choices), retaken)


def _in_parts(patch: Patch) -> list[Patch]:
    """A mark holds for its clip even where the correction or the cut beside it no longer does."""
    decision = patch.decision
    if decision.mark is None or decision.choices.keys() == {"mark"}:
        return [patch]
    rest = replace(decision, mark=None)
    return [Patch(rest, patch.cleared), Patch(make_decision(decision.key, {"mark": decision.mark}))]


class _Finder:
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

    def find(self, decision: Decision, choices: _Choices) -> int | None:
        """Where one of a dropped row's twins has gone, it may be that row."""
        row = self._find(decision, choices)
        was_one_of_several = decision.mark == "drop" and self._dropped[decision.name[:3]] <= decision.twins
        return None if row is None or (was_one_of_several and self.rows[row].twins < decision.twins) else row

    def _find(self, decision: Decision, choices: _Choices) -> int | None:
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


def _is_another_take(key: RowKey, decision: Decision) -> bool:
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
