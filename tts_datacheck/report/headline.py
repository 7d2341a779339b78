"""The answer, with which the terminal, the report and the app all begin."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import CuttingDoubts, Finding, Fix, Scan
from tts_datacheck.report import enough, repairs, summary
from tts_datacheck.scanning.good_speech import has_narrow_band

Tone = Literal["crash", "damaged", "warning", "note", "ok"]  # only the last is green
_SHARE_THAT_MATTERS = 0.1


@dataclass(frozen=True)
class Headline:
    verdict: str
    amount: str  # how much is good, and what falls short
    tone: Tone

    @property
    def text(self) -> str:
        return sentences(self.verdict, self.amount)


def of_scan(scan: Scan, verdict: str = "", cutting: CuttingDoubts | None = None) -> Headline:
    doubts = list(_doubts(scan)) if scan.verdict == "ok" else []
    from_cutting = list(_doubts_of_cutting(cutting, scan)) if cutting else []
    good = "" if cutting and cutting.talks else enough.good_speech(scan)  # it is not known whose minutes they are
    amount = sentences(*from_cutting, good, *doubts)
    return Headline(verdict or summary.verdict_sentence(scan), amount, _tone(scan, [*from_cutting, *doubts]))


def of_fix(fix: Fix, verdict: str = "") -> Headline:
    if fix.clips_kept == 0:
        return Headline("Every clip was set aside, so there is nothing to train on yet.", "", "crash")
    return of_scan(fix.after, verdict or repairs.fix_sentence(fix), fix.cutting)


def _doubts_of_cutting(cutting: CuttingDoubts, scan: Scan) -> Iterator[str]:
    if cutting.talks:
        yield Message("Several people seem to speak in {names}.", names=words.some(cutting.talks, 3))
    if cutting.awaiting_review > _SHARE_THAT_MATTERS * (scan.training.rows + cutting.awaiting_review):
        clips = words.count(cutting.awaiting_review, "clip")
        yield Message("But {clips} had to be set aside for your review.", clips=clips)


def _doubts(scan: Scan) -> Iterator[str]:
    if scan.enough is None:
        return
    if has_narrow_band(scan):
        yield "But most clips are too dull for the rate of training."
    if scan.enough.speakers["enough"].not_().any():
        yield "There is too little speech."
    if scan.enough.batch and not scan.enough.batch.suits:
        yield "The batch is too large for so few rows."


def _tone(scan: Scan, doubts: list[str]) -> Tone:
    if scan.verdict != "ok":
        return scan.verdict
    good = scan.enough.good if scan.enough else None
    judged = 1 - good.unjudged_seconds / good.listed_seconds if good and good.listed_seconds else 1
    is_flawed = good is not None and good.seconds < (judged - _SHARE_THAT_MATTERS) * good.listed_seconds
    if doubts or is_flawed or any(_matters(item, scan) for item in scan.findings):
        return "warning"
    return "ok" if scan.certain and judged >= 1 - _SHARE_THAT_MATTERS else "note"


def _matters(finding: Finding, scan: Scan) -> bool:
    """A few flawed rows do not spoil a large set."""
    is_rare = 0 < finding.hits.height <= _SHARE_THAT_MATTERS * scan.rows.height
    return finding.severity == "warning" and not is_rare
