"""`datacheck try`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tts_datacheck.api import DatacheckError, Message, localised, warn, words
from tts_datacheck.cli.help import Command
from tts_datacheck.cli.options import request, tell, with_options

if TYPE_CHECKING:
    from tts_datacheck.api.commands import Invocation

_WARNING = (
    "This runs the trainer's own code, up to its first batch. Its writes are held back, but it is no sandbox: try only"
    " code that you would train with."
)


@click.command(
    "try",
    cls=Command,
    epilog="datacheck try --python venv/bin/python -- train.py -c config.json -m voice",
    short_help="Run the trainer's own loader over every row.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--python", metavar="EXE", help="The Python that runs the trainer.", show_default="found, and shown first"
)
@click.option("--limit", type=int, metavar="N", help="Load only about N rows of each list.")
@click.option(
    "--patience", type=float, default=60, metavar="SECONDS", show_default="60", help="For one row to be loaded."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before running what was worked out.")
@with_options("root", "config", "gpus", "platform", "audio", "out", "strict", "verbose")
def try_(
    command: tuple[str, ...], python: str | None, limit: int | None, patience: float, yes: bool, **flags: Any
) -> int:
    """Start COMMAND in the trainer's own Python, load every row through its DataLoaders, and stop before training.

    Without COMMAND, it is worked out from --config or the last scan. This runs the trainer's code. Its writes are held
    back, and it needs no GPU, but it is no sandbox.
    """
    from tts_datacheck.api import commands

    return tell(
        commands.try_(request(flags), command, python, limit, patience, partial(_confirm, is_agreed=yes)), flags
    )


def _confirm(invocation: "Invocation", is_agreed: bool) -> None:
    if invocation.is_as_typed:
        warn(_WARNING)
        return
    warn(
        _WARNING,
        Message("Python:  {path}", path=invocation.python),
        Message("Command: {command}", command=words.command(invocation.command)),
        Message("Folder:  {path}", path=invocation.root),
    )
    try:
        is_agreed = is_agreed or click.confirm(localised("Run it?"), err=True)
    except click.Abort:  # there is nobody to ask
        click.echo(err=True)
    if not is_agreed:
        raise DatacheckError("Nothing was run. Give the right --python and command, or add --yes to accept these.")
