"""`--pack`: the archive trains wherever it is unpacked."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import CASES, VitsSet, build_case, edit_json, keywords, skip_if_a_space_stops, speech, tree, write
from tests.checkpoint_files import save
from tests.project.visitor import Visitor
from tests.repair.test_convert import write_set
from tests.trainers.test_checkpoints import lightning
from tts_datacheck import DatacheckError
from tts_datacheck.trainers import TRAINERS

# It stands in for any script of a trainer, and notes how it was started.
NOTES = "import json, sys\nwith open('calls', 'a') as file:\n    print(json.dumps(sys.argv), file=file)\n"
# As Applio and Style-Bert-VITS2 do, it ends with 0 even if it gets only as far as the file `fails` says.
PRODUCES = """import pathlib
def make(name, text="made"):
    if not (pathlib.Path("fails").exists() and name.endswith(open("fails").read())):
        pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(name).write_text(text)
if sys.argv[0] == "preprocess_all.py":
    for part in ("train", "val"):
        make(f"Data/{sys.argv[2]}/{part}.list", f"Data/{sys.argv[2]}/wavs/{part}.wav|ana\\n")
        make(f"Data/{sys.argv[2]}/wavs/{part}.wav.npy")
if sys.argv[0] == "core.py" and sys.argv[1] != "train":
    make(f"logs/{sys.argv[3]}/" + ("filelist.txt" if sys.argv[1] == "extract" else "sliced_audios/0_0_0.wav"))
"""
SAMPLER = (
    "def DistributedBucketSampler(data, size, boundaries):\n    print(boundaries)\n"
    "DistributedBucketSampler(None, 4, [32, 300,\n    400])\n"
)


@pytest.fixture(autouse=True)
def at_home(tmp_path):
    (tmp_path / "home").mkdir()
    os.chdir(tmp_path / "home")


@pytest.fixture
def vits(at_home):
    return VitsSet(Path.cwd())


def travel(archive, name="遠い place"):
    """To a machine that has nothing of the first."""
    home = Path.cwd()
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(home.parent / name)
        assert not [item for item in packed.namelist() if home.as_posix().encode() in packed.read(item)]
    os.chdir(home.parent)
    shutil.rmtree(home)
    return home.parent / name


def arrive(repair):
    """CosyVoice's tools cut a path at a space, so its pack refuses such a place."""
    return travel(repair.pack, "遠い") if repair.after.trainer == "cosyvoice" else travel(repair.pack)


def record_of(place):
    return json.loads((place / "start.json").read_text(encoding="utf-8"))


