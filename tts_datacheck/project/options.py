"""Which options a project keeps, and how those of a later call are added to them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import AnyOptions, FixOptions, ScanOptions, Scope
from tts_datacheck.core.workspace import absolute, working_folder
from tts_datacheck.project.record import REPAIRED, Build, Project
from tts_datacheck.trainers import TRAINERS, find_trainers

_WHO_SPEAKS = ("one_speaker", "speaker_level")
_OF_ONE_TRAINER = ("checkpoint", "sample_rate", "trainer_version")
_OF_ITS_CHECKOUT = ("trainer", "config", "script", "settings", "boundaries")
_NOT_OF_THE_ROWS = (*_OF_ONE_TRAINER, "trainer", "root", "script", "settings", "boundaries", "batch_size", "min_val")


def to_keep(options: AnyOptions, root: Path) -> AnyOptions:
    """Without those of one run, and with whole paths, so that the current folder no longer matters."""
    kept = _without(options, *_names(options, Scope.RUN))
    paths = {name: path for name, path in vars(kept).items() if isinstance(path, Path)}
    whole = {name: absolute(path if absolute(path).exists() else root / path) for name, path in paths.items()}
    merged = {"merge": tuple(map(absolute, kept.merge))} if isinstance(kept, ScanOptions) else {}
    return replace(kept, **whole, **merged)


def with_root(options: ScanOptions, root: Path) -> ScanOptions:
    """As they are kept. Where the paths resolved is part of that, for a later call from another folder."""
    return to_keep(replace(options, root=options.root or root), root)


def in_force(options: ScanOptions, repair: FixOptions) -> tuple[str, ...]:
    """As flags. They leave out the set itself, and those of one run."""
    root = None if options.root == working_folder() else options.root
    own = (replace(options, target=None, root=root), repair)
    return tuple(flag for item in own for flag in _without(item, *_names(item, Scope.RUN)).as_flags())


def after_scan(project: Project, options: ScanOptions) -> Project:
    """Once there is more than a scan to remember, a scan changes none of it."""
    return structs.replace(project, **{"options" if project.is_blank else "scanned": options})


def carry_on(
    project: Project, options: ScanOptions, repair: FixOptions, edits: Mapping[str, object] | None = None
) -> tuple[ScanOptions, FixOptions]:
    """The project's options, under those of a scan since, the `edits` to its written config, and those given now."""
    if repair.apply and project.from_recordings:
        raise DatacheckError("This set is cut from your recordings, which never change. Leave out --apply.")
    stored, stored_repair = project.options, project.repair
    if repair.reset:
        stored, stored_repair = _of_the_set(stored), FixOptions(to=stored_repair.to)
    if _names_another_set(options.settings, stored):
        stored = replace(_without(stored, *_names(stored, Scope.SET)), settings=without_paths(stored.settings))
        stored_repair = FixOptions()
    if stored_repair.to and (repair.apply or options.trainer):  # one voice was chosen for the new set alone
        own = project.builds.get(REPAIRED)
        stored_repair = replace(stored_repair, to=None, speaker=own.repair.speaker if own else None)
    scanned = _last_scan(project, stored_repair, repair)
    given = _after(scanned, options, repair)
    if given.one_speaker or given.speaker_level:
        stored_repair = _without(stored_repair, "speaker")
    repair = _added(stored_repair, repair)
    merged = _for_trainer(project, stored, given, repair)
    build = build_in_use(project, merged, repair)
    for later in (scanned, ScanOptions(settings=edits or {}), options):
        merged = _after(_without(merged, *_options_overruled_by(later.settings, build)), later, repair)
    return merged, repair


def _options_overruled_by(keys: Iterable[str], build: Build | None) -> Iterable[str]:
    """A flag goes before the setting that it stands for, so an earlier flag would undo a later setting.

    A build knows those settings. Before it, only their names tell.
    """
    if build and build.option_of_key:
        return [build.option_of_key[key] for key in keys if key in build.option_of_key]
    names = {key.rpartition(".")[2].replace("-", "_").replace("sampling_", "sample_") for key in keys}
    return names.intersection(("batch_size", "sample_rate"))


def _last_scan(project: Project, stored: FixOptions, given: FixOptions) -> ScanOptions:
    """Its settings were for the set's own trainer, and so are not for the one that the set is converted for."""
    scanned = project.scanned or ScanOptions()
    scanned = _of_the_set(scanned) if given.reset else scanned
    if stored.to:
        return _without(scanned, *_NOT_OF_THE_ROWS)
    return _without_config_values(scanned) if given.to else scanned


def _without_config_values(options: ScanOptions) -> ScanOptions:
    """Beside a config, a setting is one of its keys. Only those that name the lists matter to another trainer."""
    if options.config is None:
        return options
    return replace(options, checkpoint=None, settings=_only_paths(options.settings))


def for_own_trainer(options: ScanOptions) -> ScanOptions:
    """Of a conversion's options. Only a named trainer without a config needs its settings to read the set."""
    settings = options.settings if options.trainer and not options.config else _only_paths(options.settings)
    return replace(_without(options, *_OF_ONE_TRAINER), settings=settings)


