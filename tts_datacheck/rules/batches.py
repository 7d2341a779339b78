"""Lengths, buckets and batches."""

from collections.abc import Sequence

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import SECONDS

_JOIN = "Join them to a neighbouring clip, or take the rows out."
_CUT = "Cut them into shorter clips."
# Templates for `under_seconds` that several trainers use.
NO_SPECTROGRAM = "Clips are under {seconds:.3g} s, too little for a spectrogram"
NO_BUCKET = "Clips are under {seconds:.3g} s, too short for the sampler's first bucket"
_UNDER_THE_LEAST = "Clips are under {seconds:.3g} s, the least that the trainer takes"


def _counted_as(length: pl.Expr) -> pl.Expr:
    return pl.concat_str(SECONDS, pl.format("counted as {} frames", length), separator=", ", ignore_nulls=True)


def _convert(misjudged: int) -> str:
    template = (
        "The sampler goes by file size, so it misjudges {clips} in another format, which `datacheck fix` converts."
    )
    return Message(template, clips=words.count(misjudged, "clip")) if misjudged else ""


@rule(title="clips too short", name="too-short")
def under_buckets(length: pl.Expr, lowest: int, frame_seconds: float) -> Check:
    """The clip is too short for the trainer. A sampler leaves out whatever is not over its first boundary, and
    takes the length from the file's size, so a compressed or low-rate file counts as shorter than it is."""

    def advice(rows: pl.DataFrame) -> str:
        misjudged = rows.select((pl.col("seconds") > (lowest + 1) * frame_seconds).sum()).item()
        return sentences(_convert(misjudged), _JOIN if misjudged < rows.height else "")

    summary = Message(
        "Clips are too short for the first bucket, which starts above {frames} frames ({seconds:.2f} s)",
        frames=lowest,
        seconds=lowest * frame_seconds,
    )
    return Check(summary, advice, length <= lowest, detail=_counted_as(length), badness=-length)


@rule(name="too-short")
def under_segment(frames: pl.Expr, segment: int, frame_seconds: float) -> Check:
    """Each step also cuts a segment of fixed length out of every clip, which a shorter clip cannot supply."""
    summary = Message(
        "Clips are shorter than one training segment of {frames} frames ({seconds:.2f} s)",
        frames=segment,
        seconds=segment * frame_seconds,
    )
    advice = "Join them to a neighbouring clip, take the rows out, or lower train.segment_size."
    return Check(summary, advice, frames < segment, detail=pl.format("{} frames", frames), badness=-frames)


@rule(name="too-short")
def under_seconds(seconds: pl.Expr, least: float, template: str = _UNDER_THE_LEAST) -> Check:
    """Some trainers have a least duration of their own."""
    return Check(Message(template, seconds=least), _JOIN, seconds < least, detail=SECONDS, badness=-seconds)


@rule(title="clips too long", name="too-long")
def over_buckets(length: pl.Expr, highest: int, frame_seconds: float) -> Check:
    """The clip is too long for the trainer. A sampler leaves out whatever is over its last boundary, which guards
    GPU memory. Stereo, float and 24-bit files count as longer than they are."""

    def advice(rows: pl.DataFrame) -> str:
        fits = (pl.col("seconds") <= highest * frame_seconds).fill_null(False)
        misjudged, longest = rows.select(fits.sum(), length.filter(~fits).max().alias("longest")).row(0)
        admit = Message(
            "If the GPU has memory to spare, `datacheck fix --rebucket --max-frames {longest}` lets them in.",
            longest=longest,
        )
        return sentences(_convert(misjudged), *((_CUT, admit) if longest else ()))

    summary = Message(
        "Clips are too long for the last bucket, which ends at {frames} frames ({seconds:.1f} s)",
        frames=highest,
        seconds=highest * frame_seconds,
    )
    return Check(summary, advice, length > highest, detail=_counted_as(length), badness=length)


@rule(name="too-long")
def over_seconds(seconds: pl.Expr, most: float) -> Check:
    """Some trainers have a greatest duration of their own."""
    summary = Message("Clips are over the limit of {seconds:.3g} s", seconds=most)
    return Check(summary, _CUT, seconds > most, detail=SECONDS, badness=seconds)


@rule(title="no short clip for the first bucket")
def empty_first_bucket(low: int, high: int, frame_seconds: float) -> Check:
    """No clip falls into the sampler's first bucket. The sampler removes every other empty bucket, but keeps this
    one and divides by its size. The boundaries are written in the training script, so no config cures it alone."""
    span = Message("{low:.2f} to {high:.2f} s", low=low * frame_seconds, high=high * frame_seconds)
    summary = Message(
        "No clip falls into the first bucket, which takes {low} to {high} frames ({span})",
        low=low + 1,
        high=high,
        span=span,
    )
    advice = (
        "`datacheck fix --rebucket` finds boundaries that fit your clips, and the one-line edit that makes the"
        " trainer use them."
    )
    return Check(summary, advice)


