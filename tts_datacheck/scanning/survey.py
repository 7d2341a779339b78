"""What a folder holds that datacheck can work on, and which trainer each thing is for."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from itertools import islice
from pathlib import Path, PureWindowsPath

from tts_datacheck.audio.header import probe_header
from tts_datacheck.config.read import Config, read_config
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.options import COPIES_FOLDER, DEFAULT_OUT, ScanOptions
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import read_lines
from tts_datacheck.formats.paths import walk_files, walk_folders
from tts_datacheck.formats.plain import recognise
from tts_datacheck.scanning.datasets import FoundDataset, experiment_of, find_datasets
from tts_datacheck.scanning.discover import discover, is_checkout
from tts_datacheck.trainers import TRAINERS, config_fit
from tts_datacheck.trainers.base import Trainer

MOST_SHOWN = 40
_LEVELS_DOWN, _LEVELS_UP = 3, 4
_MOST_FOLDERS, _MOST_CONFIGS, _CLIPS_PROBED, _PATHS_TRIED = 5000, 200, 3, 20
_LONGEST_CLIP_SECONDS = 40
_CLEANED = ".cleaned"  # what the VITS family's preprocessing adds to a list's name
_VIDEO_SUFFIXES = (".mkv", ".mov", ".avi", ".flv", ".wmv", ".m4v")


class CandidateKind(Enum):
    EXPERIMENT = "Experiment"
    LIST = "List"
    CORPUS = "Corpus"
    CLIPS = "Clips"
    RECORDINGS = "Long recordings"


@dataclass(frozen=True, kw_only=True)
class Candidate:
    path: Path
    kind: CandidateKind
    size: str = ""
    trainer: Trainer | None = None  # None if the user has to be asked
    likely: Trainer | None = None  # the answer to offer then
    config: Path | None = None
    configs: tuple[Path, ...] = ()  # to choose from, if none names this list
    lacks_audio: bool = False  # as do the lists that come with a trainer


def survey(place: Path) -> list[Candidate]:
    """`place` is a folder, or one list or recording."""
    if place.is_file() and _has_sound(place):
        return [_audio(place, [place])]
    if corpus := _corpus(place):
        return [corpus]
    folder = place if place.is_dir() else starting_folder(place)
    tree = dict(_files_by_folder(folder))
    inside = (path for path in islice(tree, _MOST_CONFIGS) if path.parent == place)
    corpora = list(filter(None, map(_corpus, inside)))
    found = [item for item in _lists_and_clips(place, folder, tree) if not _is_within(item.path, corpora)]
    if corpora and not any(_has_sound(place / name) for name in tree[place]):
        found = [item for item in found if item.path != place]  # all its folders together would hold them again
    return [*corpora, *found]


def _corpus(path: Path) -> Candidate | None:
    """One in a layout of its own, such as shards. As in a scan, a folder's metadata.csv goes first."""
    if (path / "metadata.csv").is_file():
        return None
    context = Context(ScanOptions(), starting_folder(path), target=path)
    with contextlib.suppress(DatacheckError, OSError):
        if (layout := recognise(context, path)).is_opaque:
            size = as_message(layout.describe(context, path))
            return Candidate(path=path, kind=CandidateKind.CORPUS, size=size, likely=_trainer_of(path, None))
    return None


def _is_within(path: Path, corpora: list[Candidate]) -> bool:
    return any(path.is_relative_to(corpus.path) for corpus in corpora)


def _lists_and_clips(place: Path, folder: Path, tree: dict[Path, list[str]]) -> list[Candidate]:
    datasets = [*find_datasets(folder), *_cleaned_lists(tree)] if place.is_dir() else [FoundDataset(place)]
    configs = list(_configs(tree))
    named = {config.path: _named_by(config) for config in configs}
    validation = {path for first, *rest in filter(None, named.values()) for path in rest if path != first}
    validation |= {path.with_suffix("") for path in validation if path.suffix == _CLEANED}
    datasets = [item for item in datasets if item.path not in validation or item.path == place]
    unheard = {item.path for item in datasets if _lacks_audio(item.path)}
    paired = {lists[0] for lists in named.values() if lists}
    datasets.sort(key=lambda item: (item.path in unheard, item.path not in paired and not item.experiment_of))
    found = [replace(_dataset(item, named), lacks_audio=item.path in unheard) for item in datasets[: MOST_SHOWN + 1]]
    listed = {clip for item in datasets[:MOST_SHOWN] for clip in _first_clips(item.path)}
    for parent, names in tree.items() if place.is_dir() else ():
        sounds = [parent / name for name in names if _has_sound(parent / name)]
        if sounds and len(found) <= MOST_SHOWN and (parent == place or not _is_listed(sounds, listed)):
            found.append(_audio(parent, sounds))
    return sorted(_with_whole(place, found), key=lambda item: item.lacks_audio)


def checkout_around(target: Path) -> tuple[Path, Trainer] | None:
    folders = target.parents[:_LEVELS_UP]
    return next(((folder, item) for folder in folders for item in TRAINERS.values() if is_checkout(item, folder)), None)


def starting_folder(target: Path) -> Path:
    """Where a user of the command line would stand."""
    around = checkout_around(target)
    if around:
        return around[0]
    return target.parents[1] if target.parent.name == "logs" and experiment_of(target) else target.parent


def _has_sound(path: Path) -> bool:
    return looks_like_audio(path.name) or path.suffix.lower() in _VIDEO_SUFFIXES


def _cleaned_lists(tree: dict[Path, list[str]]) -> list[FoundDataset]:
    return [FoundDataset(parent / name) for parent, names in tree.items() for name in names if name.endswith(_CLEANED)]


