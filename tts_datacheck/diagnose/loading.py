"""Failures to find or load a file, whichever trainer meets them."""

from tts_datacheck.rules import audio, checkpoints, lists
from tts_datacheck.trainers.known_errors import NOT_FOUND, KnownError

# There, the file is a cache or a feature.
IN_A_DATASET = r":(__getitem__|get_audio\w*|get_text|get_data(_loaders)?|collate\w*|save_(neutral|styles)\w+)\b"
_OPENING = r"(Error opening|No such file or directory:|cannot find the path[\w ]*:) ['\"]"
_WHICH = "`datacheck scan --checkpoint FILE` checks a file."


def _broken(pattern: str, what: str, advice: str, within: str = "", goes_on: str = "") -> KnownError:
    summary = f"A model file that the trainer loads {what}."
    name = checkpoints.broken_checkpoint.name
    return KnownError(
        name, "config", pattern, summary, f"{advice} {_WHICH}", within=within, outside=IN_A_DATASET, goes_on=goes_on
    )


def _mismatch(pattern: str, summary: str, within: str = "") -> KnownError:
    advice = "Use the pretrained model that belongs to this config, or start in a new model folder."
    return KnownError(
        checkpoints.checkpoint_mismatch.name, "config", pattern, summary, f"{advice} {_WHICH}", within=within
    )


