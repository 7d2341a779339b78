"""Rows are saved where they can be, and the originals never change."""

import csv
import json
import os
import shutil
import subprocess
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import tts_datacheck
from tests.builders import RATE, RECORDS, VitsSet, faults, speech, tree, write
from tts_datacheck import DatacheckError


def actions(repair):
    return [(change.action, change.line) for change in repair.changes]


def set_aside(repair):
    with repair.set_aside.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def sound_of(repair, line):
    return soundfile.read(repair.after.rows["audio"][line - 1])[0]


def test_a_set_with_six_kinds_of_fault_keeps_every_row(vits):
    write("wavs/1.wav", soxr.resample(speech(1, 1), RATE, 48000), 48000)
    write("wavs/2.wav", np.stack([speech(1, 2)] * 2, axis=1))
    write("wavs/3.wav", speech(1, 3), subtype="FLOAT")
    write("wavs/4.wav", speech(2, 4), format="FLAC")
    vits.set_row(5, "D:\\voice\\wavs\\5.wav|from windows.")
    os.rename("wavs/6.wav", "wavs/6.WAV")
    originals = tree()
    repair = vits.fix()
    assert (faults(repair.after), repair.after.training.rows_trained, set_aside(repair)) == ([], 8, [])
    for line in (1, 2, 3):
        assert np.corrcoef(sound_of(repair, line), speech(1, line))[0, 1] > 0.999
    assert np.array_equal(sound_of(repair, 4), soundfile.read("wavs/4.wav")[0])
    assert tree() == originals


@pytest.mark.parametrize(
    ("listed", "real"),
    [
        ("/content/drive/MyDrive/voice/wavs/x.wav", "wavs/x.wav"),
        ("wavs\\x.wav", "wavs/x.wav"),
        ("Wavs/X.wav", "wavs/x.wav"),
        ("wavs/é.wav", unicodedata.normalize("NFD", "wavs/é.wav")),
        ("wavs/x.mp3", "wavs/x.wav"),
        ("wavs/x", "wavs/x.wav"),
    ],
)
def test_a_path_is_relinked(listed, real, vits):
    os.rename("wavs/1.wav", real)
    vits.set_row(1, f"{listed}|found again.")
    assert vits.fix(platform="linux").after.rows["path"][0] == real


def test_only_a_unique_match_is_applied_and_the_others_are_suggested(vits):
    for path in ("a/twice.wav", "b/twice.wav", "wavs/take_0013.wav"):
        write(path, speech())
    vits.set_row(1, "gone/twice.wav|which one.")
    vits.set_row(2, "wavs/take_0012.wav|nearly.")
    vits.set_row(3, "other_speaker/4.wav|another row has that file.")
    repair = vits.fix()
    assert actions(repair) == [("set-aside", 1), ("set-aside", 2), ("set-aside", 3)]
    assert "a/twice.wav or b/twice.wav" in repair.todo[0]
    assert "wavs/take_0013.wav" in repair.todo[1]


@pytest.mark.parametrize("right", [-1, 0])
def test_channels_that_cancel_or_are_empty_keep_their_level(right, vits):
    write("wavs/1.wav", np.stack([speech(), right * speech()], axis=1))
    assert sound_of(vits.fix(), 1).std() == pytest.approx(speech().std(), rel=0.01)


def test_resampling_adds_no_clipping(vits):
    write("wavs/1.wav", np.sign(np.sin(np.arange(44100) / 20)) * 0.999, 44100)
    assert np.abs(sound_of(vits.fix(), 1)).max() < 0.9995


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_m4a_is_converted_with_no_ffmpeg_on_path(vits, monkeypatch):
    subprocess.run(["ffmpeg", "-v", "error", "-i", "wavs/1.wav", "wavs/a.m4a"], check=True)
    vits.set_row(1, "wavs/a.m4a|from a phone.")
    monkeypatch.setenv("PATH", "")
    assert vits.fix().after.training.rows_trained == 8


def test_a_cache_never_follows_a_rewritten_clip(vits):
    write("wavs/1.wav", speech(), 16000)
    stale = Path(vits.fix().after.rows["audio"][0].replace(".wav", ".mel.pt"))
    stale.write_bytes(b"made by a training run on the first copy")
    assert vits.fix().after.verdict == "ok"
    assert not stale.exists()


