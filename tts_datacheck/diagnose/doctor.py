"""Checks a checkout against the machine, and against the Python that will run it."""

import ast
import codecs
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import polars as pl

from tts_datacheck.config.checkout import PythonFile, calls
from tts_datacheck.core import words
from tts_datacheck.core.columns import ON_DISK, USED
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import THIS_PLATFORM
from tts_datacheck.core.results import Finding
from tts_datacheck.diagnose import interpreter, machine, source_faults
from tts_datacheck.diagnose.interpreter import Interpreter
from tts_datacheck.diagnose.known_errors import known_errors, machine_error
from tts_datacheck.diagnose.scripts import Scripts, read_scripts
from tts_datacheck.diagnose.source_faults import SourceFault, add_argument, argument, constant, substitute
from tts_datacheck.scanning.pipeline import Prediction
from tts_datacheck.trainers import TRAINERS

_WINDOWS_PATH_LIMIT = 259
_ALIGNMENT = "monotonic_align"
# A rough figure. On Windows each worker imports torch anew and commits its CUDA libraries; elsewhere it is forked.
_WORKER_BYTES = {"windows": 1.5e9, "linux": 0.3e9, "macos": 0.5e9}
_OPENS_DATA = re.compile(r"(?i)list|^filename$|_data|dataset|config")


@dataclass(frozen=True)
class Environment:
    """`dataset` is there if a config was given. `here` is false when training happens on another machine."""

    root: Path
    platform: str
    gpus: int
    scripts: Scripts
    python: Interpreter
    dataset: Prediction | None

    @property
    def here(self) -> bool:
        return self.platform == THIS_PLATFORM


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]
    patch: bytes
    not_checked: tuple[str, ...]
    versions: dict[str, str | None]


def examine(root: Path, python: str | None, platform: str | None, gpus: int, dataset: Prediction | None) -> Diagnosis:
    if not root.is_dir():
        raise DatacheckError("--root {root} is not a folder.", root=words.shown(root))
    scripts = read_scripts(root)
    if not (scripts.sources or scripts.unparsed or python or dataset):
        raise DatacheckError(
            "There is nothing to check: {root} has no training script. Name the trainer's folder with --root, or its"
            " Python with --python.",
            root=words.shown(root),
        )
    asked = interpreter.ask(python, scripts.required, interpreter.TIME_LIMIT) if python else Interpreter()
    environment = Environment(root, platform or THIS_PLATFORM, gpus, scripts, asked, dataset)
    faults = [*_line_faults(environment), *_locale_faults(environment), *_worker_faults(environment)]
    findings = [
        *_source_findings(faults, asked),
        *_python_findings(environment),
        *_installation_findings(asked),
        *_alignment_findings(environment),
        *_tool_findings(environment),
        *_data_findings(environment),
    ]
    findings.sort(key=lambda finding: finding.severity != "error")
    return Diagnosis(tuple(findings), source_faults.as_patch(faults), tuple(_list_gaps(environment)), asked.versions)


def _finding(name: str, message: str = "", more: str = "", certain: bool = True, raises: str | None = None) -> Finding:
    """The wording is `explain`'s, unless there is something more exact to say."""
    cause = machine_error(name)
    certain, raises = certain and not cause.may_pass, raises or cause.raises
    then = "The trainer stops with {exception}." if certain else "The trainer would stop with {exception}."
    message = sentences(message or cause.summary, more, Message(then, exception=raises) if raises else "")
    advice = sentences(cause.advice, "The patch does that." if cause.patched else "")
    finding = Finding(cause.id, "crash", "error", None, None, (), raises, message, advice)
    return finding if certain else replace(finding, effect="advice", severity="warning")


def _line_faults(environment: Environment) -> Iterator[SourceFault]:
    """Without those that this Python and its variables are known to get by."""
    avoids_libuv = environment.here and os.environ.get("USE_LIBUV") == "0"
    for source in environment.scripts.sources:
        for fault in source_faults.faults_in(source, environment.platform):
            since = machine_error(fault.cause).since
            is_too_old = since and environment.python.is_older(*since)
            if not (is_too_old or (avoids_libuv and fault.cause == "libuv-unavailable")):
                yield fault


def _source_findings(faults: list[SourceFault], python: Interpreter) -> Iterator[Finding]:
    ordered = sorted(faults, key=lambda fault: (fault.cause, fault.source.name, fault.node.lineno))
    for (cause, path), group in groupby(ordered, lambda fault: (fault.cause, fault.source.path)):
        alike, more, certain = list(group), "", True
        if since := machine_error(cause).since:
            if version := python.versions.get(since[0]):
                more = Message("Yours is {version}.", version=version)
            else:
                more, certain = Message("Your {package}'s version is not known.", package=since[0]), False
        finding = _finding(cause, more=more, certain=certain, raises=alike[0].raises)
        yield replace(finding, file=words.shown(path), lines=tuple(dict.fromkeys(fault.node.lineno for fault in alike)))


