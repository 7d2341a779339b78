"""Works out the trainer, its config and its working directory from what the user gave."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tts_datacheck.config.read import Config, as_config, read_config
from tts_datacheck.core import languages, words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.messages import Assumption, Joined, Message, sentences
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.workspace import absolute, working_folder
from tts_datacheck.formats.base import Context, FileCache
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.manifest import is_manifest
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import recognise
from tts_datacheck.formats.table import has_excerpts, has_ids
from tts_datacheck.formats.unsupported import PHONEME_COLUMNS, refuse_list
from tts_datacheck.project import store
from tts_datacheck.scanning import datasets
from tts_datacheck.scanning.merging import Merged
from tts_datacheck.trainers import TRAINERS, config_fit, data_fit, find_trainers
from tts_datacheck.trainers.base import Fit, Trainer
from tts_datacheck.trainers.generic import GENERIC

_LEVELS_UP = 4
_PATHS_TRIED = 40
_CHECKOUT_WEIGHT = 2
_DATASETS_NAMED = 20


@dataclass(frozen=True)
class Found:
    trainer: Trainer
    context: Context
    root_origin: str
    remarks: tuple[str, ...]
    is_assumed: bool = False  # the trainer is only a guess from the data's form


class AmbiguousError(DatacheckError):
    def __init__(self, trainers: list[Trainer]) -> None:
        names = Joined(" or ", (trainer.name for trainer in trainers))
        super().__init__(Message("This could be for {names}. Say which with --trainer, or give --config.", names=names))
        self.trainers = trainers


def discover(options: ScanOptions) -> Found:
    options = _validate(options)
    files = FileCache()
    config = read_watched(options.config, options, files) if options.config else None
    context = _with_form(
        Context(options, options.root or working_folder(), config, _target(options.target), files=files)
    )
    context, overlooked = _with_list_in_folder(context)
    # A checkout tells relatives apart, and the root depends on the trainer, so the first choice is provisional.
    root, origin = _root(_rank(context)[0][1], context)
    context = replace(context, root=root)
    trainer = _choose(context)
    if options.script and options.script not in trainer.scripts:
        absent = Message("{title} has no script {script} to choose.", title=trainer.title, script=options.script)
        choices = Message("Use {scripts}.", scripts=Joined(" or ", trainer.scripts))
        raise DatacheckError(sentences(absent, choices if trainer.scripts else "It has only one."))
    keys = trainer.own_keys(root)
    context = replace(context, config=config or _own_config(trainer, context), keys=keys)
    _refuse_two_lists(trainer, context)
    remarks = (*overlooked, *_remarks(trainer, context, origin))
    context = with_own_validation(context) if trainer.upstream else context
    return Found(trainer, context, origin, remarks, _is_assumed(trainer, context))


def read_watched(path: Path, options: ScanOptions, files: FileCache) -> Config:
    files.watch(path)
    return read_config(path, options.encoding).overlaid(options.settings)


def with_own_validation(context: Context) -> Context:
    """A corpus that marks some of its rows for validation is its own validation list."""
    if context.options.val or not context.source_format or not context.corpus().rows["listed_split"].count():
        return context
    return replace(context, options=replace(context.options, val=context.target))


def _validate(options: ScanOptions) -> ScanOptions:
    """With absolute paths that exist."""
    if options.target is None and options.config is None and not options.settings:
        raise DatacheckError(
            "Name a list, a folder or a config: datacheck scan filelists/train.txt --config config.json"
        )
    if options.trainer and len(meant := find_trainers(options.trainer)) == 1:
        options = replace(options, trainer=meant[0].name)
    if options.language and not languages.code(options.language):
        raise DatacheckError(
            "--language {language} is no language. Give its code, such as en, zh or de.", language=options.language
        )
    if options.root and not os.path.isdir(absolute(options.root)):
        raise DatacheckError("--root {root} is not a folder.", root=words.shown(options.root))
    paths = {name: getattr(options, name) for name in ("target", "config", "val", "checkpoint", "root", "out")}
    for name in ("target", "config", "val", "checkpoint"):
        if paths[name] and not os.path.exists(absolute(paths[name])):
            if not (options.root and os.path.exists(absolute(options.root / paths[name]))):
                raise DatacheckError(
                    "{path} does not exist. Paths count from the current folder.", path=words.shown(paths[name])
                )
            paths[name] = options.root / paths[name]
    if options.merge and not options.target:
        raise DatacheckError("Name the first of the sets to merge too.")
    options = replace(options, merge=tuple(map(absolute, options.merge)))
    return replace(options, **{name: absolute(path) for name, path in paths.items() if path})  # type: ignore[arg-type]


def _target(target: Path | None) -> Path | None:
    if target and target.suffix.lower() in (".yaml", ".yml", ".toml"):
        raise DatacheckError("{path} is a config. Give it with --config.", path=words.shown(target))
    if target and target.is_file() and looks_like_audio(target.name):
        raise DatacheckError(
            "{path} is one clip. Name the list that it is in, or its folder.", path=words.shown(target)
        )
    return target / "metadata.csv" if target and (target / "metadata.csv").is_file() else target


def _with_form(context: Context) -> Context:
    """With the target's format, unless a trainer reads it as it is."""
    target = context.target
    if target is None:
        return replace(context, source_format=None)
    if context.options.merge:
        return replace(context, source_format=Merged(find=partial(_find_plain, context.options)))
    plain = recognise(context, target)
    is_nobodys = plain.is_opaque and not _owners(context, plain.name)
    if target.is_file() and not plain.is_opaque:
        source = context.lines(target)
        header = () if PHONEME_COLUMNS.intersection(source.dialect.names) and _owners(context) else source.dialect.names
        refuse_list(target, header, [row[0] for row in source.sample if len(row) == 1])
        is_nobodys = bool(context.options.columns) or has_excerpts(source, context.root)
        is_nobodys = is_nobodys or any(trainer.detect.is_foreign(context) for _, trainer in _meant(context))
    is_foreign = is_nobodys or (not plain.is_opaque and _is_corpus(context) and not _owners(context))
    return replace(context, source_format=plain if is_foreign else None)


