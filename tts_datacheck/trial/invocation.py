"""What to run, where, and with which Python."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.trial.guest.programs import is_python, program_of

PATIENCE = 60.0
_IN_AN_ENVIRONMENT = ("python.exe", "Scripts/python.exe", "bin/python")
_TORCH = ("[Ll]ib/site-packages/torch", "lib/python*/site-packages/torch")
_SHELLS = re.compile(r"(ba|z)?sh|cmd|powershell|pwsh|.*\.(sh|bat|cmd|ps1)")


@dataclass(frozen=True, kw_only=True)
class Invocation:
    python: Path
    command: tuple[str, ...]
    root: Path
    gpus: int = 1
    limit: int | None = None  # rows to load from each loader
    patience: float = PATIENCE  # seconds for one row
    is_as_typed: bool = True  # the user gave both the Python and the command

    def __post_init__(self) -> None:
        if not self.root.is_dir():
            raise DatacheckError("--root {root} is not a folder.", root=words.shown(self.root))
        for name in ("gpus", "limit", "patience"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1e6:
                raise DatacheckError(
                    "--{flag} takes a number above 0 and under a million, not {value:g}.", flag=name, value=value
                )
        if _SHELLS.fullmatch(program_of(list(self.command))):
            raise DatacheckError(
                "A trial run cannot follow {command}, which would start real training. Open the script, and give its"
                " line with python, torchrun or accelerate instead.",
                command=self.command[0],
            )

    @property
    def title(self) -> str:
        """The script or module, as the subject of a sentence."""
        scripts = (os.path.basename(word) for word in self.command if word.endswith(".py"))
        modules = (word for flag, word in zip(self.command, self.command[1:], strict=False) if flag == "-m")
        return next(scripts, None) or next(modules, None) or os.path.basename(self.command[0])


def split_python(command: Sequence[str]) -> tuple[str | None, tuple[str, ...]]:
    """A command may begin with its Python. A bare `python` names none in particular."""
    if command and is_python(command[0]):
        return command[0] if os.path.dirname(command[0]) else None, tuple(command[1:])
    return None, tuple(command)


def locate_python(name: str, root: Path) -> Path:
    """A link is not followed, as a venv's Python is a link to one without its packages."""
    places = [name, str(root / name), *(str(root / name / inside) for inside in _IN_AN_ENVIRONMENT)]
    if found := next(filter(None, map(shutil.which, places)), None):
        return Path(os.path.abspath(found))
    raise DatacheckError(
        "--python {name} is not a program. Name the python that runs the trainer, such as venv/Scripts/python.exe.",
        name=name,
    )


def find_python(root: Path) -> Path:
    """The first with torch: in the trainer's folder, as in a portable bundle, then the active one, then beside it."""
    for folder in _environments(root):
        pythons = (folder / inside for inside in _IN_AN_ENVIRONMENT if os.path.isfile(folder / inside))
        if (python := next(pythons, None)) and any(any(folder.glob(pattern)) for pattern in _TORCH):
            return python
    raise DatacheckError(
        "No Python with torch was found in {root}, beside it or on the PATH. Name the one that runs the trainer, as in"
        " --python venv/Scripts/python.exe.",
        root=words.shown(root),
    )


def _environments(root: Path) -> Iterator[Path]:
    yield from _folders_in(root)
    yield from (Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name))
    yield from _folders_in(root.parent)
    for python in filter(None, map(shutil.which, ("python", "python3"))):
        yield from list(Path(python).parents)[:2]


def _folders_in(folder: Path) -> list[Path]:
    """One-click installers keep theirs a level further down."""
    return [path for pattern in ("*", "installer_files/*") for path in sorted(folder.glob(pattern))]
