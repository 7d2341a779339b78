"""VITS, and any fork of it that has no module of its own. Its descendants import what they left unchanged."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.config.checkout import find_boundaries, limits_characters, skips_unknown_symbols
from tts_datacheck.core.messages import Message
from tts_datacheck.formats.dialect import are_transcripts
from tts_datacheck.formats.plain import commonest_rate_of
from tts_datacheck.language.espeak import AMERICAN
from tts_datacheck.language.phonemes import Need
from tts_datacheck.rules import audio, config, speakers, splits, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import runs
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, only, warns
from tts_datacheck.trainers.settings import BAD_NUMBERS
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps, voices
from tts_datacheck.trainers.vits import checkpoint
from tts_datacheck.trainers.vits.cleaners import STOCK_CLEANERS, Cleaning, read_cleaning

SINGLE, MULTI = "train.py", "train_ms.py"
COLUMNS_HINT = Message("{single} takes two, and {multi} three.", single=SINGLE, multi=MULTI)
VITS2_KEYS = tuple(
    f"model.{name}"
    for name in ("use_mel_posterior_encoder", "use_transformer_flows", "use_noise_scaled_mas", "transformer_flow_type")
)
USUAL = kit.Acoustics(rate=22050, hop=256, fft=1024, window=1024, segment=8192)
_MOST_SCRIPTS = 20
SYMBOLS = Path(__file__).with_name("symbols.json")
NO_VALIDATION_BATCH = Crash(
    "UnboundLocalError",
    "The trainer stops with {exception} after the first step, before any checkpoint.",
    says="local variable '(x|x_lengths)'",
    inside="evaluate",
)
# The trainer's own message has a broken format string, so users see IndexError.
_WRONG_RATE = Crash(
    "IndexError", AT_THE_ROW, says="Replacement index 2 out of range|tuple index out of range", inside="get_audio"
)
_EMPTY_TEXTS = Crash(
    "RuntimeError",
    "The trainer stops with {exception} when they fill a batch.",
    says="Kernel size can't be greater than actual input size",
)
_NO_SPEAKER_TABLE = Crash("AttributeError", kit.AT_FIRST_STEP, says="has no attribute 'emb_g'")
_SPEAKERS_TWICE = Crash("TypeError", AT_START, says="multiple values for keyword argument 'n_speakers'")
_NO_CONDITIONING = Crash("AttributeError", kit.AT_FIRST_STEP, says="has no attribute 'cond(_layer)?'")


@dataclass(frozen=True)
class VitsSettings:
    script: str
    files: list_steps.TwoLists
    acoustics: kit.Acoustics
    sampler: kit.Sampler
    limits: kit.TextLimits
    cleaning: Cleaning
    symbols: kit.Symbols
    skips_unknown: bool
    add_blank: bool
    n_speakers: int | None  # None without a config
    cache: caches.SpectrogramCache
    loss_scaling: bool
    stochastic_durations: bool

    @property
    def layout(self) -> kit.Layout:
        return kit.Layout(("path", "speaker", "text") if self.script == MULTI else ("path", "text"))

    def derive(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        rows = rows.with_columns(**self.acoustics.lengths(), text_length=kit.length_of(kit.TEXT_AS_READ))
        tokens = kit.with_blanks(self.add_blank) if self.cleaning.exact else lambda count: pl.lit(None, pl.Int32)
        rows = self.symbols.by_character(rows, self.cleaning.text, tokens, self.skips_unknown)
        rows = (
            kit.with_speaker_ids(rows) if self.script == MULTI else rows.with_columns(speaker=pl.lit(None, pl.String))
        )
        return self.cache.measure(rows, prober)


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context)
    settings = read_settings(reader, STOCK_CLEANERS, skips_unknown=False)
    return with_routes(reader, settings, training(settings), (*start_up(settings), *validation_steps(settings)))


def training(settings: VitsSettings) -> Iterator[Step]:
    yield from start_up(settings)
    yield from kit.bucket_steps(settings.sampler)
    yield from learning_steps(settings)


def start_up(settings: VitsSettings) -> Iterator[Step]:
    return list_steps.unpacking_steps(settings.layout, settings.limits.steps(), COLUMNS_HINT)


def speaker_steps(count: int, has_table: bool) -> Iterator[Step]:
    yield crashes(speakers.speaker_not_a_number(), kit.NOT_A_NUMBER)
    yield crashes(only(has_table, speakers.speaker_out_of_range(count, "data.n_speakers")), kit.OUTSIDE_EMBEDDING)


def blends_speakers(count: int | None) -> Step:
    return damages(speakers.speakers_ignored("data.n_speakers", count == 0), "The trainer blends them into one voice.")


def _loading(settings: VitsSettings) -> Iterator[Step]:
    yield from settings.cleaning.steps()
    if settings.skips_unknown:
        yield from settings.symbols.skipping_steps()
    else:
        yield crashes(settings.symbols.unknown(), kit.UNKNOWN_SYMBOL)
    count = settings.n_speakers or 0
    yield from speaker_steps(count, has_table=count > 1)
    yield from audio_steps.wav_reader_steps()
    yield crashes(audio.wrong_rate(settings.acoustics.rate), _WRONG_RATE, "Its message names no file.")
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(settings.acoustics.divisor)
    yield from caches.loading_steps()
    yield from audio_steps.spoken_text_steps()


def learning_steps(settings: VitsSettings) -> Iterator[Step]:
    """What becomes of the rows that the sampler draws."""
    buckets = settings.sampler.buckets
    yield from _loading(settings)
    yield from settings.cache.steps(buckets.batch_size)
    yield from audio_steps.segment_steps(caches.FRAMES, settings.acoustics, buckets.batch_size)
    yield kit.MISALIGNED
    yield crashes(only(kit.fills_batch(pl.col("tokens") == 0, buckets.batch_size), text.no_tokens()), _EMPTY_TEXTS)
    yield blends_speakers(settings.n_speakers)
    for check in (audio.non_finite_audio(), caches.non_finite_cache()):
        yield from audio_steps.non_finite_steps(check, buckets, settings.loss_scaling, settings.stochastic_durations)


def validation_steps(settings: VitsSettings) -> Iterator[Step]:
    """Follows the start-up steps. There are no length limits here."""
    yield crashes(splits.empty_validation(), NO_VALIDATION_BATCH)
    yield kit.only_first_batch(settings.sampler.buckets.batch_size)
    yield from _loading(settings)
    yield from settings.cache.steps(None)
    yield audio_steps.too_short_to_pad(settings.acoustics)
    yield damages(audio.non_finite_audio(), "")


def with_routes(
    reader: kit.SettingsReader, settings: VitsSettings, training: Iterable[Step], validation: Iterable[Step]
) -> kit.Setup:
    return kit.Setup(
        splits=settings.files.splits(kit.FileList(layout=settings.layout), training, validation),
        derive=settings.derive,
        needs=kit.Needs(
            audio=audio_steps.format_for(settings.acoustics),
            symbols=settings.symbols.for_repair,
            phonemiser="the trainer's preprocess.py",
            phoneme_need=settings.cleaning.need,
            phonemes=settings.cleaning.recipe,
            voice=voices.of_phonemes(reader.context, AMERICAN if settings.cleaning.need is Need.AS_SET_UP else None),
            one_language=_one_language(reader.context, settings.cleaning),
            text_limit_key=kit.TEXT_LIMIT,
            speakers=kit.Speakers("data.n_speakers", settings.n_speakers or 0) if settings.script == MULTI else None,
            validation=kit.Validation(least=1, usual=100),
            caches=kit.Caches((".spec.pt", ".mel.pt"), settings.cache.transform.bins),
        ),
        launch=launch_in_logs(reader.context, settings.sampler.script),
        resolved=reader.finish(),
        sampler=settings.sampler,
        script=settings.script,
    )


def launch_in_logs(context: kit.Context, script: str, *keys: str) -> kit.Launch:
    """`keys` tell the sets of a trainer whose lists all have one name."""
    name = runs.name_in_logs(context, *keys)
    steps = runs.starting(context.beside(script), f"logs/{name}")
    return kit.Launch(("python", script, "-c", "{config}", "-m", name), steps=steps)


def _one_language(context: kit.Context, cleaning: Cleaning) -> kit.OneLanguage | None:
    """The stock cleaners read any spelling as English, unless a repair makes the phonemes in their place."""
    cleaners = str(context.given("data.text_cleaners", "english_cleaners2"))
    if "english_cleaners" not in cleaners or not _has_plain_spelling(context):
        return None
    if cleaning.recipe:
        return kit.OneLanguage(None, voices.well_read(), implied=cleaning.recipe.implied, otherwise=voices.OTHERWISE)
    advice = "Convert a list of the set's phonemes, or give a --config whose data.text_cleaners read that language."
    return kit.OneLanguage(None, ("en",), implied="en", otherwise=advice)


def read_settings(
    reader: kit.SettingsReader, cleaners: tuple[str, ...], skips_unknown: bool, mel: bool = False
) -> VitsSettings:
    context = reader.context
    files = list_steps.TwoLists.read(reader)
    script = _script(reader, files.training)
    acoustics = kit.read_acoustics(reader, USUAL, wrong_rate="IndexError")
    if context.config is None and not context.source_format:
        clips = (str(context.root / row[0]) for row in context.sample(files.training))
        acoustics = replace(acoustics, rate=commonest_rate_of(clips) or acoustics.rate)
        reader.note("data.sampling_rate", acoustics.rate, kit.Origin.CLIPS)
    reader.require({"train.eval_interval": 1000})
    scripts, batch_size = (_script_in_checkout(context, script),), reader.batch_size("train.batch_size", 64)
    sampler = kit.read_sampler(reader, scripts, batch_size, acoustics.frame_seconds, empty="first-crashes")
    cleaning = read_cleaning(reader, cleaners)
    if context.given("data.cleaned_text") and not cleaning.recipe and _has_plain_spelling(context):
        summary = "data.cleaned_text is true, but a plain corpus holds raw text"
        edit = kit.Edit.of("data.cleaned_text", False)
        reader.add(warns(config.inconsistent_keys(summary, "Set it to false.", True, edit, keys=(edit.name,))))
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


def _has_plain_spelling(context: kit.Context) -> bool:
    return bool(context.source_format) and not text.are_phonemes(context.corpus().rows)


def _text_limits(reader: kit.SettingsReader, script: str) -> kit.TextLimits:
    loader = reader.context.source("data_utils.py")
    dataset = "TextAudioSpeakerLoader" if script == MULTI else "TextAudioLoader"
    stock = limits_characters(loader, dataset) if loader else None
    limits = kit.read_text_limits(reader, 190, "data_utils.py")
    return replace(limits, checked=stock is not False)


def _script(reader: kit.SettingsReader, training: Path | None) -> str:
    """The script decides the number of columns, so the list gives it away."""
    context = reader.context
    if context.source_format:
        voices = context.corpus().rows["speaker"].drop_nulls().n_unique()
        return reader.script(MULTI if voices > 1 else SINGLE, kit.Origin.SPEAKERS)
    sample = context.sample(training)
    widths, middle = Counter(map(len, sample)), [row[1] for row in sample if len(row) == 3]
    hinted = bool(context.config and context.config.get("data.n_speakers"))
    multi = widths[3] >= widths[2] if hinted else widths[3] > widths[2] and not are_transcripts(middle)
    return reader.script(MULTI if multi else SINGLE, kit.Origin.COLUMNS_UNLESS_NAMED)


def _script_in_checkout(context: kit.Context, script: str) -> str:
    """`script`, unless the checkout has neither of the stock ones, and just one other that makes a sampler."""
    if any(os.path.exists(context.root / name) for name in (SINGLE, MULTI)):
        return script
    names = sorted(path.name for path in context.root.glob("train*.py"))[:_MOST_SCRIPTS]
    training = [name for name in names if (source := context.source(name)) and find_boundaries(source)]
    return training[0] if len(training) == 1 else script


def _symbols(reader: kit.SettingsReader) -> kit.Symbols:
    """Some forks copy their table into the config."""
    symbols = kit.read_symbols(reader, SYMBOLS, "text/symbols.py")
    copied = kit.as_symbols(reader.config.get("symbols")) if reader.config else None
    if symbols.assumed and copied:
        reader.note("symbols", Message("{count} symbols", count=len(copied)), kit.Origin.CONFIG)
        return replace(symbols, table=copied, checked=True)
    return symbols


def _speaker_count(reader: kit.SettingsReader, script: str) -> int | None:
    key = "data.n_speakers"
    count = reader.integer(key, 0, required=script == MULTI, least=0)
    if reader.config is None or script == SINGLE:
        return None
    unconditioned = count > 1 and not reader.integer("model.gin_channels", 0, required=False, least=0)
    must = Message("2 or more for {script}, even with one speaker", script=MULTI)
    reader.refuse(_NO_SPEAKER_TABLE, key, count, must, count == 1, right=2)
    summary = "Several speakers need model.gin_channels, which the config lacks"
    edit = kit.Edit.of("model.gin_channels", 256)
    check = config.inconsistent_keys(summary, "Set it to 256.", unconditioned, edit, keys=(edit.name,))
    reader.add(crashes(check, _NO_CONDITIONING), key)
    is_twice = reader.config.has(key) and reader.config.has("model.n_speakers")
    reader.add(
        crashes(only(is_twice, config.unexpected_key(("model.n_speakers",))), _SPEAKERS_TWICE), "model.n_speakers"
    )
    return count


def config_fit(config: kit.Config) -> kit.Fit:
    descends = config.has("data.training_files") or config.has("data.hop_length") or config.has("data.text_cleaners")
    if not descends or any(map(config.has, VITS2_KEYS)):
        return kit.Fit.NO
    foreign = any(map(config.has, ("symbols", "speakers", "model.gen_istft_hop_size")))
    return kit.Fit.LIKELY if config.has("data.text_cleaners") and not foreign else kit.Fit.RELATIVE


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    return kit.fit_by_share(sample, lambda row: len(row) == 2 or (len(row) == 3 and not row[2].strip().isdigit()))


def first_config(corpus: kit.Corpus) -> dict[str, Any]:
    """For a set that comes from another trainer. The values are the paper's."""
    values: dict[str, Any] = json.loads(Path(__file__).with_name("first_config.json").read_text(encoding="utf-8"))
    values["data"]["cleaned_text"] = corpus.has_phonemes
    values["data"]["sampling_rate"] = corpus.rate or values["data"]["sampling_rate"]
    if corpus.speakers > 1:
        values["data"]["n_speakers"], values["model"]["gin_channels"] = corpus.speakers, 256
    return values


