"""Finds files that a list has lost track of. Unasked, it takes only those whose place a rule explains."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import MEASURED, ON_DISK, completed
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Joined, Message
from tts_datacheck.core.results import Action
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.repair import moves
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.file_index import FileIndex, Likeness, parts
from tts_datacheck.repair.registry import counted, is_more_than_a_note, repair
from tts_datacheck.rules import audio, lists
from tts_datacheck.scanning import originals
from tts_datacheck.trainers.base import Feature

Texts = dict[str, str | None]  # by the clip's path
_MOST_SUGGESTIONS = 10
_IS_FOUND = ON_DISK | (pl.col("state") == "outside")
_REASON = "the file was found elsewhere"
_SOUGHT = pl.coalesce("audio", "path")  # a trainer can refuse a name before it makes a path of it


@repair(
    cures={
        "Takes the file if it is only spelt otherwise or its folder has moved, and else sets the row aside.": [
            audio.missing_audio
        ]
    },
    done={Action.RELINK: counted("Found {changed} under another path", "file")},
    suspect=(
        "If the files have other names than the list says, correct the list. Otherwise the root is probably wrong:"
        " name the folder in which the trainer starts with --root."
    ),
)
def relink(draft: Draft) -> None:
    rows = draft.judge().scan.rows
    lost = draft.rows.filter(draft.picked(draft.findings(audio.missing_audio)) & _SOUGHT.is_not_null())
    features = [item for item in draft.setup.needs.features if item.listed and "missing" in rows[f"{item.name}_state"]]
    if draft.setup.training.format.naming is not Naming.KEY and (lost.height or features):
        index = FileIndex(roots(draft), draft.out)
        for feature in features:
            _relink_feature(draft, rows, feature, index)
        _relink_clips(draft, lost.with_columns(sought=_SOUGHT).unique("sought", maintain_order=True), index)
    if draft.options.to and draft.rows.height and not draft.rows.select(_IS_FOUND.any()).item():
        raise DatacheckError("No clip of this set was found, so there is nothing to convert. A scan of it says why.")


@repair(cures={"With `--relink`, gives a row the clip that it was matched to.": [lists.unlisted_audio]})
def take_unlisted_clips(draft: Draft) -> None:
    """A match is likely and not sure, so it is taken only when asked for."""
    meant = _find_matched(draft).filter(~pl.col("id").is_in(list(draft.relinked))).join(draft.rows, on="id", how="semi")
    if meant.is_empty():
        return
    place = pl.col("id").replace_strict(meant["id"], meant["meant_clip"], default=None, return_dtype=pl.String)
    if draft.options.relink:
        _point_at(draft, place, "no other row names this clip, and it fits the row's name or place")
        return
    for line, path, clip, state in meant["line", "path", "meant_clip", "state"].head(_MOST_SUGGESTIONS).rows():
        template = "Line {line} names {path}. If it means {guess}, add --relink."
        hint = Message(template, line=line, path=path, guess=words.shown(clip))
        draft.todo.append(draft.once_they_are_back(hint) if state == "missing" else hint)


def _find_matched(draft: Draft) -> pl.DataFrame:
    return completed((draft.source or draft.before).rows, {"meant_clip": pl.String}).drop_nulls("meant_clip")


@repair(cures={"Points the row at its original again.": [audio.stale_copy]}, is_offered=is_more_than_a_note)
def return_to_originals(draft: Draft) -> None:
    if draft.findings(audio.stale_copy):
        _take(draft, originals.find_changed(draft.rows["audio"]), "the original has changed since it was converted")


@repair(done={Action.COMPLETE_PATH: counted("Wrote the whole path in {changed}", "row")})
def complete_paths(draft: Draft) -> None:
    """The path of a clip that is not on this machine may be right for another, and stays."""
    if draft.setup.training.format.needs_whole_paths:
        is_relative = ~pl.col("path").str.contains(r"^([A-Za-z]:)?[/\\]")
        whole = pl.when(ON_DISK, is_relative, ~pl.col("unclear")).then("audio")
        draft.change("path", whole, Action.COMPLETE_PATH, "the trainer starts in another folder")


def roots(draft: Draft) -> list[Path]:
    """The folders that the set's paths could count from."""
    context, splits = draft.context, draft.setup.splits
    near = [part.path if part.path.is_dir() else part.path.parent for part in splits if part.path]
    base = draft.setup.training.format.base or context.root
    return [context.root, base, *near, *context.origins]


