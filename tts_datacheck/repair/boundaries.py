"""The edit that makes the training script use new boundaries."""

from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import patches
from tts_datacheck.core.messages import Message
from tts_datacheck.repair.draft import Draft
from tts_datacheck.trainers.base import Sampler, Stage
from tts_datacheck.trainers.shared.buckets import BOUNDARIES_KEY


@dataclass(frozen=True)
class ScriptEdit:
    """`instruction` says it in words. The rest is there if the script was found in the checkout."""

    instruction: str
    path: Path | None = None
    patch: bytes = b""
    patched: bytes = b""


def is_stored(draft: Draft) -> bool:
    return draft.context.config is not None and draft.setup.stage is Stage.TRAINING and not draft.is_fork


def script_edit(draft: Draft) -> ScriptEdit | None:
    """None if the script needs no edit."""
    sampler, config, boundaries = draft.setup.sampler, draft.context.config, draft.chosen
    stored = is_stored(draft) and config is not None and config.has(BOUNDARIES_KEY)
    if sampler is None or not (stored or boundaries) or (stored and sampler.site and sampler.site.reads_config):
        return None
    return _edit(sampler, None if stored else boundaries)


def _edit(sampler: Sampler, literal: tuple[int, ...] | None) -> ScriptEdit:
    site, old = sampler.site, str(list(sampler.stock))

    def replacement(written: str) -> str:
        return (
            str(list(literal))
            if literal
            else f'getattr({site.settings_name if site else sampler.settings_name}.data, "boundaries", {written})'
        )

    place = Message("{script}, line {line}", script=sampler.script, line=site.node.lineno) if site else sampler.script
    instruction = Message("In {place}, replace\n    {old}\nwith\n    {new}", new=replacement(old), place=place, old=old)
    if site is None:
        return ScriptEdit(instruction)
    data, (start, end) = site.source.data, site.source.span(site.node)
    patched = data[:start] + replacement(data[start:end].decode("latin-1")).encode("latin-1", "replace") + data[end:]
    return ScriptEdit(instruction, site.source.path, patches.unified(site.source.name, data, patched), patched)
