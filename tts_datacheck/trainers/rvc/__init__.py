"""RVC (Retrieval-based Voice Conversion). Its list names every feature file, and its UI rewrites that list."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import READS_AS_WAV, USED
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.options import DEFAULT_OUT
from tts_datacheck.core.results import TRAIN, Crash, Gate
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.clips import FlatFolder
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.delimited import FileList, needs_utf8
from tts_datacheck.formats.layout import Layout
from tts_datacheck.route.walk import Step, crashes, damages, only, warns
from tts_datacheck.rules import audio, speakers
from tts_datacheck.rules.features import dimension, rank
from tts_datacheck.trainers import applio
from tts_datacheck.trainers.base import (
    SINGING,
    Amount,
    AudioFormat,
    Detect,
    Feature,
    Fit,
    Launch,
    Needs,
    Sampler,
    Setup,
    Speakers,
    Trainer,
    Voices,
    config_beside,
)
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import (
    PARTS,
    SIZES,
    STALE_OPTIMIZER,
    STRICT,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
)
from tts_datacheck.trainers.checkpoints.expect import number
from tts_datacheck.trainers.settings.acoustics import read_acoustics
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps import audio as audio_steps
from tts_datacheck.trainers.steps import caches, features, generators, lists, unit_lists
from tts_datacheck.trainers.steps.buckets import bucket_steps, read_sampler
from tts_datacheck.trainers.steps.generators import NO_PRETRAINED
from tts_datacheck.trainers.steps.raw import raw_folder, raw_setup
from tts_datacheck.trainers.steps.text import NOT_A_NUMBER, OUTSIDE_EMBEDDING
from tts_datacheck.trainers.steps.unit_lists import MUTE

_WITHOUT_PITCH = Layout(("path", "feature_path", "speaker"))
_FOLDER = "dataset"
_SCRIPTS = ("train/train.py", "infer/modules/train/train.py")
_STEP = 'the web UI\'s "Feature extraction"'
_UNITS = Feature("units", "HuBERT feature", _STEP, listed="feature_path")
_COARSE = Feature("coarse", "coarse pitch track (2a_f0)", _STEP, listed="f0_path")
_HERTZ = Feature("hertz", "pitch track (2b-f0nsf)", _STEP, listed="f0nsf_path")
_UI_REWRITES = (
    "RVC's web UI rewrites filelist.txt whenever it starts training. If only audio changed, train from it as usual."
    " If rows were set aside, that would bring them back, so"
)
# As a script, train/train.py would shadow its own package. The last is Mangio's, and that of RVC until 2023.
_LAUNCHERS = {
    "train/train.py": ("-m", "train.train"),
    "infer/modules/train/train.py": ("infer/modules/train/train.py",),
    "train_nsf_sim_cache_sid_load_pretrain.py": ("train_nsf_sim_cache_sid_load_pretrain.py",),
}
_BATCH_SIZE = "RVC takes its batch size from the UI or -bs. If that is not the config's, give --batch-size."
_FIXED_PLACE = "RVC reads its list and config only from logs/<name>. `datacheck fix --apply` puts them there."


@dataclass(frozen=True)
class _Settings:
    layout: Layout
    loader: unit_lists.UnitLoader
    sampler: Sampler
    n_speakers: int
    batch_size: int


def setup(context: Context) -> Setup:
    if context.source_format:
        return _raw_setup(context)
    file = unit_lists.list_of(context)
    reader = SettingsReader(context)
    settings = _read_settings(reader, file)

    form = FileList(layout=settings.layout, encoding_gate=_any_code_page, names_clips=False)
    return Setup(
        splits=(lists.list_split(context, form, TRAIN, file, "", _route(settings), "filelist.txt"),),
        derive=settings.loader.derive,
        needs=settings.loader.needs(Speakers("model.spk_embed_dim", settings.n_speakers)),
        launch=_launch(_command(context, settings, file)),
        resolved=reader.finish(),
        sampler=settings.sampler,
        exempt=MUTE,
        remarks=() if context.options.batch_size else (_BATCH_SIZE,),
    )


def _raw_setup(context: Context) -> Setup:
    rate = unit_lists.rate_to_train_at(context, "RVC", context.given("data.sampling_rate"))
    folder = absolute(context.options.out or DEFAULT_OUT) / _FOLDER
    step = (
        f"The clips are at {rate // 1000} kHz; --sample-rate names another. In the web UI's Train tab, give a new"
        f" experiment name, choose {rate // 1000}k as the sample rate and {folder.as_posix()} as the training folder,"
        ' and click "Process data", "Feature extraction" and "Train model".'
    )
    needs = Needs(audio=AudioFormat(rate), voices=Voices.ONE)
    return raw_setup(context, raw_folder(context, FlatFolder(folder=_FOLDER)), needs, step)


def _command(context: Context, settings: _Settings, file: Path | None) -> tuple[str, ...]:
    launcher = next((start for script, start in _LAUNCHERS.items() if (context.root / script).is_file()), None)
    if launcher is None or file is None or file.parent.parent.name != "logs":
        return ()
    return ("python", *launcher, "-e", file.parent.name, *map(str, _arguments(context, settings, file)))


def _launch(command: tuple[str, ...]) -> Launch:
    how = "run the training command that the web UI prints in its console."
    if command:
        how = f"run this in the checkout, with your own number of epochs after -te:\n  {words.command(command)}"
    return Launch(inner_command=command, reminders=(f"{_UI_REWRITES} {how}",), reminders_unless_applied=(_FIXED_PLACE,))


def _arguments(context: Context, settings: _Settings, file: Path) -> Iterator[object]:
    rate, pitch = f"{settings.loader.acoustics.rate // 1000}k", settings.layout == unit_lists.LAYOUT
    is_v1 = any("3_feature256" in cell for row in context.sample(file)[:1] for cell in row)
    yield from ("-sr", rate, "-v", "v1" if is_v1 else "v2", "-f0", int(pitch), "-bs", settings.batch_size)
    yield from ("-te", 200, "-se", 10, "-l", 1, "-c", 0, "-sw", 1)
    for flag, network in (("-pg", "G"), ("-pd", "D")):
        name = f"{'pretrained' if is_v1 else 'pretrained_v2'}/{'f0' if pitch else ''}{network}{rate}.pth"
        if found := next((path for path in (f"assets/{name}", name) if (context.root / path).is_file()), None):
            yield from (flag, found)
    parser = context.source("train/utils.py")
    if parser and any(isinstance(node, ast.Constant) and node.value == "-li" for node in ast.walk(parser.tree)):
        yield from ("-li", 200)  # Mangio requires a log interval


def _read_settings(reader: SettingsReader, file: Path | None) -> _Settings:
    widths = Counter(map(len, reader.context.sample(file)))
    layout = _WITHOUT_PITCH if widths[3] > widths[5] else unit_lists.LAYOUT
    reader.note("pitch", "on" if layout == unit_lists.LAYOUT else "off", "the list's columns")
    acoustics = read_acoustics(reader, unit_lists.USUAL, wrong_rate="ValueError")
    batch_size, gpus = reader.batch_size("train.batch_size", 4, required=False), reader.gpus()
    loaders, stock = ("train/data_utils.py", "infer/lib/train/data_utils.py"), tuple(range(100, 1000, 100))
    # The script multiplies by the number of GPUs, and the sampler does so again.
    sampler = read_sampler(
        reader,
        _SCRIPTS,
        batch_size * gpus,
        unit_lists.frame_seconds(acoustics),
        loaders=loaders,
        gpus=gpus,
        stock=stock,
    )
    cache = caches.SpectrogramCache(".spec.pt", acoustics.spectrogram(), divisor=1.0)
    loader = unit_lists.UnitLoader(acoustics, cache, _UNITS, (_COARSE, _HERTZ) if layout == unit_lists.LAYOUT else ())
    return _Settings(layout, loader, sampler, reader.integer("model.spk_embed_dim", 109), batch_size)


def _any_code_page(decoded: Decoded) -> Gate:
    """It tries the locale's encoding, UTF-8 and GBK."""
    gate = needs_utf8(decoded)
    return (
        gate
        if decoded.encoding.startswith("utf")
        else warns(only(decoded.encoding != "gb18030", gate.check), "That works only under the same locale.")
    )


