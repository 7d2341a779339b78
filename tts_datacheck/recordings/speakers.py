"""Whose recordings are cut. What is not known of that is asked before any work."""

from collections.abc import Collection
from pathlib import PurePosixPath

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.folder_names import unsure_owner
from tts_datacheck.recordings.find import Source
from tts_datacheck.repair.repairs.one_speaker import spellings_of
from tts_datacheck.rules.speakers import unsure_speakers


def choose_sources(sources: list[Source], asked: str | None, ignored: Collection[str]) -> list[Source]:
    names = [source.speaker for source in sources if source.speaker]
    if asked and names:
        spellings = spellings_of(asked, names)
        return [source for source in sources if source.speaker in spellings]
    owner = unsure_owner([PurePosixPath(source.name).parts[:-1] for source in sources])
    if owner and unsure_speakers.name not in ignored:
        question = unsure_speakers(owner, dict.fromkeys(names))
        raise DatacheckError(f"{question.summary}. {question.advice}")
    return sources
