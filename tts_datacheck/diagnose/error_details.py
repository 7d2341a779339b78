"""What the names and sizes in an error's message say."""

import re
from collections.abc import Callable, Iterator

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.rules import audio, batches, checkpoints, config, features, lists, speakers, text

# What a tensor's sides count, by the end of its name.
_LONGEST = 250  # characters of a value that is taken from the log
_MEANINGS = {
    r"emb_g|spk_emb|speaker_emb": "the number of speakers",
    r"emb_l\b|language_emb": "the number of languages",
    r"tone_emb": "the number of tones",
    r"text_embed\.text_embed": "the number of symbols, counting one filler",
    r"\b(emb|embedding|txt_embed)\.weight|text_(embedding|head|encoder\.emb)": "the number of symbols (vocabulary)",
    r"emb_phone|^(module\.)?pre\.|stack\.0|bert_proj|unit_embed": "the width of the features, by version and encoder",
    r"\bups\.|noise_convs": "the decoder's upsampling, which follows from the sample rate and hop",
    r"enc_q\.pre|posterior_encoder\.pre": "the spectrogram's bins",
}
_SIZE_MISMATCH = (
    r"size mismatch for (\S{1,200}): copying a param with shape (?:torch\.[Ss]ize)?\(?\[([\d, ]*)\]\)? from"
    r"\s+checkpoint,\s+the shape in current model is (?:torch\.[Ss]ize)?\(?\[([\d, ]*)\]"
)


def _unknown_symbol(match: re.Match[str]) -> str:
    return Message("The symbol is {symbol}.", symbol=words.symbol_name(words.shortened(match[2], _LONGEST)))


def _size_mismatch(match: re.Match[str]) -> str:
    name, saved, wanted = match[1], match[2].split(", "), match[3].split(", ")
    found, needed = next(((a, b) for a, b in zip(saved, wanted, strict=False) if a != b), (match[2], match[3]))
    sizes = Message(
        "In {name} the checkpoint has {found}, and the config {needed}.", name=name, found=found, needed=needed
    )
    meaning = next((what for pattern, what in _MEANINGS.items() if re.search(pattern, name)), None)
    return sentences(sizes, Message("That is {meaning}.", meaning=as_message(meaning))) if meaning else sizes


