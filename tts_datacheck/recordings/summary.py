"""What `prepare` tells the user of its own part of the work."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tts_datacheck.core import languages, words
from tts_datacheck.core.messages import Message, as_sentence, sentences
from tts_datacheck.cutting.pieces import NO_VOICE
from tts_datacheck.recordings.earlier_cuts import Cuts
from tts_datacheck.recordings.find import Source
from tts_datacheck.recordings.result import Clip
from tts_datacheck.speech import reliability

_SCRIPTS_NAMED = 5


def _seconds(clips: Sequence[Clip]) -> float:
    return sum(clip.end - clip.start for clip in clips)


def done(cuts: Mapping[Source, Cuts], kept: Sequence[Clip]) -> Iterator[str]:
    recorded, lengths = sum(item.seconds for item in cuts.values()), [clip.end - clip.start for clip in kept]
    recordings, duration = words.count(len(cuts), "recording"), words.duration(recorded)
    if kept:
        yield Message(
            "Cut {recordings} ({duration}), and kept {clips} of {shortest:.1f} to {longest:.1f} s, {total} in all",
            clips=words.count(len(kept), "clip"),
            shortest=min(lengths),
            longest=max(lengths),
            total=words.duration(sum(lengths)),
            recordings=recordings,
            duration=duration,
        )
    else:
        yield Message("Cut {recordings} ({duration})", recordings=recordings, duration=duration)
    if (rest := recorded - sum(piece.end - piece.start for item in cuts.values() for piece in item.pieces)) >= 1:
        yield Message("Left out {duration} without a voice", duration=words.duration(rest))
    if spoken := sorted({item.language for item in cuts.values() if item.language}):
        yield Message(
            "Listened in {languages}; --language names another", languages=words.some(map(languages.name, spoken))
        )
    if speakers := sorted({source.speaker for source in cuts if source.speaker}):
        yield Message(
            "Took {speakers} from the folders' names: {names}",
            speakers=words.count(len(speakers), "speaker"),
            names=words.some(speakers),
        )


def todo(cuts: Mapping[Source, Cuts], kept: Sequence[Clip], held: Sequence[Clip]) -> Iterator[str]:
    yield from _language_hints(cuts)
    if drafts := [clip for clip in kept if clip.draft]:
        names = words.some(dict.fromkeys(clip.source.name for clip in drafts), 3)
        yield Message(
            "Check {transcripts} in the report, where the least sure come first. They are what the recogniser heard, as"
            " there is no script for {names}.",
            transcripts=words.count(len(drafts), "draft transcript"),
            names=names,
        )
    if held:
        yield Message(
            "Listen to {clips} ({duration}) set aside for review in the report. To bring one back, correct its text or"
            " mark it to keep.",
            clips=words.count(len(held), "clip"),
            duration=words.duration(_seconds(held)),
        )
    yield from _hints(cuts, held)
    lacking = [
        (source.path.with_name(item.script), item.unspoken)
        for source, item in cuts.items()
        if item.script and item.unspoken
    ]
    for script, passages in lacking[:_SCRIPTS_NAMED]:
        quoted = words.some((f'"{words.shortened(passage, 50)}"' for passage in passages), 3)
        yield Message(
            "No clip was matched to {passages} of {script}: {examples}.",
            passages=words.count(len(passages), "passage"),
            script=words.shown(script),
            examples=quoted,
        )
    if rest := lacking[_SCRIPTS_NAMED:]:
        yield Message(
            "Passages of {scripts} were not matched either.", scripts=words.some((script.name for script, _ in rest))
        )


def _language_hints(cuts: Mapping[Source, Cuts]) -> Iterator[str]:
    heard = {source: item for source, item in cuts.items() if any(piece.text is not None for piece in item.pieces)}
    if unclear := [source.name for source, item in heard.items() if not (item.language or item.script)]:
        yield Message("Which language is spoken in {names}? Name it with --language.", names=words.some(unclear, 3))
    for language in sorted({item.language for item in heard.values() if item.language and not item.is_reliable}):
        yield sentences(
            Message("The recogniser is not reliable in {language}.", language=languages.name(language)),
            as_sentence(reliability.advice(language)),
            "So drafts are set aside, and it was not checked whether each word of a script was read right.",
        )


def _hints(cuts: Mapping[Source, Cuts], held: Sequence[Clip]) -> Iterator[str]:
    """For recordings of which most was set aside, where there is likely to be one cause."""
    aside: Counter[Path] = Counter(clip.source for clip in held)
    failed = {source: item for source, item in cuts.items() if 2 * aside[source.path] > len(item.pieces)}
    if scripted := [source.name for source, item in failed.items() if item.script]:
        yield Message(
            "Most of {names} does not match its script. Check that the script is this recording's, and in the language"
            " that is spoken. A larger --model, such as small, mishears less.",
            names=words.some(scripted, 3),
        )
    if noisy := [
        source.name for source, item in failed.items() if any(piece.fault == NO_VOICE for piece in item.pieces)
    ]:
        yield Message(
            "Most of {names} sounds like music or noise. If there is a voice over it, remove the background first. For"
            " speech, --listen finds the pauses in spite of it.",
            names=words.some(noisy, 3),
        )
