"""Errors that are told by their kind, for forks whose code no gate names. They count only in a speech trainer's log."""

from dataclasses import replace

from tts_datacheck.diagnose.loading import IN_A_DATASET
from tts_datacheck.rules import audio, batches, checkpoints, config, features, lists, speakers, text
from tts_datacheck.trainers.known_errors import BAD_LINES, NOT_FOUND, KnownError

# The innermost function of the trainer's own code, where that reads a list or a row.
READS_ROWS = (
    r"(?i)(data|load|filelist|format|prep|binariz|meta|dictionar|phonem)\w*\.py:(?!forward)"
    r"|:(__getitem__|_filter|\w*(load|parse|read|get)_\w+) |split\("
)
# The same, where the source line is absent or takes an item by its number.
_TAKES_A_COLUMN = (
    r"(?i)((prep|format|filelist)\w*\.py:[\w<>]+"
    r"|data\w*\.py:(__init__|_filter|\w*(load|read|parse|speaker|text|label)\w*)"
    r"|:\w*formatter\w*) ($|.*\[([1-9]|[\w.]*_index)\])"
)
_AUDIO = r"(?i:\.(wav|flac|mp3|ogg|m4a|opus))"
_FROM_ITS_FOLDER = "Start from the trainer's own folder."
_BY_HAND = "`datacheck scan` names such clips."


def _likely(name: str, kind: str, pattern: str, summary: str, advice: str, within: str = "") -> KnownError:
    return KnownError(name, kind, pattern, summary, advice, certain=False, within=within)


