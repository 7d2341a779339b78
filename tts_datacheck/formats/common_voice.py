"""Mozilla's Common Voice: a folder for each language, with its clips and several tables of them."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.plain import PlainFormat, PlainTable

# `validated` repeats the three others, and has more. Nobody has confirmed the rows of `other` and `invalidated`.
_TABLES = ("train.tsv", "dev.tsv", "test.tsv", "validated.tsv")


@dataclass(frozen=True, kw_only=True)
class CommonVoice(PlainFormat):
    """One of its tables, named alone, is read as any table is."""

    name: str = "Common Voice"

    def recognise(self, context: Context, path: Path) -> bool:
        return any("client_id" in context.lines(table).dialect.names for table in _tables(path))

    def describe(self, context: Context, path: Path) -> str:
        return "Common Voice, as far as it is validated"

    def read(self, context: Context, path: Path) -> Loaded:
        parts, seen = [], pl.Series(dtype=pl.String)
        for table in _tables(path):
            part = PlainTable().read(context, table)
            new = part.rows.filter(~pl.col("audio").is_in(seen.implode()).fill_null(False))
            parts.append(((table.stem,), replace(part, rows=new)))
            seen = seen.append(new["audio"])
        return self.from_parts(context, path, parts)


def _tables(path: Path) -> list[Path]:
    homes = [path] if (path / "clips").is_dir() else sorted(clips.parent for clips in path.glob("*/clips"))
    return [home / name for home in homes for name in _TABLES if (home / name).is_file()]
