"""Coqui's VITS and XTTS, beyond their recorded cases."""

import ast
import base64
import json
import os
import runpy
import string
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import tts_datacheck
from tests.builders import build_case, edit_json, faults, keywords, lines_of, speech, write
from tts_datacheck import DatacheckError
from tts_datacheck.trainers.coqui import characters
from tts_datacheck.trainers.shared.texts import stock_symbols

HEADER = "audio_file|text|speaker_name"
WORDS = "the cat sat."


def clips(count=12, seconds=1.0):
    for number in range(1, count + 1):
        write(f"wavs/{number}.wav", speech(seconds + number / 50, number))


def save(lines, name="metadata.csv"):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def ljspeech(changed=(), count=12):
    """The seeded split holds out line 7 of 12."""
    clips(count)
    return save(({number: f"{number}|{WORDS}|{WORDS}" for number in range(1, count + 1)} | dict(changed)).values())


def headed(changed=(), count=12):
    clips(count)
    rows = {1: HEADER} | {number + 1: f"wavs/{number}.wav|{WORDS}|ann" for number in range(1, count + 1)}
    return save((rows | dict(changed)).values())


def vits(target="metadata.csv", run=tts_datacheck.scan, apply=None, **settings):
    settings = {"batch_size": 4, "eval_split_size": 0.1} | {key.replace("__", "."): v for key, v in settings.items()}
    return run(target, trainer="coqui-vits", settings=settings, **({"apply": True} if apply else {}))


def xtts(run=tts_datacheck.scan, **settings):
    case = keywords(build_case("coqui-xtts/healthy", "case"))["settings"]
    usual = {key: case[key] for key in case if "meta_file" not in key} | {"eval_split_size": 0.1}
    usual["model_args.tokenizer_file"] = "case/vocab.json"
    settings = usual | {key.replace("__", "."): value for key, value in settings.items()}
    return run("metadata.csv", trainer="xtts", settings=settings)


def held_out(scan):
    return scan.rows.filter(fate="unused")["line"].to_list()


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("", ("blank-line", "IndexError", [3])),
        (f"3|{WORDS}", ("too-few-columns", "IndexError", [3])),
        (f"3.wav|{WORDS}|{WORDS}", ("path-form", "drop", [3])),
        (f"wavs/3.wav|{WORDS}|{WORDS}", ("path-form", "drop", [3])),
        (f"3|{WORDS}|", ("wrong-columns", "damage", [3])),
        ("3||", ("empty-text", "damage", [3])),
    ],
)
def test_a_line_under_the_ljspeech_formatter(line, fault):
    ljspeech({3: line})
    assert faults(vits()) == [fault]
    assert vits(run=tts_datacheck.fix).after.verdict == "ok"


@pytest.mark.parametrize(
    ("changed", "found"),
    [
        ({1: "file|sentence|speaker"}, [("wrong-header", "AssertionError", [1])]),
        ({1: f"wavs/1.wav|{WORDS}|ann"}, [("wrong-header", "AssertionError", [1])]),
        ({4: ""}, []),
        ({4: f"wavs/3.wav|{WORDS}"}, []),
        ({4: f'wavs/3.wav|"{WORDS}," she said|ann'}, []),
        ({4: "wavs/3.wav|the cat|sat down|ann"}, [("wrong-columns", "damage", [4])]),
        ({4: "wavs/3.wav"}, [("wrong-columns", "TypeError", [4])]),
        ({4: "wavs/3.wav||ann"}, [("empty-text", "drop", [4])]),
        (
            {4: 'wavs/3.wav|"the cat|ann', 5: 'wavs/4.wav|sat"|ann'},
            [("open-quote", "damage", [4]), ("open-quote", "drop", [5])],
        ),
    ],
)
def test_a_line_under_the_coqui_formatter(changed, found):
    headed(changed)
    settings = {"datasets__0__formatter": "coqui", "text_cleaner": "english_cleaners", "eval_split_size": 3}
    assert [fault for fault in faults(vits(**settings)) if fault[0] != "unknown-symbol"] == found
    repair = vits(run=tts_datacheck.fix, **settings)
    assert (repair.after.verdict, repair.target.read_text().splitlines()[0]) == ("ok", HEADER)


def test_columns_are_found_by_name_and_all_are_kept():
    clips()
    save(["text|emotion_name|audio_file", *(f"{WORDS}|mood{n}|wavs/{n}.wav" for n in range(1, 13))])
    repair = vits(run=tts_datacheck.fix)
    header, first, *_ = repair.target.read_text().splitlines()
    assert (faults(repair.before), header, first[-6:]) == ([], "audio_file|text|emotion_name", "|mood1")


