"""Every measurement, with the columns that it fills. One in `OF_CLIPS` runs once a rule names one of its columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.measure.by_column import Facts
from tts_datacheck.measure.executors import for_batch, for_each_row

MODEL_THREADS = 4  # at most: they share the weights, but each needs memory to work in
Run = Callable[[Sequence[tuple[Any, ...]]], list[Facts]]


@dataclass(frozen=True, kw_only=True)
class Probe:
    """`run` is given a batch of rows, each a tuple of `inputs`, of which the first is a path.

    It runs on the workers, so it is pickled. Results are cached by the inputs, for as long as the file stays the same.
    A model is loaded once in each process, and shared by its threads.
    """

    name: str
    version: int = 1  # must rise whenever the results would change
    label: str
    cost: Literal["header", "decode", "model"]  # --quick skips all but the first
    inputs: tuple[str, ...] = ("audio",)
    fills: columns.Schema
    informs: columns.Schema = field(default_factory=dict)  # what is worked out from those columns
    run: Run
    batch: int = 32  # at most. Each costs a millisecond to hand over, and Ctrl-C waits for it

    @property
    def full_name(self) -> str:
        return f"{self.name}-{self.version}"

    @property
    def status(self) -> str:
        return f"{self.name}_status"

    def using(self, **options: object) -> "Probe":
        """With options for a batch's function that hardly change its results, so that earlier ones are kept."""
        return replace(self, run=partial(self.run, **options))


def each_row(function: str) -> Run:
    """Calls "module:function" of this package with one row's inputs."""
    return partial(for_each_row, f"tts_datacheck.{function}")


def each_batch(function: str) -> Run:
    """Calls it with many rows at once, as suits a model."""
    return partial(for_batch, f"tts_datacheck.{function}")


HEADER = Probe(
    name="header",
    label="Reading headers",
    cost="header",
    fills=columns.HEADER,
    run=each_row("audio.header:probe_header"),
)
# A compressed shard has to be read through for these, so they are cached by its stamp.
HEADER_IN_SHARD = replace(
    HEADER, name="shard_header", fills={name: kind for name, kind in columns.HEADER.items() if name != "stamp"}
)
SIGNAL = Probe(
    name="signal",
    version=12,
    label="Decoding audio",
    cost="decode",
    fills=columns.SIGNAL,
    informs=columns.COMPARED,
    run=each_row("measure.audio.signal:probe_signal"),
    batch=128,
)
PITCH = Probe(
    name="pitch",
    version=3,
    label="Tracking pitch",
    cost="decode",
    fills=columns.PITCH,
    run=each_row("measure.audio.pitch:probe_pitch"),
)
ACOUSTICS = Probe(
    name="acoustics",
    version=3,
    label="Comparing voices and rooms",
    cost="decode",
    fills={
        "steepest_fall": pl.Float32,  # dB in 80 ms
        "steepest_rise": pl.Float32,
        "floor_level": pl.Float32,  # dB, against the clip's mean
        "notes_level": pl.Float32,
        "timbre": pl.Binary,
        "fingerprint": pl.Binary,
    },
    # Written by measure/similarity.py. `recording` is the `row` of the fullest clip that holds the same one.
    informs={"speaker_distance": pl.Float64, "recording": pl.Int32},
    run=each_row("measure.audio.acoustics:probe_acoustics"),
)
OF_CLIPS = [SIGNAL, PITCH, ACOUSTICS]

# Of a row's other files. Their columns come after the feature's name, as in `hubert_most`.
FOLDER = Probe(
    name="folder",
    label="Finding features",
    cost="header",
    inputs=("path", "suffix"),
    fills={"has": pl.Boolean},
    run=each_row("measure.tensors.features:probe_folder"),
)
FILE = Probe(
    name="file",
    label="Finding features",
    cost="header",
    inputs=("path",),
    fills=columns.FILE,
    run=each_row("measure.tensors.features:probe_file"),
)
SHAPE = Probe(
    name="shape",
    version=2,
    label="Reading features",
    cost="header",
    inputs=("path",),
    fills=columns.SHAPE,
    run=each_row("measure.tensors.features:probe_shape"),
)
VALUES = Probe(
    name="values",
    version=2,
    label="Reading features",
    cost="decode",
    inputs=("path",),
    fills={**columns.SHAPE, **columns.VALUES},
    run=each_row("measure.tensors.features:probe_values"),
)
COMPARISON = Probe(
    name="comparison",
    label="Checking caches",
    cost="decode",
    inputs=("path", "cache", "gain", "transform"),
    fills=columns.COMPARISON,
    run=each_row("measure.audio.spectrogram:probe_cache"),
)


def statuses(names: Iterable[str], present: Iterable[str]) -> set[str]:
    """Those of the `present` columns that say whether a row was measured for the columns with these `names`."""
    wanted = set(names)
    return {
        status
        for status in present
        for probe in (*OF_CLIPS, VALUES, COMPARISON)
        if status.endswith(probe.status)
        and any(status.removesuffix(probe.status) + name in wanted for name in (*probe.fills, *probe.informs))
    }
