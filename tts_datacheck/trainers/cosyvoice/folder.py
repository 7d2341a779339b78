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
from tts_datacheck.measure.tensors.checkpoints import (
    BrokenCheckpointError,
    OpaqueCheckpointError,
    entries,
    read_checkpoint,
)
from tts_datacheck.rules import lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Crash, Step, crashes, warns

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
        gates = list[Step](_saving_gates(context, clips))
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
        yield from _saving_gates(context, listed)
        least = 2 if path.name == SPEAKERS else 1
        short = tuple(entry.line for entry in listed.entries if len(entry.raw.split()) < least)
        yield crashes(replace(lists.blank_line(), where=bool(short), file=path, lines=short), SHORT_LINE)
        if path.name != TEXTS:
            yield warns(lists.repeated_ids(path, sorted(listed.disputed)), "The last one counts.")
        mark = replace(lists.byte_order_mark(), summary="An invisible byte order mark (U+FEFF) is part of an id")
        yield warns(replace(mark, where=bool(unfound.count()), file=path, lines=(1,)))
        if is_instruct and unfound.null_count():
            summary = Message("instruct has no line for {rows}", rows=words.count(unfound.null_count(), "row"))
            yield warns(replace(missing(path).check, summary=summary))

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
    if path.name != INSTRUCT:
        advice = "Write it, with a line for each id. Without utt2spk, `datacheck fix` gives all rows one speaker."
        return crashes(replace(lists.missing_list(path, ""), advice=advice), NO_LIST)
    advice = "CosyVoice 3 needs a line in instruct for each id. `datacheck fix` writes the recipe's own."
    return crashes(
        replace(lists.missing_list(path, ""), advice=advice, general="The folder has no instruct"), NO_INSTRUCT
    )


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
        return list(map(str, entries(read_checkpoint(path).root)))
    except (BrokenCheckpointError, OpaqueCheckpointError):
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


def _saving_gates(context: kit.Context, listed: KaldiList) -> Iterator[kit.Gate]:
    """The tools open a list in the locale's encoding."""
    saved = context.lines(listed.path).decoded
    needs = kit.needs_locale if context.platform == "windows" else kit.needs_utf8
    for gate in (needs(saved), warns(lists.unsure_encoding(saved.encoding, saved.rivals))):
        yield replace(gate, check=replace(gate.check, file=listed.path))
