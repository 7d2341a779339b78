"""RVC (Retrieval-based Voice Conversion). Its list names every feature file, and its UI rewrites that list."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Assumption, Message, sentences
from tts_datacheck.formats.clips import FlatFolder
from tts_datacheck.rules import audio, lists, speakers
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, generators
from tts_datacheck.trainers.checkpoints.base import STALE_OPTIMIZER
from tts_datacheck.trainers.kit import Crash, Step, crashes, damages, only, warns
from tts_datacheck.trainers.rvc import unit_lists
from tts_datacheck.trainers.rvc.unit_lists import MUTE
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps

_FOLDER = "dataset"
_SCRIPTS = ("train/train.py", "infer/modules/train/train.py")
_STEP = 'the web UI\'s "Feature extraction"'
_UNITS = kit.Feature("units", "HuBERT feature", _STEP, listed="feature_path")
_COARSE = kit.Feature("coarse", "coarse pitch track (2a_f0)", _STEP, listed="f0_path")
_HERTZ = kit.Feature("hertz", "pitch track (2b-f0nsf)", _STEP, listed="f0nsf_path")
_UI_REWRITES = (
    "RVC's web UI rewrites filelist.txt whenever it starts training. If only audio changed, train from it as usual."
)
_ITS_COMMAND = (
    "If rows were set aside, that would bring them back, so run the training command that the web UI prints in its"
    " console."
)
_OUR_COMMAND = (
    "If rows were set aside, that would bring them back, so run the training command, with your own number of epochs"
    " after -te."
)
# As a script, train/train.py would shadow its own package. The last is Mangio's, and that of RVC until 2023.
_LAUNCHERS = {
    "train/train.py": ("-m", "train.train"),
    "infer/modules/train/train.py": ("infer/modules/train/train.py",),
    "train_nsf_sim_cache_sid_load_pretrain.py": ("train_nsf_sim_cache_sid_load_pretrain.py",),
}
_BATCH_SIZE = "RVC takes its batch size from the UI or -bs. If that is not the config's, give --batch-size."
_HIDDEN_RATE = "The page offers 32k only after you switch the version to v1, and back to v2."
_FIXED_PLACE = "RVC reads its list and config only from logs/<name>. `datacheck fix --apply` puts them there."


def _in_checkout(context: kit.Context) -> str | None:
    """It states no version, but each of the last three releases moved the training script."""
    names = dict(zip(_LAUNCHERS, (*_COMPARED[::-1], "2.1"), strict=True))
    shown = next((name for script, name in names.items() if (context.root / script).is_file()), None)
    return (kit.checked_out(context.root) or shown) if shown == _COMPARED[-1] else shown


_COMPARED = ("2.2.231006", "2.3.260718")
RELEASES = kit.Releases(_COMPARED, _in_checkout)


def setup(context: kit.Context) -> kit.Setup:
    if context.source_format:
        return _raw_setup(context)
    file = unit_lists.list_of(context)
    reader = kit.SettingsReader(context)
    loader, count = _read_loader(reader, file), reader.integer("model.spk_embed_dim", 109)
    encoding_gate = kit.needs_utf8 if RELEASES.find(context).is_before("2.3") else _any_code_page
    list_format = kit.FileList(layout=loader.layout, encoding_gate=encoding_gate, names_clips=False)
    split = list_steps.list_split(context, list_format, kit.TRAIN, file, "", _route(loader, count), "filelist.txt")
    launch, remarks = (
        _launch(context, loader, file),
        () if context.options.batch_size else (Assumption.of(_BATCH_SIZE, "the config's batch size"),),
    )
    return loader.build_setup(reader, split, kit.Speakers("model.spk_embed_dim", count), launch, *remarks)


def _raw_setup(context: kit.Context) -> kit.Setup:
    rate = unit_lists.rate_to_train_at(context, "RVC", context.given("data.sampling_rate"))
    folder = context.out / _FOLDER
    step: str = Message(
        "The clips are at {rate} kHz; --sample-rate names another. In the web UI's Train tab, give a new experiment"
        ' name, choose {rate}k as the sample rate and {folder} as the training folder, and click "Process data",'
        ' "Feature extraction" and "Train model".',
        rate=rate // 1000,
        folder=folder.as_posix(),
    )
    step = sentences(step, _HIDDEN_RATE if rate == 32000 else "")
    if generator := find.named(context):
        choice = Message("Before you train, enter {path} as the pretrained base model G.", path=generator.as_posix())
        step = sentences(step, choice)
    needs = kit.Needs(audio=kit.AudioFormat(rate), voices=kit.Voices.ONE)
    return kit.raw_setup(context, kit.raw_folder(context, FlatFolder(folder=_FOLDER)), needs, step)


def _launch(context: kit.Context, loader: unit_lists.UnitLoader, file: Path | None) -> kit.Launch:
    launcher = next((start for script, start in _LAUNCHERS.items() if (context.root / script).is_file()), None)
    if launcher is None:
        version = RELEASES.find(context)
        launcher = list(_LAUNCHERS.values())[sum(map(version.is_before, ("2.3", "2.2")))]
    name = unit_lists.experiment_name(context, file)
    if file is None or name is None:
        return kit.Launch((), (sentences(_UI_REWRITES, _ITS_COMMAND),), (_FIXED_PLACE,))
    command = ("python", *launcher, "-e", name, *map(str, _arguments(context, loader, file)))
    reminders = (sentences(_UI_REWRITES, _OUR_COMMAND),)
    return kit.Launch(command, reminders, (_FIXED_PLACE,), places=unit_lists.places(context, file, name))


def _arguments(context: kit.Context, loader: unit_lists.UnitLoader, file: Path) -> Iterator[object]:
    rate, pitch = f"{loader.acoustics.rate // 1000}k", bool(loader.tracks)
    batch_size = loader.sampler.buckets.batch_size // loader.sampler.buckets.gpus
    is_v1 = any("3_feature256" in cell for row in context.sample(file)[:1] for cell in row)
    yield from ("-sr", rate, "-v", "v1" if is_v1 else "v2", "-f0", int(pitch), "-bs", batch_size)
    yield from ("-te", 200, "-se", 10, "-l", 1, "-c", 0, "-sw", 1, "-g", unit_lists.gpu_list(context))
    generator = find.named(context)
    for flag, network, own in (("-pg", "G", generator), ("-pd", "D", find.with_partners(generator).get("D"))):
        name = f"{'pretrained' if is_v1 else 'pretrained_v2'}/{'f0' if pitch else ''}{network}{rate}.pth"
        stock = (context.root / path for path in (f"assets/{name}", name))
        assumed = None if _in_checkout(context) else context.root / "assets" / name
        if found := own or next(filter(Path.is_file, stock), assumed):
            yield from (flag, words.relative(found, context.root))
    parser = context.source("train/utils.py")
    if parser and any(isinstance(node, ast.Constant) and node.value == "-li" for node in ast.walk(parser.tree)):
        yield from ("-li", 200)  # Mangio requires a log interval


def _read_loader(reader: kit.SettingsReader, file: Path | None) -> unit_lists.UnitLoader:
    widths = Counter(map(len, reader.context.sample(file)))
    tracks = () if widths[3] > widths[5] else (_COARSE, _HERTZ)
    reader.note("pitch", "on" if tracks else "off", "the list's columns")
    acoustics = kit.read_acoustics(reader, unit_lists.USUAL, wrong_rate="ValueError")
    batch_size, gpus = reader.batch_size("train.batch_size", 4, required=False), reader.gpus()
    loaders, stock = ("train/data_utils.py", "infer/lib/train/data_utils.py"), tuple(range(100, 1000, 100))
    # The script multiplies by the number of GPUs, and the sampler does so again.
    size, seconds = batch_size * gpus, unit_lists.frame_seconds(acoustics)
    sampler = kit.read_sampler(reader, _SCRIPTS, size, seconds, loaders=loaders, gpus=gpus, stock=stock)
    return unit_lists.UnitLoader(acoustics, sampler, divisor=1.0, units=_UNITS, tracks=tracks)


def _any_code_page(decoded: kit.Decoded) -> kit.Gate:
    """It tries the locale's encoding, UTF-8 and GBK."""
    gate = kit.needs_locale(decoded)
    return replace(gate, check=only(decoded.encoding != "gb18030", gate.check))


