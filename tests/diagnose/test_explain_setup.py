"""Failures that come before training. The logs are written after public reports."""

import pytest

from tests.diagnose.test_explain import AUDIO, DRESSINGS, traceback
from tts_datacheck.diagnose.explain import explain
from tts_datacheck.diagnose.logs import decode_log

LOAD = "train.py:run site-packages/torch/serialization.py:load"
ABSENT = "FileNotFoundError: [Errno 2] No such file or directory: "
REFUSED = "_pickle.UnpicklingError: Weights only load failed.\nRe-running torch.load will likely succeed.\n\n"
GET_TEXT = "GPT_SoVITS/prepare_datasets/1-get-text.py:<module>"
STACK = "RuntimeError: stack expects each tensor to be equal size, but got {} at entry 0 and {} at entry 3"
FAILURES = [
    (LOAD, "_pickle.UnpicklingError: invalid load key, '<'.", "broken-checkpoint", "web page (HTML)"),
    (LOAD, "_pickle.UnpicklingError: invalid load key, 'v'.", "broken-checkpoint", "LFS pointer of"),
    (LOAD, f"{REFUSED}WeightsUnpickler error: Unsupported operand 60", "broken-checkpoint", "web page (HTML)"),
    (LOAD, f"{REFUSED}Unsupported global: GLOBAL pathlib.PosixPath was", "refused-checkpoint", "pathlib.PosixPath"),
    (LOAD, "EOFError: Ran out of input", "broken-checkpoint", "cut short"),
    (LOAD, "RuntimeError: PytorchStreamReader failed reading zip archive", "broken-checkpoint", "cut short"),
    (f"{AUDIO} torch/serialization.py:load", "EOFError: Ran out of input", "broken-cache", ""),
    ("a.py:f", "safetensors_rust.SafetensorError: deserializing header: HeaderTooLarge", "broken-checkpoint", ""),
    (
        "train.py:run",
        "RuntimeError: Error(s) in loading state_dict for SynthesizerTrn:\n\tsize mismatch for enc_p.emb.weight:"
        " copying a param with shape torch.Size([68, 192]) from checkpoint, the shape in current model is"
        " torch.Size([178, 192]).",
        "checkpoint-mismatch",
        "has 68, and the config 178. That is the number of symbols",
    ),
    (
        "train.py:train_and_evaluate site-packages/torch/optim/adam.py:_single_tensor_adam",
        "RuntimeError: The size of tensor a (68) must match the size of tensor b (178) at non-singleton dimension 0",
        "checkpoint-mismatch",
        "68 where the config has 178",
    ),
    ("utils.py:load_checkpoint", "KeyError: 'iteration'", "incomplete-checkpoint", ""),
    (LOAD, f"{ABSENT}'assets/rmvpe/rmvpe.pt'", "missing-download", "assets/rmvpe/rmvpe.pt"),
    (GET_TEXT, "HFValidationError: Repo id must be in the form 'repo_name': 'a/b/c'.", "missing-download", "a/b/c"),
    (GET_TEXT, r"""OSError: [Errno 22] Invalid argument: '"F:\\my.list"'""", "quoted-path", r'"F:\my.list"'),
    (GET_TEXT, r"OSError: [Errno 22] Invalid argument: '\u202aF:\\my.list'", "quoted-path", ""),
    (GET_TEXT, "ValueError: not enough values to unpack (expected 4, got 1)", "wrong-columns", "a line has 1"),
    ("webui.py:open1abc", f"{ABSENT}'logs/x/2-name2text-0.txt'", "missing-step", "only the echo"),
    ("infer-web.py:click_train", "FileNotFoundError: [WinError 3] 找不到: 'x/3_feature768'", "missing-step", "Feature"),
    ("trainset_preprocess_pipeline_print.py:<module>", f"{ABSENT}'12/preprocess.log'", "path-with-spaces", ""),
    ("trainset_preprocess_pipeline_print.py:<module>", f"{ABSENT}'formanting.txt'", "missing-file", "formanting.txt"),
    ("data_utils.py:_filter", f"{ABSENT}'logs/mute/0_gt_wavs/mute40k.wav'", "missing-audio", "ship with the trainer"),
    ("model/utils.py:get_tokenizer", f"{ABSENT}'data/a_char/vocab.txt'", "missing-step", "preparation"),
    ("melo/preprocess_text.py:<module>", "LookupError: \n****\n  Resource cmudict not found.", "language-data", "cmu"),
    ("melo/preprocess_text.py:<module>", "ModuleNotFoundError: No module named 'jamo'", "missing-package", "jamo"),
    (
        "models.py:forward",
        "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
        "Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.",
        "gpu-unsupported",
        "",
    ),
    (
        f"{AUDIO} mel_processing.py:spectrogram_torch",
        "AssertionError: 4D tensors expect 4 values for padding",
        "not-mono",
        "",
    ),
    (
        f"{AUDIO} mel_processing.py:spectrogram_torch",
        "RuntimeError: Padding size should be less than the corresponding input dimension, but got: padding (384, 384)"
        " at dimension 2 of input [1, 191488, 2]",
        "not-mono",
        "two channels",
    ),
    ("torch/collate.py:collate", STACK.format("[1, 8192]", "[2, 8192]"), "not-mono", "[2, 8192]"),
    ("torch/collate.py:collate", STACK.format("[48000, 2]", "[48000]"), "not-mono", "[48000, 2]"),
    ("TTS/tts/datasets/formatters.py:ljspeech", "IndexError: list index out of range", "too-few-columns", "third"),
    (
        "lib/site-packages/TTS/tts/layers/xtts/trainer/dataset.py:__getitem__",
        "RecursionError: maximum recursion depth exceeded",
        "nothing-to-train",
        "rejects every row",
    ),
    (
        "DDSP-SVC/reflow/data_loaders.py:__getitem__",
        "RecursionError: maximum recursion depth exceeded",
        "too-short",
        "",
    ),
    (
        "Applio/rvc/lib/algorithm/encoders.py:forward",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied",
        "wrong-feature-shape",
        "",
    ),
    ("Applio/rvc/train/utils.py:load", f"{ABSENT}'rvc/configs/40000.json'", "missing-config", "40000.json"),
    ("piper/train/vits/dataset.py:prepare_data", "IndexError: list index out of range", "blank-line", ""),
    (AUDIO, "ValueError: 40000 SR doesn't match target 48000 SR", "wrong-rate", "at 40000 Hz, and the config at 48000"),
    ("text/__init__.py:cleaned_text_to_sequence", "KeyError: 'ɐ'", "unknown-symbol", "U+0250"),
]


