"""What each command does in a terminal. Each imports its own part of the engine, and no other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts_datacheck import api
from tts_datacheck.api import explained
from tts_datacheck.api.run import run_fix, run_prepare, run_scan, run_try, scanning
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ReportOptions, ScanOptions
from tts_datacheck.core.results import SCHEMA_VERSION, Finding, Fix, Scan
from tts_datacheck.core.workspace import Workspace, absolute
from tts_datacheck.measure.runner import Prober
from tts_datacheck.report import export, repairs
from tts_datacheck.report.screen import Screen, warn

if TYPE_CHECKING:
    from tts_datacheck.trial.invocation import Invocation as Invocation

_DOCTORS_PATCH = "doctor.patch"


@dataclass(frozen=True)
class Answer:
    to_json: Callable[[], dict[str, Any]]
    show: Callable[[Screen], None]
    exit_code: int = 0

    def document(self, out: Path | None) -> dict[str, Any]:
        flags = repairs.out_flags(out) if out else ""
        return _advising(self.to_json(), flags) if flags else self.to_json()

    def print(self, is_verbose: bool) -> None:
        self.show(Screen(is_verbose))


@dataclass(frozen=True)
class Request:
    """It checks at once what would otherwise fail only after the work is done."""

    options: ScanOptions
    repair: FixOptions
    report: ReportOptions
    workspace: Workspace

    def __post_init__(self) -> None:
        if self.report.export:
            export.check_destination(self.report.export)
        if self.options.out and any(path.exists() and not path.is_dir() for path in (self.out, *self.out.parents)):
            raise DatacheckError("--out {out} is a file, or lies inside one. Name a folder.", out=words.shown(self.out))

    @property
    def out(self) -> Path:
        return self.options.out or DEFAULT_OUT

    def write_report(self, result: Scan | Fix, scan: Scan, running: Prober | None = None) -> Path:
        """And the export. Returns the report's path. The workers of a `running` prober have the decoders loaded."""
        from tts_datacheck.report.page import write_report

        with explained(), Prober(replace(self.options, scheduler=None), self.workspace) as local:
            if self.report.export:
                export.export(scan, self.report.export)
            prober = running if running and not self.options.scheduler else local
            return write_report(result, self.out, None if self.options.quick else prober, self.report.audio)

    def exit_code(self, findings: Iterable[Finding]) -> int:
        failing = ("error", "warning") if self.report.strict else ("error",)
        return int(any(item.severity in failing for item in findings))


def scan(request: Request) -> Answer:
    with scanning(request.options, request.workspace) as (result, prober):
        return _tell_scan(result, request, prober)


def _tell_scan(result: Scan, request: Request, prober: Prober) -> Answer:
    from tts_datacheck.diagnose.source_faults import mention
    from tts_datacheck.project import looking
    from tts_datacheck.project.journal import unfinished
    from tts_datacheck.report.terminal import show_scan

    report = None
    result = replace(result, remarks=(*result.remarks, *mention(result.root, request.options.platform)))
    try:
        with explained():
            if warning := unfinished(request.out):
                warn(warning)
            if project := looking.remember_scan(result, request.options, absolute(request.out)):
                result = looking.with_review(result, project)
        report = request.write_report(result, result, prober)
    except DatacheckError as error:
        if request.out != DEFAULT_OUT or request.report.export:
            raise
        warn(sentences("No report was written.", error.message))  # the verdict is still worth having
    show = partial(show_scan, scan=result, out=request.out, report=report)
    return Answer(result.to_json, show, request.exit_code(result.findings))


def fix(request: Request) -> Answer:
    return _tell_repair(run_fix(request.options, request.repair, request.workspace), request)


def prepare(request: Request) -> Answer:
    return _tell_repair(run_prepare(request.options, request.repair, request.workspace), request)


def _tell_repair(result: Fix, request: Request) -> Answer:
    from tts_datacheck.recordings.result import Prepared
    from tts_datacheck.report.terminal_fix import show_fix, show_prepared

    if isinstance(result, Prepared):
        report = request.write_report(result.for_review(), result.after)
        code = 1 if result.failed_conversions or not result.clips else request.exit_code(result.after.findings)
        return Answer(result.to_json, partial(show_prepared, result=result, out=request.out, report=report), code)
    try:
        report = request.write_report(result, result.after)
    except BaseException:
        if result.applied:
            undo = words.command(["datacheck", "undo", "--out", words.shown(request.out)])
            warn(
                Message("The repair is in place, but has no report. `{command}` restores the originals.", command=undo)
            )
        raise
    code = 1 if result.failed_conversions else request.exit_code(result.after.findings)
    return Answer(result.to_json, partial(show_fix, fix=result, out=request.out, report=report), code)


