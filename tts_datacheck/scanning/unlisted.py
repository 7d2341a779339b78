"""Finds the clips that lie among a set's own and are in no list, and the rows that plainly mean them."""

import contextlib
import os
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import BACKUPS_FOLDER, COPIES_FOLDER, OWN_OUTPUT
from tts_datacheck.formats.base import Context, Naming
from tts_datacheck.formats.filelist import read_lines
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.route.walk import Walk, notes, warns
from tts_datacheck.rules import lists
from tts_datacheck.scanning.advice import is_speech
from tts_datacheck.scanning.datasets import lists_in
from tts_datacheck.trainers.base import Setup

_AUDIO = pl.col("audio")
_SHARE_IN_ORDER = 0.8  # of a list's rows, for its order to tell anything
_IN_BRACKETS = r" ?\(\d\)(\.\w+)$"
Key = tuple[str | int, ...]


def find_unlisted(rows: pl.DataFrame, setup: Setup, context: Context, ignored: Collection[str]) -> pl.Series:
    listed = setup.training.path
    if lists.unlisted_audio.name in ignored or not (listed and _is_users_list(listed, setup, context)):
        return pl.Series("audio", [], pl.String)
    folders = rows.filter(is_speech(setup))["audio"].str.replace(r"/[^/]*$", "").drop_nulls().unique()
    near = pl.Series("audio", [path for folder in folders for path in _files_in(folder)], pl.String)
    named = pl.concat(rows.select("^(audio|reference)$").get_columns()).drop_nulls()
    found = near.filter(near.str.contains(AUDIO_NAME) & ~near.is_in(named.implode()))
    found = found.filter(~_without_extension(found).is_in(_without_extension(named).implode()))
    copied = named.filter(named.str.contains(f"/{COPIES_FOLDER}/", literal=True))
    misplaced = rows.filter(pl.col("state") == "missing")["path"]  # `missing-audio` speaks of their namesakes
    others = chain((copied, misplaced), _cells_of_other_lists(listed.parent, context))
    while len(found) and (cells := next(others, None)) is not None:  # the next list may be long
        found = found.filter(~_stem(found).is_in(_stem(cells).implode()))
    return found.sort()


def _is_users_list(listed: Path, setup: Setup, context: Context) -> bool:
    """A repair's own lists leave clips out for a reason."""
    form = setup.training.format
    is_a_list = os.path.isfile(listed) and not context.is_opaque(listed) and form.naming is not Naming.KEY
    is_written = context.patched or context.origins or os.path.exists(listed.parent / OWN_OUTPUT)
    return is_a_list and form.names_clips and not (is_written or context.options.quick)


def _files_in(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder) if not name.startswith(".")]
    except (OSError, ValueError):
        return []


def _without_extension(paths: pl.Series) -> pl.Series:
    """A clip in another format, or in other letter case, is the same clip."""
    return paths.str.replace(AUDIO_NAME, "").str.to_lowercase().str.normalize("NFC")


def _stem(paths: pl.Series) -> pl.Series:
    return _without_extension(paths).str.replace(r"^.*[/\\]", "")


def _cells_of_other_lists(folder: Path, context: Context) -> Iterator[pl.Series]:
    """Such as a test list, or the rows that a repair in place set aside."""
    for path in (*lists_in(folder), *folder.glob(f"{BACKUPS_FOLDER}/*/set-aside.csv")):
        with contextlib.suppress(DatacheckError):
            if path not in context.files.lists:
                yield read_lines(path).lines.str.extract_all(r'[^|\t,;"]+').explode().drop_nulls()


def with_matches(rows: pl.DataFrame, unlisted: pl.Series) -> pl.DataFrame:
    """Add `meant_clip`, for a row whose clip is missing or has other words in another row. No clip is two rows'."""
    if unlisted.is_empty():
        return rows
    has_rival = ON_DISK & (pl.col("text").n_unique().over("audio") > 1) & (pl.col("stored_in").is_null())
    table = rows.filter("is_row", _AUDIO.is_not_null()).with_columns(
        is_missing=pl.col("state") == "missing", has_rival=has_rival
    )
    found: dict[int, str] = {}
    if table.select((pl.col("is_missing") | pl.col("has_rival")).any()).item():
        for own in table.partition_by("split"):
            found |= dict(_match_by_place(own, unlisted))
        found |= dict(_match_by_name(table, unlisted))
    claims = Counter(found.values())
    plain = {row: clip for row, clip in found.items() if claims[clip] == 1}
    meant = pl.col("row").replace_strict(plain, default=None, return_dtype=pl.String)
    is_abandoned = ON_DISK & meant.is_not_null().all().over("audio")  # one of a clip's rows is right about it
    return rows.with_columns(meant_clip=pl.when(~is_abandoned).then(meant))


def _key(path: str) -> Key:
    """In counting order, and equal for names that differ only in zeros, spaces or marks."""
    folder, _, name = re.sub(AUDIO_NAME, "", path).rpartition("/")
    parts = re.split(r"(\d{1,30})", name.casefold())
    return (folder, *(int(part) if at % 2 else re.sub(r"[\W_]", "", part) for at, part in enumerate(parts)))


def _match_by_name(rows: pl.DataFrame, unlisted: pl.Series) -> Iterator[tuple[int, str]]:
    """A number in brackets marks a second download, unless the set's own clips are numbered so."""
    by_key, is_numbering = defaultdict(list), rows["audio"].str.contains(_IN_BRACKETS).any()
    for clip in unlisted:
        for key in {_key(clip), _key(clip if is_numbering else re.sub(_IN_BRACKETS, r"\1", clip))}:
            by_key[key].append(clip)
    missing = rows.filter("is_missing")["row", "audio"].rows()
    return ((row, clips[0]) for row, path in missing if len(clips := by_key[_key(path)]) == 1)


def _match_by_place(rows: pl.DataFrame, unlisted: pl.Series) -> Iterator[tuple[int, str]]:
    """In a list that is in order, the one clip that belongs between a row's neighbours, and is named as they are."""
    keys, clips = list(map(_key, rows["audio"])), sorted(unlisted, key=_key)
    if sum(one <= other for one, other in pairwise(keys)) < _SHARE_IN_ORDER * (len(keys) - 1) - 1:
        return
    for at in (rows["is_missing"] | rows["has_rival"]).arg_true():
        own = keys[at]
        before, after = (
            keys[at - 1] if at else own[:1],
            keys[at + 1] if keys[at + 1 : at + 2] else (own[0], "\U0010ffff"),
        )
        between = clips[bisect_right(clips, before, key=_key) : bisect_left(clips, after, key=_key)]
        is_in_place = rows["has_rival"][at] and before < own < after
        patterns = {_without_numbers(key) for key in keys[max(at - 1, 0) : at + 2]}
        if len(between) == 1 and _without_numbers(_key(between[0])) in patterns and not is_in_place:
            yield rows["row"][at], between[0]


def _without_numbers(key: Key) -> Key:
    return tuple(part for part in key if isinstance(part, str))


def name_matches(state: Walk) -> None:
    if "meant_clip" in state.rows:
        state.meet(warns(lists.row_means_unlisted_clip()))


def name_others(state: Walk, unlisted: pl.Series, rows: pl.DataFrame) -> None:
    """Those that no row means."""
    others = unlisted.filter(~unlisted.is_in(rows["meant_clip"].drop_nulls().implode())) if len(unlisted) else unlisted
    if len(others):
        state.meet(notes(lists.unlisted_audio(others), "The trainer does not use them."))
