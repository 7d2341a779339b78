"""DiffSinger's acoustic model. A binarizer reads each dataset's table of phonemes, and training reads what it wrote."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from tts_datacheck.config.bases import Bases
from tts_datacheck.config.read import read_config
from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import config, lists, speakers
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, runs
from tts_datacheck.trainers.diffsinger.phonemes import BAD_ENTRY, BINARIZING, NO_DICTIONARY, PhonemeSet, as_list
from tts_datacheck.trainers.diffsinger.route import COVERAGE, Binarizer, Singer
from tts_datacheck.trainers.diffsinger.table import NO_COLUMN, OWN_COLUMNS, TABLE, RawFolder, dictionary_name, table_in
from tts_datacheck.trainers.kit import Crash, Edit, crashes

_BINARIZE, _STOCK = "scripts/binarize.py", ("acoustic.yaml", "base.yaml")
_NO_KEY = Crash("KeyError", BINARIZING, inside=r"base_binarizer\.py:(__init__|build_\w+)")
_NO_BASE = Crash("FileNotFoundError", BINARIZING, says="No such file", inside="load_config")
_NO_TABLE = Crash("FileNotFoundError", BINARIZING, says=r"transcriptions\.csv")
_NO_MODEL = Crash("FileNotFoundError", BINARIZING, says="No such file", inside=r"load_sep_model|inference\.py:__init__")
_NO_DATASETS = Crash(
    "ValueError", BINARIZING, says=r"max\(\) (arg is an empty|iterable argument is empty)", inside="build_spk_map"
)
_MANY_SPEAKERS = Crash("AssertionError", BINARIZING, says="should be smaller than num_spk")
_TWO_NUMBERS = Crash("ValueError", BINARIZING, says="Invalid speaker ID assignment")
_MANY_LANGUAGES = Crash("AssertionError", BINARIZING, says="must not be greater than num_lang")
_NO_LANGUAGE = Crash("AssertionError", BINARIZING, says="Unrecognized language name")
_OTHER_BASE = Crash("AssertionError", BINARIZING, says="Mel base must be set")


def setup(context: kit.Context) -> kit.Setup:
    if context.source_format:
        raise kit.DatacheckError(
            "No set can be made for DiffSinger, which needs each phoneme with its duration. Align your clips first, as"
            " MakeDiffSinger does, and then check the transcriptions.csv that comes out."
        )
    reader, bases = _inheriting_reader(context)
    phonemes, entries = PhonemeSet.read(reader), _datasets(reader)
    _check_speakers(reader, entries)
    _check_languages(reader, entries, phonemes.languages)
    _check_models(reader)
    target = context.target and kit.folder_at(context.target)
    folders = [context.resolve(entry.get("raw_data_dir")) for entry in entries]
    first = next((at for at, one in enumerate(folders) if one and target and one.resolve() == target.resolve()), None)
    if target and first is None:
        reader.compare_list(
            "datasets.0.raw_data_dir", str(entries[0].get("raw_data_dir")), target, bool(context.config)
        )
        folders[0] = target
    order = sorted(range(len(entries)), key=lambda at: at != (first or 0))
    singers = [_singer(context, entries[at], at, at == order[0]) for at in order]
    binarizer = _binarizer(reader, singers, phonemes)
    flawed = {language: one for language, one in phonemes.dictionaries.items() if one.gates()}
    splits = list[kit.Split]()
    for at, singer in zip(order, singers, strict=True):
        output, folder = "raw" if at == order[0] else f"raw-{at + 1}", folders[at]
        speaker = str(entries[at].get("speaker", "singer"))
        form = RawFolder(
            folder=output, speaker=speaker, language=singer.language, dictionaries={} if splits else flawed
        )
        route, key = tuple(binarizer.row_steps()), f"{singer.key}.raw_data_dir"
        split = kit.Split(name=singer.split, format=form, path=folder, route=route, output=output, config_key=key)
        splits.append(split.needing(TABLE, partial(_without_table, key)))
    return kit.Setup(
        splits=tuple(splits),
        joint_route=tuple(binarizer.joint_steps()),
        derive=binarizer.derive,
        needs=kit.Needs(audio=kit.AudioFormat(binarizer.rate), coverage=COVERAGE),
        launch=_launch(context, reader, bases, list(flawed)),
        resolved=reader.finish(*_gaps(reader, phonemes)),
    )


def _without_table(key: str, path: Path) -> kit.Loaded:
    return kit.absent(crashes(lists.missing_list(path, key), _NO_TABLE), fields=tuple(OWN_COLUMNS))


def _inheriting_reader(context: kit.Context) -> tuple[kit.SettingsReader, list[Path]]:
    """Without the checkout, the stock bases are taken to be as they are shipped."""
    if context.config is None:
        return kit.SettingsReader(context, missing=None), []

    def read(path: Path) -> kit.Config:
        context.files.watch(path)
        return read_config(path, context.options.encoding)

    bases = Bases("base_config", context.root, read)
    merged = bases.merged(context.config)
    if "variance" in str(merged.get("task_cls") or merged.get("base_config")).lower() or merged.has("raw_data_dir"):
        raise kit.DatacheckError(
            "Of DiffSinger, only the acoustic model from version 2.5 on is checked, and this config is of another."
        )
    reader = kit.SettingsReader(replace(context, config=merged), missing=None if bases.absent else _NO_KEY)
    strays = [words.shown(path) for path in bases.absent if path.name not in _STOCK or path.parent.name != "configs"]
    reader.refuse(_NO_BASE, "base_config", strays, "a list of configs that exist", bool(strays))
    return reader, bases.named_by(context.config)


def _datasets(reader: kit.SettingsReader) -> list[dict[str, Any]]:
    reader.accept("datasets")
    listed = as_list(reader.config.get("datasets")) if reader.config else []
    entries: list[dict[str, Any]] = [entry for entry in listed if isinstance(entry, dict)]
    reader.refuse(_NO_DATASETS, "datasets", listed, "a list of one dataset or more", not entries)
    needed = ("raw_data_dir", "speaker", "language")
    absent = tuple(f"datasets.{at}.{key}" for at, entry in enumerate(entries) for key in needed if key not in entry)
    reader.add(crashes(config.missing_key((), absent), _NO_KEY), "datasets")
    return entries or [{}]


def _singer(context: kit.Context, entry: dict[str, Any], at: int, is_first: bool) -> Singer:
    prefixes = list(map(str, as_list(entry.get("test_prefixes")))) if context.config else None
    name = kit.TRAIN if is_first else f"dataset-{at + 1}"
    return Singer(name, f"datasets.{at}", str(entry.get("language", "")), prefixes)


def _check_speakers(reader: kit.SettingsReader, entries: list[dict[str, Any]]) -> None:
    """A dataset without an spk_id gets the next free one, even if another has its speaker."""
    given = [entry.get("spk_id") if type(entry.get("spk_id")) is int else None for entry in entries]
    free = (number for number in count() if number not in given)
    numbers, names = [next(free) if one is None else one for one in given], [str(one.get("speaker")) for one in entries]
    most, edit = reader.integer("num_spk", 1), Edit.of("num_spk", max(numbers) + 1)
    summary = Message("Speakers are numbered up to {highest}, but num_spk is {count}", highest=max(numbers), count=most)
    check = speakers.speaker_out_of_range(most, "num_spk").saying(summary, edit.advice).when(max(numbers) >= most)
    reader.add(crashes(check.cured_by(edit), _MANY_SPEAKERS), "num_spk")
    meant = [numbers[names.index(name)] for name in names]
    edits = (Edit.of(f"datasets.{at}.spk_id", number) for at, number in enumerate(meant))
    twice = config.inconsistent_keys(
        "One speaker has two numbers", "Give their datasets one spk_id.", meant != numbers, *edits
    )
    reader.add(crashes(twice, _TWO_NUMBERS), "datasets")
    is_blended = len(set(meant)) > 1 and not reader.peek("use_spk_id")
    ignored = config.inconsistent_keys(
        "There are several speakers, but use_spk_id is off", "Set it to true.", is_blended
    )
    reader.add(kit.warns(ignored, "The model blends their voices."))


def _check_languages(reader: kit.SettingsReader, entries: list[dict[str, Any]], known: list[str]) -> None:
    most, edit = reader.integer("num_lang", 1), Edit.of("num_lang", len(known))
    many = config.inconsistent_keys("There are more dictionaries than num_lang", edit.advice, len(known) > most, edit)
    reader.add(crashes(many, _MANY_LANGUAGES), "num_lang")
    lacks = any(str(entry["language"]) not in known for entry in entries if "language" in entry)
    none = config.inconsistent_keys("A dataset's language has no dictionary", "Name one under dictionaries.", lacks)
    reader.add(crashes(none, _NO_LANGUAGE), "datasets")


def _check_models(reader: kit.SettingsReader) -> None:
    """The separator is loaded even if no feature needs it."""
    base = reader.peek("mel_base", "e")
    reader.refuse(_OTHER_BASE, "mel_base", base, "e", base != "e", right="e")
    is_needed = any(reader.peek(f"use_{name}_embed") for name in ("breathiness", "voicing", "tension"))
    for key, usual, model in (("hnsep", "vr", "vr"), ("pe", "parselmouth", "rmvpe")):
        path = reader.context.resolve(reader.peek(f"{key}_ckpt", f"checkpoints/{model}/model.pt")) or Path(model)
        files = (path, path.with_name("config.yaml")) if key == "hnsep" else (path,)
        is_absent = reader.text(key, usual) == model and not all(map(os.path.isfile, files)) and bool(reader.config)
        edits = (Edit.of(key, "world"),) if key == "hnsep" and not is_needed else ()
        summary = Message(
            "{key} is {model}, but that model is not in {folder}", key=key, model=model, folder=words.shown(path.parent)
        )
        advice = (
            "No feature needs it: set hnsep to world, as `datacheck fix` does."
            if edits
            else "Download it, as the trainer's guide says."
        )
        reader.add(crashes(config.inconsistent_keys(summary, advice, is_absent, *edits, keys=(key,)), _NO_MODEL), key)


def _binarizer(reader: kit.SettingsReader, singers: list[Singer], phonemes: PhonemeSet) -> Binarizer:
    devices = reader.peek("pl_trainer_devices")
    devices = len(devices) if isinstance(devices, list) else devices
    gpus = reader.gpus(devices if type(devices) is int and devices > 0 else None)
    return reader.fill(Binarizer, singers=singers, phonemes=phonemes, gpus=gpus)


def _gaps(reader: kit.SettingsReader, phonemes: PhonemeSet) -> Iterator[kit.Step]:
    if not phonemes.is_known:
        yield kit.unchecked("The phonemes, as no dictionary is at hand")
    kinds = ("random_pitch_shifting", "fixed_pitch_shifting", "random_time_stretching")
    if any(reader.peek(f"augmentation_args.{kind}.enabled") for kind in kinds):
        yield kit.unchecked(
            "The random copies that augmentation makes, which add steps and can be longer than their clips"
        )


def _launch(context: kit.Context, reader: kit.SettingsReader, bases: list[Path], mended: list[str]) -> kit.Launch:
    if context.config is None:
        return kit.Launch(reminders=("Name the folder as raw_data_dir in your config, and binarize again.",))

    def edits(out: str) -> tuple[Edit, ...]:
        """The config has moved, and the user's own binary files stay."""
        is_near = any(str(name).startswith(".") for name in as_list(context.given("base_config")))
        moved = [Edit.of("base_config", list(map(context.named, bases)))] if is_near else []
        renamed = (Edit(("dictionaries", language), f"{out}/raw/{dictionary_name(language)}") for language in mended)
        return Edit.of("binary_data_dir", f"{out}/binary"), *moved, *renamed

    vocoder = context.resolve(reader.peek("vocoder_ckpt"))
    lacks_vocoder = reader.peek("val_with_vocoder", True) and not (vocoder and os.path.isfile(vocoder))
    reminder = "Validation needs the vocoder that vocoder_ckpt names. Download it, or set val_with_vocoder to false."
    return kit.Launch(
        ("python", "scripts/train.py", "--config", "{config}", "--exp_name", runs.name(context), "--reset"),
        steps=(("python", _BINARIZE, "--config", "{config}"),),
        reminders=(reminder,) if lacks_vocoder else (),
        checkpoint_key="finetune_ckpt_path",
        checkpoint_edits=(Edit.of("finetune_enabled", True),) if find.named(context) else (),
        config_edits=edits,
    )


