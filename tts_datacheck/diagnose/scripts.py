"""The files of a checkout that training runs: its scripts, and whatever they import."""

import ast
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tts_datacheck.config.checkout import Source, read_source
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.trainers import TRAINERS

_MOST_FILES = 300


@dataclass
class Scripts:
    sources: list[Source] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)  # imported at the top of a file, and not part of the checkout
    unparsed: list[str] = field(default_factory=list)


def entry_points(root: Path) -> list[str]:
    """Where any trainer has its script, and the variants that forks put beside it."""
    programs = [Path(name) for trainer in TRAINERS.values() for name in trainer.programs if ".." not in name]
    folders = dict.fromkeys(program.parent for program in programs)
    stems = dict.fromkeys(("train", "finetune", *(program.stem for program in programs)))
    paths = (path for folder in folders for stem in stems for path in sorted((root / folder).glob(f"{stem}*.py")))
    return list(dict.fromkeys(path.relative_to(root).as_posix() for path in paths))


def read_scripts(root: Path) -> Scripts:
    scripts, pending = Scripts(), [(name, (root / name).parent) for name in entry_points(root)]
    seen = {name for name, _ in pending}
    while pending and len(scripts.sources) < _MOST_FILES:
        name, home = pending.pop(0)
        try:
            source = read_source(root, name)
        except DatacheckError as error:
            scripts.unparsed.append(str(error))
            continue
        if source is None:
            continue
        scripts.sources.append(source)
        for imported in _local_imports(source, root, home, scripts.packages):
            if imported not in seen:
                seen.add(imported)
                pending.append((imported, home))
    return scripts


def _local_imports(source: Source, root: Path, home: Path, packages: set[str]) -> Iterator[str]:
    """`home` is the folder of the script that was started, which Python searches first."""
    for node in ast.walk(source.tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level = getattr(node, "level", 0)
        folders = list(source.path.parents)[level - 1 : level] if level else [home, root, home.parent]
        modules = [
            alias.name if isinstance(node, ast.Import) else f"{node.module or ''}.{alias.name}" for alias in node.names
        ]
        for parts in (module.strip(".").split(".") for module in modules):
            yield from (
                path.relative_to(root).as_posix()
                for folder in folders
                for path in _files(folder, parts)
                if path.is_relative_to(root)
            )
            is_local = any(os.path.exists(folder / name) for folder in folders for name in (parts[0], f"{parts[0]}.py"))
            if not (level or is_local) and node in source.tree.body:
                packages.add(parts[0])


def _files(folder: Path, parts: list[str]) -> Iterator[Path]:
    for depth in range(1, len(parts) + 1):
        stem = folder.joinpath(*parts[:depth])
        yield from (path for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if os.path.isfile(path))
