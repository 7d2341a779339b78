"""Files that preprocessing or an earlier run left: features, tables and spectrogram caches."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import FIX, with_details

_DELETE = f"Delete those cache files, and the trainer makes them again. {FIX} uses copies of the clips that have none."


def dimension(name: str, index: int) -> pl.Expr:
    """One dimension of a feature's shape."""
    return pl.col(f"{name}_shape").list.get(index, null_on_oob=True)


def rank(name: str) -> pl.Expr:
    return pl.col(f"{name}_shape").list.len()


def _file(name: str) -> pl.Expr:
    return pl.col(f"{name}_path").str.extract(r"([^/]*)$")


def _shape(name: str) -> pl.Expr:
    return pl.format("[{}]", pl.col(f"{name}_shape").cast(pl.List(pl.String)).list.join(", "))


def _remake(step: str) -> str:
    return f"Delete those files, then run {step} again: it does not replace a file that exists."


@rule()
def missing_step(path: Path, step: str, cause: str, missing: bool) -> Check:
    """A file or folder that a preprocessing step should have made is not there. Such steps often fail silently."""
    return Check(
        f"{words.shown(path)} does not exist{cause}",
        f"Run {step}, and read its console output.",
        missing,
        file=path,
        general=(
            f"Preprocessing never made {path.name} in the experiment folder: {step} failed silently, did not run, or"
            " ran under another name"
        ),
    )


@rule()
def unmerged_parts(path: Path, parts: list[str], applies: bool) -> Check:
    """Preprocessing wrote its results in parts, and the step that joins them never ran."""
    summary = f"{words.shown(path)} does not exist: its parts ({words.some(parts)}) were never joined"
    return Check(summary, f"{FIX} joins them.", applies, file=path)


@rule()
def unlisted_clips(names: list[str], table: str, step: str) -> Check:
    """Preprocessing made audio or features for a clip, but no row of text, so the trainer never uses it."""
    summary = f"{table} has no row for {words.count(len(names), 'clip')}: {words.some(names)}"
    return Check(summary, f"Check their language and text in your list, and run {step} again.", bool(names))


@rule()
def bad_table(summary: str, advice: str, where: pl.Expr | bool) -> Check:
    """A table that preprocessing wrote has lost its form, usually through editing by hand."""
    return Check(summary, advice, where)


@rule()
def repeated_key(where: pl.Expr, step: str) -> Check:
    """Two rows of a table have one name and different texts, as two clips in different folders had one file name."""
    return Check("Rows share a name", f"Rename the clips, and run {step} and the later steps in a new folder.", where)


@rule()
def superseded_row(where: pl.Expr) -> Check:
    """A later row of the table has the same name and text."""
    return Check("Rows are repeated further down", "Take them out.", where)


@rule(name="missing-feature")
def missing_row(table: str, step: str, where: pl.Expr) -> Check:
    """Something that preprocessing should have made for the row is not there: its line in a table,"""
    return Check(f"Rows have no line in {table}", f"Delete that file, and run {step} again.", where)


@rule()
def missing_feature(name: str, what: str, step: str) -> Check:
    """or a feature file."""
    return Check(f"Rows have no {what}", f"Run {step} again.", pl.col(f"{name}_state") != "ok", detail=_file(name))


@rule()
def broken_feature(name: str, what: str, step: str) -> Check:
    """A feature file is empty, cut off, or not of the format that its name promises."""
    return Check(
        f"The {what} cannot be loaded", _remake(step), pl.col(f"{name}_error").is_not_null(), detail=_file(name)
    )


@rule()
def wrong_feature_shape(name: str, what: str, step: str, want: str, wrong: pl.Expr) -> Check:
    """A feature has another width or rank than the model takes, as when another encoder made it."""
    summary = with_details(f"The {what} has the shape {{}}, not {want}")
    return Check(summary, _remake(step), wrong, detail=_shape(name))


@rule()
def stale_feature(what: str, step: str, found: pl.Expr, want: pl.Expr, wrong: pl.Expr) -> Check:
    """A feature's length does not fit the row. The clip or its text was changed after preprocessing."""
    detail = pl.format("length {}, where {} fits", found, want)
    return Check(
        f"The {what} does not fit the row's length", _remake(step), wrong, detail=detail, badness=(found - want).abs()
    )


@rule()
def bad_feature_values(what: str, step: str, problem: str, where: pl.Expr) -> Check:
    """A feature holds NaN, or numbers outside the model's table."""
    return Check(f"The {what} holds {problem}", _remake(step), where)


@rule()
def stale_cache(how: str, where: pl.Expr) -> Check:
    """The trainer stores a spectrogram beside each clip, and trusts it ever after. This one was made from other
    audio, or with other settings."""
    return Check(f"Cached spectrograms {how}", _DELETE, where, detail=_file("cache"))


@rule()
def broken_cache() -> Check:
    """A cached spectrogram is empty or cut off, as after a run that was killed or a full disk."""
    return Check(
        "Cached spectrograms cannot be loaded", _DELETE, pl.col("cache_error").is_not_null(), detail=_file("cache")
    )


@rule()
def stale_cache_folder(what: str, folder: str, fresh: Edit, where: pl.Expr) -> Check:
    """The trainer keeps its work in a folder, under names that stay the same when a clip or a text is changed."""
    advice = f"Delete {folder}, or set {'.'.join(fresh.key)} to a new folder, as the command from {FIX} does."
    return Check(f"The cache holds {what}", advice, where, edits=(fresh,))


@rule(name="missing-step")
def step_not_run(what: str, step: str, where: pl.Expr) -> Check:
    """Or no row at all has the feature that it makes."""
    return Check(f"No row has a {what}", f"Run {step}, and read its console output.", where)


@rule()
def stray_files(summary: str, step: str, applies: bool) -> Check:
    """The trainer loads every file of a kind in a folder, so one that is faulty stops it even if no row names it."""
    return Check(summary, f"Delete those files, then run {step} again.", applies)


@rule()
def lost_sidecars(paths: Sequence[str]) -> Check:
    """A repair changed the sound of clips beside which a fork keeps files of its own, so those no longer fit."""
    summary = f"Clips whose sound was changed lack the files that lay beside them: {words.some(paths, 3)}"
    return Check(summary, "Run the fork's step that makes them, on the repaired lists.")
