"""Works out which of the user's files a repair replaces, so that their usual training command just works."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain, count
from pathlib import Path

import polars as pl

from tts_datacheck.config import write as configs
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import BACKUPS_FOLDER, COPIES_FOLDER
from tts_datacheck.core.results import TRAIN, VALIDATION, Action
from tts_datacheck.formats.base import Naming
from tts_datacheck.project.journal import Operation
from tts_datacheck.repair import settings, sidecars
from tts_datacheck.repair.boundaries import ScriptEdit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.out_files import Written, final_rows, ids_by_clip, list_contents
from tts_datacheck.repair.output import OutFiles
from tts_datacheck.scanning import originals
from tts_datacheck.trainers.base import MadeFrom, Setup, Split

TIDYING = frozenset((Action.REMOVE_LINE, Action.REPAIR_LINE))


def refuse_if_impossible(setup: Setup) -> None:
    if not setup.can_apply:
        raise DatacheckError(
            "--apply has no list to replace here, as this repair makes a new set from your corpus. Leave it out."
        )


def backups_folder(setup: Setup) -> Path:
    assert setup.training.path
    return _real(setup.training.path).parent / BACKUPS_FOLDER


def list_operations(draft: Draft, edit: ScriptEdit | None, under_out: OutFiles) -> tuple[list[Operation], Written]:
    """Audio comes first, so that a list never names a clip that is not yet there."""
    form = draft.setup.training.format
    rows, operations = final_rows(draft), list[Operation]()
    if not form.names_clips:
        rows, operations = _replacing_originals(draft, rows)
    if not form.folder:  # which takes in copies as its list is written
        rows, beside = _beside_originals(draft, rows, under_out)
        operations += beside
    texts = {part.name: [*part.write(draft.context, rows, part.path or Path()).values()] for part in draft.lists}
    places = _places(draft, texts)
    operations += _list_operations(draft, rows, places)
    original, config = draft.dataset.found.context.config, settings.final_config(draft, places)
    if config and original and (config.flaws or repr(config.data) != repr(original.as_saved.data)):  # 1 == 1.0 == True
        operations.append(Operation(_real(config.path), configs.render(config)))
    if edit and edit.path:
        operations.append(Operation(_real(edit.path), edit.patched))
    target = places[TRAIN].parent if form.naming is Naming.KEY else places[TRAIN]
    ids = ids_by_clip(rows, {item.path: item.content for item in operations})
    flags = settings.final_flags(draft, places)
    written = Written(target, places.get(VALIDATION), config.path if config else None, flags, ids)
    return list({item.path: item for item in operations}.values()), written


def leaves_lists(draft: Draft, edit: ScriptEdit | None, operations: list[Operation]) -> bool:
    """Whether at most the config and the script are replaced."""
    config = draft.dataset.found.context.config
    others = (config.path if config else None, edit.path if edit else None)
    return {item.path for item in operations} <= set(map(_real, filter(None, others)))


def _beside_originals(draft: Draft, rows: pl.DataFrame, under_out: OutFiles) -> tuple[pl.DataFrame, list[Operation]]:
    """The copies move in with the set, and its lists name them. So do those that an earlier release left in --out."""
    training, made_in = draft.setup.training, f"{draft.output.folder.as_posix()}/audio/"
    assert training.path
    folders = (training.format.home_of_copies(rows, training.path), training.path.parent)
    home = next(filter(Path.is_dir, folders)) / COPIES_FOLDER
    named = pl.concat(rows.select("^(audio|reference)$").get_columns())
    copies = named.filter(named.str.starts_with(made_in)).unique(maintain_order=True)
    wishes = (home / copy.removeprefix(made_in) for copy in copies if copy in draft.clips or os.path.isfile(copy))
    places = {f"{made_in}{wish.relative_to(home).as_posix()}": _free(wish).as_posix() for wish in wishes}
    files = {place: copy for copy, place in places.items()}
    beside = sidecars.following(files, sidecars.names_after(under_out))
    operations = [Operation(_real(Path(place)), Path(file)) for place, file in (files | beside).items()]
    caches = (place.removesuffix(".wav") + suffix for place in files for suffix in draft.setup.needs.caches.suffixes)
    operations[:0] = (Operation(_real(Path(cache)), None, derived=True) for cache in caches)
    whole = rows.filter(
        pl.col("audio").is_in(list(places)), pl.col("audio") != pl.col("original_audio"), ~pl.col("is_piece")
    )
    if sources := {places[copy]: clip for copy, clip in whole["audio", "original_audio"].rows()}:
        operations.append(
            Operation(_real(home / originals.RECORD), storage.encode_record(originals.extend_record(home, sources)))
        )
    place = pl.col("audio").replace_strict(places, default=None, return_dtype=pl.String)
    rows = rows.with_columns(pl.col("^reference$").replace(places))
    listed = pl.when(place.is_not_null()).then(training.format.listed(draft.context, place))
    return rows.with_columns(path=pl.coalesce(listed, "path"), audio=pl.coalesce(place, "audio")), operations


def _free(wish: Path) -> Path:
    """Another list may use what lies there. The folder is numbered, since a trainer may read the names below it."""
    marked, rest = wish.parents[1], wish.relative_to(wish.parents[1])
    names = (marked.with_name(f"{marked.name}-{number}") / rest for number in count(2))
    return next(path for path in chain([wish], names) if not os.path.lexists(path))


def _replacing_originals(draft: Draft, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Operation]]:
    sources = rows.filter(pl.col("path_in_place").is_not_null())["original_audio"].unique()
    in_place = pl.col("path_in_place").is_not_null() & pl.col("original_audio").is_in(
        [one for one in sources if _belongs(one, draft)]
    )
    operations = list(_audio_operations(draft, rows.filter(in_place).unique("original_audio", maintain_order=True)))
    rows = rows.with_columns(
        path=pl.when(in_place).then("path_in_place").otherwise("path"),
        audio=pl.when(in_place).then("original_audio").otherwise("audio"),
    )
    return rows, operations


def _list_operations(draft: Draft, rows: pl.DataFrame, places: dict[str, Path]) -> list[Operation]:
    """Removals come last, as a file that moves is copied first."""
    operations = []
    for split in draft.lists:
        files = list_contents(draft, split, rows, places[split.name])
        if places[split.name] != split.path or _is_changed(split, list(files), draft, rows):
            operations += [_operation(path, content) for path, content in files.items() if content != path]
    return sorted(operations, key=lambda item: item.content is None)


def _operation(path: Path, content: bytes | Path | None) -> Operation:
    """A list is written through a link. A clip is not, as other work may share it."""
    return Operation(_real(path) if isinstance(content, bytes) else _real(path.parent) / path.name, content)


def _is_changed(split: Split, files: list[Path], draft: Draft, rows: pl.DataFrame) -> bool:
    """A list that no repair touched is not written again, so it keeps its line ends, its spacing and its date."""
    names = {*map(words.shown, files), draft.files.get(split.name)}
    new_here = (pl.col("origin") != split.name) | (pl.col("audio") != pl.col("original_audio"))
    if split.format.folder and split.format.naming is not Naming.KEY:  # it holds the features of the old sound too
        new_here |= pl.col("invalidated")
    actions = {change.action for change in draft.changes if change.file in names} - {Action.CONVERT}
    if draft.before.verdict == "ok":
        actions -= TIDYING  # the trainer reads these lines as they are
    return (
        not all(map(os.path.exists, files))
        or not rows.filter((pl.col("split") == split.name) & new_here).is_empty()
        or bool(actions)
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _belongs(source: str, draft: Draft) -> bool:
    """A clip that a link or `..` reaches outside the trainer's folder may be shared with other work."""
    homes = [
        draft.context.root,
        *(
            [draft.setup.training.path.parent]
            if draft.setup.training.format.naming is Naming.KEY and draft.setup.training.path
            else []
        ),
    ]
    return not os.path.islink(source) and any(_real(Path(source)).is_relative_to(_real(home)) for home in homes)


