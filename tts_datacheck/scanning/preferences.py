"""datacheck.toml: the user's own thresholds and ignored rules."""

from dataclasses import dataclass, field
from pathlib import Path

from tts_datacheck.config.read import Config, read_config
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import working_folder
from tts_datacheck.rules.registry import Thresholds, default_thresholds

FILE_NAME = "datacheck.toml"
VERSION = 1


@dataclass(frozen=True)
class Preferences:
    thresholds: Thresholds = field(default_factory=default_thresholds)
    ignore: tuple[str, ...] = ()
    path: Path | None = None


def read_preferences(root: Path) -> Preferences:
    """From the current folder, or else from the root."""
    folders = (working_folder(), root)
    path = next((folder / FILE_NAME for folder in folders if (folder / FILE_NAME).is_file()), None)
    if path is None:
        return Preferences()
    config = read_config(path)
    _refuse_unknown(path, list(config.data), ["version", "ignore", "thresholds"])
    if config.get("version", VERSION) != VERSION:
        raise DatacheckError(
            "{path} is for a newer datacheck. Upgrade, or set version = {version}.",
            path=words.shown(path),
            version=VERSION,
        )
    ignore = config.get("ignore", [])
    if not isinstance(ignore, list) or not all(isinstance(name, str) for name in ignore):
        raise DatacheckError('In {path}, ignore must be a list of rules, such as ["noisy"].', path=words.shown(path))
    return Preferences(_thresholds(config), tuple(ignore), path)


def _thresholds(config: Config) -> Thresholds:
    values = config.get("thresholds", {})
    if not isinstance(values, dict):
        raise DatacheckError("In {path}, thresholds must be a table: [thresholds].", path=words.shown(config.path))
    _refuse_unknown(config.path, list(values), list(default_thresholds()))
    for name, value in values.items():
        if type(value) not in (int, float) or not 0 <= value < 1e9:
            raise DatacheckError(
                "In {path}, {name} must be a number, 0 or more.", path=words.shown(config.path), name=name
            )
    return {**default_thresholds(), **values}


def _refuse_unknown(path: Path, names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise DatacheckError(
                "{path} has an unknown key, {name}. The keys are: {keys}.",
                path=words.shown(path),
                name=name,
                keys=", ".join(known),
            )
