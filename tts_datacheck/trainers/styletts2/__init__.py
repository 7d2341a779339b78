"""StyleTTS2. It resamples and pads, and skips whole batches silently."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.language.phonemes import Need, Recipe
from tts_datacheck.rules import audio, batches, config, lists, speakers, splits, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, runs
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, notes, only, warns
from tts_datacheck.trainers.shared import audio_steps, list_steps, voices
from tts_datacheck.trainers.shared.texts import python_int

_FINE_TUNE, _FIRST, _SECOND = _SCRIPTS = ("train_finetune.py", "train_first.py", "train_second.py")
_LAYOUT = kit.Layout(("path", "text", "speaker"), last_optional=True)
_LISTS = ("data_params.train_data", "data_params.val_data")
_OOD = "data_params.OOD_data"
# The loader ignores preprocess_params: these are written in it.
_RATE, _HOP, _PADDING = 24000, 300, 10000
_SAMPLES = kit.resampled(_RATE)
# Under the first, the style encoder's kernel does not fit. Under the second, a training clip has under 80 frames.
_ENCODER_SAMPLES, _BATCH_SAMPLES = 9500, 14300
_BERT_POSITIONS = 512
_MARKS = re.escape(";:,.!?«»“”()[]{}")
_NO_SECTION = Crash("KeyError", AT_START, says="'(loss|optimizer|slmadv)_params'")
_TOO_FEW_FRAMES = Crash("RuntimeError", AT_THE_ROW, says=r"Kernel size: \(5 x 5\)|Kernel size can't be greater")
_NO_SAMPLE = Crash("ValueError", AT_THE_ROW, says="a must be greater than 0")
_NO_VALIDATION = Crash(
    "ZeroDivisionError",
    "The trainer stops with {exception} after the first epoch, before any checkpoint.",
    says="by zero",
    inside=r"train_(finetune|first|second)\w*.py:main",
)
_TEMPLATE, _STOCK_OOD = "Configs/config_ft.yml", "Data/OOD_texts.txt"
_STOCK_MODEL = "Models/LibriTTS/epochs_2nd_00020.pth"
# Not JSON: the trainer's YAML reader would take the 1e-05 of that for text.
_FIRST_CONFIG = Path(__file__).with_name("first_config.yml")
SYMBOLS = Path(__file__).with_name("symbols.json")


@dataclass(frozen=True)
class _Settings:
    script: str
    batch_size: int
    symbols: kit.Symbols


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(
        context, Crash("KeyError", AT_START, says="'(train_data|val_data|root_path|min_length|OOD_data)'")
    )
    files = list_steps.TwoLists.read(reader, _LISTS)
    base = context.resolve(reader.value("data_params.root_path", "")) or context.root
    settings = _read_settings(reader)
    _check_ood_texts(reader)
    _check_sections(reader, settings.script)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        frames = ((_SAMPLES + _PADDING) // _HOP + 1) // 2 * 2
        rows = rows.with_columns(spec_frames=frames, text_length=kit.length_of(kit.TEXT_AS_READ))
        return kit.with_speaker_ids(
            settings.symbols.by_character(rows, kit.TEXT_AS_READ, lambda count: count + 2), _canonical_int
        )

    has_ipa = "ˈ" in settings.symbols.table
    list_format = kit.FileList(layout=_LAYOUT, base=base, encoding_gate=_ignores_bad_bytes)
    return kit.Setup(
        splits=files.splits(list_format, _training(settings), _validation(settings)),
        derive=derive,
        needs=kit.Needs(
            audio=kit.AudioFormat(_RATE),
            converts_all=bool(context.source_format),
            symbols=settings.symbols.for_repair,
            phoneme_need=Need.ALWAYS if has_ipa else Need.AS_SET_UP,
            phonemes=_RECIPE if has_ipa else None,
            voice=voices.of_phonemes(context),
            one_language=_one_language(context),
            speakers=kit.Speakers(),
            fewest_rows=settings.batch_size,
            validation=kit.Validation(least=1 if settings.script == _FIRST else 2, usual=100),
        ),
        launch=_launch(context, settings.script),
        resolved=reader.finish(),
        script=settings.script,
    )


def _without_quotes(words: str) -> str:
    return words.replace('"', "")


def _with_marks_apart(phonemes: str) -> str:
    """Inference parts them with NLTK's `word_tokenize`, and the trainer's own lists have them so."""
    return " ".join(re.findall(rf"\.{{2,}}|[{_MARKS}]|[^\s{_MARKS}]+", phonemes))


_RECIPE = Recipe(prepare_english=_without_quotes, prepare=_without_quotes, finish=_with_marks_apart)


def _one_language(context: kit.Context) -> kit.OneLanguage | None:
    rows = context.corpus().rows if context.source_format else None
    has_words = rows is not None and rows["text"].str.contains(r"\p{L}").any() and not text.are_phonemes(rows)
    return kit.OneLanguage(None, voices.well_read(), otherwise=voices.OTHERWISE) if has_words else None


def _launch(context: kit.Context, script: str) -> kit.Launch:
    """The template's log_dir is every set's, and each run replaces the epochs that it finds there."""
    is_new = context.source_format and script != _SECOND
    folder = (kit.Edit.of("log_dir", f"Models/{runs.name(context)}"),) if is_new else ()
    return kit.Launch(
        ("python", script, "--config_path", "{config}"),
        tuple(_reminders(context)),
        checkpoint_edits=_checkpoint_edits(context, script),
        config_edits=lambda out: folder,
    )


def _checkpoint_edits(context: kit.Context, script: str) -> tuple[kit.Edit, ...]:
    """Both stages save every network, so only its name tells one of the first."""
    path = find.named(context)
    if path is None:
        return ()
    if script != _FIRST and re.search("1st|first_stage", path.name):
        return (kit.Edit.of("first_stage_path", path.as_posix()), kit.Edit.of("second_stage_load_pretrained", False))
    loads = () if script == _FIRST else (kit.Edit.of("second_stage_load_pretrained", True),)
    if context.resolve(context.given("pretrained_model")) == path:
        return loads
    return (kit.Edit.of("pretrained_model", context.named(path)), kit.Edit.of("load_only_params", True), *loads)


def _reminders(context: kit.Context) -> Iterator[str]:
    is_stock = context.given("pretrained_model") == _STOCK_MODEL and not find.named(context)
    if is_stock and not os.path.isfile(context.root / _STOCK_MODEL):
        yield Message(
            "Download {path} from {url} into the trainer's folder, or name another with --checkpoint.",
            path=_STOCK_MODEL,
            url="https://huggingface.co/yl4579/StyleTTS2-LibriTTS",
        )


def _read_settings(reader: kit.SettingsReader) -> _Settings:
    has_two_stages = reader.config is not None and reader.config.has("epochs_2nd")
    script = reader.script(_SECOND if has_two_stages else _FINE_TUNE, kit.Origin.KEYS_UNLESS_NAMED)
    batch_size = reader.batch_size("batch_size", 10, required=False)
    raises = Crash(
        "IndexError", kit.AT_FIRST_STEP, says="Dimension out of range", inside="models.py:F0Ntrain|models.py:forward"
    )
    reader.refuse(raises, "batch_size", batch_size, "2 or more", batch_size == 1 and script != _FIRST, 2)
    longest = reader.integer("max_len", 200, required=False)
    check = config.wrong_value("max_len", longest, "80 or more", longest < 80, 80)
    reader.add(damages(check, "The trainer skips every batch, with no warning."), "max_len")
    return _Settings(script, batch_size, kit.read_symbols(reader, SYMBOLS, "meldataset.py"))


def _check_sections(reader: kit.SettingsReader, script: str) -> None:
    """A config that lacks several may be only the part that the user lays over a shipped one."""
    needed = ("loss_params", "optimizer_params", *(() if script == _FIRST else ("slmadv_params",)))
    absent = tuple(name for name in needed if reader.config and not reader.config.has(name))
    check = replace(config.missing_key((), absent), advice="Copy what is absent from the trainer's config in Configs/.")
    is_whole = len(absent) == 1 or bool(reader.context.source(script))
    reader.add(crashes(only(is_whole, check), _NO_SECTION))
    reader.add(
        warns(only(not is_whole, check), "If this is the whole config, the trainer stops with KeyError at start-up.")
    )


def _canonical_int(label: str) -> int | None:
    """The number is turned back into text to find the speaker's other clips, so `007` finds none."""
    number = python_int(label)
    return number if str(number) == label else None


