"""Failures of the trainers' text front ends, for `explain`."""

from tts_datacheck.rules import config, text
from tts_datacheck.trainers.known_errors import BAD_LINES, KnownError, PrintedLine

TEXT_ERRORS = (
    KnownError(
        "espeak-missing",
        "machine",
        r"^KeyError: 'en-us'",
        "No phonemizer for English is installed. Most often eSpeak NG is missing.",
        "Install espeak-ng, and open a new terminal.",
        certain=False,
        innermost=r"phonemizers/__init__\.py:<module> ",
    ),
    KnownError(
        text.unknown_language.name,
        "config",
        r"^KeyError",
        "The model's tokenizer does not know the dataset's language.",
        "Set the language to a code that the model lists. A new language needs a tokenizer that is extended for it.",
        innermost=r":(check_input_length|expand_\w+_multilingual) ",
    ),
    KnownError(
        config.wrong_value.name,
        "config",
        r"Unknown cleaner: ",
        "The config names a text cleaner that this trainer does not have.",
        "Choose one from its text/cleaners.py.",
    ),
    KnownError(
        text.unknown_language.name,
        "config",
        r"Failed to set eSpeak-ng voice|language \S+ is not supported by the \w+ backend",
        "eSpeak NG has no voice for this language code.",
        "Give a code from the list that `espeak-ng --voices` prints, such as en-us, ru or cmn.",
    ),
    KnownError(
        text.unknown_language.name,
        "config",
        r"Language '?[\w-]*'? is not supported|Unsupported language: |requires language to be set"
        r"|Phonemizer wasn't set for language",
        "The dataset's language is not set, or is one that the model's tokenizer does not know.",
        "Set the language to a code that the model lists. A new language needs a tokenizer that is extended for it.",
    ),
    KnownError(
        text.unknown_language.name,
        "data",
        r"^err! .*\|([A-Za-z_-]{2,9})\|.*\s*'\1'$",
        "The text step does not know the language code of a row, and leaves the row out.",
        "Write a code that this version has, such as EN or ZH, in capitals.",
        sign=PrintedLine.FAILURE,
    ),
    KnownError(
        "rejected-lines",
        "data",
        r"^err! .*|生成训练集和验证集时发生错误.*",
        "The text step failed on a line of the list, and leaves it out. The line and the reason are printed there.",
        "Check that the line is path|speaker|language|text, with a known language, and no signs of another script.",
        certain=False,
        sign=PrintedLine.WARNING,
        confirmed_by=(*BAD_LINES, text.unknown_language.name),
    ),
    KnownError(
        text.unknown_symbol.name,
        "data",
        r"UNK token found in",
        "A transcript has a character that the tokenizer's vocabulary lacks.",
        "Remove that character, or extend vocab.json for your language.",
    ),
    KnownError(
        "unreadable-word",
        "data",
        r"Empty yomi: |yomi `.` comes from|Unexpected (phone|tone values): ",
        "The Japanese text step has no reading for a word or symbol in a transcript.",
        "Write that word in kana, and remove unusual symbols.",
    ),
    KnownError(
        "unreadable-word",
        "data",
        r"^AssertionError",
        "A transcript's characters and its phonemes do not line up. Most often it has digits, symbols or words of"
        " another language than the row says.",
        "Write those out in the row's language, and run the text step again.",
        certain=False,
        innermost=r":(_?g2p\w*|(get|extract)_bert_feature\w*|expand_for_phone) |bert_gen\.py:process_line ",
    ),
    KnownError(
        "missing-package",
        "machine",
        r"You need to install \w+ phonemizer|(Chinese|Korean) requires: |requires Spacy",
        "The text front end for this language needs a package that is not installed.",
        "Install the package that the message names, in the trainer's Python.",
    ),
)
