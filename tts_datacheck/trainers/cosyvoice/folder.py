"""A Kaldi data folder as CosyVoice's tools read it: they split each line at white space, and know no segments."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

import polars as pl

from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.messages import Message
from tts_datacheck.formats import kaldi
from tts_datacheck.formats.kaldi import CLIPS, SPEAKERS, TEXTS, KaldiList
from tts_datacheck.measure.tensors import checkpoints
from tts_datacheck.rules import lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Crash, Step, crashes, warns
from tts_datacheck.trainers.shared.list_steps import plain_open, saving_gates

INSTRUCT, TRAIN_SCRIPT = "instruct", "cosyvoice/bin/train.py"
EXTRACTED = {"utt2embedding.pt": "key", "spk2embedding.pt": "speaker", "utt2speech_token.pt": "key"}
_TOOL = r"(extract_embedding|extract_speech_token|make_parquet_list)\.py:<module>"
IN_A_TOOL = "Its tools stop with {exception}."
SHORT_LINE = Crash("IndexError", IN_A_TOOL, says="list index out of range", inside=_TOOL)
NO_LIST = replace(kit.NO_FILE, when=IN_A_TOOL, inside=_TOOL)
NO_INSTRUCT = Crash("KeyError", kit.AT_FIRST_STEP, says="'instruct_token'", inside=r"llm\.py:forward")
_USUAL_INSTRUCT = "You are a helpful assistant.<|endofprompt|>"
_TWO_TEXTS = "Its id has several lines in text, with different words"
_JOINED = {"text": TEXTS, "speaker": SPEAKERS, "instruct": INSTRUCT}
# `utt` is the id as it was meant, and `key` as it is read. `lacks_text` says that the tools find no line for it.
_OWN = {
    **dict.fromkeys(("utt", "key", "instruct", "unextracted", "audio"), pl.String),
    **{f"lacks_{n}": pl.Boolean for n in _JOINED},
}


def checkout_of(folder: Path) -> Path | None:
    """Recipes start three folders down."""
    return next((top for top in (folder, *folder.parents[:3]) if os.path.isfile(top / TRAIN_SCRIPT)), None)


def is_readable(context: kit.Context, folder: Path) -> bool:
    """With segments, only if `text` is of the recordings, or if each is a whole recording under the same id."""
    clips, texts, segments = (KaldiList.read(context, folder / name).values for name in (CLIPS, TEXTS, kaldi.SEGMENTS))
    are_whole = all(re.match(rf"{re.escape(name)}\s+0(\.0*)?\s", value) for name, value in segments.items())
    are_unused = texts.keys().isdisjoint(segments) and not texts.keys().isdisjoint(clips)
    return os.path.isfile(folder / CLIPS) and (are_whole or are_unused)


@dataclass(frozen=True, kw_only=True)
class DataFolder(kit.Format):
    naming: kit.Naming = kit.Naming.ONE_WORD
    needs_instruct: bool = False

    def stand_in(self, *gates: Step) -> kit.Loaded:
        return replace(kit.absent(*gates), rows=pl.DataFrame(schema={**columns.LISTED, **_OWN}))

    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        clips = KaldiList.read(context, path / CLIPS)
        rows = pl.DataFrame([_row(entry, context.root) for entry in clips.entries], {**columns.LISTED, **_OWN})
        gates = list[Step](saving_gates(context.lines(clips.path), plain_open(context)))
        for field, name in _JOINED.items():
            listed = KaldiList.read(context, path / name)
            keys = [entry.raw.split()[0] for entry in listed.entries if entry.id]
            meant = pl.col("utt").replace_strict(listed.values, default=None, return_dtype=pl.String)
            lacks = ~pl.col("key").is_in(pl.Series(keys, dtype=pl.String).implode()) & listed.path.is_file()
            rows = rows.with_columns(meant.alias(field), lacks.alias(f"lacks_{field}"))
            gates += self._joining_gates(context, listed, rows.filter("is_row", f"lacks_{field}")[field])
            if name == TEXTS:  # an id that wav.scp repeats too has its last clip with its last text
                is_disputed = pl.col("utt").is_in(list(listed.disputed - clips.disputed))
                rows = rows.with_columns(review_reason=pl.when(is_disputed).then(pl.lit(_TWO_TEXTS)))
        rows = rows.with_columns(pl.col("speaker").replace("", None), unextracted=_unextracted(path))
        if not os.path.isfile(path / SPEAKERS):
            rows = rows.with_columns(speaker=pl.lit("speaker"))
        return kit.Loaded(rows.with_columns(audio=kit.locate(rows["path"], context.root, context.platform)), (*gates,))

    def _joining_gates(self, context: kit.Context, listed: KaldiList, unfound: pl.Series) -> Iterator[Step]:
        """`unfound` are the meant values of the rows that the tools do not find in the list."""
        path, is_instruct = listed.path, listed.path.name == INSTRUCT
        if not os.path.isfile(path):
            if self.needs_instruct or not is_instruct:
                yield missing(path)
            return
        yield from saving_gates(context.lines(path), plain_open(context))
        least = 2 if path.name == SPEAKERS else 1
        short = (entry.line for entry in listed.entries if len(entry.raw.split()) < least)
        yield crashes(lists.blank_line().on_lines(short), SHORT_LINE).in_file(path)
        if path.name != TEXTS:
            yield warns(lists.repeated_ids(path, sorted(listed.disputed)), "The last one counts.")
        mark = lists.byte_order_mark("An invisible byte order mark (U+FEFF) is part of an id")
        yield warns(mark.on_lines([1] if unfound.count() else [])).in_file(path)
        if is_instruct and unfound.null_count():
            summary = Message("instruct has no line for {rows}", rows=words.count(unfound.null_count(), "row"))
            yield warns(missing(path).check.saying(summary))

    def adopt(self, context: kit.Context, corpus: kit.Loaded) -> kit.Loaded:
        rows = columns.completed(corpus.rows, _OWN).with_columns(
            pl.col("text").fill_null(""),
            pl.col("speaker").fill_null(pl.when(pl.col("speaker").count() == 0).then(pl.lit("speaker"))),
            path=self.listed(context, pl.col("audio")),
        )
        not_yet = crashes(lists.plain_corpus("a Kaldi data folder without segments", True), NO_LIST)
        return replace(corpus, rows=rows, gates=(not_yet, *corpus.gates))

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        names = kit.FreeNames()
        stems = rows.select(pl.coalesce("utt", pl.col("path").str.extract(r"([^/\\]+?)(\.\w+)?$"), pl.lit("clip")))
        ids = [names.take(PurePosixPath(re.sub(r"[\s/]", "_", stem) + ".id"))[:-3] for stem in stems.to_series()]
        stays = pl.lit(path == original or bool(checkout_of(context.root))) | pl.col("audio").str.contains(r"\s")
        usual = pl.col("instruct").drop_nulls().mode().min().fill_null(_USUAL_INSTRUCT)
        values = {
            CLIPS: pl.coalesce(pl.when(~stays).then("audio"), "path", pl.col("raw").str.replace(r"^\s*\S+\s*", "")),
            TEXTS: pl.col("text").str.replace_all(r"[\r\n]+", " "),
            SPEAKERS: pl.col("speaker").str.replace_all(r"\s+", "_"),
            INSTRUCT: pl.col("instruct").fill_null(usual),
        }
        if not (self.needs_instruct or rows["instruct"].count() or os.path.isfile(path / INSTRUCT)):
            del values[INSTRUCT]
        lines = rows.with_columns(utt=pl.Series(ids, dtype=pl.String)).select(
            (pl.col("utt") + " " + value + "\n").alias(name) for name, value in values.items()
        )
        return {path / column.name: "".join(column.drop_nulls()) for column in lines}


def missing(path: Path) -> kit.Gate:
    check = lists.missing_list(path, "")
    if path.name != INSTRUCT:
        advice = "Write it, with a line for each id. Without utt2spk, `datacheck fix` gives all rows one speaker."
        return crashes(check.saying(advice=advice), NO_LIST)
    advice = "CosyVoice 3 needs a line in instruct for each id. `datacheck fix` writes the recipe's own."
    return crashes(replace(check, advice=advice, general="The folder has no instruct"), NO_INSTRUCT)


def _unextracted(folder: Path) -> pl.Expr:
    """The first of the .pt files that is there, and has nothing for the row."""
    known = {
        name: _read_keys(folder / name, storage.stamp(folder / name))
        for name in EXTRACTED
        if os.path.isfile(folder / name)
    }
    lacking = (pl.when(~pl.col(EXTRACTED[name]).is_in(keys)).then(pl.lit(name)) for name, keys in known.items() if keys)
    return pl.coalesce(*lacking, pl.lit(None, pl.String))


@lru_cache(maxsize=8)
def _read_keys(path: Path, stamp: storage.Stamp) -> list[str]:
    """There are none if it cannot be read."""
    try:
        return list(map(str, checkpoints.entries(checkpoints.read_checkpoint(path).root)))
    except (checkpoints.BrokenCheckpointError, checkpoints.OpaqueCheckpointError):
        return []


def _row(entry: kaldi.Entry, root: Path) -> dict[str, object]:
    fields, clip = entry.raw.split(), kaldi.clip_of(entry.value, root) or None
    if clip and len(fields) > 2 and os.path.isfile(root / fields[1]) and not entry.value.endswith("|"):
        clip = fields[1]  # the tools ignore the rest
    forms = {
        "blank": not entry.id,
        "columns": not entry.value,
        "command": clip is None,
        "path": fields[1:2] != [clip] and entry.value != clip,  # it is in quotes, or in a decoder's command
    }
    return {
        "line": entry.line,
        "raw": entry.raw,
        "is_row": bool(entry.id),
        "form": next((form for form, applies in forms.items() if applies), None),
        "unclear": bool(entry.id) and clip is None,
        "field_count": len(fields),
        "path": clip,
        "utt": entry.id,
        "key": "".join(fields[:1]),
    }