def _audio_operations(draft: Draft, clips: pl.DataFrame) -> Iterator[Operation]:
    outdated = [
        item.beside(pl.col("original_audio")).alias(item.name)
        for item in draft.setup.needs.features
        if item.beside and item.made_from is MadeFrom.SOUND
    ]
    for source, copy, invalidated, *features in clips.select(
        "original_audio", "audio", "invalidated", *outdated
    ).iter_rows():
        original = Path(source)
        caches = [
            original.with_name(original.name.replace(".wav", suffix))
            for suffix in draft.setup.needs.caches.suffixes
            if ".wav" in original.name
        ]
        for path in (*caches, *map(Path, features if invalidated else ())):
            if os.path.isfile(path) or not os.path.lexists(path):
                yield Operation(_real(path.parent) / path.name, None, derived=True)
        yield Operation(_real(original), Path(copy))


def _places(draft: Draft, texts: Mapping[str, object]) -> dict[str, Path]:
    places = {part.name: part.path for part in draft.lists if part.path}
    if VALIDATION in texts:
        current, training = places.get(VALIDATION), places[TRAIN]
        shared = current is not None and _real(current) == _real(training) and texts[VALIDATION] != texts[TRAIN]
        creatable = (
            current is not None and current.parent.is_dir() and _real(current).is_relative_to(_real(draft.context.root))
        )
        if current is None or shared or not (current.exists() or creatable):
            names = (training.with_name(f"{training.stem}_val{number or ''}{training.suffix}") for number in count())
            places[VALIDATION] = next(path for path in names if not os.path.lexists(path))
    return places
