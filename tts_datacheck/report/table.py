"""The rows that the report's table shows, packed column by column."""

import base64
import gzip
import io
import re
from dataclasses import dataclass, replace

import polars as pl

from tts_datacheck.core.columns import ON_DISK, completed, own_sound
from tts_datacheck.core.results import Action, Fix, Scan
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.report.charts import length_of

SET_ASIDE = "set aside"  # the split of rows that are in no list
EXAMPLES = 4
MOST_ROWS = 120_000
# Of the page's 30 MB, after base64. Rows with very long texts would pass it before MOST_ROWS.
_MOST_BYTES = 18_000_000
_KEYS = ("path", "text", "split", "occurrence", "sound", "seconds", "offset", "recording")  # a page hands them back


@dataclass(frozen=True)
class Packed:
    data: str  # JSON, gzipped, in base64
    rows: int
    left_out: int


def pack(
    scan: Scan, with_audio: bool, hide: re.Pattern[str] | None, most: int = MOST_ROWS, most_bytes: int = _MOST_BYTES
) -> Packed:
    """`hide` matches a folder to write as ~."""
    while True:
        rows = _chosen(scan, most)
        text = b'{"rows":%b,"hits":[%b]}' % (_columns(scan, rows, with_audio), b",".join(_hits(scan, rows)))
        data = gzip.compress(hide.sub("~", text.decode()).encode() if hide else text, compresslevel=1, mtime=0)
        if len(data) <= most_bytes:
            return Packed(base64.b64encode(data).decode(), rows.height, scan.rows.height - rows.height)
        most = int(rows.height * most_bytes / len(data) * 0.9)


def with_reasons(fix: Fix) -> Scan:
    """The scan before the repair, with the column `aside`: why the repair set the row aside."""
    reasons = _last(fix, Action.SET_ASIDE).select("id", aside="reason")
    return replace(fix.before, rows=fix.before.rows.join(reasons, on="id", how="left", maintain_order="left"))


def with_rows_set_aside(fix: Fix) -> Scan:
    """The scan after the repair, followed by the rows that it set aside, so that they can be heard and corrected."""
    fix = replace(fix, after=_with_uncleaned(fix))
    aside = with_reasons(fix).rows.filter(pl.col("aside").is_not_null())
    if aside.is_empty() or SET_ASIDE in fix.after.rows["split"]:  # `prepare` has added its own
        return fix.after
    corrected = _last(fix, Action.CORRECT_TEXT).select("id", corrected="after")
    aside = aside.join(corrected, on="id", how="left", maintain_order="left").with_columns(
        row=pl.int_range(pl.len(), dtype=pl.Int32) + pl.lit(fix.after.rows["row"].max() or 0, pl.Int32) + 1,
        text=pl.coalesce("corrected", "text"),
        split=pl.lit(SET_ASIDE),
        fate=pl.lit(None, pl.String),
    )
    return replace(fix.after, rows=pl.concat([fix.after.rows, aside], how="diagonal_relaxed"))


def _with_uncleaned(fix: Fix) -> Scan:
    """With the column `uncleaned`: the clip that a cleaned copy was made of, while that is still there."""
    cleaned = _last(fix, Action.CLEAN)["id"].implode()
    own = fix.before.rows.filter(pl.col("id").is_in(cleaned)).unique("id")
    if own.is_empty():
        return fix.after
    rows = fix.after.rows.join(own.select("id", uncleaned=own_sound(own)), on="id", how="left", maintain_order="left")
    is_whole = pl.col("piece").is_null() if "piece" in rows else pl.lit(True)
    return replace(
        fix.after, rows=rows.with_columns(pl.when(is_whole, pl.col("uncleaned") != pl.col("audio")).then("uncleaned"))
    )


def _last(fix: Fix, action: Action) -> pl.DataFrame:
    """Each row's last change of this kind."""
    changes = [(item.row_id, item.reason, item.after) for item in fix.changes if item.action is action]
    schema = {"id": pl.Int32, "reason": pl.String, "after": pl.String}
    return pl.DataFrame(changes, schema, orient="row").unique("id", keep="last")


def playable(scan: Scan) -> set[int]:
    """Among the findings' examples, the rows that have sound."""
    examples = [row for item in scan.findings if item.hits.height for row in item.hits["row"].head(EXAMPLES)]
    return set(scan.rows.filter(pl.col("row").is_in(examples) & (pl.col("seconds") > 0))["row"])