def _route(loader: unit_lists.UnitLoader, count: int) -> Iterator[Step]:
    yield from loader.start_up("RVC")
    yield from kit.bucket_steps(loader.sampler)
    yield from _audio_steps(loader)
    yield from _feature_steps(loader)
    yield crashes(speakers.speaker_not_a_number(), kit.NOT_A_NUMBER)
    yield crashes(speakers.speaker_out_of_range(count, "model.spk_embed_dim"), kit.OUTSIDE_EMBEDDING)


def _audio_steps(loader: unit_lists.UnitLoader) -> Iterator[Step]:
    yield from audio_steps.wav_reader_steps()
    yield from loader.rate_steps()
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(1.0, ~unit_lists.MUTE)
    overwritten = Crash(
        "ValueError", "The trainer stops with {exception} at its second visit.", says="File format .* not understood"
    )
    yield from loader.cache_name_steps(kit.READS_AS_WAV, overwritten)
    yield loader.cache.wrong_bins()
    yield damages(loader.cache.wrong_length(), caches.WRONG_TARGET)
    yield from loader.cache.wrong_content()
    yield damages(audio.non_finite_audio(), "The model's output turns into NaN, with no error.")
    yield from audio_steps.voice_steps(~MUTE)


def _feature_steps(loader: unit_lists.UnitLoader) -> Iterator[Step]:
    for feature in loader.features:
        yield from feature.loading_steps()
        yield damages(feature.non_finite(), "The model's output turns into NaN, with no error.")
    width = kit.dimension("units", 1)
    usual = (
        pl.when((width.filter(kit.USED) == 256).sum() > (width.filter(kit.USED) == 768).sum()).then(256).otherwise(768)
    )
    yield crashes(
        _UNITS.wrong_shape("[frames, 768] (v1: 256) like the others", (kit.rank("units") != 2) | (width != usual)),
        audio_steps.COLLATE,
    )
    yield from loader.length_steps()
    yield warns(loader.long_units(), "It may be of another recording.")
    yield from loader.coarse_steps()


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    if (target / "0_gt_wavs").is_dir() or (target / "filelist.txt").is_file():
        return kit.Fit.CERTAIN
    return kit.Fit.CERTAIN.when(
        any(len(row) in (3, 5) and row[1].endswith(".npy") and row[-1].strip().isdigit() for row in sample)
    )


