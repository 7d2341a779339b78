"""Coqui's formatters, each of which turns one kind of list into samples."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.rules import audio, lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui import names
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, drops, only
from tts_datacheck.trainers.shared.list_steps import MISREAD
from tts_datacheck.trainers.shared.tables import (
    CELLS,
    LACKS_TEXT,
    HeadedList,
    NamedClips,
    PickedColumns,
    first_line,
    quote_steps,
)

# The folder of the clips, what is added to a name, and the place of the transcript.
_BY_NAME = {
    "ljspeech": ("wavs", ".wav", 2),
    "thorsten": ("wavs", ".wav", 1),
    "ruslan": ("RUSLAN", ".wav", 1),
    "css10": ("", "", 1),
}
NAMES = ("coqui", *_BY_NAME)
_NO_COLUMN = Crash(
    "IndexError", AT_START, "list index out of range|expects 3 pipe", f"formatters.py:({'|'.join(_BY_NAME)})"
)
_NO_HEADER = Crash("AssertionError", AT_START, says="^$", inside="formatters.py:coqui")
_NO_ROWS = Crash("IndexError", AT_START, says="list index out of range", inside="formatters.py:coqui")
# Of those that go by name.
OTHER_GATES = (crashes(lists.too_few_columns("name|text|text"), _NO_COLUMN), *kit.may_drop(audio.not_wav))
_FORM = pl.col("form")
IS_OUTSIDE = (_FORM == "path") & pl.col("path_intact")
_HEADER = "audio_file|text|speaker_name"


def _is_moved(context: kit.Context, folder: Path) -> bool:
    """Whether lists there get a dataset's path of their own. Those that replace the user's keep theirs."""
    replaces = context.target and context.target.parent == folder and not context.source_format
    return folder == context.out and not replaces


@dataclass(frozen=True, kw_only=True)
class _Based(PickedColumns):
    """`base` is the dataset's path."""

    starts: tuple[str, ...] = ("",)  # a whole path has to begin with one of them

    def with_audio(self, context: kit.Context, rows: pl.DataFrame, finder: kit.Finder) -> pl.DataFrame:
        rows, path = super().with_audio(context, rows, finder), pl.col("path")
        is_windows = context.platform == "windows"
        spelt = path.str.replace_all("\\", "/", literal=True).str.to_lowercase() if is_windows else path
        is_whole = spelt.str.contains("^([a-z]:)?/" if is_windows else "^/") & pl.col("path_intact")
        fits = (spelt.str.starts_with(start.lower() if is_windows else start) for start in self.starts)
        is_outside = is_whole & ~pl.any_horizontal(False, *fits)
        return rows.with_columns(form=pl.when(is_outside & _FORM.is_null()).then(pl.lit("path")).otherwise(_FORM))


@dataclass(frozen=True, kw_only=True)
class _ByName(NamedClips, _Based):
    def for_lists_in(self, context: kit.Context, rows: pl.DataFrame, folder: Path) -> PickedColumns:
        """The user's dataset stays the path while its clips are used, so that they keep their names."""
        own = self.base / self.subfolder
        stays = os.path.isdir(own) and not os.path.islink(own) and not names.holds_all(folder, rows)
        return replace(self, base=folder) if _is_moved(context, folder) and not stays else self

    def name(self, rows: pl.DataFrame, path: Path, original: Path | None) -> pl.Expr:
        return names.from_folder(self.base / self.subfolder)

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        """`..` leads nowhere from a folder that is not there."""
        marker = self.base / self.subfolder / ".keep"
        is_needed = self.subfolder and (self.base == context.out or not os.path.isdir(marker.parent))
        return {**super().write(context, rows, path, original), **({marker: ""} if is_needed else {})}


