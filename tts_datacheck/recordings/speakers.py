"""Whose recordings are cut. A repair would ask the same questions, but only after all the work."""

from dataclasses import replace
from pathlib import PurePosixPath

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.folder_names import unsure_owner
from tts_datacheck.recordings.find import Source
from tts_datacheck.rules import speakers
from tts_datacheck.trainers.base import Voices


def choose_sources(sources: list[Source], options: ScanOptions, asked: str | None) -> list[Source]:
    speakers.refuse_both_answers(asked, options.one_speaker)
    if options.one_speaker:
        sources = [replace(source, speaker=None) for source in sources]
    if not asked:
        return sources
    name = speakers.chosen(asked, _names(sources))
    return [source for source in sources if source.speaker == name]


def require_known_speakers(sources: list[Source], options: ScanOptions, voices: Voices) -> None:
    top = absolute(options.target or ".")
    names, owner = _names(sources), unsure_owner(top, [PurePosixPath(source.name).parts[:-1] for source in sources])
    checks = [
        speakers.unsure_speakers(owner, names),
        *([speakers.several_voices(names)] if voices is Voices.ONE else []),
    ]
    for check in checks if len(names) > 1 else ():
        if check.where is True and check.rule not in options.ignore:
            raise DatacheckError(f"{check.summary}. {check.advice}")


def _names(sources: list[Source]) -> list[str]:
    return list(dict.fromkeys(source.speaker for source in sources if source.speaker))
