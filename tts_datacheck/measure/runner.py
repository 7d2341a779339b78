"""Runs probes over files: each file once, from the cache where possible, in parallel where it pays."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from tts_datacheck.audio import shards
from tts_datacheck.audio.compiling import compile_once
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import columns, limits
from tts_datacheck.core.columns import FAILED, MEASURED_WELL, SKIPPED
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.workspace import Progress, Workspace
from tts_datacheck.measure import by_column, executors, probes
from tts_datacheck.measure.by_column import Facts, Row
from tts_datacheck.measure.cache import Cache
from tts_datacheck.measure.models import ModelUnavailableError
from tts_datacheck.measure.probes import Probe

if TYPE_CHECKING:
    from tts_datacheck.measure.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
Slice = tuple[pl.DataFrame, Future[by_column.Columns] | None]  # with its results, if a worker has it
Run = Callable[[Sequence[Item]], list[Result]]
Finished = Generator[tuple[Sequence[Item], list[Result]], None, None]

SECONDS = pl.coalesce("held_samples", "samples") / pl.col("rate")  # of a row that has been through `Prober.audio`
_STATUS_BY_READING = {True: MEASURED_WELL, False: FAILED}
_FIRST_BATCH = 16
_FILES_WORTH_THREADS, _BYTES_WORTH_THREADS, _SECONDS_WORTH_THREADS = 32, 1_000_000, 0.05
_FILES_WORTH_PROCESSES, _HEADERS_WORTH_PROCESSES = 500, 40_000
_FILES_WORTH_A_LISTING = 20
_SLOW_SECONDS_PER_FILE = 0.0002
_WAITING_THREADS, _READING_THREADS = 64, 16  # on slow storage: for headers, and for whole files
_ROWS_PER_FRAME, _BYTES_PER_BATCH = 4000, 40_000_000
_SAVE_EVERY_SECONDS = 5
_MODEL_BATCH = 8


class Prober(ExitStack):
    """Owns the workers and the cache for one command."""

    def __init__(self, options: ScanOptions, workspace: Workspace | None = None) -> None:
        super().__init__()
        self.options, self.workspace = options, workspace or Workspace()
        self.cache_folder = self.workspace.cwd / options.out / "cache" if options.out and options.cache else None
        self.workers = options.jobs or executors.available_cores()
        self._known: dict[str, pl.DataFrame] = {}
        self._executors: dict[object, Executor] = {}
        self._storage_is_slow = False
        self._lacking: dict[str, str] = {}
        self._cluster = self._connect(options.scheduler) if options.scheduler else None

    def _connect(self, address: str) -> "Cluster":
        from tts_datacheck.measure.cluster import connect  # with asyncio, which is slow to load

        return self.enter_context(connect(address))

    def audio(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add what the `audio` files hold."""
        self._start_decoders(rows["audio"].count())
        rows = rows.with_columns(self._read_headers(rows.select(columns.own_sound(rows))))
        fitting = _BYTES_PER_BATCH * rows.height // (int(rows["bytes"].sum()) or 1) + 1  # Ctrl-C waits for a batch
        for probe in (probes.SIGNAL, probes.PITCH) if self.options.pitch else (probes.SIGNAL,):
            rows = self._with_probe(rows, replace(probe, batch=min(probe.batch, fitting)))
        return compare_with_header(columns.completed(rows))

    def _start_decoders(self, clips: int) -> None:
        """Where all are sure to be decoded, the workers load their libraries while the headers are read."""
        if self.options.quick or self._cluster or self._executors or clips < _FILES_WORTH_PROCESSES:
            return
        cache = self._cache_of(probes.SIGNAL)
        if self._suits_processes and not (cache and cache.shards()):
            executor = self._workers(clips)
            for _ in range(self.workers):
                executor.submit(probes.SIGNAL.run, [])

    def _cache_of(self, probe: Probe) -> Cache | None:
        return Cache(self.cache_folder, probe.full_name, probe.inputs) if self.cache_folder else None

    def _read_headers(self, clips: pl.DataFrame) -> pl.DataFrame:
        marks = [f"{suffix}/" for suffix in shards.SUFFIXES if suffix != ".tar"]
        if not clips["audio"].str.contains_any(marks, ascii_case_insensitive=True).any():
            return self.measure(probes.HEADER, clips).drop(probes.HEADER.status)
        files = self.measure(probes.FILE, clips.select(path=pl.col("audio").str.extract(shards.PATH)))
        is_inside = files["state"].eq_missing("ok")
        loose = self.measure(probes.HEADER, clips.select(pl.when(~is_inside).then("audio").alias("audio")))
        stamped = clips.select(pl.when(is_inside).then("audio").alias("audio"), files["stamp"])
        inside = self.measure(probes.HEADER_IN_SHARD, stamped).with_columns(files["stamp"])
        return pl.DataFrame([inside[name].zip_with(is_inside, loose[name]) for name in columns.HEADER])

    def explain_lack(self, name: str, obtain: Callable[[Workspace], object]) -> str:
        """Why a model cannot be had, if so. A repair asks many times, and must not wait for the network each time."""
        if name not in self._lacking:
            try:
                obtain(self.workspace)
                self._lacking[name] = ""
            except ModelUnavailableError as error:
                self._lacking[name] = error.message
        return self._lacking[name]

    def provide(self, rows: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
        """Run the probes that fill columns of these names, if they have not run yet."""
        for probe in probes.OF_CLIPS:
            if not probe.fills.keys().isdisjoint(names) and probe.status not in rows.columns:
                rows = self._with_probe(rows, probe)
        return rows

    def _with_probe(self, rows: pl.DataFrame, probe: Probe) -> pl.DataFrame:
        # A copy that a repair has just made has no stamp yet.
        stamp = pl.coalesce("stamp", "digest") if "digest" in rows.columns else "stamp"
        inputs = rows.select(pl.when(columns.IS_AUDIO).then(columns.own_sound(rows)), *probe.inputs[1:], stamp)
        return rows.with_columns(self.measure(probe, inputs))

    def feature(self, rows: pl.DataFrame, name: str, path: pl.Expr) -> pl.DataFrame:
        """Add columns that describe one feature file of each row."""
        facts = rows.select(path=path)
        facts = facts.with_columns(self.measure(probes.FILE, facts).drop(probes.FILE.status))
        arrays = facts.select("stamp", path=pl.when(columns.ON_DISK).then("path"))
        facts = facts.with_columns(self.measure(probes.VALUES, arrays))
        if self.options.quick:
            facts = facts.with_columns(self.measure(probes.SHAPE, arrays))
        return rows.with_columns(column.alias(f"{name}_{column.name}") for column in facts)

    def may_exist(self, paths: pl.Series, suffix: str) -> pl.Series:
        """False where a path's folder has no file with the suffix. One listing then saves a call for each row."""
        folders = paths.str.replace(r"/[^/]*$", "/")
        distinct = folders.drop_nulls().unique()
        if len(distinct) * _FILES_WORTH_A_LISTING > len(paths):
            return paths.is_not_null()
        listed = self.measure(probes.FOLDER, distinct.to_frame("path").with_columns(suffix=pl.lit(suffix)))
        return folders.is_in(distinct.filter(listed["has"]).implode())

    def measure(self, probe: Probe, inputs: pl.DataFrame) -> pl.DataFrame:
        """The probe's columns and status, for each row of its `inputs`. A row without a path gets nulls.

        With a column `stamp`, results are cached for as long as it stays the same.
        """
        key, status = list(probe.inputs), probe.status
        applies = pl.col(key[0]).is_not_null()
        if (self.options.quick and probe.cost != "header") or not inputs[key[0]].count():
            skipped = pl.when(applies).then(pl.lit(SKIPPED, columns.STATUS)).alias(status)
            return inputs.select(skipped, *columns.nulls(probe.fills))
        if "stamp" not in inputs.columns:
            return self._run_uncached(probe, inputs.select(key))
        facts = self._run_cached(probe, inputs.filter(applies).unique(key, maintain_order=True))
        facts = facts.drop("stamp").with_columns(pl.lit(MEASURED_WELL, columns.STATUS).alias(status))
        aligned = inputs.select(key).join(facts, on=key, how="left", nulls_equal=True, maintain_order="left")
        return aligned.select(*probe.fills, pl.when(applies).then(pl.col(status).fill_null(FAILED)))

    def map(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item], files: Sequence[str]
    ) -> Generator[tuple[Item, Result], None, None]:
        """Each item with its result, in any order, from this machine's cores or a cluster that sees the `files`.

        Those start with one for each item.
        """
        finished = self._in_parallel(partial(executors.for_each, function), items, files)
        return self._report(label, len(items), finished)

    def _report(
        self, label: str, total: int, finished: Finished[Item, Result], done: int = 0
    ) -> Generator[tuple[Item, Result], None, None]:
        self.workspace.stop_if_cancelled()
        self.workspace.on_progress(Progress(label=label, done=done, total=total))
        with closing(finished):
            for batch, results in finished:
                done += len(batch)
                yield from zip(batch, results, strict=True)
                self.workspace.on_progress(Progress(label=label, done=done, total=total))
                self.workspace.stop_if_cancelled()

    def _run_uncached(self, probe: Probe, inputs: pl.DataFrame) -> pl.DataFrame:
        """For a probe that costs microseconds, unless the storage is slow. Slices keep the memory small."""
        frames, done, total = [], 0, inputs.to_series().count()
        kinds = {**probe.fills, by_column.WAS_READ: pl.Boolean}
        for part, handed_over in self._in_slices(probe.run, inputs):
            if handed_over:
                found = executors.result_of(handed_over)
            else:
                finished = self._in_turn(probe.run, by_column.distinct(rows := part.rows()))
                found = by_column.arrange(rows, dict(self._report(probe.label, total, finished, done)))
            frames.append(pl.DataFrame([pl.Series(name, found[name], kinds[name]) for name in kinds if name in found]))
            done += part.to_series().count()
            self.workspace.on_progress(Progress(label=probe.label, done=done, total=total))
            self.workspace.stop_if_cancelled()
        status = pl.col(by_column.WAS_READ).replace_strict(_STATUS_BY_READING, return_dtype=columns.STATUS)
        return columns.completed(columns.stacked(frames), probe.fills).select(*probe.fills, status.alias(probe.status))

    def _in_slices(self, run: probes.Run, inputs: pl.DataFrame) -> Iterator[Slice]:
        """Most of a long list's go to processes. One in ten is read here, which shows when the storage turns slow."""
        is_long = inputs.to_series().count() >= _HEADERS_WORTH_PROCESSES
        ahead: deque[Slice] = deque()
        for number, part in enumerate(inputs.iter_slices(_ROWS_PER_FRAME)):
            if is_long and number % 10 and not self._storage_is_slow and self._suits_processes:
                submit = self._started(executors.processes).submit
                ahead.append((part, submit(by_column.measure, run, part.to_dict(as_series=False))))
            else:
                ahead.append((part, None))
            if not (is_long and number) or len(ahead) > 2 * self.workers:
                yield ahead.popleft()
        yield from ahead

    def _run_cached(self, probe: Probe, wanted: pl.DataFrame) -> pl.DataFrame:
        key, name, cache = [*probe.inputs, "stamp"], probe.full_name, self._cache_of(probe)
        if name not in self._known:
            schema = pl.Schema({**wanted.select(probe.inputs).schema, **probe.fills, "stamp": pl.String})
            self._known[name] = cache.load(schema) if cache else pl.DataFrame(schema=schema)
        known = self._known[name]
        found = known.join(wanted, on=key, how="semi", nulls_equal=True) if known.height else known
        if found.height == wanted.height:
            return found
        needed = wanted.select(key).join(found, on=key, how="anti", nulls_equal=True, maintain_order="left")
        fresh = self._run_and_save(probe, needed, cache)
        self._known[name] = pl.concat([known, *fresh]).unique(probe.inputs, keep="last")
        return pl.concat([found, *fresh])

    def _run_and_save(self, probe: Probe, needed: pl.DataFrame, cache: Cache | None) -> list[pl.DataFrame]:
        frames: list[pl.DataFrame] = []
        fresh: dict[Row, Facts] = {}

        def save() -> None:
            if fresh:
                frames.append(_frame(probe, needed, fresh).join(needed, on=probe.inputs, nulls_equal=True))
                fresh.clear()
                if cache:
                    cache.add(frames[-1])

        saved, rows = time.monotonic(), needed.select(probe.inputs).rows()
        finished = self._probe_all(probe, rows)
        try:
            with closing(self._report(probe.label, len(rows), finished)) as results:
                for row, facts in results:
                    fresh[row] = facts
                    if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                        save()
                        saved = time.monotonic()
        finally:
            save()  # Ctrl-C keeps what was measured
        return frames

    def _probe_all(self, probe: Probe, rows: list[Row]) -> Finished[Row, Facts]:
        """A few small files are measured here in less time than it takes to hand them to threads."""
        is_model, done = probe.cost == "model", 0
        if len(rows) < _FILES_WORTH_THREADS and not (self._cluster or is_model or self._has_processes):
            with executors.tuned_for_numpy():
                deadline = time.monotonic() + _SECONDS_WORTH_THREADS
                while done < len(rows) and time.monotonic() < deadline and _is_small(rows[done][0]):
                    yield [rows[done]], probe.run([rows[done]])
                    done += 1
        if rest := rows[done:]:
            yield from self._in_parallel(probe.run, rest, [row[0] for row in rest], is_model, probe.batch)

    def _in_turn(self, run: Run[Item, Result], items: Sequence[Item]) -> Finished[Item, Result]:
        """One at a time while that is quick. Once the time goes into waiting, many threads wait together."""
        start, step, waits = 0, _FIRST_BATCH, 0
        while start < len(items) and waits < 2:  # one wait may be another program's turn on the core
            batch, wall, cpu = items[start : start + step], time.perf_counter(), time.thread_time()
            results = run(batch)
            waited = time.perf_counter() - wall - (time.thread_time() - cpu) > _SLOW_SECONDS_PER_FILE * len(batch)
            yield batch, results
            start, step, waits = start + step, _FIRST_BATCH if waited else min(step * 2, 512), (waits + 1) * waited
        self._storage_is_slow = waits == 2
        if rest := items[start:]:
            count = self.options.jobs or _WAITING_THREADS
            with executors.threads(count) as executor:
                yield from executors.map_batches(executor, run, _batches(rest, count, 32), 2 * count)

    def _in_parallel(
        self,
        run: Run[Item, Result],
        items: Sequence[Item],
        files: Sequence[str],
        is_model: bool = False,
        batch: int = Probe.batch,
    ) -> Finished[Item, Result]:
        if self._cluster is None and is_model:  # threads share it, and a copy for each process would fill the memory
            count = min(self.workers, probes.MODEL_THREADS)
            with executors.threads(count) as executor:
                yield from executors.map_batches(executor, run, _batches(items, 1, _MODEL_BATCH), count)
            return
        if self._cluster is None:
            if not self.options.jobs and self.workers < _READING_THREADS:
                run = partial(executors.despite_waits, run, _READING_THREADS // self.workers)
            executor = self._workers(len(items))
            yield from executors.map_batches(executor, run, _batches(items, self.workers, batch), 2 * self.workers)
            return
        with self._cluster.explain_failures():
            holders = [shards.file_of(AudioSource.named(path).path) for path in files]
            self._cluster.require_files(holders)
            threads = max(self._cluster.threads, 1)
            batches = _batches(items, threads, _MODEL_BATCH) if is_model else _by_shard(items, holders, threads)
            yield from executors.map_batches(
                self._cluster.executor, run, batches, 3 * threads, self._cluster.require_workers
            )

    @property
    def _suits_processes(self) -> bool:
        """A worker of the caller's own pool may start none."""
        from multiprocessing import current_process

        is_barred = current_process().daemon or executors.would_run_users_code()
        return self.workers > 1 and not is_barred

    @property
    def _has_processes(self) -> bool:
        """They have loaded the libraries already, which takes longer than most work that is left."""
        return executors.processes in self._executors and not self.options.quick

    def _workers(self, items: int) -> Executor:
        if (items >= _FILES_WORTH_PROCESSES or self._has_processes) and self._suits_processes:
            compile_once()
            return self._started(executors.processes)
        if executors.threads not in self._executors:
            self.enter_context(executors.tuned_for_numpy())
        return self._started(executors.threads)

    def _started(self, start: Callable[[int], AbstractContextManager[Executor]]) -> Executor:
        if start not in self._executors:
            self._executors[start] = self.enter_context(start(self.workers))
        return self._executors[start]


def compare_with_header(rows: pl.DataFrame) -> pl.DataFrame:
    """Add what shows only when the header is compared with the samples. It is null where only they could tell."""
    header, decoded = pl.col("samples"), pl.col("decoded_samples")
    slack = pl.col("rate") * limits.LENGTH_SLACK_SECONDS
    guessed = pl.col("length_guessed").fill_null(False)
    compressed = (pl.col("container") != "WAV") | guessed
    decodes_long = compressed & pl.col("decodes") & (decoded - header > slack)
    # libsndfile returns no more than it has guessed.
    returned = pl.when("decodes").then(pl.min_horizontal(header, decoded)).otherwise(decoded)
    return rows.with_columns(
        integer_scale=pl.col("sample_type").is_in(["FLOAT", "DOUBLE"]) & (pl.col("peak") > limits.LOUDEST_FLOAT),
        decodes_short=~guessed & (header - decoded > slack) & (compressed | decoded.is_not_null()),
        decodes_long=decodes_long,
        held_samples=pl.when(decodes_long).then(decoded).otherwise("held_samples"),
        samples=pl.when(guessed & ~pl.col("decode_failed")).then(returned).otherwise(header),
        signal_status=pl.when("decode_failed").then(pl.lit(FAILED, columns.STATUS)).otherwise("signal_status"),
    )


def _is_small(path: str) -> bool:
    try:
        return os.path.getsize(path) < _BYTES_WORTH_THREADS
    except (OSError, ValueError):
        return False


def _batches(items: Sequence[Item], workers: int, largest: int) -> Iterator[Sequence[Item]]:
    size = max(1, min(largest, len(items) // (4 * workers)))
    return (items[start : start + size] for start in range(0, len(items), size))


def _by_shard(items: Sequence[Item], files: Sequence[str], workers: int) -> Iterator[Sequence[Item]]:
    """A shard goes to one worker, whole, so that it crosses the network once."""
    groups: dict[str | None, list[Item]] = defaultdict(list)
    for item, file in zip(items, files, strict=False):
        groups[file if file.lower().endswith(shards.SUFFIXES) else None].append(item)
    yield from _batches(groups.pop(None, []), workers, 128)  # each task costs the scheduler milliseconds
    yield from groups.values()


def _frame(probe: Probe, inputs: pl.DataFrame, results: dict[Row, Facts]) -> pl.DataFrame:
    """The rows that were measured, each with its inputs."""
    rows = [row for row, facts in results.items() if facts is not None]
    keys = [pl.Series(name, [row[at] for row in rows], inputs.schema[name]) for at, name in enumerate(probe.inputs)]
    values = pl.DataFrame([facts for facts in results.values() if facts is not None], schema=dict(probe.fills))
    return pl.DataFrame([*keys, *values])
