"""`train_ms_jp_extra.py` and `train_ms.py`, which share a loader."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.rules import audio, config, features, is_of, speakers, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.bert_vits2 import bert_lists
from tts_datacheck.trainers.checkpoints import find, runs
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, only, warns
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps
from tts_datacheck.trainers.style_bert_vits2 import styles

SCRIPTS = JP_SCRIPT, PLAIN_SCRIPT = ("train_ms_jp_extra.py", "train_ms.py")
SWITCHES = _NO_STYLES, _NO_BUCKETS, _NO_VALIDATION = ("skip_default_style", "not_use_custom_batch_sampler", "speedup")
JP_EXTRA, LIST, STYLE_STEP = "data.use_jp_extra", "train.list", styles.STYLE.step
# The parent's filter on a text's length is commented out.
VARIANT = replace(bert_lists.PARENT, script=JP_SCRIPT, batch_size=2, text_limit=2**31 - 1)
NOT_JAPANESE = replace(
    text.unknown_language(("JP",)),
    summary="Rows are not Japanese, and the model is JP-Extra",
    advice="Take them out, or preprocess the set again without JP-Extra.",
    where=pl.col("language").is_in(["ZH", "EN"]),
)
ZERO_FEATURES = "The trainer gives them BERT features of all zeros, with no error."
_DISCRIMINATOR = "model.use_duration_discriminator"
_NO_SUCH_SPEAKER = Crash("KeyError", AT_THE_ROW, says="^'", inside="get_audio_text_speaker_pair", code="spk_map")
_NO_DISCRIMINATOR = Crash("UnboundLocalError", AT_START, says="local variable 'net_dur_disc'")
_NO_EPOCH = Crash(
    "AttributeError", "The trainer stops with {exception} before the first step.", says="has no attribute 'set_epoch'"
)
_NO_SPEAKERS = Crash("ValueError", AT_START, says="n_speakers must be > 0")
_SPLINE = Crash(
    "RuntimeError",
    "The trainer stops with {exception} a step later.",
    says=r"numel\(\) == 0",
    inside="rational_quadratic_spline",
)
_OVERWRITES = "Do not run the preprocessing again: it writes the lists anew from esd.list, without this repair."
_COPY_STYLES = """import pathlib,shutil,sys
source,wavs=map(pathlib.Path,sys.argv[1:])
for path in source.rglob("*.wav.npy"):
    folder=wavs if path.parent.name==wavs.name else wavs/path.parent.name
    folder.mkdir(parents=True,exist_ok=True);shutil.copy(path,folder)"""


_INVALID = Crash("ValidationError", AT_START, says=r"validation errors? for HyperParameters")
NOT_JSON = replace(kit.NOT_JSON, raises=_INVALID)


class _PydanticReader(kit.SettingsReader):
    """As pydantic reads the config: an absent key takes its default, and a number or a switch may be in quotes."""

    def value(self, key: str, default: Any, required: bool = True, shown: bool = True) -> Any:
        found = super().value(key, default, required=False, shown=shown)
        if isinstance(found, str) and isinstance(default, int | float):
            try:
                found = json.loads(found.lower())
            except (ValueError, RecursionError):
                return found
        return int(found) if type(default) is int and isinstance(found, float) and found.is_integer() else found

    def require(self, usual: Mapping[str, Any], raises: Crash | None = None) -> None:
        for key, default in usual.items():
            if type(default) in (int, float) and isinstance(self.value(key, default, shown=False), str):
                self.number(key, default)
            self.accept(key)

    def add(self, gate: kit.Gate, key: str | tuple[str, ...] | None = None) -> None:
        is_type = gate.raises and gate.raises.exception in ("TypeError", "JSONDecodeError")
        super().add(replace(gate, raises=_INVALID) if is_type else gate, key)


@dataclass(frozen=True)
class _Settings:
    shared: bert_lists.PhonemeSettings
    is_jp_extra: bool
    scaled: bool
    switches: tuple[str, ...]  # those of the script's own that are on
    home: Path | None  # the folder that the script is given with -m


def setup(context: kit.Context, target: Path | None) -> kit.Setup:
    reader = _PydanticReader(replace(context, target=target))
    settings = _read_settings(reader)
    common, script = settings.shared, JP_SCRIPT if settings.is_jp_extra else PLAIN_SCRIPT
    home = context.named(settings.home) if settings.home else f"Data/{reader.text('model_name', 'NAME')}"
    first: tuple[runs.Command, ...] = ()
    if context.destination and not context.knows_root:  # a pack, for a checkout that has nothing of this model
        home = f"Data/{runs.name(context)}"
        first = _making_home(context.destination, home, settings.is_jp_extra)
    switches = (f"--{name}" for name in settings.switches)
    command = ("python", script, "-c", "{config}", "-m", home, *switches)
    is_fresh = not (context.knows_root and settings.home and any(settings.home.glob("models/G_*.pth")))
    inherited = common.build_setup(
        reader,
        _training(settings),
        _validation(settings),
        kit.Launch(command, (_OVERWRITES,), steps=(*first, *starting(context, home)) if is_fresh else ()),
        text_limit_key=None,
        validation=kit.Validation(least=0, usual=0),
        features=(VARIANT.bert, styles.STYLE),
    )
    return replace(inherited, sampler=None if _NO_BUCKETS in settings.switches else common.sampler, script=script)


def _making_home(packed: Path, home: str, is_jp_extra: bool) -> tuple[runs.Command, ...]:
    """What preprocessing leaves there: the style vectors, each in its style's folder, and the stock weights."""
    stock, parts = ("pretrained_jp_extra", ("G", "D", "WD")) if is_jp_extra else ("pretrained", ("G", "D", "DUR"))
    weights = (runs.seeding(f"{stock}/{part}_0.safetensors", f"{home}/models/{part}_0.safetensors") for part in parts)
    return (("python", "-c", _COPY_STYLES, packed.as_posix(), f"{home}/{styles.WAVS}"), *weights)


