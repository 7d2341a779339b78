"""Looks into items: for the strings that lead back to a line of a list, and for what is wrong with their numbers."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from numbers import Number
from typing import Any, Iterator, Mapping

_MOST_PARTS, _DEEPEST_STRING, _LONGEST = 16, 3, 400
_SHORTEST_WAVE = 4000  # samples; a track of pitch or energy is shorter
_SILENT, _LOUDEST = 1e-3, 4  # peaks, where full scale is 1
_DEEPEST_FLOAT = 4


def find_twins(dataset: Any, held: list[list[str]]) -> dict[int, int]:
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
                    strings.extend(_strings(entry, _DEEPEST_STRING, numbers))
    return held, []


def _is_sequence(value: Any) -> bool:
    """An array counts only if it can hold strings."""
    return isinstance(value, (list, tuple)) or getattr(getattr(value, "dtype", None), "kind", "") in ("U", "O")


def _entries(table: Any) -> Any:
    if isinstance(table, Mapping):  # its order need not be that of the items, unless they are its keys
        return [table[index] for index in range(len(table))] if 0 in table else ()
    if hasattr(table, "itertuples"):  # pandas
        return table.itertuples()
    if _is_sequence(table):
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
    if _is_sequence(value):
        is_tokens = len(value) > _MOST_PARTS
        return () if is_tokens else value
    return getattr(value, "__dict__", {}).values()


def _floats(value: Any, depth: int = _DEEPEST_FLOAT) -> Iterator[Any]:
    """Without single numbers, as a lone NaN stands for "none" in XTTS."""
    torch = sys.modules["torch"]
    if torch.is_tensor(value):
        if value.is_floating_point() and value.numel() > 1:
            yield value.detach()
    elif type(value).__name__ in ("ndarray", "memmap"):
        if value.dtype.kind == "f" and value.size > 1:
            yield torch.from_numpy(value.astype("float32"))
    elif depth and not isinstance(value, (str, bytes, int, float)):
        named = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        for part in value if isinstance(value, (list, tuple)) else named.values():
            yield from _floats(part, depth - 1)


def has_nan(batch: Any) -> bool:
    """Infinity is no fault in a batch, as masks and padding use it."""
    return any(bool((tensor != tensor).any()) for tensor in _floats(batch))


def find_flaw(item: Any) -> str | None:
    if item is None:
        return "nothing"
    tensors = list(_floats(item))
    if not all(bool(sys.modules["torch"].isfinite(tensor.float()).all()) for tensor in tensors):
        return "not finite"
    waves = [tensor for tensor in tensors if _SHORTEST_WAVE <= tensor.numel() == max(tensor.shape)]
    if waves:
        wave = max(waves, key=lambda tensor: tensor.numel()).float()
        peak = float((wave - wave.mean()).abs().max())
        if peak > _LOUDEST:
            return "too loud"
        return "silent" if peak < _SILENT else None
    # One flat table among others is often meant, as for a language that the row is not in.
    tables = [tensor.float() for tensor in tensors if tensor.numel() > max(tensor.shape, default=1)]
    return "silent" if tables and all(table.min() == table.max() for table in tables) else None
