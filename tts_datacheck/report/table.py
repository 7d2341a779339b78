"""The rows that the report's table shows, packed column by column."""

import base64
import gzip
import json
from dataclasses import dataclass

import polars as pl

from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import Scan
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.report.charts import length_of

MOST_ROWS = 120_000
# Of the page's 30 MB, after base64. Rows with very long texts would pass it before MOST_ROWS.
_MOST_BYTES = 18_000_000


@dataclass(frozen=True)
class Packed:
    data: str  # JSON, gzipped, in base64
    rows: int


def pack(scan: Scan, with_audio: bool, hide: str | None) -> Packed:
    """`hide` is a folder to write as ~."""
    most = MOST_ROWS
    while True:
        rows = _chosen(scan, most)
        text = f'{{"rows":{_columns(scan, rows, with_audio)},"hits":[{",".join(_hits(scan, rows))}]}}'
        text = text.replace(json.dumps(hide, ensure_ascii=False)[1:-1], "~") if hide else text
        data = gzip.compress(text.encode(), compresslevel=1, mtime=0)
        if len(data) <= _MOST_BYTES:
            return Packed(base64.b64encode(data).decode(), rows.height)
        most = int(rows.height * _MOST_BYTES / len(data) * 0.9)


def _chosen(scan: Scan, most: int) -> pl.DataFrame:
    """If not all fit: each finding's worst rows in equal shares, then the first of the others."""
    if scan.rows.height <= most:
        return scan.rows
    flagged = [item.hits["row"] for item in scan.findings if item.hits.height]
    ids = pl.concat([*(hits.head(most // len(flagged)) for hits in flagged), scan.rows["row"].head(most)])
    return scan.rows.filter(pl.col("row").is_in(ids.unique(maintain_order=True).head(most).implode()))


def _columns(scan: Scan, rows: pl.DataFrame, with_audio: bool) -> str:
    located = as_listed(pl.col("audio"), scan.root)
    table = rows.select(
        "row", "split", "line", "path", "text", "phones", "speaker", "text_length", "fate", "rate", "channels",
        pl.col("seconds", "loudness").round(4),
        pl.col("pitch_median").cast(pl.Float64).round(),
        length=length_of(scan).round(4),
        exists=ON_DISK,
        audio=pl.when(pl.lit(with_audio) & (located != pl.col("path"))).then(located),
        envelope=pl.when(pl.lit(with_audio)).then("envelope"),
    )  # fmt: skip
    filled = [name for name in table.columns if table[name].null_count() < table.height or name == "row"]
    return _as_json(table.select(filled))


def _hits(scan: Scan, rows: pl.DataFrame) -> list[str]:
    shown = rows["row"].implode()
    return [
        _as_json(item.hits.select("row", "detail").filter(pl.col("row").is_in(shown))) if item.hits.height else "null"
        for item in scan.findings
    ]


def _as_json(table: pl.DataFrame) -> str:
    return table.select(pl.all().implode()).write_ndjson().strip()