def starting(context: kit.Context, home: str) -> tuple[runs.Command, ...]:
    """A .safetensors takes the place of the model's copy of the stock weights, which training never writes."""
    context, start = context.beside(STYLE_STEP), find.named(context)
    if start is None or start.suffix != ".safetensors":
        return runs.starting(context, f"{home}/models")
    places = {
        context.named(path): f"{home}/models/{part}_0.safetensors" for part, path in find.with_partners(start).items()
    }
    return tuple(runs.copying(source, place) for source, place in places.items() if source != place)


def _read_settings(reader: kit.SettingsReader) -> _Settings:
    context, files = reader.context, list_steps.TwoLists.read(reader)
    acoustics = kit.read_acoustics(reader, bert_lists.USUAL)
    is_jp_extra = reader.boolean(JP_EXTRA, context.config is None and context.options.script != PLAIN_SCRIPT)
    script = reader.script(JP_SCRIPT if is_jp_extra else PLAIN_SCRIPT, kit.Origin.KEYS_UNLESS_NAMED)
    switches = tuple(name for name in SWITCHES if reader.value(name, False, shown=bool(context.given(name))))
    _check_script(reader, script, is_jp_extra, _NO_BUCKETS in switches)
    batch_size = reader.batch_size("train.batch_size", VARIANT.batch_size)
    common = bert_lists.PhonemeSettings(
        VARIANT,
        files,
        acoustics,
        kit.read_sampler(reader, (script,), batch_size, acoustics.frame_seconds),
        kit.TextLimits(0, VARIANT.text_limit),
        kit.read_symbols(reader, VARIANT.symbols, "style_bert_vits2/nlp/symbols.py", constant="SYMBOLS"),
        reader.boolean("data.add_blank", True),
        _read_speakers(reader),
    )
    home = _home(reader, files.training)
    _check_pretrained(reader, home, is_jp_extra)
    return _Settings(common, is_jp_extra, reader.boolean("train.bf16_run", False), switches, home)


def _check_script(reader: kit.SettingsReader, script: str, is_jp_extra: bool, has_no_buckets: bool) -> None:
    judges = reader.value(_DISCRIMINATOR, False, shown=False) is True
    right = JP_SCRIPT if is_jp_extra else PLAIN_SCRIPT
    summary = Message(
        "{key} is {value}, which {script} cannot train with",
        key=JP_EXTRA,
        value=str(is_jp_extra).lower(),
        script=script,
    )
    box = "In the web UI, tick the JP-Extra box." if is_jp_extra else "In the web UI, untick the JP-Extra box."
    advice = sentences(Message("Train with {script}.", script=right), box)
    check = config.inconsistent_keys(summary, advice, script != right, keys=(JP_EXTRA, script))
    lacks_judge = is_jp_extra and not judges
    general = Message(
        "A JP-Extra config was given to {script}. It needs {other}, or the web UI's JP-Extra box",
        script=PLAIN_SCRIPT,
        other=JP_SCRIPT,
    )
    reader.add(crashes(only(lacks_judge, replace(check, general=general)), _NO_DISCRIMINATOR), JP_EXTRA)
    reader.add(crashes(only(not lacks_judge, check), audio_steps.COLLATE), JP_EXTRA)
    is_plain = script == right == PLAIN_SCRIPT
    must = Message("true for {script}", script=PLAIN_SCRIPT)
    reader.refuse(_NO_DISCRIMINATOR, _DISCRIMINATOR, judges, must, is_plain and not judges, True)
    must = Message("off for {script}", script=PLAIN_SCRIPT)
    check = config.wrong_value(_NO_BUCKETS, True, must, is_plain and has_no_buckets, False)
    reader.add(crashes(check, _NO_EPOCH))


