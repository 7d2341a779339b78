"""The declared options, as flags."""

import json
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tts_datacheck import api
from tts_datacheck.api import FixOptions, Kind, Option, ReportOptions, ScanOptions
from tts_datacheck.cli.progress import terminal_workspace

if TYPE_CHECKING:
    from tts_datacheck.api.commands import Answer, Request

Command = TypeVar("Command", bound=Callable[..., Any])
# click's own check would refuse an unreadable file in its words, and not in ours.
PATH = click.Path(path_type=Path, readable=False)
_DECLARED = ScanOptions.declared() | FixOptions.declared() | ReportOptions.declared()
_DEFAULTS = vars(ScanOptions(out=api.DEFAULT_OUT)) | vars(FixOptions()) | vars(ReportOptions())


def with_options(*names: str, hidden: Collection[str] = ()) -> Callable[[Command], Command]:
    """And with --json."""

    def add(command: Command) -> Command:
        command = click.option("--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else.")(
            command
        )
        for name in reversed(names):
            option = _DECLARED[name]
            flags = option.flags or (option.flag(name),)
            if _DEFAULTS[name] is True:
                flags = (f"{flags[0]}/--no-{name}",)
            command = click.option(*flags, name, hidden=name in hidden, **_traits(name, option))(command)
        return command

    return add


def _traits(name: str, option: Option) -> dict[str, Any]:
    if option.kind is Kind.SWITCH:
        return {"help": option.help, "is_flag": True, "default": _DEFAULTS[name]}
    metavar = "|".join(option.choices) or option.metavar or "N"
    shown = {"help": option.help, "metavar": metavar, "show_default": option.otherwise or None}
    if option.kind is Kind.PATH:
        return shown | {"type": PATH, "default": _DEFAULTS[name]}
    if option.kind is Kind.PATHS:
        return shown | {"type": PATH, "multiple": True}
    return shown | {"multiple": True, "callback": partial(_read, option)}


def _read(option: Option, context: click.Context, parameter: click.Parameter, typed: tuple[str, ...]) -> object:
    """Settings and rules add up when a flag is repeated. Of any other, the last holds."""
    if option.kind is Kind.SETTINGS:
        return api.parse_settings(typed)
    if option.kind is Kind.NAMES and parameter.name != "columns":
        return option.read(",".join(typed), parameter.opts[0])
    return option.read(typed[-1], parameter.opts[0]) if typed else None


def request(flags: dict[str, Any]) -> "Request":
    from tts_datacheck.api.commands import Request

    return Request(ScanOptions.of(flags), FixOptions.of(flags), ReportOptions.of(flags), terminal_workspace())


def tell(answer: "Answer", flags: dict[str, Any]) -> int:
    """JSON is in ASCII, which survives every code page and pipe."""
    if flags["as_json"]:
        click.echo(json.dumps(answer.document(flags.get("out")), allow_nan=False))
    else:
        answer.print(flags.get("verbose", False))
    return answer.exit_code
