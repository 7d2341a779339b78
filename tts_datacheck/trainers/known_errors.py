"""Failures of the trainers' own preparation steps, for `explain`. No gate describes them: they precede any dataset."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from tts_datacheck.rules import audio, features, lists, text


class PrintedLine(Enum):
    """What a line tells that a program prints outside any exception."""

    FAILURE = auto()  # why the run or a step fails
    WARNING = auto()  # a fault that the trainer goes on from, so it explains no exception
    ECHO = auto()  # only that something failed before, or was stopped


@dataclass(frozen=True)
class KnownError:
    """`pattern` is looked for in "Exception: message", or, for a `sign`, anywhere in the log."""

    id: str
    kind: str
    pattern: str
    summary: str
    advice: str
    certain: bool = True
    sign: PrintedLine | None = None
    patched: bool = False  # `doctor` writes the advice as a patch
    within: str = ""  # some frame must match this, as "path:function code"
    outside: str = ""  # and none this
    innermost: str = ""  # the last frame in the trainer's own code must match this
    goes_on: str = ""  # the message, or the lines after it, must match this too
    after: str = ""  # the lines before it must match this
    not_after: str = ""  # and not this
    confirmed_by: tuple[str, ...] = ()  # rules besides `id` under which a scan reports this failure

    def may_follow(self, prelude: str) -> bool:
        return bool(re.search(self.after, prelude)) and not (self.not_after and re.search(self.not_after, prelude))


# Files and folders by which a traceback is known to be a trainer's, though it never reached the training code.
PREPARING = (
    r"prepare_datasets/|/(infer-web|finetune_gradio|xtts_demo|prepare_csv_wavs|default_style|(bert|style|spec)_gen)\.py"
    r"|(extract_f0|extract_feature|trainset_preprocess)\w*\.py|preprocess_(v2|text|hubert_f0|flist_config)\.py"
    r"|flowtron|infer/(modules|lib)/|audio_transcribe\.py|slice_audio\.py|binariz\w+\.py|sft_12hz\.py|mel_?dataset"
    r"|(?i:vits|rvc|applio|svc|tts|diffsinger|cosyvoice|voxcpm|tacotron|hifi.?gan|vocoder|speech|librosa/|torchaudio/)"
)
NOT_FOUND = r"(FileNotFoundError|No such file or directory|\[WinError [23]\]).{0,600}"
READ_ITS_OUTPUT = "Its own error is further up in the console."
_NO_SLICES = (
    "The slicing step (preprocess) wrote no clips under logs/NAME, so there is nothing to extract features from."
)
BAD_LINES = tuple(
    rule.name for rule in (lists.wrong_columns, lists.blank_line, lists.non_data_line, lists.wrong_separator)
)
_SLICE_AGAIN = "Read preprocess.log in that folder, check the path of the training folder, and run that step again."


def no_output(pattern: str, summary: str, advice: str, **traits: Any) -> KnownError:
    return KnownError(features.missing_step.name, "data", pattern, summary, advice, **traits)


_STEPS_THAT_MADE_NOTHING = (
    no_output(
        rf"{NOT_FOUND}dataset(_raw|[/\\]+\d\dk)[/\\]*'|^Preprocessing: 0it",
        "Resampling found no clips in dataset_raw, or has not run.",
        "Put the clips into dataset_raw/SPEAKER/ as .wav. Start from the folder that holds dataset_raw, and resample.",
        sign=PrintedLine.FAILURE,
    ),
    no_output(rf"{NOT_FOUND}(0_gt_wavs|1_16k_wavs|sliced_audios(_16k)?)['\"]", _NO_SLICES, _SLICE_AGAIN),
    no_output("no-feature-todo|no-f0-todo", _NO_SLICES, _SLICE_AGAIN, sign=PrintedLine.FAILURE),
    no_output(
        rf"{NOT_FOUND}(3_feature(256|768)|2a_f0|2b-f0nsf|[/\\](v\d_)?extracted)['\"]",
        "Feature extraction has not run for this experiment and version, or it failed and wrote nothing.",
        "Read extract_f0_feature.log, check that the HuBERT and pitch models are downloaded, and extract again.",
    ),
    no_output(
        r"index: need at least one array to concatenate|请先进行特征提取"
        r"|Feature to generate index file not found|Feature files in .* could not be loaded correctly",
        "The index is made from the extracted features, and feature extraction wrote none.",
        f"Run feature extraction again. {READ_ITS_OUTPUT}",
        sign=PrintedLine.FAILURE,
    ),
    no_output(
        "need at least one array to concatenate",
        "The index is made from the extracted features, and feature extraction wrote none.",
        f"Run feature extraction again. {READ_ITS_OUTPUT}",
        within=r"train_index|extract_index",
    ),
    no_output(
        "need at least one array to concatenate",
        "The style step (style_gen) wrote no .npy files beside the clips in wavs/.",
        f"Check that the paths in esd.list lead to the clips, and run preprocessing again. {READ_ITS_OUTPUT}",
        within=r"default_style\.py",
    ),
    no_output(
        rf"{NOT_FOUND}(2-name2text|6-name2semantic)-\d+\.t",
        "A formatting step (1A) failed and wrote nothing, so the web UI has no part to merge. This is only the echo.",
        f"{READ_ITS_OUTPUT} Most often a pretrained model is not downloaded, or the path of the .list is wrong.",
        sign=PrintedLine.ECHO,
        confirmed_by=(features.unmerged_parts.name,),
    ),
    no_output(
        r"No audio file found\. Please check your uploaded|no short audios found",
        "Transcription found no clips or failed, so short_character_anno.txt and long_character_anno.txt are empty.",
        "Put the clips in custom_character_voice/SPEAKER/, with no folder between, and run transcription again. It"
        " needs ffmpeg, and a language that the model knows.",
        sign=PrintedLine.FAILURE,
    ),
    no_output(
        rf"{NOT_FOUND}(final_annotation_\w+\.txt|modified_finetune_speaker\.json)",
        "preprocess_v2.py, which writes this file, has not run or has failed.",
        f"Run it again. {READ_ITS_OUTPUT}",
    ),
    no_output(
        rf"{NOT_FOUND}_(char|pinyin|custom)[/\\]+(vocab\.txt|raw\.arrow|duration\.json)",
        "The preparation, which writes vocab.txt, raw.arrow and duration.json, has not run for data/NAME_TOKENIZER.",
        "Name the list metadata.csv, run Prepare Data or prepare_csv_wavs.py, and keep its name and tokenizer.",
    ),
    no_output(
        r"esd\.list (が見つかりません|not found)",
        "There is no esd.list under this model's name: transcription has not run, or found no clips in raw/.",
        "Put the clips in Data/NAME/raw, and transcribe them again under the same name.",
        sign=PrintedLine.FAILURE,
    ),
    no_output(
        r"No (WAV )?files found in .*",
        "The step found no clips in its folder. Slicing wrote none, or it ran under another model name.",
        "Put the clips into that folder, and use one model name for every step.",
        sign=PrintedLine.FAILURE,
    ),
    no_output(
        r"缺少(音素|Hubert|音频|语义)数据集|Missing (Phoneme|Hubert|Audio|Semantics) Dataset",
        "A formatting step wrote nothing for this experiment: 1A makes the phonemes, 1B the HuBERT features and the"
        " audio, and 1C the semantic tokens.",
        f"Run that step again under the same experiment name. {READ_ITS_OUTPUT}",
        sign=PrintedLine.FAILURE,
    ),
    no_output(
        rf"{NOT_FOUND}(2-name2text\.txt|6-name2semantic\.tsv)",
        "A formatting step has not run for this experiment, or failed: 1A writes 2-name2text.txt, and 1C"
        " 6-name2semantic.tsv.",
        f"Run the steps again under the same experiment name. {READ_ITS_OUTPUT}",
        confirmed_by=(features.unmerged_parts.name,),
    ),
    no_output(
        r"No wav file found\.",
        "The slicing step (preprocess) wrote no clips under logs/NAME, so there is nothing to train on.",
        "Check the path of the dataset folder, and run preprocess and extract again.",
        sign=PrintedLine.FAILURE,
    ),
    no_output(
        rf"{NOT_FOUND}metadata_(train|eval)\.csv",
        "The step that creates the dataset wrote no list. Most often it found no speech, or failed while transcribing.",
        f"Give it a few minutes of speech in the chosen language, and run it again. {READ_ITS_OUTPUT}",
    ),
    no_output(
        rf"{NOT_FOUND}filelist\.txt",
        "logs/NAME/filelist.txt is missing: feature extraction has not run under this name, or it failed.",
        f"Run preprocess and extract again under the same name. {READ_ITS_OUTPUT}",
        confirmed_by=(lists.missing_list.name,),
    ),
    no_output(
        rf"{NOT_FOUND}(dataset\.jsonl|config\.json)",
        "piper_train.preprocess, which writes config.json and dataset.jsonl, has not finished for this folder.",
        "Run it again, and give its --output-dir to training as --dataset-dir.",
        within=r"piper_train/(__main__|vits/dataset)\.py",
    ),
)
_FILES_THAT_COME_WITH_IT = (
    KnownError(
        audio.missing_audio.name,
        "data",
        rf"{NOT_FOUND}mute\w*[/\\].*mute\w*\.wav['\"]",
        "The silent clips that ship with the trainer in logs/mute are gone. Your own clips are not at fault.",
        "Restore the folder logs/mute from the trainer's repository or download.",
    ),
    KnownError(
        features.missing_feature.name,
        "data",
        rf"{NOT_FOUND}mute\w*[/\\].*mute(\.wav)?\.npy",
        "The features of silence that ship with the trainer in logs/mute are gone. Your own clips are not at fault.",
        "Restore the folder logs/mute from the trainer's repository or download.",
    ),
    KnownError(
        "missing-download",
        "config",
        rf"{NOT_FOUND}configs[/\\]+finetune_speaker\.json",
        "The config configs/finetune_speaker.json is missing. It comes with the pretrained model.",
        "Run the step that downloads the pretrained model, and save its config under that name.",
    ),
    KnownError(
        "missing-download",
        "config",
        rf"{NOT_FOUND}(sampled_audio4ft|nsf_hifigan\w*[/\\]+(config\.json|model))",
        "A file is missing that the trainer's README has you download and unpack.",
        "Download it, and unpack it so that it has exactly this path, with no further folder between.",
    ),
)
_LISTS_AND_FIELDS = (
    KnownError(
        "path-with-spaces",
        "config",
        rf"{NOT_FOUND}/(preprocess|extract_f0_feature)\.log|invalid literal for int",
        "A space in the training folder, the experiment's name or the trainer's own folder split a command in two.",
        "Use folders and a name without spaces.",
        within=r"(trainset_preprocess\w+|extract_f\w+|train/preprocess)\.py:<module>",
    ),
    KnownError(
        lists.wrong_columns.name,
        "data",
        r"values to unpack \(expected 4",
        "A line of the list is blank, or does not have the four columns path|speaker|language|text.",
        "Correct or delete that line, and run the step again. `datacheck scan YOUR_LIST` names it.",
        within=r"prepare_datasets/|preprocess_text\.py",
        confirmed_by=BAD_LINES,
    ),
    KnownError(
        lists.missing_list.name,
        "config",
        r"^(PermissionError|IsADirectoryError|FileNotFoundError)",
        "The field for the .list file holds a folder, or a path that does not exist.",
        "Give the whole path of the .list file itself, as in output/asr_opt/NAME.list.",
        within=r"prepare_datasets/.*:<module> .*inp_text",
    ),
    KnownError(
        lists.missing_list.name,
        "config",
        r"^(PermissionError|IsADirectoryError)",
        "The field for the .list file probably holds a folder.",
        "Give the whole path of the .list file itself, as in output/asr_opt/NAME.list.",
        certain=False,
        innermost=r"prepare_datasets/.*:<module> $",
    ),
    KnownError(
        "wrong-arguments",
        "command",
        r"^TypeError: str expected, not NoneType",
        "The script got no GPU number. It was started by hand, or the page's field for the GPU numbers is empty.",
        "Start it from the web page, with 0 in that field.",
        certain=False,
        innermost=r"prepare_datasets/.*:<module> |^os\.py:",
        within="prepare_datasets/",
    ),
    KnownError(
        "stray-files",
        "data",
        r"(too few files in|Not a directory|WinError 267).*[/\\](\.DS_Store|\.ipynb_checkpoints|__MACOSX|desktop\.ini)",
        "A hidden file or folder of the system lies among the speakers' folders, and is taken for a speaker.",
        "Delete the one that the message names, and run the step again.",
    ),
    KnownError(
        "too-few-rows",
        "data",
        r"too few files in .*expected at least",
        "A speaker's folder has too few clips to spare some for validation.",
        "Give each speaker at least five clips. Cut long recordings into short ones.",
    ),
    KnownError(
        audio.missing_audio.name,
        "data",
        r"Failed to [lL]oad [aA]udio|音频加载失败|An error occurred loading the audio|wrong audio path",
        "ffmpeg could not open a clip. Most often the path is wrong, else the file is no audio or ffmpeg is missing.",
        "Check the folder that you gave for the audio. A scan of the list or folder names the clips.",
        certain=False,
    ),
    KnownError(
        audio.missing_audio.name,
        "data",
        "No utterances found",
        "No name in the first column of metadata.csv matches a file in wav/, so every row was skipped as missing.",
        "Correct the names, or the folder. `datacheck fix metadata.csv --trainer piper` looks for the clips.",
    ),
    KnownError(
        lists.wrong_columns.name,
        "data",
        "AssertionError: Not enough columns",
        "A line of metadata.csv has no bar: it is a blank line, or a spreadsheet saved the list with commas.",
        "Write name|text on each line. `datacheck fix metadata.csv --trainer piper` does that.",
        confirmed_by=BAD_LINES,
    ),
    KnownError(
        lists.too_few_columns.name,
        "data",
        "IndexError: list index out of range",
        "Coqui's ljspeech formatter reads the third column, and a line has fewer than three columns.",
        "Write id|text|text on each line, with no blank line. `datacheck fix metadata.csv --trainer coqui-vits` does.",
        within=r"formatters\.py:ljspeech ",
        confirmed_by=BAD_LINES,
    ),
    KnownError(
        text.more_tokens_than_frames.name,
        "data",
        r"size of tensor a \(\d+\) must match the size of tensor b \(\d+\) at non-singleton dimension 1",
        "A transcript probably has more characters than its clip has mel frames.",
        "Correct that row, or remove it. A scan names it.",
        certain=False,
        innermost=r"backbones/\w+\.py:forward( $|.*text_pos_embed)",
    ),
)
PREPARATION_ERRORS = (*_STEPS_THAT_MADE_NOTHING, *_FILES_THAT_COME_WITH_IT, *_LISTS_AND_FIELDS)
