"""Carries out what the user marked and corrected in review, or typed into a written list."""

import re
from collections.abc import Mapping

import polars as pl
import xxhash

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import VALIDATION, Action
from tts_datacheck.project.decisions import Decision, Patch, make_decision, tidy
from tts_datacheck.project.keys import key_of, keys_of
from tts_datacheck.project.matching import decide
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules.text import PHONETIC, SPELT_OUT, are_phonemes

_ROW = pl.col("row")
_CORRECTED = "You corrected it"


@repair(done={Action.CORRECT_TEXT: counted("Corrected {changed}", "transcript")})
def apply_review(draft: Draft) -> None:
    whole = {own: item for (own, piece), item in draft.decided.of_rows.items() if piece is None}
    rows = draft.rows.filter(pl.col("id").is_in(list(whole))) if whole else draft.rows.clear()
    decisions = {row: whole[own] for row, own in rows["row", "id"].rows()}
    _set_aside_other_notation(draft, decisions)
    _carry_out(draft, decisions)
    draft.cuts = {own: item for own, item in whole.items() if item.cuts and item.mark != "drop"}
    if retaken := draft.decided.retaken:
        draft.todo.append(
            Message(
                "These clips have changed since you dropped them, and still stay out: {paths}. To use a new take, mark"
                " it to keep.",
                paths=words.some(retaken),
            )
        )


@repair()
def apply_review_to_pieces(draft: Draft) -> None:
    """They exist only now. So do the copies, whose paths a scan of the written set shows."""
    _label_pieces(draft)
    of_pieces = {place: item for place, item in draft.decided.of_rows.items() if place[1]}
    pieces = {(own, piece): row for row, own, piece in draft.rows.drop_nulls("piece")["row", "id", "piece"].rows()}
    on_copies = _match_copies(draft)
    _carry_out(draft, {pieces[place]: item for place, item in of_pieces.items() if place in pieces} | on_copies)
    found = set(draft.found_late)
    lost = [item for item in draft.decided.unmatched if Patch.taking_back(item) not in found]
    overruled = _find_overruled(draft, lost)
    settled = {item.path for item in draft.decided.of_rows.values() if item.new_text or item.mark == "drop"}
    if paths := [item.path for item in overruled if item.path not in settled]:
        draft.notes.append(
            Message(
                "Your list has been edited since you corrected {paths} in review, so the list's words are used.",
                paths=words.some(dict.fromkeys(paths)),
            )
        )
    lost = [item for item in lost if item not in overruled]
    if lost := [*lost, *(item for place, item in of_pieces.items() if place not in pieces)]:
        draft.todo.append(
            Message(
                "No row matches your decisions on {paths}, as the clip or its text has changed since, or its repair was"
                " undone. Decide again in review, where All decisions takes the old ones back.",
                paths=words.some(dict.fromkeys(item.path for item in lost)),
            )
        )


def _find_overruled(draft: Draft, unmatched: list[Decision]) -> dict[Decision, None]:
    """The corrections of clips that are as they were, but now have other words in the user's list."""
    corrections = [item for item in unmatched if item.choices.keys() == {"new_text"} and not item.piece]
    rows = draft.keys.filter(pl.col("path").is_in([item.path for item in corrections])) if corrections else None
    clips = set() if rows is None else set(rows.filter(pl.col("path").is_unique())["path", "sound"].rows())
    return dict.fromkeys(item for item in corrections if (item.path, item.sound) in clips and not item.twins)


def _set_aside_other_notation(draft: Draft, decisions: Mapping[int, Decision]) -> None:
    """A list of phonemes is converted with the words of its raw list. A correction of either is none of the other."""
    if not decisions:
        return
    texts = {
        row: " ".join(filter(None, (item.new_text, *(split.text for split in item.splits))))
        for row, item in decisions.items()
    }
    correction = _by_row(texts)
    if draft.setup.needs.phonemes and (draft.context.source_format or draft.setup.needs.wants_phonemes):
        return  # either will do, as it makes phonemes of words
    has_phonemes = are_phonemes(draft.keys)
    if (draft.options.to or draft.was_converted) and not are_phonemes(draft.rows):
        reason = "You corrected its phonemes, and this trainer needs words. Correct those in the report"
        draft.set_aside(correction.str.contains(PHONETIC if has_phonemes else "[ˈˌ]"), "decision", reason)
    elif has_phonemes and draft.was_converted and not draft.setup.needs.phonemes:
        reason = "You corrected its words, and this trainer needs phonemes. Correct those in the report"
        draft.set_aside(correction.str.contains(SPELT_OUT) & ~correction.str.contains(PHONETIC), "decision", reason)


