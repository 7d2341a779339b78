"""A prepared set remembers too."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tts_datacheck
from tests.builders import RATE, speech, tree, write
from tests.project.reviewing import reported, save
from tests.project.test_rounds import edit, no_recent_sets  # noqa: F401
from tests.project.visitor import Visitor
from tts_datacheck.audio import transcode
from tts_datacheck.core import storage
from tts_datacheck.core.workspace import CancelledError, Workspace
from tts_datacheck.cutting.pieces import Piece
from tts_datacheck.project.decisions import Decision
from tts_datacheck.recordings.earlier_cuts import Cuts, hold_back_unwanted, keep_decided

PREPARE = ("prepare", "rec", "--trainer", "rvc", "--no-audio")


def talk(path, first=0, gain=1, rate=RATE):
    parts = (np.r_[(speech(6, seed) * gain).clip(-1, 1), np.zeros(RATE)] for seed in range(first, first + 6))
    write(path, np.concatenate(list(parts)), rate)


def spans(result):
    return [(clip.start, clip.end) for clip in result.clips]


def test_a_bare_fix_after_prepare_changes_the_set_that_the_trainer_reads():
    talk("rec/a.wav")
    talk("rec/b.wav", 6, gain=9, rate=40000)
    first = tts_datacheck.prepare("rec", trainer="rvc", ignore="two-voices")  # no real voice is so fast and distorted
    count = len(list(first.target.glob("*.wav")))
    second = tts_datacheck.fix(drop=["clipping"], allow_large_drop=True)
    assert (second.target, {clip.source.name for clip in second.clips}) == (first.target, {"a.wav"})
    assert len(list(first.target.glob("*.wav"))) == len(second.clips) < count


@pytest.mark.parametrize(("old", "new", "target"), [("rec/a.wav", "rec/b.wav", "rec"), ("rec", "mine", "mine")])
def test_a_decision_outlasts_a_renaming(old, new, target, datacheck):
    talk("rec/a.wav")
    datacheck(*PREPARE)
    first = tts_datacheck.fix(decisions=save((reported()[1], {"mark": "drop"})))
    os.rename(old, new)
    second = tts_datacheck.prepare(target, trainer="rvc")
    assert (second.target, spans(second), len(second.held_back)) == (first.target, spans(first), 1)
    assert len(list(second.target.glob("*.wav"))) == len(second.clips)


def test_the_app_finds_the_project_of_a_renamed_folder(tmp_path):
    talk("rec/a.wav")
    app = Visitor().open("rec", from_recordings="1", trainer="rvc", sample_rate="48000")
    first = app.view.checked.keys.row(0, named=True)
    app.post("decisions", repairs=0, patches=[{"row": {"path": first["path"]}, "set": {"mark": "drop"}}])
    os.rename("rec", "mine")
    view = Visitor().open("mine", from_recordings="1").view
    assert (list(view.decided.of_rows), view.project.options.sample_rate) == ([(0, None)], 48000)


def test_a_dropped_clip_stays_out_for_a_trainer_that_cuts_elsewhere(datacheck):
    talk("rec/a.wav")
    datacheck(*PREPARE)
    first = tts_datacheck.fix(decisions=save((reported()[1], {"mark": "drop"})))
    (gone,), written = first.held_back, tree(first.target)
    second = tts_datacheck.fix(to="ddsp-svc")
    assert all(end <= gone.start or start >= gone.end for start, end in spans(second))
    assert (len(second.held_back), tree(first.target)) == (1, written)


def test_earlier_cuts_stay_only_around_a_clip_that_was_decided_on():
    old = [Piece(0, 4, "a"), Piece(4, 8, "b"), Piece(9, 12, "c"), Piece(12, 15, "d")]
    new = [Piece(0, 8, "a b"), Piece(9, 15, "c d")]
    decision = Decision("clip", sound="x", offset=4, seconds=4, new_text="bee")
    assert keep_decided(new, [Cuts(("x", ""), 15, old)], [decision], needs_text=True) == [*old[:2], new[1]]


def test_a_clip_with_words_that_has_part_of_a_dropped_one_without_waits_for_review():
    new = [Piece(0, 6, "a"), Piece(6, 9, "b")]
    decision = Decision("clip", sound="x", offset=0, seconds=4, mark="drop")
    pieces = keep_decided(new, [Cuts(("x", ""), 9, [Piece(0, 4), Piece(4, 9)])], [decision], needs_text=True)
    assert [bool(piece.fault) for piece in hold_back_unwanted(pieces, [decision])] == [True, False]


def test_a_recording_that_is_replaced_by_one_of_the_same_size_and_date_is_cut_again():
    talk("rec/a.wav")
    first, status = tts_datacheck.prepare("rec", trainer="rvc"), os.stat("rec/a.wav")
    earlier = set(tree(first.target).values())
    talk("other.wav", 20)
    os.replace("other.wav", "rec/a.wav")
    os.utime("rec/a.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    second = tts_datacheck.prepare("rec", trainer="rvc")
    assert earlier.isdisjoint(tree(second.target).values())
    assert len(list(Path("datacheck-out/clips").rglob("*.wav"))) == len(second.clips)


def test_a_copied_project_reads_its_recordings_but_cuts_nothing_again(tmp_path, monkeypatch):
    talk("one/rec/a.wav")
    tts_datacheck.prepare("one/rec", trainer="rvc", out="one/out")
    shutil.copytree("one", "two", copy_function=shutil.copyfile)
    monkeypatch.setattr(transcode, "decode_track", None)
    assert tts_datacheck.fix(out="two/out").clips[0].source == tmp_path / "two/rec/a.wav"


def test_the_clips_of_an_interrupted_run_inside_the_recordings_folder_are_no_recordings():
    talk("rec/a.wav")
    stops = Workspace(cancelled=lambda: any(Path("rec/mine").rglob("*.wav")))
    with pytest.raises(CancelledError):
        tts_datacheck.prepare("rec", trainer="rvc", out="rec/mine", workspace=stops)
    assert {clip.source.name for clip in tts_datacheck.prepare("rec", trainer="rvc").clips} == {"a.wav"}


def test_opening_a_prepared_set_leaves_it_as_it_was_written(datacheck):
    talk("rec/a.wav")
    datacheck(*PREPARE, "--normalize-loudness", "-30")
    first = tts_datacheck.fix(decisions=save((reported()[1], {"mark": "drop"})))
    written = tree(first.target)
    assert Visitor().open("rec", from_recordings="1").view.written.target == first.target
    talk("rec/b.wav", 6)
    assert Visitor().open("rec", from_recordings="1").view.written is None
    assert tree(first.target) == written


@pytest.mark.model
def test_a_transcript_typed_into_the_written_list_outlasts_a_new_recording_a_renaming_and_another_trainer():
    from tests.recorded import record
    from tests.recordings.test_with_words import SAID

    record("rec/talk.wav", *SAID[:3])
    first = tts_datacheck.prepare("rec", trainer="piper", model="tiny", language="en", jobs=1)
    edit(first.target, first.clips[0].text, "Corrected by hand.")
    record("rec/more.wav", SAID[4])
    os.rename("rec/talk.wav", "rec/zebra.wav")
    for to in (None, "f5-tts"):
        (clip,) = (clip for clip in tts_datacheck.fix(to=to, jobs=1).clips if clip.text == "Corrected by hand.")
        assert (clip.source.name, clip.start, clip.end, clip.draft) == (
            "zebra.wav",
            first.clips[0].start,
            first.clips[0].end,
            False,
        )


def test_a_decision_outlasts_an_export_in_another_format(datacheck):
    talk("rec/a.wav")
    datacheck(*PREPARE)
    first = tts_datacheck.fix(decisions=save((reported()[1], {"mark": "drop"})))
    write("rec/a.flac", soundfile.read("rec/a.wav")[0] * 0.8, format="FLAC")
    os.remove("rec/a.wav")
    assert [clip.start for clip in tts_datacheck.fix().held_back] == [pytest.approx(first.held_back[0].start, abs=0.1)]


def said(seed):
    """About six seconds that rise and fall as no other seed's do."""
    syllables = np.random.default_rng(seed).integers(0, 1000, 28 + seed)
    return np.concatenate([*(speech(0.2, own) for own in syllables), np.zeros(RATE)])


