"""The voices of eSpeak NG."""

from functools import cache

from tts_datacheck.core import languages
from tts_datacheck.formats.base import Context
from tts_datacheck.language.espeak import AMERICAN
from tts_datacheck.trainers.shared.texts import ESPEAK_VOICES, stock_symbols

OTHERWISE = "Choose a trainer that reads it, such as piper or f5-tts, or bring a list of your own phonemes."
# It says "Chinese letter" for each kanji, lacks the vowels that Hebrew leaves unwritten, and cannot part Thai words.
# Its IPA has one sign for Mandarin's first and fourth tones.
_MISREAD = ("ja", "he", "th", "zh")


@cache
def every() -> tuple[str, ...]:
    """A language's plain voice comes before those of its regions."""
    return (AMERICAN, *sorted(stock_symbols(ESPEAK_VOICES), key=lambda voice: (len(voice), voice)))


@cache
def well_read() -> tuple[str, ...]:
    return tuple(voice for voice in every() if languages.code(voice) not in _MISREAD)


def of_phonemes(context: Context, implied: str | None = None) -> str | None:
    """The one that made a list of phonemes, which do not show it."""
    asked = context.options.language
    return languages.among(asked, well_read()) if asked else implied
