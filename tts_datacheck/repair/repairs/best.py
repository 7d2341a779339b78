"""--best: keeps each speaker's best minutes, without losing a rare sound, a length of clip or a part of the range."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN
from tts_datacheck.measure import probes
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import as_they_were
from tts_datacheck.repair.ranking import rank_clips
from tts_datacheck.repair.registry import repair

_SHARE_FOR_VARIETY = 0.5  # of the minutes, at most
_MOST_SYMBOLS = 200  # in a script with more, most are rare
_LENGTHS = ("short", "medium", "long")
_SHARE_OF_EACH_LENGTH = 1 / 6
_SEMITONES_A_BAND = 3
Trait = tuple[str, str]  # a kind, and a value


@dataclass(frozen=True)
class Candidate:
    row: int
    seconds: float
    is_good: bool
    traits: frozenset[Trait]


@repair()
def keep_best(draft: Draft) -> None:
    """Rows for validation stay as they are."""
    if draft.options.best is None or draft.refused:
        return
    lists = [split.name for split in draft.setup.splits] if draft.setup.joint_route else [TRAIN]
    rows = rank_clips(draft, pl.col("split").is_in([name for name in lists if name in draft.editable]))
    rows = rows.with_columns(symbols=_symbols(rows), **_pitches(rows, draft))
    needed, kept = _find_needed(rows, draft), dict[int, str | None]()
    for own in rows.partition_by("speaker"):
        fixed = dict.fromkeys(own.filter("kept")["row"]) | {row: needed[row] for row in own["row"] if row in needed}
        kept |= choose(list(_candidates(own)), 60 * draft.options.best, fixed)
    why = pl.col("row").replace_strict(kept, default=None, return_dtype=pl.String)
    rows = rows.with_columns(
        is_kept=pl.col("row").is_in(list(kept)), reason=pl.concat_str("reason", why, separator="; ", ignore_nulls=True)
    )
    left = rows.filter(~pl.col("is_kept")).select("row", why=pl.format("rank {}: {}", "rank", "reason"))
    detail = pl.col("row").replace_strict(left["row"], left["why"], default=None, return_dtype=pl.String)
    cause = Message("It is not among the best {minutes:g} minutes", minutes=draft.options.best)
    draft.set_aside(detail.is_not_null(), "best", pl.concat_str(pl.lit(cause), detail, separator=", at "))
    listed = draft.before.rows.unique("id").select("id", "path")
    draft.ranking = rows.select(
        "id", "speaker", "rank", "path", pl.col("seconds").round(2), "margin", "is_kept", "reason"
    ).update(listed, on="id")


def choose(clips: list[Candidate], seconds: float, fixed: dict[int, str | None]) -> dict[int, str | None]:
    """Of one speaker's clips, which come best first. One that stays despite its rank has the reason."""
    by_rank = _fill(clips, seconds, fixed)
    for_variety = dict(_for_variety(clips, seconds, [clip for clip in clips if clip.row in by_rank], fixed))
    chosen = _fill(clips, seconds, for_variety | fixed)
    return {row: None if row in by_rank and row not in fixed else why for row, why in chosen.items()}


def _fill(clips: list[Candidate], seconds: float, chosen: dict[int, str | None]) -> dict[int, str | None]:
    """The last seconds are not made up with a clip that is worse than one that did not fit."""
    chosen, left = dict(chosen), seconds - sum(clip.seconds for clip in clips if clip.row in chosen)
    is_full = False
    for clip in (clip for clip in clips if clip.row not in chosen):
        if not chosen or (clip.seconds <= left and (clip.is_good or not is_full)):
            chosen[clip.row], left = None, left - clip.seconds
        else:
            is_full = True
    return chosen


def _for_variety(
    clips: list[Candidate], seconds: float, by_rank: list[Candidate], fixed: dict[int, str | None]
) -> Iterator[tuple[int, str]]:
    """For each trait, the rarest first, the best of the good clips that have it."""
    holders: dict[Trait, list[Candidate]] = defaultdict(list)
    for clip in (clip for clip in clips if clip.is_good):
        for trait in clip.traits:
            holders[trait].append(clip)
    taken, left = set(fixed), seconds * _SHARE_FOR_VARIETY
    held = Counter(trait for clip in clips if clip.row in taken for trait in clip.traits)
    for trait in sorted(holders, key=lambda trait: (len(holders[trait]), trait)):
        wanted = max(1, int(len(by_rank) * _SHARE_OF_EACH_LENGTH)) if trait[0] == "length" else 1
        for clip in holders[trait]:
            if held[trait] >= wanted:
                break
            if clip.row not in taken and clip.seconds <= left:
                taken.add(clip.row)
                held.update(clip.traits)
                left -= clip.seconds
                yield clip.row, _describe(trait)


def _describe(trait: Trait) -> str:
    templates = {
        "sound": "it stays for the rare sound {value}",
        "length": "it stays as one of the {value} clips",
        "pitch": "it stays for its pitch, near {value} Hz",
        "bucket": "it stays so that bucket {value} is not empty",
    }
    return Message(templates[trait[0]], value=trait[1])


def _candidates(rows: pl.DataFrame) -> Iterator[Candidate]:
    """If all of a speaker's clips have a flaw, the better half takes the place of the good ones."""
    is_good = pl.when(pl.col("is_good").any()).then("is_good").otherwise(2 * pl.col("rank") <= pl.len())
    third = (pl.col("seconds").rank("min") - 1) * len(_LENGTHS) // pl.len()
    table = rows.select("row", "seconds", is_good, "symbols", "bucket", "pitch_low", "pitch_high", third=third)
    for row, seconds, good, symbols, bucket, low, high, length in table.rows():
        traits = {("length", _LENGTHS[length]), *(("sound", symbol) for symbol in symbols or ())}
        traits |= {("pitch", band) for band in _bands(low, high)} if low else set()
        traits |= {("bucket", str(bucket + 1))} if bucket is not None else set()
        yield Candidate(row, seconds, good, frozenset(traits))


def _bands(low: float, high: float) -> Iterator[str]:
    first, last = (round(12 * math.log2(hertz / 440) / _SEMITONES_A_BAND) for hertz in (low, high))
    return (f"{440 * 2 ** (band * _SEMITONES_A_BAND / 12):.0f}" for band in range(first, last + 1))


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


def _find_needed(rows: pl.DataFrame, draft: Draft) -> dict[int, str]:
    """The best row with each phoneme without which the trainer would stop."""
    if (coverage := draft.setup.needs.coverage) is None:
        return {}
    each = rows.select("row", "rank", phoneme=coverage).explode("phoneme").drop_nulls().sort("rank", "row")
    firsts = each.unique("phoneme", keep="first", maintain_order=True).select("row", "phoneme").rows()
    return {row: Message("it stays, as the trainer needs {phoneme}", phoneme=phoneme) for row, phoneme in firsts}
