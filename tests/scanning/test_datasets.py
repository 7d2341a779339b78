"""What was named is not quite the dataset, or is not yet preprocessed."""

import os
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, edit_json, faults, speech, write
from tts_datacheck import DatacheckError
from tts_datacheck.scanning.datasets import find_datasets


def corpus(folder, clips=2, rate=22050, seconds=1):
    for number in range(clips):
        write(f"{folder}/wavs/{number}.wav", speech(seconds, number), rate)
    Path(folder, "metadata.csv").write_text("".join(f"{number}|one more clip.\n" for number in range(clips)))


def test_a_folder_above_an_experiment_names_it():
    build_case("rvc/healthy")
    with pytest.raises(DatacheckError, match=r"holds 1\..*\n  datacheck scan logs.voice$"):
        tts_datacheck.scan("logs")


def test_a_folder_of_two_corpora_names_both():
    corpus("sets/amy")
    corpus("sets/bob")
    with pytest.raises(DatacheckError, match=r"scan sets.amy.metadata.csv\n.*scan sets.bob.metadata.csv"):
        tts_datacheck.scan("sets")


def test_one_list_below_a_folder_of_audio_is_pointed_out():
    corpus("sets/amy")
    assert "metadata.csv" in tts_datacheck.scan("sets").remarks[0]


def test_transcripts_notes_and_repairs_are_no_datasets(vits):
    Path("wavs/1.txt").write_text("see 2.wav")
    Path("notes.txt").write_text("Recorded in May.")
    vits.fix()
    assert [found.path.name for found in find_datasets(Path.cwd())] == ["train.txt", "val.txt"]


def test_raw_texts_for_vits_fast_are_measured_with_their_tags_and_line_end():
    texts = ["a" * 142, " ", "a" * 141]
    for number in range(3):
        write(f"{number}.wav", speech(1, number))
    Path("anno.txt").write_text("".join(f"{number}.wav|amy|[EN]{text}[EN]\n" for number, text in enumerate(texts)))
    scan = tts_datacheck.scan("anno.txt", trainer="vits-fast")
    assert faults(scan) == [("text-too-long", "drop", [1]), ("empty-text", "drop", [2])]


def test_rvc_misses_clips_in_subfolders_until_they_are_brought_up():
    for seed, name in enumerate(("a", "may/a", "june/a")):
        write(f"raw/{name}.wav", speech(3, seed))
    repair = tts_datacheck.fix("raw", trainer="rvc", one_speaker=True)
    assert faults(repair.before) == [("clips-in-subfolders", "drop", [2, 3])]
    assert (faults(repair.after), len(list(repair.target.glob("*.wav")))) == ([], 3)


@pytest.mark.parametrize(
    ("source", "asked", "written"),
    [(48000, None, 48000), (96000, None, 48000), (44100, None, 40000), (48000, 32000, 32000)],
)
def test_a_raw_folder_for_rvc_gets_a_rate_that_it_offers(source, asked, written):
    write("raw/a.wav", speech(5), source)
    repair = tts_datacheck.fix("raw", trainer="rvc", sample_rate=asked)
    assert repair.after.rows["rate"].to_list() == [written]
    assert f"choose {written // 1000}k" in repair.todo[-1]


def test_a_rate_that_rvc_does_not_offer_is_refused():
    write("raw/a.wav", speech(3))
    with pytest.raises(DatacheckError, match="--sample-rate"):
        tts_datacheck.fix("raw", trainer="rvc", sample_rate=44100)


@pytest.mark.parametrize(
    ("script", "start"),
    [
        ("train/train.py", ["-m", "train.train"]),
        ("train_nsf_sim_cache_sid_load_pretrain.py", ["train_nsf_sim_cache_sid_load_pretrain.py"]),
        ("README.md", ["-m", "train.train"]),  # the newest release is assumed
    ],
)
def test_the_command_that_starts_rvc_fits_the_checkout(script, start):
    build_case("rvc/healthy")
    Path(script).parent.mkdir(exist_ok=True)
    Path(script).touch()
    os.remove("logs/voice/0_gt_wavs/0_1.wav")
    assert tts_datacheck.fix("logs/voice").command is None  # it would read the list that still has the fault
    repair = tts_datacheck.fix("logs/voice", apply=True)
    assert sum("web UI rewrites" in item for item in repair.todo) == 1
    command = list(repair.train_command)
    assert command[: len(start) + 3] == ["python", *start, "-e", "voice"]


@pytest.mark.parametrize(
    ("case", "stock_row"),
    [("vits2/healthy", "DUMMY1/LJ022-0023.wav|ðə."), ("styletts2/healthy", "LJ022-0023.wav|ðə.|0")],
)
def test_a_corpus_under_a_stock_config_gives_its_own_validation_rows(case, stock_row):
    build_case(case)
    config = next(path for path in Path().rglob("config*") if path.is_file())
    stock = tts_datacheck.scan(config=config).files["validation"]
    stock.write_text(f"{stock_row}\n", encoding="utf-8")
    corpus("mine", clips=8, seconds=2)
    repair = tts_datacheck.fix("mine", config, batch_size=2, language="en")
    assert "stock-validation" in {finding.rule for finding in repair.before.findings}
    assert "missing-audio" not in {finding.rule for finding in repair.before.findings}
    drawn = repair.after.rows.filter(split="validation")["audio"]
    assert len(drawn) and all(map(os.path.isfile, drawn))
    assert stock.read_text(encoding="utf-8") == f"{stock_row}\n"


@pytest.mark.parametrize(("stock_clip", "is_left_over"), [("LJ022-0023.wav", True), ("LJ001-0008.wav", False)])
def test_a_stock_validation_list_stays_only_if_its_clips_moved_with_the_others(stock_clip, is_left_over):
    case = build_case("styletts2/healthy")
    tts_datacheck.scan(config=case["config"]).files["validation"].write_text(f"{stock_clip}|a.|0\n")
    for number in range(1, 9):
        write(f"moved/LJ001-000{number}.wav", speech(2, number))
    Path("mine.txt").write_text("".join(f"LJ001-000{number}.wav|a.|0\n" for number in range(1, 8)))
    rules = {finding.rule for finding in tts_datacheck.scan("mine.txt", case["config"]).findings}
    assert ("stock-validation" in rules) == is_left_over


@pytest.mark.parametrize(
    ("speaker", "decoder", "version"), [(512, 512, "v2"), (1024, 512, "v2Pro"), (1024, 768, "v2ProPlus")]
)
def test_a_gpt_sovits_template_gets_the_version_that_its_layers_show(speaker, decoder, version):
    case = build_case("gpt-sovits-s2/healthy")
    edit_json(case["config"], model__version=..., model__gin_channels=speaker, model__upsample_initial_channel=decoder)
    settings = tts_datacheck.scan(case["target"], case["config"]).settings
    assert [item.value for item in settings if item.name == "model.version"] == [version]
