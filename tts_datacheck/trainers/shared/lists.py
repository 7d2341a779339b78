"""Loading and writing a trainer's list, and what happens to lines that are not in its form."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import MISSING
from tts_datacheck.core import columns
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import TRAIN, VALIDATION, Check, Crash, Gate
from tts_datacheck.formats.filelist import SURPLUS, parse
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.paths import locate
from tts_datacheck.rules import config as config_rules
from tts_datacheck.rules import lists as rules
from tts_datacheck.rules import splits
from tts_datacheck.simulate.route import Step, crashes, drops, notes, only, stops, unchecked, warns
from tts_datacheck.trainers.base import Loaded, Part
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.shared.corpus import load_corpus_as
from tts_datacheck.trainers.shared.settings import AT_START, SettingsReader

Reaction = Callable[[Check], Gate]
NOT_UTF8 = Crash("UnicodeDecodeError", AT_START, says="'utf-8' codec can't decode")
UNPACKING = Crash("ValueError", AT_START, says="(not enough|too many) values to unpack")
NO_FILE = Crash("FileNotFoundError", AT_START, says="No such file|cannot find the (file|path)")
NO_LIST = replace(NO_FILE, inside="load_filepaths_and_text|get_data_path_list|dataset_train.py:__init__")
# The clips of LJSpeech and VCTK, which trainers' sample lists name.
_STOCK_CLIP = re.compile(r"(^|/)(LJ\d{3}-\d{4}|p\d{3}_\d{3}(_mic\d)?)\.wav$")
NO_JUNK = stops(~pl.col("is_row"))


def crash_with(raises: Crash, then: str = "") -> Reaction:
    return lambda check: crashes(check, raises, then)


def skips(check: Check) -> Gate:
    """To skip a blank line or a header loses nothing."""
    return notes(check, "The trainer skips them.") if check.rule in ("blank-line", "non-data-line") else drops(check)


def needs_utf8(decoded: Decoded) -> Gate:
    check = rules.wrong_encoding(decoded.encoding, decoded.lines, decoded.encoding != "utf-8")
    if decoded.encoding in ("utf-16-le", "utf-16-be"):  # without a mark it may pass for UTF-8, full of zero bytes
        return crashes(check, Crash("ValueError", AT_START))
    return crashes(check, NOT_UTF8)


@dataclass(frozen=True)
class ListReader:
    """How one trainer opens its lists."""

    context: Context
    layout: Layout
    base: Path | None = None
    either_slash: bool = False
    expands_home: bool = False
    encoding_gate: Callable[[Decoded], Gate] = needs_utf8
    lone_speaker: str = "0"  # for a corpus that names none

    def part(self, name: str, file: Path | None, key: str, route: Iterator[Step], output: str = "") -> Part:
        corpus = self.context.corpus and name == TRAIN
        part = Part(
            name,
            file,
            load=self._load_corpus if corpus else lambda: self.load(name, file, key),
            route=tuple(route),
            write=lambda rows, in_place: write_list(rows, self.layout),
            output=output or {TRAIN: "train.txt", VALIDATION: "val.txt"}.get(name, f"{name}.txt"),
            key=key,
            replaceable=not corpus,
            columns=self.layout.counts[-1],
        )
        if name == VALIDATION and file and self._is_left_over(file):
            gate = Gate(splits.stock_validation(file, key), "crash", "The trainer stops when it cannot load them.")
            return replace(part, file=None, load=lambda: absent(gate, fields=self.layout.fields))
        return part

    def _is_left_over(self, validation: Path) -> bool:
        """Whether this is a sample list beside the user's own data, and not one whose clips have merely moved."""
        context = self.context
        if context.target is None or context.options.val or not self._is_stock_without_audio(validation):
            return False
        return context.corpus or not self._is_stock_without_audio(context.target)

    def _is_stock_without_audio(self, file: Path) -> bool:
        paths = [row[0] for row in self.context.sample(file)]
        if not paths or not all(map(_STOCK_CLIP.search, paths)):
            return False
        return not any(map(os.path.isfile, self.locate(pl.Series(paths))))

    def load(self, name: str, file: Path | None, key: str) -> Loaded:
        if file is None:
            why = "the config names none" if self.context.config else "no config names one"
            never = (crashes(rules.missing_list(Path(), key, False), NO_LIST), needs_utf8(Decoded("")))  # for `explain`
            return absent(unchecked(f"The {name} list, as {why}"), *never, fields=self.layout.fields)
        if not os.path.exists(file):
            return absent(crashes(rules.missing_list(file, key), NO_LIST), fields=self.layout.fields)
        source = self.context.lines(file)
        rows = parse(
            source, self.layout, lambda path: os.path.isfile(os.path.join(self.base or self.context.root, path))
        )
        decoded = source.decoded
        gates = (self.encoding_gate(decoded), warns(rules.unsure_encoding(decoded.encoding, decoded.rivals)))
        return Loaded(rows.with_columns(audio=self.locate(rows["path"])), (*gates, *self._stale_cleaned(file, rows)))

    def locate(self, paths: pl.Series) -> pl.Series:
        if self.either_slash:
            paths = paths.str.replace_all("\\", "/", literal=True)
        if self.expands_home:
            paths = paths.str.replace("^~/", Path.home().as_posix().replace("$", "$$") + "/")
        return locate(paths, self.base or self.context.root, self.context.platform)

    def _load_corpus(self) -> Loaded:
        loaded = load_corpus_as(self.context, self.layout, self.base, self.lone_speaker)
        return replace(
            loaded, gates=(crashes(rules.plain_corpus(f"a list of {self.layout}", True), NO_FILE), *loaded.gates)
        )

    def _stale_cleaned(self, file: Path, rows: pl.DataFrame) -> Iterator[Gate]:
        raw = file.with_suffix("")
        if file.suffix != ".cleaned" or not raw.is_file():
            return
        try:
            before = parse(self.context.lines(raw), Layout(("path",), ignores_extra=True))["path"].drop_nulls()
        except DatacheckError:
            return
        after = rows["path"].drop_nulls()
        only_raw, only_cleaned = (
            int((~one.is_in(other.implode())).sum()) for one, other in ((before, after), (after, before))
        )
        yield warns(rules.stale_cleaned_list(raw, only_raw, only_cleaned), "The trainer reads only this one.")