def _locale_faults(environment: Environment) -> Iterator[SourceFault]:
    """Lists and configs that are opened without an encoding, where that is not UTF-8."""
    encoding = environment.python.encoding if environment.here else None
    if codecs.lookup(encoding).name == "utf-8" if encoding else environment.platform != "windows":
        return
    for source in environment.scripts.sources:
        for call in calls(source.tree, "open"):
            subject = ast.unparse(call.args[0]) if call.args else ""
            if _reads_in_locale(call) and _OPENS_DATA.search(subject) and _may_be_misread(environment, subject):
                yield SourceFault("locale-encoding", source, call, [add_argument(source, call, 'encoding="utf-8"')])


def _reads_in_locale(call: ast.Call) -> bool:
    mode = argument(call, "mode", 1)
    reads_text = mode is None or constant(mode) in ("r", "rt")
    return ast.unparse(call.func) == "open" and reads_text and not argument(call, "encoding", 3)


def _may_be_misread(environment: Environment, subject: str) -> bool:
    """Configs are nearly always ASCII, so one counts only if it is known not to be."""
    dataset = environment.dataset
    if "config" in subject.lower():
        return dataset is not None and dataset.config is not None and not dataset.config.text.isascii()
    return dataset is None or bool(dataset.scan.rows["raw"].str.contains(r"[^\x00-\x7f]").any())


def _loader_workers(source: PythonFile) -> list[tuple[ast.expr, int]]:
    values = (argument(call, "num_workers", 5) for call in calls(source.tree, "DataLoader"))
    return [(node, node.value) for node in values if isinstance(node, ast.Constant) and type(node.value) is int]


