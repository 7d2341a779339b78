"""How a written list names its clips: from the dataset's path, as a whole path stops the trainer since 0.27.4."""

import os
from functools import cache
from pathlib import Path

import polars as pl

from tts_datacheck.trainers import kit


def holds_all(folder: Path, rows: pl.DataFrame) -> bool:
    inside = pl.col("audio").str.starts_with(f"{folder.as_posix().rstrip('/')}/")
    return bool(rows.select((inside | ~kit.ON_DISK).all()).item())


def way_to(path: str, folder: Path) -> str:
    """The system takes `..` from where a link leads. To another drive there is no way but the whole path."""
    try:
        way = os.path.relpath(path, folder)
        if os.path.realpath(folder / way) != os.path.realpath(path):
            way = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
    except ValueError:
        return path
    return way.replace(os.sep, "/")


def tidied(path: Path) -> Path:
    """Without `..`, unless a link makes that another place."""
    short = os.path.normpath(path)
    return Path(short) if os.path.realpath(short) == os.path.realpath(path) else path


def reach(context: kit.Context, path: Path, folder: Path) -> str:
    """A whole path, unless the two are likely to be moved together."""
    tops = (folder, context.root, context.out.parent)
    are_together = any(path.is_relative_to(top) and folder.is_relative_to(top) for top in tops)
    return way_to(str(path), folder) if are_together else path.as_posix()


def from_folder(rows: pl.DataFrame, folder: Path) -> pl.Expr:
    """Each row's clip."""
    start, way = f"{folder.as_posix().rstrip('/')}/", cache(lambda parent: way_to(parent, folder))
    outside = rows["audio"].filter(~rows["audio"].str.starts_with(start)).unique()
    names = {
        path: f"{way(parent)}/{name}".removeprefix("./")
        for path in outside
        for parent, name in [os.path.split(path)]
        if parent
    }
    return pl.col("audio").str.strip_prefix(start).replace(names)
