from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts_datacheck.repair.rebucket import best_boundaries
from tts_datacheck.route.samplers import Buckets, expected_longest, torch_permutations
from tts_datacheck.route.walk import walk
from tts_datacheck.trainers.shared.buckets import VITS_BOUNDARIES

BATCH, GPUS = st.integers(1, 6), st.integers(1, 3)


def counted(lengths):
    return sorted(Counter(lengths).items())


def waste(lengths, boundaries, batch, gpus):
    return Buckets(tuple(boundaries), batch, gpus, "pruned").epoch(counted(lengths)).waste


@given(
    st.lists(st.integers(0, 60), max_size=40),
    st.sets(st.integers(0, 50), min_size=2, max_size=6).map(sorted),
    BATCH,
    GPUS,
    st.booleans(),
)
def test_buckets_and_steps_equal_a_plain_sampler(lengths, boundaries, batch, gpus, prunes_first):
    edges = list(boundaries)
    buckets = [
        [length for length in lengths if edges[index] < length <= edges[index + 1]] for index in range(len(edges) - 1)
    ]
    for index in reversed(range(0 if prunes_first else 1, len(buckets))):
        if not buckets[index]:
            del buckets[index], edges[index + 1]
    sampler = Buckets(tuple(boundaries), batch, gpus, "pruned" if prunes_first else "first-crashes")
    state = walk("train", None, pl.DataFrame({"sampler_length": lengths}, {"sampler_length": pl.Int64}), [sampler])
    assert [bucket.rows for bucket in state.batching.buckets] == list(map(len, buckets))
    assert list(state.batching.boundaries) == edges
    assert state.batching.steps == sum(len(range(0, len(bucket), batch * gpus)) for bucket in buckets)
    assert state.batching.starts == (prunes_first or bool(buckets[0]))
    assert (state.rows["fate"] == "used").sum() == sum(map(len, buckets))


@given(st.lists(st.integers(1, 20), min_size=1, max_size=8), BATCH)
def test_the_expected_longest_row_is_the_mean_over_every_batch(lengths, batch):
    assert expected_longest(counted(lengths), batch) == pytest.approx(
        np.mean([max(drawn) for drawn in combinations(lengths, min(batch, len(lengths)))])
    )


@given(st.lists(st.integers(33, 60), min_size=1, max_size=12), st.integers(1, 4), BATCH, GPUS)
def test_rebucket_equals_brute_force(lengths, most, batch, gpus):
    best = best_boundaries(counted(lengths), range(32, 33 + most), 32, batch, gpus)
    *inner, top = sorted(set(lengths))
    every = [(32, *edges, top) for size in range(most) for edges in combinations(inner, size)]
    assert best in every
    assert waste(lengths, best, batch, gpus) == pytest.approx(
        min(waste(lengths, edges, batch, gpus) for edges in every), abs=1e-9
    )


@pytest.mark.parametrize(("rows", "batch", "gpus"), [(200, 16, 2), (12_500, 64, 4), (300_000, 64, 8)])
def test_rebucket_beats_the_default_and_quantiles(rows, batch, gpus):
    lengths = (95 + 775 * np.random.default_rng(0).beta(2.2, 1.4, rows)).astype(int).tolist()
    quantiles = (32, *np.quantile(lengths, np.arange(1, 9) / 8).astype(int).tolist())
    ours = waste(lengths, best_boundaries(counted(lengths), VITS_BOUNDARIES, 32, batch, gpus), batch, gpus)
    assert ours < min(waste(lengths, VITS_BOUNDARIES, batch, gpus), waste(lengths, quantiles, batch, gpus))


def test_the_shuffle_is_torchs():
    """Recorded from torch.randperm(10) with the seeds 0 and 1."""
    assert [torch_permutations(seed)(10) for seed in (0, 1)] == [
        [4, 1, 7, 5, 3, 9, 0, 8, 6, 2],
        [5, 6, 1, 2, 0, 8, 9, 3, 7, 4],
    ]
