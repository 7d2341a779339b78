"""The cuts that a project has made of its recordings, for any trainer, and how the user's decisions hold them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import field
from msgspec.structs import replace

from tts_datacheck.core import storage
from tts_datacheck.cutting.pieces import Piece
from tts_datacheck.project.decisions import Decision
from tts_datacheck.recordings.find import Source

RECORD, FOLDER = "cuts.json", "clips"
Span = tuple[float, float]  # start and length, as a decision has them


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
    status: str | None = None  # the recording's on disk, which saves reading all of it to know it again
    moved: dict[str, list[Span]] = field(default_factory=dict)  # where earlier takes' unwanted clips are, by `clip_id`
    changes_at: tuple[float, ...] | None = None  # the seconds at which the speaker changes, once a model has listened
    voices: dict[str, dict[str, float]] = field(default_factory=dict)  # what it measured in each clip, by its name


@dataclass(frozen=True)
class EarlierCuts:
    by_folder: dict[Path, Cuts]

    @classmethod
    def under(cls, project: Path) -> "EarlierCuts":
        paths = (path for builds in ("", "for-*/") for path in project.glob(f"{builds}{FOLDER}/*/{RECORD}"))
        return cls({path.parent: storage.read_record(path, Cuts) for path in sorted(paths)})

    def fingerprint(self, source: Source) -> str:
        status = storage.status(source.path)
        known = (cuts.made_from[0] for cuts in self.by_folder.values() if cuts.status == status)
        return next(known, None) or source.audio.fingerprint()

    def clip_of(self, decision: Decision) -> Path | None:
        """The file that a decision was made on, if it is still there."""
        folders = (folder for folder, cuts in self.by_folder.items() if cuts.made_from[0] == decision.sound)
        pattern = clip_name("*", (decision.offset or 0.0, decision.seconds or 0.0))
        return next((path for folder in folders for path in folder.glob(pattern)), None)

    def seconds_of(self, decision: Decision) -> float | None:
        """The length of the take that a decision was made on."""
        return next((cuts.seconds for cuts in self.by_folder.values() if cuts.made_from[0] == decision.sound), None)


def clip_name(stem: str, span: Span) -> str:
    """By its start and length in milliseconds."""
    return f"{stem}-{round(span[0] * 1000):08d}-{round(span[1] * 1000)}.wav"


def span_of(piece: Piece) -> Span:
    return round(piece.start, 3), round(piece.end - piece.start, 3)


def keep_decided(
    pieces: list[Piece], earlier: Iterable[Cuts], decisions: Sequence[Decision], needs_text: bool
) -> list[Piece]:
    """Another trainer or script cuts elsewhere. Around a clip that the user decided on, the earlier cuts stay."""
    keys = [key for item in decisions for key in (item, item.joins) if key]
    decided = {(key.offset or 0.0, key.seconds or 0.0) for key in keys}
    for cuts in earlier if decided else ():
        if not needs_text or all(piece.text is not None for piece in cuts.pieces):
            own = cuts.pieces if needs_text else [_without_text(piece) for piece in cuts.pieces]
            pieces = [piece for old, new in _overlapping(own, pieces) for piece in _choose(old, new, decided)]
    return pieces


def is_unwanted(decision: Decision) -> bool:
    """Whether some of the clip's sound is not to train."""
    return bool(decision.mark == "drop" or decision.start or decision.end)


def clip_id(decision: Decision) -> str:
    return f"{decision.sound} {decision.offset} {decision.seconds}"


def hold_back_unwanted(pieces: list[Piece], decisions: Sequence[Decision]) -> list[Piece]:
    """Those that have part of a dropped or trimmed clip whose cuts could not stay."""
    unwanted = {(item.offset or 0.0, item.seconds or 0.0) for item in filter(is_unwanted, decisions)}
    return _hold_back(pieces, unwanted.difference(map(span_of, pieces)))


def hold_back_moved(cuts: Cuts, decisions: Sequence[Decision]) -> Cuts:
    """Those that have part of such a clip of another take."""
    spans = [span for item in filter(is_unwanted, decisions) for span in cuts.moved.get(clip_id(item), ())]
    return replace(cuts, pieces=_hold_back(cuts.pieces, spans))


def _hold_back(pieces: list[Piece], spans: Collection[Span]) -> list[Piece]:
    return [_held_back(piece) if any(_overlaps(piece, span) for span in spans) else piece for piece in pieces]


def _without_text(piece: Piece) -> Piece:
    return Piece(piece.start, piece.end)


def _choose(old: list[Piece], new: list[Piece], decided: Collection[Span]) -> list[Piece]:
    is_decided = [any(span_of(piece) in decided for piece in pieces) for pieces in (old, new)]
    return old if is_decided == [True, False] else new


def _overlapping(old: list[Piece], new: list[Piece]) -> Iterator[tuple[list[Piece], list[Piece]]]:
    """The stretches between the places at which both have a cut."""
    group, end = (list[Piece](), list[Piece]()), 0.0
    sides = [(piece, side) for side, pieces in enumerate((old, new)) for piece in pieces]
    for piece, side in sorted(sides, key=lambda item: item[0].start):
        if piece.start >= end and any(group):
            yield group
            group = ([], [])
        group[side].append(piece)
        end = max(end, piece.end)
    yield group


def _overlaps(piece: Piece, span: Span) -> bool:
    return piece.start < span[0] + span[1] and span[0] < piece.end


def _held_back(piece: Piece) -> Piece:
    return replace(
        piece, fault="It has part of a clip that you dropped or trimmed. To keep only some of it, trim it too"
    )
