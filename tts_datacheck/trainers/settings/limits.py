"""The limits on a text's length that VITS handed down to its descendants."""

from collections.abc import Iterator
from dataclasses import dataclass

from tts_datacheck.config.checkout import find_getattr_default
from tts_datacheck.route.walk import Step, drops, unchecked
from tts_datacheck.rules import text
from tts_datacheck.trainers.settings.reader import SettingsReader

TEXT_LIMIT = "data.max_text_len"


@dataclass(frozen=True)
class TextLimits:
    least: int
    most: int
    what: str = "Transcripts"
    checked: bool = True

    def steps(self) -> Iterator[Step]:
        yield drops(text.empty_text(self.least))
        if self.checked:
            yield drops(text.text_too_long(self.most, TEXT_LIMIT, self.what))
        else:
            yield unchecked("The text limit, as the checkout's loader has none, or counts in a way of its own")


def read_text_limits(reader: SettingsReader, most: int, *loaders: str, what: str = "Transcripts") -> TextLimits:
    """People edit the fallbacks in the loader too."""
    source = reader.context.source(*loaders)
    values = []
    for key, stock in (("data.min_text_len", 1), (TEXT_LIMIT, most)):
        edited = find_getattr_default(source.tree, key.removeprefix("data.")) if source else None
        fallback = edited if type(edited) is int and 0 <= edited < 2**31 else stock
        values.append(int(reader.number(key, fallback, required=False, least=0)))
        if source and fallback != stock and not (reader.config and reader.config.has(key)):
            reader.note(key, fallback, f"checkout, {source.name}")
    return TextLimits(values[0], values[1], what)
