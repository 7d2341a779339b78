import io
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tts_datacheck
from tests.builders import TESTS, speech, write
from tts_datacheck.diagnose.explain import explain
from tts_datacheck.diagnose.logs import decode_log

LOGS = {
    "vits2-empty-bucket": [("empty-first-bucket", "data", True)],
    "fullsubnet-validation": [("empty-validation", "data", True)],
    "vits-nccl-windows": [("nccl-unavailable", "machine", True)],
    "vits2-spline": [("divergence", "training", False), ("non-finite-audio", "data", False)],
    "gpt-sovits-and-so-vits-svc": [
        ("missing-step", "data", False),
        ("unmerged-parts", "data", False),
        ("access-violation", "machine", False),
    ],
}
DRESSINGS = {
    "as it is": str.encode,
    "PowerShell": lambda log: ("python : " + log).replace("\n", "\r\n").encode("utf-16"),
    "ranks": lambda log: re.sub("(?m)^", "[rank0]: ", log).encode(),
    "timestamps and colour": lambda log: re.sub("(?m)^", "2026-01-02 03:04:05,678 \x1b[31m", log).encode(),
    "quoted, without indentation": lambda log: re.sub("(?m)^ *", "> ", log).encode(),
    "other line numbers": lambda log: re.sub(r"line \d+", "line 7", log).encode(),
    "one line": lambda log: " ".join(line for line in log.split("\n") if not line.startswith("DEBUG")).encode(),
    "code page": lambda log: log.encode("cp1251", "replace"),
}


def read(name):
    return (TESTS / "logs" / f"{name}.log").read_text(encoding="utf-8")


def traceback(frames, error):
    """`frames` is "file.py:function file.py:function", outermost first."""
    lines = (
        f'  File "/home/me/{file}", line 1, in {function}'
        for file, function in (frame.split(":") for frame in frames.split())
    )
    return "\n".join(["Traceback (most recent call last):", *lines, error, ""])


@pytest.mark.parametrize("dressing", DRESSINGS)
@pytest.mark.parametrize("name", LOGS)
def test_the_public_logs(name, dressing):
    assert [
        (cause.id, cause.kind, cause.certain) for cause in explain(decode_log(DRESSINGS[dressing](read(name))))
    ] == LOGS[name]


