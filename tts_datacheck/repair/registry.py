"""What a repair is: a function of the draft that names the rules which it cures, and words its own changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Action, Change, Finding
from tts_datacheck.repair.draft import Draft
from tts_datacheck.rules import AnyRule

Done = Callable[[list[Change]], list[str]]  # given all changes of one action, the lines that sum them up


@dataclass(frozen=True, kw_only=True)
class Repair:
    """A row that is still at fault under one of its rules, once all repairs have run, is set aside."""

    run: Callable[[Draft], None]
    cures: Mapping[str, Sequence[AnyRule]]  # what users are told that `fix` does, and for which rules
    done: Mapping[Action, Done]
    option: str  # of `FixOptions`, without which it cures nothing
    suspect: str  # the likely cause, if most rows would be set aside under its rules
    is_offered: Callable[[Finding], bool]  # whether a scan recommends `fix` for this finding

    @property
    def rules(self) -> list[AnyRule]:
        return [rule for rules in self.cures.values() for rule in rules]


CURED_BY: dict[str, Repair] = {}  # by rule; import it from `repairs`, which fills it


def harms(finding: Finding) -> bool:
    return finding.effect != "advice" or (finding.unreached and finding.severity != "note")


def is_more_than_a_note(finding: Finding) -> bool:
    return finding.effect != "advice" or finding.severity != "note"


def repair(
    *,
    cures: Mapping[str, Sequence[AnyRule]] | None = None,
    done: Mapping[Action, Done] | None = None,
    option: str = "",
    suspect: str = "",
    is_offered: Callable[[Finding], bool] = harms,
) -> Callable[[Callable[[Draft], None]], Repair]:
    """It runs once it has a place in `repairs.ORDER`."""

    def register(run: Callable[[Draft], None]) -> Repair:
        made = Repair(
            run=run, cures=cures or {}, done=done or {}, option=option, suspect=suspect, is_offered=is_offered
        )
        CURED_BY.update({rule.name: made for rule in made.rules})
        return made

    return register


def counted(template: str, noun: str) -> Done:
    """One line, in which `{changed}` stands for the number of changes, with the noun."""
    return lambda changes: [Message(template, changed=words.count(len(changes), noun))]
