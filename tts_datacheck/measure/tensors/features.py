"""Probes for the feature files that preprocessing leaves beside the audio."""

import os
from typing import Any

import polars as pl

from tts_datacheck.core import storage
from tts_datacheck.core.columns import Schema
from tts_datacheck.measure.audio.header import describe

# In the frame, each of these follows the feature's name: `hubert_shape`. So does `path`.
FILE: Schema = {"state": pl.String, "bytes": pl.Int64, "stamp": pl.String}
ARRAY: Schema = {
    "error": pl.String,  # what loading it raises
    "opaque": pl.Boolean,  # datacheck cannot tell what it holds
    "shape": pl.List(pl.Int64),
    "dtype": pl.String,
}
VALUES: Schema = {**ARRAY, "non_finite": pl.Boolean, "least": pl.Float64, "most": pl.Float64}


def probe_file(path: str) -> dict[str, Any]:
    try:
        return describe(os.stat(path))
    except (OSError, ValueError):
        return {"state": "missing"}


def probe_folder(suffix: str, folder: str) -> dict[str, Any]:
    try:
        with os.scandir(folder) as entries:
            return {"has": any(suffix in entry.name.lower() for entry in entries)}
    except (OSError, ValueError):
        return {"has": True}  # a folder can be closed to listing, and still let its files be opened


def probe_shape(path: str) -> dict[str, Any] | None:
    return _probe_array(path, with_values=False)


def probe_values(path: str) -> dict[str, Any] | None:
    return _probe_array(path, with_values=True)


def _probe_array(path: str, with_values: bool) -> dict[str, Any] | None:
    import numpy as np

    from tts_datacheck.measure.tensors.arrays import BrokenArrayError, OpaqueArrayError, read_array

    facts: dict[str, Any] = {"opaque": False}
    try:
        with storage.open_regular(path) as file:
            array = read_array(file, torch_format=not path.endswith(".npy"))
            facts |= {"shape": list(array.shape), "dtype": array.dtype}
            if with_values and (values := array.values()).size:
                values = values.astype(np.float32) if values.dtype == np.float16 else values
                least, most = float(values.min()), float(values.max())
                finite = bool(np.isfinite([least, most]).all())
                facts |= {"non_finite": False, "least": least, "most": most} if finite else {"non_finite": True}
    except BrokenArrayError as error:
        return {"opaque": False, "error": str(error)}
    except OpaqueArrayError:
        facts["opaque"] = True
    except OSError:
        return None
    return facts
