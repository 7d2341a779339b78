"""Where trainers look for their checkpoints."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.base import Setup


def named(context: Context) -> Path | None:
    """The file of --checkpoint."""
    return absolute(context.options.checkpoint) if context.options.checkpoint else None


def newest(folder: Path | None, pattern: str) -> Path | None:
    """By the numbers in the name, as the trainers sort them."""
    try:
        paths = list(folder.glob(pattern)) if folder else []
    except OSError:
        return None
    return max(paths, key=lambda path: [int(digits) for digits in re.findall(r"\d+", path.name)], default=None)


def existing(path: Path | None) -> Path | None:
    return path if path and os.path.isfile(path) else None


def homes(context: Context, setup: Setup) -> Iterator[Path]:
    """Folders that may be the experiment's. A repaired list lies elsewhere, but its rows still lead there."""
    cells = [cell for row in context.sample(setup.training.path)[:1] for cell in row[:2]]
    listed = (path for cell in cells if (path := context.resolve(cell)) and os.path.isfile(path))
    for path in (context.config.path if context.config else None, setup.training.path, *listed):
        yield from list(path.parents)[:2] if path else ()


def subfolder(context: Context, setup: Setup, name: str) -> Path | None:
    return next(filter(os.path.isdir, (home / name for home in homes(context, setup))), None)


def partner_of(generator: Path | None, part: str = "D") -> Path | None:
    """Where a discriminator would be: beside it, and named alike."""
    if generator is None:
        return None
    name, changed = re.subn(r"(?<![A-Z])G(?=[-_.\d]|v\d)|^G(?![a-z])", part, generator.name, count=1)
    return generator.with_name(name) if changed else None


def with_partners(generator: Path | None) -> dict[str, Path]:
    """By their parts: G, and those of the discriminators D, DUR and WD that lie beside it under like names."""
    if generator is None:
        return {}
    beside = {part: existing(partner_of(generator, part)) for part in ("D", "DUR", "WD")}
    return {"G": generator, **{part: path for part, path in beside.items() if path}}
