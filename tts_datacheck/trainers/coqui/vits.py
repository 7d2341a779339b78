"""Coqui's VITS. It converts no audio, and leaves out what it cannot open."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.rules import audio, batches, config, lists, speakers, splits, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui import checkpoint, releases
from tts_datacheck.trainers.coqui.characters import Characters
from tts_datacheck.trainers.coqui.dataset import HELD_OUT, RESTORE, SAMPLE, DatasetConfig, flag_edits
from tts_datacheck.trainers.coqui.phoneme_cache import PhonemeCache
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, drops, notes, only, warns
from tts_datacheck.trainers.shared import audio_steps
from tts_datacheck.trainers.shared.list_steps import MISREAD
from tts_datacheck.trainers.shared.tables import AS_SAVED, CELLS, LACKS_TEXT, HeadedList, NamedClips

_TEXT_LIMIT, _SPEAKERS = "max_text_len", "model_args.use_speaker_embedding"
_CHARACTERS = pl.col("characters")
_SKIPS = "The trainer skips them, with one line in its log."
_NO_SAMPLES_LEFT = Crash(
    "RuntimeError", "The trainer stops with {exception} when it builds that loader.", says="No samples left"
)
_NO_SIZE = Crash("FileNotFoundError", AT_START, inside="_compute_lengths")
_UNDECODED = Crash("RuntimeError", AT_THE_ROW, says="Error opening|Failed to open", inside="vits.py:load_audio")
OTHER_GATES = (crashes(audio.missing_audio(), _NO_SIZE), crashes(audio.unreadable_audio(), _UNDECODED))
_NO_TEXT = Crash("TypeError", AT_START, says="object of type 'NoneType' has no len", inside="_compute_lengths")
_OVER_FULL_SCALE = Crash("AssertionError", AT_THE_ROW, says="^$", inside="vits.py:load_audio")
_STEREO = Crash(
    "RuntimeError",
    kit.AT_THE_BATCH,
    "expanded size of the tensor",
    "vits.py:collate_fn",
)
_NO_STAND_IN = Crash(
    "IndexError",
    "The trainer stops with {exception} as it runs out of other rows.",
    "list index out of range",
    "vits.py:__getitem__",
)
_UNPADDED = Crash(
    "RuntimeError",
    "The trainer stops with {exception} when a batch has no longer clip.",
    "Padding size should be less",
    "wav_to_spec",
)
_NO_BATCH = Crash("AssertionError", AT_START, says=r"len\(DataLoader\) returns 0")
_HOP = Crash("AssertionError", AT_START, says="Product of upsample rates must be equal to the hop length")


@dataclass(frozen=True, kw_only=True)
class _Settings:
    rate: int
    hop: int
    fft: int
    batch_size: int
    eval_batch_size: int
    gpus: int
    workers: int
    fewest_samples: float
    most_samples: float
    fewest_characters: float
    most_characters: float
    drops_last: bool
    knows_speakers: bool

    def steps(self, rows: int) -> int:
        if self.drops_last:
            return kit.ceil_div(rows // self.batch_size, self.gpus)
        return kit.ceil_div(kit.ceil_div(rows, self.gpus), self.batch_size)


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, missing=None)
    dataset = DatasetConfig.read(reader, _NO_SAMPLES_LEFT)
    # What a new config gets, where a corpus is converted and nothing is said.
    is_new_set = bool(context.source_format) and context.config is None
    cleaner = _cleaner_for(dataset.language) if is_new_set else ""
    rate = min(kit.commonest_rate(context) or 22050, 22050) if is_new_set else 22050
    key = f"{dataset.prefix}.language"
    given = reader.text(key)
    written = "" if context.config or given else languages.code(dataset.language or "") or ""
    settings = _read_settings(reader, rate)
    characters = Characters.read(reader, cleaner, given or (written if is_new_set or context.destination else ""))
    cache = PhonemeCache.read(reader, dataset, characters)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        rows = characters.count_phonemes(cache.measure(characters.measure(rows), prober), prober).with_columns(
            characters=kit.length_of(kit.TEXT_AS_READ) + _has_line_end(dataset),
            spec_frames=pl.col("samples") // settings.hop,
        )
        return rows.with_columns(text_length=pl.max_horizontal(_CHARACTERS, "most_tokens"))

    new_config = {"model": "vits", "audio.sample_rate": settings.rate, "text_cleaner": cleaner or None}
    edits = (*flag_edits(reader), *([kit.Edit.of(key, written)] if written else []))
    return kit.Setup(
        splits=dataset.splits(lambda: _route(dataset, settings, cache, is_new_set)),
        derive=derive,
        needs=kit.Needs(
            audio=kit.AudioFormat(settings.rate),
            symbols=characters.symbols.for_repair,
            voice=characters.voice,
            text_limit_key=_TEXT_LIMIT,
            validation=dataset.needs_validation,
            cache_folder=cache.describe(),
        ),
        launch=dataset.launch(_command(context), new_config, *edits),
        resolved=reader.finish(),
        vocabulary_size=len(characters.vocabulary) if characters.vocabulary else None,
    )


def _command(context: kit.Context) -> tuple[str, ...]:
    start = checkpoint.to_restore(context)
    restore = (f"--{RESTORE}", context.named(start)) if start else ()
    return ("python", "-m", "TTS.bin.train_tts", "--config_path", "{config}", *restore)


def _cleaner_for(language: str | None) -> str:
    return "english_cleaners" if languages.code(language or "") == "en" else "multilingual_cleaners"


def _read_settings(reader: kit.SettingsReader, usual_rate: int) -> _Settings:
    embeddings = (_SPEAKERS, "use_speaker_embedding", "model_args.use_d_vector_file", "use_d_vector_file")
    settings = _Settings(
        rate=reader.sample_rate("audio.sample_rate", usual_rate),
        drops_last=bool(reader.peek("use_weighted_sampler") and reader.peek("weighted_sampler_attrs")),
        knows_speakers=any([reader.peek(key) for key in embeddings]),  # noqa: C419 - each key has to be read
        hop=reader.integer("audio.hop_length", 256),
        fft=reader.integer("audio.fft_size", 1024),
        batch_size=reader.batch_size("batch_size", 32),
        eval_batch_size=reader.integer("eval_batch_size", 16),
        gpus=reader.gpus(),
        workers=reader.integer("num_loader_workers", 0, least=0),
        fewest_samples=reader.number("min_audio_len", 1, least=0),
        most_samples=reader.limit("max_audio_len", math.inf),
        fewest_characters=reader.number("min_text_len", 1, least=0),
        most_characters=reader.limit(_TEXT_LIMIT, math.inf),
    )
    key, encoder_rate = "model_args.upsample_rates_decoder", reader.peek("model_args.encoder_sample_rate")
    rates = reader.peek(key) or [8, 8, 2, 2]
    if isinstance(rates, list) and all(type(rate) is int for rate in rates) and not encoder_rate:
        summary = Message(
            "{key} multiply to {product}, but audio.hop_length is {hop}",
            key=key,
            product=math.prod(rates),
            hop=settings.hop,
        )
        check = config.inconsistent_keys(
            summary, "Make them agree.", math.prod(rates) != settings.hop, keys=(key, "audio.hop_length")
        )
        reader.add(crashes(check, _HOP), "audio.hop_length")
    return settings


def _has_line_end(dataset: DatasetConfig) -> pl.Expr:
    """A formatter that splits lines itself leaves the line end in the last column, where it counts as a character."""
    if not isinstance(dataset.table, NamedClips):
        return pl.lit(0)
    return (~AS_SAVED | (CELLS.list.len() == dataset.table.text_at + 1)).fill_null(True).cast(pl.Int32)


def _route(dataset: DatasetConfig, settings: _Settings, cache: PhonemeCache, is_new_set: bool) -> Iterator[Step]:
    yield from _start_up_steps(dataset, settings)
    yield dataset.evaluation_step(splits.empty_validation())
    yield dataset.table.column_gate()
    is_blank = kit.TEXT_AS_READ.str.strip_chars() == ""
    check = replace(text.empty_text(), where=is_blank & (pl.col("text").str.strip_chars() == ""), detail=None)
    yield damages(check, "The trainer learns them as speech without words.")
    yield from cache.characters.steps(is_new_set)
    yield from cache.steps()
    declared = (kit.may_crash(text.text_too_long, _NO_STAND_IN), *kit.may_drop(text.text_too_long))
    yield kit.Computed(lambda state: _replace_long_texts(state, settings), declared)
    yield from _audio_steps(settings)
    yield damages(text.more_tokens_than_frames(), "The trainer raises no error, and learns a wrong alignment.")
    if isinstance(dataset.table, HeadedList):
        yield lambda state: _blend_speakers(state, settings, is_new_set)
    yield dataset.batches(pl.col("is_batched"), settings.steps)
    no_batch = kit.may_crash(config.inconsistent_keys, _NO_BATCH, "The weighted sampler has less than one whole batch")
    yield kit.Computed(lambda state: _fill_a_batch(state, settings), [no_batch])


def _measuring(dataset: DatasetConfig) -> Iterator[Step]:
    yield from dataset.table.skipping_steps(MISREAD, _SKIPS)
    yield drops(audio.missing_audio(), _SKIPS)
    yield drops(audio.unreadable_audio(), _SKIPS)
    is_refused = kit.ON_DISK & ~pl.col("audio").str.contains(r"(?i)\.(wav|flac|mp3)$")
    yield drops(replace(audio.not_wav(), summary="Files are not named .wav, .flac or .mp3", where=is_refused), _SKIPS)


def _measuring_by_size(settings: _Settings) -> Iterator[Step]:
    """The original package opens no clip before it trains on it."""
    yield crashes(only(kit.USED & MISREAD, lists.path_form("Names do not lead to their clips")), _NO_SIZE)
    yield crashes(only(kit.USED & ~MISREAD, audio.missing_audio()), _NO_SIZE)
    yield crashes(only(kit.USED, audio.unreadable_audio()), _UNDECODED)
    if settings.fewest_samples > 1 or settings.most_samples < math.inf:
        yield kit.unchecked("Which clips min_audio_len and max_audio_len leave out, as this release goes by their size")


def _start_up_steps(dataset: DatasetConfig, settings: _Settings) -> Iterator[Step]:
    yield from _measuring_by_size(settings) if releases.is_original(dataset.context) else _measuring(dataset)
    if isinstance(dataset.table, HeadedList):
        yield crashes(only(LACKS_TEXT, lists.wrong_columns(dataset.table.shape)), _NO_TEXT)
    fewest, most = settings.fewest_characters, settings.most_characters
    shortest, longest = settings.fewest_samples, settings.most_samples
    counts = "The trainer leaves them out, with one count in its log."
    detail = pl.format("{} characters", _CHARACTERS)
    yield drops(replace(text.empty_text(int(fewest)), where=fewest > _CHARACTERS, detail=detail), counts)
    if most < math.inf:
        yield drops(
            replace(text.text_too_long(int(most), _TEXT_LIMIT), where=most < _CHARACTERS, detail=detail), counts
        )
    samples = audio_steps.SAMPLES
    check = batches.under_seconds(
        pl.col("seconds"), shortest / settings.rate, "Clips are under {seconds:.3g} s, the limit of min_audio_len"
    )
    yield drops(replace(check, where=samples < shortest), counts)
    check = batches.over_seconds(pl.col("seconds"), longest / settings.rate)
    advice = sentences(kit.worded(check.advice), "Or raise max_audio_len, which counts samples.")
    yield drops(replace(check, where=samples > longest, advice=advice), counts)
    yield _count_batched
    is_emptied = (SAMPLE & ~HELD_OUT).any() & ~(kit.USED & ~HELD_OUT).any() & (dataset.count == 1)
    yield crashes(batches.nothing_to_train("No training row is left", "Cure the others.", is_emptied), _NO_SAMPLES_LEFT)


def _count_batched(state: kit.Walk) -> None:
    state.rows = state.rows.with_columns(is_batched=kit.USED)


def _replace_long_texts(state: kit.Walk, settings: _Settings) -> None:
    """Each takes the next usable row at a counter that starts at the second shortest clip, and never goes back."""
    most, tokens = settings.most_characters, pl.col("tokens")
    if most == math.inf:
        return
    is_long = kit.USED & (tokens > most)
    summary = Message(
        "Texts have more tokens than {key} of {most:g}, which the trainer applies to those too",
        key=_TEXT_LIMIT,
        most=most,
    )
    check = text.text_too_long(int(most), _TEXT_LIMIT)
    check = replace(check, summary=summary, where=is_long, detail=pl.format("{} tokens", tokens))
    state.rows = state.rows.with_columns(
        is_shortest=pl.when(kit.USED).then("samples").rank("ordinal").over(HELD_OUT) == 1
    )
    stand_ins = (kit.USED & ~is_long & ~pl.col("is_shortest")).sum().over(HELD_OUT) * max(settings.workers, 1)
    state.meet(crashes(only(is_long.sum().over(HELD_OUT) > stand_ins, check), _NO_STAND_IN))
    later = "" if settings.workers else "After some epochs it runs out of them, and stops with IndexError."
    state.meet(drops(check, sentences("The trainer silently takes other rows in their place.", later)))
    is_near = kit.USED & (pl.col("most_tokens") > most)
    unknown = Message("Whether texts stay within {key} once they are spelt out or phonemes", key=_TEXT_LIMIT)
    state.follow([kit.unchecked(unknown, is_near)])


def _audio_steps(settings: _Settings) -> Iterator[Step]:
    yield from audio_steps.decoder_steps(audio_steps.UNOPENED)
    yield crashes(replace(audio.over_full_scale(1), summary="Clips peak over full scale"), _OVER_FULL_SCALE)
    yield crashes(audio.not_mono(), _STEREO)
    yield damages(audio.wrong_rate(settings.rate), "The trainer never checks, and learns them at the wrong speed.")
    yield damages(audio.non_finite_audio(), "The loss turns into NaN, with no error.")
    yield from audio_steps.spoken_text_steps()
    padding = (settings.fft - settings.hop) // 2
    is_tiny = pl.col("samples") <= padding
    size = pl.when(HELD_OUT).then(settings.eval_batch_size).otherwise(settings.batch_size)
    fills_batch = (is_tiny & kit.USED).sum().over(HELD_OUT) >= pl.min_horizontal(size, kit.USED.sum().over(HELD_OUT))
    check = batches.under_seconds(pl.col("seconds"), padding / settings.rate, batches.NO_SPECTROGRAM)
    yield crashes(replace(check, where=is_tiny & fills_batch), _UNPADDED)
    yield notes(replace(check, where=is_tiny & ~fills_batch & kit.USED), "Beside a longer clip they stop nothing.")


def _blend_speakers(state: kit.Walk, settings: _Settings, is_new_set: bool) -> None:
    names = state.rows["speaker"].drop_nulls().n_unique()
    if names > 1 and state.split == kit.TRAIN and not settings.knows_speakers:
        check = replace(
            speakers.speakers_ignored(_SPEAKERS, True),
            summary=Message("The list names {count:,} speakers, but {key} is not true", count=names, key=_SPEAKERS),
            advice="Set it to true, unless one voice is meant.",
            edits=(kit.Edit.of(_SPEAKERS, True),) if is_new_set else (),
        )
        state.meet(warns(check, "The trainer blends them into one voice."))


def _fill_a_batch(state: kit.Walk, settings: _Settings) -> None:
    rows = state.rows.select((pl.col("is_batched") & ~HELD_OUT).sum()).item()
    if settings.drops_last and 0 < rows < settings.batch_size:
        summary = Message(
            "The weighted sampler makes only whole batches of {size}, and has {rows} rows",
            size=settings.batch_size,
            rows=rows,
        )
        check = config.inconsistent_keys(summary, "Lower batch_size.", True, kit.Edit.of("batch_size", rows))
        state.meet(crashes(check, _NO_BATCH))