_FILES = (
    KnownError(
        "file-for-folder",
        "config",
        r"^NotADirectoryError|WinError 267\]",
        "A file was given where the trainer wants a folder.",
        "Give the folder that holds the clips.",
    ),
    _likely(
        "folder-for-file",
        "config",
        r"^IsADirectoryError",
        "A folder stands where the trainer wants a file. A blank line or an empty name in the list does that too.",
        "Give the file itself, and take blank lines out of the list.",
    ),
    _likely(
        "no-permission",
        "machine",
        r"^PermissionError: \[(Errno 13|WinError 5)\]",
        "The trainer may not open a file. Windows also says this of a folder that was given in place of a file.",
        "Check that the path names a file. Close programs that have it open, and work in a folder of your own.",
    ),
    _likely(
        lists.byte_order_mark.name,
        "data",
        r"(No such file|cannot find the|KeyError).*(\\ufeff|\ufeff)|Unexpected UTF-8 BOM",
        "The file starts with an invisible byte order mark, which Notepad and Excel add.",
        'Save it as "UTF-8", not as "UTF-8 with BOM".',
    ),
    _likely(
        lists.blank_line.name,
        "data",
        rf"{NOT_FOUND}: ''$",
        "The trainer opened an empty path. The list has a blank line, or a path was left empty.",
        "Take blank lines out of the list, at its end too.",
    ),
    _likely(
        audio.missing_audio.name,
        "data",
        rf"{NOT_FOUND}{_AUDIO}['\"]|Failed to open the input .*No such file|Error opening .*System error"
        r"|[Ff]ailed to open file",
        "An audio file that the list names does not exist at that path.",
        "Write each clip's path with its folder and its ending, such as wavs/0001.wav, counted from the folder in"
        " which the trainer starts.",
    ),
    _likely(
        features.missing_feature.name,
        "data",
        rf"{NOT_FOUND}(\.np[yz]|\.(bert|soft|spec|mel|data)\.pt|\.(lab|TextGrid))['\"]",
        "A file that preprocessing should have made is missing. That step has not run, or failed for this clip.",
        "Run every preprocessing step again, and read its console output.",
    ),
    _likely(
        "missing-config",
        "config",
        rf"{NOT_FOUND}\.(json|ya?ml|toml)['\"]|^MissingConfigException",
        "A config does not exist. The trainer ships it, downloads it with a model, or writes it in an earlier step.",
        f"Check how its name is spelt. {_FROM_ITS_FOLDER} Restore the file, or run the earlier steps again.",
    ),
    KnownError(
        lists.wrong_separator.name,
        "data",
        rf"{NOT_FOUND}{_AUDIO} ?[|,;]",
        "The trainer took a whole line for a path, so the list has another separator than it reads.",
        "Separate the columns as in the trainer's own sample list.",
        certain=False,
        confirmed_by=BAD_LINES,
    ),
    _likely(
        lists.missing_list.name,
        "data",
        rf"{NOT_FOUND}(\.(csv|tsv|list|jsonl|scp|cleaned)|(list|train|val|transcription|metadata)\w*\.txt)['\"]",
        "A list that the trainer reads does not exist at that path.",
        f"Correct the path in the config or the command. {_FROM_ITS_FOLDER} If a step writes the list, run it first.",
    ),
    KnownError(
        checkpoints.missing_checkpoint.name,
        "config",
        r"No checkpoint found in|Checkpoint (file |at .* )?not found|No models found in continue path",
        "The checkpoint that the trainer starts from does not exist.",
        "Correct its path, or put the pretrained model into the folder that the message names.",
        certain=False,
    ),
    KnownError(
        checkpoints.missing_checkpoint.name,
        "config",
        r"^IndexError: list index out of range",
        "The model's folder holds no checkpoint to start from.",
        "Put the pretrained G_0.pth and D_0.pth into it.",
        certain=False,
        innermost=r"latest_checkpoint_path ",
    ),
    _likely(
        "missing-file",
        "config",
        rf"{NOT_FOUND}: ['\"]",
        "A file or folder that the trainer needs is missing.",
        f"{_FROM_ITS_FOLDER} If the file ships with the trainer, restore it from the repository; if a step makes it,"
        " run that step again and read its output; if you typed the path, correct it.",
    ),
    _likely(
        features.broken_feature.name,
        "data",
        r"^(EOFError|UnpicklingError)|PytorchStreamReader|unexpected EOF|Invalid magic number"
        r"|Errno 22\] Invalid argument$|Cannot load file containing pickled|contains pickled \(object\) data"
        r"|Failed to (interpret file|read all data)|EOF: reading|^ValueError: cannot reshape array of size",
        "A feature or cache file is empty, cut off or of another format, as after a run that was killed.",
        "Delete that file, and run preprocessing again. A scan names it.",
        within=IN_A_DATASET,
    ),
    KnownError(
        checkpoints.broken_checkpoint.name,
        "config",
        r"^EOFError: Ran out of input",
        "The checkpoint that the trainer resumes from is empty or cut short, as by a save that was interrupted.",
        "Move it away, and resume from the one before it.",
        certain=False,
        after=r"(?i)(resum|restor|load)ing .{0,40}(checkpoint|ckpt)",
        outside="multiprocessing/spawn",
    ),
    _likely(
        config.config_syntax.name,
        "config",
        r"^(JSONDecodeError|TomlDecodeError|ScannerError|ParserError)",
        "A config is not well formed. The usual causes are a single backslash in a path, a comma too many or too few,"
        " and an empty file.",
        "Correct the place that the message names. Write paths with / between the folders.",
        within=r"(?i)hparams|config|yaml/|toml",
    ),
    _likely(
        config.config_syntax.name,
        "config",
        r"(Errno 22|WinError 123)\].*: '.*(?<!\\)\\([tnr]|x0[78bc])",
        "A single backslash has turned part of a path into a control code, as \\t does in lists\\train.txt.",
        "Write paths with / between the folders.",
    ),
    _likely(
        config.missing_key.name,
        "config",
        r"'(AttrDict|\w*HParams|DotDict|\w+Config)' object has no attribute|^Config(Attribute|Key)Error",
        "The config lacks a key that the trainer reads. It is probably from another version of the trainer.",
        "Copy that key from the config that ships with this version.",
    ),
    _likely(
        "broken-json",
        "data",
        r"^JSONDecodeError",
        "A JSON file is empty or not well formed. In a .jsonl list, a blank line does that, even as the last line.",
        "Take out blank lines, and write paths with / between the folders. If a step wrote the file, run it again.",
    ),
)
_COLUMNS = KnownError(
    lists.wrong_columns.name,
    "data",
    r"^ValueError: (not enough|too many) values to unpack",
    "A line of the list is blank, or has other columns than the trainer reads, such as no speaker.",
    "Compare the list with the trainer's own sample. A bar inside a transcript counts as a separator.",
    certain=False,
    innermost=READS_ROWS,
    confirmed_by=BAD_LINES,
)
_ROWS = (
    _COLUMNS,
    replace(_COLUMNS, innermost="", outside="."),  # only the last line was pasted
    replace(
        _COLUMNS,
        pattern=r"^IndexError: list index out of range",
        summary="A line of the list is blank, or has fewer columns than the trainer reads, such as no speaker.",
        innermost=_TAKES_A_COLUMN,
        outside=r"argv|(trainset_preprocess|train/preprocess)\w*\.py:<module>",
        confirmed_by=(*BAD_LINES, lists.too_few_columns.name),
    ),
    replace(_COLUMNS, pattern=r"Error tokenizing data.*Expected \d+ fields", innermost=""),
    KnownError(
        lists.open_quote.name,
        "data",
        r"EOF inside string|field larger than field limit",
        "A quotation mark in the list is never closed, so the lines below it become one text.",
        "Close or remove that quotation mark.",
        certain=False,
    ),
    KnownError(
        lists.empty_list.name,
        "data",
        r"No columns to parse from file",
        "A list is empty. The step that writes it found no usable clip, or failed.",
        "Run that step again, and read its console output.",
        certain=False,
    ),
    KnownError(
        lists.wrong_header.name,
        "data",
        r"^KeyError: '(speaker(_id|_name)?|audio(_file(path)?|_path)?|text|transcription|sentence|duration)'$",
        "The dataset has no column of the name that the trainer reads.",
        "Add or rename that column in the list's header, and check the separator.",
        certain=False,
    ),
    _likely(
        lists.wrong_encoding.name,
        "data",
        r"'utf-8' codec can't decode|^ValueError: embedded null (byte|character)",
        "A list or config is not saved as UTF-8. A path with letters outside English, written in the system's code"
        " page, does that too.",
        "Save it as UTF-8, and use plain English letters in folder and model names.",
    ),
    KnownError(
        text.unknown_symbol.name,
        "data",
        r"^KeyError: ['\"]",
        "A transcript holds a character or phoneme that is not in the trainer's symbol table or dictionary.",
        "Correct that row, or add the symbol to the table. Check that the text cleaner is the one for your language.",
        certain=False,
        innermost=r"_to_(sequence|ids?)\b|(sym|phone|char)\w*(_to_id|2id|map)\[|:(encode|encode_one|g2p|tokenize) ",
    ),
    KnownError(
        speakers.speaker_not_a_number.name,
        "data",
        r"invalid literal for int",
        "A column that must hold a whole number, most often the speaker's, holds something else.",
        "Number the speakers from 0, and check the order of the columns.",
        certain=False,
        innermost=r"(?i)int\(.*(sid|spk|speaker)|(sid|spk|speaker).*int\(|:(get_sid|get_datapoint|\w*speaker\w*) ",
    ),
    _likely(
        batches.nothing_to_train.name,
        "data",
        r"num_samples should be a positive integer|`?DataLoader`? returned 0 length|Total length of `\w+` .* is zero"
        r"|(?i:no (valid|usable) (path|audio|sample|data|utterance|wav)|(dataset|training set) is empty)",
        "The dataset has no rows: the list is empty, its paths lead to no clip, or a filter left every row out.",
        "Check the paths of the list and the audio folder, and read the console output of preprocessing.",
    ),
)
_CLIPS = (
    _likely(
        audio.unreadable_audio.name,
        "data",
        r"^(LibsndfileError|NoBackendError)|Format not recognised|File format .* not understood"
        r"|does not start with RIFF|Failed to open the input|Error loading audio file|Not a WAV file"
        r"|Unknown wave file format|Unsupported bit depth",
        "A clip cannot be read: it is missing, empty, or in a format that needs ffmpeg, such as M4A or a renamed MP3.",
        f"Check the paths, and convert the clips to plain WAV. {_BY_HAND}",
    ),
    _likely(
        audio.wrong_rate.name,
        "data",
        r"SR doesn't match|Replacement index 2 out of range|(?i:sampl\w+.rate.{0,40}(mismatch|not match|n't match))",
        "A clip has another sample rate than the config.",
        "Resample the clips to the config's rate, and run preprocessing again.",
    ),
    _likely(
        audio.not_mono.name,
        "data",
        r"Invalid shape for monophonic audio|expected a 1D or 2D tensor|(?i:must be mono|only (support\w* )?mono)",
        "A clip is stereo, and the trainer takes only mono.",
        "`datacheck fix` mixes such clips down to mono.",
    ),
    _likely(
        audio.non_finite_audio.name,
        "data",
        r"Audio buffer is not finite",
        "Audio holds NaN or infinite samples. Normalising a silent clip makes them, and so does a model that diverged.",
        f"Remove silent and broken clips. {_BY_HAND}",
    ),
    _likely(
        batches.under_seconds.name,
        "data",
        r"Padding size should be less than|Kernel size can't be greater|Input signal length=\d+ is too small"
        r"|Audio must have length greater than the block size|cannot reshape tensor of 0 elements",
        "A clip is too short for the trainer, or has no samples.",
        f"Remove clips under about a second. {_BY_HAND}",
    ),
)
_PACKAGES = (
    KnownError(
        "missing-package",
        "machine",
        r"No module named '",
        "A module that the trainer imports is not installed in the Python that ran it.",
        "Activate the trainer's environment, start from its folder, or run: python -m pip install -r requirements.txt."
        " If the module is a folder of the trainer's own, add the trainer's folder to PYTHONPATH.",
    ),
    KnownError(
        "package-version",
        "machine",
        r"cannot import name '\w+' from '.*(site|dist)-packages|DLL load failed|undefined symbol: "
        r"|module '(torch|scipy|librosa|gradio|numpy|\w*lightning|transformers|huggingface_hub|matplotlib)\S*' has no",
        "An installed package is of another version than the code that uses it was written for.",
        "Install the versions in the trainer's requirements, in a fresh environment.",
    ),
)
GENERAL_ERRORS = (*_FILES, *_ROWS, *_CLIPS, *_PACKAGES)
