"""The same exception means other things by the function that raised it, and by what was printed before."""
# ruff: noqa: E501 - a message reads best on one line

import re

import pytest

from tests.diagnose.test_explain import traceback
from tts_datacheck.app.pages import _environment
from tts_datacheck.diagnose.explain import explain, last_error

ABSENT = "FileNotFoundError: [Errno 2] No such file or directory: "
ZERO = "ZeroDivisionError: division by zero"
INDEX = "IndexError: list index out of range"
NO_MEMORY = traceback("train.py:run", "RuntimeError: CUDA out of memory.")
UNKNOWN = traceback("train.py:run", "NameError: name 'los' is not defined")
NO_PART = traceback("GPT-SoVITS/webui.py:open1abc", f"{ABSENT}'logs/a/2-name2text-0.txt'")
LOADER = "GPT_SoVITS/s2_train.py:run GPT_SoVITS/module/data_utils.py:__init__"
RAISED = [
    (LOADER, "AssertionError", "missing-step", "2-name2text"),
    (LOADER, ZERO, "nothing-to-train", "4-cnhubert"),
    ("melo/train.py:run melo/data_utils.py:_filter", "ValueError: min() arg is an empty sequence", "nothing-to-train", "language"),
    ("melo/data_utils.py:__call__", "RuntimeError: The expanded size of the tensor (768) must match the existing size (1024) at non-singleton dimension 0.", "wrong-feature-shape", "BERT"),
    ("vits/data_utils.py:__call__", "IndexError: Dimension out of range (expected to be in range of [-1, 0], but got 1)", "package-version", "return_complex"),
    ("TTS/utils/audio.py:load_wav", "AssertionError: 16000 vs 44100", "wrong-rate", "clip is at 44100"),
    ("TTS/utils/audio.py:load_wav", "RuntimeError: Error opening 'wavs/We walked home in the rain.': System error.", "wrong-columns", "order"),
    ("TTS/utils/audio.py:load_wav", "RuntimeError: Error opening 'wavs/take one of two.wav': System error.", "missing-audio", "take one"),
    ("TTS/tts/datasets/dataset.py:load", f"{ABSENT}'wavs/1.wav.wav'", "missing-audio", "without their ending"),
    ("TTS/tts/models/vits.py:format_batch", "KeyError: 'set#wavs/1'", "stale-feature", "d_vector_file"),
    ("piper_train/preprocess.py:phonemize", "RuntimeError: Failed to set eSpeak-ng voice", "unknown-language", "espeak-ng --voices"),
    ("StyleTTS2/train_second.py:main", "RuntimeError: CUDA error: device-side assert triggered", "unknown-symbol", "OOD"),
    ("Bert-VITS2/text/chinese_bert.py:get_bert_feature", "AssertionError", "unreadable-word", "another language"),
    ("matcha/data/text_mel_datamodule.py:get_mel", "AssertionError", "wrong-rate", "Resample"),
    ("matcha/data/text_mel_datamodule.py:__call__", "RuntimeError: expand(torch.FloatTensor{[2, 80, 310]}, size=[80, 80]): the number of sizes", "not-mono", "stereo"),
    ("DiffSinger/training/variance_task.py:collater", "KeyError: 'note_midi'", "stale-feature", "binarize"),
    ("svc/preprocess_flist_config.py:main", "ValueError: too few files in dataset/44k/.DS_Store (expected at least 5).", "stray-files", "hidden"),
    ("svc/preprocess_flist_config.py:main", "ValueError: too few files in dataset/44k/ann (expected at least 5).", "too-few-rows", "five"),
    ("fork/preprocess.py:<module>", INDEX, "wrong-columns", "fewer columns"),
    ("fork/train.py:run fork/checks.py:validate", ZERO, "empty-validation", "no batch"),
    ("fork/train.py:main fork/net.py:forward", "RuntimeError: mat1 and mat2 shapes cannot be multiplied (90x1024 and 768x256)", "wrong-feature-shape", "encoder"),
    ("so-vits-svc/utils.py:__getitem__", "AttributeError: 'HParams' object has no attribute 'ann'", "unknown-speaker", r"does\.$"),
    ("TTS/tts/layers/xtts/tokenizer.py:expand_numbers_multilingual", "KeyError: 'ja'", "unknown-language", "tokenizer"),
    ("fork/train.py:train_one_epoch", ZERO, "nothing-to-train", "no batch"),
    ("fork/train.py:main", "KeyError: 'speaker_id'", "wrong-header", "column is speaker_id"),
    ("fork/train.py:main fork/units.py:encode_speaker", "KeyError: 'ann'", "unknown-speaker", "ann"),
    ("fork/train.py:main fork/build.py:setup_model", "KeyError: 'hidden_size'", "missing-key", "hidden_size"),
    ("fork/train.py:main fork/sampling.py:crop", "ValueError: high <= 0", "too-short", "segment"),
    ("fork/train.py:main fork/flow.py:rational_quadratic_spline", "IndexError: min(): Expected reduction dim to be specified for input.numel() == 0.", "nan-loss", "precision"),
]  # fmt: skip
PRECEDED = [
    ("Skipped 9 utterance(s)\nNo training batches.", "text-too-long", "max-phoneme-ids"),
    ("skipped: 0, total: 0\nskipped: 0, total: 2", "nothing-to-train", "No row"),
    (f"skipped: 0, total: 40\nskipped: 0, total: 0\n{NO_MEMORY}", "gpu-memory", "batch size"),
    ("wav_data_len: 100\ntotal left:  0\n" + traceback(LOADER, "AssertionError"), "nothing-to-train", "54 s"),
    ("deleted 9 audios who's phoneme/sec are bigger\n" + traceback("AR/data/dataset.py:init_batch", ZERO), "phoneme-rate", "language"),
    ("No supported Nvidia GPU found\n" + traceback("rvc/train/data_utils.py:_create_buckets", ZERO), "no-cuda", "GPU"),
    ("WARNING:preprocess:Missing \ufeff1.wav\n" + traceback("preprocess.py:batched", "ValueError: n must be at least one"), "byte-order-mark", "BOM"),
    (traceback("prepare_datasets/1-get-text.py:<module>", f"{ABSENT}'raw/a.list'") + NO_PART, "missing-list", "raw/a.list"),
    (traceback("trainer.py:load", "AssertionError: len(DataLoader) returns 0.") + traceback("trainer.py:fit", "PermissionError: [WinError 32] In use: 'run/trainer_0_log.txt'"), "empty-validation", "11.6 s"),
    (NO_PART, "missing-step", "1A"),
    ("size mismatch for gpt.text_head.bias: copying a param with shape torch.Size([60]) from checkpoint, the shape in current model is torch.Size([70]).", "checkpoint-mismatch", "has 60.*vocabulary"),
    ('File "GPT_SoVITS/prepare_datasets/1-get-text.py", line 9, in\n**IsADirectoryError: [Errno 21] Is a directory**', "missing-list", "holds a folder"),
    ("Resuming from checkpoint 5\n" + traceback("fork/train.py:main", "EOFError: Ran out of input"), "broken-checkpoint", "before it"),
    ("err! a.wav|ann|de|Guten Tag\n 'de'", "unknown-language", "capitals"),
    (traceback("rvc/utils.py:latest_checkpoint_path", INDEX) + f"loaded pretrained f0G40k.pth\n{NO_MEMORY}", "gpu-memory", "batch size"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("log", "cause", "says"),
    [*PRECEDED, *((traceback(frames, error), cause, says) for frames, error, cause, says in RAISED)],
    ids=[row[-2] for row in (*PRECEDED, *RAISED)],
)
def test_place_and_prelude_tell_the_cause(log, cause, says):
    first = explain(log)[0]
    assert (first.id, bool(re.search(says, f"{first.summary} {first.advice}")), last_error(log)) == (cause, True, None)


@pytest.mark.parametrize(
    "log",
    [
        UNKNOWN + NO_PART,
        traceback("fork/train.py:main", ZERO),
        traceback("fork/train.py:main", INDEX),
        traceback("fork/train.py:main", "KeyError: 'colour'"),
        traceback("fork/train.py:main", "ValueError: high <= 0"),
        traceback("rvc/trainset_preprocess_pipeline_print.py:<module>", INDEX),
        'File "fork/preprocess.py", line 1, in main\n    newest = files[-1]\n' + INDEX,
    ],
)
def test_the_same_exception_elsewhere_is_unknown(log):
    assert (explain(log), bool(last_error(log))) == ([], True)


@pytest.mark.parametrize(("log", "shown"), [(NO_MEMORY + UNKNOWN, True), (UNKNOWN, True), (NO_MEMORY, False)])
def test_the_app_names_an_unknown_error_beside_a_known_one(log, shown):
    page = _environment().get_template("causes.html")
    html = page.render(causes=explain(log), last_error=last_error(log), opened=None, base="", here=None)
    assert ("Not recognised" in html, "NameError" in html) == (shown, shown)
