"""Where a repair's edits end up: in the config, or among the flags of the training command."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from tts_datacheck.config.read import MISSING, Config, as_config
from tts_datacheck.core import words
from tts_datacheck.core.options import setting_text
from tts_datacheck.core.results import TRAIN, VALIDATION, Action, Change, Edit, Origin
from tts_datacheck.repair.draft import Draft


def under_out(draft: Draft, places: dict[str, Path], out: Path) -> tuple[Config | None, dict[str, object]]:
    """The config that is written there, and what --set still has to say."""
    launch, context = draft.setup.launch, draft.context
    edits = (*launch.config_edits(context.named(out)), *launch.edits_for_rows(draft.rows))
    if launch.new_config is None:
        return final_config(draft, places, edits), final_flags(draft, places)
    if isinstance(launch.new_config, Config):
        given = (Edit.of(key, value) for key, value in context.options.settings.items())
        return launch.new_config.edited((*given, *_pointers(draft, places), *edits)), {}
    return (context.config or as_config({**launch.new_config, **context.options.settings})).edited(edits), {}


def final_config(draft: Draft, places: dict[str, Path], extra: tuple[Edit, ...] = ()) -> Config | None:
    """With its keys pointing at the lists in `places`."""
    config = _stored_config(draft)
    edits = (*(edit for edit, _ in draft.edits.values()), *_pointers(draft, places), *extra)
    return config and config.edited(edit for edit in edits if not draft.is_flag(edit))


def final_flags(draft: Draft, places: dict[str, Path]) -> dict[str, object]:
    """What --set still has to say, once the config is written."""
    if _stored_config(draft) and not draft.dataset.found.trainer.takes_flags:
        return {
            key: value for key, value in draft.context.options.settings.items() if draft.is_flag(Edit.of(key, value))
        }
    flags = dict(draft.context.options.settings)
    return flags | {edit.name: edit.value for edit in _pointers(draft, places) if edit.name in flags}


def stores_batch_size(draft: Draft) -> bool:
    """Whether the config now has the one that --batch-size gave, or a better one."""
    given = {item.name for item in draft.before.settings if item.origin is Origin.BATCH_SIZE_FLAG}
    return any(edit.name in given and not draft.is_flag(edit) for edit, _ in draft.edits.values())


def _stored_config(draft: Draft) -> Config | None:
    config = draft.dataset.found.context.config
    return config.as_saved if config and draft.setup.reads_config else None


def _pointers(draft: Draft, places: dict[str, Path]) -> Iterator[Edit]:
    context = draft.context
    policy = draft.setup.needs.validation
    if VALIDATION in places and (policy is None or policy.least) and not (draft.rows["split"] == VALIDATION).any():
        places = places | {VALIDATION: places[TRAIN]}  # no row could be spared, and the trainer needs some
    for split in draft.lists:
        if split.config_key and context.resolve(context.given(split.config_key)) != places[split.name]:
            yield Edit.of(split.config_key, context.named(places[split.name]))


def changes(draft: Draft) -> Iterator[Change]:
    config = _stored_config(draft)
    for edit, reason in draft.edits.values():
        if draft.is_flag(edit):
            old = draft.dataset.found.context.options.settings.get(edit.name, MISSING)
            before, after = (_shown(f"{edit.name}=", setting_text, value) for value in (old, edit.value))
            change = Change(Action.EDIT_COMMAND, reason, None, None, before, after)
        elif config:
            old = config.get(edit.key, MISSING)
            before, after = (_shown(f"{edit.name} = ", _as_json, value) for value in (old, edit.value))
            line = config.line_of(edit.key) if before else None
            change = Change(Action.EDIT_CONFIG, reason, words.shown(config.path), line, before, after)
        else:
            continue
        if before != after:
            yield change


def _shown(start: str, as_text: Callable[[object], str], value: object) -> str | None:
    return None if value is MISSING else start + as_text(value)


def _as_json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)
