"""`fix --to`."""

import json
import shutil
from pathlib import Path

import pytest
import soundfile

import tts_datacheck
from tests.builders import CASES, SAMPLE, build_case, keywords, skip_if_a_space_stops, speech, tree, write
from tts_datacheck import DatacheckError
from tts_datacheck.trainers import TRAINERS

WORDS = "the cat sat on a mat and looked at rain"
PHONEMES = "ðə kˈæt sˈæt ˌɑːn ɐ mˈæt"


def write_set(text=WORDS, name="list.txt", rows=24):
    for number in range(rows):
        write(f"clips/{number}.wav", speech(3 + number / 8, number))
    lines = (f"clips/{number}.wav|{number % 2}|{text} {'abcdefgh'[number % 8]}.\n" for number in range(rows))
    Path(name).write_text("".join(lines), encoding="utf-8")
    return name


def manifest(repair):
    return [json.loads(line) for line in Path(repair.target).read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("trainer", [name for name in TRAINERS if name not in ("fullsubnet", "diffsinger")])
def test_a_list_converts_for_every_trainer(trainer):
    skip_if_a_space_stops(trainer)
    source = write_set()
    originals = tree()
    repair = tts_datacheck.fix(source, to=trainer, batch_size=4, one_speaker=trainer in ("rvc", "qwen3-tts"))
    assert (repair.before.trainer, repair.after.verdict, repair.rows_set_aside) == ("vits", "ok", 0)
    assert TRAINERS[repair.after.trainer].upstream == TRAINERS[trainer].upstream
    assert repair.after.rows["seconds"].sum() == pytest.approx(repair.before.rows["seconds"].sum(), abs=0.1)
    assert repair.train_command or repair.todo or trainer == "generic"
    assert tree() == originals


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy") and "-s1/" not in name])
def test_every_trainers_set_converts_to_a_manifest_of_its_clips(name):
    case = build_case(name)
    records = manifest(tts_datacheck.fix(case["target"], case["config"], **keywords(case), to="generic"))
    assert len(records) >= 4
    for record in records:
        assert record["duration"] == pytest.approx(soundfile.info(record["audio_filepath"]).duration, abs=0.001)
        assert ("text" in record) == (TRAINERS[case["trainer"]].needs_text)


def test_vits_gets_a_config_a_validation_list_and_paths_that_open_from_anywhere(monkeypatch):
    repair = tts_datacheck.fix(write_set(), to="vits2")
    config = json.loads(repair.config.read_text())
    assert (config["data"]["n_speakers"], config["data"]["cleaned_text"]) == (2, True)
    assert repair.train_command[:4] == ("python", "train_ms.py", "-c", repair.config.as_posix())
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    again = tts_datacheck.scan(config=repair.config, root=".", boundaries=repair.boundaries)
    assert (again.verdict, again.fork_signs, again.rows.filter(split="validation").height) == ("ok", (), 1)


def test_phonemes_stay_phonemes_for_a_trainer_that_takes_them():
    repair = tts_datacheck.fix(write_set(PHONEMES), to="vits2")
    assert json.loads(repair.config.read_text())["data"]["cleaned_text"] is True
    assert repair.after.verdict == "ok"


def test_phonemes_are_refused_where_words_are_needed_unless_the_raw_list_lies_beside_them():
    source = write_set(PHONEMES, "list.txt.cleaned")
    with pytest.raises(DatacheckError, match="holds phonemes, and Piper needs the words"):
        tts_datacheck.fix(source, to="piper")
    write_set()
    assert tts_datacheck.fix(source, to="piper").after.rows["text"].str.starts_with(WORDS).all()


def test_clips_without_transcripts_convert_only_for_trainers_that_need_none():
    write_set()
    with pytest.raises(DatacheckError, match="no transcripts, and Piper needs"):
        tts_datacheck.fix("clips", to="piper")
    assert tts_datacheck.fix("clips", to="rvc").after.training.rows == 24


def test_a_set_of_features_without_its_clips_is_refused():
    case = build_case("gpt-sovits-s1/healthy")
    with pytest.raises(DatacheckError, match="No clip of this set was found"):
        tts_datacheck.fix(case["target"], case["config"], to="generic")


def test_a_config_goes_to_the_trainer_that_it_fits_and_so_does_a_setting():
    shutil.copy(SAMPLE / "config.json", "mine.json")
    repair = tts_datacheck.fix(write_set(), "mine.json", to="vits2", settings={"train.epochs": 7})
    config = json.loads(repair.config.read_text())
    assert (config["train"]["epochs"], config["model"]["duration_discriminator_type"]) == (7, "dur_disc_1")
    piper = tts_datacheck.fix("list.txt", to="piper", settings={"data.espeak_voice": "de"}, out="other")
    assert piper.settings == {"data.espeak_voice": "de", "model.num_speakers": 2, "data.batch_size": 4}


def test_a_faulty_row_is_set_aside_with_its_reason():
    source = write_set()
    Path("clips/3.wav").unlink()
    repair = tts_datacheck.fix(source, to="gpt-sovits")
    assert repair.after.training.rows == 23
    assert "missing-audio" in repair.set_aside.read_text(encoding="utf-8")


def test_a_dry_run_writes_no_set_and_apply_is_refused(datacheck):
    source = write_set()
    assert datacheck("fix", source, "--to", "piper", "--dry-run").code == 0
    assert not list(Path("datacheck-out").rglob("*.jsonl")) + list(Path("datacheck-out").rglob("*.csv"))
    run = datacheck("fix", source, "--to", "piper", "--apply")
    assert (run.code, "leave out --apply" in run.err) == (2, True)


def test_a_hyphen_in_words_that_are_yet_to_be_phonemised_costs_no_row():
    repair = tts_datacheck.fix(write_set("forty-two cats"), to="styletts2", language="en")
    assert (repair.rows_set_aside, repair.after.rows["words"].str.starts_with("forty-two").all()) == (0, True)
