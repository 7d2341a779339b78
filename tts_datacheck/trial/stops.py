"""A trainer that ends by itself: why, and on which lines of which list."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.core.results import Crash, Gate
from tts_datacheck.diagnose.explain import Cause
from tts_datacheck.route.walk import AT_START, crashes, warns
from tts_datacheck.rules import loader
from tts_datacheck.trial.events import Error, Seen
from tts_datacheck.trial.invocation import Invocation
from tts_datacheck.trial.tables import SeenList

LOG = "try.log"
_OF_COLUMNS = re.compile("values to unpack|list index out of range|positional argument")
_OF_USAGE = re.compile(r"(?im)^usage:[\s\S]*error: ")


def refuse_if_nothing_was_seen(seen: Seen, invocation: Invocation, log: Path) -> None:
    """These are no verdict on the trainer."""
    title, ending, said = invocation.title, seen.ending, seen.last_words
    if ending.how == "unusable":
        raise DatacheckError(
            "Cannot run that command: {status}. It starts in {root}, and --root names another folder.",
            status=ending.status,
            root=words.shown(invocation.root),
        )
    if seen.loaders:
        return
    if ending.error and ending.error.refusal:
        raise DatacheckError(
            "{refusal}, and {title} stopped on that (at {place}). If it downloads something, start it once for real,"
            " stop it, and try again.",
            refusal=as_message(ending.error.refusal),
            title=title,
            place=ending.error.at,
        )
    if ending.how == "quit" and _OF_USAGE.search(seen.printed()):
        raise DatacheckError("{title} does not accept these arguments. It says: {said}", title=title, said=said)
    if not ending.has_failed:
        asked = Message(
            "A trial run does not {refused}, which it asked for.", refused=words.some(map(as_message, seen.refused), 2)
        )
        raise DatacheckError(
            sentences(
                Message("{title} made no DataLoader of torch's, so there is nothing to check.", title=title),
                "Is it the script that trains, and has it been started for real once?",
                asked if seen.refused else "",
                Message("Its last words: {said}", said=said) if said else "",
                Message("All its output is in {log}.", log=words.shown(log)),
            )
        )


def refuse_if_files_changed(paths: Iterable[str | Path | None], since: float) -> None:
    """Only Linux can stop every native library from writing, so elsewhere this is how it would show."""
    now = time.time()
    files = (path for path in dict.fromkeys(paths) if path and os.path.isfile(path))
    if changed := [words.shown(path) for path in files if since < os.path.getmtime(path) <= now]:
        raise DatacheckError(
            "Files changed during the trial run: {paths}. If no other program did that, the trainer wrote them through"
            " a library that a trial run cannot hold back. Restore them, and try it on a copy.",
            paths=words.some(changed, 3),
        )


def refuse_if_no_row_was_checked(rows: pl.DataFrame) -> None:
    refusals = rows.filter("was_loaded")["refused"]
    if refusals.len() and not refusals.null_count():
        raise DatacheckError(
            "No row could be checked. {refusal}, which loading needs. `datacheck scan` checks the set without the"
            " trainer.",
            refusal=as_message(refusals[0]),
        )


def stop_gates(seen: Seen, causes: Sequence[Cause], tables: Sequence[SeenList], log: Path) -> list[Gate]:
    ending, error = seen.ending, seen.ending.error
    if not ending.has_failed or (error and error.refusal):
        return []
    advice = [_as_advice(cause) for cause in causes[:1]]
    if refused := words.some(map(as_message, seen.refused), 2):
        advice.append(Message("The trial run did not let it {refused}, which may be the cause.", refused=refused))
    advice.append(Message("All its output is in {log}.", log=words.shown(log)))
    if error:
        check = loader.start_up_crash(str(error.as_clause()), sentences(*advice), *_place(error, tables))
    else:
        quits = Message("The trainer quits with status {status}", status=ending.status)
        check = replace(loader.start_up_crash(quits, sentences(*advice)), particulars=seen.last_words.rstrip("."))
    if ending.stage == "model":
        return [warns(check, "That came after its loader, and may be due to the trial run's lack of a GPU.")]
    return [crashes(check, Crash(error.name, AT_START)) if error else Gate(check, "crash", "No training takes place.")]


def _as_advice(cause: Cause) -> str:
    summary = cause.summary if cause.certain else Message("Likely cause: {cause}", cause=as_message(cause.summary))
    return sentences(summary, cause.advice)


def _place(error: Error, tables: Sequence[SeenList]) -> tuple[Path | None, tuple[int, ...]]:
    """The list that was read last is the likeliest."""
    for table in reversed(tables):
        if table.lists_clips and (lines := tuple(sorted(_lines(error, table)))):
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
