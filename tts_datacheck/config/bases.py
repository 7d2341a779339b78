"""A config that names others, from which it inherits."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tts_datacheck.config.read import Config


@dataclass
class Bases:
    """A later base wins over an earlier one. A name counts from the root, or with a first dot from its config."""

    key: str
    root: Path
    read: Callable[[Path], Config]
    absent: list[Path] = field(default_factory=list)
    _seen: set[Path] = field(default_factory=set)

    def named_by(self, config: Config) -> list[Path]:
        names = config.get(self.key) or []
        spelt = map(str, names if isinstance(names, list) else [names])
        return [Path(os.path.normpath((config.path.parent if name[:1] == "." else self.root) / name)) for name in spelt]

    def merged(self, config: Config) -> Config:
        """With what it inherits. It is only for reading: edits belong in the config itself."""
        self._seen.add(config.path)
        data: dict[str, Any] = {}
        for path in (path for path in self.named_by(config) if path not in self._seen):
            if os.path.isfile(path):
                data = _overlaid(data, self.merged(self.read(path)).data)
            else:
                self.absent.append(path)
        return replace(config, data=_overlaid(data, config.data))


def _overlaid(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _overlaid(old.get(key), value) for key, value in new.items()}
