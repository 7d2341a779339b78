"""Failures that no trainer's gates describe: those of the machine, of training itself, and of other programs."""

from dataclasses import dataclass

DOCTOR = "datacheck doctor --python YOUR_PYTHON"
_PATCHES = "`datacheck doctor` writes that as a patch."


@dataclass(frozen=True)
class Known:
    """`pattern` is looked for in "Exception: message", or, for a `sign`, anywhere in the log."""

    id: str
    kind: str
    pattern: str
    summary: str
    advice: str
    certain: bool = True
    sign: bool = False  # a line that a program prints while it carries on


_MACHINE = (
    Known(
        "nccl-unavailable",
        "machine",
        r"(doesn't|does not) have NCCL built in",
        "The script asks for the nccl backend, which torch has only on Linux. Your data is not at fault.",
        f'Use "gloo" in init_process_group, or train under WSL. {_PATCHES}',
    ),
    Known(
        "invalid-port",
        "machine",
        r"port number must have value|Port out of range|port must be 0-65535",
        "MASTER_PORT in the script is not a valid port: they end at 65535.",
        f"Set it to 29500. {_PATCHES}",
    ),
    Known(
        "port-in-use",
        "machine",
        r"server socket has failed to (listen|bind)|EADDRINUSE|^RuntimeError: Address already in use",
        "Another program, often an earlier run of the trainer, holds the trainer's port.",
        "End the earlier run, or change MASTER_PORT.",
    ),
    Known(
        "libuv-unavailable",
        "machine",
        r"use_libuv was requested",
        "torch 2.4 and later start their process group with libuv, which the Windows builds lack.",
        f"Set the environment variable USE_LIBUV=0, or add ?use_libuv=False to init_method. {_PATCHES}",
    ),
    Known(
        "gloo-device",
        "machine",
        r"unsupported gloo device|makeDeviceFor(Hostname|Interface)",
        "gloo finds no usable network device on this machine.",
        "Try another version of torch, and a computer name in plain letters.",
        certain=False,
    ),
    Known(
        "no-cuda",
        "machine",
        r"CPU training is not allowed|not compiled with CUDA|Found no NVIDIA driver|No CUDA GPUs are available|has no"
        r" attribute '_cuda_setDevice'",
        "This torch sees no CUDA GPU, and the trainer needs one.",
        "Install a CUDA build of torch from pytorch.org, and an NVIDIA driver.",
    ),
    Known(
        "too-few-gpus",
        "machine",
        r"invalid device ordinal",
        "The trainer was told to use a GPU that this machine does not have.",
        "Lower the number of GPUs, or correct CUDA_VISIBLE_DEVICES.",
    ),
    Known(
        "gpu-memory",
        "machine",
        r"CUDA (error: )?out of memory",
        "The GPU ran out of memory.",
        "Lower the batch size, close other programs that use the GPU, or cut the longest clips.",
    ),
    Known(
        "too-many-workers",
        "machine",
        r"WinError 1455|paging file is too small|DataLoader worker .* (is killed by signal: Killed|exited"
        r" unexpectedly)|insufficient shared memory|signal: Bus error",
        "The data loader's worker processes need more memory than the machine has.",
        "Lower num_workers, or enlarge the page file (in a container: --shm-size).",
    ),
    Known(
        "zluda-limits",
        "machine",
        r"CUFFT_(INTERNAL_ERROR|NOT_SUPPORTED)",
        "The GPU's FFT library failed. Under ZLUDA that is a known limit; on NVIDIA, torch is too old for the card.",
        "Under ZLUDA, run torch.stft on the CPU and set torch.backends.cudnn.enabled = False. Otherwise upgrade torch.",
        certain=False,
    ),
    Known(
        "access-violation",
        "machine",
        r"exit ?code:? (3221225477|-1073741819)|(?i:0xC0000005)",
        "Exit code 3221225477 is a Windows access violation inside native code. It names no data fault.",
        "Look further up the log for another error. If there is none, suspect the GPU driver, the torch build or"
        " memory: lower the batch size and num_workers, and reinstall torch.",
        certain=False,
        sign=True,
    ),
    Known(
        "killed",
        "machine",
        r"terminated with signal SIGKILL|exitcode: -9\b",
        "The system killed the trainer, most often for want of memory.",
        "Lower num_workers and the batch size.",
        certain=False,
        sign=True,
    ),
    Known(
        "stft-return-complex",
        "machine",
        r"stft requires the return_complex parameter",
        "The script calls torch.stft without return_complex, which torch 2 insists on.",
        f"Pass it. {_PATCHES}",
    ),
    Known(
        "librosa-positional",
        "machine",
        r"\b(mel|resample|pad_center|load)\(\) takes \d positional arguments? but",
        "The script passes librosa's arguments by position, which librosa 0.10 and later refuse.",
        f"Name them. {_PATCHES}",
    ),
    Known(
        "matplotlib-tostring-rgb",
        "machine",
        r"has no attribute 'tostring_rgb'",
        "The script draws its plots with tostring_rgb, which matplotlib 3.10 removed.",
        f"Use buffer_rgba. {_PATCHES}",
    ),
    Known(
        "numpy-fromstring",
        "machine",
        r"binary mode of fromstring is removed",
        "The script uses np.fromstring on bytes, which numpy 2.3 removed.",
        f"Use np.frombuffer. {_PATCHES}",
    ),
    Known(
        "numpy-alias",
        "machine",
        r"module 'numpy' has no attribute '(float|int|complex|object)'",
        "The script or a library uses an alias such as np.float, which numpy 1.24 removed.",
        "Use the built-in type, or upgrade the library that the traceback names.",
    ),
    Known(
        "alignment-unbuilt",
        "machine",
        r"No module named '(monotonic_align\.)+(core|monotonic_align)|could not create 'monotonic_align",
        "The alignment module has not been compiled for this Python.",
        "In monotonic_align, make a folder named monotonic_align, then run: python setup.py build_ext --inplace",
    ),
    Known(
        "espeak-missing",
        "machine",
        r"espeak not installed|failed to find espeak library",
        "The text front end needs eSpeak NG, and does not find it.",
        "Install espeak-ng. On Windows, also set PHONEMIZER_ESPEAK_LIBRARY to its libespeak-ng.dll.",
    ),
    Known(
        "ffmpeg-missing",
        "machine",
        r"No such file or directory: 'ffmpeg'|Failed to load audio: \[WinError 2\]",
        "The trainer decodes audio with ffmpeg, which is not on PATH.",
        "Install ffmpeg, and open a new terminal.",
    ),
    Known(
        "missing-package",
        "machine",
        r"No module named"
        r" '(torch\w*|librosa|scipy|phonemizer|tensorboard|unidecode|Cython|pyopenjtalk|pypinyin|fairseq)'",
        "A package that the trainer imports is not installed in the Python that ran it.",
        "Activate the trainer's environment, or run: python -m pip install -r requirements.txt",
    ),
    Known(
        "locale-encoding",
        "machine",
        r"'(charmap|gbk|cp9\d\d|cp125\d|ascii)' codec can't decode",
        "The script opens a UTF-8 file in the system's code page.",
        "Set the environment variable PYTHONUTF8=1 before you start it.",
    ),
    Known(
        "path-too-long",
        "machine",
        r"WinError 206",
        "A path is over Windows' limit of 259 characters.",
        "Move the data to a short folder such as C:\\voice, or switch on long paths in Windows.",
    ),
    Known(
        "cache-room",
        "machine",
        r"No space left on device|PytorchStreamWriter failed writing",
        "The disk is full. Spectrogram caches take several times the size of the audio.",
        "Free some space, and delete the cache file that was being written.",
    ),
    Known(
        "cache-permission",
        "machine",
        r"File \S+\.(spec|mel)\.pt cannot be opened|(Permission denied|Read-only file system).*\.(spec|mel)\.pt",
        "The trainer writes a spectrogram beside each clip, and may not write there.",
        "Copy the audio to a folder that you can write to.",
    ),
)

