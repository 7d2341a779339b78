"""What `prepare` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tts_datacheck.core import words
from tts_datacheck.core.results import Action, Change, Fix, Scan
from tts_datacheck.recordings.talks import Talk


@dataclass(frozen=True, kw_only=True)
class Clip:
    """`start` and `end` are seconds into `source`, the recording."""

    path: Path
    text: str | None
    source: Path
    start: float
    end: float
    speaker: str | None = None
    language: str | None = None
    confidence: float | None = None  # from 0 to 1, for a draft
    reason: str | None = None  # why it was set aside

    @property
    def draft(self) -> bool:
        """Whether the text is only what the recogniser heard."""
        return self.confidence is not None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"path": words.shown(self.path), "source": words.shown(self.source), "draft": self.draft}


@dataclass(frozen=True, kw_only=True)
class Prepared(Fix):
    """The repair of the clips that were cut. `clips` are those that the trainer gets."""

    clips: tuple[Clip, ...]
    held_back: tuple[Clip, ...]
    passed_over: Mapping[Path, str]  # files that gave no clip, and why
    manifest: Path  # lists every clip, as a plain corpus
    # Internal, for the reports.
    summary: tuple[str, ...] = field(repr=False)
    review: Scan = field(repr=False)
    talks: tuple[Talk, ...] = field(repr=False)

    @property
    def clips_kept(self) -> int:
        return len(self.clips)

    def for_review(self) -> Fix:
        """For the report, which then shows and plays the clips that are held back too."""
        return replace(self.as_told(), after=self.review)

    def as_told(self) -> Fix:
        """That the manifest was converted is no news to someone who gave recordings, so the cutting takes its place."""
        cutting = (Change(Action.CONVERT_SET, line, words.shown(self.manifest)) for line in self.summary)
        return replace(
            self, changes=(*cutting, *(item for item in self.changes if item.action is not Action.CONVERT_SET))
        )

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "clips": [clip.to_json() for clip in self.clips],
            "held_back": [clip.to_json() for clip in self.held_back],
            "passed_over": [{"path": words.shown(path), "reason": why} for path, why in self.passed_over.items()],
            "manifest": words.shown(self.manifest),
        }
