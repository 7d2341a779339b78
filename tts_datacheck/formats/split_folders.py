"""Hugging Face's audio folder: a table named `metadata` in each split's folder, beside its clips."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder_names import split_in_names
from tts_datacheck.formats.plain import Manifest, PlainFormat, PlainTable
from tts_datacheck.route.walk import unchecked

_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


@dataclass(frozen=True, kw_only=True)
class SplitFolders(PlainFormat):
    """A lone table that is text needs none of this: it is the folder's list, and a repair keeps its form."""

    name: str = "audio folder"

    def recognise(self, context: Context, path: Path) -> bool:
        tables = _tables(path)
        return len(tables) > 1 or any(table.suffix == ".parquet" for table in tables)

    def describe(self, context: Context, path: Path) -> str:
        return "Hugging Face's audio folder"

    def read(self, context: Context, path: Path) -> Loaded:
        parts = [((table.parent.name,), self._read_table(context, table)) for table in _tables(path)]
        loaded = self.from_parts(context, path, parts)
        beside = (table.parent for name in _TABLES for table in _tables(path)[0].parent.parent.glob(f"*/{name}"))
        others = sorted({folder.name for folder in beside if path in folder.parents} - {names[0] for names, _ in parts})
        left_out = unchecked(Message("The folders {names}, whose names give no split", names=words.some(others)))
        return replace(loaded, gates=(*loaded.gates, left_out)) if others else loaded

    def _read_table(self, context: Context, table: Path) -> Loaded:
        if table.suffix != ".parquet":
            return (PlainTable() if table.suffix == ".csv" else Manifest()).read(context, table)
        context.files.watch(table)
        try:
            rows = pl.read_parquet(table, glob=False).select(pl.selectors.string() | pl.selectors.integer())
        except (pl.exceptions.PolarsError, OSError) as error:
            reason = storage.reason(error)
            raise DatacheckError("Cannot read {path}: {reason}.", path=words.shown(table), reason=reason) from error
        return self.from_records(context, table, rows.to_dicts())


def _tables(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.name == _TABLES[-1] else []
    tops = (top for top in (path, path / "data") if top.is_dir())
    splits = sorted(folder for top in tops for folder in top.glob("*/") if split_in_names([folder.name.lower()]))
    found = (next((folder / name for name in _TABLES if (folder / name).is_file()), None) for folder in (path, *splits))
    tables = list(filter(None, found))
    return tables[:1] if tables and tables[0].parent == path else tables
