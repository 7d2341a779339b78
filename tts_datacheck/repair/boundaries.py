"""The phase that chooses boundaries, and the edit that makes the training script use them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import patches
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import TRAIN, Change, Edit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.rebucket import best_boundaries
from tts_datacheck.simulate.samplers import length_counts
from tts_datacheck.trainers.base import Sampler, Stage
from tts_datacheck.trainers.steps.buckets import BOUNDARIES_KEY


@dataclass(frozen=True)
class ScriptEdit:
    """`instruction` says it in words. The rest is there if the script was found in the checkout."""

    instruction: str
    path: Path | None = None
    patch: bytes = b""
    patched: bytes = b""


def open_limits(draft: Draft) -> None:
    """One wide bucket until the rows are settled, so that no row is judged by boundaries that are about to go."""
    sampler = draft.setup.sampler
    if sampler is None:
        draft.changes.append(
            Change("no-buckets", "this trainer has no buckets at this stage, so --rebucket has nothing to do")
        )
        return
    current = sampler.buckets.boundaries
    highest = draft.options.max_frames or max(current[-1], 0 if draft.context.options.boundaries else sampler.stock[-1])
    if highest <= current[0]:
        raise DatacheckError(f"--max-frames must be over the first boundary, {current[0]}.")
    draft.use_boundaries((current[0], highest))


def rebucket(draft: Draft) -> tuple[int, ...] | None:
    sampler, scan = draft.setup.sampler, draft.judge().scan
    rows = scan.rows.filter(pl.col("split") == TRAIN)
    copies = rows.select(pl.col("copies").max()).item() if "copies" in rows.columns else 1
    counts = length_counts(rows, copies or 1)
    if sampler is None or not counts:
        return None
    buckets = sampler.buckets
    boundaries = best_boundaries(counts, sampler.stock, buckets.boundaries[0], buckets.batch_size, buckets.gpus)
    draft.use_boundaries(boundaries)
    reason = (
        f"no bucket is empty, and the least is wasted at a batch of {buckets.batch_size * buckets.gpus} rows a step"
    )
    if _is_stored(draft):
        draft.edit(Edit.of(BOUNDARIES_KEY, list(boundaries)), reason)
    else:
        draft.changes.append(Change("rebucket", reason, after=str(list(boundaries))))
    return boundaries


def _is_stored(draft: Draft) -> bool:
    return draft.context.config is not None and draft.setup.stage is Stage.TRAINING


def script_edit(draft: Draft, boundaries: tuple[int, ...] | None) -> ScriptEdit | None:
    """None if the script needs no edit."""
    sampler, config = draft.setup.sampler, draft.context.config
    stored = _is_stored(draft) and config is not None and config.has(BOUNDARIES_KEY)
    if sampler is None or not (stored or boundaries) or (stored and sampler.site and sampler.site.reads_config):
        return None
    return _edit(sampler, None if stored else boundaries)


def _edit(sampler: Sampler, literal: tuple[int, ...] | None) -> ScriptEdit:
    site, old = sampler.site, str(list(sampler.stock))

    def replacement(written: str) -> str:
        return (
            str(list(literal))
            if literal
            else f'getattr({site.settings_name if site else "hps"}.data, "boundaries", {written})'
        )

    where = f"{sampler.script}, line {site.node.lineno}" if site else sampler.script
    instruction = f"In {where}, replace\n    {old}\nwith\n    {replacement(old)}"
    if site is None:
        return ScriptEdit(instruction)
    data, (start, end) = site.source.data, site.source.span(site.node)
    patched = data[:start] + replacement(data[start:end].decode("latin-1")).encode("latin-1", "replace") + data[end:]
    return ScriptEdit(instruction, site.source.path, patches.unified(site.source.name, data, patched), patched)
