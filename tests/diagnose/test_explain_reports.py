"""Failures of the command, of the trainers' pages, and of forks and neighbours. Written after public reports."""
# ruff: noqa: E501 - a message reads best on one line

import re
from pathlib import Path

import pytest

from tests.diagnose.test_explain import traceback
from tts_datacheck.diagnose.explain import explain, last_error

ABSENT = "FileNotFoundError: [Errno 2] No such file or directory: "
UNKNOWN = traceback("train.py:run", "NameError: name 'los' is not defined")
INTERRUPT = traceback("train.py:run", "KeyboardInterrupt")
REJECTED = traceback("sbv2/preprocess_text.py:preprocess", "Exception: An error occurred in 2 lines. Please check x.")
PRINTED = [
    (INTERRUPT, "interrupted", "Ctrl"),
    ("python: can't open file 'C:\\\\me\\\\trian.py': [Errno 2] No such file or directory", "missing-script", "trian"),
    ("python3: Error while finding module specification for 'a.b' (ModuleNotFoundError: No module named 'a')", "missing-module", "It is a"),
    ("C:\\env\\python.exe: No module named piper_train", "missing-module", "piper_train"),
    ("bash: torchrun: command not found", "missing-program", "It is torchrun"),
    ("'python3' is not recognized as an internal or external command,", "missing-program", "It is python3"),
    ("svc : The term 'svc' is not recognized as the name of a cmdlet", "missing-program", "It is svc"),
    ("'accelerate' 不是内部或外部命令，也不是可运行的程序", "missing-program", "It is accelerate"),
    ("Epoch 3\nKilled", "killed", "memory"),
    ("train.sh: line 4:  911 Killed                  python train.py", "killed", "memory"),
    ("Segmentation fault (core dumped)", "native-crash", "driver"),
    ("ProcessExitedException: process 0 terminated with exit code 3221225620", "native-crash", "card"),
    ("usage: t.py [-h]\nt.py: error: unrecognized arguments: --epochs 5", "wrong-arguments", "--epochs 5"),
    ("subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1.", "earlier-error", "further up"),
    ("ERROR: No matching distribution found for piper-phonemize~=1.1.0", "python-version", "too new"),
    (f"a.wav|v|JP|黴びた\nCannot read: 黴 in:\n黴びた\n{REJECTED}", "unreadable-word", "It is 黴"),
    (f"Invalid line format: a.wav|v|JP\n{REJECTED}", "wrong-columns", "four columns"),
    (REJECTED, "rejected-lines", "text_error.log"),
    ("| ERROR | train.py:178 | Step 3: Data\\a\\esd.list not found.", "missing-step", "transcri"),
    ("| ERROR | train.py:246 | Step 5: style_gen failed.", "missing-step", "style"),
    ("Error: No audio files found in the specified path : data/a_char/wavs", "wrong-columns", "two columns"),
    ("缺少语义数据集", "missing-step", "1C"),
    ("The dataset path does not exist: 'a'.", "wrong-folder", "folder"),
    ("semantic_data_len: 0\n" + traceback("AR/data/dataset.py:init_batch", "ZeroDivisionError: division by zero"), "nothing-to-train", "6-name2semantic"),
    ("skipped: 0, total: 0\nBucket warning", "nothing-to-train", "No row"),
    (" > Total eval samples after filtering: 0", "empty-validation", "11.6 s"),
    ("WARNING:vits.dataset:Skipped 5 utterance(s)", "text-too-long", "max-phoneme-ids"),
    ("max value is  tensor(33528.1)", "wrong-sample-type", "32-bit"),
    (" [!] Character 'ə' not found in the vocabulary. Discarding it.", "unknown-symbol", "characters"),
]  # fmt: skip
RAISED = [
    ("so-vits-svc/preprocess_hubert_f0.py:<module>", "ValueError: range() arg 3 must not be zero", "missing-step", "resample"),
    ("so-vits-svc/preprocess_flist_config.py:<module>", f"{ABSENT}'./dataset/44k'", "missing-step", "dataset_raw"),
    ("melo/data_utils.py:_filter", "ValueError: not enough values to unpack (expected 7, got 4)", "missing-step", "preprocess_text"),
    ("rvc/infer_pack/commons.py:slice_segments", "RuntimeError: The expanded size of the tensor (17280) must match", "too-short", "slice"),
    ("piper/train/vits/dataset.py:setup", "AssertionError", "inconsistent-keys", "devices 1"),
    ("tacotron2/stft.py:transform", "RuntimeError: shape '[1, 1, 400]' is invalid for input of size 800", "not-mono", "stereo"),
    ("train_ms.py:run", "KeyError: 'LOCAL_RANK'", "missing-launcher", "torchrun"),
    ("piper_train/vits/attentions.py:attention", "RuntimeError: CUDA out of memory. Tried to allocate 6.10 GiB", "open-quote", "quotation"),
    ("piper_train/vits/attentions.py:attention", "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB", "gpu-memory", "batch size"),
    ("piper/train/__main__.py:main", "AttributeError: 'Parser' object has no attribute 'add_instantiator'", "package-version", "jsonargparse"),
    ("piper_train/preprocess.py:batched", "ValueError: n must be at least one", "too-few-rows", "workers"),
    ("fork/TTS/tts/datasets/__init__.py:load_tts_samples", "AssertionError:  [!] No training samples found in a.csv", "nothing-to-train", r"\.wav"),
    ("TTS/tts/datasets/__init__.py:split_dataset", "AssertionError:  [!] You do not have enough samples for the evaluation set.", "empty-validation", "100 rows"),
    ("Applio/rvc/train/train.py:train_and_evaluate", "UnboundLocalError: local variable 'loss_gen_all' referenced before assignment", "nothing-to-train", "no batch"),
    ("Applio/preprocess.py:run", "concurrent.futures.process.BrokenProcessPool: A process was terminated", "killed", "memory"),
    ("DDSP-SVC/logger/utils.py:load_model", 'RuntimeError: Error(s) in loading state_dict for A:\n\tUnexpected key(s) in state_dict: "a.spk_embed.weight".', "checkpoint-mismatch", "n_spk"),
    ("so_vits_svc_fork/dataset.py:__getitem__", f"{ABSENT}'dataset/44k/a/1.wav.data.pt'", "missing-feature", "encoder"),
    ("GPT_SoVITS/prepare_datasets/1-get-text.py:get_bert_feature", "RuntimeError: The size of tensor a (800) must match the size of tensor b (512) at non-singleton dimension 1", "too-many-tokens", "512"),
    ("emotional-vits/data_utils.py:get_audio_text_pair", f"{ABSENT}'a.wav.emo.npy'", "missing-feature", "emo.npy"),
    ("Matcha-TTS/matcha/data/module.py:get_mel", 'RuntimeError: Failed to open the input "A-1" (No such file or directory).', "missing-audio", "A-1"),
    ("Matcha-TTS/matcha/data/text_mel_datamodule.py:get_datapoint", "ValueError: too many values to unpack (expected 2)", "wrong-columns", "wants 2"),
    ("Matcha-TTS/matcha/text/__init__.py:text_to_sequence", "KeyError: 'ʲ'", "unknown-symbol", "U\\+02B2"),
    ("tacotron2/loader.py:get_mel", "ValueError: 44100 SR doesn't match target 22050 SR", "wrong-rate", "44100"),
    ("hifi-gan/train.py:train", "ValueError: num_samples should be a positive integer value, but got num_samples=0", "nothing-to-train", "(?i)no row"),
    ("DiffSinger/b.py:check_coverage", "BinarizationError: transcriptions and dictionary mismatch.\n (+) []\n (-) ['E', 'ir']", "dictionary-mismatch", "No label has \\['E'"),
    ("DiffSinger/b.py:check_coverage", "BinarizationError: The following phonemes are not covered in transcriptions: ['E']", "dictionary-mismatch", "No label has"),
    ("DiffSinger/b.py:load", "AssertionError: Lengths of ph_seq and ph_dur mismatch in 'a'.", "durations-mismatch", "duration"),
    ("DiffSinger/b.py:split", "AssertionError: Training set is empty!", "nothing-to-train", "test_prefixes"),
    ("DiffSinger/b.py:split", "AssertionError: Validation set is empty!", "empty-validation", "test_prefixes"),
    ("DiffSinger/utils/phoneme_utils.py:encode_one", "KeyError: 'pau'", "unknown-symbol", "pau"),
    ("DiffSinger/acoustic_binarizer.py:load_meta_data", "KeyError: 'name'", "wrong-header", "byte order"),
    ("DiffSinger/b.py:batch", "AssertionError: sentence at index 2 of size 9 exceeds max_batch_samples limit of 8!", "too-long", "max_batch_frames"),
    ("DiffSinger/vr.py:load", "RuntimeError: Error(s) in loading state_dict for CascadedNet:", "missing-download", "not the vocoder"),
    ("cosyvoice/utils/train_utils.py:log_per_save", "KeyError: 'tag'", "nothing-to-train", "16 kHz"),
    ("cosyvoice/llm/llm.py:forward", "KeyError: 'instruct_token'", "missing-list", "instruct"),
    ("tools/extract_embedding.py:main", "KeyError: 'ann_03'", "missing-speaker", "utt2spk"),
    ("CosyVoice/tools/extract_embedding.py:single_job", "soundfile.LibsndfileError: Error opening 'wavs/take': System error.", "missing-audio", "space"),
    ("cosyvoice/bin/infer.py:main", f"{ABSENT}'parquet/utt2parquet_000000000.json'", "missing-step", "shard"),
    ("finetuning/dataset.py:extract_mels", "AssertionError: Only support 24kHz audio", "wrong-rate", "ref_audio"),
    ("finetuning/dataset.py:collate_fn", "RuntimeError: Sizes of tensors must match except in dimension 0. Expected", "uneven-references", "same ref_audio"),
    ("finetuning/dataset.py:__getitem__", "KeyError: 'ref_audio'", "missing-reference", "ref_audio"),
    ("sft_12hz.py:train", "RuntimeError: The size of tensor a (2048) must match the size of tensor b (1024) at non-singleton dimension 2", "checkpoint-mismatch", "0.6B"),
    ("Qwen3-TTS/finetuning/prepare_data.py:main", "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)", "blank-line", "blank line"),
    ("train_voxcpm_finetune.py:train", "StopIteration", "nothing-to-train", "batch_size"),
    ("train_voxcpm_finetune.py:train", "AssertionError: sample_rate mismatch: config says 48000, but the", "wrong-value", "encoder"),
    ("voxcpm/training/data.py:lengths", "TypeError: float() argument must be a string or a real number, not 'NoneType'", "partial-key", "duration"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("log", "cause", "says"),
    [*PRINTED, *((traceback(frames, error), cause, says) for frames, error, cause, says in RAISED)],
    ids=[row[-2] for row in (*PRINTED, *RAISED)],
)
def test_a_report_gets_its_cause(log, cause, says):
    first = explain(log)[0]
    assert (first.id, bool(re.search(says, f"{first.summary} {first.advice}")), last_error(log)) == (cause, True, None)


@pytest.mark.parametrize(
    "log",
    [
        f"Skipped 3 utterance(s)\n{UNKNOWN}",
        f"{UNKNOWN}subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1.",
        f"{UNKNOWN}{INTERRUPT}",
        f"{UNKNOWN}AttributeError: '_Iter' object has no attribute '_shutdown'",
        traceback("vits/bert_gen.py:process_line", f"{ABSENT}'a.bert.pt'")
        + f"\nDuring handling of the above exception, another exception occurred:\n\n{UNKNOWN}",
        traceback("train.py:run models.py:forward", "ValueError: too many values to unpack (expected 2)"),
        traceback("train.py:run", "TypeError: 'NoneType' object is not subscriptable"),
        "KeyError: 'colour'",
    ],
)
def test_an_unknown_error_borrows_no_cause_from_the_lines_around_it(log):
    assert (explain(log), bool(last_error(log))) == ([], True)


def test_a_forks_log_is_not_given_the_steps_of_another_trainer():
    error = "RuntimeError: weight of size [192, 256, 5], expected input[6, 768, 90] to have 256 channels, but got 768"
    (cause,) = explain(traceback("my_fork/synthesizers.py:forward", error))
    assert (cause.id, cause.certain, "encoder_out_channels" in cause.advice) == ("wrong-feature-shape", False, False)


def test_an_unknown_error_is_named_beside_a_known_one(datacheck):
    Path("log").write_text(traceback("train.py:run", "RuntimeError: CUDA out of memory.") + UNKNOWN)
    assert datacheck("explain", "log", "--json").json["not_recognised"] == "NameError: name 'los' is not defined"
    assert "Not recognised: NameError" in datacheck("explain", "log").text
