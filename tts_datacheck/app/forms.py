"""The options as controls: their labels, how they are read, and how a message that names a flag points to one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from markupsafe import Markup, escape

from tts_datacheck.app.places import typed_path
from tts_datacheck.core import languages, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import FixOptions, ScanOptions, parse_settings, setting_text
from tts_datacheck.core.results import VALIDATION, Origin, Scan
from tts_datacheck.rules import audio, findings_of
from tts_datacheck.trainers import TRAINERS

Form = Mapping[str, str]
TRAINER_TITLES = dict(
    sorted(
        ((name, item.title) for name, item in TRAINERS.items() if item.upstream), key=lambda pair: pair[1].casefold()
    )
)
LANGUAGES = {code: languages.name(code) for code in sorted(languages.offered(), key=languages.name)}


class ControlKind(Enum):
    TEXT = "text"
    PATH = "path"
    WHOLE = "a whole number"
    NUMBER = "a number"
    NUMBERS = "whole numbers"
    NAMES = "names"
    SETTINGS = "settings"
    SWITCH = "switch"


@dataclass(frozen=True)
class Control:
    name: str  # of the option
    label: str
    help: str = ""
    kind: ControlKind = ControlKind.TEXT
    choices: Mapping[str, str] = field(default_factory=dict)  # by value; the empty one leaves the option out
    fits: Callable[[Scan], bool] = lambda scan: True

    def shown(self, options: ScanOptions | FixOptions) -> str:
        value = getattr(options, self.name)
        if isinstance(value, Mapping):
            return "\n".join(f"{key}={setting_text(item)}" for key, item in value.items())
        if isinstance(value, tuple):
            return ", ".join(map(str, value))
        return "" if value is None or value is False else f"{value:g}" if isinstance(value, float) else str(value)

    def read(self, text: str, folder: Path) -> object:
        parts = text.replace(",", " ").strip("[] ").split()
        readers: dict[ControlKind, Callable[[], object]] = {
            ControlKind.TEXT: text.strip,
            ControlKind.PATH: lambda: typed_path(text, folder),
            ControlKind.WHOLE: lambda: int(text),
            ControlKind.NUMBER: lambda: float(text),
            ControlKind.NUMBERS: lambda: tuple(map(int, parts)),
            ControlKind.NAMES: lambda: tuple(parts),
            ControlKind.SETTINGS: lambda: parse_settings(filter(str.strip, text.splitlines())),
            ControlKind.SWITCH: lambda: True,
        }
        try:
            return readers[self.kind]() if text.strip() else None
        except ValueError:
            raise DatacheckError(f"“{self.label}” takes {self.kind.value}, and not {words.shortened(text)}.") from None


SETTINGS = {
    "The trainer": (
        Control("trainer", "Trainer", choices={"": "Work it out", **TRAINER_TITLES}),
        Control("config", "Config file", "The one that you give the trainer.", ControlKind.PATH),
        Control("root", "Trainer's folder", "The folder in which the trainer starts.", ControlKind.PATH),
        Control("checkpoint", "Model to start from", "A checkpoint that you fine-tune.", ControlKind.PATH),
        Control("language", "Language", choices={"": "Work it out", **LANGUAGES}),
        Control("batch_size", "Batch size", "If not the config's.", ControlKind.WHOLE),
        Control("gpus", "Number of GPUs", "", ControlKind.WHOLE),
        Control("sample_rate", "Sample rate", "In Hz, where no config gives it.", ControlKind.WHOLE),
        Control(
            "settings", "Trainer's own settings", "One on each line, as in data.batch_size=8.", ControlKind.SETTINGS
        ),
    ),
    "Listening": (
        Control(
            "listen",
            "Listen to the clips",
            "Finds wrong transcripts. It is slower, and downloads a model once.",
            ControlKind.SWITCH,
        ),
        Control("pitch", "Measure pitch", "Each singer's range.", ControlKind.SWITCH),
        Control("model", "Speech model", "Its name, such as small, or its folder."),
    ),
    "Seldom needed": (
        Control("val", "Validation list", "If not the config's.", ControlKind.PATH),
        Control("min_val", "Fewest validation rows", "", ControlKind.WHOLE),
        Control("script", "Training script", "Such as train_ms.py."),
        Control("boundaries", "Bucket boundaries", "Such as 32, 300, 400.", ControlKind.NUMBERS),
        Control(
            "platform",
            "System that trains",
            choices={"": "This one", "windows": "Windows", "linux": "Linux", "macos": "macOS"},
        ),
        Control("encoding", "Text encoding", "Of lists that are not UTF-8, such as gbk."),
        Control("columns", "Columns", "Of a table without a header, such as path, text, speaker.", ControlKind.NAMES),
        Control(
            "one_speaker", "All one person", "In a new set, whatever the folders or labels say.", ControlKind.SWITCH
        ),
        Control("ignore", "Rules to leave out", "Such as clipping, noisy.", ControlKind.NAMES),
        Control("jobs", "Files at once", "Fewer take less memory.", ControlKind.WHOLE),
    ),
}
# Among the settings too, since recordings are not even cut until it is known whose voice is meant.
SPEAKER = Control("speaker", "Only this speaker", "The others' rows are set aside.")
_LOUDNESS = {"": "Leave as it is", "-23": "Even, at -23 LUFS", "-18": "Even and louder, at -18 LUFS"}
REPAIRS = (
    Control(
        "rebucket",
        "Fit the buckets to my clips",
        "The trainer groups clips by length.",
        ControlKind.SWITCH,
        fits=lambda scan: bool(scan.stock_boundaries),
    ),
    Control("trim_silence", "Trim silence", "From the ends of each clip.", ControlKind.SWITCH),
    Control(
        "split_long",
        "Cut long clips",
        "At pauses, into pieces of 15 s or less.",
        ControlKind.SWITCH,
        fits=lambda scan: scan.can_cut and not scan.rows["text"].count(),
    ),
    Control(
        "relink",
        "Take clips from other folders",
        "For a missing clip, the only other file of its name.",
        ControlKind.SWITCH,
        fits=lambda scan: bool(findings_of(scan.findings, audio.missing_audio)),
    ),
    SPEAKER,
    Control("dedupe", "Remove duplicates", "One of each stays.", ControlKind.SWITCH),
    Control(
        "resplit",
        "Draw a new validation set",
        "",
        ControlKind.SWITCH,
        fits=lambda scan: VALIDATION in scan.files or "listed_split" in scan.rows,
    ),
    Control("allow_large_drop", "Allow most rows to go", "Otherwise a repair stops at half.", ControlKind.SWITCH),
    Control("normalize_loudness", "Loudness", "", ControlKind.NUMBER, _LOUDNESS),
    Control(
        "max_frames",
        "Longest clip, in frames",
        "Longer ones need more GPU memory.",
        ControlKind.WHOLE,
        fits=lambda scan: bool(scan.stock_boundaries),
    ),
    Control("to", "Convert for another trainer", choices={"": "No", **TRAINER_TITLES}),
)
_SCAN_CONTROLS = [control for group in SETTINGS.values() for control in group]
# By flag: what it is called here, and the page that has it.
_FLAGS = {
    **{f"--{item.name.replace('_', '-')}": (item.label, f"settings#{item.name}") for item in _SCAN_CONTROLS},
    **{f"--{item.name.replace('_', '-')}": (item.label, f"repair#{item.name}") for item in REPAIRS},
    "--speaker": (SPEAKER.label, "settings#speaker"),
    "--set": ("Trainer's own settings", "settings#settings"),
    "--apply": ("Put it in place", "repair"),
    "--drop": ("Drop these", "review"),
    "--out": ("datacheck-out", ""),
}
_COMMANDS = {"fix": ("Repair", "repair"), "undo": ("Undo", "repair"), "scan": ("Check", "check")}
_COMMAND_OR_FLAG = re.compile(r"`([^`]+)`|(?<![\w/-])(--[a-z-]+[a-z])")


def given_options(form: Form, folder: Path) -> dict[str, object]:
    """Only those that the form has a control for."""
    return {item.name: item.read(form[item.name], folder) for item in _SCAN_CONTROLS if item.name in form}


def with_speaker(options: FixOptions, form: Form) -> FixOptions:
    return replace(options, speaker=form[SPEAKER.name].strip() or None) if SPEAKER.name in form else options


def settings_given(scan: Scan) -> list[str]:
    return [f"{item.name}={setting_text(item.value)}" for item in scan.settings if item.origin is Origin.SET_FLAG]


def repair_options(form: Form, folder: Path) -> FixOptions:
    options = FixOptions.of({item.name: item.read(form.get(item.name, ""), folder) for item in REPAIRS})
    return replace(options, dry_run=form.get("action") not in ("copy", "apply"), apply=form.get("action") == "apply")


def prose(text: str, address: str | None = None) -> Markup:
    """The engine's messages name commands and flags. Here they name the controls, in the set at `address`."""

    def control(label: str, page: str) -> str:
        link = Markup('<a href="{}/{}">{}</a>').format(address, page, label)
        return str(link if address and page else escape(f"“{label}”"))

    def reworded(match: re.Match[str]) -> str:
        if match[2]:
            return control(*_FLAGS[match[2]]) if match[2] in _FLAGS else match[0]
        typed: list[str] = match[1].split()
        program, command, *arguments = [*typed, "", ""]
        if program != "datacheck" or command not in _COMMANDS:
            return f"<code>{match[1]}</code>"
        flags = [
            control(*_FLAGS[flag]) for flag in arguments if flag in _FLAGS and command == "fix" and flag != "--out"
        ]
        return control(*_COMMANDS[command]) + (f" with {' and '.join(flags)}" if flags else "")

    return Markup(_COMMAND_OR_FLAG.sub(reworded, str(escape(words.printable(text)))))
