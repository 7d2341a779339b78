"""The VCTK corpus, whose transcripts lie in a tree of their own."""

import re
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import limits, storage
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder import decode_transcripts
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import PlainFormat

_CLIPS = ("wav48_silence_trimmed", "wav48")  # in version 0.92, and in 0.80


@dataclass(frozen=True, kw_only=True)
class Vctk(PlainFormat):
    name: str = "VCTK"

    def recognise(self, context: Context, path: Path) -> bool:
        return _folder_of_clips(path) is not None

    def describe(self, context: Context, path: Path) -> str:
        return "VCTK, from its first microphone"

    def read(self, context: Context, path: Path) -> Loaded:
        """Two microphones recorded each sentence, and a model would learn it twice."""
        folder = _folder_of_clips(path)
        assert folder
        clips: dict[Path, Path] = {}
        for clip in map(Path, sorted(file for file in walk_files(folder) if re.search(AUDIO_NAME, file))):
            name = re.sub(r"_mic\d$", "", clip.stem)
            clips.setdefault(folder.with_name("txt") / clip.parent.name / f"{name}.txt", clip)
        saved = {
            str(file): storage.read_bytes(file, "transcript", limits.CONFIG_BYTES) for file in clips if file.is_file()
        }
        texts, _ = decode_transcripts(saved, folder, context.options.encoding)
        records = (
            {"audio_filepath": clip.as_posix(), "text": texts.get(str(file)), "speaker": clip.parent.name}
            for file, clip in clips.items()
        )
        return self.from_records(context, path, records)


def _folder_of_clips(path: Path) -> Path | None:
    """From itself, from the corpus, or from the folder into which that was unpacked."""
    tops = (path, path / "VCTK-Corpus", path / "VCTK-Corpus-0.92")
    folders = (path,) if path.name in _CLIPS else (top / name for top in tops for name in _CLIPS)
    return next((folder for folder in folders if folder.is_dir() and folder.with_name("txt").is_dir()), None)
