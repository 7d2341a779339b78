"""Clips beside the set that no row names."""

from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import speech, write


def details(scan):
    hits = (item.hits for item in scan.findings if item.rule == "unlisted-audio" and item.lines)
    return [row for own in hits for row in own["line", "detail"].rows()]


def test_a_clip_that_no_list_names_is_a_note(vits):
    for name in ("extra.wav", "tested.wav", "1.flac"):
        write(f"wavs/{name}", speech())
    Path("test.txt").write_text("wavs/tested.wav|for later.\n")
    (finding,) = (item for item in vits.scan().findings if item.rule == "unlisted-audio")
    assert finding.severity == "note"
    assert finding.summary == "Clips lie beside the others, but no row names them: wavs/extra.wav"


@pytest.mark.parametrize(
    ("line", "path"), [(4, "wavs/3.wav"), (4, "wavs/5.wav"), (4, "wavs/04.wav"), (4, "wavs/44.wav"), (1, "wavs/7.wav")]
)
def test_a_row_is_matched_by_its_name_or_its_place_and_relinked_when_asked(vits, line, path):
    vits.set_row(line, f"{path}|words of its own.")
    assert details(vits.scan()) == [(line, f"probably {line}.wav")]
    assert f"wavs/{line}.wav" not in vits.fix().after.rows["path"]
    rows = vits.fix(relink=True).after.rows
    assert (rows.filter(text="words of its own.")["path"].item(), rows.height) == (f"wavs/{line}.wav", 10)


def test_no_match_is_made_among_several_clips_nor_for_a_line_that_is_simply_there_twice(vits):
    vits.set_row(2, vits.rows[0])
    vits.set_row(5, "wavs/gone.wav|words of its own.")
    write("wavs/05.wav", speech())
    assert details(vits.scan()) == []


@pytest.mark.parametrize(("line", "other"), [(8, "roomtone"), (4, "4_noise_test")])
def test_a_clip_that_is_named_unlike_its_neighbours_is_no_match(vits, line, other):
    Path(f"wavs/{line}.wav").rename(f"wavs/{other}.wav")
    assert details(vits.scan()) == []


def test_a_clip_that_two_rows_name_stays_with_one_of_them(vits):
    Path("wavs/3.wav").rename("wavs/3 (1).wav")
    vits.set_row(5, "wavs/4.wav|words of its own.")
    assert details(vits.scan()) == [(3, "probably 3 (1).wav"), (5, "probably 5.wav")]


def test_the_next_of_a_numbered_series_is_no_second_download(vits):
    for line, name in ((1, "take (2)"), (2, "take (1)")):
        Path(f"wavs/{line}.wav").rename(f"wavs/{name}.wav")
    vits.set_row(1, "wavs/take.wav|words of its own.")
    vits.set_row(2, "wavs/take (1).wav|other words.")
    assert details(vits.scan()) == []


def test_what_a_repair_set_aside_is_not_unlisted(vits):
    vits.set_row(2, "wavs/2.wav|")
    copy = vits.fix()
    scans = (tts_datacheck.scan(copy.target, copy.config), vits.fix(apply=True).after, vits.scan())
    assert [item for scan in scans for item in scan.findings if item.rule == "unlisted-audio"] == []


def test_a_repeated_row_gets_its_clip_for_a_trainer_without_text(vits):
    vits.set_row(4, "wavs/3.wav|words of its own.")
    repair = vits.fix(relink=True, to="rvc", resplit=True)
    assert (repair.rows_set_aside, repair.after.rows.height) == (0, 10)


def test_after_apply_the_advice_to_relink_starts_with_undo(vits):
    vits.set_row(4, "wavs/04.wav|words of its own.")
    (hint,) = (item for item in vits.fix(apply=True).todo if "--relink" in item)
    assert "datacheck undo" in hint
