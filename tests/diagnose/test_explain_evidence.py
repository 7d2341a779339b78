"""A set confirms a cause only if it explains this very message."""
# ruff: noqa: E501 - a message reads best on one line

import os
from pathlib import Path

import pytest

from tests.builders import build_case, keywords, scan_with_values
from tests.diagnose.test_explain import AUDIO, traceback
from tts_datacheck.diagnose.explain import confirm, explain

ABSENT = "FileNotFoundError: [Errno 2] No such file or directory: "
FILTER, SYMBOLS = "data_utils.py:_filter", "text/__init__.py:cleaned_text_to_sequence"
UNPACK, RATE = "ValueError: not enough values to unpack", "ValueError: {} SR doesn't match target {} SR"
NO_KEY = "AttributeError: 'HParams' object has no attribute "
# A recorded set, a log, and whether that set's fault is the log's.
LOGS = [
    ("vits/missing-file", FILTER, f"{ABSENT}'wavs/t06.wav'", True),
    ("vits/missing-file", FILTER, rf"{ABSENT}'D:\\voice\\wavs\\t06.wav'", True),
    ("vits/missing-file", "", f"{ABSENT}'wavs/t06.wav'", True),
    ("vits/missing-file", FILTER, f"{ABSENT}'wavs/t07.wav'", False),
    ("vits/missing-file", FILTER, f"{ABSENT}'other/t06.wav'", False),
    ("vits/missing-file", AUDIO, f"{ABSENT}'wavs/t06.wav.emo.npy'", False),
    ("vits/missing-file", "utils.py:get_hparams", f"{ABSENT}'configs/voise.json'", False),
    ("vits/missing-file", "train.py:run", f"{ABSENT}'G_0.pth'", False),
    ("vits/missing-file", "train.py:run", "FileNotFoundError: [WinError 2] The system cannot find the file", False),
    ("so-vits-svc/missing-f0", AUDIO, f"{ABSENT}'dataset/44k/alto/c3.wav.f0.npy'", True),
    ("so-vits-svc/missing-f0", AUDIO, f"{ABSENT}'dataset/44k/alto/c3.wav.soft.pt'", False),
    ("so-vits-svc/missing-f0", AUDIO, f"{ABSENT}'dataset/44k/bass/c3.wav.f0.npy'", False),
    ("so-vits-svc/blank-line", AUDIO, f"{ABSENT}'dataset/44k/alto/c3.wav'", False),
    ("vits/unknown-character", SYMBOLS, "KeyError: '9'", True),
    ("vits/unknown-character", "", "KeyError: '-'", True),
    ("vits/unknown-character", SYMBOLS, "KeyError: 'ß'", False),
    ("vits/unknown-character", "train.py:run", "KeyError: 'LOCAL_RANK'", False),
    ("vits/unknown-character", "train.py:run", "KeyError: '9'", False),
    ("rvc/wrong-rate", AUDIO, RATE.format(48000, 40000), True),
    ("rvc/wrong-rate", AUDIO, RATE.format(32000, 40000), False),
    ("rvc/wrong-rate", "train.py:run", "ValueError: Expected more than 1 value per channel", False),
    ("vits/blank-last-line", FILTER, f"{UNPACK} (expected 2, got 1)", True),
    ("vits/blank-last-line", FILTER, f"{UNPACK} (expected 3, got 2)", False),
    ("vits/blank-last-line", "train.py:run models.py:forward", f"{UNPACK} (expected 2, got 1)", False),
    ("bert-vits2/unknown-speaker", "data_utils.py:get_audio_text_speaker_pair", f"{NO_KEY}'bob'", False),
    ("vits2/shipped-config-lacks-discriminator-type", "train.py:run", f"{NO_KEY}'duration_discriminator_type'", True),
    ("vits2/shipped-config-lacks-discriminator-type", "train.py:run", f"{NO_KEY}'use_wavlm'", False),
    ("vits2/mix-speaker-name-silence-24bit", "data_utils.py:get_sid", "ValueError: invalid literal for int() with base 10: 'bo'", False),
    ("vits/empty-first-bucket", "train.py:run utils.py:summarize", "ZeroDivisionError: division by zero", False),
    ("vits/empty-first-bucket", "", "ZeroDivisionError: float division by zero", False),
    ("fullsubnet/seed-empty-validation", "fullsubnet/trainer.py:_train_epoch", "ZeroDivisionError: by zero", False),
    ("vits/segment-longer-than-clip", "train.py:run", "RuntimeError: CUDA out of memory.", False),
    ("vits/out-of-range-clips", "commons.py:slice_segments", "RuntimeError: The expanded size of the tensor (8)", False),
    ("vits/one-speaker-multi-script", "train.py:run", "AttributeError: module 'text.cleaners' has no attribute", False),
]  # fmt: skip


@pytest.mark.parametrize(("name", "frames", "error", "is_its_fault"), LOGS)
def test_a_set_confirms_only_its_own_message(name, frames, error, is_its_fault):
    case, log = build_case(name), traceback(frames, error)
    scan = scan_with_values(case["target"], case["config"], **keywords(case))
    assert any(cause.findings for cause in confirm(explain(log), log, scan)) == is_its_fault


def test_a_mistyped_config_stays_the_cause_beside_a_missing_clip(vits, datacheck):
    os.remove("wavs/4.wav")
    Path("log").write_text(traceback("train.py:main utils.py:get_hparams", f"{ABSENT}'configs/voise.json'"))
    (cause,) = datacheck("explain", "log", "--config", "config.json", "--json").json["causes"]
    assert (cause["id"], cause["findings"]) == ("missing-config", [])


def test_another_clip_than_the_logs_is_said_to_be_another(vits, datacheck):
    os.remove("wavs/4.wav")
    Path("log").write_text(traceback(FILTER, f"{ABSENT}'wavs/5.wav'"))
    cause = datacheck("explain", "log", "--config", "config.json", "--json").json["causes"][0]
    assert (cause["id"], cause["certain"], "not the one" in cause["summary"]) == ("missing-audio", False, True)


def test_a_weighted_sampler_without_a_whole_batch_is_confirmed():
    case = build_case("coqui-vits/healthy")
    settings = {"use_weighted_sampler": True, "weighted_sampler_attrs": {"speaker_name": 1.0}, "batch_size": 64}
    scan = scan_with_values(case["target"], case["config"], settings=settings)
    log = "AssertionError:  ❗ len(DataLoader) returns 0. Make sure your dataset is not empty or len(dataset) > 0."
    assert [(cause.id, cause.certain) for cause in confirm(explain(log), log, scan)] == [("inconsistent-keys", True)]
