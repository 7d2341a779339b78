"""Qwen3-TTS. `prepare_data.py` adds each clip's codes to the list, and `sft_12hz.py` trains one voice on that."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.formats.json_lines import AUDIO, REFERENCE, TEXT, JsonLines, holds, stated
from tts_datacheck.formats.manifest import Record
from tts_datacheck.rules import audio, checkpoints, features, lists, speakers
from tts_datacheck.rules import json_lines as rules
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import runs
from tts_datacheck.trainers.kit import AT_THE_BATCH, AT_THE_ROW, Crash, Step, crashes, damages, only, warns
from tts_datacheck.trainers.shared import audio_steps, json_lists, list_steps, model_folders, references
from tts_datacheck.trainers.shared.json_lists import AS_SAVED, lacking
from tts_datacheck.trainers.shared.model_folders import ModelFolder

_RATE, _HOP, _CODES_A_SECOND = 24000, 256, 12.5
_FEWEST_FRAMES = 5  # of a reference, which the speaker encoder pads by reflection
_SCRIPT, _LIST, _CODES, _MODEL = "sft_12hz.py", "train_raw.jsonl", "audio_codes", "init_model_path"
_MARKS, _STOCK = (_SCRIPT, f"finetuning/{_SCRIPT}"), "Qwen3-TTS-12Hz-1.7B-Base"

_PREPARING = "The trainer stops with {exception} in its preparation."
_READS = r"prepare_data\.py:(main|<listcomp>)|sft_12hz\.py:(train|<listcomp>)"
_BLANK = Crash("JSONDecodeError", _PREPARING, r"Expecting value: line (1 column 1|2 column 1)", _READS)
_MARKED = Crash("JSONDecodeError", _PREPARING, "Unexpected UTF-8 BOM", _READS)
_NOT_JSON = Crash("JSONDecodeError", _PREPARING, r"Expecting (property|'[,:]')|Extra data|Invalid|Unterminated", _READS)
_NO_AUDIO = Crash("KeyError", _PREPARING, "^'audio'$", r"prepare_data\.py:main")
_NO_TEXT = Crash("KeyError", AT_THE_ROW, "^'text'$", r"dataset\.py:__getitem__")
_NO_REFERENCE = Crash("KeyError", AT_THE_ROW, "^'ref_audio'$")
_NO_PATH = Crash("TypeError", AT_THE_ROW, "Unsupported (audio )?input type")
_OTHER_RATE = Crash("AssertionError", AT_THE_ROW, "Only support 24kHz audio")
_TOO_SHORT = Crash("RuntimeError", AT_THE_ROW, "Padding size should be less", r"modeling_qwen3_tts\.py:\w+")
_UNEVEN = Crash("RuntimeError", AT_THE_BATCH, "Sizes of tensors must match except in dimension 0", "collate_fn")
_NO_CODES = Crash("IndexError", AT_THE_BATCH, "too many indices for tensor of dimension 1", "collate_fn")
_NO_FOLDER = Crash("FileNotFoundError", kit.AT_FIRST_EPOCH_END, r"No such file or directory: 'Qwen/")
_NARROW = Crash("RuntimeError", kit.AT_FIRST_STEP, r"tensor a \(2048\) must match the size of tensor b \(1024\)")

_IS_PREPARED = (stated(_CODES).is_not_null() | ~pl.col("is_row")).all()


def setup(context: kit.Context) -> kit.Setup:
    folder = "finetuning/" if os.path.isfile(context.root / _MARKS[1]) else ""
    reader = kit.SettingsReader(context.beside(folder + _SCRIPT), missing=None)
    encoding = list_steps.plain_open(context)
    form = JsonLines(
        keys=(_CODES,), made_from_sound=(_CODES,), encoding_gate=encoding, not_json=_BLANK, no_audio=_NO_AUDIO
    )
    reader.accept("lr", "num_epochs", "speaker_name", "output_model_path")
    batch_size, model = reader.batch_size("batch_size", 2, required=False), _read_model(reader)
    path = list_steps.named_list(reader, "train_jsonl", context.target, is_target=True)
    route = (*_list_steps(context), *_clip_steps(), *_reference_steps(batch_size), _check_voices)
    batching = kit.plain_batches(batch_size, reader.gpus())
    return kit.Setup(
        splits=(list_steps.delimited_split(context, form, kit.TRAIN, path, "train_jsonl", (*route, batching), _LIST),),
        derive=json_lists.derive,
        needs=kit.Needs(audio=kit.AudioFormat(_RATE), voices=kit.Voices.ONE, references=kit.References(rate=_RATE)),
        launch=_launch(reader.context, folder, path or Path(_LIST), model, batch_size),
        resolved=reader.finish(),
        prepared=stated(_CODES).is_not_null(),
    )


def _read_model(reader: kit.SettingsReader) -> ModelFolder:
    model, script = ModelFolder.read(reader, _MODEL, _STOCK), reader.context.source(*_MARKS)
    is_hub_name = model.name.startswith("Qwen/") and not model.is_here
    reader.refuse(_NO_FOLDER, _MODEL, model.name, "a folder on this machine", is_hub_name, model.path.name)
    widths = {model.config.get(f"talker_config.{key}") for key in ("hidden_size", "text_hidden_size")} - {None}
    is_narrow = len(widths) > 1 if model.is_here else "0.6B" in model.path.name
    is_mended = script is not None and b"text_projection" in script.data
    fault = "The script is written for the 1.7B model, and the 0.6B model's text embedding is wider than the rest of it"
    advice = "Fine-tune the 1.7B model, or pass the text embedding through model.talker.text_projection in the script."
    check = replace(checkpoints.checkpoint_mismatch(model.path, [fault], advice), general=fault)
    reader.add(crashes(only(is_narrow and not is_mended, check), _NARROW))
    return model


def _list_steps(context: kit.Context) -> Iterator[Step]:
    """Python's own parser reads each line, and it takes NaN."""
    yield crashes(replace(lists.blank_line(), general="The list has a blank line, perhaps as its last"), _BLANK)
    yield crashes(lists.non_data_line(), _BLANK)
    yield crashes(lists.byte_order_mark("A line starts with a byte order mark"), _MARKED)
    yield crashes(rules.broken_json(lists.FORM.is_in(["json", "spread"])), _NOT_JSON)
    yield list_steps.NO_JUNK
    yield crashes(lacking(AUDIO), _NO_AUDIO)
    yield crashes(only(holds(AUDIO), lacking(AUDIO, "text")), _NO_PATH)
    yield crashes(json_lists.no_rows(~kit.USED.any()), list_steps.NO_SAMPLES)
    yield crashes(lacking(TEXT), _NO_TEXT)
    is_null = holds(TEXT, "null")
    yield damages(rules.missing_field(TEXT, AS_SAVED & is_null), "The trainer learns them as the word None.")
    yield json_lists.empty_text(holds(TEXT) & ~is_null)
    if context.platform == "windows":
        what = "Text beyond ASCII, which Windows misreads unless Python runs with -X utf8, as in the command from `fix`"
        yield kit.unchecked(what, pl.col("raw").str.contains(r"[^\x00-\x7f]"))


