"""Several sets, read as one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder_names import is_role, speakers_of, split_word, unsure_owner, without_split
from tts_datacheck.formats.json_lines import references_of
from tts_datacheck.formats.paths import shared_start
from tts_datacheck.formats.plain import PlainFormat, recognise
from tts_datacheck.route.walk import warns
from tts_datacheck.rules.speakers import unsure_speakers
from tts_datacheck.rules.text import are_phonemes

_SPEAKER = pl.col("speaker")


@dataclass(frozen=True, kw_only=True)
class Merged(PlainFormat):
    """The target and those of `merge`. Each is read as a plain corpus."""

    name: str = "merged sets"
    has_speaker_folders: bool = True
    find: Callable[[Path], Context]  # a set's list, and the folder that its paths count from

    def recognise(self, context: Context, path: Path) -> bool:
        return False

    def read(self, context: Context, path: Path) -> Loaded:
        targets = list(dict.fromkeys((context.options.target or path, *context.options.merge)))
        parts = [self._read_set(context, target) for target in targets]
        _refuse_mixed_texts(targets, parts)
        names = _differing([tuple(filter(None, map(without_split, parts))) for parts in _parts_of(targets)])
        is_unnamed = not any(part.rows["speaker"].count() for part in parts)
        owner = unsure_owner(path.parent, names) if is_unnamed and not context.options.one_speaker else None
        named = (replace(part, rows=rows) for part, rows in zip(parts, _with_speakers(parts, names), strict=True))
        merged = self.from_parts(context, path, list(zip(_names_for_splits(targets), named, strict=True)))
        return replace(merged, gates=(*merged.gates, warns(unsure_speakers(owner, {}))))

    def _read_set(self, context: Context, target: Path) -> Loaded:
        own = self.find(target)
        assert own.target
        part = recognise(own, own.target).read(own, own.target)
        context.files.stamps |= own.files.stamps
        if 2 * part.rows["unclear"].sum() >= part.rows.height:
            raise DatacheckError("{path} cannot be merged. A scan of it says why.", path=words.shown(target))
        return replace(part, rows=part.rows.with_columns(references_of(part.rows, own)))


def _parts_of(targets: Sequence[Path]) -> list[tuple[str, ...]]:
    return [(target if target.is_dir() else target.with_suffix("")).parts for target in targets]


def _names_for_splits(targets: Sequence[Path]) -> Iterator[tuple[str, ...]]:
    """A file's name, such as `dev_manifest`, counts as a folder named `dev` would."""
    for target, names in zip(targets, _differing(_parts_of(targets)), strict=True):
        yield names if target.is_dir() else (*names[:-1], split_word(names[-1]) or names[-1])


def _differing(paths: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    level = min(shared_start(paths), *(len(parts) - 1 for parts in paths))
    return [parts[level:] for parts in paths]


def _with_speakers(parts: Sequence[Loaded], names: Sequence[tuple[str, ...]]) -> list[pl.DataFrame]:
    """Sets are people as folders are. A name in two sets is one person, unless each set counts its own speakers."""
    own = [set(part.rows["speaker"].drop_nulls()) for part in parts]
    labels = _labels(names)
    # The splits of one corpus have one label.
    places = {(label, name) for label, known in zip(labels, own, strict=True) for name in known}
    shared = [name for name, count in Counter(name for _, name in places).items() if count > 1]
    counted = [name for name in shared if is_role(name)]
    clashing = [name for name in shared if name in counted or (counted and name[-1:].isdecimal())]
    frames, people = [], names if len(set(names)) > 1 else [()] * len(names)
    for part, known, label, person in zip(parts, own, labels, speakers_of(people), strict=True):
        apart = pl.when(_SPEAKER.is_in(clashing)).then(f"{label}_" + _SPEAKER).otherwise(_SPEAKER)
        lone = pl.lit(person or (label if any(own) else None), pl.String)
        frames.append(part.rows.with_columns(speaker=apart if known else lone))
    return frames


def _labels(names: Sequence[tuple[str, ...]]) -> list[str]:
    """Of as few parts as tell the sets apart."""
    depths = range(1, max(map(len, names)) + 1)
    depth = next(depth for depth in depths if len({own[:depth] for own in names}) == len(set(names)))
    return ["_".join(own[:depth]) for own in names]


def _refuse_mixed_texts(targets: Sequence[Path], parts: Sequence[Loaded]) -> None:
    kinds = {
        are_phonemes(part.rows): target
        for target, part in zip(targets, parts, strict=True)
        if part.rows["text"].count()
    }
    if len(kinds) > 1:
        raise DatacheckError(
            "{phonemes} holds phonemes, and {spelt} words. Merge the list that the phonemes were made from.",
            phonemes=words.shown(kinds[True]),
            spelt=words.shown(kinds[False]),
        )
