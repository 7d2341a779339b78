"""What `datacheck try` sees a trainer's own loader do. Each `seen` is a row's detail, or null for a valid row."""

from pathlib import Path

import polars as pl

from tts_datacheck.core.results import Check, Wording
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import commonest


def _report(summary: str, advice: str, seen: pl.Expr, particulars: Wording = "") -> Check:
    return Check(summary, advice, seen.is_not_null(), excerpt=seen, particulars=particulars)


def _first_error(rows: pl.DataFrame) -> str:
    """In full, as a row's detail is cut short on the screen."""
    return str(rows["detail"][0])


@rule(title="rows that fail to load")
def loader_raises(seen: pl.Expr) -> Check:
    """In a trial run, the trainer's own dataset raised an exception, or ended Python, while it loaded the row."""
    advice = "Repair or make again what the error names, or let `datacheck fix` set the rows aside."
    return _report("Loading fails", advice, seen, _first_error)


@rule(title="no row loads")
def nothing_loads(seen: pl.Expr, cause: str) -> Check:
    """In a trial run, every training row raised an exception, so the rows are hardly to blame."""
    advice = cause or "Look at the config, the preprocessing and the installed packages before the rows."
    return _report("No training row loads", advice, seen, _first_error)


@rule(title="rows that hang the loader")
def loader_hangs(seen: pl.Expr) -> Check:
    """In a trial run, the row was still loading when the time for one row was up."""
    advice = (
        "If they are only slow, raise --patience. Otherwise check their files, or let `datacheck fix` set the rows"
        " aside."
    )
    return _report("Loading does not end", advice, seen)


@rule(title="rows that fit no batch")
def unbatchable(seen: pl.Expr) -> Check:
    """In a trial run, the row loaded, but the trainer's collate function failed to join it to others in a batch."""
    advice = (
        "Look for another number of channels, or features from other settings. Make them again, or let `datacheck"
        " fix` set the rows aside."
    )
    return _report("Rows load, but do not fit into a batch with others", advice, seen, _first_error)


@rule(name="unbatchable")
def batches_fail(error: str) -> Check:
    """It is also given when batches fail, and no single row is to blame."""
    return Check("Batches cannot be put together", "Check the config and the preprocessing.", particulars=error)


@rule(title="rows that are never loaded")
def never_loaded(seen: pl.Expr) -> Check:
    """In a trial run, the row reached no batch on any GPU in any epoch: the dataset filtered it out, the sampler never
    picked it, or another row was loaded in its place."""
    advice = "The usual causes are a clip or a text that is too short or too long, and a missing file."
    return _report("Rows reach no batch", advice, seen, commonest)


@rule(title="NaN from the loader")
def non_finite_item(seen: pl.Expr) -> Check:
    """In a trial run, the loader returned NaN or infinity for the row."""
    advice = "Make the clips and their features again, or let `datacheck fix` set the rows aside."
    return _report("The loader returns NaN or infinity", advice, seen)


@rule(title="silence from the loader")
def silent_item(seen: pl.Expr) -> Check:
    """In a trial run, the loader returned silence for the row. The clip is silent, or is read at the wrong scale, or
    the loader hid an error behind zeros."""
    advice = (
        "If the clips do have sound, check their sample format and their features. Repair them, or let `datacheck"
        " fix` set the rows aside."
    )
    return _report("The loader returns silence", advice, seen)


@rule(title="unscaled audio from the loader")
def unscaled_item(seen: pl.Expr) -> Check:
    """In a trial run, the loader returned samples far beyond full scale, as when it takes 16-bit numbers for floats."""
    advice = (
        "Save the clips in the sample format that the trainer's own preprocessing writes, or let `datacheck fix` set"
        " the rows aside."
    )
    return _report("The loader returns samples far beyond full scale", advice, seen)


@rule(title="messages from the loader")
def loader_prints(seen: pl.Expr) -> Check:
    """In a trial run, the loader printed something for a few rows, which is how many report an error that they hide."""
    return _report("The loader prints a message for these rows only", "Read it, and check the rows.", seen)


@rule(title="a failing sampler")
def sampler_fails(error: str) -> Check:
    """In a trial run, the trainer's sampler raised an exception or never finished, so no batch was made."""
    advice = "Most often a range of lengths has no clip, or there are too few rows. `datacheck scan` shows the lengths."
    return Check("The sampler fails", advice, particulars=error)


@rule(title="a loader that workers cannot use")
def unpicklable_loader(error: str) -> Check:
    """On Windows and macOS the dataset and the collate function are pickled for each worker, and these cannot be."""
    advice = "Set the loader's num_workers to 0, or move that function to the top level of its file."
    return Check("The loader cannot be sent to its workers", advice, particulars=error)


@rule(title="a crash at start-up")
def start_up_crash(what: str, advice: str, file: Path | None = None, lines: tuple[int, ...] = ()) -> Check:
    """In a trial run, the trainer raised an exception or quit before its first batch."""
    return Check(what, advice, file=file, lines=lines)
