"""Works out which of the user's files a repair replaces, so that their usual training command just works."""

import os
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import polars as pl

from tts_datacheck.config import write as configs
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import TRAIN, VALIDATION, Action
from tts_datacheck.formats.base import Naming
from tts_datacheck.repair import settings, write
from tts_datacheck.repair.boundaries import ScriptEdit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.journal import Operation, Transaction
from tts_datacheck.repair.write import Written
from tts_datacheck.trainers.base import MadeFrom, Setup, Split


def refuse_if_impossible(setup: Setup) -> None:
    if not setup.can_apply:
        raise DatacheckError(
            "--apply has no list to replace here, as this repair makes a new set from your corpus. Leave it out."
        )


def plan(draft: Draft, edit: ScriptEdit | None, out: Path) -> tuple[Transaction, Written]:
    """Audio comes first, so that a list never names a clip that is not yet there."""
    rows = write.final_rows(draft)
    replaceable = [
        source
        for source in rows.filter(pl.col("path_in_place").is_not_null())["anchor"].unique()
        if _belongs(source, draft)
    ]
    in_place = pl.col("path_in_place").is_not_null() & pl.col("anchor").is_in(replaceable)
    operations = list(_audio_operations(draft, rows.filter(in_place).unique("anchor", maintain_order=True)))
    rows = rows.with_columns(
        path=pl.when(in_place).then("path_in_place").otherwise("path"),
        audio=pl.when(in_place).then("anchor").otherwise("audio"),
    )
    texts = {part.name: [*part.write(draft.context, rows, part.path or Path()).values()] for part in draft.lists}
    places = _places(draft, texts)
    removals = []  # last, as a file that moves is copied first
    for split in draft.lists:
        files = split.write(draft.context, rows, places[split.name])
        if places[split.name] != split.path or _is_changed(split, list(files), draft, rows):
            for path, content in files.items():
                if content is None:
                    removals.append(Operation(_real(path.parent) / path.name, None))
                else:
                    operations.append(Operation(_real(path), content.encode() if isinstance(content, str) else content))
    operations += removals
    original, config = draft.dataset.found.context.config, settings.final_config(draft, places)
    if config and original and (config.flaws or repr(config.data) != repr(original.as_saved.data)):  # 1 == 1.0 == True
        operations.append(Operation(_real(config.path), configs.render(config)))
    if edit and edit.path:
        operations.append(Operation(_real(edit.path), edit.patched))
    on_copies = rows.filter(pl.col("audio") != pl.col("anchor"))
    if on_copies.height:
        draft.todo.append(
            f"Keep the --out folder: {on_copies.height:,} of the rows use copies in it, as their files could not be"
            " replaced under the same name."
        )
    target = places[TRAIN].parent if draft.setup.training.format.naming is Naming.KEY else places[TRAIN]
    transaction = Transaction(list({item.path: item for item in operations}.values()), _needs(draft, rows, out))
    flags = settings.final_flags(draft, places)
    return transaction, Written(target, places.get(VALIDATION), config.path if config else None, flags)


def _is_changed(split: Split, files: list[Path], draft: Draft, rows: pl.DataFrame) -> bool:
    """A list that no repair touched is not written again, so it keeps its line ends, its spacing and its date."""
    names = {*map(words.shown, files), draft.files.get(split.name)}
    new_here = (pl.col("origin") != split.name) | (pl.col("audio") != pl.col("anchor"))
    actions = {change.action for change in draft.changes if change.file in names} - {Action.CONVERT}
    if draft.before.verdict == "ok":
        actions -= {Action.REMOVE_LINE, Action.MEND_LINE}  # the trainer reads these lines as they are
    return (
        not all(map(os.path.exists, files))
        or not rows.filter((pl.col("split") == split.name) & new_here).is_empty()
        or bool(actions)
    )


def _needs(draft: Draft, rows: pl.DataFrame, out: Path) -> tuple[str, ...]:
    """The clips in --out that the lists name, with their features."""
    if draft.setup.training.format.naming is Naming.KEY:
        return ()
    inside, clip = f"{out.as_posix()}/", pl.col("audio")
    files = [clip, *(item.beside(clip) for item in draft.setup.needs.features if item.beside)]
    paths = rows.filter(clip.str.starts_with(inside)).select(pl.concat_list(files)).to_series()
    return tuple(sorted({path.removeprefix(inside) for row in paths.to_list() for path in row if path}))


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
        item.beside(pl.col("anchor")).alias(item.name)
        for item in draft.setup.needs.features
        if item.beside and item.made_from is MadeFrom.SOUND
    ]
    for source, copy, invalidated, *features in clips.select("anchor", "audio", "invalidated", *outdated).iter_rows():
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
