"""The parts of the cutting that need no recogniser: scripts, passages, pauses and lengths."""

import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from sample_data.synthesise import SENTENCES
from tests.builders import RATE
from tests.recorded import room, song
from tts_datacheck.cutting import pauses
from tts_datacheck.cutting.lengths import group_at_pauses, join_segments
from tts_datacheck.cutting.passages import ReferenceText
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.scripts import read_script
from tts_datacheck.speech.spelling import letters
from tts_datacheck.speech.transcript_check import is_only_misheard, strip_typography
from tts_datacheck.trainers.base import Lengths

VTT = """WEBVTT

NOTE not spoken

intro
00:01.000 --> 00:02.000 align:start
<v Ana>Fish &amp; chips ♪

00:02.000 --> 00:03.000
- 1984
"""
ROLLING = """WEBVTT

00:00:01.000 --> 00:00:02.000
one<00:00:01.500><c> two</c>

00:00:02.000 --> 00:00:03.000
one two
three<00:00:02.500><c> four</c>
"""


def as_srt(*cues):
    return "".join(f"{at}\n00:00:0{at},000 --> 00:00:0{at},900\n{cue}\n\n" for at, cue in enumerate(cues, 1)).encode()


SRT = "1\r\n00:00:01,000 --> 00:00:02,000\r\n{\\an8}No.\r\n\r\n2\r\n00:00:02,000 --> 00:00:03,000\r\nNo.\r\n"


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (VTT.encode(), ["Fish & chips", "1984"]),
        (ROLLING.encode(), ["one two", "three four"]),
        (as_srt("go on", "go on\n ", "go on\ngo on", "go on\n ", "go on\nnow"), ["go on", "go on", "now"]),
        (as_srt("a\nb", "a\nb\nc", "b\nc\nd"), ["a", "b", "c", "d"]),
        (as_srt("I", "I am", "I am here.", "Good."), ["I", "am", "here.", "Good."]),
        (as_srt("<u>I</u> am", "I <u>am</u>", "<u>so</u> glad", "so <u>glad</u>"), ["I am", "so glad"]),
        (as_srt("No.", "No.", "Yes.", "Go.", "Go.", "Why?"), ["No.", "No.", "Yes.", "Go.", "Go.", "Why?"]),
        (b"0:00\nWe met\n[0:04] at last.\n10:30 it was.", ["We met", "at last.", "10:30 it was."]),
        (SRT.encode("utf-16"), ["No.", "No."]),
        ("Cafe\u0301\r\nat 10:30".encode("utf-8-sig"), ["Café", "at 10:30"]),
    ],
)
def test_a_script_holds_only_what_is_spoken(data, lines):
    Path("script").write_bytes(data)
    assert read_script(Path("script"), None).split("\n") == lines


def test_a_word_document_is_read_as_it_shows():
    runs = "<r><t>The lib</t></r><ins><r><t>rary</t><tab/></r></ins><del><r><delText>gone</delText></r></del>"
    ruby = "<r><ruby><rt><r><t>ほん</t></r></rt><rubyBase><r><t>本</t></r></rubyBase></ruby></r>"
    body = f"<p>{runs}{ruby}</p><tbl><tr><tc><p><r><t>A cell.</t></r></p></tc></tr></tbl>"
    with zipfile.ZipFile("a.docx", "w") as archive:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        archive.writestr("word/document.xml", f'<document xmlns="{space}"><body>{body}</body></document>')
    assert read_script(Path("a.docx"), None) == "The library 本\n\nA cell."


def test_a_space_ends_a_clause_in_thai():
    script = ReferenceText("กขค งจ")
    assert [script.break_before(word) for word in range(1, 5)] == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "word", "halves"),
    [
        ('He said: "Go." (Then left.)', 2, ("He said:", '"Go." (Then left.)')),
        ('He said: "Go." (Then left.)', 3, ('He said: "Go."', "(Then left.)")),
        ("Oui ! « Non »", 1, ("Oui !", "« Non »")),
        ("wait—what", 1, ("wait—", "what")),
        ("你好。「再\n见」", 2, ("你好。", "「再见」")),
    ],
)
def test_marks_stay_with_their_words(text, word, halves):
    script = ReferenceText(text)
    assert (script.spell(range(word)), script.spell(range(word, len(script.words)))) == halves


