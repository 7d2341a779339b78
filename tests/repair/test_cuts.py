"""Clips that are trimmed, split and joined by decisions."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tts_datacheck
from tests.builders import RATE, build_case, speech, tree, write
from tts_datacheck.project.decisions import Decision, read_patches


def decide(*rows):
    Path("decisions.json").write_text(json.dumps({"version": 2, "rows": rows}))
    return "decisions.json"


def row(vits, number):
    path, text = vits.rows[number - 1].split("|")
    return {"path": path, "text": text}


def samples(path):
    return soundfile.read(path, dtype="int16")[0]


def listed(repair):
    return [line.split("|") for line in repair.target.read_text().splitlines()]


@pytest.mark.parametrize("apply", [False, True])
def test_cuts_keep_every_sample_that_was_asked_for_and_no_original_changes(apply, vits):
    write("wavs/2.wav", speech(3))
    originals = tree()
    decisions = decide(
        row(vits, 1) | {"start": 0.2, "end": 0.8},
        row(vits, 2) | {"new_text": "this", "splits": [{"at": 1, "text": "is | clip"}, {"at": 2, "text": "c."}]},
        row(vits, 3) | {"joins": row(vits, 2)},
        row(vits, 4) | {"joins": row(vits, 3), "end": 1, "new_text": "the end."},
    )
    one, two, three, four = (samples(f"wavs/{number}.wav") for number in (1, 2, 3, 4))
    plan = vits.fix(decisions=decisions, dry_run=True)
    repair = vits.fix(decisions=decisions, apply=apply)
    rows = listed(repair)
    assert [text for _, text in rows[:5]] == [
        "this is clip b.", "this", "is clip", "c. this is clip d. the end.", "this is clip f."
    ]  # fmt: skip
    wanted = (one[4410:17640], two[:RATE], two[RATE : 2 * RATE], np.r_[two[2 * RATE :], three, four[:RATE]])
    assert all(np.array_equal(samples(path), sound) for (path, _), sound in zip(rows, wanted, strict=False))
    assert (repair.after.verdict, plan.after.training) == ("ok", repair.after.training)
    if apply:
        tts_datacheck.undo()
    assert tree(skip=("datacheck-out", "datacheck-backups", "decisions.json")) == originals


def test_clips_of_other_rates_and_channels_are_joined_in_the_trainers_format(vits):
    write("wavs/2.wav", np.stack([speech(2)] * 2, axis=1), 44100)
    repair = vits.fix(decisions=decide(row(vits, 2) | {"joins": row(vits, 1)}))
    info = soundfile.info(listed(repair)[0][0])
    assert (info.samplerate, info.channels, round(info.duration, 2), len(listed(repair))) == (RATE, 1, 2.05, 7)


def test_each_piece_has_its_own_words_in_both_of_ljspeechs_text_columns():
    for name in "ab":
        write(f"wavs/{name}.wav", speech(3))
    Path("metadata.csv").write_text("a|Dr. Lee came.|Doctor Lee came.\nb|Mr. Ray left.|Mister Ray left.\n")
    decisions = decide(
        {"path": "a", "text": "Doctor Lee came.", "new_text": "Doctor Lee", "splits": [{"at": 2, "text": "came."}]},
        {"path": "b", "text": "Mister Ray left.", "end": 2},
    )
    repair = tts_datacheck.fix("metadata.csv", trainer="piper", decisions=decisions)
    assert [texts for _, *texts in listed(repair)] == [
        ["Doctor Lee", "Doctor Lee"],
        ["came.", "came."],
        ["Mr. Ray left.", "Mister Ray left."],
    ]


def test_a_cut_that_fails_leaves_the_clip_with_its_whole_text(vits):
    repair = vits.fix(decisions=decide(row(vits, 1) | {"new_text": "this", "splits": [{"at": 9, "text": "is"}]}))
    assert ("|".join(listed(repair)[0]), repair.failed_conversions) == (vits.rows[0], 1)
    assert repair.todo == ("Could not cut wavs/1.wav: a piece from 9 s would be empty.",)


def test_a_clip_does_not_join_one_that_was_dropped(vits):
    repair = vits.fix(decisions=decide(row(vits, 1) | {"mark": "drop"}, row(vits, 2) | {"joins": row(vits, 1)}))
    assert "|".join(listed(repair)[0]) == vits.rows[1]
    assert "wavs/2.wav was not joined" in repair.todo[0]


def test_clips_without_texts_are_cut_into_the_trainers_folder():
    for name in "ab":
        write(f"raw/{name}.wav", speech(4), 40000)
    decisions = decide({"path": "raw/a.wav", "splits": [{"at": 1}]})
    repair = tts_datacheck.fix("raw", trainer="rvc", decisions=decisions)
    lengths = {path.name: round(soundfile.info(path).duration, 1) for path in repair.target.iterdir()}
    assert lengths == {"a_0-1000.wav": 1.0, "a_1000-end.wav": 1.2, "b.wav": 2.2}


def test_clips_that_have_features_are_not_cut():
    build_case("rvc/healthy")
    folder = next(Path("logs").glob("*/filelist.txt")).parent
    path = tts_datacheck.scan(folder).rows["path"][0]
    repair = tts_datacheck.fix(folder, decisions=decide({"path": path, "start": 0.1}))
    assert (repair.changes, repair.todo[0][:15]) == ((), "No clip was cut")


@pytest.mark.parametrize(("choices", "version"), [({"mark": "drop"}, 1), ({"end": 1.0}, 2), ({"piece": "1-5"}, 3)])
def test_each_version_of_a_decisions_file_is_read(choices, version):
    Path("decisions.json").write_text(json.dumps({"version": version, "rows": [{"path": "a", **choices}]}))
    assert [patch.decision for patch in read_patches(Path("decisions.json"))] == [Decision("a", **choices)]
