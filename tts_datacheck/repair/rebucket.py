"""The boundaries that waste the fewest frames, by dynamic programming."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_MOST_CANDIDATES = 2000


def best_boundaries(
    counts: Sequence[tuple[int, int]], stock: Sequence[int], lowest: int, batch_size: int, gpus: int
) -> tuple[int, ...]:
    """No bucket is empty, and there are no more than `stock` has. `counts` has each length, rising, with its rows.

    A bucket costs its rows, filled up to whole steps, times the expected longest row of a batch.
    """
    lengths, rows = (np.array(column, np.int64) for column in zip(*counts, strict=True))
    ends = _candidate_ends(lengths, stock)
    costs = _costs(lengths, rows, ends, batch_size, batch_size * gpus)
    # best[j]: the least cost of everything up to ends[j], with the buckets allowed so far.
    best, choices = costs[0], []
    for _ in range(min(len(stock) - 2, len(ends) - 1)):
        totals = best[:-1, None] + costs[1:]
        gains = totals.min(axis=0) < best * (1 - 1e-12)
        choices.append(np.where(gains, totals.argmin(axis=0), -1))
        best = np.where(gains, totals.min(axis=0), best)
    path = [len(ends) - 1]
    for choice in reversed(choices):
        if choice[path[-1]] >= 0:
            path.append(int(choice[path[-1]]))
    return (lowest, *(int(lengths[ends[index] - 1]) for index in reversed(path)))


def _candidate_ends(lengths: NDArray[np.int64], stock: Sequence[int]) -> NDArray[np.int64]:
    """How many distinct lengths lie under each possible boundary. The stock ones are always among them."""
    spread = np.linspace(1, len(lengths), min(len(lengths), _MOST_CANDIDATES)).round().astype(np.int64)
    ends = np.unique(np.r_[spread, np.searchsorted(lengths, stock, "right")])
    return ends[ends > 0]


def _costs(
    lengths: NDArray[np.int64], rows: NDArray[np.int64], ends: NDArray[np.int64], batch_size: int, per_step: int
) -> Floats:
    """costs[i, j]: one bucket from the end before i up to ends[j]. It is infinite where that would be empty."""
    below = np.r_[0, np.cumsum(rows)]
    log_factorial = np.r_[0, np.cumsum(np.log(np.arange(1, below[-1] + 1)))]
    log_gaps = np.log(np.diff(lengths))
    costs = np.full((len(ends), len(ends)), np.inf)
    for index, start in enumerate(np.r_[0, ends[:-1]]):
        sizes = below[start + 1 :] - below[start]
        # The ways to draw a batch from the rows up to each length. Logarithms, as they soon pass 1e308.
        ways = np.where(
            sizes >= batch_size, log_factorial[sizes] - log_factorial[np.maximum(sizes - batch_size, 0)], -np.inf
        )
        saved = np.r_[-np.inf, np.logaddexp.accumulate(ways[:-1] + log_gaps[start:])]
        longest = lengths[start:] - np.exp(saved - np.maximum(ways, 0))
        costs[index, index:] = (-(-sizes // per_step) * per_step * longest)[ends[index:] - start - 1]
    return costs