def test_an_evaluation_list_with_only_a_header_is_filled():
    headed()
    settings = {"datasets__0__meta_file_val": save([HEADER], "eval.csv")}
    assert "IndexError" in {fault[1] for fault in faults(vits(**settings))}
    repair = vits(run=tts_datacheck.fix, **settings)
    assert (repair.after.verdict, repair.after.training.rows) == ("ok", 11)


def test_the_seeded_split_names_its_rows():
    assert held_out(vits(ljspeech(count=20))) == [2, 19]
    headed({line: f"wavs/{line - 1}.wav|{WORDS}|bob" for line in (2, 3, 4)})
    assert held_out(vits(eval_split_size=3)) == [7, 11, 13]


def test_a_split_that_leaves_nothing_or_never_ends():
    ljspeech()
    assert faults(vits(eval_split_size=1)) == [("inconsistent-keys", "RuntimeError", [])]
    assert vits(run=tts_datacheck.fix, eval_split_size=1).after.training.rows_trained == 11
    headed({line: f"wavs/{line - 1}.wav|{WORDS}|{line}" for line in range(2, 14)})
    assert faults(vits()) == [("inconsistent-keys", "crash", [])]


def test_other_formatters():
    clips()
    save(f"{number}|{WORDS}" for number in range(1, 13))
    assert faults(vits(datasets__0__formatter="thorsten")) == []
    with pytest.raises(DatacheckError, match="models only coqui, ljspeech"):
        vits(datasets__0__formatter="vctk")


def test_ogg_is_skipped_by_vits_and_read_by_xtts():
    headed({4: f"wavs/3.ogg|{WORDS}|ann"})
    write("wavs/3.ogg", speech(), 44100, "VORBIS", format="OGG")
    assert faults(vits()) == [("not-wav", "drop", [4])]
    assert vits(run=tts_datacheck.fix).after.training.rows == 12
    assert faults(xtts()) == []


def test_a_name_that_means_a_flac_gets_a_wav():
    ljspeech()
    Path("wavs/3.wav").unlink()
    write("wavs/3.flac", speech(), format="FLAC")
    repair = vits(run=tts_datacheck.fix)
    assert (faults(repair.before), repair.after.verdict) == ([("path-form", "drop", [3])], "ok")
    assert repair.after.training.rows == 12


def test_the_line_end_counts_towards_the_length_of_a_text():
    ljspeech({3: f"3|{WORDS}s|{WORDS}s"})
    assert faults(vits(max_text_len=len(WORDS) + 1, add_blank=False)) == [("text-too-long", "drop", [3])]


def test_an_evaluation_row_with_too_many_tokens_has_no_stand_in():
    ljspeech({7: f"7|{WORDS} down|{WORDS} down"})
    assert ("text-too-long", "IndexError", [7]) in faults(vits(max_text_len=25))
    assert json.loads(vits(run=tts_datacheck.fix, max_text_len=25).config.read_text())["max_text_len"] == 35


def test_a_tiny_clip_is_fatal_only_with_a_batch_to_itself():
    ljspeech()
    write("wavs/3.wav", speech()[5000:5384])
    assert "RuntimeError" not in {fault[1] for fault in faults(vits())}
    assert ("too-short", "RuntimeError", [3]) in faults(vits(batch_size=1))


def test_the_cleaner_decides_whether_digits_are_lost():
    ljspeech({3: "3|at 10|at 10"})
    assert faults(vits(text_cleaner="english_cleaners")) == []
    assert faults(vits(text_cleaner="multilingual_cleaners")) == [("unknown-symbol", "damage", [3])]
    assert faults(vits(text_cleaner="english_cleaners2"))[0][:2] == ("wrong-value", "AttributeError")


def test_a_corpus_in_another_alphabet_gets_its_own_characters():
    ljspeech({number: f"{number}|да нет|да нет" for number in range(1, 13)})
    repair = vits(run=tts_datacheck.fix)
    assert (repair.after.verdict, repair.rows_set_aside) == ("ok", 0)
    assert json.loads(repair.config.read_text())["characters"]["characters"] == f"{string.ascii_letters}адент"


PHONEMES = {"use_phonemes": True, "phoneme_language": "en-us", "phoneme_cache_path": "cache"}


