"""The parts of `datacheck try` that need no loader: its questions, its refusals, its tracing, and `fix` after it."""

import io
import json
import os
import random
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.builders import build_case, speech, write
from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.repair import trial_results
from tts_datacheck.trial.command import only_experiment, usual_command
from tts_datacheck.trial.events import Loader, Planned, SeenLoader
from tts_datacheck.trial.guest.sampling import sample
from tts_datacheck.trial.invocation import find_python
from tts_datacheck.trial.stops import refuse_if_files_changed
from tts_datacheck.trial.tables import read_tables
from tts_datacheck.trial.tracing import trace


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


@pytest.mark.parametrize(
    ("code", "arguments", "says"),
    [
        ("", ["--python", "nowhere", "--", "train.py"], "is not a program"),
        ("", ["--", "absent.py"], "there is no absent.py"),
        ("", ["--", "-m", "absent"], "there is no module absent"),
        ("", ["--", "svc", "train"], "neither a Python script nor a program"),
        ("", ["--", "bash", "train.sh"], "would start real training"),
        ("", ["--limit", "0", "--", "train.py"], "--limit takes a number above 0"),
        ("", [], "The training command is needed"),
        ("print('Bye')", ["--", "train.py"], "made no DataLoader"),
        ("import argparse; argparse.ArgumentParser().parse_args()", ["--", "train.py", "-x"], "unrecognized arguments"),
        ("import subprocess; subprocess.run(['git', 'init'])", ["--", "train.py"], "does not start git"),
    ],
)
def test_what_is_no_verdict_gets_one_message(datacheck, code, arguments, says):
    Path("train.py").write_text(code)
    result = datacheck("try", "--python", sys.executable, *arguments)
    assert (result.code, result.out) == (2, "")
    assert says in result.err and "Traceback" not in result.err


def test_a_crash_on_the_columns_is_placed_on_the_odd_lines(datacheck, vits):
    vits.write([*vits.rows[:2], "", *vits.rows[2:], "wavs/9.wav|0|a speaker."])
    Path("train.py").write_text("rows = [(a, b) for a, b in (line.split('|') for line in open('train.txt'))]")
    result = datacheck("try", "--json", "--", sys.executable, "train.py")
    [finding] = result.json["findings"]
    assert (result.code, finding["rule"], finding["raises"]) == (1, "start-up-crash", "ValueError")
    assert (finding["file"], finding["lines"]) == ("train.txt", [3, 10])


def test_a_crash_after_a_hidden_refusal_names_the_refusal(datacheck):
    Path("train.py").write_text("import os; assert os.system('make') == 0")
    result = datacheck("try", "--python", sys.executable, "train.py")
    assert "did not let it start make, which may be the cause" in result.text


def test_a_text_that_swallowed_the_next_line_is_traced_to_its_own():
    Path("metadata.csv").write_text('a|The first.\nb|"An open one\nc|ends here" at last\nd|The last.\n')
    held = (["The first."], ["An open one\nc|ends here at last"], ["The last."])
    [traced] = trace([SeenLoader(Loader(""), Planned(size=3, held=held))], read_tables(["metadata.csv"]))
    assert traced.is_complete and [rows[0].line for rows in traced.rows.values()] == [1, 2, 4]


def test_a_vocabulary_is_not_taken_for_the_list():
    Path("vocab.txt").write_text("\n".join(" !,.0123456789"))
    held = tuple([f"/clips/{number}.wav"] for number in range(1, 9))
    [traced] = trace([SeenLoader(Loader(""), Planned(size=8, held=held))], read_tables(["vocab.txt"]))
    assert traced.table is None


def test_a_trainer_that_quits_on_an_exception_is_reported_by_that(datacheck):
    Path("train.py").write_text("try:\n    {}['rate']\nexcept KeyError:\n    print('Bye')\n    raise SystemExit(1)")
    [finding] = datacheck("try", "--json", "--python", sys.executable, "train.py").json["findings"]
    assert (finding["rule"], finding["raises"]) == ("start-up-crash", "KeyError")


