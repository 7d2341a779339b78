"""The command that starts Piper."""

from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.piper import cache, installation, voices

SCRIPT = "piper.train"
LIST, AUDIO, VOICE = "data.csv_path", "data.audio_dir", "data.espeak_voice"
RESUME, WARM_START, WARM_VOCODER = "ckpt_path", "model.warmstart_ckpt", "model.vocoder_warmstart_ckpt"


def _way_to_start(context: kit.Context) -> str:
    """Unless the user chose one, a warm start: it keeps their settings, and takes the published checkpoints."""
    usual = RESUME if installation.RELEASES.find(context).is_before("1.5.0") else WARM_START
    return next((key for key in (RESUME, WARM_START, WARM_VOCODER) if context.given(key)), usual)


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
    return kit.Launch(
        ("python", "-m", SCRIPT, "fit", *stored, *flags),
        (reminder,),
        checkpoint_key=_way_to_start(context),
    )