AUDIO = "data_utils.py:__getitem__ data_utils.py:get_audio"
ERRORS = [
    ("data_utils.py:__iter__", "ZeroDivisionError: division by zero", "empty-first-bucket"),
    ("GPT_SoVITS/module/data_utils.py:__init__", "ZeroDivisionError: division by zero", "nothing-to-train"),
    ("AR/data/dataset.py:init_batch", "ZeroDivisionError: division by zero", "nothing-to-train"),
    ("fullsubnet/trainer.py:_train_epoch", "ZeroDivisionError: float division by zero", "nothing-to-train"),
    ("train_finetune.py:main", "ZeroDivisionError: division by zero", "empty-validation"),
    ("train.py:evaluate", "UnboundLocalError: local variable 'x' referenced before assignment", "empty-validation"),
    (
        "train.py:evaluate",
        "UnboundLocalError: cannot access local variable 'y_hat_mel' where it is not associated with a value",
        "empty-validation",
    ),
    (
        "data_utils.py:get_text",
        "UnboundLocalError: local variable 'bert_ori' referenced before assignment",
        "missing-feature",
    ),
    ("melo/data_utils.py:_filter", "ValueError: min() iterable argument is empty", "empty-validation"),
    ("data_utils.py:_filter", "ValueError: too many values to unpack (expected 2)", "wrong-columns"),
    ("data_utils.py:_filter", "ValueError: not enough values to unpack (expected 7, got 5)", "wrong-columns"),
    ("data_utils.py:_filter", "ValueError: not enough values to unpack (expected 2, got 1)", "blank-line"),
    (
        "data_utils.py:_filter",
        "FileNotFoundError: [Errno 2] No such file or directory: 'logs/mute/0_gt_wavs/mute40k.wav'",
        "missing-audio",
    ),
    (
        "data_utils.py:_filter",
        "FileNotFoundError: [WinError 3] The system cannot find the path specified: '\\ufeffwavs/1.wav'",
        "byte-order-mark",
    ),
    (
        "utils.py:load_filepaths_and_text",
        "FileNotFoundError: [Errno 2] No such file or directory: 'val.txt'",
        "missing-list",
    ),
    (AUDIO, "FileNotFoundError: [Errno 2] No such file or directory: 'a.wav.f0.npy'", "missing-feature"),
    (
        "utils.py:load_filepaths_and_text",
        "UnicodeDecodeError: 'utf-8' codec can't decode byte 0xff in position 0: invalid start byte",
        "wrong-encoding",
    ),
    (
        "meldataset.py:__init__",
        "UnicodeDecodeError: 'charmap' codec can't decode byte 0x81 in position 3",
        "locale-encoding",
    ),
    (AUDIO, "IndexError: Replacement index 2 out of range for positional args tuple", "wrong-rate"),
    (AUDIO, "IndexError: tuple index out of range", "wrong-rate"),
    (AUDIO, "ValueError: 40000 SR doesn't match target 48000 SR", "wrong-rate"),
    (AUDIO, "IndexError: pop from empty list", "unusable-name"),
    (AUDIO, "EOFError: Ran out of input", "broken-cache"),
    (
        f"{AUDIO} utils.py:load_wav_to_torch",
        "ValueError: File format b'fLaC' not understood. Only 'RIFF' and 'RIFX' supported.",
        "not-wav",
    ),
    (
        f"{AUDIO} mel_processing.py:spectrogram_torch",
        "NotImplementedError: Only 2D, 3D, 4D, 5D padding with non-constant padding are supported for now",
        "not-mono",
    ),
    (
        f"{AUDIO} mel_processing.py:spectrogram_torch",
        "RuntimeError: Argument #4: Padding size should be less than the corresponding input dimension",
        "too-short",
    ),
    (
        f"{AUDIO} mel_processing.py:spectrogram_torch",
        "RuntimeError: min(): Expected reduction dim to be specified for input.numel() == 0.",
        "too-short",
    ),
    (
        "data_utils.py:__call__",
        (
            "RuntimeError: expand(torch.FloatTensor{[2, 1025, 278]}, size=[2, 1025]): the number of sizes provided (2)"
            " must be greater"
        ),
        "not-mono",
    ),
    (
        "commons.py:slice_segments",
        (
            "RuntimeError: The expanded size of the tensor (8192) must match the existing size (448) at non-singleton"
            " dimension 1."
        ),
        "too-short",
    ),
    ("text/__init__.py:cleaned_text_to_sequence text/__init__.py:<listcomp>", "KeyError: ','", "unknown-symbol"),
    ("data_utils.py:get_sid", "ValueError: invalid literal for int() with base 10: 'amy'", "speaker-not-a-number"),
    ("train.py:train_and_evaluate models.py:forward", "IndexError: index out of range in self", "speaker-out-of-range"),
    (
        "train_ms.py:train_and_evaluate",
        "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
        "speaker-out-of-range",
    ),
    (
        "train_ms.py:train_and_evaluate models.py:forward",
        "AttributeError: 'SynthesizerTrn' object has no attribute 'emb_g'",
        "wrong-value",
    ),
    ("train.py:run", "AttributeError: 'HParams' object has no attribute 'duration_discriminator_type'", "missing-key"),
    (
        "data_utils.py:get_audio utils.py:__getitem__",
        "AttributeError: 'HParams' object has no attribute 'bob'",
        "unknown-speaker",
    ),
    (
        "train.py:train_and_evaluate",
        "RuntimeError: The size of tensor a (32) must match the size of tensor b (16) at non-singleton dimension 2",
        "inconsistent-keys",
    ),
    (
        "models.py:forward",
        (
            "RuntimeError: Given groups=1, weight of size [192, 256, 5], expected input[6, 768, 90] to have 256"
            " channels, but got 768 channels instead"
        ),
        "wrong-feature-shape",
    ),
    (
        "train_finetune.py:main models.py:forward",
        (
            "RuntimeError: Calculated padded input size per channel: (5 x 4). Kernel size: (5 x 5). Kernel size can't"
            " be greater than actual input size"
        ),
        "too-short",
    ),
    (
        "train_second.py:main",
        (
            "RuntimeError: The expanded size of the tensor (707) must match the existing size (512) at non-singleton"
            " dimension 1."
        ),
        "too-many-tokens",
    ),
    ("dataset_validation.py:__getitem__", "NotImplementedError: Not supported dir: dev", "validation-layout"),
    (
        "s2_train.py:run",
        "RuntimeError: use_libuv was requested but PyTorch was build without libuv support",
        "libuv-unavailable",
    ),
    ("train.py:run", "ValueError: port number must have value from 0 to 65535 but was 80000.", "invalid-port"),
    (
        "train.py:<module>",
        (
            "OSError: [WinError 1455] The paging file is too small for this operation to complete. Error loading"
            ' "cufft64_10.dll"'
        ),
        "too-many-workers",
    ),
    ("train.py:run", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB", "gpu-memory"),
    (
        "mel_processing.py:spec_to_mel_torch",
        "TypeError: mel() takes 0 positional arguments but 5 were given",
        "librosa-positional",
    ),
    (
        "models.py:<module>",
        "ModuleNotFoundError: No module named 'monotonic_align.monotonic_align'",
        "alignment-unbuilt",
    ),
]


@pytest.mark.parametrize(
    ("frames", "error", "cause"), ERRORS, ids=[f"{item[2]}-{index}" for index, item in enumerate(ERRORS)]
)
def test_an_exception_is_told_by_its_message_and_function(frames, error, cause):
    assert explain(traceback(frames, error))[0].id == cause


@pytest.mark.parametrize(
    ("frames", "error"),
    [
        ("shop.py:average", "ZeroDivisionError: division by zero"),
        ("shop.py:main", "ZeroDivisionError: float division by zero"),
        ("shop.py:__iter__", "ZeroDivisionError: integer division or modulo by zero"),
        ("shop.py:__init__", "AssertionError"),
        ("shop.py:load", "FileNotFoundError: [Errno 2] No such file or directory: 'prices.csv'"),
        ("shop.py:load", "ValueError: too many values to unpack (expected 2)"),
        ("shop.py:<module>", "ModuleNotFoundError: No module named 'flask'"),
        ("train.py:run", "KeyError: 'colour'"),
        ("train.py:train_and_evaluate", "NameError: name 'los' is not defined"),
    ],
)
def test_an_unrelated_error_is_not_recognised(frames, error, datacheck):
    Path("log").write_text(traceback(frames, error))
    run = datacheck("explain", "log")
    assert (run.code, run.out.splitlines()[0]) == (1, "Not recognised.")


@pytest.mark.parametrize(("epoch", "causes"), [(1, ["non-finite-audio", "divergence"]), (306, ["divergence"])])
def test_the_epoch_decides_between_data_and_divergence(epoch, causes):
    assert [cause.id for cause in explain(f"INFO Train Epoch: {epoch} [83%]\n{read('vits2-spline')}")] == causes


def test_the_red_herring_alone_is_called_one():
    (cause,) = explain(
        read("vits2-empty-bucket").split('Traceback (most recent call last):\n  File "/srv/tts/train.py')[0]
    )
    assert (cause.id, cause.certain, "side effect" in cause.summary) == ("empty-first-bucket", False, True)


def test_a_scan_confirms_the_cause_and_names_the_rows(vits, datacheck, monkeypatch):
    write("wavs/4.wav", speech(), 16000)
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(traceback(AUDIO, "IndexError: tuple index out of range").encode()))
    )
    (cause,) = datacheck("explain", "-", "--config", "config.json", "--json").json["causes"]
    assert (cause["certain"], cause["findings"][0]["lines"], cause["command"]) == (
        True,
        [4],
        "datacheck fix --config config.json",
    )