def _chosen(scan: Scan, most: int) -> pl.DataFrame:
    """If not all fit: each finding's worst rows in equal shares, then the first of the others."""
    if scan.rows.height <= most:
        return scan.rows
    flagged = [item.hits["row"] for item in scan.findings if item.hits.height]
    ids = pl.concat([*(hits.head(most // len(flagged)) for hits in flagged), scan.rows["row"].head(most)])
    is_chosen = scan.rows["row"].is_in(ids.unique(maintain_order=True).head(most).implode())
    filled = scan.rows.select(column.name for column in scan.rows if column.count())  # a filter gives nulls memory
    return completed(filled.filter(is_chosen), scan.rows.schema)


def _columns(scan: Scan, rows: pl.DataFrame, with_audio: bool) -> bytes:
    located = as_listed(pl.col("audio"), scan.root)
    table = _with_keys(scan, _as_words(rows)).select(
        "row", "split", "line", "path", "text", "phones", "speaker", "text_length", "fate", "rate", "channels",
        pl.col("^aside$", "^piece$", "^key_.*$"),
        *_heard(rows),
        pl.col("seconds", "loudness").round(4),
        pl.col("pitch_median").cast(pl.Float64).round(),
        length=length_of(scan).round(4),
        exists=ON_DISK,
        stored_in="stored_in",
        audio=pl.when(pl.lit(with_audio) & (located != pl.col("path"))).then(located),
        uncleaned=as_listed(pl.col("uncleaned"), scan.root) if with_audio and "uncleaned" in rows else None,
        envelope=pl.when(pl.lit(with_audio)).then("envelope"),
    )  # fmt: skip
    filled = [name for name in table.columns if table[name].null_count() < table.height or name == "row"]
    return _as_json(table.select(filled))


def _as_words(rows: pl.DataFrame) -> pl.DataFrame:
    """Phonemes that were made of words are reviewed as those, and made again after a correction."""
    return rows.with_columns(listed_text="text", text=pl.coalesce("^words$", "text"))


def _with_keys(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """What a decision knows each row by: the user's own row, even if this is its copy. Null where that is as shown.

    A corrected row has its own text, so that the page can show the correction as one, and take it back.
    """
    if scan.review is None:
        listed = pl.when(pl.col("listed_text") != pl.col("text")).then("listed_text")
        return rows.with_columns(key_seconds=pl.col("seconds").round(3), key_text=listed)
    keys = scan.review.keys.select("id", pl.col(_KEYS).name.prefix("key_"))
    rows = rows.join(keys, on="id", how="left", maintain_order="left")
    corrected = [item["path"] for item in scan.review.decisions if "new_text" in item and "piece" not in item]
    is_corrected = pl.col("key_path").is_in(corrected) & (pl.col("piece").is_null() if "piece" in rows else True)
    is_made = pl.col("text").ne_missing(pl.col("listed_text")) & (pl.col("key_text") == pl.col("listed_text"))
    rows = rows.with_columns(text=pl.when(is_corrected & ~is_made).then("key_text").otherwise("text"))
    return rows.with_columns(
        pl.when(pl.col(f"key_{name}").ne_missing(pl.col(name))).then(f"key_{name}")
        for name in ("path", "text", "split")
    )


def _heard(rows: pl.DataFrame) -> list[pl.Expr]:
    """After --listen. Where the text is phonemes, what was heard cannot take its place."""
    if "heard_marked" not in rows.columns:
        return []
    differs = pl.col("heard_marked").str.contains("⟦")
    return [
        pl.when(differs & (pl.col("spoken_text") == pl.col("text"))).then("heard"),
        pl.when(differs).then("heard_marked"),
    ]


def _hits(scan: Scan, rows: pl.DataFrame) -> list[bytes]:
    shown = rows["row"].implode()
    return [
        _as_json(item.hits.select("row", "detail").filter(pl.col("row").is_in(shown))) if item.hits.height else b"null"
        for item in scan.findings
    ]


def _as_json(table: pl.DataFrame) -> bytes:
    """As a string, it would take two or four bytes for every letter."""
    buffer = io.BytesIO()
    table.select(pl.all().implode()).write_ndjson(buffer)
    return buffer.getvalue()
