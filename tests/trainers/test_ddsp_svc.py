"""DDSP-SVC, beyond its recorded cases."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml

import tts_datacheck
from tests.builders import build_case, faults, speech, tree, write
from tests.variations import Variation, put, substitute
from tts_datacheck.trainers.ddsp_svc.shifts import read_shifts, write_shifts

CONFIG, TABLE = "configs/reflow.yaml", "pitch_aug_dict.npy"
KINDS = ("f0", "volume", "aug_vol", "mel", "aug_mel", "units")


def clip(seconds, name="train/audio/take02.wav"):
    put(f"data/{name}", audio={"rate": 44100, "samples": round(44100 * seconds)})


def remove(*paths):
    for path in (Path("data", path) for path in paths):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def table(change, split="train"):
    path = f"data/{split}/{TABLE}"
    np.save(path, change(read_shifts(Path(path))))


def into_folders(*folders, separator="/"):
    """Each clip into the next of these, for two speakers."""
    substitute(CONFIG, "n_spk: 1", "n_spk: 2")
    for split in ("train", "val"):
        names = dict(
            zip(sorted(path.name for path in Path("data", split, "audio").iterdir()), folders * 5, strict=False)
        )
        for name, folder in names.items():
            for kind, suffix in (("audio", ""), *((kind, ".npy") for kind in KINDS)):
                Path("data", split, kind, folder).mkdir(parents=True, exist_ok=True)
                Path("data", split, kind, name + suffix).rename(Path("data", split, kind, folder, name + suffix))
        table(lambda old, names=names: {f"{names[name]}{separator}{name}": old[name] for name in names}, split)


def without_mels():
    substitute(CONFIG, "RectifiedFlow", "CombSubSuperFast")
    remove(*(f"{split}/{name}" for split in ("train", "val") for name in ("mel", "aug_mel", "aug_vol", TABLE)))


def features_of(seconds):
    clip(seconds)
    for kind, width in zip(KINDS, ((), (), (), (128,), (128,), (768,)), strict=True):
        frames = round(44100 * seconds) // 512 + ("mel" not in kind)
        put(f"data/train/{kind}/take02.wav.npy", npy={"shape": [frames, *width]})


def on_branch_6_1(change):
    substitute(CONFIG, "  n_spk", "  n_aux_layers: 3\n  n_spk")
    change()


def other_endings():
    for path in list(Path("data/train/audio").iterdir()):
        path.rename(path.with_suffix(".flac"))


def another_vocoder():
    put("pretrain/nsf_hifigan/config.json", json={"sampling_rate": 48000, "hop_size": 512})


LINUX = {"platform": "linux"}
VARIATIONS = {
    "exactly 2.1 s": Variation(lambda: features_of(2.1), []),
    "exactly 2 s": Variation(lambda: features_of(2), [("too-short", "drop", [2])]),
    "exactly 2 s on 6.1": Variation(lambda: on_branch_6_1(lambda: features_of(2)), []),
    "longer audio on 6.1": Variation(lambda: on_branch_6_1(lambda: clip(6)), [("stale-feature", "damage", [2])]),
    "shorter audio": Variation(lambda: clip(2.3), [("stale-feature", "damage", [2])]),
    "longer audio in validation": Variation(
        lambda: clip(5, "val/audio/check01.wav"), [("stale-feature", "RuntimeError", [1])]
    ),
    "a model without mels": Variation(without_mels, []),
    "no units": Variation(
        lambda: remove("train/units/take02.wav.npy"), [("missing-feature", "FileNotFoundError", [2])]
    ),
    "NaN units": Variation(
        lambda: put("data/train/units/take02.wav.npy", npy={"shape": [259, 768], "nan": True}),
        [("bad-feature-values", "ValueError", [2])],
    ),
    "one narrow file": Variation(
        lambda: put("data/train/units/take02.wav.npy", npy={"shape": [259, 256]}),
        [("wrong-feature-shape", "RuntimeError", [2])],
    ),
    "no table": Variation(lambda: remove(f"train/{TABLE}"), [("missing-step", "FileNotFoundError", [])], False),
    "no table in validation": Variation(lambda: remove(f"val/{TABLE}"), [("missing-step", "FileNotFoundError", [])]),
    "no validation folder": Variation(
        lambda: remove("val"),
        [("missing-step", "FileNotFoundError", []), ("empty-validation", "ZeroDivisionError", [])],
    ),
    "a clip that the table lacks": Variation(
        lambda: table(lambda old: {name: old[name] for name in old if name != "take02.wav"}),
        [("missing-feature", "KeyError", [2])],
    ),
    "two speakers": Variation(lambda: into_folders("1", "2_ben"), [], options=LINUX),
    "a table from Windows": Variation(
        lambda: into_folders("1", "2", separator="\\"), [("bad-table", "KeyError", [1, 2, 3, 4, 5])], options=LINUX
    ),
    "a folder in a speaker's folder": Variation(
        lambda: into_folders("1_a/takes", "2/takes"), [("speaker-folder", "ValueError", [4, 5])], options=LINUX
    ),
    "two speakers and no folders": Variation(
        lambda: substitute(CONFIG, "n_spk: 1", "n_spk: 2"),
        [("speaker-folder", "ValueError", [1, 2, 3, 4, 5]), ("speaker-folder", "ValueError", [1])],
    ),
    "a clip with another ending": Variation(
        lambda: clip(3, "train/audio/new.WAV"), [("missing-feature", "drop", [])], False
    ),
    "the source beside its copy": Variation(lambda: clip(3, "train/audio/take01.flac"), []),
    "only other endings": Variation(
        other_endings, [("missing-feature", "drop", []), ("nothing-to-train", "ValueError", [])], False
    ),
    "never preprocessed": Variation(
        lambda: remove(*(f"{split}/{name}" for split in ("train", "val") for name in (*KINDS, TABLE))),
        [("missing-step", "FileNotFoundError", [])],
    ),
    "a model file of another name": Variation(
        lambda: put("exp/reflow-test/base.pt", text=""), [("missing-step", "FileNotFoundError", [])], False
    ),
    "another vocoder": Variation(another_vocoder, [("inconsistent-keys", "FileNotFoundError", [5])], False),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_is_predicted_repaired_and_undone(name):
    VARIATIONS[name].check("ddsp-svc")


@pytest.mark.parametrize("target", ["data", "data/train", "data/train/audio", "."])
def test_a_healthy_set_is_recognised_and_left_as_it_is(target):
    build_case("ddsp-svc/healthy")
    originals = tree()
    assert tts_datacheck.scan(target).trainer == "ddsp-svc"
    repair = tts_datacheck.fix(target, CONFIG, apply=True)
    assert (repair.before.certain, repair.changes, tree()) == (True, (), originals)
    assert repair.train_command == ("python", "train_reflow.py", "-c", CONFIG)


def test_a_clip_that_moves_takes_its_features_and_its_shift_along():
    build_case("ddsp-svc/empty-validation")
    table(lambda old: {name: number / 2 for number, name in enumerate(old, 1)})
    before = np.load(f"data/train/{TABLE}", allow_pickle=True).item()
    repair = tts_datacheck.fix(config=CONFIG)
    tables = [np.load(repair.target / split / TABLE, allow_pickle=True).item() for split in ("train", "val")]
    assert (tables[0] | tables[1], len(tables[1])) == (before, 1)
    assert len(list(repair.target.glob("val/*/*"))) == 1 + len(KINDS)


def test_the_table_reads_back_and_a_file_that_is_none_is_refused():
    Path("table.npy").write_bytes(write_shifts({"1/あ.wav": -1.5}))
    assert read_shifts(Path("table.npy")) == {"1/あ.wav": -1.5}
    np.save("table.npy", np.zeros(3))
    assert read_shifts(Path("table.npy")) is None


def test_clips_of_two_seconds_are_caught_before_preprocessing_and_get_a_shorter_crop():
    build_case("ddsp-svc/all-clips-two-seconds", "case")
    shutil.copytree("case/data/train/audio", "data/train/audio")
    assert ("too-short", "RecursionError", [1, 2, 3, 4]) in faults(tts_datacheck.scan("data/train/audio"))
    repair = tts_datacheck.fix("data", f"case/{CONFIG}")
    assert (repair.after.verdict, yaml.safe_load(repair.config.read_text())["data"]["duration"]) == ("ok", 1.9)
    assert repair.train_steps == (("python", "preprocess.py", "-c", repair.train_command[-1]),)


def test_a_corpus_becomes_numbered_folders_and_the_checkouts_config_gets_room_for_them():
    build_case("ddsp-svc/healthy")
    for seed, name in enumerate(("anna/a.wav", "anna/b.flac", "ben/a.wav", "ben/b.wav")):
        write(f"voice/{name}", speech(3, seed), format=name[-4:].strip("."))
    repair = tts_datacheck.fix("voice", to="ddsp-svc")
    clips = sorted(path.parent.name for path in repair.target.glob("*/audio/*/*.wav"))
    assert (repair.after.verdict, clips) == ("ok", ["1_anna", "1_anna", "2_ben", "2_ben"])
    assert yaml.safe_load(repair.config.read_text())["model"]["n_spk"] == 2


def test_a_corpus_with_transcripts_in_folders_of_the_same_names_is_not_taken_for_it():
    write("data/train/audio/a.wav", speech(3))
    put("data/train/audio/a.txt", text="One.")
    assert tts_datacheck.scan("data/train/audio").trainer == "generic"


def test_the_release_has_no_reflow_and_a_corpus_gets_its_own_config_and_script():
    build_case("ddsp-svc/healthy")
    for name in ("ddsp/vocoder.py", "train.py", "train_diff.py"):
        put(name, text="")
    assert faults(tts_datacheck.scan(config=CONFIG)) == [("wrong-value", "ValueError", [19])]
    substitute(CONFIG, "RectifiedFlow", "DiffusionFast")
    Path(CONFIG).rename("configs/diffusion-fast.yaml")
    for seed in range(3):
        write(f"voice/{seed}.wav", speech(3, seed))
    repair = tts_datacheck.fix("voice", to="ddsp-svc")
    assert (repair.after.version.name, repair.after.verdict) == ("5.0", "ok")
    assert repair.train_command == ("python", "train_diff.py", "-c", "datacheck-out/config.yaml")


@pytest.mark.parametrize("has_a_run", [False, True])
def test_the_checkpoint_is_copied_to_where_the_trainer_loads_it_and_replaces_no_run(has_a_run):
    build_case("ddsp-svc/healthy")
    put("base.pt", text="base")
    earlier = Path(yaml.safe_load(Path(CONFIG).read_text())["env"]["expdir"], "model_0.pt")
    if has_a_run:
        put(earlier.as_posix(), text="mine")
    repair = tts_datacheck.fix(config=CONFIG, checkpoint="base.pt")
    subprocess.run([sys.executable, *repair.train_steps[-1][1:]], check=True)
    loaded = Path(yaml.safe_load(repair.config.read_text())["env"]["expdir"], "model_0.pt")
    assert (loaded.read_text(), earlier.read_text()) == ("base", "mine" if has_a_run else "base")


def test_a_pack_without_a_config_puts_its_clips_where_the_stock_config_looks():
    for seed in range(3):
        write(f"voice/{seed}.wav", speech(3, seed))
    tts_datacheck.fix("voice", to="ddsp-svc", pack="set.zip")
    with zipfile.ZipFile("set.zip") as archive:
        archive.extractall("checkout/set")
    for script in ("preprocess.py", "train_diff.py"):
        put(f"checkout/{script}", text="")
    subprocess.run([sys.executable, "checkout/set/start.py"], check=True)
    assert len(list(Path("checkout/data").glob("*/audio/**/*.wav"))) == 3
