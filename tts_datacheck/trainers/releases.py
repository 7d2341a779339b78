"""Which version of a trainer the user has. It is read from files, and nothing is run."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tts_datacheck.core import limits, storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Version, VersionOrigin
from tts_datacheck.formats.base import Context

_USUAL_ENVIRONMENTS = (".venv", "venv", "env", "runtime")
_ENTRIES_TRIED = 200  # the root may be a folder of clips


@dataclass(frozen=True)
class Releases:
    """The versions whose source was compared with the modelled commit, and where the user's own shows."""

    compared: tuple[str, ...]  # the last is the newest release, which is assumed. A branch or a commit goes before it
    in_checkout: Callable[[Context], str | None] = lambda context: None  # None if the root is no checkout
    packages: tuple[str, ...] = ()  # the names under which pip installs it

    def find(self, context: Context) -> Version:
        if self not in context.files.versions:
            name, origin = next((name, origin) for name, origin in self._signs(context) if name)
            name = re.sub(r"^[vV](?=\d)", "", name.strip())
            known = next((item for item in self.compared if _is_same(item, name)), None)
            context.files.versions[self] = Version(known or name, origin, known is not None)
        return context.files.versions[self]

    def _signs(self, context: Context) -> Iterator[tuple[str | None, VersionOrigin]]:
        yield context.options.trainer_version, VersionOrigin.GIVEN
        yield self.in_checkout(context), VersionOrigin.CHECKOUT
        for folder in _package_folders(context.root) if self.packages else ():
            yield from ((_installed(folder, package), VersionOrigin.PYTHON) for package in self.packages)
        yield self.compared[-1], VersionOrigin.ASSUMED


def _is_same(known: str, name: str) -> bool:
    """0.28 is 0.28.0, and a commit may be given at any length."""
    if re.fullmatch(r"[0-9a-f]{7,40}", known) and len(name) >= 7:
        return known.startswith(name) or name.startswith(known)
    return re.sub(r"(\.0)+$", "", known) == re.sub(r"(\.0)+$", "", name)


def stated_in(path: Path, pattern: str = r"""^\W*version\W*[=:]\s*["']([\w.+-]{1,40})["']""") -> str | None:
    """The pattern's group in a small file. The usual one fits pyproject.toml, setup.py and JSON."""
    try:
        text = storage.read_bytes(path, "script", limits.SOURCE_BYTES).decode("utf-8-sig", "replace")
    except DatacheckError:
        return None
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else None


def checked_out(root: Path) -> str | None:
    """The tag that a git checkout is at, or else its commit."""
    git, commit = root / ".git", "([0-9a-f]{40})"
    packed = git / "packed-refs"
    if branch := stated_in(git / "HEAD", r"^ref: (refs/\S+)"):
        head = stated_in(git / branch, commit) or stated_in(packed, rf"^{commit} {re.escape(branch)}$")
    else:
        head = stated_in(git / "HEAD", commit)
    if head is None:
        return None
    # An annotated tag is an object of its own, and the next line has its commit.
    tag = stated_in(packed, rf"^(?:{head}|\w+(?=\s\S+\n\^{head}))\srefs/tags/(\S+)")
    loose = (path.name for path in _entries(git / "refs/tags") if stated_in(path, commit) == head)
    return tag or next(loose, head[:7])


def in_git(*scripts: str) -> Callable[[Context], str | None]:
    """For a trainer that states no version. The root is the top of its checkout, or the folder of one of `scripts`."""

    def read(context: Context) -> str | None:
        root = context.root
        places = ((top, top / script) for top in (root, *list(root.parents)[:2]) for script in scripts)
        tops = (top for top, script in places if root in (top, script.parent) and os.path.isfile(script))
        return next(filter(None, map(checked_out, tops)), None)

    return read


def _package_folders(root: Path) -> Iterator[Path]:
    """Those of the Python that a command would get now, then of the ones near the root, then of our own."""
    yield from map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    inside = (path for path in _entries(root) if os.path.isfile(path / "pyvenv.cfg"))
    usual = (folder / name for folder in (root, root.parent) for name in _USUAL_ENVIRONMENTS)
    for prefix in (*map(Path, active), *inside, *usual, Path(sys.prefix)):
        yield prefix / "Lib/site-packages"
        with contextlib.suppress(OSError):
            yield from sorted(prefix.glob("lib/python3*/site-packages"))


def _entries(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in islice(entries, _ENTRIES_TRIED))
    except (OSError, ValueError):
        return []


def _installed(folder: Path, package: str) -> str | None:
    pattern = re.compile(rf"{package.replace('-', '[-_]')}-(\d[^-]*)\.dist-info", re.IGNORECASE)
    try:
        return next((found[1] for found in map(pattern.fullmatch, sorted(os.listdir(folder))) if found), None)
    except (OSError, ValueError):
        return None
