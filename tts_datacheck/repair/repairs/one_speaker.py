"""Keeps the rows of the speaker that the user chose. For a trainer that would blend several, `fix` asks whose."""

from collections.abc import Collection, Iterable

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.paths import folded
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import speakers
from tts_datacheck.trainers.base import Needs, Voices

_NAMES_SHOWN = 10


@repair()
def keep_chosen_speaker(draft: Draft) -> None:
    asked, names = draft.context.options.speaker, draft.rows["speaker"]
    if asked and names.count():
        is_chosen = pl.col("speaker").is_in(spellings_of(asked, names)).fill_null(False)
        draft.set_aside(~is_chosen & ~pl.col("kept"), speakers.speakers_ignored.name, f"--speaker names {asked}")
    elif draft.context.source_format:
        require_one_voice(draft.setup.needs, draft.before.title, names, draft.dataset.ignored)


def spellings_of(asked: str, names: Iterable[str | None]) -> list[str]:
    """Refuses a name that no row has, which would leave nothing to train on."""
    known = list(dict.fromkeys(filter(None, names)))
    if found := [name for name in known if folded(name.strip()) == folded(asked.strip())]:
        return found
    raise DatacheckError(f"--speaker {asked} is not in this set. Its speakers are {words.some(known, _NAMES_SHOWN)}.")


def require_one_voice(needs: Needs, title: str, names: Iterable[str | None], ignored: Collection[str]) -> None:
    known = list({folded(name.strip()): name for name in names if name}.values())
    if needs.voices is Voices.ONE and len(known) > 1 and speakers.speakers_ignored.name not in ignored:
        raise DatacheckError(
            f"{title} learns one voice, and this set has {words.some(known, _NAMES_SHOWN)}. Whose is to train? Name it"
            f" as in {words.command(('--speaker', known[0]))}. If they are one person, add --ignore speakers-ignored."
        )