def cache(number, phonemes):
    table = ["", "", "", "", *sorted(stock_symbols(characters.PHONEMES)), *"!'(),-.:;? "]
    path = Path("cache", base64.urlsafe_b64encode(f"#wavs{os.sep}{number}".encode()).decode() + "_phoneme.npy")
    path.parent.mkdir(exist_ok=True)
    np.save(path, [3, *(id_ for sound in phonemes for id_ in (table.index(sound) if sound != "X" else 999, 3))])
    return path


def test_the_phoneme_cache():
    ljspeech()
    for number, phonemes in enumerate(("ðə kˈæt sˈæt", "ðə kˈæt, sˈæt", "ðə", "ðə kˈæt sˈæX"), 1):
        cache(number, phonemes)
    cache(5, "").write_bytes(b"")
    rule = "stale-cache-folder"
    assert faults(vits(**PHONEMES)) == [(rule, "EOFError", [5]), (rule, "KeyError", [4]), (rule, "damage", [2, 3])]
    repair = vits(run=tts_datacheck.fix, **PHONEMES)
    assert (repair.after.verdict, repair.rows_set_aside) == ("ok", 0)
    assert json.loads(repair.config.read_text())["phoneme_cache_path"] == "cache-2"


def test_a_cache_that_is_older_than_the_list_is_a_warning():
    ljspeech()
    os.utime(cache(1, "ðə dˈɑɡ sˈæt"), (1e9, 1e9))
    scan = vits(**PHONEMES)
    assert (scan.verdict, lines_of(scan, "stale-cache-folder")) == ("ok", [1])


def test_phonemes_need_a_cache_and_a_language():
    ljspeech()
    assert [fault[1] for fault in faults(vits(use_phonemes=True))] == ["ValueError", "TypeError", "TypeError"]


def test_a_script_beside_the_data_is_no_sign_of_a_fork():
    case = build_case("coqui-vits/stereo")
    Path("train_vits.py").write_text("from TTS.tts.models.vits import Vits\n")
    edit_json("config.json", run_eval=True, epochs=1000, mixed_precision=True, model_args={"num_chars": 131})
    scan = tts_datacheck.scan(config=case["config"])
    assert (scan.fork_signs, scan.certain, scan.verdict) == ((), True, "crash")


def test_of_several_datasets_the_named_one_is_checked():
    case = build_case("coqui-vits/stereo")
    datasets = json.loads(Path("config.json").read_bytes())["datasets"]
    edit_json("config.json", datasets=[{"formatter": "vctk", "path": "elsewhere"}, *datasets])
    scan = tts_datacheck.scan(case["target"], case["config"])
    assert (lines_of(scan, "not-mono"), scan.certain, scan.training.steps_per_epoch) == ([5], False, None)


def test_a_repair_of_a_script_writes_a_config_that_scans_by_itself():
    repair = vits(ljspeech({3: f"3|{WORDS}"}), tts_datacheck.fix, eval_split_size=0.01)
    assert repair.train_command == ("python", "-m", "TTS.bin.train_tts", "--config_path", "datacheck-out/config.json")
    again = tts_datacheck.scan(config=repair.config)
    assert (again.trainer, again.verdict, again.training.steps_per_epoch) == ("coqui-vits", "ok", 3)


def test_a_repair_in_place_keeps_plain_names():
    vits(ljspeech({3: f"3.wav|{WORDS}"}), tts_datacheck.fix, apply=True)
    assert Path("metadata.csv").read_text() == "".join(f"{number}|{WORDS}|{WORDS}\n" for number in range(1, 13))


def test_the_demos_folder_is_recognised():
    build_case("coqui-xtts/clips-out-of-range", "dataset")
    for target in ("dataset", "dataset/metadata_train.csv"):
        scan = tts_datacheck.scan(target)
        assert (scan.trainer, scan.certain, lines_of(scan, "too-long")) == ("coqui-xtts", False, [3, 6])
        assert scan.rows.filter(split="validation").height == 2


@pytest.mark.parametrize(("language", "cured"), [("EN", True), ("sv", False)])
def test_xtts_rejects_every_row_in_a_language_that_it_lacks(language, cured):
    headed()
    repair = xtts(tts_datacheck.fix, datasets__0__language=language)
    assert ("wrong-value", "RecursionError", []) in faults(repair.before)
    assert (repair.after.verdict == "ok", repair.rows_set_aside) == (cured, 0)


def test_xtts_spells_out_numbers_and_ignores_a_region():
    headed({4: 'wavs/3.wav|THE "cat" ate 50% & $3|ann'})
    assert faults(xtts(datasets__0__language="en-us")) == []


def test_xtts_learns_a_row_without_text_as_none():
    headed({4: "wavs/3.wav"})
    assert faults(xtts()) == [("wrong-columns", "damage", [4])]


