"""Applies what the user marked and corrected in the report."""

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Action
from tts_datacheck.repair.decisions import apply_decisions
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair


@repair(done={Action.CORRECT_TEXT: counted("Corrected {changed}", "transcript")})
def apply_review(draft: Draft) -> None:
    draft.decisions = apply_decisions(draft, draft.decisions)


@repair()
def apply_review_to_copies(draft: Draft) -> None:
    """A repair's own report shows the repaired paths, so what matched no row at first may match one now."""
    if unmatched := apply_decisions(draft, draft.decisions):
        paths = words.some(item.path for item in unmatched)
        draft.todo.append(
            Message("No row matches your decisions on {paths}. Review them in the new report.", paths=paths)
        )
    if draft.cuts:
        paths = words.some(cut.decision.path for cut in draft.cuts.values())
        draft.todo.append(
            Message(
                "These are copies, so they were not cut: {paths}. Cut your own clips, in a scan's report.", paths=paths
            )
        )