def _clip_steps() -> Iterator[Step]:
    """Training never opens the clips of a prepared list."""
    is_url = pl.col("path").str.contains("^(https?://|data:audio)")
    yield kit.unchecked("Clips that are addresses, and not files", is_url)
    steps = (
        crashes(only(~is_url, audio.missing_audio()), replace(audio_steps.CLIP_NOT_FOUND, when=_PREPARING)),
        *audio_steps.decoder_steps(replace(audio_steps.NO_BACKEND, when=_PREPARING)),
        crashes(audio.non_finite_audio(), replace(audio_steps.NOT_FINITE, when=_PREPARING)),
        crashes(audio_steps.no_samples(), _NO_CODES),
        *audio_steps.spoken_text_steps(),
    )
    yield kit.Computed(lambda state: None if state.rows.select(_IS_PREPARED).item() else state.follow(steps), steps)
    codes, due = stated(_CODES).str.count_matches("]", literal=True) - 1, (pl.col("seconds") * _CODES_A_SECOND).ceil()
    stale = features.stale_feature(
        "list of codes", "prepare_data.py", codes, due.cast(pl.Int64), (codes - due).abs() > 1
    )
    yield warns(stale, "Training learns the clips as they were then.")


def _reference_steps(batch_size: int) -> Iterator[Step]:
    yield crashes(rules.missing_reference(~pl.col("rewritten") & ~holds(REFERENCE)), _NO_REFERENCE)
    is_no_path = holds(REFERENCE) & (references.REFERENCE.is_null() | holds(REFERENCE, "object"))
    yield crashes(rules.missing_reference(~pl.col("rewritten") & is_no_path), _NO_PATH)
    yield from references.loading_steps(audio_steps.NO_BACKEND)
    yield kit.unchecked("Whether the trainer can open references that only ffmpeg reads", references.NEEDS_FFMPEG)
    yield crashes(rules.wrong_reference_rate(_RATE), _OTHER_RATE)
    frames = pl.col("reference_samples") // _HOP
    yield crashes(rules.unusable_reference("References are too short", frames < _FEWEST_FRAMES), _TOO_SHORT)
    is_uneven = (frames.drop_nulls().n_unique() > 1) & (batch_size > 1)
    yield crashes(rules.uneven_references("The references differ in length", is_uneven), _UNEVEN)
    several = ~is_uneven & (references.REFERENCE.drop_nulls().n_unique() > 1)
    then = "The saved voice is that of whichever is drawn first."
    yield warns(rules.uneven_references("The rows name different references", several), then)


