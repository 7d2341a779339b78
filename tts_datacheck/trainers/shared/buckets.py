"""The bucket sampler: where its boundaries come from, and which rows it leaves out."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from tts_datacheck.config.checkout import BoundarySite, find_boundaries, find_empty_bucket_policy
from tts_datacheck.core.columns import USED
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import are_boundaries
from tts_datacheck.core.results import Crash, Origin
from tts_datacheck.route.samplers import LENGTH, Buckets
from tts_datacheck.route.walk import Step, Walk, as_whole, crashes, damages, drops, notes, only, warns
from tts_datacheck.rules import audio, batches, config
from tts_datacheck.trainers.base import Sampler
from tts_datacheck.trainers.settings import SettingsReader

BOUNDARIES_KEY = "data.boundaries"
VITS_BOUNDARIES = (32, 300, 400, 500, 600, 700, 800, 900, 1000)
EMPTY_FIRST_BUCKET = Crash(
    "ZeroDivisionError",
    "The trainer stops with {exception} before the first step.",
    says="(division|modulo) (or modulo )?by zero",
    inside="__iter__",
)
_WASTE_WORTH_A_NOTE = 0.3


def read_sampler(
    reader: SettingsReader,
    scripts: tuple[str, ...],
    batch_size: int,
    frame_seconds: float,
    *,
    loaders: tuple[str, ...] = ("data_utils.py",),
    gpus: int | None = None,
    stock: tuple[int, ...] = VITS_BOUNDARIES,
    empty: str = "pruned",
) -> Sampler:
    """`scripts` and `loaders` are the places in a checkout where the training script and the sampler may be."""
    gpus = gpus or reader.gpus()
    script, loader = reader.context.source(*scripts), reader.context.source(*loaders)
    site = find_boundaries(script) if script else None
    policy = find_empty_bucket_policy(loader) if loader else None
    crashing = (policy or empty) == "first-crashes"
    reader.note(
        "empty first bucket",
        "crashes" if crashing else "is harmless",
        f"checkout, {loader.name}" if loader and policy else Origin.DEFAULT,
    )
    name = script.name if script else scripts[0]
    boundaries = _boundaries(reader, name, site, stock)
    return Sampler(
        Buckets(boundaries, batch_size, gpus, policy or empty),
        name,
        (site and site.literal) or stock,
        site,
        frame_seconds,
    )


def _boundaries(
    reader: SettingsReader, script: str, site: BoundarySite | None, stock: tuple[int, ...]
) -> tuple[int, ...]:
    context = reader.context
    stored = reader.peek(BOUNDARIES_KEY)
    if stored is not None and not are_boundaries(stored):
        reader.add(
            warns(config.wrong_value(BOUNDARIES_KEY, stored, "rising whole numbers"), "It is not used here."),
            BOUNDARIES_KEY,
        )
        stored = None
    origin: str
    patched = site is not None and site.reads_config
    if context.options.boundaries:
        boundaries, origin = context.options.boundaries, Origin.BOUNDARIES_FLAG
    elif stored and (site is None or patched or context.patched):
        boundaries, origin = tuple(stored), Origin.CONFIG
        reader.add(notes(batches.needs_patch(script, not patched)), BOUNDARIES_KEY)
    elif site and site.literal:
        boundaries, origin = site.literal, f"checkout, {script}:{site.node.lineno}"
        reader.add(
            warns(batches.unpatched_script(script, bool(stored) and tuple(stored) != boundaries)), BOUNDARIES_KEY
        )
    else:
        boundaries, origin = stock, Origin.DEFAULT
        if site:
            context.files.unparsed.append(
                Message("The boundaries in {script}, which are computed. Give them with --boundaries", script=script)
            )
    reader.note("boundaries", list(boundaries), origin)
    return boundaries


def bucket_steps(
    sampler: Sampler, length: pl.Expr = LENGTH, left_out: pl.Expr | None = None, too_few: Step | None = None
) -> Iterator[Step]:
    """Where the sampler can be given another row's length, `length` is the row's own.

    `too_few` is for a trainer that counts its batches itself.
    """
    buckets, seconds = sampler.buckets, sampler.frame_seconds
    left_out = ~buckets.holds(LENGTH) if left_out is None else left_out
    yield drops(
        only(left_out, audio.unreadable_audio()),
        "By their size, the sampler leaves them out silently.",
        "unbucketed",
    )
    yield drops(only(left_out, batches.under_buckets(length, buckets.boundaries[0], seconds)), fate="unbucketed")
    yield drops(only(left_out, batches.over_buckets(length, buckets.boundaries[-1], seconds)), fate="unbucketed")
    yield buckets
    # Where no file was found, the lengths are unknown and not absent.
    unknown = (USED & LENGTH.is_null()).any() & pl.col("bucket").is_null().all()
    if buckets.empty == "first-crashes":
        first = batches.empty_first_bucket(buckets.boundaries[0], buckets.boundaries[1], seconds)
        yield crashes(as_whole(~(pl.col("bucket") == 0).any() & ~unknown, first), EMPTY_FIRST_BUCKET)
    else:
        nothing = batches.no_row_left("No row reaches a batch")
        yield too_few or damages(nothing, "Every epoch has 0 steps, and the trainer raises no error.")
    yield lambda state: _remark_on_buckets(state, buckets)


def _remark_on_buckets(state: Walk, buckets: Buckets) -> None:
    filled = set(state.rows["bucket"].drop_nulls().unique())
    if not filled or state.batching is None:
        return
    spans = [
        Message("{low} to {high}", low=low + 1, high=high)
        for index, (low, high) in enumerate(pairwise(buckets.boundaries))
        if index not in filled and (index or buckets.empty != "first-crashes")
    ]
    state.meet(notes(batches.empty_bucket(spans), "The sampler does without them."))
    rows = sum(bucket.rows for bucket in state.batching.buckets or ())
    repeats = sum(bucket.repeats for bucket in state.batching.buckets or ())
    avoidable = repeats >= buckets.batch_size * buckets.gpus
    if state.batching.starts and avoidable and (state.batching.waste or 0) > _WASTE_WORTH_A_NOTE:
        state.meet(notes(batches.wasteful_buckets(state.batching.waste or 0, repeats, rows)))