def _after(earlier: ScanOptions, later: ScanOptions, repair: FixOptions) -> ScanOptions:
    """Of two answers to who speaks, the later holds."""
    if later.one_speaker or later.speaker_level:
        earlier = _without(earlier, *_WHO_SPEAKS)
    return _added(_without(earlier, "one_speaker") if repair.speaker else earlier, later)


def with_repair(project: Project, repair: FixOptions) -> FixOptions:
    return _added(project.repair, repair)


def names_its_set(options: ScanOptions) -> bool:
    """A trainer that takes only flags has its list named by one."""
    has_list = without_list(options.settings) != options.settings
    return bool(options.target or options.config or (options.trainer and has_list))


def _of_the_set(options: ScanOptions) -> ScanOptions:
    """Those that say which set and which trainer are meant, and so outlast --reset."""
    kept = ("target", "merge", "config", "trainer", "root", "val", "encoding", "columns", "language")
    return ScanOptions(settings=_only_paths(options.settings), **{name: getattr(options, name) for name in kept})


def _only_paths(settings: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in settings.items() if key in _data_keys()}


def build_name(trainer: str) -> str:
    """A family's stages take one input."""
    return find_trainers(trainer)[-1].name


def build_in_use(project: Project, options: ScanOptions, repair: FixOptions) -> Build | None:
    """The one that these options would write again. A set's own trainer has the repaired set."""
    if repair.to:
        return project.builds.get(build_name(repair.to))
    converted = project.builds.get(build_name(options.trainer)) if options.trainer else None
    return converted or project.builds.get(REPAIRED)


def _for_trainer(project: Project, stored: ScanOptions, options: ScanOptions, repair: FixOptions) -> ScanOptions:
    """With what was last meant for the trainer that is now wanted, in place of what was meant for another."""
    last = project.repair.to or stored.trainer
    wanted = repair.to or options.trainer or (None if project.repair.to else last)
    if (last is None and not repair.to) or (wanted and last and build_name(wanted) == build_name(last)):
        return stored
    build = build_in_use(project, options, repair)
    earlier = (build.asked if build else None) or ScanOptions()
    if project.from_recordings or (
        not project.repair.to and last and build_name(last) in project.builds
    ):  # it is no trainer's
        return replace(stored, **{name: getattr(earlier, name) for name in (*_OF_ONE_TRAINER, *_OF_ITS_CHECKOUT)})
    if not project.repair.to:
        own = _without_config_values(stored) if repair.to else stored
        return replace(own, settings={**own.settings, **earlier.settings}) if repair.to else own
    stored = replace(stored, **{name: getattr(earlier, name) for name in _OF_ONE_TRAINER})
    stored = replace(stored, batch_size=stored.batch_size or earlier.batch_size)
    if stored.trainer and find_trainers(stored.trainer)[-1].takes_flags:  # its settings say where the set is
        return stored
    lists = {key: value for key, value in stored.settings.items() if _data_keys().get(key)}
    return replace(stored, settings={**earlier.settings, **lists})


def _added(stored: AnyOptions, given: AnyOptions) -> AnyOptions:
    """Settings and rules add up."""
    defaults, values = type(given)(), dict[str, Any]()
    for name, option in given.declared().items():
        old, new = getattr(stored, name), getattr(given, name)
        if isinstance(new, Mapping):
            values[name] = {**old, **new}
        elif name in ("ignore", "drop"):
            values[name] = tuple(dict.fromkeys((*old, *new)))
        else:
            values[name] = new if option.scope is Scope.RUN or new != getattr(defaults, name) else old
    return type(given)(**values)


def _names(options: AnyOptions, scope: Scope) -> list[str]:
    return [name for name, option in options.declared().items() if option.scope is scope]


def _without(options: AnyOptions, *names: str) -> AnyOptions:
    defaults = type(options)()
    return replace(options, **{name: getattr(defaults, name) for name in names})


def without_list(settings: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in settings.items() if not _data_keys().get(key)}


def without_paths(settings: Mapping[str, object]) -> dict[str, object]:
    """A build names its own lists."""
    return {key: value for key, value in settings.items() if key not in _data_keys()}


def _names_another_set(settings: Mapping[str, object], scanned: ScanOptions) -> bool:
    """By a list or an experiment other than the one that was scanned, or by a folder with its own list of that name."""
    target = scanned.target
    if target is None:
        return False
    for key, is_first in _data_keys().items() if settings else ():
        path = (scanned.root or Path()) / str(settings[key]) if key in settings else None
        if path and target.is_file() and path.is_dir():
            path, is_first = path / target.name, True
        if path and is_first and path.exists() and not (target.exists() and path.samefile(target)):
            return True
    return False


def _data_keys() -> dict[str, bool]:
    """The settings that name a trainer's data, each with whether it names the training list."""
    return {key: not index for trainer in TRAINERS.values() for index, key in enumerate(trainer.detect.data_keys)}
