"""so-vits-svc. It has no filters and no buckets: every fault raises when its row is reached."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import ON_DISK, READS_AS_WAV
from tts_datacheck.core.results import Crash
from tts_datacheck.formats.clips import SpeakerFolders
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.delimited import FileList
from tts_datacheck.formats.layout import Layout
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.moments import AT_START, AT_THE_ROW
from tts_datacheck.route.samplers import marks_longest_in_batch, plain_batches
from tts_datacheck.route.walk import Step, crashes, damages, only, unchecked, warns
from tts_datacheck.rules import audio, batches, speakers, splits
from tts_datacheck.rules import features as feature_rules
from tts_datacheck.rules.features import dimension, rank
from tts_datacheck.trainers.base import (
    SINGING,
    AudioFormat,
    Caches,
    Detect,
    Feature,
    Fit,
    Launch,
    Needs,
    Setup,
    Speakers,
    Trainer,
    Validation,
    mostly,
)
from tts_datacheck.trainers.checkpoints import expect
from tts_datacheck.trainers.checkpoints.base import RESETS, TAKES_WHAT_FITS, CheckpointPlan, MisfitKind
from tts_datacheck.trainers.checkpoints.expect import number
from tts_datacheck.trainers.settings.acoustics import Acoustics, read_acoustics
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps import audio as audio_steps
from tts_datacheck.trainers.steps import caches, features, generators, lists
from tts_datacheck.trainers.steps.raw import configured_rate, raw_folder, raw_setup
from tts_datacheck.trainers.steps.text import OUTSIDE_EMBEDDING, with_speaker_ids

_LAYOUT = Layout(("path",), ignores_extra=True)
_USUAL = Acoustics(rate=44100, hop=512, fft=2048, window=2048, segment=10240)
_STEP = "preprocess_hubert_f0.py"
_UNITS = Feature("units", "content feature (.soft.pt)", _STEP, lambda path: path + ".soft.pt")
_F0 = Feature("f0", "pitch track (.f0.npy)", _STEP, lambda path: path + ".f0.npy")
_VOLUME = Feature("volume", "volume track (.vol.npy)", _STEP, lambda path: path + ".vol.npy")
_F0_FRAMES = dimension("f0", 1)
_FRAMES = pl.min_horizontal(_F0_FRAMES, caches.FRAMES)
_NO_FILE = Crash("FileNotFoundError", AT_THE_ROW, says="No such file")
_LENGTHS_DISAGREE = Crash("AssertionError", AT_THE_ROW, inside="get_audio")
_PREPROCESS = f"Move dataset_raw into the checkout, then run resample.py, preprocess_flist_config.py and {_STEP}."


@dataclass(frozen=True)
class _Settings:
    acoustics: Acoustics
    batch_size: int
    speakers: Speakers | None
    ssl_dim: int
    features: tuple[Feature, ...]
    predicts_pitch: bool
    cache: caches.SpectrogramCache


def setup(context: Context) -> Setup:
    if context.source_format:
        needs = Needs(audio=AudioFormat(configured_rate(context, 44100)))
        return raw_setup(context, raw_folder(context, SpeakerFolders(folder="dataset_raw")), needs, _PREPROCESS)
    reader = SettingsReader(context)
    files = lists.TwoLists.read(reader)
    settings = _read_settings(reader)

    def derive(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
        speaker = pl.col("path").str.extract(r"([^/\\]*)[/\\][^/\\]*$")
        rows = rows.with_columns(spec_frames=settings.acoustics.lengths()["spec_frames"], speaker=speaker)
        rows = with_speaker_ids(rows, settings.speakers.table.get) if settings.speakers else rows
        return settings.cache.measure(rows, prober)

    return Setup(
        splits=files.splits(FileList(layout=_LAYOUT, either_slash=True), _training(settings), _validation(settings)),
        derive=derive,
        needs=Needs(
            audio=audio_steps.format_for(settings.acoustics),
            speakers=settings.speakers,
            validation=Validation(least=1, usual=2),
            features=settings.features,
            caches=Caches((".spec.pt",), settings.cache.transform.bins),
        ),
        launch=Launch(("python", "train.py", "-c", "{config}", "-m", "44k")),
        resolved=reader.finish(),
    )


def _read_settings(reader: SettingsReader) -> _Settings:
    acoustics = read_acoustics(reader, _USUAL, wrong_rate="ValueError")
    reader.require(
        {"train.eval_interval": 800, "train.fp16_run": False, "train.half_type": "fp16", "train.warmup_epochs": 0}
    )
    reader.require({"train.all_in_mem": False, "train.vol_aug": False, "train.use_sr": True, "train.max_speclen": 512})
    reader.require({"data.unit_interpolate_mode": "nearest"})
    port = reader.value("train.port", "8001", shown=False)
    reader.refuse(
        Crash("TypeError", AT_START, says="str expected, not int"),
        "train.port",
        port,
        "in quotes",
        not isinstance(port, str),
        str(port),
    )
    count, table = reader.integer("model.n_speakers", 200), reader.table("spk")
    return _Settings(
        acoustics,
        reader.batch_size("train.batch_size", 6),
        Speakers("model.n_speakers", count, "spk", table, by_name=True, from_folder=True) if reader.config else None,
        reader.integer("model.ssl_dim", 768),
        (_UNITS, _F0, _VOLUME) if reader.boolean("model.vol_embedding", False, required=True) else (_UNITS, _F0),
        reader.boolean("model.use_automatic_f0_prediction", True),
        caches.SpectrogramCache(".spec.pt", acoustics.spectrogram(), acoustics.divisor),
    )


def _loading(settings: _Settings) -> Iterator[Step]:
    yield from lists.path_steps(_LAYOUT, lists.crash_with(_NO_FILE))
    yield lists.NO_JUNK
    yield crashes(audio.missing_audio(), _NO_FILE)
    yield from audio_steps.wav_reader_steps()
    yield crashes(
        audio.wrong_rate(settings.acoustics.rate),
        Crash("ValueError", AT_THE_ROW, says="Sample Rate not match|SR doesn't match"),
    )
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(settings.acoustics.divisor)
    yield audio_steps.too_short_to_pad(settings.acoustics)
    yield from caches.loading_steps()
    yield from _speaker_steps(settings.speakers)
    yield from _feature_steps(settings)
    yield from _length_steps(settings)
    yield damages(audio.non_finite_audio(), "The model's weights turn into NaN.")
    yield warns(audio.silent_audio(), "They teach the model nothing.")
    yield warns(audio.truncated_audio())


def _speaker_steps(known: Speakers | None) -> Iterator[Step]:
    no_folder = speakers.missing_speaker(ON_DISK & pl.col("speaker").is_null(), "folder named after the speaker")
    yield crashes(no_folder, Crash("IndexError", AT_THE_ROW, says="list index out of range", inside="get_audio"))
    table, count = (known.table, known.count) if known else ({}, 0)
    unknown = Crash(
        "AttributeError", AT_THE_ROW, says="'HParams' object has no attribute", inside="utils.py:__getitem__"
    )
    yield crashes(
        only(ON_DISK if known else False, speakers.unknown_speaker(table, "spk")),
        unknown,
        "A clip's folder names its speaker.",
    )
    yield crashes(only(known is not None, speakers.speaker_out_of_range(count, "model.n_speakers")), OUTSIDE_EMBEDDING)
    if known is None:
        yield unchecked("Speaker folders, as their table is in the config")


def _feature_steps(settings: _Settings) -> Iterator[Step]:
    for feature in settings.features:
        yield from features.loading_steps(feature)
    wrong_width = ~rank("units").is_between(2, 3) | (dimension("units", -2) != settings.ssl_dim)
    other_encoder = Crash(
        "RuntimeError",
        AT_THE_ROW,
        says=r"expected input.* to have \d+ channels|expanded size of the tensor",
        inside="models.py:forward|data_utils.py:__call__",
    )
    yield crashes(
        features.wrong_shape(_UNITS, f"[1, {settings.ssl_dim}, frames] as model.ssl_dim says", wrong_width),
        other_encoder,
    )
    not_a_pair = (rank("f0") != 2) | (dimension("f0", 0) != 2)
    yield crashes(
        features.wrong_shape(_F0, "[2, frames]", not_a_pair),
        Crash("ValueError", AT_THE_ROW, says="too many values to unpack", inside="get_audio"),
    )
    yield damages(features.non_finite(_UNITS), "The model's weights turn into NaN, with no error.")
    if settings.predicts_pitch:
        yield crashes(
            features.non_finite(_F0),
            Crash("SystemExit", AT_THE_ROW, inside="normalize_f0"),
            "It prints nothing, and its exit status is 0.",
        )
    else:
        yield damages(features.non_finite(_F0), "The model's weights turn into NaN, with no error.")


def _length_steps(settings: _Settings) -> Iterator[Step]:
    """At another rate the lengths cannot agree, and converting the clip cures both."""
    hop, own = settings.acoustics.hop, pl.col("spec_frames")
    comparable = READS_AS_WAV & (pl.col("rate") == settings.acoustics.rate)
    disagree = comparable & (
        ((_F0_FRAMES - caches.FRAMES).abs() >= 3) | ((pl.col("samples") - _FRAMES * hop).abs() >= 3 * hop)
    )
    cache_at_fault = ((caches.CACHED_FRAMES - own).abs() > (_F0_FRAMES - own).abs()).fill_null(False)
    yield settings.cache.wrong_bins()
    yield crashes(only(disagree & cache_at_fault, settings.cache.wrong_length()), _LENGTHS_DISAGREE)
    yield crashes(
        features.stale(_F0, _F0_FRAMES, own, disagree & ~cache_at_fault & _F0_FRAMES.is_not_null()), _LENGTHS_DISAGREE
    )
    yield warns(
        feature_rules.stale_cache("are of other audio than their clips", pl.col("cache_differs")),
        "The trainer uses them as they are.",
    )


def _training(settings: _Settings) -> Iterator[Step]:
    acoustics = settings.acoustics
    yield plain_batches(settings.batch_size)
    empty = batches.nothing_to_train(
        "The training list is empty",
        "Run preprocess_flist_config.py. It sends each speaker's first two clips to validation.",
        pl.len() == 0,
    )
    yield damages(empty, "Every epoch has 0 steps, and the trainer raises no error.")
    yield marks_longest_in_batch(_FRAMES, settings.batch_size)
    yield from _loading(settings)
    short = batches.under_segment(_FRAMES, acoustics.segment_frames, acoustics.frame_seconds)
    fatal = (acoustics.segment_frames - 3 >= _FRAMES) | (pl.col("longest_in_batch") < acoustics.segment_frames)
    yield crashes(only(fatal, short), audio_steps.SLICING)
    yield warns(only(~fatal, short), "They get by on a longer clip's padding.")


def _validation(settings: _Settings) -> Iterator[Step]:
    yield crashes(
        splits.empty_validation(),
        Crash("UnboundLocalError", "at the first step, before any checkpoint", says="local variable 'y_hat_mel'"),
    )
    yield from _loading(settings)


def data_fit(target: Path, sample: list[list[str]]) -> Fit:
    bare = mostly(sample, lambda row: len(row) == 1)
    return Fit.LIKELY if bare and any("dataset/44k" in row[0].replace("\\", "/") for row in sample) else Fit.NO


_LOADER = replace(
    generators.RESUMES, reactions={**TAKES_WHAT_FITS, MisfitKind.ABSENT: replace(RESETS, effect="advice")}
)


def _checkpoints(context: Context, setup: Setup) -> CheckpointPlan:
    volume = context.given("model.vol_embedding")
    expects = [
        expect.width(context, "pre.weight", 1, "model.ssl_dim", "features {} wide"),
        expect.speakers(generators.SPEAKERS, number(context, "model.n_speakers"), "model.n_speakers"),
        expect.part(
            "emb_vol.",
            volume if isinstance(volume, bool) else None,
            "volume embedding",
            f"model.vol_embedding is {str(volume).lower()}",
        ),
        *generators.generator(context),
    ]
    return generators.in_folder(context, context.root / "logs" / "44k", _LOADER, expects)


SO_VITS_SVC = Trainer(
    name="so-vits-svc",
    title="so-vits-svc",
    upstream="svc-develop-team/so-vits-svc",
    commit="730930d",
    setup=setup,
    checkpoints=_checkpoints,
    config_keys=Path(__file__).with_name("keys.json"),
    clip_lengths=SINGING,
    programs=("train.py",),
    detect=Detect(
        keys=[["spk", "data.training_files"], ["model.ssl_dim", "train.max_speclen"]],
        data=data_fit,
        marks=(_STEP,),
        traces="so.vits.svc",
    ),
    needs_text=False,
)
