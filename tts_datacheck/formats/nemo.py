"""A folder with a NeMo manifest for each split, such as train_manifest.json and dev_manifest.json."""

from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder_names import split_in_names, split_word, without_split
from tts_datacheck.formats.plain import Manifest, PlainFormat


@dataclass(frozen=True, kw_only=True)
class SplitManifests(PlainFormat):
    name: str = "manifests"

    def recognise(self, context: Context, path: Path) -> bool:
        """Names that differ in more than the split, such as `train` and `train_clean`, may be versions of one list."""
        files = _manifests(path)
        names = [file.stem.lower() for file in files]
        are_splits = {split_in_names([name]) for name in names} == {TRAIN, VALIDATION}
        if not are_splits or len(set(map(without_split, names))) > 1 or len(set(names)) < len(names):
            return False
        return all(context.lines(file).lines.head(5).str.contains('"audio_filepath"').any() for file in files)

    def describe(self, context: Context, path: Path) -> str:
        return "NeMo's manifests"

    def read(self, context: Context, path: Path) -> Loaded:
        parts = [((split_word(file.stem.lower()) or "",), Manifest().read(context, file)) for file in _manifests(path)]
        return self.from_parts(context, path, parts)


def _manifests(folder: Path) -> list[Path]:
    files = folder.glob("*.json*") if folder.is_dir() else ()
    return sorted(file for file in files if file.suffix in (".json", ".jsonl") and split_word(file.stem.lower()))
