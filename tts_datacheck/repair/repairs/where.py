"""Keeps the rows for which the condition of --where holds."""

import difflib

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Scan
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.scanning.exported import table_of

_EXAMPLE = """An example: --where "seconds < 12 and speaker = 'ana'". --export shows the columns."""


@repair()
def keep_where(draft: Draft) -> None:
    """It is asked of the user's own rows, as --export shows them. A row that was marked to keep stays."""
    if not (condition := draft.options.where) or draft.source is None:
        return
    wanted = draft.source.rows["id"].filter(_evaluate(condition, draft.source))
    if wanted.is_empty():
        raise DatacheckError("Nothing was written, as no row meets --where {condition}.", condition=condition)
    reason = Message("It does not meet --where {condition}", condition=condition)
    has_own_reason = pl.col("state").is_in(["damaged", "pointer", "outside"]).fill_null(False)
    draft.set_aside(~(pl.col("id").is_in(wanted.implode()) | pl.col("kept") | has_own_reason), "where", reason)


def _evaluate(condition: str, scan: Scan) -> pl.Series:
    """As in SQL, a value that is not known meets no condition. `findings` is text, as in an exported CSV."""
    table = table_of(scan).with_columns(pl.col("findings").list.join(" ").fill_null(""))
    try:
        expression = pl.sql_expr(condition)
        if unknown := [name for name in expression.meta.root_names() if name not in table]:
            raise _name_unknown(unknown[0], table)
        holds = table.with_columns(expression.alias("holds"))["holds"]
    except pl.exceptions.PolarsError as error:
        reason = words.shortened(str(error).partition("\n")[0], 200)
        raise DatacheckError(sentences(Message("--where failed: {reason}.", reason=reason), _EXAMPLE)) from error
    if holds.dtype != pl.Boolean:
        raise DatacheckError(sentences("--where takes a condition, which is true or false for each row.", _EXAMPLE))
    return holds.fill_null(False)


def _name_unknown(name: str, table: pl.DataFrame) -> DatacheckError:
    near = difflib.get_close_matches(name.lower(), table.columns, 1, 0.7)
    hint = Message("Did you mean {name}?", name=near[0]) if near else "A text goes in single quotes."
    return DatacheckError(sentences(Message("--where names no column: {name}.", name=name), hint, _EXAMPLE))
