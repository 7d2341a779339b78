"""Gives every speaker a number that the model has room for. Numbers that work already are kept."""

from collections.abc import Iterator
from itertools import count

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Action, Edit
from tts_datacheck.formats.dialect import are_transcripts
from tts_datacheck.formats.paths import folded
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.questions import ask
from tts_datacheck.repair.registry import counted, is_more_than_a_note, repair
from tts_datacheck.rules import findings_of, speakers
from tts_datacheck.trainers.base import Speakers

_FEW_SPEAKERS = 8
_MEANT = pl.col("meant_speaker")
_MERGED = "All rows count as one person's, by --one-speaker. If that no longer holds, add --reset."
_NOT_MERGED = "--one-speaker was not used, as a repaired list keeps its speakers. It applies with --to."


@repair(cures={"Gives them their commonest spelling.": [speakers.similar_speakers]}, is_offered=is_more_than_a_note)
def unify_spellings(draft: Draft) -> None:
    """A speaker that is a folder, or that the config names, is spelt as it is there."""
    scheme = draft.setup.needs.speakers or Speakers()
    if speakers.similar_speakers.name in draft.dataset.ignored or scheme.from_folder or scheme.table or draft.is_fork:
        return
    groups = speakers.group_spellings(draft.rows["speaker"])
    usual = {name: group[0].strip() for group in groups for name in group}
    value = pl.col("speaker").replace_strict(usual, default=None, return_dtype=pl.String)
    draft.change("speaker", value, Action.CORRECT_SPEAKER, "other rows spell the name so")


@repair()
def separate_speakers(draft: Draft) -> None:
    """A trainer that goes by the last folder takes `Ana/1` and `Bo/1` for one person, and `Ana/2` for another."""
    if "meant_speaker" in draft.rows:
        draft.change("speaker", _MEANT, Action.CORRECT_SPEAKER, "another of its folders names the person")


@repair(cures={"Asks whose voice, and sets the others' rows aside.": [speakers.several_voices]})
def keep_chosen_speaker(draft: Draft) -> None:
    speakers.refuse_both_answers(draft.options.speaker, draft.context.options.one_speaker)
    if draft.context.options.one_speaker:
        _merge_speakers(draft)
    elif asked := draft.options.speaker:
        name = speakers.choose_speaker(asked, draft.rows["speaker"].drop_nulls().unique(maintain_order=True).to_list())
        others = pl.col("speaker").ne_missing(name)
        draft.set_aside(
            others, speakers.several_voices.name, Message("Only {name} was chosen, with --speaker", name=name)
        )
    elif findings_of(draft.before.findings, speakers.several_voices):
        ask(draft.judge().scan, speakers.several_voices)  # one name's spellings have become one since


def _merge_speakers(draft: Draft) -> None:
    """A corpus is read without its speakers, but a trainer may take them from the folders all the same."""
    if not (draft.options.to or draft.setup.training.source_format):
        draft.notes.append(_NOT_MERGED)
        return
    if draft.rows["speaker"].n_unique() > 1:
        draft.change("speaker", pl.lit("0"), Action.CORRECT_SPEAKER, "all rows are one person's")
    draft.notes.append(_MERGED)


