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
from tts_datacheck.diagnose import interpreter, machine
from tts_datacheck.diagnose.interpreter import Interpreter
from tts_datacheck.diagnose.known_errors import machine_error
from tts_datacheck.diagnose.scripts import Scripts, read_scripts
from tts_datacheck.diagnose.source_faults import SourceFault, appended, argument, as_patch, faults_in
from tts_datacheck.scanning.pipeline import Prediction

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
    faults = [
        fault
        for source in scripts.sources
        for fault in faults_in(source, environment.platform)
        if _applies(fault, environment)
    ]
    faults += [*_locale_faults(environment), *_worker_faults(environment)]
    findings = [
        *_source_findings(faults, asked),
        *_python_findings(environment),
        *_tool_findings(environment),
        *_data_findings(environment),
    ]
    findings.sort(key=lambda finding: finding.severity != "error")
    return Diagnosis(tuple(findings), as_patch(faults), tuple(_not_checked(environment)), asked.versions)


def _finding(name: str, raises: str | None, certain: bool = True, message: str = "", more: str = "") -> Finding:
    """The wording is `explain`'s, unless there is something more exact to say."""
    cause = machine_error(name)
    then = Message("The trainer would stop with {exception}.", exception=raises)
    if certain:
        then = Message("The trainer stops with {exception}.", exception=raises)
    advice = sentences(cause.advice, "The patch does that." if cause.patched else "")
    return Finding(
        cause.id,
        "crash" if certain else "advice",
        "error" if certain else "warning",
        None,
        None,
        (),
        raises,
        sentences(message or cause.summary, more, then if raises else ""),
        advice,
    )


def _applies(fault: SourceFault, environment: Environment) -> bool:
    if fault.cause == "libuv-unavailable" and environment.here and os.environ.get("USE_LIBUV") == "0":
        return False
    return fault.since is None or environment.python.has(*fault.since) is not False


def _source_findings(faults: list[SourceFault], python: Interpreter) -> Iterator[Finding]:
    for _, group in groupby(
        sorted(faults, key=lambda fault: (fault.cause, fault.source.name, fault.line)),
        lambda fault: (fault.cause, fault.source.name),
    ):
        first, *others = group
        version = python.versions.get(first.since[0]) if first.since else None
        more = Message("Yours is {version}.", version=version) if version else ""
        if first.since and not version:
            more = Message("Your {package}'s version is not known.", package=first.since[0])
        certain = bool(version or not first.since) and first.cause not in (
            "locale-encoding",
            "too-many-workers",
            "numpy-alias",
        )
        lines = tuple(dict.fromkeys(fault.line for fault in (first, *others)))
        yield replace(
            _finding(first.cause, first.raises, certain, more=more), file=words.shown(first.source.path), lines=lines
        )


def _locale_faults(environment: Environment) -> Iterator[SourceFault]:
    """Lists and configs that are opened without an encoding, where that is not UTF-8."""
    encoding = environment.python.encoding if environment.here else None
    if codecs.lookup(encoding).name == "utf-8" if encoding else environment.platform != "windows":
        return
    for source in environment.scripts.sources:
        for call in calls(source.tree, "open"):
            mode, subject = argument(call, "mode", 1), ast.unparse(call.args[0]) if call.args else ""
            reads_text = mode is None or (isinstance(mode, ast.Constant) and mode.value in ("r", "rt"))
            if (
                isinstance(call.func, ast.Name)
                and call.func.id == "open"
                and reads_text
                and not argument(call, "encoding", 3)
                and _OPENS_DATA.search(subject)
                and _may_be_misread(environment, subject)
            ):
                yield SourceFault(
                    "locale-encoding",
                    "UnicodeDecodeError",
                    source,
                    call.lineno,
                    (appended(source, call, 'encoding="utf-8"'),),
                )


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
                yield SourceFault(
                    "too-many-workers", "OSError", source, node.lineno, ((*source.span(node), str(each)),)
                )