def export(*seeds, lead=0.0, path="rec/a.wav", **keywords):
    """Returns which seed is said at a time."""
    parts = [np.zeros(int(lead * RATE)), *map(said, seeds)]
    write(path, 0.7 * np.concatenate(parts), **keywords)
    return lambda seconds: seeds[np.searchsorted(np.cumsum([len(part) for part in parts]), seconds * RATE) - 1]


def trained(result, seed_at):
    return list(dict.fromkeys(seed_at((clip.start + clip.end) / 2) for clip in result.clips))


@pytest.mark.parametrize("choice", [{"mark": "drop"}, {"end": 3.5}])
def test_what_was_unwanted_stays_out_of_each_export_in_which_it_has_moved(choice, datacheck):
    export(0, 1, 2, 3, 4, 5)
    datacheck(*PREPARE)
    tts_datacheck.fix(decisions=save((reported()[2], choice)))
    seed_at = export(1, 2, 3, 4, 5, lead=1.234)
    for _ in range(2):
        assert trained(tts_datacheck.fix(), seed_at) == [1, 3, 4, 5]
    os.remove("rec/a.wav")
    seed_at = export(7, 0, 1, 3, 2, 4, path="rec/a.mp3", subtype=None, format="MP3")
    assert trained(tts_datacheck.fix(), seed_at) == [7, 0, 1, 3, 4]


