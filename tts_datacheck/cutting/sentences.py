"""Which words lie before a cut, without a recogniser: only where the cut is plainly at the end of a sentence."""

from collections.abc import Sequence
from itertools import accumulate

from tts_datacheck.cutting.passages import ReferenceText
from tts_datacheck.cutting.pauses import PER_SECOND, Segment

_LEAD = 1.3  # how much longer a sentence's pause must be than any other that could be taken for it
_SLACK_SECONDS, _SLACK_SHARE = 0.35, 0.1  # how far a reader strays from an even pace; the share is of the shorter side


def find_sentence(script: ReferenceText, segments: Sequence[Segment], cut: float) -> int | None:
    """The first word after a cut, in seconds. Pace must pair its pause with one sentence's end, and with no rival."""
    pause = next((at for at in range(len(segments) - 1) if _is_in_pause(segments, at, cut)), None)
    if pause is None:
        return None
    # Times count speech alone, in which letters come at a nearly even pace.
    *pauses, total = accumulate((item.end - item.start) / PER_SECOND for item in segments)
    words = range(1, len(script.words))
    marks = {word: total * script.edges[word] / len(script.letters) for word in words if script.break_before(word)}
    slack = _SLACK_SECONDS + _SLACK_SHARE * min(pauses[pause], total - pauses[pause])
    near = [word for word, time in marks.items() if abs(time - pauses[pause]) < 2 * slack]
    if len(near) != 1 or script.break_before(near[0]) < 2 or abs(marks[near[0]] - pauses[pause]) > slack:
        return None
    rivals = (at for at, time in enumerate(pauses) if at != pause and abs(time - marks[near[0]]) < 2 * slack)
    return near[0] if all(segments[pause].pause > _LEAD * segments[at].pause for at in rivals) else None


def _is_in_pause(segments: Sequence[Segment], at: int, cut: float) -> bool:
    middle = (segments[at].end + segments[at + 1].start) / 2 / PER_SECOND
    return abs(cut - middle) <= segments[at].pause / 2 + 0.05
