"""`rvc/train/train.py`. It reads logs/<name>, and takes its batch size from the command line."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.audio.header import probe_header
from tts_datacheck.core import words
from tts_datacheck.core.messages import Assumption, Message
from tts_datacheck.measure.tensors.checkpoints import BrokenCheckpointError, OpaqueCheckpointError, read_checkpoint
from tts_datacheck.route.samplers import length_counts
from tts_datacheck.rules import audio, batches, config, features, is_of, speakers
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.applio import releases
from tts_datacheck.trainers.checkpoints import find
from tts_datacheck.trainers.checkpoints.expect import config_value
from tts_datacheck.trainers.kit import AT_THE_ROW, Crash, Step, crashes, damages, only, warns
from tts_datacheck.trainers.rvc import unit_lists
from tts_datacheck.trainers.rvc.unit_lists import LAYOUT, MUTE, UNIT_FRAMES
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps
from tts_datacheck.trainers.shared.acoustics import TRAINING_KEYS

SCRIPT, LIST, SLICES = "rvc/train/train.py", "filelist.txt", "sliced_audios"
RATE, WIDTH, BATCH_SIZE, VOCODER = "data.sample_rate", "model.text_enc_hidden_dim", "batch_size", "vocoder"
BOUNDARIES = (50, *range(100, 1000, 100))
STOCK_SPEAKERS = 109
_INFO = "model_info.json"  # it names the embedder, and counts the speakers
_STOCK_VOCODER = "HiFi-GAN"
_FEWEST_STEPS, _LARGEST_BATCH = 3, 50
_STEP = Message('"Extract Features"')
_UNITS = kit.Feature("units", "feature in extracted", _STEP, listed="feature_path")
_TRACKS = (
    kit.Feature("coarse", "coarse pitch track (f0)", _STEP, listed="f0_path"),
    kit.Feature("hertz", "pitch track (f0_voiced)", _STEP, listed="f0nsf_path"),
)
_KEYS = {key: value for key, value in TRAINING_KEYS.items() if key not in ("train.epochs", "train.log_interval")}
_TEMPLATE_KEYS = (
    RATE, "data.hop_length", "data.filter_length", "data.win_length", "data.n_mel_channels", "train.segment_size",
    "model.upsample_rates", "model.upsample_kernel_sizes",
)  # fmt: skip
# What differs between the files in rvc/configs.
_TEMPLATES = {
    24000: (24000, 240, 1024, 1024, 80, 8640, [10, 6, 2, 2], [20, 12, 4, 4]),
    32000: (32000, 320, 1024, 1024, 80, 12800, [10, 8, 2, 2], [20, 16, 4, 4]),
    40000: (40000, 400, 2048, 2048, 125, 12800, [10, 10, 2, 2], [16, 16, 4, 4]),
    48000: (48000, 480, 2048, 2048, 128, 17280, [12, 10, 2, 2], [24, 20, 4, 4]),
}
_UNDECODABLE = Crash("LibsndfileError", AT_THE_ROW, says="Error opening", inside="load_wav_to_torch")
_NO_LOWEST_LOSS = Crash(
    "AttributeError",
    kit.AT_FIRST_EPOCH_END,
    "'float' object has no attribute 'detach'",
)
_OTHER_WIDTH = Crash("RuntimeError", AT_THE_ROW, says="mat1 and mat2 shapes cannot be multiplied", inside="encoders.py")
_BLAMES_THE_MODEL = "The trainer ends at start-up, with a message that blames the pretrained model."
_NOT_ENOUGH = 'The trainer prints "Not enough data present in the training set" and ends. The web UI reports success.'
NUMBERING = "A subfolder's name becomes its speaker's number. `datacheck fix` numbers the speakers from 0."
_ASSUMED_BATCH = "Applio takes its batch size from the web UI or its command. If that is not 4, give --batch-size."
_FIXED_PLACE = (
    "Before you train, put the repair in place with `datacheck fix --apply`: Applio reads its list and config only"
    " from logs/<name>."
)
_LIST_IS_REMADE = Message(
    'Start training with the command below or "Start Training". {step} would write the list anew.', step=_STEP
)


@dataclass(frozen=True)
class _Settings:
    folder: Path
    loader: unit_lists.UnitLoader
    width: int
    speakers: int | None  # None if a checkpoint decides that cannot be read
    skips_bad_steps: bool
    batch_factor: int


def setup(context: kit.Context) -> kit.Setup:
    file = unit_lists.list_of(context)
    reader = kit.SettingsReader(context)
    settings = _read_settings(reader, file.parent if file else context.root)
    rate, buckets = settings.loader.acoustics.rate, settings.loader.sampler.buckets
    name, batch_size = (
        unit_lists.experiment_name(context, file) or "NAME",
        buckets.batch_size // _batch_factor(reader.context),
    )
    split = list_steps.list_split(context, kit.FileList(layout=LAYOUT), kit.TRAIN, file, "", _route(settings), LIST)
    launch = kit.Launch(
        command=command(reader, name, rate, batch_size),
        inner_command=_script_command(reader, name, rate, batch_size),
        places=unit_lists.places(context, file, name, _INFO),
        reminders=(_LIST_IS_REMADE,),
        reminders_unless_applied=(_FIXED_PLACE,),
    )
    remarks = (
        ()
        if context.options.batch_size or context.given(BATCH_SIZE)
        else (Assumption.of(_ASSUMED_BATCH, "a batch size of 4"),)
    )
    speakers = kit.Speakers(count=settings.speakers or STOCK_SPEAKERS)
    return settings.loader.build_setup(reader, split, speakers, launch, *remarks)


def command(reader: kit.SettingsReader, name: str, rate: int, batch_size: int) -> tuple[str, ...]:
    context = reader.context.beside(SCRIPT)
    values: dict[str, object] = {"sample_rate": rate, "batch_size": batch_size, "save_every_epoch": 10}
    values |= {"total_epoch": 200} | ({"gpu": unit_lists.gpu_list(context)} if reader.gpus() > 1 else {})
    values |= {"vocoder": vocoder} if (vocoder := reader.text(VOCODER)) else {}
    if generator := find.named(context):
        stock = f"rvc/models/pretraineds/{(vocoder or _STOCK_VOCODER).lower()}/f0D{rate // 1000}k.pth"
        partner = find.with_partners(generator).get("D")
        values |= {"custom_pretrained": True, "g_pretrained_path": context.named(generator)}
        values |= {"d_pretrained_path": context.named(partner) if partner else stock}
    return releases.core_command(context, "train", name, values)


def _script_command(reader: kit.SettingsReader, name: str, rate: int, batch_size: int) -> tuple[str, ...]:
    """What core.py starts, here without pretrained files and with every switch off."""
    overtraining = (False, 50) if releases.is_before(reader.context, "3.6.4") else ()
    switches = (False, False, False, *overtraining, False, reader.text(VOCODER) or _STOCK_VOCODER, False)
    values = (name, 10, 200, None, None, unit_lists.gpu_list(reader.context), batch_size, rate, *switches)
    return ("python", SCRIPT, *map(str, values))


def _batch_factor(context: kit.Context) -> int:
    """Earlier releases multiply by the number of GPUs, and the sampler does so again."""
    return (context.options.gpus or 1) if releases.is_before(context, "3.6.3") else 1


def read_batch_size(reader: kit.SettingsReader) -> int:
    return reader.batch_size(BATCH_SIZE, 4, required=False)


def _read_settings(reader: kit.SettingsReader, folder: Path) -> _Settings:
    sliced_at = (
        kit.commonest_rate(replace(reader.context, target=folder / SLICES)) if (folder / SLICES).is_dir() else None
    )
    usual = unit_lists.USUAL
    if reader.config is None and sliced_at in _TEMPLATES:
        rate, hop, fft, window, mels, segment, *_ = _TEMPLATES[sliced_at]
        usual = kit.Acoustics(rate, hop, fft, window, segment, mels=mels)
    acoustics = kit.read_acoustics(reader, usual, "ValueError", RATE, _KEYS)
    if sliced_at in _TEMPLATES:
        reader.add(kit.Gate(_outdated_config(acoustics.rate, sliced_at), "crash", _BLAMES_THE_MODEL), RATE)
    batch_size, seconds = read_batch_size(reader) * _batch_factor(reader.context), unit_lists.frame_seconds(acoustics)
    sampler = kit.read_sampler(
        reader, (SCRIPT,), batch_size, seconds, loaders=("rvc/train/data_utils.py",), stock=BOUNDARIES
    )
    sampler = replace(sampler, buckets=replace(sampler.buckets, fewest_steps=_FEWEST_STEPS), settings_name="config")
    return _Settings(
        folder,
        unit_lists.UnitLoader(acoustics, sampler, divisor=None, units=_UNITS, tracks=_TRACKS),
        reader.integer(WIDTH, 768, required=False),
        _speaker_count(reader, folder, _find_pretrained(reader, acoustics.rate)),
        config_value(reader.context.root / "assets/config.json", "precision") == "fp16",
        _batch_factor(reader.context),
    )


def _outdated_config(configured: int, sliced_at: int) -> kit.Check:
    summary = Message(
        "The slices are at {found} Hz, but the config is for {wanted} Hz", found=sliced_at, wanted=configured
    )
    advice = Message(
        "Extraction never replaces a config. Delete it and run {step} again, or let `datacheck fix` correct it.",
        step=_STEP,
    )
    edits = map(kit.Edit.of, _TEMPLATE_KEYS, _TEMPLATES[sliced_at])
    return config.inconsistent_keys(summary, advice, configured != sliced_at, *edits)


def _find_pretrained(reader: kit.SettingsReader, rate: int) -> Path | None:
    """The generator of --checkpoint, or the stock one, which the trainer takes only with its discriminator."""
    root = reader.context.root
    if named := find.named(reader.context):
        return named
    folder = root / "rvc/models/pretraineds" / (reader.text(VOCODER) or _STOCK_VOCODER).lower()
    files = [folder / f"f0{network}{rate // 1000}k.pth" for network in "GD"]
    absent = next((file for file in files if not os.path.isfile(file)), None)
    step = "`python core.py prerequisites`"
    check = features.missing_step(absent or folder, step, bool(absent) and os.path.isfile(root / SCRIPT))
    then = "Unless you choose pretrained files of your own, the trainer starts from nothing, with no warning."
    reader.add(warns(check, then))
    return None if absent else files[0]


def _speaker_count(reader: kit.SettingsReader, folder: Path, pretrained: Path | None) -> int | None:
    count, counted = (
        reader.integer("model.spk_embed_dim", STOCK_SPEAKERS),
        kit.read_if_valid(folder / _INFO),
    )
    if generator := find.newest(folder, "G_*.pth") or pretrained:
        try:
            count = read_checkpoint(generator).shapes("model")["emb_g.weight"][0]
        except (BrokenCheckpointError, OpaqueCheckpointError, LookupError):
            return None
        reader.note("speakers", count, words.shown(generator))
    elif (
        counted
        and type(listed := counted.get("speakers_id")) is int
        and listed > 0
        and "embedder_model" in counted.data
    ):
        count = listed
        reader.note("speakers", count, "model_info.json, as no pretrained generator was found")
    return count


def _route(settings: _Settings) -> Iterator[Step]:
    loader = settings.loader
    yield lambda state: _first_slice(state, settings)
    yield from loader.start_up("Applio")
    yield from kit.bucket_steps(loader.sampler, too_few=lambda state: _count_steps(state, settings))
    yield from _feature_steps(settings)
    yield from _audio_steps(loader)
    yield from _length_steps(loader, loader.sampler.buckets.batch_size)
    yield from _speaker_steps(settings.speakers)
    for check in (audio.non_finite_audio(), *map(kit.Feature.non_finite, loader.features)):
        yield _non_finite_step(check, settings)


def _first_slice(state: kit.Walk, settings: _Settings) -> None:
    """The script tries the rate of whichever slice the system lists first, be it in the list or not."""
    rate, first = settings.loader.acoustics.rate, next((settings.folder / SLICES).glob("[!.]*.wav"), None)
    if first is None or state.rows.select(((pl.col("rate") != rate) & ~MUTE).mean()).item() == 1:
        return
    listed = state.rows.filter(pl.col("original_audio") == first.as_posix())["rate"]
    found = listed[0] if len(listed) else probe_header(first.as_posix()).get("rate")
    summary = Message(
        "The first file in {folder}, {name}, is at {found} Hz, and the config is for {rate} Hz",
        folder=SLICES,
        name=first.name,
        found=found,
        rate=rate,
    )
    advice = "`datacheck fix` converts it." if len(listed) else "Move it out of that folder: the list does not name it."
    check = replace(audio.wrong_rate(rate), summary=summary, advice=advice, where=found not in (None, rate))
    state.meet(kit.Gate(check, "crash", _BLAMES_THE_MODEL))


def _count_steps(state: kit.Walk, settings: _Settings) -> None:
    buckets, factor = settings.loader.sampler.buckets, settings.batch_factor
    rows, steps = state.rows, state.batching.steps if state.batching else 0
    if steps >= _FEWEST_STEPS or rows.select((kit.USED & ~kit.ON_DISK).any()).item():
        return
    state.batching = state.batching and replace(state.batching, starts=False)
    if rows.select((kit.USED & ~MUTE).any()).item():
        counts, sizes = length_counts(rows), range(min(buckets.batch_size // factor, _LARGEST_BATCH), 0, -1)
        enough = (
            size for size in sizes if replace(buckets, batch_size=size * factor).epoch(counts).steps >= _FEWEST_STEPS
        )
        check = batches.too_few_steps(
            steps, _FEWEST_STEPS, next((kit.Edit.of(BATCH_SIZE, size) for size in enough), None)
        )
    elif rows.is_empty():
        advice: str = Message(
            "Run {step} again, and read its console: it reports success even if it fails.", step=_STEP
        )
        check = batches.nothing_to_train("The list is empty", advice)
    else:
        advice = 'Cure what leaves the rows out. For long recordings, preprocess again with "Automatic" cutting.'
        check = batches.nothing_to_train("No row with a voice reaches a batch", advice)
    state.meet(kit.Gate(check, "crash", _NOT_ENOUGH))


def _feature_steps(settings: _Settings) -> Iterator[Step]:
    for feature in settings.loader.features:
        yield from feature.loading_steps()
    wrong = (kit.rank("units") != 2) | (kit.dimension("units", 1) != settings.width)
    shape = Message("[frames, {width}] as {key} says", width=settings.width, key=WIDTH)
    yield crashes(_UNITS.wrong_shape(shape, wrong), _OTHER_WIDTH)
    yield from settings.loader.coarse_steps()


def _audio_steps(loader: unit_lists.UnitLoader) -> Iterator[Step]:
    yield from audio_steps.soundfile_steps(_UNDECODABLE)
    yield from loader.rate_steps()
    yield from caches.stereo_steps()
    yield audio_steps.level_gate(1.0, pl.col("integer_scale"))
    yield from loader.cache_name_steps(
        pl.col("decodes"), replace(_UNDECODABLE, when="The trainer stops with {exception} at its second visit.")
    )
    yield loader.cache.wrong_bins()
    yield from loader.cache.wrong_content()
    yield from audio_steps.voice_steps(~MUTE)


def _length_steps(loader: unit_lists.UnitLoader, batch_size: int) -> Iterator[Step]:
    """Everything is cut to the shorter of units and spectrogram. If both are stale, that can exceed the audio."""
    acoustics, seen = loader.acoustics, pl.min_horizontal(UNIT_FRAMES, caches.FRAMES)
    fatal = kit.outgrows_batch(seen, pl.col("spec_frames"), batch_size) | (seen <= acoustics.segment_frames - 3)
    yield crashes(only(fatal, loader.cache.wrong_length()), audio_steps.SLICING)
    yield damages(only(~fatal, loader.cache.wrong_length()), "The trainer learns from them in place of the audio.")
    yield from loader.length_steps()
    yield damages(loader.long_units(), "It is of an older slice, and the trainer learns from it with no error.")
    own = pl.min_horizontal(UNIT_FRAMES, "spec_frames")
    short = only(
        pl.any_horizontal(loader.short_units().where).not_(),
        batches.under_segment(own, acoustics.segment_frames, acoustics.hop / acoustics.rate),
    )
    yield crashes(only(own <= acoustics.segment_frames - 3, short), audio_steps.SLICING)
    yield warns(only(own > acoustics.segment_frames - 3, short), "They get by on a longer clip's padding.")


def _speaker_steps(count: int | None) -> Iterator[Step]:
    several, named = pl.col("speaker").drop_nulls().n_unique() > 1, speakers.speaker_not_a_number()
    yield damages(only(several, named), "The trainer prints a message, and learns them all as speaker 0.")
    yield warns(only(~several, named), "The trainer prints a message for each, and takes them for speaker 0.")
    if count is None:
        yield kit.unchecked(
            "Speaker numbers, as the checkpoint cannot be read",
            pl.col("speaker_id") > 0,
        )
    else:
        check = speakers.speaker_out_of_range(count, Message("The model's number of speakers"))
        yield crashes(replace(check, advice=NUMBERING), kit.OUTSIDE_EMBEDDING)


def _non_finite_step(check: kit.Check, settings: _Settings) -> Step:
    """If the very first loss is NaN, so are all later ones, and the script never has a lowest one to print."""

    def step(state: kit.Walk) -> None:
        if settings.skips_bad_steps:
            return state.meet(damages(check, "Every step that holds one is skipped."))
        matters = state.rows.select(pl.any_horizontal(check.where).any()).item()
        first = settings.loader.sampler.buckets.first_step(state.rows, 1, loader_shuffles=False) if matters else []
        state.meet(crashes(only(pl.col("row").is_in(first), check), _NO_LOWEST_LOSS))
        then = "The model's weights turn into NaN, with no error."
        return state.meet(damages(only(~pl.col("row").is_in(first), check), then))

    return kit.Computed(step, [crashes(check, _NO_LOWEST_LOSS)] if is_of(check, audio.non_finite_audio) else [])
