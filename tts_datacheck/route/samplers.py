"""What the samplers do with the rows that reach them."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import exp, lgamma

import polars as pl

from tts_datacheck.core.columns import USED
from tts_datacheck.core.results import Batching, Bucket
from tts_datacheck.route.walk import Step, Walk

LENGTH = pl.col("sampler_length")


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def python_order(count: int, seed: int = 1234) -> list[int]:
    """Which item ends up at each place after `random.shuffle`."""
    order = list(range(count))
    random.Random(seed).shuffle(order)
    return order


def torch_permutations(seed: int) -> Callable[[int], list[int]]:
    """`torch.randperm` on a seeded CPU generator: Fisher-Yates on a Mersenne Twister, seeded the classic way."""
    state = [seed & 0xFFFFFFFF]
    for index in range(1, 624):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + index) & 0xFFFFFFFF)
    twister = random.Random()
    twister.setstate((3, (*state, 624), None))

    def permutation(count: int) -> list[int]:
        order = list(range(count))
        for place in range(count - 1):
            other = place + twister.getrandbits(32) % (count - place)
            order[place], order[other] = order[other], order[place]
        return order

    return permutation


@dataclass(frozen=True)
class Buckets:
    """The bucket sampler that most of the trainers share. A bucket is (low, high]."""

    boundaries: tuple[int, ...]
    batch_size: int
    gpus: int
    empty: str  # a read.checkout.EmptyBuckets
    fewest_steps: int = 0  # in an epoch, without which the trainer does not start

    def __call__(self, state: Walk) -> None:
        """A row without a length, whose file is missing, gets no bucket but goes on to show its other faults."""
        state.stop(~self.holds(LENGTH), "unbucketed")
        index = pl.lit(pl.Series(self.boundaries)).search_sorted(LENGTH.fill_null(0), side="left").cast(pl.Int32) - 1
        state.rows = state.rows.with_columns(bucket=pl.when(USED & LENGTH.is_not_null()).then(index))
        state.batching = self.epoch(length_counts(state.rows, state.copies))

    def holds(self, length: pl.Expr) -> pl.Expr:
        return length.is_between(self.boundaries[0], self.boundaries[-1], closed="right")

    def epoch(self, counts: Sequence[tuple[int, int]]) -> Batching:
        """`counts` holds each length, rising, with its number of rows."""
        groups = [[item for item in counts if low < item[0] <= high] for low, high in pairwise(self.boundaries)]
        stays = [bool(group) or (index == 0 and self.empty != "pruned") for index, group in enumerate(groups)]
        # An empty bucket is removed along with its upper boundary.
        boundaries = (
            self.boundaries[0],
            *(high for high, kept in zip(self.boundaries[1:], stays, strict=True) if kept),
        )
        groups = [group for group, kept in zip(groups, stays, strict=True) if kept]
        buckets = tuple(self._bucket(*edges, group) for edges, group in zip(pairwise(boundaries), groups, strict=True))
        padded = sum(
            (bucket.rows + bucket.repeats) * expected_longest(group, self.batch_size)
            for bucket, group in zip(buckets, groups, strict=True)
        )
        real = sum(length * count for group in groups for length, count in group)
        return Batching(
            steps=sum(bucket.steps for bucket in buckets),
            buckets=buckets,
            boundaries=boundaries,
            waste=1 - real / padded if padded else None,
            starts=self.empty != "first-crashes" or buckets[0].rows > 0,
        )

    def _bucket(self, low: int, high: int, group: Sequence[tuple[int, int]]) -> Bucket:
        rows, per_step = sum(count for _, count in group), self.batch_size * self.gpus
        steps = ceil_div(rows, per_step)
        return Bucket(low, high, rows, steps * per_step - rows, steps)

    def first_step(self, rows: pl.DataFrame, epoch: int, loader_shuffles: bool = True) -> list[int]:
        """The ids of the rows in the very first step, on all GPUs. The number of the epoch seeds the shuffle."""
        permutation, per_step = torch_permutations(epoch), self.batch_size * self.gpus
        order = python_order(rows.height) if loader_shuffles else range(rows.height)
        shuffled = rows.select("row", "bucket")[order].drop_nulls()
        steps = []
        for _, bucket in sorted(shuffled.partition_by("bucket", as_dict=True).items()):
            ids = bucket["row"].gather(permutation(bucket.height)).to_list()
            steps += [(ids, start) for start in range(0, len(ids), per_step)]
        if not steps:
            return []
        ids, start = steps[permutation(len(steps))[0]]
        return [ids[(start + offset) % len(ids)] for offset in range(min(per_step, len(ids)))]


def length_counts(rows: pl.DataFrame, copies: int = 1) -> list[tuple[int, int]]:
    """Each length among the rows in use, rising, with its number of rows."""
    counts = rows.select(LENGTH.filter(USED).drop_nulls()).group_by("sampler_length").len().sort("sampler_length")
    return [(length, count * copies) for length, count in counts.rows()]


def outgrows_batch(size: pl.Expr, padded_to: pl.Expr, batch_size: int) -> pl.Expr:
    """Whether a row's `size` can exceed the largest `padded_to` in its batch, which padding then cannot hide."""
    smallest_batch = padded_to.filter(USED).bottom_k(batch_size).max().over("bucket")
    return size > pl.max_horizontal(padded_to, smallest_batch)


