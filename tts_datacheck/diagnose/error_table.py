"""Failures that no trainer's gates describe: those of the machine, of training itself, and of other programs."""

from dataclasses import replace
from typing import Any

from tts_datacheck.diagnose.launching import LAUNCHING
from tts_datacheck.diagnose.loading import LOADING
from tts_datacheck.rules import audio, batches, features, speakers, splits, text
from tts_datacheck.trainers.known_errors import PREPARATION_ERRORS, KnownError, PrintedLine
from tts_datacheck.trainers.printed_errors import PRINTED_ERRORS
from tts_datacheck.trainers.text_errors import TEXT_ERRORS
from tts_datacheck.trainers.training_errors import TRAINING_ERRORS
from tts_datacheck.trainers.unmodelled_errors import UNMODELLED_ERRORS

DOCTOR = "datacheck doctor --python YOUR_PYTHON"


_MACHINE: list[KnownError] = []


def _machine(name: str, pattern: str, summary: str, advice: str, **traits: Any) -> KnownError:
    _MACHINE.append(KnownError(name, "machine", pattern, summary, advice, **traits))
    return _MACHINE[-1]


NCCL_UNAVAILABLE = _machine(
    "nccl-unavailable",
    r"(doesn't|does not) have NCCL built in",
    "The script asks for the nccl backend, which torch has only on Linux. Your data is not at fault.",
    'Use "gloo" in init_process_group, or train under WSL.',
    patched=True,
)
INVALID_PORT = _machine(
    "invalid-port",
    r"port number must have value|Port out of range|port must be 0-65535",
    "MASTER_PORT in the script is not a valid port: they end at 65535.",
    "Set it to 29500.",
    patched=True,
)
PORT_IN_USE = _machine(
    "port-in-use",
    r"server socket has failed to (listen|bind)|EADDRINUSE|^RuntimeError: Address already in use",
    "Another program, often an earlier run of the trainer, holds the trainer's port.",
    "End the earlier run, or change MASTER_PORT.",
)
LIBUV_UNAVAILABLE = _machine(
    "libuv-unavailable",
    r"use_libuv was requested",
    "torch 2.4 and later start their process group with libuv, which the Windows builds lack.",
    "Set the environment variable USE_LIBUV=0, or add ?use_libuv=False to init_method.",
    patched=True,
)
GLOO_DEVICE = _machine(
    "gloo-device",
    r"unsupported gloo device|makeDeviceFor(Hostname|Interface)",
    "gloo finds no usable network device on this machine.",
    "Try another version of torch, and a computer name in plain letters.",
    certain=False,
)
NO_CUDA = _machine(
    "no-cuda",
    r"CPU training is not allowed|not compiled with CUDA|Found no NVIDIA driver|No CUDA GPUs are available|has no"
    r" attribute '_cuda_setDevice'|deserialize object on a CUDA device but|No supported gpu backend found",
    "This torch sees no CUDA GPU, and the trainer needs one.",
    "Install a CUDA build of torch from pytorch.org, and an NVIDIA driver.",
)
GPU_UNSUPPORTED = _machine(
    "gpu-unsupported",
    r"no kernel image is available",
    "This build of torch has no code for the graphics card. Most often torch is too old for the card.",
    "For an RTX 50 card, install torch 2.7 or later built for CUDA 12.8 (cu128), from pytorch.org. A card from before"
    " 2017 needs an older build instead, such as one for CUDA 11.8.",
)
_MACHINE.append(
    replace(GPU_UNSUPPORTED, pattern=r"^.{0,80}CUDA capability sm_\d+ is not compatible", sign=PrintedLine.FAILURE)
)
_machine(
    "driver-too-old",
    r"CUDA driver version is insufficient|NVIDIA driver on your system is too old",
    "The NVIDIA driver is older than the CUDA that torch was built for.",
    "Update the driver, or install a torch that is built for an older CUDA.",
    sign=PrintedLine.FAILURE,
)
_machine(
    "no-cuda",
    r"invalid runtime name: nvidia|could not select device driver .{0,40}gpu",
    "Docker cannot give the container a GPU.",
    "Install the NVIDIA Container Toolkit, configure Docker for it, and restart Docker.",
    sign=PrintedLine.FAILURE,
)
_machine(
    "cuda-library",
    r"Library (lib)?cublas\S* is not found|Could not (load library|locate) (lib)?cudnn|Unable to load any of .libcudnn",
    "A library, most often the transcriber, wants another version of cuBLAS or cuDNN than is installed.",
    "Install the CUDA version in the file's name, or a ctranslate2 that is made for yours: 3.24 for CUDA 11, and 4.4"
    " for cuDNN 8.",
    sign=PrintedLine.FAILURE,
)
_machine(
    "precision-unsupported",
    r"not implemented for '(Half|BFloat16)'|does not support bfloat16|Requested b?float16 compute type",
    "Half precision is switched on, and the device cannot do it. Often torch has fallen back to the CPU.",
    "Switch off fp16 or bf16 (is_half), or install a CUDA build of torch.",
)
TOO_FEW_GPUS = _machine(
    "too-few-gpus",
    r"invalid device ordinal",
    "The trainer was told to use a GPU that this machine does not have.",
    "Lower the number of GPUs, or correct CUDA_VISIBLE_DEVICES.",
)
GPU_MEMORY = _machine(
    "gpu-memory",
    r"(CUDA|HIP|MPS backend) (error: )?out of memory|CUBLAS_STATUS_ALLOC_FAILED|CUDA failed with error out of memory",
    "The GPU ran out of memory.",
    "Lower the batch size, close other programs that use the GPU, or cut the longest clips.",
)
TOO_MANY_WORKERS = _machine(
    "too-many-workers",
    r"WinError 1455|paging file is too small|DataLoader worker .* (is killed by signal: Killed|exited"
    r" unexpectedly)|insufficient shared memory|signal: Bus error",
    "The data loader's worker processes need more memory than the machine has.",
    "Lower num_workers, or enlarge the page file (in a container: --shm-size).",
)
_machine(
    "out-of-memory",
    r"MemoryError: Unable to allocate|DefaultCPUAllocator: (not enough|can't allocate) memory",
    "The machine ran out of ordinary memory, not the GPU's.",
    "Use fewer processes or workers, cut very long recordings first, or enlarge the page file.",
)
_machine(
    "unguarded-script",
    r"^RuntimeError",
    "On Windows and macOS each loader worker runs the script again, and the script starts training at its top level.",
    'Put its last lines under `if __name__ == "__main__":`, or set the number of workers to 0.',
    goes_on="attempt has been made to start a new process",
)
ZLUDA_LIMITS = _machine(
    "zluda-limits",
    r"CUFFT_(INTERNAL_ERROR|NOT_SUPPORTED)",
    "The GPU's FFT library failed. Under ZLUDA that is a known limit; on NVIDIA, torch is too old for the card.",
    "Under ZLUDA, run torch.stft on the CPU and set torch.backends.cudnn.enabled = False. Otherwise upgrade torch.",
    certain=False,
)
ACCESS_VIOLATION = _machine(
    "access-violation",
    r"exit ?code:? (3221225477|-1073741819)|(?i:0xC0000005)",
    "Exit code 3221225477 is a Windows access violation inside native code. It names no data fault.",
    "Look further up the log for another error. If there is none, suspect the GPU driver, the torch build or"
    " memory: lower the batch size and num_workers, and reinstall torch.",
    certain=False,
    sign=PrintedLine.FAILURE,
)
KILLED = _machine(
    "killed",
    r"(terminated with signal|died with <Signals\.) ?SIGKILL|exit ?code ?:? -9\b|exit (status|code) 137\b|OOMKilled"
    r"|(^|\d |\]\s?)(Killed|已杀死|強制終了)(: 9)?($|\s{2,})|^zsh: killed"
    r"|session crashed after using all available RAM",
    "The system killed the trainer, most often for want of memory (RAM).",
    "Lower num_workers and the batch size, and switch off any setting that keeps the whole set in memory.",
    certain=False,
    sign=PrintedLine.FAILURE,
)
_machine(
    "native-crash",
    r"(?i:segmentation fault)|SIG(SEGV|ABRT|ILL|FPE)\b|exit ?code ?:? -(11|6)\b|exit (status|code) 139\b"
    r"|Illegal instruction|Windows fatal exception: .*|\(core dumped\)"
    r"|exit (code|status):? (?!3221225477)322122\d{4}\b",
    "Native code crashed, in torch, the GPU driver or an audio library. That names no data fault.",
    "Look further up the log for another error. If there is none, update the GPU driver, and install torch again in a"
    " build that knows your card.",
    certain=False,
    sign=PrintedLine.FAILURE,
)
_machine(
    "killed",
    r"^BrokenProcessPool",
    "A worker process ended without an error of its own. Most often the system killed it for want of memory (RAM).",
    "Use fewer processes or CPU cores, and cut very long recordings first.",
    certain=False,
)
_machine(
    "process-group",
    r"^Dist(Network|Store)Error|client socket has (failed to connect|timed out)|NCCL error|ncclSystemError",
    "The trainer's processes cannot reach each other over this machine's network port.",
    "End any earlier run, and try another MASTER_PORT with MASTER_ADDR=127.0.0.1. Switch off a VPN or proxy. With"
    " several GPUs, try one.",
    certain=False,
)
_machine(
    "unpicklable-loader",
    r"Can't (pickle|get) local object|cannot pickle '|Can't pickle <",
    "On Windows and macOS the dataset is pickled for each loader worker, and this one cannot be.",
    "Set the number of workers to 0.",
)
_machine(
    "file-in-use",
    r"WinError 32\]",
    "Another program has a file open that the trainer wants to replace or delete.",
    "Close TensorBoard, players and any earlier run. Keep the trainer out of folders that OneDrive syncs.",
)
_machine(
    "other-drive",
    r"WinError 17\]|Invalid cross-device link",
    "The program moves a file from one drive to another, which it cannot do.",
    "Copy the file to its place by hand, or keep the trainer and the temporary folder on one drive.",
)
_machine(
    "too-many-files",
    r"Too many open files|received 0 items of ancdata",
    "The loader's workers hold more files open than the system allows.",
    "Lower num_workers, or run `ulimit -n 65535` first.",
)
_machine(
    "package-version",
    r"OMP: Error #15",
    "Two packages each brought their own OpenMP library.",
    "Install numpy and torch again from one source, pip or conda, in a fresh environment.",
    sign=PrintedLine.FAILURE,
)
_machine(
    "python-version",
    r"No matching distribution found for .*|Could not find a version that satisfies the requirement \S+",
    "pip has no build of a package for this Python or this system. Most often the Python is too new.",
    "Make the trainer's environment with the Python that its README names, which is often 3.10.",
    certain=False,
    sign=PrintedLine.FAILURE,
)
_machine(
    "compiler-missing",
    r"Microsoft Visual C\+\+ [\d.]+ or greater is required|Python\.h: No such file"
    r"|command '(gcc|g\+\+|cl\.exe)' failed",
    "A package has to be compiled, and the compiler or Python's headers are missing.",
    "On Windows, install Microsoft's C++ Build Tools. On Linux, install build-essential and python3-dev.",
    sign=PrintedLine.FAILURE,
)
STFT_RETURN_COMPLEX = _machine(
    "stft-return-complex",
    r"stft requires the return_complex parameter",
    "The script calls torch.stft without return_complex, which torch 2 insists on.",
    "Pass it.",
    patched=True,
)
LIBROSA_POSITIONAL = _machine(
    "librosa-positional",
    r"\b(mel|resample|pad_center|load)\(\) takes \d positional arguments? but",
    "The script passes librosa's arguments by position, which librosa 0.10 and later refuse.",
    "Name them.",
    patched=True,
)
MATPLOTLIB_TOSTRING_RGB = _machine(
    "matplotlib-tostring-rgb",
    r"has no attribute 'tostring_rgb'",
    "The script draws its plots with tostring_rgb, which matplotlib 3.10 removed.",
    "Use buffer_rgba.",
    patched=True,
)
NUMPY_FROMSTRING = _machine(
    "numpy-fromstring",
    r"binary mode of fromstring is removed",
    "The script uses np.fromstring on bytes, which numpy 2.3 removed.",
    "Use np.frombuffer.",
    patched=True,
)
NUMPY_ALIAS = _machine(
    "numpy-alias",
    r"module 'numpy' has no attribute '(float|int|complex|object)'",
    "The script or a library uses an alias such as np.float, which numpy 1.24 removed.",
    "Use the built-in type, or upgrade the library that the traceback names.",
)
_machine(
    "numpy-version",
    r"numpy\.(dtype|ndarray) (size changed|has the wrong size)|Numpy is not available|_ARRAY_API not found"
    r"|numpy\.core\.multiarray failed to import",
    "A package was built for another numpy than is installed, most often for numpy 1 where there is numpy 2.",
    'Run: python -m pip install "numpy<2"',
)
_machine(
    "python-version",
    r"mutable default <class '(fairseq|hydra)|No module named '(distutils|imp|(py)?audioop)'|attribute 'ImpImporter'",
    "This Python is too new for a package that the trainer uses.",
    "Make the trainer's environment with the Python that its README names, which is often 3.10.",
)
_machine(
    "package-version",
    r"doesn't follow PyTorch's LRScheduler API",
    "torch 2 does not work with the old pytorch-lightning that this trainer uses.",
    "Install torch 1.13, or pytorch-lightning 1.9.",
)
_machine(
    "package-version",
    r"(?i:torchcodec is required)|Could not load libtorchcodec|module 'torchaudio' has no attribute",
    "torchaudio 2.9 and later have no audio backends of their own: they need torchcodec, and FFmpeg's libraries.",
    "Install torch and torchaudio 2.8, or torchcodec with a shared build of FFmpeg.",
)
_machine(
    "package-version",
    r"module 'ffmpeg' has no attribute",
    "The package named ffmpeg is installed, and the trainer needs the one named ffmpeg-python.",
    "Uninstall both with pip, and install ffmpeg-python.",
)
_machine(
    "torch-broken",
    r"WinError (126|127|1114)\].*torch|torchaudio.*undefined symbol|operator torchvision::nms does not exist",
    "torch cannot load one of its own libraries.",
    "Install torch and torchaudio again, together and in one version. On Windows, install the Visual C++ runtime too.",
)
_machine(
    "language-data",
    r"^LookupError",
    "The text front end needs data of NLTK that is not downloaded.",
    "Download it in the trainer's Python.",
    goes_on="NLTK Downloader|Resource .* not found",
)
_machine(
    "language-data",
    r"Failed initializing MeCab|no such file or directory: .*mecabrc",
    "MeCab, which reads Japanese, has no dictionary. Some trainers load it whatever the language.",
    "Run: python -m unidic download",
    sign=PrintedLine.FAILURE,
)
_machine(
    "download-failed",
    r"couldn't connect to '|^LocalEntryNotFoundError|HTTPSConnectionPool\(host=|<urlopen error|^IncompleteRead"
    r"|^OfflineModeIsEnabled",
    "The trainer tried to download a model, and could not reach the site.",
    "Check the connection and any proxy, and start again. Or download the file by hand, and give its path.",
)
ALIGNMENT_UNBUILT = _machine(
    "alignment-unbuilt",
    r"No module named '[\w.]*monotonic_align\.(core|monotonic_align)|could not create 'monotonic_align",
    "The alignment module has not been compiled for this Python.",
    "Run build_monotonic_align.sh if the trainer has one. Else, in monotonic_align, make a folder named"
    " monotonic_align, then run: python setup.py build_ext --inplace",
)
ESPEAK_MISSING = _machine(
    "espeak-missing",
    r"espeak not installed|failed to find espeak library|No espeak backend found",
    "The text front end needs eSpeak NG, and does not find it.",
    "Install espeak-ng. On Windows, also set PHONEMIZER_ESPEAK_LIBRARY to its libespeak-ng.dll.",
)
FFMPEG_MISSING = _machine(
    "ffmpeg-missing",
    r"No such file or directory: 'ff(mpeg|probe)'|Failed to load audio: \[WinError 2\]|ffmpeg was not found",
    "The trainer decodes audio with ffmpeg, which is not on PATH.",
    "Install ffmpeg, and open a new terminal.",
)
_MACHINE.append(replace(FFMPEG_MISSING, pattern=r"\[WinError 2\]", within=r"ffmpeg/_run|pydub/|whisper/audio"))
MISSING_PACKAGE = _machine(
    "missing-package",
    r"No module named"
    r" '(torch\w*|librosa|scipy|phonemizer|tensorboard|unidecode|Cython|pyopenjtalk|pypinyin|fairseq)'",
    "A package that the trainer imports is not installed in the Python that ran it.",
    "Activate the trainer's environment, or run: python -m pip install -r requirements.txt",
)
LOCALE_ENCODING = _machine(
    "locale-encoding",
    r"'(charmap|gbk|cp9\d\d|cp125\d|ascii)' codec can't (de|en)code",
    "The script reads or writes UTF-8 text in the system's code page.",
    "Set the environment variable PYTHONUTF8=1 before you start it.",
)
PATH_TOO_LONG = _machine(
    "path-too-long",
    r"WinError 206",
    "A path is over Windows' limit of 259 characters.",
    "Move the data to a short folder such as C:\\voice, or switch on long paths in Windows.",
)
CACHE_ROOM = _machine(
    "cache-room",
    r"No space left on device|PytorchStreamWriter failed writing",
    "The disk is full. Spectrogram caches take several times the size of the audio.",
    "Free some space, and delete the cache file that was being written.",
)
CACHE_PERMISSION = _machine(
    "cache-permission",
    r"File \S+\.(spec|mel)\.pt cannot be opened|(Permission denied|Read-only file system).*\.(spec|mel)\.pt",
    "The trainer writes a spectrogram beside each clip, and may not write there.",
    "Copy the audio to a folder that you can write to.",
)

