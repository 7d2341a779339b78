"""Cuts one recording into a folder of its own, unless an earlier run has done so."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import xxhash
from msgspec.structs import replace

from tts_datacheck.audio import transcode
from tts_datacheck.audio.track import Track, UnusableError
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.workspace import Progress
from tts_datacheck.cutting.drafts import draft_pieces
from tts_datacheck.cutting.pieces import Piece, Recording, cut_at_rests, find_pauses
from tts_datacheck.cutting.scripted import cut_by_script
from tts_datacheck.cutting.transcriber import LazyRecogniser, Transcriber
from tts_datacheck.recordings.find import Source
from tts_datacheck.recordings.script_choice import choose_script
from tts_datacheck.speech import models
from tts_datacheck.trainers.base import AudioFormat, Lengths

_RECORD = "cuts.json"
_METHOD = 2  # rises when texts that were made before can no longer be trusted


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What the trainer wants of every clip."""

    lengths: Lengths
    audio: AudioFormat
    needs_text: bool
    hears_speech: bool  # a model tells speech from other sound


class Cuts(storage.Record, frozen=True):
    """It is written before the clips, so a clip that is missing only has to be written."""

    WHAT = "record of a recording's clips"
    ADVICE = "Delete it, and the recording will be cut again."
    made_from: tuple[str, str]  # these change with the recording, and with its script or the way of listening
    seconds: float
    pieces: list[Piece]
    language: str | None = None  # if it is known
    script: str | None = None  # the name of the one that was used
    is_reliable: bool = True  # whether the recogniser is, in that language
    unspoken: tuple[str, ...] = ()  # the script's passages that no good clip has


@dataclass(frozen=True, eq=False)
class Cutter:
    source: Source
    recipe: Recipe
    out: Path
    loader: LazyRecogniser
    require_language: Callable[[str | None], None]  # raises for one that the trainer lacks

    @property
    def folder(self) -> Path:
        """Another trainer's clips get another folder, so that the list which was written for the first still plays."""
        stem = re.sub(r"[\W_]+", "_", self.source.path.stem)[:30].strip("_") or "clip"
        return self.out / "clips" / f"{stem}-{_mark(self.source.name, self.recipe)}"

    def place(self, piece: Piece) -> Path:
        """By its start and length in milliseconds."""
        start, length, folder = round(piece.start * 1000), round((piece.end - piece.start) * 1000), self.folder
        return folder / f"{folder.name}-{start:08d}-{length}.wav"

    def cut(self) -> Cuts:
        """Raises `UnusableError` for a file that cannot be read to its end."""
        record, made_from = self.folder / _RECORD, self._made_from()
        earlier = storage.read_record(record, Cuts) if record.exists() else None
        cuts = earlier if earlier and earlier.made_from == made_from else None
        if cuts and all(self.place(piece).exists() for piece in cuts.pieces):
            return cuts
        reading = self._watch("Reading")
        with transcode.decode_track(self.source.audio, self.recipe.audio.rate, self.out, reading) as track:
            if cuts is None:
                cuts = self._choose_cuts(track, made_from)
                self._clear(earlier, cuts)
                storage.write_record(record, cuts)
            self._write(track, cuts)
        return cuts

    def _made_from(self) -> tuple[str, str]:
        options = self.loader.prober.options
        way = (self.recipe.hears_speech, options.language, options.model, options.encoding)
        scripts = [(path.name, " ".join(map(str, storage.stamp(path) or ()))) for path in self.source.scripts]
        return self.source.audio.fingerprint(), _mark(way, (_METHOD, scripts) if self.recipe.needs_text else None)

    def _choose_cuts(self, track: Track, made_from: tuple[str, str]) -> Cuts:
        watch, lengths = self._watch("Finding pauses in {name}"), self.recipe.lengths
        recording, seconds = find_pauses(track, self.recipe.needs_text, watch), track.seconds
        if not self.recipe.needs_text:
            speech = find_pauses(track, True, watch).segments if self.recipe.hears_speech else []
            watch(1)
            return Cuts(made_from, seconds, list(cut_at_rests(recording, lengths, speech)))
        watch(1)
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
        return replace(cuts, pieces=pieces, script=path.name, unspoken=tuple(unspoken))

    def _make_transcriber(self, recording: Recording, stamp: str) -> Transcriber:
        prober = self.loader.prober
        name = f"{_mark(self.source.name, stamp, models.identity(prober.options.model), _METHOD)}.json"
        cache = prober.cache_folder and prober.cache_folder / "heard" / name
        return Transcriber(self.loader, recording, self._watch("Listening to {name}"), prober.options.language, cache)

    def _clear(self, earlier: Cuts | None, cuts: Cuts) -> None:
        """After a change to the script alone, most clips stay as they are."""
        if earlier:
            staying = set(map(self.place, cuts.pieces)) if earlier.made_from[0] == cuts.made_from[0] else set()
            for path in set(map(self.place, earlier.pieces)) - staying:
                path.unlink(missing_ok=True)

    def _write(self, track: Track, cuts: Cuts) -> None:
        watch = self._watch("Writing the clips of {name}")
        for number, piece in enumerate(cuts.pieces):
            watch(number / len(cuts.pieces))
            if not self.place(piece).exists():
                wav = io.BytesIO()
                transcode.encode(track.between(piece.start, piece.end), self.recipe.audio.sample_type, wav)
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
