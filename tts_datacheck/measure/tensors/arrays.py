"""Arrays in `.npy` and `.pt` files, read without torch and without unpickling."""

from __future__ import annotations

import io
import math
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

from tts_datacheck.core import limits
from tts_datacheck.measure.tensors.pickles import Call, ForeignPickleError, UnreadablePickleError, read_pickle

TORCH_MAGIC = 0x1950A86A20F9469CFC6C
if TYPE_CHECKING:  # every scan loads this module, and one that reads no array should not wait for numpy
    import numpy as np
    from numpy.typing import NDArray

STORAGES = {"Float": "<f4", "Half": "<f2", "Double": "<f8", "BFloat16": "<u2", "Long": "<i8", "Int": "<i4"}
STORAGES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError, struct.error, ValueError)


class BrokenArrayError(Exception):
    """The trainer cannot load the file either, and raises the exception that this one's message names."""


class OpaqueArrayError(Exception):
    """The file may load, but it is not one plain array within the limits."""


@dataclass(frozen=True)
class Array:
    """`values` reads the numbers, and may only be called while the file is open."""

    shape: tuple[int, ...]
    dtype: str
    values: Callable[[], NDArray[Any]]


def read_array(file: BinaryIO, torch_format: bool) -> Array:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size == 0:
        raise BrokenArrayError("EOFError")
    try:
        if not torch_format:
            return _read_npy(file, size)
        return _read_zipped_tensor(file, size) if file.read(4) == b"PK\x03\x04" else _read_legacy_tensor(file, size)
    except ForeignPickleError:
        raise OpaqueArrayError from None
    except UnreadablePickleError:
        raise BrokenArrayError("UnpicklingError") from None


def is_shape(sides: tuple[object, ...]) -> bool:
    return len(sides) <= limits.ARRAY_DIMENSIONS and all(type(side) is int and 0 <= side < 2**40 for side in sides)


def _check_shape(shape: object) -> tuple[int, ...]:
    if not (isinstance(shape, tuple) and is_shape(shape)):
        raise OpaqueArrayError
    return shape


def _reader(file: BinaryIO, start: int, length: int) -> Callable[[], bytes]:
    def read() -> bytes:
        if length > limits.ARRAY_BYTES:
            raise OpaqueArrayError
        file.seek(start)
        return file.read(length)

    return read


def _read_npy(file: BinaryIO, size: int) -> Array:
    import numpy as np

    if file.read(2).startswith((b"PK", b"\x80")):  # an archive or a pickle, which numpy may load too
        raise OpaqueArrayError
    file.seek(0)
    try:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        sides, fortran_order, dtype = read_header(file)
    except (ValueError, SyntaxError, tokenize.TokenError):
        raise BrokenArrayError("ValueError") from None
    except TypeError:  # numpy lets it through from a header with odd keys, but it is no proof against the file
        raise OpaqueArrayError from None
    shape, start = _check_shape(sides), file.tell()
    if dtype.kind == "O":
        return _read_object_array(file.read(min(size, limits.PICKLE_BYTES)), shape, size)
    if dtype.kind not in "biuf":
        raise OpaqueArrayError
    length = math.prod(shape) * dtype.itemsize
    if start + length > size:
        raise BrokenArrayError("ValueError")
    read = _reader(file, start, length)
    if fortran_order:
        return Array(shape, dtype.name, lambda: _view(read(), dtype, shape[::-1]).T)
    return Array(shape, dtype.name, lambda: _view(read(), dtype, shape))


