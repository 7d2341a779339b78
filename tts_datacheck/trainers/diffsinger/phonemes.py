"""DiffSinger's dictionaries, and the set of phonemes that they make."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from tts_datacheck.rules import lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Crash, crashes

BINARIZING = "The binarizer stops with {exception}."
BAD_ENTRY = Crash("ValueError", BINARIZING, says="values to unpack", inside=r"phoneme_utils\.py:__init__")
_BAD_TAG = Crash("ValueError", BINARIZING, says="Invalid phoneme tag")
NO_DICTIONARY = Crash("FileNotFoundError", BINARIZING, says="Could not locate dictionary")


@dataclass(frozen=True)
class Dictionary:
    """Each line is a word, one tab, and its phonemes."""

    source: kit.Lines

    def entries(self) -> Iterator[tuple[str, list[str]]]:
        for line in map(str.strip, self.source.lines):
            word, *rest = line.split("\t") if "\t" in line else (line.split() or [""])
            if phonemes := " ".join(rest).split():
                yield word, phonemes

    def gates(self) -> list[kit.Gate]:
        """Those that a rewrite cures."""
        lines = list(enumerate(map(str.strip, self.source.lines), 1))
        blank = (number for number, line in lines if not line)
        untabbed = (number for number, line in lines if line and line.count("\t") != 1)
        summary = "Lines of the dictionary are not a word, one tab and its phonemes"
        gates = (
            kit.needs_utf8(self.source.decoded),
            crashes(lists.blank_line().on_lines(blank), BAD_ENTRY),
            crashes(
                lists.wrong_separator().saying(summary, "`datacheck fix` writes them so.").on_lines(untabbed), BAD_ENTRY
            ),
        )
        return [gate.in_file(self.source.path) for gate in gates if gate.check.where]

    def rewritten(self) -> str:
        return "".join(f"{word}\t{' '.join(phonemes)}\n" for word, phonemes in self.entries())


@dataclass
class PhonemeSet:
    """With several languages, a phoneme of a dictionary has its language before it, as in zh/a."""

    languages: list[str]
    dictionaries: dict[str, Dictionary] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)  # each phoneme, with the one that stands for its merged group

    @classmethod
    def read(cls, reader: kit.SettingsReader) -> "PhonemeSet":
        context, named = reader.context, reader.peek("dictionaries")
        named = named if isinstance(named, dict) else {}
        found, extra = cls(list(map(str, named))), list(map(str, as_list(reader.peek("extra_phonemes"))))
        found.groups = {name: name for name in ("AP", "SP", *extra)}
        for language, name in named.items():
            key, path = f"dictionaries.{language}", context.resolve(name)
            reader.accept(key)
            is_there = bool(path and os.path.isfile(path))
            reader.refuse(NO_DICTIONARY, key, name, "the path of a dictionary", not is_there)
            if path and is_there:
                found.dictionaries[str(language)] = Dictionary(context.lines(path))
        listed = [(key, one) for key, own in found.dictionaries.items() for _, all_ in own.entries() for one in all_]
        found.groups |= {name: name for key, one in listed if (name := found.full_name(one, key))}
        strays = [one for _, one in listed if "/" in one]
        strays += (one for one in extra if "/" in one and one.partition("/")[0] not in named)
        for group in as_list(reader.peek("merged_phoneme_groups")):
            strays += found.merge(list(map(str, as_list(group))))
        must = "named only with languages and phonemes that the dictionaries have"
        reader.refuse(_BAD_TAG, "phonemes", strays, must, bool(strays) and found.is_known)
        return found

    @property
    def is_known(self) -> bool:
        return 0 < len(self.languages) == len(self.dictionaries)

    def full_name(self, phoneme: str, language: str) -> str:
        if "/" in phoneme:
            language, phoneme = phoneme.split("/", 1)
        return phoneme if phoneme in self.groups or len(self.languages) < 2 else f"{language}/{phoneme}"

    def merge(self, group: list[str]) -> list[str]:
        """Returns those that are no phonemes."""
        names = [one if len(self.languages) > 1 else one.rpartition("/")[2] for one in group]
        heads = {self.groups[name] for name in names if name in self.groups}
        self.groups = {name: min(heads) if head in heads else head for name, head in self.groups.items()}
        return [name for name in names if name not in self.groups]


def as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | str) else []
