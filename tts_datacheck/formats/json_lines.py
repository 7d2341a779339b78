"""A trainer's list in JSON Lines: an object for each clip, with `audio`, `text` and perhaps `ref_audio`."""

import ast
import contextlib
import json
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.decoding import BOM
from tts_datacheck.core.results import TRAIN, Crash, Gate
from tts_datacheck.core.workspace import working_folder
from tts_datacheck.formats.base import Contents, Context, Loaded
from tts_datacheck.formats.corpus import Finder
from tts_datacheck.formats.delimited import NO_FILE, Delimited
from tts_datacheck.formats.dialect import EDGES, is_comment
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.manifest import Record, is_manifest, read_manifest
from tts_datacheck.formats.paths import locate
from tts_datacheck.route.walk import Step, crashes

AUDIO, TEXT, REFERENCE = "audio", "text", "ref_audio"
FIRST_CHUNK = 10 << 20  # the bytes of a list from which Hugging Face's `datasets` takes its columns
_KINDS: dict[type, str] = {str: "text", int: "number", float: "number", bool: "truth", list: "list", dict: "object"}
_ENTRY: columns.Schema = {
    **{name: columns.LISTED[name] for name in ("line", "raw", "is_row", "form")},
    "record": pl.String,  # what the user meant, as strict JSON
    "kinds": pl.List(pl.String),  # each key, then a colon and the kind of its value
    "own_path": pl.String,
    "own_text": pl.String,
    "reference": pl.String,  # the absolute path that the trainer opens
}
_OTHERS = dict.fromkeys((AUDIO, "listed_reference", "listed_speaker"), pl.String)
_RECORDS_SAMPLED, _MOST_LINES_OF_A_RECORD = 50, 40
_BACKSLASH = re.compile(r'(\\[\\"]|\\u[0-9a-fA-F]{4})|\\')


def holds(key: str, *kinds: str) -> pl.Expr:
    """Whether the line, as it was saved, has this key with a value of one of these kinds, or of any."""
    wanted = (f"{key}:{kind}" for kind in kinds or {*_KINDS.values(), "null"})
    return pl.any_horizontal(pl.col("kinds").list.contains(item) for item in wanted)


def stated(key: str) -> pl.Expr:
    """The value of one of a format's `keys`, as JSON. It is null where the row has none."""
    return pl.col(f"stated_{key}")


