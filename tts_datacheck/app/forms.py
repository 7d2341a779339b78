"""The options as controls: where each stands, how it is read, and how a message that names a flag points to it."""

import html
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup, escape

from tts_datacheck.api import (
    FixOptions,
    Joined,
    Kind,
    Message,
    Option,
    ScanOptions,
    as_message,
    localised,
    setting_text,
    words,
)
from tts_datacheck.api.sets import LANGUAGES, TARGET_TITLES, TRAINER_TITLES
from tts_datacheck.app.places import typed_path

Form = Mapping[str, str]
_OPTIONS = ScanOptions.declared() | FixOptions.declared()
# By value. The empty one leaves the option out.
_CHOICES = {
    "trainer": {"": "Detect it", **TRAINER_TITLES},
    "language": {"": "Detect it", **LANGUAGES},
    "platform": {"": "This one", "windows": "Windows", "linux": "Linux", "macos": "macOS"},
    "normalize_loudness": {"": "Leave as it is", "-23": "Even, at -23 LUFS", "-18": "Even and louder, at -18 LUFS"},
    "to": {"": Message("No"), **TARGET_TITLES},
}


@dataclass(frozen=True)
class Control:
    name: str

    @property
    def option(self) -> Option:
        return _OPTIONS[self.name]

    @property
    def choices(self) -> Mapping[str, str]:
        return _CHOICES.get(self.name, {})

    def shown(self, options: ScanOptions | FixOptions) -> str:
        value = getattr(options, self.name)
        if isinstance(value, Mapping):
            return "\n".join(f"{key}={setting_text(item)}" for key, item in value.items())
        if isinstance(value, tuple):
            return ", ".join(map(str, value))
        return "" if value is None or value is False else f"{value:g}" if isinstance(value, float) else str(value)

    def read(self, text: str, folder: Path) -> object:
        if not text.strip():
            return None
        return (
            typed_path(text, folder)
            if self.option.kind is Kind.PATH
            else self.option.read(text, _quoted(self.option.label))
        )


def _quoted(label: str) -> Message:
    return Message("“{label}”", label=as_message(label))


def _controls(names: str) -> tuple[Control, ...]:
    return tuple(map(Control, names.split()))


SETTINGS = {
    "The trainer": _controls(
        "trainer trainer_version config root checkpoint language batch_size gpus sample_rate settings"
    ),
    Message("Listening"): _controls("listen pitch model device"),
    "Seldom needed": _controls(
        "val min_val script boundaries platform encoding columns one_speaker speaker_level ignore jobs"
    ),
}
# Among the settings too, since recordings are not even cut until it is known whose voice is meant.
SPEAKER = Control("speaker")
REPAIRS = _controls(
    "to rebucket clean best trim_silence split_long relink speaker dedupe resplit allow_large_drop"
    " normalize_loudness where max_frames"
)
_SCAN_CONTROLS = [control for group in SETTINGS.values() for control in group]
_PAGES = {
    **{item.name: f"repair#{item.name}" for item in REPAIRS},
    **{item.name: f"settings#{item.name}" for item in (*_SCAN_CONTROLS, SPEAKER)},
    "apply": "repair",
    "drop": "review",
    "out": "",
}
# By flag: what it is called here, and the page that has it.
_FLAGS = {_OPTIONS[name].flag(name): (_OPTIONS[name].label, page) for name, page in _PAGES.items()}
_COMMANDS = {
    "fix": (Message("Repair"), "repair"),
    "undo": (Message("Undo"), "repair"),
    "scan": (Message("Check"), "check"),
}
_COMMAND_OR_FLAG = re.compile(r"`([^`]+)`|(?<![\w/-])(--[a-z-]+[a-z])( ?)", re.ASCII)


def given_options(form: Form, folder: Path) -> dict[str, object]:
    """Only those that the form has a control for."""
    return {item.name: item.read(form[item.name], folder) for item in _SCAN_CONTROLS if item.name in form}


