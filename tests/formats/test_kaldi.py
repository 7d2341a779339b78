"""Kaldi's data folders as a plain corpus."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tts_datacheck
from tests.builders import RATE, faults, lines_of, speech, tree, write

SAID = {1: "The kettle is on.", 2: "We left at noon.", 3: "It rained all day.", 4: "Nobody rang."}
# As Lhotse's export_to_kaldi writes it for a file that is no WAV.
LHOTSE = f"ffmpeg -threads 1 -i wavs/{{n}}.wav -ar {RATE} -map_channel 0.0.0  -f wav -threads 1 pipe:1 |"


def folder(place="data/train", numbers=(1, 2, 3, 4), clip="wavs/{n}.wav", **lists):
    for n in numbers:
        write(f"wavs/{n}.wav", speech(2 + n / 4, n))
    usual = {
        "wav.scp": "".join(f"u{n} {clip.format(n=n)}\n" for n in numbers),
        "text": "".join(f"u{n}\t{SAID[n]}\n" for n in reversed(numbers)),
        "utt2spk": "".join(f"u{n} {'amy' if n % 2 else 'bob'}\n" for n in numbers),
    }
    Path(place).mkdir(parents=True, exist_ok=True)
    for name, content in (usual | lists).items():
        Path(place, name).write_bytes(content.encode())
    return place


def read(scan, *names):
    return scan.rows.with_columns(pl.col("audio").str.extract(r"(\w+)\.wav$")).select(names).rows()


@pytest.mark.parametrize("target", ["data", "data/train", "data/train/wav.scp", "data/train/text", "."])
def test_the_lists_are_joined_by_their_ids(target):
    folder(utt2lang="u1 en\nu2 en\nu3 en\nu4 en\n")
    scan = tts_datacheck.scan(target)
    assert (scan.trainer, faults(scan)) == ("generic", [])
    assert read(scan, "audio", "text", "speaker", "language")[:2] == [
        ("1", SAID[1], "amy", "en"),
        ("2", SAID[2], "bob", "en"),
    ]


def test_paths_count_from_the_recipe_wherever_the_scan_starts(monkeypatch):
    target = Path(folder()).absolute()
    write("elsewhere/wavs/1.wav", speech(1))
    monkeypatch.chdir("elsewhere")
    assert tts_datacheck.scan(target).rows["seconds"].to_list() == pytest.approx([2.25, 2.5, 2.75, 3], abs=0.01)


def test_folders_give_the_splits_and_a_copied_row_counts_once():
    folder(), folder("data/dev", (4,)), folder("data/train_sp", (1,))
    scan = tts_datacheck.scan("data")
    assert read(scan, "audio", "listed_split") == [("1", None), ("2", None), ("3", None), ("4", "validation")]
    assert "train_sp" in "".join(scan.not_checked)


def test_folders_whose_names_say_nothing_are_named():
    folder("data/amy"), folder("data/bob")
    with pytest.raises(tts_datacheck.DatacheckError, match=r"amy.*bob"):
        tts_datacheck.scan("data")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_list_is_read_as_it_was_meant(encoding):
    text = "".join(f"u{n} Il était déjà là, près du café.\r\n\r\n" for n in SAID)
    Path(folder(), "text").write_bytes(text.encode(encoding))
    assert set(tts_datacheck.scan("data").rows["text"]) == {"Il était déjà là, près du café."}


@pytest.mark.parametrize(
    "command",
    [
        "flac -c -d -s wavs/{n}.wav |",
        "/usr/bin/sox 'wavs/{n}.wav' -t wav - |",
        f"sox wavs/{{n}}.wav -r {RATE} -c 1 -b 16 -t wav -|",
        LHOTSE,
    ],
)
def test_a_plain_decoder_stands_for_its_file(command):
    scan = tts_datacheck.scan(folder(clip=command))
    assert (faults(scan), read(scan, "audio")) == ([], [("1",), ("2",), ("3",), ("4",)])


@pytest.mark.parametrize(
    "command",
    [
        "sox wavs/2.wav -t wav - speed 0.9 |",
        "sox wavs/2.wav -t wav -r 8000 - |",
        "sox -v 2 wavs/2.wav -t wav - |",
        "touch ran; cat wavs/2.wav |",
        "cat wavs/2.wav | sox - -t wav - reverb |",
        "cat $(touch ran) |",
        LHOTSE.format(n="stereo"),
        "dump/wav.ark:17",
    ],
)
def test_any_other_command_is_a_finding_and_is_never_run(command):
    write("wavs/stereo.wav", np.stack([speech(2), speech(2, 1)], axis=1))
    folder(**{"wav.scp": f"u1 wavs/1.wav\nu2 {command}\nu3 wavs/3.wav\nu4 wavs/4.wav\n"})
    before = tree()
    for to in (None, "f5-tts"):
        repair = tts_datacheck.fix("data/train", to=to, out=f"datacheck-out/{to}")
        assert faults(repair.before) == [("command-for-clip", "crash", [2])]
        assert (repair.after.rows.height, "command" in pl.read_csv(repair.set_aside)["reason"].item()) == (3, True)
    assert tree() == before


def test_segments_are_stretches_of_their_recordings():
    write("long.wav", speech(12))
    folder(**{"wav.scp": "rec long.wav\n"}, segments="u1 rec 0.5 3\nu2 rec 3 6.25\nu3 rec 8 -1\nu4 gone 0 1\n")
    scan = tts_datacheck.scan("data/train")
    assert read(scan, "start", "end")[:3] == [(0.5, 3), (3, 6.25), (8, 12)]
    assert lines_of(scan, "wrong-columns") == [4]
    first = json.loads(tts_datacheck.fix("data/train").target.read_text().splitlines()[0])
    assert (first["offset"], first["duration"], first["text"]) == (0.5, 2.5, SAID[1])
    cut = tts_datacheck.fix("data/train", to="f5-tts").after.rows
    assert cut["seconds"].to_list() == pytest.approx([2.5, 3.25, 4], abs=0.01)


def test_an_id_with_two_texts_is_held_back():
    folder(text="u1 One.\nu2 Two.\nu2 Second.\nu3 Three.\nu4 Four.\n")
    assert tts_datacheck.fix("data/train").after.rows["text"].to_list() == ["One.", "Three.", "Four."]


def test_a_speaker_for_each_row_is_no_speaker():
    assert not tts_datacheck.scan(folder(utt2spk="u1 u1\nu2 u2\nu3 u3\nu4 u4\n")).rows["speaker"].count()


def test_what_lhotse_writes_for_a_lacking_value_is_no_transcript():
    assert lines_of(tts_datacheck.scan(folder(text="u1 One.\nu2 None\nu3 Three.\nu4 Four.\n")), "empty-text") == [2]