def _route(settings: _Settings) -> Iterator[Step]:
    yield from settings.loader.start_up(settings.layout, "RVC")
    yield from bucket_steps(settings.sampler)
    yield from _audio_steps(settings.loader)
    yield from _feature_steps(settings.loader)
    yield crashes(speakers.speaker_not_a_number(), NOT_A_NUMBER)
    yield crashes(speakers.speaker_out_of_range(settings.n_speakers, "model.spk_embed_dim"), OUTSIDE_EMBEDDING)


def _audio_steps(loader: unit_lists.UnitLoader) -> Iterator[Step]:
    yield from audio_steps.wav_reader_steps()
    yield from loader.rate_steps()
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(1.0, ~MUTE)
    overwritten = Crash("ValueError", "at its second visit", says="File format .* not understood")
    yield from loader.cache_name_steps(READS_AS_WAV, overwritten)
    yield loader.cache.wrong_bins()
    yield damages(loader.cache.wrong_length(), "The trainer learns from them in place of the audio, with no error.")
    yield from loader.cache.wrong_content()
    yield damages(audio.non_finite_audio(), "The model's output turns into NaN, with no error.")
    yield from loader.sound_steps()


def _feature_steps(loader: unit_lists.UnitLoader) -> Iterator[Step]:
    for feature in loader.features:
        yield from features.loading_steps(feature)
        yield damages(features.non_finite(feature), "The model's output turns into NaN, with no error.")
    width = dimension("units", 1)
    usual = pl.when((width.filter(USED) == 256).sum() > (width.filter(USED) == 768).sum()).then(256).otherwise(768)
    yield crashes(
        features.wrong_shape(
            _UNITS, "[frames, 768] (v1: 256) like the others", (rank("units") != 2) | (width != usual)
        ),
        audio_steps.COLLATE,
    )
    yield from loader.length_steps()
    yield warns(loader.long_units(), "It may be of another recording.")
    yield from loader.coarse_steps()


