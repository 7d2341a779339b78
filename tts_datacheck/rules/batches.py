"""Lengths, buckets and batches."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import FIX, SECONDS

_JOIN = "Join them to a neighbouring clip, or take the rows out."
_CUT = "Cut them into shorter clips."
_REBUCKET = "`datacheck fix --rebucket`"


def _counted_as(length: pl.Expr) -> pl.Expr:
    return pl.concat_str(SECONDS, pl.format("counted as {} frames", length), separator=", ", ignore_nulls=True)


@rule(name="too-short")
def under_buckets(length: pl.Expr, lowest: int, frame_seconds: float) -> Check:
    """The clip is too short for the trainer. A sampler leaves out whatever is not over its first boundary, and
    takes the length from the file's size, so a compressed or low-rate file counts as shorter than it is."""
    summary = (
        f"Clips are too short for the first bucket, which starts above {lowest} frames ({lowest * frame_seconds:.2f} s)"
    )
    return Check(summary, _JOIN, length <= lowest, detail=_counted_as(length), badness=-length)


@rule(name="too-short")
def under_segment(frames: pl.Expr, segment: int, frame_seconds: float) -> Check:
    """Each step also cuts a segment of fixed length out of every clip, which a shorter clip cannot supply."""
    summary = f"Clips are shorter than one training segment of {segment} frames ({segment * frame_seconds:.2f} s)"
    advice = "Join them to a neighbouring clip, take the rows out, or lower train.segment_size."
    return Check(summary, advice, frames < segment, detail=pl.format("{} frames", frames), badness=-frames)


@rule(name="too-short")
def under_seconds(seconds: pl.Expr, least: float, why: str) -> Check:
    """Some trainers have a least duration of their own."""
    return Check(f"Clips are under {least:.3g} s, {why}", _JOIN, seconds < least, detail=SECONDS, badness=-seconds)


@rule(name="too-long")
def over_buckets(length: pl.Expr, highest: int, frame_seconds: float) -> Check:
    """The clip is too long for the trainer. A sampler leaves out whatever is over its last boundary, which guards
    GPU memory. Stereo, float and 24-bit files count as longer than they are."""

    def advice(rows: pl.DataFrame) -> str:
        fits = (pl.col("seconds") <= highest * frame_seconds).fill_null(False)
        misjudged, longest = rows.select(fits.sum(), length.filter(~fits).max().alias("longest")).row(0)
        convert = (
            f"The sampler goes by file size, so it misjudges {words.count(misjudged, 'clip')} in another format,"
            f" which {FIX} converts. "
        )
        cut = f"{_CUT} If the GPU has memory to spare, `datacheck fix --rebucket --max-frames {longest}` lets them in."
        return (convert * bool(misjudged) + cut * bool(longest)).strip()

    summary = (
        f"Clips are too long for the last bucket, which ends at {highest} frames ({highest * frame_seconds:.1f} s)"
    )
    return Check(summary, advice, length > highest, detail=_counted_as(length), badness=length)


@rule(name="too-long")
def over_seconds(seconds: pl.Expr, most: float) -> Check:
    """Some trainers have a greatest duration of their own."""
    return Check(f"Clips are over the limit of {most:.3g} s", _CUT, seconds > most, detail=SECONDS, badness=seconds)


@rule()
def empty_first_bucket(low: int, high: int, frame_seconds: float) -> Check:
    """No clip falls into the sampler's first bucket. The sampler removes every other empty bucket, but keeps this
    one and divides by its size. The boundaries are written in the training script, so no config cures it alone."""
    span = f"{low * frame_seconds:.2f} to {high * frame_seconds:.2f} s"
    summary = f"No clip falls into the first bucket, which takes {low + 1} to {high} frames ({span})"
    advice = f"{_REBUCKET} finds boundaries that fit your clips, and the one-line edit that makes the trainer use them."
    return Check(summary, advice)


