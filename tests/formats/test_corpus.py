"""Data that has no trainer yet."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tts_datacheck
from tests.builders import RATE, faults, speech, tree, write
from tts_datacheck import DatacheckError

NAMES = [f"n{number}" for number in range(6)]


def text_of(name):
    return f'He said "{name[0]}", then left.'


def ljspeech(name):
    return f"{name}|He said 1.|{text_of(name)}"


FORMS = {
    "LJSpeech": ("metadata.csv", "", ljspeech, None),
    "Piper": ("metadata.csv", "", lambda name: f"{name}|{text_of(name)}", None),
    "Piper with speakers": ("metadata.csv", "", lambda name: f"{name}|amy|{text_of(name)}", "amy"),
    "Coqui": (
        "metadata.csv",
        "audio_file|text|speaker_name\n",
        lambda name: f"wavs/{name}.wav|{text_of(name)}|amy",
        "amy",
    ),
    "JSON Lines": (
        "manifest.jsonl",
        "",
        lambda name: json.dumps({"audio_filepath": f"wavs/{name}.wav", "text": text_of(name), "speaker": 3}),
        "3",
    ),
}


def corpus(file="metadata.csv", header="", row=ljspeech):
    for seed, name in enumerate(NAMES):
        write(f"corpus/wavs/{name}.wav", speech(3, seed), 24000)
    Path("corpus", file).write_text(header + "".join(f"{row(name)}\n" for name in NAMES))
    return Path("corpus", file)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_and_repaired_in_its_own_form(form):
    *made, speaker = FORMS[form]
    target = corpus(*made)
    Path("corpus/wavs/n2.wav").unlink()
    original = target.read_text()
    repair = tts_datacheck.fix(target)
    assert repair.before.trainer == repair.after.trainer == "generic"
    assert faults(repair.before) == [("missing-audio", "crash", [3 + bool(made[1])])]
    assert (faults(repair.after), repair.after.rows.select("text", "speaker").rows()) == (
        [],
        [(text_of("n"), speaker)] * 5,
    )
    tts_datacheck.fix(target, apply=True)
    assert target.read_text() == original.replace(made[2]("n2") + "\n", "")


def test_a_folder_with_transcripts_and_speakers():
    for seed, name in enumerate(("amy/a", "amy/b", "bob/a")):
        write(f"voice/{name}.flac", speech(2, seed), format="FLAC")
    Path("voice/amy/a.lab").write_text("From a lab file.\n")
    Path("voice/amy/b.txt").write_text("From a text file.")
    scan = tts_datacheck.scan("voice")
    assert scan.rows.select("speaker", "text").rows() == [
        ("amy", "From a lab file."),
        ("amy", "From a text file."),
        ("bob", ""),
    ]
    assert faults(scan) == [("empty-text", "damage", [3])]


@pytest.mark.parametrize(
    ("trainer", "target", "columns", "rate", "validation"),
    [
        ("vits", "train.txt", 2, 22050, 1),
        ("vits2", "train.txt", 2, 22050, 1),
        ("styletts2", "train.txt", 3, 24000, 2),
        ("vits-fast", "short_character_anno.txt", 3, 22050, 0),
        ("bert-vits2", "esd.list", 4, 44100, 0),
        ("melotts", "metadata.list", 4, 44100, 0),
        ("gpt-sovits-s2", "train.list", 4, 24000, 0),
        ("fullsubnet", "clean.txt", 1, 16000, 0),
        ("so-vits-svc", "dataset_raw", None, 44100, 0),
        ("rvc", "dataset", None, 40000, 0),
    ],
)
def test_fix_turns_a_corpus_into_a_trainers_first_input(trainer, target, columns, rate, validation):
    source = corpus()
    originals = tree()
    repair = tts_datacheck.fix(source, trainer=trainer, batch_size=3 if trainer == "fullsubnet" else 2)
    assert (repair.target.name, faults(repair.after), repair.after.rows.height) == (target, [], 6)
    assert repair.after.rows["rate"].unique().to_list() == [rate]
    assert (repair.after.rows["split"] == "validation").sum() == validation
    assert columns is None or {line.count("|") + 1 for line in repair.target.read_text().splitlines()} == {columns}
    assert tree() == originals
    with pytest.raises(DatacheckError, match="no list to replace"):
        tts_datacheck.fix(source, trainer=trainer, apply=True)


def test_split_long_cuts_at_pauses_and_loses_no_sample():
    signal = np.concatenate(
        [
            part
            for seed in range(4)
            for part in (speech(9, seed) + 0.002 * np.sin(np.arange(9 * RATE)), np.zeros(RATE // 2))
        ]
    )
    write("songs/long.wav", signal)
    repair = tts_datacheck.fix("songs", split_long=True)
    pieces = [soundfile.read(path)[0] for path in repair.after.rows["audio"]]
    assert len(pieces) == 4
    assert all(not piece[-500:].any() for piece in pieces)
    assert np.array_equal(np.concatenate(pieces), soundfile.read("songs/long.wav")[0])


def test_split_long_leaves_short_transcribed_clips_alone():
    repair = tts_datacheck.fix(corpus(), split_long=True)
    assert repair.after.rows["audio"].to_list() == repair.before.rows["audio"].to_list()


@pytest.mark.parametrize(
    ("name", "lines", "speakers"),
    [
        ("METADATA.CSV", ['1,"Yes, 1.","Yes, one."', "2,No.,No.", "3,Go.,Go."], [None] * 3),
        ("metadata.csv", ["1,Yes, one.", "2,No.", "3,Go."], [None] * 3),
        ("voices.csv", ["file|text|speaker", "1.wav|Yes, one.|al", "2.wav|No.|bo", "3.wav|Go.|al"], ["al", "bo", "al"]),
    ],
    ids=["three columns with commas", "a comma in a transcript", "a header that names speakers"],
)
def test_a_tables_columns_are_told_from_its_transcripts(name, lines, speakers):
    for number in (1, 2, 3):
        write(f"{number}.wav", speech(1, number))
    Path(name).write_text("\n".join(lines))
    rows = tts_datacheck.scan(name).rows
    assert (rows["text"].to_list(), rows["speaker"].to_list()) == (["Yes, one.", "No.", "Go."], speakers)
