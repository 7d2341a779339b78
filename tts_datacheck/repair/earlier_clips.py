"""The clips that earlier builds made, so that none is converted twice."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from tts_datacheck.measure.memo import Memo, content_of, identify, make_key
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import ClipJob, ClipResult, WrittenClip
from tts_datacheck.repair.planned_clips import PlannedClips

_NAME = "clips-7"  # the number must rise whenever a job would give other clips


class EarlierClips:
    """A job is known by what its sources hold, its recipe, and its places in the build."""

    def __init__(self, draft: Draft, jobs: Sequence[ClipJob]) -> None:
        self._draft, self._memo = draft, Memo(draft.prober, _NAME)
        self._folder = f"{draft.output.folder.as_posix()}/"
        self._keys = self._make_keys(jobs)

    def recall(self) -> dict[ClipJob, ClipResult]:
        """A dry run needs only what was measured. A build needs the files too, as they were written."""
        answers = ((job, self._memo.get(key)) for job, key in self._keys.items())
        known = {
            job: ClipResult([self._restore(*clip) for clip in clips]) for job, clips in answers if clips is not None
        }
        if not self._draft.staging:
            return known
        places = (clip.place for result in known.values() for clip in result.clips)
        held = identify(self._draft.prober, filter(self._draft.output.is_untouched, places))
        built = {
            job: result
            for job, result in known.items()
            if all(held.get(clip.place) == content_of(clip.facts) for clip in result.clips)
        }
        return built | PlannedClips(self._draft).take({job: known[job] for job in known if job not in built})

    def remember(self, results: Mapping[ClipJob, ClipResult]) -> None:
        """Not a failure, which may pass, nor a job whose source changed while it ran."""
        keys = self._make_keys([job for job, result in results.items() if not result.error])
        steady = {key: results[job] for job, key in keys.items() if key == self._keys[job]}
        self._memo.add({key: list(map(self._store, result.clips)) for key, result in steady.items()})

    def _make_keys(self, jobs: Sequence[ClipJob]) -> dict[ClipJob, str]:
        if not (jobs and self._draft.prober.cache_folder):
            return {}
        held = identify(self._draft.prober, (path for job in jobs for path in job.files))
        return {job: self._make_key(job, held) for job in jobs}

    def _make_key(self, job: ClipJob, held: Mapping[str, object]) -> str:
        clips = [
            (
                [(held[source.path], source.start, source.end) for source in clip.sources],
                [_describe(step) for step in (clip.cleaning, *clip.transforms, clip.split) if step],
                clip.place.removeprefix(self._folder),
                clip.needed,
            )
            for clip in job.clips
        ]
        return make_key(clips, job.rate, job.sample_type)

    def _store(self, clip: WrittenClip) -> tuple[object, ...]:
        return clip.place.removeprefix(self._folder), clip.facts, clip.steps, clip.is_changed, clip.cured

    def _restore(
        self, name: str, facts: dict[str, object], steps: list[str], is_changed: bool, cured: list[str]
    ) -> WrittenClip:
        place = self._folder + name
        return WrittenClip(
            place=place, staged=Path(place), facts=facts, steps=tuple(steps), is_changed=is_changed, cured=tuple(cured)
        )


def _describe(step: Callable[..., object]) -> object:
    return (step.func.__name__, step.args, step.keywords) if isinstance(step, partial) else step.__name__
