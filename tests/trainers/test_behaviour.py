"""Behaviour from the trainers' source that no recorded case shows."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import tts_datacheck
from tests.builders import build_case, edit_json, faults, lines_of, speech, write
from tests.cases.build import write_npy, write_tensor
from tts_datacheck import DatacheckError
from tts_datacheck.audio.compiling import alone_at_first


def scan_of(case, **options):
    return tts_datacheck.scan(case["target"], case["config"], **{"gpus": case["gpus"], **options})


def replace_in(path, old, new):
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode(), 1))


def tensor(path, *shape, **more):
    write_tensor(Path(path), {"shape": shape, **more})


def test_a_fault_on_a_dropped_row_is_a_note_and_no_crash(vits):
    write("wavs/2.wav", speech(13), 44100)
    scan = vits.scan()
    assert faults(scan) == [("too-long", "drop", [2])]
    assert [item.severity for item in scan.findings if item.rule == "wrong-rate"] == ["note"]


def test_one_scan_shows_the_faults_that_an_earlier_crash_hides(vits):
    vits.as_vits()
    vits.set_row(2, "wavs/gone.wav|number 2.")
    assert faults(vits.scan()) == [("missing-audio", "FileNotFoundError", [2]), ("unknown-symbol", "KeyError", [2])]


def test_only_the_first_batch_of_validation_is_loaded(vits):
    """After a shuffle with seed 1234, line 2 of two comes last."""
    vits.configure(train__batch_size=1)
    write("wavs/10.wav", speech(), 16000)
    assert faults(vits.scan()) == []
    write("wavs/9.wav", speech(), 16000)
    assert faults(vits.scan()) == [("wrong-rate", "IndexError", [1])]


@pytest.mark.parametrize(
    ("changes", "effect"),
    [
        ({}, "RuntimeError"),
        ({"train__fp16_run": True}, "damage"),
        ({"model__use_sdp": False}, "damage"),
        ({"train__batch_size": 8}, "AssertionError"),
    ],
)
def test_what_nan_does_depends_on_the_config(changes, effect, vits):
    vits.configure(**{"data__max_wav_value": 1.0, "train__batch_size": 1, **changes})
    for number in range(1, 11):
        write(f"wavs/{number}.wav", np.insert(speech(1, number), 500, np.nan if number == 2 else 0), subtype="FLOAT")
    assert faults(vits.scan()) == [("non-finite-audio", effect, [2])]


@pytest.mark.parametrize(
    ("speakers", "changes", "expected"),
    [
        ([" 1", "01", *"000000"], {}, []),
        (
            ["1.0", *"0000000"],
            {},
            [("speaker-not-a-number", "ValueError", [1]), ("speaker-not-a-number", "ValueError", [1])],
        ),
        ([*"0000000", "-1"], {}, [("speaker-out-of-range", "IndexError", [8])]),
        ("01010101", {"data__n_speakers": 0}, [("speakers-ignored", "damage", [])]),
        ("01010101", {"model__gin_channels": 0}, [("inconsistent-keys", "AttributeError", [])]),
    ],
)
def test_speaker_columns(speakers, changes, expected, vits):
    vits.with_speakers(speakers, **changes)
    repair = vits.fix()
    assert [fault[:2] for fault in faults(repair.before)] == [fault[:2] for fault in expected]
    assert (faults(repair.after), repair.after.training.rows) == ([], 8)


@pytest.mark.parametrize(
    ("cleaner", "text", "lines"),
    [
        ("basic_cleaners", "Room 12.", [1]),
        ("english_cleaners2", "Room 12.", []),
        ("english_cleaners2", "An (aside).", [1]),
    ],
)
def test_cleaners_let_some_characters_through(cleaner, text, lines, vits):
    vits.configure(data__cleaned_text=False, data__text_cleaners=[cleaner])
    vits.set_row(1, f"wavs/1.wav|{text}")
    assert lines_of(vits.scan(), "unknown-symbol") == lines


def test_a_cache_that_the_trainer_made_is_no_fault_until_the_audio_changes(vits):
    import librosa

    vits.as_vits()
    signal = np.rint(speech(1) * 32767) / 32768
    write("wavs/1.wav", (signal * 32768).astype(np.int16))
    with alone_at_first("stft"):
        transform = librosa.stft(np.pad(signal, 384, "reflect"), n_fft=1024, hop_length=256, center=False)
    spectrogram = np.sqrt(np.abs(transform) ** 2 + 1e-6)
    tensor("wavs/1.spec.pt", *spectrogram.shape, fill=spectrogram)
    assert faults(vits.scan()) == []
    write("wavs/1.wav", signal / 2)
    assert faults(vits.scan()) == [("stale-cache", "damage", [1])]
    Path("wavs/1.spec.pt").write_bytes(b"")
    assert faults(vits.scan()) == [("broken-cache", "EOFError", [1])]


def test_small_validation_scales_with_the_set_and_min_val_overrides_it(vits):
    assert "small-validation" not in {item.rule for item in vits.scan().findings}
    assert "small-validation" in {item.rule for item in vits.scan(min_val=3).findings}
    assert (vits.fix(min_val=3).after.rows["split"] == "validation").sum() == 3
    vits.write(vits.rows * 25)
    assert "where 4 would be usual" in next(
        item.message for item in vits.scan().findings if item.rule == "small-validation"
    )


def test_without_a_config_it_says_what_it_assumed(vits):
    scan = tts_datacheck.scan("train.txt")
    assert (scan.trainer, scan.verdict, scan.training.rows_trained) == ("vits", "ok", 8)
    assert "No config was given" in scan.remarks[0]
    assert any("validation list" in item for item in scan.not_checked)


def test_when_unsure_it_names_the_candidates():
    build_case("melotts/healthy")
    with pytest.raises(DatacheckError, match=r"bert-vits2 or melotts.*--trainer"):
        tts_datacheck.scan("filelists/train.list")


RVC = "logs/voice/"
SVC = "dataset/44k/alto/c2"
CHANGED = [
    ("bert-vits2", lambda: replace_in("filelists/train.list", "|EN|", "|en|"), ("unknown-language", "KeyError", [1])),
    (
        "bert-vits2",
        lambda: replace_in("filelists/train.list", "0 0 2 0 0|", "0 0  2 0 0|"),
        ("bad-numbers", "ValueError", [1]),
    ),
    ("bert-vits2", lambda: replace_in("filelists/train.list", "0 0 2 0 0|", "0 0 2|"), ("bad-numbers", "damage", [1])),
    (
        "bert-vits2",
        lambda: replace_in("filelists/train.list", "0 0 2 0 0|", "0 0 4 0 0|"),
        ("bad-numbers", "IndexError", [1]),
    ),
    ("bert-vits2", lambda: tensor("wavs/t01.bert.pt", 1024, 9), ("stale-feature", "damage", [1])),
    ("bert-vits2", lambda: tensor("wavs/t01.bert.pt", 1024, 99), ("stale-feature", "RuntimeError", [1])),
    ("bert-vits2", lambda: tensor("wavs/t01.bert.pt", 768, 11), ("wrong-feature-shape", "RuntimeError", [1])),
    ("melotts", lambda: tensor("wavs/t01.bert.pt", 768, 9), ("stale-feature", "TypeError", [1])),
    ("melotts", lambda: Path("filelists/train.list").write_text(""), ("nothing-to-train", "ValueError", [])),
    ("melotts", lambda: Path("filelists/val.list").write_text(""), ("empty-validation", "ValueError", [])),
    (
        "so-vits-svc",
        lambda: write_npy(Path(f"{SVC}.wav.f0.npy"), {"shape": [89]}),
        ("wrong-feature-shape", "ValueError", [2]),
    ),
    ("so-vits-svc", lambda: tensor(f"{SVC}.wav.soft.pt", 1, 768, 3), None),
    ("so-vits-svc", lambda: tensor(f"{SVC}.wav.soft.pt", 1, 768, 50, nan=True), ("bad-feature-values", "damage", [2])),
    ("so-vits-svc", lambda: tensor(f"{SVC}.spec.pt", 1025, 40), ("stale-cache", "AssertionError", [2])),
    (
        "rvc",
        lambda: write_npy(Path(f"{RVC}3_feature768/0_1.npy"), {"shape": [49, 256]}),
        ("wrong-feature-shape", "RuntimeError", [1]),
    ),
    (
        "rvc",
        lambda: write_npy(Path(f"{RVC}3_feature768/0_1.npy"), {"shape": [30, 768]}),
        ("stale-feature", "damage", [1]),
    ),
    (
        "rvc",
        lambda: write_npy(Path(f"{RVC}2a_f0/0_1.wav.npy"), {"shape": [101], "fill": 256}),
        ("bad-feature-values", "IndexError", [1]),
    ),
    (
        "rvc",
        lambda: (
            os.rename(f"{RVC}0_gt_wavs/0_1.wav", f"{RVC}0_gt_wavs/0_1.WAV"),
            replace_in(f"{RVC}filelist.txt", "0_1.wav|", "0_1.WAV|"),
        ),
        ("overwrites-audio", "ValueError", [1]),
    ),
    (
        "styletts2",
        lambda: replace_in("Data/train_list.txt", "|0\n", "|007\n"),
        ("speaker-not-a-number", "ValueError", [1]),
    ),
    ("styletts2", lambda: replace_in("Data/train_list.txt", "|0\n", "\n"), None),
    (
        "styletts2",
        lambda: Path("Data/OOD_texts.txt").write_text("short|0\nshort|0\n"),
        ("inconsistent-keys", "crash", []),
    ),
    (
        "gpt-sovits-s2",
        lambda: replace_in("logs/voice/2-name2text.txt", "c1", "\ufeffc1"),
        ("byte-order-mark", "drop", [1]),
    ),
    (
        "gpt-sovits-s2",
        lambda: tensor("logs/voice/4-cnhubert/c1.wav.pt", 768, 50),
        ("wrong-feature-shape", "IndexError", [1]),
    ),
    (
        "gpt-sovits-s1",
        lambda: replace_in("logs/voice/6-name2semantic.tsv", "\t131 ", "\t2000 "),
        ("bad-feature-values", "IndexError", [1]),
    ),
    ("fullsubnet", lambda: Path("lists/noise.txt").write_text(""), ("empty-list", "IndexError", [])),
    (
        "fullsubnet",
        lambda: replace_in("fullsubnet/train.toml", "silence_length", "colour = 1\nsilence_length"),
        ("unexpected-key", "TypeError", []),
    ),
]


@pytest.mark.parametrize(
    ("trainer", "change", "fault"), CHANGED, ids=[f"{item[0]}-{index}" for index, item in enumerate(CHANGED)]
)
def test_one_change_to_a_healthy_set(trainer, change, fault):
    case = build_case(f"{trainer}/healthy")
    change()
    assert faults(scan_of(case)) == ([fault] if fault else [])


def test_fullsubnet_loses_the_same_rows_every_epoch():
    """torch.randperm(8) with seed 0 ends in 1 and 6."""
    case = build_case("fullsubnet/healthy")
    scan = scan_of(case, gpus=1, batch_size=3)
    assert (faults(scan), scan.training.rows_trained) == ([("lost-tail", "drop", [2, 7])], 6)


def test_an_experiment_without_a_config_is_checked_for_both_stages():
    build_case("gpt-sovits-s2/healthy")
    os.remove("logs/voice/config.json")
    scan = tts_datacheck.scan("logs/voice")
    assert (scan.trainer, scan.training.rows_trained) == ("gpt-sovits-s2", 6)
    assert scan.findings[0].message.startswith("GPT stage: logs/voice/6-name2semantic.tsv does not exist")


def test_a_raw_gpt_sovits_list_before_preprocessing():
    for name in ("a/x", "b/x", "a/y", "a/z", "a/w"):
        write(f"{name}.wav", speech(2, len(name) + ord(name[0]) + ord(name[-1])))
    Path("voice.list").write_text(
        "a/x.wav|me|EN|One.\nb/x.wav|me|EN|Two.\na\\y.wav|me|Zh|Three.\na/z.wav|me|fr|Four.\na/w.wav|me|en|Five.\n"
    )
    repair = tts_datacheck.fix("voice.list", trainer="gpt-sovits")
    assert repair.before.trainer == "gpt-sovits-s2"
    assert faults(repair.before) == [("same-base-name", "damage", [1, 2]), ("unknown-language", "drop", [3, 4])]
    assert (faults(repair.after), repair.after.rows["language"].to_list()) == ([], ["EN", "EN", "ZH", "en"])


def test_features_follow_a_converted_clip_unless_its_sound_changed():
    case = build_case("so-vits-svc/stereo")
    repair = tts_datacheck.fix(case["target"], case["config"])
    copy = Path(repair.after.rows["audio"][1])
    assert (copy.parent.name, sorted(path.name for path in copy.parent.iterdir())) == (
        "alto",
        ["c2.wav", "c2.wav.f0.npy", "c2.wav.soft.pt"],
    )
    shutil.rmtree("datacheck-out")
    repair = tts_datacheck.fix(case["target"], case["config"], normalize_loudness=-30)
    assert repair.after.training.rows == 7
    assert "run preprocess_hubert_f0.py" in repair.todo[0]
    assert {item.rule for item in repair.after.findings if item.severity == "error"} == {"missing-feature"}


def test_a_feature_that_cannot_be_read_is_reported_as_not_checked():
    case = build_case("so-vits-svc/healthy")
    Path(f"{SVC}.wav.f0.npy").write_bytes(b"\x80\x02}q\x00.")
    scan = scan_of(case)
    assert (scan.verdict, scan.not_checked) == (
        "ok",
        ("The pitch track (.f0.npy), where it is not one plain array (1 row)",),
    )


def test_an_older_so_vits_svc_config():
    case = build_case("so-vits-svc/healthy")
    edit_json(case["config"], data__unit_interpolate_mode=..., train__port=8001)
    assert {fault[:2] for fault in faults(scan_of(case))} == {
        ("missing-key", "AttributeError"),
        ("wrong-value", "TypeError"),
    }


def test_a_clip_that_only_counts_as_too_long_is_to_be_converted_and_not_cut(vits):
    write("wavs/1.wav", speech(7), subtype="FLOAT")
    (advice,) = [item.advice for item in vits.scan().findings if item.rule == "too-long"]
    assert ("converts" in advice, "Cut" in advice) == (True, False)
