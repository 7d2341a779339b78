"""What `CustomDataset`, `DynamicBatchSampler` and the training loop do with prepared rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.route.samplers import frame_batches, torch_permutations
from tts_datacheck.rules import audio, batches, config, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, drops, only, warns
from tts_datacheck.trainers.shared import audio_steps
from tts_datacheck.trainers.shared.tables import lift_if_most

_SHORTEST, _LONGEST, _USUAL_FRAMES, _FRAMES_A_SECOND, _SEED = 0.3, 30, 3200, 93.75, 666
# Each option of finetune_cli.py, with its key in the YAML of train.py.
_IN_YAML = {
    "dataset_name": "datasets.name",
    **{name: f"datasets.{name}" for name in ("batch_size_per_gpu", "batch_size_type", "max_samples")},
    **{name: f"optim.{name}" for name in ("epochs", "num_warmup_updates", "grad_accumulation_steps")},
    **{name: f"model.{name}" for name in ("tokenizer", "tokenizer_path")},
}
_BATCHED, _STORED = pl.col("batched_seconds"), pl.col("prepared_seconds")
_NO_STEPS = Crash("ZeroDivisionError", AT_START, says="by zero", inside="trainer.py:train")
_EMPTY_TEXT = Crash("RuntimeError", AT_THE_ROW, says=r"'indices' to have one of the following scalar types.*Float")
_UNOPENED = Crash("LibsndfileError", AT_THE_ROW, says="Error opening", inside="dataset.py:__getitem__")
_ADVICE = "batch_size_per_gpu counts frames, 93.75 a second, and not clips. Raise it, use fewer GPUs, or add clips."
_OTHER_BATCHING = Crash("ValueError", AT_START, says="batch_size_type must be either")
_NO_SUCH_BATCHING = Crash("SystemExit", AT_START, says="--batch_size_type: invalid choice")


def key_of(reader: kit.SettingsReader, option: str) -> str:
    return _IN_YAML[option] if reader.config else option


@dataclass(frozen=True)
class TrainingSettings:
    reader: kit.SettingsReader
    size: int  # of a batch, in frames or in rows
    by_frames: bool
    most_rows: int
    rate: int
    hop: int
    gpus: int
    epochs: int
    warm_up: int
    accumulation: int

    @classmethod
    def read(cls, reader: kit.SettingsReader) -> "TrainingSettings":
        def integer(option: str, default: int, least: int = 1) -> int:
            return reader.integer(key_of(reader, option), default, required=bool(reader.config), least=least)

        key = key_of(reader, "batch_size_type")
        kind = reader.text(key, "frame")
        is_unknown = kind not in ("frame", "sample")
        reader.refuse(_OTHER_BATCHING, key, kind, "frame or sample", is_unknown and bool(reader.config))
        reader.refuse(_NO_SUCH_BATCHING, "batch_size_type", kind, "frame or sample", is_unknown and not reader.config)
        mel, size, most_rows = (
            "model.mel_spec",
            integer("batch_size_per_gpu", _USUAL_FRAMES),
            integer("max_samples", 64, 0),
        )
        if flag := reader.context.options.batch_size:  # under a second's frames, it can only mean clips
            means_rows = kind != "sample" and flag < _FRAMES_A_SECOND
            size, most_rows = (size, flag) if means_rows else (flag, most_rows)
            key = key_of(reader, "max_samples" if means_rows else "batch_size_per_gpu")
            reader.note(key, flag, kit.Origin.BATCH_SIZE_FLAG)
            reader.option_of_key[key] = "batch_size"
        return cls(
            reader=reader,
            size=size,
            by_frames=kind != "sample",
            most_rows=most_rows,
            rate=reader.integer(f"{mel}.target_sample_rate", 24000) if reader.config else 24000,
            hop=reader.integer(f"{mel}.hop_length", 256) if reader.config else 256,
            gpus=reader.gpus(),
            epochs=integer("epochs", 100),
            warm_up=integer("num_warmup_updates", 20000, least=0),
            accumulation=integer("grad_accumulation_steps", 1),
        )

    def measure(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The durations that the preparation stores, unless the rows come with them."""
        seconds = pl.coalesce(pl.col("samples") / pl.col("rate"), "seconds")
        names = ("prepared_seconds", "batched_seconds")
        stored = {name: pl.when(~pl.col("rewritten")).then(name) for name in names if name in rows.columns}
        rows = rows.with_columns(**{name: pl.coalesce(stored.get(name), seconds) for name in names})
        return rows.with_columns(spec_frames=(seconds * self.rate // self.hop + 1).cast(pl.Int64))

    def _edit(self, option: str, value: int) -> kit.Edit:
        return kit.Edit.of(key_of(self.reader, option), value)

    def steps(self) -> Iterator[Step]:
        yield self._form_batches
        if self.by_frames:
            yield from self._budget_steps()
        then = "The trainer silently loads the next usable row in their place."
        yield drops(
            batches.under_seconds(_STORED, _SHORTEST),
            then,
        )
        yield drops(batches.over_seconds(_STORED, _LONGEST), then)
        few = "There are fewer batches than GPUs, or none at all"
        yield kit.Computed(self._count_steps, [kit.may_crash(batches.nothing_to_train, _NO_STEPS, few, _ADVICE)])
        yield crashes(audio.missing_audio(), _UNOPENED)
        yield from audio_steps.decoder_steps(audio_steps.UNOPENED)
        yield damages(audio.non_finite_audio(), "The loss turns into NaN, with no error.")
        yield from audio_steps.spoken_text_steps()
        is_first = pl.col("leads_batch") if self.by_frames else pl.lit(True)  # a shuffle gets there sooner or later
        yield crashes(only(is_first, text.empty_text()), _EMPTY_TEXT)
        yield damages(only(~is_first, text.empty_text()), "The trainer learns them as speech without words.")

    def _budget_steps(self) -> Iterator[Step]:
        key, frames = key_of(self.reader, "batch_size_per_gpu"), _BATCHED * self.rate / self.hop
        seconds = self.size * self.hop / self.rate
        check = batches.over_seconds(_BATCHED, seconds)
        size = self.size
        summary = "Clips are longer than a whole batch"
        budget = Message("{key} is {size} frames, or {seconds:.3g} s", key=key, size=size, seconds=seconds)
        gate = drops(replace(check, summary=summary, particulars=budget, where=frames > self.size))

        def lift(rows: pl.DataFrame) -> kit.Edit | None:
            longest = rows.select(frames.filter(_BATCHED <= _LONGEST).max()).item()
            was_meant_as_rows = self.size < _FRAMES_A_SECOND
            return longest and kit.Edit.of(key, _USUAL_FRAMES if was_meant_as_rows else math.ceil(longest))

        yield lift_if_most(gate, lift)

    def _form_batches(self, state: kit.Walk) -> None:
        """Rows outside the limits on duration keep their places."""
        rows = state.rows.filter(kit.USED).sort(_BATCHED, maintain_order=True).select("row", _BATCHED.fill_null(0))
        frames = (seconds * self.rate / self.hop if self.by_frames else 1 for seconds in rows.to_series(1))
        fitting = takewhile(lambda length: length <= self.size, frames)
        formed = frame_batches(fitting, self.size, self.most_rows if self.by_frames else 0, padded=False)
        numbers = dict(zip(rows["row"], formed, strict=False))
        leaders = list({number: row for row, number in reversed(numbers.items())}.values())
        state.rows = state.rows.with_columns(
            batch=pl.col("row").replace_strict(numbers, default=None, return_dtype=pl.Int32),
            leads_batch=pl.col("row").is_in(leaders),
            is_prepared=kit.USED,
        ).rechunk()  # on one thread, Polars 1.x panics at formatting this frame's chunks

    def _count_steps(self, state: kit.Walk) -> None:
        count, rows, usable, prepared = state.rows.select(
            pl.col("leads_batch").sum(), pl.col("batch").count(), kit.USED.any(), pl.col("is_prepared").any()
        ).row(0)
        steps = count // self.gpus if self.by_frames else kit.ceil_div(count, self.gpus)
        state.batching = kit.Batching(steps, starts=steps > 0)
        if prepared and not steps:
            state.meet(self._no_steps(count, rows))
        elif prepared and not usable:
            summary = Message("No clip lasts from {shortest} to {longest} s", shortest=_SHORTEST, longest=_LONGEST)
            check = batches.nothing_to_train(summary, "Cut or join them.")
            state.meet(kit.Gate(check, "crash", "The loader looks for one for ever."))
        elif steps:
            state.follow((self._lost_batches(count), self._warm_up(steps)))

    def _no_steps(self, count: int, rows: int) -> kit.Gate:
        if not count:
            return crashes(batches.nothing_to_train("No clip fits into a batch", _ADVICE), _NO_STEPS)
        edits = (self._edit("max_samples", rows // self.gpus),) if rows >= self.gpus else ()
        advice = "Use fewer GPUs."
        if edits:
            advice = Message("Set {key} to {value}, or use fewer GPUs.", key=edits[0].name, value=edits[0].value)
        summary = Message(
            "The rows fill {count} of the {gpus} batches that one step on {gpus} GPUs takes",
            count=count,
            gpus=self.gpus,
        )
        return crashes(config.inconsistent_keys(summary, advice, True, *edits), _NO_STEPS)

    def _lost_batches(self, count: int) -> kit.Gate:
        left_over = count % self.gpus if self.by_frames else 0
        lost = torch_permutations(_SEED)(count)[count - left_over :] if left_over else []
        advice = "Change the batch size until the number of batches is a multiple of the GPUs."
        check = batches.lost_tail(kit.USED & pl.col("batch").is_in(lost), advice, ())
        return warns(check, "That is so with accelerate 1.16, which keeps the epoch from the sampler.")

    def _warm_up(self, steps: int) -> kit.Gate:
        """A value that the user chose is theirs to change."""
        updates, edit = kit.ceil_div(steps, self.accumulation) * self.epochs, self._edit("num_warmup_updates", 0)
        is_default = any(item.name == edit.name and item.origin is kit.Origin.DEFAULT for item in self.reader.settings)
        summary = Message(
            "The whole run has {updates}, but the warm-up takes {warm_up:,}",
            updates=words.count(updates, "update"),
            warm_up=self.warm_up,
        )
        edits = (replace(edit, value=updates // 10),) if is_default else ()
        advice = Message("Set {key} to {value}.", key=edit.name, value=updates // 10)
        check = config.inconsistent_keys(summary, advice, self.warm_up > updates, *edits)
        return warns(check, "The learning rate never reaches its value.")
