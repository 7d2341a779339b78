"""What the preparation leaves: `raw.arrow` with each row's path, tokens and duration, and `duration.json`."""

import io
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from tts_datacheck.core import columns, limits, storage, words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.rules import features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.f5.lists import CsvList
from tts_datacheck.trainers.f5.vocabulary import CHINESE, PLAIN_MARKS
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages
from tts_datacheck.trainers.shared.tables import AS_READ

ROWS, DURATIONS = "raw.arrow", "duration.json"
TOLERANCE = 0.05  # seconds, by which two libraries' lengths for one compressed file may differ
_AGAIN = "Run the preparation again."
FEW_DURATIONS = crashes(
    features.bad_table(Message("{file} has fewer entries than {other}", file=DURATIONS, other=ROWS), _AGAIN, True),
    Crash("IndexError", AT_START, says="list index out of range", inside="get_frame_len"),
)


def is_prepared(folder: Path) -> bool:
    return os.path.isfile(folder / ROWS)


def read_rows(folder: Path) -> pl.DataFrame:
    """With the columns `path`, `prepared_tokens`, `prepared_seconds`, `text` and `has_pinyin`."""
    data = storage.read_bytes(folder / ROWS, "prepared set", limits.LIST_BYTES)
    try:
        rows = pl.read_ipc_stream(io.BytesIO(data))
        tokens = pl.col("text").str.extract_all("(?s).") if rows.schema.get("text") == pl.String else pl.col("text")
        rows = rows.select(
            path=pl.col("audio_path").cast(pl.String),
            prepared_tokens=tokens.cast(pl.List(pl.String)),
            prepared_seconds=pl.col("duration").cast(pl.Float64),
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        damaged = Message("{path} is damaged, or is not F5-TTS's.", path=words.shown(folder / ROWS))
        raise kit.DatacheckError(sentences(damaged, _AGAIN)) from None
    joined = pl.col("prepared_tokens").list.join("")
    return rows.with_columns(text=joined, has_pinyin=joined.str.len_chars() > pl.col("prepared_tokens").list.len())


class _Durations(msgspec.Struct):
    duration: list[float]


def _read_durations(folder: Path) -> list[float] | None:
    try:
        data = storage.read_bytes(folder / DURATIONS, "list of durations", limits.LIST_BYTES)
        return msgspec.convert(json.loads(data), _Durations, strict=False).duration
    except (kit.DatacheckError, ValueError, msgspec.ValidationError, RecursionError):
        return None


@dataclass(frozen=True, kw_only=True)
class PreparedSet(kit.Format):
    """It is only read. A line is a row's place in it."""

    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        rows, durations = read_rows(path), _read_durations(path)
        listed = pl.Series((durations or [])[: rows.height], dtype=pl.Float64)
        rows = rows.with_columns(
            line=pl.int_range(1, pl.len() + 1, dtype=pl.Int32),
            raw=pl.format("{}|{}", "path", "text"),
            audio=kit.locate(rows["path"], context.root, context.platform),
            batched_seconds=listed.extend_constant(None, rows.height - len(listed)),
            is_row=True,
            unclear=False,
            path_intact=True,
        )
        if durations is None:
            check = features.bad_table(Message("{file} is missing or damaged", file=DURATIONS), _AGAIN, True)
            exception = "JSONDecodeError" if os.path.exists(path / DURATIONS) else "FileNotFoundError"
            gates: tuple[Step, ...] = (crashes(check, Crash(exception, AT_START)),)
        else:
            gates = (FEW_DURATIONS,) if len(durations) < rows.height else ()
        return kit.Loaded(columns.completed(rows, {**columns.LISTED, **AS_READ}), gates)


@dataclass(frozen=True, kw_only=True)
class ListFromPrepared(CsvList):
    """A repair turns a prepared set back into a list."""

    def adopt(self, context: kit.Context, corpus: kit.Loaded) -> kit.Loaded:
        return corpus

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        if rows["has_pinyin"].any():
            raise kit.DatacheckError(
                "This set holds pinyin, which cannot be turned back into Chinese text. Repair the list that it was"
                " prepared from."
            )
        return super().write(context, rows, path, original)


@dataclass(frozen=True)
class Staleness:
    """Training never reads the list, so any change needs a new preparation. `renewal` leads to an unused folder."""

    folder: Path
    renewal: tuple[kit.Edit, ...]
    advice: str

    def _check(self, template: str, where: pl.Expr | bool, **values: object) -> kit.Check:
        summary = Message(template, folder=words.shown(self.folder), **values)
        return kit.Check(summary, self.advice, where, edits=self.renewal, rule=features.stale_cache_folder.name)

    def own_steps(self) -> Iterator[Step]:
        """For the rows of the prepared set itself."""
        seconds = pl.col("samples") / pl.col("rate")
        off = pl.max_horizontal((pl.col(name) - seconds).abs() for name in ("prepared_seconds", "batched_seconds"))
        then = "The trainer batches and filters them by the old length."
        yield damages(
            self._check("The prepared set in {folder} holds durations that are not the clips'", off > TOLERANCE), then
        )

    def compare_list(self, state: kit.Walk) -> None:
        """The step that follows the preparation's filters."""
        stored = read_rows(self.folder).with_columns(key=_key(pl.col("path")), prepared_text=_letters(pl.col("text")))
        stored = stored.select("key", "prepared_text", "prepared_seconds", "has_pinyin")
        listed = state.rows.select("fate", "samples", "rate", key=_key(pl.col("audio")), said=kit.TEXT_AS_READ)
        # The same clip may be listed twice, so each is paired with its namesake of the same rank.
        rank = pl.int_range(pl.len()).over("key").alias("rank")
        pairs = listed.with_columns(rank).join(
            stored.with_columns(rank), on=["key", "rank"], how="left", maintain_order="left"
        )
        is_comparable = ~pl.col("said").str.contains(CHINESE) | ~pl.col("has_pinyin")
        differs = pl.col("prepared_seconds").is_null() | (
            (pl.col("prepared_seconds") - pl.col("samples") / pl.col("rate")).abs() > TOLERANCE
        )
        differs |= is_comparable & (_letters(pl.col("said").str.replace_many(PLAIN_MARKS)) != pl.col("prepared_text"))
        stale = pairs.select((kit.USED & differs).fill_null(False)).to_series()
        then = "Training reads only that, and never the list."
        other = "The prepared set in {folder} holds another text or length for these rows, or lacks them"
        state.meet(damages(self._check(other, pl.lit(stale)), then))
        surplus = stored.height - pairs.filter(kit.USED)["prepared_seconds"].count()
        if surplus > 0 and not stale.any():
            more = "The prepared set in {folder} holds {rows} that the list no longer has"
            state.meet(damages(self._check(more, True, rows=words.count(surplus, "row")), then))

    def once_rewritten(self, state: kit.Walk) -> None:
        """A list that is written elsewhere has no prepared set beside it."""
        if state.rows["rewritten"].any():
            older = "The prepared set in {folder} holds the rows as they were before the repair"
            state.meet(damages(self._check(older, True), ""))


def _key(path: pl.Expr) -> pl.Expr:
    """The preparation may have run in another place, or have spelt the path another way."""
    return path.str.replace_all(r"\\", "/").str.replace(r"^.*/data/[^/]+_(pinyin|char|custom)/", "")


def _letters(said: pl.Expr) -> pl.Expr:
    """The preparation puts in spaces of its own."""
    return said.str.replace_all(r"\s", "")
