"""The training command of a trainer that datacheck knows, for users whose web UI builds it for them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.core.workspace import absolute
from tts_datacheck.project import looking, store
from tts_datacheck.project.options import build_name, carry_on
from tts_datacheck.project.record import Project
from tts_datacheck.scanning.datasets import find_datasets
from tts_datacheck.scanning.discover import discover
from tts_datacheck.trainers.base import Stage
from tts_datacheck.trial.invocation import Invocation, find_python, locate_python, split_python
from tts_datacheck.trial.run import Trial

_GIVE_IT = (
    "Give it after two dashes, as in `datacheck try -- train.py -c config.json`. A web UI prints it as it starts."
)


def work_out(options: ScanOptions, out: Path, typed: Sequence[str], python: str | None) -> Invocation:
    """What to run. Without a typed command, that of the config, the last scan or the only experiment."""
    leading, command = split_python(typed)
    python, root = python or leading, absolute(options.root or ".")
    is_as_typed = bool(python and command)
    if not command:
        if not options.config and (project := store.find_current(absolute(out))):
            options = _of_set(project, options)
        elif not options.config:
            options = replace(options, target=only_experiment(root, out))
        command, root = usual_command(options)
    program = locate_python(python, root) if python else find_python(root)
    return Invocation(python=program, command=command, root=root, gpus=options.gpus or 1, is_as_typed=is_as_typed)


def _of_set(project: Project, given: ScanOptions) -> ScanOptions:
    """Recordings, and a set that is converted, reach the trainer only as they were written."""
    trainer = project.repair.to or (project.options.trainer if project.from_recordings else None)
    build = project.builds.get(build_name(trainer)) if trainer else None
    if build and build.options:
        project = Project(folder=project.folder, options=build.options)
    return carry_on(project, given, FixOptions())[0]


def remember_lists(result: Trial, options: ScanOptions, out: Path) -> None:
    """So that a bare `fix` repairs these lists. A scan of the same list knew more, and is left as it is."""
    files, root = result.scan.files, result.scan.root
    if TRAIN not in files:
        return
    if (project := store.find_current(absolute(out))) and files[TRAIN] in _lists_of(project.scanned or project.options):
        return
    tried = replace(options, target=files[TRAIN], val=files.get(VALIDATION), root=root)
    looking.remember_scan(result.scan, _add_config(tried, result.configs), absolute(out))


def only_experiment(root: Path, out: Path) -> Path:
    found = [item.path for item in find_datasets(root, out) if item.experiment_of]
    if len(found) > 1:
        scans = (words.command(["datacheck", "scan", words.shown(path)]) for path in found)
        raise ListingError("There are several experiments here. Scan the one to try, then try again:", *scans)
    if not found:
        raise DatacheckError(
            sentences("The training command is needed.", _GIVE_IT, "Or give --config, and it is worked out.")
        )
    return found[0]


def usual_command(options: ScanOptions) -> tuple[tuple[str, ...], Path]:
    """With the folder to start it in."""
    found = discover(options)
    trainer, context = found.trainer, found.context
    setup = trainer.setup(context)
    if setup.stage is Stage.RAW:
        raise DatacheckError(
            "This set is not ready for the loader of {title}. Run its preprocessing first.", title=trainer.title
        )
    command = setup.launch.inner_command or setup.launch.command
    if not command or setup.stage is Stage.PLAIN or ("{config}" in command and not context.config):
        raise DatacheckError(sentences("The training command for this set cannot be worked out.", _GIVE_IT))
    config = words.relative(context.config.path, context.root) if context.config else ""
    command = split_python([config if word == "{config}" else word for word in command])[1]
    script = next((word for word in command if word.endswith(".py")), None)
    if script and not os.path.isfile(context.root / script):
        title, root = trainer.title, words.shown(context.root)
        absent = Message("{title} starts with {script}, which is not in {root}.", title=title, script=script, root=root)
        advice = "Name the trainer's folder with --root. For a fork, the command is needed."
        raise DatacheckError(sentences(absent, advice, _GIVE_IT))
    return command, context.root


def _add_config(options: ScanOptions, configs: Iterable[Path]) -> ScanOptions:
    """With the config among these that belongs to a known trainer, if any does, so that `fix` can go on from here."""
    for config in configs:
        try:
            discover(with_config := replace(options, config=config))
        except DatacheckError:
            continue
        return with_config
    return options


def _lists_of(options: ScanOptions) -> list[Path]:
    """Those that a scan with these options reads, if it still can."""
    try:
        found = discover(options)
        return [split.path for split in found.trainer.setup(found.context).splits if split.path]
    except DatacheckError:
        return []
