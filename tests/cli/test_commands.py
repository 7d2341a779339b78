import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.builders import SAMPLE, TESTS, speech, tree, write
from tts_datacheck.core import words

SCAN = ("scan", "train.txt", "--config", "config.json")


def in_a_process(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        env=os.environ | {"PYTHONPATH": str(TESTS.parent), **environment},
    )


def test_the_sample_from_scan_to_a_set_that_trains(datacheck):
    shutil.copytree(SAMPLE, "sample_data")
    originals = tree()
    scan = datacheck("scan", "sample_data/train.txt", "--config", "sample_data/config.json")
    assert scan.code == 1
    assert scan.out.startswith("VITS2 will crash")
    assert "sample_data/train.txt:12, 20" in scan.out
    assert len(scan.out.splitlines()) <= 50
    assert scan.out.endswith("Next: datacheck fix --rebucket --clean\n")
    assert "unlisted-audio" not in scan.out  # its row has a path of another computer
    repair = datacheck("fix", "--rebucket", "--clean")
    assert repair.code == 0
    assert "will train on all 20 rows, once its script is patched" in repair.text
    assert 'getattr(hps.data, "boundaries", [32, 300, 400, 500, 600, 700, 800, 900, 1000])' in repair.out
    assert datacheck("scan", "--config", "datacheck-out/config.json", "--out", "again").code == 0
    assert tree(skip=("datacheck-out", "again")) == originals


def test_the_json_has_the_fixed_names(vits, datacheck):
    os.remove("wavs/2.wav")
    scan = datacheck(*SCAN, "--json").json
    assert (scan["schema"], scan["trainer"], scan["verdict"], scan["not_checked"]) == (1, "vits2", "crash", [])
    assert set(scan["training"]) == {"rows", "seconds", "rows_trained", "buckets", "boundaries", "steps_per_epoch"}
    assert (
        scan["findings"][0].items()
        >= {
            "rule": "missing-audio",
            "effect": "crash",
            "severity": "error",
            "split": "train",
            "file": "train.txt",
            "lines": [2],
            "raises": "FileNotFoundError",
        }.items()
    )
    repair = datacheck("fix", "--json").json
    assert (
        repair.items()
        >= {
            "schema": 1,
            "target": "datacheck-out/train.txt",
            "config": "datacheck-out/config.json",
            "boundaries": None,
            "patch": None,
        }.items()
    )
    assert repair["after"]["verdict"] == "ok"