def test_a_scan_rules_nan_data_in_or_out(vits, datacheck):
    arguments = ("explain", TESTS / "logs/vits2-spline.log", "--config", "config.json", "--json")
    first, second = datacheck(*arguments).json["causes"]
    assert (first["id"], first["certain"], "finds no such fault" in second["summary"]) == ("divergence", False, True)
    os.remove("wavs/4.wav")
    write("wavs/4.wav", np.append(speech(), np.nan), subtype="FLOAT")
    assert [(cause["id"], cause["certain"]) for cause in datacheck(*arguments).json["causes"]] == [
        ("non-finite-audio", True)
    ]


@given(st.binary(max_size=300))
def test_noise_is_no_cause(data):
    assert explain(decode_log(data)) == []


def test_an_error_that_either_list_can_raise_names_both_and_is_sure_of_neither():
    causes = explain(traceback("melo/data_utils.py:_filter", "ValueError: min() iterable argument is empty"))
    assert [(cause.id, cause.certain) for cause in causes] == [("empty-validation", False), ("nothing-to-train", False)]


@pytest.mark.parametrize("place", ["<ipython-input-7-5d1f> in <cell line: 2>()", "/content/prepare.py in <module>"])
def test_a_bare_assertion_in_a_notebook_is_not_recognised(place, datacheck):
    head = "AssertionError                            Traceback (most recent call last)"
    Path("colab.log").write_text(f"{head}\n{place}\n      1 import os\n----> 2 assert names\n\nAssertionError: \n")
    run = datacheck("explain", "colab.log")
    assert (run.code, run.text[:15]) == (1, "Not recognised.")


def test_explain_and_doctor_name_no_trainer():
    package = Path(tts_datacheck.__file__).parent
    for path in (*package.glob("diagnose/*.py"), package / "report/diagnosis.py"):
        assert not re.search(r"(?i)vits|melo|\brvc|styletts|fullsubnet|piper", path.read_text(encoding="utf-8")), path
