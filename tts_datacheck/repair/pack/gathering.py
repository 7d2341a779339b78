"""Lists a written set anew, as if it lay in one folder with every file that it names."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import polars as pl

from tts_datacheck.config import write as configs
from tts_datacheck.config.read import read_config
from tts_datacheck.core import storage
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Edit
from tts_datacheck.formats.paths import FreeNames, locate, walk_files
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project.keys import NO_KEYS
from tts_datacheck.project.matching import Decided
from tts_datacheck.repair import out_files, outcome
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import Output
from tts_datacheck.scanning.discover import is_checkout
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Launch
from tts_datacheck.trainers.checkpoints import find

_CODE = (".py", ".sh")
Command = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Gathered:
    """Every path is whole, and in the folder that was asked for."""

    files: dict[Path, bytes | Path]  # each with its bytes, or the file that it is a copy of
    lists: tuple[Path, ...]  # or folders: what the trainer is given, the training set first
    commands: tuple[Command, ...]  # the last one trains
    config: Path | None
    launch: Launch
    copies: dict[str, Path]  # by their places in the trainer's folder
    cache: Path | None  # the trainer's, if it lies with the set
    notes: tuple[str, ...]


def gather(dataset: Dataset, found: Prediction, prober: Prober, folder: Path) -> Gathered:
    """Only a config is really written into `folder`."""
    draft = _draft_in(folder, dataset, found, prober)
    others = _Others(draft, folder)
    others.take_clips()
    listed, written = out_files.list_files(draft, None)
    logs = set(map(folder.joinpath, out_files.LOGS))
    others.files |= {path: content for path, content in listed.files.items() if path not in logs}
    if written.config:
        others.files[written.config] = others.take_from_config(written.config, others.files[written.config])
    launch, context = draft.setup.launch, draft.context
    own = launch if launch.command or not launch.places else replace(launch, command=launch.inner_command)
    last = outcome.launch_command(own, written.config, context)
    commands = (*outcome.launch_steps(launch, written.config, context), last) if last else ()
    commands = tuple(tuple(map(others.take_from_argument, command)) for command in commands)
    reminders = outcome.reminders(launch, written.config, context, applied=bool(launch.places and commands))
    notes = tuple(map(others.take_from_note, reminders))
    copies = {place: taken for place, source in launch.places.items() if (taken := others.take_for_place(source))}
    lists = tuple(filter(None, (written.target, written.validation)))
    cache = _own_cache(draft, folder)
    return Gathered(
        files=others.files,
        lists=lists,
        config=written.config,
        commands=commands,
        launch=launch,
        copies=copies,
        cache=cache,
        notes=notes,
    )


def _own_cache(draft: Draft, folder: Path) -> Path | None:
    cache = draft.setup.needs.cache_folder
    path = draft.context.resolve(cache.name) if cache else draft.setup.launch.preprocessed
    return path if path and folder in path.parents else None


def _draft_in(folder: Path, dataset: Dataset, found: Prediction, prober: Prober) -> Draft:
    """The folder of the clips and the trainer's cache move too, where a setting names them."""
    context, trainer, cache = dataset.found.context, dataset.found.trainer, found.setup.needs.cache_folder
    places = {trainer.detect.base_key: folder}
    if cache and trainer.starts_anywhere:  # any other keeps it in its own folder, by a name
        places[cache.key] = folder / "cache"
    given = {key: place.as_posix() for key, place in places.items() if key and context.given(key)}
    context = replace(context, options=replace(context.options, out=folder), knows_root=False)
    dataset = replace(dataset, found=replace(dataset.found, context=context))
    output = Output(folder, (), {}, [], lambda files: None)
    draft = Draft.begin(dataset, found, prober, FixOptions(), output, None, NO_KEYS, Decided(), None)
    for key, place in given.items():
        draft.edit(Edit.of(key, place), "")
    return draft