@dataclass(frozen=True, kw_only=True)
class _Coqui(HeadedList, _Based):
    def for_lists_in(self, context: kit.Context, rows: pl.DataFrame, folder: Path) -> PickedColumns:
        """The path is a folder that holds every clip, and that is likely to be moved as a whole."""
        if not _is_moved(context, folder):
            return self
        homes = (folder, folder.parent, context.root, self.base, *context.origins)
        return replace(self, base=next((home for home in homes if names.holds_all(home, rows)), folder))

    def name(self, rows: pl.DataFrame, path: Path, original: Path | None) -> pl.Expr:
        return names.from_folder(self.base)

    def locate_clips(self, context: kit.Context, names: pl.Series) -> pl.Series:
        return kit.locate(names, self.base, context.platform)

    def pick(self, source: kit.Lines) -> tuple[pl.Expr, pl.Expr]:
        fields = self.layout(source).fields
        places = {"audio_file": fields.index("path"), "text": fields.index("text")}
        places |= {name: place for place, name in enumerate(first_line(source))}
        return CELLS.list.get(places["audio_file"], null_on_oob=True), CELLS.list.get(places["text"], null_on_oob=True)

    def header_gates(self, source: kit.Lines) -> Iterator[kit.Gate]:
        is_empty, is_marked = (
            not (source.lines.slice(1) != "").any(),
            source.lines.head(1).str.starts_with(kit.BOM + "audio_file").any(),
        )
        yield crashes(replace(lists.empty_list("list", "Add rows below its header."), where=is_empty), _NO_ROWS)
        lacks_names = not is_empty and not {"audio_file", "text"} <= set(first_line(source))
        yield crashes(only(lacks_names, lists.wrong_header(_HEADER, is_marked)), _NO_HEADER)


def build_format(name: str, base: Path, starts: tuple[str, ...]) -> PickedColumns:
    if name == "coqui":
        return _Coqui(
            base=base,
            starts=starts,
            shape=_HEADER,
            naming_rule=(
                "Names do not lead to their clips, as the trainer takes a whole path, which counts from the"
                " dataset's path"
            ),
        )
    subfolder, suffix, text_at = _BY_NAME[name]
    path = Path(subfolder, "NAME").as_posix() + suffix
    rule = Message("Names do not lead to their clips, as the trainer opens {path} in the dataset's path", path=path)
    shape = "name" + "|text" * text_at
    return _ByName(
        base=base, starts=starts, shape=shape, naming_rule=rule, subfolder=subfolder, suffix=suffix, text_at=text_at
    )


def likeliest(context: kit.Context, path: Path | None) -> str:
    """Only `coqui` can name any clip, and a speaker."""
    sample = [] if context.source_format else context.sample(path)
    if not (path and sample) or context.lines(path).dialect.header:
        return "coqui"
    paths = sum("/" in row[0] and looks_like_audio(row[0]) for row in sample)
    return "coqui" if 2 * paths > len(sample) else "ljspeech"


def steps(table: PickedColumns) -> Iterator[Step]:
    """The rows that are still in use after these are the formatter's samples."""
    if isinstance(table, NamedClips):
        yield from (crashes(only(LACKS_TEXT, check), _NO_COLUMN) for check in table.form_checks())
        yield kit.stops(LACKS_TEXT & ~pl.col("is_row"))
        # Only a repair gets here: it has found a clip that no name can lead to.
        misnamed = kit.ON_DISK & pl.col("path_intact") & ~pl.col("audio").str.ends_with(table.suffix)
        summary = Message("Clips do not end in {suffix}, which the formatter adds to each name", suffix=table.suffix)
        yield drops(replace(audio.not_wav(), summary=summary, where=misnamed))
        return
    yield from quote_steps()
    then = "The formatter leaves them out, with one count in the log."
    names_the_folder = CELLS.list.first().eq_missing("")  # which exists
    yield from table.skipping_steps(MISREAD & ~names_the_folder, then)
    yield drops(only(kit.USED & ~MISREAD, audio.missing_audio()), then)