def _label_pieces(draft: Draft) -> None:
    """By their place, their words and the user's splits, so that a piece of another cut is not taken for one."""
    if not draft.rows["is_piece"].any():
        return
    rows = draft.rows.with_columns(nth=pl.int_range(1, pl.len() + 1).over("id"), count=pl.len().over("id"))
    is_whole_row = (pl.col("count") == 1) & ~pl.col("id").is_in(list(draft.decided.joined.values()))  # only trimmed
    labels = {}
    for row, own, nth, count, text in rows.filter("is_piece", ~is_whole_row)[
        "row", "id", "nth", "count", "text"
    ].rows():
        decision = draft.decided.of_rows.get((own, None))
        cut = ([split.at for split in decision.splits] if decision else [], re.sub(r"\W", "", text or ""))
        labels[row] = f"{nth}/{count} {xxhash.xxh32_hexdigest(ascii(cut).encode())}"
    draft.rows = draft.rows.with_columns(piece=_by_row(labels))


def _match_copies(draft: Draft) -> dict[int, Decision]:
    """Each that is found is kept as a decision on the user's own row. A time in a copy may be another in that."""
    waiting = [item for item in draft.decided.unmatched if not (item.cuts or item.piece)]
    if not waiting:
        return {}
    keys = keys_of(draft.rows.with_columns(id="row", seconds=pl.col("samples") / pl.col("rate")))
    found = decide(keys, waiting)
    matched = {row: item for (row, _), item in found.of_rows.items()}
    draft.found_late += map(Patch.taking_back, set(waiting).difference(found.unmatched))
    own = draft.rows.filter(_ROW.is_in(list(matched))).select("row", "id", "piece").join(draft.keys, on="id")
    draft.found_late += [Patch(make_decision(key_of(row), matched[row["row"]].choices)) for row in own.to_dicts()]
    return matched


def _carry_out(draft: Draft, decisions: Mapping[int, Decision]) -> None:
    """By the rows' numbers. A split clip keeps its whole text until its sound is cut too."""
    if not decisions:
        return
    texts = {
        row: tidy(item.new_text) for row, item in decisions.items() if item.new_text is not None and not item.splits
    }
    draft.change("text", _by_row(texts), Action.CORRECT_TEXT, _CORRECTED)
    if texts and draft.rows["phones"].count():
        draft.todo.append(
            "This trainer learns from phonemes, which a corrected transcript does not change. Correct your raw list"
            " too, and preprocess it again."
        )
    for column, action in (("speaker", Action.CORRECT_SPEAKER), ("language", Action.CORRECT_LANGUAGE)):
        values = {row: value for row, item in decisions.items() if (value := item.choices.get(f"new_{column}"))}
        draft.change(column, _by_row(values), action, _CORRECTED)
    _move(draft, {row: item.new_split for row, item in decisions.items() if item.new_split})
    kept = [row for row, item in decisions.items() if item.mark == "keep" or item.cuts]  # to cut a clip is to want it
    dropped = [row for row, item in decisions.items() if item.mark == "drop"]
    draft.rows = draft.rows.with_columns(kept=pl.col("kept") | _ROW.is_in(kept))
    draft.set_aside(_ROW.is_in(dropped), "decision", "You marked it to drop")


def _move(draft: Draft, splits: Mapping[int, str]) -> None:
    if not splits:
        return
    if "listed_split" in draft.rows:
        marked = _by_row(splits).replace_strict({VALIDATION: VALIDATION}, default=None)
        draft.rows = draft.rows.with_columns(
            listed_split=pl.when(_ROW.is_in(list(splits))).then(marked).otherwise("listed_split")
        )
    if VALIDATION in draft.editable:
        draft.change("split", _by_row(splits), Action.MOVE, "you moved it")


def _by_row(values: Mapping[int, str]) -> pl.Expr:
    return _ROW.replace_strict(values, default=None, return_dtype=pl.String) if values else pl.lit(None, pl.String)
