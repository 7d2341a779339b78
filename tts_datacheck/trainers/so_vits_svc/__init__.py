"""so-vits-svc. It has no filters and no buckets: every fault raises when its row is reached."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.route.samplers import marks_longest_in_batch
from tts_datacheck.rules import audio, batches, speakers, splits
from tts_datacheck.trainers import kit, vits
from tts_datacheck.trainers.checkpoints import expect, generators, runs
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, only, warns
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps

_LAYOUT = kit.Layout(("path",), ignores_extra=True)
_USUAL = kit.Acoustics(rate=44100, hop=512, fft=2048, window=2048, segment=10240)
_STEP = "preprocess_hubert_f0.py"
_UNITS = kit.Feature("units", "content feature (.soft.pt)", _STEP, lambda path: path + ".soft.pt")
_F0 = kit.Feature("f0", "pitch track (.f0.npy)", _STEP, lambda path: path + ".f0.npy")
_VOLUME = kit.Feature("volume", "volume track (.vol.npy)", _STEP, lambda path: path + ".vol.npy")
_F0_FRAMES = kit.dimension("f0", 1)
_FRAMES = pl.min_horizontal(_F0_FRAMES, caches.FRAMES)
_LENGTHS_DISAGREE = Crash("AssertionError", AT_THE_ROW, inside="get_audio")
_BATCH_SIZE = 6
_LISTING = "preprocess_flist_config.py"
_CONFIG = "configs/config.json"  # where that writes it


@dataclass(frozen=True)
class _Settings:
    acoustics: kit.Acoustics
    batch_size: int
    speakers: kit.Speakers | None
    ssl_dim: int
    features: tuple[kit.Feature, ...]
    predicts_pitch: bool
    cache: caches.SpectrogramCache


def setup(context: kit.Context) -> kit.Setup:
    if context.source_format:
        return _raw_setup(context)
    reader = kit.SettingsReader(context)
    files = list_steps.TwoLists.read(reader)
    settings = _read_settings(reader)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        speaker = pl.col("path").str.extract(r"([^/\\]*)[/\\][^/\\]*$")
        rows = rows.with_columns(spec_frames=settings.acoustics.lengths()["spec_frames"], speaker=speaker)
        rows = kit.with_speaker_ids(rows, settings.speakers.table.get) if settings.speakers else rows
        return settings.cache.measure(rows, prober)

    return kit.Setup(
        splits=files.splits(
            kit.FileList(layout=_LAYOUT, either_slash=True), _training(settings), _validation(settings)
        ),
        derive=derive,
        needs=kit.Needs(
            audio=audio_steps.format_for(settings.acoustics),
            speakers=settings.speakers,
            validation=kit.Validation(least=1, usual=2),
            features=settings.features,
            caches=kit.Caches((".spec.pt",), settings.cache.transform.bins),
        ),
        launch=vits.launch_in_logs(context, "train.py", "spk"),
        resolved=reader.finish(),
    )


def _raw_setup(context: kit.Context) -> kit.Setup:
    rate = kit.configured_rate(context, _USUAL.rate)
    split = kit.raw_folder(context, kit.SpeakerFolders(folder="dataset_raw"))
    raw = kit.raw_setup(context, split, kit.Needs(audio=kit.AudioFormat(rate)))
    return kit.with_made_config(raw, context, _raw_launch(context.beside(_STEP), rate), _BATCH_SIZE)


def _raw_launch(context: kit.Context, rate: int) -> kit.Launch:
    """Preprocessing keeps the clips and features that it finds, so it gets an empty folder."""
    out, name = context.destination or context.out, runs.name(context)
    folder = out / kit.unused_name("44k", lambda name: [out / name])
    clips = context.named(folder)
    to_rate = () if rate == _USUAL.rate else ("--sr2", str(rate))
    steps = (
        ("python", "resample.py", "--in_dir", context.named(out / "dataset_raw"), "--out_dir2", clips, *to_rate),
        ("python", _LISTING, "--source_dir", clips),
        *([runs.editing(_CONFIG, {"data.sampling_rate": rate})] if to_rate else []),  # the features go by this one
        runs.keeping_lists(_CONFIG, f"logs/{name}"),
        ("python", _STEP, "--in_dir", clips),
        *runs.starting(context, f"logs/{name}"),
    )
    replaces = Message(
        "{step} replaces {config}, diffusion.yaml beside it, and the lists in filelists. Copy them first, if you still"
        " need them.",
        step=_LISTING,
        config=_CONFIG,
    )
    config = context.root / _CONFIG
    may_be_used = not context.knows_root or (os.path.isfile(config) and os.path.getsize(config) > 0)
    command = ("python", "train.py", "-c", f"logs/{name}/config.json", "-m", name)
    return kit.Launch(command, (replaces,) if may_be_used else (), steps=steps, preprocessed=folder)


def _read_settings(reader: kit.SettingsReader) -> _Settings:
    acoustics = kit.read_acoustics(reader, _USUAL, wrong_rate="ValueError")
    reader.require(
        {"train.eval_interval": 800, "train.fp16_run": False, "train.half_type": "fp16", "train.warmup_epochs": 0}
    )
    reader.require({"train.all_in_mem": False, "train.vol_aug": False, "train.use_sr": True, "train.max_speclen": 512})
    reader.require({"data.unit_interpolate_mode": "nearest"})
    port = reader.value("train.port", "8001", shown=False)
    raises = Crash("TypeError", AT_START, says="str expected, not int")
    reader.refuse(raises, "train.port", port, "in quotes", not isinstance(port, str), str(port))
    count, table = reader.integer("model.n_speakers", 200), reader.table("spk")
    return _Settings(
        acoustics,
        reader.batch_size("train.batch_size", _BATCH_SIZE),
        kit.Speakers("model.n_speakers", count, "spk", table, by_name=True, from_folder=True)
        if reader.config
        else None,
        reader.integer("model.ssl_dim", 768),
        (_UNITS, _F0, _VOLUME) if reader.boolean("model.vol_embedding", False, required=True) else (_UNITS, _F0),
        reader.boolean("model.use_automatic_f0_prediction", True),
        caches.SpectrogramCache(".spec.pt", acoustics.spectrogram(), acoustics.divisor),
    )


def _loading(settings: _Settings) -> Iterator[Step]:
    yield from list_steps.finding_steps(_LAYOUT, audio_steps.CLIP_NOT_FOUND)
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
    yield from audio_steps.voice_steps()


def _speaker_steps(known: kit.Speakers | None) -> Iterator[Step]:
    no_folder = speakers.missing_speaker(kit.ON_DISK & pl.col("speaker").is_null(), "folder named after the speaker")
    yield crashes(no_folder, Crash("IndexError", AT_THE_ROW, says="list index out of range", inside="get_audio"))
    if known is None:
        yield kit.unchecked("Speaker folders, as their table is in the config")
        return
    unknown = only(kit.ON_DISK, speakers.unknown_speaker(known.table, "spk"))
    yield crashes(unknown, kit.NO_SUCH_SPEAKER, "A clip's folder names its speaker.")
    yield crashes(speakers.speaker_out_of_range(known.count, "model.n_speakers"), kit.OUTSIDE_EMBEDDING)


def _feature_steps(settings: _Settings) -> Iterator[Step]:
    for feature in settings.features:
        yield from feature.loading_steps()
    wrong_width = ~kit.rank("units").is_between(2, 3) | (kit.dimension("units", -2) != settings.ssl_dim)
    other_encoder = Crash(
        "RuntimeError",
        AT_THE_ROW,
        says=r"expected input.* to have \d+ channels|expanded size of the tensor",
        inside="models.py:forward|data_utils.py:__call__",
    )
    shape = Message("[1, {width}, frames] as model.ssl_dim says", width=settings.ssl_dim)
    yield crashes(_UNITS.wrong_shape(shape, wrong_width), other_encoder)
    not_a_pair = (kit.rank("f0") != 2) | (kit.dimension("f0", 0) != 2)
    yield crashes(
        _F0.wrong_shape("[2, frames]", not_a_pair),
        Crash("ValueError", AT_THE_ROW, says="too many values to unpack", inside="get_audio"),
    )
    yield damages(_UNITS.non_finite(), "The model's weights turn into NaN, with no error.")
    if settings.predicts_pitch:
        yield crashes(
            _F0.non_finite(),
            Crash("SystemExit", AT_THE_ROW, inside="normalize_f0"),
            "It prints nothing, and its exit status is 0.",
        )
    else:
        yield damages(_F0.non_finite(), "The model's weights turn into NaN, with no error.")


def _length_steps(settings: _Settings) -> Iterator[Step]:
    """At another rate the lengths cannot agree, and converting the clip cures both."""
    hop, own = settings.acoustics.hop, pl.col("spec_frames")
    comparable = kit.READS_AS_WAV & (pl.col("rate") == settings.acoustics.rate)
    disagree = comparable & (
        ((_F0_FRAMES - caches.FRAMES).abs() >= 3) | ((pl.col("samples") - _FRAMES * hop).abs() >= 3 * hop)
    )
    cache_at_fault = ((caches.CACHED_FRAMES - own).abs() > (_F0_FRAMES - own).abs()).fill_null(False)
    yield settings.cache.wrong_bins()
    yield crashes(only(disagree & cache_at_fault, settings.cache.wrong_length()), _LENGTHS_DISAGREE)
    yield crashes(
        _F0.stale(_F0_FRAMES, own, disagree & ~cache_at_fault & _F0_FRAMES.is_not_null()),
        _LENGTHS_DISAGREE,
    )
    yield warns(caches.OF_OTHER_AUDIO, "The trainer uses them as they are.")


def _training(settings: _Settings) -> Iterator[Step]:
    acoustics = settings.acoustics
    yield kit.plain_batches(settings.batch_size)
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
        Crash(
            "UnboundLocalError",
            "The trainer stops with {exception} at the first step, before any checkpoint.",
            says="local variable 'y_hat_mel'",
        ),
    )
    yield from _loading(settings)


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    bare = kit.mostly(sample, lambda row: len(row) == 1)
    return kit.Fit.LIKELY.when(bare and any("dataset/44k" in row[0].replace("\\", "/") for row in sample))


_LOADER = replace(
    generators.RESUMES, reactions={**kit.TAKES_WHAT_FITS, kit.MisfitKind.ABSENT: replace(kit.RESETS, effect="advice")}
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    expects = [
        expect.width(context, "pre.weight", 1, "model.ssl_dim", "features {found} wide"),
        generators.expect_speakers(context, "model.n_speakers"),
        expect.switched_part(context, "emb_vol.", "model.vol_embedding", "volume embedding"),
        *generators.expect_generator(context),
    ]
    return generators.plan_in_folder(context, runs.in_logs(context, "spk"), _LOADER, expects)


SO_VITS_SVC = kit.Trainer(
    name="so-vits-svc",
    title="so-vits-svc",
    upstream="svc-develop-team/so-vits-svc",
    commit="730930d",
    releases=kit.Releases(("578d938", "730930d"), kit.in_git(_STEP)),  # 4.1-Latest and 4.1-Stable
    setup=setup,
    keys_file=Path(__file__).with_name("so-vits-svc.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(kit.NOT_JSON,),
    amount=replace(
        kit.Trainer.amount, start="so-vits-svc's README recommends a pretrained G_0.pth, with its D_0.pth beside it."
    ),
    clip_lengths=kit.SINGING,
    programs=("train.py",),
    detect=kit.Detect(
        keys=[["spk", "data.training_files"], ["model.ssl_dim", "train.max_speclen"]],
        data=data_fit,
        data_keys=list_steps.LISTS,
        marks=(_STEP,),
        traces="so.vits.svc",
    ),
    needs_text=False,
)
