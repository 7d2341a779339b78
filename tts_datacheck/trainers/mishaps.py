"""Failures of the trainers' own preparation steps, for `explain`. No gate describes them: they precede any dataset."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from tts_datacheck.rules import audio, batches, checkpoints, config, features, lists, speakers, splits, text


class Sign(Enum):
    """What a line tells that a program prints outside any exception."""

    FAILURE = auto()  # why the run or a step fails
    WARNING = auto()  # a fault that the trainer goes on from, so it explains no exception
    ECHO = auto()  # only that something failed before, or was stopped


@dataclass(frozen=True)
class Known:
    """`pattern` is looked for in "Exception: message", or, for a `sign`, anywhere in the log."""

    id: str
    kind: str
    pattern: str
    summary: str
    advice: str
    certain: bool = True
    sign: Sign | None = None
    patched: bool = False  # `doctor` writes the advice as a patch
    within: str = ""  # some frame must match this, as "path:function code"
    outside: str = ""  # and none this
    innermost: str = ""  # the last frame in the trainer's own code must match this
    goes_on: str = ""  # the message, or the lines after it, must match this too
    confirmed_by: tuple[str, ...] = ()  # rules besides `id` under which a scan reports this failure


# Files and folders by which a traceback is known to be a trainer's, though it never reached the training code.
PREPARING = (
    r"prepare_datasets/|/(infer-web|finetune_gradio|xtts_demo|prepare_csv_wavs|default_style|(bert|style|spec)_gen)\.py"
    r"|(extract_f0|extract_feature|trainset_preprocess)\w*\.py|preprocess_(v2|text|hubert_f0|flist_config)\.py"
    r"|infer/(modules|lib)/|audio_transcribe\.py|slice_audio\.py|binariz\w+\.py|sft_12hz\.py|mel_?dataset"
    r"|(?i:vits|rvc|applio|svc|tts|diffsinger|cosyvoice|voxcpm|tacotron|hifi.?gan|vocoder|speech|librosa/|torchaudio/)"
)
NOT_FOUND = r"(FileNotFoundError|No such file or directory|\[WinError [23]\]).{0,600}"
_READ_ITS_OUTPUT = "Its own error is further up in the console."
_NO_SLICES = (
    "The slicing step (preprocess) wrote no clips under logs/NAME, so there is nothing to extract features from."
)
BAD_LINES = tuple(
    rule.name for rule in (lists.wrong_columns, lists.blank_line, lists.non_data_line, lists.wrong_separator)
)
_SLICE_AGAIN = "Read preprocess.log in that folder, check the path of the training folder, and run that step again."


def _no_output(pattern: str, summary: str, advice: str, **traits: Any) -> Known:
    return Known(features.missing_step.name, "data", pattern, summary, advice, **traits)


_STEPS_THAT_MADE_NOTHING = (
    _no_output(rf"{NOT_FOUND}(0_gt_wavs|1_16k_wavs|sliced_audios(_16k)?)['\"]", _NO_SLICES, _SLICE_AGAIN),
    _no_output("no-feature-todo|no-f0-todo", _NO_SLICES, _SLICE_AGAIN, sign=Sign.FAILURE),
    _no_output(
        rf"{NOT_FOUND}(3_feature(256|768)|2a_f0|2b-f0nsf|[/\\](v\d_)?extracted)['\"]",
        "Feature extraction has not run for this experiment and version, or it failed and wrote nothing.",
        "Read extract_f0_feature.log, check that the HuBERT and pitch models are downloaded, and extract again.",
    ),
    _no_output(
        r"index: need at least one array to concatenate|请先进行特征提取",
        "The index is made from the extracted features, and feature extraction wrote none.",
        f"Run feature extraction again. {_READ_ITS_OUTPUT}",
        sign=Sign.FAILURE,
    ),
    _no_output(
        "need at least one array to concatenate",
        "The index is made from the extracted features, and feature extraction wrote none.",
        f"Run feature extraction again. {_READ_ITS_OUTPUT}",
        within=r"train_index|extract_index",
    ),
    _no_output(
        "need at least one array to concatenate",
        "The style step (style_gen) wrote no .npy files beside the clips in wavs/.",
        f"Check that the paths in esd.list lead to the clips, and run preprocessing again. {_READ_ITS_OUTPUT}",
        within=r"default_style\.py",
    ),
    _no_output(
        rf"{NOT_FOUND}(2-name2text|6-name2semantic)-\d+\.t",
        "A formatting step (1A) failed and wrote nothing, so the web UI has no part to merge. This is only the echo.",
        f"{_READ_ITS_OUTPUT} Most often a pretrained model is not downloaded, or the path of the .list is wrong.",
    ),
    _no_output(
        r"No audio file found\. Please check your uploaded|no short audios found",
        "Transcription found no clips or failed, so short_character_anno.txt and long_character_anno.txt are empty.",
        "Put the clips in custom_character_voice/SPEAKER/, with no folder between, and run transcription again.",
        sign=Sign.FAILURE,
    ),
    _no_output(
        rf"{NOT_FOUND}(final_annotation_\w+\.txt|modified_finetune_speaker\.json)",
        "preprocess_v2.py, which writes this file, has not run or has failed.",
        f"Run it again. {_READ_ITS_OUTPUT}",
    ),
    _no_output(
        rf"{NOT_FOUND}_(char|pinyin|custom)[/\\]+(vocab\.txt|raw\.arrow|duration\.json)",
        "The preparation, which writes vocab.txt, raw.arrow and duration.json, has not run for data/NAME_TOKENIZER.",
        "Name the list metadata.csv, run Prepare Data or prepare_csv_wavs.py, and keep its name and tokenizer.",
    ),
    _no_output(
        r"esd\.list (が見つかりません|not found)",
        "There is no esd.list under this model's name: transcription has not run, or found no clips in raw/.",
        "Put the clips in Data/NAME/raw, and transcribe them again under the same name.",
        sign=Sign.FAILURE,
    ),
    _no_output(
        r"No (WAV )?files found in .*",
        "The step found no clips in its folder. Slicing wrote none, or it ran under another model name.",
        "Put the clips into that folder, and use one model name for every step.",
        sign=Sign.FAILURE,
    ),
    _no_output(
        r"缺少(音素|Hubert|音频|语义)数据集|Missing (Phoneme|Hubert|Audio|Semantics) Dataset",
        "A formatting step wrote nothing for this experiment: 1A makes the phonemes, 1B the HuBERT features and the"
        " audio, and 1C the semantic tokens.",
        f"Run that step again under the same experiment name. {_READ_ITS_OUTPUT}",
        sign=Sign.FAILURE,
    ),
    _no_output(
        rf"{NOT_FOUND}(2-name2text\.txt|6-name2semantic\.tsv)",
        "A formatting step has not run for this experiment, or failed: 1A writes 2-name2text.txt, and 1C"
        " 6-name2semantic.tsv.",
        f"Run the steps again under the same experiment name. {_READ_ITS_OUTPUT}",
        confirmed_by=(features.unmerged_parts.name,),
    ),
    _no_output(
        r"No wav file found\.",
        "The slicing step (preprocess) wrote no clips under logs/NAME, so there is nothing to train on.",
        "Check the path of the dataset folder, and run preprocess and extract again.",
        sign=Sign.FAILURE,
    ),
    _no_output(
        rf"{NOT_FOUND}metadata_(train|eval)\.csv",
        "The step that creates the dataset wrote no list. Most often it found no speech, or failed while transcribing.",
        f"Give it a few minutes of speech in the chosen language, and run it again. {_READ_ITS_OUTPUT}",
    ),
    _no_output(
        rf"{NOT_FOUND}filelist\.txt",
        "logs/NAME/filelist.txt is missing: feature extraction has not run under this name, or it failed.",
        f"Run preprocess and extract again under the same name. {_READ_ITS_OUTPUT}",
        confirmed_by=(lists.missing_list.name,),
    ),
    _no_output(
        rf"{NOT_FOUND}(dataset\.jsonl|config\.json)",
        "piper_train.preprocess, which writes config.json and dataset.jsonl, has not finished for this folder.",
        "Run it again, and give its --output-dir to training as --dataset-dir.",
        within=r"piper_train/(__main__|vits/dataset)\.py",
    ),
)
_FILES_THAT_COME_WITH_IT = (
    Known(
        audio.missing_audio.name,
        "data",
        rf"{NOT_FOUND}mute\w*[/\\].*mute\w*\.wav['\"]",
        "The silent clips that ship with the trainer in logs/mute are gone. Your own clips are not at fault.",
        "Restore the folder logs/mute from the trainer's repository or download.",
    ),
    Known(
        features.missing_feature.name,
        "data",
        rf"{NOT_FOUND}mute\w*[/\\].*mute(\.wav)?\.npy",
        "The features of silence that ship with the trainer in logs/mute are gone. Your own clips are not at fault.",
        "Restore the folder logs/mute from the trainer's repository or download.",
    ),
    Known(
        "missing-download",
        "config",
        rf"{NOT_FOUND}configs[/\\]+finetune_speaker\.json",
        "The config configs/finetune_speaker.json is missing. It comes with the pretrained model.",
        "Run the step that downloads the pretrained model, and save its config under that name.",
    ),
    Known(
        "missing-download",
        "config",
        rf"{NOT_FOUND}(sampled_audio4ft|nsf_hifigan\w*[/\\]+(config\.json|model))",
        "A file is missing that the trainer's README has you download and unpack.",
        "Download it, and unpack it so that it has exactly this path, with no further folder between.",
    ),
)
_LISTS_AND_FIELDS = (
    Known(
        "path-with-spaces",
        "config",
        rf"{NOT_FOUND}/(preprocess|extract_f0_feature)\.log|invalid literal for int",
        "A space in the training folder, the experiment's name or the trainer's own folder split a command in two.",
        "Use folders and a name without spaces.",
        within=r"(trainset_preprocess\w+|extract_f\w+|train/preprocess)\.py:<module>",
    ),
    Known(
        lists.wrong_columns.name,
        "data",
        r"values to unpack \(expected 4",
        "A line of the list is blank, or does not have the four columns path|speaker|language|text.",
        "Correct or delete that line, and run the step again. `datacheck scan YOUR_LIST` names it.",
        within=r"prepare_datasets/|preprocess_text\.py",
        confirmed_by=BAD_LINES,
    ),
    Known(
        lists.missing_list.name,
        "config",
        r"^(PermissionError|IsADirectoryError|FileNotFoundError)",
        "The field for the .list file holds a folder, or a path that does not exist.",
        "Give the whole path of the .list file itself, as in output/asr_opt/NAME.list.",
        within=r"prepare_datasets/.*:<module> .*inp_text",
    ),
    Known(
        audio.missing_audio.name,
        "data",
        r"Failed to [lL]oad [aA]udio|音频加载失败|An error occurred loading the audio|wrong audio path",
        "ffmpeg could not open a clip. Most often the path is wrong, else the file is no audio or ffmpeg is missing.",
        "Check the folder that you gave for the audio. A scan of the list or folder names the clips.",
        certain=False,
    ),
    Known(
        audio.missing_audio.name,
        "data",
        "No utterances found",
        "No name in the first column of metadata.csv matches a file in wav/, so every row was skipped as missing.",
        "Correct the names, or the folder. `datacheck fix metadata.csv --trainer piper` looks for the clips.",
    ),
    Known(
        lists.wrong_columns.name,
        "data",
        "AssertionError: Not enough columns",
        "A line of metadata.csv has no bar: it is a blank line, or a spreadsheet saved the list with commas.",
        "Write name|text on each line. `datacheck fix metadata.csv --trainer piper` does that.",
        confirmed_by=BAD_LINES,
    ),
    Known(
        lists.too_few_columns.name,
        "data",
        "IndexError: list index out of range",
        "Coqui's ljspeech formatter reads the third column, and a line has fewer than three columns.",
        "Write id|text|text on each line, with no blank line. `datacheck fix metadata.csv --trainer coqui-vits` does.",
        within=r"formatters\.py:ljspeech ",
        confirmed_by=BAD_LINES,
    ),
    Known(
        text.more_tokens_than_frames.name,
        "data",
        r"size of tensor a \(\d+\) must match the size of tensor b \(\d+\) at non-singleton dimension 1",
        "A transcript probably has more characters than its clip has mel frames.",
        "Correct that row, or remove it. A scan names it.",
        certain=False,
        innermost=r"backbones/\w+\.py:forward( $|.*text_pos_embed)",
    ),
)
_SIGNS = (
    Known(
        checkpoints.checkpoint_mismatch.name,
        "config",
        r"does not accept nested key 'model\.\w+'|Parsing of ckpt_path hyperparameters failed",
        "The checkpoint was made by the older Piper, and holds settings that this one does not know.",
        "Give it as --model.warmstart_ckpt, in place of --ckpt_path.",
        sign=Sign.FAILURE,
    ),
    Known(
        checkpoints.checkpoint_mismatch.name,
        "config",
        r"parameters of the pretrain model such as the sample rate.*",
        "The pretrained model did not load: it is for another sample rate, vocoder or version, or the file is broken.",
        "Choose the pretrained pair for your rate and vocoder. `datacheck scan --checkpoint FILE` says what differs.",
        sign=Sign.FAILURE,
    ),
    Known(
        audio.wrong_rate.name,
        "data",
        r"Pretrained model sample rate \(\d+ ?(Hz)?\) does not match dataset audio sample rate \(\d+ ?(Hz)?\)",
        "The sliced clips are at another rate than logs/NAME/config.json, whatever the message says of a model.",
        "Choose one rate for every step, and start again under a new name.",
        sign=Sign.FAILURE,
    ),
    Known(
        batches.nothing_to_train.name,
        "data",
        r"Not enough data present.*",
        "An epoch would have under 3 steps: feature extraction wrote nothing, the clips were not sliced, or the batch"
        " size is too large for so few.",
        "Run preprocess and extract again and read their output, or lower the batch size. A scan tells which it is.",
        sign=Sign.FAILURE,
        confirmed_by=(batches.too_few_steps.name,),
    ),
    Known(
        batches.nothing_to_train.name,
        "data",
        r"semantic_data_len: 0\b",
        "6-name2semantic.tsv has no rows: step 1C made no semantic tokens, most often because 1B found no audio.",
        "Check the audio paths in the .list, and the audio folder. Delete the table, and run 1B and 1C again.",
        sign=Sign.FAILURE,
    ),
    Known(
        batches.nothing_to_train.name,
        "data",
        r"wav_data_len: 0\b|phoneme_data_len: 0\b",
        "No clip has its text, audio and features: 2-name2text.txt, 4-cnhubert or 5-wav32k is empty.",
        "Check the audio paths and the language codes in the .list, and run the formatting steps 1A to 1C again.",
        sign=Sign.FAILURE,
    ),
    Known(
        text.phoneme_rate.name,
        "data",
        r"deleted [1-9]\d* audios who's phoneme/sec.*",
        "Rows with under 3 or over 25 phonemes a second are left out. If all are, the text step could not read their"
        " language.",
        "Check the language code of the rows, and that each transcript belongs to its clip.",
        sign=Sign.WARNING,
    ),
    Known(
        text.unknown_language.name,
        "data",
        r"The language = .* is not supported for training",
        "The text step leaves out rows whose language code it does not know.",
        "Write zh, ja, en, ko or yue in the third column, without spaces.",
        sign=Sign.FAILURE,
    ),
    Known(
        "unreadable-word",
        "data",
        r"Cannot read: .{1,80}? in:|Input must be katakana only: .*",
        "The Japanese text step has no reading for a word in a transcript, most often a rare kanji or a symbol.",
        "Write that word in kana in esd.list, or add it to the user dictionary. --yomi_error skip drops such rows.",
        sign=Sign.FAILURE,
    ),
    Known(
        lists.wrong_columns.name,
        "data",
        r"Invalid line format:.*",
        "A line of esd.list is blank, or does not have the four columns path|speaker|language|text.",
        "Correct or delete that line, and run the step again. `datacheck scan esd.list` names it.",
        sign=Sign.FAILURE,
        confirmed_by=BAD_LINES,
    ),
    Known(
        text.unknown_language.name,
        "data",
        r"Language \S{1,20} not supported",
        "A row of the list has a language code that the trainer does not know.",
        "Write JP, EN or ZH in the third column, in capitals.",
        sign=Sign.FAILURE,
    ),
    Known(
        audio.missing_audio.name,
        "data",
        r"Audio not found: .*|\d+ files not found",
        "Names in the list match no file, and the trainer leaves those rows out.",
        "Check the folder that the names count from, and their ending, such as .wav.",
        sign=Sign.WARNING,
    ),
    Known(
        audio.unusable_name.name,
        "data",
        r"Bert load Failed\s.{0,80}(stack underflow|pop from empty list)",
        "A clip's name ends in .WAV, or not in .wav at all, so the trainer opens the clip as its BERT feature.",
        "Rename the clips and their rows to .wav, and run preprocessing again.",
        sign=Sign.FAILURE,
    ),
    Known(
        lists.wrong_columns.name,
        "data",
        r"No audio files found in the specified path.*",
        "No line of metadata.csv led to a usable clip. The page takes only lines of exactly two columns, name|text,"
        " with the name counted from wavs/, and only clips of 1 to 30 s.",
        "Take out any header, third column and leading wavs/. A scan of metadata.csv says which it is.",
        certain=False,
        sign=Sign.FAILURE,
        confirmed_by=(batches.nothing_to_train.name,),
    ),
    Known(
        "wrong-folder",
        "config",
        r"No audio files? (was )?found in the dataset.*|The dataset path does not exist.*|The file was not found in .*"
        r"|请填入正确的(List|音频文件夹)路径|Please Fill in the Correct (List|Audio Folder) Path|以下文件或文件夹不存在"
        r"|No Such File or Folder",
        "The page found no list or no clips at the path that it was given.",
        "Give the whole path, without quotes. For audio, give the folder that holds the clips, not a file.",
        sign=Sign.FAILURE,
    ),
    Known(
        "missing-download",
        "config",
        r"Step 1: \S+ folder not found|未下载模型.*|Model Not Downloaded.*|[Vv]ocabulary file .* not found"
        r"|pretrained vocab\.txt not found.*|Extracting is shut down because \S+ does not exist",
        "A pretrained model, or a file that comes with it, is not downloaded.",
        "Download it as the trainer's README says, and put it at exactly the path in the log.",
        sign=Sign.FAILURE,
    ),
    Known(
        "rejected-lines",
        "data",
        r"An error occurred in \d+ lines",
        "The text step rejected lines of esd.list: a word that it cannot read, an unknown language, a blank line, or"
        " other columns than path|speaker|language|text.",
        "text_error.log, beside the list, gives each line and the reason. Correct or delete them.",
        sign=Sign.ECHO,
        confirmed_by=(*BAD_LINES, text.unknown_language.name),
    ),
    Known(
        features.missing_step.name,
        "data",
        r"Step \d: (style_gen|bert_gen|resampling) failed",
        "The step that makes the style vectors, the BERT features or the resampled clips failed. This line does not say"
        " why. Most often a model is not downloaded, or a package is of another version.",
        f"{_READ_ITS_OUTPUT} Give explain all that the console shows.",
        certain=False,
        sign=Sign.ECHO,
    ),
    Known(
        "earlier-error",
        "command",
        r"Step \d: [\w ]{1,30} failed|Step \d, Error: .*|学習に失敗しました|training was interrupted due an error"
        r"|data processing was interrupted due an error",
        "A step of the trainer's page failed. This line does not say why.",
        f"{_READ_ITS_OUTPUT} Give explain all that the console shows.",
        certain=False,
        sign=Sign.ECHO,
    ),
)
_IN_TRAINING = (
    _no_output(
        r"range\(\) arg 3 must not be zero",
        "Preprocessing found no clips to share among its workers: resampling has not run, or wrote none.",
        "Put the clips into dataset_raw/SPEAKER/ as .wav, and run resample.py first.",
        innermost=r"preprocess\w*\.py:",
    ),
    _no_output(
        r"values to unpack \(expected 7, got 4",
        "The list is the raw one, of four columns. Training reads the seven columns that preprocess_text.py writes.",
        "Run preprocess_text.py, and train on the train.list and config.json that it makes.",
        confirmed_by=BAD_LINES,
    ),
    Known(
        batches.nothing_to_train.name,
        "data",
        r"min\(\) (arg|iterable argument) is (an )?empty",
        "train.list has no usable row. Text preprocessing fails on every row if it does not know the language.",
        "Check the language code and the audio paths, run preprocess_text.py again, and read its console output.",
        within=r":run train_dataset = ",
    ),
    Known(
        batches.under_seconds.name,
        "data",
        r"expanded size of the tensor",
        "A slice is shorter than one training segment, or its features are left from other slices.",
        "Delete the smallest files in 0_gt_wavs and 1_16k_wavs. If that does not help, start again under a new name.",
        certain=False,
        innermost=r"infer_pack/commons\.py:slice_segments",
        confirmed_by=(features.stale_feature.name,),
    ),
    Known(
        config.inconsistent_keys.name,
        "config",
        r"^AssertionError$",
        "Piper took several GPUs, and works on only one: just the first process prepares the set.",
        "Add --trainer.devices 1.",
        innermost=r"piper/train/vits/dataset\.py:setup",
    ),
    Known(
        config.wrong_value.name,
        "config",
        r"monitor='val_mos'",
        "Piper saves checkpoints by a quality score, and got none: there are no test examples, the scorer is switched"
        " off, or it could not be downloaded.",
        "Leave data.num_test_examples and model.mos_metric at their defaults, and be online for the first start.",
    ),
    Known(
        speakers.missing_speaker.name,
        "data",
        r"AssertionError: Missing speaker id",
        "config.json is for several speakers, and the rows have none.",
        "Preprocess again with --single-speaker, or set num_speakers to 1 in config.json.",
    ),
    Known(
        batches.nothing_to_train.name,
        "data",
        r"Sum of input lengths does not equal the length of the input dataset",
        "The set has fewer rows than validation and the test examples take.",
        "Set the validation split and the number of test examples to 0, or add clips.",
        certain=False,
    ),
    Known(
        config.wrong_value.name,
        "config",
        r"weight of size \[1, 1, \d+\], expected input\[1, \d+, 1\] to have 1 channels",
        "A batch has one row on a GPU, and the model needs two.",
        "Set batch_size to at least 2 for each GPU.",
        within=r"(?i)styletts|train_(first|second|finetune)",
    ),
    Known(
        checkpoints.checkpoint_mismatch.name,
        "config",
        r"size mismatch for \S*text_embed\.text_embed.*",
        "vocab.txt has another number of tokens than the checkpoint was trained with.",
        "Use the checkpoint's own vocab.txt, or extend both on the Gradio page. An earlier run under ckpts/NAME is"
        " resumed, so move that away.",
        sign=Sign.FAILURE,
    ),
    Known(
        lists.open_quote.name,
        "data",
        r"CUDA out of memory\. Tried to allocate [\d.]+ GiB",
        "The GPU ran out of memory in the text encoder, so one transcript is probably very long. A quotation mark that"
        " its line does not close does that: it joins the lines below into one text.",
        "Close or remove such quotation marks in metadata.csv, and preprocess again. Else cut the longest clips, set"
        " --max-phoneme-ids 400, or lower the batch size.",
        certain=False,
        within=r"piper[/_]train/vits/attentions\.py",
    ),
    Known(
        "package-version",
        "machine",
        r"has no attribute 'add_instantiator'",
        "jsonargparse 5 has no add_instantiator, which this Lightning calls.",
        'Run: python -m pip install "jsonargparse[signatures]<5"',
    ),
    Known(
        splits.empty_validation.name,
        "data",
        r"not have enough samples for the evaluation set",
        "No row is held out for evaluation: eval_split_size takes a hundredth, which is nothing of under 100 rows.",
        "Raise eval_split_size, or name a list of evaluation rows as meta_file_val.",
        confirmed_by=(config.inconsistent_keys.name,),
    ),
    Known(
        lists.empty_list.name,
        "data",
        r"^IndexError: list index out of range",
        "The evaluation list, metadata_eval.csv, has only its header. The recording was too short to spare a row.",
        "Add more speech and create the dataset again, or move a few rows into it from metadata_train.csv.",
        within=r":load_tts_samples meta_data_eval = formatter",
        outside=r"formatters\.py:(?!coqui|<genexpr>)",
    ),
    Known(
        batches.nothing_to_train.name,
        "data",
        r"^UnboundLocalError.*'(loss_gen_all|loss_disc)'",
        "The epoch had no batch: feature extraction wrote nothing, or every slice is too short or too long.",
        "Run preprocess and extract again, and read their output. A scan tells which it is.",
        within=":train_and_evaluate",
        confirmed_by=(batches.too_few_steps.name,),
    ),
    Known(
        speakers.speaker_out_of_range.name,
        "data",
        r"^IndexError: index out of range in self",
        "A speaker's number is at or over the model's number of speakers. They count from 0.",
        "Number the speakers from 0, or raise the number of speakers in the config.",
        within=r":forward .*\b(emb_g|spk_emb\w*)\(",
    ),
)
MISHAPS = (*_STEPS_THAT_MADE_NOTHING, *_FILES_THAT_COME_WITH_IT, *_LISTS_AND_FIELDS, *_SIGNS, *_IN_TRAINING)
