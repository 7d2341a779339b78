"""FullSubNet, a speech enhancer. It mixes three lists as it trains, and validates from folders."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.core.messages import Message, phrases
from tts_datacheck.route.samplers import rows_in_whole_batches
from tts_datacheck.rules import audio, batches, config, lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import find, runs
from tts_datacheck.trainers.fullsubnet import validation
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, drops, only
from tts_datacheck.trainers.shared import audio_steps, list_steps

_LAYOUT = kit.Layout(("path",), trims=False)
_BEARABLE_LOSS = 0.05  # of the rows
_ARGS, _LOADER = "train_dataset.args", "train_dataset.dataloader"
_LISTS = {kit.TRAIN: "clean_dataset", "noise": "noise_dataset", "rir": "rir_dataset"}
_OTHER_ARGUMENTS: dict[str, Any] = {
    "silence_length": 0.2,
    "target_dB_FS": -25,
    "sub_sample_length": 3.072,
    "pre_load_clean_dataset": False,
    "pre_load_noise": False,
    "pre_load_rir": False,
    "num_workers": 36,
}
_ARGUMENTS = Crash("TypeError", AT_START, says=r"__init__\(\) (missing|got an unexpected keyword)")
_SAVE_DIR, _USUAL_SAVE_DIR = "meta.save_dir", "~/Experiments/FullSubNet"
_ENDLESS_COPY = Crash(
    "Error",
    "The trainer copies its checkout into that folder again and again, and stops with shutil.{exception} or a full"
    " disk.",
    says="File name too long",
    inside="_copytree",
)
_DROP_BAND = Crash("AssertionError", kit.AT_FIRST_STEP, says="batch size should larger than the num_groups")


@dataclass(frozen=True)
class _Batches:
    size: int
    gpus: int
    drop_last: bool
    groups: int  # a batch must have more rows than this


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, _ARGUMENTS)
    reader.accept("acoustics.sr", f"{_LOADER}.num_workers")
    rate = reader.integer(f"{_ARGS}.sr", 16000)
    reverb = _read_mixing(reader)
    batching = _read_batches(reader)
    routes = {
        kit.TRAIN: _clean(batching),
        "noise": _drawn_at_random("noise list", True),
        "rir": _drawn_at_random("list of room responses", reverb > 0),
    }
    splits = (*(_split(reader, name, route) for name, route in routes.items()), validation.split(reader))
    _refuse_extra_arguments(reader)
    _refuse_saving_in_checkout(reader)
    return kit.Setup(
        splits=splits,
        # Its lists have no place for the texts of a converted set.
        derive=lambda rows, prober: validation.with_twins(rows.with_columns(text=pl.lit(None, pl.String)), prober),
        needs=kit.Needs(audio=kit.AudioFormat(rate), converts_all=bool(context.source_format)),
        launch=_launch(context, batching.gpus),
        resolved=reader.finish(),
    )


def _launch(context: kit.Context, gpus: int) -> kit.Launch:
    """-P only switches the loading on: the trainer then takes the path from a key that no shipped config has."""
    start = find.named(context)
    preload = ("-P", context.named(start)) if start else ()
    return kit.Launch(
        ("torchrun", "--standalone", f"--nproc_per_node={gpus}", "train.py", "-C", "{config}", *preload),
        checkpoint_key="preloaded_model_path",
        config_edits=lambda out: (*_trainer_path_from_root(context), *_own_run(context)),
    )


def _own_run(context: kit.Context) -> tuple[kit.Edit, ...]:
    """A run is named after its config, and every repaired config has one name."""
    folder = context.given(_SAVE_DIR)
    if not isinstance(folder, str):
        return ()
    # The command runs in the recipe's folder, also if the checkout is on another machine.
    is_near = not (folder.startswith(("~", "../../../")) or os.path.isabs(folder) or _find_checkout(context))
    shared = re.sub(r"(/my_voice-\w{6})?/*$", "", folder, count=1) or "."
    shared = _USUAL_SAVE_DIR if is_near or _is_in_checkout(context, folder) else shared
    return (kit.Edit.of(_SAVE_DIR, f"{shared}/{runs.name(context)}"),)


def _find_checkout(context: kit.Context) -> Path | None:
    """The one around the root, unless an edit has taken out its backup of itself."""
    tops = (context.root, *list(context.root.parents)[:3])
    backup = r"^ *(shutil\.copytree)\((?![\s\S]{0,300}ignore=)"
    return next((top for top in tops if kit.stated_in(top / "audio_zen/trainer/base_trainer.py", backup)), None)


def _is_in_checkout(context: kit.Context, folder: str) -> bool:
    top, path = _find_checkout(context), context.resolve(folder or ".")
    if not (top and path):
        return False
    if folder.startswith("~"):
        path = Path(os.path.expanduser(path.relative_to(context.root)))
    return Path(os.path.realpath(context.root / path)).is_relative_to(os.path.realpath(top))


def _refuse_saving_in_checkout(reader: kit.SettingsReader) -> None:
    folder = reader.peek(_SAVE_DIR)
    is_inside = isinstance(folder, str) and _is_in_checkout(reader.context, folder)
    reader.refuse(_ENDLESS_COPY, _SAVE_DIR, folder, "a folder outside the checkout", is_inside, _USUAL_SAVE_DIR)


def _split(reader: kit.SettingsReader, name: str, route: Iterator[Step]) -> kit.Split:
    key = f"{_ARGS}.{_LISTS[name]}"
    file = list_steps.named_list(
        reader,
        key,
        reader.context.target if name == kit.TRAIN else None,
        is_target=name == kit.TRAIN,
        expands_home=True,
    )
    offset = reader.integer(f"{key}_offset", 0, least=0)
    limit = reader.value(f"{key}_limit", False, shown=False)
    index = pl.int_range(pl.len())
    unread = (index < offset) | (index >= offset + limit if type(limit) is int and 0 < limit < 2**31 else False)
    list_format = kit.FileList(layout=_LAYOUT, expands_home=True, encoding_gate=kit.needs_locale)
    split = list_steps.list_split(reader.context, list_format, name, file, key, (kit.stops(unread), *route))
    return replace(split, output="clean.txt") if name == kit.TRAIN else replace(split, is_speech=False)


def _read_mixing(reader: kit.SettingsReader) -> float:
    """Returns the share of clips that get reverb."""
    reader.require({f"{_ARGS}.{name}": value for name, value in _OTHER_ARGUMENTS.items()})
    key = f"{_ARGS}.target_dB_FS_floating_value"
    swing = reader.number(key, 10, least=0)
    raises = Crash("ValueError", kit.AT_FIRST_ROW, says="low >= high", inside="snr_mix")
    reader.refuse(raises, key, swing, "above 0", swing == 0, 1)
    key = f"{_ARGS}.snr_range"
    span = reader.value(key, [-5, 20])
    usable = isinstance(span, list) and len(span) == 2 and all(type(end) is int for end in span) and span[0] <= span[1]
    reader.refuse(Crash("AssertionError", AT_START, says="SNR"), key, span, "two rising whole numbers", not usable)
    key = f"{_ARGS}.reverb_proportion"
    share = reader.number(key, 0.75, least=0)
    reader.refuse(Crash("AssertionError", AT_START, says="reverb"), key, share, "between 0 and 1", share > 1)
    return share


def _read_batches(reader: kit.SettingsReader) -> _Batches:
    key = f"{_LOADER}.batch_size"
    size, groups = (
        reader.batch_size(key, 32, required=False),
        reader.integer("model.args.num_groups_in_drop_band", 0, required=False, least=0),
    )
    reader.refuse(_DROP_BAND, key, size, "over num_groups_in_drop_band", size <= groups, groups + 1, limit=groups)
    return _Batches(size, reader.gpus(), reader.boolean(f"{_LOADER}.drop_last", reader.config is None), groups)


def _refuse_extra_arguments(reader: kit.SettingsReader) -> None:
    for table in (_ARGS, validation.ARGS):
        given = reader.config.get(table) if reader.config else None
        keys = (
            (f"{table}.{name}" for name in given if not reader.context.keys.source.has_word(name))
            if isinstance(given, dict)
            else ()
        )
        reader.add(
            crashes(
                config.unexpected_key(tuple(key for key in keys if tuple(key.split(".")) not in reader.known)),
                _ARGUMENTS,
            )
        )


def _loading() -> Iterator[Step]:
    blank, *others = list_steps.line_checks("path")
    yield crashes(blank, Crash("IsADirectoryError", AT_THE_ROW, says="Is a directory"))
    yield from (crashes(check, audio_steps.CLIP_NOT_FOUND) for check in (*others, *list_steps.name_checks()))
    yield list_steps.NO_JUNK
    yield crashes(audio.missing_audio(), audio_steps.CLIP_NOT_FOUND)
    yield from audio_steps.decoder_steps(audio_steps.NO_BACKEND)
    yield crashes(audio.non_finite_audio(), audio_steps.NOT_FINITE)
    yield from audio_steps.voice_steps()


def _clean(batching: _Batches) -> Iterator[Step]:
    yield kit.plain_batches(batching.size, batching.gpus, batching.drop_last)
    each = (kit.USED.sum() + batching.gpus - 1) // batching.gpus
    size, gpus = batching.size, batching.gpus
    why = Message("There are fewer rows than one batch of {size} for each of {gpus} GPUs", size=size, gpus=gpus)
    advice, is_few = "Lower the batch size, use fewer GPUs, or add clips.", each < (size if batching.drop_last else 1)
    few = batches.nothing_to_train(why, advice, is_few, general="There are fewer rows than one batch")
    yield crashes(
        few,
        Crash(
            "ZeroDivisionError",
            kit.AT_FIRST_EPOCH_END,
            says="by zero",
            inside="_train_epoch",
        ),
    )
    yield kit.Computed(lambda state: _last_batch(state, batching), kit.may_drop(batches.lost_tail))
    yield from _loading()
    yield crashes(
        audio.not_mono(), Crash("AssertionError", AT_THE_ROW, says="Only support 1D data|^$", inside="subsample")
    )


def _last_batch(state: kit.Walk, batching: _Batches) -> None:
    """The sampler's epoch is never set, so every epoch has the same order and the same last batch."""
    listed = state.rows.filter(kit.USED)["row"]
    tail = kit.ceil_div(len(listed), batching.gpus) % batching.size
    key = f"{_LOADER}.drop_last"
    if not tail or (len(listed) <= (batching.size - 1) * batching.gpus and batching.drop_last):
        return
    if not batching.drop_last:
        summary = Message(
            "The last batch has {count} rows, and needs over {groups}", count=tail, groups=batching.groups
        )
        is_small = tail <= batching.groups < batching.size
        small = config.inconsistent_keys(
            summary, Message("Set {key} to true.", key=key), is_small, kit.Edit.of(key, True)
        )
        state.meet(crashes(small, replace(_DROP_BAND, when=kit.AT_FIRST_EPOCH_END)))
        return
    trained = listed.gather(rows_in_whole_batches(len(listed), batching.size, batching.gpus))
    lost = ~pl.col("row").is_in(trained.implode()) & pl.col("is_row")
    edits = _keeping_the_tail(kit.ceil_div(len(listed), batching.gpus), batching)
    settings = (Message("{key} to {value}", key=edit.key[-1], value=str(edit.value).lower()) for edit in edits)
    advice = "Choose a batch size that divides the number of rows."
    if edits:
        advice = Message("Set {settings}, as `datacheck fix` does.", settings=phrases(" and ", settings))
    state.meet(drops(batches.lost_tail(lost, advice, edits), fate="unused"))


