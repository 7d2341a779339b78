"""A rule, a format and a trainer from outside the package: the examples of docs/extending.md, as they stand."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit

import tts_datacheck
from tests.builders import TESTS, speech, write
from tests.conftest import Run
from tts_datacheck.formats.plain import FORMATS
from tts_datacheck.rules import RULES
from tts_datacheck.trainers import TRAINERS

PAGE = (TESTS.parent / "docs/extending.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"(?ms)^`(\S+)`:\n\n```\w+\n(.*?)^```", PAGE))
TEXTS = ["The kettle sang.", "THE DOOR IS RED.", "A cat sat on the stove.", "Rain fell all day."]


@pytest.fixture
def installed(tmp_path_factory):
    """The folder of the example package, laid out as pip would."""
    site = tmp_path_factory.mktemp("site")
    for name, text in EXAMPLES.items():
        (site / name).write_text(text, encoding="utf-8")
    project = tomlkit.parse(EXAMPLES["pyproject.toml"])["project"]
    info = site / "datacheck_studio-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 1.0\n")
    sections = (
        f"[{group}]\n{name} = {value}\n"
        for group, own in project["entry-points"].items()
        for name, value in own.items()
    )
    (info / "entry_points.txt").write_text("".join(sections))
    for number in range(len(TEXTS)):
        write(f"wavs/{number}.wav", speech(2, number))
    return site


@pytest.fixture
def datacheck(installed):
    paths = os.pathsep.join([str(installed), str(Path(tts_datacheck.__file__).parents[1])])

    def run(*arguments):
        command = [sys.executable, "-m", "tts_datacheck", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": paths})
        return Run(done.returncode, done.stdout, done.stderr)

    return run


def write_list():
    Path("train.txt").write_text("".join(f"wavs/{number}.wav|{text}\n" for number, text in enumerate(TEXTS)))


def lines_of(run, rule):
    return [finding["lines"] for finding in run.json["findings"] if finding["rule"] == rule]


def test_a_rule_is_checked_described_and_ignored_like_any_other(datacheck):
    write_list()
    assert lines_of(datacheck("scan", "train.txt", "--json"), "shouting") == [[2]]
    assert lines_of(datacheck("scan", "train.txt", "--json", "--ignore", "shouting"), "shouting") == []
    assert "capitals_share = 0.5" in datacheck("rules", "shouting").text


def test_a_format_is_scanned_repaired_and_converted(datacheck):
    records = [{"audio": f"wavs/{number}.wav", "text": text} for number, text in enumerate([*TEXTS, "It is gone."])]
    Path("set.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    assert lines_of(datacheck("scan", "set.jsonl.gz", "--json"), "missing-audio") == [[5]]

    assert datacheck("fix", "set.jsonl.gz", "--allow-large-drop").code == 0
    written = gzip.decompress(Path("datacheck-out/manifest.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line)["text"] for line in written] == TEXTS

    flags = ("--allow-large-drop", "--language", "en")
    assert datacheck("fix", "set.jsonl.gz", "--trainer", "coqui-vits", "--out", "coqui", *flags).code == 0
    assert datacheck("fix", "set.jsonl.gz", "--to", "tiny-tts", "--out", "tiny", *flags).code == 0
    assert [line.partition("|")[2] for line in Path("tiny/train.txt").read_text().splitlines()] == TEXTS


def test_a_trainer_is_detected_predicted_repaired_for_and_explained(datacheck):
    write_list()
    Path("tiny.json").write_text('{"tiny": {"rate": 8000}}')
    scan = datacheck("scan", "train.txt", "--config", "tiny.json", "--json")
    assert (scan.json["trainer"], lines_of(scan, "wrong-rate")) == ("tiny-tts", [[1, 2, 3, 4]])

    assert datacheck("fix", "train.txt", "--config", "tiny.json").code == 0
    assert datacheck("scan", "datacheck-out/train.txt", "--config", "tiny.json").code == 0

    Path("log.txt").write_text("ValueError: tiny-tts cannot resample\n")
    assert "wrong-rate" in datacheck("explain", "log.txt", "--json").out


@pytest.mark.parametrize(
    ("module", "source", "reason"),
    [
        ("studio_rules", "import no_such_library", "ModuleNotFoundError"),
        ("studio_rules", EXAMPLES["studio_rules.py"].replace("limits: Thresholds", ""), "takes one argument"),
        ("studio_format", "PACKED = 'packed'", "must be a PlainFormat"),
        ("studio_trainer", "def broken(:", "SyntaxError"),
        ("studio_trainer", EXAMPLES["studio_trainer.py"].replace('"tiny-tts",', '"vits",'), "vits is taken"),
    ],
    ids=["import", "arguments", "type", "syntax", "name"],
)
def test_a_broken_plug_in_is_named_without_a_traceback(datacheck, installed, module, source, reason):
    write_list()
    (installed / f"{module}.py").write_text(source)
    run = datacheck("scan", "train.txt")
    message = " ".join(run.err.split())
    assert (run.code, reason in message, "uninstall datacheck-studio" in message) == (2, True, True), message
    assert "Traceback" not in message


def test_the_package_declares_its_own_entry_points():
    project = tomlkit.parse((TESTS.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["entry-points"] == {item.group: {"built-in": item.built_in} for item in (TRAINERS, FORMATS, RULES)}
