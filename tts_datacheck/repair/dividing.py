"""Which words go where when a clip with a transcript is cut: by `--split-long`, or by the user in review."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import msgspec
import polars as pl

from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track, UnusableError
from tts_datacheck.audio.transcode import decode_track
from tts_datacheck.core import languages, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.workspace import Progress
from tts_datacheck.cutting.lengths import wanted_by
from tts_datacheck.cutting.long_clips import NoDivisionError, divide, divide_text, find_first_words, find_sentence
from tts_datacheck.cutting.passages import ReferenceText
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece, find_pauses
from tts_datacheck.cutting.transcriber import LazyRecogniser, Transcriber
from tts_datacheck.formats.base import Naming
from tts_datacheck.measure.memo import Memo, identify, make_key
from tts_datacheck.measure.models import ModelUnavailableError
from tts_datacheck.repair.draft import Draft
from tts_datacheck.rules import text
from tts_datacheck.speech import models
from tts_datacheck.trainers.base import MadeFrom

HAS_TRANSCRIPT = (pl.col("text").str.strip_chars() != "").fill_null(False)
_ROOM_FOR_FAST_SPEECH = 0.85
_DIVISIONS = "divisions-1"  # the number must rise whenever a clip would be divided otherwise


def longest_seconds(draft: Draft) -> pl.Expr:
    """For each row. Where no config lifts the limit on a text's length, the parts have to keep to that too."""
    setup = draft.setup
    limit = pl.lit(wanted_by(draft.dataset.found.trainer.name, setup).limit)
    characters = next((item.value for item in setup.resolved.settings if item.name == setup.needs.text_limit_key), None)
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


def divide_clips(draft: Draft, clips: pl.DataFrame) -> dict[str, list[Piece]]:
    """By audio file. A clip that cannot be divided with certainty stays whole, and the user is told."""
    if clips.is_empty():
        return {}
    found, failed = {}, defaultdict(list)
    divider, workspace = Divider(draft), draft.prober.workspace
    for done, (audio, texts, longest) in enumerate(clips.select("audio", "texts", "longest").rows()):
        workspace.on_progress(Progress(label="Listening to long clips", done=done, total=clips.height))
        try:
            if len(texts) > 1:
                raise NoDivisionError("its rows have different transcripts")
            found[audio] = divider.divide_at_pauses(audio, texts[0], longest)
        except (NoDivisionError, UnusableError) as error:
            failed[storage.reason(error)].append(words.shown(audio))
    workspace.on_progress(Progress(label="Listening to long clips", done=clips.height, total=clips.height))
    draft.todo += [
        Message("Did not split {paths}: {reason}.", paths=words.some(paths, 3), reason=why)
        for why, paths in failed.items()
    ]
    return found


@dataclass
class Divider:
    """Its methods raise `NoDivisionError` where the words would be a guess."""

    draft: Draft

    @cached_property
    def loader(self) -> LazyRecogniser:
        return LazyRecogniser(self.draft.prober)

    @cached_property
    def _memo(self) -> Memo:
        return Memo(self.draft.prober, _DIVISIONS)

    def divide_at_pauses(self, audio: str, transcript: str, longest: float) -> list[Piece]:
        work = partial(self._divide_at_pauses, audio, transcript, longest)
        return msgspec.convert(self._recall(work, audio, transcript, longest), list[Piece])

    def share_text(self, pieces: Sequence[AudioSource], transcript: str) -> tuple[str, ...]:
        """For pieces that follow each other in one clip: by what is heard, or else by the ends of sentences."""
        work, spans = partial(self._share_text, pieces, transcript), [(piece.start, piece.end) for piece in pieces]
        return tuple(self._recall(work, pieces[0].path, transcript, spans, self._has_recogniser))

    def _recall(self, work: Callable[[], object], audio: str, *question: object) -> Any:
        """No clip is listened to twice, even if it could not be divided."""
        options = self.draft.prober.options
        way = (models.identity(options.model), options.language, self._find_languages(audio))
        key = make_key(identify(self.draft.prober, [audio])[audio], way, question)
        if (answer := self._memo.get(key)) is None:
            try:
                answer = {"parts": msgspec.to_builtins(work())}
            except NoDivisionError as error:
                answer = {"why_not": str(error)}
            self._memo.add({key: answer})
        if "why_not" in answer:
            raise NoDivisionError(answer["why_not"])
        return answer["parts"]

    def _divide_at_pauses(self, audio: str, transcript: str, longest: float) -> list[Piece]:
        self.loader.obtain()
        with decode_track(AudioSource(audio), None, self.draft.staging, self._watch) as track:
            return divide(self._make_transcriber(track, audio), transcript, longest)

    def _share_text(self, pieces: Sequence[AudioSource], transcript: str) -> tuple[str, ...]:
        first, last, script = pieces[0], pieces[-1], ReferenceText(transcript)
        cuts = [piece.start - first.start for piece in pieces[1:]]
        with decode_track(first.whole, None, self.draft.staging, self._watch) as whole:
            whole.excerpt(last.start, last.end)  # refuses a cut past the end
            track = whole.between(first.start, last.end)
            segments = find_pauses(track, False, self._watch).segments
            heard = self._find_first_words(track, first.path, script, cuts)
        starts = [word or find_sentence(script, segments, cut) for word, cut in zip(heard, cuts, strict=True)]
        return divide_text(script, starts)

    def _find_first_words(self, track: Track, audio: str, script: ReferenceText, cuts: list[float]) -> list[int | None]:
        edges = [round(time * PER_SECOND) for time in (0, *cuts, track.seconds)]
        if self._has_recogniser and (transcriber := self._make_transcriber(track, audio)).recording.segments:
            with contextlib.suppress(NoDivisionError):
                return find_first_words(transcriber, script, [Segment(*ends, 0) for ends in pairwise(edges)])
        return [None] * len(cuts)

    @cached_property
    def _has_recogniser(self) -> bool:
        try:
            self.loader.obtain()
        except ModelUnavailableError:
            return False
        return True

    def _make_transcriber(self, track: Track, audio: str) -> Transcriber:
        """In the row's own language, or else in that of --language."""
        tags = self._find_languages(audio)
        own = next(filter(self.loader.recogniser.knows, filter(None, map(languages.code, tags))), None)
        recording = find_pauses(track, True, self._watch)
        return Transcriber(self.loader, recording, self._watch, own or self.draft.prober.options.language)

    def _find_languages(self, audio: str) -> list[str]:
        is_own = (pl.col("audio") == audio) | (pl.col("original_audio") == audio)
        return self.draft.rows.select(pl.col("language").filter(is_own).drop_nulls()).to_series().to_list()

    def _watch(self, share: float) -> None:
        self.draft.prober.workspace.stop_if_cancelled()