def _check_voices(state: kit.Walk) -> None:
    """Those of a corpus are checked for every trainer of one voice."""
    names = state.rows.filter(pl.col("record").is_not_null())["speaker"].drop_nulls().unique(maintain_order=True)
    state.meet(warns(speakers.several_voices(names.to_list()), "It would blend them."))


def _launch(context: kit.Context, folder: str, path: Path, model: ModelFolder, batch_size: int) -> kit.Launch:
    python = ("python", "-X", "utf8") if context.platform == "windows" else ("python",)
    listed, run = context.once_written(path, _LIST), runs.name(context)
    raw, coded = context.named(listed), context.named(listed.with_name(f"{listed.stem}-{run}-codes.jsonl"))
    preparation = [(*python, f"{folder}prepare_data.py", "--input_jsonl", raw, "--output_jsonl", coded)]
    if _is_prepared(context, path):
        preparation, coded = [], raw
    flags = {"output_model_path": f"output/{run}", "speaker_name": "my_voice", **context.options.settings}
    flags |= {_MODEL: model.name, "train_jsonl": coded, "batch_size": batch_size}
    gpus = context.options.gpus or 1
    start = (*python, "-m", "accelerate.commands.launch", "--num_processes", str(gpus)) if gpus > 1 else python
    repository = f"Qwen/{model.path.name}" if model.path.name.startswith("Qwen3-TTS-12Hz-") else None
    speaks = Message(
        "The trained model speaks through generate_custom_voice, as the speaker {name}.", name=flags["speaker_name"]
    )
    return kit.Launch(
        (*start, f"{folder}{_SCRIPT}", *kit.as_flags(flags)),
        steps=(*model.fetching(repository), *preparation),
        model=model.path,
        reminders=(speaks,),
    )


def _is_prepared(context: kit.Context, path: Path) -> bool:
    if context.source_format or not os.path.isfile(path):
        return False
    lines = context.lines(path).lines
    return bool(lines.filter(lines.str.contains("{", literal=True)).str.contains(f'"{_CODES}"', literal=True).all())


def _is_own(records: list[Record]) -> bool:
    """VoxCPM has the same keys, but only Qwen3-TTS is given one reference for all rows."""
    named = {str(record.get(REFERENCE)) for record in records}
    return (len(named) == 1 and named != {"None"}) or any(_CODES in record for record in records)


QWEN3_TTS = kit.Trainer(
    name="qwen3-tts",
    title="Qwen3-TTS",
    upstream="QwenLM/Qwen3-TTS",
    commit="022e286",
    releases=kit.Releases(("022e286",), kit.in_git(_MARKS[1])),
    setup=setup,
    checkpoints=model_folders.checkpoints("talker."),
    errors_file=Path(__file__).with_name("errors.toml"),
    detect=json_lists.detect(
        "train_jsonl",
        _MARKS,
        _is_own,
        keys=[["train_jsonl"], [_MODEL]],
        traces=r"qwen3?[_-]tts|finetuning[/\\]|sft_12hz",
        code=(r"sft_12hz\.py:\w+",),
    ),
    clip_lengths=kit.Lengths(shortest=1.0, good=3.0, longest=15.0, limit=30.0),
    aliases=("qwen", "qwen3", "qwen-tts"),
    programs=_MARKS,
    example_flag="batch_size=8",
)