def _find_plain(options: ScanOptions, target: Path) -> Context:
    alone = replace(options, target=target, merge=(), trainer=GENERIC.name, config=None, settings={}, script=None)
    return discover(alone).context


def _is_corpus(context: Context) -> bool:
    target = context.target
    if target is None:
        return False
    if target.is_dir():
        paths = (context.resolve(context.given(key)) for item in TRAINERS.values() for key in item.detect.data_keys)
        return not datasets.experiment_of(target) and not any(path and target in (path, path.parent) for path in paths)
    source = context.lines(target)
    if is_manifest(source) or has_ids(source, context.root):
        return True
    if None in source.dialect.header[: source.dialect.width]:
        return True  # columns that no trainer reads: a repair makes a new list, and leaves the table whole
    if target.suffix.lower() == ".json":
        raise DatacheckError("{path} looks like a config. Give it with --config.", path=words.shown(target))
    is_table = target.name.lower().startswith("metadata") or "speaker" in source.dialect.header
    return context.config is None and target.suffix.lower() == ".csv" and is_table


def _with_list_in_folder(context: Context) -> tuple[Context, list[str]]:
    """A folder stands for its one list, unless that names few of its clips. A folder of datasets is refused."""
    folder = context.target
    if not (context.source_format and folder and folder.is_dir()) or context.is_opaque(folder):
        return context, []
    found = datasets.find_datasets(folder, context.options.out)
    wants_audio = bool(context.options.trainer) and not find_trainers(context.options.trainer or "")[0].needs_text
    if any(item.experiment_of for item in found) or (len(found) > 1 and not wants_audio):
        commands = [item.command for item in found[:_DATASETS_NAMED]]
        rest = (
            [Message("and {count:,} more", count=len(found) - _DATASETS_NAMED)] if len(found) > _DATASETS_NAMED else []
        )
        headline = Message(
            "{folder} is not a dataset itself, but holds {count:,}. Name the one to check:",
            folder=words.shown(folder),
            count=len(found),
        )
        raise ListingError(headline, *commands, *rest)
    if wants_audio or not found:
        return context, []
    listed = found[0].path
    clips = sum(map(looks_like_audio, walk_files(folder, context.options.out)))
    if 2 * len(context.lines(listed).lines) < clips and not context.lines(listed).is_json_array:
        return context, [
            Message(
                "Only the audio was read. To check the list in this folder, run `{command}`.", command=found[0].command
            )
        ]
    remark = Message("{path} was taken for the folder's list.", path=words.shown(listed))
    return _with_form(replace(context, target=listed, source_format=None)), [remark]


def _refuse_two_lists(trainer: Trainer, context: Context) -> None:
    """The texts of one would be given the clips of the other."""
    key, target = next(iter(trainer.detect.data_keys), ""), context.target
    named = context.resolve(context.options.settings.get(key))
    if (
        target
        and named
        and target.is_file()
        and named.is_file()
        and not context.source_format
        and not named.samefile(target)
    ):
        raise DatacheckError(
            "--set {key} names another list than {path}. Leave one of them out.", key=key, path=words.shown(target)
        )


def _is_assumed(trainer: Trainer, context: Context) -> bool:
    is_told = context.options.trainer or context.is_configured or is_checkout(trainer, context.root)
    return not is_told and (Fit.CERTAIN, trainer) not in _rank(context)


def _owners(context: Context, layout: str = "") -> list[tuple[int, Trainer]]:
    """The trainers whose own input the target is. A metadata.csv that any might read is nobody's until one is meant."""
    meant = [trainer for _, trainer in _meant(context)]
    asked = (trainer for trainer in meant or TRAINERS.values() if not layout or layout in trainer.detect.own_layouts)
    fits = [(trainer.detect.own_corpus(context), trainer) for trainer in asked]
    return [(fit, trainer) for fit, trainer in fits if fit >= (Fit.LIKELY if meant else Fit.CERTAIN)]


