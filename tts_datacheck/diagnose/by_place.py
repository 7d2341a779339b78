"""Ordinary exceptions that get a likely cause from the job of the function that raised them, in any fork."""

from tts_datacheck.rules import audio, batches, config, features, speakers, splits, text
from tts_datacheck.trainers.known_errors import KnownError

_VALIDATES = r":(_?(validat|evaluat)\w*|val_\w+|eval_\w+|cv|test) "
_NOTHING_COUNTED = r"^ZeroDivisionError|^UnboundLocalError.*'(i|j|batch\w*|\w*loss\w*|x|y|mel|audio)'"
_COUNTS = (
    KnownError(
        splits.empty_validation.name,
        "data",
        _NOTHING_COUNTED,
        "Validation had no batch: its list is empty, a filter left every row out, or it has fewer rows than one batch.",
        "Move a few training rows into the validation list, and preprocess them too.",
        certain=False,
        innermost=_VALIDATES,
    ),
    KnownError(
        splits.empty_validation.name,
        "data",
        r"ModelCheckpoint\(monitor='val\w*'\)`? could not find",
        "Validation did not run, so there is no score to save checkpoints by. Its set is probably empty.",
        "Hold out a few rows for validation.",
        certain=False,
    ),
    KnownError(
        batches.nothing_to_train.name,
        "data",
        r"^ZeroDivisionError",
        "An epoch had no batch: no row was loaded, or there are fewer rows than one batch takes.",
        "Check the paths of the list and the clips. Lower the batch size, or add clips.",
        certain=False,
        innermost=r":_?train_(\w+_)?(epoch?|loop) ",
    ),
    KnownError(
        "too-few-rows",
        "data",
        r"larger sample than population|Sample larger than population|resulting train set will be empty",
        "The dataset has too few rows to spare the number that validation takes.",
        "Add clips, or lower the size of the validation set.",
        certain=False,
    ),
    KnownError(
        config.wrong_value.name,
        "config",
        r"Expected more than 1 value per channel when training",
        "A batch has only one row, and the model needs two.",
        "Use a batch size of 2 or more that leaves no single row for the last batch.",
        certain=False,
    ),
    KnownError(
        config.wrong_value.name,
        "config",
        r"`val_check_interval` \(\d+\) must be less than or equal",
        "val_check_interval is more than the number of batches in an epoch.",
        "Lower it, or add clips.",
        certain=False,
    ),
)
_KEYS = (
    KnownError(
        speakers.unknown_speaker.name,
        "data",
        r"^KeyError: '[^']+'$",
        "A row names a speaker that the model's list of speakers lacks.",
        "Use the same speaker's name in the list and in the config, and preprocess again.",
        certain=False,
        innermost=r":(encode|get)_(speaker|spk|sid)\w* |(spk|speaker)\w*(2id|_to_id|_map)\[",
    ),
    KnownError(
        config.missing_key.name,
        "config",
        r"^KeyError: '[^']+'$",
        "The config lacks a key that the trainer reads. It is probably for another model or version.",
        "Copy that key from the config that ships with this version.",
        certain=False,
        innermost=r":(setup|build)_model |\b(c|cfg|config|hparams|hps)\[[\x27\x22]",
    ),
    KnownError(
        speakers.speaker_out_of_range.name,
        "data",
        r"^IndexError: index out of range in self",
        "A speaker's or a symbol's number is beyond the model's table. Both count from 0.",
        "Number the speakers from 0. Set the numbers of speakers and symbols in the config to what the dataset has.",
        certain=False,
        innermost=r":forward ",
        confirmed_by=(text.unknown_symbol.name,),
    ),
    KnownError(
        text.empty_text.name,
        "data",
        r"'float' object has no attribute '(lower|strip|split|replace)'|bytes-like object, got 'float'",
        "A row has an empty transcript, which was read as the number NaN.",
        "Fill in that transcript, or remove the row.",
        certain=False,
    ),
)
_SIZES = (
    KnownError(
        features.wrong_feature_shape.name,
        "data",
        r"mat1 and mat2 shapes cannot be multiplied \(\d+x(256|768|1024|1280) and (256|768|1024|1280)x",
        "The features have another width than the model takes. Another encoder or version made them.",
        "Use one speech encoder for preprocessing, the config and the pretrained model. Then extract the features"
        " again.",
        certain=False,
    ),
    KnownError(
        config.inconsistent_keys.name,
        "config",
        r"size of tensor a \(\d{2,3}\) must match the size of tensor b \(\d{2,3}\) at non-singleton dimension 2",
        "The model's output has another length than the training segment: the hop length, the upsampling rates and"
        " the segment size do not belong to one sample rate.",
        "Use the unchanged config of one sample rate, and preprocess again at that rate.",
        certain=False,
        within=r":l1_loss ",
    ),
    KnownError(
        batches.under_seconds.name,
        "data",
        r"size of tensor a \((8192|16384)\) must match the size of tensor b \(\d{3,5}\) at non-singleton dimension 2",
        "A clip is too short: it has fewer samples than one training segment, perhaps once its silence is trimmed.",
        "Remove clips under about a second.",
        certain=False,
    ),
    KnownError(
        batches.under_seconds.name,
        "data",
        r"high <= 0|low >= high|empty range (for|in) randrange",
        "A clip is too short for the segment that the trainer cuts out of it.",
        "Remove the shortest clips, or lower the segment's length.",
        certain=False,
        innermost=r":(__getitem__|\w*(slice|segment|crop|collate)\w*) |train_(first|second|finetune)\w*\.py:main ",
    ),
    KnownError(
        features.stale_feature.name,
        "data",
        r"stack expects each tensor to be equal size|Trying to resize storage that is not resizable",
        "The items of a batch differ in length. Most often a stored feature, such as a mel spectrogram, does not"
        " fit its clip.",
        "Make the features again from these clips, with the config's sample rate and hop length.",
        certain=False,
        within=r"_utils/collate\.py",
    ),
)
_SAMPLES = (
    KnownError(
        batches.under_seconds.name,
        "data",
        r"zero-size array to reduction operation",
        "A clip has no samples, perhaps once its silence is trimmed.",
        "Remove empty and silent clips.",
        certain=False,
        innermost=r":\w*(wav|audio|norm|trim)\w* |resample\.py:",
    ),
    KnownError(
        audio.silent_audio.name,
        "data",
        r"array of sample points is empty",
        "No pitch was found in a clip, as in silence.",
        "Remove the clips in which nobody speaks or sings.",
        certain=False,
        within=r"(?i)f0|pitch",
    ),
    KnownError(
        "nan-loss",
        "training",
        r"numel\(\) == 0|operation does not have an identity",
        "The model's weights have become NaN. In the first epoch, suspect a faulty clip; later, half precision or"
        " divergence.",
        "Scan the set. Then resume from the last good checkpoint with mixed precision off, or with a lower learning"
        " rate.",
        certain=False,
        innermost=r"rational_quadratic_spline ",
    ),
)
BY_PLACE = (*_COUNTS, *_KEYS, *_SIZES, *_SAMPLES)