def _own_table(context: kit.Context) -> kit.Fit:
    """One that has lost its header is told only by its name."""
    is_named = context.target and TABLE in (context.target.name, *(path.name for path in context.target.glob(TABLE)))
    return kit.Fit.CERTAIN if table_in(context.target) else kit.Fit.LIKELY.when(is_named)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    named = context.resolve(context.given("finetune_ckpt_path")) if context.given("finetune_enabled") else None
    loader = kit.CheckpointLoader(weights=("state_dict",), reactions=kit.NOT_STRICT)
    expects = (
        expect.model("model.diffusion."),
        expect.width(context, "model.fs2.pitch_embed.weight", 0, "hidden_size"),
    )
    return kit.CheckpointPlan(pretrained=loader.start(find.named(context) or named, expects))


DIFFSINGER = kit.Trainer(
    name="diffsinger",
    title="DiffSinger",
    upstream="openvpi/DiffSinger",
    commit="753b7cc",
    releases=kit.Releases(("753b7cc", "2.5.1"), kit.in_git(_BINARIZE)),
    setup=setup,
    keys_file=Path(__file__).with_name("diffsinger.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(
        kit.may_refuse(NO_DICTIONARY, "dictionaries", "the paths of dictionaries"),
        kit.may_crash(lists.wrong_header, NO_COLUMN),
        kit.may_crash(
            lists.wrong_separator, BAD_ENTRY, "A line of the dictionary is not a word, one tab and its phonemes"
        ),
    ),
    amount=kit.Amount("The trainer's guides name no amount. MakeDiffSinger asks for clips of about 5 to 15 s"),
    clip_lengths=kit.Lengths(shortest=2.0, good=5.0, longest=15.0, limit=20.0),
    programs=("scripts/train.py",),
    detect=kit.Detect(
        keys=[["dictionaries", "datasets"], ["base_config", "datasets"], ["base_config", "binary_data_dir"]],
        data=lambda target, sample: kit.Fit.CERTAIN.when(table_in(target)),
        own_corpus=_own_table,
        marks=(_BINARIZE,),
        traces=r"(?i:diffsinger)",
        data_keys=("datasets.0.raw_data_dir",),
    ),
    needs_text=False,
    is_target=False,
)
