"""The formats of a plain corpus, which belongs to no trainer."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from tts_datacheck.audio.header import probe_header
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.plugins import Registry
from tts_datacheck.core.results import TRAIN, VALIDATION, Check, Gate
from tts_datacheck.formats.base import Context, Format, Loaded
from tts_datacheck.formats.corpus import home_of_names
from tts_datacheck.formats.delimited import column_doubts, encoding_doubt, needs_utf8
from tts_datacheck.formats.dialect import Dialect, looks_like_audio
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.folder import read_folder
from tts_datacheck.formats.folder_names import folders_of, speaker_doubt, splits_of, with_split_of_folders
from tts_datacheck.formats.manifest import is_manifest, lines_of, read_manifest, write_manifest
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.table import lacks_bars, read_table, write_table
from tts_datacheck.formats.table_columns import table_layout
from tts_datacheck.route.walk import Step, warns
from tts_datacheck.rules import lists

_CLIPS_PROBED = 50


@dataclass(frozen=True, kw_only=True)
class PlainFormat(Format):
    """A layout of a corpus. docs/extending.md has an example."""

    name: str
    output: str = ""  # what a repair calls the file under --out. Without it, the repair is written as a manifest
    is_opaque: bool = True
    has_speaker_folders: bool = False  # so --speaker-level applies

    @abstractmethod
    def recognise(self, context: Context, path: Path) -> bool: ...

    def describe(self, context: Context, path: Path) -> str:
        """Its form, as users are shown it."""
        return self.name

    def name_output(self, context: Context, path: Path) -> str:
        return self.output

    def check_lines(self, context: Context, path: Path) -> Check:
        """For lines that cannot be made out."""
        return lists.wrong_columns(self.describe(context, path))

    def saving_gates(self, context: Context, path: Path) -> Iterator[Gate]:
        """What a repair changes in this file although no row is at fault, so that a scan has to name it."""
        return iter(())

    def home_of_copies(self, rows: pl.DataFrame, path: Path) -> Path:
        return home_of_names(rows, path)

    def from_records(
        self, context: Context, path: Path, records: Iterable[Mapping[str, object]], *gates: Step
    ) -> Loaded:
        """For `read`: the rows of records that have the keys of a manifest, such as path, text and speaker."""
        return self._from_lines(context, path, (json.dumps(dict(record)) for record in records), *gates)

    def from_parts(self, context: Context, path: Path, parts: Sequence[tuple[Sequence[str], Loaded]]) -> Loaded:
        """For `read`: the rows of several lists, each with the names that may tell its split."""
        splits = splits_of([names for names, _ in parts])
        frames = (
            part.rows.with_columns(pl.col("listed_split").fill_null(pl.lit(VALIDATION if split else None, pl.String)))
            for (_, part), split in zip(parts, splits, strict=True)
        )
        gates = (gate for _, part in parts for gate in part.gates)
        return self._from_lines(context, path, chain.from_iterable(map(lines_of, frames)), *gates)

    def _from_lines(self, context: Context, path: Path, lines: Iterable[str], *gates: Step) -> Loaded:
        listing = path / self.name if path.is_dir() else path  # names count from beside it
        source = Lines(listing, pl.Series("raw", list(lines), pl.String), Decoded(""), Dialect())
        return self._loaded(context, read_manifest(source, context.root), *gates)

    def _loaded(self, context: Context, rows: pl.DataFrame, *gates: Step) -> Loaded:
        if not context.origins:  # a conversion's own manifest has said all that is known
            rows = with_split_of_folders(rows)
        if context.options.one_speaker:
            rows = rows.with_columns(speaker=pl.lit(None, pl.String))
        return Loaded(rows.with_columns(path=self.listed(context, pl.col("audio"))), gates)


@dataclass(frozen=True, kw_only=True)
class AudioFolder(PlainFormat):
    """It is only read: a repair lists its clips in a manifest."""

    name: str = "folder"
    has_speaker_folders: bool = True
    is_opaque: bool = False

    def recognise(self, context: Context, path: Path) -> bool:
        return path.is_dir()

    def describe(self, context: Context, path: Path) -> str:
        return "a folder of audio"

    def read(self, context: Context, path: Path) -> Loaded:
        options = context.options
        rows, saved = read_folder(path, options.out, options.encoding, options.speaker_level)
        doubt = warns(speaker_doubt(path, folders_of(rows["raw"], path), options))
        return self._loaded(context, rows, encoding_doubt(saved), doubt)


@dataclass(frozen=True, kw_only=True)
class PlainTable(PlainFormat):
    name: str = "table"
    output: str = "metadata.csv"
    is_opaque: bool = False

    def recognise(self, context: Context, path: Path) -> bool:
        return True

    def describe(self, context: Context, path: Path) -> str:
        return str(table_layout(context.lines(path)))

    def saving_gates(self, context: Context, path: Path) -> Iterator[Gate]:
        source = context.lines(path)
        yield _prefers_utf8(source)
        separated = replace(lists.wrong_separator(), where=lacks_bars(source))
        yield warns(separated, "Trainers that read a metadata.csv without a header split it at bars.")

    def read(self, context: Context, path: Path) -> Loaded:
        source = context.lines(path)
        doubts = (encoding_doubt(source.decoded), *column_doubts(source, "speaker", "language", "text"))
        return self._loaded(context, read_table(source, context.root), *doubts)

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> dict[Path, str]:
        assert original, "a table keeps the columns that it was saved with"
        return {path: write_table(context.lines(original), context.root, rows, path == original)}


@dataclass(frozen=True, kw_only=True)
class Manifest(PlainFormat):
    name: str = "manifest"
    output: str = "manifest.jsonl"
    is_opaque: bool = False

    def recognise(self, context: Context, path: Path) -> bool:
        return is_manifest(context.lines(path))

    def describe(self, context: Context, path: Path) -> str:
        return '{"audio_filepath": ..., "text": ...}'

    def name_output(self, context: Context, path: Path) -> str:
        return "manifest.json" if context.lines(path).is_json_array else self.output

    def check_lines(self, context: Context, path: Path) -> Check:
        advice = (
            "Write each as valid JSON that names its clip: on one line, in double quotes, with no comma before the"
            " closing brace."
        )
        ends = pl.col("raw").str.replace(r"^(.{40}).{4,}(.{30})$", "${1}...${2}")
        return replace(super().check_lines(context, path), advice=advice, detail=None, excerpt=ends)

    def saving_gates(self, context: Context, path: Path) -> Iterator[Gate]:
        yield _prefers_utf8(context.lines(path))

    def read(self, context: Context, path: Path) -> Loaded:
        source = context.lines(path)
        return self._loaded(context, read_manifest(source, context.root), encoding_doubt(source.decoded))

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> dict[Path, str]:
        return {path: write_manifest(rows, path == original, context.lines(original) if original else None)}


def _prefers_utf8(source: Lines) -> Gate:
    return warns(needs_utf8(source.decoded).check, "Most trainers need UTF-8.")


_BUILT_IN = "tts_datacheck.formats.built_in:FORMATS"
FORMATS = Registry("tts_datacheck.formats", PlainFormat, _BUILT_IN)  # type: ignore[type-abstract]


def recognise(context: Context, path: Path) -> PlainFormat:
    """The latest format is asked first: so plug-ins come before the built-in ones, and a table is the last resort."""
    return next(plain for plain in reversed(list(FORMATS.values())) if plain.recognise(context, path))


def format_of_split(context: Context, name: str, path: Path | None) -> Format | None:
    """What a list is in, if that is not the trainer's own format. The --val of a corpus is a corpus too."""
    if name == TRAIN or not context.source_format or path == context.target:
        return context.source_format
    return recognise(context, path) if path and path == context.options.val else None


def commonest_rate(context: Context) -> int | None:
    """Among the target's first clips."""
    return commonest_rate_of(_first_clips(context))


def commonest_rate_of(clips: Iterable[str]) -> int | None:
    rates = Counter(probe_header(clip).get("rate") for clip in islice(clips, _CLIPS_PROBED))
    return next((rate for rate, _ in rates.most_common() if rate), None)


def _first_clips(context: Context) -> Iterator[str]:
    target = context.target
    if target is None:
        return iter(())
    if context.is_opaque(target):
        return filter(None, context.corpus().rows["audio"])
    if target.is_dir():
        return filter(looks_like_audio, walk_files(target, context.options.out))
    source = context.lines(target)
    head = source if source.is_json_array else replace(source, lines=source.lines.head(_CLIPS_PROBED))
    return filter(None, (read_manifest if is_manifest(head) else read_table)(head, context.root)["audio"])
