"""Small datasets for tests."""

import io
import json
import os
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tts_datacheck
from tests.cases.build import build
from tts_datacheck.api.run import run_scan
from tts_datacheck.core.options import ScanOptions, parse_settings

TESTS = Path(__file__).parent
SAMPLE = TESTS.parent / "sample_data"
RATE = 22050
RECORDS = ("cache", "project.json", ".written", ".project.lock", ".lock", ".datacheck-output")  # in --out
CASES = sorted(path.relative_to(TESTS / "cases").as_posix()[:-5] for path in TESTS.glob("cases/*/*.json"))


def read_case(name):
    return json.loads((TESTS / "cases" / f"{name}.json").read_text(encoding="utf-8"))


def skip_if_a_space_stops(trainer, folder="."):
    if trainer == "cosyvoice" and " " in os.path.abspath(folder):
        pytest.skip("CosyVoice cuts a path at its first space, so nothing in this folder trains")


def build_case(name, folder="."):
    if os.name == "nt" and name == "coqui-vits/stale-phoneme-cache":
        pytest.skip("the cache's names hold Linux's slashes, so Coqui would not find it on Windows")
    skip_if_a_space_stops(name.partition("/")[0], folder)
    case = read_case(name)
    build(case, Path(folder))
    return case


def keywords(case):
    """A case's flags, as the Python functions take them."""
    pairs = list(zip(case.get("args", [])[::2], case.get("args", [])[1::2], strict=True))
    named = {flag[2:].replace("-", "_"): int(value) if value.isdigit() else value for flag, value in pairs}
    named.pop("set", None)
    return {
        **named,
        "gpus": case["gpus"],
        "settings": parse_settings(value for flag, value in pairs if flag == "--set"),
    }


@cache
def _voice():
    return np.concatenate(
        [soundfile.read(SAMPLE / "wavs" / f"clip{number:02d}.wav")[0] for number in (1, 2, 4, 5, 6, 8)]
    )


def speech(seconds=1.0, seed=0):
    """A stretch of the sample's speech, another for each seed. It fades in and out, or it would count as cut off."""
    voice, count = _voice(), int(seconds * RATE)
    stretch = voice.take(np.arange(count) + seed * 7919 % len(voice), mode="wrap")
    fade = (np.arange(RATE // 50) / (RATE / 50)) ** 2
    head, tail = fade[: (count + 1) // 2], fade[: count // 2]
    stretch[: len(head)] *= head
    stretch[::-1][: len(tail)] *= tail
    return stretch


def write(path, signal, rate=RATE, subtype="PCM_16", **keywords):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, signal, rate, subtype, **{"format": "WAV", **keywords})


def tree(folder=".", skip=("datacheck-out", "datacheck-backups")):
    """Every file's bytes."""
    paths = (
        path
        for path in Path(folder).rglob("*")
        if path.is_file() and not set(path.relative_to(folder).parts) & set(skip)
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def faults(scan):
    """(rule, exception or effect, lines) for all but advice."""
    return [
        (item.rule, item.raises or item.effect, list(item.lines)) for item in scan.findings if item.effect != "advice"
    ]


def lines_of(scan, rule, split="train"):
    return sorted(line for item in scan.findings if item.rule == rule and item.split == split for line in item.lines)


def edit_json(path, **changes):
    """`data__hop_length=512` sets data.hop_length, and `...` removes a key."""
    document = json.loads(Path(path).read_text(encoding="utf-8"))
    for key, value in changes.items():
        *sections, name = key.split("__")
        section = document[sections[0]] if sections else document
        section.pop(name) if value is ... else section.update({name: value})
    Path(path).write_text(json.dumps(document, indent=2), encoding="utf-8")


@lru_cache(maxsize=256)
def _vits_clip(number):
    buffer = io.BytesIO()
    soundfile.write(buffer, speech(1 + number % 20 / 20, number), RATE, "PCM_16", format="WAV")
    return buffer.getvalue()


class VitsSet:
    """A healthy VITS2 set of eight training rows and two validation rows."""

    def __init__(self, root, rows=8):
        self.root = Path(root)
        self.rows = [f"wavs/{number}.wav|this is clip {'abcdefgh'[number % 8]}." for number in range(1, rows + 1)]
        (self.root / "wavs").mkdir(parents=True, exist_ok=True)
        for number in range(1, rows + 3):
            (self.root / f"wavs/{number}.wav").write_bytes(_vits_clip(number))
        self.write(self.rows)
        self.write([f"wavs/{rows + 1}.wav|one to check.", f"wavs/{rows + 2}.wav|two to check."], "val.txt")
        (self.root / "config.json").write_bytes((SAMPLE / "config.json").read_bytes())
        self.configure(max_text_len=..., data__text_cleaners=["basic_cleaners"])

    def write(self, rows, name="train.txt"):
        (self.root / name).write_bytes("".join(f"{row}\n" for row in rows).encode())

    def set_row(self, line, row):
        self.rows[line - 1] = row
        self.write(self.rows)

    def with_speakers(self, speakers, **changes):
        self.write([row.replace("|", f"|{speaker}|") for row, speaker in zip(self.rows, speakers, strict=True)])
        self.write([f"wavs/9.wav|{speakers[0]}|one to check."], "val.txt")
        self.configure(**{"data__n_speakers": 2, "model__gin_channels": 256, **changes})

    def configure(self, **changes):
        edit_json(self.root / "config.json", **changes)

    def as_vits(self):
        model = json.loads((self.root / "config.json").read_text())["model"]
        self.configure(
            model={
                key: value
                for key, value in model.items()
                if key == "use_spectral_norm" or not key.startswith(("use_", "transformer", "duration"))
            }
        )

    def scan(self, **options):
        return tts_datacheck.scan(self.root / "train.txt", self.root / "config.json", **options)

    def fix(self, **options):
        return tts_datacheck.fix(
            self.root / "train.txt", self.root / "config.json", **{"out": self.root / "datacheck-out", **options}
        )


def scan_with_values(target=None, config=None, **options):
    """As the commands scan: the messages keep their values, which `explain` compares."""
    return run_scan(ScanOptions.of({"target": target, "config": config, **options}))
