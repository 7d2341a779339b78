"""VITS, and any fork of it that has no module of its own. Its descendants import what they left unchanged."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.checkout import find_boundaries, limits_characters, skips_unknown_symbols
from tts_datacheck.config.read import Config
from tts_datacheck.core.columns import TEXT_AS_READ
from tts_datacheck.core.results import Crash, Edit, Origin
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.delimited import FileList
from tts_datacheck.formats.dialect import are_transcripts
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.plain import commonest_rate_of
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.moments import AT_FIRST_STEP, AT_START, AT_THE_ROW
from tts_datacheck.route.samplers import fills_batch, only_first_batch
from tts_datacheck.route.walk import Step, crashes, damages, only, warns
from tts_datacheck.rules import audio, config, speakers, splits, text
from tts_datacheck.trainers.base import (
    Amount,
    Caches,
    Detect,
    Fit,
    Launch,
    Needs,
    OneLanguage,
    Sampler,
    Setup,
    Speakers,
    Trainer,
    Validation,
)
from tts_datacheck.trainers.settings.acoustics import Acoustics, read_acoustics
from tts_datacheck.trainers.settings.limits import TEXT_LIMIT, TextLimits, read_text_limits
from tts_datacheck.trainers.settings.reader import NUMBER_CRASHES, SettingsReader
from tts_datacheck.trainers.steps import audio as audio_steps
from tts_datacheck.trainers.steps import caches, lists
from tts_datacheck.trainers.steps.buckets import bucket_steps, read_sampler
from tts_datacheck.trainers.steps.text import (
    MISALIGNED,
    NOT_A_NUMBER,
    OUTSIDE_EMBEDDING,
    UNKNOWN_SYMBOL,
    Symbols,
    as_symbols,
    length_of,
    read_symbols,
    with_blanks,
    with_speaker_ids,
)
from tts_datacheck.trainers.vits import checkpoint, first_config
from tts_datacheck.trainers.vits.cleaners import STOCK_CLEANERS, Cleaning, read_cleaning

SINGLE, MULTI = "train.py", "train_ms.py"
COLUMNS_HINT = f"{SINGLE} takes two, and {MULTI} three."
VITS2_KEYS = tuple(
    f"model.{name}"
    for name in ("use_mel_posterior_encoder", "use_transformer_flows", "use_noise_scaled_mas", "transformer_flow_type")
)
USUAL = Acoustics(rate=22050, hop=256, fft=1024, window=1024, segment=8192)
_MOST_SCRIPTS = 20
SYMBOLS = Path(__file__).with_name("symbols.json")
NO_VALIDATION_BATCH = Crash(
    "UnboundLocalError",
    "after the first step, before any checkpoint",
    says="local variable '(x|x_lengths)'",
    inside="evaluate",
)
# The trainer's own message has a broken format string, so users see IndexError.
_WRONG_RATE = Crash(
    "IndexError", AT_THE_ROW, says="Replacement index 2 out of range|tuple index out of range", inside="get_audio"
)
_EMPTY_TEXTS = Crash(
    "RuntimeError", "when they fill a batch", says="Kernel size can't be greater than actual input size"
)
_NO_SPEAKER_TABLE = Crash("AttributeError", AT_FIRST_STEP, says="has no attribute 'emb_g'")
_SPEAKERS_TWICE = Crash("TypeError", AT_START, says="multiple values for keyword argument 'n_speakers'")
_NO_CONDITIONING = Crash("AttributeError", AT_FIRST_STEP, says="has no attribute 'cond(_layer)?'")


@dataclass(frozen=True)
class VitsSettings:
    script: str
    files: lists.TwoLists
    acoustics: Acoustics
    sampler: Sampler
    limits: TextLimits
    cleaning: Cleaning
    symbols: Symbols
    skips_unknown: bool
    add_blank: bool
    n_speakers: int | None  # None without a config
    cache: caches.SpectrogramCache
    loss_scaling: bool
    stochastic_durations: bool

    @property
    def layout(self) -> Layout:
        return Layout(("path", "speaker", "text") if self.script == MULTI else ("path", "text"))

    def derive(self, rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
        rows = rows.with_columns(**self.acoustics.lengths(), text_length=length_of(TEXT_AS_READ))
        tokens = with_blanks(self.add_blank) if self.cleaning.exact else lambda count: pl.lit(None, pl.Int32)
        rows = self.symbols.by_character(rows, self.cleaning.text, self.skips_unknown, tokens)
        rows = with_speaker_ids(rows) if self.script == MULTI else rows.with_columns(speaker=pl.lit(None, pl.String))
        return self.cache.measure(rows, prober)


def setup(context: Context) -> Setup:
    reader = SettingsReader(context)
    settings = read_settings(reader, STOCK_CLEANERS, skips_unknown=False)
    return with_routes(reader, settings, training(settings), (*start_up(settings), *validating(settings)))


def training(settings: VitsSettings) -> Iterator[Step]:
    yield from start_up(settings)
    yield from bucket_steps(settings.sampler)
    yield from learning(settings)


def start_up(settings: VitsSettings) -> Iterator[Step]:
    return lists.unpacked(settings.layout, settings.limits.steps(), COLUMNS_HINT)


def speaker_steps(count: int, has_table: bool) -> Iterator[Step]:
    yield crashes(speakers.speaker_not_a_number(), NOT_A_NUMBER)
    yield crashes(only(has_table, speakers.speaker_out_of_range(count, "data.n_speakers")), OUTSIDE_EMBEDDING)


def blends_speakers(count: int | None) -> Step:
    return damages(speakers.speakers_ignored("data.n_speakers", count == 0), "The trainer blends them into one voice.")


def _loading(settings: VitsSettings) -> Iterator[Step]:
    yield from settings.cleaning.steps()
    if settings.skips_unknown:
        yield from settings.symbols.skipped()
    else:
        yield crashes(settings.symbols.unknown(), UNKNOWN_SYMBOL)
    count = settings.n_speakers or 0
    yield from speaker_steps(count, has_table=count > 1)
    yield from audio_steps.wav_reader_steps()
    yield crashes(audio.wrong_rate(settings.acoustics.rate), _WRONG_RATE, "Its message names no file.")
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(settings.acoustics.divisor)
    yield from caches.loading_steps()
    yield from audio_steps.spoken_text_steps()


def learning(settings: VitsSettings) -> Iterator[Step]:
    """What becomes of the rows that the sampler draws."""
    buckets = settings.sampler.buckets
    yield from _loading(settings)
    yield from settings.cache.steps(buckets.batch_size)
    yield from audio_steps.segment_steps(caches.FRAMES, settings.acoustics, buckets.batch_size)
    yield MISALIGNED
    yield crashes(only(fills_batch(pl.col("tokens") == 0, buckets.batch_size), text.no_tokens()), _EMPTY_TEXTS)
    yield blends_speakers(settings.n_speakers)
    for check in (audio.non_finite_audio(), caches.non_finite_cache()):
        yield from audio_steps.non_finite_steps(check, buckets, settings.loss_scaling, settings.stochastic_durations)


def validating(settings: VitsSettings) -> Iterator[Step]:
    """Follows the start-up steps. There are no length limits here."""
    yield crashes(splits.empty_validation(), NO_VALIDATION_BATCH)
    yield only_first_batch(settings.sampler.buckets.batch_size)
    yield from _loading(settings)
    yield from settings.cache.steps(None)
    yield audio_steps.too_short_to_pad(settings.acoustics)
    yield damages(audio.non_finite_audio(), "")


def with_routes(
    reader: SettingsReader, settings: VitsSettings, training: Iterable[Step], validation: Iterable[Step]
) -> Setup:
    return Setup(
        splits=settings.files.splits(FileList(layout=settings.layout), training, validation),
        derive=settings.derive,
        needs=Needs(
            audio=audio_steps.format_for(settings.acoustics),
            symbols=settings.symbols.for_repair,
            phonemiser="the trainer's preprocess.py",
            wants_phonemes=settings.cleaning.wants_phonemes,
            one_language=_only_english(reader.context),
            text_limit_key=TEXT_LIMIT,
            speakers=Speakers("data.n_speakers", settings.n_speakers or 0) if settings.script == MULTI else None,
            validation=Validation(least=1, usual=100),
            caches=Caches((".spec.pt", ".mel.pt"), settings.cache.transform.bins),
        ),
        launch=Launch(("python", settings.sampler.script, "-c", "{config}", "-m", "my_voice")),
        resolved=reader.finish(),
        sampler=settings.sampler,
        script=settings.script,
    )


def _only_english(context: Context) -> OneLanguage | None:
    """The stock cleaners read any spelling as English. A config that `fix --to` made is no sign of English."""
    cleaners = str(context.given("data.text_cleaners", "english_cleaners2"))
    if "english_cleaners" not in cleaners or not _has_plain_spelling(context):
        return None
    advice = "Convert a list of the set's phonemes, or give a --config whose data.text_cleaners read that language."
    return OneLanguage(None, ("en",), implied=None if context.has_first_config else "en", otherwise=advice)


def read_settings(
    reader: SettingsReader, cleaners: tuple[str, ...], skips_unknown: bool, mel: bool = False
) -> VitsSettings:
    context = reader.context
    files = lists.TwoLists.read(reader)
    script = _script(reader, files.training)
    acoustics = read_acoustics(reader, USUAL, wrong_rate="IndexError")
    if context.config is None and not context.source_format:
        clips = (str(context.root / row[0]) for row in context.sample(files.training))
        acoustics = replace(acoustics, rate=commonest_rate_of(clips) or acoustics.rate)
        reader.note("data.sampling_rate", acoustics.rate, Origin.CLIPS)
    reader.require({"train.eval_interval": 1000})
    for raises in NUMBER_CRASHES:
        reader.refuse(raises, "Each size and rate in the config", 0, "a number over zero, without quotes", False)
    scripts, batch_size = (_script_in_checkout(context, script),), reader.batch_size("train.batch_size", 64)
    sampler = read_sampler(reader, scripts, batch_size, acoustics.frame_seconds, empty="first-crashes")
    cleaning = read_cleaning(reader, cleaners)
    if context.given("data.cleaned_text") and _has_plain_spelling(context):
        summary = "data.cleaned_text is true, but a plain corpus holds raw text"
        reader.add(
            warns(config.inconsistent_keys(summary, "Set it to false.", True, Edit.of("data.cleaned_text", False)))
        )
    module = context.source("text/__init__.py")
    function = (
        "cleaned_text_to_sequence" if context.config and context.config.get("data.cleaned_text") else "text_to_sequence"
    )
    edited = skips_unknown_symbols(module, function) if module else None
    return VitsSettings(
        script=script,
        files=files,
        acoustics=acoustics,
        sampler=sampler,
        limits=_text_limits(reader, script),
        cleaning=cleaning,
        symbols=_symbols(reader),
        skips_unknown=skips_unknown if edited is None else edited,
        add_blank=reader.boolean("data.add_blank", True, required=True),
        n_speakers=_speaker_count(reader, script),
        cache=caches.SpectrogramCache(".mel.pt" if mel else ".spec.pt", acoustics.spectrogram(mel), acoustics.divisor),
        loss_scaling=reader.boolean("train.fp16_run", True, required=True),
        stochastic_durations=reader.boolean("model.use_sdp", True),
    )


def _has_plain_spelling(context: Context) -> bool:
    return bool(context.source_format) and not text.are_phonemes(context.corpus().rows)


def _text_limits(reader: SettingsReader, script: str) -> TextLimits:
    loader = reader.context.source("data_utils.py")
    dataset = "TextAudioSpeakerLoader" if script == MULTI else "TextAudioLoader"
    stock = limits_characters(loader, dataset) if loader else None
    limits = read_text_limits(reader, 190, "data_utils.py")
    return replace(limits, checked=stock is not False)


def _script(reader: SettingsReader, training: Path | None) -> str:
    """The script decides the number of columns, so the list gives it away."""
    context = reader.context
    if context.source_format:
        voices = context.corpus().rows["speaker"].drop_nulls().n_unique()
        return reader.script(MULTI if voices > 1 else SINGLE, Origin.SPEAKERS)
    sample = context.sample(training)
    widths, middle = Counter(map(len, sample)), [row[1] for row in sample if len(row) == 3]
    hinted = bool(context.config and context.config.get("data.n_speakers"))
    multi = widths[3] >= widths[2] if hinted else widths[3] > widths[2] and not are_transcripts(middle)
    return reader.script(MULTI if multi else SINGLE, Origin.COLUMNS_UNLESS_NAMED)


def _script_in_checkout(context: Context, script: str) -> str:
    """`script`, unless the checkout has neither of the stock ones, and just one other that makes a sampler."""
    if any(os.path.exists(context.root / name) for name in (SINGLE, MULTI)):
        return script
    names = sorted(path.name for path in context.root.glob("train*.py"))[:_MOST_SCRIPTS]
    training = [name for name in names if (source := context.source(name)) and find_boundaries(source)]
    return training[0] if len(training) == 1 else script


def _symbols(reader: SettingsReader) -> Symbols:
    """Some forks copy their table into the config."""
    symbols = read_symbols(reader, SYMBOLS, "text/symbols.py")
    copied = as_symbols(reader.config.get("symbols")) if reader.config else None
    if symbols.assumed and copied:
        reader.note("symbols", f"{len(copied)} symbols", Origin.CONFIG)
        return replace(symbols, table=copied, checked=True)
    return symbols


def _speaker_count(reader: SettingsReader, script: str) -> int | None:
    key = "data.n_speakers"
    count = reader.integer(key, 0, required=script == MULTI, least=0)
    if reader.config is None or script == SINGLE:
        return None
    unconditioned = count > 1 and not reader.integer("model.gin_channels", 0, required=False, least=0)
    reader.refuse(_NO_SPEAKER_TABLE, key, count, f"2 or more for {MULTI}, even with one speaker", count == 1, right=2)
    summary = "Several speakers need model.gin_channels, which the config lacks"
    check = config.inconsistent_keys(summary, "Set it to 256.", unconditioned, Edit.of("model.gin_channels", 256))
    reader.add(crashes(replace(check, general=summary), _NO_CONDITIONING), key)
    is_twice = reader.config.has(key) and reader.config.has("model.n_speakers")
    reader.add(
        crashes(only(is_twice, config.unexpected_key(("model.n_speakers",))), _SPEAKERS_TWICE), "model.n_speakers"
    )
    return count


def config_fit(config: Config) -> Fit:
    descends = config.has("data.training_files") or config.has("data.hop_length") or config.has("data.text_cleaners")
    if not descends or any(map(config.has, VITS2_KEYS)):
        return Fit.NO
    foreign = any(map(config.has, ("symbols", "speakers", "model.gen_istft_hop_size")))
    return Fit.LIKELY if config.has("data.text_cleaners") and not foreign else Fit.RELATIVE


def data_fit(target: Path, sample: list[list[str]]) -> Fit:
    fitting = sum(len(row) == 2 or (len(row) == 3 and not row[2].strip().isdigit()) for row in sample)
    return Fit.LIKELY if fitting * 2 > len(sample) else Fit.RELATIVE if fitting else Fit.NO


VITS = Trainer(
    name="vits",
    title="VITS",
    upstream="jaywalnut310/vits",
    commit="2e561ba",
    setup=setup,
    checkpoints=checkpoint.plan,
    config_keys=Path(__file__).with_name("keys.json"),
    amount=Amount(
        "The trainer's documentation names no amount, and trains from scratch on LJ Speech, which is 24 hours"
    ),
    programs=(SINGLE, MULTI),
    detect=Detect(
        config=config_fit,
        data=data_fit,
        marks=("configs/ljs_base.json", "configs/vctk_base.json"),
        code=(
            r"(data_utils|mel_processing|train_ms)\.py:.*|train\.py:(run|evaluate)",
            r".*:(train_and_evaluate|load_filepaths_and_text|load_wav_to_torch|get_hparams\w*|_clean_text|kl_loss)",
            r".*:\w*(text_to_sequence|slice_\w*segments\w*|rational_quadratic_spline)",
        ),
    ),
    scripts=(SINGLE, MULTI),
    takes_phonemes=True,
    first_config=first_config.values,
)