def _ignores_bad_bytes(decoded: kit.Decoded) -> kit.Gate:
    check = kit.needs_utf8(decoded).check
    if decoded.encoding.startswith(("utf-16", "utf-32")):
        return crashes(check, audio_steps.UNOPENED)
    return damages(check, "The trainer drops the bytes that it cannot read, with no warning.")


def _check_ood_texts(reader: kit.SettingsReader) -> None:
    """Every item draws a random line, though never the last, until one is long enough."""
    least = int(reader.number("data_params.min_length", 50, least=0))
    path = reader.context.resolve(reader.value(_OOD, kit.MISSING if reader.config else "", shown=False))
    found = path is not None and os.path.isfile(path)
    # The stock file comes with the checkout, which may be elsewhere.
    has_checkout = any(os.path.isfile(reader.context.root / script) for script in _SCRIPTS)
    if path and not found and (has_checkout or reader.context.given(_OOD) != _STOCK_OOD):
        reader.add(crashes(lists.missing_list(path, _OOD), list_steps.NO_LIST))
    lines = reader.context.lines(path).lines if path and found else pl.Series([], dtype=pl.String)
    column = int(len(lines) > 0 and ".wav" in lines[0].split("|")[0])
    texts = (lines + "\n").str.split("|").list.get(column, null_on_oob=True)
    advice = "Give it at least two lines of phonemes, such as the OOD_texts.txt that comes with the trainer."

    def fault(summary: str, applies: bool, *edits: kit.Edit) -> kit.Check:
        keys = tuple(edit.name for edit in edits)
        check = config.inconsistent_keys(summary, advice, found and applies, *edits, keys=keys)
        return replace(check, file=path, general=summary)

    no_column = Crash("IndexError", AT_START, "list index out of range", "meldataset.py:__init__")
    is_empty = not len(lines) or texts.has_nulls()
    reader.add(crashes(fault("The OOD text file is empty, or has lines without a text", is_empty), no_column))
    no_choice = Crash(
        "ValueError",
        kit.AT_FIRST_ROW,
        says="low >= high|high <= 0",
        inside="meldataset.py:__getitem__",
    )
    reader.add(crashes(fault("The OOD text file has only one line", len(lines) == 1), no_choice))
    longest = pl.select(pl.lit(texts.head(-1)).str.len_chars().max()).item() or 0
    endless = fault(
        Message("The OOD text file has no line of min_length ({least}) but its last", least=least),
        0 < longest < least,
        kit.Edit.of("data_params.min_length", longest),
    )
    reader.add(kit.Gate(endless, "crash", "The trainer hangs for ever, with no message."))


