"""What is wrong with the numbers in an item or a batch."""

from __future__ import annotations

import sys
from typing import Any, Iterator, Mapping

_SHORTEST_WAVE = 4000  # samples; a track of pitch or energy is shorter
_SILENT, _LOUDEST = 1e-3, 4  # peaks, where full scale is 1
_DEEPEST = 4


def _floats(value: Any, depth: int = _DEEPEST) -> Iterator[Any]:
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


def flaw(item: Any) -> str | None:
    if item is None:
        return "nothing"
    tensors = list(_floats(item))
    if not all(bool(sys.modules["torch"].isfinite(tensor.float()).all()) for tensor in tensors):
        return "not finite"
    waves = [tensor for tensor in tensors if _SHORTEST_WAVE <= tensor.numel() == max(tensor.shape)]
    if waves:
        wave = max(waves, key=lambda tensor: tensor.numel()).float()
        peak = float((wave - wave.mean()).abs().max())
        return "too loud" if peak > _LOUDEST else "silent" if peak < _SILENT else None
    # One flat table among others is often meant, as for a language that the row is not in.
    tables = [tensor.float() for tensor in tensors if tensor.numel() > max(tensor.shape, default=1)]
    return "silent" if tables and all(table.min() == table.max() for table in tables) else None
