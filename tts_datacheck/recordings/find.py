"""Lists the recordings in what the user named, each with its speaker and script."""

import os
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.audio.decode import DECODE_ERRORS
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.cutting import scripts
from tts_datacheck.formats.folder_names import folders_of, speakers_in, splits_of
from tts_datacheck.formats.paths import files_in, folded

_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_TEXT_SUFFIXES = (*scripts.SUFFIXES, *scripts.UNREAD)


@dataclass(frozen=True, kw_only=True)
class Source:
    path: Path
    name: str  # from the folder that the user named, so that it stays the same if that is moved
    speaker: str | None
    split: str | None  # the name of its folder, if that is one of validation recordings
    scripts: tuple[Path, ...]  # in order of preference
    documents: tuple[Path, ...]  # those that have its name, in a format that is not read

    @property
    def recording(self) -> str:
        """Its name without the extension, which stays when it is exported again."""
        return words.printable(os.path.splitext(self.name)[0])

    @property
    def audio(self) -> AudioSource:
        return AudioSource(str(self.path))


def find_sources(target: Path, out: Path, speaker_level: int | None) -> tuple[list[Source], dict[Path, str]]:
    """With the files that are skipped, and why. Any file may be a recording: only opening it can tell."""
    _refuse_unfit(target, out)
    folder = target if target.is_dir() else target.parent
    if target.is_dir():
        listable, unlistable = files_in(target, out)
        files = [path for path in map(Path, listable) if _is_shown(path.name)]
    else:
        files, unlistable = [target, *filter(_is_script, folder.iterdir())], []
    faults = {path: _find_fault(path) for path in files if not _is_script(path)}
    recordings = [path for path, fault in faults.items() if not fault]
    found = _match_scripts(recordings, list(filter(_is_script, files)))
    passed_over = {path: fault for path, fault in faults.items() if fault}
    if target.is_dir():
        strays = set(filter(_is_script, files)).difference(*found.values())
        passed_over |= dict.fromkeys(sorted(strays), "it is a text, and no recording has its name")
        passed_over |= {Path(words.printable(path)): "its name has broken letters. Rename it" for path in unlistable}
    passed_over |= {text: scripts.how_to_save(text, path) for path, own in found.items() for text in _unread(own)}
    folders = folders_of(recordings, folder)
    sources = [
        Source(
            path=path,
            name=words.relative(path, folder),
            speaker=speaker,
            split=split,
            scripts=tuple(text for text in found[path] if text.suffix.lower() in scripts.SUFFIXES),
            documents=_unread(found[path]),
        )
        for path, speaker, split in zip(
            recordings, speakers_in(folder, folders, speaker_level), splits_of(folders), strict=True
        )
    ]
    return sources, passed_over


def _refuse_unfit(target: Path, out: Path) -> None:
    if not os.path.exists(target):
        raise DatacheckError("{path} does not exist. Paths count from the current folder.", path=words.shown(target))
    if os.path.realpath(target) == os.path.realpath(out):
        raise DatacheckError("--out {out} is the folder of the recordings. Choose another --out.", out=words.shown(out))
    if target.is_file() and _is_script(target):
        raise DatacheckError(
            "{path} is a script. Name its recording, or the folder with both.", path=words.shown(target)
        )


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_FILES


def _find_fault(path: Path) -> str | None:
    try:
        with AudioSource(str(path)).open() as sound:
            hours = (sound.samples or 0) / sound.rate / 3600
    except OSError as error:
        return storage.reason(error)
    except DECODE_ERRORS:
        return "it holds no sound that can be decoded"
    if hours > limits.RECORDING_HOURS:
        return Message(
            "it lasts {hours:,.1f} hours, and the limit is {limit}. Cut it into parts first",
            hours=hours,
            limit=limits.RECORDING_HOURS,
        )
    return None


def _is_script(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES


def _unread(texts: list[Path]) -> tuple[Path, ...]:
    return tuple(path for path in texts if path.suffix.lower() in scripts.UNREAD)


def _match_scripts(recordings: list[Path], texts: list[Path]) -> dict[Path, list[Path]]:
    """For talk.mp4, the best first: talk.txt, talk.mp4.txt, or talk.en.vtt as downloaders name it, in any case."""
    by_stem: dict[str, list[Path]] = {_stem(path): [] for path in recordings}
    for path in sorted(texts, key=lambda path: (len(path.stem), _TEXT_SUFFIXES.index(path.suffix.lower()), path)):
        stem = _stem(path)
        while stem not in by_stem and os.path.splitext(stem)[1][1:2].isalpha():
            stem = os.path.splitext(stem)[0]
        by_stem.get(stem, []).append(path)
    return {path: by_stem[_stem(path)] for path in recordings}


def _stem(path: Path) -> str:
    return folded(str(path.with_suffix("")))
