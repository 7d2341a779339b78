"""The voice of eSpeak NG that turns Piper's texts into phonemes."""

from functools import cache

from tts_datacheck.core import languages
from tts_datacheck.core.messages import Message
from tts_datacheck.language import spoken
from tts_datacheck.trainers import kit

AMERICAN = "en-us"  # Piper's own English voices and checkpoints mostly are, and eSpeak's plain `en` is British


def setting(key: str, given: str) -> kit.OneLanguage:
    return kit.OneLanguage(key, _voices(), given)


def of_set(context: kit.Context, training: kit.Split) -> str | None:
    language = spoken.of_list(context, training.path)
    return languages.among(language, _voices()) if language else None


def without_command(key: str) -> kit.Launch:
    ask = Message(
        "For the training command, name the language with --language, or a voice of eSpeak NG with --set {key}=NAME.",
        key=key,
    )
    return kit.Launch(reminders=(ask,))


@cache
def _voices() -> tuple[str, ...]:
    """A language's plain voice comes before those of its regions."""
    return (AMERICAN, *sorted(kit.stock_symbols(kit.ESPEAK_VOICES), key=lambda voice: (len(voice), voice)))
