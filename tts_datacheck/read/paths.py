"""Where a list's paths lead, by the rules of the machine that will train."""

import os
import unicodedata
from functools import cache
from pathlib import Path

import polars as pl

from tts_datacheck.options import THIS_PLATFORM

_ABSOLUTE = r"^([A-Za-z]:)?[/\\]" if os.name == "nt" else "^/"
# No file has this name, on any system.
_UNREACHABLE = "\0"


def locate(paths: pl.Series, base: Path, platform: str) -> pl.Series:
    """Absolute paths that open here exactly if the listed ones open on `platform`."""
    path = pl.col("path").str.replace_all("\\", "/", literal=True) if platform == "windows" else pl.col("path")
    prefix = pl.lit(base.absolute().as_posix().rstrip("/") + "/")
    joined = pl.when(path.str.contains(_ABSOLUTE) | (path == "")).then(path).otherwise(prefix + path)
    located = paths.to_frame("path").select(joined.alias("audio")).to_series()
    if platform == THIS_PLATFORM:
        return located
    translate = _Foreign(platform)
    return pl.Series("audio", [None if path is None else translate(path) for path in located], pl.String)


def folded(name: str) -> str:
    """Equal for names that differ only in letter case or Unicode composition."""
    return unicodedata.normalize("NFC", name).casefold()


class _Foreign:
    """Imitates another system's rules on letter case and composition."""

    def __init__(self, platform: str) -> None:
        self.key = {"windows": str.lower, "macos": folded, "linux": str}[platform]
        self.names = cache(self._list)

    def _list(self, folder: str) -> dict[str, str] | None:
        try:
            return {self.key(name): name for name in os.listdir(folder + "/")}
        except (OSError, ValueError):
            return None

    def __call__(self, path: str) -> str:
        found, *parts = path.split("/")
        for part in parts:
            names = self.names(found)
            if part in ("", ".", "..") or names is None:
                found = f"{found}/{part}"
            elif self.key(part) in names:
                found = f"{found}/{names[self.key(part)]}"
            else:
                return path + _UNREACHABLE if os.path.exists(path) else path
        return found
