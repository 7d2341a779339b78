"""Cuts a recording that has a script: short pieces are heard and found in it, and then joined into sentences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from tts_datacheck.core import languages, words
from tts_datacheck.core.messages import Message
from tts_datacheck.cutting.lengths import group_at_pauses, group_segments, join_segments
from tts_datacheck.cutting.passages import ReferenceText
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece, make_piece
from tts_datacheck.cutting.transcriber import Transcriber
from tts_datacheck.speech import spelling
from tts_datacheck.trainers.base import Lengths

# The pieces are short, so that a slip spoils few words.
_PAUSE, _GOOD_SECONDS = 0.22, 1.2
_ROUNDS = 3
_LONGEST_BLURRED_PAUSE = 0.35
_MOST_LETTERS_MISSED = 40
_TAKES_APART = 12  # the most pieces between two takes of a passage
_WORTH_OF_BREAK = (-1.5, -0.6, 1.0)  # of a cut within a clause, after one, and after a sentence
_SAMPLE_LETTERS = 500  # enough to tell Traditional Chinese from Simplified
_UNSURE = "It starts or ends inside a clause, and the recogniser is not reliable in its language"


@dataclass
class _Take:
    group: range  # of the recording's segments
    span: Segment
    heard: str
    other_language: str | None  # the language that it sounds like instead
    own: range | None = None  # the passage that fits it best
    shared: range | None = None  # that passage, once its neighbours leave no word between them
    passage: range | None = None  # what it was shown to say
    repeated: int = 0  # how many of those words a later take has too

    @property
    def letters(self) -> str:
        return spelling.letters(self.heard)

    @property
    def is_good(self) -> bool:
        return self.passage is not None and 2 * self.repeated < len(self.passage)


def cut_by_script(transcriber: Transcriber, script: ReferenceText, lengths: Lengths) -> tuple[list[Piece], list[str]]:
    """With the passages of the script that no good piece has."""
    segments = transcriber.recording.segments
    groups = group_at_pauses(segments, replace(lengths, shortest=0, good=_GOOD_SECONDS), _PAUSE)
    for _ in range(_ROUNDS):
        takes = _match(groups, transcriber, script)
        groups = [part for take in takes for part in _split_if_partly_right(take, segments)]
    takes = _match(list(_undo_blurred_cuts(takes, script, lengths)), transcriber, script)
    pieces = [item for run in _group_runs(takes) for item in _cut_run(run, script, lengths, transcriber)]
    said = {word for take in takes if take.is_good for word in take.passage or ()}
    left = (list(run) for is_said, run in groupby(range(len(script.words)), said.__contains__) if not is_said)
    return pieces, [script.spell(range(run[0], run[-1] + 1)) for run in left]


def _match(groups: list[range], transcriber: Transcriber, script: ReferenceText) -> list[_Take]:
    spans = [join_segments(transcriber.recording.segments, group) for group in groups]
    said = transcriber.transcribe(spans, digits=script.has_digits)
    # An accent can sound like a language that the recogniser hardly knows, and the script is the better witness.
    other_language = [
        item.other_language if item.other_language and transcriber.is_reliable_in(item.other_language) else None
        for item in said
    ]
    takes = list(map(_Take, groups, spans, (item.text for item in said), other_language))
    expected = 0
    for take in takes:
        take.own = take.shared = script.locate(take.letters, expected)
        expected = take.own.stop if take.own else expected
    _fill_gaps(takes, script)
    _share_out(takes, script)
    _confirm([(take, take.shared) for take in takes if take.shared], transcriber, script)
    # The words between two takes may be a line that was skipped.
    unconfirmed = [(take, take.own) for take in takes if take.own and not take.passage]
    _confirm([(take, own) for take, own in unconfirmed if _differs_at_breaks(take, own, script)], transcriber, script)
    _count_repeats([take for take in takes if take.passage])
    return takes


def _fill_gaps(takes: list[_Take], script: ReferenceText) -> None:
    """A take that was badly misheard may still say what its neighbours leave."""
    ends = [0, *(take.own.stop if take.own else None for take in takes)]
    starts = [*(take.own.start if take.own else None for take in takes[1:]), len(script.words)]
    for take, start, stop in zip(takes, ends, starts, strict=False):
        if take.own is None and start is not None and stop is not None:
            is_likely = 0 < script.length(range(start, stop)) <= 2 * len(take.letters) + 10
            take.shared = range(start, stop) if is_likely else None


def _share_out(takes: list[_Take], script: ReferenceText) -> None:
    """A word that was misheard at a cut lies in both takes or in neither, and goes where it fits better."""
    for first, second in pairwise(takes):
        if not (first.shared and second.shared) or first.shared.stop == second.shared.start:
            continue
        low, high = sorted((first.shared.stop, second.shared.start))
        if script.length(range(low, high)) > _MOST_LETTERS_MISSED:
            continue
        both = range(first.shared.start, second.shared.stop)
        apart = script.edits(first.shared, first.letters) + script.edits(second.shared, second.letters)
        for edits, word in script.rank_divisions(both, range(low, high + 1), first.letters, second.letters)[:1]:
            is_said_twice = second.shared.start < first.shared.stop and edits > apart + 2
            if not is_said_twice:
                first.shared, second.shared = range(both.start, word), range(word, both.stop)


def _differs_at_breaks(take: _Take, own: range, script: ReferenceText) -> bool:
    shared = take.shared or own
    moved = [ours for ours, theirs in ((own.start, shared.start), (own.stop, shared.stop)) if ours != theirs]
    return bool(moved) and all(map(script.break_before, moved))


def _confirm(asked: list[tuple[_Take, range]], transcriber: Transcriber, script: ReferenceText) -> None:
    claims = [(take.span, script.spell(passage), take.heard) for take, passage in asked]
    for (take, passage), is_right in zip(asked, transcriber.confirm(claims), strict=True):
        take.passage = passage if is_right and not take.other_language else None  # a translation can match its subtitle


def _count_repeats(takes: list[_Take]) -> None:
    for at, take in enumerate(takes):
        later = {word for other in takes[at + 1 : at + 1 + _TAKES_APART] for word in other.passage or ()}
        take.repeated = len(later.intersection(take.passage or ()))


def _split_if_partly_right(take: _Take, segments: list[Segment]) -> list[range]:
    """A take that is partly right gets another chance, in two."""
    group = take.group
    is_partly_right = 0 < take.repeated < len(take.passage) if take.passage else bool(take.shared)
    if len(group) == 1 or not is_partly_right:
        return [group]
    cut = max(group[:-1], key=lambda at: segments[at].pause) + 1
    return [range(group.start, cut), range(cut, group.stop)]


def _undo_blurred_cuts(takes: list[_Take], script: ReferenceText, lengths: Lengths) -> Iterator[range]:
    """A cut is undone if a take beside it failed, and the other was misheard just there: a word may have been cut."""
    if not takes:
        return
    group, start = takes[0].group, takes[0].span.start
    for first, second in pairwise(takes):
        fits = second.span.end - start <= lengths.limit * PER_SECOND and first.span.pause < _LONGEST_BLURRED_PAUSE
        if fits and not (first.passage and second.passage) and _is_blurred(first, second, script):
            group = range(group.start, second.group.stop)
        else:
            yield group
            group, start = second.group, second.span.start
    yield group


def _is_blurred(first: _Take, second: _Take, script: ReferenceText) -> bool:
    def differences(take: _Take) -> list[spelling.Difference]:
        return spelling.differences(script.spell(take.passage), take.heard) if take.passage else []

    return any(item.at_end for item in differences(first)) or any(item.at_start for item in differences(second))


def _group_runs(takes: list[_Take]) -> Iterator[list[_Take]]:
    """Good takes that follow each other in the script stay together, and any other stands alone."""
    run: list[_Take] = []
    for take in takes:
        last = run[-1].passage if run and run[-1].is_good else None
        if run and not (last and take.passage and take.is_good and last.stop == take.passage.start):
            yield run
            run = []
        run.append(take)
    yield from [run] if run else []


def _cut_run(run: list[_Take], script: ReferenceText, lengths: Lengths, transcriber: Transcriber) -> Iterator[Piece]:
    if not run[0].is_good:
        yield _hold_back(run[0], transcriber.write(run[0].heard, script.text[:_SAMPLE_LETTERS]), script, lengths)
        return
    spans, passages = [take.span for take in run], [take.passage or range(0) for take in run]
    worth = [
        _WORTH_OF_BREAK[script.break_before(passage.stop)] + min(span.pause, 1) / 2
        for span, passage in zip(spans, passages, strict=True)
    ]
    for group in group_segments(spans, worth, lengths):
        start, stop = passages[group[0]].start, passages[group[-1]].stop
        # A recogniser that mishears much can find a clause, but not the one word at which a cut falls.
        is_sure = transcriber.is_reliable or (script.break_before(start) and script.break_before(stop))
        yield make_piece(
            join_segments(spans, group), lengths, script.spell(range(start, stop)), fault=None if is_sure else _UNSURE
        )


def _hold_back(take: _Take, heard: str, script: ReferenceText, lengths: Lengths) -> Piece:
    if take.passage:
        return make_piece(take.span, lengths, script.spell(take.passage), fault="It is read again later")
    if take.other_language:
        fault = Message("It sounds like {language}", language=languages.name(take.other_language))
        return make_piece(take.span, lengths, heard, fault=fault)
    if take.own:
        fault = Message('It differs from the script. Heard: "{heard}"', heard=words.shortened(heard, 300))
        return make_piece(take.span, lengths, script.spell(take.shared or take.own), fault=fault)
    return make_piece(take.span, lengths, heard, fault="It is not in the script, so its text is what was heard")