_AGAIN = "Download it again, and compare its size with the original's."
_CUT_SHORT = "is cut short or empty, as by a download or a save that was interrupted"
LOADING = (
    KnownError(
        "quoted-path",
        "config",
        r"""(Errno (2|22)|WinError (2|3|123))\].*: '("[^']*|[^']*"[^']*|“[^']*|(\\u202a|\u202a)[^']*)'"""
        r"""|Error opening '"|(Errno 2|WinError [23])\].*: "'[^"]*'\"""",
        "A path was pasted with quotation marks, or with the invisible mark that Windows' file properties add.",
        'Type the path again without the quotes. Windows adds them on "Copy as path".',
    ),
    KnownError(
        lists.wrong_columns.name,
        "data",
        rf"{_OPENING}(?:[^'/\\|]*[/\\]+)*(?:[^\s/\\|,]+,? ){{3,}}[^\s/\\|]+[.?!](\.wav)?['\"](: System error|$)",
        "The trainer took a transcript for the path of a clip, so the columns are in another order than it reads.",
        "Put the columns in the order of the trainer's own sample list, or choose the formatter that fits yours.",
        certain=False,
    ),
    KnownError(
        audio.missing_audio.name,
        "data",
        rf"{_OPENING}.{{0,600}}\.(wav|mp3|flac)\.wav['\"]",
        "The trainer adds .wav to each name in the list, and the names already have an ending.",
        "Write the names without their ending.",
    ),
    KnownError(
        audio.missing_audio.name,
        "data",
        r"^RuntimeError: Error opening .*System error",
        "An audio file that the list names does not exist at that path.",
        "Correct the path in the list, or the dataset's folder in the config.",
        certain=False,
        confirmed_by=(audio.unreadable_audio.name,),
    ),
    KnownError(
        audio.unreadable_audio.name,
        "data",
        r"^LibsndfileError(: <exception str\(\) failed>)?$",
        "A clip cannot be read: it is missing, damaged, or not audio. The loader's worker has lost its name.",
        "Scan the set, which names it. With num_workers at 0, the trainer names it too.",
        certain=False,
        confirmed_by=(audio.missing_audio.name,),
    ),
    # The first byte gives the file away: "<" is 60, and the "v" of "version" 118.
    _broken(
        "UnpicklingError",
        "is a web page (HTML), saved in place of the download",
        "Download it again with the site's download button. On Hugging Face, the link has /resolve/, not /blob/.",
        goes_on=r"invalid load key, '<'|Unsupported operand 60\b",
    ),
    _broken(
        "UnpicklingError",
        "is a Git LFS pointer of a few lines, and not the model",
        "Install Git LFS and run `git lfs pull`, or download the file from the repository's page.",
        goes_on=r"invalid load key, 'v'|Unsupported operand 118\b",
    ),
    _broken(
        r"UnpicklingError|SafetensorError|InvalidProtobuf",
        "is no model: it is damaged, a web page, a Git LFS pointer, or of another format",
        _AGAIN,
        goes_on=r"invalid load key|Unsupported operand|(?i:header ?too ?large|invalid ?header)|Protobuf parsing",
    ),
    _broken(
        r"failed finding central directory|PytorchStreamReader failed|unexpected EOF, expected"
        r"|pickle data was truncated|MetadataIncompleteBuffer|incomplete metadata"
        r"|(?i:header ?too ?small)|SHA256 checksum does not",
        _CUT_SHORT,
        _AGAIN,
    ),
    _broken(
        r"^EOFError|^OSError: \[Errno 22\] Invalid argument$", _CUT_SHORT, _AGAIN, within=r"torch/serialization\.py"
    ),
    KnownError(
        checkpoints.refused_checkpoint.name,
        "machine",
        r"Weights only load failed|WeightsUnpickler error",
        "torch 2.6 and later load with weights_only=True, which refuses a file that holds Python objects.",
        "If you trust the file, set the environment variable TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1, or use torch 2.5."
        " Neither helps where the code itself passes weights_only=True: change that line, which the traceback names.",
    ),
    KnownError(
        "foreign-path",
        "machine",
        r"cannot instantiate '(Posix|Windows)Path'",
        "The checkpoint holds a path object of another operating system.",
        "On Windows, train under WSL, or put this before the loading: pathlib.PosixPath = pathlib.WindowsPath",
    ),
    _mismatch(
        r"size mismatch for \w+\.|Error\(s\) in loading state_dict|loaded state dict (contains a|has a different)"
        r"|(Missing|Unexpected) key\(s\) in state_dict",
        "The checkpoint was trained with another config: another version, rate, symbol table or number of speakers.",
    ),
    _mismatch(
        r"size of tensor a \(\d+\) must match|doesn't match the broadcast shape|must have same dtype, device",
        "The optimizer's state comes from a checkpoint of other sizes, such as another number of symbols or speakers.",
        within=r"torch/optim/",
    ),
    KnownError(
        checkpoints.incomplete_checkpoint.name,
        "config",
        r"KeyError: '(model|weight|iteration|optimizer|learning_rate|state_dict|net|\w*model_state_dict|global_step)'",
        "The checkpoint lacks an entry that training needs. It is probably an exported model, or another trainer's.",
        f"Use a checkpoint as this trainer saves it while it trains. {_WHICH}",
        within=r"torch\.load|:load_checkpoint",
    ),
    KnownError(
        "finished-checkpoint",
        "config",
        r"You restored a checkpoint with current_epoch",
        "The checkpoint has trained for more epochs than max_epochs allows. The count goes on from the checkpoint's.",
        "Set max_epochs to the checkpoint's epoch plus the number that you want to train.",
    ),
    KnownError(
        checkpoints.missing_checkpoint.name,
        "config",
        r"^AssertionError$",
        "The checkpoint that the trainer starts from does not exist. Most often it was never downloaded.",
        "Download it to the place that the trainer's README names.",
        innermost=r"utils\.py:load_checkpoint $|:load_checkpoint assert os\.path\.isfile",
    ),
    KnownError(
        "missing-download",
        "config",
        rf"{NOT_FOUND}(\.(pth|ckpt|safetensors|onnx|t7|bin)|(rmvpe|fcpe|hubert[\w-]*|legacy_500|model_\w+)\.pt)['\"]"
        r"|Repo id must (be in the form|use alphanumeric)|Incorrect path_or_model_id|no file named (pytorch_)?model\."
        r"|does not appear to have a file named|Can't load (the )?tokenizer for|NO_SUCHFILE"
        r"|(?i:model file (is )?not found)|ckpt not found in",
        "A pretrained model is missing: it was never downloaded, or lies under another path.",
        "Download it as the trainer's README says, and put it at exactly the path in the log.",
        outside=IN_A_DATASET,
    ),
)
