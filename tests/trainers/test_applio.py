"""Applio, beyond its recorded cases, and what it shares with RVC."""

import shutil
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, edit_json, faults, speech, tree, write
from tests.variations import Variation, put, substitute
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.trial.command import usual_command

LIST, CONFIG = "logs/voice/filelist.txt", "logs/voice/config.json"


def clip(name="0_0_1", **changes):
    put(f"logs/voice/sliced_audios/{name}.wav", audio={"rate": 40000, "samples": 120000, "subtype": "FLOAT", **changes})


def feature(path, *shape, **more):
    put(f"logs/voice/{path}", npy={"shape": shape, **more})


def speakers(*labels):
    rows = [row.rpartition("|")[0] for row in Path(LIST).read_text().splitlines()]
    Path(LIST).write_text("\n".join(f"{row}|{labels[number % len(labels)]}" for number, row in enumerate(rows)))


def sliced_again_shorter():
    clip(samples=24000)
    put("logs/voice/sliced_audios/0_0_1.spec.pt", tensor={"shape": [1025, 300]})


def silence_at_another_rate():
    put("logs/mute/sliced_audios/mute48000.wav", audio={"rate": 48000, "samples": 144000, "gain": 0})
    substitute(LIST, "mute40000", "mute48000", 2)


def folders_1_and_2():
    speakers(1, 2)
    edit_json("logs/voice/model_info.json", speakers_id=2)


def upper_case_ending():
    Path("logs/voice/sliced_audios/0_0_1.wav").rename("logs/voice/sliced_audios/0_0_1.WAV")
    substitute(LIST, "0_0_1.wav|", "0_0_1.WAV|")