def start(place, *arguments, cwd=None):
    command = [sys.executable, "-I", place / "start.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False)


def only_set_paths(place):
    (place / "start.json").write_text(json.dumps(record_of(place) | {"command": []}))
    return start(place).stdout


def checkout(*scripts, code=NOTES + PRODUCES):
    for script in scripts:
        Path("trainer", script).parent.mkdir(parents=True, exist_ok=True)
        Path("trainer", script).write_text(code)
    return Path("trainer").resolve()


def calls(folder):
    return [json.loads(line) for line in (folder / "calls").read_text(encoding="utf-8").splitlines()]


def scan_unpacked(repair, place):
    folder = place / record_of(place)["folder"]
    target, _, val = only_set_paths(place).partition(" is ")[2].partition(".\n")[0].partition(", ")
    config = next(iter(folder.glob("config.*")), None) or next(iter(folder.glob("*/config.*")), None)
    settings = {key: value for key, value in repair.settings.items() if not key.endswith(("_dir", "_path"))}
    given = {item.origin: item.value for item in repair.after.settings}
    flags = {"batch_size": given.get("--batch-size"), "gpus": given.get("--gpus"), "trainer": repair.after.trainer}
    return tts_datacheck.scan(
        target, config, settings=settings, root=place, val=None if config else val or None, **flags
    )


def pack_case(name):
    case = build_case(name)
    return tts_datacheck.fix(case.get("target"), case.get("config"), **keywords(case), pack="set.zip")


def heard(scan):
    return sorted(scan.rows.select("split", "digest", "text").rows(), key=str)


@pytest.mark.parametrize(
    "trainer", [name for name in TRAINERS if name not in ("fullsubnet", "diffsinger", "huggingface")]
)
def test_a_conversion_arrives_whole(trainer):
    skip_if_a_space_stops(trainer)
    repair = tts_datacheck.fix(write_set(), to=trainer, one_speaker=trainer in ("rvc", "qwen3-tts"), pack="set.zip")
    there = scan_unpacked(repair, arrive(repair))
    assert (there.verdict, heard(there)) == ("ok", heard(repair.after))


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy")])
def test_a_trainers_own_set_arrives_with_its_features(name):
    repair = pack_case(name)
    there = scan_unpacked(repair, arrive(repair))
    assert (there.verdict, there.training, heard(there)) == ("ok", repair.after.training, heard(repair.after))


def test_the_trainer_starts_in_its_folder_with_further_arguments(vits):
    place = travel(vits.fix(pack="set.zip").pack)
    trainer = checkout("train.py")
    assert "--trainer-folder FOLDER" in start(place).stderr
    assert start(place, "--more", "1", cwd=trainer).returncode == 0
    assert start(place, "--trainer-folder", "trainer").returncode == 0
    first, second = calls(trainer)
    assert first == [*second, "--more", "1"]
    assert tts_datacheck.scan(config=first[2], root=trainer).verdict == "ok"


def test_it_can_be_moved_again_and_keeps_what_was_edited(vits):
    place = travel(vits.fix(pack="set.zip").pack)
    only_set_paths(place)
    edit_json(next(place.glob("*/config.json")), train__batch_size=3)
    place = place.rename(place.with_name("elsewhere"))
    only_set_paths(place)
    files = tree(place)
    only_set_paths(place)
    scan = tts_datacheck.scan(config=next(place.glob("*/config.json")))
    assert (scan.verdict, scan.enough.batch.size, tree(place)) == ("ok", 3, files)


def test_new_buckets_reach_a_stock_script_which_stays_as_it_is(vits):
    repair = vits.fix(rebucket=True, pack="set.zip")
    place, trainer = travel(repair.pack), checkout("train.py", code=SAMPLER)
    assert start(place, cwd=trainer).stdout.endswith(f"{repair.boundaries}\n")
    assert (trainer / "train.py").read_text(encoding="utf-8") == SAMPLER


def test_the_steps_before_training_run_once():
    write_set()
    place = travel(tts_datacheck.fix("clips", to="applio", pack="set.zip").pack)
    trainer = checkout("core.py")
    start(place, cwd=trainer), start(place, cwd=trainer)
    assert [call[1] for call in calls(trainer)] == ["preprocess", "extract", "train", "train"]
    assert len(list(next(Path(part) for part in calls(trainer)[0] if place.name in part).rglob("*.wav"))) == 24
    shutil.rmtree(trainer)
    start(place, cwd=checkout("core.py"))
    assert [call[1] for call in calls(trainer)] == ["preprocess", "extract", "train"]


def test_the_words_come_along_beside_their_phonemes():
    repair = tts_datacheck.fix(write_set(), to="vits", pack="set.zip")
    there = scan_unpacked(repair, travel(repair.pack))
    assert sorted(there.rows["words"]) == sorted(repair.after.rows["words"]) != sorted(there.rows["text"])


def test_rvc_finds_its_experiment_in_its_own_folder_and_loses_none_of_another_set():
    case = build_case("rvc/healthy")
    Path("train").mkdir()
    Path("train/train.py").touch()
    place = travel(tts_datacheck.fix(case["target"], case["config"], **keywords(case), pack="set.zip").pack)
    trainer, other = checkout("train/train.py"), Path("trainer", case["target"])
    other.parent.mkdir(parents=True)
    other.write_text("another set")
    assert ("another set" in start(place, cwd=trainer).stderr, other.read_text(encoding="utf-8")) == (
        True,
        "another set",
    )
    other.unlink()
    assert (start(place, cwd=trainer).returncode, len(calls(trainer))) == (0, 1)
    assert tts_datacheck.scan(other, trainer="rvc", root=trainer, batch_size=2).verdict == "ok"


def test_two_singers_packs_never_share_the_trainers_folder():
    places = []
    for seed, name in enumerate(("ana", "bo")):
        for number in range(6):
            write(f"{name}/{name}{number}.wav", speech(3, 10 * seed + number))
        with zipfile.ZipFile(tts_datacheck.fix(name, to="ddsp-svc", pack=f"{name}.zip").pack) as archive:
            archive.extractall(place := Path(f"far/{name}").resolve())
        places.append(place)
    trainer = checkout(*record_of(place)["marks"])
    assert [start(place, cwd=trainer).returncode for place in (*places, places[0])] == [0, 1, 0]
    (trainer / "data").rename(trainer / "ana's data")
    assert [start(place, cwd=trainer).returncode for place in places[::-1]] == [0, 1]
    assert {path.stem[:2] for path in (trainer / "data").rglob("*.wav")} == {"bo"}
    write(next((trainer / "data").rglob("*.wav")).with_name("mine.wav"), speech())
    assert start(places[1], cwd=trainer).returncode == 1


def test_rvc_is_packed_with_its_command_and_stock_weights_where_its_folder_is_not_known():
    repair = pack_case("rvc/healthy")
    record = record_of(travel(repair.pack))
    assert (repair.cwd, record["marks"], len(record["copies"])) == (None, ["train/train.py"], 3)
    assert record["command"][record["command"].index("-pg") + 1].startswith("assets/pretrained")


@pytest.mark.parametrize("edits", [False, True])
def test_pipers_cache_goes_once_the_list_is_edited_there(edits):
    place = travel(tts_datacheck.fix(write_set(), to="piper", pack="set.zip").pack)
    command = record_of(place)["command"]
    only_set_paths(place)
    (cache := place / command[command.index("--data.cache_dir") + 1]).mkdir()
    (listed,) = place.glob("*/metadata.csv")
    listed.write_bytes(listed.read_bytes().replace(b"rain a.", b"snow." if edits else b"rain a."))
    only_set_paths(place)
    assert cache.exists() != edits


def test_a_checkpoint_that_a_page_needs_comes_along():
    save("G.pth", {"model": {}})
    options = {"one_speaker": True, "checkpoint": "G.pth", "ignore": ["checkpoint-mismatch", "incomplete-checkpoint"]}
    place = travel(tts_datacheck.fix(write_set(), to="rvc", pack="set.zip", **options).pack)
    assert next(place.rglob("G.pth")).as_posix() in start(place).stdout


def test_ddsp_svcs_checkpoint_neither_replaces_nor_hides_behind_another_run():
    write_set()
    save("base.pt", {"model": {}})
    ignored = ["checkpoint-mismatch", "incomplete-checkpoint"]
    place = travel(tts_datacheck.fix("clips", to="ddsp-svc", checkpoint="base.pt", ignore=ignored, pack="set.zip").pack)
    trainer = checkout(*record_of(place)["marks"])
    first = trainer / next(part for part in record_of(place)["steps"][-1] if part.endswith("model_0.pt"))
    first.parent.mkdir(parents=True)
    first.write_bytes(b"mine")
    assert ("another run" in start(place, cwd=trainer).stderr, first.read_bytes()) == (True, b"mine")
    first.unlink()
    assert (start(place, cwd=trainer).returncode, first.exists()) == (0, True)


def test_only_an_edit_to_what_was_packed_makes_preprocessing_run_again():
    place = travel(tts_datacheck.fix(write_set(), to="style-bert-vits2", pack="set.zip").pack)
    trainer, (listed,) = checkout(*record_of(place)["marks"]), place.rglob("esd.list")
    start(place, cwd=trainer)
    write(listed.parent / "wavs/made.wav", speech())
    start(place, cwd=trainer)
    listed.write_text(listed.read_text(encoding="utf-8").replace("rain", "snow"))
    start(place, cwd=trainer)
    assert [call[0].startswith("preprocess") for call in calls(trainer)] == [True, False, False, True, False]
    assert "snow" in next(trainer.rglob("esd.list")).read_text(encoding="utf-8")


@pytest.mark.parametrize(("trainer", "made"), [("vits", "clips-1/clips/1.spec.pt"), ("so-vits-svc", "44k/0/1.wav")])
def test_what_the_trainer_made_of_a_clip_goes_once_that_is_replaced(trainer, made):
    place = travel(tts_datacheck.fix(write_set(), to=trainer, pack="set.zip").pack)
    only_set_paths(place)
    clip, made = next(place.rglob("1.wav")), place / record_of(place)["folder"] / made
    write(made, speech())
    only_set_paths(place)
    assert made.exists()
    write(clip, speech(4))
    only_set_paths(place)
    assert not made.exists()


def test_an_edited_set_is_not_sliced_into_applios_earlier_experiment():
    write_set()
    place = travel(tts_datacheck.fix("clips", to="applio", pack="set.zip").pack)
    trainer = checkout("core.py")
    start(place, cwd=trainer)
    (trainer / "datacheck-sets.json").unlink()  # as in a fresh copy, into which the experiment was restored
    assert start(place, cwd=trainer).returncode == 0
    next(place.rglob("1.wav")).unlink()
    assert ("Rename it" in start(place, cwd=trainer).stderr, len(calls(trainer))) == (True, 6)


def test_the_trainers_copy_follows_a_clip_that_is_deleted_or_replaced_by_an_older_one():
    place = travel(tts_datacheck.fix(write_set(), to="style-bert-vits2", pack="set.zip").pack)
    trainer = checkout(*record_of(place)["marks"])
    start(place, cwd=trainer)
    next(place.rglob("2.wav")).unlink()
    write(older := next(place.rglob("1.wav")), speech(4))
    os.utime(older, (1e9, 1e9))
    assert start(place, cwd=trainer).returncode == 0
    assert (next(trainer.rglob("1.wav")).read_bytes(), list(trainer.rglob("2.wav"))) == (older.read_bytes(), [])


def test_a_clip_that_is_moved_to_another_speaker_is_an_edit():
    place = travel(tts_datacheck.fix(write_set(rows=8), to="applio", pack="set.zip").pack)
    trainer = checkout("core.py")
    assert start(place, cwd=trainer).returncode == 0
    first, second = (place / name for name in record_of(place)["clip_folders"])
    last = max(first.glob("*.wav"))
    last.rename(second / f"0-{last.name}")
    assert "Rename it" in start(place, cwd=trainer).stderr


@pytest.mark.parametrize(
    ("to", "unmade", "steps"),
    [
        ("style-bert-vits2", ".list", ["-m", "-m", "-c"]),
        ("style-bert-vits2", "val.wav.npy", ["-m", "-m", "-c"]),
        ("applio", ".wav", ["preprocess", "preprocess", "extract", "train"]),
        ("applio", "filelist.txt", ["preprocess", "extract", "extract", "train"]),
    ],
)
def test_a_step_that_ends_with_0_but_made_too_little_is_not_done(to, unmade, steps):
    place = travel(tts_datacheck.fix(write_set(), to=to, pack="set.zip").pack)
    trainer = checkout(*record_of(place)["marks"])
    (trainer / "fails").write_text(unmade)
    assert "did not make" in start(place, cwd=trainer).stderr
    (trainer / "fails").unlink()
    assert (start(place, cwd=trainer).returncode, [call[1] for call in calls(trainer)]) == (0, steps)


def test_melotts_waits_for_a_list_with_rows_and_keeps_the_edits_to_the_config_that_it_makes():
    place = travel(tts_datacheck.fix(write_set(rows=10), to="melotts", pack="set.zip").pack)
    trainer = checkout(*record_of(place)["marks"])
    code = """import pathlib, sys
beside = pathlib.Path(sys.argv[2]).with_name
beside("train.list").write_text(open("rows").read())
beside("config.json").write_text('{"train": {"batch_size": 6}, "data": {}}')
if open("rows").read() == "killed":
    import os, signal
    os.kill(os.getppid(), signal.SIGTERM)
"""
    (trainer / "preprocess_text.py").write_text(code)
    (trainer / "rows").touch()
    assert "did not make" in start(place, cwd=trainer).stderr
    (trainer / "rows").write_text("a row")
    start(place, cwd=trainer)
    config = next(place.rglob("config.json"))
    assert json.loads(config.read_text(encoding="utf-8"))["train"] == {"batch_size": 2}

    edited = {"train": {"batch_size": 5, "epochs": 77}, "data": {"sampling_rate": 44100}}
    config.write_text(json.dumps(edited))
    for name, rows in (("second", ""), ("aside", "killed"), ("third", "a row"), ("fourth", "a row")):
        (trainer / "rows").write_text(rows)
        place = place.rename(place.with_name(name))
        (trainer / "datacheck-sets.json").unlink()  # as in a fresh checkout
        start(place, cwd=trainer)
    assert json.loads(next(place.rglob("config.json")).read_text(encoding="utf-8")) == edited


def test_a_step_that_writes_into_the_set_runs_again_for_a_new_unpacking():
    archive = shutil.copy(tts_datacheck.fix(write_set(), to="bert-vits2", pack="set.zip").pack, Path.cwd().parent)
    place = travel(archive)
    lists = "if '--train-path' in sys.argv:\n    open(sys.argv[6], 'w').write('a row')\n"
    trainer = checkout(*record_of(place)["marks"], "default_config.yml", code=NOTES + lists)
    (trainer / "configs").mkdir()
    (trainer / "configs/config.json").write_text('{"train": {}, "data": {}}')
    for _ in range(2):
        assert start(place, cwd=trainer).returncode == 0
        shutil.rmtree(place)
        shutil.unpack_archive(archive, place)
    assert [call[0] for call in calls(trainer)].count("bert_gen.py") == 2


def test_another_batch_size_goes_on_in_applios_experiment():
    def experiment(size):
        with zipfile.ZipFile(
            tts_datacheck.fix("list.txt", to="applio", batch_size=size, pack="set.zip").pack
        ) as packed:
            return json.loads(packed.read("start.json"))["experiment"]

    write_set()
    assert experiment(5) == experiment(6)


def test_styletts2s_pack_says_where_its_stock_model_is():
    place = travel(tts_datacheck.fix(write_set(), to="styletts2", pack="set.zip").pack)
    assert "StyleTTS2-LibriTTS" in only_set_paths(place)


def test_a_step_is_not_done_by_what_it_made_earlier_nor_once_that_is_gone():
    place = travel(tts_datacheck.fix(write_set(), to="style-bert-vits2", pack="set.zip").pack)
    trainer = checkout(*record_of(place)["marks"])
    start(place, cwd=trainer)
    shutil.rmtree(trainer / "Data")
    assert (start(place, cwd=trainer).returncode, len(calls(trainer)), len(list(trainer.rglob("*.wav")))) == (0, 4, 24)
    write(next(place.rglob("1.wav")), speech(4))
    (trainer / "fails").write_text(".npy")
    assert "train.wav.npy" in start(place, cwd=trainer).stderr


@pytest.mark.parametrize(("name", "features"), [("applio", "extracted"), ("rvc", "3_feature768")])
def test_an_experiment_gets_the_features_of_which_its_index_is_made(name, features):
    repair = pack_case(f"{name}/healthy")
    (folder,) = (path for path in Path("logs").iterdir() if path.name != "mute")
    wanted = {path: path.read_bytes() for path in (*folder.glob(f"{features}/*"), *folder.glob("model_info.json"))}
    place = travel(repair.pack)
    trainer = checkout(*record_of(place)["marks"])
    assert start(place, cwd=trainer).returncode == 0
    os.chdir(trainer)
    there = {path: path.read_bytes() for path in (*folder.glob(f"{features}/*"), *folder.glob("model_info.json"))}
    assert there == wanted != {}


@pytest.mark.parametrize("is_removed", [False, True])
def test_unpacking_again_leaves_the_trainers_copy_as_the_user_edited_it(is_removed):
    archive = shutil.copy(tts_datacheck.fix(write_set(), to="style-bert-vits2", pack="set.zip").pack, "..")
    archive = Path(archive).resolve()
    place = travel(archive)
    trainer = checkout(*record_of(place)["marks"])
    start(place, cwd=trainer)
    next(trainer.rglob("esd.list")).write_text("mine")
    next(trainer.rglob("2.wav")).unlink()
    write(next(trainer.rglob("1.wav")), speech(4))
    edited = tree(trainer / "Data")
    shutil.rmtree(place if is_removed else "nothing", ignore_errors=True)
    shutil.unpack_archive(archive, place)
    assert (start(place, cwd=trainer).returncode, tree(trainer / "Data")) == (0, edited)
    os.utime(next(trainer.rglob("esd.list")), (0, 0))
    start(place, cwd=trainer)
    assert [call[1] for call in calls(trainer)] == ["-m", "-c", "-m", "-c", "-c"]  # the edit is preprocessed, once
    (listed,) = place.rglob("esd.list")
    listed.write_text(listed.read_text(encoding="utf-8").replace("rain", "snow"))
    start(place, cwd=trainer)
    assert [path.read_text(encoding="utf-8") for path in sorted(trainer.rglob("esd.list*"))] == [
        listed.read_text(encoding="utf-8"),
        "mine",
    ]


def test_unpacking_again_keeps_a_cache_and_a_fresh_folder_has_its_steps_run():
    archive = Path(shutil.copy(tts_datacheck.fix(write_set(), to="so-vits-svc", pack="set.zip").pack, "..")).resolve()
    place = travel(archive)
    (place / "start.json").write_text(record := json.dumps(record_of(place) | {"steps": record_of(place)["steps"][:1]}))
    trainer = checkout(*record_of(place)["marks"])
    for is_removed in (False, False, True):
        shutil.rmtree(place if is_removed else "nothing", ignore_errors=True)
        shutil.unpack_archive(archive, place)
        (place / "start.json").write_text(record)
        start(place, cwd=trainer)
    assert [call[0] == "resample.py" for call in calls(trainer)] == [True, False, False, True, False]


@pytest.mark.parametrize("language", ["de", "en"])
def test_the_note_on_inference_in_another_language_travels(language):
    repair = tts_datacheck.fix(write_set(), to="vits", language=language, pack="set.zip")
    notes = [note for note in repair.todo if "own inference" in note]
    again = tts_datacheck.fix(repair.target, repair.config, pack="again.zip")
    there = json.loads(zipfile.ZipFile(again.pack).read("start.json"))["notes"]
    assert [note for note in there if "own inference" in note] == notes
    assert [note for note in only_set_paths(travel(repair.pack)).split("\n") if "own inference" in note] == notes
    assert len(notes) == (language == "de")


def test_the_note_on_inference_outlasts_a_repair_in_place(vits):
    first = vits.fix(language="de", apply=True, settings={"data.text_cleaners": ["english_cleaners2"]})
    (note,) = (note for note in first.todo if "own inference" in note)
    tts_datacheck.fix()
    assert note in only_set_paths(travel(tts_datacheck.fix(pack="set.zip").pack))


def test_f5s_dataset_keeps_its_name():
    repair = tts_datacheck.fix(write_set(), to="f5-tts", settings={"dataset_name": "ana"}, pack="set.zip")
    command = record_of(travel(repair.pack))["command"]
    assert command[command.index("--dataset_name") + 1] == "ana"


def test_a_trainer_with_only_a_page_gets_its_steps():
    place = travel(tts_datacheck.fix(write_set(), to="rvc", one_speaker=True, pack="set.zip").pack)
    run = start(place)
    assert (run.returncode, (place / record_of(place)["folder"]).as_posix() in run.stdout) == (0, True)


def test_the_checkpoint_comes_along():
    save("base.ckpt", lightning())
    weights = Path("base.ckpt").read_bytes()
    place = travel(tts_datacheck.fix(write_set(), to="piper", checkpoint="base.ckpt", pack="set.zip").pack)
    command = record_of(place)["command"]
    assert (place / command[command.index("--model.warmstart_ckpt") + 1]).read_bytes() == weights


def test_a_changed_set_is_unpacked_beside_the_caches_of_the_one_before():
    def folder():
        return json.loads(zipfile.ZipFile(tts_datacheck.fix(pack="set.zip").pack).read("start.json"))["folder"]

    tts_datacheck.fix(write_set(), to="piper")
    first, again = folder(), folder()
    write("clips/1.wav", speech(3, 99))
    assert first == again != folder()
    assert tts_datacheck.fix().pack is None


@pytest.mark.parametrize("name", ["mine.zip", "set.tar", "wavs"])
def test_no_other_file_is_replaced(name, vits):
    Path("mine.zip").write_bytes(b"mine")
    with pytest.raises(DatacheckError, match="--pack"):
        vits.fix(pack=name)
    assert (Path("mine.zip").read_bytes(), Path("datacheck-out").exists()) == (b"mine", False)


def test_a_set_that_would_crash_is_not_packed():
    repair = pack_case("gpt-sovits-s2/v2pro-missing-sv-folder")
    assert (repair.after.verdict, repair.pack, Path("set.zip").exists()) == ("crash", None, False)


def test_the_app_packs_the_set_as_it_is(vits):
    app = Visitor().open("train.txt", config="config.json")
    app.post("pack")
    assert "set.zip" in app.get("train")
    place = travel(app.view.round.folder / "set.zip")
    only_set_paths(place)
    assert tts_datacheck.scan(config=next(place.glob("*/config.json"))).verdict == "ok"


BEGINS_ANEW = """if sys.argv[0] == "preprocess_all.py":
    import shutil
    home = f"Data/{sys.argv[2]}"
    shutil.rmtree(f"{home}/models", ignore_errors=True)
    make(f"{home}/models/G_0.safetensors")
    names = dict.fromkeys(line.split("|")[1] for line in open(f"{home}/esd.list", encoding="utf-8"))
    make(f"{home}/config.json", json.dumps({"data": {"spk2id": {name: at for at, name in enumerate(names)}}}))
"""


def trained_for_a_while():
    place = travel(tts_datacheck.fix(write_set(), to="style-bert-vits2", pack="set.zip").pack)
    trainer = checkout(*record_of(place)["marks"], code=NOTES + PRODUCES + BEGINS_ANEW)
    start(place, cwd=trainer)
    (home,) = (trainer / "Data").iterdir()
    (home / "models/G_1000.pth").write_text("trained")
    return place, trainer, home


@pytest.mark.parametrize("fails_first", [False, True])
def test_preprocessing_again_keeps_the_checkpoints_the_speakers_numbers_and_an_edited_list(fails_first):
    place, trainer, home = trained_for_a_while()
    numbers = json.loads((home / "config.json").read_text(encoding="utf-8"))["data"]["spk2id"]
    for name in ("val.list", "wavs/a.spec.pt"):
        (home / name).write_text("by hand")
    (home / "esd.list").write_bytes((home / "esd.list").read_bytes().partition(b"\n")[2])
    if fails_first:
        (trainer / "fails").write_text(".npy")
        assert start(place, cwd=trainer).returncode == 1
        (trainer / "fails").unlink()
    assert start(place, cwd=trainer).returncode == 0
    assert ((home / "models/G_1000.pth").read_text(encoding="utf-8"), (home / "wavs/a.spec.pt").exists()) == (
        "trained",
        False,
    )
    assert (json.loads((home / "config.json").read_text(encoding="utf-8"))["data"]["spk2id"], len(numbers)) == (
        numbers,
        2,
    )
    assert "by hand" in [
        path.read_text(encoding="utf-8") for path in (trainer / "datacheck-replaced").rglob("val.list.*")
    ]


def test_with_other_speakers_the_run_begins_anew_and_its_checkpoints_are_kept():
    place, trainer, home = trained_for_a_while()
    listed = (home / "esd.list").read_bytes()
    (home / "esd.list").write_bytes(b"a.wav|new|EN|Hello.\n" + listed)
    assert "begins anew" in start(place, cwd=trainer).stdout
    assert [path.parts[len(trainer.parts)] for path in trainer.rglob("G_1000.pth")] == ["datacheck-replaced"]
    assert json.loads((home / "config.json").read_text(encoding="utf-8"))["data"]["spk2id"]["new"] == 2
    (home / "esd.list").write_bytes(listed)
    start(place, cwd=trainer)
    assert (home / "models/G_1000.pth").read_text(encoding="utf-8") == "trained"
    assert list(json.loads((home / "config.json").read_text(encoding="utf-8"))["data"]["spk2id"].values()) == [0, 1]


def test_the_trainers_folder_may_be_named_by_the_top_of_its_checkout(vits):
    place = travel(vits.fix(pack="set.zip").pack)
    trainer = checkout("inner/train.py")
    assert start(place, "--trainer-folder", trainer).returncode == 0
    assert len(calls(trainer / "inner")) == 1
