"""What a trainer's module hands to the pipeline and to the repair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tts_datacheck.config.checkout import BoundarySite
from tts_datacheck.config.read import Config
from tts_datacheck.core.results import TRAIN, Edit, Gate, Setting
from tts_datacheck.measure.runner import Prober
from tts_datacheck.simulate.route import Step
from tts_datacheck.simulate.samplers import Buckets
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.keys import Surprises

# How well a config or a list fits a trainer.
NO, RELATIVE, LIKELY, CERTAIN = range(4)


@dataclass(frozen=True)
class Loaded:
    """Rows with `columns.LISTED` and `audio`. The gates are about the file as it is saved, so a rewrite cures them."""

    rows: pl.DataFrame
    gates: tuple[Step, ...] = ()
    exists: bool = True


@dataclass(frozen=True)
class Part:
    """One list or folder that the trainer reads."""

    name: str
    file: Path | None
    load: Callable[[], Loaded]
    route: tuple[Step, ...]
    speech: bool = True  # False for noise and room responses, which get no advice on sound
    # For `fix`. `write` is given the rows, and whether its text will take the place of `file`.
    write: Callable[[pl.DataFrame, bool], str] | None = None
    output: str = ""
    key: str = ""  # the config key that names the file
    replaceable: bool = True  # whether `write` gives a file of the same kind as `file`
    columns: int = 0  # the most that a row may have, if it is a list


@dataclass(frozen=True)
class Feature:
    """A file that preprocessing makes for each row. Its path follows from the audio's, or is a column of the list."""

    name: str
    what: str
    step: str
    beside: Callable[[pl.Expr], pl.Expr] | None = None
    listed: str | None = None
    follows_sound: bool = True  # False if it is made from the text, and so survives a change to the sound


@dataclass(frozen=True)
class AudioFormat:
    """Mono WAV. Without a rate, a clip keeps its own."""

    rate: int | None = None
    sample_type: str = "PCM_16"


@dataclass(frozen=True)
class Speakers:
    """How the trainer tells speakers apart. With `by_name`, rows hold names that the table turns into numbers."""

    count_key: str | None = None
    count: int = 0
    table_key: str | None = None
    table: Mapping[str, int] = field(default_factory=dict)
    by_name: bool = False
    from_folder: bool = False


@dataclass(frozen=True)
class Validation:
    least: int
    usual: int

    def wanted(self, training_rows: int, minimum: int | None) -> int:
        return max(self.least, min(self.usual, training_rows // 50) if minimum is None else minimum)


@dataclass(frozen=True)
class Sampler:
    """The buckets, and where their boundaries are written."""

    buckets: Buckets
    script: str
    stock: tuple[int, ...]  # what the script uses when the config has none
    site: BoundarySite | None
    frame_seconds: float


@dataclass(frozen=True)
class Ties:
    """What a repair has to respect."""

    audio: AudioFormat = field(default_factory=AudioFormat)
    base: Path | None = None  # what listed paths count from, if not the root
    caches: tuple[str, ...] = ()  # suffixes that take the place of ".wav"
    cache_bins: int = 0  # the rows of the spectrogram that the trainer writes beside each clip
    symbols: frozenset[str] | None = None
    languages: tuple[str, ...] = ()
    text_limit_key: str | None = None
    speakers: Speakers | None = None
    fewest_rows: int = 1  # that the training list needs for one step
    converts_all: bool = False  # every clip is brought into `audio`, at fault or not
    flat_names: bool = False  # no two clips may share a file name
    # Where the trainer reads a folder and not a list: each clip's folder under --out, and the folder to scan.
    place: pl.Expr | None = None
    folder: str | None = None
    keyed: bool = False  # a row's path is its clip's name in `place`, and cannot change
    # Further files, as (name under --out, the file that it replaces, text).
    extras: Callable[[pl.DataFrame], list[tuple[str, Path, str]]] | None = None
    # Config edits that only the copy under --out needs. It is given that folder, as the trainer would name it.
    moved: Callable[[str], tuple[Edit, ...]] | None = None
    uses_config: bool = True
    launch: tuple[str, ...] = ()  # "{config}" stands for the config's path
    reminders: tuple[str, ...] = ()
    reminders_unless_applied: tuple[str, ...] = ()


@dataclass(frozen=True)
class Setup:
    """One trainer, set up for one dataset. The first part is the training set."""

    parts: tuple[Part, ...]
    derive: Callable[[pl.DataFrame, Prober], pl.DataFrame]
    settings: tuple[Setting, ...] = ()
    gates: tuple[Step, ...] = ()  # about the config
    features: tuple[Feature, ...] = ()
    sampler: Sampler | None = None
    validation: Validation | None = None
    ties: Ties = field(default_factory=Ties)
    script: str | None = None
    remarks: tuple[str, ...] = ()
    exempt: pl.Expr | None = None  # rows that are silent or repeated on purpose
    repeats_are_normal: bool = False
    surprises: Surprises = field(default_factory=Surprises)  # in the config's keys
    phonemiser: str = "the phonemiser that made the other rows"  # the trainer's own step from spelling to IPA
    wants_phonemes: bool = False  # whatever the other rows hold

    @property
    def training(self) -> Part:
        return next(part for part in self.parts if part.name == TRAIN)

    def gates_on_route(self) -> list[Gate]:
        steps = (*self.gates, *(step for part in self.parts for step in (*part.load().gates, *part.route)))
        return [step for step in steps if isinstance(step, Gate)]


@dataclass(frozen=True)
class Trainer:
    name: str
    title: str
    upstream: str
    commit: str
    setup: Callable[[Context], Setup]
    config_fit: Callable[[Config], int] = lambda config: NO
    # Without a config: given the target and the cells of its first rows.
    data_fit: Callable[[Path, list[list[str]]], int] = lambda target, sample: NO
    scripts: tuple[str, ...] = ()  # the choices for --script
    programs: tuple[str, ...] = ()  # where its checkout may have a training script
    marks: tuple[str, ...] = ()  # files that only its checkout has
    traces: str = ""  # a pattern for paths in a traceback that give this trainer away
    data_keys: tuple[str, ...] = ("data.training_files", "data.validation_files")
    base_key: str | None = None  # a folder in the config that listed paths count from
    own_config: Callable[[Path], Path | None] = lambda target: None
