"""The form of a list's lines, as one trainer reads them."""

from dataclasses import dataclass

AUDIO_SUFFIXES = (
    "wav", "w64", "rf64", "aif", "aiff", "aifc", "au", "caf", "flac", "wv", "ape", "tta", "mp2", "mp3", "ogg", "oga",
    "opus", "m4a", "m4b", "aac", "ac3", "amr", "wma", "3gp", "mka", "webm", "mp4",
)  # fmt: skip
AUDIO_NAME = rf"(?i)\.(?:{'|'.join(AUDIO_SUFFIXES)})$"
# What `str.strip` removes. Polars' own set lacks U+001C to U+001F.
WHITESPACE = "".join(char for char in map(chr, range(0x3001)) if char.isspace())
# Left by joined files and by copying a path out of Windows Explorer or a web page.
INVISIBLE = "\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060"


def other_field(index: int) -> str:
    """The name of a column that means nothing to datacheck."""
    return f"extra{index}"


@dataclass(frozen=True)
class Layout:
    """`fields` name columns of the frame. In a trainer's list, the first is the audio's path."""

    fields: tuple[str, ...]
    trims: bool = True  # whether the trainer strips whitespace from the ends of a line
    last_optional: bool = False
    ignores_extra: bool = False

    @property
    def counts(self) -> range:
        """The numbers of fields that the trainer accepts."""
        want = len(self.fields)
        return range(want - self.last_optional, 2**30 if self.ignores_extra else want + 1)

    def __str__(self) -> str:
        return "|".join(field.removesuffix("_path") for field in self.fields)