def test_a_trainer_that_quits_is_quoted(datacheck):
    Path("train.py").write_text("import os; print('Not enough data'); os._exit(3)")
    result = datacheck("try", "--python", sys.executable, "train.py")
    assert result.code == 1 and "quits with status 3: Not enough data" in result.text


@pytest.mark.parametrize(("answer", "code"), [("y\n", 1), ("n\n", 2), ("", 2)])
def test_what_was_worked_out_runs_only_after_a_yes(datacheck, vits, monkeypatch, answer, code):
    Path("train.py").write_text("raise KeyError('it ran')")
    datacheck("scan", "--config", "config.json")
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    result = datacheck("try", "--python", sys.executable)
    assert result.code == code and "Command: train.py -c config.json" in result.err
    assert ("it ran" in result.out) == (answer == "y\n")


@pytest.mark.parametrize(
    ("python", "torch"),
    [
        ("rvc/runtime/python.exe", "rvc/runtime/Lib/site-packages/torch"),
        ("rvc/venv/Scripts/python.exe", "rvc/venv/Lib/site-packages/torch"),
        ("rvc/.venv/bin/python", "rvc/.venv/lib/python3.9/site-packages/torch"),
    ],
)
def test_the_python_that_has_torch_is_found(tmp_path, python, torch):
    touch("rvc/a-venv-without-it/bin/python", python, f"{torch}/__init__.py")
    assert find_python(tmp_path / "rvc") == tmp_path / python


def test_the_command_of_a_web_ui_is_worked_out(tmp_path):
    build_case("rvc/healthy")
    touch("train/train.py")
    command, root = usual_command(ScanOptions(target=only_experiment(tmp_path, tmp_path / "out")))
    assert (command[:4], root) == (("-m", "train.train", "-e", "voice"), tmp_path)


def test_a_scan_of_a_fork_proposes_a_trial_run(datacheck, vits):
    assert "datacheck try" not in datacheck("scan", "--config", "config.json").text
    touch("train_with_emotion.py")
    assert "`datacheck try" in datacheck("scan", "--config", "config.json").text


@pytest.mark.parametrize(
    ("name", "row", "held"),
    [
        ("list.txt", "wavs/{}.wav|words", "wavs/{}.wav"),
        ("list.txt", ".\\wavs\\{}.wav|words", "/data/wavs/{}.wav.data.pt"),
        ("list.txt", "0|{}|words", "features/{}.npy"),
        ("list.txt", "my clips/{}.wav", "cache/{}.pt"),
        ("list.txt", "wavs/{}.wav|words", "wavs/{}.wav|words\n"),
        ("wav.scp", "clip{} sox a.wav", "clip{}"),
        ("list.tsv", "anna\t{}.mp3\twords", "clips/{}.mp3"),
        ("list.csv", '"so, words",wavs/{}.wav', "wavs/{}.wav"),
        ("list.json", '{{"text": "words", "audio": "wavs/{}.flac"}}', "wavs/{}.flac"),
    ],
)
def test_items_are_traced_to_their_lines(name, row, held):
    Path(name).write_text("".join(row.format(line) + "\n" for line in range(1, 7)), "utf-8-sig", newline="\r\n")
    Path("vocabulary.txt").write_text("a\nb\nc\n")
    seen = SeenLoader(Loader(""), Planned(size=3, held=tuple([held.format(line), "0"] for line in (5, 2, 3))))
    [loader] = trace([seen], read_tables(["vocabulary.txt", name]))
    assert [row.line for index in range(3) for row in loader.rows[index]] == [5, 2, 3]


def test_a_short_list_with_the_same_speakers_is_not_taken_for_the_loaders_own():
    Path("train.txt").write_text("".join(f"{line}.wav|{line % 2}\n" for line in range(1, 9)))
    Path("val.txt").write_text("a.wav|0\nb.wav|1\n")
    held = tuple([f"{line}.wav", str(line % 2)] for line in range(1, 9))
    [loader] = trace([SeenLoader(Loader(""), Planned(size=8, held=held))], read_tables(["val.txt", "train.txt"]))
    assert [table.path.name for table in loader.tables] == ["train.txt"]


