"""`datacheck try`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tts_datacheck.cli import common, last_scan
from tts_datacheck.cli.progress import terminal_workspace
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.workspace import absolute

if TYPE_CHECKING:
    from tts_datacheck.trial.invocation import Invocation
    from tts_datacheck.trial.result import Trial

_WARNING = (
    "This runs the trainer's own code, up to its first batch. Its writes are held back, but it is no sandbox: try only"
    " code that you would train with."
)


@click.command(
    "try",
    short_help="Run the trainer's own loader over every row.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
@click.option("--python", metavar="EXE", help="The Python that runs the trainer.  [default: found, and shown first]")
@common.root_option
@common.config_option
@common.gpus_option
@common.platform_option
@click.option("--limit", type=int, metavar="N", help="Load only about N rows of each list.")
@click.option(
    "--patience", type=float, default=60, metavar="SECONDS", show_default=True, help="For one row to be loaded."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before running what was worked out.")
@click.option("--audio/--no-audio", default=True, help="--no-audio makes a report that is safe to share.")
@common.out_option
@common.strict_option
@common.json_option
def try_(**flags: Any) -> int:
    """Start COMMAND in the trainer's own Python, load every row through its DataLoaders, and stop before training.

    \b
    datacheck try --python venv/bin/python -- train.py -c config.json -m voice

    Without COMMAND, it is worked out from --config or the last scan. This runs the trainer's code. Its writes are held
    back, and it needs no GPU, but it is no sandbox.
    """
    from tts_datacheck.api import explained, run_try

    flags |= {"export": None, "ignore": ()}
    options, out = common.scan_options(flags), flags["out"]
    with explained():
        invocation = _invocation(options, flags)
    result = run_try(invocation, options, terminal_workspace())
    report = common.write_results(result.scan, result.scan, options, flags)
    with explained():
        _remember(result, options, out)
    if flags["as_json"]:
        common.print_json(result.to_json())
    else:
        from tts_datacheck.report.screen import Screen
        from tts_datacheck.trial.terminal import show_trial

        show_trial(Screen(), result, out, report)
    return common.exit_code(result.findings, flags["strict"])


def _invocation(options: ScanOptions, flags: dict[str, Any]) -> "Invocation":
    from tts_datacheck.trial import command as commands
    from tts_datacheck.trial.invocation import Invocation, found_python, named_python, split_python

    leading, given = split_python(flags["command"])
    python, command, root = flags["python"] or leading, given, absolute(options.root or ".")
    if not given:
        if not options.config and (flags["out"] / last_scan.NAME).exists():
            options = last_scan.recall(options, flags["out"])
        elif not options.config:
            options = replace(options, target=commands.only_experiment(root, flags["out"]))
        command, root = commands.usual_command(options)
    invocation = Invocation(
        python=named_python(python, root) if python else found_python(root),
        command=command,
        root=root,
        gpus=options.gpus or 1,
        limit=flags["limit"],
        patience=flags["patience"],
    )
    if python and given:
        common.warn(_WARNING)
    else:
        _confirm(invocation, flags["yes"])
    return invocation


def _confirm(invocation: "Invocation", is_agreed: bool) -> None:
    common.warn(
        _WARNING,
        f"Python:  {invocation.python}",
        f"Command: {words.command(invocation.command)}",
        f"Folder:  {invocation.root}",
    )
    try:
        is_agreed = is_agreed or click.confirm("Run it?", err=True)
    except click.Abort:  # there is nobody to ask
        click.echo(err=True)
    if not is_agreed:
        raise DatacheckError("Nothing was run. Give the right --python and command, or add --yes to accept these.")


def _remember(result: "Trial", options: ScanOptions, out: Path) -> None:
    """So that a bare `fix` repairs these lists. A scan of the same list knew more, and is left as it is."""
    from tts_datacheck.core.results import TRAIN, VALIDATION
    from tts_datacheck.trial.command import as_scanned, lists_of

    files, root = result.scan.files, result.scan.root
    if TRAIN not in files:
        return
    if (out / last_scan.NAME).exists() and files[TRAIN] in lists_of(last_scan.recall(ScanOptions(), out)):
        return
    tried = replace(options, target=files[TRAIN], val=files.get(VALIDATION), root=root)
    last_scan.remember(as_scanned(tried, result.configs), root, out)