@rule()
def empty_bucket(spans: list[str]) -> Check:
    """A bucket has no clips, and the sampler copes with that."""
    summary = f"{words.count(len(spans), 'bucket')} without clips (frames {words.some(spans)})"
    return Check(summary, "Nothing needs doing.", bool(spans))


@rule()
def wasteful_buckets(waste: float, repeats: int, rows: int) -> Check:
    """Buckets are filled up to whole batches by repeating their clips. In a small set that weighs some clips far
    more than others, and spends time on repeats."""
    summary = f"{waste:.0%} of each epoch goes into padding and {words.count(repeats, 'repeat')} of the {rows:,} rows"
    return Check(summary, f"{_REBUCKET} finds boundaries that waste less.")


@rule()
def needs_patch(script: str, applies: bool) -> Check:
    """The boundaries come from `data.boundaries`, a key that the stock training script does not read."""
    summary = f"This prediction uses data.boundaries, which {script} reads only once it is patched"
    return Check(summary, f"Make the one-line edit that {_REBUCKET} gives, if you have not yet.", applies)


@rule()
def unpatched_script(script: str, applies: bool) -> Check:
    """The config has `data.boundaries`, but the training script in the checkout still has its own."""
    summary = f"The config has data.boundaries, but {script} still uses the boundaries written in it"
    return Check(summary, "Apply the patch, or let `datacheck fix --rebucket --apply` do so.", applies)


@rule()
def shifts_lengths(where: pl.Expr) -> Check:
    """The loader keeps a very short clip but records no length for it, so every row after it is sorted into a bucket
    by another row's length."""
    return Check(
        "Very short clips put the sampler's lengths out of step",
        f"Take them out, as {FIX} does.",
        where,
        detail=SECONDS,
    )


@rule()
def lost_to_shift(where: pl.Expr) -> Check:
    """A valid row is left without a usable length, because of a clip under `shifts-lengths`."""
    return Check("Valid rows get another row's length, or none", "Take out the very short clips.", where)


@rule()
def nothing_to_train(why: str, advice: str, where: pl.Expr | bool = True) -> Check:
    """No batch can be made: every row is left out, or there are fewer rows than one batch takes."""
    return Check(why, advice, where, whole=True, general=why.partition(" of ")[0])


@rule()
def lost_tail(where: pl.Expr, advice: str, edits: tuple[Edit, ...]) -> Check:
    """The last, incomplete batch is dropped and the order never changes, so the same rows miss every epoch."""
    return Check("The same rows fall into the dropped last batch of every epoch", advice, where, edits=edits)


@rule()
def never_learns(steps: int, least: int, edit: Edit | None) -> Check:
    """The trainer updates its weights only after several steps of one epoch, and an epoch has fewer."""
    summary = f"An epoch has {words.count(steps, 'step')}, but the weights are first updated at step {least} of each"
    advice = f"Lower the batch size to {edit.value} or less." if edit else "Use fewer GPUs, or add clips."
    return Check(summary, advice, steps < least, edits=(edit,) if edit else ())


@rule()
def fewer_rows_than_workers(rows: int, workers: int, edit: Edit | None) -> Check:
    """Preprocessing gives each worker two shares of the rows, and a share cannot be empty. Minutes of audio play no
    part. Without a setting there is a worker for each core of the machine that runs it."""
    summary = f"{words.count(rows, 'row')} cannot be shared among {workers} workers, which need two each"
    advice = f"Set --{edit.key[-1]} to {edit.value} or less." if edit else "Add clips."
    general = "There are fewer rows than twice the number of workers"
    return Check(summary, advice, 0 < rows < 2 * workers, edits=(edit,) if edit else (), general=general)


@rule()
def too_few_steps(steps: int, least: int, edit: Edit | None) -> Check:
    """The trainer refuses to start unless an epoch has a few steps."""
    summary = f"An epoch has {words.count(steps, 'step')}, and the trainer wants {least}"
    advice = f"Lower the batch size to {edit.value}, as the command from {FIX} does." if edit else "Add clips."
    return Check(summary, advice, steps < least, edits=(edit,) if edit else ())