def test_a_small_drop_is_a_warning_said_in_proportion_and_strict_fails_on_it(vits, datacheck):
    vits.write([*vits.rows * 2, "wavs/1.wav|" + "a" * 191])
    run = datacheck(*SCAN)
    headline = "VITS2 trains, but skips 1 of 17 rows. 8.8 s of 20.6 s are good."  # one clip has two texts
    assert (run.code, run.out.splitlines()[0]) == (0, headline)
    assert datacheck(*SCAN, "--strict").code == 1
    assert datacheck(*SCAN, "--strict", "--ignore", "text-too-long,duplicate-audio,speech-rate-outlier").code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["scan"], "Name a list"),
        (["scan", "nothing.txt"], "does not exist"),
        (["scan", "config.json"], "--config"),
        (["scan", "wavs/1.wav"], "one clip"),
        (["scan", "--config", "wavs"], "it is a folder"),
        ([*SCAN, "--trainer", "tacotron"], "Choose from"),
        ([*SCAN, "--script", "x.py"], "train_ms.py"),
        ([*SCAN, "--gpus", "0"], "1 or more"),
        ([*SCAN, "--boundaries", "300,32"], "rising"),
        ([*SCAN, "--ignore", "cliping"], "Did you mean clipping"),
        ([*SCAN, "--encoding", "klingon"], "Unknown --encoding"),
        ([*SCAN, "--out", "val.txt/out"], "Name a folder"),
        ([*SCAN, "--export", "rows.xlsx"], ".csv or .parquet"),
        (["fix"], "Run `datacheck scan` first"),
        (["fix", *SCAN[1:], "--decisions", "config.json"], "not a decisions file"),
        (["undo"], "nothing to undo"),
        (["explain", "nothing.log"], "Cannot read the log"),
        (["doctor", "--python", "no-such-python"], "not a program"),
        (["rules", "nonsense"], "no rule named"),
    ],
)
def test_what_cannot_run_exits_2_with_one_message(arguments, said, vits, datacheck):
    run = datacheck(*arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert said in run.err


def test_a_bare_fix_takes_the_last_scans_arguments_from_any_folder(vits, datacheck, monkeypatch):
    datacheck(*SCAN, "--gpus", "2", "--batch-size", "3", "--quick")
    monkeypatch.chdir("wavs")
    after = datacheck("fix", "--out", "../datacheck-out", "--json").json["after"]
    assert {setting["name"]: setting["value"] for setting in after["settings"]}.items() >= {
        "gpus": 2,
        "train.batch_size": 3,
    }.items()


def test_a_last_scan_of_version_1_opens_and_a_newer_one_is_refused(vits, datacheck):
    Path("datacheck-out").mkdir()
    record = {
        "version": 1,
        "folder": "/old/datacheck-out",
        "arguments": {"target": "/old/train.txt", "config": "/old/config.json", "gpus": 2},
    }
    Path("datacheck-out/last-scan.json").write_text(json.dumps(record))
    assert "--gpus 2" in datacheck("fix").text
    Path("newer").mkdir()
    Path("newer/last-scan.json").write_text(json.dumps(record | {"version": 2}))
    assert "newer datacheck" in datacheck("fix", "--out", "newer").err


def test_users_text_stays_text_in_the_terminal(vits, datacheck):
    vits.set_row(1, "[red]x\x1b[2J\x07\u202e.wav|gone.")
    out = datacheck(*SCAN).out
    assert "[red]x<U+001B>[2J<U+0007><U+202E>.wav" in out
    assert "\x1b" not in out


def test_output_survives_a_legacy_code_page_and_a_pipe(vits):
    vits.set_row(1, "声.wav|gone.")
    run = in_a_process("-m", "tts_datacheck", *SCAN, "--quick", PYTHONIOENCODING="cp437")
    assert (run.returncode, run.stderr) == (1, b"")
    assert (b"\\u58f0.wav" if os.getcwd().isascii() else "声.wav".encode()) in run.stdout


def test_a_quick_scan_waits_for_no_library_of_sound(vits):
    code = "import sys; from tts_datacheck.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = set(in_a_process("-c", code, *SCAN, "--quick").stdout.decode().split())
    assert ("jinja2" in loaded, loaded & {"scipy", "soundfile", "soxr", "av"}) == (True, set())


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["undo", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    run = in_a_process("-X", "importtime", "-m", "tts_datacheck", *arguments)
    imported = {line.split("|")[-1].strip() for line in run.stderr.decode().splitlines()}
    assert (run.returncode, "click" in imported, imported & {"polars", "numpy", "scipy"}) == (0, True, set())


@pytest.mark.parametrize(
    ("argument", "posix", "windows"),
    [
        ("a/b.txt", "a/b.txt", "a/b.txt"),
        ("my voice", "'my voice'", '"my voice"'),
        ("$(x)&y", "'$(x)&y'", "'$(x)&y'"),
        ("C:\\a b\\", "'C:\\a b\\'", '"C:\\a b\\\\"'),
    ],
)
def test_commands_are_quoted_for_the_users_shell(argument, posix, windows):
    assert (words.command([argument], windows=False), words.command([argument], windows=True)) == (posix, windows)


def test_export_writes_the_frame_and_no_cell_becomes_a_formula(vits, datacheck):
    vits.set_row(1, "wavs/1.wav|=cmd()")
    write("wavs/2.wav", speech() + 0.1)
    datacheck(*SCAN, "--export", "rows.csv")
    datacheck(*SCAN, "--export", "rows.parquet")
    with open("rows.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["text"], rows[1]["findings"], float(rows[1]["loudness"]) < 0) == ("'=cmd()", "dc-offset", True)
    assert pl.read_parquet("rows.parquet")["text"][0] == "=cmd()"


def test_rules_lists_and_explains(datacheck):
    fixed = (
        "missing-audio too-short empty-first-bucket empty-bucket empty-validation small-validation truncated-audio"
        " clipping dc-offset"
    )
    fixed += " long-silence loudness-outlier noisy upsampled duplicate-audio validation-leak speech-rate-outlier"
    listed = datacheck("rules", "--json").json["rules"]
    assert set(fixed.split()) <= {rule["name"] for rule in listed} <= set(datacheck("rules").out.split())
    assert all(rule["description"][0].isupper() or rule["description"][0] == "`" for rule in listed)
    assert "crash with IndexError: vits, vits2" in datacheck("rules", "wrong-rate").text
    assert "snr_db = 17" in datacheck("rules", "noisy").out


def test_the_rules_page_is_current(datacheck):
    assert datacheck("rules", "--markdown").out == (TESTS.parent / "docs/rules.md").read_text(encoding="utf-8")


def test_the_decoders_own_complaints_stay_off_the_terminal_and_datachecks_do_not(vits):
    Path("wavs/1.wav").write_bytes(b"\xff\xfb\x90\x00" + bytes(100_000))
    quiet = in_a_process("-m", "tts_datacheck", *SCAN, DATACHECK_DEBUG="")
    assert (quiet.returncode, quiet.stderr) == (1, b"")
    assert b"absent.txt" in in_a_process("-m", "tts_datacheck", "scan", "absent.txt", DATACHECK_DEBUG="").stderr


def test_a_setting_may_span_lines(datacheck, vits):
    assert datacheck(*SCAN, "--set", "data.boundaries=[32,\n900]", "--json").json["training"]["boundaries"] == [32, 900]
