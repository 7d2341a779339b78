"""`prepare`: lists the clips that were cut in a manifest, and has a build make the trainer's input of that."""

import json
from collections.abc import Iterator, Set
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import sentences
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.core.results import CuttingDoubts, Fix
from tts_datacheck.measure.runner import Prober
from tts_datacheck.recordings import review, summary, talks
from tts_datacheck.recordings.clips import Cutter
from tts_datacheck.recordings.cutting import CutRecordings, cutting
from tts_datacheck.recordings.result import Clip, Prepared
from tts_datacheck.repair import convert_dataset
from tts_datacheck.repair.builder import Builder, sources_output
from tts_datacheck.repair.output import OutFiles
from tts_datacheck.rules import acoustics
from tts_datacheck.speech import voices

_MANIFEST = "clips.jsonl"
_UNASKED = "With --ignore two-voices, this is not tried again."


def prepare(options: ScanOptions, fix_options: FixOptions, prober: Prober) -> Prepared:
    with cutting(options, fix_options, prober) as (cut, staging):
        return write_set(cut, prober, staging)


def write_set(cut: CutRecordings, prober: Prober, staging: Path) -> Prepared:
    round_, clips = cut.round, cut.clips
    with sources_output(round_, cut.root, ()) as output:
        splits = {cutter.source.path: cutter.source.split for cutter in cut.cuts}
        manifest = "".join(_entry(clip, splits[clip.source], output.folder) for clip in clips)
        output.write(OutFiles(files={output.folder / _MANIFEST: manifest.encode("utf-8", "replace")}))
        repair = _repaired(cut, output.folder / _MANIFEST, prober, None if round_.options.dry_run else staging)
    for cutter, own in () if round_.options.dry_run else cut.cuts.items():
        cutter.clear(own)
    kept, held = review.trace_clips(clips, repair)
    repair = replace(repair, after=review.with_drafts(repair.after, kept))
    cuts = {cutter.source: cuts for cutter, cuts in cut.cuts.items()}
    unconfirmed = review.find_unconfirmed(clips, held)
    dropped = round_.decided(cut.keys).dropped
    found = tuple(_find_talks(cut, repair, dropped))
    unsorted = talks.find_unsorted(found, dropped)
    todo = (*summary.todo(cuts, kept, unconfirmed), *talks.advise(unsorted, round_.options))
    if any(starmap(Cutter.awaits_voices, cut.cuts.items())) and (why := prober.explain_lack("voices", voices.obtain)):
        todo = (*todo, sentences("The clips were not checked for a second voice.", why, _UNASKED))
    doubts = CuttingDoubts(len(unconfirmed), tuple(unsorted))
    return Prepared(
        **vars(replace(repair, todo=(*todo, *repair.todo), cutting=doubts)),
        clips=tuple(kept),
        held_back=tuple(held),
        passed_over=cut.passed_over,
        manifest=round_.folder / _MANIFEST,
        summary=tuple(summary.done(cuts, kept)),
        talks=found,
        review=review.with_held_back(repair),
    )


def _find_talks(cut: CutRecordings, repair: Fix, dropped: Set[int]) -> Iterator[talks.Talk]:
    if acoustics.other_voice.name in repair.before.ignored:
        return
    rows = {*repair.after.rows["id"], *dropped}
    for cutter, cuts in cut.cuts.items():
        if cutter.wants_voices and talks.is_a_talk(changes_at := cuts.changes_at or (), cuts.seconds):
            own = [
                talks.Spoken(row, clip.path, (clip.start + clip.end) / 2)
                for row, clip in enumerate(cut.clips)
                if clip.source == cutter.source.path and row in rows and not clip.reason
            ]
            yield talks.Talk(cutter.source.name, changes_at, own)


def _repaired(cut: CutRecordings, manifest: Path, prober: Prober, staging: Path | None) -> Fix:
    asked, spoken = cut.round.scan_options, {cuts.language for cuts in cut.cuts.values()}
    language = asked.language or (spoken.pop() if len(spoken) == 1 else None)
    options = replace(asked, target=manifest, trainer=None, language=language, speaker_level=None)
    if _has_usable_clip(cut):
        return _converted(cut, options, cut.trainer, prober, staging)
    # No trainer can be given an empty set, but the clips still need a report in which to be reviewed.
    repair = _converted(cut, ScanOptions(target=manifest, out=asked.out), "generic", prober, staging)
    findings = tuple(replace(item, advice="Review the clips that are set aside.") for item in repair.after.findings)
    return replace(repair, after=replace(repair.after, findings=findings), todo=())


def _has_usable_clip(cut: CutRecordings) -> bool:
    decided = cut.round.decided(cut.keys).of_rows
    dropped = {row for (row, piece), item in decided.items() if item.mark == "drop" and not piece}
    reviewed = {row for (row, _), item in decided.items() if item.mark == "keep" or item.new_text or item.cuts}
    return any(row in reviewed or not clip.reason for row, clip in enumerate(cut.clips) if row not in dropped)


def _converted(cut: CutRecordings, options: ScanOptions, trainer: str, prober: Prober, staging: Path | None) -> Fix:
    dataset, before = convert_dataset.read_source(options, trainer, prober)
    builder = Builder(cut.round, before.scan, cut.keys, prober, staging)
    return builder.convert(convert_dataset.conversion(options, trainer, dataset, before))


def _entry(clip: Clip, split: str | None, out: Path) -> str:
    entry = {
        "audio_filepath": words.relative(clip.path, out),
        "text": clip.text,
        "speaker": clip.speaker,
        "language": clip.language and clip.language.upper(),
        "split": split,
        "source": clip.source.as_posix(),
        "start": clip.start,
        "end": clip.end,
        "draft_confidence": clip.confidence,
        "held_back": clip.reason,
    }
    return json.dumps({key: value for key, value in entry.items() if value is not None}, ensure_ascii=False) + "\n"
