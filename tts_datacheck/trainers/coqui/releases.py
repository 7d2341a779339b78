"""Coqui's releases: `TTS` up to 0.22.0, and `coqui-tts` since.

- 0.22.0: VITS stops at a missing or unreadable clip, which later releases skip.
- 0.27.3 adds `uroman_cleaners`.
- 0.27.4: a whole path that does not start with the dataset's raises ValueError.
- 0.28.0: `load_tts_samples` takes the config, and every cleaner goes by the dataset's language. It adds
  `italian_cleaners`, and imports `six` without installing it.
"""

from tts_datacheck.trainers import kit


def _in_checkout(context: kit.Context) -> str | None:
    if not (context.root / "TTS/tts").is_dir():
        return None
    return kit.stated_in(context.root / "TTS/VERSION", r"^([\w.+]{1,40})") or kit.stated_in(
        context.root / "pyproject.toml"
    )


RELEASES = kit.Releases(
    ("0.22.0", "0.27.0", "0.27.1", "0.27.2", "0.27.3", "0.27.4", "0.27.5", "0.28.0"), _in_checkout, ("coqui-tts", "TTS")
)


def is_original(context: kit.Context) -> bool:
    """Coqui's own package reads lists with pandas, and takes a file's size for its length."""
    return RELEASES.find(context).is_before("0.22.1")


def cleans_by_language(context: kit.Context) -> bool:
    """Whether each cleaner is given the dataset's language in place of its own, even if that is empty."""
    return not RELEASES.find(context).is_before("0.28.0")


def later_cleaners(context: kit.Context) -> list[str]:
    since = {"uroman_cleaners": "0.27.3", "italian_cleaners": "0.28.0"}
    return [name for name, release in since.items() if not RELEASES.find(context).is_before(release)]


def wants_clips_inside(context: kit.Context) -> bool:
    """Whether each clip's path has to start with the dataset's, letter for letter."""
    return not RELEASES.find(context).is_before("0.27.4")