def test_xtts_does_not_drop_absent_clips_under_ljspeech_until_it_loads_them():
    ljspeech({number: f"gone{number}|{WORDS}|{WORDS}" for number in range(1, 13)})
    scan = xtts(datasets__0__formatter="ljspeech")
    assert {fault[1] for fault in faults(scan)} == {"RecursionError", "AssertionError", "drop"}


def test_xtts_gets_a_higher_limit_only_where_most_clips_need_it():
    case = build_case("coqui-xtts/all-clips-too-long")
    repair = tts_datacheck.fix(case["target"], **keywords(case))
    assert json.loads(repair.config.read_text())["model_args"]["max_wav_length"] > 255995
    assert repair.train_command == ("python", "datacheck-out/train_xtts.py", "datacheck-out/config.json")
    assert ast.parse(Path(repair.train_command[1]).read_text()).body
    case = build_case("coqui-xtts/clips-out-of-range")
    assert tts_datacheck.fix(case["target"], **keywords(case)).rows_set_aside == 3


def opened(config):
    """As the trainer joins them, in a release that insists on each clip's lying below the dataset's path."""
    dataset = json.loads(Path(config).read_text())["datasets"][0]
    names = [
        row.partition("|")[0] for row in Path(dataset["path"], dataset["meta_file_train"]).read_text().splitlines()
    ]
    names = names[1:] if dataset["formatter"] == "coqui" else [f"wavs/{name}.wav" for name in names]
    assert not any(map(os.path.isabs, (*names, dataset["path"], dataset["meta_file_train"])))
    return dataset["path"], [Path(dataset["path"], name) for name in names]


@pytest.mark.parametrize("make", [headed, ljspeech])
@pytest.mark.parametrize("how", [{"trainer": "coqui-vits"}, {"to": "coqui-vits"}, {"to": "xtts"}])
def test_a_repair_names_its_clips_from_the_datasets_path_and_can_be_moved(make, how, tmp_path, monkeypatch):
    Path("project/voice").mkdir(parents=True)
    monkeypatch.chdir("project/voice")
    make()
    write("wavs/3.wav", speech(), 16000)
    monkeypatch.chdir("..")
    repair = tts_datacheck.fix("voice/metadata.csv", language="en", **how)
    assert (repair.after.verdict, repair.after.rows["id"].null_count()) == ("ok", 0)
    monkeypatch.chdir(tmp_path)
    Path("project").rename("moved")
    monkeypatch.chdir("moved" / repair.after.root.relative_to(tmp_path / "project"))
    home, clips = opened(tmp_path / "moved/datacheck-out/config.json")
    assert [clip.is_file() for clip in clips] == [True] * 12
    assert make is ljspeech or all(clip.resolve().is_relative_to(Path(home).resolve()) for clip in clips)
    monkeypatch.chdir(tmp_path / "moved")
    assert tts_datacheck.scan(config="datacheck-out/config.json").verdict == "ok"


def test_a_set_whose_clips_are_all_converted_needs_only_its_own_folder():
    headed()
    repair = vits(run=tts_datacheck.fix, audio__sample_rate=16000)
    assert opened(repair.config)[0] == "datacheck-out"


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
@pytest.mark.parametrize("apply", [False, True])
def test_names_lead_out_of_a_folder_that_is_a_link(apply):
    ljspeech({3: f"{Path('far').absolute().as_posix()}|{WORDS}|{WORDS}"})
    write("far.wav", speech())
    Path("disk/deep").mkdir(parents=True)
    Path("wavs").symlink_to(Path("wavs").rename("disk/deep/wavs"))
    repair = vits(run=tts_datacheck.fix, apply=apply, datasets__0__path=".")
    assert (repair.after.verdict, repair.after.training.rows) == ("ok", 12)


@pytest.mark.parametrize(
    ("version", "path", "lines"),
    [("0.27.3", ".", []), ("0.27.4", ".", [3, 4]), ("0.28.0", ".", [3, 4]), (None, ".", [3, 4]), (None, "whole", [4])],
)
def test_a_whole_path_outside_the_datasets_stops_the_later_releases(version, path, lines, tmp_path, monkeypatch):
    write("far.wav", speech())
    Path("set").mkdir()
    monkeypatch.chdir("set")
    here = Path.cwd().as_posix()
    headed({3: f"{here}/wavs/2.wav|{WORDS}|ann", 4: f"{tmp_path.as_posix()}/far.wav|{WORDS}|ann"})
    settings = {"eval_split_size": 0.1, "datasets.0.path": here if path == "whole" else path}
    given = {"trainer": "coqui-vits", "trainer_version": version, "settings": settings}
    assert faults(tts_datacheck.scan("metadata.csv", **given)) == [("path-form", "ValueError", lines)] * bool(lines)
    assert tts_datacheck.fix("metadata.csv", **given, apply=True).after.verdict == "ok"


