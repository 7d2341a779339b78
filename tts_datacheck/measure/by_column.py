"""A probe's results as columns. They travel between processes, and into a frame, several times as fast as rows do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

Row = tuple[Any, ...]
Facts = dict[str, Any] | None  # None where reading failed, which may pass and so is never cached
Columns = dict[str, list[Any]]
WAS_READ = "was_read"  # null for a row without a path


def distinct(rows: Iterable[Row]) -> list[Row]:
    """Those that have a path."""
    return [row for row in dict.fromkeys(rows) if row[0] is not None]


def arrange(rows: Sequence[Row], found: Mapping[Row, Facts]) -> Columns:
    """A column that no row has is left out."""
    results = list(map(found.get, rows))
    facts = [result or {} for result in results]
    filled = {name: [item.get(name) for item in facts] for name in set[str]().union(*facts)}
    was_read = [None if row[0] is None else result is not None for row, result in zip(rows, results, strict=True)]
    return {name: values for name, values in filled.items() if values.count(None) < len(rows)} | {WAS_READ: was_read}


def measure(run: Callable[[Sequence[Row]], list[Facts]], inputs: Columns) -> Columns:
    wanted = distinct(rows := list(zip(*inputs.values(), strict=True)))
    return arrange(rows, dict(zip(wanted, run(wanted), strict=True)))