_OTHERS = (
    Known(
        "checkpoint-mismatch",
        "config",
        r"size mismatch for \w+\.",
        "The checkpoint was trained with another config: another version, rate, symbol table or number of speakers.",
        "Use the pretrained model that belongs to this config, or start in a new model folder.",
    ),
    Known(
        "speaker-out-of-range",
        "data",
        r"device-side assert|CUDNN_STATUS_INTERNAL_ERROR|srcIndex < srcSelectDimSize",
        "On a GPU, this is most often a speaker's number at or over n_speakers; they count from 0. A driver fault gives"
        " it too.",
        "Scan the set. CUDA_LAUNCH_BLOCKING=1 makes the traceback name the right line.",
        certain=False,
    ),
    Known(
        "missing-feature",
        "data",
        r"FileNotFoundError.*wav\.data\.pt",
        "Preprocessing made no features, often because its encoder model could not load.",
        "Run the feature step again, and read its console output.",
    ),
    Known(
        "too-many-tokens",
        "data",
        r"(existing size|tensor b) \(512\)",
        "A transcript has more tokens than the 512 that the BERT model takes.",
        "Cut the longest clips and their texts in two.",
    ),
    Known(
        "too-few-rows",
        "data",
        r"n must be at least one",
        "Piper shares the rows among its workers, and has fewer rows than that takes.",
        "Add --max-workers 1, or add clips.",
    ),
    Known(
        "empty-validation",
        "data",
        r"not have enough samples for the evaluation set|Total eval samples after filtering: 0\b",
        "The validation set came out empty: a hundredth of a small set is nothing, or the filters took the rest.",
        "Raise eval_split_size, or give a validation list.",
        sign=True,
    ),
    Known(
        "nothing-to-train",
        "data",
        r"No training batches|Not enough data present|skipped: 0, total: 0\b|semantic_data_len: 0\b",
        "No row reached the trainer: preprocessing made none, or a filter left them all out.",
        "Scan the set, and read the console output of each preprocessing step.",
        sign=True,
    ),
    Known(
        "text-too-long",
        "data",
        r"Skipped [1-9]\d* utterance",
        "Piper left out utterances that are over its length limit.",
        "Raise --max-phoneme-ids, or cut those clips.",
        sign=True,
    ),
    Known(
        "unknown-symbol",
        "data",
        r"not found in the vocabulary\. Discarding",
        "Characters that the symbol table lacks are being removed from the text.",
        "Add them to the config's characters.",
        sign=True,
    ),
    Known(
        "wrong-sample-type",
        "data",
        r"(max|min) value is +tensor\(-?\d{2,}",
        "Samples are far over full scale: the clips are 24- or 32-bit, and the trainer expects 16.",
        "`datacheck fix` converts them.",
        sign=True,
    ),
)

KNOWN = (*_MACHINE, *_OTHERS)
MACHINE = {known.id: known for known in _MACHINE}
DIVERGENCE = Known(
    "divergence",
    "training",
    "",
    "The model's weights were already NaN when this step began, so the failing batch is not the culprit. After the "
    "first epoch every row has been seen, which leaves numerical divergence. No scan of the data predicts that.",
    "Resume from the last good checkpoint with a lower learning rate, and consider clipping gradients.",
    certain=False,
)
