"""Failures of trainers that a scan does not model, for `explain`. Each is told by its own words or its own code."""

from typing import Any

from tts_datacheck.rules import audio, batches, checkpoints, config, features, lists, speakers, splits, text
from tts_datacheck.trainers.known_errors import NOT_FOUND, KnownError, PrintedLine


def _data(name: str, pattern: str, summary: str, advice: str, **traits: Any) -> KnownError:
    return KnownError(name, "data", pattern, summary, advice, **traits)


def _config(name: str, pattern: str, summary: str, advice: str, **traits: Any) -> KnownError:
    return KnownError(name, "config", pattern, summary, advice, **traits)


_DIFFSINGER = (
    _data(
        "dictionary-mismatch",
        r"transcriptions and dictionary mismatch|phonemes are not covered in transcriptions",
        "The labels and the dictionary must have the same phonemes. (-) lists those that no label uses, and (+) those"
        " that the dictionary lacks.",
        "Record the missing phonemes, or take them out of the dictionary. Correct labels that have an unknown one.",
    ),
    _data(
        "durations-mismatch",
        r"Lengths of \w+ and \w+ mismatch in|Negative \w+_dur found|Sum of ph_num does not equal",
        "A row of transcriptions.csv has not one duration for each phoneme, or has a negative one.",
        "Correct the row that the message names. A double space counts as a phoneme.",
    ),
    _data(
        audio.missing_audio.name,
        r"Waveform file not found for item",
        "A name in transcriptions.csv has no .wav or .flac in wavs/.",
        "Write the name without its ending, and put the clip into wavs/ beside the list.",
    ),
    _config(
        splits.empty_validation.name,
        r"Validation set is empty!",
        "No name in transcriptions.csv starts with any of test_prefixes.",
        "Put the names of a few clips under test_prefixes.",
    ),
    _config(
        batches.nothing_to_train.name,
        r"Training set is empty!",
        "test_prefixes takes every name that starts with one of them, and that left no clip for training.",
        "Put only the whole names of a few clips under test_prefixes.",
    ),
    _data(
        batches.over_seconds.name,
        r"exceeds max_(batch_samples|batch_frames|tokens) limit",
        "One clip has more frames than a whole batch may have.",
        "Cut the clips to 5 to 15 s, or raise max_batch_frames.",
    ),
    _data(
        batches.nothing_to_train.name,
        r"not enough batch to assign|no batch left after dropping|Cannot pad empty batch assignment",
        "There are fewer batches than GPUs, or none: the set is small, or test_prefixes took all of it.",
        "Use one GPU or a smaller max_batch_size, and check test_prefixes.",
    ),
    _config(
        speakers.speaker_out_of_range.name,
        r"should be smaller than num_spk",
        "There are more speakers than num_spk allows. They count from 0.",
        "Raise num_spk to the largest speaker number plus one.",
    ),
    _config(
        config.inconsistent_keys.name,
        r"must not be greater than num_lang|Unrecognized language name|Could not locate dictionary",
        "Each dataset's language needs a dictionary that exists, and num_lang must count them all.",
        "Correct dictionaries, language and num_lang in the config.",
    ),
    _config(
        "missing-download",
        rf"{NOT_FOUND}checkpoints[/\\]+vr\b|loading state_dict for CascadedNet",
        "checkpoints/vr must hold the harmonic-noise separator (hnsep). That is a model of its own, not the vocoder.",
        "Download the VR model that the trainer's guide names, or set hnsep: world in the config.",
    ),
    _data(
        features.missing_step.name,
        rf"{NOT_FOUND}binary[/\\].*(\.(meta|data|idx|lengths)|phone_set\.json|spk_map\.json|lengths\.npy)['\"]",
        "Binarizing has not run for this config, or it failed.",
        "Run binarize.py with the same config, and read its console output.",
    ),
    _data(
        audio.silent_audio.name,
        r"Skipped '.{1,200}': empty gt f0",
        "No pitch was found in a clip, as in silence, so it is left out.",
        "Listen to that clip, and remove it if nobody sings.",
        sign=PrintedLine.WARNING,
    ),
)
_COSYVOICE = (
    _data(
        batches.nothing_to_train.name,
        r"^KeyError: '(tag|lr)'",
        "The epoch had no batch. The filters left out every row, such as those under 1 s or under 16 kHz, or no parquet"
        " shard was written.",
        "Check that the shards in data.list exist, that text has every id of wav.scp, and the clips' length and rate.",
        within=r"(?i:cosyvoice)|train_utils\.py|executor\.py",
    ),
    _data(
        features.missing_feature.name,
        r"^KeyError: 'instruct_token'",
        "CosyVoice 3 needs a file named instruct, with a line for each id, beside wav.scp.",
        "Write it, and make the parquet shards again.",
    ),
    _data(
        speakers.missing_speaker.name,
        r"^KeyError",
        "An id of wav.scp has no line in utt2spk.",
        "Give every id a line in utt2spk and in text. A byte order mark changes the first id.",
        innermost=r"utt2spk\[|extract_embedding\.py:main",
    ),
    _data(
        audio.missing_audio.name,
        r"Error opening .*System error",
        "A path in wav.scp leads to no file. A space cuts a path short there.",
        "Correct the path, and use folders and names without spaces.",
        within=r"extract_(embedding|speech_token)\.py",
    ),
    _config(
        batches.over_seconds.name,
        r"received an empty list of sequences",
        "A batch came out empty: its first clip has more frames than max_frames_in_batch.",
        "Raise max_frames_in_batch, or cut the long clips.",
        certain=False,
    ),
    _data(
        features.missing_step.name,
        rf"{NOT_FOUND}((utt|spk)2(parquet_\d+\.json|embedding\.pt|speech_token\.pt)|parquet_\d+\.tar|data\.list)",
        "An earlier stage did not write this file. make_parquet_list.py hides its errors, and loses a whole shard if"
        " one id has no text or no audio.",
        "Run the stages again in order, and check that wav.scp, text and utt2spk have the same ids.",
    ),
    _data(
        batches.over_seconds.name,
        r"do not support extract speech token for audio longer than 30s",
        "Clips over 30 s get no speech tokens, and teach the model to stop at once.",
        "Cut them to under 30 s, and extract again.",
        sign=PrintedLine.WARNING,
    ),
)
_QWEN = r"(?i:qwen)|sft_12hz\.py|finetuning/"
_JSON_LINES = (
    _data(
        audio.wrong_rate.name,
        r"Only support 24kHz audio",
        "The reference clip, ref_audio, must have a sample rate of 24000 Hz. The other clips may have any.",
        "Resample the reference to 24 kHz.",
    ),
    _data(
        "uneven-references",
        r"Sizes of tensors must match except in dimension 0",
        "The rows of a batch have reference clips of different lengths, which the trainer cannot join.",
        "Give every row the same ref_audio.",
        within=r"dataset\.py:collate_fn( $| .*ref_mels)",
    ),
    _data(
        lists.wrong_columns.name,
        r"^KeyError: '(ref_audio|audio_codes)'",
        "A row lacks a key. Each needs audio, text and ref_audio, and the audio_codes that prepare_data.py adds.",
        "Add it, run prepare_data.py, and train on the file that this writes.",
    ),
    _config(
        checkpoints.checkpoint_mismatch.name,
        r"tensor a \(2048\) must match the size of tensor b \(1024\) at non-singleton dimension 2",
        "The script is written for the 1.7B model. The 0.6B model's text embedding is wider than the rest of it.",
        "Fine-tune the 1.7B model, or pass the text embedding through model.talker.text_projection in the script.",
        outside=r"(losses|commons|attentions)\.py",
    ),
    _config(
        "missing-download",
        rf"{NOT_FOUND}'Qwen/[\w.-]+'",
        "init_model_path must be a folder on this machine. With a hub name, saving fails after the first epoch.",
        "Download the model, and give its folder.",
    ),
    _config(
        config.missing_key.name,
        r"Logging with `tensorboard` requires a `logging_dir`",
        "The script logs to TensorBoard, and names no folder for that.",
        'Add project_dir="logs" to Accelerator(...) in the script.',
    ),
    _config(
        config.wrong_value.name,
        r"sample_rate mismatch: config says",
        "sample_rate must be the rate of the model's encoder, not that of its output or of your clips.",
        "Set sample_rate to the number that the message gives.",
    ),
    _data(
        "partial-key",
        r"(float|int)\(\) argument must be .*not 'NoneType'",
        "Only some rows of the manifest have duration or dataset_id, so the others get null.",
        "Give that key to every row, or to none.",
        certain=False,
        within=r"(?i)voxcpm",
    ),
    _data(
        batches.nothing_to_train.name,
        r"^StopIteration",
        "There are fewer rows than one batch takes, once the filter on length has had its share.",
        "Lower batch_size, or add clips. With max_batch_tokens, check that duration is in seconds.",
        within=rf"(?i:voxcpm)|{_QWEN}",
    ),
    _data(
        "broken-json",
        r"^DatasetGenerationError|JSON parse error",
        "A line of the manifest is not well-formed JSON, or a key has values of different types.",
        "Write one JSON object on each line, with / between the folders of a path.",
        certain=False,
    ),
)
_OTHERS = (
    _data(
        audio.not_mono.name,
        r"shape '\[1, 1, \d+\]' is invalid for input of size",
        "A clip is stereo, and the trainer takes only mono.",
        "`datacheck fix` mixes such clips down to mono.",
        certain=False,
    ),
    _data(
        audio.wrong_sample_type.name,
        r"^AssertionError",
        "Samples are over full scale: the clips are 24- or 32-bit, and the trainer expects 16.",
        "`datacheck fix` converts them.",
        innermost=r"assert ?\(?torch\.(min|max)\(y",
    ),
    _data(
        audio.wrong_rate.name,
        r"^AssertionError",
        "A clip has another sample rate than the config.",
        "Resample the clips to the config's rate.",
        innermost=r"assert (sr|sampl\w+_rate) == ",
    ),
    _data(
        text.unknown_symbol.name,
        r"^KeyError: '(?!name'|\\ufeff)",
        "A label in transcriptions.csv has a phoneme that the dictionary lacks.",
        "Correct that label, or add the phoneme to the dictionary or to extra_phonemes.",
        innermost=r"(phoneme_utils|text_encoder)\.py:encode",
    ),
    _data(
        lists.wrong_header.name,
        r"^KeyError: '(name|ph_seq|ph_dur|ph_num|note_seq|note_dur)'",
        "transcriptions.csv lacks that column, or an invisible byte order mark hides its first one.",
        'Check its header, and save it as "UTF-8", not as "UTF-8 with BOM".',
        innermost=r"binarizer\.py:",
    ),
)
UNMODELLED_ERRORS = (*_DIFFSINGER, *_COSYVOICE, *_JSON_LINES, *_OTHERS)
