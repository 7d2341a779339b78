"""Runs probes over files: each file once, from the cache where possible, in parallel where it pays."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from tts_datacheck.core import columns, limits
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.measure import cluster, executors
from tts_datacheck.measure.audio.header import probe_header
from tts_datacheck.measure.cache import Cache
from tts_datacheck.measure.tensors import features

Item = TypeVar("Item")
Result = TypeVar("Result")
Facts = dict[str, Any] | None

_TRIAL_FILES = 16
_FILES_WORTH_PROCESSES = 500
_FILES_WORTH_A_LISTING = 20
_SLOW_SECONDS_PER_FILE = 0.0002
_WAITING_THREADS = 64
_ROWS_PER_FRAME = 20_000
_SAVE_EVERY_SECONDS = 5


@dataclass(frozen=True)
class Probe:
    """`name` ends in a version, which must rise whenever the results would change."""

    name: str
    label: str
    function: Callable[[str], Facts]
    schema: columns.Schema


def _late(name: str) -> Callable[[str], Facts]:
    return partial(executors.call_by_name, f"tts_datacheck.measure.audio.{name}")


HEADER = Probe("header-1", "Reading headers", probe_header, columns.HEADER)
SIGNAL = Probe("signal-1", "Decoding audio", _late("signal:probe_signal"), columns.SIGNAL)
PITCH = Probe("pitch-1", "Tracking pitch", _late("pitch:probe_pitch"), columns.PITCH)
FILE = Probe("file-1", "Finding features", features.probe_file, features.FILE)
SHAPE = Probe("shape-1", "Reading features", features.probe_shape, features.ARRAY)
VALUES = Probe("values-1", "Reading features", features.probe_values, features.VALUES)


class Prober(ExitStack):
    """Owns the workers and the cache for one command."""

    def __init__(self, options: ScanOptions) -> None:
        super().__init__()
        self.options = options
        self.cache_folder: Path | None = options.out / "cache" if options.out and options.cache else None
        self.workers = options.jobs or executors.available_cores()
        self._known: dict[str, pl.DataFrame] = {}
        self._executors: dict[object, Executor] = {}
        self._storage_is_slow = False
        self._cluster = self.enter_context(cluster.connect(options.scheduler)) if options.scheduler else None

    def audio(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add what the `audio` files hold."""
        rows = self.joined(rows, self.look(HEADER, rows["audio"]), "audio")
        if not self.options.quick:
            sound = rows.select(subject="audio", stamp="stamp").filter(rows["decodes"])
            for probe in (SIGNAL, PITCH) if self.options.pitch else (SIGNAL,):
                rows = self.joined(rows, self.study(probe, sound), "audio")
        return compared(columns.completed(rows))

    def feature(self, rows: pl.DataFrame, name: str, path: pl.Expr) -> pl.DataFrame:
        """Add columns that describe one feature file of each row."""
        key = f"{name}_path"
        paths = rows.select(path.alias(key))
        found = self.look(FILE, paths[key])
        arrays = self.study(SHAPE if self.options.quick else VALUES, found.filter(columns.ON_DISK))
        facts = columns.completed(found.join(arrays, on="subject", how="left"), features.VALUES)
        facts = facts.rename(lambda column: column if column == "subject" else f"{name}_{column}")
        return self.joined(rows.with_columns(paths[key]), facts, key)

    def may_exist(self, paths: pl.Series, suffix: str) -> pl.Series:
        """False where a path's folder has no file with the suffix. One listing then saves a call for each row."""
        folders = paths.str.replace(r"/[^/]*$", "/")
        distinct = folders.drop_nulls().unique()
        if len(distinct) * _FILES_WORTH_A_LISTING > len(paths):
            return paths.is_not_null()
        listed = self.look(
            Probe("folder", FILE.label, partial(features.probe_folder, suffix), {"has": pl.Boolean}), distinct
        )
        return folders.is_in(listed.filter("has")["subject"].implode())

    @staticmethod
    def joined(rows: pl.DataFrame, facts: pl.DataFrame, key: str) -> pl.DataFrame:
        """Only the key takes part in the join, so the other columns are never copied."""
        aligned = rows.select(subject=key).join(facts, on="subject", how="left", maintain_order="left")
        return rows.with_columns(aligned.drop("subject").get_columns())

    def look(self, probe: Probe, subjects: pl.Series) -> pl.DataFrame:
        """A probe that costs microseconds unless the storage is slow. It is never cached."""
        distinct = subjects.drop_nulls().unique(maintain_order=True)
        frames = [_frame(probe, [], [])]
        with executors.progress(probe.label, len(distinct), self.options.progress) as advance:
            for start in range(0, len(distinct), _ROWS_PER_FRAME):
                done: list[str] = []
                facts: list[Facts] = []
                for batch, results in self._glance(probe, distinct.slice(start, _ROWS_PER_FRAME).to_list()):
                    done += batch
                    facts += results
                    advance(len(batch))
                frames.append(_frame(probe, done, facts))
        return pl.concat(frames, rechunk=True)

    def _glance(self, probe: Probe, subjects: list[str]) -> Iterator[tuple[Sequence[str], list[Facts]]]:
        """One at a time while that is quick. Once the time goes into waiting, many threads wait together."""
        start, step, waits = 0, _TRIAL_FILES, 0
        while start < len(subjects):
            batch, wall, cpu = subjects[start : start + step], time.perf_counter(), time.thread_time()
            results = executors.run_batch(probe.function, batch)
            waited = time.perf_counter() - wall - (time.thread_time() - cpu) > _SLOW_SECONDS_PER_FILE * len(batch)
            yield batch, results
            start, step, waits = start + step, _TRIAL_FILES if waited else min(step * 2, 512), (waits + 1) * waited
            if waits == 2:  # one wait may be another program's turn on the core
                self._storage_is_slow = True
                break
        if rest := subjects[start:]:
            count = self.options.jobs or _WAITING_THREADS
            with executors.threads(count) as executor:
                yield from executors.map_batches(executor, probe.function, _batches(rest, count, 32), 2 * count)

    def study(self, probe: Probe, wanted: pl.DataFrame) -> pl.DataFrame:
        """A costly probe, for the distinct `subject`s whose `stamp` has no result yet."""
        wanted = wanted.select("subject", "stamp").unique("subject", maintain_order=True)
        schema = pl.Schema({"subject": pl.String, **probe.schema, "stamp": pl.String})
        cache = Cache(self.cache_folder, probe.name) if self.cache_folder and wanted.height else None
        if probe.name not in self._known and wanted.height:
            self._known[probe.name] = cache.load(schema) if cache else pl.DataFrame(schema=schema)
        known = self._known.get(probe.name, pl.DataFrame(schema=schema))
        needed = wanted.join(known, on=["subject", "stamp"], how="anti", maintain_order="left")
        if needed.height:
            known = pl.concat([known, *self._measure(probe, needed, cache)]).unique("subject", keep="last")
            self._known[probe.name] = known
        return known.join(wanted, on=["subject", "stamp"], how="semi").drop("stamp")

    def _measure(self, probe: Probe, needed: pl.DataFrame, cache: Cache | None) -> list[pl.DataFrame]:
        frames: list[pl.DataFrame] = []
        fresh: dict[str, Facts] = {}

        def save() -> None:
            if fresh:
                frames.append(_frame(probe, list(fresh), list(fresh.values())).join(needed, on="subject"))
                fresh.clear()
                if cache:
                    cache.add(frames[-1])

        saved, subjects = time.monotonic(), needed["subject"].to_list()
        files = [subject.partition("\n")[0] for subject in subjects] if self._cluster else []
        try:
            with closing(self.map(probe.label, probe.function, subjects, files)) as results:
                for subject, facts in results:
                    if facts is not None:
                        fresh[subject] = facts
                    if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                        save()
                        saved = time.monotonic()
        finally:
            save()  # Ctrl-C keeps what was measured
        return frames

    def map(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item], files: Sequence[str]
    ) -> Generator[tuple[Item, Result], None, None]:
        """Each item with its result, in any order, from this machine's cores or a cluster that sees the `files`."""
        with executors.progress(label, len(items), self.options.progress) as advance:
            for batch, results in (
                self._on_cluster(function, items, files) if self._cluster else self._here(function, items)
            ):
                advance(len(batch))
                yield from zip(batch, results, strict=True)

    def _here(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[Sequence[Item], list[Result]]]:
        executor = self._workers(len(items))
        return executors.map_batches(executor, function, _batches(items, self.workers, 32), 2 * self.workers)

    def _on_cluster(
        self, function: Callable[[Item], Result], items: Sequence[Item], files: Sequence[str]
    ) -> Iterator[tuple[Sequence[Item], list[Result]]]:
        """In larger batches, as each task costs the scheduler milliseconds."""
        assert self._cluster
        with self._cluster.failures_explained():
            self._cluster.require_files(files)
            threads = max(self._cluster.threads, 1)
            batches = _batches(items, threads, 128)
            yield from executors.map_batches(
                self._cluster.executor, function, batches, 3 * threads, self._cluster.require_workers
            )

    def _workers(self, items: int) -> Executor:
        """Processes take a moment to start, and threads are better at waiting for slow storage."""
        if self._storage_is_slow and not self.options.jobs:
            self.workers = max(self.workers, _WAITING_THREADS // 4)
        worth_it = self.options.processes and items >= _FILES_WORTH_PROCESSES and self.workers > 1
        start = executors.processes if worth_it and not self._storage_is_slow else executors.threads
        if start not in self._executors:
            if start is executors.threads:
                self.enter_context(executors.tuned_for_numpy())
            self._executors[start] = self.enter_context(start(self.workers))
        return self._executors[start]


def compared(rows: pl.DataFrame) -> pl.DataFrame:
    """Add what shows only when the header is held against the samples."""
    # A compressed file's header may count a few frames that its decoder drops.
    short = pl.col("samples") - pl.col("decoded_samples") > pl.col("rate") // 5
    return rows.with_columns(
        integer_scale=(pl.col("peak") > limits.LOUDEST_FLOAT).fill_null(False),
        decodes_short=short.fill_null(False),
    )


def _batches(items: Sequence[Item], workers: int, largest: int) -> Iterator[Sequence[Item]]:
    size = max(1, min(largest, len(items) // (4 * workers)))
    return (items[start : start + size] for start in range(0, len(items), size))


def _frame(probe: Probe, subjects: Sequence[str], facts: Sequence[Facts]) -> pl.DataFrame:
    values = pl.DataFrame([item or {} for item in facts], schema=dict(probe.schema))
    return values.insert_column(0, pl.Series("subject", subjects, pl.String))