@dataclass
class _Others:
    """The files that the lists, the config and the commands name."""

    draft: Draft
    folder: Path
    files: dict[Path, bytes | Path] = field(default_factory=dict)
    _places: dict[str, Path] = field(default_factory=dict)
    _homes: dict[Path, str] = field(default_factory=dict)
    _names: FreeNames = field(default_factory=FreeNames)

    def take_clips(self) -> None:
        """A trainer that reads a folder has its clips copied there by any repair."""
        draft, form = self.draft, self.draft.setup.training.format
        if form.folder or form.place() is not None:
            return
        listed = draft.rows.select(pl.when(ON_DISK, pl.col("split").is_in(draft.editable)).then("audio"))
        rows = draft.rows.with_columns(audio=self._moved(listed.to_series()))
        rows = rows.with_columns(pl.coalesce("audio", "original_audio"))
        for name in filter(None, (feature.listed for feature in draft.setup.needs.features)):
            rows = rows.with_columns(
                self._moved(locate(rows[name], draft.context.root, draft.context.platform)).alias(name)
            )
        if "reference" in rows.columns:
            rows = rows.with_columns(self._moved(rows["reference"]))
        draft.rows = rows.with_columns(path=form.listed(draft.context, pl.col("audio")))

    def _moved(self, paths: pl.Series) -> pl.Series:
        places = {path: self._take_clip(path).as_posix() for path in paths.drop_nulls() if os.path.isfile(path)}
        return paths.replace(places)

    def _take_clip(self, path: str) -> Path:
        """Its name and its folder's stay, as trainers find features by the one, and speakers by the other."""
        source = Path(os.path.normpath(path))
        place = self._place_of_folder(source.parent) / source.name
        self.files[place] = Path(path)
        return place

    def _place_of_folder(self, folder: Path) -> Path:
        return self.folder / self._homes.setdefault(folder.parent, f"clips-{len(self._homes) + 1}") / folder.name

    def _holds_unlisted_clips(self, folder: Path) -> bool:
        """The trainer finds them by itself, so the whole folder has to come along."""
        unlisted = self.draft.rows.filter(~pl.col("split").is_in(self.draft.editable))["audio"]
        return folder != self.draft.context.root and bool(unlisted.str.starts_with(f"{folder.as_posix()}/").any())

    def take_for_place(self, source: Path) -> Path | None:
        """Of a folder, the files that the lists name."""
        if source.is_relative_to(self.folder):
            return source
        if os.path.isfile(source):
            return self._take_clip(str(source))
        folder = self._place_of_folder(Path(os.path.normpath(source)))
        return folder if any(path.parent == folder for path in self.files) else None

    def take_from_config(self, path: Path, content: bytes | Path) -> bytes:
        storage.put(path, content)
        config = read_config(path)
        texts = ((key, value) for key, value in config.values() if isinstance(value, str))
        edits = [Edit(key, new) for key, old in texts if (new := self._take(old)) != old]
        return configs.render(config.edited(edits))

    def take_from_argument(self, argument: str) -> str:
        name, equals, value = argument.partition("=")
        return f"{name}={self._take(value)}" if equals and not os.path.exists(argument) else self._take(argument)

    def take_from_note(self, note: str) -> str:
        """A trainer that has only a page is told of the checkpoint in words."""
        for path in find.with_partners(find.named(self.draft.context)).values():
            for spelt in (path.as_posix(), str(path)):
                note = note.replace(spelt, self._take(spelt)) if spelt in note else note
        return note

    def _take(self, value: str) -> str:
        """What the trainer's folder holds is in that on the other machine too, but for the user's checkpoint."""
        context = self.draft.context
        path = context.resolve(value)
        if path is None or path.is_relative_to(self.folder) or self.folder / value in self.files:
            return value
        path = Path(os.path.normpath(path))
        is_model = path == self.draft.setup.launch.model and os.path.isfile(path / "config.json")
        if is_model or self._holds_unlisted_clips(path):
            home = self._place_of_folder(path)
            self.files |= {home / Path(file).relative_to(path): Path(file) for file in walk_files(path)}
            return home.as_posix()
        if not (os.path.isabs(value) or (path.suffix and os.path.isfile(path))):
            return value
        is_trainers = is_checkout(self.draft.dataset.found.trainer, context.root) or path.suffix in _CODE
        if (
            is_trainers
            and path.is_relative_to(context.root)
            and path not in find.with_partners(find.named(context)).values()
        ):
            return path.relative_to(context.root).as_posix()
        if path.as_posix() not in self._places:
            self._places[path.as_posix()] = self.folder / self._names.take(PurePosixPath("files", path.name or "root"))
        place = self._places[path.as_posix()]
        if os.path.isfile(path):
            self.files[place] = path
        return place.as_posix()
