"""Works out a repair. Nothing of the user's is touched, and converted clips wait in a staging folder."""

from dataclasses import dataclass

from tts_datacheck.core.results import Action, Change
from tts_datacheck.repair import settings
from tts_datacheck.repair.boundaries import ScriptEdit, script_edit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.repairs import ORDER


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A repair that is not yet written. `commit` writes it."""

    draft: Draft  # the rows, the config's edits and the clips, as the last repair left them
    script_edit: ScriptEdit | None

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(self.draft.changes)


def plan(draft: Draft) -> Plan:
    for repair in ORDER:
        repair.run(draft)
    _forget_unwritten_copies(draft)
    draft.changes[:0] = settings.changes(draft)
    return Plan(draft=draft, script_edit=script_edit(draft))


def _forget_unwritten_copies(draft: Draft) -> None:
    """The copy of a row that was set aside after all is not written."""
    gone = draft.aside.join(draft.rows, on=("origin", "line"), how="anti")
    places = {(draft.files.get(origin), line) for origin, line in gone["origin", "line"].rows()}
    draft.changes = [
        item for item in draft.changes if not (item.action is Action.CONVERT and (item.file, item.line) in places)
    ]