_PRETRAINED = kit.CheckpointLoader(reactions=kit.STRICT, on_no_file=generators.NO_PRETRAINED)
_RESUMED = kit.CheckpointLoader(
    needs=generators.COUNTERS,
    needs_filled=("optimizer",),
    reactions=kit.TAKES_WHAT_FITS,
    with_optimizer={
        **dict.fromkeys(kit.PARTS, generators.BACK_TO_PRETRAINED),
        **dict.fromkeys(kit.SIZES, STALE_OPTIMIZER),
    },
    on_error=generators.BACK_TO_PRETRAINED,
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """The version and the use of pitch are arguments, which the prepared list gives away."""
    row = next(iter(context.sample(setup.training.path)), []) if not context.source_format else []
    match = re.search("3_feature(256|768)", "|".join(row))
    width, pitch = int(match[1]) if match else None, {3: False, 5: True}.get(len(row))
    rate = expect.number(context, "data.sampling_rate")
    files = "the list has pitch files" if pitch else "the list has no pitch files"
    expects = (
        expect.side(
            unit_lists.FEATURES,
            1,
            width,
            "features {found} wide (v1 has 256, and v2 768)",
            Message("the list's are {width}", width=width),
        ),
        expect.part("enc_p.emb_pitch.", pitch, "pitch embedding", files),
        generators.expect_speakers(context, "model.spk_embed_dim"),
    )
    usual = None
    if rate and width:
        name = f"pretrained{'' if width == 256 else '_v2'}/{'f0' if pitch else ''}G{rate // 1000}k.pth"
        usual = find.existing(context.root / name) or context.root / "assets" / name
    return unit_lists.plan_checkpoints(context, setup, (_RESUMED, _PRETRAINED), rate, usual, *expects)


RVC = kit.Trainer(
    name="rvc",
    title="RVC",
    upstream="RVC-Project/Retrieval-based-Voice-Conversion-WebUI",
    commit="4338f12",
    releases=RELEASES,
    setup=setup,
    keys_file=Path(__file__).with_name("rvc.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(kit.NOT_JSON, *kit.may_drop(lists.clips_in_subfolders)),
    amount=kit.Amount(
        "The trainer's FAQ recommends 10 to 50 minutes, or 5 of a very clean and distinct voice", minutes=10
    ),
    clip_lengths=kit.SINGING,
    programs=_SCRIPTS,
    detect=kit.Detect(
        keys=[["model.spk_embed_dim"]],
        not_keys=["data.training_files", "model.text_enc_hidden_dim"],
        data=data_fit,
        marks=("train/dataset/extract_hubert_feature.py", "infer/modules/train/train.py"),
        traces=r"retrieval.based|\brvc|infer/(lib|modules)/train",
        is_shipped=unit_lists.is_mute_folder,
        own_config=kit.config_beside,
    ),
    needs_text=False,
)
