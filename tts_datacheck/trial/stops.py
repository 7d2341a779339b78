"""A trainer that ends by itself: why, and on which lines of which list."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Check, Crash, Gate
from tts_datacheck.diagnose.explain import Cause
from tts_datacheck.route.walk import AT_START, crashes, warns
from tts_datacheck.rules import loader
from tts_datacheck.trial.events import Ending, Error, Seen
from tts_datacheck.trial.invocation import Invocation
from tts_datacheck.trial.tables import SeenList

LOG = "try.log"
_OF_COLUMNS = re.compile("values to unpack|list index out of range|positional argument")
_OF_USAGE = re.compile(r"(?im)^usage:[\s\S]*error: ")
_CLEAN_EXITS = ("0", "None")


def has_failed(ending: Ending) -> bool:
    """The epoch without batches is the trial run's doing, so whatever comes of it says nothing."""
    return ending.how != "stopped" and ending.stage != "epoch" and ending.status not in _CLEAN_EXITS


def refuse_if_nothing_was_seen(seen: Seen, ending: Ending, invocation: Invocation, log: Path) -> None:
    """These are no verdict on the trainer."""
    title, said = invocation.title, _last_words(seen, ending)
    if ending.how == "unusable":
        raise DatacheckError(
            f"Cannot run that command: {ending.status}. It starts in {words.shown(invocation.root)}, and --root names"
            " another folder."
        )
    if seen.loaders:
        return
    if ending.error and ending.error.refusal:
        raise DatacheckError(
            f"{ending.error.refusal}, and {title} stopped on that (at {ending.error.at}). If it downloads something,"
            " start it once for real, stop it, and try again."
        )
    if ending.how == "quit" and _OF_USAGE.search(seen.printed()):
        raise DatacheckError(f"{title} does not accept these arguments. It says: {said}")
    if not has_failed(ending):
        refused = f" A trial run does not {words.some(seen.refused, 2)}, which it asked for." if seen.refused else ""
        last = f" Its last words: {said}" if said else ""
        raise DatacheckError(
            f"{title} made no DataLoader of torch's, so there is nothing to check. Is it the script that"
            f" trains, and has it been started for real once?{refused}{last}"
            f" All its output is in {words.shown(log)}."
        )


def refuse_if_files_changed(paths: Iterable[str | Path | None], since: float) -> None:
    """Only Linux can stop every native library from writing, so elsewhere this is how it would show."""
    now = time.time()
    files = (path for path in dict.fromkeys(paths) if path and os.path.isfile(path))
    if changed := [words.shown(path) for path in files if since < os.path.getmtime(path) <= now]:
        raise DatacheckError(
            f"Files changed during the trial run: {words.some(changed, 3)}. If no other program did that, the trainer"
            " wrote them through a library that a trial run cannot hold back. Restore them, and try it on a copy."
        )


def refuse_if_no_row_was_checked(rows: pl.DataFrame) -> None:
    refusals = rows.filter("was_loaded")["refused"]
    if refusals.len() and not refusals.null_count():
        raise DatacheckError(
            f"No row could be checked. {refusals[0]}, which loading needs. `datacheck scan` checks the set without the"
            " trainer."
        )


def stop_gates(
    seen: Seen, ending: Ending, causes: Sequence[Cause], tables: Sequence[SeenList], log: Path
) -> list[Gate]:
    error = ending.error
    if not has_failed(ending) or (error and error.refusal):
        return []
    advice = [f"{'' if cause.certain else 'Likely cause: '}{cause.summary} {cause.advice}" for cause in causes[:1]]
    if seen.refused:
        advice.append(f"The trial run did not let it {words.some(seen.refused, 2)}, which may be the cause.")
    advice.append(f"All its output is in {words.shown(log)}.")
    said = _last_words(seen, ending)
    what = str(error) if error else f"The trainer quits with status {ending.status}{f': {said}' if said else ''}"
    check = loader.start_up_crash(what.rstrip("."), " ".join(advice), *_place(error, tables))
    if ending.stage == "model":
        return [warns(check, "That came after its loader, and may be due to the trial run's lack of a GPU.")]
    return [crashes(check, Crash(error.name, AT_START)) if error else _ends(check)]


def _ends(check: Check) -> Gate:
    return Gate(check, "crash", "No training takes place.")


def _last_words(seen: Seen, ending: Ending) -> str:
    return words.shortened(seen.printed(0, ending.output).rpartition("\n")[2].strip(), 300)


def _place(error: Error | None, tables: Sequence[SeenList]) -> tuple[Path | None, tuple[int, ...]]:
    """The list that was read last is the likeliest."""
    for table in reversed(tables):
        if error and table.lists_clips and (lines := tuple(sorted(_lines(error, table)))):
            return table.path, lines
    return None, ()


def _lines(error: Error, table: SeenList) -> Iterator[int]:
    if error.filename:
        yield from _lines_without_a_file(error.filename, table)
    elif _OF_COLUMNS.search(error.message) and table.rows:
        usual = Counter(len(row.cells) for row in table.rows).most_common(1)[0][0]
        yield from (*table.blank_lines, *(row.line for row in table.rows if len(row.cells) != usual))
    else:
        quoted = re.findall(r"'([^']+)'", error.message)
        matches = (finder.find(quoted) for finder in table.indexes)
        yield from {row.line for match in matches if match for row in match.rows}


def _lines_without_a_file(missing: str, table: SeenList) -> set[int]:
    """The trainer stops at the first. The others have the same cell between the same folder and ending."""
    match = next(filter(None, (finder.find([missing]) for finder in table.indexes)), None)
    if match is None:
        return set()
    lines = {row.line for row in match.rows}
    for column, cell in enumerate(match.rows[0].cells):
        if cell.strip() and missing.count(cell.strip()) == 1:
            before, _, after = missing.partition(cell.strip())
            rows = (row for row in table.rows if row.cells[column:])
            return lines | {row.line for row in rows if not os.path.exists(before + row.cells[column].strip() + after)}
    return lines