def _loading(settings: _Settings) -> Iterator[Step]:
    yield from list_steps.column_steps(_LAYOUT, list_steps.crash_with(replace(list_steps.UNPACKING, when=AT_THE_ROW)))
    yield from list_steps.finding_steps(_LAYOUT, audio_steps.UNOPENED)
    yield from audio_steps.decoder_steps(audio_steps.UNOPENED)
    is_name = pl.col("speaker").str.contains(r"[^\d\s+_-]")
    yield crashes(only(is_name, speakers.speaker_not_a_number()), kit.NOT_A_NUMBER)
    yield crashes(only(~is_name, speakers.speaker_not_a_number()), _NO_SAMPLE)
    unnamed = pl.col("speaker").is_null() & ~pl.col("unclear") & pl.col("is_row") & ~(pl.col("speaker") == "0").any()
    yield crashes(speakers.missing_speaker(unnamed, "speaker number in a third column"), _NO_SAMPLE)
    yield from settings.symbols.skipping_steps("The trainer prints the text and removes them.")
    yield crashes(audio.not_mono(most=2), Crash("ValueError", AT_THE_ROW, says="same number of dimensions"))
    yield notes(only(pl.col("channels") == 2, audio.not_mono()), "The trainer uses the left channel alone.")
    yield damages(audio.non_finite_audio(), "The loss turns into NaN.")
    yield from audio_steps.spoken_text_steps()


