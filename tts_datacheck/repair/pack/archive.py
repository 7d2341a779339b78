"""Writes the archive: the set in a folder of its own, start.py, and what that needs to know."""

import json
import os
import posixpath
import re
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import xxhash

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.workspace import Progress, Workspace
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import store
from tts_datacheck.repair.pack.gathering import Gathered, gather
from tts_datacheck.repair.rounds import Round
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Launch

START, RECORD = Path(__file__).with_name("start.py"), "start.json"


def require_free(archive: Path) -> None:
    """Before any work. Only an earlier archive of ours is replaced."""
    if archive.suffix.lower() != ".zip":
        raise DatacheckError("--pack takes the name of a zip file, such as set.zip.")
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(archive) as earlier:
        if {START.name, RECORD} <= set(earlier.namelist()):
            return
    if os.path.lexists(archive):
        raise DatacheckError(
            "{path} exists, and datacheck did not pack it. Give --pack another name.", path=words.shown(archive)
        )


def pack(options: ScanOptions, prober: Prober, archive: Path, round_: Round) -> None:
    """`options` are those that scan the set."""
    dataset = pipeline.load(options, prober, patched=True).of_set(round_.project, round_.name)
    found = pipeline.judge(dataset, prober, with_advice=False)
    with tempfile.TemporaryDirectory() as temporary:
        top = Path(temporary).resolve()
        folder = top / _name_folder(dataset, found)
        gathered = gather(dataset, found, prober, folder)
    gathered = replace(gathered, notes=(*gathered.notes, *_recall_inference(round_, options)))
    files = {path.relative_to(top).as_posix(): content for path, content in gathered.files.items()}
    texts = {name: _from_top(content, folder) for name, content in files.items() if isinstance(content, bytes)}
    with_paths = [name for name, text in texts.items() if folder.name.encode() in text]
    record = _describe(dataset, found, gathered, folder) | {"files": with_paths, **_name_inputs(files, gathered, top)}
    extras = {START.name: START.read_bytes(), RECORD: _from_top(json.dumps(record, indent=2).encode(), folder)}
    _write(archive, {**extras, **files, **texts}, prober.workspace)


def _recall_inference(round_: Round, options: ScanOptions) -> tuple[str, ...]:
    """From the record, which this round may have written: the lists no longer show how their phonemes were made."""
    build = (store.load(round_.project.folder) or round_.project).build_named(round_.name)
    return build.on_inference if build and build.options and build.options.target == options.target else ()


def _name_folder(dataset: Dataset, found: Prediction) -> str:
    """Another for each set, so that one which is unpacked over an older one meets none of its caches."""
    rows = dataset.rows.select("split", "text", "speaker", "digest", "bytes").rows()
    settings = [(item.name, item.value) for item in found.setup.resolved.settings if "batch_size" not in item.name]
    return f"set-{xxhash.xxh32_hexdigest(ascii((rows, settings)).encode())}"


def _from_top(text: bytes, folder: Path) -> bytes:
    """With its paths counted from the top of the archive, however a list, a config or a command spells them."""
    for whole in (folder.as_posix(), str(folder)):
        for spelt in (json.dumps(whole)[1:-1], json.dumps(whole, ensure_ascii=False)[1:-1], whole):
            text = text.replace(spelt.encode(), folder.name.encode())
    return text


def _describe(dataset: Dataset, found: Prediction, gathered: Gathered, folder: Path) -> dict[str, object]:
    trainer, sampler, launch = dataset.found.trainer, found.setup.sampler, gathered.launch
    *steps, command = gathered.commands or [()]
    where = Message(
        "The set for {title} is {paths}.", title=found.scan.title, paths=words.some(map(Path.as_posix, gathered.lists))
    )
    return {
        "version": 1,
        "title": trainer.title,
        "folder": folder.name,
        "notes": [where, *gathered.notes],
        "marks": list(dict.fromkeys(name for own in gathered.commands for name in found.scan.scripts_in(own))),
        "refuses_spaces": found.setup.training.format.naming is Naming.ONE_WORD,
        "copies": {place: source.as_posix() for place, source in gathered.copies.items()},
        "cache": gathered.cache and gathered.cache.as_posix(),
        "experiment": _find_experiment(launch, folder, dataset.found.context.root),
        "spectrograms": found.setup.needs.caches.suffixes,
        "steps": steps,
        "products": [asdict(launch.products[step]) if step in launch.products else None for step in launch.steps],
        "command": command,
        "script": sampler.script if sampler else None,
        "boundaries": sampler.buckets.boundaries if sampler else None,
    }


def _find_experiment(launch: Launch, folder: Path, root: Path) -> str | None:
    """What the steps fill in the trainer's own folder. Models lie there too, so start.py never clears it."""
    path = launch.preprocessed
    return words.relative(path, root) if path and not path.is_relative_to(folder) else None


def _name_inputs(files: Mapping[str, bytes | Path], gathered: Gathered, top: Path) -> dict[str, list[str]]:
    """Those whose editing makes the trainer's work on the set stale. The trainer may write beside them."""
    config = gathered.config and words.relative(gathered.config, top)
    clips = (name for name, content in files.items() if isinstance(content, Path) and re.search(AUDIO_NAME, name))
    return {
        "lists": [name for name, content in files.items() if isinstance(content, bytes) and name != config],
        "clip_folders": sorted(set(map(posixpath.dirname, clips))),
    }


def _write(archive: Path, files: Mapping[str, bytes | Path], workspace: Workspace) -> None:
    """Sound and weights hardly shrink, so only the lists are compressed."""
    with storage.replacing(archive) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as packed:
        for done, (name, content) in enumerate(files.items(), 1):
            workspace.stop_if_cancelled()
            if isinstance(content, bytes):
                packed.writestr(name, content, zipfile.ZIP_DEFLATED)
            else:
                packed.write(content, name)
            workspace.on_progress(Progress(label="Packing", done=done, total=len(files)))
