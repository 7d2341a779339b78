"""Walks one loader: its sampler, each item, and its collate function."""

from __future__ import annotations

import collections
import contextlib
import io
import itertools
import pickle
import sys
import warnings
from types import SimpleNamespace
from typing import Any, Callable, Iterator

from .channel import Channel, TrialJob, is_installed, output_size
from .files import FileHooks
from .items import find_flaw, find_twins, has_nan, item_keys
from .sampling import Sampling, sample
from .timeout import Attempt, Timeout

_MOST_HANGS = 3
_MOST_PEERS = 5
_RETRIES = 4
_FEW_FAILURES = 20
_MOST_FILES = 20  # named for one item
_KEPT_FILES = 200  # of those that items write, such as spectrograms, which would otherwise fill the disk
_LONGEST_STREAM = 20_000  # items of a dataset that has no length
_FIRST_TIME = 2  # the first call may import and compile
_END = object()


class Walker:
    def __init__(self, job: TrialJob, channel: Channel, files: FileHooks) -> None:
        self.job, self.channel, self.files = job, channel, files
        self.attempt = Timeout(job.patience).attempt
        self.read: list[str] = []
        self.written: list[str] = []
        self._kept: collections.deque[str] = collections.deque()

    def walk(self, loader: Any, code: str) -> None:
        listeners = self.files.on_read, self.files.on_write
        self.files.on_read, self.files.on_write = self.read.append, self.written.append
        is_stream = isinstance(loader.dataset, sys.modules["torch.utils.data"].IterableDataset)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.channel.send("loader", code=code)
            (_StreamWalk if is_stream else _IndexedWalk)(self, loader).run()
            self.channel.send("walked")
        self.files.on_read, self.files.on_write = listeners

    def tidy(self) -> None:
        self._kept.extend(self.written)
        del self.read[:], self.written[:]
        while len(self._kept) > _KEPT_FILES:
            with contextlib.suppress(OSError):  # it is still open, on Windows
                self.files.overlay.forget(self._kept.popleft())


class _Sink(io.RawIOBase):
    def write(self, data: Any) -> int:
        return memoryview(data).nbytes


class _Walk:
    def __init__(self, walker: Walker, loader: Any) -> None:
        self.walker, self.loader, self.dataset = walker, loader, loader.dataset
        self.attempt, self.send = walker.attempt, walker.channel.send
        self.loaded = self.hangs = 0

    def start_worker(self) -> None:
        """As far as one process can: what Windows and macOS would pickle, and the worker's own preparation."""
        if not self.loader.num_workers:
            return
        parts = (self.dataset, self.loader.collate_fn, self.loader.worker_init_fn)
        error = self.attempt(pickle.dump, parts, _Sink()).error
        if error and ("<lambda>" in error["message"] or "<locals>" in error["message"]):
            self.send("fault", stage="pickle", error=error)
        if self.loader.worker_init_fn:
            workers: Any = sys.modules["torch.utils.data._utils.worker"]
            workers._worker_info = SimpleNamespace(id=0, num_workers=1, seed=0, dataset=self.dataset)
            self.attempt(self.loader.worker_init_fn, 0)
            workers._worker_info = None

    def load(self, index: int, fetch: Callable[[], Any]) -> Attempt:
        self.walker.tidy()
        self.send("loading", index=index)
        before = output_size()
        outcome = self.attempt(fetch, times=1 if self.loaded else _FIRST_TIME)
        self.loaded, self.hangs = self.loaded + 1, self.hangs + outcome.hung
        if outcome.value is not _END:
            hang = "hung" if outcome.hung else None
            read = [path for path in dict.fromkeys(self.walker.read) if not is_installed(path)]
            self.send(
                "item",
                index=index,
                read=read[:_MOST_FILES],
                overwritten=[path for path in self.walker.written if path in read],
                output=[before, output_size()],
                error=outcome.error,
                flaw=hang if outcome.failed else self.flaw(outcome.value, fetch),
                is_by_chance=outcome.error is not None and self.loads_again(fetch),
            )
        return outcome

    def loads_again(self, fetch: Callable[[], Any]) -> bool:
        return False

    def flaw(self, item: Any, fetch: Callable[[], Any]) -> str | None:
        return self.attempt(find_flaw, item).value  # type: ignore[no-any-return]

    def collate(self, items: list[Any]) -> Attempt:
        """Each time with copies of the containers, since some collate functions change them."""
        copies = [item.copy() if isinstance(item, (dict, list)) else item for item in items]
        return self.attempt(self.loader.collate_fn, copies if self.loader.batch_sampler is not None else copies[0])


class _StreamWalk(_Walk):
    """An IterableDataset has no sampler, and cannot go on after an exception."""

    def run(self) -> None:
        size = self.attempt(len, self.dataset).value
        most = min(self.walker.job.limit or sys.maxsize, _LONGEST_STREAM if size is None else size + 1)
        self.send("planned", size=size, distinct=size or 0, planned=most)
        self.start_worker()
        stream, width, batch = _lazily(self.dataset), self.loader.batch_size or 1, []
        for index in range(most):
            outcome = self.load(index, lambda: next(stream, _END))
            if outcome.failed:
                return
            batch += [] if outcome.value is _END else [outcome.value]
            if len(batch) == width or (batch and outcome.value is _END and not self.loader.drop_last):
                collated, batch = self.collate(batch), []
                if collated.failed:
                    self.send("fault", stage="collate", error=collated.error)
            if outcome.value is _END:
                steps = index // width if self.loader.drop_last else -(-index // width)
                self.send("planned", size=index, distinct=index, planned=index, steps=steps)
                return


