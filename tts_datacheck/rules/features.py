"""Files that preprocessing or an earlier run left: features, tables and spectrogram caches."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import advise_rerun, advise_run, with_details

_DELETE = (
    "Delete those cache files, and the trainer makes them again. `datacheck fix` uses copies of the clips that have"
    " none."
)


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
    return Message(
        "Delete those files, then run {step} again: it does not replace a file that exists.", step=as_message(step)
    )


@rule(title="a missing preprocessing step")
def missing_step(path: Path, step: str, missing: bool, summary: str = "") -> Check:
    """A file or folder that a preprocessing step should have made is not there. Such steps often fail silently."""
    summary = summary or Message("{path} does not exist", path=words.shown(path))
    general = Message(
        "Preprocessing never made {name} in the experiment folder: {step} failed silently, did not run, or ran under"
        " another name",
        name=path.name,
        step=as_message(step),
    )
    return Check(summary, advise_run(step), missing, file=path, general=general)


@rule()
def unmerged_parts(path: Path, parts: list[str], applies: bool) -> Check:
    """Preprocessing wrote its results in parts, and the step that joins them never ran."""
    summary = Message(
        "{path} does not exist: its parts ({parts}) were never joined", path=words.shown(path), parts=words.some(parts)
    )
    return Check(summary, "`datacheck fix` joins them.", applies, file=path)


@rule()
def unlisted_clips(names: list[str], table: str, step: str) -> Check:
    """Preprocessing made audio or features for a clip, but no row of text, so the trainer never uses it."""
    clips = words.count(len(names), "clip")
    summary = Message("{table} has no row for {clips}: {names}", names=words.some(names), table=table, clips=clips)
    advice = Message("Check their language and text in your list, and run {step} again.", step=as_message(step))
    return Check(summary, advice, bool(names))


@rule(title="a damaged table")
def bad_table(summary: str, advice: str, where: pl.Expr | bool) -> Check:
    """A table that preprocessing wrote has lost its form, usually through editing by hand."""
    return Check(summary, advice, where)


@rule(title="two rows with one name")
def repeated_key(where: pl.Expr, step: str) -> Check:
    """Two rows of a table have one name and different texts, as two clips in different folders had one file name."""
    advice = Message("Rename the clips, and run {step} and the later steps in a new folder.", step=as_message(step))
    return Check("Rows share a name", advice, where)


@rule()
def superseded_row(where: pl.Expr, summary: str = "Rows are repeated further down") -> Check:
    """A later row of the table has the same name and text."""
    return Check(summary, "Take them out.", where)


@rule(title="missing features", name="missing-feature")
def missing_row(table: str, step: str, where: pl.Expr) -> Check:
    """Something that preprocessing should have made for the row is not there. It may be the row's line in a table."""
    advice = Message("Delete that file, and run {step} again.", step=as_message(step))
    return Check(Message("Rows have no line in {table}", table=table), advice, where)


@rule()
def missing_feature(name: str, what: str, step: str) -> Check:
    """It may be a feature file."""
    summary = Message("Rows have no {feature}", feature=as_message(what))
    return Check(summary, advise_rerun(step), pl.col(f"{name}_state") != "ok", excerpt=_file(name))


@rule()
def broken_feature(name: str, what: str, step: str) -> Check:
    """A feature file is empty, cut off, or not of the format that its name promises."""
    summary = Message("The {feature} cannot be loaded", feature=as_message(what))
    return Check(summary, _remake(step), pl.col(f"{name}_error").is_not_null(), excerpt=_file(name))


@rule()
def wrong_feature_shape(name: str, what: str, step: str, want: str, wrong: pl.Expr) -> Check:
    """A feature has another width or rank than the model takes, as when another encoder made it."""
    summary = with_details("The {feature} has the shape {details}, not {shape}", feature=as_message(what), shape=want)
    return Check(summary, _remake(step), wrong, detail=_shape(name))


@rule()
def stale_feature(what: str, step: str, found: pl.Expr, want: pl.Expr, wrong: pl.Expr) -> Check:
    """A feature's length does not fit the row. The clip or its text was changed after preprocessing."""
    detail = pl.format("length {}, where {} fits", found, want)
    summary = Message("The {feature} does not fit the row's length", feature=as_message(what))
    return Check(summary, _remake(step), wrong, detail=detail, badness=(found - want).abs())


@rule()
def bad_feature_values(what: str, step: str, problem: str, where: pl.Expr) -> Check:
    """A feature holds NaN, or numbers outside the model's table."""
    summary = Message("The {feature} holds {numbers}", feature=as_message(what), numbers=as_message(problem))
    return Check(summary, _remake(step), where)


@rule()
def stale_cache(summary: str, where: pl.Expr) -> Check:
    """The trainer stores a spectrogram beside each clip, and trusts it ever after. This one was made from other
    audio, or with other settings."""
    return Check(summary, _DELETE, where, excerpt=_file("cache"))


@rule()
def broken_cache() -> Check:
    """A cached spectrogram is empty or cut off, as after a run that was killed or a full disk."""
    return Check(
        "Cached spectrograms cannot be loaded", _DELETE, pl.col("cache_error").is_not_null(), excerpt=_file("cache")
    )


@rule()
def stale_cache_folder(what: str, folder: str, fresh: Edit, where: pl.Expr) -> Check:
    """The trainer keeps its work in a folder, under names that stay the same when a clip or a text is changed."""
    advice = Message(
        "Delete {folder}, or set {key} to a new folder, as the command from `datacheck fix` does.",
        folder=folder,
        key=fresh.name,
    )
    return Check(Message("The cache holds {contents}", contents=as_message(what)), advice, where, edits=(fresh,))


@rule(name="missing-step")
def step_not_run(what: str, step: str, where: pl.Expr) -> Check:
    """Or no row at all has the feature that it makes."""
    return Check(Message("No row has a {feature}", feature=as_message(what)), advise_run(step), where)


@rule()
def stray_files(summary: str, step: str, applies: bool) -> Check:
    """The trainer loads every file of a kind in a folder, so one that is faulty stops it even if no row names it."""
    return Check(summary, Message("Delete those files, then run {step} again.", step=as_message(step)), applies)


@rule(title="a fork's files that no longer fit")
def lost_sidecars(paths: Sequence[str]) -> Check:
    """A repair changed the sound of clips beside which a fork keeps files of its own, so those no longer fit."""
    summary = Message(
        "Clips whose sound was changed lack the files that lay beside them: {paths}", paths=words.some(paths, 3)
    )
    return Check(summary, "Run the fork's step that makes them, on the repaired lists.")
