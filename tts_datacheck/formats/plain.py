"""The formats of a plain corpus, which belongs to no trainer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import polars as pl

from tts_datacheck.formats.base import Format, Loaded
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.folder import read_folder
from tts_datacheck.formats.manifest import is_manifest, read_manifest, write_manifest
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.table import read_table, write_table
from tts_datacheck.measure.audio.header import probe_header
from tts_datacheck.rules import lists as rules
from tts_datacheck.simulate.route import warns

_CLIPS_PROBED = 50


@dataclass(frozen=True, kw_only=True)
class AudioFolder(Format):
    """It is only read: a repair lists its clips in a manifest."""

    def read(self, context: Context, path: Path) -> Loaded:
        rows = read_folder(path, context.options.out, context.options.encoding)
        return Loaded(rows.with_columns(path=self.listed(context, pl.col("audio"))))


@dataclass(frozen=True, kw_only=True)
class Table(Format):
    def read(self, context: Context, path: Path) -> Loaded:
        source = context.lines(path)
        return _with_paths(self, context, source, read_table(source, context.root))

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> dict[Path, str]:
        assert original, "a table keeps the columns that it was saved with"
        return {path: write_table(context.lines(original), context.root, rows, path == original)}


@dataclass(frozen=True, kw_only=True)
class Manifest(Format):
    def read(self, context: Context, path: Path) -> Loaded:
        source = context.lines(path)
        return _with_paths(self, context, source, read_manifest(source, context.root))

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> dict[Path, str]:
        return {path: write_manifest(rows, path == original, context.lines(original) if original else None)}


def plain_format(context: Context, path: Path) -> Format:
    if path.is_dir():
        return AudioFolder()
    return Manifest() if is_manifest(context.lines(path)) else Table()


def _with_paths(form: Format, context: Context, source: Lines, rows: pl.DataFrame) -> Loaded:
    unsure = warns(rules.unsure_encoding(source.decoded.encoding, source.decoded.rivals))
    return Loaded(rows.with_columns(path=form.listed(context, pl.col("audio"))), (unsure,))


def commonest_rate(context: Context) -> int | None:
    """Among the target's first clips."""
    rates = Counter(probe_header(clip).get("rate") for clip in islice(_first_clips(context), _CLIPS_PROBED))
    return next((rate for rate, _ in rates.most_common() if rate), None)


def _first_clips(context: Context) -> Iterator[str]:
    target = context.target
    if target is None:
        return iter(())
    if target.is_dir():
        return filter(looks_like_audio, walk_files(target, context.options.out))
    source = context.lines(target)
    head = source if source.is_json_array else replace(source, lines=source.lines.head(_CLIPS_PROBED))
    return filter(None, (read_manifest if is_manifest(head) else read_table)(head, context.root)["audio"])