def test_only_plain_equivalents_are_replaced(vits):
    vits.set_row(1, "wavs/1.wav|it’s\xa0ｆine！")
    vits.set_row(2, "wavs/2.wav|room 7-b.")
    repair = vits.fix()
    assert repair.after.rows["text"][0] == "it's fine!"
    assert [row["line"] for row in set_aside(repair)] == ["2"]
    assert '"7" (U+0037) in 1 row' in repair.todo[0]


def test_the_text_limit_rises_only_as_far_as_the_audio_fits(vits):
    write("wavs/1.wav", speech(3.3))
    vits.set_row(1, "wavs/1.wav|" + "a" * 200)
    vits.set_row(2, "wavs/2.wav|" + "a" * 400)
    repair = vits.fix()
    assert json.loads(repair.config.read_text())["data"]["max_text_len"] == 200
    assert [(row["line"], row["rule"]) for row in set_aside(repair)] == [("2", "more-tokens-than-frames")]


def test_speakers_are_renumbered_and_the_map_is_written(vits):
    vits.with_speakers(["amy", "amy", "bob", "bob", "1", "1", "7", "7"])
    repair = vits.fix()
    assert json.loads(Path("datacheck-out/speakers.json").read_text()) == {"amy": 0, "bob": 2, "7": 3}
    assert json.loads(repair.config.read_text())["data"]["n_speakers"] == 4
    assert repair.after.rows["speaker"].to_list() == [*"00221133", "0"]


def test_filling_validation_is_seeded_and_empties_no_bucket(vits):
    vits.write([], "val.txt")
    for number in range(2, 9):
        write(f"wavs/{number}.wav", speech(4, number))
    chosen = {vits.fix(seed=seed).validation.read_text() for seed in (1, 1, 2, 3, 4)}
    assert 1 < len(chosen) < 5
    repair = vits.fix(min_val=7)
    assert (repair.after.verdict, repair.after.training.buckets) == ("ok", [1, 1])


def test_rebucket_stays_within_the_upper_limit_unless_it_is_raised(vits):
    write("wavs/1.wav", speech(13))
    assert vits.fix(rebucket=True).after.training.rows == 7
    assert vits.fix(rebucket=True, max_frames=1200).boundaries[-1] == 1119


def test_trim_silence_and_normalize_loudness(vits):
    write("wavs/1.wav", np.pad(speech(1, 3), RATE))
    write("wavs/2.wav", np.insert(speech(1, 2) / 20, 100, 0.8))
    rows = vits.fix(trim_silence=True, normalize_loudness=-24).after.rows
    assert rows["seconds"][0] < 1.3
    assert rows["peak"][1] == pytest.approx(0.891, abs=0.001)  # its one loud sample keeps it from the target
    assert (rows["loudness"][2:] + 24).abs().max() < 0.11


def test_dedupe_drop_and_resplit(vits):
    shutil.copy("wavs/1.wav", "wavs/2.wav")
    write("wavs/3.wav", speech(1, 3) + 0.1)
    vits.write([vits.rows[3], "wavs/9.wav|one to check."], "val.txt")
    repair = vits.fix(dedupe=True, drop=["dc-offset"], resplit=True, min_val=2)
    assert [(row["line"], row["rule"]) for row in set_aside(repair)] == [
        ("2", "duplicate-audio"),
        ("3", "dc-offset"),
        ("1", "validation-leak"),
    ]
    assert repair.after.rows["split"].to_list() == ["train"] * 5 + ["validation"] * 2
    assert not {"duplicate-audio", "validation-leak"} & {item.rule for item in repair.after.findings}


def test_setting_aside_over_half_is_refused_unless_allowed(vits):
    for number in range(1, 6):
        os.remove(f"wavs/{number}.wav")
    originals = tree()
    repair = vits.fix(apply=True)
    assert (repair.after.training.rows, repair.applied, tree()) == (8, False, originals)
    assert "--root" in repair.todo[0]
    assert vits.fix(allow_large_drop=True).after.training.rows == 3