def _keeping_the_tail(each: int, batching: _Batches) -> tuple[kit.Edit, ...]:
    """A short last batch must have more rows than there are groups. Only a large loss is worth another batch size."""
    keep = kit.Edit.of(f"{_LOADER}.drop_last", False)
    if each % batching.size > batching.groups:
        return (keep,)
    if each % batching.size <= each * _BEARABLE_LOSS:
        return ()
    sizes = (*range(batching.size - 1, batching.groups, -1), batching.size + 1, batching.size + 2)
    size = next((size for size in sizes if each % size == 0 or each % size > batching.groups), None)
    return (kit.Edit.of(f"{_LOADER}.batch_size", size), keep) if size else ()


def _drawn_at_random(what: str, needed: bool) -> Iterator[Step]:
    empty = kit.as_whole(~kit.USED.any(), lists.empty_list(what, "Add recordings to it."))
    yield crashes(
        only(needed, empty),
        Crash(
            "IndexError",
            kit.AT_FIRST_ROW,
            says="Cannot choose from an empty sequence|list index out of range",
            inside="_random_select_from|_select_noise_y",
        ),
    )
    if not needed:
        yield kit.stops(pl.lit(True))
    yield from _loading()


def _trainer_path_from_root(context: kit.Context) -> tuple[kit.Edit, ...]:
    """The trainer's class is imported from the config's own folder, which a moved config would lose."""
    path = context.config.get("trainer.path") if context.config else None
    if context.config is None or not isinstance(path, str) or path.count(".") != 1:
        return ()
    folder = context.config.path.parent
    inside = folder != context.root and folder.is_relative_to(context.root)
    return (kit.Edit.of("trainer.path", ".".join((*folder.relative_to(context.root).parts, path))),) if inside else ()


FULLSUBNET = kit.Trainer(
    name="fullsubnet",
    title="FullSubNet",
    upstream="Audio-WestlakeU/FullSubNet",
    commit="e974483",
    releases=kit.Releases(("e974483", "0.2"), kit.in_git("recipes/dns_interspeech_2020/train.py")),
    setup=setup,
    keys_file=Path(__file__).with_name("fullsubnet.keys.json"),
    amount=kit.Amount(
        "The trainer's documentation names no amount, and trains on 65,000 clips of 30 s from many speakers"
    ),
    programs=("train.py", "../train.py", "recipes/dns_interspeech_2020/train.py"),
    detect=kit.Detect(
        keys=[[_ARGS, validation.ARGS], [f"{_ARGS}.clean_dataset"]],
        marks=("dataset_validation.py",),
        traces="fullsubnet|audio_zen",
        code=(r"dataset_(train|validation)\.py:.*", ".*:(_(train|validation)_epoch|drop_band|subsample|snr_mix)"),
        data_keys=tuple(f"{_ARGS}.{name}" for name in _LISTS.values()),
    ),
    needs_text=False,
)
