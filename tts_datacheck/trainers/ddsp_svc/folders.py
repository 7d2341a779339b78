"""A folder such as data/train: the clips under `audio`, and each kind of feature in a folder beside it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import features, lists
from tts_datacheck.rules.wording import advise_rerun
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.ddsp_svc import shifts
from tts_datacheck.trainers.ddsp_svc.settings import NO_TABLE, DdspSettings
from tts_datacheck.trainers.kit import AT_START, Crash, crashes, warns

AUDIO, STEP = "audio", "preprocess.py"
NO_SHIFT = Crash(
    "KeyError",
    "The trainer stops with {exception} on half of its visits to such a row.",
    inside="data_loaders.py:get_data",
)
# `clip` is the name under `audio`, which `home` holds. `shift` is null if the table lacks the clip.
OWN_COLUMNS: columns.Schema = {"home": pl.String, "clip": pl.String, "shift": pl.Float64, "shift_misnamed": pl.Boolean}
_FOLDER_TOKEN = r"^([^_-]*)"


def training_folder(target: Path) -> Path | None:
    """From the checkout, `data`, `data/train` or `data/train/audio`."""
    near = (target / "data/train", target / "train", *([target.parent] if target.name == AUDIO else ()), target)
    return next((folder for folder in near if os.path.isdir(folder / AUDIO)), None)


def is_prepared(home: Path) -> bool:
    return os.path.isdir(home / "units") or os.path.isfile(home / shifts.FILE)


def feature_path(kind: str) -> pl.Expr:
    return pl.format("{}/{}/{}.npy", "home", pl.lit(kind), "clip")


def number_as_read(clip: pl.Expr) -> pl.Expr:
    """The clip's folders, up to their first `_` or `-`. Null unless that is all digits."""
    token = clip.str.extract(r"^(.*)/").str.extract(_FOLDER_TOKEN)
    return pl.when(token.str.contains(r"^\d+$")).then(token.cast(pl.Int64, strict=False))


