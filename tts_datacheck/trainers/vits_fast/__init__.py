"""VITS-fast-fine-tuning. It decodes with torchaudio, and checks little."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.formats.layout import WHITESPACE
from tts_datacheck.rules import audio, batches, splits, text
from tts_datacheck.trainers import kit, vits
from tts_datacheck.trainers.checkpoints import expect, generators
from tts_datacheck.trainers.kit import AT_THE_ROW, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.shared import audio_steps, list_steps
from tts_datacheck.trainers.vits_fast import launch

_SCRIPT = launch.SCRIPT
_BATCH_SIZE = 16
_LAYOUT = kit.Layout(("path", "speaker", "text"))
_LANGUAGES = ("ZH", "JA", "EN", "KO")
_MOST_RAW_CHARACTERS = 150
_TAG = r"\[(ZH|JA|EN|KO)\]"
_TAGGED = (
    pl.when(pl.col("text").str.contains(_TAG))
    .then("text")
    .otherwise(pl.format("[{}]{}[{}]", pl.col("language").fill_null("EN"), "text", pl.col("language").fill_null("EN")))
)
_RAW_TEXT = Crash("TypeError", kit.AT_FIRST_ROW, says=r"text_to_sequence\(\) missing 1 required")


@dataclass(frozen=True)
class _Settings:
    acoustics: kit.Acoustics
    sampler: kit.Sampler
    limits: kit.TextLimits
    symbols: kit.Symbols | None
    cleaned: bool
    n_speakers: int
    loss_scaling: bool


@dataclass(frozen=True, kw_only=True)
class _NewList(kit.FileList):
    """The cleaners make phonemes only of what stands between language tags."""

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        return super().write(context, rows.with_columns(text=_TAGGED), path, original)


def _is_raw(context: kit.Context) -> bool:
    """Its speakers have names, which may be numerals too."""
    if context.config is None and context.target and "character_anno" in context.target.name:
        return True
    return context.config is None and not all(row[1].isdigit() for row in context.sample(context.target) if row[1:])


def setup(context: kit.Context) -> kit.Setup:
    if context.source_format or _is_raw(context):
        return _raw_setup(context)
    reader = kit.SettingsReader(context)
    files = list_steps.TwoLists.read(reader)
    settings = _read_settings(reader)
    add_blank = reader.boolean("data.add_blank", True, required=True)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        rows = rows.with_columns(**settings.acoustics.lengths(), text_length=kit.length_of(kit.TEXT_AS_READ))
        if settings.symbols and settings.cleaned:
            rows = settings.symbols.by_character(rows, kit.TEXT_AS_READ, kit.with_blanks(add_blank))
        return kit.with_speaker_ids(rows)

    table = reader.table("speakers", required=False)
    return kit.Setup(
        splits=files.splits(kit.FileList(layout=_LAYOUT), _training(settings), _validation(settings)),
        derive=derive,
        needs=kit.Needs(
            audio=kit.AudioFormat(settings.acoustics.rate),
            symbols=settings.symbols.for_repair if settings.symbols else None,
            phonemiser="the trainer's preprocess_v2.py",
            text_limit_key=kit.TEXT_LIMIT,
            speakers=kit.Speakers("data.n_speakers", settings.n_speakers, "speakers", table),
            validation=kit.Validation(least=1, usual=1),
        ),
        launch=launch.training(context, "{config}"),
        resolved=reader.finish(),
        sampler=settings.sampler,
        repeats_are_normal=True,
    )


def _raw_setup(context: kit.Context) -> kit.Setup:
    """preprocess_v2.py measures a text as it stands in the file, and then its cleaners take the tags away."""
    is_new = bool(context.source_format)
    length = (_TAGGED if is_new else kit.TEXT_AS_READ).str.len_chars() + _line_end_lengths(context)
    too_long = replace(
        text.text_too_long(_MOST_RAW_CHARACTERS, ""),
        where=length > _MOST_RAW_CHARACTERS,
        detail=pl.format("{} characters", length),
        advice="Cut the clips and their texts in two. The limit is written in preprocess_v2.py.",
    )
    steps = (
        drops(too_long, "preprocess_v2.py counts the tags and the line end too, and leaves them out silently."),
        drops(text.empty_text(), "Nothing is left once the language tags are gone, so training leaves them out."),
    )

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        spoken = pl.col("text").str.replace_all(_TAG, "").str.strip_chars()
        return rows.with_columns(text_length=kit.length_of(spoken))

    split = kit.raw_list(context, _LAYOUT, launch.RAW_LIST, steps)
    split = replace(split, format=_NewList(layout=_LAYOUT, lone_speaker="speaker")) if is_new else split
    needs = kit.Needs(
        audio=kit.AudioFormat(kit.configured_rate(context, 22050)), languages=_LANGUAGES if is_new else ()
    )
    has_tags = is_new or kit.mostly(context.sample(context.target), lambda row: bool(re.search(_TAG, row[-1])))
    raw = kit.raw_setup(context, split, needs, derive=derive)
    return kit.with_made_config(raw, context, launch.raw(context, has_tags), _BATCH_SIZE)


def _line_end_lengths(context: kit.Context) -> pl.Expr:
    """The spaces and the line break after each text. `fix` writes a line break alone."""
    if context.source_format or context.target is None:
        return pl.lit(1)
    source = context.lines(context.target)
    spaces = source.lines.str.len_chars() - source.lines.str.strip_chars_end(WHITESPACE).str.len_chars()
    has_break = (pl.col("line") < len(spaces)) | source.ends_last_line
    as_saved = pl.lit(spaces).gather(pl.col("line") - 1) + has_break.cast(pl.UInt32)
    return pl.when("rewritten").then(1).otherwise(as_saved)


def _read_settings(reader: kit.SettingsReader) -> _Settings:
    acoustics = kit.read_acoustics(reader, vits.USUAL)
    reader.require({"train.eval_interval": 100, "data.text_cleaners": ["cjke_cleaners2"], "symbols": kit.MISSING})
    table = kit.as_symbols(reader.config.get("symbols")) if reader.config else None
    if table:
        reader.note("symbols", words.count(len(table), "symbol"), kit.Origin.CONFIG)

    return _Settings(
        acoustics,
        kit.read_sampler(
            reader, (_SCRIPT,), reader.batch_size("train.batch_size", _BATCH_SIZE), acoustics.frame_seconds
        ),
        kit.read_text_limits(reader, 190, "data_utils.py"),
        kit.Symbols(table, "symbols in the config") if table else None,
        reader.boolean("data.cleaned_text", reader.config is None),
        reader.integer("data.n_speakers", 999, least=0),
        reader.boolean("train.fp16_run", True, required=True),
    )


def _loading(settings: _Settings) -> Iterator[Step]:
    yield crashes(only(not settings.cleaned, text.raw_text(kit.Edit.of("data.cleaned_text", True))), _RAW_TEXT)
    if settings.symbols:
        yield from settings.symbols.skipping_steps()
    else:
        yield kit.unchecked("Symbols, as the table is in the config")
    yield from vits.speaker_steps(settings.n_speakers, has_table=settings.n_speakers > 0)
    yield from audio_steps.decoder_steps(
        Crash("RuntimeError", AT_THE_ROW, says="Failed to open the input|Error opening")
    )
    yield damages(
        audio.wrong_rate(settings.acoustics.rate),
        "The trainer does not notice, and learns them at the wrong speed and pitch.",
    )
    yield crashes(audio.not_mono(), audio_steps.COLLATE)
    yield audio_steps.too_short_to_pad(settings.acoustics)
    yield from audio_steps.spoken_text_steps()


def _training(settings: _Settings) -> Iterator[Step]:
    acoustics = settings.acoustics
    yield from list_steps.unpacking_steps(_LAYOUT, settings.limits.steps())
    yield from kit.bucket_steps(settings.sampler)
    yield from _loading(settings)
    short = batches.under_segment(pl.col("spec_frames"), acoustics.segment_frames, acoustics.frame_seconds)
    yield damages(short, 'The trainer prints "?" and learns from padding.')
    yield kit.MISALIGNED
    yield vits.blends_speakers(settings.n_speakers)
    yield from audio_steps.non_finite_steps(
        audio.non_finite_audio(), settings.sampler.buckets, settings.loss_scaling, True, first_epoch=0
    )


def _validation(settings: _Settings) -> Iterator[Step]:
    yield from list_steps.unpacking_steps(_LAYOUT, settings.limits.steps())
    yield crashes(splits.empty_validation(), vits.NO_VALIDATION_BATCH)
    yield kit.only_first_batch(settings.sampler.buckets.batch_size)
    yield from _loading(settings)


def config_fit(config: kit.Config) -> kit.Fit:
    if not (config.has("symbols") and config.has("data.text_cleaners")) or config.has("data.spk2id"):
        return kit.Fit.NO
    return (
        kit.Fit.CERTAIN
        if isinstance(config.get("speakers"), dict) or "final_annotation" in str(config.get("data.training_files"))
        else kit.Fit.RELATIVE
    )


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    if not any(len(row) == 3 for row in sample):
        return kit.Fit.NO
    return kit.Fit.CERTAIN if "final_annotation" in target.name or "character_anno" in target.name else kit.Fit.RELATIVE


_LOADER = kit.CheckpointLoader(
    needs=generators.COUNTERS,
    reactions=kit.NOT_STRICT,
    on_no_file=generators.ASSERTS_FILE,
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    listed = context.given("symbols")
    count = len(listed) if isinstance(listed, list) else None
    symbols = expect.symbols(generators.SYMBOLS, count, Message("the config has {count}", count=count))
    expects = (symbols, *generators.expect_generator(context))  # a table of speakers of any size is accepted
    usual = context.root / "pretrained_models" / "G_0.pth"
    return kit.CheckpointPlan(pretrained=generators.start_from(context, usual, _LOADER, expects))


VITS_FAST = kit.Trainer(
    name="vits-fast",
    title="VITS-fast",
    upstream="Plachtaa/VITS-fast-fine-tuning",
    commit="8d341c7",
    releases=kit.Releases(("8d341c7",), kit.in_git(_SCRIPT)),
    setup=setup,
    keys_file=Path(__file__).with_name("vits-fast.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(kit.NOT_JSON,),
    amount=kit.Amount("The trainer's guide asks for at least 10 clips of each speaker, and recommends 20", clips=10),
    clip_lengths=kit.Lengths(longest=7.5, limit=11.6),  # it drops a text of over 150 characters
    tags_languages=True,
    programs=(_SCRIPT,),
    detect=kit.Detect(
        config=config_fit,
        data=data_fit,
        data_keys=list_steps.LISTS,
        marks=(_SCRIPT,),
        traces="finetune_speaker|vits.fast",
        code=(r"finetune_speaker\w*\.py:.*",),
    ),
)
