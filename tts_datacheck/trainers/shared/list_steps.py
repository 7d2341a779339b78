"""Which lists a trainer opens, and what happens to lines that are not in its form."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import MISSING
from tts_datacheck.core import words
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.results import TRAIN, VALIDATION, Check, Crash, Edit, Gate
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.delimited import NO_FILE, Delimited, FileList, encoding_doubt, needs_locale, needs_utf8
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import format_of_split
from tts_datacheck.route.walk import AT_START, Computed, Step, crashes, drops, notes, only, stops, unchecked
from tts_datacheck.rules import audio, is_of, splits
from tts_datacheck.rules import lists as rules
from tts_datacheck.trainers.base import Split
from tts_datacheck.trainers.settings import SettingsReader

GateMaker = Callable[[Check], Gate]
UNPACKING = Crash("ValueError", AT_START, says="(not enough|too many) values to unpack")
NO_LIST = replace(NO_FILE, inside="load_filepaths_and_text|get_data_path_list|dataset_train.py:__init__")
NO_SAMPLES = Crash("ValueError", AT_START, says="num_samples should be a positive integer")  # from torch's sampler
# The clips of LJSpeech and VCTK, which trainers' sample lists name.
_STOCK_CLIP = re.compile(r"(^|/)(LJ\d{3}-\d{4}|p\d{3}_\d{3}(_mic\d)?)\.wav$")
LISTS = ("data.training_files", "data.validation_files")
MISREAD = ~pl.col("path_intact") | ~pl.col("is_row")
PADDED_LANGUAGE = pl.col("raw").str.split("|").list.get(2, null_on_oob=True) != pl.col(
    "language"
)  # in the third column
NO_JUNK = stops(~pl.col("is_row"))


def crash_with(raises: Crash, then: str = "") -> GateMaker:
    return lambda check: crashes(check, raises, then)


def skips(check: Check) -> Gate:
    """To skip a blank line or a header loses nothing."""
    is_junk = is_of(check, rules.blank_line, rules.non_data_line)
    return notes(check, "The trainer skips them.") if is_junk else drops(check)


def plain_open(context: Context) -> Callable[[Decoded], Gate]:
    """The gate on encoding for a trainer that names none when it opens a file."""
    return needs_locale if context.platform == "windows" else needs_utf8


def saving_gates(source: Lines, needs: Callable[[Decoded], Gate] = needs_utf8) -> list[Gate]:
    """About the encoding of one of a folder's files."""
    return [gate.in_file(source.path) for gate in (needs(source.decoded), encoding_doubt(source.decoded))]


def delimited_split(
    context: Context,
    list_format: Delimited,
    name: str,
    path: Path | None,
    key: str,
    route: Iterable[Step],
    output: str,
    no_list: Crash = NO_FILE,
) -> Split:
    """`key` is the setting that names the list, and `no_list` what the trainer raises without the file."""
    source_format = format_of_split(context, name, path)
    split = Split(
        name=name, format=list_format, path=path, route=tuple(route), output=output, source_format=source_format
    )
    if source_format or (path and os.path.exists(path)):
        return split
    return replace(split, absence=list_format.stand_in(crashes(rules.missing_list(path or Path(output), key), no_list)))


def list_split(
    context: Context,
    list_format: FileList,
    name: str,
    path: Path | None,
    key: str,
    route: Iterable[Step],
    output: str = "",
) -> Split:
    """For a list that the config names under `key`, if at all. A repair points that key at its own."""
    output = output or ("val.txt" if name == VALIDATION else f"{name}.txt")
    split = replace(delimited_split(context, list_format, name, path, key, route, output, NO_LIST), config_key=key)
    if split.source_format:
        return split
    if path is None:
        what = Message("The {split} list, as no config names one", split=as_message(name))
        if context.config:
            what = Message("The {split} list, as the config names none", split=as_message(name))
        unnamed = Computed(unchecked(what), declares=split.load(context).gates)
        return replace(split, absence=list_format.stand_in(unnamed))
    if name == VALIDATION and not split.absence and _is_left_over(context, list_format, path):
        gate = Gate(splits.stock_validation(path, key), "crash", "The trainer stops when it cannot load them.")
        return replace(split, absence=list_format.stand_in(gate), path=None)
    return split


@dataclass(frozen=True)
class TwoLists:
    """The training and the validation list, with the keys that name them in the config."""

    context: Context
    keys: tuple[str, str]
    training: Path | None
    validation: Path | None

    @classmethod
    def read(cls, reader: SettingsReader, keys: tuple[str, str] = LISTS) -> "TwoLists":
        context = reader.context
        training = named_list(reader, keys[0], context.target, is_target=True)
        return cls(context, keys, training, named_list(reader, keys[1], context.options.val))

    def splits(
        self, list_format: FileList, training: Iterable[Step], validation: Iterable[Step]
    ) -> tuple[Split, Split]:
        return (
            list_split(self.context, list_format, TRAIN, self.training, self.keys[0], training),
            list_split(self.context, list_format, VALIDATION, self.validation, self.keys[1], validation),
        )