def at_32k(samples):
    edit_json(CONFIG, data__sample_rate=32000, data__hop_length=320, data__filter_length=1024, data__win_length=1024)
    edit_json(CONFIG, model__upsample_rates=[10, 8, 2, 2], model__upsample_kernel_sizes=[20, 16, 4, 4])
    for name, seconds in {"0_0_0": 3, "0_0_1": 3, "0_0_2": 1.8, "0_0_3": 3, "0_1_1": 1.2}.items():
        clip(name, rate=32000, samples=int(32000 * seconds))
    put("logs/mute/sliced_audios/mute40000.wav", audio={"rate": 32000, "samples": 96000, "gain": 0})
    clip("0_1_0", rate=32000, samples=samples)
    feature("extracted/0_1_0.npy", (samples // 2 - 400) // 320 + 1, 768)


VARIATIONS = {
    "16-bit": Variation(lambda: clip(subtype="PCM_16"), []),
    "24-bit": Variation(lambda: clip(subtype="PCM_24"), []),
    "flac named wav": Variation(lambda: clip(subtype="PCM_24", format="FLAC"), []),
    "stereo": Variation(lambda: clip(channels=2), [("not-mono", "NotImplementedError", [2])]),
    "not audio": Variation(
        lambda: put("logs/voice/sliced_audios/0_0_1.wav", text="x" * 200_000),
        [("unreadable-audio", "LibsndfileError", [2])],
    ),
    "blank line": Variation(lambda: substitute(LIST, "\n", "\n\n"), [("blank-line", "ValueError", [2])]),
    "byte order mark": Variation(
        lambda: substitute(LIST, "logs", "\ufefflogs"), [("byte-order-mark", "FileNotFoundError", [1])]
    ),
    "no feature": Variation(
        lambda: Path("logs/voice/f0/0_0_1.wav.npy").unlink(), [("missing-feature", "FileNotFoundError", [2])]
    ),
    "narrow feature": Variation(
        lambda: feature("extracted/0_0_1.npy", 149, 256), [("wrong-feature-shape", "RuntimeError", [2])]
    ),
    "coarse pitch of 256": Variation(
        lambda: feature("f0/0_0_1.wav.npy", 301, dtype="int64", fill=256), [("bad-feature-values", "IndexError", [2])]
    ),
    "cache of other bins": Variation(
        lambda: put("logs/voice/sliced_audios/0_0_1.spec.pt", tensor={"shape": [513, 300]}),
        [("stale-cache", "RuntimeError", [2])],
    ),
    "unreadable cache": Variation(lambda: put("logs/voice/sliced_audios/0_0_1.spec.pt", text=""), []),
    "sliced again": Variation(
        sliced_again_shorter, [("stale-cache", "RuntimeError", [2]), ("stale-feature", "damage", [2])]
    ),
    "upper-case ending": Variation(upper_case_ending, [("overwrites-audio", "LibsndfileError", [2])]),
    "silence at another rate": Variation(silence_at_another_rate, [("stale-feature", "ValueError", [7, 8])]),
    "named speakers": Variation(lambda: speakers(0, "ben"), [("speaker-not-a-number", "damage", [2, 4, 6, 8])]),
    "one named speaker": Variation(lambda: speakers("ben"), []),
    "folders 1 and 2": Variation(folders_1_and_2, [("speaker-out-of-range", "IndexError", [2, 4, 6, 8])]),
    "36 frames at 32k": Variation(lambda: at_32k(12230), [("too-short", "RuntimeError", [5])]),
    "38 frames at 32k": Variation(lambda: at_32k(12400), []),
    "NaN in the first batch": Variation(lambda: clip(nan=True), [("non-finite-audio", "AttributeError", [2])]),
    "NaN in a later batch": Variation(
        lambda: clip("0_0_2", samples=72000, nan=True), [("non-finite-audio", "damage", [3])]
    ),
    "a killed run's process ids": Variation(lambda: edit_json(CONFIG, process_pids=[1]), []),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_is_predicted_repaired_and_undone(name):
    VARIATIONS[name].check("applio")


@pytest.mark.parametrize("target", ["logs/voice", LIST])
def test_a_healthy_experiment_is_recognised_and_left_as_it_is(target):
    build_case("applio/healthy")
    originals = tree()
    repair = tts_datacheck.fix(target, batch_size=4, apply=True)
    assert (repair.before.trainer, repair.before.certain, repair.changes) == ("applio", True, ())
    assert " ".join(repair.train_command).startswith("python core.py train --model_name voice --sample_rate 40000")
    assert tree() == originals


def test_too_few_steps_lower_the_batch_size_of_the_command_and_not_of_the_config():
    build_case("applio/not-enough-batches")
    originals = tree()
    repair = tts_datacheck.fix(LIST, batch_size=8, apply=True)
    assert (faults(repair.before), repair.after.training.steps_per_epoch) == ([("too-few-steps", "crash", [])], 3)
    assert "--batch_size 4" in " ".join(repair.train_command)
    assert tree() == originals


def test_an_outdated_config_is_corrected_and_no_slice_is_converted():
    build_case("applio/stale-config-rate")
    repair = tts_datacheck.fix("logs/voice", batch_size=4)
    assert {change.action for change in repair.changes} == {"edit-config"}
    assert (repair.after.verdict, repair.command) == ("ok", None)  # it would read the config in logs/
    assert "48000" in tts_datacheck.fix(apply=True).command


def test_the_rate_of_a_slice_that_is_not_listed_can_stop_the_trainer():
    build_case("applio/healthy")
    Path("logs/voice/sliced_audios").rename("logs/voice/moved")
    substitute(LIST, "voice/sliced_audios", "voice/moved", -1)
    clip("left_over", rate=44100)
    assert faults(tts_datacheck.scan(LIST, CONFIG)) == [("wrong-rate", "crash", [])]


def test_a_checkout_without_pretrained_files_gets_a_warning_and_a_patch_that_names_its_config():
    build_case("applio/healthy")
    assert "getattr(config.data" in tts_datacheck.fix("logs/voice", rebucket=True).todo[0]
    put("rvc/train/train.py", text="")
    warnings = [item.message for item in tts_datacheck.scan("logs/voice").findings if item.rule == "missing-step"]
    assert ["f0G40k.pth" in message for message in warnings] == [True]


def recordings(*names, seconds=12, rate=48000):
    for seed, name in enumerate(names):
        write(f"voice/{name}", speech(seconds * rate / 22050, seed), rate)


def test_recordings_are_taken_at_any_rate_and_what_is_skipped_comes_back_with_a_repair():
    recordings("a.WAV", "b.wav", "7/c.wav", "takes/d.wav", "2024/e.wav", "f.aiff")
    write("voice/b.wav", speech(20).repeat(2).reshape(-1, 2), 22050, "PCM_24")
    Path("logs/voice").mkdir(parents=True)
    repair = tts_datacheck.fix("voice", trainer="applio")
    assert sorted(faults(repair.before)) == [
        ("not-wav", "drop", [5]),
        ("speaker-not-a-number", "drop", [6]),
        ("speaker-out-of-range", "crash", [1]),
    ]
    assert (repair.after.verdict, repair.after.training.rows_trained) == ("ok", 6)
    assert sorted(path.name for path in repair.target.iterdir()) == ["0", "1", "2", "7"]
    name = repair.train_command[4]
    assert not Path("logs", name).exists()
    assert repair.train_steps[0][2:7] == (
        "preprocess",
        "--model_name",
        name,
        "--dataset_path",
        repair.target.as_posix(),
    )
    assert repair.train_command[4:7] == (name, "--sample_rate", "48000")


@pytest.mark.parametrize(
    ("cutting", "lost"),
    [("Automatic", []), ("Simple", [("too-short", "drop", [2])]), ("Skip", [("too-long", "drop", [1])])],
)
def test_the_way_of_cutting_decides_which_recordings_are_lost(cutting, lost):
    recordings("long.wav")
    recordings("short.wav", seconds=2)
    assert faults(tts_datacheck.scan("voice", trainer="applio", settings={"cut_preprocess": cutting})) == lost


def test_a_folder_among_the_web_uis_datasets_needs_no_trainer_named():
    recordings("a.wav")
    put("rvc/train/train.py", text="")
    shutil.copytree("voice", "assets/datasets/voice")
    assert tts_datacheck.scan("assets/datasets/voice").trainer == "applio"


@pytest.mark.parametrize(("rate", "chosen"), [(48000, 48), (96000, 48), (44100, 40), (32000, 32), (22050, 40)])
def test_a_repair_for_rvc_names_a_rate_that_suits_the_recordings_and_the_buttons(rate, chosen):
    recordings("a.wav", seconds=3, rate=rate)
    repair = tts_datacheck.fix("voice", trainer="rvc")
    assert repair.after.rows["rate"].to_list() == [chosen * 1000]
    assert all(part in repair.todo[-1] for part in (f"{chosen}k", repair.target.as_posix(), '"Process data"'))
    assert ("switch the version" in repair.todo[-1]) == (chosen == 32)


def checkout(version, flag="--model_name"):
    put("rvc/train/train.py", text="")
    put("core.py", text=f'parser.add_argument("{flag}")')
    put("assets/config.json", text=f'{{\n  "version": "{version}"\n}}')


@pytest.mark.parametrize(
    ("flag", "version", "extracting", "start"),
    [
        (
            "--model_name",
            "3.6.4",
            "--sample_rate 48000 --include_mutes 2",
            "--custom_pretrained True --g_pretrained_path",
        ),
        ("--model-name", "3.6.4+", "--sample-rate 48000 --include-mutes 2", "--custom-pretrained --g-pretrained-path"),
    ],
)
def test_the_commands_have_the_flags_of_the_checkout(flag, version, extracting, start):
    checkout("3.6.4", flag)
    recordings("a.wav")
    put("G_base.pth", text="")
    repair = tts_datacheck.fix("voice", trainer="applio", checkpoint="G_base.pth")
    assert (
        " ".join(repair.train_steps[1])
        == f"python core.py extract {flag} {repair.train_command[4]} {extracting} --gpu 0"
    )
    assert (repair.after.version.name, f"{start} G_base.pth" in " ".join(repair.train_command)) == (version, True)
    assert repair.train_command[-1] == "rvc/models/pretraineds/hifi-gan/f0D48k.pth"


@pytest.mark.parametrize(("version", "count"), [("3.6.2", 16), ("3.6.3", 16), ("3.6.4", 14)])
def test_the_training_script_gets_as_many_arguments_as_its_release_reads(version, count):
    build_case("applio/healthy")
    checkout(version)
    command, _ = usual_command(ScanOptions(target=Path("logs/voice")))
    assert (len(command) - 1, command[-2]) == (count, "HiFi-GAN")


def test_earlier_releases_multiply_the_batch_by_the_gpus():
    build_case("applio/healthy")
    earlier = tts_datacheck.fix("logs/voice", gpus=2, batch_size=1, trainer_version="3.6.2")
    assert earlier.before.training == tts_datacheck.scan("logs/voice", gpus=2, batch_size=2).training
    assert "--batch_size 1 " in " ".join(earlier.train_command)


@pytest.mark.parametrize(
    ("script", "version"), [("train/train.py", "2.3.260718"), ("infer/modules/train/train.py", "2.2.231006")]
)
def test_rvc_trains_on_every_gpu_and_from_the_checkpoint(script, version):
    build_case("rvc/healthy")
    for name in (script, "base/G_1.pth", "base/D_1.pth"):
        put(name, text="")
    repair = tts_datacheck.fix("logs/voice", gpus=2, checkpoint="base/G_1.pth")
    assert repair.train_command[-6:] == ("-g", "0-1", "-pg", "base/G_1.pth", "-pd", "base/D_1.pth")
    assert repair.after.version.name == version
