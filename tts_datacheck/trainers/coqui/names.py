"""How a written list names its clips: from the dataset's path, as a whole path stops the trainer since 0.27.4."""

import os
from pathlib import Path, PurePosixPath

import polars as pl

from tts_datacheck.formats.paths import as_reached
from tts_datacheck.trainers import kit


def holds_all(folder: Path, rows: pl.DataFrame) -> bool:
    inside = pl.col("audio").str.starts_with(f"{folder.as_posix().rstrip('/')}/")
    return bool(rows.select((inside | ~kit.ON_DISK).all()).item())


def tidied(path: Path) -> Path:
    """Without `..`, unless a link makes that another place."""
    short = os.path.normpath(path)
    return Path(short) if os.path.realpath(short) == os.path.realpath(path) else path


def reach(context: kit.Context, path: Path, folder: Path) -> str:
    """A whole path, unless the two are likely to be moved together."""
    inside = pl.lit(f"{path.as_posix().rstrip('/')}/")
    way: str = pl.select(as_reached(inside, folder, (context.root, context.out.parent))).item()
    return PurePosixPath(way).as_posix()


def from_folder(folder: Path) -> pl.Expr:
    """Each row's clip. To another drive there is no way but the whole path."""
    return as_reached(pl.col("audio"), folder, (Path(folder.anchor),))