def data_fit(target: Path, sample: list[list[str]]) -> Fit:
    if applio.data_fit(target, sample):
        return Fit.NO
    if (target / "0_gt_wavs").is_dir() or (target / "filelist.txt").is_file():
        return Fit.CERTAIN
    return (
        Fit.CERTAIN
        if any(len(row) in (3, 5) and row[1].endswith(".npy") and row[-1].strip().isdigit() for row in sample)
        else Fit.NO
    )


_PRETRAINED = CheckpointLoader(reactions=STRICT, on_no_file=NO_PRETRAINED)
_RESUMED = CheckpointLoader(
    needs=generators.COUNTERS,
    needs_filled=("optimizer",),
    reactions=TAKES_WHAT_FITS,
    with_optimizer={**dict.fromkeys(PARTS, generators.BACK_TO_PRETRAINED), **dict.fromkeys(SIZES, STALE_OPTIMIZER)},
    on_error=generators.BACK_TO_PRETRAINED,
)


def _checkpoints(context: Context, setup: Setup) -> CheckpointPlan:
    """The version and the use of pitch are arguments, which the prepared list gives away."""
    row = next(iter(context.sample(setup.training.path)), []) if not context.source_format else []
    match = re.search("3_feature(256|768)", "|".join(row))
    width, pitch = int(match[1]) if match else None, {3: False, 5: True}.get(len(row))
    rate = number(context, "data.sampling_rate")
    expects = (
        *generators.generator(context, hops=generators.RATES, rate=rate),
        expect.side(generators.FEATURES, 1, width, "features {} wide (v1 has 256, and v2 768)", "the list's are"),
        expect.part("enc_p.emb_pitch.", pitch, "pitch embedding", f"the list has {'' if pitch else 'no '}pitch files"),
        expect.speakers(generators.SPEAKERS, number(context, "model.spk_embed_dim"), "model.spk_embed_dim"),
    )
    usual = None
    if rate and width:
        name = f"pretrained{'' if width == 256 else '_v2'}/{'f0' if pitch else ''}G{rate // 1000}k.pth"
        usual = find.existing([context.root / name]) or context.root / "assets" / name
    return CheckpointPlan(
        generators.resumed(find.homes(context, setup), _RESUMED, expects),
        generators.pretrained(context, usual, _PRETRAINED, expects),
    )


RVC = Trainer(
    name="rvc",
    title="RVC",
    upstream="RVC-Project/Retrieval-based-Voice-Conversion-WebUI",
    commit="4338f12",
    setup=setup,
    checkpoints=_checkpoints,
    config_keys=Path(__file__).with_name("keys.json"),
    amount=Amount("The trainer's FAQ recommends 10 to 50 minutes, or 5 of a very clean and distinct voice", minutes=10),
    clip_lengths=SINGING,
    programs=_SCRIPTS,
    detect=Detect(
        keys=[["model.spk_embed_dim"]],
        not_keys=["data.training_files", applio.training.WIDTH],
        data=data_fit,
        marks=("train/dataset/extract_hubert_feature.py", "infer/modules/train/train.py"),
        traces=r"retrieval.based|\brvc|infer/(lib|modules)/train",
        data_keys=(),
        own_config=config_beside,
    ),
    needs_text=False,
)
