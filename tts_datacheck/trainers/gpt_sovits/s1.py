"""The GPT stage. It never opens the audio: a row's length is its number of semantic tokens."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.rules import batches, features, is_of, lists, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.gpt_sovits import experiment
from tts_datacheck.trainers.gpt_sovits.experiment import BERT, SEMANTIC, STEP_TOKENS
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, drops, only

PATH_KEYS = ("train_phoneme_path", "train_semantic_path")
_TOKENS_A_SECOND = 25
# Weights are updated at batch index 4, 8, 12 and so on, counted anew in each epoch.
_STEPS_TO_LEARN = 5
_SEMANTIC = pl.col("semantic")
_SECONDS = (_SEMANTIC.str.count_matches(" ", literal=True) + 1) / _TOKENS_A_SECOND
_NO_TABLE = Crash("FileNotFoundError", AT_START, says="2-name2text|6-name2semantic")
_ASSERTS_TABLE = Crash("AssertionError", AT_START, "^$", "dataset.py:__init__", code="path2")
RELEASE_GATE = kit.may_crash(features.missing_step, _ASSERTS_TABLE)
_EMPTY_TABLE = Crash("EmptyDataError", AT_START, says="No columns to parse from file", inside="dataset.py:__init__")


@dataclass(frozen=True, kw_only=True)
class _Settings:
    batch_size: int
    halved: bool
    gpus: int
    longest: float
    vocabulary: int
    symbols: kit.Symbols

    def steps(self, entries: int, batch_size: int) -> int:
        size = max(1, min(batch_size // 2 if self.halved else batch_size, entries // 4))
        return kit.ceil_div(kit.ceil_div(entries, self.gpus), size)


def _read_settings(reader: kit.SettingsReader) -> _Settings:
    version = "v1" if reader.value("model.phoneme_vocab_size", 732, shown=False) == 512 else "v2"
    reader.require({"data.pad_val": 1024, "data.num_workers": 4})
    return _Settings(
        batch_size=reader.batch_size("train.batch_size", 8),
        halved=reader.boolean("train.if_dpo", False),
        gpus=reader.gpus(),
        longest=reader.number("data.max_sec", 54),
        vocabulary=reader.integer("model.vocab_size", 1025),
        symbols=experiment.version_symbols(reader, version),
    )


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, Crash("KeyError", AT_START, says="'train_(semantic|phoneme)_path'"))
    table, semantic = _tables(reader)
    settings = _read_settings(reader)
    names = dict(zip(PATH_KEYS, (experiment.TABLE, SEMANTIC), strict=True))
    split = experiment.Experiment(semantic=semantic, if_absent=_no_phoneme_table(context)).split(
        context, table, _route(settings, semantic)
    )
    return kit.Setup(
        splits=(replace(split, file_gates=lambda: _unmerged_gates(context, semantic)),),
        derive=lambda rows, prober: _derive(settings, rows),
        needs=experiment.needs(),
        launch=kit.Launch(
            ("python", "GPT_SoVITS/s1_train.py", "--config_file", "{config}"),
            steps=experiment.making_folder(context, "train.half_weights_save_dir"),
            checkpoint_key="pretrained_s1",
            reminders_unless_applied=(
                "The web UI trains from logs/<name>, with its own batch size. --apply puts the repair there.",
            ),
            config_edits=lambda out: tuple(kit.Edit.of(key, f"{out}/{experiment.COPY}/{names[key]}") for key in names),
        ),
        resolved=reader.finish(_no_semantic_table(semantic)),
    )


def _tables(reader: kit.SettingsReader) -> tuple[Path, Path]:
    context = reader.context
    folder = experiment.folder_of(context, None)
    usual = (folder / experiment.TABLE, folder / SEMANTIC)
    named = [
        context.resolve(reader.value(key, path.as_posix() if context.target else kit.MISSING, shown=False))
        for key, path in zip(PATH_KEYS, usual, strict=True)
    ]
    if context.target and not (named[0] and os.path.realpath(named[0].parent) == os.path.realpath(folder)):
        return usual
    return named[0] or usual[0], named[1] or usual[1]


def _no_phoneme_table(context: kit.Context) -> Crash:
    """Releases are named after their date. Of another commit, only its source can tell."""
    is_release = re.match(r"\d{8}v", experiment.RELEASES.find(context).name)
    asserts = kit.stated_in(context.root / experiment.GPT_LOADER, r"^ +(assert) os.path.exists\(self.path2")
    return _ASSERTS_TABLE if is_release or asserts else _NO_TABLE


def _no_semantic_table(semantic: Path) -> kit.Gate:
    return crashes(features.missing_step(semantic, STEP_TOKENS, not _has_tokens(semantic)), _NO_TABLE)


def _unmerged_gates(context: kit.Context, semantic: Path) -> Iterator[Step]:
    if _has_tokens(semantic):
        yield from experiment.table_gates(context, semantic, STEP_TOKENS, _NO_TABLE)
    is_empty = os.path.isfile(semantic) and not (context.lines(semantic).lines.str.strip_chars() != "").any()
    advice = Message("Delete it and run {step} again.", step=as_message(STEP_TOKENS))
    check = features.bad_table(Message("{file} is empty", file=SEMANTIC), advice, is_empty)
    yield crashes(check, _EMPTY_TABLE)


def _has_tokens(semantic: Path) -> bool:
    return os.path.exists(semantic) or bool(experiment.parts_of(semantic))


def _derive(settings: _Settings, rows: pl.DataFrame) -> pl.DataFrame:
    # A rewritten table has its header.
    rewritten = pl.col("rewritten")
    rows = rows.with_columns(
        seconds=pl.coalesce("seconds", _SECONDS),
        taken_for_header=pl.col("taken_for_header") & ~rewritten,
        semantic_lines=pl.when(rewritten & _SEMANTIC.is_not_null()).then(1).otherwise("semantic_lines"),
    )
    return settings.symbols.by_word(rows)


def _route(settings: _Settings, semantic: Path) -> Iterator[Step]:
    yield from experiment.row_steps()
    yield from experiment.until_it_exists(_has_tokens(semantic), _with_tokens(settings))


def _with_tokens(settings: _Settings) -> Iterator[Step]:
    yield from _filters(settings)
    advice = Message("Read the console output of {step}, and run it again.", step=as_message(STEP_TOKENS))
    yield crashes(batches.no_row_left("No row passes the filters", advice), experiment.NO_ROWS)
    yield lambda state: _batches(state, settings)
    highest = _SEMANTIC.str.split(" ").list.eval(pl.element().cast(pl.Int64, strict=False)).list.max()
    yield crashes(
        features.bad_feature_values(
            "row of semantic tokens", STEP_TOKENS, "numbers over the vocabulary", highest >= settings.vocabulary
        ),
        kit.OUTSIDE_EMBEDDING,
    )
    yield from _bert_steps()


def _filters(settings: _Settings) -> Iterator[Step]:
    header = features.bad_table(
        Message("{file} has no header, so its first row is taken for one", file=SEMANTIC),
        "`datacheck fix` adds it.",
        pl.col("taken_for_header"),
    )
    yield drops(header)
    numeric = pl.col("path").filter(_SEMANTIC.is_not_null()).str.contains(r"^\d+$").all() & _SEMANTIC.is_not_null()
    yield drops(
        features.bad_feature_values(
            "name of every clip",
            "preprocessing on renamed clips",
            "only digits, which pandas reads as numbers",
            numeric,
        )
    )
    yield drops(features.missing_row(SEMANTIC, STEP_TOKENS, _SEMANTIC.is_null()))
    malformed = features.bad_feature_values(
        "row of semantic tokens",
        STEP_TOKENS,
        "no tokens, or text that is none",
        ~_SEMANTIC.str.contains(r"^-?\d+( -?\d+)*$"),
    )
    yield crashes(
        only(_SEMANTIC == "", malformed),
        Crash("AttributeError", AT_START, says="has no attribute 'split'", inside="init_batch"),
    )
    yield crashes(
        only(_SEMANTIC != "", malformed),
        Crash("ValueError", AT_START, says="invalid literal for int", inside="init_batch"),
    )
    yield drops(batches.over_seconds(_SECONDS, settings.longest))
    yield drops(settings.symbols.unknown(), "The trainer skips those rows.")
    yield drops(text.too_many_tokens(int(settings.longest * 10)))
    yield drops(only(_SEMANTIC != "", text.phoneme_rate(_SECONDS, 3, 25)))


def _batches(state: kit.Walk, settings: _Settings) -> None:
    entries = state.rows.select(pl.col("semantic_lines").filter(kit.USED).sum()).item()
    if not entries:
        return
    entries *= experiment.copies_for(entries)
    steps = settings.steps(entries, settings.batch_size)
    state.batching = kit.Batching(steps)
    sizes = range(min(settings.batch_size, entries), 0, -1) if steps < _STEPS_TO_LEARN else ()
    size = next((size for size in sizes if settings.steps(entries, size) >= _STEPS_TO_LEARN), None)
    check = batches.never_learns(steps, _STEPS_TO_LEARN, kit.Edit.of("train.batch_size", size) if size else None)
    state.meet(damages(check, "Training runs and saves checkpoints, but the model never changes."))


def _bert_steps() -> Iterator[Step]:
    # Cantonese rows have word2ph too, but no BERT feature; their phonemes start with Y.
    chinese = (pl.col("word2ph") != "None") & ~pl.col("phones").str.contains(r"(^| )Y[a-z]")
    yield damages(
        only(chinese, features.missing_feature(BERT.name, BERT.what, BERT.step)),
        "The trainer uses zeros, with no warning.",
    )
    yield from BERT.reading_steps()
    found, tokens = kit.dimension("bert", -1), pl.col("tokens")
    yield crashes(
        BERT.stale(found, tokens, found != tokens),
        Crash("AssertionError", AT_THE_ROW, inside="dataset.py:__getitem__"),
    )
    yield crashes(
        BERT.wrong_shape("[1024, phonemes]", kit.dimension("bert", 0) != 1024),
        Crash("RuntimeError", AT_THE_ROW, says="expanded size of the tensor", inside="dataset.py:collate"),
    )


def on_the_side(context: kit.Context) -> Step:
    """Check this stage too, on its defaults, while the rows go through the other."""
    context = replace(context, config=None)
    settings, semantic = _read_settings(kit.SettingsReader(context)), experiment.folder_of(context, None) / SEMANTIC

    def step(state: kit.Walk) -> None:
        not_yet = kit.warns(_no_semantic_table(semantic).check, "The SoVITS stage trains without it.")
        steps = (not_yet, *_unmerged_gates(context, semantic), *_route(settings, semantic))
        side = kit.walk(state.split, state.file, _derive(settings, state.rows), steps)
        shared = (lists.wrong_columns, lists.byte_order_mark, features.repeated_key, features.superseded_row)
        state.findings += [
            replace(item, message=Message("GPT stage: {message}", message=item.message))
            for item in side.findings
            if not is_of(item, *shared)
        ]
        size = settings.batch_size
        state.not_checked.append(
            Message("The GPT stage's own config: its defaults were used, with batch size {size}", size=size)
        )

    return step


_PRETRAINED = kit.CheckpointLoader(weights=("weight",), reactions=kit.STRICT, objects=kit.Objects.LOADED)
_RESUMED = replace(_PRETRAINED, weights=("state_dict",))


def checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """It resumes from its own folder, or else loads the pretrained model that the config names."""
    key = "model.phoneme_vocab_size"
    expects = (
        expect.model("model.ar_", "model.h.", what="the first stage (GPT)"),
        expect.width(
            context, "model.ar_text_embedding.word_embeddings.weight", 0, key, "{found} symbols", kit.MisfitKind.SYMBOLS
        ),
        expect.width(context, "model.ar_audio_embedding.word_embeddings.weight", 0, "model.vocab_size"),
        expect.width(context, "model.ar_text_embedding.word_embeddings.weight", 1, "model.embedding_dim"),
    )
    earlier = find.newest(context.resolve(context.given("output_dir")), "ckpt/epoch=*-step=*.ckpt")
    path = find.named(context) or context.resolve(context.given("pretrained_s1"))
    return kit.CheckpointPlan(
        _RESUMED.start(earlier, expects),
        _PRETRAINED.start(path, expects),
    )
