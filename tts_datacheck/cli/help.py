"""--help, in groups and in the user's language. A command's docstring describes it, and its epilog has examples."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

import click

from tts_datacheck import api
from tts_datacheck.api import Message, columns, localised, sentences

_GROUPS = {
    "The set and its trainer": "config trainer root val merge language checkpoint python",
    "How you will train": "batch_size gpus sample_rate settings script trainer_version boundaries min_val platform",
    "What to check": "listen model device pitch quick ignore limit patience",
    "Changes to the sound": "clean trim_silence normalize_loudness split_long",
    "Which rows stay": "best drop where dedupe speaker decisions relink unshift resplit seed allow_large_drop",
    "What is written": "to apply dry_run pack rebucket max_frames reset",
    "If it reads the set wrongly": "encoding columns one_speaker speaker_level",
    "The output": "out verbose as_json export audio strict",
    "Speed and resources": "jobs cache scheduler",
}
_OTHERS, _MOST_UNGROUPED, _WIDEST_FLAGS = "Other options", 10, 30


def paragraphs(command: click.Command) -> list[str]:
    return [" ".join(part.split()) for part in inspect.cleandoc(command.help or "").split("\n\n")]


class Command(click.Command):
    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write("\n".join(_lines(self, ctx, formatter.width)))


class Group(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not args[0].startswith("-") and not ctx.resilient_parsing:
            guesses = (
                Message("Did you mean {name}?", name=name) for name in get_close_matches(args[0], self.commands, 1)
            )
            raise click.UsageError(sentences(Message("There is no command {name}.", name=args[0]), *guesses), ctx)
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write("\n".join(_lines(self, ctx, formatter.width)))


def _lines(command: click.Command, context: click.Context, width: int) -> Iterator[str]:
    usage = " ".join((context.command_path, *command.collect_usage_pieces(context)))
    yield localised(Message("Usage: {command}", command=usage))
    for paragraph in paragraphs(command):
        yield from ("", *columns.wrap(localised(paragraph), width))
    if command.epilog:
        yield from ("", localised(Message("Examples:")), *(f"  {line}" for line in command.epilog.splitlines()))
    if isinstance(command, click.Group):
        entries = [(name, item.short_help or "") for name, item in command.commands.items()]
        yield from _section(Message("Commands"), entries, width)
    options = [item for item in command.get_params(context) if isinstance(item, click.Option) and not item.hidden]
    for title, group in _in_groups(options):
        yield from _section(title, [(_flags(item), _describe(item)) for item in group], width)


def _in_groups(options: list[click.Option]) -> Iterator[tuple[str, list[click.Option]]]:
    if len(options) <= _MOST_UNGROUPED:
        yield Message("Options"), options
        return
    left = {item.name: item for item in options}
    for title, names in _GROUPS.items():
        if group := [left.pop(name) for name in names.split() if name in left]:
            yield title, group
    yield _OTHERS, list(left.values())


def _flags(option: click.Option) -> str:
    flags = ", ".join(option.secondary_opts or sorted(option.opts, key=len))
    return flags if option.is_flag else f"{flags} {option.metavar}"


def _describe(option: click.Option) -> str:
    """The trainers are listed by their registry, which is imported only now."""
    if option.name == "trainer":
        return Message("One of {names}.", names=", ".join(api.trainer_names()))
    if {"--help", "--version"} & {*option.opts}:
        return "Show this help." if "--help" in option.opts else "Show the version."
    default = option.show_default
    otherwise = Message("Default: {value}.", value=api.as_message(default)) if isinstance(default, str) else ""
    return sentences(option.help, otherwise)


def _section(title: str, entries: Sequence[tuple[str, str]], width: int) -> Iterable[str]:
    indent = min(max(len(name) for name, _ in entries), _WIDEST_FLAGS) + 4
    yield from ("", localised(Message("{title}:", title=api.as_message(title))))
    for name, text in entries:
        fits = len(name) + 4 <= indent
        yield from () if fits else [f"  {name}"]
        yield from columns.wrap(localised(text), width, (f"  {name}" if fits else "").ljust(indent))


def describe_misuse(error: click.UsageError) -> str:
    """click has its words only in English."""
    command = error.ctx.command_path if error.ctx else "datacheck"
    fault: str = error.message if isinstance(error.message, Message) else Message("{text}", text=error.format_message())
    if isinstance(error, click.NoSuchOption):
        guess = Message("Did you mean {name}?", name=error.possibilities[0]) if error.possibilities else ""
        fault = sentences(Message("There is no option {name}.", name=error.option_name), guess)
    elif extra := re.fullmatch(r"Got unexpected extra arguments? \((.*)\)", error.message):
        fault = Message("It does not take {text} here.", text=extra[1])
    elif isinstance(error, click.MissingParameter) and error.param:
        fault = Message("{name} is missing.", name=error.param.human_readable_name)
    elif isinstance(error, click.BadOptionUsage) and "requires" in error.message:
        fault = Message("{name} needs a value after it.", name=error.option_name)
    elif isinstance(error, click.BadParameter) and error.param and error.param.type in (click.INT, click.FLOAT):
        template = "{name} takes a whole number." if error.param.type is click.INT else "{name} takes a number."
        fault = Message(template, name=error.param.opts[0])
    return sentences(fault, Message("`{command} --help` says how to use it.", command=command))
