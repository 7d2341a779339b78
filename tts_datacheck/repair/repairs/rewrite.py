"""Writes the lists and the config in the form that the trainer reads."""

from dataclasses import replace

import polars as pl

from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.results import VALIDATION, Action, Change
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, is_more_than_a_note, repair
from tts_datacheck.rules import config, features, findings_of, is_of, lists, splits

_FORM = pl.col("form")
_FORMS = {
    "separator": "separated by tabs, commas or semicolons",
    "columns": "extra bars",
    "short": "too few columns",
    "path": "a name that did not lead to its clip",
    "json": "JSON that was not well formed",
    "nan": "NaN, which JSON does not have",
    "spread": "a record that was not on a line of its own",
    "keys": "other keys than the trainer reads",
    "bom": "a byte order mark",
    "stray": "quotes, spaces or invisible characters around the path",
    "milliseconds": "durations in milliseconds",
    "padding": "spaces or a spreadsheet's quotes around a column",
}


@repair(
    cures={
        "Writes the config well formed, with every key. JSON loses its comments.": [config.config_syntax],
        "Draws a missing validation list from the training rows, and writes a list whose lines are all alike.": [
            lists.missing_list
        ],
        "Draws a validation list from your own rows, and leaves the shipped one alone.": [splits.stock_validation],
        "Points the config at the repaired copy of the list that was scanned.": [lists.other_list],
        "Writes the trainer's own input from the corpus.": [lists.plain_corpus],
        "Copies the clips into one folder.": [lists.clips_in_subfolders],
        "Joins the parts.": [features.unmerged_parts],
        "Adds a missing header. A table that is empty has to be made again.": [features.bad_table],
        "Escapes the quotation mark, so that each line stays a row.": [lists.open_quote],
        "Writes the list in UTF-8.": [lists.wrong_encoding],
        "Writes the list without the line.": [lists.blank_line, lists.non_data_line],
        "Writes the file in the right form, and sets aside a line that cannot be made out.": [
            lists.wrong_separator,
            lists.wrong_columns,
            lists.too_few_columns,
            lists.wrong_header,
            lists.path_form,
            lists.byte_order_mark,
            lists.stray_characters,
            lists.padding,
        ],
    },
    done={
        Action.REWRITE: lambda changes: [
            Message("Put right: {fault}", fault=as_message(reason))
            for reason in dict.fromkeys(c.reason for c in changes)
        ],
        Action.CONVERT_SET: lambda changes: [change.reason for change in changes],
        Action.REMOVE_LINE: counted("Removed {changed} that held no row", "line"),
        Action.REPAIR_LINE: counted("Repaired the form of {changed}", "row"),
    },
    suspect="The list is probably for another trainer or script: check --config, --trainer and --script.",
    is_offered=is_more_than_a_note,
)
def rewrite(draft: Draft) -> None:
    """From here on, the rows are as they will be written: in UTF-8, with bars, and without junk."""
    # The faults of a conversion's manifest are none of the user's.
    for finding in findings_of(draft.before.findings, *rewrite.rules) if draft.origins is None else ():
        if not finding.unconfirmed and (
            not finding.hits.height or is_of(finding, features.bad_table, lists.open_quote)
        ):
            draft.changes.append(Change(Action.REWRITE, finding.summary, finding.file))
    _repair_lines(draft)
    _take_lists_as_written(draft)


def _repair_lines(draft: Draft) -> None:
    is_junk = pl.col("split").is_in(draft.editable) & ~pl.col("is_row")
    why = pl.when(_FORM == "non-data").then(pl.lit("a title, header or comment")).otherwise(pl.lit("blank"))
    draft.log(draft.rows.filter(is_junk), Action.REMOVE_LINE, why, pl.col("raw"))
    rows = draft.rows.filter(~is_junk)
    if draft.is_fork:  # its columns are its own, and an unclear line is written as it came
        rows = rows.with_columns(pl.col("unclear") | _FORM.eq_missing("columns"))
    repaired = rows.filter(_FORM.is_not_null() & ~pl.col("unclear"))
    draft.log(repaired, Action.REPAIR_LINE, _FORM.replace(_FORMS), pl.col("raw"))
    draft.rows = rows.with_columns(
        form=pl.when("unclear").then(_FORM), path_intact=True, text_as_read=pl.lit(None, pl.String), rewritten=True
    )


def _take_lists_as_written(draft: Draft) -> None:
    context = draft.dataset.found.context
    makes_validation = context.config or context.source_format or context.options.min_val or draft.options.resplit
    loaded = {
        name: replace(item, gates=(), exists=True)
        if name in draft.editable and (item.exists or (name == VALIDATION and makes_validation))
        else item
        for name, item in draft.dataset.loaded.items()
    }
    draft.dataset = replace(draft.dataset, loaded=loaded)
    draft.editable = tuple(name for name in draft.editable if loaded[name].exists)