def _lazily(dataset: Any) -> Iterator[Any]:
    yield from dataset


def _number_items(batches: list[list[Any]], first_of: dict[int, int], size: int) -> Iterator[list[tuple[int, Any]]]:
    """Each item's number with its key; they differ for keys that are no numbers. Batches of repeats are left out."""
    others = itertools.count(size)
    known: set[int] = set()
    for batch in batches:
        numbered = [(first_of.get(key, key),) * 2 if type(key) is int else (next(others), key) for key in batch]
        if not known.issuperset(indices := {index for index, _ in numbered}):
            known |= indices
            yield numbered


class _IndexedWalk(_Walk):
    def run(self) -> None:
        measured = self.attempt(len, self.dataset)
        if measured.failed:
            self.send("fault", stage="sampler", error=measured.error)
            return
        batches = self._plan(measured.value)
        self.start_worker()
        self._passed_on = False
        self._reported: set[int] = set()
        self._peers: list[Any] = []  # items of batches that went well
        with self._watching_for_stand_ins():
            failures = [(batch, error) for batch in batches for error in self._walk_batch(batch)]
            for batch, error in failures:
                self._blame(batch, error)

    def _plan(self, size: int) -> list[list[tuple[int, Any]]]:
        """The batches to load."""
        sampled = self.attempt(sample, self.loader, size, times=_FIRST_TIME)
        if sampled.failed:
            self.send("fault", stage="sampler", error=sampled.error)
        sampling = sampled.value or Sampling([[index] for index in range(size)], None, [])
        held, spare = self.attempt(item_keys, self.dataset, times=_FIRST_TIME).value or ([], [])
        batches = list(_number_items(sampling.batches, self.attempt(find_twins, self.dataset, held).value or {}, size))
        total, limit = len({index for batch in batches for index, _ in batch}), self.walker.job.limit
        if limit and limit < total:  # spread out, as a list or a sampler is often sorted by length
            count = -(-len(batches) * limit // total)
            batches = [batches[number * len(batches) // count] for number in range(count)]
        self.send(
            "planned",
            size=size,
            distinct=total,
            planned=len({index for batch in batches for index, _ in batch}),
            steps=sampling.steps,
            gpus=sampling.gpus,
            unreached=sampling.unreached,
            held=held,
            spare=spare,
        )
        return batches

    def _walk_batch(self, batch: list[tuple[int, Any]]) -> Iterator[dict[str, Any] | None]:
        """Yields the error, if the batch fails to collate."""
        items = self._items(batch)
        if not items:
            return
        outcome = self.collate([items[index] for index, _ in batch if index in items])
        if outcome.failed:
            self.hangs += outcome.hung
            yield outcome.error
            return
        if len(self._peers) < _MOST_PEERS:
            self._peers += [item for item in items.values() if item is not None][:2]
        if has_nan(outcome.value):
            for index, item in items.items():
                if not has_nan(item) and has_nan(self.collate([item]).value):
                    self.send("fault", stage="batch values", items=[index])

    def _items(self, batch: list[tuple[int, Any]]) -> dict[int, Any]:
        items = {}
        for index, key in dict(batch).items():
            if self.hangs < _MOST_HANGS and index not in self._reported:
                outcome = self.load(index, lambda key=key: self.dataset[key])  # type: ignore[misc]
                if outcome.failed:
                    self._reported.add(index)
                else:
                    items[index] = outcome.value
        return items

    def loads_again(self, fetch: Callable[[], Any]) -> bool:
        """An item may have failed on a row that it drew at random. Where most fail, that is not worth the time."""
        is_usual = len(self._reported) > max(_FEW_FAILURES, self.loaded // 2)
        for _ in range(0 if is_usual else _RETRIES):
            outcome = self.attempt(fetch)
            if outcome.error is None:
                return not outcome.hung
        return False

    def flaw(self, item: Any, fetch: Callable[[], Any]) -> str | None:
        if self._passed_on:
            return "replaced"
        found = super().flaw(item, fetch)
        for _ in range(3):  # a random crop may have met a pause
            if found == "silent":
                again = self.attempt(fetch)
                found = found if again.failed else super().flaw(again.value, fetch)
        return found

    def _blame(self, batch: list[tuple[int, Any]], error: dict[str, Any] | None) -> None:
        """An item is at fault if it fails beside most others, so even one of a pair can be told from its partner."""
        items = self._items(batch) if error else {}
        culprits = []
        for index, item in items.items():
            peers = [*self._peers, *(other for number, other in items.items() if number != index)][:_MOST_PEERS]
            failures = sum(self.collate([item, peer]).failed for peer in peers or [item])
            if 2 * failures > max(len(peers), 1):
                culprits.append(index)
        self.send("fault", stage="collate", error=error, items=culprits)

    @contextlib.contextmanager
    def _watching_for_stand_ins(self) -> Iterator[None]:
        """Notes when an item is only another one, as after `return self[index + 1]`."""
        kind = type(self.dataset)
        fetch = kind.__getitem__
        inner: list[Any] = []

        def watched(dataset: Any, key: Any) -> Any:
            del inner[:]
            item = fetch(dataset, key)
            self._passed_on = any(item is other and dataset is owner and key != its for owner, its, other in inner)
            inner[:] = [(dataset, key, item)]
            return item

        is_python = hasattr(fetch, "__code__")
        if is_python:
            kind.__getitem__ = watched
        yield
        if is_python:
            kind.__getitem__ = fetch
