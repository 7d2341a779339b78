"""When a recording of several people counts as sorted out. A letter is a clip, and a space a change of speaker."""

from itertools import count

import pytest

from tts_datacheck.recordings.talks import Talk


@pytest.mark.parametrize(
    ("passages", "dropped", "is_left"),
    [
        ("A B A B A", "", True),
        ("A B A B A", "B", False),
        ("A B A C A", "B", True),
        ("AA BCB AA", "B", True),
        ("A B C A B C A", "BC", False),
        ("A B B A B A B A", "B", False),
        ("A  A", "", False),  # the guest's only clip is held back
        (("A  " * 10 + "A B ") * 3 + "A", "", True),
    ],
)
def test_a_talk_has_several_voices_while_both_sides_of_its_turns_have_clips(passages, dropped, is_left):
    ids = count()
    talk = Talk("talk.wav", tuple(tuple(next(ids) for _ in clips) for clips in passages.split(" ")))
    gone = {row for row, voice in enumerate(passages.replace(" ", "")) if voice in dropped}
    assert talk.has_several_voices(gone, set()) == is_left
