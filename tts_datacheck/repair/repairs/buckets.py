"""Finds the boundaries that fit the clips."""

from dataclasses import replace

import polars as pl

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, Action, Change, Edit
from tts_datacheck.repair.boundaries import is_stored
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import is_more_than_a_note, repair
from tts_datacheck.route.samplers import length_counts
from tts_datacheck.rules import batches
from tts_datacheck.trainers.shared.buckets import BOUNDARIES_KEY

_NO_BUCKETS = "This trainer has no buckets at this stage, so --rebucket has nothing to do"


@repair(done={Action.NO_BUCKETS: lambda changes: [_NO_BUCKETS]})
def open_limits(draft: Draft) -> None:
    """One wide bucket until the rows are settled, so that no row is judged by boundaries that are about to go."""
    if not draft.options.rebucket:
        return
    sampler = draft.setup.sampler
    if sampler is None:
        draft.changes.append(Change(Action.NO_BUCKETS, _NO_BUCKETS))
        return
    current = sampler.buckets.boundaries
    highest = draft.options.max_frames or max(current[-1], 0 if draft.context.options.boundaries else sampler.stock[-1])
    if highest <= current[0]:
        raise DatacheckError("--max-frames must be over the first boundary, {frames}.", frames=current[0])
    draft.use_boundaries((current[0], highest))


@repair(
    cures={
        "With `--rebucket`, finds boundaries and the edit to the script.": [
            batches.empty_first_bucket,
            batches.wasteful_buckets,
            batches.unpatched_script,
        ]
    },
    done={Action.REBUCKET: lambda changes: [Message("Boundaries: {boundaries}", boundaries=changes[0].after)]},
    option="rebucket",
    is_offered=is_more_than_a_note,
)
def rebucket(draft: Draft) -> None:
    from tts_datacheck.repair.rebucket import best_boundaries

    if not draft.options.rebucket:
        return
    sampler, scan = draft.setup.sampler, draft.judge().scan
    rows = scan.rows.filter(pl.col("split") == TRAIN)
    copies = rows.select(pl.col("copies").max()).item() if "copies" in rows.columns else 1
    counts = length_counts(rows, copies or 1)
    if sampler is None or not counts:
        return
    buckets = sampler.buckets
    boundaries = best_boundaries(counts, sampler.stock, buckets.boundaries[0], buckets.batch_size, buckets.gpus)
    reason = Message(
        "no bucket is empty, and the least is wasted at a batch of {size} rows a step",
        size=buckets.batch_size * buckets.gpus,
    )
    if replace(buckets, boundaries=boundaries).epoch(counts).steps < buckets.fewest_steps:
        boundaries = (*(edge for edge in sampler.stock if edge < buckets.boundaries[-1]), buckets.boundaries[-1])
        reason = Message(
            "boundaries that waste less would leave under {steps} steps in an epoch", steps=buckets.fewest_steps
        )
    is_read_from_config = is_stored(draft) and not draft.dataset.found.context.options.boundaries
    draft.use_boundaries(None if is_read_from_config else boundaries)
    if is_stored(draft):
        draft.edit(Edit.of(BOUNDARIES_KEY, list(boundaries)), reason)
    else:
        draft.changes.append(Change(Action.REBUCKET, reason, after=str(list(boundaries))))
    draft.chosen = boundaries
