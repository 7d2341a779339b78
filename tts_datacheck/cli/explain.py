"""`datacheck explain`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tts_datacheck.cli import common
from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions

if TYPE_CHECKING:
    from tts_datacheck.diagnose.explain import Cause


@click.command(short_help="Find the cause of a failed run in its log.")
@click.argument("log", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@common.config_option
@common.root_option
@click.option("--trainer", metavar="NAME", help="With --config: the trainer, if it is not detected.")
@common.gpus_option
@common.json_option
def explain(log: Path, as_json: bool, **flags: Any) -> int:
    """Find the real error in LOG, or in standard input if that is -, and give its cause and cure.

    With --config, a scan confirms the cause and names the rows.
    """
    from tts_datacheck.api import run_scan
    from tts_datacheck.core.results import SCHEMA_VERSION
    from tts_datacheck.diagnose import explain as diagnosis
    from tts_datacheck.diagnose.logs import decode_log

    text = decode_log(_read(log))
    causes = diagnosis.explain(text)
    if flags["config"]:
        causes = diagnosis.confirmed(causes, text, run_scan(ScanOptions.of({**flags, "progress": True})))
        given = [part for name, value in flags.items() if value for part in (f"--{name}", value)]
        causes = [
            replace(
                cause, command=cause.command and cause.command.replace("--config YOUR_CONFIG", words.command(given))
            )
            for cause in causes
        ]
    unknown = diagnosis.last_error(text)
    if any(cause.error == unknown for cause in causes):  # the scan explained it
        unknown = None
    if as_json:
        listed = [cause.to_json() for cause in causes]
        common.print_json({"schema": SCHEMA_VERSION, "causes": listed, "not_recognised": unknown})
    else:
        _show(causes, unknown)
    return 0 if causes else 1


def _read(log: Path) -> bytes:
    if str(log) != "-":
        return storage.read_bytes(log, "log", limits.LOG_BYTES)
    data = sys.stdin.buffer.read(limits.LOG_BYTES + 1)
    if len(data) > limits.LOG_BYTES:
        raise DatacheckError(
            f"The log is over the limit of {limits.LOG_BYTES // limits.MIB} MiB. Give only its last part."
        )
    return data


def _show(causes: "list[Cause]", last_error: str | None) -> None:
    from tts_datacheck.report.screen import Screen

    screen = Screen()
    if not causes:
        screen.line(("Not recognised.", "bold"))
        screen.paragraph(
            f"The last error in the log is: {last_error}"
            if last_error
            else "The log holds no Python error. Is it the whole output?"
        )
        screen.paragraph("`datacheck scan` checks the data, and `datacheck doctor` the machine.")
    for index, cause in enumerate(causes):
        same_error = index > 0 and cause.error == causes[index - 1].error
        if index:
            screen.line()
        if not same_error:
            screen.paragraph(cause.error or "", "In the log: ", "dim")
        label = "Cause" if cause.certain else "Or" if same_error else "Likely cause"
        kind = f"{cause.kind}, confirmed by a scan" if cause.findings else cause.kind
        screen.line((f"{label}: {cause.id}", "bold"), (f" ({kind})", "dim"))
        screen.paragraph(cause.summary, "  ")
        screen.paragraph(cause.advice, "  > ", "cyan")
        if cause.command and not (same_error and cause.command == causes[index - 1].command):
            screen.line("  Next: ", (cause.command, "bold cyan"))
    if causes and last_error:
        screen.line()
        screen.paragraph(last_error, "Not recognised: ", "bold")
