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

    paths = api.undo(out, folder=folder)
    if as_json:
        common.print_json({"schema": SCHEMA_VERSION, "restored": list(map(words.shown, paths))})
        return 0
    restored = [words.shown(path) for path in paths if path.exists()]
    click.echo(words.printable(f"Restored {words.count(len(restored), 'file')}: {words.some(restored) or 'none'}."))
    if made := len(paths) - len(restored):
        click.echo(f"Removed {words.count(made, 'file')} that the repair had made.")
    return 0
