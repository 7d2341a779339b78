"""Words for "Is it enough?", which the terminal and the report share."""

from collections.abc import Collection
from typing import Any

from tts_datacheck.core import words
from tts_datacheck.core.messages import Joined, Message, as_sentence, sentences
from tts_datacheck.core.results import BatchFit, Enough, GoodSpeech, Scan

_MOST_NAMED, _AN_HOUR = 4, 3600
_SHARE_WORTH_NAMING = 0.02


def in_brief(enough: Enough) -> str:
    """The speakers with the least come first."""
    speakers = enough.with_seconds.head(_MOST_NAMED).to_dicts()
    amounts = [Joined(": ", (name(item), amount(item))) if speakers[1:] else amount(item) for item in speakers]
    if others := enough.speakers.height - len(speakers):
        amounts.append(Message("{count:,} more in the report", count=others))
    return sentences(as_sentence(Joined("; ", amounts)), judgement(enough))


def good_speech(scan: Scan) -> str:
    """For the headline."""
    good = scan.enough and scan.enough.good
    if not good or not good.listed_seconds:
        return ""
    own, listed = words.duration(good.seconds, good.listed_seconds), words.duration(good.listed_seconds)
    if good.unjudged_seconds > _SHARE_WORTH_NAMING * good.listed_seconds:
        short = words.duration(good.unjudged_seconds, good.listed_seconds)
        return Message(
            "{good} of {listed} are good, and {short} are in clips too short to judge.",
            good=own,
            listed=listed,
            short=short,
        )
    if own == listed and good.seconds < good.listed_seconds:
        return Message("Nearly all {listed} are good.", listed=listed)
    if own == listed:  # a row at fault may have no seconds to count
        return Message("All {listed} are good.", listed=listed) if scan.verdict == "ok" else ""
    return Message("{good} of {listed} are good.", good=own, listed=listed)


def saving(scan: Scan, in_force: Collection[str] = ()) -> str:
    """Nothing, if the flags that are `in_force` have been tried already."""
    good = scan.enough and scan.enough.good
    if not good or not good.savable_seconds or {*good.options.as_flags()} <= {*in_force}:
        return ""
    command = words.command(["datacheck", "fix", *good.options.as_flags()])
    return Message("`{command}` can save up to {more} more.", command=command, more=_savable(good))


def _savable(good: GoodSpeech) -> str:
    """Rounded so that it adds up with the headline's figures, unless it is too little for their unit."""
    unit = words.unit_of(good.listed_seconds)
    if good.savable_seconds < unit / 10:
        return words.duration(good.savable_seconds)
    more = round((good.seconds + good.savable_seconds) / unit, 1) - round(good.seconds / unit, 1)
    return words.duration(more * unit, good.listed_seconds)


def shortfalls(enough: Enough) -> str:
    """Only what is amiss."""
    is_short, batch = enough.speakers["enough"].not_().any(), enough.batch
    only = enough.with_seconds.to_dicts()[0] if is_short and enough.speakers.height == 1 else None
    usable = Message("Usable speech: {amount}.", amount=amount(only)) if only else ""
    shortfall = sentences(usable, as_sentence(enough.documentation), _speakers(enough)) if is_short else ""
    return sentences(shortfall, _batch(batch) if batch and not batch.suits else "")


def name(speaker: dict[str, Any]) -> str:
    return words.shortened(speaker["speaker"] or Message("unnamed"), 30)


def amount(speaker: dict[str, Any]) -> str:
    clips = words.count(speaker["clips"], "clip")
    if speaker["minutes"] is None:  # the trainer reads no audio
        return clips
    beside = max(speaker["listed_seconds"], min(speaker["seconds_of_all"], _AN_HOUR))  # the headline's unit, or minutes
    usable, listed = (words.duration(speaker[key], beside) for key in ("seconds", "listed_seconds"))
    if usable == listed:
        return Message("{usable} ({clips})", usable=usable, clips=clips)
    return Message("{usable} of {listed} ({clips})", usable=usable, listed=listed, clips=clips)


def judgement(enough: Enough) -> str:
    return sentences(as_sentence(enough.documentation), _speakers(enough), _batch(enough.batch) if enough.batch else "")


def _speakers(enough: Enough) -> str:
    reached, short = enough.speakers["enough"], enough.speakers["enough"].not_().sum()
    if not reached.count():
        return ""
    if len(reached) == 1:
        return "So this is too little." if short else "So this is enough."
    if short:
        return Message("So {count:,} of {total:,} speakers have too little.", count=short, total=len(reached))
    return "So each has enough."


def _batch(fit: BatchFit) -> str:
    size, rows, better = fit.size, words.count(fit.rows, "row"), fit.better_size
    if fit.suits:
        return Message("Batch size {size} suits {rows}.", size=size, rows=rows)
    if better:
        return Message(
            "Batch size {size} is large for {rows}: {better} would suit.", size=size, rows=rows, better=better
        )
    return Message("Batch size {size} is large for {rows}: add clips.", size=size, rows=rows)
