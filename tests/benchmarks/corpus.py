"""Makes the benchmark's data from the sample's speech."""

import json
import os
from pathlib import Path

import numpy as np
import soundfile

SAMPLE = Path(__file__).parents[2] / "sample_data"
RATE = 22050
CLIPS = 13_100
_CLEAN = (1, 2, 4, 5, 6, 8, 9, 11, 13, 15, 16, 18, 19, 21, 22)


def speech():
    return np.concatenate([soundfile.read(SAMPLE / "wavs" / f"clip{number:02d}.wav")[0] for number in _CLEAN])


def write_set(folder, name, rows):
    """`rows` gives (path, text). Returns the config."""
    with (folder / f"{name}.txt").open("w", encoding="utf-8") as file:
        file.writelines(f"{path}|{text}\n" for path, text in rows)
    config = json.loads((SAMPLE / "config.json").read_text())
    del config["max_text_len"]
    config["train"]["batch_size"] = 64
    config["data"] |= {"training_files": f"{name}.txt", "validation_files": "val.txt"}
    (folder / f"{name}.json").write_text(json.dumps(config))


def make_corpus(folder):
    """Like LJSpeech: 1.1 to 10.1 s, 6.6 s on average, 24 hours. One clip in 200 has a fault of sound."""
    random, voice = np.random.default_rng(0), speech()
    phonemes = "".join(line.split("|")[1] for line in (SAMPLE / "train.txt").read_text("utf-8").splitlines()[:9])
    (folder / "wavs").mkdir(parents=True, exist_ok=True)
    rows = []
    for index, seconds in enumerate(1.1 + 9 * random.beta(2.2, 1.4, CLIPS)):
        start, first = random.integers(len(voice) - 11 * RATE), random.integers(len(phonemes) - 200)
        clip = voice[start : start + int(seconds * RATE)] * random.uniform(0.8, 1.2)
        clip += (0.02 if index % 400 == 200 else 0.0003) * random.standard_normal(len(clip))
        soundfile.write(folder / f"wavs/{index:05d}.wav", clip if index % 400 else (clip * 8).clip(-1, 1) / 3, RATE)
        rows.append((f"wavs/{index:05d}.wav", phonemes[first : first + int(seconds * 16)].strip()))
    write_set(folder, "val", rows[-100:])
    write_set(folder, "full", rows[:-100])
    write_set(folder, "small", rows[:1900])
    return rows


def make_million(folder, rows):
    """Hard links, so that every row is a file of its own at no cost in space."""
    linked = []
    for index in range(1_000_000):
        source, text = rows[index % len(rows)]
        if index % 10_000 == 0:
            (folder / f"links/{index // 10_000:03d}").mkdir(parents=True)
        linked.append((f"links/{index // 10_000:03d}/{index:07d}.wav", text))
        os.link(folder / source, folder / linked[-1][0])
    write_set(folder, "tenth", linked[:100_000])
    write_set(folder, "million", linked)


def make_long_file(folder):
    (folder / "long").mkdir()
    voice = speech()
    with soundfile.SoundFile(folder / "long" / "two-hours.wav", "w", RATE, 1) as file:
        for _ in range(7200 * RATE // len(voice) + 1):
            file.write(voice)


def make_all(folder):
    if not (folder / "complete").exists():
        make_million(folder, make_corpus(folder))
        make_long_file(folder)
        (folder / "complete").touch()