# The second group is the path, as Python's repr writes it.
PATH = (
    r"(?:(?:Errno|WinError) \d+\][^:]*:|Error opening|repo_name':|model_id:|can't open file|open the input|audio file)"
    r""" (['"])(.*?)\1(?![\w'"])"""
)
# A template takes its values from the pattern's named groups.
Reading = tuple[str, str | Callable[[re.Match[str]], str]]
_RATES = "A clip is at {found} Hz, and the config at {wanted} Hz."
_ANY_CAUSE: tuple[Reading, ...] = (
    (r"No module named '?(?P<name>[\w.]*\w)", "It is {name}."),
    (r"Cannot read: (?P<name>.{1,80}?) in:", "It is {name}."),
    (r"(?:not covered in transcriptions:|\(-\)) (?P<phonemes>\[[^\]]+\])", "No label has {phonemes}."),
    (r"\(\+\) (?P<phonemes>\[[^\]]+\])", "The dictionary lacks {phonemes}."),
    (r"^SystemExit: (?P<text>.{1,250})", "It says: {text}"),
    (
        r"'?(?P<name>[^\s':]{1,80})'?(?:: (?:command )?not found| is not recognized| 不是内部| は、内部)",
        "It is {name}.",
    ),
    (r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'", "{module} has no {name}."),
    (r"Unsupported global: GLOBAL (?P<name>[\w.]+)", "This one holds {name}."),
    (r"Resource (?P<name>\w+) not found", """It is {name}: python -c "import nltk; nltk.download('{name}')"."""),
    (
        r"(?P<card>(?:NVIDIA|Tesla|GeForce|Quadro)[\w -]{1,60}) with CUDA capability (?P<capability>sm_\d+)",
        "The card is {card} ({capability}).",
    ),
    (r"Tried to allocate [\d.]+ \w+.{0,40}?(?P<memory>[\d.]+ GiB)", "The GPU has {memory} in all."),
    (
        PATH,
        lambda match: Message("The path is {path}.", path=words.shortened(match[2].replace("\\\\", "\\"), _LONGEST)),
    ),
)
_BY_CAUSE: dict[str, tuple[Reading, ...]] = {
    checkpoints.checkpoint_mismatch.name: (
        (_SIZE_MISMATCH, _size_mismatch),
        (r'key\(s\) in state_dict: "[\w.]*spk_embed', "One is for several speakers, and the other for one: see n_spk."),
        (
            r'key\(s\) in state_dict: "[\w.]*(emb_g|\.cond)\.weight',
            "One is for several speakers, and the other for one.",
        ),
        (r'Missing key\(s\) in state_dict: "(?P<key>[\w.]+)"', "It lacks {key}."),
        (r'Unexpected key\(s\) in state_dict: "(?P<key>[\w.]+)"', "It has {key}, which the model has not."),
        (
            r"tensor a \((?P<found>\d+)\) must match the size of tensor b \((?P<wanted>\d+)\)",
            "It has {found} where the config has {wanted}.",
        ),
    ),
    audio.wrong_rate.name: (
        (r"(?P<found>\d+) SR doesn't match target (?P<wanted>\d+)", _RATES),
        (r"AssertionError: (?P<wanted>\d+) vs (?P<found>\d+)", _RATES),
        (r"sample rate \((?P<wanted>\d+)[^(]*\((?P<found>\d+)", _RATES),
    ),
    audio.not_mono.name: (
        (r"(?P<shape>\[(2, [\d, ]+|[\d, ]+, 2)\])", "The 2 in {shape} is its two channels (stereo)."),
    ),
    batches.under_seconds.name: (
        (
            r"tensor \((?P<needed>\d+)\) must match the existing size \((?P<found>\d+)\)",
            "One has {found} where {needed} are needed.",
        ),
        (
            r"padding \((?P<needed>\d+), \d+\).*input \[[\d, ]*?(?P<found>\d+)\]",
            "One has {found} samples, and needs more than {needed}.",
        ),
    ),
    text.too_many_tokens.name: ((r"tensor(?: a)? \((?P<count>\d+)\) must match", "This one has {count}."),),
    text.more_tokens_than_frames.name: (
        (r"a \((?P<one>\d+)\) must match .* b \((?P<other>\d+)\)", "The lengths are {one} and {other}."),
    ),
    text.unknown_symbol.name: ((r"""KeyError: (['"])(.+)\1""", _unknown_symbol),),
    lists.wrong_header.name: ((r"KeyError: '(?P<name>\w+)'", "The column is {name}."),),
    speakers.speaker_not_a_number.name: ((r"base 10: (?P<speaker>'.*')", "The row has {speaker}."),),
    speakers.unknown_speaker.name: ((r"(?:KeyError:|has no attribute) (?P<name>'.*')", "The speaker is {name}."),),
    config.missing_key.name: ((r"(?:KeyError:|has no attribute) '(?P<key>\w+)'", "The key is {key}."),),
    features.wrong_feature_shape.name: (
        (
            r"to have (?P<wanted>\d+) channels, but got (?P<found>\d+)",
            "The features are {found} wide, and the model takes {wanted}.",
        ),
    ),
    lists.wrong_columns.name: (
        (r"expected (?P<want>\d+), got (?P<found>\d+)", "The trainer wants {want} columns, and a line has {found}."),
        (
            r"too many values to unpack \(expected (?P<want>\d+)",
            "The trainer wants {want} columns, and a line has more.",
        ),
    ),
}


def describe_details(cause: str, message: str) -> Iterator[str]:
    """One sentence at most."""
    for pattern, wording in (*_BY_CAUSE.get(cause, ()), *_ANY_CAUSE):
        if match := re.search(pattern, message):
            values = {name: words.shortened(value, _LONGEST) for name, value in match.groupdict().items()}
            yield Message(wording, **values) if isinstance(wording, str) else wording(match)
            return
