"""Measurements kept between runs. Every shard is whole or absent, so runs can be killed or overlap."""

import contextlib
import io
import secrets
from pathlib import Path

import polars as pl
import xxhash

from tts_datacheck.core import storage

_MOST_SHARDS = 8


class Cache:
    """One probe's results, by its inputs and their stamp. A shard's name ends in its checksum."""

    def __init__(self, folder: Path, name: str, inputs: tuple[str, ...]) -> None:
        self.folder, self.name, self.inputs = folder, name, inputs

    def load(self, schema: pl.Schema) -> pl.DataFrame:
        shards = self.shards()
        frames = [frame for shard in shards if (frame := _read(shard, schema)) is not None]
        known = pl.concat(frames) if frames else pl.DataFrame(schema=schema)
        if len(frames) > 1:
            known = known.unique(self.inputs, keep="last")
        if len(shards) > _MOST_SHARDS and self.add(known):
            for shard in shards:
                with contextlib.suppress(OSError):
                    shard.unlink()
        return known

    def add(self, frame: pl.DataFrame) -> bool:
        """A cache that cannot be written only costs time."""
        buffer = io.BytesIO()
        frame.write_parquet(buffer, compression="lz4", statistics=False)
        name = f"{self.name}.{secrets.token_hex(4)}.{xxhash.xxh3_64_hexdigest(buffer.getvalue())}"
        try:
            storage.write_bytes(self.folder / name, buffer.getvalue())
        except OSError:
            return False
        return True

    def shards(self) -> list[Path]:
        """Oldest first."""
        dated = []
        with contextlib.suppress(OSError):
            for shard in self.folder.glob(f"{self.name}.*"):
                with contextlib.suppress(OSError):  # another run may have merged it away
                    dated.append((shard.stat().st_mtime_ns, shard))
        return [shard for _, shard in sorted(dated)]


def _read(shard: Path, schema: pl.Schema) -> pl.DataFrame | None:
    with contextlib.suppress(OSError, pl.exceptions.PolarsError):
        with storage.open_regular(shard) as file:
            data = file.read()
        if shard.name.endswith(xxhash.xxh3_64_hexdigest(data)):
            frame = pl.read_parquet(io.BytesIO(data))
            if frame.schema == schema:
                return frame
        shard.unlink()
    return None
