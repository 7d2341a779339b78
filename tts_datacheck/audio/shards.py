"""Clips that lie inside a tar archive or a Parquet file. They are read in place.

A clip's path goes on from its shard's: `train.tar/LJ001_17.wav`. Only the number finds it, so no name that a shard
holds can lead anywhere. In a tar that counts blocks, and in a Parquet file rows.
"""

import gzip
import io
import os
import re
import tarfile
import threading
import zlib
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from tts_datacheck.core import limits, storage

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".parquet")
PATH = r"(?i)^(.+\.(?:tar|tar\.gz|tgz|parquet))/[^/]*_([0-9]{1,15})\.\w+(?:#t=[^/]*)?$"
TAR_ERRORS = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)
DAMAGED = "(damaged)_0.wav"  # the name of a row that stands for a part which cannot be read
_BUFFER_BYTES = 64 * limits.KIB
_last = threading.local()


class DamagedShardError(OSError):
    def __init__(self) -> None:
        super().__init__(0, "its shard is damaged")


def name_clip(shard: str, number: int, name: str) -> str:
    """`name` is the clip's own, with its extension."""
    stem, suffix = os.path.splitext(PureWindowsPath(name).name)
    plain = re.sub(r"[^\w.-]+", "_", stem)[:100]
    return f"{shard}/{plain}_{number}{suffix}"


def file_of(path: str) -> str:
    """The shard that holds this clip, or else the clip's own file."""
    found = re.match(PATH, path)
    return found[1] if found and os.path.isfile(found[1]) else path


def open_clip(path: str) -> BinaryIO:
    """A file, or a clip in a shard. Raises `OSError`."""
    try:
        return storage.open_regular(path)
    except OSError:
        if (shard := file_of(path)) == path:
            raise
    if path.endswith(f"/{DAMAGED}"):
        raise DamagedShardError
    number = int(path.rpartition("_")[2].partition(".")[0])
    try:
        if not shard.lower().endswith(".tar"):
            return io.BytesIO(_read_in_turn(shard, number))
        with storage.open_regular(shard) as file:
            return io.BufferedReader(_Part(shard, number * tarfile.BLOCKSIZE, _seek_member(file, number)))
    except TAR_ERRORS as error:
        raise DamagedShardError from error


def _seek_member(archive: BinaryIO | gzip.GzipFile, block: int) -> int:
    """Returns its size."""
    archive.seek((block - 1) * tarfile.BLOCKSIZE)
    return tarfile.TarInfo.frombuf(archive.read(tarfile.BLOCKSIZE), "utf-8", "replace").size


class _Part(io.RawIOBase):
    """Of a file, which is open only during a read: Windows lets nobody replace a file that is open."""

    def __init__(self, path: str, start: int = 0, size: int | None = None) -> None:
        self._path, self._start, self._position = path, start, 0
        self._size = os.path.getsize(path) if size is None else size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._position, 0)
        with open(self._path, "rb") as file:
            file.seek(self._start + self._position)
            data = file.read(left if size < 0 else min(size, left))
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _read_in_turn(shard: str, number: int) -> bytes:
    """A compressed shard is quick to read only forwards, so each thread goes on from where it stopped."""
    status = (shard, storage.status(shard))
    state = vars(_last).pop("state", None)  # after an error, the reader's place is not known
    if state and state[0] == status:
        _, reader, earlier, data = state
    else:
        reader, earlier = Cells(shard) if shard.lower().endswith(".parquet") else _Gzipped(shard), None
    if number != earlier:
        data = reader.read(number)
    _last.state = (status, reader, number, data)
    return bytes(data)


class _Gzipped:
    def __init__(self, path: str) -> None:
        self._archive = gzip.GzipFile(fileobj=io.BufferedReader(_Part(path), _BUFFER_BYTES))

    def read(self, number: int) -> bytes:
        if (size := _seek_member(self._archive, number)) > limits.PACKED_CLIP_BYTES:
            raise OSError(0, "it is too large to be read inside its archive")
        return self._archive.read(size)


class Cells:
    """The audio of a Parquet file, one page at a time. Raises `DamagedShardError`."""

    def __init__(self, path: str) -> None:
        import pyarrow.parquet

        try:
            self.file = pyarrow.parquet.ParquetFile(_Part(path), buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pyarrow.ArrowException, OSError) as error:
            raise DamagedShardError from error
        schema = self.file.schema_arrow
        names = sorted(filter(lambda name: _holds_audio(schema.field(name)), schema.names), key="audio".__ne__)
        self.column: str | None = next(iter(names), None)
        self._rows = range(0)  # those that are left of the row group which is being read
        self._batches: Iterator[Any] = iter(())

    def read(self, number: int) -> bytes:
        import pyarrow

        try:
            if number not in self._rows:
                self._enter_group_of(number)
            for _ in range(self._rows.start, number + 1):
                cell = next(self._batches).column(0)[0]
        except (pyarrow.ArrowException, OSError, StopIteration) as error:
            raise DamagedShardError from error
        self._rows = range(number + 1, self._rows.stop)
        if not (cell.is_valid and pyarrow.types.is_struct(cell.type)):
            return cell.as_py() or b""
        return _as_wav(cell) if "array" in cell else cell["bytes"].as_py() or b""

    def _enter_group_of(self, number: int) -> None:
        self._rows, self._batches = range(0), iter(())
        for group in range(self.file.num_row_groups):
            self._rows = range(self._rows.stop, self._rows.stop + self.file.metadata.row_group(group).num_rows)
            if number in self._rows:
                self._batches = self.file.iter_batches(1, [group], [self.column], use_threads=False)
                return
        raise DamagedShardError


def _holds_audio(column: Any) -> bool:
    """Hugging Face stores images as it does audio, so the name has to tell."""
    parts = {column.type.field(at).name for at in range(column.type.num_fields)}
    is_stored = "binary" in str(column.type) if not parts else "bytes" in parts or {"array", "sampling_rate"} <= parts
    return is_stored and bool(re.search("(?i)audio|wav|speech|sound|voice|flac|mp3|opus|ogg|clip|^file$", column.name))


def _as_wav(cell: Any) -> bytes:
    """Some sets were saved after their audio was decoded."""
    import soundfile

    samples, rate, file = cell["array"].values, cell["sampling_rate"].as_py(), io.BytesIO()
    if samples is None or samples.type.num_fields or not 0 < (rate or 0) <= limits.SAMPLE_RATE:
        return b""
    soundfile.write(file, samples.to_numpy(zero_copy_only=False).astype("float32"), int(rate), "FLOAT", format="WAV")
    return file.getvalue()