@pytest.mark.parametrize(("version", "certain"), [("0.27.5", True), ("0.29.0", False)])
def test_the_verdict_names_the_installed_version(version, certain, datacheck):
    case = build_case("coqui-vits/healthy")
    Path(f".venv/lib/python3.12/site-packages/coqui_tts-{version}.dist-info").mkdir(parents=True)
    found = datacheck("scan", "--config", case["config"], "--json").json
    assert (found["version"], found["certain"]) == (version, certain)
    assert f"Coqui VITS {version} will train" in datacheck("scan", "--config", case["config"]).text


def test_the_original_package_stops_at_a_missing_clip():
    ljspeech()
    Path("wavs/3.wav").unlink()
    assert faults(vits()) == [("missing-audio", "drop", [3])]
    Path("venv/Lib/site-packages/TTS-0.22.0.dist-info").mkdir(parents=True)
    assert faults(vits()) == [("missing-audio", "FileNotFoundError", [3])]


def test_vits_is_restored_from_the_checkpoint():
    Path("base.pth").touch()
    by_flag = tts_datacheck.fix(ljspeech(), to="coqui-vits", checkpoint="base.pth", language="en")
    by_setting = vits(run=tts_datacheck.fix, restore_path="base.pth")
    for repair in (by_flag, by_setting):
        assert (repair.train_command[-2], Path(repair.train_command[-1]).name) == ("--restore_path", "base.pth")


def test_the_xtts_config_names_the_checkpoint():
    Path("base.pth").touch()
    repair = tts_datacheck.fix(ljspeech(), to="xtts", checkpoint="base.pth", language="en")
    assert json.loads(repair.config.read_text())["model_args"]["xtts_checkpoint"] == "base.pth"


@pytest.mark.parametrize("first", ["datasets", "config"])
def test_the_xtts_script_fits_either_signature_of_the_loader(first, monkeypatch):
    script, config = tts_datacheck.fix(ljspeech(), to="xtts", language="en").train_command[1:]
    given, trainer = [], Mock()
    loaders = {
        "datasets": lambda datasets, **sizes: (given.append(datasets), []),
        "config": lambda config, **sizes: (given.append(config.datasets), []),
    }
    for name in ("huggingface_hub", "trainer", "TTS.tts.layers.xtts.trainer.gpt_trainer"):
        monkeypatch.setitem(sys.modules, name, trainer)
    monkeypatch.setitem(sys.modules, "TTS.tts.datasets", Mock(load_tts_samples=loaders[first]))
    monkeypatch.setattr(sys, "argv", [script, config])
    runpy.run_path(script, run_name="__main__")
    assert (given, trainer.Trainer().fit.call_count) == ([trainer.GPTTrainerConfig().datasets], 1)


@pytest.mark.parametrize(
    ("version", "cleaner", "language", "cleaned"),
    [
        ("0.27.5", "english_cleaners", "", "l'a b and c, d"),
        ("0.27.5", "multilingual_cleaners", "fr", "l'a b&c, d"),
        ("0.28.0", "english_cleaners", "", "l'a b&c, d"),
        ("0.28.0", "english_cleaners", "en-US", "l'a b and c, d"),
        ("0.28.0", "multilingual_cleaners", "fr", "l'a b et c, d"),
        ("0.28.0", "french_cleaners", "ca", "lab i c, d"),
    ],
)
def test_cleaners_go_by_the_datasets_language_since_0_28(version, cleaner, language, cleaned):
    settings = {"text_cleaner": cleaner, "add_blank": False, "eval_split_size": 0.1, "datasets.0.language": language}
    target = ljspeech({1: "1|x|L'a-b&c; d"})
    scan = tts_datacheck.scan(target, trainer="coqui-vits", trainer_version=version, settings=settings)
    is_lost = "&" in cleaned
    assert (scan.rows["tokens"][0], lines_of(scan, "unknown-symbol")) == (len(cleaned) - is_lost, [1] * is_lost)


@pytest.mark.parametrize("cleaner", ["italian_cleaners", "uroman_cleaners"])
def test_the_newer_cleaners_exist(cleaner):
    assert vits(ljspeech(), text_cleaner=cleaner).verdict == "ok"
