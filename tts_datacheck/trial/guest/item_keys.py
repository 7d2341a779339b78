"""The strings that a dataset holds for each item, such as its path. They lead back to a line of a list."""

from __future__ import annotations

import contextlib
import itertools
import os
from numbers import Number
from typing import Any, Iterator, Mapping

_MOST_PARTS, _DEEPEST, _LONGEST = 16, 3, 400


def twins(dataset: Any, held: list[list[str]]) -> dict[int, int]:
    """For each item that repeats another, the first of its kind. Numbers count too, as they may be a clip's start."""
    if len(set(map(tuple, held))) == len(held):
        return {}
    first: dict[tuple[str, ...], int] = {}
    entries = item_keys(dataset, numbers=True)[0]
    return {index: first.setdefault(tuple(entry), index) for index, entry in enumerate(entries) if held[index]}


def item_keys(dataset: Any, numbers: bool = False) -> tuple[list[list[str]], list[list[str]]]:
    """For each item, and then for those that a random split has put elsewhere."""
    parts = vars(dataset) if hasattr(dataset, "__dict__") else {}
    if "indices" in parts and "dataset" in parts:  # a Subset
        whole, spare = item_keys(dataset.dataset, numbers)
        indices = [int(index) for index in dataset.indices]
        return [whole[index] for index in indices], spare + [whole[i] for i in set(range(len(whole))) - set(indices)]
    if "cumulative_sizes" in parts:  # a ConcatDataset
        found = [item_keys(part, numbers) for part in dataset.datasets]
        return [item for held, _ in found for item in held], [item for _, spare in found for item in spare]
    size = len(dataset)
    held: list[list[str]] = [[] for _ in range(size)]
    for value in [dataset] if isinstance(dataset, (list, tuple)) else parts.values():
        with contextlib.suppress(Exception):  # most attributes are no table
            if not isinstance(value, str) and len(value) == size:
                for strings, entry in zip(held, _entries(value)):
                    strings.extend(_strings(entry, _DEEPEST, numbers))
    return held, []


def _entries(table: Any) -> Any:
    if isinstance(table, Mapping):  # its order need not be that of the items, unless they are its keys
        return [table[index] for index in range(len(table))] if 0 in table else ()
    if hasattr(table, "itertuples"):  # pandas
        return table.itertuples()
    if isinstance(table, (list, tuple)) or getattr(getattr(table, "dtype", None), "kind", "") in ("U", "O"):
        return table
    if hasattr(table, "column_names"):  # Hugging Face's, whose other columns may decode audio
        names = [name for name, kind in table.features.items() if getattr(kind, "dtype", "") == "string"]
        return zip(*(table[name] for name in names))
    is_dataset = any(kind.__name__ == "Dataset" for kind in type(table).__mro__)
    return item_keys(table)[0] if is_dataset else ()


def _strings(value: Any, depth: int, numbers: bool) -> Iterator[str]:
    if isinstance(value, (str, os.PathLike)):
        yield os.fsdecode(value)[:_LONGEST]
    elif isinstance(value, Number):
        yield from [str(value)] if numbers else []
    elif depth:
        for part in itertools.islice(_parts(value), _MOST_PARTS):
            yield from _strings(part, depth - 1, numbers)


def _parts(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, (list, tuple)) or getattr(getattr(value, "dtype", None), "kind", "") in ("U", "O"):
        is_tokens = len(value) > _MOST_PARTS
        return () if is_tokens else value
    return getattr(value, "__dict__", {}).values()
