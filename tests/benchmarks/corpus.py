"""Makes the benchmark's data from the sample's speech."""

import json
import os
import shutil
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
import soxr

SAMPLE = Path(__file__).parents[2] / "sample_data"
RATE = 22050
CLIPS = 13_100
_CLEAN = (1, 2, 4, 5, 6, 8, 9, 11, 13, 15, 16, 18, 19, 21, 22)


def speech():
    return np.concatenate([soundfile.read(SAMPLE / "wavs" / f"clip{number:02d}.wav")[0] for number in _CLEAN])


def write_set(folder, name, rows, val="val"):
    """`rows` gives (path, text). Returns the config."""
    with (folder / f"{name}.txt").open("w", encoding="utf-8") as file:
        file.writelines(f"{path}|{text}\n" for path, text in rows)
    config = json.loads((SAMPLE / "config.json").read_text())
    del config["max_text_len"]
    config["train"]["batch_size"] = 64
    config["data"] |= {"training_files": f"{name}.txt", "validation_files": f"{val}.txt"}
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
    (folder / "large").mkdir()  # a scan reads the lists beside its own, to tell which clips are in none
    write_set(folder, "large/tenth", linked[:100_000])
    write_set(folder, "large/million", linked)


def write_recording(path, seconds):
    path.parent.mkdir(exist_ok=True)
    voice = speech()
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for _ in range(round(seconds * RATE / len(voice))):
            file.write(voice)


def make_loose_config(folder):
    entries = "".join(f'"note{index:05d}": [{index:5d}, 1.5,], // why\n' for index in range(7_000))
    (folder / "loose.json").write_text('{"notes": {' + entries + "}," + (folder / "val.json").read_text()[1:])


def make_sized(folder, rows, size):
    """For `size` 1: 500 clips, a recording of six minutes, a log of 20,000 lines, a script with ten faults."""
    write_set(folder, f"clips-{size}", rows[: 500 * size])
    write_recording(folder / f"recording-{size}.wav", 360 * size)
    steps = "".join(f"INFO:voice:Train Epoch: {step} [50%]\n" for step in range(20_000 * size))
    (folder / f"train-{size}.log").write_text(steps + (SAMPLE.parent / "tests/logs/vits2-empty-bucket.log").read_text())
    (folder / f"checkout-{size}").mkdir()
    calls = ["torch.stft(y, 1024)", *["torch.abs(y)"] * 99] * (10 * size)
    functions = "".join(f"def step{index}(y):\n    return {call}\n" for index, call in enumerate(calls))
    (folder / f"checkout-{size}/train.py").write_text(f"import torch\n{functions}")


def make_toy(folder, clips):
    """A checkout with a toy trainer, and clips that are short enough for it."""
    shutil.copytree(SAMPLE.parent / "tests/toy_trainers", folder)
    (folder / "wavs").mkdir()
    voice, rows = speech(), [(f"wavs/{index}.wav", "ðə fˈɛɹi lˈɛft.") for index in range(clips)]
    for index, (path, _) in enumerate(rows):
        soundfile.write(folder / path, voice[index * 97 :][: 2 * RATE], RATE)
    write_set(folder, "val", rows[:10])
    write_set(folder, "train", rows[10:])


