"""What each of the trainers that a list could belong to would do with it."""

from collections.abc import Sequence

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.core.options import setting_text
from tts_datacheck.core.results import Origin, Scan
from tts_datacheck.report import summary

HEADING = "The list does not say which trainer it is for. With their usual settings:"


def lines(candidates: Sequence[Scan]) -> list[str]:
    verdicts = (
        Message("{flags}: {verdict}", flags=_flags(scan), verdict=summary.verdict_sentence(scan)) for scan in candidates
    )
    return list(map(sentences, verdicts, map(_first_fault, candidates)))


def _flags(scan: Scan) -> str:
    given = (item for item in scan.settings if item.origin is Origin.SET_FLAG)
    settings = (part for item in given for part in ("--set", f"{item.name}={setting_text(item.value)}"))
    return words.command(["--trainer", scan.trainer, *settings])


def _first_fault(scan: Scan) -> str:
    """One that names rows is nearer to the cause than one about the whole set."""
    faults = [item for item in scan.findings if item.effect != "advice"]
    first = next((item for item in faults if item.lines), next(iter(faults), None))
    return (
        Message("{summary} ({rule}).", summary=as_message(first.summary or first.message), rule=first.rule)
        if first
        else ""
    )