def fills_batch(picked: pl.Expr, batch_size: int) -> pl.Expr:
    """Whether picked rows are likely to have a batch to themselves within a thousand epochs."""
    count, rows = (picked & USED).sum().over("bucket"), USED.sum().over("bucket")
    likely = (count / rows).pow(batch_size) * 1000 * rows >= batch_size
    return picked & (count >= pl.min_horizontal(rows, batch_size)) & likely


def expected_longest(counts: Sequence[tuple[int, int]], batch_size: int) -> float:
    """The mean length of the longest row in a random batch, to which the others are padded."""
    total = sum(count for _, count in counts)
    draws = min(batch_size, total)

    def log_ways(pool: int) -> float:
        return lgamma(pool + 1) - lgamma(pool - draws + 1)

    expected, shorter = float(counts[-1][0]) if counts else 0.0, 0
    for (length, count), (following, _) in pairwise(counts):
        shorter += count
        if shorter >= draws:
            expected -= (following - length) * exp(log_ways(shorter) - log_ways(total))
    return expected


def plain_batches(batch_size: int, gpus: int = 1, drop_last: bool = False) -> Step:
    """A loader without buckets, whose rows are shared evenly among `gpus`."""

    def step(state: Walk) -> None:
        each = ceil_div(state.rows.select(USED.sum()).item() * state.copies, gpus)
        steps = each // batch_size if drop_last else ceil_div(each, batch_size)
        state.batching = Batching(steps, starts=steps > 0)

    return step


def frame_batches(lengths: Iterable[float], budget: float, most_rows: int = 0, padded: bool = True) -> list[int]:
    """The number of each row's batch. Rows join in their order while the batch's frames stay within the budget.

    If `padded`, each counts as long as the batch's longest. A row that is over the budget has a batch to itself.
    """
    numbers: list[int] = []
    number, count, total, longest = 0, 0, 0.0, 0.0
    for length in lengths:
        frames = max(longest, length) * (count + 1) if padded else total + length
        if count and (frames > budget or count == most_rows):
            number, count, total, longest = number + 1, 0, 0, 0
        count, total, longest = count + 1, total + length, max(longest, length)
        numbers.append(number)
    return numbers


def count_frame_batches(lengths: Iterable[float], budget: float, most_rows: int = 0) -> int:
    return len(set(frame_batches(lengths, budget, most_rows)))


def rows_in_whole_batches(count: int, batch_size: int, gpus: int) -> list[int]:
    """The places that torch's DistributedSampler draws in epoch 0, when each GPU drops its last, short batch."""
    each = ceil_div(count, gpus)
    order = torch_permutations(0)(count)
    return [order[place % count] for place in range(each // batch_size * batch_size * gpus)]


def marks_longest_in_batch(length: pl.Expr, batch_size: int) -> Step:
    """For a loader that shuffles once, and so has the same batches in every epoch."""

    def step(state: Walk) -> None:
        place = pl.Series(python_order(state.rows.height), dtype=pl.Int64).arg_sort()
        rows = state.rows.with_columns(batch=place // batch_size)
        state.rows = rows.with_columns(longest_in_batch=length.max().over("batch")).drop("batch")

    return step


def only_first_batch(batch_size: int) -> Step:
    """Validation that loads one batch of the shuffled list, and never the rest."""

    def step(state: Walk) -> None:
        shuffled = state.rows.select("row", "fate")[python_order(state.rows.height)]
        state.stop(~pl.col("row").is_in(shuffled.filter(USED)["row"].head(batch_size).implode()), "unused")

    return step


def borrow_lengths(left_out: pl.Expr) -> Step:
    """A loader that keeps some rows but records no length for them, so that later rows get a neighbour's."""

    def step(state: Walk) -> None:
        state.rows = state.rows.with_columns(own_length=LENGTH, shifts=pl.lit(False))
        if not state.rows.select((USED & left_out).any()).item():
            return
        kept = state.rows[python_order(state.rows.height)].filter(USED).with_columns(short=left_out.fill_null(False))
        lengths = kept.filter(~pl.col("short"))["sampler_length"]
        borrowed = kept.select(
            "row",
            sampler_length=lengths.extend_constant(None, kept.height - len(lengths)),
            shifts=pl.col("short") & (~pl.col("short")).cum_sum(reverse=True).gt(0),
        )
        state.rows = state.rows.update(borrowed, on="row", include_nulls=True).sort("row")

    return step
