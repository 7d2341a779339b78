"""CSV that a spreadsheet opens as text."""

import io

import polars as pl
import polars.selectors as cs

# A cell that starts like this is run as a formula. The full-width forms count in East Asian locales.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"


def to_csv(table: pl.DataFrame) -> bytes:
    """With a byte order mark, without which Excel takes UTF-8 for the local code page."""
    table = table.with_columns(
        cs.by_dtype(pl.List(pl.String), pl.List(pl.Int64)).cast(pl.List(pl.String)).list.join(" ")
    )
    buffer = io.BytesIO()
    # Quoting everything keeps a semicolon or a tab from starting a new cell where that is the local separator.
    table.with_columns(cs.string().str.replace(_FORMULA, "'${1}")).write_csv(
        buffer, include_bom=True, quote_style="non_numeric"
    )
    return buffer.getvalue()