def _read_speakers(reader: kit.SettingsReader) -> kit.Speakers | None:
    count, table = reader.integer("data.n_speakers", 1, least=0), reader.table("data.spk2id")
    check = config.wrong_value("data.n_speakers", count, "1 or more", count == 0, len(table) or None)
    reader.add(crashes(only(bool(table), check), _NO_SPEAKERS), "data.n_speakers")
    return kit.Speakers("data.n_speakers", count, "data.spk2id", table, by_name=True) if reader.config else None


def _home(reader: kit.SettingsReader, training: Path | None) -> Path | None:
    """Beside the list. A repair's list lies elsewhere, and then the model's name or its clips tell."""
    context = reader.context
    clips = (context.resolve(row[0]) for row in context.sample(training))
    around = (folder.parent for clip in clips if clip for folder in clip.parents if folder.name == styles.WAVS)
    near = (training and training.parent, context.resolve(f"Data/{reader.text('model_name')}"), *around)
    return next((folder for folder in near if folder and os.path.isdir(folder / styles.WAVS)), None)


def _check_pretrained(reader: kit.SettingsReader, home: Path | None, is_jp_extra: bool) -> None:
    if home is None or not os.path.isfile(reader.context.root / STYLE_STEP) or any(home.glob("models/G_*.pth")):
        return
    absent = home / f"models/{'WD' if is_jp_extra else 'DUR'}_0.safetensors"  # G_0 and D_0 are judged as checkpoints
    if not os.path.isfile(absent):
        source = "pretrained_jp_extra" if is_jp_extra else "pretrained"
        advice = Message(
            "Copy the files of {source}, which `python initialize.py` downloads, into {folder}.",
            source=source,
            folder=words.shown(absent.parent),
        )
        check = replace(features.missing_step(absent, "step 1", True), advice=advice)
        reader.add(warns(check, "The trainer logs a warning, and starts from nothing where a file is absent."))


def _training(settings: _Settings) -> Iterator[Step]:
    common, buckets = settings.shared, settings.shared.sampler.buckets
    if _NO_STYLES not in settings.switches:
        yield styles.folder_step(settings.home)
    yield from bert_lists.start_up(common)
    if _NO_BUCKETS in settings.switches:
        yield kit.plain_batches(buckets.batch_size, buckets.gpus, drop_last=True)
    else:
        yield from kit.bucket_steps(common.sampler, too_few=styles.nothing_listed(settings.home))
    yield from _loading(settings, buckets.batch_size)
    yield from settings.shared.cache.steps(buckets.batch_size)
    yield from bert_lists.model_steps(common.acoustics, buckets.batch_size)
    for check in (audio.non_finite_audio(), caches.non_finite_cache()):
        yield damages(check, "Every step that holds one is skipped.") if settings.scaled else _stops_the_spline(check)


def _validation(settings: _Settings) -> Iterator[Step]:
    """It may be empty. Its clips are first loaded at train.eval_interval, before that step's checkpoint is saved."""
    if _NO_VALIDATION in settings.switches:
        yield kit.stops(pl.lit(True))
    yield from bert_lists.start_up(settings.shared)
    yield from _loading(settings, 1)
    yield from settings.shared.cache.wrong_content()


def _stops_the_spline(check: kit.Check) -> kit.Gate:
    return crashes(check, _SPLINE, "The model's weights have then turned into NaN.")


def _loading(settings: _Settings, batch_size: int) -> Iterator[Step]:
    common, bert = settings.shared, VARIANT.bert
    unread = NOT_JAPANESE.where if settings.is_jp_extra else False
    is_read = pl.any_horizontal(unread).not_()
    yield from bert_lists.text_steps(common, batch_size)
    width = pl.when(is_read).then(1024).otherwise(kit.dimension(bert.name, 0))
    yield from _as_one_step(bert, bert_lists.bert_steps(bert, width, "1024", "bert_ori", _stops_the_spline))
    yield from bert_lists.bert_length_steps(bert, batch_size, is_read)
    yield damages(only(settings.is_jp_extra, NOT_JAPANESE), ZERO_FEATURES)
    yield from bert_lists.clip_steps(common.acoustics)
    if common.speakers:
        yield crashes(speakers.unknown_speaker(common.speakers.table, "data.spk2id"), _NO_SUCH_SPEAKER)
    yield from _as_one_step(styles.STYLE, styles.STYLE.loading_steps())
    yield crashes(styles.OTHER_SIZE, audio_steps.COLLATE)
    yield _stops_the_spline(styles.STYLE.non_finite())


def _as_one_step(feature: kit.Feature, steps: Iterator[Step]) -> Iterator[Step]:
    """Where no row has the feature, the fault is the step's, and setting rows aside is no cure."""
    never_made = (pl.col(f"{feature.name}_state") != "ok").all()
    for step in steps:
        if isinstance(step, kit.Gate) and is_of(step.check, features.missing_feature):
            yield replace(step, check=only(~never_made, step.check))
            yield replace(step, check=features.step_not_run(feature.what, feature.step, kit.ON_DISK & never_made))
        else:
            yield step