@repair(
    cures={
        "Numbers the speakers, and makes room for them in the config.": [
            speakers.speaker_not_a_number,
            speakers.speaker_out_of_range,
            speakers.unknown_speaker,
            speakers.missing_speaker,
            speakers.speakers_ignored,
            speakers.speaker_folder,
        ]
    },
    done={
        Action.CORRECT_SPEAKER: counted("Corrected the speaker of {changed}", "row"),
        Action.RENUMBER_SPEAKER: counted("Renumbered the speaker of {changed} (see speakers.json)", "row"),
    },
)
def correct_speakers(draft: Draft) -> None:
    scheme, findings = draft.setup.needs.speakers, draft.findings(*correct_speakers.rules)
    if scheme is None or not findings:
        return
    rows, picked = draft.judge().scan.rows, draft.picked(findings)
    labels = rows.filter(picked)["speaker"].drop_nulls().unique(maintain_order=True).to_list()
    # A "speaker" for nearly every row is a transcript in the wrong column.
    if len(labels) > max(_FEW_SPEAKERS, rows.height // 2) or (len(labels) > 1 and are_transcripts(labels)):
        return
    taken = set(rows.filter(~picked)["speaker_id"].drop_nulls()) | set(scheme.table.values())
    free = (number for number in count(scheme.first) if number not in taken)
    numbers = (
        _add_names(draft, scheme, labels, free) if scheme.by_name else _renumber(draft, scheme, labels, free, taken)
    )
    if not scheme.by_name:
        _fill_unnamed(draft, picked, {*taken, *numbers}, free)
    highest = max(
        {*numbers, *(draft.judge().scan.rows["speaker_id"].drop_nulls() if scheme.by_name else taken)}, default=0
    )
    if scheme.count_key and scheme.count + scheme.first <= highest < 2**20 and (highest or scheme.count):
        reason = Message("speakers are numbered up to {highest}", highest=highest)
        draft.edit(Edit.of(scheme.count_key, highest + 1 - scheme.first), reason)


def _add_names(draft: Draft, scheme: Speakers, labels: list[str], free: Iterator[int]) -> list[int]:
    spellings = {folded(name.strip()): name for name in scheme.table}
    table = dict(scheme.table)
    for label in (label for label in labels if label not in table):
        known = spellings.setdefault(folded(label.strip()), label)
        if known != label and not scheme.from_folder:
            draft.change(
                "speaker",
                pl.when(pl.col("speaker") == label).then(pl.lit(known)),
                Action.CORRECT_SPEAKER,
                "the config spells it so",
            )
        else:
            draft.speaker_map[label] = table[label] = table[known] if known in table else next(free)
    if scheme.table_key and table != scheme.table:
        draft.edit(Edit.of(scheme.table_key, table), "the lists have speakers that it lacked")
    return list(draft.speaker_map.values())


def _renumber(draft: Draft, scheme: Speakers, labels: list[str], free: Iterator[int], taken: set[int]) -> list[int]:
    meant = {label: number for label in labels if (number := _meant(label, scheme)) is not None}
    taken |= set(meant.values())
    for label in labels:
        draft.speaker_map[label] = meant[label] if label in meant else next(free)
    value = pl.col("speaker").replace_strict(
        {label: str(number) for label, number in draft.speaker_map.items()}, default=None, return_dtype=pl.String
    )
    if labels:
        draft.change(
            "speaker", value, Action.RENUMBER_SPEAKER, "the trainer needs a number that its model has room for"
        )
    names = {label: number for label, number in draft.speaker_map.items() if not label.strip().lstrip("-").isdigit()}
    if scheme.table_key and scheme.table and names.keys() - scheme.table.keys() - meant.keys():
        draft.edit(Edit.of(scheme.table_key, {**scheme.table, **names}), "the lists have speakers that it lacked")
    return list(draft.speaker_map.values())


def _meant(label: str, scheme: Speakers) -> int | None:
    """The number behind a known name, or behind a spreadsheet's `1.0`."""
    if label.strip() in scheme.table:
        return scheme.table[label.strip()]
    whole = label.strip().removesuffix(".0")
    if not (whole.isascii() and whole.isdigit() and len(whole) < 7):
        return None
    place = int(whole) - scheme.first
    return int(whole) if place >= 0 and (not scheme.count or place < scheme.count) else None


def _fill_unnamed(draft: Draft, picked: pl.Expr, numbers: set[int], free: Iterator[int]) -> None:
    """Among several speakers, or in a corpus, a row that names none keeps its fault."""
    if len(numbers) > 1 or (draft.context.source_format and draft.rows["speaker"].count()):
        return
    number = next(iter(numbers)) if numbers else next(free)
    value = pl.when(picked & pl.col("speaker").is_null()).then(pl.lit(str(number)))
    draft.change("speaker", value, Action.RENUMBER_SPEAKER, "the row named no speaker")
