"""The seven-column lists and BERT features that Bert-VITS2 and MeloTTS share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import TRAIN, VALIDATION, Crash
from tts_datacheck.formats.layout import Layout
from tts_datacheck.measure.runner import Prober
from tts_datacheck.rules import audio, config, speakers, text
from tts_datacheck.rules.features import dimension, rank
from tts_datacheck.simulate.route import Step, crashes, damages, only
from tts_datacheck.simulate.samplers import outgrows_batch
from tts_datacheck.trainers.base import (
    LIKELY,
    NO,
    RELATIVE,
    AudioFormat,
    Feature,
    Sampler,
    Setup,
    Speakers,
    Ties,
    Validation,
)
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.shared import features, lists
from tts_datacheck.trainers.shared.acoustics import Acoustics, read_acoustics
from tts_datacheck.trainers.shared.audio import COLLATE
from tts_datacheck.trainers.shared.buckets import read_sampler
from tts_datacheck.trainers.shared.caches import with_suffix
from tts_datacheck.trainers.shared.plain import Intake, configured_rate, intake_setup
from tts_datacheck.trainers.shared.settings import AT_FIRST_STEP, AT_START, AT_THE_ROW, SettingsReader
from tts_datacheck.trainers.shared.text import (
    OUTSIDE_EMBEDDING,
    UNKNOWN_SYMBOL,
    Symbols,
    read_symbols,
    with_blanks,
    with_speaker_ids,
)
from tts_datacheck.trainers.shared.vits_family import LISTS, TEXT_LIMIT, TextLimits, read_text_limits

LAYOUT = Layout(("path", "speaker", "language", "text", "phones", "tones", "word2ph"))
_RAW_LAYOUT = Layout(LAYOUT.fields[:4])
_USUAL = Acoustics(rate=44100, hop=512, fft=2048, window=2048, segment=16384, mels=128)
_PREPROCESS = "preprocess_text.py"
_NUMBERS = r"^[^\S ]*[+-]?\d+[^\S ]*( [^\S ]*[+-]?\d+[^\S ]*)*$"
BERT_LENGTH = dimension("bert", 1)


@dataclass(frozen=True)
class Variant:
    """What differs between the two."""

    name: str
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
    files: tuple[Path | None, Path | None]
    sound: Acoustics
    sampler: Sampler
    limits: TextLimits
    symbols: Symbols
    add_blank: bool
    speakers: Speakers | None


def bert_feature(step: str) -> Feature:
    """Preprocessing also takes `.WAV`, though training does not."""
    return Feature(
        "bert",
        "BERT feature",
        step,
        lambda path: with_suffix(path.str.replace(r"\.WAV$", ".wav"), ".bert.pt"),
        follows_sound=False,
    )


def raw_setup(context: Context, variant: Variant) -> Setup | None:
    """For a corpus, or a four-column list that no config claims to train on."""
    sample = context.sample(context.target)
    named = context.resolve(context.config.get(LISTS[0])) if context.config else None
    raw = sum(len(row) == 4 for row in sample) * 2 > len(sample) and named != context.target
    if not (context.corpus or raw):
        return None
    step = f"Run the trainer's preprocessing on this list: {_PREPROCESS} makes the phonemes and the validation split."
    return intake_setup(
        context,
        Intake(
            AudioFormat(configured_rate(context, 44100)),
            step,
            _RAW_LAYOUT,
            variant.raw_list,
            tuple(variant.tone_offsets),
        ),
    )


def read_settings(reader: SettingsReader, variant: Variant, no_discriminator: str) -> PhonemeSettings:
    files = lists.training_and_validation(reader, *LISTS)
    sound = read_acoustics(reader, _USUAL, wrong_rate="ValueError")
    reader.require({"train.eval_interval": 1000})
    _check_switches(reader, no_discriminator)
    loaders = variant.files("data_utils.py")
    batch_size, gpus = reader.batch_size("train.batch_size", variant.batch_size), reader.gpus()
    count, table = reader.whole("data.n_speakers", 256, least=0), reader.table("data.spk2id")
    return PhonemeSettings(
        _with_edited_languages(reader, variant),
        files,
        sound,
        read_sampler(
            reader,
            variant.files(variant.script),
            loaders,
            batch_size=batch_size,
            gpus=gpus,
            frame_seconds=sound.frame_seconds,
        ),
        read_text_limits(reader, variant.text_limit, *loaders, what="Phoneme columns, spaces included,"),
        read_symbols(reader, variant.name, *variant.files("text/symbols.py")),
        reader.switch("data.add_blank", True, required=True),
        Speakers("data.n_speakers", count, "data.spk2id", table, by_name=True) if reader.config else None,
    )


def _check_switches(reader: SettingsReader, no_discriminator: str) -> None:
    reader.known.add(("model", "use_mel_posterior_encoder"))
    key = "data.use_mel_posterior_encoder"
    mel = bool(reader.value(key, False, required=False, shown=False))
    reader.add(crashes(config.wrong_value(key, mel, "false", mel, False), Crash("RuntimeError", AT_FIRST_STEP)), key)
    key = "model.use_duration_discriminator"
    used = reader.value(key, False, required=False, shown=False)
    raises = Crash(
        "UnboundLocalError", no_discriminator, says="local variable '(net_dur_disc|loss_dur_disc_all|optim_dur_disc)'"
    )
    reader.add(crashes(config.wrong_value(key, used, "true", used is not True, True), raises), key)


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
    yield from lists.column_steps(
        LAYOUT, lists.crash_with(lists.UNPACKING), f"{_PREPROCESS} makes them from a four-column list."
    )
    yield from settings.limits.steps()
    for column in ("tones", "word2ph"):
        check = text.bad_numbers(
            column, ~pl.col(column).str.contains(_NUMBERS), "are not whole numbers between single spaces", _PREPROCESS
        )
        yield crashes(check, Crash("ValueError", AT_START, says="invalid literal for int", inside="_filter"))
    yield from lists.path_steps(LAYOUT, lists.crash_with(lists.NO_FILE))
    yield lists.NO_JUNK
    yield crashes(audio.missing_audio(), lists.NO_FILE)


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


def bert_steps(bert: Feature, width: pl.Expr, described: str, variable: str) -> Iterator[Step]:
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
    yield damages(features.non_finite(bert), "The model's weights turn into NaN.")


def derive_text(settings: PhonemeSettings, rows: pl.DataFrame) -> pl.DataFrame:
    tokens = with_blanks(settings.add_blank)
    tones = pl.col("tones").str.split(" ").list.eval(pl.element().cast(pl.Int32, strict=False))
    rows = settings.symbols.by_word(rows, tokens).with_columns(
        text_length=pl.col("phones").str.len_chars().cast(pl.Int32),
        tone_tokens=pl.when(pl.col("tones").str.contains(_NUMBERS)).then(tokens(tones.list.len().cast(pl.Int32))),
        highest_tone=tones.list.max(),
        lowest_tone=tones.list.min(),
    )
    return with_speaker_ids(rows, settings.speakers.table.get) if settings.speakers else rows


def assemble(
    reader: SettingsReader,
    settings: PhonemeSettings,
    routes: tuple[Iterator[Step], Iterator[Step]],
    derive: Callable[[pl.DataFrame, Prober], pl.DataFrame],
    ties: Ties,
) -> Setup:
    languages = tuple(settings.variant.tone_offsets)
    return Setup(
        parts=tuple(
            map(lists.ListReader(reader.context, LAYOUT).part, (TRAIN, VALIDATION), settings.files, LISTS, routes)
        ),
        derive=derive,
        gates=reader.gates(),
        surprises=reader.surprises(),
        settings=tuple(reader.settings),
        features=(settings.variant.bert,),
        sampler=settings.sampler,
        validation=Validation(least=1, usual=4),
        ties=replace(
            ties, caches=(".spec.pt",), languages=languages, text_limit_key=TEXT_LIMIT, speakers=settings.speakers
        ),
    )


def data_fit(target: Path, sample: list[list[str]], raw_list: str) -> int:
    if sum(len(row) == 7 for row in sample) * 2 > len(sample):
        return LIKELY
    raw = sum(len(row) == 4 for row in sample) * 2 > len(sample)
    return (LIKELY + 1 if target.name == raw_list else RELATIVE) if raw else NO
