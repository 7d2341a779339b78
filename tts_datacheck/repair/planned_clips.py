"""The clips that a plan made. The app always plans before it repairs, and would otherwise convert each clip twice."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import limits, storage
from tts_datacheck.measure.memo import make_key
from tts_datacheck.measure.runner import SECONDS
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import ClipJob, ClipResult, WrittenClip

_MOST_BYTES = 1000 * limits.MIB  # six hours at 22 kHz. Nobody has agreed to a repair yet
_SHARE_OF_FREE_SPACE = 0.1


class PlannedClips:
    """They lie in the set's cache, named by what they hold, until the next repair."""

    def __init__(self, draft: Draft) -> None:
        self._draft, cache = draft, draft.prober.cache_folder
        self._folder = cache / "planned" if cache else None

    def make_room(self) -> Path | None:
        """Where a plan stages its clips, if they are to be kept."""
        draft, folder, want = self._draft, self._folder, self._draft.setup.needs.audio
        if not (folder and draft.prober.workspace.keeps_planned_clips) or draft.prober.options.scheduler:
            return None
        width = 2 if want.sample_type == "PCM_16" else 4
        size = draft.rows.select((SECONDS * (want.rate or pl.col("rate"))).sum()).item() * width
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            size += sum(path.stat().st_size for path in folder.iterdir())
            return folder if size < min(_MOST_BYTES, shutil.disk_usage(folder).free * _SHARE_OF_FREE_SPACE) else None
        return None

    def keep(self, results: Iterable[ClipResult]) -> None:
        for clip in (clip for result in results for clip in result.clips):
            with contextlib.suppress(OSError):
                storage.replace(clip.staged, self._place(clip))

    def take(self, known: Mapping[ClipJob, ClipResult]) -> dict[ClipJob, ClipResult]:
        """The jobs whose clips are all there, which are moved to the repair's staging folder."""
        taken = {}
        for job, result in known.items() if self._folder and self._folder.is_dir() else ():
            with contextlib.suppress(OSError):
                taken[job] = ClipResult(list(map(self._take, result.clips)))
        return taken

    def clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _take(self, clip: WrittenClip) -> WrittenClip:
        assert self._draft.staging
        place = self._place(clip)
        if place.stat().st_size != clip.facts["bytes"]:
            raise OSError(errno.EIO, os.strerror(errno.EIO))  # cut off by a loss of power
        storage.replace(place, self._draft.staging / place.name)
        return replace(clip, staged=self._draft.staging / place.name)

    def _place(self, clip: WrittenClip) -> Path:
        assert self._folder
        return self._folder / f"{make_key(clip.place, clip.facts.get('digest'), clip.facts['sample_type'])}.wav"
