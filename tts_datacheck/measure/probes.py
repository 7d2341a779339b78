"""Every measurement, with the columns that it fills. `runner.py` runs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.measure.executors import for_each_row

Facts = dict[str, Any] | None  # None where reading failed, which may pass and so is never cached
Run = Callable[[Sequence[tuple[Any, ...]]], list[Facts]]


@dataclass(frozen=True, kw_only=True)
class Probe:
    """`run` is given a batch of rows, each a tuple of `inputs`, of which the first is a path.

    It runs on the workers, so it is pickled. What is slow to load, such as a model, it keeps in a `functools.cache`.
    """

    name: str
    version: int = 1  # must rise whenever the results would change
    label: str
    cost: Literal["header", "decode", "model"]  # --quick skips all but the first
    inputs: tuple[str, ...] = ("path",)
    columns: columns.Schema
    run: Run


def each_row(function: str) -> Run:
    """Calls "module:function" of this package with one row's inputs."""
    return partial(for_each_row, f"tts_datacheck.{function}")


HEADER = Probe(
    name="header",
    label="Reading headers",
    cost="header",
    columns=columns.HEADER,
    run=each_row("measure.audio.header:probe_header"),
)
SIGNAL = Probe(
    name="signal",
    version=2,
    label="Decoding audio",
    cost="decode",
    columns=columns.SIGNAL,
    run=each_row("measure.audio.signal:probe_signal"),
)
PITCH = Probe(
    name="pitch",
    version=2,
    label="Tracking pitch",
    cost="decode",
    columns=columns.PITCH,
    run=each_row("measure.audio.pitch:probe_pitch"),
)
FOLDER = Probe(
    name="folder",
    label="Finding features",
    cost="header",
    inputs=("path", "suffix"),
    columns={"has": pl.Boolean},
    run=each_row("measure.tensors.features:probe_folder"),
)
FILE = Probe(
    name="file",
    label="Finding features",
    cost="header",
    columns=columns.FILE,
    run=each_row("measure.tensors.features:probe_file"),
)
SHAPE = Probe(
    name="shape",
    version=2,
    label="Reading features",
    cost="header",
    columns=columns.SHAPE,
    run=each_row("measure.tensors.features:probe_shape"),
)
VALUES = Probe(
    name="values",
    version=2,
    label="Reading features",
    cost="decode",
    columns={**columns.SHAPE, **columns.VALUES},
    run=each_row("measure.tensors.features:probe_values"),
)
COMPARISON = Probe(
    name="comparison",
    label="Checking caches",
    cost="decode",
    inputs=("path", "cache", "gain", "transform"),
    columns=columns.COMPARISON,
    run=each_row("measure.audio.spectrogram:probe_cache"),
)
