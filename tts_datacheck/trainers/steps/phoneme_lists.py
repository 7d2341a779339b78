"""The seven-column lists and BERT features that Bert-VITS2 and its descendants share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import Check, Crash, Gate
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.delimited import FileList
from tts_datacheck.formats.layout import Layout
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.moments import AT_FIRST_STEP, AT_START, AT_THE_ROW
from tts_datacheck.route.samplers import fills_batch, outgrows_batch
from tts_datacheck.route.walk import Step, crashes, damages, only
from tts_datacheck.rules import audio, batches, speakers, text
from tts_datacheck.rules.features import dimension, rank
from tts_datacheck.trainers.base import (
    AudioFormat,
    Caches,
    Feature,
    Fit,
    Lengths,
    MadeFrom,
    Needs,
    Sampler,
    Setup,
    Speakers,
    Validation,
    mostly,
)
from tts_datacheck.trainers.settings.acoustics import Acoustics, read_acoustics
from tts_datacheck.trainers.settings.limits import TEXT_LIMIT, TextLimits, read_text_limits
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps import audio as audio_steps
from tts_datacheck.trainers.steps import caches, features, lists
from tts_datacheck.trainers.steps.audio import COLLATE
from tts_datacheck.trainers.steps.buckets import read_sampler
from tts_datacheck.trainers.steps.raw import configured_rate, raw_list, raw_setup
from tts_datacheck.trainers.steps.text import (
    MISALIGNED,
    OUTSIDE_EMBEDDING,
    UNKNOWN_SYMBOL,
    Symbols,
    length_of,
    read_symbols,
    with_blanks,
    with_speaker_ids,
)

LAYOUT = Layout(("path", "speaker", "language", "text", "phones", "tones", "word2ph"))
FORMAT = FileList(layout=LAYOUT)
RAW_LAYOUT = Layout(LAYOUT.fields[:4])
USUAL = Acoustics(rate=44100, hop=512, fft=2048, window=2048, segment=16384, mels=128)
CLIP_LENGTHS = Lengths(limit=11.6)  # the top of the buckets, which clips reach only after preprocessing
_PREPROCESS = "preprocess_text.py"
_NUMBERS = r"^[^\S ]*[+-]?\d+[^\S ]*( [^\S ]*[+-]?\d+[^\S ]*)*$"
BERT_LENGTH = dimension("bert", 1)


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
    bert: Feature
    raw_list: str

    def files(self, name: str) -> tuple[str, ...]:
        return tuple(folder + name for folder in self.folders)


@dataclass(frozen=True)
class PhonemeSettings:
    variant: Variant
    files: lists.TwoLists
    acoustics: Acoustics
    sampler: Sampler
    limits: TextLimits
    symbols: Symbols
    add_blank: bool
    speakers: Speakers | None

    @property
    def cache(self) -> caches.SpectrogramCache:
        return caches.SpectrogramCache(".spec.pt", self.acoustics.spectrogram(), self.acoustics.divisor)

    def derive(self, rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
        """For a loader that caches spectrograms, and does not resample."""
        return self.cache.measure(derive_text(self, rows.with_columns(**self.acoustics.lengths())), prober)


def bert_feature(step: str) -> Feature:
    """Preprocessing also takes `.WAV`, though training does not."""
    return Feature(
        "bert",
        "BERT feature",
        step,
        lambda path: caches.with_suffix(path.str.replace(r"\.WAV$", ".wav"), ".bert.pt"),
        made_from=MadeFrom.TEXT,
    )


# Bert-VITS2's own, from which its descendants depart.
PARENT = Variant(
    symbols=Path(__file__).with_name("bert_symbols.json"),
    folders=("",),
    script="train_ms.py",
    batch_size=16,
    text_limit=384,
    tone_offsets={"ZH": 0, "JP": 6, "EN": 8},
    tone_count=12,
    bert=bert_feature("bert_gen.py"),
    raw_list="esd.list",
)


def before_preprocessing(context: Context, variant: Variant) -> Setup | None:
    """For a corpus, or a four-column list that no config claims to train on."""
    sample = context.sample(context.target)
    named = context.resolve(context.config.get(lists.LISTS[0])) if context.config else None
    raw = mostly(sample, lambda row: len(row) == 4) and named != context.target
    if not (context.source_format or raw):
        return None
    step = f"Run the trainer's preprocessing on this list: {_PREPROCESS} makes the phonemes and the validation split."
    needs = Needs(audio=AudioFormat(configured_rate(context, 44100)), languages=tuple(variant.tone_offsets))
    return raw_setup(context, raw_list(context, RAW_LAYOUT, variant.raw_list), needs, step)


def read_settings(reader: SettingsReader, variant: Variant, no_discriminator: str) -> PhonemeSettings:
    files = lists.TwoLists.read(reader)
    acoustics = read_acoustics(reader, USUAL, wrong_rate="ValueError")
    reader.require({"train.eval_interval": 1000})
    _check_switches(reader, no_discriminator)
    loaders = variant.files("data_utils.py")
    batch_size, gpus = reader.batch_size("train.batch_size", variant.batch_size), reader.gpus()
    count, table = reader.integer("data.n_speakers", 256, least=0), reader.table("data.spk2id")
    return PhonemeSettings(
        _with_edited_languages(reader, variant),
        files,
        acoustics,
        read_sampler(
            reader, variant.files(variant.script), batch_size, acoustics.frame_seconds, loaders=loaders, gpus=gpus
        ),
        read_text_limits(reader, variant.text_limit, *loaders, what="Phoneme columns, spaces included,"),
        read_symbols(reader, variant.symbols, *variant.files("text/symbols.py")),
        reader.boolean("data.add_blank", True, required=True),
        Speakers("data.n_speakers", count, "data.spk2id", table, by_name=True) if reader.config else None,
    )


def _check_switches(reader: SettingsReader, no_discriminator: str) -> None:
    reader.accept("model.use_mel_posterior_encoder")
    key = "data.use_mel_posterior_encoder"
    mel = bool(reader.peek(key, False))
    other_bins = Crash("RuntimeError", AT_FIRST_STEP, says=r"to have 1025 channels, but got \d{2,3} channels")
    reader.refuse(other_bins, key, mel, "false", mel, False)
    key = "model.use_duration_discriminator"
    used = reader.peek(key, False)
    raises = Crash(
        "UnboundLocalError", no_discriminator, says="local variable '(net_dur_disc|loss_dur_disc_all|optim_dur_disc)'"
    )
    reader.refuse(raises, key, used, "true", used is not True, True)


def _with_edited_languages(reader: SettingsReader, variant: Variant) -> Variant:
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
    how = "are not whole numbers between single spaces"
    numbers = (
        crashes(text.bad_numbers(column, ~pl.col(column).str.contains(_NUMBERS), how, _PREPROCESS), unparsed)
        for column in ("tones", "word2ph")
    )
    hint = f"{_PREPROCESS} makes them from a four-column list."
    return lists.unpacked(LAYOUT, (*settings.limits.steps(), *numbers), hint)


def text_steps(settings: PhonemeSettings, batch_size: int) -> Iterator[Step]:
    variant, tones, tokens = settings.variant, pl.col("tone_tokens"), pl.col("tokens")
    yield crashes(settings.symbols.unknown(), UNKNOWN_SYMBOL)
    yield crashes(
        text.unknown_language(tuple(variant.tone_offsets)),
        Crash("KeyError", AT_THE_ROW, "^'[A-Za-z_]{2,9}'$", "cleaned_text_to_sequence", code="language"),
    )
    misfit = text.bad_numbers("tones", tones != tokens, "are not as many as the phonemes", _PREPROCESS)
    yield crashes(only(outgrows_batch(tones, tokens, batch_size), misfit), COLLATE)
    yield damages(
        only(~outgrows_batch(tones, tokens, batch_size), misfit),
        "The trainer pads or ignores the difference, with no error.",
    )
    offset = pl.col("language").replace_strict(dict(variant.tone_offsets), default=None, return_dtype=pl.Int64)
    outside = (pl.col("highest_tone") + offset >= variant.tone_count) | (pl.col("lowest_tone") + offset < 0)
    yield crashes(text.bad_numbers("tones", outside, "lie outside the model's table", _PREPROCESS), OUTSIDE_EMBEDDING)
    if settings.speakers:
        yield crashes(speakers.speaker_out_of_range(settings.speakers.count, "data.n_speakers"), OUTSIDE_EMBEDDING)


def _poisons_weights(check: Check) -> Gate:
    return damages(check, "The model's weights turn into NaN.")


def bert_steps(
    bert: Feature, width: pl.Expr, described: str, variable: str, on_nan: lists.Reaction = _poisons_weights
) -> Iterator[Step]:
    """The loader catches whatever goes wrong, and then uses a variable that it never set."""
    unloaded = Crash("UnboundLocalError", AT_THE_ROW, says=f"local variable '{variable}'")
    misnamed = ON_DISK & (audio.NO_WAV_IN_PATH | audio.WAV_IN_FOLDER)
    yield crashes(audio.unusable_name(), unloaded)
    yield crashes(only(~misnamed, features.missing(bert)), unloaded)
    yield crashes(only(~misnamed, features.broken(bert)), unloaded)
    yield features.opaque(bert)
    yield crashes(
        features.wrong_shape(bert, f"[{described}, tokens]", (rank("bert") != 2) | (dimension("bert", 0) != width)),
        COLLATE,
    )
    yield on_nan(features.non_finite(bert))


def bert_length_steps(bert: Feature, batch_size: int, used: pl.Expr | bool = True) -> Iterator[Step]:
    """For a loader that logs a feature of the wrong length, and goes on with it."""
    tokens = pl.col("tokens")
    stale = only(used, features.stale(bert, BERT_LENGTH, tokens, tokens != BERT_LENGTH))
    overruns = outgrows_batch(BERT_LENGTH, tokens, batch_size)
    yield crashes(only(overruns, stale), COLLATE)
    yield damages(only(~overruns, stale), "The trainer logs it, and learns from the misfit feature.")


def clip_steps(acoustics: Acoustics) -> Iterator[Step]:
    """For a loader that reads with scipy, and does not resample."""
    yield from audio_steps.wav_reader_steps()
    yield crashes(audio.wrong_rate(acoustics.rate), Crash("ValueError", AT_THE_ROW, says="SR doesn't match target"))
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(acoustics.divisor)
    yield audio_steps.too_short_to_pad(acoustics)
    yield from audio_steps.spoken_text_steps()


def model_steps(acoustics: Acoustics, batch_size: int) -> Iterator[Step]:
    """For a model that gathers its segments, and lets a short clip borrow a longer one's padding."""
    short = batches.under_segment(caches.FRAMES, acoustics.segment_frames, acoustics.frame_seconds)
    alone = fills_batch(acoustics.segment_frames > caches.FRAMES, batch_size)
    yield crashes(
        only(alone, short),
        Crash("RuntimeError", "when they fill a batch", says="is out of bounds for dimension", inside="slice_segments"),
    )
    yield damages(only(~alone, short), "The trainer learns the padding as part of them.")
    yield MISALIGNED


