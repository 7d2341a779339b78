"""F5-TTS. A preparation turns a list into `raw.arrow`, and training reads only that."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import Start
from tts_datacheck.trainers.f5 import lists, prepared, training
from tts_datacheck.trainers.f5.project import FOLDER_NAME, F5Project
from tts_datacheck.trainers.f5.releases import RELEASES, SCRIPTS, prepares_a_folder
from tts_datacheck.trainers.kit import AT_START, Crash, Step
from tts_datacheck.trainers.shared import tables
from tts_datacheck.trainers.shared.list_steps import delimited_split

_NO_KEY = Crash("ConfigAttributeError", AT_START, says="is not in struct|Missing key")

_COMMAND_LINE, _PAGE, _OUTPUT = "prepare_csv_wavs.py", "finetune_gradio.py", "metadata.csv"


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, _NO_KEY)
    script = reader.script(_PAGE if _is_page_list(context) else _COMMAND_LINE, kit.Origin.COLUMNS_UNLESS_NAMED)
    on_page = script == _PAGE
    project, loop = F5Project.read(reader), training.TrainingSettings.read(reader)
    target = context.target or project.folder
    then = (*loop.steps(), *project.vocabulary.steps())
    is_prepared = target.is_dir() and prepared.is_prepared(target)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        rows = rows.with_columns(text_length=kit.length_of(kit.TEXT_AS_READ.str.strip_chars()))
        return project.vocabulary.measure(loop.measure(rows))

    return kit.Setup(
        splits=(_prepared_set(project, target, then) if is_prepared else _list(project, target, on_page, then),),
        derive=derive,
        needs=kit.Needs(
            voices=kit.Voices.FROM_CLIP,
            resamples_to=loop.rate,
            symbols=project.vocabulary.symbols.table,
            cache_folder=None if on_page else project.describe_cache(),
        ),
        launch=project.launch(on_page),
        resolved=reader.finish(*project.gates()),
        script=script,
        vocabulary_size=project.vocabulary.size,
        run_name=project.name,
    )


def _list(project: F5Project, path: Path, on_page: bool, then: tuple[Step, ...]) -> kit.Split:
    context = project.reader.context
    path = path if context.target else path / _OUTPUT
    form = lists.PageList if on_page else lists.FolderList if prepares_a_folder(context) else lists.CsvList
    table = form(base=path.parent)

    def route() -> Iterator[Step]:
        yield from (lists.page_steps if on_page else lists.csv_steps)(context, table)
        yield table.column_gate()
        if prepared.is_prepared(project.folder):
            yield project.staleness(on_page).compare_list
        if project.is_home and not on_page and os.path.isfile(project.folder / "vocab.txt"):
            yield project.staleness(on_page).once_rewritten
        yield from then

    return delimited_split(context, table, kit.TRAIN, path, "the dataset's name", route(), _OUTPUT)


def _prepared_set(project: F5Project, folder: Path, then: tuple[Step, ...]) -> kit.Split:
    staleness = replace(project.staleness(on_page=False), folder=folder)
    is_renewed = project.folder != folder and not prepared.is_prepared(project.folder)
    route = (*staleness.own_steps(), *(() if is_renewed else (staleness.once_rewritten,)), *then)
    table = prepared.ListFromPrepared(base=folder)
    return kit.Split(
        name=kit.TRAIN, format=table, path=folder, route=route, output=_OUTPUT, source_format=prepared.PreparedSet()
    )


def _is_page_list(context: kit.Context) -> bool:
    target = context.target
    if target is None or target.name != _OUTPUT or not os.path.isfile(target):
        return False
    return bool(FOLDER_NAME.fullmatch(target.parent.name)) and not tables.has_header(context.lines(target))


def _own_list(context: kit.Context) -> kit.Fit:
    """Coqui's header is the same, but its paths are seldom absolute."""
    if (source := tables.table_of(context)) is None:
        return kit.Fit.NO
    if FOLDER_NAME.fullmatch(source.path.parent.name) and source.path.parent.parent.name == "data":
        return kit.Fit.CERTAIN
    are_absolute = bool(source.sample) and all(os.path.isabs(row[0]) for row in source.sample[:3])
    if tables.has_header(source):
        return kit.Fit.CERTAIN if are_absolute and len(source.dialect.header) == 2 else kit.Fit.LIKELY
    is_meant = context.options.script == _PAGE or _is_page_list(context)
    return kit.Fit.LIKELY.when(is_meant or (are_absolute and source.dialect.separator == "|"))


_TORCH = kit.CheckpointLoader(
    weights=("ema_model_state_dict",),
    reactions=kit.STRICT,
    objects=kit.Objects.REFUSED,
    objects_advice="Use a checkpoint that holds weights alone.",
)
_MODEL = "ema_model.transformer"


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """It copies its pretrained model to ckpts/NAME, and loads the best that it then finds there."""
    folder = None if context.config else context.root / "ckpts" / setup.run_name
    expects = _expects(context, setup.vocabulary_size)

    def start(path: Path | None) -> Start | None:
        is_bare = path and path.suffix == ".safetensors"
        return (replace(_TORCH, weights=()) if is_bare else _TORCH).start(path, expects)

    earlier = find.newest(folder, "model_last.pt") or find.newest(folder, "model_*.pt")
    chosen = find.named(context) or context.resolve(context.given("pretrain"))
    return kit.CheckpointPlan(
        start(earlier), start(chosen or find.newest(folder, "pretrained_*")), keys=("pretrain", "exp_name")
    )


def _expects(context: kit.Context, tokens: int | None) -> tuple[kit.Expectation, ...]:
    """F5TTS_Base and F5TTS_v1_Base have the same tensors, so nothing tells them apart."""
    name = context.given("model.backbone", "DiT") if context.config else context.given("exp_name", "F5TTS_v1_Base")
    width = expect.number(context, "model.arch.dim") if context.config else 1024
    return (
        expect.model(f"{_MODEL}."),
        expect.symbols(
            f"{_MODEL}.text_embed.text_embed.weight",
            tokens,
            Message("the vocabulary has {tokens}", tokens=tokens),
            spare=1,
        ),
        expect.part(
            f"{_MODEL}.layers.",
            name in ("E2TTS_Base", "UNetT"),
            "U-Net, as E2-TTS has",
            Message("you train {name}", name=name),
        ),
        expect.side(
            f"{_MODEL}.proj_out.weight",
            1,
            width,
            "layers {found} wide",
            Message("those of {name} are {width}", name=name, width=width),
        ),
    )


F5_TTS = kit.Trainer(
    name="f5-tts",
    installed_programs=("src/f5_tts/train/finetune_cli.py",),
    title="F5-TTS",
    upstream="SWivid/F5-TTS",
    commit="2ae2c9b",
    releases=RELEASES,
    setup=setup,
    keys_file=Path(__file__).with_name("f5-tts.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(prepared.FEW_DURATIONS, *lists.OTHER_GATES),
    clip_lengths=kit.Lengths(shortest=1.0, good=3.0, longest=15.0),
    detect=kit.Detect(
        keys=[["datasets.batch_size_type"], ["batch_size_per_gpu"]],
        data=lambda target, sample: kit.Fit.CERTAIN.when(prepared.is_prepared(target)),
        own_corpus=_own_list,
        marks=(SCRIPTS,),
        traces=r"f5[_-]tts",
        code=(r"prepare_csv_wavs\.py:\w+", r"finetune_(cli|gradio)\.py:\w+"),
    ),
    aliases=("f5", "f5tts"),
    scripts=(_COMMAND_LINE, _PAGE),
    example_flag="batch_size_per_gpu=1600",
)
