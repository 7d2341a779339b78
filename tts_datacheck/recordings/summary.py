"""What `prepare` tells the user of its own part of the work."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tts_datacheck.core import languages, words
from tts_datacheck.cutting.pieces import NO_VOICE
from tts_datacheck.recordings.clips import Cuts
from tts_datacheck.recordings.find import Source
from tts_datacheck.recordings.result import Clip
from tts_datacheck.speech import reliability

_SCRIPTS_NAMED = 5


def _seconds(clips: Sequence[Clip]) -> float:
    return sum(clip.end - clip.start for clip in clips)


def done(cuts: Mapping[Source, Cuts], kept: Sequence[Clip], held: Sequence[Clip]) -> Iterator[str]:
    recorded, lengths = sum(item.seconds for item in cuts.values()), [clip.end - clip.start for clip in kept]
    extent = f" of {min(lengths):.1f} to {max(lengths):.1f} s, {words.duration(sum(lengths))} in all" if kept else ""
    into = f" into {words.count(len(kept), 'clip')}{extent}" if kept else ""
    yield f"Cut {words.count(len(cuts), 'recording')} ({words.duration(recorded)}){into}"
    if (rest := recorded - _seconds([*kept, *held])) >= 1:
        yield f"Left out {words.duration(rest)} without a voice"
    if spoken := sorted({item.language for item in cuts.values() if item.language}):
        yield f"Listened in {words.some(map(languages.name, spoken))}; --language names another"
    if speakers := sorted({source.speaker for source in cuts if source.speaker}):
        yield f"Took {words.count(len(speakers), 'speaker')} from the folders' names: {words.some(speakers)}"


def todo(cuts: Mapping[Source, Cuts], kept: Sequence[Clip], held: Sequence[Clip]) -> Iterator[str]:
    yield from _language_hints(cuts)
    if drafts := [clip for clip in kept if clip.draft]:
        names = words.some(dict.fromkeys(clip.source.name for clip in drafts), 3)
        yield (
            f"Check {words.count(len(drafts), 'draft transcript')} in the report, where the least sure come first."
            f" They are what the recogniser heard, as there is no script for {names}."
        )
    if held:
        yield (
            f"Listen to {words.count(len(held), 'clip')} ({words.duration(_seconds(held))}) set aside for review in"
            " the report. To bring one back, correct its text or mark it to keep."
        )
    yield from _hints(cuts, held)
    lacking = [
        (source.path.with_name(item.script), item.unspoken)
        for source, item in cuts.items()
        if item.script and item.unspoken
    ]
    for script, passages in lacking[:_SCRIPTS_NAMED]:
        quoted = words.some((f'"{words.shortened(passage, 50)}"' for passage in passages), 3)
        yield f"No clip was matched to {words.count(len(passages), 'passage')} of {words.shown(script)}: {quoted}."
    if rest := lacking[_SCRIPTS_NAMED:]:
        yield f"Passages of {words.some(script.name for script, _ in rest)} were not matched either."


def _language_hints(cuts: Mapping[Source, Cuts]) -> Iterator[str]:
    heard = {source: item for source, item in cuts.items() if any(piece.text is not None for piece in item.pieces)}
    if unclear := [source.name for source, item in heard.items() if not (item.language or item.script)]:
        yield f"Which language is spoken in {words.some(unclear, 3)}? Name it with --language."
    for language in sorted({item.language for item in heard.values() if item.language and not item.is_reliable}):
        yield (
            f"The recogniser is not reliable in {languages.name(language)}. {reliability.advice(language)}. So drafts"
            " are set aside, and it was not checked whether each word of a script was read right."
        )


def _hints(cuts: Mapping[Source, Cuts], held: Sequence[Clip]) -> Iterator[str]:
    """For recordings of which most was set aside, where there is likely to be one cause."""
    aside: Counter[Path] = Counter(clip.source for clip in held)
    failed = {source: item for source, item in cuts.items() if 2 * aside[source.path] > len(item.pieces)}
    if scripted := [source.name for source, item in failed.items() if item.script]:
        yield (
            f"Most of {words.some(scripted, 3)} does not match its script. Check that the script is this recording's,"
            " and in the language that is spoken. A larger --model, such as small, mishears less."
        )
    if noisy := [
        source.name for source, item in failed.items() if any(piece.fault == NO_VOICE for piece in item.pieces)
    ]:
        yield (
            f"Most of {words.some(noisy, 3)} sounds like music or noise. If there is a voice over it, remove the"
            " background first. For speech, --listen finds the pauses in spite of it."
        )