def _lacks_audio(path: Path) -> bool:
    """Whether it names clips by their paths, and none of the first is there. Copies may count from another folder."""
    with contextlib.suppress(DatacheckError):
        cells = [row[0].replace("\\", "/") for row in read_lines(path).sample] if path.is_file() else []
        clips = [cell for cell in cells if looks_like_audio(cell) and "/" in cell and COPIES_FOLDER not in cell][
            :_PATHS_TRIED
        ]
        return bool(clips) and not any(
            os.path.exists(root / clip) for root in path.parents[:_LEVELS_UP] for clip in clips
        )
    return False


def _files_by_folder(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    for name, subfolders, files in islice(walk_folders(folder), _MOST_FOLDERS):
        parent = Path(name)
        is_experiment = experiment_of(parent) is not None
        is_closed = parent != folder and (parent.name == DEFAULT_OUT.name or is_experiment)
        if is_closed or is_experiment or len(parent.relative_to(folder).parts) >= _LEVELS_DOWN:
            subfolders.clear()
        if not is_closed:
            yield parent, sorted(file for file in files if not file.startswith("."))


def _configs(tree: dict[Path, list[str]]) -> Iterator[Config]:
    paths = (parent / name for parent, names in tree.items() for name in names)
    for path in islice((path for path in paths if path.suffix in (".json", ".yaml", ".yml", ".toml")), _MOST_CONFIGS):
        with contextlib.suppress(DatacheckError):
            config = read_config(path)
            if any(config_fit(trainer, config) for trainer in TRAINERS.values()):
                yield config


def _named_by(config: Config) -> list[Path]:
    """Its lists, with the training list first."""
    fitting = max(TRAINERS.values(), key=lambda trainer: config_fit(trainer, config))
    names = [name.replace("\\", "/") for key in fitting.detect.data_keys if isinstance(name := config.get(key), str)]
    root = next((root for root in config.path.parents[:_LEVELS_UP] if names and os.path.exists(root / names[0])), None)
    return [Path(os.path.normpath(root / name)) for name in names] if root else []


def _dataset(dataset: FoundDataset, named: dict[Path, list[Path]]) -> Candidate:
    path = dataset.path
    own = [config for config, lists in named.items() if lists[:1] == [path]]
    config, is_sure = next(iter(own), None), len(own) == 1
    trainer = _trainer_of(path, config) or dataset.experiment_of
    if dataset.experiment_of:
        # Its own config is found anyway, and to name one would narrow the check to that config's stage.
        is_own = config == dataset.experiment_of.detect.own_config(path)
        config = config if is_sure and not is_own else None
        return Candidate(path=path, kind=CandidateKind.EXPERIMENT, trainer=trainer, config=config)
    asks = not is_sure and not (trainer and trainer.takes_flags)
    return Candidate(
        path=path,
        kind=CandidateKind.LIST,
        size=_rows_in(path),
        trainer=trainer if own else None,
        likely=trainer or _around(path),
        config=config,
        configs=tuple(own or named) if asks else (),
    )


def _trainer_of(target: Path, config: Path | None) -> Trainer | None:
    with contextlib.suppress(DatacheckError, OSError), Workspace(cwd=starting_folder(target)).entered():
        trainer = discover(ScanOptions(target=target, config=config)).trainer
        return trainer if trainer.upstream else None
    return None


def _around(path: Path) -> Trainer | None:
    around = checkout_around(path)
    return around[1] if around else None


def _rows_in(path: Path) -> str:
    with contextlib.suppress(DatacheckError):
        return words.count(int((read_lines(path).lines != "").sum()), "line")
    return ""


def _first_clips(path: Path) -> Iterator[tuple[str, str]]:
    """Each clip's folder and name. An id names no folder, so the list's own stands for it."""
    with contextlib.suppress(DatacheckError):
        for cell, *_ in read_lines(path).sample if path.is_file() else ():
            clip = PureWindowsPath(cell)
            yield clip.parent.name or path.parent.name, clip.stem if looks_like_audio(cell) else clip.name


def _is_listed(sounds: list[Path], listed: set[tuple[str, str]]) -> bool:
    """A list's folder of clips is not offered as well."""
    return any((folder.name, sound.stem) in listed for sound in sounds for folder in sound.parents[:2])


def _audio(path: Path, sounds: list[Path]) -> Candidate:
    headers = [probe_header(str(sound)) for sound in sounds[:: max(len(sounds) // _CLIPS_PROBED, 1)]]
    longest = max((facts.get("samples") or 0) / (facts.get("rate") or 1) for facts in headers)
    are_clips = path.is_dir() and longest <= _LONGEST_CLIP_SECONDS and looks_like_audio(sounds[0].name)
    kind = CandidateKind.CLIPS if are_clips else CandidateKind.RECORDINGS
    return Candidate(path=path, kind=kind, size=words.count(len(sounds), "file"), likely=_around(path))


def _with_whole(place: Path, found: list[Candidate]) -> list[Candidate]:
    """A folder of folders of audio is one set. It comes first if each of them looks like a speaker's."""
    if any(item.kind in (CandidateKind.LIST, CandidateKind.EXPERIMENT) or item.path == place for item in found):
        return found
    below = [item for item in found if item.path.parent == place]
    if below[1:]:
        size = Message("{count:,} folders, one for each speaker", count=len(below))
        return [replace(below[0], path=place, size=size), *found]
    files = () if len(found) == 1 else map(Path, islice(walk_files(place), _MOST_FOLDERS))
    sounds = list(filter(_has_sound, files))
    return [*found, replace(_audio(place, sounds), size=Message("all its folders"))] if sounds else found