def _meant(context: Context) -> list[tuple[int, Trainer]]:
    """By --trainer, the config or --set."""
    name, config = context.options.trainer, context.config or as_config(context.options.settings)
    candidates = find_trainers(name) if name else list(TRAINERS.values())
    if len(candidates) == 1:
        return [(Fit.CERTAIN, candidates[0])]
    fits = [(int(fit), trainer) for trainer in candidates if (fit := config_fit(trainer, config))]
    if name and not fits:
        return [(Fit.CERTAIN, candidates[-1])]  # a family's last stage reads all that the others do
    if context.config and not fits:
        raise DatacheckError(
            "{path} is not the config of a trainer that datacheck knows. Is it the file that you give the trainer? If"
            " so, name its nearest relative with --trainer: {trainers}. `datacheck try` checks any trainer, by running"
            " its own loader.",
            path=words.shown(context.config.path),
            trainers=", ".join(TRAINERS),
        )
    return [item for item in fits if name or context.config or item[0] == Fit.CERTAIN]


def _rank(context: Context) -> list[tuple[int, Trainer]]:
    """The trainers that fit, best first."""
    fits = _meant(context)
    if not fits and context.target and not context.source_format:
        sample = context.sample(context.target)
        by_form = ((int(data_fit(trainer, context.target, sample)), trainer) for trainer in TRAINERS.values())
        fits = _owners(context) or list(by_form)
    return sorted((item for item in fits if item[0]), key=lambda item: -item[0]) or [(Fit.CERTAIN, GENERIC)]


def _choose(context: Context) -> Trainer:
    scored = [
        (fit + _CHECKOUT_WEIGHT * is_checkout(trainer, context.root), fit, trainer) for fit, trainer in _rank(context)
    ]
    best = [item for item in scored if item[0] == max(score for score, _, _ in scored)]
    if len(best) > 1 and best[0][1] > Fit.RELATIVE:
        raise AmbiguousError([trainer for _, _, trainer in best])
    return best[0][2]


def is_checkout(trainer: Trainer, root: Path) -> bool:
    return any(os.path.exists(root / mark) for mark in trainer.detect.marks)


def _own_config(trainer: Trainer, context: Context) -> Config | None:
    """Some trainers keep their config with the data."""
    path = trainer.detect.own_config(context.target) if context.target else None
    if path is None or not os.path.isfile(path):
        return None
    config = read_watched(path, context.options, context.files)
    return config if config_fit(trainer, config) else None


def _root(trainer: Trainer, context: Context) -> tuple[Path, str]:
    if context.options.root:
        return context.options.root, "--root"
    best = max(
        dict.fromkeys(_candidates(context)), key=lambda folder: _resolves(trainer, replace(context, root=folder))
    )
    return best, "the current folder" if best == working_folder() else "where the paths resolve"


def _candidates(context: Context) -> Iterator[Path]:
    yield working_folder()
    for path in filter(None, (context.target, context.config.path if context.config else None)):
        yield from _root_of_repair(path)
        yield from path.parents[:_LEVELS_UP]


def _root_of_repair(path: Path) -> Iterator[Path]:
    """A written list may lie anywhere, but its paths count from where the trainer starts."""
    for folder in path.parents[:_LEVELS_UP]:
        with contextlib.suppress(DatacheckError):
            if (project := store.load(folder)) and (name := project.build_holding(path)) is not None:
                yield project.builds[name].root


def _resolves(trainer: Trainer, context: Context) -> tuple[int, int]:
    """How many of the first clips, and of the config's own paths, open from this root."""
    paths = [context.resolve(context.given(key)) for key in trainer.detect.data_keys]
    usual = context.target.parent if trainer.starts_anywhere and context.target else context.root
    base = context.resolve(context.given(trainer.detect.base_key or "")) or usual
    if trainer.detect.first_clips:
        listed = trainer.detect.first_clips(context)
    else:
        listed = [row[0] for row in context.sample(context.target or next(iter(paths), None))[:_PATHS_TRIED]]
    clips = sum(os.path.isfile(base / path.replace("\\", "/")) for path in listed)
    return clips, sum(path is not None and os.path.exists(path) for path in paths)


def _remarks(trainer: Trainer, context: Context, root_origin: str) -> Iterator[str]:
    if context.root != working_folder() and root_origin != "--root":
        root = words.shown(context.root)
        yield Assumption.of(
            Message("Paths do not resolve from here, so the trainer is taken to start in {root}.", root=root),
            Message("a start in {root}", root=root),
        )
    if trainer is GENERIC:
        return
    if not context.is_configured:
        title = trainer.title
        assumed = Message(
            "No config was given, so the defaults of {title}, going by the data's form, were assumed.", title=title
        )
        if context.options.trainer:
            assumed = Message("No config was given, so the defaults of {title} were assumed.", title=title)
        flags = Message("Give your own with --set, as in --set {example}.", example=trainer.example_flag)
        cure = flags if trainer.takes_flags else "--config makes this exact."
        yield Assumption.of(sentences(assumed, cure), Message("the defaults of {title}", title=title))
