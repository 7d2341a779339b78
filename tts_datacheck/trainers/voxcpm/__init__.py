"""VoxCPM. Hugging Face's `datasets` makes a table of its lists, and one script trains on that."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import read_config
from tts_datacheck.formats.json_lines import AUDIO, REFERENCE, TEXT, holds, stated
from tts_datacheck.rules import audio, batches, checkpoints, config
from tts_datacheck.rules import json_lines as rules
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import runs
from tts_datacheck.trainers.kit import AT_START, AT_THE_BATCH, AT_THE_ROW, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.shared import audio_steps, json_lists, list_steps, model_folders, references
from tts_datacheck.trainers.shared.json_lists import AS_SAVED, lacking, null_in_column
from tts_datacheck.trainers.shared.model_folders import ModelFolder
from tts_datacheck.trainers.voxcpm.lengths import Model, with_lengths

_SCRIPT, _MODEL = "scripts/train_voxcpm_finetune.py", "pretrained_path"
_LISTS = {kit.TRAIN: ("train_manifest", "train.jsonl"), kit.VALIDATION: ("val_manifest", "val.jsonl")}
_FIRST_CONFIG = Path(__file__).with_name("first_config.yaml")
_SHARE_WITH_REFERENCE = 0.4  # its guide advises 30 to 50%

_NO_AUDIO = Crash("ValueError", AT_START, "Expected 'audio' column in manifest")
_NO_TEXT = Crash("ValueError", AT_START, "Tokenization failed|Column to remove .'text'. not in the dataset")
_NO_PATH = Crash("TypeError", AT_THE_ROW, "'NoneType' object is not subscriptable|Couldn't cast array", r"data\.py:\w+")
_NO_ID = Crash("TypeError", AT_START, r"not supported between instances of .*'NoneType'", r"\w*finetune\.py:train")
_NAMED_ID = Crash("ValueError", AT_START, r"invalid literal for int\(\)", r"\w*voxcpm_finetune\.py:train")
_NO_DURATION = Crash("TypeError", AT_START, r"float\(\) argument must be .*'NoneType'", r"data\.py:\w*lengths")
_FOLDER = Crash("IsADirectoryError", AT_THE_ROW, "Is a directory", r"audio\.py:decode_example")
_NO_SAMPLES = Crash(
    "RuntimeError", AT_THE_BATCH, "Kernel size can't be greater|Calculated padded", r"audio_vae\w*\.py:\w+"
)
_NO_BATCH = Crash("StopIteration", kit.AT_FIRST_STEP, "^$", "get_next_batch")
_OTHER_RATE = Crash("AssertionError", AT_START, "sample_rate mismatch: config says")
_NO_KEY = Crash("TypeError", AT_START, r"train\(\) missing \d required positional")
_OTHER_KEY = Crash("TypeError", AT_START, r"train\(\) got an unexpected keyword")
_NO_MODEL = Crash("FileNotFoundError", AT_START, r"No such file or directory: '/path/to/")

_LIST_FORMAT = json_lists.table_format(("duration", "ref_duration", "dataset_id"), _NO_AUDIO)


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, _NO_KEY)
    folder, model = _read_model(reader)
    batch_size, gpus = reader.batch_size("batch_size", 1, required=False), reader.gpus()
    budget = int(reader.number("max_batch_tokens", 0, False, least=0)) if reader.peek("max_batch_tokens") else 0
    most = budget // batch_size if budget else None
    paths = {kit.TRAIN: list_steps.named_list(reader, "train_manifest", context.target, is_target=True)}
    validation = context.options.val or context.resolve(reader.peek("val_manifest"))
    if validation or context.source_format or context.options.min_val:
        paths[kit.VALIDATION] = None if context.source_format and not context.options.val else validation
    routes = {
        kit.TRAIN: (*_list_steps(), *_filter_steps(most), *_row_steps(model), *_batch_steps(batch_size, gpus)),
        kit.VALIDATION: (*_list_steps(), *_row_steps(model)),
    }
    return kit.Setup(
        splits=tuple(_split(context, name, path, routes[name]) for name, path in paths.items()),
        derive=lambda rows, prober: with_lengths(json_lists.derive_table(rows, prober), model, most),
        needs=kit.Needs(
            resamples_to=model.rate,
            voices=kit.Voices.FROM_CLIP,
            validation=kit.Validation(1, 20),
            references=kit.References(share=_SHARE_WITH_REFERENCE if model.takes_references else 0),
        ),
        launch=_launch(
            context, folder, {"sample_rate": model.rate, "batch_size": batch_size, "max_batch_tokens": budget}
        ),
        resolved=reader.finish(),
    )


def _split(context: kit.Context, name: str, path: Path | None, route: tuple[Step, ...]) -> kit.Split:
    key, output = _LISTS[name]
    split = list_steps.delimited_split(context, _LIST_FORMAT, name, path, key, route, output, json_lists.NO_LIST)
    is_unnamed = name == kit.VALIDATION and path is None
    return replace(split, config_key=key, absence=_LIST_FORMAT.stand_in() if is_unnamed else split.absence)


def _read_model(reader: kit.SettingsReader) -> tuple[ModelFolder, Model]:
    context, folder = reader.context, ModelFolder.read(reader, _MODEL, "VoxCPM2", required=True)
    rate = reader.integer("sample_rate", 16000, required=False)
    model = Model.read(folder, rate)
    is_blank = folder.name.startswith("/path/to/")
    reader.refuse(_NO_MODEL, _MODEL, folder.name, "the folder of the model", is_blank, folder.path.name)
    if context.config and not (folder.is_here or is_blank or Model.repository(folder)):
        reader.add(kit.warns(checkpoints.missing_checkpoint(folder.path / "config.json")), _MODEL)
    must = "the rate of the model's encoder, not that of its output or of your clips"
    reader.refuse(_OTHER_RATE, "sample_rate", rate, must, rate != model.rate and bool(context.config), model.rate)
    reader.number("learning_rate", 1e-4, required=False)
    unknown = tuple(key for key in (context.config.data if context.config else ()) if (key,) not in context.keys)
    reader.add(crashes(config.unexpected_key(tuple(map(str, unknown))), _OTHER_KEY))
    return folder, model


def _list_steps() -> Iterator[Step]:
    yield from json_lists.table_steps()
    yield crashes(lacking(TEXT, "text"), _NO_TEXT)
    yield crashes(only(~holds(AUDIO).any(), lacking(AUDIO)), _NO_AUDIO)
    yield crashes(only(holds(AUDIO).any(), lacking(AUDIO, "text", "object")), _NO_PATH)
    yield crashes(rules.missing_reference(AS_SAVED & holds(REFERENCE, "list", "number", "truth")), _NO_PATH)
    yield crashes(null_in_column("dataset_id"), _NO_ID)
    named = rules.missing_number("dataset_id", stated("dataset_id").str.starts_with('"'))
    yield crashes(named.saying("Rows have text as dataset_id, not a number"), _NAMED_ID)


def _filter_steps(most: int | None) -> Iterator[Step]:
    """It believes a stated duration. Without one it loads the clip, and so stops at a broken one before it drops it."""
    is_on, limit = most is not None, most or 0
    yield crashes(only(is_on, null_in_column("duration")), _NO_DURATION)
    is_broken = stated("duration").is_null() & ((pl.col("non_finite") > 0) | pl.col("decode_failed"))
    is_over = (pl.col("believed_tokens") + pl.col("fewest_tokens") > limit) & ~is_broken.fill_null(False)
    then = "The trainer leaves them out, and prints only their number."
    yield drops(only(is_on, rules.wrong_duration(is_over & pl.col("is_misstated"))), then)
    advice = "Raise max_batch_tokens, lower batch_size, or cut the clips with `datacheck fix --split-long`."
    yield drops(only(is_on, rules.over_token_budget(limit, is_over & kit.USED, advice)), then)
    yield kit.warns(only(is_on, rules.wrong_duration(pl.col("is_misstated") & kit.USED)), "Its filter goes by them.")


def _row_steps(model: Model) -> Iterator[Step]:
    is_folder = (pl.col("state") == "folder") | (pl.col("path") == "")
    yield crashes(only(~is_folder, audio.missing_audio()), audio_steps.CLIP_NOT_FOUND)
    yield crashes(audio.unreadable_audio().when(is_folder), _FOLDER)
    yield from audio_steps.soundfile_steps(audio_steps.UNOPENED)
    yield crashes(audio.non_finite_audio(), audio_steps.NOT_FINITE)
    yield crashes(audio_steps.no_samples(), _NO_SAMPLES)
    yield crashes(rules.missing_reference(references.REFERENCE == ""), _FOLDER)
    yield from references.loading_steps(audio_steps.UNOPENED)
    compressed = rules.unusable_reference("References are in a format that only ffmpeg reads", references.NEEDS_FFMPEG)
    yield crashes(compressed, audio_steps.UNOPENED)
    yield json_lists.empty_text(holds(TEXT, "text"))
    yield from audio_steps.spoken_text_steps()
    is_cut = pl.col("sound_tokens") + pl.col("fewest_tokens") > model.longest
    too_long = rules.over_token_budget(model.longest, is_cut, "Cut the clips with `datacheck fix --split-long`.")
    yield damages(too_long, "The trainer cuts their ends off, and so never learns to stop.")
    what = "Whether rows near the limit on tokens are within it, as the model's tokenizer.json is not at hand"
    yield kit.unchecked(what, pl.col("may_be_too_long") & kit.USED & ~is_cut)


def _batch_steps(batch_size: int, gpus: int) -> Iterator[Step]:
    def no_batch(each: int) -> kit.Gate:
        advice = "Lower batch_size, as `datacheck fix` does, or add clips."
        check = batches.nothing_to_train("Fewer rows are left than one batch takes", advice, 0 < each < batch_size)
        return crashes(check.cured_by(kit.Edit.of("batch_size", 1 << max(each // 2, 1).bit_length() - 1)), _NO_BATCH)

    def check_share(state: kit.Walk) -> None:
        state.meet(no_batch(kit.ceil_div(state.rows.select(kit.USED.sum()).item(), gpus)))

    none_left = pl.col("is_row").any() & ~kit.USED.any()
    yield crashes(kit.as_whole(none_left, batches.no_row_left("The filter leaves no row")), list_steps.NO_SAMPLES)
    yield kit.Computed(check_share, [no_batch(0)])
    yield kit.plain_batches(batch_size, gpus, drop_last=True)


def _launch(context: kit.Context, folder: ModelFolder, values: dict[str, int]) -> kit.Launch:
    """It resumes from whatever lies in `save_path`, so a new set or another start gets a folder of its own."""
    gpus, is_blank = context.options.gpus or 1, str(context.given("save_path")).startswith("/path/to/")
    start = ("python", "-m", "torch.distributed.run", f"--nproc_per_node={gpus}") if gpus > 1 else ("python",)
    edits: dict[str, object] = {_MODEL: folder.name} if context.options.checkpoint or not context.config else {}
    if (edits or context.source_format or is_blank) and "save_path" not in context.options.settings:
        edits |= {"save_path": f"checkpoints/{runs.name(context)}", "tensorboard": ""}
    changes = tuple(kit.Edit.of(key, value) for key, value in (edits if context.config else edits | values).items())
    return kit.Launch(
        (*start, _SCRIPT, "--config_path", "{config}"),
        steps=folder.fetching(Model.repository(folder)),
        model=folder.path,
        checkpoint_edits=changes if context.options.checkpoint and context.config else (),
        config_edits=lambda out: changes,
        new_config=None if context.config else read_config(_FIRST_CONFIG),
    )


VOXCPM = kit.Trainer(
    name="voxcpm",
    title="VoxCPM",
    upstream="OpenBMB/VoxCPM",
    commit="616d3d3",
    releases=kit.Releases(("616d3d3", "2.0.3"), kit.in_git(_SCRIPT), ("voxcpm",)),
    setup=setup,
    keys_file=Path(__file__).with_name("voxcpm.keys.json"),
    checkpoints=model_folders.checkpoints("base_lm."),
    detect=json_lists.detect(
        "train_manifest",
        (_SCRIPT,),
        lambda records: any("ref_duration" in record for record in records),
        keys=[[_MODEL, "train_manifest"], ["train_manifest", "max_batch_tokens"], [_MODEL, "grad_accum_steps"]],
        traces="voxcpm",
        code=(r"train_voxcpm_finetune\.py:\w+",),
        data_keys=("train_manifest", "val_manifest"),
    ),
    amount=kit.Amount("The trainer's README says that 5 to 10 minutes can do", minutes=5),
    clip_lengths=kit.Lengths(shortest=1.0, good=3.0, longest=15.0, limit=30.0),
    aliases=("voxcpm2",),
    programs=(_SCRIPT,),
    first_config=lambda corpus: _FIRST_CONFIG,
)
