"""`datacheck undo`."""

from pathlib import Path

import click

from tts_datacheck.cli import common
from tts_datacheck.core import words


@click.command(short_help="Restore what the last fix --apply changed.")
@click.argument("folder", required=False, type=common.PATH)
@common.out_option
@common.json_option
def undo(folder: Path | None, out: Path, as_json: bool) -> int:
    """Restore every file that the last `fix --apply` changed. Run it again for the one before.

    FOLDER is that of the set, and is needed only if datacheck cannot find its backups.
    """
    from tts_datacheck import api
    from tts_datacheck.core.results import SCHEMA_VERSION

    restored = [words.shown(path) for path in api.undo(out, folder=folder)]
    if as_json:
        common.print_json({"schema": SCHEMA_VERSION, "restored": restored})
    else:
        click.echo(
            words.printable(
                f"Restored {words.count(len(restored), 'file')}{': ' if restored else ''}{words.some(restored)}."
            )
        )
    return 0