def _short(samples: int, template: str) -> kit.Check:
    return batches.under_seconds(_SAMPLES / _RATE, (samples - 0.5) / _RATE, template)


def _training(settings: _Settings) -> Iterator[Step]:
    yield kit.plain_batches(settings.batch_size, drop_last=True)
    few = batches.nothing_to_train(
        Message("There are fewer rows than one batch of {size}", size=settings.batch_size),
        "Lower batch_size, or add clips.",
        pl.len() < settings.batch_size,
        general="There are fewer rows than one batch",
    )
    yield damages(few, "Every epoch has 0 steps, and the trainer raises no error.")
    yield from _loading(settings)
    raises = (0 if settings.script == _FIRST else _ENCODER_SAMPLES) > _SAMPLES
    yield crashes(
        only(raises, _short(_ENCODER_SAMPLES, "Clips are under {seconds:.3g} s, too little for the style encoder")),
        _TOO_FEW_FRAMES,
    )
    yield damages(
        only(~raises, _short(_BATCH_SAMPLES, "Clips are under {seconds:.3g} s, too little for a training clip")),
        "The trainer skips every batch that holds one, with no warning.",
    )
    too_long = only(settings.script != _FIRST, text.too_many_tokens(_BERT_POSITIONS))
    yield crashes(too_long, Crash("RuntimeError", AT_THE_ROW, says=r"existing size \(512\)|tensor b \(512\)"))


def _validation(settings: _Settings) -> Iterator[Step]:
    """Errors in the models are swallowed, and the loss is then divided by the batches that had none."""
    swallows = settings.script != _FIRST
    yield crashes(splits.empty_validation(2 if swallows else 1), _NO_VALIDATION)
    yield from _loading(settings)
    short = _short(
        _BATCH_SAMPLES if swallows else _ENCODER_SAMPLES,
        "Clips are under {seconds:.3g} s, too little for the style encoder",
    )
    batch = pl.int_range(pl.len()) // settings.batch_size
    every_batch_fails = ((_SAMPLES < _ENCODER_SAMPLES).any().over(batch) | (pl.len().over(batch) == 1)).all()
    fatal = every_batch_fails & (_SAMPLES < _ENCODER_SAMPLES) if swallows else pl.lit(True)
    yield crashes(
        only(fatal, short),
        _NO_VALIDATION
        if swallows
        else replace(_TOO_FEW_FRAMES, when="The trainer stops with {exception} after the first epoch."),
    )
    yield damages(only(~fatal, short), "")


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    fits = kit.mostly(sample, lambda row: len(row) == 3 and row[2].strip().isdigit() and not row[1].strip().isdigit())
    return kit.Fit.LIKELY.when(fits)


