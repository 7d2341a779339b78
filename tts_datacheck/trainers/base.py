"""What a trainer's module hands to the scan and to the repair."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from pathlib import Path

import polars as pl

from tts_datacheck.config.checkout import BoundarySite
from tts_datacheck.config.keys import KeyDifferences, OwnKeys
from tts_datacheck.config.read import Config
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.options import setting_text
from tts_datacheck.core.results import Check, Crash, Edit, Gate, Setting, Version
from tts_datacheck.formats.base import Contents, Context, Format, Loaded, absent
from tts_datacheck.formats.paths import folder_at
from tts_datacheck.language.phonemes import Need, Recipe
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.samplers import Buckets
from tts_datacheck.route.walk import AT_THE_ROW, Step, crashes, drops, only, passes_on, unchecked
from tts_datacheck.rules import AnyRule, features
from tts_datacheck.trainers.checkpoints.base import CheckpointPlan
from tts_datacheck.trainers.releases import Releases


@dataclass(frozen=True, kw_only=True)
class Split:
    """One list or folder that the trainer reads."""

    name: str
    format: Format
    path: Path | None
    route: tuple[Step, ...]
    output: str = ""  # what a repair calls its list under --out; empty if there is none to write
    config_key: str = ""  # the key that names `path`
    source_format: Format | None = None  # what `path` is in now, if that is not the trainer's own format
    absence: Loaded | None = None  # stands in for a list that is not there
    file_gates: Callable[[], Iterable[Step]] = tuple  # about how it is saved, beyond those of the format
    is_speech: bool = True  # noise and room responses get no advice on sound

    def load(self, context: Context) -> Loaded:
        if self.absence or self.path is None:
            return self.absence or absent()
        if self.source_format:
            is_target = self.path == context.target and self.source_format is context.source_format
            return self.format.adopt(
                context, context.corpus() if is_target else self.source_format.read(context, self.path)
            )
        loaded = self.format.read(context, self.path)
        return replace(loaded, gates=(*loaded.gates, *self.file_gates()))

    def needing(self, name: str, absence: Callable[[Path], Loaded]) -> "Split":
        """For a folder that has to hold this file. `absence` is given the file's path."""
        file = (self.path or Path()) / name
        is_there = self.source_format or (self.path and os.path.isfile(file))
        return self if is_there else replace(self, absence=absence(file))

    @property
    def is_editable(self) -> bool:
        return bool(self.output) or self.format.place() is not None

    def write(self, context: Context, rows: pl.DataFrame, path: Path) -> Contents:
        """The files that hold this split's share of `rows`, if its list is to lie at `path`."""
        own = rows.filter(pl.col("split") == self.name)
        written = self.format.for_lists_in(context, rows, path.parent)
        return written.write(context, own, path, None if self.source_format else self.path)


class Voices(Enum):
    """How a trainer knows whose voice a row is."""

    NAMED = "by the row's speaker"
    FROM_CLIP = "from the clip itself"
    ONE = "it learns only one"


class MadeFrom(Enum):
    SOUND = "sound"
    TEXT = "text"
    SPEAKER = "speaker"


@dataclass(frozen=True)
class Feature:
    """A file that preprocessing makes for each row. Its path follows from the audio's, or is a column of the list."""

    name: str
    what: str
    step: str
    beside: Callable[[pl.Expr], pl.Expr] | None = None
    listed: str | None = None
    made_from: MadeFrom = MadeFrom.SOUND

    def missing(self) -> Check:
        """A row whose audio is missing has that one fault, and not one more for each feature."""
        return only(ON_DISK, features.missing_feature(self.name, self.what, self.step))

    def broken(self) -> Check:
        return features.broken_feature(self.name, self.what, self.step)

    def wrong_shape(self, want: str, wrong: pl.Expr) -> Check:
        return features.wrong_feature_shape(self.name, self.what, self.step, want, wrong)

    def stale(self, found: pl.Expr, want: pl.Expr, wrong: pl.Expr) -> Check:
        return features.stale_feature(self.what, self.step, found, want, wrong)

    def non_finite(self) -> Check:
        return features.bad_feature_values(self.what, self.step, "NaN", pl.col(f"{self.name}_non_finite"))

    def opaque(self) -> Step:
        what = Message("The {feature}, where it is not one plain array", feature=as_message(self.what))
        return unchecked(what, pl.col(f"{self.name}_opaque"))

    def loading_steps(self) -> Iterator[Step]:
        """For a loader that catches nothing."""
        yield crashes(self.missing(), Crash("FileNotFoundError", AT_THE_ROW, says=r"\.(npy|pt)'"))
        yield from self.reading_steps()

    def reading_steps(self) -> Iterator[Step]:
        """Those of a file that is there."""
        yield passes_on(pl.col(f"{self.name}_error"), AT_THE_ROW, self.broken())
        yield self.opaque()