def scan_options(stored: ScanOptions, form: Form, folder: Path, config_keys: Mapping[str, str]) -> ScanOptions:
    """What is newly typed must win over the config, and over a batch size that a repair set."""
    options = ScanOptions.of(vars(stored) | given_options(form, folder))
    settings = dict(options.settings)
    if options.batch_size not in (None, stored.batch_size):
        old = {
            key for key, value in stored.settings.items() if key.endswith("batch_size") and settings.get(key) == value
        }
        settings = {key: value for key, value in settings.items() if key not in old}
    for name, key in config_keys.items():
        if (value := getattr(options, name)) != getattr(stored, name):
            settings.pop(key, None)
            settings |= {key: value} if value else {}
    return replace(options, settings=settings)


def with_speaker(options: FixOptions, form: Form) -> FixOptions:
    return replace(options, speaker=form[SPEAKER.name].strip() or None) if SPEAKER.name in form else options


def in_force(options: FixOptions) -> list[Control]:
    """Some were given in the terminal, and have no control."""
    defaults = FixOptions()
    return [Control(name) for name in options.declared() if getattr(options, name) != getattr(defaults, name)]


def without(options: FixOptions, name: str) -> FixOptions:
    return FixOptions.of(vars(options) | {name: None})


def repair_options(stored: FixOptions, form: Form, folder: Path) -> FixOptions:
    """An option for which the form has no control stays as it is."""
    given = {item.name: item.read(form[item.name], folder) for item in REPAIRS if item.name in form}
    options = FixOptions.of(vars(stored) | given)
    return replace(options, dry_run=form.get("action") not in ("copy", "apply"), apply=form.get("action") == "apply")


def prose(text: str, address: str | None = None, folders: Sequence[Path] = ()) -> Markup:
    """The engine's messages name commands and flags. Here they name the controls, in the set at `address`.

    Paths count from one of `folders`.
    """

    def control(label: str, page: str) -> str:
        name = localised(_quoted(label))
        return str(Markup('<a href="{}/{}">{}</a>').format(address, page, name) if address and page else escape(name))

    def reworded(match: re.Match[str]) -> str:
        if match[2] in _FLAGS:
            is_example = match[2] == "--set" and "--set" in match.string[: match.start()]  # "--set, as in --set a=1"
            return "" if is_example else control(*_FLAGS[match[2]]) + match[3]
        if match[2]:
            return match[0]
        typed: list[str] = match[1].split()
        program, command, *arguments = [*typed, "", ""]
        if program != "datacheck" or command not in _COMMANDS:
            return f"<code>{match[1]}</code>"
        if folders and len(typed) == 3 and not arguments[0].startswith("-"):  # another set, which has its own pages
            places = (folder / html.unescape(arguments[0]).strip("'\"") for folder in folders)
            path = quote(os.fsencode(next(filter(os.path.exists, places), folders[0])))
            other = Markup('<a href="{}/../../found?folder={}">{}</a>').format(address, path, Markup(arguments[0]))
            return localised(Message("{button} on {path}", button=control(_COMMANDS[command][0], ""), path=str(other)))
        if "--drop" in arguments:
            return localised(_dropping(arguments, control))
        flags = [
            control(*_FLAGS[flag]) for flag in arguments if flag in _FLAGS and command == "fix" and flag != "--out"
        ]
        button = control(*_COMMANDS[command])
        return (
            localised(Message("{button} with {switches}", switches=Joined(" and ", flags), button=button))
            if flags
            else button
        )

    return Markup(_COMMAND_OR_FLAG.sub(reworded, str(escape(words.printable(localised(text))))))


def _dropping(arguments: list[str], control: Callable[[str, str], str]) -> Message:
    """Its button is in the review, where it drops all the rows that are shown."""
    steps = Message(
        "{button} in {page}, with only the rows of {rule} shown",
        button=control(_FLAGS["--drop"][0], ""),
        page=control(Message("Review"), "review"),
        rule=arguments[arguments.index("--drop") + 1],
    )
    if "--listen" not in arguments:
        return steps
    return Message("{switch}, and then {steps}", switch=control(*_FLAGS["--listen"]), steps=steps)