_UNLOADED = kit.Reaction("damage", 'The trainer prints "loaded", and leaves those layers with random weights.')
_LOADER = kit.CheckpointLoader(
    weights=("net",), reactions={**kit.NOT_STRICT, kit.MisfitKind.ALIEN: _UNLOADED, kit.MisfitKind.ABSENT: _UNLOADED}
)
_SYMBOLS, _DECODER = "text_encoder.embedding.weight", "model_params.decoder"


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """A checkpoint holds one state dict for each network."""
    is_first = setup.script == "train_first.py"
    path = context.resolve(context.given("pretrained_model"))
    if not is_first and not (path and context.given("second_stage_load_pretrained")):
        folder, name = context.resolve(context.given("log_dir")), context.given("first_stage_path")
        path = folder / name if folder and name and isinstance(name, str) else None
    kernels = f"{_DECODER}.upsample_kernel_sizes"
    expects: tuple[kit.Expectation, ...] = (
        expect.model("text_encoder.", "decoder."),
        expect.width(context, _SYMBOLS, 0, "model_params.n_token", "{found} symbols", kit.MisfitKind.SYMBOLS),
        expect.width(context, _SYMBOLS, 1, "model_params.hidden_dim"),
        expect.width(context, "style_encoder.unshared.weight", 0, "model_params.style_dim"),
        expect.upsampling(
            "decoder.generator.ups",
            context.given(kernels),
            kernels,
            str(context.given(f"{_DECODER}.type", "")),
            {(20, 12): "istftnet", (20, 10, 6, 4): "hifigan"},
        ),
        *(() if is_first else (_saved_in_parallel,)),
        _speakers(context.given("model_params.multispeaker")),
    )
    path = find.named(context) or path
    return kit.CheckpointPlan(pretrained=_LOADER.start(path, expects))


def _saved_in_parallel(weights: kit.Weights) -> Iterator[kit.Misfit]:
    """The later scripts wrap each network in DataParallel before they load it, and never compare the names."""
    names = weights.file.shapes("net", "text_encoder")
    if names and not any(name.startswith("module.") for name in names):
        yield kit.Misfit(
            kit.MisfitKind.ALIEN,
            Message(
                'The checkpoint {name} was saved by the first stage on one GPU, so its names lack the "module." that'
                " this script looks for",
                name=weights.name,
            ),
            'In load_checkpoint of models.py, put "module." before each name of a network that is wrapped.',
        )


@kit.expectation
def _speakers(weights: kit.Weights, several: object) -> Iterator[kit.Misfit]:
    """Only the style diffusion differs, and the first stage does not train that."""
    block = "diffusion.unet.blocks.0.attention.norm."
    if isinstance(several, bool) and weights.has(block) and weights.has(f"{block}fc.") != several:
        name = weights.name
        difference = Message(
            "The checkpoint {name} was made for several speakers, but model_params.multispeaker is false", name=name
        )
        if several:
            difference = Message(
                "The checkpoint {name} was made for one speaker, but model_params.multispeaker is true", name=name
            )
        yield kit.Misfit(kit.MisfitKind.ABSENT, difference)


STYLETTS2 = kit.Trainer(
    name="styletts2",
    title="StyleTTS2",
    upstream="yl4579/StyleTTS2",
    commit="5cedc71",
    releases=kit.Releases(("5cedc71",), kit.in_git(*_SCRIPTS)),
    setup=setup,
    keys_file=Path(__file__).with_name("styletts2.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    amount=kit.Amount("The trainer's README fine-tunes on 1 hour, and trains from scratch on 24", minutes=60),
    takes_phonemes=True,
    first_config=lambda corpus: next(corpus.root.glob(_TEMPLATE), _FIRST_CONFIG),
    programs=_SCRIPTS,
    detect=kit.Detect(
        keys=[[_OOD], ["data_params", "PLBERT_dir"], ["data_params", "ASR_path"]],
        data=data_fit,
        marks=("train_second.py",),
        traces=r"styletts|meldataset|train_(finetune|first|second)",
        code=(r"(meldataset|train_(finetune|first|second))\.py:.*", ".*:get_data_path_list"),
        data_keys=(*_LISTS, _OOD),
        base_key="data_params.root_path",
    ),
    scripts=_SCRIPTS,
)
