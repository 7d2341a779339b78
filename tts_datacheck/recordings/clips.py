"""Cuts one recording into a folder of its own, unless an earlier run has done so."""

import io
import re
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

import xxhash
from msgspec.structs import replace

from tts_datacheck.audio import transcode
from tts_datacheck.audio.track import Track, UnusableError
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.workspace import Progress
from tts_datacheck.cutting import pauses, turns
from tts_datacheck.cutting.drafts import draft_pieces
from tts_datacheck.cutting.pieces import Piece, Recording, cut_at_rests, find_pauses
from tts_datacheck.cutting.scripted import cut_by_script
from tts_datacheck.cutting.transcriber import LazyRecogniser, Transcriber
from tts_datacheck.measure.audio.levels import share_clipped
from tts_datacheck.measure.probes import MODEL_THREADS
from tts_datacheck.project.decisions import Decision
from tts_datacheck.recordings.earlier_cuts import (
    FOLDER,
    RECORD,
    Cuts,
    EarlierCuts,
    Span,
    clip_id,
    clip_name,
    hold_back_unwanted,
    is_unwanted,
    keep_decided,
    span_of,
)
from tts_datacheck.recordings.find import Source
from tts_datacheck.recordings.new_takes import Take
from tts_datacheck.recordings.script_choice import choose_script
from tts_datacheck.rules import acoustics
from tts_datacheck.scanning.preferences import Preferences
from tts_datacheck.speech import models, voices
from tts_datacheck.trainers.base import AudioFormat, Lengths

