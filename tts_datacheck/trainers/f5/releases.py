"""F5-TTS's releases."""

from tts_datacheck.trainers import kit

SCRIPTS = "src/f5_tts/train"


def _in_checkout(context: kit.Context) -> str | None:
    return kit.stated_in(context.root / "pyproject.toml") if (context.root / SCRIPTS).is_dir() else None


RELEASES = kit.Releases(tuple(f"1.1.{number}" for number in range(15, 23)), _in_checkout, ("f5-tts",))


def prepares_a_folder(context: kit.Context) -> bool:
    """Whether prepare_csv_wavs.py is given the folder of metadata.csv and wavs/, and not the list."""
    return RELEASES.find(context).is_before("1.1.16")
