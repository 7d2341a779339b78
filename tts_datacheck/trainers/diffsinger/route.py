"""What DiffSinger's binarizer does with each row, and then it and the sampler with all datasets together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.route.samplers import count_frame_batches
from tts_datacheck.rules import audio, batches, features, lists, splits, text, timings
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.diffsinger.phonemes import BINARIZING, PhonemeSet
from tts_datacheck.trainers.kit import AT_START, USED, Crash, Step, crashes, damages, drops, only, setting, warns
from tts_datacheck.trainers.shared import audio_steps, list_steps
from tts_datacheck.trainers.shared.tables import lift_if_most

_NO_CLIP = Crash("FileNotFoundError", BINARIZING, says="Waveform file not found for item")
_SHORT_ROW = Crash(
    "AttributeError", BINARIZING, says="'NoneType' object has no attribute 'split'", inside="load_meta_data"
)
_UNKNOWN = Crash("KeyError", BINARIZING, inside=r"phoneme_utils\.py:encode_one")
_NO_NUMBER = Crash("ValueError", BINARIZING, says="could not convert string to float", code="ph_dur")
_UNEQUAL = Crash("AssertionError", BINARIZING, says="Lengths of ph_seq and ph_dur mismatch")
_NEGATIVE = Crash("AssertionError", BINARIZING, says="Negative ph_dur found")
_NO_FRAMES = Crash("IndexError", BINARIZING, says="out of bounds|non-zero size", inside="get_mel2ph_torch")
_NO_PHONEMES = Crash("RuntimeError", BINARIZING, says=r"narrow\(\): length must be non-negative")
_TOO_SHORT = Crash("RuntimeError", BINARIZING, says="Padding size should be less|numel", inside="get_mel")
_NO_VALIDATION = Crash("AssertionError", BINARIZING, says="Validation set is empty!")
_NO_TRAINING = Crash("AssertionError", BINARIZING, says="Training set is empty!")
_UNCOVERED = Crash("BinarizationError", BINARIZING, says="not covered in transcriptions")
_OVER_BUDGET = Crash("AssertionError", AT_START, says="exceeds max_batch_samples limit")
_FEW_BATCHES = Crash("RuntimeError", AT_START, says="not enough batch to assign")
_SECONDS, _FRAMES, _HELD, _TIMES = pl.col("seconds"), pl.col("spec_frames"), pl.col("held_out"), pl.col("times")
_IS_ITEM = pl.col("is_row") & ~pl.col("superseded")
COVERAGE = pl.when(_IS_ITEM).then("sounds")
_HARMLESS_SECONDS, _HARMFUL_SECONDS = 0.05, 0.25
_MOST_HELD_OUT = 5  # of each dataset, as in the trainer's template


@dataclass(frozen=True)
class Singer:
    """One entry of `datasets`."""

    split: str
    key: str
    language: str
    prefixes: Sequence[str] | None  # None without a config


@dataclass(frozen=True, kw_only=True)
class Binarizer:
    singers: Sequence[Singer]
    phonemes: PhonemeSet
    rate: int = setting("audio_sample_rate", 44100)
    hop: int = setting("hop_size", 512)
    window: int = setting("win_size", 2048)
    budget: int = setting("max_batch_frames", 50000)
    validation_budget: int = setting("max_val_batch_frames", 60000)
    most_rows: int = setting("max_batch_size", 64, kit.SettingsReader.batch_size)
    accumulation: int = setting("accumulate_grad_batches", 1)
    gpus: int

    def derive(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        languages = {one.split: one.language for one in self.singers}
        listed = [(languages[split], (phones or "").split()) for split, phones in rows["split", "phones"].rows()]
        groups, name, texts = self.phonemes.groups, self.phonemes.full_name, pl.List(pl.String)
        found = [{one: groups.get(name(one, language)) for one in phones} for language, phones in listed]
        unknown = [[one for one in row if row[one] is None and self.phonemes.is_known] for row in found]
        return rows.with_columns(
            sounds=pl.Series([list(filter(None, row.values())) for row in found], dtype=texts),
            unknown_symbols=pl.Series(unknown, dtype=texts),
            tokens=pl.col("phones").str.count_matches(r"\S+"),
            times=pl.col("durations").str.extract_all(r"\S+").list.eval(pl.element().cast(pl.Float64, strict=False)),
            spec_frames=((pl.col("samples") * self.rate / pl.col("rate")).ceil() // self.hop).cast(pl.Int64),
            superseded=~pl.struct("split", "name").is_last_distinct() & pl.col("is_row"),
            held_out=pl.any_horizontal(_takes(one, rows) for one in self.singers).fill_null(False),
        )

    def row_steps(self) -> Iterator[Step]:
        yield crashes(lists.blank_line(), _NO_CLIP)
        yield list_steps.NO_JUNK
        yield crashes(audio.missing_audio(), _NO_CLIP)
        yield crashes(lists.path_form("Names have their file's ending, or spaces around them"), _NO_CLIP)
        yield crashes(lists.wrong_columns("name,ph_seq,ph_dur"), _SHORT_ROW)
        yield crashes(text.unknown_symbol("the dictionary or extra_phonemes"), _UNKNOWN)
        is_number = _TIMES.list.len() == _TIMES.list.drop_nulls().list.len()
        is_even = _TIMES.list.len() == pl.col("tokens")
        is_negative = _TIMES.list.eval((pl.element() < 0) | pl.element().is_nan()).list.any()
        yield crashes(timings.bad_durations("Durations are not numbers", ~is_number), _NO_NUMBER)
        yield crashes(timings.bad_durations("Rows have not one duration for each phoneme", ~is_even), _UNEQUAL)
        yield crashes(timings.bad_durations("Durations are negative", is_negative), _NEGATIVE)
        repeated = features.superseded_row(pl.col("superseded"), "Names are used again further down")
        yield drops(repeated, "Only the last row of a name counts.")
        yield from audio_steps.decoder_steps(audio_steps.NO_BACKEND)
        yield crashes(audio.non_finite_audio(), audio_steps.NOT_FINITE)
        least = ((self.window - self.hop + 1) // 2 + 0.5) / self.rate
        yield crashes(batches.under_seconds(_SECONDS, least, batches.NO_SPECTROGRAM), _TOO_SHORT)
        labelled, is_whole = _TIMES.list.sum(), is_number & is_even & ~is_negative
        is_empty, timeless = pl.col("tokens") == 0, is_whole & (labelled == 0)
        yield crashes(timings.bad_durations("Rows have no phonemes", timeless & is_empty), _NO_PHONEMES)
        yield crashes(timings.bad_durations("All durations are zero", timeless & ~is_empty), _NO_FRAMES)
        then = "The binarizer finds no pitch in them, and skips them."
        yield drops(audio.silent_audio(), then)
        yield _unvoiced
        yield damages(timings.milliseconds(), "The trainer takes each whole clip for its first phoneme.")
        is_judged, gap = is_whole & (labelled > 0), (labelled - _SECONDS).abs()
        unequal = only(is_judged, timings.unequal_lengths(labelled, _HARMLESS_SECONDS))
        then = "The trainer stretches the last phoneme over what is left, or cuts the last ones off, with no error."
        yield damages(only(gap > _HARMFUL_SECONDS, unequal), then)
        yield warns(only(gap <= _HARMFUL_SECONDS, unequal), then)
        yield self._over_budget("max_batch_frames", self.budget, ~_HELD)
        yield self._over_budget("max_val_batch_frames", self.validation_budget, _HELD)

    def _over_budget(self, key: str, budget: int, where: pl.Expr) -> Step:
        seconds = budget * self.hop / self.rate
        check = replace(
            batches.over_seconds(_SECONDS, seconds),
            summary="Clips are longer than a whole batch",
            particulars=Message("{key} is {size} frames, or {seconds:.3g} s", key=key, size=budget, seconds=seconds),
            where=where & (budget < _FRAMES),
        )
        return lift_if_most(crashes(check, _OVER_BUDGET), lambda rows: kit.Edit.of(key, rows["spec_frames"].max()))

    def joint_steps(self) -> Iterator[Step]:
        declared = (
            kit.may_crash(splits.empty_validation, _NO_VALIDATION),
            kit.may_crash(batches.nothing_to_train, _NO_TRAINING, "test_prefixes takes every row"),
            kit.may_crash(timings.uncovered_phonemes, _UNCOVERED),
            kit.may_crash(batches.nothing_to_train, _FEW_BATCHES, "There are fewer batches than GPUs"),
        )
        yield kit.Computed(self._split, declared)
        yield self._batch

    def _split(self, state: kit.Walk) -> None:
        """Coverage counts validation rows, and those that are skipped afterwards."""
        items = state.rows.filter(_IS_ITEM)
        if items.is_empty() or self.singers[0].prefixes is None:
            return
        edits = self._better_prefixes(items.filter(USED))
        advice = "Put the whole names of a few clips under test_prefixes, as `datacheck fix` does."
        empty = splits.empty_validation(advice=advice).cured_by(*edits)
        held = items.filter(_HELD)
        unmatched = empty.saying("No name starts with any of test_prefixes").when(held.is_empty())
        skipped = empty.saying("Every validation row is skipped").when(0 < held.height == held.filter(~USED).height)
        summary = "test_prefixes takes every name that starts with one, and leaves none"
        everything = batches.nothing_to_train(summary, advice, held.height == items.height).cured_by(*edits)
        state.meet(crashes(unmatched, _NO_VALIDATION), warns(skipped), crashes(everything, _NO_TRAINING))
        if self.phonemes.is_known:
            listed, trained = (set(part["sounds"].explode()) for part in (items, items.filter(USED, ~_HELD)))
            uncovered = timings.uncovered_phonemes(sorted(set(self.phonemes.groups.values()) - listed))
            unseen = timings.untrained_phonemes(sorted(filter(None, listed - trained)) if trained else [])
            then = "They pass the binarizer's test, and are never learnt."
            state.meet(crashes(uncovered, _UNCOVERED), damages(unseen.cured_by(*edits), then))

    def _better_prefixes(self, rows: pl.DataFrame) -> tuple[kit.Edit, ...]:
        """Rows whose every phoneme stays in training, where there are such."""
        left = dict(rows["sounds"].explode().drop_nulls().value_counts().rows())
        edits, spare = [], rows.height - 1
        for singer in self.singers:
            own, names = rows.filter(split=singer.split), list[str]()
            most = min(_MOST_HELD_OUT, 1 + own.height // 50)
            for name, sounds in own.sort("name")["name", "sounds"].rows():
                if spare and len(names) < most and all(left[one] > 1 for one in sounds):
                    left |= {one: left[one] - 1 for one in sounds}
                    names, spare = [*names, name], spare - 1
            edits.append(kit.Edit.of(f"{singer.key}.test_prefixes", names))
        if rows.height > 1 and not any(edit.value for edit in edits):
            first = next(one for one in self.singers if one.split == rows["split"][0])
            return (kit.Edit.of(f"{first.key}.test_prefixes", [rows["name"][0]]),)
        return tuple(edits) if rows.height > 1 else ()

    def _batch(self, state: kit.Walk) -> None:
        """The longest come first. The trainer puts rows of about one length in a random order."""
        rows = state.rows.filter(USED, ~_HELD).select(_FRAMES.fill_null(0)).sort("spec_frames", descending=True)
        count = count_frame_batches(rows.to_series(), self.budget, self.most_rows)
        steps = kit.ceil_div(kit.ceil_div(count, self.gpus), self.accumulation) * self.accumulation
        state.batching = kit.Batching(steps, starts=count >= self.gpus, rows=rows.height)
        if count >= self.gpus or not state.rows.select((_IS_ITEM & ~_HELD).any()).item():
            return
        summary = Message(
            "The rows fill {count} of the {gpus} batches that one step on {gpus} GPUs takes",
            count=count,
            gpus=self.gpus,
        )
        edits = (kit.Edit.of("max_batch_size", rows.height // self.gpus),) if rows.height >= self.gpus else ()
        check = batches.nothing_to_train(summary, "Lower max_batch_size, use fewer GPUs, or add clips.")
        state.meet(crashes(check.cured_by(*edits), _FEW_BATCHES))


def _takes(singer: Singer, rows: pl.DataFrame) -> pl.Expr:
    """A prefix that is a whole name takes that row alone."""
    name, names = pl.col("name"), set(rows.filter(split=singer.split)["name"])
    taken = (name == prefix if prefix in names else name.str.starts_with(prefix) for prefix in singer.prefixes or ())
    return (pl.col("split") == singer.split) & pl.any_horizontal(pl.lit(False), *taken)


def _unvoiced(state: kit.Walk) -> None:
    """Only --pitch tracks it, and not as the binarizer does, so this is a warning."""
    state.leave_unchecked(
        "Whether the binarizer finds a pitch in clips that are mostly noise", USED & (pl.col("snr") < 3)
    )
    if "pitch_status" in state.rows:
        is_unvoiced = USED & (pl.col("pitch_status") == "measured") & pl.col("pitch_median").is_null()
        check = audio.silent_audio().saying("No pitch was found in clips").when(is_unvoiced)
        state.meet(warns(check, "If the binarizer finds none either, it skips them."))