@dataclass(frozen=True)
class Caches:
    """Spectrograms that the trainer stores beside each clip as it loads it, and trusts ever after."""

    suffixes: tuple[str, ...] = ()  # each takes the place of ".wav"
    bins: int = 0


@dataclass(frozen=True, kw_only=True)
class CacheFolder:
    """A folder in which the trainer keeps its work on the rows, and which a setting names."""

    key: str
    name: str  # that setting's value
    exists: bool
    renewal: tuple[Edit, ...]  # which lead to an unused one
    settings: tuple[object, ...] = ()  # the values that its contents depend on, besides the rows
    # The rows for which it may be stale although no check can tell, if no build has said what it was made of.
    doubtful: pl.Expr = field(default_factory=lambda: pl.lit(False))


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
    first: int = 0  # the lowest number


@dataclass(frozen=True)
class OneLanguage:
    """The setting that names the language of all rows, and the trainer's words for those that it has."""

    key: str | None  # None if there is nothing to choose
    known: Sequence[str]
    given: str = ""  # by the user
    implied: str | None = None  # by the user's other settings, for a set that does not show its language
    otherwise: str = "Choose another trainer, such as f5-tts or coqui-vits."  # for a language that it lacks


@dataclass(frozen=True)
class Validation:
    least: int
    usual: int

    def wanted(self, training_rows: int, minimum: int | None) -> int:
        return max(self.least, min(self.usual, training_rows // 50) if minimum is None else minimum)


@dataclass(frozen=True, kw_only=True)
class References:
    """The clips that rows name, besides their own, for the voice to speak in."""

    rate: int | None = None  # if the trainer does not convert them
    share: float | None = None  # of a new set's rows that get one. None if all rows need one, and the same


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a repaired set has to offer the trainer."""

    audio: AudioFormat = field(default_factory=AudioFormat)
    resamples_to: int | None = None  # the rate of training, if the trainer takes clips at any rate
    converts_all: bool = False  # every clip is brought into `audio`, at fault or not
    symbols: frozenset[str] | None = None
    phonemiser: str = "the phonemiser that made the other rows"  # the trainer's own step from spelling to IPA
    phoneme_need: Need = Need.AS_OTHER_ROWS
    phonemes: Recipe | None = None  # how a repair makes them
    voice: str | None = None  # of eSpeak NG, if the model learns from its phonemes and it is known
    languages: tuple[str, ...] = ()  # of which each row names one
    one_language: OneLanguage | None = None
    text_limit_key: str | None = None
    speakers: Speakers | None = None
    voices: Voices = Voices.NAMED
    fewest_rows: int = 1  # in the training list, for one step
    validation: Validation | None = None
    references: References | None = None
    coverage: pl.Expr | None = None  # each row's share of the phonemes, of which the trainer needs every one
    features: tuple[Feature, ...] = ()
    caches: Caches = field(default_factory=Caches)
    cache_folder: CacheFolder | None = None

    @property
    def wants_phonemes(self) -> bool:
        """Whatever the other rows hold."""
        return self.phoneme_need in (Need.ALWAYS, Need.AS_SET_UP)


@dataclass(frozen=True)
class Sampler:
    """The buckets, and where their boundaries are written."""

    buckets: Buckets
    script: str
    stock: tuple[int, ...]  # what the script uses when the config has none
    site: BoundarySite | None
    frame_seconds: float
    settings_name: str = "hps"  # what the stock script calls its config


@dataclass(frozen=True)
class Product:
    """Files that a step writes each time that it succeeds."""

    pattern: str  # a path as in a command. Its last part may have wildcards
    suffix: str = ""  # if they are lists: of the file that it also writes for each of their clips
    lists: tuple[str, ...] = ()  # those that it overwrites, which users edit
    models: str = ""  # the run's folder of checkpoints, if it begins that anew
    caches: tuple[str, ...] = ()  # patterns of the files that it leaves stale


@dataclass(frozen=True)
class Launch:
    """How the user goes on from a repair."""

    command: tuple[str, ...] = ()  # "{config}" stands for the config's path
    steps: tuple[tuple[str, ...], ...] = field(default=(), kw_only=True)  # commands that run once, before it
    # For those steps that end with 0 even when they fail.
    products: Mapping[tuple[str, ...], Product] = field(default_factory=dict, kw_only=True)
    # Where the trainer insists on finding files in its own folder, each with the file or folder that belongs there.
    places: Mapping[str, Path] = field(default_factory=dict, kw_only=True)
    preprocessed: Path | None = field(default=None, kw_only=True)  # a folder that the steps fill, and never clear
    step_settings: tuple[str, ...] = field(default=(), kw_only=True)  # a step puts them in a config that is yet to be
    model: Path | None = field(default=None, kw_only=True)  # a folder of pretrained files, which a pack takes along
    checkpoint_key: str = field(default="", kw_only=True)  # the setting in which a repair names --checkpoint
    checkpoint_edits: tuple[Edit, ...] = field(default=(), kw_only=True)  # which the config needs to start from it
    reminders: tuple[str, ...] = ()  # a `Message` whose `config` is "{config}" gets the repaired config's path
    reminders_unless_applied: tuple[str, ...] = ()
    inner_command: tuple[str, ...] = ()  # for `try`: what a web UI or a shell script runs, if that is how users start
    # Edits that only the config under --out needs. It is given that folder, as the trainer would name it.
    config_edits: Callable[[str], tuple[Edit, ...]] = lambda out: ()
    edits_for_rows: Callable[[pl.DataFrame], tuple[Edit, ...]] = lambda rows: ()  # likewise, given the final rows
    # For a trainer that is set up in a script: a repair writes these values and those of --set as a config.
    new_config: Mapping[str, object] | Config | None = None
    files: Mapping[str, str] = field(default_factory=dict)  # for the command, in which "{out}" stands for --out


def as_flags(values: Mapping[str, object]) -> tuple[str, ...]:
    """--key value, for each."""
    return tuple(part for key, value in values.items() for part in (f"--{key}", setting_text(value)))


@dataclass(frozen=True)
class ResolvedSettings:
    """What came of reading the settings."""

    settings: tuple[Setting, ...]
    gates: tuple[Step, ...] = ()  # about the config
    key_differences: KeyDifferences = field(default_factory=KeyDifferences)
    keys: frozenset[str] = frozenset()  # all that were asked for
    option_of_key: Mapping[str, str] = field(default_factory=dict)  # those that an option stands for, with its name


class Stage(Enum):
    PLAIN = "no trainer"
    RAW = "before preprocessing"
    TRAINING = "training"


RAW_STAGE = Setting("stage", Stage.RAW.value, "the form of the data")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """One trainer, set up for one dataset. The first split is the training set."""

    splits: tuple[Split, ...]
    derive: Callable[[pl.DataFrame, Prober], pl.DataFrame]  # adds the columns that the route reads
    needs: Needs
    launch: Launch = field(default_factory=Launch)
    stage: Stage = Stage.TRAINING
    resolved: ResolvedSettings
    sampler: Sampler | None = None
    # Where all splits train as one set: what the trainer does with their rows together, after each one's own route.
    joint_route: tuple[Step, ...] = ()
    script: str | None = None
    title: str = ""  # if the trainer's own would name only one of the stages that are checked
    remarks: tuple[str, ...] = ()
    exempt: pl.Expr | None = None  # rows that are silent or repeated on purpose
    prepared: pl.Expr | None = None  # rows that train without their clips
    repeats_are_normal: bool = False
    # For the trainer's `checkpoints`, where its config does not state them.
    vocabulary_size: int | None = None
    run_name: str = ""  # of the folder in which it saves them

    @property
    def reads_config(self) -> bool:
        """Training does, and so does a preprocessing that finds its input through the config."""
        return self.stage is Stage.TRAINING or bool(self.training.config_key)

    @property
    def training(self) -> Split:
        return self.splits[0]

    @property
    def can_apply(self) -> bool:
        """Whether a repair has a list of the user's to replace, or else makes a new set."""
        return bool(self.training.output) and not self.training.source_format


class Fit(IntEnum):
    """How well a config or a list fits a trainer."""

    NO = 0
    RELATIVE = 1
    LIKELY = 2
    CERTAIN = 3

    def when(self, applies: object) -> "Fit":
        return self if applies else Fit.NO


def mostly(sample: Sequence[list[str]], fits: Callable[[list[str]], bool]) -> bool:
    """Whether over half of a list's first rows fit."""
    return 2 * sum(map(fits, sample)) > len(sample)


def fit_by_share(sample: Sequence[list[str]], fits: Callable[[list[str]], bool]) -> Fit:
    """Likely if most of a list's first rows fit, and a relative if only some do."""
    return Fit.LIKELY if mostly(sample, fits) else Fit.RELATIVE.when(any(map(fits, sample)))


@dataclass(frozen=True, kw_only=True)
class Detect:
    """How a trainer is told from the others."""

    keys: Sequence[Sequence[str]] = ()  # its config has every key of one of these groups
    not_keys: Sequence[str] = ()
    config: Callable[[Config], Fit] | None = None  # where keys alone cannot tell it from its relatives
    data: Callable[[Path, list[list[str]]], Fit] = lambda target, sample: Fit.NO  # given the first rows' cells
    # Whether a table or folder that looks like a plain corpus is its own input. LIKELY counts once the trainer is
    # named, and CERTAIN, for files that only it leaves, without that.
    own_corpus: Callable[[Context], Fit] = lambda context: Fit.NO
    own_layouts: tuple[str, ...] = ()  # the opaque plain formats, by name, of which `own_corpus` is asked too
    first_clips: Callable[[Context], Sequence[str]] | None = None  # as listed, if its rows do not start with them
    is_foreign: Callable[[Context], bool] = lambda context: False  # a list that it cannot read, and so has converted
    # For a list that names no trainer: the settings that its users would give, going by the files.
    evident_settings: Callable[[Context], Mapping[str, object]] = lambda context: {}
    marks: tuple[str, ...] = ()  # files that only its checkout has
    traces: str = ""  # a pattern for the paths in its tracebacks
    code: tuple[str, ...] = ()  # patterns for "file.py:function" of frames that it has, and an ancestor has not
    data_keys: tuple[str, ...] = ()  # those of the config that name its data, the training set first
    base_key: str | None = None  # a folder in the config that listed paths count from
    is_shipped: Callable[[Path], bool] = lambda folder: False  # it comes with the trainer, and only looks like a set
    own_config: Callable[[Path], Path | None] = lambda target: None  # where it keeps its config with the data

    def config_fit(self, config: Config) -> Fit:
        if any(map(config.has, self.not_keys)):
            return Fit.NO
        if any(all(map(config.has, group)) for group in self.keys):
            return Fit.CERTAIN
        return self.config(config) if self.config else Fit.NO


def config_beside(target: Path) -> Path:
    """For a trainer that keeps config.json in the folder of its list."""
    return folder_at(target) / "config.json"


@dataclass(frozen=True)
class Corpus:
    """What a first config depends on."""

    root: Path
    speakers: int
    has_phonemes: bool
    rate: int | None = None  # that the user asked for
    settings: Mapping[str, object] = field(default_factory=dict)  # from --set


@dataclass(frozen=True)
class Amount:
    """How much audio the trainer's own documentation asks for. scanning/enough.py names the sources."""

    says: str
    minutes: float | None = None  # for each speaker, where the documentation gives a least or a usual figure
    clips: int | None = None
    start: str = ""  # a sentence on the checkpoint that it recommends, if its command starts from none by itself


@dataclass(frozen=True)
class Lengths:
    """In seconds. Clips are cut to lie in the ideal range. These names go into those of `prepare`'s folders."""

    shortest: float = 0.8  # under this, a clip is set aside
    good: float = 2.0  # the start of the ideal range
    longest: float = 10.0  # its end, which is no limit
    limit: float = 15.0  # over this, a clip without a pause is set aside, and `fix --split-long` cuts one


SINGING = Lengths(shortest=1.0, good=4.0, longest=15.0, limit=30.0)


def may_drop(*rules: AnyRule) -> tuple[Gate, ...]:
    """Declare drops for `datacheck rules`, where a default route does not show them."""
    return tuple(drops(Check("", "", False, rule=rule.name)) for rule in rules)


@dataclass(frozen=True)
class Foreseen:
    """An error that the trainer's Python has in store, as it would be printed. `explain` has the words for it."""

    error: str
    is_sure: bool = True


@dataclass(frozen=True, kw_only=True)
class Trainer:
    name: str
    title: str
    upstream: str
    commit: str
    setup: Callable[[Context], Setup]
    detect: Detect
    releases: Releases | None = None  # without any, `commit` is the one version that is known
    parent: "Trainer | None" = None  # a config or a set that fits both is this trainer's
    keys_file: Path | None = None  # its config's keys, by which its forks are told from it: see config/keys.py
    checkpoints: Callable[[Context, Setup], CheckpointPlan] | None = None  # which it starts from, and how it loads it
    other_gates: tuple[Gate, ...] = ()  # for `explain` and `rules`: those of stages and settings other than the default
    errors_file: Path | None = None  # for `explain`: its failures that no gate describes. See diagnose/known_errors.py
    amount: Amount = Amount("The trainer's documentation names no amount")
    clip_lengths: Lengths = Lengths()
    aliases: tuple[str, ...] = ()  # several trainers may share one
    programs: tuple[str, ...] = ()  # where its checkout may have a training script
    installed_programs: tuple[str, ...] = ()  # for `doctor`: those of a trainer that most use without its checkout
    starts_anywhere: bool = False  # it needs no checkout, so the paths in a new config can count from any root
    foresee: Callable[[Path], Iterable[Foreseen]] = lambda packages: ()  # for `doctor`, in a site-packages folder
    scripts: tuple[str, ...] = ()  # the choices for --script
    needs_text: bool = True
    is_target: bool = True  # of `fix --to` and `prepare`
    tags_languages: bool = False  # in its transcripts, as in [EN]Hello.[EN]
    takes_phonemes: bool = False  # in the transcript's column of its first input
    # For `fix --to`, where no step of the trainer makes a config: its values, or a template in the checkout.
    first_config: Callable[[Corpus], Mapping[str, object] | Path | None] | None = None
    # For a trainer that takes its settings on its command line, and needs no config: one of them, as KEY=VALUE.
    example_flag: str = ""
    only_flags: tuple[str, ...] = ()  # settings that no config can hold, for a trainer that needs one

    @property
    def takes_flags(self) -> bool:
        return bool(self.example_flag)

    def version(self, context: Context) -> Version | None:
        if not self.commit:
            return None
        found = (self.releases or Releases((self.commit,))).find(context)
        return replace(found, is_compared=True) if found.name.startswith(self.commit[:7]) else found

    def own_keys(self, root: Path) -> OwnKeys:
        return OwnKeys.of(self.keys_file, root, self.programs)
