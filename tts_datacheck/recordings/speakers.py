"""Whose recordings are cut. A repair would ask the same questions, but only after all the work."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import as_sentence, sentences
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import Check, worded
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.folder_names import speaker_doubt
from tts_datacheck.recordings.find import Source
from tts_datacheck.rules import speakers


def choose_sources(
    sources: list[Source], options: ScanOptions, asked: str | None
) -> tuple[list[Source], dict[Path, str]]:
    """The recordings to cut, and why each other one is skipped."""
    speakers.refuse_both_answers(asked, options.one_speaker)
    if options.one_speaker:
        return [replace(source, speaker=None) for source in sources], {}
    folders = [PurePosixPath(source.name).parts[:-1] for source in sources]
    _ask(speaker_doubt(absolute(options.target or "."), folders, options), options)
    names = [speakers.choose_speaker(asked, _names(sources))] if asked else _names(sources)
    skipped = {
        source.path: "another speaker was chosen" if source.speaker else "it is in no speaker's folder. Move it to one"
        for source in sources
        if names and source.speaker not in names
    }
    return [source for source in sources if source.path not in skipped], skipped


def require_one_voice(sources: list[Source], options: ScanOptions) -> None:
    _ask(speakers.several_voices(_names(sources)), options)


def _ask(check: Check, options: ScanOptions) -> None:
    if check.where is True and check.rule not in options.ignore:
        raise DatacheckError(sentences(as_sentence(worded(check.summary)), worded(check.advice)))


def _names(sources: list[Source]) -> list[str]:
    return list(dict.fromkeys(source.speaker for source in sources if source.speaker))