_TWO, _ONE = r"\[(2, [\d, ]+|[\d, ]+, 2)\]", r"\[(?![23],)[\d, ]+(?<!, 2)\]"  # shapes with two channels, and with one
_STEREO = KnownError(
    audio.not_mono.name,
    "data",
    r"4D tensors expect 4 values for padding|Padding size 2 is not supported for 4D|Only 2D, 3D, 4D, 5D padding",
    "A clip is stereo, and the trainer takes only mono.",
    "`datacheck fix` mixes such clips down to mono.",
    within=r"(?i)spectrogram|mel|stft|audio",
)
_OTHERS = (
    _STEREO,
    replace(_STEREO, within="", outside=".", certain=False),  # only the last line was pasted
    replace(_STEREO, pattern=r"Padding size should be less.*input \[[\d, ]+, \d{3,}, 2\]", within=""),
    replace(_STEREO, pattern=r"expand\(torch\.\w+\{\[2, \d{2,}, \d+\]\}, size=\[\d+, \d+\]\)", within=""),
    replace(
        _STEREO,
        pattern=rf"stack expects each(?=.*\d{{3}}).* got ({_TWO} at entry \d+ and {_ONE}|{_ONE} at .* and {_TWO})",
        within="",
    ),
    KnownError(
        speakers.speaker_out_of_range.name,
        "data",
        r"device-side assert triggered|CUDNN_STATUS_INTERNAL_ERROR|srcIndex < srcSelectDimSize",
        "On a GPU, this is most often a speaker's number at or over n_speakers; they count from 0. A symbol that is"
        " beyond the model's symbol table gives it too, and so does a driver fault.",
        "Scan the set. CUDA_LAUNCH_BLOCKING=1 makes the traceback name the right line.",
        certain=False,
    ),
    KnownError(
        features.missing_feature.name,
        "data",
        r"FileNotFoundError.*wav\.data\.pt",
        "Preprocessing made no features, often because its encoder model could not load.",
        "Run the feature step again, and read its console output.",
    ),
    KnownError(
        text.too_many_tokens.name,
        "data",
        r"(existing size|tensor b) \(512\)",
        "A transcript has more tokens than the 512 that the BERT model takes.",
        "Cut the longest clips and their texts in two.",
    ),
    KnownError(
        "too-few-rows",
        "data",
        r"n must be at least one",
        "Preprocessing has too few rows to share among its workers: it needs two for each.",
        "Add --max-workers 1, or add clips. If the list has many rows, most of them name no file.",
        confirmed_by=(batches.fewer_rows_than_workers.name,),
    ),
    KnownError(
        splits.empty_validation.name,
        "data",
        r"Total eval samples after filtering: 0\b",
        "The filters left no evaluation row. The usual causes are clips over the length limit (11.6 s), texts that are"
        " too long, wrong paths, and a language that is not set.",
        "Cut the long clips, and check the paths and the language. A scan says which it is.",
        sign=PrintedLine.FAILURE,
    ),
    KnownError(
        batches.nothing_to_train.name,
        "data",
        r"No training batches|skipped: 0, total: 0\b",
        "No row reached the trainer: preprocessing made none, or a filter left them all out.",
        "Scan the set, and read the console output of each preprocessing step.",
        sign=PrintedLine.FAILURE,
        not_after=r"skipped: \d+, total: [1-9]",  # the second count is that of validation, which may be empty
    ),
    KnownError(
        text.text_too_long.name,
        "data",
        r"Skipped [1-9]\d* utterance",
        "The trainer left out utterances that are over its length limit.",
        "Raise --max-phoneme-ids, or cut those clips.",
        sign=PrintedLine.WARNING,
    ),
    KnownError(
        text.unknown_symbol.name,
        "data",
        r"(Character .{3,8} )?not found in the vocabulary\. Discarding",
        "Characters that the symbol table lacks are being removed from the text.",
        "Add them to the config's characters.",
        sign=PrintedLine.WARNING,
    ),
    KnownError(
        audio.wrong_sample_type.name,
        "data",
        r"(max|min) value is +tensor\(-?\d{2,}",
        "Samples are far over full scale: the clips are 24- or 32-bit, and the trainer expects 16.",
        "`datacheck fix` converts them.",
        sign=PrintedLine.WARNING,
    ),
    KnownError(
        "too-few-rows",
        "data",
        r"Number of training points \(\d+\) should be at least as large|n_samples=\d+ should be >= n_clusters",
        "There are too few features to build the index from.",
        "Add more audio, and check that feature extraction handled every clip.",
    ),
    KnownError(
        "nan-loss",
        "training",
        r"(?i)\bloss\w{0,12} ?[=:] ?nan\b",
        "The loss became NaN. From the first steps on, suspect half precision or a faulty clip; later, divergence.",
        "Scan the set. Then resume from the last good checkpoint with fp16 off, or with a lower learning rate.",
        certain=False,
        sign=PrintedLine.WARNING,
    ),
    KnownError(
        "nan-loss",
        "training",
        r"NaN loss with|(min|max) value is +nan|cannot convert float NaN to integer"
        r"|(?i:loss is nan|detected nan)|probability tensor contains either",
        "The model gives NaN. From the first steps on, suspect half precision or a faulty clip; later, divergence.",
        "Scan the set. Then resume from the last good checkpoint with fp16 off, or with a lower learning rate.",
        certain=False,
    ),
)

# The first that fits an exception explains it, so what is known of one trainer comes before what holds for all.
_OF_TRAINERS = (*UNMODELLED_ERRORS, *PREPARATION_ERRORS, *PRINTED_ERRORS, *TRAINING_ERRORS, *TEXT_ERRORS)
KNOWN_ERRORS = (*_OF_TRAINERS, *_MACHINE, *LAUNCHING, *LOADING, *_OTHERS)
DIVERGENCE = KnownError(
    "divergence",
    "training",
    "",
    "The model's weights were already NaN when this step began, so the failing batch is not the culprit. After the "
    "first epoch every row has been seen, which leaves numerical divergence. No scan of the data predicts that.",
    "Resume from the last good checkpoint with a lower learning rate, and consider clipping gradients.",
    certain=False,
)
