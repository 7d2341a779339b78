"""The commands' arguments and help. The engine is imported inside each, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Any

import click

from tts_datacheck import api
from tts_datacheck.api import DatacheckError, Message, limits, localised, storage, words
from tts_datacheck.cli.help import Command
from tts_datacheck.cli.options import PATH, request, tell, with_options

_OF_REPORT = tuple(api.ReportOptions.declared())
# They work as in `fix`, but a first set has no use for them.
_SELDOM_PREPARED_WITH = ("script", "val", "boundaries", "scheduler", "pitch", "export", "platform")


@click.command(
    cls=Command,
    short_help="Say what the trainer will do with a dataset.",
    epilog="datacheck scan train.txt --config voice.json\ndatacheck scan metadata.csv --trainer piper --listen",
)
@click.argument("target", required=False, type=PATH)
@with_options(*api.SCAN_OPTIONS, *_OF_REPORT)
def scan(**flags: Any) -> int:
    """Say what the trainer will do with TARGET: a list, an experiment folder or a plain corpus.

    Without TARGET, the config names the data. Your files are only read.
    """
    from tts_datacheck.api import commands

    return tell(commands.scan(request(flags)), flags)


@click.command(
    cls=Command,
    short_help="Write a repaired dataset, and scan it.",
    epilog="datacheck fix --rebucket --clean\ndatacheck fix metadata.csv --to gpt-sovits --best 30",
)
@click.argument("targets", metavar="[TARGET]...", nargs=-1, type=PATH)
@with_options(*api.FIX_OPTIONS, *_OF_REPORT)
def fix(targets: tuple[Path, ...], **flags: Any) -> int:
    """Write a repaired copy of the lists and config to --out, and scan it. Rows are saved where they can be.

    With neither TARGET nor --config, it carries on from the last scan or repair, and adds these options to that
    one's. Several targets are merged. Your files change only with --apply.
    """
    from tts_datacheck.api import commands

    flags |= {"target": next(iter(targets), None), "merge": (*targets[1:], *flags["merge"])}
    return tell(commands.fix(request(flags)), flags)


@click.command(
    cls=Command,
    short_help="Cut long recordings into a set that trains.",
    epilog="datacheck prepare recordings --trainer piper --language en",
)
@click.argument("target", metavar="RECORDINGS", type=PATH)
@with_options(*api.PREPARE_OPTIONS, *_OF_REPORT, hidden=_SELDOM_PREPARED_WITH)
def prepare(**flags: Any) -> int:
    """Cut RECORDINGS at their pauses, write the clips as the input of --trainer, and scan that.

    RECORDINGS is a file of audio or video, or a folder of them with a subfolder for each speaker. A .txt, .docx, .srt
    or .vtt named as a recording is its script; without one, the texts are drafts. Your own files are not
    changed.
    """
    from tts_datacheck.api import commands

    return tell(commands.prepare(request(flags)), flags)


@click.command(cls=Command, short_help="Restore what the last fix --apply changed.", epilog="datacheck undo")
@click.argument("folder", required=False, type=PATH)
@with_options("out")
def undo(folder: Path | None, **flags: Any) -> int:
    """Restore every file that the last `fix --apply` changed. Run it again for the one before.

    FOLDER is that of the set, and is needed only if datacheck cannot find its backups.
    """
    from tts_datacheck.api import commands

    return tell(commands.undo(request(flags), folder), flags)


@click.command(
    cls=Command,
    short_help="Find the cause of a failed run in its log.",
    epilog="datacheck explain train.log --config configs/voice.json",
)
@click.argument("log", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@with_options("config", "root", "trainer", "gpus")
def explain(log: Path, **flags: Any) -> int:
    """Find the real error in LOG, or in standard input if that is -, and give its cause and cure.

    With --config, a scan confirms the cause and names the rows.
    """
    from tts_datacheck.api import commands

    return tell(commands.explain(request(flags), _read_log(log)), flags)


def _read_log(log: Path) -> bytes:
    if str(log) != "-":
        return storage.read_bytes(log, "log", limits.LOG_BYTES)
    data = sys.stdin.buffer.read(limits.LOG_BYTES + 1)
    if len(data) > limits.LOG_BYTES:
        limit = limits.LOG_BYTES // limits.MIB
        raise DatacheckError("The log is over the limit of {limit} MiB. Give only its last part.", limit=limit)
    return data


@click.command(
    cls=Command,
    short_help="Check a trainer's checkout against this machine.",
    epilog="datacheck doctor --root vits --python vits/venv/bin/python",
)
@click.option("--python", metavar="EXE", help="The Python that runs the trainer.")
@with_options("root", "platform", "gpus", "config", "out", "strict")
def doctor(python: str | None, **flags: Any) -> int:
    """Check the checkout against the machine and the trainer's own Python. Cures are written to --out as a patch.

    With --config, it checks path lengths and room for spectrogram caches too.
    """
    from tts_datacheck.api import commands

    return tell(commands.doctor(request(flags), python), flags)


@click.command(cls=Command, short_help="List the rules, or explain one.", epilog="datacheck rules missing-audio")
@click.argument("rule", required=False)
@click.option("--markdown", is_flag=True, hidden=True, help="Print docs/rules.md.")
@with_options()
def rules(rule: str | None, markdown: bool, **flags: Any) -> int:
    """List the rules, or explain RULE: what it means, what each trainer does, and what `fix` does."""
    from tts_datacheck.api import commands

    if markdown:
        click.echo(commands.rules_as_markdown(), nl=False)
        return 0
    return tell(commands.rules(rule), flags)


@click.command(cls=Command, short_help="Do it all in a page in your browser.", epilog="datacheck app my_dataset")
@click.argument("folder", required=False, type=PATH)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The port.", show_default="a free one"
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--shortcut", is_flag=True, help="Put a launcher on the desktop, and stop.")
def app(folder: Path | None, port: int, no_browser: bool, shortcut: bool) -> int:
    """Check, review and repair a dataset in a page that only this machine can open.

    It starts in FOLDER, or asks for one. It runs until you press Quit there, or Ctrl-C here.
    """
    from tts_datacheck.app.places import typed_path
    from tts_datacheck.app.server import serve
    from tts_datacheck.app.shortcut import make_shortcut

    folder = folder and typed_path(str(folder))
    if shortcut:
        with api.explained():
            click.echo(
                words.printable(
                    localised(Message("Double-click {path} to open datacheck.", path=make_shortcut(folder)[0]))
                )
            )
    else:
        serve(folder, port, not no_browser, _announce)
    return 0


def _announce(address: str) -> None:
    click.echo(address)
    click.echo(
        localised("datacheck is at this address. Keep this window open while you work; Ctrl-C stops it."), err=True
    )
