"""The files of a checkout that training runs: its scripts, and whatever they import."""

import ast
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tts_datacheck.config.checkout import PythonFile, read_source
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.trainers import TRAINERS

_MOST_FILES = 300


@dataclass
class Scripts:
    sources: list[PythonFile] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)  # imported at the top of a file, and not part of the checkout
    required: set[str] = field(default_factory=set)  # those of them that are imported whatever the settings
    unparsed: list[str] = field(default_factory=list)

    def contains(self, *snippets: bytes) -> bool:
        return any(snippet in source.data for source in self.sources for snippet in snippets)


def entry_points(root: Path) -> list[str]:
    """Where any trainer has its script, and the variants that forks put beside it."""
    names = (name for trainer in TRAINERS.values() for name in (*trainer.programs, *trainer.installed_programs))
    programs = [Path(name) for name in names if ".." not in name]
    folders = dict.fromkeys(program.parent for program in programs)
    stems = dict.fromkeys(("train", "finetune", *(program.stem for program in programs)))
    paths = (path for folder in folders for stem in stems for path in sorted((root / folder).glob(f"{stem}*.py")))
    return list(dict.fromkeys(path.relative_to(root).as_posix() for path in paths))


class _Import(NamedTuple):
    name: str
    home: Path  # the folder of the script that was started, which Python searches first
    is_sure: bool  # no function, `try` or `if` lies between that script and this file


def read_scripts(root: Path) -> Scripts:
    scripts, seen = Scripts(), set()
    pending = deque(_Import(name, (root / name).parent, True) for name in entry_points(root))
    while pending and len(scripts.sources) < _MOST_FILES:
        current = pending.popleft()
        if current.name in seen:
            continue
        seen.add(current.name)
        try:
            source = read_source(root, current.name)
        except DatacheckError as error:
            scripts.unparsed.append(error.message)
            continue
        if source:
            scripts.sources.append(source)
            for imported in _local_imports(source, root, current, scripts):
                pending.insert(0 if imported.is_sure else len(pending), imported)
    return scripts


def _local_imports(source: PythonFile, root: Path, current: _Import, scripts: Scripts) -> Iterator[_Import]:
    # A trainer that is a package, such as src/NAME, is imported from a folder above its script.
    above = (folder for folder in current.home.parents if folder.is_relative_to(root))
    searched = list(dict.fromkeys([current.home, *above, current.home.parent]))
    for node in ast.walk(source.tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, at_top = getattr(node, "level", 0), node in source.tree.body
        folders = list(source.path.parents)[level - 1 : level] if level else searched
        modules = [
            alias.name if isinstance(node, ast.Import) else f"{node.module or ''}.{alias.name}" for alias in node.names
        ]
        for parts in (module.strip(".").split(".") for module in modules):
            paths = (path for folder in folders for path in _files(folder, parts) if path.is_relative_to(root))
            for path in paths:
                yield _Import(path.relative_to(root).as_posix(), current.home, current.is_sure and at_top)
            is_local = any(os.path.exists(folder / name) for folder in folders for name in (parts[0], f"{parts[0]}.py"))
            if at_top and not (level or is_local):
                scripts.packages.add(parts[0])
                if current.is_sure:
                    scripts.required.add(parts[0])


def _files(folder: Path, parts: list[str]) -> Iterator[Path]:
    for depth in range(1, len(parts) + 1):
        stem = folder.joinpath(*parts[:depth])
        yield from (path for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if os.path.isfile(path))
