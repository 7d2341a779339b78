"""What corpora in shards share: where the shards lie, their splits, and the row that stands for a damaged one."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.audio import shards
from tts_datacheck.audio.header import probe_header
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.folder_names import split_in_name
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.manifest import Record
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import PlainFormat

_MOST_SAMPLES = 20  # clips that may lie loose beside the shards, for a dataset's page
_NUMBERED = re.compile(r"\d{3}\D*$")


@dataclass(frozen=True, kw_only=True)
class Shards(PlainFormat):
    """They are only read: a repair takes the clips out, and lists them in a manifest."""

    suffixes: tuple[str, ...]

    @abstractmethod
    def has_clips(self, shard: str) -> bool:
        """Whether a file of this kind in a folder is part of the set. A damaged one may be."""

    def recognise(self, context: Context, path: Path) -> bool:
        return any(map(self.has_clips, self._candidates(context, path)))

    def find(self, context: Context, path: Path) -> Iterator[tuple[str, Record]]:
        """Each shard, training ones first, with what its name says of its rows."""
        found = {shard: _split_of(shard, path) for shard in self._candidates(context, path) if self.has_clips(shard)}
        for shard in sorted(found, key=lambda shard: found[shard] == VALIDATION):
            context.files.watch(Path(shard))
            yield shard, {"split": found[shard]} if found[shard] else {}

    def _candidates(self, context: Context, path: Path) -> list[str]:
        """Beside clips, an archive without a number is a backup of them."""
        found, loose = [], 0
        for file in walk_files(path, context.options.out) if path.is_dir() else [path.as_posix()]:
            if file.lower().endswith(self.suffixes):
                found.append(file)
            elif re.search(AUDIO_NAME, file) and (loose := loose + 1) > _MOST_SAMPLES:
                return []
        return sorted(file for file in found if not loose or _NUMBERED.search(os.path.basename(file)))


def _split_of(shard: str, top: Path) -> str | None:
    splits = set(map(split_in_name, Path(shard).relative_to(top).parts))
    return next((split for split in (VALIDATION, TRAIN) if split in splits), None)


def damaged_part(shard: str) -> Record:
    """It is a row, so that a repair accounts for it as for any other."""
    is_pointer = probe_header(shard).get("state") == "pointer"
    return {"audio_filepath": shard if is_pointer else f"{shard}/{shards.DAMAGED}"}
