"""What a checkpoint holds: its tensors' shapes and its plain values. The weights themselves are never read."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from tts_datacheck.core import limits, storage
from tts_datacheck.core.damage import Damage
from tts_datacheck.measure.tensors.arrays import (
    STORAGES,
    TORCH_MAGIC,
    BrokenArrayError,
    OpaqueArrayError,
    TorchArchive,
    is_shape,
)
from tts_datacheck.measure.tensors.pickles import (
    Call,
    ForeignPickleError,
    PickledDict,
    UnreadablePickleError,
    calls_in,
    read_pickle,
)

Shape = tuple[int, ...]
_PLAIN_CLASSES = re.compile(
    r"persistent|torch\b.*|collections (OrderedDict|Counter)|_codecs encode"
    r"|(builtins|__builtin__) (set|bytearray|complex)"
)


class BrokenCheckpointError(Exception):
    """The trainer cannot load the file either."""

    def __init__(self, damage: Damage, raises: str = "UnpicklingError") -> None:
        self.damage, self.raises = damage, raises


class OpaqueCheckpointError(Exception):
    """The file may load, but cannot be read here. The message says why."""


@dataclass(frozen=True)
class Checkpoint:
    root: Any

    def get(self, *keys: str) -> Any:
        """A value in nested dicts, or in objects that hold their settings as attributes. None if there is none."""
        node = self.root
        for key in keys:
            node = entries(node).get(key)
        return node

    def shapes(self, *keys: str) -> dict[str, Shape]:
        """The tensors under `keys`. Where those are dicts of dicts, the names are joined with dots."""
        return dict(_tensors(self.get(*keys), depth=2))

    def foreign_classes(self) -> list[str]:
        """Those that torch.load refuses under weights_only."""
        names = {call.name for call in calls_in(self.root) if isinstance(call.name, str)}
        return sorted(name.replace(" ", ".") for name in names if not _PLAIN_CLASSES.fullmatch(name))


def entries(node: object) -> dict[str | int, Any]:
    if isinstance(node, Call):
        node = PickledDict(node.items) if node.items else node.state
    pairs = zip(node[::2], node[1::2], strict=False) if isinstance(node, PickledDict) else ()
    return {key: value for key, value in pairs if isinstance(key, str | int)}


def _tensors(node: object, depth: int) -> Iterator[tuple[str, Shape]]:
    seen = set()  # a pickle can name one table many times over
    for name, value in entries(node).items():
        if (shape := _shape(value)) is not None:
            yield str(name), shape
        elif depth > 1 and id(value) not in seen:
            seen.add(id(value))
            yield from ((f"{name}.{inner}", sides) for inner, sides in _tensors(value, depth - 1))


def _shape(node: object) -> Shape | None:
    match node:
        case Call(str(name), (Call(_, (_, _, tuple(shape), *_)), *_)) if "_rebuild_parameter" in name:
            return shape if is_shape(shape) else None
        case Call(str(name), (_, _, tuple(shape), *_)) if "_rebuild_tensor" in name:
            return shape if is_shape(shape) else None
    return None


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        return _read(path, storage.stamp(path))
    except OSError as error:
        raise OpaqueCheckpointError(storage.reason(error)) from None
    except (ForeignPickleError, OpaqueArrayError):
        raise OpaqueCheckpointError("it is stored in an unusual way") from None


@lru_cache(maxsize=4)  # a repair scans many times over
def _read(path: Path, stamp: storage.Stamp) -> Checkpoint:
    with storage.open_regular(path) as file:
        start, size = file.read(512), file.seek(0, os.SEEK_END)
        file.seek(0)
        if start.startswith(b"PK\x03\x04"):
            return _read_zipped(file, size)
        if start[8:9] == b"{" and start[5:8] == b"\0\0\0":
            return _read_safetensors(file, size)
        if start.startswith(b"\x80"):
            return _read_legacy(file, size)
    of_torch = "UnpicklingError" if size else "EOFError"
    raises = "SafetensorError" if path.suffix == ".safetensors" else of_torch
    raise BrokenCheckpointError(_recognise_damage(start, path), raises)


def _recognise_damage(start: bytes, path: Path) -> Damage:
    if not start:
        return Damage.EMPTY
    if start.startswith(b"version https://git-lfs"):
        return Damage.POINTER
    if re.match(
        rb"(\xef\xbb\xbf)?\s*(<[!?a-zA-Z]|\{\s*\"(error|message|code)|(?i:.{0,20}not found|invalid user))", start
    ):
        return Damage.WEB_PAGE
    if re.match(rb"0\d\x03\x04", start):
        return Damage.RELABELLED
    return Damage.EXPORT if path.suffix == ".onnx" else Damage.OTHER


def read_number(path: Path, tensor: object) -> int | None:
    """The value of a checkpoint's tensor that holds one whole number, as some models keep their settings."""
    if _shape(tensor) != ():
        return None
    try:
        with storage.open_regular(path) as file:
            value = TorchArchive(file, os.path.getsize(path)).array(tensor).values().item()
    except (OSError, BrokenArrayError, OpaqueArrayError):
        return None
    return value if type(value) is int else None