def derive_text(settings: PhonemeSettings, rows: pl.DataFrame) -> pl.DataFrame:
    tokens = with_blanks(settings.add_blank)
    tones = pl.col("tones").str.split(" ").list.eval(pl.element().cast(pl.Int32, strict=False))
    rows = settings.symbols.by_word(rows, tokens).with_columns(
        text_length=length_of(pl.col("phones")),
        tone_tokens=pl.when(pl.col("tones").str.contains(_NUMBERS)).then(tokens(tones.list.len().cast(pl.Int32))),
        highest_tone=tones.list.max(),
        lowest_tone=tones.list.min(),
    )
    return with_speaker_ids(rows, settings.speakers.table.get) if settings.speakers else rows


def needs(settings: PhonemeSettings, acoustics: AudioFormat, cache_bins: int = 0) -> Needs:
    return Needs(
        audio=acoustics,
        languages=tuple(settings.variant.tone_offsets),
        text_limit_key=TEXT_LIMIT,
        speakers=settings.speakers,
        validation=Validation(least=1, usual=4),
        features=(settings.variant.bert,),
        caches=Caches((".spec.pt",), cache_bins),
    )


def data_fit(target: Path, sample: list[list[str]], raw_name: str) -> Fit:
    if mostly(sample, lambda row: len(row) == 7):
        return Fit.LIKELY
    raw = mostly(sample, lambda row: len(row) == 4)
    return (Fit.CERTAIN if target.name == raw_name else Fit.RELATIVE) if raw else Fit.NO
