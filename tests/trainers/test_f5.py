"""F5-TTS, beyond its recorded cases."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import soundfile

import tts_datacheck
from tests.builders import faults, speech, write
from tts_datacheck import DatacheckError

WORDS = "the cat sat"
PROJECT = Path("data/mine_pinyin")
PREPARE = "src/f5_tts/train/datasets/prepare_csv_wavs.py"
LETTERS = " \n" + "".join(f"{letter}\n" for letter in "abcdefghijklmnopqrstuvwxyz")


def clips(folder=Path()):
    paths = [(folder / f"wavs/{number}.wav").absolute() for number in range(1, 9)]
    for number, path in enumerate(paths):
        write(path, speech(1.5 + number / 10, number))
    return [path.as_posix() for path in paths]


def save(lines, path="metadata.csv"):
    Path(path).write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def listed(changed=(), name="metadata.csv"):
    """`{}` in a changed line stands for its clip."""
    rows = dict(enumerate(clips(), 2))
    return save(["audio_file|text", *(dict(changed).get(n, "{}|" + WORDS).format(p) for n, p in rows.items())], name)


def prepare(paths, folder=PROJECT, tokens=WORDS, vocabulary=LETTERS):
    folder.mkdir(parents=True, exist_ok=True)
    seconds = [soundfile.info(path).duration for path in paths]
    rows = pl.DataFrame({"audio_path": paths, "text": [list(tokens)] * len(paths), "duration": seconds})
    rows.write_ipc_stream(folder / "raw.arrow")
    (folder / "duration.json").write_text(json.dumps({"duration": seconds}))
    (folder / "vocab.txt").write_bytes(vocabulary.encode())


def scan(target="metadata.csv", gpus=None, **settings):
    return tts_datacheck.scan(target, trainer="f5-tts", settings={"epochs": 100, **settings}, gpus=gpus)


def fix(target="metadata.csv", gpus=None, **settings):
    return tts_datacheck.fix(target, trainer="f5-tts", settings=settings, gpus=gpus)


@pytest.mark.parametrize(
    ("changed", "found"),
    [
        ({4: " {} | the cat sat "}, []),
        ({4: ""}, []),
        ({4: "{}"}, [("wrong-columns", "drop", [4])]),
        ({4: "{}|the cat|sat down"}, [("wrong-columns", "damage", [4])]),
        ({4: "wavs/3.wav|the cat"}, [("path-form", "ValueError", [4])]),
        ({4: "{}|"}, [("empty-text", "damage", [4])]),
        ({4: "{}|你好; “hi”"}, []),
        ({4: '{}|"the cat', 5: '{}|sat"'}, [("open-quote", "damage", [4]), ("open-quote", "drop", [5])]),
        (dict.fromkeys(range(2, 10), "{}|the cat sat down.|ann"), []),
        (dict.fromkeys(range(2, 10), "{}|ann|the cat sat down."), [("wrong-columns", "damage", list(range(2, 10)))]),
    ],
)
def test_a_line_of_the_list(changed, found):
    listed(changed)
    # An open quote takes in the next line's path, whose letters are the machine's.
    seen = [fault for fault in faults(scan()) if fault[0] != "unknown-symbol" or str(Path.cwd()).isascii()]
    assert sorted(seen, key=lambda fault: fault[2]) == found
    assert fix().after.verdict == "ok"


def test_the_list_has_to_be_a_csv_with_rows():
    assert faults(scan(listed(name="list.txt"))) == [("wrong-header", "ValueError", [])]
    assert fix("list.txt").after.verdict == "ok"
    assert faults(scan(save(["audio_file|text"]))) == [("nothing-to-train", "RuntimeError", [])]


def test_its_header_over_absolute_paths_is_recognised():
    assert tts_datacheck.scan(listed()).trainer == "f5-tts"


def test_batches_of_rows():
    listed({9: "{}|"})
    found = scan(batch_size_type="sample", batch_size_per_gpu=3)
    assert (found.training.steps_per_epoch, faults(found)) == (3, [("empty-text", "RuntimeError", [9])])


def test_fewer_batches_than_gpus():
    listed()
    assert faults(scan(gpus=2)) == [("inconsistent-keys", "ZeroDivisionError", [])]
    assert fix(gpus=2).after.training.steps_per_epoch == 1
    assert "lost-tail" in {finding.rule for finding in scan(gpus=2, max_samples=3).findings}


def test_no_usable_clip_is_a_loop_and_no_exception():
    listed()
    for number in range(1, 9):
        write(f"wavs/{number}.wav", speech(1, number)[8000:12000])
    assert ("nothing-to-train", "crash", []) in faults(scan())


def test_a_repair_ends_with_the_preparation_and_a_warm_up_that_fits():
    repair = fix(listed())
    name = repair.train_command[4]
    assert repair.train_steps == (("python", PREPARE, repair.target.as_posix(), f"data/{name}_pinyin"),)
    assert repair.train_command[3:] == (
        "--dataset_name",
        name,
        "--tokenizer",
        "pinyin",
        "--finetune",
        "--num_warmup_updates",
        "10",
    )


@pytest.mark.parametrize(
    ("vocabulary", "raises"),
    [
        (f"\ufeff{LETTERS}", "KeyError"),
        (f"!\n{LETTERS}", "AssertionError"),
        (" \n" + "a\n" * 30 + LETTERS[2:], "IndexError"),
    ],
)
def test_a_vocabulary_of_ones_own(vocabulary, raises):
    prepare(clips(), vocabulary=vocabulary)
    assert [fault[:2] for fault in faults(scan(PROJECT))] == [("broken-vocabulary", raises)]


def test_a_custom_vocabulary_loses_its_last_character_without_a_line_end():
    listed({4: "{}|zebra"})
    Path("vocab.txt").write_bytes(LETTERS.rstrip().encode())
    assert faults(scan(tokenizer="custom", tokenizer_path="vocab.txt")) == [("unknown-symbol", "damage", [4])]


def test_the_published_model_needs_a_vocabulary_of_its_size():
    prepare(clips())
    assert faults(scan(PROJECT, finetune=True)) == [("inconsistent-keys", "RuntimeError", [])]


def test_a_prepared_set_is_checked_and_repaired_under_a_new_name_with_its_vocabulary():
    paths = clips()
    prepare(paths)
    assert (tts_datacheck.scan(PROJECT).trainer, faults(scan(PROJECT))) == ("f5-tts", [])
    Path(paths[1]).unlink()
    write(paths[2], speech(4))
    assert faults(scan(PROJECT)) == [("missing-audio", "LibsndfileError", [2]), ("stale-cache-folder", "damage", [3])]
    repair = fix(PROJECT)
    assert (repair.after.verdict, repair.after.training.rows) == ("ok", 7)
    assert (repair.settings["dataset_name"], repair.settings["tokenizer"]) == ("mine-2", "custom")
    assert repair.train_steps[0][-1] == "data/mine-2_custom"
    with pytest.raises(DatacheckError, match="--apply has no list"):
        tts_datacheck.fix(PROJECT, apply=True)


def test_a_prepared_set_with_damaged_files():
    prepare(clips())
    (PROJECT / "duration.json").write_text('{"duration": [1.5]}')
    assert faults(scan(PROJECT)) == [("bad-table", "IndexError", [])]
    (PROJECT / "raw.arrow").write_bytes((PROJECT / "raw.arrow").read_bytes()[:300])
    with pytest.raises(DatacheckError, match=r"raw\.arrow is damaged"):
        scan(PROJECT)


def test_pinyin_is_never_written_back_as_letters():
    prepare(clips(), tokens=[" ", "ni3", " ", "hao3"], vocabulary=" \nni3\nhao3\n")
    assert faults(scan(PROJECT)) == []
    with pytest.raises(DatacheckError, match="holds pinyin"):
        tts_datacheck.fix(PROJECT)
    assert not list(Path().rglob("metadata.csv"))


def test_an_edit_of_the_list_does_not_reach_an_earlier_preparation():
    listed()
    prepare(clips())
    assert faults(scan(dataset_name="mine")) == []
    listed({4: "{}|the dog sat"})
    assert faults(scan(dataset_name="mine")) == [("stale-cache-folder", "damage", [4])]
    repair = fix(dataset_name="mine")
    assert (repair.after.verdict, repair.rows_set_aside, repair.settings["dataset_name"]) == ("ok", 0, "mine-2")


def test_the_list_of_the_gradio_page():
    paths = clips(PROJECT)
    write(paths[6], speech(0.9))
    lines = [f"\ufeff1|{WORDS}", f"2.wav|{WORDS}", f"wavs/3.wav|{WORDS}", f"4|{WORDS}|{WORDS}"]
    save([*lines, f"{paths[4][:-4]}|{WORDS}", "6|no", f"7|{WORDS}", f"{paths[7]}|{WORDS}"], PROJECT / "metadata.csv")
    assert sorted(faults(tts_datacheck.scan(PROJECT)), key=lambda fault: fault[2]) == [
        ("path-form", "drop", [3]),
        ("wrong-columns", "drop", [4]),
        ("path-form", "TypeError", [5]),
        ("empty-text", "drop", [6]),
        ("too-short", "drop", [7]),
    ]
    repair = tts_datacheck.fix(PROJECT, apply=True)
    assert (repair.after.verdict, repair.after.training.rows, "Press Prepare" in "".join(repair.todo)) == (
        "ok",
        6,
        True,
    )


def test_an_ljspeech_list_on_the_page_finds_no_audio():
    clips(PROJECT)
    save((f"{number}|{WORDS} down.|{WORDS} down." for number in range(1, 9)), PROJECT / "metadata.csv")
    repair = tts_datacheck.fix(PROJECT, apply=True)
    assert (repair.before.verdict, repair.after.verdict, repair.after.training.rows) == ("crash", "ok", 8)


def test_the_yaml_of_train_py():
    config = {
        "datasets": {"name": "mine", "batch_size_per_gpu": 8, "batch_size_type": "frame", "max_samples": 64},
        "optim": {"epochs": 11, "num_warmup_updates": 1, "grad_accumulation_steps": 1},
        "model": {"tokenizer": "pinyin", "mel_spec": {"target_sample_rate": 24000, "hop_length": 256}},
    }
    Path("mine.yaml").write_text(json.dumps(config))
    repair = tts_datacheck.fix(listed(), "mine.yaml")
    assert (repair.before.trainer, repair.before.verdict, repair.after.verdict) == ("f5-tts", "crash", "ok")
    assert repair.train_command[-3:] == (repair.config.parent.as_posix(), "--config-name", "config.yaml")
    started = tts_datacheck.fix(listed(), "mine.yaml", checkpoint=save([], "base.pt"))
    assert "++ckpts.save_dir=ckpts/mine" in started.train_command
    subprocess.run([sys.executable, *started.train_steps[-1][1:]], check=True)
    assert Path("ckpts/mine/pretrained_base.pt").is_file()


def test_an_earlier_release_prepares_a_folder_that_has_wavs():
    Path(PREPARE).parent.mkdir(parents=True)
    Path("pyproject.toml").write_text('[project]\nname = "f5-tts"\nversion = "1.1.15"\n')
    clips()
    save(["audio_file|text", *(f"wavs/{number}.wav|{WORDS}" for number in range(1, 9))])
    repair = fix()
    assert (faults(repair.before), repair.after.verdict, repair.train_steps[0][2]) == ([], "ok", "datacheck-out")
    assert Path("datacheck-out/wavs").is_dir()
    assert faults(scan(listed(name="other.csv"))) == [("wrong-header", "AssertionError", [])]


def test_the_checkpoint_goes_before_a_setting():
    settings = {"pretrain": "other.pt", "finetune": False}
    repair = tts_datacheck.fix(listed(), trainer="f5-tts", settings=settings, checkpoint=save([], "base.pt"))
    command = repair.train_command
    assert ("--finetune" in command, Path(command[command.index("--pretrain") + 1]).name) == (True, "base.pt")