def _read_zipped(file: BinaryIO, size: int) -> Checkpoint:
    try:
        archive = TorchArchive(file, size)
    except BrokenArrayError as error:  # the index is at the end
        raise BrokenCheckpointError(Damage.CUT_OFF, str(error)) from None
    if "data.pkl" not in archive.entries:
        raise BrokenCheckpointError(Damage.ARCHIVE, "RuntimeError")
    try:
        return Checkpoint(read_pickle(io.BytesIO(archive.read("data.pkl", limits.PICKLE_BYTES))))
    except (BrokenArrayError, UnreadablePickleError):
        raise BrokenCheckpointError(Damage.OTHER) from None


def _read_legacy(file: BinaryIO, size: int) -> Checkpoint:
    """Five pickles (magic, protocol, system, content, storage keys), then each storage behind its length."""
    head = io.BytesIO(file.read(limits.PICKLE_BYTES))
    try:
        if read_pickle(head) != TORCH_MAGIC:
            raise BrokenCheckpointError(Damage.OTHER, "RuntimeError")
        _, _, root, _ = (read_pickle(head) for _ in range(4))
    except UnreadablePickleError:
        if head.tell() == limits.PICKLE_BYTES < size:
            raise OpaqueArrayError from None
        raise BrokenCheckpointError(Damage.CUT_OFF if head.tell() == size else Damage.OTHER) from None
    if head.tell() + sum(dict(_storage_bytes(root)).values()) > size:
        raise BrokenCheckpointError(Damage.CUT_OFF, "RuntimeError")
    return Checkpoint(root)


def _storage_bytes(root: object) -> Iterator[tuple[str, int]]:
    import numpy as np

    for call in calls_in(root):
        match call:
            case Call("persistent", (_, str(kind), str(key), _, int(count), *_)):
                dtype = STORAGES.get(kind.removeprefix("torch ").removesuffix("Storage"), "u1")
                yield key, 8 + count * np.dtype(dtype).itemsize


class _StoredTensor(msgspec.Struct):
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def _read_safetensors(file: BinaryIO, size: int) -> Checkpoint:
    """The length of a JSON header, the header, and then the numbers."""
    length = int.from_bytes(file.read(8), "little")
    if 8 + length > size:
        raise BrokenCheckpointError(Damage.CUT_OFF, "SafetensorError")
    if length > limits.PICKLE_BYTES:
        raise OpaqueArrayError
    try:
        header = msgspec.json.decode(file.read(length), type=dict[str, object])
        header.pop("__metadata__", None)
        tensors = msgspec.convert(header, dict[str, _StoredTensor])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BrokenCheckpointError(Damage.OTHER, "SafetensorError") from None
    root, end = PickledDict(), 8 + length
    for name, tensor in tensors.items():
        root += (name, Call("torch._utils _rebuild_tensor", (None, 0, tensor.shape)))
        end = max(end, 8 + length + tensor.data_offsets[1])
    if end != size:
        raise BrokenCheckpointError(Damage.CUT_OFF if end > size else Damage.OTHER, "SafetensorError")
    return Checkpoint(root)