@dataclass(frozen=True, kw_only=True)
class JsonLines(Delimited):
    """Keys that no trainer reads are written back as they came.

    Its own forms are `json` for a line that does not parse, `nan` for one that only Python parses, `spread` for a
    record that shares its line or takes several, and `keys` for one whose clip or text is not where it belongs.
    """

    not_json: Crash = NO_FILE  # what the trainer raises for a list in another form
    no_audio: Crash = NO_FILE  # and for one that names its clips under another key
    keys: tuple[str, ...] = ()  # further ones that the trainer reads: see `stated`
    made_from_sound: tuple[str, ...] = ()  # keys that a new clip outdates
    is_table: bool = False  # the trainer makes a column of each key, so its values must be of one kind
    file_gates: Callable[[Lines], Iterable[Gate]] = lambda source: ()
    _columns: dict[str, set[str]] | None = None  # the kinds of each key of the training list

    def describe_row(self) -> str:
        return '{"audio": ..., "text": ...}'

    def gates(self, context: Context, source: Lines, rows: pl.DataFrame) -> Iterable[Gate]:
        return self.file_gates(source)

    def rows(self, context: Context, source: Lines) -> pl.DataFrame:
        found = pl.DataFrame([self._describe(*entry) for entry in _entries(source)], schema=self._schema())
        records = replace(source, lines=found["record"].fill_null("{}"), is_json_array=False)
        meant = read_manifest(records, context.root).select("path", "text", "speaker", "language")
        path, has_own_keys = pl.coalesce("own_path", "path"), holds(AUDIO, "text", "object") & holds(TEXT, "text")
        rows = found.hstack(meant).with_columns(
            path=path,
            text=pl.when("is_row").then(pl.coalesce("own_text", "text", pl.lit(""))),
            unclear=pl.col("is_row") & path.is_null(),
            form=pl.coalesce("form", pl.when(~has_own_keys).then(pl.lit("keys"))),
            path_intact=True,
            listed_speaker="speaker",
        )
        audio, reference = (locate(rows[name], context.root, context.platform) for name in ("path", "reference"))
        rows = rows.with_columns(audio=audio, reference=reference, listed_reference=reference)
        return columns.completed(rows.drop("own_path", "own_text"), columns.LISTED)

    def _schema(self) -> columns.Schema:
        return {**_ENTRY, **{f"stated_{key}": pl.String for key in self.keys}}

    def _describe(self, line: int, raw: str, form: str | None, record: Record | None) -> Record:
        row = {"line": line, "raw": raw, "form": form, "is_row": form not in ("blank", "non-data")}
        if record is None:
            return row
        values = {f"stated_{key}": _dump(record[key]) for key in self.keys if record.get(key) is not None}
        named = {"own_path": _path(record.get(AUDIO)), "reference": _path(record.get(REFERENCE))}
        text = _encodable(record[TEXT]) if isinstance(record.get(TEXT), str) else None
        kinds = [_encodable(f"{key}:{_kind(value)}") for key, value in record.items()]
        return row | values | named | {"record": _dump(record), "kinds": kinds, "own_text": text}

    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = columns.completed(rows, {**self._schema(), **_OTHERS}).drop("own_path", "own_text")
        return rows.with_columns(pl.col("text").fill_null(""))

    def adopt(self, context: Context, corpus: Loaded) -> Loaded:
        rows = corpus.rows.with_columns(reference=references_of(corpus.rows, context))
        adopted, source = super().adopt(context, replace(corpus, rows=rows)), _target_lines(context)
        if source is None or corpus.rows.is_empty():
            return adopted
        not_yet, *others = adopted.gates
        assert isinstance(not_yet, Gate)
        line, _, form, record = next((entry for entry in _entries(_head(source)) if entry[3]), (1, "", "json", None))
        if record and AUDIO in record:
            return adopted
        raises = self.no_audio if form is None or (record and self.is_table) else self.not_json
        return replace(adopted, gates=(crashes(replace(not_yet.check, lines=(line,)), raises), *others))

    def stand_in(self, *gates: Step) -> Loaded:
        return Loaded(self.complete(pl.DataFrame(schema=columns.LISTED)), gates, exists=False)

    def for_lists_in(self, context: Context, rows: pl.DataFrame, folder: Path) -> "JsonLines":
        if not self.is_table:
            return self
        found: dict[str, set[str]] = defaultdict(set)
        for part in (rows.filter(split=TRAIN), rows.filter(pl.col("split") != TRAIN)):
            for record in filter(None, self._records(context, part)):
                for key in (key for key in record if record[key] is not None):
                    if part["split"][0] == TRAIN or key in found:
                        found[key].add(_kind(record[key]))
        return replace(self, _columns=dict(found))

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Contents:
        lines = []
        for record, (raw, split) in zip(self._records(context, rows), rows["raw", "split"].iter_rows(), strict=True):
            record = record and self._as_table_row(record, split)
            lines.append(raw if record is None or _strictly(raw) == record else _dump(record))
        return {path: "".join(f"{line}\n" for line in lines)}

    def late_rows(self, context: Context, rows: pl.DataFrame) -> list[int]:
        """Each is the first with some key, and may be written beyond the first chunk, as paths can still grow."""
        seen, size, late = set[str](), 0, []
        for row, record in zip(rows["row"], self._records(context, rows), strict=True):
            keys = {key for key, value in (record or {}).items() if value is not None}
            if keys - seen and size > FIRST_CHUNK // 2:
                late.append(row)
            seen, size = seen | keys, size + len(_dump(record).encode())
        return late

    def _as_table_row(self, record: Record, split: str) -> Record:
        """The training list decides which columns there are. Values of several kinds all become text."""
        if (known := self._columns) is None:
            return record
        mixed = (key for key, value in record.items() if len(known.get(key, ())) > 1 and value is not None)
        record = record | {key: _dump(record[key]) for key in mixed if not isinstance(record[key], str)}
        return {key: value for key, value in record.items() if split == TRAIN or key in known}

    def _records(self, context: Context, rows: pl.DataFrame) -> Iterator[Record | None]:
        """None for a line that was never made out."""
        reference, is_new_sound = pl.col("reference"), pl.any_horizontal(False, "^(invalidated|is_piece)$")
        is_kept = reference.eq_missing(pl.col("listed_reference"))
        names = ("record", "unclear", "path", "text", "speaker", "listed_speaker", "language", "^stated_.*$")
        table = rows.select(*names, ref=self.listed(context, reference), is_kept=is_kept, is_new_sound=is_new_sound)
        for row in table.iter_rows(named=True):
            record = json.loads(row["record"] or "{}") | {AUDIO: row["path"], TEXT: row["text"]}
            if row["ref"] is None:
                record |= {REFERENCE: None} if REFERENCE in record else {}
            elif not row["is_kept"] or not isinstance(record.get(REFERENCE), str):
                record[REFERENCE] = row["ref"]
            if row["speaker"] not in (None, row["listed_speaker"]):
                record["speaker"] = row["speaker"]
            if row["language"] and not row["record"]:
                record["language"] = row["language"]
            record |= {key: json.loads(value) for key in self.keys if (value := row[f"stated_{key}"])}
            outdated = self.made_from_sound if row["is_new_sound"] else ()
            yield None if row["unclear"] else {key: value for key, value in record.items() if key not in outdated}


def first_records(context: Context) -> list[Record]:
    """Of a target that such a trainer could be given: it has `audio`, and no row is a stretch of a recording."""
    source = _target_lines(context)
    if source is None or not is_manifest(source):
        return []
    records = [record for *_, record in _entries(_head(source)) if record]
    is_listed = any(AUDIO in record for record in records)
    return records if is_listed and not read_manifest(_head(source), context.root)["start"].count() else []