@pytest.mark.parametrize("path", ["rec/a.flac", "rec/a_clean.flac"])
@pytest.mark.parametrize("replaces", [False, True])
def test_a_drop_holds_for_each_time_that_it_is_heard_in_a_new_file(path, replaces, datacheck):
    export(0, 1, 2, 3, 4, 5)
    datacheck(*PREPARE)
    saved = save((reported()[2], {"mark": "drop"}))
    seed_at = export(0, 2, 1, 2, 3, lead=1.3, path=path, format="FLAC")
    if replaces:
        os.remove("rec/a.wav")
    result = tts_datacheck.fix(decisions=saved)
    assert [seed_at(clip.start + 2) for clip in result.clips if clip.source.suffix == ".flac"] == [0, 1, 3]


@pytest.mark.parametrize("path", ["rec/a.wav", "rec/a_clean.wav"])
def test_a_drop_that_is_read_after_the_new_export_was_cut_holds(path, datacheck):
    export(0, 1, 2, 3, 4, 5)
    datacheck(*PREPARE)
    saved = save((reported()[2], {"mark": "drop"}))
    os.remove("rec/a.wav")
    seed_at = export(0, 1, 2, 3, 4, 5, lead=0.4, path=path)
    tts_datacheck.fix()
    assert trained(tts_datacheck.fix(decisions=saved), seed_at) == [0, 1, 3, 4, 5]


@pytest.mark.parametrize("change", [lambda: export(0, 1, 2, lead=1), lambda: os.rename("rec/b.wav", "rec/c.wav")])
def test_the_drop_of_a_duplicate_spares_the_other_recording(change, datacheck):
    export(0, 1, 2)
    export(3, 4, 2, path="rec/b.wav")
    datacheck(*PREPARE)
    tts_datacheck.fix(decisions=save((reported()[-1], {"mark": "drop"})))
    change()
    assert len(tts_datacheck.fix().clips) == 5


