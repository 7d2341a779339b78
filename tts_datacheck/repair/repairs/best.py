"""--best: keeps each speaker's best minutes, without losing a rare sound, a length of clip or a part of the range."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import polars as pl

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import TRAIN, Finding
from tts_datacheck.measure import probes
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import as_they_were
from tts_datacheck.repair.out_files import SET_ASIDE
from tts_datacheck.repair.ranking import rank_clips
from tts_datacheck.repair.registry import repair
from tts_datacheck.repair.repairs.new_set import set_rivals_aside
from tts_datacheck.rules import quality

RULE = "best"  # in the list of rows that were set aside
_RIVALS = quality.conflicting_transcripts.name
_SETTLE_RIVALS = "Where rows give one sound different words, correct or drop the wrong ones."
_SHARE_FOR_VARIETY = 0.5  # of the minutes, at most
_MOST_SYMBOLS = 200  # in a script with more, most are rare
_SEMITONES_A_BAND = 3
Reasons = dict[int, str | None]  # by the rows that stay. None for one that stays by its rank


class Trait(NamedTuple):
    """What the set should not lose."""

    reason: str  # for which a clip stays
    share: float = 0  # of the clips that stay, if one is not enough


_LENGTHS = (
    Trait("it stays as one of the short clips", 1 / 6),
    Trait("it stays as one of the medium clips", 1 / 6),
    Trait("it stays as one of the long clips", 1 / 6),
)


@dataclass(frozen=True)
class Candidate:
    row: int
    seconds: float
    is_good: bool
    traits: frozenset[Trait]


@repair()
def set_rivals_aside_first(draft: Draft) -> None:
    """Once the faulty rows are gone, and while validation can still be filled up."""
    if draft.options.best is None or draft.refused or _RIVALS in draft.dataset.ignored:
        return
    before = _name_faults(draft)
    if count := set_rivals_aside(draft):
        draft.say_how_to_bring_back(count, _RIVALS, _SETTLE_RIVALS)
        draft.faults_without_rivals = _name_faults(draft) - before


@repair()
def keep_best(draft: Draft) -> None:
    """Rows for validation stay as they are."""
    if draft.options.best is None or draft.refused:
        return
    draft.faults_before_best = _name_faults(draft) - draft.faults_without_rivals
    lists = [split.name for split in draft.setup.splits] if draft.setup.joint_route else [TRAIN]
    rows = rank_clips(draft, pl.col("split").is_in([name for name in lists if name in draft.editable]))
    rows = rows.with_columns(symbols=_symbols(rows), **_pitches(rows, draft))
    needed, kept = _for_first_bucket(rows, draft) | _for_phonemes(rows, draft), Reasons()
    for own in rows.partition_by("speaker"):
        fixed = dict.fromkeys(own.filter("kept")["row"]) | {row: needed[row] for row in own["row"] if row in needed}
        kept |= choose(list(_candidates(own)), 60 * draft.options.best, fixed)
    rows = _with_outcome(rows, kept)
    _set_rest_aside(rows, draft)
    listed = draft.before.rows.unique("id").select("id", "path")
    draft.ranking = rows.select(
        "id", "speaker", "rank", "line", "path", pl.col("seconds").round(2), "margin", "is_kept", "reason"
    ).update(listed, on="id")


@repair()
def refuse_too_few(draft: Draft) -> None:
    """Only now, as the repairs between may have fitted the batches to the rows that are left."""
    if draft.ranking is None or (draft.ranking["is_kept"].all() and not draft.faults_without_rivals):
        return
    for fault in (item for item in _find_faults(draft) if item.rule not in draft.faults_before_best):
        refusal = Message(
            "Nothing was written, as the best {minutes:g} minutes would not train.", minutes=draft.options.best
        )
        advice = _SETTLE_RIVALS if fault.rule in draft.faults_without_rivals else "Give --best more minutes."
        raise DatacheckError(sentences(refusal, fault.message, advice))


def _name_faults(draft: Draft) -> set[str]:
    return {item.rule for item in _find_faults(draft)}


def _find_faults(draft: Draft) -> list[Finding]:
    return [item for item in draft.trusted() if item.severity == "error" and item.effect != "drop"]


def _with_outcome(rows: pl.DataFrame, kept: Reasons) -> pl.DataFrame:
    is_kept = pl.col("row").is_in(list(kept))
    is_passed_over = ~is_kept & (pl.col("rank") < pl.col("rank").filter(is_kept).max().over("speaker"))
    why = pl.coalesce(
        pl.col("row").replace_strict(kept, default=None, return_dtype=pl.String),
        pl.when(is_passed_over).then(pl.lit("it did not fit into the minutes that were left")),
    )
    return rows.with_columns(is_kept=is_kept, reason=pl.concat_str("reason", why, separator="; ", ignore_nulls=True))


def _set_rest_aside(rows: pl.DataFrame, draft: Draft) -> None:
    left = rows.filter(~pl.col("is_kept")).select("row", why=pl.format("at rank {}: {}", "rank", "reason"))
    detail = pl.col("row").replace_strict(left["row"], left["why"], default=None, return_dtype=pl.String)
    cause = Message("It is not among the best {minutes:g} minutes", minutes=draft.options.best)
    count = draft.set_aside(detail.is_not_null(), RULE, pl.concat_str(pl.lit(cause), detail, separator=", "))
    if count and draft.options.apply:
        draft.say_how_to_bring_back(count, RULE, "Give --best more minutes.")
    elif not count and f',"{RULE}",'.encode() in draft.output.applied_log(SET_ASIDE):
        draft.notes.append(
            "An earlier --best took rows out of your list. To choose from all, run `datacheck undo` first."
        )


def choose(clips: list[Candidate], seconds: float, fixed: Reasons) -> Reasons:
    """Of one speaker's clips, which come best first."""
    by_rank = _fill(clips, seconds, fixed)
    chosen = _fill(clips, seconds, dict(_for_variety(clips, seconds, len(by_rank), fixed)) | fixed)
    return {row: None if row in by_rank and row not in fixed else why for row, why in chosen.items()}