@given(st.text('ab é你。.,"“”()-—\n'), st.integers(0, 20))
def test_no_character_of_a_script_is_lost_or_doubled(text, word):
    script = ReferenceText(f"a {text}")
    word = min(word, len(script.words))
    halves = script.spell(range(word)) + script.spell(range(word, len(script.words)))
    assert "".join(halves.split()) == "".join(script.text.split())


def test_a_title_ends_no_sentence():
    script = ReferenceText("Ask Dr. Lee, then go. Now")
    assert [script.break_before(word) for word in range(1, 6)] == [0, 0, 1, 0, 2]


def test_a_misheard_passage_is_found_near_or_far_and_an_aside_nowhere():
    script = ReferenceText(" ".join(SENTENCES))
    for expected in (0, len(script.words)):
        found = script.locate(letters("the painter weighted a hole week for the light"), expected)
        assert script.spell(found) == "The painter waited a whole week for the light"
    assert script.locate(letters("hang on, somebody is ringing my phone"), 0) is None


def test_of_equal_passages_the_expected_one_is_taken():
    assert ReferenceText("Row your boat. " * 3).locate(letters("row your boat"), 3) == range(3, 6)


@given(st.lists(st.tuples(st.integers(10, 900), st.integers(9, 200)), max_size=30))
def test_every_stretch_is_in_one_clip_that_is_short_enough(frames):
    starts = np.cumsum([0, *map(sum, frames)]).tolist()
    found = [Segment(at, at + sound, gap / PER_SECOND) for at, (sound, gap) in zip(starts, frames, strict=False)]
    groups = group_at_pauses(found, Lengths(), 0.3)
    assert [at for group in groups for at in group] == list(range(len(found)))
    for group in (group for group in groups if len(group) > 1):
        assert join_segments(found, group).end - join_segments(found, group).start <= Lengths().longest * PER_SECOND
        assert max(found[at].pause for at in group[:-1]) <= 1.2


@pytest.mark.parametrize("block", [1000, 10**6])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.05, 0), (1, 0.2)])
def test_a_pause_is_found_at_any_level_and_a_consonants_closure_is_none(block, gain, offset):
    signal = np.concatenate([room(1), song(1), room(0.08), song(1), room(0.3), song(1), room(1)]) * gain + offset
    signal = soxr.resample(signal, RATE, pauses.RATE).astype(np.float32)[100:-100]
    found = pauses.find_segments(
        pauses.measure_contour(np.split(signal, range(block, len(signal), block)), detects_speech=False)
    )
    ((first, second),) = pairwise(found)
    assert 3.08 < first.end / PER_SECOND <= second.start / PER_SECOND < 3.38


@pytest.mark.parametrize(
    ("written", "scored"),
    [
        ("“Don’t—‘_never_’ (he said) -- go!”", "Don't, never he said, go!"),
        ("ALL CAPITALS", "all capitals"),
        ("「你好」。", "你好。"),
    ],
)
def test_typography_is_not_scored(written, scored):
    assert strip_typography(written) == scored


@pytest.mark.parametrize(
    ("text", "heard", "is_right"),
    [
        ("missals, psalters,", "missiles, salters", True),
        ("Sweynheim began", "Swain heim began", True),
        ("missals, psalters,", "missiles, salters, etc.", False),
        ("psalters were made", "the salters were made", False),
        ("in 1455", "in fourteen fifty-five", True),
    ],
)
def test_a_likely_text_may_be_misheard_but_may_not_lack_a_word(text, heard, is_right):
    assert is_only_misheard(text, heard, [(word, -2.0) for word in text.split()]) == is_right