def _relink_clips(draft: Draft, lost: pl.DataFrame, index: FileIndex) -> None:
    texts, speakers = (dict(lost["sought", name].rows()) for name in ("text", "speaker"))
    # A row that has been set aside still owns its clip, or still seeks it.
    listed = pl.concat(rows.filter(ON_DISK)["audio", "text"] for rows in (draft.before.rows, draft.rows))
    used = {os.path.normpath(path): text for path, text in listed.rows()}
    missing = draft.before.rows.filter(pl.col("state") == "missing")
    seekers = dict(missing.select(_SOUGHT, "text").rows()) | texts
    free = _unrivalled(index.namesakes(seekers), seekers, used)
    namesakes = {path: file for path, file in free.items() if path in texts}
    found, others = moves.respelt(namesakes), moves.OtherTexts(draft.context)
    folders = moves.moved_folders(free, seekers, used, roots(draft))
    for moved in filter(None, ({path: folder[path] for path in folder if path in texts} for folder in folders)):
        meant = pl.DataFrame(
            [(file, texts[path], speakers[path]) for path, file in moved.items()],
            dict.fromkeys(("audio", "text", "speaker"), pl.String),
            orient="row",
        )
        if not (moves.is_other_speakers(moved, speakers, roots(draft)) or others.disagree(meant)):
            found |= moved
    found |= namesakes if draft.options.relink else {}
    _take(draft, found)
    taken = {*used, *map(os.path.normpath, found.values())}
    left = lost.filter(~pl.col("sought").is_in(list(found)), ~pl.col("id").is_in(_find_matched(draft)["id"].implode()))
    for path, sought in left["path", "sought"].head(_MOST_SUGGESTIONS).rows():
        if sought in namesakes:
            guess = words.shown(namesakes[sought])
            hint = Message("{path} is missing. If it is {guess}, add --relink.", path=path, guess=guess)
            draft.todo.append(draft.once_they_are_back(hint))
        else:
            _suggest(draft, path, index.suggestions(sought), taken)


def _unrivalled(namesakes: dict[str, str], texts: Texts, used: Texts) -> dict[str, str]:
    """A clip that another row uses or seeks is this row's only if the two are one row, listed twice."""
    said = defaultdict(set)
    for lost, file in namesakes.items():
        said[file].add(texts[lost])

    def is_free(lost: str, file: str) -> bool:
        if os.path.normpath(file) not in used:
            return len(said[file]) == 1
        is_alike = parts(lost) == parts(file) or (texts[lost] and Likeness.of(lost, file).last_parts > 1)
        return bool(is_alike) and used[os.path.normpath(file)] == texts[lost]

    return {lost: file for lost, file in namesakes.items() if is_free(lost, file)}


def _suggest(draft: Draft, path: str, guesses: list[str], taken: Collection[str]) -> None:
    """A file with the name of another row's clip is a copy of that, as in a backup."""
    of_others = set(map(os.path.basename, taken)) - {re.split(r"[/\\]", path)[-1]}
    free = [guess for guess in guesses if os.path.normpath(guess) not in taken]
    if free := [words.shown(guess) for guess in free if os.path.basename(guess) not in of_others]:
        guess = Joined(" or ", free[:3])
        hint = Message("{path} is missing. If it is {guess}, correct the list.", path=path, guess=guess)
        draft.todo.append(draft.once_they_are_back(hint))


def _take(draft: Draft, found: dict[str, str], reason: str = _REASON) -> None:
    if not found:
        return
    place = _SOUGHT.replace_strict(found, default=None, return_dtype=pl.String)
    _point_at(draft, place, reason)


def _point_at(draft: Draft, place: pl.Expr, reason: str) -> None:
    moved = draft.rows.filter(place.is_not_null() & pl.col("split").is_in(draft.editable)).select(
        "row", "id", "^(start|end)$", audio=place, original_audio=place
    )
    draft.change("path", draft.setup.training.format.listed(draft.context, place), Action.RELINK, reason)
    draft.relinked |= set(moved["id"])
    facts = draft.prober.audio(moved.select("audio", "^(start|end)$"))
    draft.rows = draft.rows.update(moved.hstack(facts.select(MEASURED)), on="row", include_nulls=True)


def _relink_feature(draft: Draft, rows: pl.DataFrame, feature: Feature, index: FileIndex) -> None:
    column, path, is_lost = feature.listed or "", f"{feature.name}_path", pl.col(f"{feature.name}_state") == "missing"
    lost = dict(rows.filter(is_lost)[path, column].drop_nulls().rows())
    namesakes = index.namesakes(lost)
    found = dict(namesakes) if draft.options.relink else moves.respelt(namesakes)
    for moved in moves.moved_folders(namesakes, lost, set(rows.filter(~is_lost)[path]), roots(draft)):
        found |= moved
    place = pl.col(column).replace_strict(
        {lost[old]: new for old, new in found.items()}, default=None, return_dtype=pl.String
    )
    draft.change(column, as_listed(place, draft.context.root), Action.RELINK, _REASON)
