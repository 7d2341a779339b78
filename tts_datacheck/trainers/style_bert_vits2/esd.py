"""esd.list and the raw folder beside it. A row names the .wav that resampling will write under wavs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from tts_datacheck.formats.filelist import parse
from tts_datacheck.formats.paths import folded, walk_files
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.style_bert_vits2.styles import WAVS

LIST, RAW = "esd.list", "raw"
MISNAMED = "a name that does not count from wavs, or does not end in .wav"


def _as_wav(name: str) -> str:
    return re.sub(kit.AUDIO_NAME, "", name) + ".wav"


@dataclass(frozen=True, kw_only=True)
class EsdList(kit.FileList):
    def rows(self, context: kit.Context, source: kit.Lines) -> pl.DataFrame:
        home = source.path.parent
        spelling = str if context.platform == "linux" else lambda name: folded(name.replace("\\", "/"))
        sources = {spelling(_as_wav(name)): file for name, file in _clips(home).items()}

        def as_trainer(name: str) -> str | None:
            whole = name if os.path.isabs(name) and os.path.isfile(name) else None
            return sources.get(spelling(name.removeprefix("./")), whole)

        def as_meant(name: str) -> str | None:
            inside = re.sub(rf"^(.*/)?({WAVS}|{RAW})/", "", name.replace("\\", "/"))
            return sources.get(spelling(_as_wav(inside)))

        rows = parse(source, self.layout, lambda name: as_meant(name) is not None)
        names = rows["path"]
        found, meant = (
            pl.Series([name and find(name) for name in names], dtype=pl.String) for find in (as_trainer, as_meant)
        )
        return rows.with_columns(
            audio=pl.coalesce(found, meant, pl.lit(f"{(home / RAW).as_posix()}/") + pl.col("path")),
            form=pl.coalesce("form", pl.when(found.is_null() & meant.is_not_null()).then(pl.lit(MISNAMED))),
        )

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        """Subfolders are kept, as each becomes a style. A clip from elsewhere is copied into raw."""
        own = {file: name for name, file in _clips(original.parent).items()} if original else {}
        staying = own if path == original else {}
        free, copies = kit.FreeNames(staying.values()), dict[Path, Path]()
        names = []
        for listed, audio, original_audio, exists in rows.select("path", "audio", "original_audio", kit.ON_DISK).rows():
            name = staying.get(audio)
            if name:
                copies[Path(audio)] = Path(audio)
            elif exists:
                name = free.take(PurePosixPath(own.get(original_audio, "")).parent / os.path.basename(audio))
                copies[path.parent / RAW / name] = Path(audio)
            names.append(_as_wav(name) if name else listed)
        return {**copies, path: kit.write_list(rows.with_columns(path=pl.Series(names, dtype=pl.String)), self.layout)}


def _clips(home: Path) -> dict[str, str]:
    """By their names inside raw or wavs. Resampling replaces what lies in wavs, so raw comes last."""
    found: dict[str, str] = {}
    for folder in (home / WAVS, home / RAW):
        files = (file for file in sorted(walk_files(folder)) if re.search(kit.AUDIO_NAME, file))
        found |= {file.removeprefix(f"{folder.as_posix()}/"): file for file in files}
    return found
