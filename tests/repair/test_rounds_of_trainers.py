"""What a trainer keeps between two builds, and what a dry run says of the next."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import polars as pl
import pytest
import soundfile

import tts_datacheck
from tests.builders import CASES, build_case, keywords, speech, write
from tts_datacheck.trainers import TRAINERS

TEXTS = [f"the kettle sang on the stove for all of the long evening, and then {letter}." for letter in "abcdefghijkl"]
PHONEMES = {"use_phonemes": True, "phoneme_language": "en-us", "phoneme_cache_path": "phonemes", "batch_size": 2}
WITH_A_CACHE = {
    "piper": ("piper", {"data.batch_size": 2}, "--data.cache_dir", {"model.sample_rate": 16000}),
    "piper, named": ("piper", {"data.cache_dir": "mine"}, "--data.cache_dir", {"data.espeak_voice": "en-gb"}),
    "older piper": ("piper", {"max-workers": 2}, "--output-dir", None),
    "coqui": ("coqui-vits", PHONEMES, None, {"phoneme_language": "en-gb"}),
}


def write_list(line="c{number}|{text}|{text}"):
    for number in range(len(TEXTS)):
        write(f"wavs/c{number}.wav", speech(4, number))
    Path("metadata.csv").write_text("".join(f"{line.format(number=n, text=text)}\n" for n, text in enumerate(TEXTS)))


def decide(number, **choices):
    row = {"path": f"c{number}", "text": TEXTS[number], **choices}
    Path("decisions.json").write_text(json.dumps({"version": 3, "rows": [row]}))
    return "decisions.json"


def flag(repair, name):
    return repair.train_command[repair.train_command.index(name) + 1]


@pytest.mark.parametrize("name", WITH_A_CACHE)
@pytest.mark.parametrize("apply", [False, True])
def test_each_change_gets_a_new_cache_and_an_unchanged_set_keeps_its_own(name, apply):
    trainer, settings, key, other_settings = WITH_A_CACHE[name]
    write_list()
    used = []

    def build(**options):
        plan, repair = (tts_datacheck.fix(apply=apply, dry_run=is_dry, **options) for is_dry in (True, False))
        assert (plan.train_command, repair.after.verdict) == (repair.train_command, "ok")
        if key:
            return flag(repair, key)
        return (repair.settings or json.loads(repair.config.read_text()))["phoneme_cache_path"]

    def train_after(**options):
        used.append(build(**options))
        Path(used[-1], "cache").mkdir(parents=True)
        assert build() == used[-1]

    train_after(target="metadata.csv", trainer=trainer, settings=settings)
    train_after(decisions=decide(1, new_text=TEXTS[1].replace("then", "next")))
    train_after(decisions=decide(2, mark="drop"))
    write("wavs/c3.wav", speech(4, 33))
    train_after()
    train_after(normalize_loudness=-30)
    if other_settings:
        train_after(settings=other_settings)


@pytest.mark.parametrize(("age", "name"), [(-5, "cache"), (5, "cache-2")])
def test_pipers_cache_that_no_build_named_is_left_if_a_clip_is_newer(age, name):
    case = build_case("piper/stale-cache")
    write("wavs/c05.wav", speech(4))  # as long as what is cached
    for path in Path("cache").iterdir():
        path.unlink() if path.name.startswith("2_") else os.utime(path, (os.path.getmtime("wavs/c05.wav") - age,) * 2)
    assert flag(tts_datacheck.fix(case["target"], **keywords(case)), "--data.cache_dir") == name


def test_f5s_prepared_set_is_kept_until_the_rows_change():
    def prepare(repair):
        name, rows = flag(repair, "--dataset_name"), repair.after.rows
        folder = Path(f"data/{name}_pinyin")
        folder.mkdir(parents=True)
        rows.select(audio_path="audio", text="text", duration=pl.col("seconds")).write_ipc_stream(folder / "raw.arrow")
        (folder / "duration.json").write_text(json.dumps({"duration": rows["seconds"].to_list()}))
        again = tts_datacheck.fix()
        assert (flag(again, "--dataset_name"), again.after.verdict) == (name, "ok")

    write_list()
    prepare(tts_datacheck.fix("metadata.csv", to="f5-tts"))
    prepare(
        tts_datacheck.fix(decisions=decide(1, path="wavs/c1.wav", new_text="the pot sang on the stove all evening."))
    )
    prepare(tts_datacheck.fix(decisions=decide(2, path="wavs/c2.wav", mark="drop")))
    prepare(tts_datacheck.fix(normalize_loudness=-30))


def foretold(repair):
    findings = sorted((item.rule, item.effect, str(item.split), item.hits.height) for item in repair.after.findings)
    return repair.after.verdict, repair.after.training, findings, repair.train_command, set(repair.todo)


@pytest.mark.parametrize("apply", [False, True])
@pytest.mark.parametrize(
    "name", [name for name in CASES if any(word in name for word in ("stale", "mixed-audio", "sv-folder", "in-common"))]
)
def test_a_dry_run_foretells_the_result(name, apply):
    case = build_case(name)
    try:
        plan = tts_datacheck.fix(case["target"], case["config"], **keywords(case), apply=apply, dry_run=True)
    except tts_datacheck.DatacheckError as error:
        assert apply and "no list to replace" in str(error)
        return
    assert foretold(plan) == foretold(tts_datacheck.fix(case["target"], case["config"], **keywords(case), apply=apply))


@pytest.mark.parametrize("apply", [False, True])
@pytest.mark.parametrize("trainer", ["ddsp-svc", "gpt-sovits-s2", "so-vits-svc", "style-bert-vits2"])
def test_a_dry_run_knows_that_a_changed_sound_loses_its_features(trainer, apply):
    case = build_case(f"{trainer}/healthy")
    options = keywords(case) | {"apply": apply, "normalize_loudness": -25}
    plan, repair = (tts_datacheck.fix(case["target"], case["config"], **options, dry_run=dry) for dry in (True, False))
    assert (foretold(plan), repair.after.verdict) == (foretold(repair), "crash")


@pytest.mark.parametrize("apply", [False, True])
def test_an_experiment_without_the_gpt_stages_tokens_trains_the_other_stage(apply):
    build_case("gpt-sovits-s2/stale-hubert-too-long")
    plan, repair = (tts_datacheck.fix("logs/voice", apply=apply, dry_run=is_dry) for is_dry in (True, False))
    assert (foretold(plan), repair.after.verdict, repair.after.title) == (foretold(repair), "ok", "GPT-SoVITS")
    assert [item.severity for item in repair.after.findings if item.rule == "missing-step"] == ["warning"]


@pytest.mark.parametrize("apply", [False, True])
def test_a_row_comes_back_once_its_feature_is_made_again(apply):
    build_case("gpt-sovits-s2/stale-hubert-too-long")
    first = tts_datacheck.fix("logs/voice", apply=apply)
    assert (first.after.rows.height, any("datacheck undo" in item for item in first.todo)) == (5, apply)
    if apply:
        tts_datacheck.undo()
    shutil.copy("logs/voice/4-cnhubert/c6.wav.pt", "logs/voice/4-cnhubert/c3.wav.pt")
    soundfile.write("logs/voice/5-wav32k/c3.wav", soundfile.read("logs/voice/5-wav32k/c6.wav")[0] / 2, 32000)
    second = tts_datacheck.fix(apply=apply)
    assert (second.after.rows.height, second.after.verdict, second.rows_set_aside) == (6, "ok", 0)


@pytest.mark.parametrize("apply", [False, True])
@pytest.mark.parametrize(
    ("formatter", "line", "right"),
    [
        ("ljspeech", "c{number}|{text}|{text}", "c1|new words.|new words."),
        ("ljspeech", "c{number}|Dr. {text}|{text}", f"c1|Dr. {TEXTS[1]}|new words."),
        ("thorsten", "c{number}|{text}|{text}", "c1|new words.|new words."),
        ("thorsten", "c{number}|{text}|Dr. {text}", f"c1|new words.|Dr. {TEXTS[1]}"),
    ],
)
def test_a_correction_reaches_the_column_that_trains_and_its_twin(formatter, line, right, apply):
    write_list(line)
    settings, decisions = {"datasets.0.formatter": formatter}, decide(1, new_text="new words.")
    repair = tts_datacheck.fix(
        "metadata.csv", trainer="coqui-vits", settings=settings, decisions=decisions, apply=apply
    )
    assert repair.target.read_text().splitlines()[1].rpartition("/")[2] == right


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_dry_run_of_a_conversion_names_no_temporary_file(trainer, monkeypatch):
    write_list()
    write("wavs/c1.wav", speech(0.1))
    Path("fleeting").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("fleeting"))
    try:
        plan = tts_datacheck.fix("metadata.csv", to=trainer, language="en", dry_run=True)
    except tts_datacheck.DatacheckError as error:
        assert "fleeting" not in str(error)
        return
    assert "fleeting" not in json.dumps(plan.to_json()) + str((plan.after.files, plan.after.remarks))
    repair = tts_datacheck.fix("metadata.csv", to=trainer, language="en")
    assert foretold(plan) == foretold(repair)


def test_the_name_of_both_gpt_sovits_stages_checks_both():
    target = build_case("gpt-sovits-s2/healthy")["target"]
    assert tts_datacheck.scan(target, trainer="gpt-sovits").findings == tts_datacheck.scan(target).findings
    assert tts_datacheck.fix(target, trainer="gpt-sovits").after.title == "GPT-SoVITS"
