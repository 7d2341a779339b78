"""Makes the keys of a JSON Lines list agree with its clips, and with each other."""

import polars as pl

from tts_datacheck.core import limits
from tts_datacheck.core.results import TRAIN, Action
from tts_datacheck.formats.json_lines import JsonLines, holds, stated
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, is_more_than_a_note, repair
from tts_datacheck.rules import findings_of
from tts_datacheck.rules import json_lines as rules
from tts_datacheck.trainers.shared import references

_MEASURED = {"duration": pl.col("samples") / pl.col("rate"), "ref_duration": references.SECONDS.fill_null(0)}


@repair(
    cures={
        "Writes the line well formed and with the trainer's keys, or else sets it aside.": [
            rules.broken_json,
            rules.missing_field,
        ],
        "Writes the measured durations, and a number as each dataset_id.": [rules.missing_number, rules.wrong_duration],
        "Writes such values as text, moves a row with a late key up, and leaves out a key that only validation has.": [
            rules.mixed_key
        ],
        "Sets the row aside, unless `--split-long` cuts it.": [rules.over_token_budget],
    },
    done={Action.CORRECT_KEY: counted("Corrected {changed} in the list", "value")},
    suspect="If the rows are too long, raise max_batch_tokens or add --split-long.",
    is_offered=is_more_than_a_note,
)
def correct_keys(draft: Draft) -> None:
    """The format does the rest as it writes."""
    form = draft.setup.training.format
    if not isinstance(form, JsonLines):
        return
    for key in (key for key in form.keys if key in _MEASURED):
        said, measured = stated(key).cast(pl.Float64, strict=False), _MEASURED[key]
        is_right = ((said - measured).abs() <= limits.STATED_SLACK_SECONDS).fill_null(False)
        value = pl.when(holds(key).any() & ~is_right).then(measured.round(3).cast(pl.String))
        draft.change(f"stated_{key}", value, Action.CORRECT_KEY, "the measured duration")
    if "dataset_id" in form.keys:
        has_names, number = stated("dataset_id").str.starts_with('"').any(), stated("dataset_id").rank("dense") - 1
        draft.change(
            "stated_dataset_id",
            pl.when(has_names).then(number.cast(pl.String)),
            Action.CORRECT_KEY,
            "it must be a number",
        )
        value = pl.when(holds("dataset_id").any() & stated("dataset_id").is_null()).then(pl.lit("0"))
        draft.change("stated_dataset_id", value, Action.CORRECT_KEY, "other rows have a dataset_id")
    logged = [item.row_id for item in draft.changes if item.action is Action.CORRECT_KEY]
    for finding in findings_of(draft.before.findings, rules.mixed_key):
        rows = draft.rows.filter(pl.col("id").is_in(finding.hits["row"].implode()), ~pl.col("id").is_in(logged))
        draft.log(rows, Action.CORRECT_KEY, finding.summary, pl.col("raw"))
    if form.is_table and draft.changes and (late := form.late_rows(draft.context, draft.rows.filter(split=TRAIN))):
        draft.rows = draft.rows.sort(~pl.col("row").is_in(late), maintain_order=True)
