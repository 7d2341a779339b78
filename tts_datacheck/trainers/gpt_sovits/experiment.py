"""The experiment folder: its tables, its features, and which preprocessing step makes each."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.rules import features, lists
from tts_datacheck.rules.wording import advise_rerun
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, drops, warns
from tts_datacheck.trainers.shared.list_steps import NO_JUNK

TABLE, SEMANTIC, AUDIO = "2-name2text.txt", "6-name2semantic.tsv", "5-wav32k"
SEMANTIC_HEADER = "item_name\tsemantic_audio"
COMMIT, GPT_LOADER = "48b1a01", "GPT_SoVITS/AR/data/dataset.py"
RELEASES = kit.Releases(
    (COMMIT, "20250606v2pro"),
    lambda context: (
        kit.in_git("GPT_SoVITS/s2_train.py")(context)
        # A download of the main branch: no release has this message.
        or (kit.stated_in(context.root / GPT_LOADER, "(Phoneme data file not found)") and COMMIT)
    ),
)
_MAKE_FOLDER = "import os,sys;os.makedirs(sys.argv[1],exist_ok=True)"
COPY = "experiment"
STEP_TEXT = "step 1A (text)"
STEP_AUDIO = "step 1B (speech features)"
STEP_TOKENS = "step 1C (semantic tokens)"
NO_ROWS = Crash("ZeroDivisionError", AT_START, says="division by zero", inside="data_utils.py:__init__|init_batch")
_LAYOUT = kit.Layout(("path", "phones", "word2ph", "text"))
_SIGNS = (TABLE, "2-name2text-0.txt", "3-bert", "4-cnhubert", AUDIO, SEMANTIC)


def _feature(name: str, what: str, folder: str, step: str, made_from: kit.MadeFrom) -> kit.Feature:
    place = f"{folder}/${{1}}.pt"
    return kit.Feature(
        name,
        Message("{feature} in {folder}", feature=as_message(what), folder=folder),
        step,
        lambda audio: audio.str.replace(f"{AUDIO}/([^/]*)$", place),
        None,
        made_from,
    )


BERT = _feature("bert", "BERT feature", "3-bert", STEP_TEXT, kit.MadeFrom.TEXT)
HUBERT = _feature("hubert", "HuBERT feature", "4-cnhubert", STEP_AUDIO, kit.MadeFrom.SOUND)
VOICE = _feature("voice", "speaker vector", "7-sv_cn", STEP_AUDIO, kit.MadeFrom.SPEAKER)
FEATURES = (BERT, HUBERT, VOICE)


def is_experiment(target: Path) -> bool:
    return target.name in (TABLE, SEMANTIC) or any(os.path.exists(target / name) for name in _SIGNS)


def folder_of(context: kit.Context, configured: Path | None) -> Path:
    target = context.target
    if target is None:
        return configured or context.root / "logs" / "?"
    return target if target.is_dir() or not target.exists() else target.parent


def version_symbols(reader: kit.SettingsReader, version: object) -> kit.Symbols:
    if version == "v1":
        return kit.read_symbols(reader, Path(__file__).with_name("v1_symbols.json"), "GPT_SoVITS/text/symbols.py")
    return kit.read_symbols(reader, Path(__file__).with_name("v2_symbols.json"), "GPT_SoVITS/text/symbols2.py")


def copies_for(rows: int) -> int:
    """A small set is repeated to about a hundred rows."""
    return max(2, 100 // rows) if 0 < rows < 100 else 1


def parts_of(table: Path) -> list[Path]:
    """What preprocessing's workers wrote, if the UI never joined it."""
    parts = table.parent.glob(f"{table.stem}-[0-9]*{table.suffix}")
    return [] if os.path.exists(table) else sorted(parts, key=lambda path: (len(path.name), path.name))


def read_joined(context: kit.Context, table: Path) -> pl.Series | None:
    files = [table] if os.path.exists(table) else parts_of(table)
    return pl.concat([context.lines(file).lines for file in files]) if files else None


def table_gates(context: kit.Context, table: Path, step: str, raises: Crash) -> Iterator[Step]:
    parts = [part.name for part in parts_of(table)]
    yield crashes(features.unmerged_parts(table, parts, bool(parts)), raises)
    yield crashes(
        features.missing_step(table, step, not parts and not os.path.exists(table), _why_absent(table)), raises
    )
    if os.path.exists(table):
        yield kit.needs_utf8(context.lines(table).decoded)


def _why_absent(table: Path) -> str:
    folder, path = table.parent, words.shown(table)
    if not os.path.isdir(folder) or not any(os.path.exists(folder / name) for name in _SIGNS):
        return Message(
            "{path} does not exist, and nothing was preprocessed there: the experiment's name may not be the one that"
            " you preprocessed under",
            path=path,
        )
    if table.name == TABLE and os.path.isdir(folder / "3-bert"):
        return Message(
            "{path} does not exist: the step started and died, most often for want of the BERT model, or over a list"
            " that is absent or not UTF-8",
            path=path,
        )
    return Message("{path} does not exist: the step never ran, or died at its start", path=path)


