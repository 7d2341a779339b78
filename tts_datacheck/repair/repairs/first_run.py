"""Settles what only the training command decides: where it starts from, and a batch size that the user left open."""

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Edit, Origin, Setting
from tts_datacheck.core.workspace import absolute
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.scanning.enough import batch_fit
from tts_datacheck.trainers.checkpoints import find

_SMALLEST_BATCH = 2  # for a set that is too small for any usual size


@repair()
def start_from_checkpoint(draft: Draft) -> None:
    launch, path = draft.setup.launch, find.named(draft.context)
    key = launch.checkpoint_key
    if key and path and draft.context.resolve(draft.context.given(key)) != path:
        draft.edit(Edit.of(key, draft.context.named(path)), "--checkpoint")
    for edit in launch.checkpoint_edits:
        draft.edit(edit, "--checkpoint")


@repair()
def fit_batch_size(draft: Draft) -> None:
    """Once the rows are final, and before the buckets are fitted to it."""
    found = draft.judge()
    setting = next((item for item in found.setup.resolved.settings if item.name.endswith("batch_size")), None)
    if setting is None or _is_chosen(draft, setting):
        return
    if found.scan.before_training and setting.name not in found.setup.launch.step_settings:
        return  # such a preprocessing may cut the rows up
    batch = batch_fit(found.scan, found.setup)
    if batch and not batch.suits and (size := batch.better_size or _SMALLEST_BATCH) < batch.size:
        reason = Message(
            "A batch of {size} is too large for {rows}", size=batch.size, rows=words.count(batch.rows, "row")
        )
        draft.edit(Edit.of(setting.name, size), reason)


def _is_chosen(draft: Draft, setting: Setting) -> bool:
    """A conversion's config is ours or the trainer's, unless the user named it."""
    if setting.origin is not Origin.CONFIG:
        can_pass_on = draft.dataset.found.trainer.takes_flags or setting.name in draft.setup.launch.step_settings
        return setting.origin is not Origin.DEFAULT or not can_pass_on
    context, named = draft.dataset.found.context, draft.prober.options.config
    is_given = setting.name in context.options.settings or bool(named and absolute(named) == context.options.config)
    return is_given or not draft.options.to
