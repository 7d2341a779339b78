"""`--split-long` for clips with a transcript: works out where each is cut, and which words go where."""

from collections import defaultdict

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import Progress
from tts_datacheck.cutting.dividing import Division, NoDivisionError, divided
from tts_datacheck.cutting.ear import Ear, Listener
from tts_datacheck.cutting.lengths import wanted_by
from tts_datacheck.formats.base import Naming
from tts_datacheck.measure.audio.decode import DECODE_ERRORS
from tts_datacheck.repair.convert import decoded
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.listening import as_recording
from tts_datacheck.repair.sound import UnusableError
from tts_datacheck.rules import text
from tts_datacheck.trainers.base import MadeFrom

HAS_TRANSCRIPT = (pl.col("text").str.strip_chars() != "").fill_null(False)
_ROOM_FOR_FAST_SPEECH = 0.85


def longest_seconds(draft: Draft) -> pl.Expr:
    """For each row. Where no config lifts the limit on a text's length, the parts have to keep to that too."""
    setup = draft.setup
    limit = pl.lit(wanted_by(draft.dataset.found.trainer.name, setup).limit)
    characters = next((item.value for item in setup.reading.settings if item.name == setup.needs.text_limit_key), None)
    if not isinstance(characters, int):
        return limit
    at_its_pace = _ROOM_FOR_FAST_SPEECH * characters * pl.col("seconds") / pl.col("text_length")
    return pl.min_horizontal(limit, pl.when(draft.picked(draft.findings(text.text_too_long))).then(at_its_pace))


def refuse_if_preprocessed(draft: Draft) -> None:
    setup = draft.setup
    has_features = any(item.listed or item.made_from is MadeFrom.TEXT for item in setup.needs.features)
    if has_features or draft.rows["phones"].count() or setup.training.format.naming is Naming.KEY:
        raise DatacheckError(
            "--split-long cannot cut the phonemes and features that preprocessing made. Run it on the list or folder"
            " that you gave to preprocessing, and then preprocess the result."
        )


def divisions(draft: Draft, clips: pl.DataFrame) -> dict[str, Division]:
    """By audio file. A clip that cannot be divided with certainty stays whole, and the user is told."""
    if clips.is_empty():
        return {}
    found, failed = {}, defaultdict(list)
    listener, workspace = Listener(draft.prober), draft.prober.workspace
    listener.obtain()
    for done, (audio, texts, longest) in enumerate(clips.select("audio", "texts", "longest").rows()):
        workspace.on_progress(Progress(label="Listening to long clips", done=done, total=clips.height))
        try:
            if len(texts) > 1:
                raise NoDivisionError("its rows have different transcripts")
            found[audio] = _divided(draft, listener, audio, texts[0], longest)
        except (NoDivisionError, UnusableError, *DECODE_ERRORS) as error:
            failed[str(error)].append(words.shown(audio))
    workspace.on_progress(Progress(label="Listening to long clips", done=clips.height, total=clips.height))
    draft.todo += [f"Did not split {words.some(paths, 3)}: {why}." for why, paths in failed.items()]
    return found


def _divided(draft: Draft, listener: Listener, audio: str, transcript: str, longest: float) -> Division:
    def watch(share: float) -> None:
        draft.prober.workspace.stop_if_cancelled()

    with decoded(audio, None, draft.staging, watch) as track:
        ear = Ear(listener, as_recording(track, True, watch), watch, draft.prober.options.language)
        return divided(ear, transcript, track.length / track.rate, longest)
