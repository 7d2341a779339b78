"""The command line."""

import contextlib
import gc
import io
import os
import sys

import click

from tts_datacheck.api import DatacheckError, __version__, describe_failure, translation, warn
from tts_datacheck.cli.commands import app, doctor, explain, fix, prepare, rules, scan, undo
from tts_datacheck.cli.help import Group, describe_misuse
from tts_datacheck.cli.try_ import try_

COULD_NOT_RUN, INTERRUPTED = 2, 130


@click.group(
    cls=Group,
    epilog="datacheck app\ndatacheck scan filelists/train.txt --config configs/config.json",
    no_args_is_help=False,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="datacheck")
@click.pass_context
def datacheck(context: click.Context) -> None:
    """Say what a speech or singing-voice trainer will do with your dataset, and repair it."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
        context.exit(COULD_NOT_RUN)


for _command in (app, scan, fix, prepare, undo, explain, doctor, rules, try_):
    datacheck.add_command(_command)


def run() -> int:
    """The program. It ends soon, and its objects are few or live to the end, so collecting them only costs time."""
    gc.set_threshold(100_000)
    # Polars' allocator would hold freed frames for seconds, which adds a tenth to a large list's peak.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0")
    if not os.environ.get("DATACHECK_DEBUG"):
        _mute_native_libraries()
    code = main()
    gc.freeze()
    return code


def _mute_native_libraries() -> None:
    """The MP3 decoder prints lines of its own for every broken file. Python's messages take a copy of the stream."""
    with contextlib.suppress(OSError, AttributeError), open(os.devnull, "wb") as nowhere:
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding)
        os.dup2(nowhere.fileno(), 2)


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit code. Whatever goes wrong, the user gets one message and no traceback."""
    # Workers already fill the cores, and a pool of BLAS threads only costs start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            _suit_to_paths(stream, " ".join(sys.argv[1:] if arguments is None else arguments))
    try:
        return int(datacheck.main(arguments, "datacheck", standalone_mode=False, windows_expand_args=False) or 0)
    except click.UsageError as error:
        warn(describe_misuse(error))
        return COULD_NOT_RUN
    except (click.Abort, KeyboardInterrupt):
        warn("Stopped. What was measured is kept, so the next run carries on from here.")
        return INTERRUPTED
    except BaseException as error:  # Polars' panics are not Exceptions
        is_bug = not isinstance(error, DatacheckError | MemoryError)
        if isinstance(error, SystemExit) or (is_bug and os.environ.get("DATACHECK_DEBUG")):
            raise
        warn(*describe_failure(error))
        return COULD_NOT_RUN


def _suit_to_paths(stream: io.TextIOWrapper, arguments: str) -> None:
    """A legacy code page lacks most of users' text. Escapes will do for that, but not in a command to be pasted,
    or for our own words."""
    with contextlib.suppress(OSError):
        arguments += os.getcwd()
    arguments += translation.SAMPLES[translation.language()]
    can_spell = arguments.encode(stream.encoding, "replace").decode(stream.encoding) == arguments
    stream.reconfigure(encoding=None if can_spell else "utf-8", errors="backslashreplace")
