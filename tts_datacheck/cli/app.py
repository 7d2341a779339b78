"""`datacheck app`."""

from pathlib import Path

import click

from tts_datacheck.cli import common
from tts_datacheck.core import words


@click.command(short_help="Do it all in a page in your browser.")
@click.argument("folder", required=False, type=common.PATH)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The port.  [default: a free one]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--shortcut", is_flag=True, help="Put a launcher on the desktop, and stop.")
def app(folder: Path | None, port: int, no_browser: bool, shortcut: bool) -> int:
    """Check, review and repair a dataset in a page that only this machine can open.

    It starts in FOLDER, or asks for one. It runs until you press Quit there, or Ctrl-C here.
    """
    from tts_datacheck.api import explained
    from tts_datacheck.app.places import typed_path
    from tts_datacheck.app.server import serve
    from tts_datacheck.app.shortcut import make_shortcut

    folder = folder and typed_path(str(folder))
    if shortcut:
        with explained():
            click.echo(words.printable(f"Double-click {make_shortcut(folder)[0]} to open datacheck."))
    else:
        serve(folder, port, not no_browser, _announce)
    return 0


def _announce(address: str) -> None:
    click.echo(address)
    click.echo("datacheck is at this address. Keep this window open while you work; Ctrl-C stops it.", err=True)
