"""The command that starts Piper."""

from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.piper import cache, voices

SCRIPT = "piper.train"
LIST, AUDIO, VOICE = "data.csv_path", "data.audio_dir", "data.espeak_voice"


def required_flags(context: kit.Context, path: Path) -> dict[str, object]:
    """A value for each setting that Piper requires, in case the user left it out."""
    beside = path.parent
    return {
        "data.voice_name": "voice",
        VOICE: voices.AMERICAN,  # it is asked for even where eSpeak is not used
        cache.KEY: words.relative(beside / "piper-cache", context.root),
        "data.config_path": words.relative(beside / "voice.onnx.json", context.root),
        "trainer.devices": 1,
    }


def command(reader: kit.SettingsReader, path: Path, required: dict[str, object]) -> kit.Launch:
    context = reader.context
    values = {key: value for key, value in required.items() if context.given(key) is None}
    reader.accept(*required)
    if required[VOICE] is None:
        return voices.without_command(VOICE)
    values |= {**context.options.settings, LIST: words.relative(path, context.root)}
    values |= reader.from_flags()
    flags = (part for key, value in values.items() for part in (f"--{key}", kit.setting_text(value)))
    reminder = "Piper downloads a quality scorer in its first epoch, and stops if it cannot."
    stored = ("--config", "{config}") if context.config else ()
    return kit.Launch(("python", "-m", SCRIPT, "fit", *stored, *flags), (reminder,))
