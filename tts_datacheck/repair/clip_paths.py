"""Where the copies of clips go."""

import re

import polars as pl
import xxhash

from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import folded
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import Output


def destinations(draft: Draft, clips: pl.DataFrame, output: Output, taken: set[str] | None = None) -> list[str]:
    """A place under --out for each clip. No listed path can steer it elsewhere, and no two clips share one."""
    form, options = draft.setup.training.format, draft.options
    lufs = None if options.normalize_loudness is None else float(options.normalize_loudness)  # as the record has it
    cleaned = ("clean",) if options.clean else ()  # so that the copies of earlier releases keep their places
    recipe = repr((draft.setup.needs.audio, options.trim_silence, lufs, options.split_long, *cleaned))
    folders = clips.with_columns(folder=pl.lit(None, pl.String) if form.place() is None else form.place())["folder"]
    taken, places = set(map(folded, output.protected.union(taken or ()))), []
    for path, folder in zip(clips["path"], folders, strict=True):
        *parents, name = re.split(r"[/\\]", re.sub(r"\s", "_", path) if form.naming is Naming.ONE_WORD else path)
        mark = xxhash.xxh32_hexdigest(f"{parents} {recipe}".encode())
        # The parent's name is kept, as some trainers take it for the speaker's.
        folder = folder or f"audio/{mark}/{_safe(parents[-1]) if parents else 'clips'}/"
        stem = _safe(re.sub(AUDIO_NAME, "", name)) + (f"-{mark}" if form.naming is Naming.FILE_NAME else "")
        names = (f"{stem}{f'-{number}' if number > 1 else ''}.wav" for number in range(1, 2**31))
        candidates = (
            f"{output.folder.as_posix()}/{folder}{item}" for item in ([name] if form.naming is Naming.KEY else names)
        )
        places.append(next(place for place in candidates if form.naming is Naming.KEY or folded(place) not in taken))
        taken.add(folded(places[-1]))
    return places


def _safe(name: str) -> str:
    """Fit for any file system and any list, and free of the `.wav` that trainers replace."""
    name = (
        re.sub(r'[\x00-\x1f<>:"|?*]|\.(?=wav)|^\.|[. ]$|(?<=_part)(?=\d{3}$)', "_", name)
        .encode()[:180]
        .decode(errors="ignore")
    )
    return f"_{name}" if not name or re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)", name) else name
