"""The VITS family and its neighbours: the run's name, what it starts from, the steps before it, and the version."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import tts_datacheck
from tests import builders
from tests.builders import VitsSet, build_case, edit_json, keywords
from tests.checkpoint_files import save
from tests.repair.test_convert import write_set
from tests.repair.test_pack import NOTES, calls, checkout, start, travel
from tests.trainers.test_checkpoints import generator
from tts_datacheck.config.read import read_config
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.formats.base import Context
from tts_datacheck.measure.tensors.checkpoints import read_checkpoint
from tts_datacheck.project import store
from tts_datacheck.project.record import Project
from tts_datacheck.trainers import TRAINERS
from tts_datacheck.trainers.checkpoints import find

WITH_A_RUN = ("vits", "vits2", "vits-fast", "bert-vits2", "melotts", "so-vits-svc", "style-bert-vits2")
WEIGHTS = generator({"dec.cond.bias": (1,)}, None) | {"iteration": 70}
LISTS = "{'data': {'training_files': 'train.txt', 'validation_files': 'val.txt'}}"


@pytest.fixture(autouse=True)
def at_home(tmp_path):
    (tmp_path / "home").mkdir()
    os.chdir(tmp_path / "home")


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def flag(repair, *names):
    return next(repair.command[repair.command.index(name) + 1] for name in names if name in repair.command)


def run_of(repair):
    return flag(repair, "-m", "--model")


def run_own_steps(repair):
    for step in (step for step in repair.train_steps if step[1] == "-c"):
        subprocess.run([sys.executable, *step[1:]], check=True)


def fix_case(name, **options):
    case = build_case(f"{name}/healthy")
    return tts_datacheck.fix(case.get("target"), case.get("config"), **keywords(case), **options)


@pytest.mark.parametrize("trainer", WITH_A_RUN)
def test_a_set_keeps_its_run_and_a_second_set_gets_another(trainer):
    first = run_of(tts_datacheck.fix(write_set(rows=12), to=trainer))
    write_set(rows=13)
    assert run_of(tts_datacheck.fix()) == first
    shutil.rmtree("datacheck-out")
    assert run_of(tts_datacheck.fix(write_set(rows=12), to=trainer)) != first


def test_the_users_own_run_goes_on_and_another_sets_does_not():
    vits = VitsSet(Path.cwd())
    write("logs/mine/G_1000.pth")
    shutil.copy("config.json", "logs/mine")
    assert run_of(vits.fix()) == "mine"
    edit_json("logs/mine/config.json", data__training_files="other.txt")
    assert run_of(vits.fix()) != "mine"


@pytest.mark.parametrize(
    ("trainer", "place"),
    [
        ("vits", "logs/{}/{}_0.pth"),
        ("vits2", "logs/{}/{}_0.pth"),
        ("so-vits-svc", "logs/{}/{}_0.pth"),
        ("vits-fast", "{}/{}_latest.pth"),
        ("bert-vits2", "{}/models/{}_0.pth"),
        ("style-bert-vits2", "{}/models/{}_0.pth"),
    ],
)
def test_the_checkpoint_and_its_discriminator_reach_the_run_and_replace_nothing(trainer, place):
    for name in ("default_config.yml", "configs/config.json"):
        write(name)
    plain = run_of(fix_case(trainer))
    for part in ("G", "D", "DUR", "WD"):
        save(f"{part}_base.pth", {**WEIGHTS, "part": part})
    repair = tts_datacheck.fix(checkpoint="G_base.pth")
    run_own_steps(repair)
    copies = {part: Path(place.format(run_of(repair), part)) for part in "GD"}
    assert all(copy.read_bytes() == Path(f"{part}_base.pth").read_bytes() for part, copy in copies.items())
    assert run_of(repair) != plain or trainer == "style-bert-vits2"
    copies["G"].write_text("trained")
    run_own_steps(repair)
    assert copies["G"].read_text() == "trained"


def test_bert_vits2_gets_all_its_discriminators_or_none():
    for part in "GD":
        save(f"{part}_base.pth", WEIGHTS)
    places = (Path(step[-1]) for step in fix_case("bert-vits2", checkpoint="G_base.pth").train_steps)
    assert [place.name for place in places if place.suffix == ".pth"] == ["G_0.pth"]


def test_vits_fast_counts_its_epochs_on_from_the_checkpoint():
    for part in "GD":
        save(f"{part}_base.pth", WEIGHTS)
    repair = fix_case("vits-fast", checkpoint="G_base.pth")
    assert (flag(repair, "--cont"), flag(repair, "--max_epochs")) == ("True", "120")


def test_melotts_is_given_the_checkpoint_by_its_flags():
    for part in ("G", "DUR"):
        save(f"{part}_base.pth", WEIGHTS)
    repair = fix_case("melotts", checkpoint="G_base.pth")
    assert [Path(flag(repair, name)).name for name in ("--pretrain_G", "--pretrain_dur")] == [
        "G_base.pth",
        "DUR_base.pth",
    ]


@pytest.mark.parametrize(
    ("trainer", "name", "values"),
    [
        ("gpt-sovits-s1", "a.ckpt", {"pretrained_s1": "a.ckpt"}),
        ("gpt-sovits-s2", "s2G1.pth", {"train.pretrained_s2G": "s2G1.pth", "train.pretrained_s2D": "s2D1.pth"}),
        ("fullsubnet", "a.tar", {"preloaded_model_path": "a.tar"}),
        ("styletts2", "a.pth", {"pretrained_model": "a.pth", "second_stage_load_pretrained": True}),
        ("styletts2", "epoch_1st_00010.pth", {"second_stage_load_pretrained": False}),
    ],
)
def test_the_config_names_the_checkpoint(trainer, name, values):
    for file in (name, "s2D1.pth"):
        save(file, {})
    config = read_config(fix_case(trainer, checkpoint=name).config)
    assert {key: config.get(key) for key in values} == values


def test_gpt_sovits_page_is_told_of_the_checkpoint():
    save("a.ckpt", {})
    assert any(
        "a.ckpt as its pretrained GPT" in line
        for line in tts_datacheck.fix(write_set(), to="gpt-sovits", checkpoint="a.ckpt").todo
    )


def test_styletts2_gets_a_config_and_a_folder_of_its_own_from_the_checkout():
    case = build_case("styletts2/healthy")
    write("Configs/config_ft.yml", Path(case["config"]).read_text())
    write("train_second.py")
    repair = tts_datacheck.fix(write_set(), to="styletts2", root=".")
    assert repair.command[:2] == ("python", "train_finetune.py")
    assert read_config(repair.config).get("log_dir").startswith("Models/my_voice-")


def test_vits_fast_gets_its_language_tags():
    lines = tts_datacheck.fix(write_set(), to="vits-fast").target.read_text().splitlines()
    assert {(text[:4], text[-4:]) for text in (line.split("|")[2] for line in lines)} == {("[EN]", "[EN]")}


def test_vits_fasts_list_is_put_in_place_and_an_earlier_one_is_kept():
    write("short_character_anno.txt", "earlier")
    repair = tts_datacheck.fix(write_set(), to="vits-fast")
    subprocess.run([sys.executable, *repair.steps[1][1:]], check=True)
    assert [path.read_text() for path in sorted(Path().glob("short_*"))] == [repair.target.read_text(), "earlier"]


@pytest.mark.parametrize(("trainer", "key"), [("f5-tts", "--dataset_name"), ("applio", "--model_name")])
def test_two_new_sets_never_share_a_name(trainer, key):
    names = [flag(tts_datacheck.fix(write_set(rows=12), to=trainer, out=out), key) for out in ("one", "two", "one")]
    assert names[0] == names[2] != names[1]


def test_a_repair_in_place_keeps_the_run_and_another_voice_after_it_does_not():
    data = VitsSet(Path.cwd())
    first = run_of(data.fix(apply=True, normalize_loudness=-30))
    assert run_of(tts_datacheck.fix(reset=True)) == first
    for number, clip in enumerate(Path("datacheck-audio").rglob("*.wav")):
        builders.write(clip, builders.speech(1.2, 50 + number))
    assert run_of(tts_datacheck.fix()) != first


def test_an_undo_keeps_the_run():
    first = run_of(VitsSet(Path.cwd()).fix(apply=True, normalize_loudness=-30))
    tts_datacheck.undo()
    assert run_of(tts_datacheck.fix(reset=True)) == first


def test_another_voice_under_the_same_names_gets_another_run():
    first = run_of(tts_datacheck.fix(write_set(rows=12), to="vits"))
    for number in range(12):
        builders.write(f"clips/{number}.wav", builders.speech(3, 50 + number))
    assert first != run_of(tts_datacheck.fix()) == run_of(tts_datacheck.fix())


def test_a_set_keeps_its_run_through_its_edits_and_gets_it_back_when_it_is_restored():
    def run_with(*seeds):
        for number, seed in enumerate(seeds):
            builders.write(f"clips/{number}.wav", builders.speech(3, seed))
        return run_of(tts_datacheck.fix(listed, to="vits"))

    listed = write_set(rows=12)
    first = run_with(*range(12))
    assert run_with(*range(11, 23)) == run_with(*range(22, 34)) == first
    other = run_with(*range(50, 62))
    assert (run_with(*range(12)), run_with(*range(50, 62))) == (first, other) != (first, first)
    assert (run_with(*range(11), 50), run_with(*range(12))) == (other, first)


def test_a_large_set_is_known_by_any_one_of_its_clips():
    sounds = [f"{number:04}" for number in range(1000)]
    project = store.with_sounds(Project(folder=Path()), set(sounds))
    assert store.with_sounds(project, {sounds[-1], "new"}).set_id == project.set_id


@pytest.mark.parametrize("name", ["{}_0.pth", "f0{}40k.pth", "s2{}v2Pro.pth", "Titan-{}-40k.pth", "Super40k{}.pth"])
def test_a_discriminator_is_named_like_its_generator(name):
    generator, discriminator = (Path(name.format(part)) for part in "GD")
    assert (find.partner_of(generator), find.with_partners(generator)) == (discriminator, {"G": generator})
    discriminator.touch()
    assert find.with_partners(generator)["D"] == discriminator


def test_a_corpus_outside_the_checkout_gets_its_template():
    write_set(rows=12)
    write("metadata.csv", "".join(f"clips/{number}.wav,the cat is red.\n" for number in range(12)))
    Path("checkout").mkdir()
    os.chdir("checkout")
    case = build_case("styletts2/healthy", "case")
    write("Configs/config_ft.yml", Path("case", case["config"]).read_text())
    write("train_finetune.py")
    assert tts_datacheck.fix("../metadata.csv", trainer="styletts2", language="en").config


@pytest.mark.parametrize("trainer", ["vits", "vits2"])
def test_a_plain_corpus_gets_a_config_phonemes_and_a_command(trainer):
    write_set(rows=12)
    write("metadata.csv", "".join(f"clips/{number}.wav,the cat is red.\n" for number in range(12)))
    given = {"trainer": trainer, "language": "en", "settings": {"train.epochs": 7, "data.cleaned_text": True}}
    for options in ({"target": "metadata.csv", **given}, {}, {"to": trainer}):
        repair = tts_datacheck.fix(**options)
        assert (repair.after.verdict, repair.command[1], repair.after.rows["text"][0]) == (
            "ok",
            "train.py",
            "ðə kˈæt ɪz ɹˈɛd.",
        )
        assert read_config(repair.config).get("train.epochs") == 7


def test_vits_fast_neither_mixes_in_another_list_nor_starts_a_trained_run_again():
    repair = tts_datacheck.fix(write_set(), to="vits-fast")
    codes = []
    for text in ("", "another set"):
        write("long_character_anno.txt", text)
        codes.append(subprocess.run([sys.executable, *repair.steps[0][1:]], check=False).returncode)
    assert (codes, flag(repair, "--cont")) == ([0, 1], "True")


def test_the_users_own_run_is_still_theirs_once_it_has_trained_on_the_repair():
    data = VitsSet(Path.cwd())
    save("logs/mine/G_100.pth", WEIGHTS)
    first = data.fix(ignore=["checkpoint-mismatch", "incomplete-checkpoint"])
    shutil.copy(first.config, "logs/mine")
    assert run_of(first) == run_of(tts_datacheck.fix()) == "mine"


def test_a_pack_for_so_vits_svc_preprocesses_and_trains_on_lists_of_its_own():
    place = travel(tts_datacheck.fix(write_set(), to="so-vits-svc", pack="set.zip").pack)
    scripts = ["resample.py", "preprocess_flist_config.py", "preprocess_hubert_f0.py", "train.py"]
    trainer = checkout(*scripts, code=f"{NOTES}json.dump({LISTS}, open('configs/config.json', 'w'))\n")
    for name in ("configs/config.json", "train.txt", "val.txt"):
        write(trainer / name)
    assert start(place, cwd=trainer).returncode == 0
    first, *_, last = calls(trainer)
    listed = json.loads((trainer / last[2]).read_text())["data"]["training_files"]
    assert [call[0] for call in calls(trainer)] == scripts
    assert (Path(first[2]).is_dir(), Path(listed)) == (True, Path("logs", last[4], "train.txt"))


def test_a_pack_for_style_bert_vits2_is_copied_to_where_preprocessing_looks():
    place = travel(tts_datacheck.fix(write_set(), to="style-bert-vits2", pack="set.zip").pack)
    trainer = checkout("preprocess_all.py", "train_ms.py")
    assert start(place, cwd=trainer).returncode == 0
    assert (trainer / "Data" / calls(trainer)[0][2] / "esd.list").is_file()


@pytest.mark.parametrize(
    ("trainer", "script", "root"),
    [
        ("vits", "train.py", "."),
        ("vits2", "train.py", "."),
        ("vits-fast", "finetune_speaker_v2.py", "."),
        ("bert-vits2", "train_ms.py", "."),
        ("style-bert-vits2", "style_gen.py", "."),
        ("melotts", "melo/api.py", "melo"),
        ("so-vits-svc", "preprocess_hubert_f0.py", "."),
        ("gpt-sovits-s1", "GPT_SoVITS/s2_train.py", "."),
        ("styletts2", "train_first.py", "."),
        ("fullsubnet", "recipes/dns_interspeech_2020/train.py", "recipes/dns_interspeech_2020"),
    ],
)
def test_another_commit_is_not_compared_but_only_in_the_trainers_own_checkout(trainer, script, root):
    def is_compared():
        return TRAINERS[trainer].version(Context(ScanOptions(), Path(root).absolute())).is_compared

    write(".git/HEAD", "f" * 40)
    assert is_compared()
    write(script)
    assert not is_compared()
    write(".git/HEAD", TRAINERS[trainer].commit.ljust(40, "0"))
    assert is_compared()


@pytest.mark.parametrize(
    ("given", "source", "version", "raises"),
    [
        (None, "", "20250606v2pro", "AssertionError"),
        ("v20250606v2pro", "", "20250606v2pro", "AssertionError"),
        ("48b1a01", "", "48b1a01", "FileNotFoundError"),
        (None, "# Phoneme data file not found", "48b1a01", "FileNotFoundError"),
        ("abcdef0", "    assert os.path.exists(self.path2)", "abcdef0", "AssertionError"),
    ],
)
def test_gpt_sovits_release_asserts_that_its_phonemes_exist(given, source, version, raises):
    case = build_case("gpt-sovits-s1/healthy")
    os.remove("logs/voice/2-name2text.txt")
    if source:
        write("GPT_SoVITS/AR/data/dataset.py", source)
    scan = tts_datacheck.scan(case["target"], case["config"], trainer_version=given)
    assert [finding.raises for finding in scan.findings if finding.effect == "crash"] == [raises]
    assert scan.version.name == version


def test_gpt_sovits_release_reads_its_tokens_first():
    case = build_case("gpt-sovits-s1/healthy")
    for name in ("2-name2text.txt", "6-name2semantic.tsv"):
        os.remove(f"logs/voice/{name}")
    scan = tts_datacheck.scan(case["target"], case["config"])
    assert next(finding.raises for finding in scan.findings if finding.effect == "crash") == "FileNotFoundError"


@pytest.mark.parametrize(
    ("has_checkout", "folder", "raises", "written"),
    [
        (True, "runs", ["Error"], "~/Experiments/FullSubNet"),
        (True, "../../runs", ["Error"], "~/Experiments/FullSubNet"),
        (True, "../../../runs", [], "../../../runs"),
        (True, "~/runs", [], "~/runs"),
        (False, "runs", [], "~/Experiments/FullSubNet"),
        (False, "../../../runs", [], "../../../runs"),
    ],
)
def test_fullsubnet_cannot_save_in_the_checkout_that_it_backs_up(has_checkout, folder, raises, written):
    if has_checkout:
        write("audio_zen/trainer/base_trainer.py", "shutil.copytree(src=top, dst=run)")
    Path("recipes/dns").mkdir(parents=True)
    os.chdir("recipes/dns")
    case = build_case("fullsubnet/healthy")
    write(case["config"], Path(case["config"]).read_text().replace('"runs"', f'"{folder}"'))
    repair = tts_datacheck.fix(case.get("target"), case["config"], **keywords(case))
    assert [finding.raises for finding in repair.before.findings if finding.effect == "crash"] == raises
    assert (repair.after.verdict, read_config(repair.config).get("meta.save_dir")[:-16]) == ("ok", written)


def test_styletts2_gets_a_config_and_a_command_without_a_checkout():
    repair = tts_datacheck.fix(write_set(rows=12), to="styletts2")
    values = yaml.safe_load(repair.config.read_text())
    assert (repair.after.verdict, repair.command[:2]) == ("ok", ("python", "train_finetune.py"))
    assert (values["optimizer_params"]["bert_lr"], Path(values["data_params"]["train_data"])) == (1e-5, repair.target)
    assert any(values["pretrained_model"] in line for line in repair.todo)
    write("train_finetune.py")
    scan = tts_datacheck.scan(config=repair.config, root=".")
    assert [finding.rule for finding in scan.findings if finding.effect == "crash"] == ["missing-list"]


@pytest.mark.skipif("TORCH_PYTHON" not in os.environ, reason="TORCH_PYTHON is not set")
def test_vits_fast_gives_a_lone_generator_the_stock_discriminator_from_epoch_one():
    python = os.environ["TORCH_PYTHON"]
    save("mine.pth", WEIGHTS)
    repair = tts_datacheck.fix(write_set(), to="vits-fast", checkpoint="mine.pth")
    place = Path(run_of(repair), "D_latest.pth")
    step = next([python, *step[1:]] for step in repair.steps if step[-1] == place.as_posix())
    place.parent.mkdir()
    subprocess.run(step, check=True)
    assert not place.exists()
    assert any("pretrained_models/D_0.pth" in line for line in repair.todo)
    write("pretrained_models/D_0.pth")
    stock = "import torch;torch.save({'model':{'w':torch.ones(3)},'iteration':900},'pretrained_models/D_0.pth')"
    for command in ([python, "-c", stock], step):
        subprocess.run(command, check=True)
    assert read_checkpoint(place).get("iteration") == 1
    assert list(read_checkpoint(place).shapes("model")) == ["w"]
