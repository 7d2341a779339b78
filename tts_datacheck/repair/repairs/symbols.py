"""Replaces a symbol that the trainer lacks with one that says the same."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Action
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.repair.repairs.phonemes import find_spelt
from tts_datacheck.rules import text

WRONG_SYMBOLS = (
    "The config's symbols or cleaners probably do not suit this text: check --config, and name your checkout with"
    " --root."
)


@repair(
    cures={
        "Uses a plain equivalent if there is one, and else sets the row aside. A mark that the trainer merely skips"
        " stays, and so does its row.": [text.unknown_symbol]
    },
    done={Action.REPLACE_SYMBOL: counted("Replaced a symbol with its plain equivalent {changed}", "time")},
    suspect=WRONG_SYMBOLS,
)
def replace_symbols(draft: Draft) -> None:
    table = draft.setup.needs.symbols
    faults = [item for item in draft.findings(text.unknown_symbol) if item.is_fault]
    if table is None or not faults or draft.is_assumed:
        return
    spelt = draft.rows["row"].filter(find_spelt(draft))  # their symbols are yet to be made
    judged = draft.judge().scan.rows.filter(draft.picked(faults), ~pl.col("row").is_in(spelt.implode()))
    # A row that changes anyway gets its skipped marks in plain form too.
    kinds = [kind.column for kind in (text.ANY_SYMBOLS, text.SILENT_MARKS) if kind.column in judged.columns]
    at_fault = pl.concat([judged.select("row", symbol=kind).explode("symbol") for kind in kinds])
    in_phonemes = text.are_phonemes(draft.rows) or (
        draft.setup.needs.wants_phonemes and not draft.context.source_format
    )
    replacement = text.phonetic_replacement if in_phonemes else text.replacement
    for symbol, rows in at_fault.drop_nulls().group_by("symbol").agg("row").sort("symbol").rows():
        if (plain := replacement(symbol, table)) is not None:
            # Unlike `replace_all`, this reads no `$` in the replacement as a group.
            replaced = pl.when(pl.col("row").is_in(rows)).then(pl.col("text").str.replace_many({symbol: plain}))
            reason = Message("the trainer lacks {symbol}", symbol=words.symbol_name(symbol))
            draft.change("text", replaced, Action.REPLACE_SYMBOL, reason)
