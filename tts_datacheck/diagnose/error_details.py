"""What the names and sizes in an error's message say."""

import re
from collections.abc import Callable, Iterator

from tts_datacheck.core import words
from tts_datacheck.rules import audio, batches, checkpoints, config, features, lists, speakers, text

# What a tensor's sides count, by the end of its name.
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


def _size_mismatch(match: re.Match[str]) -> str:
    name, saved, wanted = match[1], match[2].split(", "), match[3].split(", ")
    found, needed = next(((a, b) for a, b in zip(saved, wanted, strict=False) if a != b), (match[2], match[3]))
    meaning = next((f" That is {what}." for pattern, what in _MEANINGS.items() if re.search(pattern, name)), "")
    return f"In {name} the checkpoint has {found}, and the config {needed}.{meaning}"


# The second group is the path, as Python's repr writes it.
PATH = (
    r"(?:(?:Errno|WinError) \d+\][^:]*:|Error opening|repo_name':|model_id:|can't open file|open the input|audio file)"
    r""" (['"])(.*?)\1(?![\w'"])"""
)
Reading = tuple[str, str | Callable[[re.Match[str]], str]]
_ANY_CAUSE: tuple[Reading, ...] = (
    (r"No module named '?([\w.]*\w)", r"It is \1."),
    (r"Cannot read: (.{1,80}?) in:", r"It is \1."),
    (r"(?:not covered in transcriptions:|\(-\)) (\[[^\]]+\])", r"No label has \1."),
    (r"\(\+\) (\[[^\]]+\])", r"The dictionary lacks \1."),
    (r"^SystemExit: (.{1,250})", r"It says: \1"),
    (r"'?([^\s':]{1,80})'?(?:: (?:command )?not found| is not recognized| 不是内部| は、内部)", r"It is \1."),
    (r"cannot import name '(\w+)' from '([\w.]+)'", r"\2 has no \1."),
    (r"Unsupported global: GLOBAL ([\w.]+)", r"This one holds \1."),
    (r"Resource (\w+) not found", r"""It is \1: python -c "import nltk; nltk.download('\1')"."""),
    (r"((?:NVIDIA|Tesla|GeForce|Quadro)[\w -]{1,60}) with CUDA capability (sm_\d+)", r"The card is \1 (\2)."),
    (r"Tried to allocate ([\d.]+ \w+).{0,40}?([\d.]+ GiB)", r"The GPU has \2 in all."),
    (PATH, lambda match: f"The path is {match[2].replace(chr(92) * 2, chr(92))}"),
)
_BY_CAUSE: dict[str, tuple[Reading, ...]] = {
    checkpoints.checkpoint_mismatch.name: (
        (_SIZE_MISMATCH, _size_mismatch),
        (r'key\(s\) in state_dict: "[\w.]*spk_embed', "One is for several speakers, and the other for one: see n_spk."),
        (
            r'key\(s\) in state_dict: "[\w.]*(emb_g|\.cond)\.weight',
            "One is for several speakers, and the other for one.",
        ),
        (r'Missing key\(s\) in state_dict: "([\w.]+)"', r"It lacks \1."),
        (r'Unexpected key\(s\) in state_dict: "([\w.]+)"', r"It has \1, which the model has not."),
        (r"tensor a \((\d+)\) must match the size of tensor b \((\d+)\)", r"It has \1 where the config has \2."),
    ),
    audio.wrong_rate.name: (
        (r"(\d+) SR doesn't match target (\d+)", r"A clip is at \1 Hz, and the config at \2 Hz."),
        (r"AssertionError: (\d+) vs (\d+)", r"A clip is at \2 Hz, and the config at \1 Hz."),
        (r"sample rate \((\d+)[^(]*\((\d+)", r"A clip is at \2 Hz, and the config at \1 Hz."),
    ),
    audio.not_mono.name: ((r"\[(2, [\d, ]+|[\d, ]+, 2)\]", r"The 2 in [\1] is its two channels (stereo)."),),
    batches.under_seconds.name: (
        (r"tensor \((\d+)\) must match the existing size \((\d+)\)", r"One has \2 where \1 are needed."),
        (r"padding \((\d+), \d+\).*input \[[\d, ]*?(\d+)\]", r"One has \2 samples, and needs more than \1."),
    ),
    text.too_many_tokens.name: ((r"tensor(?: a)? \((\d+)\) must match", r"This one has \1."),),
    text.more_tokens_than_frames.name: ((r"a \((\d+)\) must match .* b \((\d+)\)", r"The lengths are \1 and \2."),),
    text.unknown_symbol.name: (
        (r"""KeyError: (['"])(.+)\1""", lambda match: f"The symbol is {words.symbol_name(match[2])}."),
    ),
    lists.wrong_header.name: ((r"KeyError: '(\w+)'", r"The column is \1."),),
    speakers.speaker_not_a_number.name: ((r"base 10: ('.*')", r"The row has \1."),),
    speakers.unknown_speaker.name: ((r"(?:KeyError:|has no attribute) ('.*')", r"The speaker is \1."),),
    config.missing_key.name: ((r"(?:KeyError:|has no attribute) '(\w+)'", r"The key is \1."),),
    features.wrong_feature_shape.name: (
        (r"to have (\d+) channels, but got (\d+)", r"The features are \2 wide, and the model takes \1."),
    ),
    lists.wrong_columns.name: (
        (r"expected (\d+), got (\d+)", r"The trainer wants \1 columns, and a line has \2."),
        (r"too many values to unpack \(expected (\d+)", r"The trainer wants \1 columns, and a line has more."),
    ),
}


def describe_details(cause: str, message: str) -> Iterator[str]:
    """One sentence at most."""
    for pattern, wording in (*_BY_CAUSE.get(cause, ()), *_ANY_CAUSE):
        if match := re.search(pattern, message):
            yield words.shortened(match.expand(wording) if isinstance(wording, str) else wording(match), 300)
            return