def test_a_drop_in_a_set_whose_clips_all_wait_leaves_the_others_to_review(datacheck):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    write("rec/a.wav", np.tile(np.r_[noise, np.zeros(2 * RATE)], 3))
    datacheck(*PREPARE)
    result = tts_datacheck.fix(decisions=save((reported()[0], {"mark": "drop"})))
    assert (len(result.clips), len(result.held_back)) == (0, 3)


def test_a_dropped_clip_that_was_edited_out_holds_nothing_back(datacheck):
    export(0, 1, 2, 3, 4, 5)
    datacheck(*PREPARE)
    tts_datacheck.fix(decisions=save((reported()[2], {"mark": "drop"})))
    seed_at = export(0, 1, 3, 4, 5, lead=0.5)
    assert trained(tts_datacheck.fix(), seed_at) == [0, 1, 3, 4, 5]


def test_a_clip_that_waits_for_a_moved_drop_can_be_kept(datacheck):
    export(0, 1, 2, 3, 4, 5)
    datacheck(*PREPARE)
    tts_datacheck.fix(decisions=save((reported()[2], {"mark": "drop"})))
    export(0, 1, 2, 3, 4, 5, lead=2)
    datacheck("fix", "--no-audio")
    (aside,) = (row for row in reported() if row["split"] == "set aside")
    assert len(tts_datacheck.fix(decisions=save((aside, {"mark": "keep"}))).clips) == 6


def test_a_piece_that_was_dropped_is_in_the_report_and_comes_back_by_keep(datacheck):
    talk("rec/a.wav")
    datacheck(*PREPARE)
    datacheck("fix", "--decisions", save((reported()[0], {"splits": [{"at": 3}]})), "--no-audio")
    run = datacheck("fix", "--decisions", save((reported()[0], {"mark": "drop"})), "--no-audio", "--json")
    (aside,) = (row for row in reported() if row["split"] == "set aside")
    assert len(tts_datacheck.fix(decisions=save((aside, {"mark": "keep"}))).clips) == len(run.json["clips"]) + 1 == 7


@pytest.mark.model
def test_corrections_follow_a_padded_export_and_give_way_to_an_edited_script(datacheck):
    from tests.recorded import record
    from tests.recordings.test_with_words import SAID

    record("rec/talk.wav", *SAID[:3], script=" ".join(SAID[:3]))
    datacheck(
        "prepare", "rec", "--trainer", "piper", "--model", "tiny", "--language", "en", "--no-audio", "--jobs", "1"
    )
    row = reported()[-1]
    tts_datacheck.fix(decisions=save((row, {"new_text": "Corrected."})), jobs=1)
    write("rec/talk.wav", np.r_[np.zeros(2 * RATE), soundfile.read("rec/talk.wav")[0]])
    assert tts_datacheck.fix(jobs=1).clips[-1].text == "Corrected."
    edit("rec/talk.txt", row["text"], row["text"][:-1] + "!")
    assert tts_datacheck.fix(jobs=1).clips[-1].text == row["text"][:-1] + "!"


def test_fix_asks_for_the_prepare_command_that_an_earlier_release_did_not_store(datacheck):
    talk("rec/a.wav")
    datacheck(*PREPARE)
    out = Path("datacheck-out").resolve()
    (out / "project.json").unlink()
    written = (out / "clips.jsonl", *out.glob("source/*"), *out.glob("dataset/*"), *out.glob("*.csv"))
    files = {path.relative_to(out).as_posix(): storage.stamp(path) for path in written}
    (out / "fix.json").write_text(json.dumps({"version": 1, "root": str(out.parent), "files": files}))
    scanned = {"version": 1, "folder": str(out), "arguments": {"target": str(out / "clips.jsonl")}}
    (out / "last-scan.json").write_text(json.dumps(scanned))
    refused = datacheck("fix")
    assert (refused.code, "datacheck prepare" in " ".join(refused.err.split())) == (2, True)
    assert datacheck(*PREPARE).code == 0
    assert tts_datacheck.fix().clips
