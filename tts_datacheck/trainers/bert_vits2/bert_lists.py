"""Bert-VITS2's loader, with its seven-column lists and BERT features. Its descendants inherit it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.rules import audio, batches, speakers, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, only
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps

LAYOUT = kit.Layout(("path", "speaker", "language", "text", "phones", "tones", "word2ph"))
_SMALL_SET = 80  # rows
RAW_LAYOUT = kit.Layout(LAYOUT.fields[:4])
USUAL = kit.Acoustics(rate=44100, hop=512, fft=2048, window=2048, segment=16384, mels=128)
CLIP_LENGTHS = kit.Lengths(limit=11.6)  # the top of the buckets, which clips reach only after preprocessing
_PREPROCESS = "preprocess_text.py"
_NUMBERS = r"^[^\S ]*[+-]?\d+[^\S ]*( [^\S ]*[+-]?\d+[^\S ]*)*$"
BERT_LENGTH = kit.dimension("bert", 1)
RawLaunch = Callable[[kit.Context, Path], kit.Launch]  # given the list that preprocessing is to read


@dataclass(frozen=True)
class Variant:
    """What differs between them."""

    symbols: Path
    folders: tuple[str, ...]  # where in a checkout the scripts may be
    script: str
    batch_size: int
    text_limit: int
    tone_offsets: Mapping[str, int]
    tone_count: int
    bert: kit.Feature
    raw_list: str

    def files(self, name: str) -> tuple[str, ...]:
        return tuple(folder + name for folder in self.folders)


@dataclass(frozen=True)
class PhonemeSettings:
    variant: Variant
    files: list_steps.TwoLists
    acoustics: kit.Acoustics
    sampler: kit.Sampler
    limits: kit.TextLimits
    symbols: kit.Symbols
    add_blank: bool
    speakers: kit.Speakers | None

    @property
    def cache(self) -> caches.SpectrogramCache:
        return caches.SpectrogramCache(".spec.pt", self.acoustics.spectrogram(), self.acoustics.divisor)

    def derive(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        """For a loader that caches spectrograms, and does not resample."""
        return self.cache.measure(derive_text(self, rows.with_columns(**self.acoustics.lengths())), prober)

    def build_setup(
        self,
        reader: kit.SettingsReader,
        training: Iterable[Step],
        validation: Iterable[Step],
        launch: kit.Launch,
        /,
        **needs: Any,
    ) -> kit.Setup:
        """`needs` are those in which a descendant differs."""
        usual = kit.Needs(
            audio=audio_steps.format_for(self.acoustics),
            languages=tuple(self.variant.tone_offsets),
            text_limit_key=kit.TEXT_LIMIT,
            speakers=self.speakers,
            validation=kit.Validation(least=1, usual=4),
            features=(self.variant.bert,),
            caches=kit.Caches((".spec.pt",), self.cache.transform.bins),
        )
        return kit.Setup(
            splits=self.files.splits(kit.FileList(layout=LAYOUT), training, validation),
            derive=self.derive,
            needs=replace(usual, **needs),
            launch=launch,
            resolved=reader.finish(),
            sampler=self.sampler,
        )


def bert_feature(step: str) -> kit.Feature:
    """Preprocessing also takes `.WAV`, though training does not."""
    return kit.Feature(
        "bert",
        "BERT feature",
        step,
        lambda path: caches.with_suffix(path.str.replace(r"\.WAV$", ".wav"), ".bert.pt"),
        made_from=kit.MadeFrom.TEXT,
    )


# Bert-VITS2's own, from which its descendants depart.
PARENT = Variant(
    symbols=Path(__file__).with_name("symbols.json"),
    folders=("",),
    script="train_ms.py",
    batch_size=16,
    text_limit=384,
    tone_offsets={"ZH": 0, "JP": 6, "EN": 8},
    tone_count=12,
    bert=bert_feature("bert_gen.py"),
    raw_list="esd.list",
)


def before_preprocessing(context: kit.Context, variant: Variant, launch: RawLaunch) -> kit.Setup | None:
    """For a corpus, or a four-column list that no config claims to train on."""
    sample = context.sample(context.target)
    named = context.resolve(context.config.get(list_steps.LISTS[0])) if context.config else None
    raw = kit.mostly(sample, lambda row: len(row) == 4) and named != context.target
    if not (context.source_format or raw):
        return None
    rate = kit.configured_rate(context, USUAL.rate)
    needs = kit.Needs(audio=kit.AudioFormat(rate), languages=tuple(variant.tone_offsets))
    setup = kit.raw_setup(context, kit.raw_list(context, RAW_LAYOUT, variant.raw_list), needs)
    commands = launch(context, context.once_written(context.target or context.out, variant.raw_list))
    return kit.with_made_config(setup, context, commands, variant.batch_size)


def validation_flags(context: kit.Context, per_group: str) -> tuple[str, ...]:
    """Preprocessing holds out four rows of each speaker or language, which can be most of a small set."""
    if context.source_format:
        rows = context.corpus().rows.height
    else:
        rows = len(context.lines(context.target).lines) if context.target else 0
    return (per_group, "1", "--max-val-total", str(max(1, rows // 10))) if rows < _SMALL_SET else ()


def read_settings(reader: kit.SettingsReader, variant: Variant, no_discriminator: str) -> PhonemeSettings:
    files = list_steps.TwoLists.read(reader)
    acoustics = kit.read_acoustics(reader, USUAL, wrong_rate="ValueError")
    reader.require({"train.eval_interval": 1000})
    _check_switches(reader, no_discriminator)
    loaders = variant.files("data_utils.py")
    batch_size, gpus = reader.batch_size("train.batch_size", variant.batch_size), reader.gpus()
    count, table = reader.integer("data.n_speakers", 256, least=0), reader.table("data.spk2id")
    return PhonemeSettings(
        _with_edited_languages(reader, variant),
        files,
        acoustics,
        kit.read_sampler(
            reader, variant.files(variant.script), batch_size, acoustics.frame_seconds, loaders=loaders, gpus=gpus
        ),
        kit.read_text_limits(reader, variant.text_limit, *loaders, what="Phoneme columns, spaces included,"),
        kit.read_symbols(reader, variant.symbols, *variant.files("text/symbols.py")),
        reader.boolean("data.add_blank", True, required=True),
        kit.Speakers("data.n_speakers", count, "data.spk2id", table, by_name=True) if reader.config else None,
    )


def _check_switches(reader: kit.SettingsReader, no_discriminator: str) -> None:
    reader.accept("model.use_mel_posterior_encoder")
    key = "data.use_mel_posterior_encoder"
    mel = bool(reader.peek(key, False))
    other_bins = Crash("RuntimeError", kit.AT_FIRST_STEP, says=r"to have 1025 channels, but got \d{2,3} channels")
    reader.refuse(other_bins, key, mel, "false", mel, False)
    key = "model.use_duration_discriminator"
    used = reader.peek(key, False)
    raises = Crash(
        "UnboundLocalError", no_discriminator, says="local variable '(net_dur_disc|loss_dur_disc_all|optim_dur_disc)'"
    )
    reader.refuse(raises, key, used, "true", used is not True, True)


def _with_edited_languages(reader: kit.SettingsReader, variant: Variant) -> Variant:
    source = reader.context.source(*variant.files("text/symbols.py"))
    names = source.constants() if source else {}
    offsets, count = names.get("language_tone_start_map"), names.get("num_tones")
    if not (
        isinstance(offsets, dict)
        and offsets
        and type(count) is int
        and all(type(item) is int for item in offsets.values())
    ):
        return variant
    return replace(variant, tone_offsets={str(code): offset for code, offset in offsets.items()}, tone_count=count)


def start_up(settings: PhonemeSettings) -> Iterator[Step]:
    unparsed = Crash("ValueError", AT_START, says="invalid literal for int", inside="_filter")
    summaries = {
        name: Message("The {column} are not whole numbers between single spaces", column=name)
        for name in ("tones", "word2ph")
    }
    numbers = (
        crashes(text.bad_numbers(summary, ~pl.col(column).str.contains(_NUMBERS), _PREPROCESS), unparsed)
        for column, summary in summaries.items()
    )
    hint = Message("{step} makes them from a four-column list.", step=_PREPROCESS)
    return list_steps.unpacking_steps(LAYOUT, (*settings.limits.steps(), *numbers), hint)


def text_steps(settings: PhonemeSettings, batch_size: int) -> Iterator[Step]:
    variant, tones, tokens = settings.variant, pl.col("tone_tokens"), pl.col("tokens")
    yield crashes(settings.symbols.unknown(), kit.UNKNOWN_SYMBOL)
    yield crashes(
        text.unknown_language(tuple(variant.tone_offsets)),
        Crash("KeyError", AT_THE_ROW, "^'[A-Za-z_]{2,9}'$", "cleaned_text_to_sequence", code="language"),
    )
    misfit = text.bad_numbers("The tones are not as many as the phonemes", tones != tokens, _PREPROCESS)
    yield crashes(only(kit.outgrows_batch(tones, tokens, batch_size), misfit), audio_steps.COLLATE)
    yield damages(
        only(~kit.outgrows_batch(tones, tokens, batch_size), misfit),
        "The trainer pads or ignores the difference, with no error.",
    )
    offset = pl.col("language").replace_strict(dict(variant.tone_offsets), default=None, return_dtype=pl.Int64)
    outside = (pl.col("highest_tone") + offset >= variant.tone_count) | (pl.col("lowest_tone") + offset < 0)
    yield crashes(
        text.bad_numbers("The tones lie outside the model's table", outside, _PREPROCESS), kit.OUTSIDE_EMBEDDING
    )
    if settings.speakers:
        yield crashes(speakers.speaker_out_of_range(settings.speakers.count, "data.n_speakers"), kit.OUTSIDE_EMBEDDING)


def _poisons_weights(check: kit.Check) -> kit.Gate:
    return damages(check, "The model's weights turn into NaN.")


def bert_steps(
    bert: kit.Feature, width: pl.Expr, described: str, variable: str, on_nan: list_steps.GateMaker = _poisons_weights
) -> Iterator[Step]:
    """The loader catches whatever goes wrong, and then uses a variable that it never set."""
    unloaded = Crash("UnboundLocalError", AT_THE_ROW, says=f"local variable '{variable}'")
    misnamed = kit.ON_DISK & (audio.NO_WAV_IN_PATH | audio.WAV_IN_FOLDER)
    yield crashes(audio.unusable_name(), unloaded)
    yield crashes(only(~misnamed, bert.missing()), unloaded)
    yield crashes(only(~misnamed, bert.broken()), unloaded)
    yield bert.opaque()
    is_other = (kit.rank("bert") != 2) | (kit.dimension("bert", 0) != width)
    yield crashes(
        bert.wrong_shape(Message("[{width}, tokens]", width=as_message(described)), is_other), audio_steps.COLLATE
    )
    yield on_nan(bert.non_finite())


def bert_length_steps(bert: kit.Feature, batch_size: int, used: pl.Expr | bool = True) -> Iterator[Step]:
    """For a loader that logs a feature of the wrong length, and goes on with it."""
    tokens = pl.col("tokens")
    stale = only(used, bert.stale(BERT_LENGTH, tokens, tokens != BERT_LENGTH))
    overruns = kit.outgrows_batch(BERT_LENGTH, tokens, batch_size)
    yield crashes(only(overruns, stale), audio_steps.COLLATE)
    yield damages(only(~overruns, stale), "The trainer logs it, and learns from the misfit feature.")


def clip_steps(acoustics: kit.Acoustics) -> Iterator[Step]:
    """For a loader that reads with scipy, and does not resample."""
    yield from audio_steps.wav_reader_steps()
    yield crashes(audio.wrong_rate(acoustics.rate), audio_steps.OTHER_RATE)
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(acoustics.divisor)
    yield audio_steps.too_short_to_pad(acoustics)
    yield from audio_steps.spoken_text_steps()


def model_steps(acoustics: kit.Acoustics, batch_size: int) -> Iterator[Step]:
    """For a model that gathers its segments, and lets a short clip borrow a longer one's padding."""
    short = batches.under_segment(caches.FRAMES, acoustics.segment_frames, acoustics.frame_seconds)
    alone = kit.fills_batch(acoustics.segment_frames > caches.FRAMES, batch_size)
    yield crashes(
        only(alone, short),
        Crash(
            "RuntimeError",
            "The trainer stops with {exception} when they fill a batch.",
            says="is out of bounds for dimension",
            inside="slice_segments",
        ),
    )
    yield damages(only(~alone, short), "The trainer learns the padding as part of them.")
    yield kit.MISALIGNED


def derive_text(settings: PhonemeSettings, rows: pl.DataFrame) -> pl.DataFrame:
    tokens = kit.with_blanks(settings.add_blank)
    tones = pl.col("tones").str.split(" ").list.eval(pl.element().cast(pl.Int32, strict=False))
    rows = settings.symbols.by_word(rows, tokens).with_columns(
        text_length=kit.length_of(pl.col("phones")),
        tone_tokens=pl.when(pl.col("tones").str.contains(_NUMBERS)).then(tokens(tones.list.len().cast(pl.Int32))),
        highest_tone=tones.list.max(),
        lowest_tone=tones.list.min(),
    )
    return kit.with_speaker_ids(rows, settings.speakers.table.get) if settings.speakers else rows


def data_fit(target: Path, sample: list[list[str]], raw_name: str) -> kit.Fit:
    if kit.mostly(sample, lambda row: len(row) == 7):
        return kit.Fit.LIKELY
    fit = kit.Fit.CERTAIN if target.name == raw_name else kit.Fit.RELATIVE
    return fit.when(kit.mostly(sample, lambda row: len(row) == 4))
