"""Mozilla's Common Voice: a folder for each language, with its clips and several tables of them."""

from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.manifest import Record
from tts_datacheck.formats.plain import PlainFormat

# `validated` repeats the three others, and has more. Nobody has confirmed the rows of `other` and `invalidated`.
_TABLES = {"train.tsv": TRAIN, "dev.tsv": VALIDATION, "test.tsv": VALIDATION, "validated.tsv": TRAIN}


@dataclass(frozen=True, kw_only=True)
class CommonVoice(PlainFormat):
    """One of its tables, named alone, is read as any table is."""

    name: str = "Common Voice"

    def recognise(self, context: Context, path: Path) -> bool:
        return any("client_id" in "".join(context.lines(table).lines.head(1)) for table in _tables(path)[-1:])

    def describe(self, context: Context, path: Path) -> str:
        return "Common Voice, as far as it is validated"

    def read(self, context: Context, path: Path) -> Loaded:
        records: dict[str, Record] = {}
        for table in _tables(path):
            header, *rows = (line.lstrip("\ufeff").split("\t") for line in context.lines(table).lines if line.strip())
            for row in (dict(zip(header, cells, strict=False)) for cells in rows):
                clip = (table.parent / "clips" / row.get("path", "")).as_posix()
                record = {
                    "audio_filepath": clip,
                    "text": _unquoted(row.get("sentence", "")),
                    "speaker": row.get("client_id"),
                }
                records.setdefault(clip, record | {"language": row.get("locale"), "split": _TABLES[table.name]})
        return self.from_records(context, path, records.values())


def _tables(path: Path) -> list[Path]:
    homes = [path] if (path / "clips").is_dir() else sorted(clips.parent for clips in path.glob("*/clips"))
    return [home / name for home in homes for name in _TABLES if (home / name).is_file()]


def _unquoted(sentence: str) -> str:
    """Some releases quote a sentence that holds quotes, as a spreadsheet does, and others never do."""
    is_quoted = (
        sentence[:1] == sentence[-1:] == '"' and '""' in sentence and '"' not in sentence[1:-1].replace('""', "")
    )
    return sentence[1:-1].replace('""', '"') if is_quoted else sentence
