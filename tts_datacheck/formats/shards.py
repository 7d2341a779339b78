"""What corpora in shards share: where the shards lie, their splits, and the row that stands for a damaged one."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.audio import shards
from tts_datacheck.audio.header import probe_header
from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import VALIDATION
from tts_datacheck.formats import placement
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.dialect import are_transcripts
from tts_datacheck.formats.folder_names import split_in_names
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.manifest import Record, has_field
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import PlainFormat
from tts_datacheck.route.walk import Step, unchecked

_MOST_SAMPLES = 20  # clips that may lie loose beside the shards, for a dataset's page
NUMBERED = re.compile(r"(?<!\d)0\d\d(?!.*\.pth\.)[^/]*$")  # as a year or a checkpoint's step is not
_TIMES = {name for field, names in placement.NAMES.items() if field != "said_split" for name in names}
_ROWS_TRIED = 300


@dataclass(frozen=True, kw_only=True)
class Shards(PlainFormat):
    """They are only read: a repair takes the clips out, and lists them in a manifest."""

    suffixes: tuple[str, ...]

    @abstractmethod
    def has_clips(self, shard: str) -> bool:
        """Whether this file makes a set of its folder. A damaged one may."""

    def belongs(self, shard: str) -> bool:
        """Whether it is part of a set that is known to be there."""
        return self.has_clips(shard)

    def recognise(self, context: Context, path: Path) -> bool:
        return any(map(self.has_clips, self._candidates(context, path)))

    def find(self, context: Context, path: Path) -> Iterator[tuple[str, Record]]:
        """Each shard, training ones first, with what its name says of its rows."""
        own = filter(self.belongs, self._candidates(context, path))
        found = {shard: split_in_names(Path(shard).relative_to(path).parts) for shard in own}
        for shard in sorted(found, key=lambda shard: found[shard] == VALIDATION):
            context.files.watch(Path(shard))
            yield shard, {"split": found[shard]} if found[shard] else {}

    def from_shards(self, context: Context, path: Path, records: list[Record], *gates: Step) -> Loaded:
        """A time only tells where a clip was cut from. The only column of sentences holds the transcripts."""
        tried = records[:_ROWS_TRIED]
        worded = [] if any(has_field(record, "text") for record in tried) else _keys_of_sentences(tried)
        if len(worded) > 1:
            gates += (unchecked(Message("The transcripts, which could be any of {keys}", keys=words.some(worded))),)
        own = (
            {key: value for key, value in record.items() if key.lower() not in _TIMES}
            | ({"text": record.get(worded[0])} if len(worded) == 1 else {})
            for record in records
        )
        return self.from_records(context, path, own, *gates)

    def _candidates(self, context: Context, path: Path) -> list[str]:
        """Beside clips, an archive without a number is a backup of them."""
        found, loose = [], 0
        for file in walk_files(path, context.options.out) if path.is_dir() else [path.as_posix()]:
            if file.lower().endswith(self.suffixes):
                found.append(file)
            elif re.search(AUDIO_NAME, file) and (loose := loose + 1) > _MOST_SAMPLES:
                return []
        return sorted(file for file in found if not loose or NUMBERED.search(file))


def _keys_of_sentences(records: list[Record]) -> list[str]:
    """If some are named as texts are, only those."""
    keys = dict.fromkeys(key for record in records for key in record if key not in ("audio_filepath", "held_back"))
    texts = {key: [record[key] for record in records if isinstance(record.get(key), str)] for key in keys}
    named = [key for key in keys if texts[key] and re.search("(?i)text|transcri|sentence", key) and key[-3:] != "_id"]
    return named or [key for key in keys if are_transcripts(texts[key])]


def damaged_part(shard: str) -> Record:
    """It is a row, so that a repair accounts for it as for any other."""
    is_pointer = probe_header(shard).get("state") == "pointer"
    return {"audio_filepath": shard if is_pointer else f"{shard}/{shards.DAMAGED}"}
