"""Adds and corrects values in the config. No key is ever deleted or renamed."""

from collections.abc import Callable

from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Action, Edit, Finding, Origin
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import batches, config, features, is_of, speakers, text

_ROUNDS = 4
_BY_FLAG = Origin.BATCH_SIZE_FLAG


@repair()
def store_flags(draft: Draft) -> None:
    """The repair holds for the settings that it was given, so a trainer that reads only a config must find them."""
    if draft.dataset.found.trainer.takes_flags:
        return
    saved, settings = draft.context.config, draft.context.options.settings
    flagged = [Edit.of(item.name, item.value) for item in draft.setup.resolved.settings if item.origin is _BY_FLAG]
    for key in (key for key in settings if all(key != edit.name for edit in flagged)):
        draft.edit(Edit.of(key, settings[key]), str(Origin.SET_FLAG))
    for edit in flagged:
        if saved and (saved.get(edit.name) != edit.value or edit.name in settings) and not draft.is_flag(edit):
            draft.edit(edit, str(_BY_FLAG))


@repair(
    cures={
        "Adds the key, if the trainer ships a value that suits any set.": [config.missing_key],
        "Adds the key that the trainer reads, with your value. Yours stays.": [
            config.misplaced_key,
            config.misspelt_key,
        ],
        "Corrects the config where the cure is certain.": [
            config.wrong_value,
            config.inconsistent_keys,
            text.raw_text,
            text.misread_script,
        ],
    },
    done={
        Action.EDIT_CONFIG: lambda changes: [
            Message("Config: set {setting}", setting=change.after) for change in changes
        ],
        Action.EDIT_COMMAND: lambda changes: [
            Message("Training command: set {setting}", setting=change.after) for change in changes
        ],
    },
    is_offered=lambda finding: bool(finding.edits),
)
def correct_config(draft: Draft) -> None:
    saves_rows = (text.raw_text, text.misread_script, text.unknown_symbol, batches.over_seconds, config.missing_key)
    _make_edits(draft, lambda finding: finding.split is None or is_of(finding, *saves_rows))


@repair(
    cures={
        "Lowers the batch size, where that is enough.": [batches.never_learns, batches.too_few_steps],
        "Sets the number of speakers, or of workers, to suit the list.": [
            speakers.speaker_count,
            speakers.text_taken_for_speaker,
            batches.fewer_rows_than_workers,
        ],
    },
    is_offered=lambda finding: bool(finding.edits),
)
def fit_config_to_rows(draft: Draft) -> None:
    """An edit that depends on the number of rows has to wait until that is final."""
    _make_edits(draft, lambda finding: True)


@repair(cures={"Points the trainer at a new folder for its cache.": [features.stale_cache_folder]})
def renew_cache(draft: Draft) -> None:
    """Before rows are set aside, as it is the cache that is at fault."""
    _make_edits(draft, lambda finding: is_of(finding, features.stale_cache_folder))


def _make_edits(draft: Draft, is_due: Callable[[Finding], bool]) -> None:
    """One correction can uncover another."""
    for _ in range(_ROUNDS):
        made = [edit for edit, _ in draft.edits.values()]
        fresh = [(edit, item) for item in filter(is_due, draft.trusted()) for edit in item.edits if edit not in made]
        if not fresh:
            return
        for edit, finding in fresh:
            draft.edit(edit, finding.summary)
