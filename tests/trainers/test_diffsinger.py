"""DiffSinger, beyond its recorded cases."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tts_datacheck
from tests.builders import build_case, faults, lines_of, speech, tree, write
from tests.variations import substitute
from tts_datacheck import DatacheckError
from tts_datacheck.app import forms
from tts_datacheck.config.read import read_config

RAW, CONFIG, DICTIONARY = "data/ann/raw", "acoustic_ann.yaml", "dictionaries/own.txt"
TABLE = Path(RAW, "transcriptions.csv")
SECOND = "song_02,SP n o s a SP,0.2 0.1 1.72 0.1 1.4 0.3"


@pytest.fixture(autouse=True)
def healthy():
    build_case("diffsinger/healthy")


def scan(gpus=None, **settings):
    return tts_datacheck.scan(TABLE, CONFIG, settings=settings, gpus=gpus)


def fix(**options):
    return tts_datacheck.fix(TABLE, CONFIG, **options)


def raised(result):
    return [raises for _, raises, _ in faults(result)]


def add_dataset(speaker="bob", language="zh"):
    shutil.copytree(RAW, "data/bob/raw")
    entry = f"  - {{raw_data_dir: data/bob/raw, speaker: {speaker}, language: {language}}}\n"
    substitute(CONFIG, "binary_data_dir", entry + "binary_data_dir")


@pytest.mark.parametrize("given", [{"target": TABLE}, {"target": RAW}, {"config": CONFIG}], ids=str)
def test_it_is_told_by_its_table_or_its_config(given):
    result = tts_datacheck.scan(**given)
    assert (result.trainer, result.verdict, result.training.rows) == ("diffsinger", "ok", 10)


@pytest.mark.parametrize(
    ("row", "found"),
    [
        (SECOND.replace("1.72", "x"), ("durations-mismatch", "ValueError", [3])),
        (SECOND.replace("0.2 ", "-0.2 "), ("durations-mismatch", "AssertionError", [3])),
        (SECOND.replace("1.72", "nan"), ("durations-mismatch", "AssertionError", [3])),
        ("song_02,,", ("durations-mismatch", "RuntimeError", [3])),
        ("song_02,SP a,0 0", ("durations-mismatch", "IndexError", [3])),
        ("song_02,SP a", ("wrong-columns", "AttributeError", [3])),
        (SECOND.replace("song_02", "gone"), ("missing-audio", "FileNotFoundError", [3])),
        (f"{SECOND}\n{SECOND}", ("superseded-row", "drop", [3])),
    ],
)
def test_a_row_at_fault_is_set_aside(row, found):
    substitute(TABLE, SECOND, row)
    repair = fix()
    assert (faults(repair.before), repair.rows_set_aside, repair.after.verdict) == ([found], 1, "ok")


@pytest.mark.parametrize(
    ("saved", "effect"),
    [
        (lambda text: ("\ufeff" + text).encode(), "KeyError"),
        (lambda text: text.replace(",", ";").encode(), "KeyError"),
        (lambda text: text.partition("\n")[2].encode(), "KeyError"),
        (lambda text: ("Labels\n\n" + text.replace("ph_seq", "Ph Seq")).encode(), "KeyError"),
        (lambda text: text.encode("utf-16"), "UnicodeDecodeError"),
        (lambda text: (text + ",,\n").encode(), "FileNotFoundError"),
        (lambda text: text.replace("song_02,", "song_02.wav,").encode(), "FileNotFoundError"),
        (lambda text: text.replace("0.2 0.1 1.72 0.1 1.4 0.3", "200 100 1720 100 1400 300").encode(), "damage"),
    ],
)
def test_a_table_is_read_as_meant_and_put_right(saved, effect):
    text = TABLE.read_text()
    TABLE.write_bytes(saved(text))
    assert raised(scan())[0] == effect
    fix(apply=True)
    assert TABLE.read_text() == text


def test_blank_lines_and_other_columns_do_no_harm_and_the_columns_stay():
    TABLE.write_bytes(TABLE.read_bytes().replace(b"\n", b',"a, b"\r\n\r\n'))
    repair = fix()
    assert (faults(repair.before), (repair.target / TABLE.name).read_text().count('"a, b"')) == ([], 11)


@pytest.mark.parametrize("apply", [False, True])
@pytest.mark.parametrize("slip", ["mi m i", "mi\tm i\n"])
def test_a_dictionary_that_is_not_in_its_form_is_rewritten(slip, apply):
    substitute(DICTIONARY, "mi\tm i", slip)
    repair = fix(apply=apply)
    assert (raised(repair.before), repair.after.verdict) == (["ValueError"], "ok")


@pytest.mark.parametrize(("last", "effects"), [("0.31", []), ("0.2", ["advice"]), ("0.6", ["damage"])])
def test_durations_are_compared_with_the_audio(last, effects):
    substitute(TABLE, SECOND, SECOND[:-3] + last)
    assert [item.effect for item in scan().findings if item.rule == "durations-mismatch"] == effects


def test_audio_that_stops_the_binarizer():
    write(f"{RAW}/wavs/song_02.wav", np.full(768, 0.1), 44100)
    signal, rate = soundfile.read(f"{RAW}/wavs/song_04.wav")
    signal[100] = np.nan
    write(f"{RAW}/wavs/song_04.wav", signal, rate, "FLOAT")
    assert {("too-short", "RuntimeError"), ("non-finite-audio", "ParameterError")} <= {
        one[:2] for one in faults(scan())
    }


@pytest.mark.parametrize(
    ("prefixes", "trained"), [("[song_1]", 9), ("[song_01, nothing]", 9), ("[song_01, song_02]", 8)]
)
def test_prefixes_hold_rows_out(prefixes, trained):
    substitute(CONFIG, "[song_01]", prefixes)
    assert (faults(scan()), scan().training.rows_trained) == ([], trained)


def test_a_whole_name_takes_only_itself_and_a_prefix_takes_all():
    substitute(CONFIG, "[song_01]", "[song_]")
    assert (raised(scan()), fix().after.training.rows_trained) == (["AssertionError"], 9)
    substitute(TABLE, "song_02", "song_")
    os.rename(f"{RAW}/wavs/song_02.wav", f"{RAW}/wavs/song_.wav")
    assert (faults(scan()), scan().training.rows_trained) == ([], 9)


def test_a_phoneme_that_only_validation_has_is_never_learnt():
    substitute(TABLE, "SP l a m i AP", "SP l a m i br")
    assert raised(scan()) == ["KeyError"]
    repair = fix(settings={"extra_phonemes": ["br"]})
    assert (faults(repair.before), repair.after.verdict) == ([("dictionary-mismatch", "damage", [])], "ok")


def test_a_merged_phoneme_is_covered_by_its_partner():
    substitute(DICTIONARY, "sa\t", "se\ts e\nsa\t")
    assert (raised(scan()), raised(scan(merged_phoneme_groups=[["zh/e", "a"]]))) == (["BinarizationError"], [])
    assert "ValueError" in raised(scan(merged_phoneme_groups=[["q", "a"]]))


def test_all_datasets_train_together_and_each_has_its_own_lines():
    add_dataset()
    substitute("data/bob/raw/transcriptions.csv", "1.72", "9")
    result = scan(num_spk=2)
    (finding,) = (item for item in result.findings if item.effect != "advice")
    assert (Path(finding.file).as_posix(), finding.lines) == ("data/bob/raw", (3,))
    assert (result.training.rows, result.training.rows_trained, result.training.steps_per_epoch) == (20, 19, 5)
    repair = fix()
    assert ("AssertionError" in raised(repair.before), repair.after.verdict, repair.after.training.rows) == (
        True,
        "ok",
        19,
    )


def test_one_speaker_needs_one_number():
    add_dataset("ann")
    assert (raised(scan(num_spk=2)), fix().after.verdict) == (["ValueError"], "ok")


def test_each_language_has_its_own_phonemes():
    add_dataset(language="ja")
    assert "AssertionError" in raised(scan(num_spk=2))
    Path("ja.txt").write_text(Path(DICTIONARY).read_text() + "ku\tk u\n")
    substitute(CONFIG, "datasets:", "  ja: ja.txt\ndatasets:")
    assert sorted(raised(scan(num_spk=2))) == ["AssertionError", "BinarizationError"]
    assert "ja/k, ja/u" in scan(num_spk=2, num_lang=2).findings[0].message.replace(" and", ",")


def test_the_separator_has_to_be_there_unless_it_is_world():
    substitute(CONFIG, "hnsep: world\n", "")
    repair = fix()
    assert (raised(repair.before), read_config(repair.config).get("hnsep")) == (["FileNotFoundError"], "world")
    assert fix(settings={"use_tension_embed": True}).after.verdict == "crash"


@pytest.mark.parametrize(("gpus", "accumulation", "steps"), [(2, 1, 2), (1, 2, 4), (2, 3, 3)])
def test_steps_are_rounded_up(gpus, accumulation, steps):
    assert scan(gpus, accumulate_grad_batches=accumulation).training.steps_per_epoch == steps


def test_fewer_batches_than_gpus():
    repair = fix(gpus=4)
    assert (raised(repair.before), repair.after.verdict) == (["RuntimeError"], "ok")


def test_a_config_inherits_and_still_does_once_it_has_moved():
    Path("small.yaml").write_text("base_config: configs/acoustic.yaml\nmax_batch_size: 2\nhnsep: vr\n")
    substitute(CONFIG, "[configs/acoustic.yaml]", "./small.yaml")
    substitute(CONFIG, "max_batch_size: 4\n", "")
    repair = fix()
    assert (repair.before.training.steps_per_epoch, repair.after.training) == (5, repair.before.training)
    os.remove("small.yaml")
    assert raised(scan()) == ["FileNotFoundError"]


def test_a_repair_has_its_own_binary_folder_and_run():
    Path("start.ckpt").touch()
    repair = fix(checkpoint="start.ckpt")
    written = read_config(repair.config)
    assert (written.get("finetune_enabled"), written.get("finetune_ckpt_path")) == (True, "start.ckpt")
    assert written.get("binary_data_dir").startswith("datacheck-out/")
    assert repair.train_command[repair.train_command.index("--exp_name") + 1].startswith("my_voice-")


def test_a_clip_may_be_levelled_but_not_trimmed():
    before = tree()
    with pytest.raises(DatacheckError, match="no longer fit"):
        fix(trim_silence=True)
    assert fix(normalize_loudness=-30, apply=True).after.verdict == "ok"
    assert lines_of(scan(), "durations-mismatch") == []
    tts_datacheck.undo()
    assert tree() == before


def test_nothing_is_converted_for_it():
    write("voice/a.wav", speech(3))
    for attempt in (
        lambda: tts_datacheck.fix("voice", to="diffsinger"),
        lambda: tts_datacheck.prepare("voice", trainer="diffsinger"),
    ):
        with pytest.raises(DatacheckError, match="each phoneme with its duration"):
            attempt()


def test_noise_may_have_no_pitch():
    write(f"{RAW}/wavs/song_02.wav", np.random.default_rng(0).normal(0, 0.1, 168462), 44100)
    assert "mostly noise (1 row)" in "".join(scan().not_checked)


@pytest.mark.parametrize("is_silent", [False, True])
def test_the_only_row_with_a_phoneme_stays_and_is_named(is_silent):
    Path(DICTIONARY).write_text(Path(DICTIONARY).read_text() + "ka\tk a\n")
    substitute(TABLE, SECOND, "song_02,SP k a,0.2 0.1 3.52" if is_silent else "song_02,SP k a,0.2 0.1 1")
    substitute(TABLE, "1.57", "0.57")
    if is_silent:
        write(f"{RAW}/wavs/song_02.wav", np.zeros(168_462), 44100)
    repair = fix(apply=True)
    assert (repair.rows_set_aside, scan().verdict, "song_09" in TABLE.read_text()) == (1, "damaged", False)
    assert sum("song_02.wav stays" in item and "no other row has k " in item for item in repair.todo) == 1


def test_the_first_dataset_may_be_left_empty():
    add_dataset()
    substitute(CONFIG, "binary_data_dir", "num_spk: 2\nuse_spk_id: true\nbinary_data_dir")
    repair = tts_datacheck.fix(config=CONFIG, speaker="bob")
    assert (faults(repair.after), repair.after.training.rows_trained) == ([], 9)


def test_the_app_offers_no_conversion_for_it():
    assert "diffsinger" in forms.TRAINER_TITLES and set(forms.TRAINER_TITLES) - set(forms.TARGET_TITLES) == {
        "diffsinger"
    }