def test_an_item_that_is_a_blank_line_is_traced_to_it():
    Path("train.txt").write_text("a.wav\n\nb.wav\n")
    plan = Planned(size=3, held=(["b.wav"], [""], ["a.wav"]))
    [loader] = trace([SeenLoader(Loader(""), plan)], read_tables(["train.txt"]))
    assert [loader.rows[index][0].line for index in range(3)] == [3, 2, 1]


def batches_from(draw):
    return SimpleNamespace(sampler=None, batch_sampler=type("Batches", (), {"__iter__": lambda _: iter(draw())})())


def test_only_what_misses_every_epoch_is_lost():
    chance = random.Random(1)
    assert sample(batches_from(lambda: [chance.sample(range(8), 7)]), 9).unreached == [8]
    assert sample(batches_from(lambda: [chance.choices(range(500), k=50)]), 500).unreached == []
    assert sample(batches_from(lambda: iter(lambda: [0], None)), 2).steps is None


def after_a_trial(lines):
    rows = [
        trial_results.TrialRow(
            line, "loader-raises", "In a trial run", False, {f"{line}.npy": trial_results.stamp(f"{line}.npy")}
        )
        for line in lines
    ]
    found = trial_results.TrialList(Path("train.txt").absolute(), trial_results.digest("train.txt"), rows)
    record = trial_results.TrialResults([found], {"config.json": trial_results.digest("config.json")})
    storage.write_record(Path("datacheck-out", trial_results.NAME), record)


def set_aside(fix):
    return [change.line for change in fix.changes if change.action == "set-aside"]


def test_fix_sets_aside_only_the_rows_that_are_as_the_trial_run_saw_them(vits):
    write("wavs/4.wav", speech(1.5, 4), 44100)
    after_a_trial([2, 3, 4])
    touch("3.npy")
    fix = vits.fix()
    assert set_aside(fix) == [2] and "Kept 2 rows" in fix.todo[0]


@pytest.mark.parametrize("changed", ["train.txt", "config.json"])
def test_fix_does_not_trust_a_trial_run_of_other_files(vits, changed):
    after_a_trial([2])
    vits.write(vits.rows[::-1]) if changed == "train.txt" else vits.configure(train__seed=2)
    fix = vits.fix()
    assert set_aside(fix) == [] and f"{changed} has changed since" in fix.todo[0]


def test_fix_keeps_the_rows_if_most_failed(vits):
    after_a_trial(range(1, 6))
    assert set_aside(vits.fix()) == []
    assert set_aside(vits.fix(allow_large_drop=True)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("text", "says"), [("{", "is damaged"), (json.dumps({"version": 2}), "newer datacheck")])
def test_a_record_that_cannot_be_read_is_named(datacheck, vits, text, says):
    os.mkdir("datacheck-out")
    Path("datacheck-out", trial_results.NAME).write_text(text)
    result = datacheck("fix", "--config", "config.json")
    assert result.code == 2 and says in result.err


def test_a_file_that_changed_during_the_run_is_named():
    for name, age in (("old.wav", 60), ("new.wav", 5), ("dated-ahead.wav", -3600)):
        Path(name).touch()
        os.utime(name, (time.time() - age,) * 2)
    with pytest.raises(DatacheckError, match=r"trial run: new\.wav\. If"):
        refuse_if_files_changed(["old.wav", "new.wav", "dated-ahead.wav", "absent.wav", None], time.time() - 30)


@pytest.mark.parametrize("keeps_lines", [False, True])
@pytest.mark.parametrize("line", ["wavs/{0}.wav,Take {0}.", "wavs/{0}.wav;Take {0}.", "wavs/{0}.wav\tTake | {0}."])
def test_a_list_is_split_as_a_scan_splits_it(line, keeps_lines):
    lines = [line.format(name) for name in ("one", "two", "three")]
    Path("train.txt").write_text("\n".join(lines), encoding="utf-8")
    held = [[raw if keeps_lines else raw[: raw.index(".wav") + 4]] for raw in lines]
    [loader] = trace([SeenLoader(Loader(""), Planned(size=3, held=held))], read_tables(["train.txt"]))
    assert [(row.line, row.cells[0]) for row in loader.held] == [
        (1, "wavs/one.wav"),
        (2, "wavs/two.wav"),
        (3, "wavs/three.wav"),
    ]