@rule(title="empty buckets")
def empty_bucket(spans: Sequence[str]) -> Check:
    """A bucket has no clips, and the sampler copes with that."""
    summary = Message(
        "{buckets} without clips (frames {spans})", buckets=words.count(len(spans), "bucket"), spans=words.some(spans)
    )
    return Check(summary, "Nothing needs doing.", bool(spans))


@rule()
def wasteful_buckets(waste: float, repeats: int, rows: int) -> Check:
    """Buckets are filled up to whole batches by repeating their clips. In a small set that weighs some clips far
    more than others, and spends time on repeats."""
    summary = Message(
        "{waste:.0%} of each epoch goes into padding and {repeats} of the {rows:,} rows",
        repeats=words.count(repeats, "repeat"),
        waste=waste,
        rows=rows,
    )
    return Check(summary, "`datacheck fix --rebucket` finds boundaries that waste less.")


@rule(title="a script that needs an edit")
def needs_patch(script: str, applies: bool) -> Check:
    """The boundaries come from `data.boundaries`, a key that the stock training script does not read."""
    summary = Message(
        "This prediction uses data.boundaries, which {script} reads only once it is patched", script=script
    )
    return Check(summary, "Make the one-line edit that `datacheck fix --rebucket` gives, if you have not yet.", applies)


@rule(title="a script that lacks its edit")
def unpatched_script(script: str, applies: bool) -> Check:
    """The config has `data.boundaries`, but the training script in the checkout still has its own."""
    summary = Message(
        "The config has data.boundaries, but {script} still uses the boundaries written in it", script=script
    )
    return Check(summary, "Apply the patch, or let `datacheck fix --rebucket --apply` do so.", applies)


@rule(title="a clip that shifts all lengths")
def shifts_lengths(where: pl.Expr) -> Check:
    """The loader keeps a very short clip but records no length for it, so every row after it is sorted into a bucket
    by another row's length."""
    return Check(
        "Very short clips put the sampler's lengths out of step",
        "Take them out, as `datacheck fix` does.",
        where,
        detail=SECONDS,
    )


@rule(title="rows lost to shifted lengths")
def lost_to_shift(where: pl.Expr) -> Check:
    """A valid row is left without a usable length, because of a clip under `shifts-lengths`."""
    return Check("Valid rows get another row's length, or none", "Take out the very short clips.", where)


@rule(title="too few rows to train on")
def nothing_to_train(why: str, advice: str, where: pl.Expr | bool = True, general: str = "") -> Check:
    """No batch can be made: every row is left out, or there are fewer rows than one batch takes."""
    return Check(why, advice, where, whole=True, general=general or why)


def no_row_left(why: str, advice: str = "Cure what leaves the rows out.") -> Check:
    return nothing_to_train(why, advice, ~USED.any())


@rule(title="a last batch that never trains")
def lost_tail(where: pl.Expr, advice: str, edits: tuple[Edit, ...]) -> Check:
    """The last, incomplete batch is dropped and the order never changes, so the same rows miss every epoch."""
    return Check("The same rows fall into the dropped last batch of every epoch", advice, where, edits=edits)


@rule()
def lost_shard(where: pl.Expr) -> Check:
    """Preprocessing packs the rows into shards, and writes none for a group in which one row is at fault."""
    return Check("Valid rows share a shard with a row that is at fault", "Correct that row, or take it out.", where)


@rule(title="too few steps to learn")
def never_learns(steps: int, least: int, edit: Edit | None) -> Check:
    """The trainer updates its weights only after several steps of one epoch, and an epoch has fewer."""
    epoch = words.count(steps, "step")
    summary = Message(
        "An epoch has {steps}, but the weights are first updated at step {least} of each", steps=epoch, least=least
    )
    advice = "Use fewer GPUs, or add clips."
    if edit:
        advice = Message("Lower the batch size to {size} or less.", size=edit.value)
    return Check(summary, advice, steps < least, edits=(edit,) if edit else ())


@rule()
def fewer_rows_than_workers(rows: int, workers: int, edit: Edit | None) -> Check:
    """Preprocessing gives each worker two shares of the rows, and a share cannot be empty. Minutes of audio play no
    part. Without a setting there is a worker for each core of the machine that runs it."""
    summary = Message(
        "{rows} cannot be shared among {workers} workers, which need two each",
        rows=words.count(rows, "row"),
        workers=workers,
    )
    advice = (
        Message("Set --{flag} to {workers} or less.", flag=edit.key[-1], workers=edit.value) if edit else "Add clips."
    )
    return Check(summary, advice, 0 < rows < 2 * workers, edits=(edit,) if edit else ())


@rule()
def too_few_steps(steps: int, least: int, edit: Edit | None) -> Check:
    """The trainer refuses to start unless an epoch has a few steps."""
    summary = Message(
        "An epoch has {steps}, and the trainer wants {least}", steps=words.count(steps, "step"), least=least
    )
    advice = "Add clips."
    if edit:
        advice = Message("Lower the batch size to {size}, as the command from `datacheck fix` does.", size=edit.value)
    return Check(summary, advice, steps < least, edits=(edit,) if edit else ())