def _view(data: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    import numpy as np

    try:
        return np.frombuffer(data, dtype).reshape(shape)
    except ValueError:
        raise OpaqueArrayError from None


def _read_object_array(data: bytes, shape: tuple[int, ...], size: int) -> Array:
    import numpy as np

    if size > limits.PICKLE_BYTES:
        raise OpaqueArrayError
    if not data.endswith(b"."):
        raise BrokenArrayError("UnpicklingError")

    def values() -> NDArray[Any]:
        try:
            match read_pickle(io.BytesIO(data)):
                case Call(state=(*_, list(items))) if all(isinstance(item, float | int) for item in items):
                    return np.array(items, np.float64).reshape(shape)
        except (ForeignPickleError, UnreadablePickleError, ValueError, OverflowError):
            raise OpaqueArrayError from None
        raise OpaqueArrayError

    return Array(shape, "object", values)


@dataclass(frozen=True)
class _Tensor:
    """A view into a storage, as torch saves it."""

    storage: str
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def from_pickle(cls, pickled: object) -> _Tensor:
        match pickled:
            case Call("torch._utils _rebuild_parameter", (Call("torch._utils _rebuild_tensor_v2") as inner, *_)):
                return cls.from_pickle(inner)
            case Call(
                "torch._utils _rebuild_tensor_v2",
                (Call("persistent", (_, str(kind), str(key), *_)), int(offset), shape, strides, *_),
            ) if (storage := kind.removeprefix("torch ").removesuffix("Storage")) in STORAGES:
                tensor = cls(storage, key, _check_shape((offset,))[0], _check_shape(shape), _check_shape(strides))
                if len(tensor.shape) == len(tensor.strides):
                    return tensor
        raise OpaqueArrayError

    def array(self, available: int, read: Callable[[], bytes]) -> Array:
        import numpy as np

        dtype = np.dtype(STORAGES[self.storage])
        last = self.offset + sum((side - 1) * stride for side, stride in zip(self.shape, self.strides, strict=True))
        if all(self.shape) and (last + 1) * dtype.itemsize > available:
            raise BrokenArrayError("RuntimeError")

        def values() -> NDArray[Any]:
            if math.prod(self.shape) * dtype.itemsize > min(available, limits.ARRAY_BYTES):
                raise OpaqueArrayError
            strides = [stride * dtype.itemsize for stride in self.strides]
            try:
                view: NDArray[Any] = np.ndarray(self.shape, dtype, read(), self.offset * dtype.itemsize, strides)
            except ValueError:
                raise OpaqueArrayError from None
            return (view.astype(np.uint32) << 16).view(np.float32) if self.storage == "BFloat16" else view

        return Array(self.shape, "bfloat16" if self.storage == "BFloat16" else dtype.name, values)


class TorchArchive:
    """The zip that torch.save writes: a pickle, and one member for each storage."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        try:
            self._archive, self._size = zipfile.ZipFile(file), size
        except (*_ZIP_ERRORS, OSError):
            # Searching backwards for the index, torch seeks before the start of a file of this size.
            raise BrokenArrayError("OSError" if 4096 < size < 69_600 else "RuntimeError") from None
        self.entries = {entry.filename.partition("/")[2]: entry for entry in self._archive.infolist()}

    def entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self.entries:
            raise BrokenArrayError("RuntimeError")
        return self.entries[name]

    def read(self, name: str, limit: int) -> bytes:
        entry = self.entry(name)
        if entry.file_size > limit or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise OpaqueArrayError
        del entry.CRC  # torch does not check it, and then neither does zipfile
        try:
            with self._archive.open(entry) as stream:
                return stream.read(min(entry.file_size, self._size * 1100))
        except (*_ZIP_ERRORS, OSError):
            raise BrokenArrayError("RuntimeError") from None

    def array(self, pickled: object) -> Array:
        tensor = _Tensor.from_pickle(pickled)
        name = f"data/{tensor.key}"
        return tensor.array(self.entry(name).file_size, lambda: self.read(name, limits.ARRAY_BYTES))


def _read_zipped_tensor(file: BinaryIO, size: int) -> Array:
    archive = TorchArchive(file, size)
    return archive.array(read_pickle(io.BytesIO(archive.read("data.pkl", 64 * limits.KIB))))


def _read_legacy_tensor(file: BinaryIO, size: int) -> Array:
    """Five pickles (magic, protocol, system, tensor, storage keys), then each storage behind its length."""
    file.seek(0)
    head = io.BytesIO(file.read(64 * limits.KIB))
    if not head.getvalue().startswith(b"\x80"):
        raise BrokenArrayError("UnpicklingError")
    if read_pickle(head) != TORCH_MAGIC:
        raise BrokenArrayError("RuntimeError")
    _, _, pickled, _ = (read_pickle(head) for _ in range(4))
    start = head.tell() + 8
    return _Tensor.from_pickle(pickled).array(size - start, _reader(file, start, size - start))
