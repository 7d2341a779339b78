"""Checks that a row's text, language, speaker and clip are its own, whatever the trainer."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from tts_datacheck.core.columns import USED
from tts_datacheck.core.results import Check
from tts_datacheck.route.walk import Step, Walk, damages, warns
from tts_datacheck.rules import audio, speakers, text
from tts_datacheck.scanning import originals
from tts_datacheck.speech.probes import TranscriptMatch
from tts_datacheck.trainers.base import Setup, Split, Stage, Voices

_MISREAD = "The trainer turns them into the phonemes of the wrong language."


def label_steps(setup: Setup, split: Split) -> Iterator[Step]:
    yield lambda state: _check_script(state, setup)
    yield warns(text.garbled_text(), "They no longer say what is spoken.")
    yield _check_spellings
    yield _check_copies
    if split.source_format and setup.needs.voices is not Voices.FROM_CLIP and setup.stage is not Stage.PLAIN:
        yield _check_unnamed
    if split.source_format and setup.needs.voices is Voices.ONE:
        yield _check_one_voice


def _check_script(state: Walk, setup: Setup) -> None:
    one = setup.needs.one_language
    if one and one.given:
        state.meet(warns(_as_heard(text.wrong_script(pl.lit(one.given), [one.given]), state), _MISREAD))
    elif state.rows["language"].count() and state.rows["text"].count():
        check = _as_heard(text.wrong_script(pl.col("language"), state.rows["language"].drop_nulls().unique()), state)
        is_ahead = setup.needs.languages and setup.stage is Stage.RAW
        state.meet(damages(check, _MISREAD) if is_ahead else warns(check))


def _as_heard(check: Check, state: Walk) -> Check:
    """With --listen it is known which language a row is in."""
    if "words_fault" not in state.rows:
        return check
    heard = pl.when(pl.col("words_verdict") == TranscriptMatch.OTHER_LANGUAGE).then("words_fault")
    return replace(check, detail=heard.fill_null(check.detail))


def _check_spellings(state: Walk) -> None:
    names = state.rows["speaker"]
    if names.count() and (groups := speakers.group_spellings(names)):
        state.meet(warns(speakers.similar_speakers(groups), "Each spelling is learnt as a voice of its own."))


def _check_one_voice(state: Walk) -> None:
    names = state.rows["speaker"].drop_nulls().unique(maintain_order=True).to_list()
    state.meet(warns(speakers.several_voices(names), "It would blend them."))


def _check_copies(state: Walk) -> None:
    if changed := originals.find_changed(state.rows["audio"]):
        state.meet(warns(audio.stale_copy(changed), "The list still names copies of what they were."))


def _check_unnamed(state: Walk) -> None:
    """In a new set, such a row would join some speaker, or become one."""
    if state.rows["speaker"].count():
        check = speakers.missing_speaker(pl.col("speaker").is_null() & USED & ~pl.col("unclear"), "speaker")
        state.meet(damages(check, "Other rows name theirs, so it is not known whose voice these are."))