@dataclass(frozen=True, kw_only=True)
class ClipFolder(kit.Format):
    settings: DdspSettings
    has_features: bool
    folder: str | None = "data"
    names_clips: bool = False

    def is_taken(self, name: pl.Expr) -> pl.Expr:
        """Letter case counts, on every system."""
        return pl.any_horizontal(name.str.ends_with(f".{ending}") for ending in self.settings.endings)

    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        """Rows are numbered as the loader sorts them. A clip that it skips has the number 0."""
        names = sorted(_names(path / AUDIO), key=lambda name: name.replace("/", _separator(context)))
        clip, top = pl.col("clip"), pl.col("clip").str.extract(r"^([^/]*)/")
        taken, stem = self.is_taken(clip), clip.str.replace(r"\.[^./]*$", "")
        is_lost = clip.str.contains(kit.AUDIO_NAME) & ~taken.any().over(stem)
        rows = pl.DataFrame({"clip": names}, {"clip": pl.String}).filter(taken | is_lost)
        audio = pl.lit(f"{(path / AUDIO).as_posix()}/") + clip
        rows = rows.with_columns(
            line=(taken.cum_sum() * taken).cast(pl.Int32),
            home=pl.lit(path.as_posix()),
            audio=audio,
            path=self.listed(context, audio),
            raw=self.listed(context, audio),
            speaker=pl.coalesce(top.str.extract(r"^(\d+)([_-]|$)"), top),
            is_row=True,
            unclear=False,
            path_intact=True,
        )
        rows = columns.completed(rows, {**columns.LISTED, **OWN_COLUMNS})
        return self._with_shifts(context, rows, path / shifts.FILE) if self._has_table else kit.Loaded(rows)

    @property
    def _has_table(self) -> bool:
        return self.has_features and self.settings.has_mels

    def _with_shifts(self, context: kit.Context, rows: pl.DataFrame, file: Path) -> kit.Loaded:
        if not os.path.isfile(file):
            summary = Message(
                "{path} does not exist, which is written once the whole folder is done", path=words.shown(file)
            )
            missing = features.missing_step(file, STEP, True, summary)
            return kit.Loaded(rows, (crashes(missing, NO_TABLE),))
        table = shifts.read_shifts(file)
        if table is None:
            broken = features.bad_table(Message("{file} cannot be loaded", file=shifts.FILE), advise_rerun(STEP), True)
            exception = "UnpicklingError" if file.stat().st_size else "EOFError"
            return kit.Loaded(rows, (crashes(replace(broken, file=file), Crash(exception, AT_START)),))
        either = {name.replace("\\", "/"): shift for name, shift in table.items()}
        as_read = pl.col("clip").str.replace_all("/", _separator(context), literal=True)
        shift = pl.col("clip").replace_strict(either, default=None, return_dtype=pl.Float64)
        return kit.Loaded(rows.with_columns(shift=shift, shift_misnamed=~as_read.is_in(list(table))))

    def adopt(self, context: kit.Context, corpus: kit.Loaded) -> kit.Loaded:
        """Several speakers get the numbers from 1, and keep their names in those of their folders."""
        speaker = pl.col("speaker")
        number = pl.when(speaker.is_not_null()).then(pl.col("line").first().over(speaker)).rank("dense").cast(pl.String)
        folder = pl.format("{}_{}/", number, speaker.str.replace_all(r"[^\w-]", "_").str.head(60))
        is_several = speaker.is_not_null() & (speaker.drop_nulls().n_unique() > 1)
        rows = corpus.rows.with_columns(
            clip=pl.when(is_several).then(folder).otherwise(pl.lit("")) + pl.col("audio").str.extract(r"([^/]*)$"),
            speaker=pl.when(is_several).then(number),
            text=pl.lit(None, pl.String),
        )
        not_yet = warns(lists.plain_corpus("the folders data/train/audio and data/val/audio", True))
        return replace(corpus, rows=columns.completed(rows, OWN_COLUMNS), gates=(not_yet, *corpus.gates))

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        """The folder is the list, so what is not among the rows has to leave it."""
        before = self.read(context, path).rows if path == original else None
        rows = rows.filter(columns.ON_DISK).with_columns(wish=self._wish())
        stays = (pl.col("audio") == pl.lit(f"{path.as_posix()}/{AUDIO}/") + pl.col("wish")).fill_null(False)
        free = kit.FreeNames(rows.filter(stays)["wish"])
        files: dict[Path, bytes | Path | None] = {}
        if before is not None:
            taken = before.filter(pl.col("line") > 0)["clip"]
            files |= {file: None for name in taken for file in self._files(path, name) if os.path.lexists(file)}
        table = {}
        for row in rows.with_columns(stays=stays).iter_rows(named=True):
            name = row["wish"] if row["stays"] else free.take(PurePosixPath(row["wish"]))
            files |= {place: source for source, place in self._copies(row, path, name)}
            if row["shift"] is not None:
                table[name.replace("/", _separator(context))] = row["shift"]
        if self._has_table and (table or kit.TRAIN not in rows["split"]):  # validation needs the file, and no entry
            files[path / shifts.FILE] = shifts.write_shifts(table)
        return files

    def _wish(self) -> pl.Expr:
        """A clip keeps its folders, unless the loader would not find its speaker's number in them."""
        clip, speaker = pl.col("clip"), pl.col("speaker")
        name = clip.str.replace(r"[^/]*$", "") + pl.col("audio").str.extract(r"([^/]*)$")
        if self.settings.speakers <= 1:
            return name
        fits = speaker.is_null() | number_as_read(clip).eq_missing(speaker.cast(pl.Int64, strict=False))
        joint = pl.when(clip.str.contains("/", literal=True)).then(pl.lit("_")).otherwise(pl.lit("/"))
        return pl.when(fits).then(name).otherwise(speaker + joint + name)

    def _files(self, home: Path, name: str) -> list[Path]:
        kinds = self.settings.features if self.has_features else ()
        return [home / AUDIO / name, *(home / kind / f"{name}.npy" for kind in kinds)]

    def _copies(self, row: dict[str, object], path: Path, name: str) -> Iterator[tuple[Path, Path]]:
        """Features follow their clip, unless a repair has changed its sound."""
        clip, *places = self._files(path, name)
        yield Path(str(row["audio"])), clip
        if places and not row["invalidated"]:
            sources = self._files(Path(str(row["home"])), str(row["clip"]))[1:]
            yield from (pair for pair in zip(sources, places, strict=True) if os.path.isfile(pair[0]))


def _separator(context: kit.Context) -> str:
    return "\\" if context.platform == "windows" else "/"


def _names(folder: Path) -> Iterator[str]:
    """Hidden files count too, such as the `._a.wav` that a Mac leaves in an archive."""
    for parent, _, files in os.walk(folder):
        names = (Path(parent, file).relative_to(folder).as_posix() for file in files)
        yield from (name for name in names if not re.search("[\ud800-\udfff]", name))
