"""The clips that a plan made. The app always plans before it repairs, and would otherwise convert each clip twice."""

import contextlib
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import limits, storage
from tts_datacheck.measure.memo import content_of, identify, make_key
from tts_datacheck.measure.runner import SECONDS
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import ClipJob, ClipResult, WrittenClip

_MOST_BYTES = 1000 * limits.MIB  # six hours at 22 kHz. Nobody has agreed to a repair yet
_SHARE_OF_FREE_SPACE = 0.1


class PlannedClips:
    """Those of the latest plan lie in the set's cache until the next repair."""

    def __init__(self, draft: Draft) -> None:
        self._draft, cache = draft, draft.prober.cache_folder
        self._folder = cache / "planned" if cache else None

    def make_room(self) -> Path | None:
        """Where a plan stages its clips, if they are to be kept."""
        draft, folder, want = self._draft, self._folder, self._draft.setup.needs.audio
        if draft.prober.options.scheduler or not (folder and draft.prober.workspace.keeps_planned_clips):
            return None
        width = 2 if want.sample_type == "PCM_16" else 4
        size = draft.rows.select((SECONDS * (want.rate or pl.col("rate"))).sum()).item() * width
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            return folder if size < min(_MOST_BYTES, shutil.disk_usage(folder).free * _SHARE_OF_FREE_SPACE) else None
        return None

    def keep(self, results: Iterable[ClipResult]) -> None:
        """Those that were staged here get names by which the repair finds them."""
        for clip in (clip for result in results for clip in result.clips if clip.staged.parent == self._folder):
            with contextlib.suppress(OSError):
                storage.replace(clip.staged, self._path(clip.place))

    def take(self, known: Mapping[ClipJob, ClipResult]) -> dict[ClipJob, ClipResult]:
        """The jobs whose clips are all there, and hold what was measured. They move to the repair's staging folder."""
        if not (known and self._folder and self._folder.is_dir()):
            return {}
        paths = {clip.place: self._path(clip.place).as_posix() for result in known.values() for clip in result.clips}
        held, taken = identify(self._draft.prober, paths.values()), {}
        for job, result in known.items():
            if all(held[paths[clip.place]] == content_of(clip.facts) for clip in result.clips):
                with contextlib.suppress(OSError):
                    taken[job] = ClipResult(list(map(self._take, result.clips)))
        return taken

    def tidy(self) -> None:
        """Once a plan is made or stopped. Only its own clips stay, and none after a repair."""
        if not (self._folder and self._folder.is_dir()):
            return
        wanted = set() if self._draft.staging else set(map(self._path, self._draft.clips))
        with contextlib.suppress(OSError):
            for path in set(self._folder.iterdir()) - wanted:
                path.unlink()
            self._folder.rmdir()

    def _take(self, clip: WrittenClip) -> WrittenClip:
        assert self._draft.staging
        path = self._path(clip.place)
        storage.replace(path, self._draft.staging / path.name)
        return replace(clip, staged=self._draft.staging / path.name)

    def _path(self, place: str) -> Path:
        assert self._folder
        return self._folder / f"{make_key(place)}.wav"