VITS = kit.Trainer(
    name="vits",
    title="VITS",
    upstream="jaywalnut310/vits",
    commit="2e561ba",
    releases=kit.Releases(("2e561ba",), kit.in_git(SINGLE, MULTI)),
    setup=setup,
    keys_file=Path(__file__).with_name("vits.keys.json"),
    checkpoints=checkpoint.plan,
    other_gates=(kit.NOT_JSON, *BAD_NUMBERS),
    amount=kit.Amount(
        "The trainer's documentation names no amount, and trains from scratch on LJ Speech, which is 24 hours",
        start="VITS's README links to pretrained models for LJ Speech and, with several speakers, for VCTK.",
    ),
    programs=(SINGLE, MULTI),
    detect=kit.Detect(
        config=config_fit,
        data=data_fit,
        data_keys=list_steps.LISTS,
        marks=("configs/ljs_base.json", "configs/vctk_base.json"),
        code=(
            r"(data_utils|mel_processing|train_ms)\.py:.*|train\.py:(run|evaluate)",
            r".*:(train_and_evaluate|load_filepaths_and_text|load_wav_to_torch|get_hparams\w*|_clean_text|kl_loss)",
            r".*:\w*(text_to_sequence|slice_\w*segments\w*|rational_quadratic_spline)",
        ),
    ),
    scripts=(SINGLE, MULTI),
    takes_phonemes=True,
    first_config=first_config,
)
