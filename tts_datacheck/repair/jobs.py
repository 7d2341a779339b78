"""What the workers that convert and cut clips take and return."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ClipJob:
    source: str
    destination: str  # pieces get a number before the extension
    rate: int | None
    sample_type: str
    needed: bool  # if not, nothing is written unless an option changes the sound
    trim: bool = False
    loudness: float | None = None
    longest_seconds: float | None = None
    cuts: tuple[float, ...] = ()  # in seconds of the source, where a transcript has decided them
    write: bool = True


@dataclass(frozen=True)
class Converted:
    """`pieces` maps each new file to its columns."""

    pieces: dict[str, dict[str, Any]] = field(default_factory=dict)
    steps: tuple[str, ...] = ()
    sound_changed: bool = False
    error: str | None = None


@dataclass(frozen=True)
class SourceSegment:
    source: str
    start: float
    end: float | None


@dataclass(frozen=True)
class Splice:
    """Clips that share sources, so that each source is decoded once. A job's own `source` is not read."""

    clips: tuple[tuple[ClipJob, tuple[SourceSegment, ...]], ...]