def _fill(clips: list[Candidate], seconds: float, chosen: Reasons) -> Reasons:
    """The last seconds are not made up with a clip that is worse than one that did not fit."""
    chosen, left = dict(chosen), seconds - sum(clip.seconds for clip in clips if clip.row in chosen)
    is_full = False
    for clip in (clip for clip in clips if clip.row not in chosen):
        if not chosen or (clip.seconds <= left and (clip.is_good or not is_full)):
            chosen[clip.row], left = None, left - clip.seconds
        else:
            is_full = True
    return chosen


def _for_variety(clips: list[Candidate], seconds: float, count: int, fixed: Reasons) -> Iterator[tuple[int, str]]:
    """For each trait, the rarest first, the best of the good clips that have it. About `count` clips will stay."""
    holders: dict[Trait, list[Candidate]] = defaultdict(list)
    for clip in (clip for clip in clips if clip.is_good):
        for trait in clip.traits:
            holders[trait].append(clip)
    taken, left = set(fixed), seconds * _SHARE_FOR_VARIETY
    held = Counter(trait for clip in clips if clip.row in taken for trait in clip.traits)
    for trait in sorted(holders, key=lambda trait: (len(holders[trait]), trait)):
        wanted = max(1, int(count * trait.share))
        for clip in holders[trait]:
            if held[trait] >= wanted:
                break
            if clip.row not in taken and clip.seconds <= left:
                taken.add(clip.row)
                held.update(clip.traits)
                left -= clip.seconds
                yield clip.row, trait.reason


def _candidates(rows: pl.DataFrame) -> Iterator[Candidate]:
    """If all of a speaker's clips have a flaw, the better half takes the place of the good ones."""
    is_good = pl.when(pl.col("is_good").any()).then("is_good").otherwise(2 * pl.col("rank") <= pl.len())
    third = (pl.col("seconds").rank("min") - 1) * len(_LENGTHS) // pl.len()
    table = rows.select("row", "seconds", is_good, "symbols", "pitch_low", "pitch_high", third=third)
    for row, seconds, good, symbols, low, high, length in table.rows():
        traits = {_LENGTHS[length], *map(_for_sound, symbols or ()), *(_bands(low, high) if low else ())}
        yield Candidate(row, seconds, good, frozenset(traits))


@cache
def _for_sound(symbol: str) -> Trait:
    return Trait(Message("it stays for the rare letter or phoneme {symbol}", symbol=symbol))


def _bands(low: float, high: float) -> Iterator[Trait]:
    first, last = (round(12 * math.log2(hertz / 440) / _SEMITONES_A_BAND) for hertz in (low, high))
    for band in range(first, last + 1):
        hertz = 440 * 2 ** (band * _SEMITONES_A_BAND / 12)
        yield Trait(Message("it stays for its pitch, near {hertz:.0f} Hz", hertz=hertz))


def _symbols(rows: pl.DataFrame) -> pl.Series:
    """Phonemes where the list or the trainer gives them, and otherwise letters."""
    if rows["phones"].count():
        return rows["phones"].str.extract_all(r"\S+").list.unique()
    texts = rows["phonemes"] if "phonemes" in rows and rows["phonemes"].count() else rows["text"].str.to_lowercase()
    letters = texts.str.extract_all(r"\p{L}").list.unique()
    return letters if letters.explode().n_unique() <= _MOST_SYMBOLS else letters.clear(rows.height)


def _pitches(rows: pl.DataFrame, draft: Draft) -> dict[str, pl.Series]:
    """Measured for what may be singing: clips without words, or with notes."""
    may_sing = not rows["text"].count() or draft.setup.training.format.has_timings or draft.context.options.pitch
    measured = draft.prober.provide(as_they_were(rows, draft), probes.PITCH.fills) if may_sing else rows
    return {name: measured[name] for name in ("pitch_low", "pitch_high")}


def _for_first_bucket(rows: pl.DataFrame, draft: Draft) -> dict[int, str]:
    """Whatever its sound, as most samplers stop if that bucket is empty."""
    if draft.setup.sampler is None or draft.options.rebucket:
        return {}
    shortest = rows.filter(pl.col("bucket") == 0).sort("rank", "row").head(1)
    return dict.fromkeys(shortest["row"], "it stays so that the first bucket is not empty")


def _for_phonemes(rows: pl.DataFrame, draft: Draft) -> dict[int, str]:
    """The best row with each phoneme without which the trainer would stop."""
    if (coverage := draft.setup.needs.coverage) is None:
        return {}
    each = rows.select("row", "rank", phoneme=coverage).explode("phoneme").drop_nulls().sort("rank", "row")
    firsts = each.unique("phoneme", keep="first", maintain_order=True).select("row", "phoneme").rows()
    return {row: Message("it stays, as the trainer needs {phoneme}", phoneme=phoneme) for row, phoneme in firsts}