def make_spoken(folder, clips):
    """Clips that Whisper understands, in a list, and joined as one recording with its script."""
    from sample_data.synthesise import SENTENCES
    from tests.voice import spoken

    folder.mkdir()
    random, texts = np.random.default_rng(0), list(islice(cycle(SENTENCES[3:19]), clips))
    takes = [np.pad(spoken(text) * random.uniform(0.5, 0.9), RATE // 4) for text in texts]
    for index, take in enumerate(takes):
        soundfile.write(folder / f"{index}.wav", take, RATE)
    (folder / "list.txt").write_text("".join(f"{index}.wav|{text}\n" for index, text in enumerate(texts)), "utf-8")
    soundfile.write(folder / "all.wav", np.concatenate(takes), RATE)
    (folder / "all.txt").write_text("\n".join(texts), "utf-8")


def make_rounds(folder):
    """The first 1,000 clips at another rate, with phonemes and with words, and a recording that gives as many."""
    rows = [line.split("|") for line in (folder / "small.txt").read_text("utf-8").splitlines()[:1000]]
    rows = [(path.replace("wavs/", "rounds/"), text) for path, text in rows]
    (folder / "rounds").mkdir(exist_ok=True)
    for path, _ in rows:
        clip = soundfile.read(folder / path.replace("rounds/", "wavs/"))[0]
        soundfile.write(folder / path, soxr.resample(clip, RATE, 24000), 24000)
    write_set(folder, "rounds", rows)
    spelt = (f"{path}|{('the ferry left at noon ' * 9)[: len(text)].strip()}.\n" for path, text in rows)
    (folder / "rounds-spelt.txt").write_text("".join(spelt))
    write_recording(folder / "rounds.wav", 4620)


def make_shards(folder, shards=4, clips=1000):
    """The same clips as files with their transcripts, in tar shards, and in Parquet."""
    import tarfile

    import tts_datacheck

    top = folder / "shards"
    rows = [line.split("|") for line in (folder / "full.txt").read_text(encoding="utf-8").splitlines()]
    for name in ("loose", "tar"):
        (top / name).mkdir(parents=True)
    for shard in range(shards):
        with tarfile.open(top / f"tar/{shard:06}.tar", "w") as archive:
            for number in range(shard * clips, (shard + 1) * clips):
                clip, text = (top / f"loose/{number}.{suffix}" for suffix in ("wav", "txt"))
                clip.write_bytes((folder / rows[number][0]).read_bytes())
                text.write_text(f"A sentence of the usual length, as the reader of this book said it in take {number}.")
                for path in (clip, text):
                    archive.add(path, path.name)
    tts_datacheck.fix(top / "loose", to="huggingface", out=top / "out").target.rename(top / "parquet")


def make_tenfold(folder):
    """131,000 clips, in a folder of their own for Lhotse."""
    (folder / "tenfold").mkdir()
    rows = [line.split("|") for line in (folder / "full.txt").read_text("utf-8").splitlines()]
    linked = [(f"tenfold/{index}.wav", *row) for index, row in zip(range(10 * CLIPS), cycle(rows))]
    for path, source, _ in linked:
        os.link(folder / source, folder / path)
    write_set(folder, "large/tenfold", ((path, text) for path, _, text in linked))


def make_forms(folder, clips):
    """The first clips as FLAC, as MP3, in stereo at 48 kHz, and with hum in every tenth."""
    rows = [line.split("|") for line in (folder / "full.txt").read_text("utf-8").splitlines()[:clips]]
    for form, suffix in (("flac", "flac"), ("mp3", "mp3"), ("stereo", "wav"), ("hum", "wav")):
        name = f"{form}-{clips}"
        (folder / name).mkdir()
        for index, (path, _) in enumerate(rows):
            clip, rate = soundfile.read(folder / path)[0], {"stereo": 48000, "hum": RATE}.get(form, 44100)
            clip = soxr.resample(clip, RATE, rate).clip(-1, 1)
            if form == "hum" and index % 10 == 0:
                clip += 0.01 * np.sin(2 * np.pi * 50 * np.outer(np.arange(len(clip)) / rate, (1, 2, 3))).sum(axis=1)
            soundfile.write(
                folder / f"{name}/{index}.{suffix}", np.c_[clip, clip / 2] if form == "stereo" else clip, rate
            )
        listed = [(f"{name}/{index}.{suffix}", text) for index, (_, text) in enumerate(rows)]
        write_set(folder, f"{name}-val", listed[-4:])
        write_set(folder, name, listed[:-4], f"{name}-val")


def make_experiment(folder, clips):
    """As RVC's preprocessing leaves it: for each clip of 3 s, three files of features."""
    case = json.loads((SAMPLE.parent / "tests/cases/rvc/healthy.json").read_text())
    random, voice, rows = np.random.default_rng(0), soxr.resample(speech(), RATE, 40_000), []
    for index in range(clips):
        arrays = {
            f"3_feature768/{index}.npy": random.standard_normal((149, 768), np.float32),
            f"2a_f0/{index}.wav.npy": np.full(301, 60),
            f"2b-f0nsf/{index}.wav.npy": np.full(301, 200.0),
        }
        clip, *features = paths = [folder / name for name in (f"0_gt_wavs/{index}.wav", *arrays)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(clip, voice[random.integers(len(voice) - 120_000) :][:120_000], 40_000, "FLOAT")
        for path, array in zip(features, arrays.values(), strict=True):
            np.save(path, array)
        rows.append("|".join(map(str, (*paths, "0\n"))))
    (folder / "filelist.txt").write_text("".join(rows))
    (folder / "config.json").write_text(json.dumps(case["files"][0]["json"]))


def make_all(folder):
    if not (folder / "complete").exists():
        rows = make_corpus(folder)
        make_million(folder, rows)
        write_recording(folder / "long" / "two-hours.wav", 7200)
        make_loose_config(folder)
        for size in (1, 10):
            make_sized(folder, rows, size)
            make_toy(folder / f"toy-{size}", 500 * size)
            make_spoken(folder / f"spoken-{size}", 32 * size)
        (folder / "complete").touch()
    if not (folder / "rounds.wav").exists():
        make_rounds(folder)
    if not (folder / "shards").exists():
        make_shards(folder)
    if not (folder / "tenfold").exists():
        make_tenfold(folder)
        for clips in (100, 1000):
            make_forms(folder, clips)
    for clips in (100, 1000):
        if not (folder / f"logs/rvc-{clips}").exists():
            make_experiment(folder / f"logs/rvc-{clips}", clips)
