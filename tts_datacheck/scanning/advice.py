"""Advice that holds whatever the trainer: on sound, duplicates, speakers and symbols."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import PITCH, USED
from tts_datacheck.core.limits import SHORTEST_TO_JUDGE
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, VALIDATION, Scan
from tts_datacheck.language.phonemes import Need, find_rare_sounds
from tts_datacheck.measure import probes
from tts_datacheck.measure.runner import Prober
from tts_datacheck.measure.similarity import with_similarity
from tts_datacheck.route.walk import Step, Walk, damages, notes, only, warns
from tts_datacheck.rules import RULES, acoustics, quality, speakers, splits, text
from tts_datacheck.rules.registry import Thresholds
from tts_datacheck.scanning import spoken
from tts_datacheck.trainers.base import Setup

# In fewer rows, or in a script with thousands of characters, most symbols are rare.
_FEWEST_ROWS_FOR_RARITY, _MOST_SYMBOLS_FOR_RARITY = 200, 200
_SYMBOL_SAMPLE, _FEWEST_TEXTS_FOR_SOUNDS = 300, 25


def with_comparisons(rows: pl.DataFrame, setup: Setup, limits: Thresholds, prober: Prober) -> pl.DataFrame:
    """Add what compares each row with the others, across all lists."""
    if prober.options.listen:
        rows = with_similarity(
            rows, is_speech(setup), acoustics.is_voice_clear(limits), limits["voice_distance"], prober
        )
    return quality.with_statistics(rows)


def is_speech(setup: Setup) -> pl.Expr:
    """True for the rows that are meant to hold a voice."""
    is_voiced = pl.col("split").is_in([split.name for split in setup.splits if split.is_speech])
    return is_voiced & _is_judged(setup)


def _is_judged(setup: Setup) -> pl.Expr | bool:
    return True if setup.exempt is None else ~setup.exempt.fill_null(False)


def advice_steps(setup: Setup, split: str, limits: Thresholds) -> Iterator[Step]:
    meant = partial(only, _is_judged(setup))
    repeats = notes if setup.repeats_are_normal else warns
    yield warns(meant(quality.clipping(limits)), "The model learns the distortion.")
    yield warns(meant(quality.dc_offset(limits)), "That wastes headroom, and can click where speech starts.")
    yield warns(meant(quality.long_silence(limits)), "The model learns to fall silent, and alignment suffers.")
    yield warns(meant(quality.loudness_outlier(limits)), "The voice will jump in level.")
    yield warns(meant(quality.noisy(limits)), "The model learns the noise.")
    yield warns(meant(quality.hum(limits)), "The model learns the hum.")
    yield warns(meant(quality.rumble(limits)), "The model learns it, and it takes up headroom.")
    yield notes(meant(quality.cut_off(limits)), "The model learns to start and stop abruptly.")
    training_rate = setup.needs.resamples_to or setup.needs.audio.rate
    yield warns(meant(quality.upsampled(limits, training_rate)), "The voice will sound muffled.")
    yield warns(
        meant(quality.speech_rate_outlier(limits)), "If they belong to other clips, the model learns to mumble or skip."
    )
    yield repeats(meant(quality.repeated_audio()), "They weigh more than other rows.")
    yield warns(meant(quality.conflicting_transcripts()), "The model learns wrong words for them.")
    yield from (warns(meant(rule(limits)), rule.harm) for rule in RULES.values() if rule.harm)
    yield lambda state: state.follow(_acoustic_steps(state.rows, setup, limits))
    yield lambda state: _check_spelling(state, setup)
    if split == VALIDATION:
        yield notes(splits.validation_leak(), "Validation then flatters the model.")
    if split == TRAIN:
        yield lambda state: _check_balance(state, limits)
        yield lambda state: _check_rare_symbols(state, limits)
        yield lambda state: _check_rare_sounds(state, setup, limits)


def name_too_short(scan: Scan, setup: Setup) -> Iterator[str]:
    """What was not checked in the clips that train. It is all advice, so the verdict stays certain."""
    is_short = USED & is_speech(setup) & (pl.col("peak") > 0) & quality.TOO_SHORT_TO_JUDGE
    if count := scan.rows.select(is_short.sum()).item():
        clips = words.count(count, "clip")
        yield Message("Noise, hum and rumble in {clips} under {seconds:g} s", clips=clips, seconds=SHORTEST_TO_JUDGE)


def _acoustic_steps(rows: pl.DataFrame, setup: Setup, limits: Thresholds) -> Iterator[Step]:
    if probes.ACOUSTICS.status not in rows:
        return
    if all(split.is_speech for split in setup.splits):  # a trainer that also takes noise wants many voices
        yield warns(acoustics.other_voice(limits), "The model blends them into the speaker's voice.")
    if "overlap_seconds" in rows:
        yield warns(acoustics.two_voices(limits), "The model blends it into the speaker's voice.")
    yield warns(acoustics.background_sound(limits), "The model learns it as part of the voice.")
    yield warns(acoustics.reverb(limits), "The voice will sound distant and smeared.")
    repeats = notes if setup.repeats_are_normal else warns
    yield repeats(acoustics.near_duplicate(), "Those recordings weigh more than the others.")


def speaker_table(rows: pl.DataFrame) -> pl.DataFrame:
    wanted = rows.select("speaker", "seconds", "loudness", *PITCH).filter(rows["is_row"])
    table = wanted.group_by("speaker").agg(
        rows=pl.len(),
        seconds=pl.col("seconds").sum().round(2),
        loudness=pl.col("loudness").median().round(1),
        pitch_low=pl.col("pitch_low").cast(pl.Float64).quantile(0.05).round(1),
        pitch_median=pl.col("pitch_median").cast(pl.Float64).median().round(1),
        pitch_high=pl.col("pitch_high").cast(pl.Float64).quantile(0.95).round(1),
    )
    return table.sort("seconds", "speaker", descending=[True, False])


def phonemiser_of(rows: pl.DataFrame, setup: Setup) -> str | None:
    """The step that makes the texts, if the trainer wants phonemes or most rows hold them."""
    step = "`datacheck fix`" if setup.needs.phonemes else setup.needs.phonemiser
    return step if setup.needs.wants_phonemes or text.are_phonemes(rows) else None


def _check_spelling(state: Walk, setup: Setup) -> None:
    if step := phonemiser_of(state.rows, setup):
        is_needed = setup.needs.phoneme_need is Need.ALWAYS
        react = damages if is_needed and not spoken.is_notation(state.rows) else warns
        state.meet(react(text.not_phonemes(step), "The trainer takes each letter for a sound, with no error."))


def _check_balance(state: Walk, limits: Thresholds) -> None:
    if not state.rows["speaker"].count():
        return
    table = state.rows.select("speaker", "seconds").drop_nulls().group_by("speaker").sum().sort("seconds", "speaker")
    if table.height > 1:
        small = table.filter(pl.col("seconds") * limits["speaker_ratio"] < pl.col("seconds").max())["speaker"]
        state.meet(notes(speakers.speaker_imbalance(small.to_list(), table["speaker"][-1], limits["speaker_ratio"])))


def _check_rare_symbols(state: Walk, limits: Thresholds) -> None:
    """A sample gives the common symbols, so that only the rows with any other need taking apart."""
    by_word = state.rows["phones"].null_count() < state.rows.height
    texts = state.rows["phones"] if by_word else state.rows["text"]
    if texts.count() < _FEWEST_ROWS_FOR_RARITY:
        return
    symbols = _words if by_word else _letters
    sample = _rows_with_each(symbols(texts.gather_every(len(texts) // _SYMBOL_SAMPLE + 1)))
    if not by_word and sample.height > _MOST_SYMBOLS_FOR_RARITY:
        return
    common = sample.filter(pl.col("len") > limits["rare_symbol_rows"])["symbol"]
    others = _words(texts) if by_word else _letters(texts, but="".join(common))
    rare = _rows_with_each(others).filter(pl.col("len") <= limits["rare_symbol_rows"])["symbol"].sort()
    if len(rare):
        found = others.list.eval(pl.element().filter(pl.element().is_in(rare.implode())))
        check = text.rare_symbol(rare.to_list(), int(limits["rare_symbol_rows"]), pl.lit(found.list.len() > 0))
        state.meet(notes(replace(check, detail=pl.lit(found.list.join(" ")))))


def _check_rare_sounds(state: Walk, setup: Setup, limits: Thresholds) -> None:
    """The trainer's `derive` adds the column `phonemes`, unless the list holds them."""
    rows, voice, most = state.rows, setup.needs.voice, int(limits["rare_symbol_rows"])
    if not (voice and state.prober) or state.prober.options.quick or rows["text"].n_unique() < _FEWEST_TEXTS_FOR_SOUNDS:
        return
    phonemes = rows["phonemes" if "phonemes" in rows else "text"].drop_nulls()
    if text.are_phonemes(phonemes.to_frame("text")):
        state.meet(notes(text.rare_phoneme(find_rare_sounds(phonemes, voice, most, state.prober), most)))


def _words(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(r"\S+")


def _letters(texts: pl.Series, but: str = "") -> pl.Series:
    """In lower case. Only the texts that have any are copied for that."""
    letter = f"[\\p{{L}}--[{but}]]" if but else r"\p{L}"
    having = pl.select(pl.when(texts.str.contains(f"(?i){letter}")).then(texts)).to_series()
    return having.str.to_lowercase().str.extract_all(letter)


def _rows_with_each(symbols: pl.Series) -> pl.DataFrame:
    found = symbols.filter(symbols.list.len() > 0)
    return found.list.unique().explode().to_frame("symbol").drop_nulls().group_by("symbol").len()
