"""Every rule of the registry is run on a set that breaks it, and does what the manual says."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import tts_datacheck
from tests.builders import TESTS, VitsSet, speech, write
from tests.catalogues.details import left_in_english
from tests.recorded import band, record
from tests.rules import examples
from tests.speech import test_listening as listening
from tts_datacheck import DatacheckError
from tts_datacheck.rules import RULES

MANUAL = dict(re.findall(r"(?m)^\| `([\w-]+)` \| .+ \| (.+) \|$", (TESTS.parent / "docs/rules.md").read_text("utf-8")))
WORDS = {"wrong-transcript", "shifted-transcripts", "invented-transcript"}
PREPARED = {"draft-transcript", "held-back-clip"}
SET_ASIDE = {
    "bad-stretch": ("piper", {"offset": 9, "duration": 1}),
    "missing-language": ("gpt-sovits", {"text": "Ka."}),
    "no-validation-list": ("gpt-sovits", {"split": "dev"}),
}
TRIED = {name for name, rule in RULES.items() if rule.subject == "loader"}


def fired(scan):
    return {finding.rule for finding in scan.findings}


def test_every_rule_has_a_set_below_and_a_row_in_the_manual():
    assert RULES.keys() == MANUAL.keys() == {*examples.SCANNED, *WORDS, *PREPARED, *SET_ASIDE, *TRIED, "lost-sidecars"}


@pytest.mark.parametrize("rule", examples.SCANNED)
def test_a_rule_fires_and_can_be_ignored(rule):
    options = examples.SCANNED[rule]()
    scan = tts_datacheck.scan(**options)
    assert rule in fired(scan)
    assert not left_in_english(scan)
    is_never_ignored = rule == "nothing-to-train"  # no set without a clip passes
    assert (rule in fired(tts_datacheck.scan(**options, ignore=[rule]))) == is_never_ignored


@pytest.mark.parametrize("rule", [name for name in examples.MADE if not MANUAL[name].startswith("Nothing")])
def test_fix_does_about_a_rule_what_the_manual_says(rule):
    """The recorded cases are repaired in a test of their own."""
    options = examples.MADE[rule]()
    if MANUAL[rule].startswith("Asks"):
        with pytest.raises(DatacheckError, match="Nothing was written"):
            tts_datacheck.fix(**options)
    else:
        options |= dict.fromkeys(re.findall(r"^With `--(clean)`", MANUAL[rule]), True)
        assert rule not in fired(tts_datacheck.fix(**options, allow_large_drop=True).after)


@pytest.mark.parametrize("rule", SET_ASIDE)
def test_a_conversion_sets_a_row_aside(rule):
    (trainer, odd), rows = SET_ASIDE[rule], []
    for number in range(4):
        write(f"{number}.wav", speech(3, number))
        rows.append({"audio_filepath": f"{number}.wav", "duration": 3, "text": "今天的天气真的很好。"})
    Path("set.jsonl").write_text("\n".join(map(json.dumps, [*rows[1:], rows[0] | odd])))
    with tts_datacheck.fix("set.jsonl", to=trainer).set_aside.open(encoding="utf-8-sig") as file:
        assert [row["rule"] for row in csv.DictReader(file)] == [rule]


def test_a_changed_clip_loses_a_forks_files(vits):
    Path("data_utils.py").write_text('def emotion(path):\n    return load(path + ".emo.npy")\n')
    for name in ("train.py", "models.py", "wavs/1.wav.emo.npy"):
        Path(name).write_text("# the fork's")
    write("wavs/1.wav", np.pad(speech(), 16000))
    assert "lost-sidecars" in fired(vits.fix(trim_silence=True).after)


@pytest.mark.model
def test_the_rules_of_words_fire():
    said = listening.SAID
    listening.make(
        [*said[1:5], said[4], said[5], "Seven purple elephants were dancing.", f"{said[7]} Thanks for watching!"]
    )
    assert fired(listening.scan()) >= WORDS


@pytest.mark.model
def test_the_rules_of_prepared_recordings_fire():
    record("rec/talk.wav", listening.SAID[0], listening.SAID[1], pause=0.8)
    assert "draft-transcript" in fired(tts_datacheck.prepare("rec", trainer="f5-tts", model="tiny").after)
    record("songs/band.wav", listening.SAID[0], band(9), pause=2)
    assert "held-back-clip" in fired(tts_datacheck.prepare("songs", trainer="rvc", listen=True, model="tiny").review)


def test_the_rules_of_a_trial_run_fire(torch_python, datacheck):
    def tried(*arguments):
        found = datacheck("try", "--json", "--python", torch_python, *arguments).json["findings"]
        return {finding["rule"] for finding in found}

    shutil.copytree(TESTS / "toy_trainers", ".", dirs_exist_ok=True)
    data, train = VitsSet(Path.cwd(), rows=24), ("--", "train.py", "-c", "config.json")
    write("wavs/1.wav", speech(), 16000)
    write("wavs/3.wav", np.stack([speech(), speech()], axis=1))
    write("wavs/4.wav", np.zeros(22050))
    for line, text in enumerate(("long " * 30, "nan.", "loud.", "complain.", "hang."), 5):
        data.set_row(line, f"wavs/{line}.wav|{text}")
    seen = tried("--patience", 4, *train)
    Path("metadata.csv").write_text("id,text\n" + "".join(f"{number},words\n" for number in range(11, 21)))
    seen |= tried("--platform", "windows", "--", "late_validation.py")
    for number in range(1, 25):
        write(f"wavs/{number}.wav", speech(3), 44100)
    seen |= tried(*train)
    Path("wavs/1.wav").unlink()
    assert seen | tried(*train) >= TRIED