def absent(*gates: Step, fields: tuple[str, ...] = ()) -> Loaded:
    """A list that is not there. It has the same columns as one that is, so nothing later needs to ask."""
    schema = {**columns.LISTED, **dict.fromkeys((*fields, "audio"), pl.String)}
    return Loaded(pl.DataFrame(schema=schema), gates, exists=False)


def write_list(rows: pl.DataFrame, layout: Layout, separator: str = "|") -> str:
    cells = [
        pl.col(name).str.replace_all(r"[\r\n]+|\|" if separator == "|" else r"[\r\n\t]+", " ") for name in layout.fields
    ]
    if SURPLUS in rows.columns:
        cells.append(pl.col(SURPLUS))
    lines = rows.select(pl.concat_str(cells, separator=separator, ignore_nulls=True).alias("line"))["line"]
    if "unclear" in rows.columns:  # kept only when a repair refuses to set rows aside
        lines = rows["raw"].zip_with(rows["unclear"].fill_null(False), lines)
    return "".join(lines.str.join("\n")) + "\n" if rows.height else ""


def named_list(
    reader: SettingsReader, key: str, given: Path | None, is_target: bool = False, expands_home: bool = False
) -> Path | None:
    """The list that a flag names, or else the one that the config does."""
    named = reader.value(key, MISSING if is_target else "", required=given is None, shown=False)
    path = reader.context.resolve(os.path.expanduser(named) if expands_home and isinstance(named, str) else named)
    if given is None and path is None and reader.config and reader.config.has(key):
        reader.add(crashes(config_rules.wrong_value(key, named, "the path of a list"), NO_LIST), key)
    if given and path and not reader.context.corpus:
        same = os.path.exists(path) and os.path.samefile(path, given)
        reader.add(warns(rules.other_list(key, named, given, not same), "The trainer reads the config's."), key)
    return given or path


def training_and_validation(reader: SettingsReader, train_key: str, val_key: str) -> tuple[Path | None, Path | None]:
    context = reader.context
    return named_list(reader, train_key, context.target, is_target=True), named_list(
        reader, val_key, context.options.val
    )


def _form_checks(layout: Layout, hint: str) -> list[Check]:
    return [
        rules.blank_line(),
        rules.non_data_line(),
        rules.wrong_separator(),
        rules.wrong_columns(str(layout), hint),
        rules.byte_order_mark(),
        rules.stray_characters(),
    ]


def _count_fits(layout: Layout) -> pl.Expr:
    return pl.col("field_count").is_between(layout.counts[0], layout.counts[-1]).fill_null(False)


def column_steps(layout: Layout, react: Reaction, hint: str = "") -> Iterator[Step]:
    """Lines that split into the wrong number of columns."""
    for check in _form_checks(layout, hint)[:4]:
        yield react(only(~_count_fits(layout), check))


def path_steps(layout: Layout, react: Reaction) -> Iterator[Step]:
    """Lines that split well, but leave the trainer with a path that is not the one meant."""
    misread = ~pl.col("path_intact") | ~pl.col("is_row")
    for check in _form_checks(layout, ""):
        yield react(only(_count_fits(layout) & misread, check))
    yield notes(rules.padding(), "The trainer takes them for part of the text.")