def _python_findings(environment: Environment) -> Iterator[Finding]:
    python = environment.python
    path, version = python.path, python.versions.get("torch")
    if python.missing:
        packages = words.some(python.missing, 12)
        message: str = Message(
            "{path} lacks packages that the checkout imports: {packages}.", path=path, packages=packages
        )
        yield _finding("missing-package", "ModuleNotFoundError", message=message)
    if not environment.here:
        return
    if python.torch_error and "torch" not in python.missing:
        error = words.shortened(python.torch_error, 200)
        yield _finding(
            "no-cuda", None, message=Message("torch does not load in {path}: {error}.", path=path, error=error)
        )
    elif python.gpus == []:
        needed = any(
            b"assert torch.cuda.is_available()" in source.data or b"set_device(" in source.data
            for source in environment.scripts.sources
        )
        message = Message("torch {version} sees no CUDA GPU.", version=version)
        yield _finding("no-cuda", "AssertionError" if needed else None, needed, message)
    elif python.gpus and len(python.gpus) < environment.gpus:
        message = Message(
            "You plan for {gpus} GPUs, but torch sees {count}. Buckets and steps will differ from a scan with --gpus"
            " {gpus}.",
            gpus=environment.gpus,
            count=len(python.gpus),
        )
        yield _finding("too-few-gpus", None, message=message)
    if cards := python.unsupported_gpus():
        message = Message(
            "torch {version} was built without code for {cards}.", cards=words.some(cards), version=version
        )
        yield _finding("gpu-unsupported", "RuntimeError", message=message)
    if any("ZLUDA" in name.upper() for name in python.gpus or ()):
        message = "The GPU runs through ZLUDA, which lacks NCCL, and whose cuFFT (torch.stft) and cuDNN often fail."
        yield _finding("zluda-limits", None, False, message)


def _tool_findings(environment: Environment) -> Iterator[Finding]:
    yield from _alignment_findings(environment)
    if not environment.here:
        return
    if "phonemizer" in environment.scripts.packages and not machine.has_espeak():
        top_level = (
            node for source in environment.scripts.sources for node in source.tree.body if isinstance(node, ast.Assign)
        )
        at_import = any(any(calls(node, "EspeakBackend")) for node in top_level)
        cleaned = (
            environment.dataset and environment.dataset.config and environment.dataset.config.get("data.cleaned_text")
        )
        if at_import or not cleaned:
            yield _finding(
                "espeak-missing",
                "RuntimeError",
                at_import or environment.dataset is not None,
                more="" if at_import else "It is needed unless the text is already cleaned.",
            )
    if "ffmpeg" in environment.scripts.packages and not machine.has_ffmpeg(environment.root, environment.python.path):
        yield _finding("ffmpeg-missing", "FileNotFoundError")


def _alignment_findings(environment: Environment) -> Iterator[Finding]:
    folders = (environment.root / _ALIGNMENT, *(source.path.parent for source in environment.scripts.sources))
    for folder in dict.fromkeys(folder for folder in folders if folder.name == _ALIGNMENT):
        if (folder / "core.pyx").is_file() and not _is_built(folder, environment):
            yield replace(_finding("alignment-unbuilt", "ModuleNotFoundError"), file=words.shown(folder))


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
            finding = _finding(
                "path-too-long",
                "FileNotFoundError",
                environment.here,
                more=Message("That holds for {rows}, with this folder's path.", rows=words.count(long.height, "row")),
            )
            yield replace(finding, file=words.shown(environment.dataset.scan.files[split]), lines=tuple(long["line"]))
    if environment.here and caches.bins:
        uncached = rows.filter(USED & ON_DISK)
        yield from _cache_findings(
            uncached.filter(pl.col("cache_state").ne_missing("ok")) if "cache_state" in rows.columns else uncached,
            caches.bins,
        )


def _cache_findings(rows: pl.DataFrame, bins: int) -> Iterator[Finding]:
    folders = (
        rows.group_by(folder=pl.col("audio").str.replace(r"/[^/]*$", ""))
        .agg(pl.col("spec_frames").sum() * bins * 4)
        .sort("folder")
        .rows()
    )
    if closed := [words.shown(folder) for folder, _ in folders if not os.access(folder, os.W_OK)]:
        yield _finding(
            "cache-permission", "RuntimeError", more=Message("Closed: {folders}.", folders=words.some(closed, 3))
        )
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
            yield _finding("cache-room", "RuntimeError", message=message)


def _not_checked(environment: Environment) -> Iterator[str]:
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
