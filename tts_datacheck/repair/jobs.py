"""What the workers that write clips take and return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts_datacheck.audio.source import AudioSource

if TYPE_CHECKING:
    from tts_datacheck.audio.transforms import Splitter, Transform


@dataclass(frozen=True, kw_only=True)
class NewClip:
    """Its `sources` are cleaned at their own rate, joined, transformed, and then perhaps split."""

    sources: Sequence[AudioSource]
    place: str  # where the commit will put it; the parts of one that is split get a number before the extension
    cleaning: "Transform | None" = None
    transforms: Sequence["Transform"] = ()
    split: "Splitter | None" = None
    needed: bool = True  # if not, nothing is written unless its sound changes


@dataclass(frozen=True, kw_only=True, eq=False)
class ClipJob:
    """Clips that share files, so that each file is decoded once. All of them are written, or none."""

    clips: Sequence[NewClip]
    rate: int | None  # None for that of the first file
    sample_type: str
    staging: Path | None  # None if the clips are to be measured, and not kept

    @property
    def files(self) -> list[str]:
        return [source.path for clip in self.clips for source in clip.sources]


@dataclass(frozen=True, kw_only=True)
class WrittenClip:
    place: str
    staged: Path  # its place, if an earlier build left it there
    facts: dict[str, Any]  # its measured columns
    steps: tuple[str, ...]  # what was done to it
    is_changed: bool  # in its sound, and not only in its format
    cured: tuple[str, ...] = ()  # the rules whose faults were taken out


@dataclass(frozen=True)
class ClipResult:
    clips: list[WrittenClip] = field(default_factory=list)
    error: str | None = None
