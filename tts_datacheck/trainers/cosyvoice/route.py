"""What CosyVoice's three tools and then its loader do with each row."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.route.samplers import count_frame_batches, python_order
from tts_datacheck.rules import audio, batches, features, lists, speakers, splits, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.cosyvoice.folder import IN_A_TOOL, SHORT_LINE
from tts_datacheck.trainers.kit import USED, Crash, Step, crashes, damages, drops, only, setting
from tts_datacheck.trainers.shared import audio_steps, list_steps

_UNOPENED = Crash("LibsndfileError", IN_A_TOOL, says="Error opening", inside="single_job")
_NO_SAMPLES = Crash("RuntimeError", IN_A_TOOL, says="tensor of 0 elements", inside="single_job")
_NO_WINDOW = Crash("AssertionError", IN_A_TOOL, says="choose a window size")
_NO_SPEAKER = Crash("KeyError", IN_A_TOOL, inside=r"extract_embedding\.py:main", code=r"utt2spk\[utt\]")
_EMPTY_BATCH = Crash("RuntimeError", kit.AT_FIRST_STEP, says="received an empty list of sequences")
_EMPTY_EPOCH = Crash("KeyError", kit.AT_FIRST_EPOCH_END, says="^'(tag|lr)'", inside="log_per_save")
_NO_SHARDS = Crash("ZeroDivisionError", kit.AT_START, says="by zero", inside=r"dataset\.py:sample")
_BUDGET, _ACCUMULATION, _MOST_SECONDS, _LOWEST_RATE = "batch.max_frames_in_batch", "train_conf.accum_grad", 30, 16000
_SECONDS, _FRAMES, _AS_SAVED = pl.col("seconds"), pl.col("spec_frames"), ~pl.col("rewritten")
_Rows = list[tuple[int, int]]  # each with its frames
_ID = pl.col("known_as")
_HAS_SPACE = pl.col("path").str.contains(r"\s")
_WITHOUT_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]"


def _lacks(field: str) -> pl.Expr:
    """A repair gives every row its instruction."""
    once_written = pl.col(field).is_null() & (field != "instruct")
    return pl.when(_AS_SAVED).then(pl.col(f"lacks_{field}")).otherwise(once_written).fill_null(False)


def _number(reader: kit.SettingsReader, key: str, default: float) -> float:
    return reader.number(key, default, least=-1 if default <= 0 else 0)


def _count(reader: kit.SettingsReader, key: str, default: int) -> int:
    return max(1, int(_number(reader, key, default)))


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """A key that a config lacks has the function's default. Without a config, it is as the recipe ships it."""

    rate: int = setting("resample.resample_rate", 22050, _count, shipped=24000)
    hop: int = setting("feat_extractor.hop_size", 480, _count)
    multiple: int = setting("compute_fbank.num_frames", -1, _count, shipped=960)  # of samples, to which it pads
    min_frames: float = setting("filter.min_length", 10, _number, shipped=100)  # of 10 ms
    max_frames: float = setting("filter.max_length", 10240, _number, shipped=6000)
    min_tokens: float = setting("filter.token_min_length", 1, _number)
    max_tokens: float = setting("filter.token_max_length", 200, _number)
    min_ratio: float = setting("filter.min_output_input_ratio", 0.0005, _number)
    max_ratio: float = setting("filter.max_output_input_ratio", 1, _number)
    shuffle_size: int = setting("shuffle.shuffle_size", 10000, _count, shipped=1000)
    sort_size: int = setting("sort.sort_size", 500, _count)
    accumulation: int = setting(_ACCUMULATION, 2, _count)
    shard_rows: int = setting("num_utts_per_parquet", 1000)
    workers: int = setting("num_workers", 2, _count)
    extracts: bool = setting("extract", True, kit.SettingsReader.boolean)
    gpus: int
    is_in_place: bool  # so the folder's .pt files are still with the lists
    budget: float = math.inf  # a batch has a limit on its frames, or one on its rows
    most_rows: int = 0

    @classmethod
    def read(cls, reader: kit.SettingsReader) -> "Pipeline":
        pipeline = reader.fill(cls, gpus=reader.gpus(), is_in_place=reader.context.destination is None)
        if reader.text("batch.batch_type", "static" if reader.config else "dynamic") == "static":
            return replace(pipeline, most_rows=reader.batch_size("batch.batch_size", 16))
        return replace(pipeline, budget=_number(reader, _BUDGET, 12000 if reader.config else 2000))

    def derive(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        """The tokenizer is not at hand. `tokens` is the fewest that it can make, and `most_tokens` a generous count."""
        samples = (pl.col("samples") * self.rate / pl.col("rate")).ceil()
        said, is_piece = pl.col("text"), pl.col("is_piece") if "is_piece" in rows else pl.lit(False)
        short_pieces = said.str.count_matches(r"[A-Za-z]{1,3}|[^A-Za-z\s]")
        return kit.plain_derive(rows, prober).with_columns(
            # A repair's pieces, like the rows of a corpus, get their ids when they are written.
            known_as=pl.when(_AS_SAVED).then("key").when(~is_piece).then("utt"),
            spec_frames=((samples / self.multiple).ceil() * self.multiple // self.hop).cast(pl.Int64),
            tokens=pl.max_horizontal(said.str.count_matches(r"\S+"), said.str.count_matches(_WITHOUT_SPACES) // 3),
            most_tokens=short_pieces + (said.str.len_bytes() - said.str.len_chars()) // 4,
        )

    def steps(self) -> Iterator[Step]:
        yield crashes(lists.blank_line(), SHORT_LINE)
        yield crashes(lists.wrong_columns("id path"), SHORT_LINE)
        yield list_steps.NO_JUNK
        is_replaced = ~_ID.is_last_distinct() & _ID.is_not_null()
        repeated = features.superseded_row(is_replaced, "Ids are used again further down")
        yield drops(repeated, "Only the last row of an id counts.")
        yield from self._tool_steps()
        yield from self._filters()
        then = "They get no speech tokens, and so teach the model to stop at once."
        yield damages(only(self.extracts, batches.over_seconds(_SECONDS, _MOST_SECONDS)), then)
        is_disputed = _AS_SAVED & pl.col("review_reason").is_not_null() & pl.col("utt").is_not_null()
        yield damages(lists.several_texts(is_disputed), "The trainer learns the last one, with no error.")
        yield damages(audio.non_finite_audio(), "The loss turns into NaN, with no error.")
        yield from audio_steps.spoken_text_steps()
        yield kit.Computed(self._batch, (self._empty_batch(pl.lit(False), 0), _no_rows(kit.TRAIN), _nothing_left()))

    def _tool_steps(self) -> Iterator[Step]:
        """The tool that makes the shards hides its errors. Extraction, if it runs, meets most of them first."""
        advice = "Rename them, or let `datacheck fix` use copies in an --out whose path has no space."
        spaced = audio.unusable_name().saying("Paths have a space, which cuts them short", advice)
        unopened = (
            audio.missing_audio(),
            replace(spaced, where=_HAS_SPACE & kit.ON_DISK, detail=None, general="A space cuts a path short"),
            lists.path_form("Paths are in quotes or in a command, which the tools take for the name of a file"),
            lists.command_for_clip(pl.col("raw")),
        )
        no_speaker = speakers.missing_speaker(_lacks("speaker"), "line in utt2spk")
        yield from (crashes(only(self.extracts, check), _UNOPENED) for check in unopened)
        yield crashes(only(self.extracts, no_speaker), _NO_SPEAKER)
        if self.extracts:
            yield from audio_steps.soundfile_steps(_UNOPENED)
        tiny = batches.under_seconds(_SECONDS, 0.025, batches.NO_SPECTROGRAM)
        yield crashes(only(self.extracts, only(_SECONDS == 0, tiny)), _NO_SAMPLES)
        yield crashes(only(self.extracts, only(_SECONDS > 0, tiny)), _NO_WINDOW)
        advice = "Give every id of wav.scp its line, under the same id."
        spoilers = [features.missing_row(name, "", _lacks(name)).saying(advice=advice) for name in ("text", "instruct")]
        is_unextracted = pl.col("unextracted").is_not_null() & self.is_in_place
        old = features.missing_row("an old .pt file", "the two extraction tools", is_unextracted)
        old = replace(old, detail=pl.col("unextracted"))
        yield kit.warns(only(self.extracts, old), "Unless those tools run again, their shards are lost.")
        spoilers += () if self.extracts else (*unopened, no_speaker, old)
        is_spoilt = pl.any_horizontal(check.where for check in spoilers).fill_null(False) & USED
        yield lambda state: self._mark_shards(state, is_spoilt)
        yield from (drops(check, "No shard is written for them, with no error.") for check in spoilers)
        yield drops(batches.lost_shard(pl.col("in_lost_shard")), "The trainer only warns that it cannot open it.")
        if not self.extracts:
            yield from audio_steps.soundfile_steps(audio_steps.UNOPENED)

    def _mark_shards(self, state: kit.Walk, is_spoilt: pl.Expr) -> None:
        """A repeated id keeps the place of its first line."""
        first = pl.when(_ID.is_null()).then("row").otherwise(pl.col("row").min().over(_ID))
        rows = state.rows.with_columns(place=pl.when(USED).then(first)).with_columns(pl.col("place").rank("ordinal"))
        rows = rows.with_columns(shard=(pl.col("place") - 1) // self.shard_rows, in_lost_shard=is_spoilt)
        state.rows = rows.with_columns(pl.col("in_lost_shard").any().over("shard") & USED)

    def _filters(self) -> Iterator[Step]:
        frames = pl.col("samples") / pl.col("rate") * 100
        yield drops(batches.under_seconds(_SECONDS, self.min_frames / 100).when(frames < self.min_frames))
        yield drops(batches.over_seconds(_SECONDS, self.max_frames / 100).when(frames > self.max_frames))

        def limits(tokens: pl.Expr) -> tuple[pl.Expr, ...]:
            is_odd = ~(tokens / frames).is_between(self.min_ratio, self.max_ratio)
            return tokens < self.min_tokens, tokens > self.max_tokens, is_odd

        few, many, odd_rate = limits(pl.col("tokens"))
        is_near = pl.any_horizontal(few, many, odd_rate) != pl.any_horizontal(limits(pl.col("most_tokens")))
        near = "Rows near a limit on text tokens, which are unsure without the model's tokenizer"
        yield kit.unchecked(near, is_near & USED)
        yield drops(only(few, text.empty_text()))
        yield drops(text.no_tokens().saying("Texts have too few tokens", "Join clips.").when(few))
        summary = Message("Texts have over {most:g} tokens", most=self.max_tokens)
        yield drops(text.too_many_tokens(0).saying(summary).when(many))
        least, most = 100 * self.min_ratio, 100 * self.max_ratio
        summary = Message("Rows have under {least:g} or over {most:g} tokens a second", least=least, most=most)
        yield drops(text.phoneme_rate(_SECONDS, least, most).saying(summary).when(odd_rate))
        low = audio.wrong_rate(self.rate).saying("Clips have a sample rate under 16 kHz")
        yield drops(only(pl.col("rate") < _LOWEST_RATE, low))

    def _batch(self, state: kit.Walk) -> None:
        """As in the first epoch. Each worker batches its own shards, and the first GPU to finish ends the epoch."""
        is_training = state.split == kit.TRAIN
        shards = state.rows["shard"].drop_nulls().n_unique()
        if not shards:
            state.meet(_no_rows(state.split))
            return
        used = state.rows.filter(USED).sort("place").select("shard", "row", _FRAMES.fill_null(0))
        held = {key[0]: part.drop("shard").rows() for key, part in used.partition_by("shard", as_dict=True).items()}
        on_gpus = _deal(python_order(shards, 0), self.gpus) if is_training else [list(range(shards))]
        streams = [[self._in_order(held, own) for own in _deal(dealt, self.workers)] for dealt in on_gpus]
        if blockers := [rows[0][0] for gpu in streams for rows in gpu if rows and rows[0][1] > self.budget]:
            longest = state.rows.select(_FRAMES.filter(USED & (_SECONDS <= _MOST_SECONDS)).max()).item()
            state.meet(self._empty_batch(pl.col("row").is_in(blockers), longest or 0))
        steps = min(
            sum(count_frame_batches((frames for _, frames in rows), self.budget, self.most_rows) for rows in gpu)
            for gpu in streams
        )
        state.batching = kit.Batching(steps, starts=steps > 0)
        if is_training and not steps:
            state.meet(_nothing_left())
        elif is_training:
            edit = kit.Edit.of(_ACCUMULATION, steps)
            advice = Message("Set {key} to {value}, or add clips.", key=edit.name, value=steps)
            check = batches.never_learns(steps, self.accumulation, edit).saying(advice=advice)
            state.meet(damages(check, "The model never changes, with no error."))

    def _in_order(self, held: dict[int, _Rows], shards: list[int]) -> _Rows:
        """The shuffle is unknown, and matters only if there are more rows than are sorted at once."""
        rows = [row for shard in shards for row in held.get(shard, ())]
        for start in range(0, len(rows), max(1, self.shuffle_size // 2)):
            part = rows[start : start + self.shuffle_size]
            rows[start : start + len(part)] = random.Random(start).sample(part, len(part))
        parts = (rows[start : start + self.sort_size] for start in range(0, len(rows), self.sort_size))
        return [row for part in parts for row in sorted(part, key=lambda row: row[1])]

    def _empty_batch(self, where: pl.Expr, longest: int) -> kit.Gate:
        summary = "The first clip that a worker batches is longer than a whole batch"
        advice = Message("Raise {key}, or cut the clips.", key=_BUDGET)
        check = batches.over_seconds(_SECONDS, 0).saying(summary, advice).when(where)
        return crashes(check.cured_by(kit.Edit.of(_BUDGET, longest)) if longest > self.budget else check, _EMPTY_BATCH)


def _deal(shards: list[int], hands: int) -> list[list[int]]:
    """If there are too few, they are repeated."""
    enough = shards if len(shards) >= hands else (shards * hands)[:hands]
    return [enough[hand::hands] for hand in range(hands)]


def _no_rows(split: str | None) -> kit.Gate:
    check = splits.empty_validation() if split == kit.VALIDATION else batches.no_row_left("wav.scp has no rows")
    return crashes(check, _NO_SHARDS)


def _nothing_left() -> kit.Gate:
    check = batches.nothing_to_train("A GPU gets no row to train on", "Cure what leaves the rows out.")
    return crashes(check, _EMPTY_EPOCH)
