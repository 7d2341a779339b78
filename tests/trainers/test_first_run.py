"""The printed command: where it runs, what it starts from, and a batch size that suits the set."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import CASES, build_case, keywords
from tests.checkpoint_files import save
from tests.project.visitor import Visitor
from tests.repair.test_convert import write_set
from tests.trainers.test_checkpoints import lightning


def flag(repair, name):
    return repair.command[repair.command.index(name) + 1] if name in repair.command else None


def batch_size(repair):
    return repair.after.enough.batch.size


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({}, "--model.warmstart_ckpt"),
        ({"trainer_version": "1.4.2"}, "--ckpt_path"),
        ({"settings": {"model.vocoder_warmstart_ckpt": "other.ckpt"}}, "--model.vocoder_warmstart_ckpt"),
    ],
)
def test_piper_starts_from_the_checkpoint(given, key):
    save("base.ckpt", lightning())
    repair = tts_datacheck.fix(write_set(), to="piper", checkpoint="base.ckpt", **given)
    assert (flag(repair, key), repair.after.enough.start) == ("base.ckpt", None)


def test_a_small_set_without_a_checkpoint_is_told_of_one(datacheck):
    assert "piper-checkpoints" in datacheck("fix", write_set(), "--to", "piper", "--no-audio").text
    assert "piper-checkpoints" in Path("datacheck-out/report.html").read_text(encoding="utf-8")
    assert "piper-checkpoints" in Visitor().open("list.txt").get("train")


@pytest.mark.parametrize("trainer", ["piper", "coqui-vits", "vits2"])
@pytest.mark.parametrize(("rows", "size"), [(10, 2), (24, 4), (40, 8)])
def test_a_new_sets_batch_size_suits_it(trainer, rows, size):
    assert batch_size(tts_datacheck.fix(write_set(rows=rows), to=trainer)) == size


@pytest.mark.parametrize("given", [{"batch_size": 16}, {"settings": {"data.batch_size": 16}}])
def test_the_users_batch_size_stays(given):
    assert flag(tts_datacheck.fix(write_set(), to="piper", **given), "--data.batch_size") == "16"


RAW = ("so-vits-svc", "bert-vits2", "melotts", "vits-fast")


def made_config(repair):
    """Runs the step that edits the config, on one that an earlier run or the user left."""
    stock = {"train": {"batch_size": 20}, "data": {"sampling_rate": 8000}}
    path = Path(flag(repair, "-c"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"spk": {"安娜": 0}, **stock}, ensure_ascii=False), encoding="utf-8")
    subprocess.run([sys.executable, *repair.steps[-1][1:]], check=True)
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("trainer", RAW)
@pytest.mark.parametrize(
    ("given", "size"), [({}, 2), ({"batch_size": 5}, 5), ({"settings": {"train.batch_size": 7}}, 7)]
)
def test_the_config_that_preprocessing_makes_gets_the_batch_size(trainer, given, size):
    repair = tts_datacheck.fix(write_set(rows=10), to=trainer, **given)
    config = made_config(repair)
    assert (config["spk"], config["train"], batch_size(repair)) == ({"安娜": 0}, {"batch_size": size}, size)


@pytest.mark.parametrize("trainer", RAW)
@pytest.mark.parametrize("rate", [16000, 44100])
def test_the_config_that_preprocessing_makes_gets_the_rate_of_the_clips(trainer, rate):
    repair = tts_datacheck.fix(write_set(), to=trainer, sample_rate=rate)
    assert (made_config(repair)["data"], set(repair.after.rows["rate"])) == ({"sampling_rate": rate}, {rate})


def test_so_vits_svc_preprocesses_at_the_rate_that_was_asked_for():
    resample, _, setting, *_ = tts_datacheck.fix(write_set(), to="so-vits-svc", sample_rate=32000).steps
    assert (resample[-2:], setting[3:]) == (
        ("--sr2", "32000"),
        ("configs/config.json", "data", "sampling_rate", "32000"),
    )


def test_a_rate_that_the_trainer_cannot_take_is_said_to_change_nothing():
    remarks = tts_datacheck.fix(write_set(), to="style-bert-vits2", sample_rate=32000).after.remarks
    assert any("at 44100 Hz" in remark for remark in remarks)


def test_the_stock_batch_size_comes_back_when_a_raw_set_has_grown():
    tts_datacheck.fix(write_set(rows=10), to="melotts")
    write_set(rows=40)
    assert made_config(tts_datacheck.fix())["train"] == {"batch_size": 6}


@pytest.mark.parametrize(
    ("to", "mistyped", "key"),
    [
        ("melotts", "data.batch_size", "train.batch_size"),
        ("piper", "train.batch_size", "data.batch_size"),
        ("coqui-vits", "model_args.batch_size", "batch_size"),
    ],
)
def test_only_a_setting_that_the_trainer_reads_overrules_an_earlier_flag(to, mistyped, key):
    tts_datacheck.fix(write_set(), to=to, batch_size=5)
    assert [batch_size(tts_datacheck.fix(settings={name: 3})) for name in (mistyped, key)] == [5, 3]


def test_a_later_setting_overrules_a_flag_for_the_rate_and_for_a_new_trainer():
    tts_datacheck.fix(write_set(), to="melotts", batch_size=5, sample_rate=16000)
    assert set(tts_datacheck.fix(settings={"data.sampling_rate": 24000}).after.rows["rate"]) == {24000}
    assert batch_size(tts_datacheck.fix(to="piper", settings={"data.batch_size": 3})) == 3


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy")])
def test_of_a_flag_and_the_setting_that_it_stands_for_the_later_holds(name):
    case = build_case(name)
    first = tts_datacheck.fix(case.get("target"), case.get("config"), **keywords(case) | {"batch_size": 5})
    for key in (item.name for item in first.before.settings if item.origin == "--batch-size"):
        by_key, by_flag = (tts_datacheck.fix(**given) for given in ({"settings": {key: 3}}, {"batch_size": 4}))
        scans = (by_key.before, by_flag.before, by_flag.after)
        assert [item.value for scan in scans for item in scan.settings if item.name == key] == [3, 4, 4]


@pytest.mark.parametrize(("trainer", "each"), [("melotts", "--val-per-spk"), ("bert-vits2", "--val-per-lang")])
@pytest.mark.parametrize(("rows", "most"), [(8, "1"), (30, "3"), (80, None)])
def test_preprocessing_holds_out_a_tenth_of_a_small_set_at_most(trainer, each, rows, most):
    (step,) = (step for step in tts_datacheck.fix(write_set(rows=rows), to=trainer).steps if "preprocess" in step[1])
    flags = dict(zip(step[2::2], step[3::2], strict=True))
    assert (flags.get(each), flags.get("--max-val-total")) == (most and "1", most)


def test_a_flag_goes_before_an_earlier_setting_even_with_the_stock_value():
    tts_datacheck.fix(write_set(), to="voxcpm", settings={"batch_size": 3})
    assert "\nbatch_size: 2" in tts_datacheck.fix(batch_size=2).config.read_text()


def test_a_flag_takes_no_setting_away(vits):
    vits.fix(settings={"data.sampling_rate": 16000})
    assert set(tts_datacheck.fix(sample_rate=16000).after.rows["rate"]) == {16000}


def test_a_trainers_batch_size_outlasts_the_setting_of_another():
    tts_datacheck.fix(write_set(), to="melotts", batch_size=5)
    tts_datacheck.fix(to="piper", settings={"data.batch_size": 3})
    assert batch_size(tts_datacheck.fix(to="melotts")) == 5


def test_a_setting_overrules_the_flag_of_a_scan(vits):
    vits.fix()
    vits.scan(batch_size=5)
    assert batch_size(tts_datacheck.fix(settings={"train.batch_size": 3})) == 3


def test_a_mistyped_setting_leaves_the_flag_of_a_trainer_that_was_detected(vits):
    vits.fix(batch_size=5)
    assert batch_size(tts_datacheck.fix(settings={"data.batch_size": 3})) == 5


def test_an_edit_to_the_written_config_goes_before_an_earlier_flag():
    config = tts_datacheck.fix(write_set(), to="coqui-vits", batch_size=6).config
    config.write_text(json.dumps(json.loads(config.read_text()) | {"batch_size": 2}))
    assert [batch_size(tts_datacheck.fix(**given)) for given in ({}, {}, {"batch_size": 3})] == [2, 2, 3]


def test_coquis_new_config_names_the_language_by_which_its_cleaners_go():
    config = tts_datacheck.fix(write_set(), to="coqui-vits").config
    assert json.loads(config.read_text())["datasets"][0]["language"] == "en"


@pytest.mark.parametrize("trainer", ["vits", "vits2"])
def test_a_new_config_has_the_rate_that_was_asked_for(trainer):
    repair = tts_datacheck.fix(write_set(), to=trainer, sample_rate=16000)
    assert (repair.after.verdict, set(repair.after.rows["rate"])) == ("ok", {16000})


def test_the_batch_size_grows_with_the_set():
    tts_datacheck.fix(write_set(), to="piper")
    write_set(rows=40)
    assert batch_size(tts_datacheck.fix()) == 8


def test_the_json_has_the_command_and_its_folder_if_that_is_known(vits, datacheck):
    told = datacheck("fix", "--config", "config.json", "--json").json
    assert (told["command"][:2], told["cwd"]) == (["python", "train.py"], None)
    assert 'id="unknown-folder"' in Visitor().open("train.txt").get("train")
    Path("train.py").touch()
    assert datacheck("fix", "--json").json["cwd"] == str(Path.cwd())
    assert 'id="unknown-folder"' not in Visitor().open("train.txt").get("train")
    assert datacheck("fix", "--to", "piper", "--language", "en", "--json").json["cwd"] == str(Path.cwd())


def test_pipers_list_still_finds_its_clips_when_the_whole_folder_has_moved(tmp_path):
    Path("first").mkdir()
    os.chdir("first")
    tts_datacheck.fix(write_set(), to="piper", one_speaker=True)
    os.chdir(tmp_path)
    os.rename("first", "second")
    assert tts_datacheck.scan("second/datacheck-out/metadata.csv", trainer="piper").verdict == "ok"


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_no_path_climbs_out_of_a_linked_folder():
    Path("disk/deep").mkdir(parents=True)
    os.symlink("disk/deep", "datacheck-out")
    target = tts_datacheck.fix(write_set(), to="piper").target
    assert all((target.parent / line.partition("|")[0]).exists() for line in target.read_text().splitlines())