@dataclass(frozen=True, kw_only=True)
class Experiment(kit.Format):
    """Its list is the table of phonemes. The table of semantic tokens is joined to that by the clip's name."""

    semantic: Path
    if_absent: Crash
    naming: kit.Naming = kit.Naming.KEY
    folder: str | None = COPY
    names_clips: bool = False

    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        gates = tuple(table_gates(context, path, STEP_TEXT, self.if_absent))
        lines = read_joined(context, path)
        if lines is None:
            nothing = kit.absent(*gates)
            return replace(nothing, rows=_with_semantic_tokens(nothing.rows, None, joined=False))
        tokens = read_joined(context, self.semantic)
        rows = _with_semantic_tokens(_parse(lines, path.parent), tokens, joined=not os.path.exists(self.semantic))
        return kit.Loaded(rows, gates)

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> dict[Path, str]:
        files, tokens = {path: kit.write_list(rows, _LAYOUT, "\t")}, rows.filter(pl.col("semantic").is_not_null())
        if tokens.height or os.path.exists(self.semantic):
            table = kit.write_list(tokens.drop("unclear"), kit.Layout(("path", "semantic")), "\t")
            files[self.semantic if path == original else path.with_name(SEMANTIC)] = f"{SEMANTIC_HEADER}\n{table}"
        return files

    def place(self) -> pl.Expr:
        return pl.lit(f"{COPY}/{AUDIO}/")

    def split(self, context: kit.Context, table: Path, route: Iterable[Step]) -> kit.Split:
        def name_unlisted(state: kit.Walk) -> None:
            """A repair's copy of the experiment has only the clips of its rows."""
            unlisted = set(() if context.destination else _names(table.parent / AUDIO)) - set(state.rows["path"])
            check = features.unlisted_clips(sorted(unlisted), table.name, STEP_TEXT)
            state.meet(warns(check, "The trainer leaves them out silently."))

        return kit.Split(
            name=kit.TRAIN, format=self, path=table, route=(name_unlisted, *route), output=f"{COPY}/{TABLE}"
        )


def _names(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.isprintable() and not name.startswith(".")]
    except OSError:
        return []


def _parse(lines: pl.Series, folder: Path) -> pl.DataFrame:
    raw, key = pl.col("raw"), pl.col("path")
    rows = lines.str.split_exact("\t", 3).struct.rename_fields(list(_LAYOUT.fields)).struct.unnest()
    rows = rows.with_columns(raw=lines, line=pl.int_range(1, len(lines) + 1, dtype=pl.Int32))
    rows = rows.with_columns(
        field_count=(raw.str.count_matches("\t") + 1).cast(pl.Int32), is_row=raw.str.strip_chars(f" \t{kit.BOM}") != ""
    )
    unclear = pl.col("is_row") & (pl.col("field_count") != 4)
    form = (
        pl.when(unclear)
        .then(pl.lit("columns"))
        .when(pl.col("is_row") & key.str.starts_with(kit.BOM))
        .then(pl.lit("bom"))
    )
    rows = rows.with_columns(unclear=unclear, form=form, path=pl.when("is_row").then(key.str.strip_prefix(kit.BOM)))
    # The trainer matches keys against a folder's listing, which holds no slashes.
    audio = pl.lit(f"{folder.as_posix()}/{AUDIO}/") + key.str.replace_all(r"[/\\]", "\0")
    return columns.completed(rows.with_columns(audio=audio), columns.LISTED)


def _with_semantic_tokens(rows: pl.DataFrame, lines: pl.Series | None, joined: bool) -> pl.DataFrame:
    """pandas takes the first line for a header, whatever it holds. Parts have no header yet."""
    lines = pl.Series([], dtype=pl.String) if lines is None else lines.filter(lines != "")
    table = (
        lines.str.strip_prefix(kit.BOM)
        .str.split_exact("\t", 1)
        .struct.rename_fields(["path", "semantic"])
        .struct.unnest()
    )
    table = table.with_columns(taken_for_header=(pl.int_range(pl.len()) == 0) & (not joined))
    table = table.group_by("path").agg(
        pl.col("semantic").last().fill_null(""),
        semantic_lines=(~pl.col("taken_for_header")).sum().cast(pl.Int32),
        taken_for_header=pl.col("taken_for_header").all(),
    )
    return rows.join(table, on="path", how="left", maintain_order="left")


def row_steps() -> Iterator[Step]:
    """How both stages read the table: into a dictionary, so that of two lines with one key the last wins."""
    yield NO_JUNK
    shape = Message("name, phonemes, word2ph and text between tabs")
    yield drops(lists.wrong_columns(shape, advise_rerun(STEP_TEXT)))
    yield drops(lists.byte_order_mark())
    key = pl.when(columns.USED).then("path")
    repeated = key.is_not_null() & key.is_duplicated()
    differ = pl.col("phones").n_unique().over("path") > 1
    yield damages(
        features.repeated_key(repeated & differ, STEP_TEXT), "It keeps the first clip's audio and the last one's text."
    )
    yield drops(features.superseded_row(repeated & ~differ & ~key.is_last_distinct()), "The trainer uses the last.")
    yield kit.stops(repeated & ~key.is_last_distinct(), "filtered")


def until_it_exists(exists: bool, steps: Iterator[Step]) -> Iterator[Step]:
    """Without a step's output every row lacks it, which is one fault and not one for each row."""
    if not exists:
        yield kit.halt
    yield from steps


def making_folder(context: kit.Context, key: str) -> tuple[tuple[str, ...], ...]:
    """The web UI makes the folder of the finished weights, and training does not."""
    name = context.given(key)
    is_there = context.knows_root and os.path.isdir(context.resolve(name) or "")
    return (("python", "-c", _MAKE_FOLDER, name),) if name and isinstance(name, str) and not is_there else ()


def needs(rate: int = 32000) -> kit.Needs:
    return kit.Needs(audio=kit.AudioFormat(rate), features=FEATURES)