def _is_left_over(context: Context, list_format: FileList, validation: Path) -> bool:
    """Whether this is a sample list beside the user's own data, and not one whose clips have merely moved."""

    def is_stock_without_audio(file: Path) -> bool:
        paths = [row[0] for row in context.sample(file)]
        if not paths or not all(map(_STOCK_CLIP.search, paths)):
            return False
        return not any(map(os.path.isfile, list_format.locate(context, pl.Series(paths))))

    if context.target is None or context.options.val or not is_stock_without_audio(validation):
        return False
    if context.source_format or not is_stock_without_audio(context.target):
        return True
    # A part of the same corpus, whose clips have moved: they can be found by name, and the sample list's cannot.
    here = {os.path.basename(path) for path in walk_files(context.root, context.options.out)}
    own, stock = ({os.path.basename(row[0]) for row in context.sample(file)} for file in (context.target, validation))
    return bool(own & here) and not stock & here


def named_list(
    reader: SettingsReader, key: str, given: Path | None, is_target: bool = False, expands_home: bool = False
) -> Path | None:
    """The list that a flag names, or else the one that the config does."""
    named = reader.value(key, MISSING if is_target else "", required=given is None, shown=False)
    path = reader.context.resolve(os.path.expanduser(named) if expands_home and isinstance(named, str) else named)
    if given is None and path is None and reader.config and reader.config.has(key):
        reader.refuse(NO_LIST, key, named, "the path of a list")
    if given is None and path and (moved := _moved_list(reader.context, path)):
        advice = Message(
            "It now lies at {path}. Point {key} there, as `datacheck fix` does.", path=words.shown(moved), key=key
        )
        check = replace(
            rules.missing_list(path, key), advice=advice, edits=(Edit.of(key, reader.context.named(moved)),)
        )
        reader.add(crashes(check, NO_LIST), key)
        return moved
    if given and path and not reader.context.source_format:
        same = os.path.exists(path) and os.path.samefile(path, given)
        reader.compare_list(key, named, given, not same)
    return given or path


def _moved_list(context: Context, named: Path) -> Path | None:
    """A list whose folder is gone, and which lies under its name with the rest of the set."""
    if context.source_format or os.path.isdir(named.parent):
        return None
    *_, folder, name = "", *re.split(r"[/\\]", named.as_posix())
    homes = [path.parent for path in (context.target, context.config and context.config.path) if path]
    places = (context.root / folder / name, *(home / name for home in homes))
    return next(filter(os.path.isfile, places), None)


def line_checks(shape: str, hint: str = "") -> list[Check]:
    """Why a line may split into other columns than `shape` shows."""
    return [rules.blank_line(), rules.non_data_line(), rules.wrong_separator(), rules.wrong_columns(shape, hint)]


def name_checks() -> list[Check]:
    """Why a line that splits well may still name another clip than was meant."""
    return [rules.byte_order_mark(), rules.stray_characters()]


def _count_fits(layout: Layout) -> pl.Expr:
    return pl.col("field_count").is_between(layout.counts[0], layout.counts[-1]).fill_null(False)


def column_steps(layout: Layout, react: GateMaker, hint: str = "") -> Iterator[Step]:
    """Lines that split into the wrong number of columns."""
    for check in line_checks(str(layout), hint):
        yield react(only(~_count_fits(layout), check))


def path_steps(layout: Layout, react: GateMaker) -> Iterator[Step]:
    """Lines that split well, but leave the trainer with a path that is not the one meant."""
    for check in (*line_checks(str(layout)), *name_checks()):
        yield react(only(_count_fits(layout) & MISREAD, check))
    yield notes(rules.padding(), "The trainer takes them for part of the text.")


def finding_steps(layout: Layout, raises: Crash) -> Iterator[Step]:
    """For a trainer that stops at a path that leads to no file."""
    yield from path_steps(layout, crash_with(raises))
    yield NO_JUNK
    yield crashes(audio.missing_audio(), raises)


def unpacking_steps(layout: Layout, filters: Iterable[Step], hint: str = "") -> Iterator[Step]:
    """The start-up that VITS handed down: unpack each line, filter by its text, and take the size of its file."""
    yield from column_steps(layout, crash_with(UNPACKING), hint)
    yield from filters
    yield from finding_steps(layout, NO_FILE)
