"""Which items a loader's sampler puts into which batches."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Iterator

_EPOCHS = 20
_MOST_PASSES = 200  # over the items, after which a sampler counts as endless


@dataclass(frozen=True)
class Sampling:
    batches: list[list[Any]]  # between them, every item that some GPU gets in some epoch
    steps: int | None  # of the first GPU in the first epoch
    unreached: list[int]
    gpus: int = 1


def sample(loader: Any, size: int) -> Sampling:
    """A shuffled tail or a weighted draw leaves other items out in each epoch, and those are not lost."""
    samplers = [loader.batch_sampler, getattr(loader.batch_sampler, "sampler", None), loader.sampler]
    sharing = next((sampler for sampler in samplers if hasattr(sampler, "rank")), None)
    gpus = getattr(sharing, "num_replicas", None) or getattr(sharing, "world_size", 1)
    most = _MOST_PASSES * (size + 1)
    batches: list[list[Any]] = []
    waiting, steps, last_gain = set(range(size)), 0, 0
    for epoch, rank in itertools.product(range(_EPOCHS), range(gpus)):
        _prepare(samplers, sharing, epoch, rank)
        drawn = list(itertools.islice(_batches(loader), most))
        if not epoch and not rank:
            steps = len(drawn)
            if not all(type(key) is int for batch in drawn for key in batch):  # keys of the dataset's own making
                return Sampling(drawn, steps, [], gpus)
        for batch in drawn:
            if not waiting.isdisjoint(batch):
                batches.append(batch)
                waiting.difference_update(batch)
                last_gain = epoch
        if not waiting or steps == most:
            break
    _prepare(samplers, sharing, 0, 0)
    if last_gain >= _EPOCHS // 2:  # a matter of chance
        batches, waiting = batches + [[index] for index in sorted(waiting)], set()
    return Sampling(batches, None if steps == most else steps, sorted(waiting), gpus)


def _prepare(samplers: list[Any], sharing: Any, epoch: int, rank: int) -> None:
    if sharing is not None and sharing.rank != rank:
        sharing.rank = rank
    for sampler in samplers:
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)


def _batches(loader: Any) -> Iterator[list[Any]]:
    for batch in ([key] for key in loader.sampler) if loader.batch_sampler is None else loader.batch_sampler:
        yield [int(key) if hasattr(key, "__index__") else key for key in batch]
