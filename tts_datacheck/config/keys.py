"""Each trainer's config keys, and how a config departs from them.

A trainer's JSON file lists, by section, the keys that its source reads or that its shipped configs hold.
Under "(not shipped)" are required keys that the shipped configs lack, so that their absence is no sign of a fork.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tts_datacheck.config.mentions import Mentions

Key = tuple[str, ...]
_TABLES = ("spk", "speakers")  # their keys are the user's own names


@dataclass(frozen=True)
class KeyDifferences:
    """The keys that a config lacks or adds, where the trainer's checkout does not account for that."""

    absent: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    confirmed: bool = False  # by the source, which reads an unknown key or does without an absent one

    @property
    def point_to_a_fork(self) -> bool:
        """One surprise alone is more likely a slip."""
        return self.confirmed or len(self.absent) + len(self.unknown) > 1


@dataclass(frozen=True)
class OwnKeys:
    """The keys that a trainer ships, and those that the checkout's source names."""

    stock: frozenset[Key] = frozenset()
    source: Mentions = field(default_factory=Mentions)
    not_shipped: tuple[str, ...] = ()

    @classmethod
    def of(cls, file: Path | None, root: Path, scripts: Iterable[str]) -> "OwnKeys":
        sections = json.loads(file.read_text(encoding="utf-8")) if file else {}
        not_shipped = tuple(sections.pop("(not shipped)", ()))
        stock = (key for name, inner in sections.items() for key in [(name,), *((name, item) for item in inner)])
        holds_code = any(os.path.isfile(root / name) for name in scripts) or any(root.glob("*.py"))
        return cls(frozenset(stock), Mentions(root if holds_code else None), not_shipped)

    def __contains__(self, key: Key) -> bool:
        return key in self.stock or self.source.reads(key)

    def key_differences(self, given: Iterable[Key], asked: Iterable[Key], absent: Iterable[str]) -> KeyDifferences:
        """`asked` are the keys that the settings were read from, and `absent` the required ones among them."""
        known = {key[:depth] for key in (*self.stock, *asked) for depth in (1, 2)}
        names, absent = {key[-1] for key in known}, tuple(key for key in absent if key not in self.not_shipped)
        added = (key for key in given if key not in known and key[0] not in _TABLES and key[:1] in (key, *known))
        unknown = [key for key in added if key[-1] not in names and not _is_comment(key[-1])]
        if not (unknown or absent):
            return KeyDifferences()
        confirmed = any(map(self.source.reads, unknown))
        if sum(map(self.source.has_word, names)) * 2 > len(names):
            # A whole checkout insists on the keys that it names, and never sees those that it does not.
            absent = tuple(key for key in absent if confirmed or not self.source.has_word(key.rpartition(".")[2]))
            unknown = [key for key in unknown if self.source.has_word(key[-1])]
            confirmed = confirmed or bool(absent)
        # A stray that a repair left beside the right key is no news.
        unknown = [key for key in unknown if confirmed or not any(nearly(key[-1], name) for name in names)]
        return KeyDifferences(absent, tuple(".".join(key) for key in unknown), confirmed)


def _is_comment(name: str) -> bool:
    return name.startswith(("_", "#", "//")) or name.lower() in ("comment", "note", "notes")


def nearly(found: str, name: str) -> bool:
    """Whether `found` could be a slip for `name`."""
    if {found[:3], name[:3]} == {"min", "max"} or len(name) < 7:
        return False
    short = [text.lower().replace("length", "len").replace("sampling", "sample") for text in (found, name)]
    if min(len(set(found) ^ set(name)), len(set(short[0]) ^ set(short[1]))) > 4:  # more than two edits can change
        return False
    from rapidfuzz.distance import OSA

    return min(OSA.distance(found, name, score_cutoff=2), OSA.distance(short[0], short[1], score_cutoff=2)) <= 2
