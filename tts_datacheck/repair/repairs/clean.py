"""What came of --clean. The clips are cleaned wherever a repair writes them."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import IS_EXCERPT
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Action, Change
from tts_datacheck.repair.cleanable import has_curable_fault
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import hides_clipping
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import quality
from tts_datacheck.scanning.advice import is_speech

_DONE = {
    quality.clipping.name: "Restored the peaks of {clips}",
    quality.dc_offset.name: "Centred {clips} on zero",
    quality.rumble.name: "Took the rumble out of {clips}",
    quality.hum.name: "Took the hum out of {clips}",
}


def _sum_up(changes: list[Change]) -> list[str]:
    counts = {rule: len({item.row_id for item in changes if item.reason == rule}) for rule in _DONE}
    return [Message(_DONE[rule], clips=words.count(count, "clip")) for rule, count in counts.items() if count]


@repair(
    cures={
        "With `--clean`, takes it out of a copy of the clip.": [quality.hum, quality.rumble, quality.dc_offset],
        "With `--clean`, restores the peaks in a copy, if the clipping is light.": [quality.clipping],
    },
    done={Action.CLEAN: _sum_up},
)
def name_uncured(draft: Draft) -> None:
    """Once the rows are final. A scan of the written set cannot find all of these."""
    if (hidden := draft.rows.filter(hides_clipping(draft))).height:
        paths = words.some(map(words.shown, hidden["original_audio"].unique(maintain_order=True)), 3)
        fault = Message("Clipping distorts {paths}. A scan cannot see that in the resampled copies.", paths=paths)
        too_heavy = "It is too heavy to restore. Record them again, or use `datacheck fix --drop clipping`."
        draft.todo.append(sentences(fault, too_heavy if draft.options.clean else "--clean restores light clipping."))
    is_stretch = IS_EXCERPT if "start" in draft.rows else pl.lit(False)
    was_tried = is_speech(draft.setup) & pl.col("split").is_in(draft.editable) & ~is_stretch
    if draft.options.clean and (left := draft.rows.filter(was_tried, has_curable_fault(draft.before))).height:
        paths = words.some(map(words.shown, left["original_audio"].unique(maintain_order=True)), 3)
        draft.todo.append(
            Message(
                "Cleaning could not cure {paths}. Listen in the report, and drop or record again what is bad.",
                paths=paths,
            )
        )