@pytest.mark.parametrize(("frames", "error", "cause", "says"), FAILURES, ids=[item[2] for item in FAILURES])
def test_a_failure_is_told_with_the_logs_own_names_and_sizes(frames, error, cause, says):
    first = explain(traceback(frames, error))[0]
    assert (first.id, says in first.summary) == (cause, True), first


@pytest.mark.parametrize("dressing", ["PowerShell", "ranks", "timestamps and colour", "quoted, without indentation"])
def test_the_dressing_of_a_log_changes_no_cause(dressing):
    for frames, error, cause, _ in FAILURES:
        assert explain(decode_log(DRESSINGS[dressing](traceback(frames, error))))[0].id == cause, error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("no-feature-todo", "missing-step"),
        ("An error occurred extracting the index: need at least one array to concatenate", "missing-step"),
        ("Not enough data present in the training set.", "nothing-to-train"),
        ("error: Subcommand 'fit' does not accept nested key 'model.sample_bytes'", "checkpoint-mismatch"),
        ("NVIDIA GeForce RTX 5070 with CUDA capability sm_120 is not compatible with", "gpu-unsupported"),
        ("loss_disc=nan, loss_gen=nan", "nan-loss"),
    ],
)
def test_a_line_without_a_traceback_is_told(line, cause):
    assert [item.id for item in explain(f"starting\n{line}\n")] == [cause]


@pytest.mark.parametrize(
    ("frames", "error"),
    [
        ("multiprocessing/spawn.py:_main", "EOFError: Ran out of input"),
        ("shop.py:load", f"{ABSENT}'settings.json'"),
        ("shop.py:load", "KeyError: 'model'"),
        ("shop.py:total", "ValueError: need at least one array to concatenate"),
        ("shop.py:walk", "RecursionError: maximum recursion depth exceeded"),
        ("images.py:blur", "AssertionError: 4D tensors expect 4 values for padding"),
        ("torch/collate.py:collate", STACK.format("[1, 8192]", "[1, 8000]")),
        ("torch/collate.py:collate", STACK.format("[2, 224, 224]", "[3, 224, 224]")),
    ],
)
def test_the_same_exception_elsewhere_is_no_cause(frames, error):
    assert explain(traceback(frames, error)) == []


def test_the_line_that_a_notebook_points_at_is_the_frames_code():
    log = (
        "AssertionError    Traceback (most recent call last)\n/content/utils.py in load_checkpoint(path)\n"
        "     17 def load_checkpoint(path):\n---> 18     assert os.path.isfile(path)\n\nAssertionError: \n"
    )
    assert [cause.id for cause in explain(log)] == ["missing-checkpoint"]
