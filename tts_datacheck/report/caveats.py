"""What a result rests on and what it leaves out: in one closing line, or in full if the screen is verbose."""

from collections.abc import Iterable, Iterator

from tts_datacheck.core.messages import Assumption, Caveat, Joined, Message, Omission, as_message, phrases, sentences
from tts_datacheck.core.results import Fix, Origin, Scan
from tts_datacheck.report.screen import Screen, verbatim

_BRIEF_ORIGINS: dict[str, str] = {Origin.COLUMNS_UNLESS_NAMED: Origin.COLUMNS, Origin.KEYS_UNLESS_NAMED: Origin.KEYS}
_MOST_OMISSIONS, _LONGEST_OMISSION = 3, 150


def news(scan: Scan) -> list[str]:
    """The remarks that answer something that the user did."""
    return [item for item in scan.remarks if not isinstance(item, Caveat)]


def caveats(remarks: Iterable[str]) -> list[Caveat]:
    return [item for item in remarks if isinstance(item, Caveat)]


def remarks_of(fix: Fix) -> tuple[str, ...]:
    """The caveats of a set that was converted are those of the new one, whose trainer is known."""
    is_converted = fix.before.trainer != fix.after.trainer
    own = () if fix.clips_kept == 0 else caveats((fix.after if is_converted else fix.before).remarks)
    return (*news(fix.before), *own)


def show_caveats(screen: Screen, scan: Scan) -> None:
    for remark in news(scan):
        screen.paragraph(remark)
    if screen.is_verbose:
        screen.remarks((_settings_line(scan), *caveats(scan.remarks)))
        screen.not_checked(scan.not_checked)
        return
    assumed = phrases(", ", _assumptions(scan))
    omitted = [verbatim(screen.word(item, _LONGEST_OMISSION)) for item in dict.fromkeys(_omissions(scan))]
    closing = sentences(
        assumed and Message("Assumed: {things}.", things=assumed),
        Message("Not checked: {things}.", things=_first(omitted)) if omitted else "",
        "--verbose says more.",
    )
    screen.paragraph(closing, style="dim")


def _first(omitted: list[Message]) -> str:
    rest = len(omitted) - _MOST_OMISSIONS
    return phrases("; ", (*omitted[:_MOST_OMISSIONS], Message("and {count:,} more", count=rest) if rest > 0 else ""))


def _assumptions(scan: Scan) -> Iterator[str]:
    yield from (item.brief for item in scan.remarks if isinstance(item, Assumption))
    for item in (item for item in scan.settings if item.origin == Origin.ASSUMED):
        if item.name == "trainer_version":
            yield Message("version {value}", value=item.value)
        elif item.name == "gpus":
            yield "one GPU"


def _omissions(scan: Scan) -> Iterator[str]:
    yield from (item.brief if isinstance(item, Omission) else item for item in scan.not_checked)
    yield from (item.brief for item in scan.remarks if isinstance(item, Omission))


def _settings_line(scan: Scan) -> str:
    pieces = []
    for item in scan.settings:
        name, origin = item.name.rpartition(".")[2], as_message(_BRIEF_ORIGINS.get(item.origin, item.origin))
        if name == "boundaries" and item.origin is Origin.DEFAULT:
            pieces.append(Message("boundaries from the trainer's default"))
        elif name == "boundaries":
            pieces.append(Message("boundaries from {origin}", origin=origin))
        elif name == "trainer_version":
            pieces.append(Message("version {value} ({origin})", value=item.value, origin=origin))
        elif name in ("script", "batch_size", "gpus"):
            pieces.append(Message("{name} {value} ({origin})", value=item.value, name=name, origin=origin))
    return Message("Using {settings}.", settings=Joined(", ", pieces)) if pieces else ""