def test_a_dry_run_predicts_the_repair_and_writes_no_part_of_it(vits):
    write("wavs/1.wav", speech(), 16000)
    plan = vits.fix(rebucket=True, dry_run=True, apply=True)
    assert set(os.listdir("datacheck-out")) <= set(RECORDS)
    plan = vits.fix(rebucket=True, dry_run=True)
    repair = vits.fix(rebucket=True)
    assert (plan.changes, plan.after.training, plan.boundaries) == (
        repair.changes,
        repair.after.training,
        repair.boundaries,
    )
    assert plan.disk_bytes == sum(map(len, tree("datacheck-out", skip=RECORDS).values()))


def test_no_path_leads_a_copy_out_of_out_or_onto_another(tmp_path):
    built = VitsSet(tmp_path / "a/b/set")
    for line, path in enumerate(
        ("../../x.wav", "one/x.wav", "two/x.wav", "one/x.flac", f"{tmp_path.as_posix()}/x.wav"), 1
    ):
        write(built.root / path, speech(1, line), 16000)
        built.set_row(line, f"{path}|the same name.")
    originals = tree()
    rows = built.fix().after.rows.head(5)
    assert all(
        Path(path).resolve().is_relative_to(built.root.resolve() / "datacheck-out/audio") for path in rows["audio"]
    )
    assert (rows["digest"].n_unique(), tree()) == (5, originals)


def test_out_never_overwrites_what_datacheck_did_not_write(vits):
    originals = tree()
    with pytest.raises(DatacheckError, match="did not write it"):
        vits.fix(out=".")
    assert originals.items() <= tree().items()


def test_a_repaired_list_that_the_user_edited_is_kept(vits):
    edited = vits.fix().target
    edited.write_text("my own work\n")
    vits.fix()
    assert [path.read_text() for path in Path("datacheck-out/previous").rglob("train.txt")] == ["my own work\n"]


def test_repairing_a_repair_in_place_changes_nothing(vits):
    write("wavs/1.wav", speech(), 16000)
    os.remove("wavs/2.wav")
    first = vits.fix(rebucket=True)
    written = tree("datacheck-out", skip=RECORDS)
    tts_datacheck.fix(first.target, first.config, rebucket=True)
    assert tree("datacheck-out", skip=RECORDS) == written


ROW_FAULTS = {
    "rate": lambda built, line: write(built.root / f"wavs/{line}.wav", speech(1, line), 16000),
    "stereo": lambda built, line: write(built.root / f"wavs/{line}.wav", np.stack([speech(4, line)] * 2, axis=1)),
    "float": lambda built, line: write(built.root / f"wavs/{line}.wav", speech(1, line), subtype="FLOAT"),
    "short": lambda built, line: write(built.root / f"wavs/{line}.wav", speech(0.2, line)),
    "long": lambda built, line: write(built.root / f"wavs/{line}.wav", speech(12, line)),
    "missing": lambda built, line: os.remove(built.root / f"wavs/{line}.wav"),
    "windows": lambda built, line: built.set_row(line, f"C:\\v\\{line}.wav|moved."),
    "bar": lambda built, line: built.set_row(line, f"wavs/{line}.wav|a|b."),
    "digit": lambda built, line: built.set_row(line, f"wavs/{line}.wav|take 2."),
    "wordy": lambda built, line: built.set_row(line, f"wavs/{line}.wav|{'la ' * 70}"),
    "no text": lambda built, line: built.set_row(line, f"wavs/{line}.wav"),
}


@settings(max_examples=25)
@given(
    st.dictionaries(st.integers(1, 8), st.sampled_from(sorted(ROW_FAULTS)), max_size=4), st.booleans(), st.booleans()
)
def test_rows_are_conserved_and_repairs_settle(planted, no_validation, original_vits):
    with tempfile.TemporaryDirectory() as folder:
        built = VitsSet(folder)
        for line, fault in planted.items():
            ROW_FAULTS[fault](built, line)
        if no_validation:
            built.write([], "val.txt")
        if original_vits:
            built.as_vits()
        originals = tree(folder)
        first = built.fix(rebucket=True)
        ends = [*first.after.rows["path"], *(row["row"].split("|")[0] for row in set_aside(first))]
        assert sorted(int(Path(path.replace("\\", "/")).stem) for path in ends) == list(
            range(1, 9 if no_validation else 11)
        )
        assert (first.after.verdict, tree(folder)) == ("ok", originals)
        assert tts_datacheck.fix(first.target, first.config, rebucket=True, out=Path(folder, "again")).changes == ()
