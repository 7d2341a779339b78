"""Each round of work adds to the one before."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import tts_datacheck
from tests.builders import VitsSet, build_case, edit_json, keywords, speech, tree, write
from tests.project.reviewing import reported, save
from tests.project.visitor import Visitor
from tts_datacheck import DatacheckError
from tts_datacheck.app import places
from tts_datacheck.config.read import read_config

SCAN = ("scan", "train.txt", "--config", "config.json", "--no-audio")
FIX = ("fix", *SCAN[1:])


@pytest.fixture(autouse=True)
def no_recent_sets(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "recents_file", lambda: tmp_path / ".recent.json")


def listed(path="datacheck-out/train.txt"):
    return {Path(line.split("|")[0]).stem: line.split("|")[-1] for line in Path(path).read_text().splitlines()}


def row_named(name):
    return next(row for row in reported() if Path(row["path"]).stem == name)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_a_bare_fix_adds_to_the_last_and_lists_what_is_in_force(vits, datacheck):
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    datacheck(*FIX, "--drop", "clipping", "--allow-large-drop")
    datacheck(*SCAN)
    run = datacheck("fix", "--rebucket", "--no-audio")
    assert "Options in force: --config config.json --rebucket --drop clipping" in run.text
    assert "3" not in listed()
    datacheck("fix", "--reset", "--no-audio")
    assert "3" in listed()


def test_a_named_set_takes_its_options_from_that_call_and_keeps_its_decisions(vits, datacheck):
    datacheck(*FIX, "--rebucket")
    datacheck("fix", "--decisions", save((row_named("2"), {"mark": "drop"})), "--no-audio")
    assert (vits.fix().boundaries, "2" in listed()) == (None, False)


def test_a_dry_run_leaves_its_options_and_decisions_out_of_the_record(vits, datacheck):
    datacheck(*FIX)
    datacheck("fix", "--rebucket", "--dry-run", "--decisions", save((row_named("2"), {"mark": "drop"})))
    assert (tts_datacheck.fix().boundaries, "2" in listed()) == (None, True)


def test_a_second_set_and_a_second_conversion_leave_the_first_in_place():
    for name, seeds in (("A", range(4)), ("B", range(4, 8))):
        for seed in seeds:
            write(f"{name}/{seed}.wav", speech(2, seed))
    first = tts_datacheck.fix("A", to="rvc")
    written = tree(first.target), first.set_aside.read_bytes()
    others = [tts_datacheck.fix("B", to="rvc"), tts_datacheck.fix("A", to="applio")]
    assert (tree(first.target), first.set_aside.read_bytes()) == written
    assert [sorted(path.stem for path in item.target.rglob("*.wav")) for item in others] == [list("4567"), list("0123")]
    assert tts_datacheck.fix(to="rvc").target == first.target


def test_a_scan_of_another_set_makes_it_the_current_one_and_one_of_the_written_set_does_not(vits, datacheck, tmp_path):
    datacheck(*FIX, "--rebucket")
    datacheck("scan", "--config", "datacheck-out/config.json", "--no-audio")
    assert tts_datacheck.fix().before.files["train"] == tmp_path / "train.txt"
    VitsSet(tmp_path / "other")
    datacheck("scan", "other/train.txt", "--config", "other/config.json", "--no-audio")
    second = tts_datacheck.fix()
    assert (second.before.files["train"], second.boundaries) == (tmp_path / "other/train.txt", None)


def test_the_advice_of_a_scan_leads_back_from_a_conversion(vits, datacheck):
    write("wavs/1.wav", speech(), 16000)
    datacheck(*FIX, "--to", "generic")
    assert "Next: datacheck fix --trainer vits2" in datacheck(*SCAN).text
    assert tts_datacheck.fix(trainer="vits2").after.trainer == "vits2"


def test_a_corpus_goes_from_one_trainer_to_another_without_the_firsts_settings(vits):
    Path("metadata.csv").write_text("".join(f"{number}|This is the clip of the day.\n" for number in range(1, 9)))
    tts_datacheck.fix("metadata.csv", trainer="rvc", sample_rate=48000)
    assert tts_datacheck.fix(to="vits").after.rows["text"].count() >= 8


@pytest.mark.parametrize("trainer", ["piper", "coqui-vits"])
def test_rounds_hold_on_a_set_with_converted_clips(trainer, datacheck):
    for number in range(1, 9):
        write(f"set/wavs/{number}.flac", speech(2, number), 16000, format="FLAC")
    Path("set/metadata.csv").write_text(
        "".join(f"{number}|This is the clip of day {'abcdefghi'[number]}.\n" for number in range(1, 9))
    )
    datacheck("fix", "set", "--to", trainer, "--no-audio")
    for name, text in (("2", "It is the first."), ("3", "It is the second.")):
        result = datacheck(
            "fix", "--decisions", save((row_named(name), {"new_text": text})), "--no-audio", "--json"
        ).json
    assert not [line for line in result["todo"] if "No row matches" in line]
    texts = tts_datacheck.fix().after.rows["text"].to_list()
    assert {"It is the first.", "It is the second."} <= set(texts)


@pytest.mark.parametrize("has_id", [True, False])
def test_a_decision_that_was_put_in_place_is_not_carried_out_again(has_id, vits, datacheck):
    vits.write([*vits.rows, vits.rows[0]])
    datacheck(*SCAN)
    save((row_named("1"), {"mark": "drop"}), (row_named("2"), {"new_text": "first."}))
    if not has_id:
        rows = json.loads(Path("decisions.json").read_text())["rows"]
        Path("decisions.json").write_text(json.dumps({"version": 1, "rows": [row | {"id": None} for row in rows]}))
    vits.fix(decisions="decisions.json", apply=True)
    edit("train.txt", "first.", "this is clip c.")
    repair = vits.fix(decisions="decisions.json", apply=True)
    assert (listed("train.txt")["1"], listed("train.txt")["2"], repair.changed) == (
        "this is clip b.",
        "this is clip c.",
        (),
    )


def test_a_report_from_before_a_repair_in_place_still_finds_its_rows(vits, datacheck):
    write("wavs/1.wav", speech(), 16000)
    datacheck(*SCAN)
    row = row_named("1")
    vits.fix(apply=True)
    assert vits.fix(decisions=save((row, {"new_text": "late."}))).todo == ()
    assert listed()["1"] == "late."


def test_decisions_follow_clips_that_swap_their_names_and_a_reordered_list(vits, datacheck):
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("1"), {"mark": "drop"}), (row_named("4"), {"joins": row_named("3")["key"]})))
    for old, new in (("1", "x"), ("2", "1"), ("x", "2")):
        os.rename(f"wavs/{old}.wav", f"wavs/{new}.wav")
    vits.write(["wavs/2.wav|this is clip b.", "wavs/1.wav|this is clip c.", *vits.rows[2:]][::-1])
    assert vits.fix().todo == ()
    assert {"this is clip c.", "this is clip d. this is clip e."} <= set(listed().values())
    assert "this is clip b." not in listed().values()


def test_a_drop_does_not_pass_to_the_twin_of_a_row_that_was_deleted(vits, datacheck):
    shutil.copy("wavs/1.wav", "wavs/twin.wav")
    vits.write([*vits.rows, "wavs/twin.wav|this is clip b."])
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("twin"), {"mark": "drop"})))
    vits.write(vits.rows)
    vits.fix()
    assert "1" in listed()


def test_a_mark_outlasts_an_edit_to_the_users_own_list_which_wins_over_a_correction(vits, datacheck):
    datacheck(*SCAN)
    vits.fix(
        decisions=save((row_named("1"), {"mark": "drop", "new_text": "old."}), (row_named("2"), {"new_text": "old."}))
    )
    edit("train.txt", "clip b.", "mine.")
    edit("train.txt", "clip c.", "mine too.")
    repair = vits.fix()
    assert ("edited since you corrected wavs/2.wav in" in repair.notes[0], repair.tasks) == (True, [])
    assert ("1" in listed(), listed()["2"]) == (False, "this is mine too.")
    datacheck(*SCAN)
    again = vits.fix(decisions=save((row_named("2"), {"new_text": "newest."})))
    assert (listed()["2"], [item for item in again.todo if "wavs/2.wav" in item]) == ("newest.", [])


def test_a_cut_and_its_text_apply_together_or_not_at_all(vits, datacheck):
    write("wavs/1.wav", np.r_[np.zeros(22050), speech(2)])
    datacheck(*FIX, "--trim-silence", "--apply")
    vits.fix(decisions=save((row_named("1"), {"end": 1.0, "new_text": "this."})))
    tts_datacheck.undo()
    assert "No row matches" in vits.fix().todo[0]
    assert listed()["1"] == "this is clip b."
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("2"), {"start": 50, "new_text": "this."})))
    assert listed()["2"] == "this is clip c."


@pytest.mark.parametrize("in_report", [False, True])
def test_a_drop_of_a_converted_copy_that_is_read_only_after_an_undo_holds(in_report, vits, datacheck):
    write("wavs/3.wav", speech(seed=3), 16000)
    datacheck(*FIX, "--apply")
    datacheck("fix", "--no-audio")
    flags = ("--decisions", save((row_named("3"), {"mark": "drop"}))) if in_report else ()
    if not in_report:
        lines = Path("datacheck-out/train.txt").read_text().splitlines(keepends=True)
        Path("datacheck-out/train.txt").write_text("".join(line for line in lines if "/3.wav" not in line))
    datacheck("undo")
    datacheck("fix", *flags, "--no-audio")
    assert "3" not in listed()


def test_a_trim_of_a_converted_copy_holds_for_its_original_after_an_undo(vits, datacheck):
    write("wavs/1.wav", speech(2), 16000)
    datacheck(*FIX, "--apply")
    vits.fix(decisions=save((row_named("1"), {"end": 1.0, "new_text": "this."})))
    tts_datacheck.undo()
    row = vits.fix().after.rows.row(0, named=True)
    assert (row["text"], row["seconds"]) == ("this.", pytest.approx(1))


def test_a_piece_of_a_split_clip_is_decided_on_by_itself(vits, datacheck):
    write("wavs/1.wav", speech(3))
    datacheck(*SCAN)
    split = {"new_text": "this is", "splits": [{"at": 1.5, "text": "clip b."}]}
    datacheck("fix", "--decisions", save((row_named("1"), split)), "--no-audio")
    vits.fix(decisions=save((row_named("1_1500-end"), {"new_text": "clip bee."})))
    assert tts_datacheck.fix(to="generic").after.rows["text"][:2].to_list() == ["this is", "clip bee."]


def test_texts_speakers_and_rows_that_were_changed_in_the_written_list_are_kept(vits):
    vits.with_speakers(["ana", "bo"] * 4)
    vits.fix()
    lines = Path("datacheck-out/train.txt").read_text().splitlines()
    speaker = lines[0].split("|")[1]
    lines[:3] = [f"wavs/1.wav|{speaker}|by hand.", f"wavs/2.wav|{speaker}|this is clip c."]
    Path("datacheck-out/train.txt").write_text("\n".join(lines).replace("wavs/", "/content/wavs/"))
    assert not [line for line in vits.fix().todo if "Your version" in line]
    rows = tts_datacheck.fix(to="generic").after.rows
    assert rows["text", "speaker"].rows()[:3] == [
        ("by hand.", "ana"),
        ("this is clip c.", "ana"),
        ("this is clip e.", "bo"),
    ]


@pytest.mark.parametrize("column", [1, 2])
def test_a_correction_in_either_text_column_is_kept(column, vits):
    Path("metadata.csv").write_text("".join(f"{number}|Clip {number}.|Clip {number}.\n" for number in range(1, 9)))
    target = tts_datacheck.fix("metadata.csv").target
    first, *rest = target.read_text().splitlines()
    cells = first.split("|")
    cells[column] = "By hand."
    target.write_text("\n".join(["|".join(cells), *rest]))
    assert tts_datacheck.fix().target.read_text().splitlines()[0].endswith("|By hand.|By hand.")


def test_an_edit_that_was_taken_back_stays_taken_back(vits, datacheck):
    vits.fix()
    edit("datacheck-out/train.txt", "clip b.", "by hand.")
    datacheck("fix", "--to", "generic", "--no-audio")
    tts_datacheck.fix(decisions=save((row_named("1"), {"new_text": None})))
    assert tts_datacheck.fix().after.rows["text"][0] == "this is clip b."


def test_a_clip_that_was_deleted_from_a_written_folder_is_dropped_but_an_emptied_folder_is_filled_again():
    for seed in range(6):
        write(f"A/{seed}.wav", speech(2, seed))
    folder = tts_datacheck.fix("A", to="rvc").target
    (folder / "2.wav").unlink()
    assert tts_datacheck.fix().after.rows.height == 5
    for name in "0134":
        (folder / f"{name}.wav").unlink()
    assert tts_datacheck.fix().after.rows.height == 5


def mostly_deleted():
    for seed in range(7):
        write(f"A/{seed}.wav", speech(2, seed))
    folder = tts_datacheck.fix("A", to="rvc").target
    for name in "01356":
        (folder / f"{name}.wav").unlink()
    return folder


def test_most_clips_of_a_written_folder_can_be_deleted_at_once():
    folder = mostly_deleted()
    first, second = tts_datacheck.fix(), tts_datacheck.fix()
    assert (first.after.rows.height, second.after.rows.height) == (2, 2)
    assert [any("lacked 5 clips" in item for item in own.todo) for own in (first, second)] == [True, False]
    assert sorted(path.name for path in folder.glob("*.wav")) == ["2.wav", "4.wav"]


def test_an_edit_that_is_no_decision_is_kept_aside_and_named(vits):
    vits.fix()
    edit("datacheck-out/train.txt", "wavs/1.wav", "wavs/new.wav")
    (line,) = vits.fix(normalize_loudness=-30).todo
    assert "wavs/new.wav" in Path(line.rpartition(" ")[2].removesuffix(".")).read_text()
    assert "1" in listed()


@pytest.mark.parametrize(
    ("to", "key", "change"),
    [
        (None, "train.epochs", "train__epochs"),
        ("vits", "train.batch_size", "train__batch_size"),
        ("coqui-vits", "epochs", "epochs"),
    ],
)
def test_a_value_that_was_changed_in_the_written_config_holds_for_that_trainer(to, key, change, vits):
    config = vits.fix(to=to, language="en").config
    edit_json(config, **{change: 3})
    assert not [line for line in tts_datacheck.fix(trim_silence=True).todo if "Your version" in line]
    tts_datacheck.fix(to="generic")
    again = tts_datacheck.fix(**({"to": to} if to else {"trainer": "vits2"}))
    assert (again.config, read_config(config).get(key)) == (config, 3)


def test_a_repair_of_the_written_set_adds_to_the_project(vits):
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    first = vits.fix()
    tts_datacheck.fix(first.target, first.config, drop=["clipping"])
    assert (tts_datacheck.fix().target, "3" in listed()) == (first.target, False)


def test_a_clipped_clip_is_dropped_although_its_copy_no_longer_shows_it():
    for seed in range(4):
        write(f"A/{seed}.wav", (speech(2, seed) * 9).clip(-1, 1) if seed == 2 else speech(2, seed))
    assert tts_datacheck.fix("A", to="so-vits-svc", drop=["clipping"]).after.rows.height == 3


def test_a_mark_to_keep_moves_no_row_into_another_split_or_voice(vits, datacheck):
    vits.with_speakers("01010101")
    datacheck(*SCAN)
    decisions = save((row_named("2"), {"mark": "keep"}), (row_named("9"), {"mark": "keep"}))
    repair = vits.fix(decisions=decisions, to="rvc", speaker="0", allow_large_drop=True)
    assert sorted(path.stem for path in repair.target.glob("*.wav")) == list("1357")


def test_a_project_that_moves_or_is_copied_uses_the_files_that_came_along(tmp_path, monkeypatch, datacheck):
    VitsSet(tmp_path / "one")
    monkeypatch.chdir("one")
    datacheck(*FIX, "--rebucket")
    tts_datacheck.fix(decisions=save((row_named("2"), {"mark": "drop"})))
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    first = tree(tmp_path / "one", skip=())
    monkeypatch.chdir(tmp_path / "two")
    repair = tts_datacheck.fix()
    assert (repair.before.files["train"], bool(repair.boundaries)) == (tmp_path / "two/train.txt", True)
    assert ("2" in listed(), tree(tmp_path / "one", skip=())) == (False, first)


def test_a_renamed_list_keeps_its_project(vits, datacheck):
    datacheck(*SCAN)
    first = vits.fix(decisions=save((row_named("2"), {"mark": "drop"})))
    os.rename("train.txt", "mine.txt")
    assert (tts_datacheck.fix("mine.txt", "config.json").target, "2" in listed()) == (first.target, False)


def test_the_app_goes_on_from_the_terminal_and_the_terminal_from_the_app(vits, datacheck):
    datacheck(*FIX, "--rebucket")
    tts_datacheck.fix(decisions=save((row_named("2"), {"mark": "drop"})))
    app = Visitor().open("train.txt")
    assert app.view.written.target == Path("datacheck-out/train.txt").resolve()
    app.post("decisions", repairs=0, patches=[{"row": row_named("3")["key"], "set": {"mark": "drop"}}])
    assert app.view.written is None
    assert tts_datacheck.fix().boundaries
    assert not {"2", "3"} & listed().keys()


@pytest.mark.parametrize("damage", [b"", b"{", b'{"version": 1}', b'{"version": 9}', b"[]", b"\xff\xfe"])
@pytest.mark.parametrize("command", [SCAN, FIX, ("fix",)])
def test_a_damaged_record_is_named_and_never_overwritten(damage, command, vits, datacheck):
    vits.fix()
    Path("datacheck-out/project.json").write_bytes(damage)
    written = tree("datacheck-out", skip=("cache",))
    run = datacheck(*command)
    assert "project.json" in run.err
    assert (run.code, tree("datacheck-out", skip=("cache",))) == (0 if command == SCAN else 2, written)


@pytest.mark.parametrize("name", ["piper/too-many-speakers", "piper/stale-cache", "applio/not-enough-batches"])
def test_the_settings_that_cured_a_set_in_place_hold(name):
    case = build_case(name)
    first = tts_datacheck.fix(case.get("target"), case.get("config"), **keywords(case), apply=True)
    assert first.before.verdict != tts_datacheck.fix(dry_run=True).before.verdict == "ok"


def test_a_drop_does_not_pass_to_another_clip_that_takes_its_name(vits, datacheck):
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("2"), {"mark": "drop"}), (row_named("3"), {"mark": "drop"})))
    os.replace("wavs/8.wav", "wavs/2.wav")
    vits.write([vits.rows[0], *vits.rows[2:7], vits.rows[7].replace("8", "2")])
    write("wavs/3.wav", speech(2, 30))
    retaken, unmatched = vits.fix().todo
    assert ("wavs/3.wav" in retaken, "wavs/2.wav" in unmatched, {"2", "3"} & listed().keys()) == (True, True, {"2"})


def test_a_drop_does_not_pass_to_the_last_of_two_like_rows(vits, datacheck):
    vits.write([*vits.rows, vits.rows[0]])
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("1"), {"mark": "drop"})))
    vits.write(vits.rows)
    vits.fix()
    assert "1" in listed()


def test_the_voice_that_was_chosen_for_a_conversion_takes_no_row_from_the_users_list(vits):
    vits.with_speakers("00000111")
    vits.fix(to="rvc", speaker="0")
    assert tts_datacheck.fix(apply=True).after.training.rows == 8


def test_a_scans_settings_reach_only_the_repair_that_follows_it(vits, datacheck):
    vits.fix()
    datacheck(*SCAN, "--set", "data.sampling_rate=16000")
    datacheck(*SCAN)
    assert set(tts_datacheck.fix().after.rows["rate"]) == {22050}
    shutil.copy("config.json", "new.json")
    tts_datacheck.fix("train.txt", "new.json", dry_run=True)
    assert tts_datacheck.fix().options == ("--config", "new.json")


def test_an_undo_leaves_the_options_that_were_given_since(vits):
    write("wavs/1.wav", speech(), 16000)
    vits.fix(apply=True, batch_size=3)
    tts_datacheck.fix(settings={"train.epochs": 5})
    tts_datacheck.undo()
    assert {"train.epochs=5", "--batch-size"} <= set(tts_datacheck.fix().options)


def test_a_dropped_piece_stays_out_when_its_silence_is_trimmed(vits, datacheck):
    write("wavs/1.wav", np.r_[speech(3), np.zeros(22050)])
    datacheck(*SCAN)
    split = {"new_text": "this is", "splits": [{"at": 1.5, "text": "clip b."}]}
    datacheck("fix", "--decisions", save((row_named("1"), split)), "--no-audio")
    vits.fix(decisions=save((row_named("1_1500-end"), {"mark": "drop"})))
    assert (tts_datacheck.fix(trim_silence=True).todo, "clip b." in listed().values()) == ((), False)


def test_a_decision_in_a_report_wins_over_an_earlier_edit_of_the_written_list(vits, datacheck):
    vits.fix()
    edit("datacheck-out/train.txt", "this is clip b.", "by hand.")
    datacheck(*SCAN)
    tts_datacheck.fix(decisions=save((row_named("1"), {"new_text": "in review."})))
    assert listed()["1"] == "in review."


def test_the_app_writes_a_set_again_whose_written_config_was_broken(vits):
    vits.fix()
    Path("datacheck-out/config.json").write_text("[")
    app = Visitor().open("train.txt")
    app.post("repair", action="copy")
    assert app.view.written.after.verdict == "ok"


def test_a_copy_with_new_dates_has_no_edits(tmp_path, monkeypatch, datacheck):
    VitsSet(tmp_path / "one")
    monkeypatch.chdir("one")
    datacheck(*FIX, "--normalize-loudness", "-30")
    shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path / "two")
    assert tts_datacheck.fix(decisions=save((row_named("2"), {"mark": "drop"}))).todo == ()
    assert not list(Path("datacheck-out/previous").rglob("*.wav"))


def test_the_paths_in_a_written_config_become_no_settings(vits):
    edit_json(vits.fix().config, data__training_files="/content/train.txt")
    repair = tts_datacheck.fix()
    assert ("--set" in repair.options, "Your version" in repair.todo[0]) == (False, True)


def test_a_cut_that_failed_in_place_is_still_among_the_decisions(vits, datacheck):
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("1"), {"start": 50}), (row_named("2"), {"mark": "drop"})), apply=True)
    assert "Could not cut" in tts_datacheck.fix().todo[0]


def test_what_a_repair_of_the_written_set_dropped_by_a_rule_is_no_decision(vits):
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    first = vits.fix()
    edit(first.target, "this is clip b.", "by hand.")
    tts_datacheck.fix(first.target, first.config, drop=["clipping"])
    tts_datacheck.fix(reset=True)
    assert (listed()["1"], "3" in listed()) == ("by hand.", True)


def test_a_record_cannot_lead_a_repair_out_of_its_folder(vits, datacheck):
    vits.fix()
    record = json.loads(Path("datacheck-out/project.json").read_text())
    record["builds"]["repaired"] |= {"folder": "..", "files": {"train.txt": None}}
    Path("datacheck-out/project.json").write_text(json.dumps(record))
    originals = tree()
    assert (datacheck("fix", "--rebucket").code, tree()) == (2, originals)


def piper_list(name="metadata.csv", columns=1):
    for number in range(1, 21):
        write(f"wavs/{number}.wav", speech(2, number), 16000 if number == 1 else 22050)
    Path(name).write_text("".join(f"{number}{'|This is the clip of the day.' * columns}\n" for number in range(1, 21)))


@pytest.mark.model
def test_a_set_that_was_listened_to_can_be_built_again():
    piper_list()
    first = tts_datacheck.fix("metadata.csv", trainer="piper", listen=True, model="tiny", language="en", jobs=1)
    edit(first.target, "|This is", "|That is")
    assert "That is the clip of the day." in tts_datacheck.fix(jobs=1).after.rows["text"]


def test_the_app_finds_the_project_of_a_renamed_list_that_only_its_trainer_can_read():
    piper_list()
    app = Visitor().open("metadata.csv", trainer="piper")
    app.post("decisions", repairs=0, patches=[{"row": {"path": "2"}, "set": {"mark": "drop"}}])
    app.post("repair", action="apply")
    app.post("decisions", repairs=1, patches=[{"row": {"path": "3"}, "set": {"mark": "drop"}}])
    os.rename("metadata.csv", "voice.csv")
    with pytest.raises(DatacheckError, match="again with the new name"):
        tts_datacheck.fix()
    assert [item.mark for item in Visitor().open("voice.csv").view.decided.of_rows.values()] == ["drop"]


def test_the_app_shows_the_settings_that_no_command_or_config_has():
    piper_list(columns=2)
    app = Visitor().open("metadata.csv", trainer="coqui-vits", language="en")
    app.post("repair", action="apply")
    assert "eval_split_size=" in app.get("train")


def test_a_clip_that_is_added_after_a_repair_in_place_is_still_due_the_sets_options(vits):
    vits.fix(apply=True, normalize_loudness=-25)
    app = Visitor().open("train.txt")
    assert not app.view.is_behind
    write("wavs/new.wav", speech(1.5, 77))
    Path("train.txt").write_text(f"{Path('train.txt').read_text()}wavs/new.wav|this is new.\n")
    assert app.open("train.txt").view.is_behind


def test_a_bare_undo_restores_what_the_app_put_in_place(vits):
    write("wavs/1.wav", speech(), 16000)
    originals = tree(skip=("datacheck-out", ".recent.json"))
    Visitor().open("train.txt", config="config.json").post("repair", action="apply")
    tts_datacheck.undo()
    assert tree(skip=("datacheck-out", "datacheck-backups", ".recent.json")) == originals


def test_a_written_list_whose_paths_no_longer_lead_anywhere_is_not_up_to_date(tmp_path, monkeypatch):
    (tmp_path / "one").mkdir()
    monkeypatch.chdir("one")
    piper_list()
    tts_datacheck.fix("metadata.csv", trainer="piper", language="en")
    monkeypatch.chdir(tmp_path)
    os.rename("one", "two")
    view = Visitor().open("two/metadata.csv").view
    assert view.written is None or view.written.after.verdict == "ok"


def test_values_from_the_written_config_that_are_put_in_place_are_not_called_lost(vits):
    edit_json(vits.fix().config, train__epochs=7)
    assert (tts_datacheck.fix(apply=True).todo, read_config(Path("config.json")).get("train.epochs")) == ((), 7)


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_conversions_settings_never_reach_the_users_own_config(dry_run, vits):
    vits.fix()
    original = Path("config.json").read_bytes()
    tts_datacheck.fix(to="piper", language="en", settings={"data.batch_size": 2}, dry_run=dry_run)
    tts_datacheck.fix(apply=True)
    assert Path("config.json").read_bytes() == original


def test_a_scans_settings_are_for_the_sets_own_trainer(vits, datacheck):
    vits.fix(to="piper", language="en", sample_rate=16000)
    datacheck(*SCAN, "--trainer", "vits2", "--set", "train.epochs=5")
    options = tts_datacheck.fix(dry_run=True).options
    assert ("16000" in options, "train.epochs=5" in options) == (True, False)
    options = tts_datacheck.fix(trainer="vits2").options
    assert ("16000" in options, "train.epochs=5" in options) == (False, True)


def test_a_new_take_that_is_kept_is_not_said_to_stay_out(vits, datacheck):
    datacheck(*SCAN)
    vits.fix(decisions=save((row_named("3"), {"mark": "drop"})))
    write("wavs/3.wav", speech(2, 30))
    datacheck(*SCAN)
    assert (vits.fix(decisions=save((row_named("3"), {"mark": "keep"}))).todo, "3" in listed()) == ((), True)


def test_a_clip_stays_out_if_both_of_its_rows_were_dropped_and_one_is_deleted(vits, datacheck):
    vits.write([*vits.rows, vits.rows[0]])
    datacheck(*SCAN)
    vits.fix(decisions=save(*((row, {"mark": "drop"}) for row in reported() if row["path"] == "wavs/1.wav")))
    vits.write(vits.rows)
    vits.fix()
    assert "1" not in listed()


def test_a_correction_of_phonemes_is_never_written_among_words(vits):
    vits.write([f"wavs/{number}.wav|ðɪs ɪz ðə klˈɪp." for number in range(1, 9)], "train.txt.cleaned")
    first = tts_datacheck.fix("train.txt.cleaned", "config.json")
    first.target.write_text(first.target.read_text("utf-8").replace("ðɪs", "ðæt", 1), "utf-8")
    repair = tts_datacheck.fix(to="piper", language="en")
    assert repair.after.rows["text"].to_list() == [row.partition("|")[2] for row in vits.rows[1:]]
    assert "corrected its phonemes" in repair.set_aside.read_text("utf-8")
    Path("decisions.json").write_text(
        '{"version": 1, "rows": [{"path": "wavs/1.wav", "text": "ðɪs ɪz ðə klˈɪp.", "new_text": "That is the clip."}]}',
        "utf-8",
    )
    assert tts_datacheck.fix(decisions="decisions.json").after.rows["text"][0] == "That is the clip."
    assert "That is the clip." not in tts_datacheck.fix(trainer="vits2").after.rows["text"]


def test_an_edit_to_the_written_config_wins_over_an_earlier_dry_run(vits):
    config = vits.fix(settings={"train.epochs": 5}).config
    tts_datacheck.fix(dry_run=True)
    edit_json(config, train__epochs=7)
    assert read_config(tts_datacheck.fix().config).get("train.epochs") == 7


@pytest.mark.parametrize("first", [SCAN, FIX])
def test_a_configs_settings_stay_with_their_trainer_through_a_conversion_and_its_dry_run(first, vits, datacheck):
    datacheck(*first, "--set", "train.epochs=5")
    datacheck(*SCAN, "--set", "train.epochs=5")
    assert "train.epochs=5" not in tts_datacheck.fix(to="piper", language="en", dry_run=True).options
    assert tts_datacheck.fix().options == ("--config", "config.json", "--set", "train.epochs=5")
    assert "train.epochs=5" not in tts_datacheck.fix(to="piper", language="en").options
    assert "train.epochs=5" in tts_datacheck.fix(trainer="vits2").options


def test_a_reset_is_of_the_set_as_it_was_last_scanned(vits, datacheck):
    vits.fix(rebucket=True)
    shutil.copy("config.json", "b.json")
    os.rename("train.txt", "mine.txt")
    datacheck("scan", "mine.txt", "--config", "b.json", "--no-audio")
    assert tts_datacheck.fix(reset=True).options == ("--config", "b.json")


def test_a_first_dry_run_of_a_conversion_leaves_no_setting_for_the_users_config(vits):
    original = Path("config.json").read_bytes()
    tts_datacheck.fix(config="config.json", to="piper", language="en", settings={"data.batch_size": 8}, dry_run=True)
    tts_datacheck.fix(apply=True)
    assert Path("config.json").read_bytes() == original


def test_a_setting_that_was_only_scanned_before_a_conversion_never_reaches_the_users_config(vits, datacheck):
    original = Path("config.json").read_bytes()
    datacheck(*SCAN, "--set", "train.epochs=5")
    tts_datacheck.fix(to="piper", language="en")
    tts_datacheck.fix(reset=True, apply=True)
    assert Path("config.json").read_bytes() == original


def test_the_report_of_a_set_without_words_knows_its_rows_by_the_users_own_texts(vits, datacheck):
    datacheck(*FIX, "--to", "so-vits-svc")
    row = row_named("7")
    assert (row.get("text"), row["key"].get("text")) == (None, "this is clip h.")
    tts_datacheck.fix(decisions=save((row, {"new_text": "better."})))
    assert listed(tts_datacheck.fix(trainer="vits2").target)["7"] == "better."


def test_a_value_of_another_type_from_python_cannot_spoil_the_record(vits):
    assert vits.fix(settings={"train.batch_size": np.int64(2)}).after.verdict == "ok"
    assert vits.fix(dedupe=1, batch_size=np.int64(2)).after.verdict == "ok"
    with pytest.raises(DatacheckError, match="takes a whole number"):
        vits.fix(batch_size=2.5)
    assert "--dedupe" in tts_datacheck.fix().options


def test_a_large_deletion_is_named_in_a_dry_run_and_only_once_under_another_trainer():
    folder = mostly_deleted()
    repairs = [tts_datacheck.fix(**options) for options in ({"dry_run": True}, {"to": "so-vits-svc"}, {})]
    assert [any(f"{folder.name} lacked 5" in item for item in own.todo) for own in repairs] == [True, True, False]