def first_clips(context: Context, key: str, marks: Sequence[str]) -> list[str]:
    """By which the root is found. `key` is the setting that names the list, and `marks` are files of the checkout.

    Paths that count from the list's own folder are a common fault, so they do not make a root of a folder that lies
    inside the current one.
    """
    if context.source_format:
        return [row[0] for row in context.sample(context.target)[:_RECORDS_SAMPLED]]
    path = context.target or context.resolve(context.given(key))
    if path is None or not os.path.isfile(path):
        return []
    is_checkout = any(os.path.isfile(context.root / mark) for mark in marks)
    if context.root == path.parent and working_folder() in context.root.parents and not is_checkout:
        return []
    records = (record for *_, record in _entries(_head(context.lines(path))) if record)
    return [clip for record in records if (clip := _path(record.get(AUDIO)))]


def _head(source: Lines) -> Lines:
    return source if source.is_json_array else replace(source, lines=source.lines.head(_RECORDS_SAMPLED))


def is_other_list(context: Context) -> bool:
    """Whether the target has rows, none of which was even meant as JSON."""
    source = _target_lines(context)
    return bool(source and source.sample and not source.lines.str.contains(r"^\W*\{").any())


def _target_lines(context: Context) -> Lines | None:
    target = context.target
    return context.lines(target) if target and target.is_file() and not context.is_opaque(target) else None


def references_of(rows: pl.DataFrame, context: Context) -> pl.Series:
    """Also those in a plain manifest, which count from where it lies."""
    if "reference" in rows.columns:
        return rows["reference"]
    raw, finder = pl.col("raw"), Finder.near(context.target or context.root, context.root)
    lines = rows.select(pl.when(raw.str.contains(f'"{REFERENCE}"', literal=True)).then(raw)).to_series()
    names = [(line and _path((_leniently(line) or {}).get(REFERENCE))) or None for line in lines]
    return pl.Series("reference", list(map(finder.find, names)), pl.String)


def _entries(source: Lines) -> Iterator[tuple[int, str, str | None, Record | None]]:
    """Each line's number, text, form and record. Those of an array are numbered in their order."""
    lines, at = source.lines.to_list(), 0
    if source.is_json_array and (items := _objects("\n".join(lines).removeprefix(BOM))):
        yield from ((number, _dump(item), "spread", item) for number, item in enumerate(items, 1))
        return
    while at < len(lines):
        raw, at = lines[at], at + 1
        text = raw.strip(EDGES)
        if (record := _strictly(raw.lstrip(BOM))) is not None:
            yield at, raw, "bom" if raw.startswith(BOM) else None, record
        elif not text or is_comment(text) or text in "[]":
            yield at, raw, "non-data" if text else "blank", None
        elif spread := _spread(lines[at - 1 : at + _MOST_LINES_OF_A_RECORD]):
            yield from ((at, _dump(item), "spread", item) for item in spread[1])
            at += spread[0] - 1
        else:
            yield at, raw, "nan" if _strictly(raw, float) else "json", _leniently(text)


def _spread(lines: list[str]) -> tuple[int, list[Record]] | None:
    """How many of these lines make whole records, and those."""
    if not lines[0].lstrip(EDGES).startswith("{"):
        return None
    is_closed = lines[0].rstrip(EDGES + ",").endswith("}")
    for count in range(1, 2 if is_closed else len(lines) + 1):
        text = re.sub(r"\}\s*\{", "},{", "\n".join(lines[:count]).removeprefix(BOM))
        if records := _objects(f"[{text}]"):
            return count, records
    return None


def _objects(text: str) -> list[Record]:
    with contextlib.suppress(ValueError, RecursionError):
        items = json.loads(text, parse_constant=int)
        if isinstance(items, list) and all(isinstance(item, dict) for item in items):
            return items
    return []


def _strictly(line: str, constant: type = int) -> Record | None:
    """`int` refuses NaN, which is no JSON."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line, parse_constant=constant), dict):
            return record
    return None


def _leniently(line: str) -> Record | None:
    """With a comma too many, NaN, the backslashes of a Windows path, or as Python prints a dict."""
    line = re.sub(r",\s*\}$", "}", line.strip(EDGES).removesuffix(","))
    for text in (line, _BACKSLASH.sub(lambda found: found[1] or r"\\", line)):
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(text, strict=False, parse_constant=lambda name: None)
            return record if isinstance(record, dict) else None
    with (
        contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        return _strictly(json.dumps(ast.literal_eval(line)))
    return None


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "null")


def _path(value: Any) -> str | None:
    """Of several references the first counts, and Hugging Face's datasets name a clip as {"path": ...}."""
    value = value[0] if isinstance(value, list) and value else value.get("path") if isinstance(value, dict) else value
    return _encodable(value) if isinstance(value, str) else None


def _dump(value: object) -> str:
    return _encodable(json.dumps(value, ensure_ascii=False))


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no UTF-8 text can hold."""
    return text.encode("utf-8", "replace").decode()
