"""`python -m piper.train fit`. It converts any audio itself, and holds out its own validation and test rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.language.phonemes import Need
from tts_datacheck.rules import audio, batches, config, lists, speakers, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, notes, only, warns
from tts_datacheck.trainers.piper import cache, launch, metadata, voices
from tts_datacheck.trainers.piper.launch import AUDIO, LIST, SCRIPT, VOICE
from tts_datacheck.trainers.shared import audio_steps
from tts_datacheck.trainers.shared.list_steps import NO_SAMPLES, delimited_split, line_checks
from tts_datacheck.trainers.shared.tables import quote_steps

_SPEAKERS = "model.num_speakers"
SYMBOLS = Path(__file__).with_name("symbols.json")
_STRESS_ID = 120  # of the stress mark, which espeak-ng puts into nearly every sentence
_PHONEMES_A_LETTER = 0.8  # a low estimate, so that only a text that is surely too long is called so
_PREPARING = "The trainer stops with {exception} while it prepares the data."
_IN_PREPARATION = "dataset.py:prepare_data"
_EMPTY_LINE = Crash("IndexError", _PREPARING, says="list index out of range", inside=_IN_PREPARATION)
_NO_SPEAKER = Crash("AssertionError", AT_START, says="Expected CSV columns for multi-speaker")
_MORE_SPEAKERS = Crash("AssertionError", AT_START, says="More speakers in metadata than num_speakers")
_UNKNOWN_VOICE = Crash("RuntimeError", _PREPARING, says="Failed to set voice")
_SHORT_BATCH = Crash(
    "RuntimeError",
    "The trainer stops with {exception} when a batch has no longer clip.",
    says=r"size of tensor a \(\d{4,5}\) must match",
)
_NO_SCORE = Crash(
    "MisconfigurationException", "The trainer stops with {exception} after the first epoch.", says="monitor='val_mos'"
)
_SECOND_GPU = Crash("AssertionError", AT_START, says="^$", inside="dataset.py:setup")
_HOP = Crash("ValueError", AT_START, says="Upsample rates do not match hop length")
_FOR_A_SCORE = "set so that there is a quality score, which needs test rows and a scorer that can be downloaded"
_REQUIRED = Crash("SystemExit", AT_START, says=r"data\.\w+\W+ is required|are required: \W*data\.")
_FOLDER = Crash("IsADirectoryError", _PREPARING, says="Is a directory", inside=_IN_PREPARATION)
_NOT_IDS = Crash("ValueError", _PREPARING, says="invalid literal for int", inside=_IN_PREPARATION)
_LARGE_ID = Crash("AssertionError", _PREPARING, says="must be greater than max phoneme id")


@dataclass(frozen=True, kw_only=True)
class _Settings:
    rate: int
    hop: int
    fft: int
    segment: int
    batch_size: int
    validation_share: float
    test_rows: int
    speakers: int
    symbol_count: int
    has_ids: bool
    trims: bool
    scorer: str
    symbols: kit.Symbols | None  # if the transcripts are phonemes already

    @property
    def validation_rows(self) -> pl.Expr:
        return (kit.USED.sum() * min(self.validation_share, 1)).cast(pl.Int64)


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, missing=None)
    listed = context.resolve(reader.text(LIST))
    path = context.target or listed
    settings, named = _read_settings(reader), context.resolve(reader.text(AUDIO))
    _check_voice(reader, settings)
    one_gpu = _one_gpu(reader)
    found = None if named else _find_audio(context, path)
    table = metadata.Metadata(
        base=named or found or (path.parent if path else context.root),
        is_named=bool(named or found),
        has_speakers=settings.speakers > 1,
        has_ids=settings.has_ids,
    )
    written = context.once_written(path or context.root / metadata.FILE, metadata.FILE)
    required = launch.required_flags(context, written)
    if found:
        required[AUDIO] = words.relative(found, context.root)
        reader.note(AUDIO, required[AUDIO], kit.Origin.CLIPS)
    listed_cache = reader.text(cache.KEY) or str(required[cache.KEY])
    symbols = settings.symbols.table if settings.symbols else None
    stored = cache.UtteranceCache(
        context, listed_cache, kit.resampled(settings.rate), settings.fft // 2 + 1, settings.trims
    )

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        number = (pl.col("row").first().over(metadata.SPEAKER_AS_READ).rank("dense") - 1).cast(pl.Int64)
        rows = rows.with_columns(
            spec_frames=kit.resampled(settings.rate) // settings.hop,
            text_length=kit.length_of(pl.col("text").str.strip_chars()),
            speaker_id=pl.when(settings.speakers > 1).then(number),
        )
        if voice:
            rows = voices.with_phonemes(rows, voice, prober)
        return stored.measure(_with_tokens(rows, settings), prober)

    route = (*_audio_steps(context, found), *_route(settings, stored, _audio_hint(context, table, path)))
    split = replace(delimited_split(context, table, kit.TRAIN, path, LIST, route, metadata.FILE), config_key=LIST)
    need = Need.AS_SET_UP if settings.symbols else Need.AS_OTHER_ROWS
    needs = kit.Needs(resamples_to=settings.rate, symbols=symbols, phoneme_need=need)
    choice = voices.choose(reader, split, settings.has_ids)
    voices.check_release(reader, choice)
    split = replace(split, route=(*split.route, *choice.steps()))
    voice = choice.voice if choice.uses_espeak else None
    required |= choice.flags()
    if _uses_espeak(reader, settings):
        needs = replace(
            needs, one_language=voices.setting(None if choice.is_ours else VOICE, reader.text(VOICE)), voice=voice
        )
    command = launch.command(reader, written, required)
    return kit.Setup(
        splits=(split,),
        derive=derive,
        needs=replace(needs, cache_folder=stored.describe(choice.kind if choice.is_ours else required[VOICE])),
        launch=replace(command, reminders=(*choice.reminders(), *command.reminders)),
        resolved=reader.finish(one_gpu),
        script=SCRIPT,
    )


def _read_settings(reader: kit.SettingsReader) -> _Settings:
    takes_phonemes = reader.text("data.phoneme_type", "espeak") == "text" and not reader.text("data.phonemes_path")
    symbols = kit.Symbols(kit.stock_symbols(SYMBOLS), "a map named by data.phonemes_path") if takes_phonemes else None
    settings = _Settings(
        scorer=str(reader.peek("model.mos_metric", "utmos")).lower(),
        rate=reader.sample_rate("model.sample_rate", 22050),
        hop=reader.integer("model.hop_length", 256),
        fft=reader.integer("model.filter_length", 1024),
        segment=reader.integer("model.segment_size", 8192),
        batch_size=reader.batch_size("data.batch_size", 32),
        validation_share=reader.number("data.validation_split", 0.1, least=0),
        test_rows=reader.integer("data.num_test_examples", 5, least=0),
        speakers=reader.integer(_SPEAKERS, 1, least=0),
        symbol_count=reader.integer("data.num_symbols", 256),
        has_ids=reader.text("data.dataset_type") == "phoneme_ids",
        trims=reader.boolean("data.trim_silence", True),
        symbols=symbols,
    )
    rates = reader.peek("model.upsample_rates", [8, 8, 4])
    product = math.prod(sizes(rates))
    summary = Message(
        "model.upsample_rates multiply to {product}, but model.hop_length is {hop}", product=product, hop=settings.hop
    )
    keys = ("model.upsample_rates", "model.hop_length")
    reader.add(crashes(config.inconsistent_keys(summary, "Make them agree.", product != settings.hop, keys=keys), _HOP))
    refused = config.misspelt_key(("data", "data_type"), "data.dataset_type", reader.text("data.data_type"))
    reader.add(crashes(only(bool(reader.text("data.data_type")), refused), _REQUIRED))
    return settings


def sizes(value: object) -> list[int]:
    """Piper takes a tuple as text too."""
    return [int(size) for size in str(value).translate(dict.fromkeys(b"[](),", " ")).split() if size.isdecimal()]


def _uses_espeak(reader: kit.SettingsReader, settings: _Settings) -> bool:
    return not settings.has_ids and reader.text("data.phoneme_type", "espeak") == "espeak"


def _check_voice(reader: kit.SettingsReader, settings: _Settings) -> None:
    voice = reader.text(VOICE)
    if not _uses_espeak(reader, settings):
        return
    known, name = kit.stock_symbols(kit.ESPEAK_VOICES), voice.lower().partition("+")[0].rpartition("/")[2]
    spellings = (name.replace("_", "-"), name.replace("_", "-").partition("-")[0])
    right = next((spelling for spelling in spellings if spelling in known), None)
    must = "a voice of espeak-ng, such as en-us or de"
    reader.refuse(_UNKNOWN_VOICE, VOICE, voice, must, bool(voice) and name not in known, right)
    too_few = settings.symbol_count <= _STRESS_ID and not reader.text("data.phonemes_path")
    reader.refuse(
        kit.OUTSIDE_EMBEDDING, "data.num_symbols", settings.symbol_count, "above every phoneme's id", too_few, 256
    )


def _one_gpu(reader: kit.SettingsReader) -> Step:
    """Only the first process prepares the data, and the others then lack what it worked out."""
    devices = reader.peek("trainer.devices", "auto")
    chosen = len(devices) if isinstance(devices, list) else devices
    gpus = chosen if type(chosen) is int and chosen > 0 else reader.gpus()
    summary, advice = (
        Message("Piper would train on {gpus} GPUs, and works on only one", gpus=gpus),
        "Add --trainer.devices 1.",
    )
    check = config.inconsistent_keys(summary, advice, gpus > 1, kit.Edit.of("trainer.devices", 1))
    return crashes(check, _SECOND_GPU)


def _with_tokens(rows: pl.DataFrame, settings: _Settings) -> pl.DataFrame:
    if settings.has_ids:
        return rows.with_columns(tokens=pl.col("phones").str.count_matches(r"\S+").cast(pl.Int32))
    if settings.symbols:
        return settings.symbols.by_character(rows, kit.TEXT_AS_READ.str.normalize("NFD"), lambda count: 2 * count + 3)
    phonemes = (pl.col("text").str.count_matches(r"[\w ]") * _PHONEMES_A_LETTER).cast(pl.Int32)
    counted = voices.count_tokens(SYMBOLS) if "phonemes" in rows.columns else pl.lit(None)
    return rows.with_columns(tokens=pl.coalesce(counted, 2 * phonemes + 3).cast(pl.Int32))


def _audio_elsewhere(context: kit.Context, path: Path | None, base: Path | None) -> Path | None:
    """The commonest fault by far: the clips are in wavs/, and Piper looks beside the list."""
    names = [row[0] for row in context.sample(path)[:20]]
    folders = kit.Finder.near(path, context.root).folders if path else ()
    return next(
        (Path(one) for one in folders if Path(one) != base and any(map(kit.Finder((one,)).exists, names))), None
    )


def _find_audio(context: kit.Context, path: Path | None) -> Path | None:
    """The folder that has the clips, if none is beside the list."""
    if path is None or context.source_format:
        return None
    beside = kit.Finder((path.parent.as_posix(),))
    is_beside = any(beside.exists(row[0]) for row in context.sample(path))
    return None if is_beside else _audio_elsewhere(context, path, path.parent)


def _audio_steps(context: kit.Context, found: Path | None) -> Iterator[Step]:
    """Our command names the folder. A user who gives a config or a cache has one of their own, which does not."""
    folder = words.relative(found or context.root / "wavs", context.root)
    check = replace(
        config.missing_key((kit.Edit.of(AUDIO, folder),)),
        general=Message("Piper looks for the clips beside the list, unless {key} names their folder", key=AUDIO),
        summary=Message("The clips are in {folder}, where Piper looks only if {key} says so", folder=folder, key=AUDIO),
        advice=Message(
            "Train with --{key} {folder}, as the command from `datacheck fix` does.", key=AUDIO, folder=folder
        ),
    )
    is_own = bool(context.config or context.given(cache.KEY))
    yield crashes(replace(check, where=pl.col("is_row") if found and is_own else False), NO_SAMPLES)
    yield notes(only(bool(found) and not is_own, check))


def _audio_hint(context: kit.Context, table: metadata.Metadata, path: Path | None) -> str:
    folder = _audio_elsewhere(context, path, table.base)
    if not folder:
        return ""
    base = words.shown(table.base)
    return Message("Piper looks in {base}: set {key} to {folder}.", key=AUDIO, folder=words.shown(folder), base=base)


def evident_settings(context: kit.Context) -> dict[str, object]:
    path = context.target
    folder = _audio_elsewhere(context, path, path.parent) if path else None
    return {AUDIO: words.relative(folder, context.root)} if folder else {}


def _route(settings: _Settings, stored: cache.UtteranceCache, hint: str) -> Iterator[Step]:
    yield from quote_steps()
    yield from _speaker_steps(settings)
    yield crashes(only(metadata.CELL_COUNT == 0, lists.blank_line()), _EMPTY_LINE)
    nameless = (metadata.CELL_COUNT > 0) & (pl.col("cells").list.first() == "")
    yield crashes(replace(lists.wrong_columns("name|text"), where=nameless), _FOLDER)
    yield kit.stops((metadata.CELL_COUNT == 0) | nameless)
    yield from metadata.lookup_steps(hint)
    nothing = batches.no_row_left("No row finds its audio", hint or "Check the list's first column.")
    yield crashes(nothing, NO_SAMPLES)
    yield from metadata.text_steps()
    yield from _token_steps(settings)
    yield from _decoding_steps(settings)
    yield from stored.steps()
    yield lambda state: _split_and_batch(state, settings)
    yield from _batch_gates(settings)


def _speaker_steps(settings: _Settings) -> Iterator[Step]:
    has_several, is_short = settings.speakers > 1, metadata.CELL_COUNT < 3
    for check in line_checks("name|speaker|text")[:3] if has_several else ():
        yield crashes(only(is_short, check), _NO_SPEAKER)
    unnamed = pl.col("is_row") & pl.col("form").ne_missing("separator")
    unnamed &= is_short.fill_null(pl.col("speaker").is_null() & kit.USED)
    yield crashes(only(has_several, speakers.missing_speaker(unnamed, "speaker in a second column")), _NO_SPEAKER)

    def count(state: kit.Walk) -> None:
        labels = metadata.SPEAKER_AS_READ if has_several else pl.col("speaker")
        names = state.rows.select(labels.drop_nulls().unique(maintain_order=True)).to_series().to_list()
        check = only(
            len(names) > max(settings.speakers, 1), speakers.speaker_count(names, _SPEAKERS, settings.speakers)
        )
        blends = damages(check, "The trainer ignores their names, and blends them into one voice.")
        state.meet(crashes(check, _MORE_SPEAKERS) if has_several else blends)

    general = Message("The list has more speakers than {key}", key=_SPEAKERS)
    advice = speakers.advise_counting(_SPEAKERS)
    yield kit.Computed(count, [kit.may_crash(speakers.speaker_count, _MORE_SPEAKERS, general, advice)])


def _token_steps(settings: _Settings) -> Iterator[Step]:
    ids = pl.col("phones").str.extract_all(r"\S+").list.eval(pl.element().cast(pl.Int64, strict=False))
    wrong = ids.list.eval(pl.element().is_null()).list.any() | (ids.list.len() == 0) | pl.col("phones").is_null()
    for where, summary, raises in (
        (wrong, "The phoneme ids are not whole numbers", _NOT_IDS),
        (ids.list.max() >= settings.symbol_count, "The phoneme ids reach data.num_symbols", _LARGE_ID),
    ):
        yield crashes(only(settings.has_ids, text.bad_numbers(summary, where, "the program that made them")), raises)
    if settings.symbols:
        yield from settings.symbols.skipping_steps("The trainer leaves them out, with one line in its log.")
    yield damages(text.more_tokens_than_frames(), "The trainer raises no error, and learns a wrong alignment.")


def _decoding_steps(settings: _Settings) -> Iterator[Step]:
    empty, folder = pl.col("bytes") == 0, pl.col("state") == "folder"
    yield crashes(only(empty & ~folder, audio.unreadable_audio()), Crash("EOFError", _PREPARING, "^$", _IN_PREPARATION))
    yield crashes(only(folder, audio.unreadable_audio()), _FOLDER)
    yield kit.stops(empty | folder)
    yield from audio_steps.decoder_steps(Crash("NoBackendError", _PREPARING, says="^$"))
    yield crashes(audio.non_finite_audio(), Crash("ParameterError", _PREPARING, says="Audio buffer is not finite"))
    least = ((settings.fft - settings.hop) // 2 + 0.5) / settings.rate
    unpadded = batches.under_seconds(kit.resampled(settings.rate) / settings.rate, least, batches.NO_SPECTROGRAM)
    yield crashes(unpadded, Crash("RuntimeError", _PREPARING, "Padding size should be less", "spectrogram_torch"))
    yield from audio_steps.spoken_text_steps()


def _split_and_batch(state: kit.Walk, settings: _Settings) -> None:
    """The parts are drawn at random, so their sizes are known and their members are not."""
    rest = state.rows.select(kit.USED.sum() - settings.validation_rows).item()
    training = rest - min(settings.test_rows, max(0, rest - 1))
    size = settings.batch_size
    state.batching = kit.Batching(
        training // size if training > size else min(training, 1), starts=training > 0, rows=training
    )


def _batch_gates(settings: _Settings) -> Iterator[kit.Gate]:
    one_validates_alone = settings.validation_rows % settings.batch_size == 1
    is_short = pl.col("spec_frames") * settings.hop < settings.segment
    check = batches.under_seconds(
        pl.col("seconds"),
        settings.segment / settings.rate,
        "Clips are under {seconds:.3g} s, less than one training segment",
    )
    fatal = kit.fills_batch(is_short, settings.batch_size)
    yield crashes(replace(check, where=fatal), _SHORT_BATCH)
    risk = "If the draw leaves one alone in the last validation batch, the trainer stops with RuntimeError."
    check = replace(check, where=is_short & ~fatal & kit.USED)
    yield warns(only(one_validates_alone, check), risk)
    yield notes(only(~one_validates_alone, check), "Beside a longer clip they do no harm.")
    for key, value, wrong, right in (
        ("data.num_test_examples", 0, settings.test_rows == 0, 1),
        ("model.mos_metric", "none", settings.scorer in ("none", ""), "utmos"),
    ):
        check = config.wrong_value(key, value, _FOR_A_SCORE, right=right)
        yield crashes(only(wrong, kit.as_whole(settings.validation_rows > 0, check)), _NO_SCORE)
