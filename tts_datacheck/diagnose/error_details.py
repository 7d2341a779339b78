"""What the names and sizes in an error's message say. The patterns are in errors/details.toml."""

import re

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.diagnose.known_errors import expand, read_data
from tts_datacheck.rules import checkpoints

_LONGEST = 250  # characters of a value that is taken from the log
_SIZE_MISMATCH = (
    r"size mismatch for (\S{1,200}): copying a param with shape (?:torch\.[Ss]ize)?\(?\[([\d, ]*)\]\)? from"
    r"\s+checkpoint,\s+the shape in current model is (?:torch\.[Ss]ize)?\(?\[([\d, ]*)\]"
)


def describe_details(cause: str, message: str) -> str:
    """Empty if no detail is known."""
    if cause == checkpoints.checkpoint_mismatch.name and (match := re.search(_SIZE_MISMATCH, message)):
        return _describe_sizes(*match.groups())
    for detail in read_data("details")["detail"]:
        if detail.get("cause", cause) == cause and (match := re.search(expand(detail["pattern"]), message)):
            return Message(detail["says"], **{name: _show(name, value) for name, value in match.groupdict().items()})
    return ""


def _show(name: str, value: str) -> str:
    value = words.shortened(value.replace("\\\\", "\\") if name == "path" else value, _LONGEST)
    return words.symbol_name(value) if name == "symbol" else value


def _describe_sizes(name: str, saved: str, wanted: str) -> str:
    sides = zip(saved.split(", "), wanted.split(", "), strict=False)
    found, needed = next(((a, b) for a, b in sides if a != b), (saved, wanted))
    sizes = Message(
        "In {name} the checkpoint has {found}, and the config {needed}.", name=name, found=found, needed=needed
    )
    meaning = next(
        (what for pattern, what in read_data("details")["tensors"].items() if re.search(pattern, name)), None
    )
    return sentences(sizes, Message("That is {meaning}.", meaning=as_message(meaning))) if meaning else sizes