def _worker_faults(environment: Environment) -> Iterator[SourceFault]:
    memory = machine.memory_bytes() if environment.here else None
    for source in environment.scripts.sources if memory else ():
        loaders = _loader_workers(source)
        room = int((memory or 0) * 0.75 / _WORKER_BYTES[environment.platform] / environment.gpus)
        if sum(count for _, count in loaders) > max(room, 2 * len(loaders)):
            each = max(room // len(loaders), 1)
            for node in (node for node, count in loaders if count > each):
                yield SourceFault("too-many-workers", source, node, [substitute(source, node, str(each))])


def _python_findings(environment: Environment) -> Iterator[Finding]:
    python = environment.python
    path, version = python.path, python.versions.get("torch")
    if python.missing:
        packages = words.some(python.missing, 12)
        lacks = Message("{path} lacks packages that the checkout imports: {packages}.", path=path, packages=packages)
        yield _finding("missing-package", lacks)
    if not environment.here:
        return
    if python.torch_error and "torch" not in python.missing:
        error = words.shortened(python.torch_error, 200)
        yield _finding("no-cuda", Message("torch does not load in {path}: {error}.", path=path, error=error))
    elif python.gpus == []:
        needed = environment.scripts.contains(b"assert torch.cuda.is_available()", b"set_device(")
        message = Message("torch {version} sees no CUDA GPU.", version=version)
        yield _finding("no-cuda", message, certain=needed, raises="AssertionError" if needed else None)
    elif python.gpus and len(python.gpus) < environment.gpus:
        message = Message(
            "You plan for {gpus} GPUs, but torch sees {count}. Buckets and steps will differ from a scan with --gpus"
            " {gpus}.",
            gpus=environment.gpus,
            count=len(python.gpus),
        )
        yield _finding("too-few-gpus", message)
    if cards := words.some(python.unsupported_gpus()):
        message = Message("torch {version} was built without code for {cards}.", cards=cards, version=version)
        yield _finding("gpu-unsupported", message)
    if any("ZLUDA" in name.upper() for name in python.gpus or ()):
        limits = "The GPU runs through ZLUDA, which lacks NCCL, and whose cuFFT (torch.stft) and cuDNN often fail."
        yield _finding("zluda-limits", limits)


def _installation_findings(python: Interpreter) -> Iterator[Finding]:
    folders = map(Path, python.folders)
    for item in (item for folder in folders for trainer in TRAINERS.values() for item in trainer.foresee(folder)):
        cause = next(known for known in known_errors() if re.search(known.pattern, item.error) and not known.within)
        raises = item.error.partition(":")[0]
        then = "The trainer stops with {exception}." if item.is_sure else "The trainer would stop with {exception}."
        message = sentences(cause.summary, Message(then, exception=raises))
        finding = Finding(cause.id, "crash", "error", None, None, (), raises, message, cause.advice)
        yield finding if item.is_sure else replace(finding, effect="advice", severity="note")


def _tool_findings(environment: Environment) -> Iterator[Finding]:
    if not environment.here:
        return
    scripts, dataset = environment.scripts, environment.dataset
    if "phonemizer" in scripts.packages and not machine.has_espeak():
        top_level = (node for source in scripts.sources for node in source.tree.body if isinstance(node, ast.Assign))
        if any(any(calls(node, "EspeakBackend")) for node in top_level):
            yield _finding("espeak-missing")
        elif not (dataset and dataset.config and dataset.config.get("data.cleaned_text")):
            unless = "It is needed unless the text is already cleaned."
            yield _finding("espeak-missing", more=unless, certain=dataset is not None)
    if "ffmpeg" in scripts.packages and not machine.has_ffmpeg(environment.root, environment.python.path):
        yield _finding("ffmpeg-missing")


def _alignment_findings(environment: Environment) -> Iterator[Finding]:
    folders = (environment.root / _ALIGNMENT, *(source.path.parent for source in environment.scripts.sources))
    for folder in dict.fromkeys(folder for folder in folders if folder.name == _ALIGNMENT):
        if (folder / "core.pyx").is_file() and not _is_built(folder, environment):
            yield replace(_finding("alignment-unbuilt"), file=words.shown(folder))


def _is_built(folder: Path, environment: Environment) -> bool:
    """The stock package imports the module from a folder of its own name inside itself."""
    package = folder / "__init__.py"
    text = package.read_bytes() if package.is_file() else b""
    home = folder / "monotonic_align" if b".monotonic_align.core" in text else folder
    built = [path.name.removeprefix("core") for path in home.glob("core.*")]
    if environment.here and environment.python.suffixes:
        return any(suffix in (*environment.python.suffixes, ".py") for suffix in built)
    return any(suffix.endswith((".py", ".pyd" if environment.platform == "windows" else ".so")) for suffix in built)


def _data_findings(environment: Environment) -> Iterator[Finding]:
    if environment.dataset is None:
        return
    rows, caches = environment.dataset.scan.rows, environment.dataset.setup.needs.caches
    longest = pl.col("audio").str.len_chars() + max((len(suffix) - 4 for suffix in caches.suffixes), default=0)
    if environment.platform == "windows" and not machine.allows_long_paths():
        for (split,), long in rows.filter(longest > _WINDOWS_PATH_LIMIT).partition_by("split", as_dict=True).items():
            more = Message("That holds for {rows}, with this folder's path.", rows=words.count(long.height, "row"))
            finding = _finding("path-too-long", more=more, certain=environment.here)
            yield replace(finding, file=words.shown(environment.dataset.scan.files[split]), lines=tuple(long["line"]))
    if environment.here and caches.bins:
        has_no_cache = pl.col("cache_state").ne_missing("ok") if "cache_state" in rows.columns else True
        yield from _cache_findings(rows.filter(USED & ON_DISK & has_no_cache), caches.bins)


def _cache_findings(rows: pl.DataFrame, bins: int) -> Iterator[Finding]:
    by_folder = rows.group_by(folder=pl.col("audio").str.replace(r"/[^/]*$", ""))
    folders = by_folder.agg(pl.col("spec_frames").sum() * bins * 4).sort("folder").rows()
    if closed := [words.shown(folder) for folder, _ in folders if not os.access(folder, os.W_OK)]:
        yield _finding("cache-permission", more=Message("Closed: {folders}.", folders=words.some(closed, 3)))
    by_disk: dict[int, tuple[str, int]] = {}
    for folder, size in folders:
        first, total = by_disk.get(os.stat(folder).st_dev, (folder, 0))
        by_disk[os.stat(folder).st_dev] = (first, total + size)
    for folder, size in by_disk.values():
        if size > (free := shutil.disk_usage(folder).free):
            message = Message(
                "Spectrogram caches will take {size}, but the disk of {folder} has {free} free.",
                size=words.size(size),
                folder=words.shown(folder),
                free=words.size(free),
            )
            yield _finding("cache-room", message)


def _list_gaps(environment: Environment) -> Iterator[str]:
    if not environment.scripts.sources:
        yield Message(
            "The checkout, as {root} has no training script. Name it with --root", root=words.shown(environment.root)
        )
    yield from environment.scripts.unparsed
    if environment.python.path is None:
        yield "Library versions, packages and GPUs. Name the trainer's Python with --python"
    if environment.here and (seconds := environment.python.timed_out_after):
        yield Message(
            "Whether torch loads and sees a GPU is not known, as it did not answer within {seconds:g} s. Its first"
            " start can be slow, so try again",
            seconds=seconds,
        )
    if not environment.here:
        yield Message(
            "GPUs, memory, disk and programs, as training is on another machine ({platform})",
            platform=environment.platform,
        )
    if environment.dataset is None:
        yield "Path lengths, and room for spectrogram caches. Give --config"