_METHOD = 2  # rises when texts that were made before can no longer be trusted
_SAME_LENGTH_SECONDS = 0.2  # an encoder pads a recording a little
_LISTENING = "Listening for a second voice in {name}"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What the trainer wants of every clip."""

    lengths: Lengths
    audio: AudioFormat
    needs_text: bool
    hears_speech: bool  # a model tells speech from other sound


@dataclass(frozen=True, eq=False)
class Cutter:
    source: Source
    recipe: Recipe
    out: Path  # the build's folder
    loader: LazyRecogniser
    require_language: Callable[[str | None], None]  # raises for one that the trainer lacks
    fingerprint: str  # the recording's
    earlier: EarlierCuts
    decisions: Sequence[Decision]  # of the whole set
    recordings: Set[str]  # the names and fingerprints of the set's
    preferences: Preferences

    @cached_property
    def folder(self) -> Path:
        """A new take gets another, so that the list of the old one still plays until it is replaced."""
        cuts = self.earlier.by_folder.get(self._first_folder)
        is_free = cuts is None or self._is_of_this_take(cuts)
        return self._first_folder if is_free else Path(f"{self._first_folder}-{self.fingerprint[:8]}")

    @cached_property
    def _first_folder(self) -> Path:
        stem = re.sub(r"[\W_]+", "_", self.source.path.stem)[:30].strip("_") or "clip"
        return self.out / FOLDER / f"{stem}-{_mark(self.source.name, self.recipe)}"

    def _is_of_this_take(self, cuts: Cuts) -> bool:
        """An earlier release knew a recording by its size and date."""
        return cuts.made_from[0] in (self.fingerprint, self._size_and_date)

    @cached_property
    def _size_and_date(self) -> str:
        return " ".join(map(str, storage.stamp(self.source.path) or ()))

    def place(self, piece: Piece) -> Path:
        return self.folder / clip_name(self._first_folder.name, span_of(piece))

    def cut(self) -> Cuts:
        """Raises `UnusableError` for a file that cannot be read to its end."""
        made_from, stored = self._made_from(), self.earlier.by_folder.get(self.folder)
        with ExitStack() as stack:
            as_recorded = cache(lambda: stack.enter_context(self._decode()))
            decode = cache(lambda: transcode.at_rate(as_recorded(), self.recipe.audio.rate or as_recorded().rate))
            as_heard = cache(lambda: transcode.at_rate(as_recorded(), pauses.RATE, "HQ"))
            is_current = stored and stored.made_from[1] == made_from[1]
            cuts = stored if stored and is_current else self._choose_cuts(as_heard(), made_from)
            decisions = list(self._own_decisions(stored))
            earlier = [item for item in self.earlier.by_folder.values() if self._is_of_this_take(item)]
            pieces = keep_decided(cuts.pieces, earlier, decisions, self.recipe.needs_text)
            cuts = replace(cuts, made_from=made_from, pieces=pieces, status=storage.status(self.source.path))
            cuts = replace(cuts, moved=self._find_unwanted(earlier, decode))
            cuts = self._with_voices(self._with_turns(cuts, as_heard), as_heard)
            if cuts != stored:
                storage.write_record(self.folder / RECORD, cuts)
            if not all(self.place(piece).exists() for piece in cuts.pieces):
                self._write(decode(), as_recorded(), cuts)
        return replace(cuts, pieces=hold_back_unwanted(self._without_second_voices(cuts), decisions))

    def _own_decisions(self, stored: Cuts | None) -> Iterator[Decision]:
        """One from a script, or from an earlier release, names its clip by the path alone."""
        spans = {self.place(piece).name: span_of(piece) for piece in (stored.pieces if stored else ())}
        for item in self.decisions:
            if item.sound == self.fingerprint:
                yield item
            elif item.sound is None and (span := spans.get(PureWindowsPath(item.path).name)):
                yield replace(item, offset=span[0], seconds=span[1])

    def _find_unwanted(self, earlier: Sequence[Cuts], decode: Callable[[], Track]) -> dict[str, list[Span]]:
        moved = {clip: spans for cuts in earlier for clip, spans in cuts.moved.items()}
        others = (item for item in self.decisions if is_unwanted(item) and item.sound not in (None, self.fingerprint))
        sought = [item for item in others if clip_id(item) not in moved and self._may_hold(item, earlier)]
        if not sought:
            return moved
        take = Take(decode())
        return moved | {clip_id(item): self._locate(item, take) for item in sought}

    def _may_hold(self, decision: Decision, earlier: Sequence[Cuts]) -> bool:
        """An export can have another name: one that is new, or that has taken the place of the old one."""
        is_new = not earlier and self._first_folder not in self.earlier.by_folder
        return self._is_namesake(decision) or is_new or self.recordings.isdisjoint((decision.recording, decision.sound))

    def _is_namesake(self, decision: Decision) -> bool:
        return decision.recording == self.source.recording

    def _locate(self, decision: Decision, take: Take) -> list[Span]:
        """In a namesake, one is in its old place if it cannot be sought, or is not heard and the length is the same."""
        clip, seconds = self.earlier.clip_of(decision), self.earlier.seconds_of(decision) or take.track.seconds
        with suppress(UnusableError):
            if clip and (spans := take.locate(clip)):
                return spans
        is_as_long = abs(seconds - take.track.seconds) < _SAME_LENGTH_SECONDS
        is_in_place = self._is_namesake(decision) and (is_as_long or not clip)
        return [(decision.offset or 0.0, decision.seconds or 0.0)] if is_in_place else []

    def clear(self, cuts: Cuts) -> None:
        """Once the new list is written, the clips of earlier cuts are of no use, but to find unwanted ones again."""
        folders = [folder for folder in self.earlier.by_folder if str(folder).startswith(str(self._first_folder))]
        clips = {path for folder in folders for path in folder.glob(f"{self._first_folder.name}-*-*.wav")}
        for path in clips.difference(
            map(self.place, cuts.pieces), map(self.earlier.clip_of, filter(is_unwanted, self.decisions))
        ):
            path.unlink(missing_ok=True)

    def _decode(self) -> AbstractContextManager[Track]:
        self.out.mkdir(parents=True, exist_ok=True)
        return transcode.decode_track(self.source.audio, None, self.out, self._watch("Reading"))

    def _made_from(self) -> tuple[str, str]:
        options = self.loader.prober.options
        way = (self.recipe.hears_speech, options.language, options.model, options.encoding)
        scripts = [(path.name, storage.digest(path)) for path in self.source.scripts]
        return self.fingerprint, _mark(way, (_METHOD, scripts) if self.recipe.needs_text else None)

    def _choose_cuts(self, track: Track, made_from: tuple[str, str]) -> Cuts:
        recording = self._find_pauses(track, self.recipe.needs_text)
        if not self._hears_voices:
            return self._cut(recording, made_from)
        recording = self._mark_turns(recording)
        return replace(self._cut(recording, made_from), changes_at=turns.confirm_turns(recording, self._threads))

    def _find_pauses(self, track: Track, detects_speech: bool) -> Recording:
        watch = self._watch("Finding pauses in {name}")
        recording = find_pauses(track, detects_speech, watch)
        watch(1)
        return recording

    def _mark_turns(self, recording: Recording) -> Recording:
        return turns.with_turns(recording, self._watch(_LISTENING), self._threads)

    def _with_turns(self, cuts: Cuts, decode: Callable[[], Track]) -> Cuts:
        """For cuts that were made without the model. They stay where they are."""
        if cuts.changes_at is not None or not self._hears_voices:
            return cuts
        recording = self._mark_turns(self._find_pauses(decode(), self.recipe.needs_text))
        return replace(cuts, changes_at=turns.confirm_turns(recording, self._threads))

    def awaits_voices(self, cuts: Cuts) -> bool:
        """Whether the model has yet to listen for turns, or for a second voice in some clip."""
        return bool(self._unheard(cuts)) or (self.wants_voices and cuts.changes_at is None)

    def _unheard(self, cuts: Cuts) -> list[Piece]:
        """The pieces in which a second voice is still to be sought."""
        sought = cuts.pieces if self.wants_voices else ()
        return [piece for piece in sought if not piece.fault and self.place(piece).name not in cuts.voices]

    def _with_voices(self, cuts: Cuts, decode: Callable[[], Track]) -> Cuts:
        """This moves no cut, so it also suits those that were made without the model."""
        if not ((pieces := self._unheard(cuts)) and self._hears_voices):
            return cuts
        heard = turns.measure_voices(decode(), pieces, self._watch(_LISTENING), self._threads)
        names = (self.place(piece).name for piece in pieces)
        return replace(cuts, voices=cuts.voices | dict(zip(names, heard, strict=True)))

    def _without_second_voices(self, cuts: Cuts) -> list[Piece]:
        if not (self.wants_voices and cuts.pieces):
            return cuts.pieces
        heard = [cuts.voices.get(self.place(piece).name, {}) for piece in cuts.pieces]
        return turns.hold_back_second_voices(cuts.pieces, heard, self.preferences.thresholds)

    @property
    def _threads(self) -> int:
        return min(self.loader.prober.workers, MODEL_THREADS)

    @property
    def wants_voices(self) -> bool:
        return acoustics.two_voices.name not in (*self.loader.prober.options.ignore, *self.preferences.ignore)

    @property
    def _hears_voices(self) -> bool:
        return self.wants_voices and not self.loader.prober.explain_lack("voices", voices.obtain)

    def _cut(self, recording: Recording, made_from: tuple[str, str]) -> Cuts:
        seconds, lengths = recording.track.seconds, self.recipe.lengths
        if not self.recipe.needs_text:
            speech = self._find_pauses(recording.track, True).segments if self.recipe.hears_speech else []
            return Cuts(made_from, seconds, list(cut_at_rests(recording, lengths, speech)))
        if not recording.segments:
            return Cuts(made_from, seconds, [])
        transcriber = self._make_transcriber(recording, made_from[0])
        try:
            self.require_language(transcriber.known_language)
        except DatacheckError as error:
            raise UnusableError(
                sentences(error.message, "If the language was misheard, name it with --language")
            ) from error
        cuts = Cuts(made_from, seconds, [], language=transcriber.known_language, is_reliable=transcriber.is_reliable)
        if not self.source.scripts:
            return replace(cuts, pieces=draft_pieces(transcriber, lengths))
        path, script = choose_script(transcriber, self.source, self.loader.prober.options.encoding)
        pieces, unspoken = cut_by_script(transcriber, script, lengths)
        return replace(cuts, pieces=transcriber.write_numbers_out(pieces), script=path.name, unspoken=tuple(unspoken))

    def _make_transcriber(self, recording: Recording, stamp: str) -> Transcriber:
        prober = self.loader.prober
        name = f"{_mark(stamp, models.identity(prober.options.model), _METHOD)}.json"
        cache = prober.cache_folder and prober.cache_folder / "heard" / name
        return Transcriber(self.loader, recording, self._watch("Listening to {name}"), prober.options.language, cache)

    def _write(self, track: Track, as_recorded: Track, cuts: Cuts) -> None:
        """A clipped piece keeps its own rate, at which alone that can be seen and cured. The repair converts it."""
        most_clipped = self.preferences.thresholds["clipped_share"]
        watch = self._watch("Writing the clips of {name}")
        for number, piece in enumerate(cuts.pieces):
            watch(number / len(cuts.pieces))
            if not self.place(piece).exists():
                own, wav = as_recorded.between(piece.start, piece.end), io.BytesIO()
                is_clipped = own.rate != track.rate and share_clipped(own) > most_clipped
                transcode.encode(
                    own if is_clipped else track.between(piece.start, piece.end), self.recipe.audio.sample_type, wav
                )
                storage.write_bytes(self.place(piece), wav.getvalue())
        watch(1)

    def _watch(self, template: str) -> transcode.Watch:
        workspace, label = self.loader.prober.workspace, Message(template, name=words.printable(self.source.name))

        def watch(share: float) -> None:
            workspace.stop_if_cancelled()
            workspace.on_progress(Progress(label=label, done=int(100 * share), total=100, unit="%"))

        return watch


def _mark(*values: object) -> str:
    return xxhash.xxh32_hexdigest(ascii(values).encode())