def undo(request: Request, folder: Path | None) -> Answer:
    from tts_datacheck.report.terminal_fix import show_undone

    paths = api.undo(request.out, folder=folder)
    return Answer(partial(_document, restored=list(map(words.shown, paths))), partial(show_undone, paths=paths))


def explain(request: Request, log: bytes) -> Answer:
    from tts_datacheck.diagnose import explain, logs
    from tts_datacheck.report.diagnosis import show_causes

    text, options = logs.decode_log(log), request.options
    causes = explain.explain(text)
    if options.config:
        causes = explain.confirm(causes, text, run_scan(options, request.workspace))
        causes = [replace(cause, dataset=tuple(options.as_flags())) for cause in causes]
    unknown = explain.last_error(text)
    if any(cause.error == unknown for cause in causes):  # the scan explained it
        unknown = None
    to_json = partial(_document, causes=[cause.to_json() for cause in causes], not_recognised=unknown)
    return Answer(to_json, partial(show_causes, causes=causes, last_error=unknown), 0 if causes else 1)


def doctor(request: Request, python: str | None) -> Answer:
    from tts_datacheck.diagnose.doctor import examine
    from tts_datacheck.report.diagnosis import show_diagnosis
    from tts_datacheck.scanning import pipeline

    options = replace(request.options, quick=True, out=None)
    with explained(), Prober(options) as prober:
        dataset = pipeline.scan(options, prober) if options.config else None
        root = absolute(options.root or (dataset.scan.root if dataset else "."))
        found = examine(root, python, options.platform, options.gpus or 1, dataset)
        patch = request.out / _DOCTORS_PATCH if found.patch else None
        if patch:
            storage.write_bytes(patch, found.patch)
    document = _document(
        findings=[finding.to_json() for finding in found.findings],
        patch=words.shown(patch) if patch else None,
        not_checked=found.not_checked,
        versions=found.versions,
    )
    show = partial(show_diagnosis, diagnosis=found, root=root, patch=patch)
    return Answer(lambda: document, show, request.exit_code(found.findings))


def try_(
    request: Request, typed: Sequence[str], python: str | None, limit: int | None, patience: float,
    agree: "Callable[[Invocation], None]",
) -> Answer:  # fmt: skip
    """`agree` raises if the user does not want that to be run."""
    from tts_datacheck.report.terminal import show_trial
    from tts_datacheck.trial import command

    with explained():
        invocation = replace(
            command.work_out(request.options, request.out, typed, python), limit=limit, patience=patience
        )
        agree(invocation)
    result = run_try(invocation, request.options, request.workspace)
    report = request.write_report(result.scan, result.scan)
    with explained():
        command.remember_lists(result, request.options, request.out)
    show = partial(show_trial, result=result, out=request.out, report=report)
    return Answer(result.to_json, show, request.exit_code(result.findings))


def rules(name: str | None) -> Answer:
    from tts_datacheck.report import catalogue
    from tts_datacheck.rules import require_known

    require_known([name] if name else [])
    entries = [entry for entry in catalogue.entries() if name in (None, entry.name)]
    show = partial(catalogue.show, entry=entries[0]) if name else partial(catalogue.show_all, entries=entries)
    return Answer(partial(_document, rules=list(map(vars, entries))), show)


def rules_as_markdown() -> str:
    from tts_datacheck.report import catalogue

    return catalogue.markdown()


def _document(**values: object) -> dict[str, Any]:
    return {"schema": SCHEMA_VERSION, **values}


def _advising(value: Any, flags: str, key: str = "") -> Any:
    """A document whose advice has the `flags` of --out. Its other texts may be the user's."""
    if isinstance(value, dict):
        return {name: _advising(item, flags, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_advising(item, flags, key) for item in value]
    return words.with_out(value, flags) if isinstance(value, str) and key in ("advice", "todo", "remarks") else value
