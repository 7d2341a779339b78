"""Probes for the feature files that preprocessing leaves beside the audio."""

import os
from typing import Any

from tts_datacheck.audio.header import describe
from tts_datacheck.core import storage


def probe_file(path: str) -> dict[str, Any]:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return {"state": "missing"}
    return describe(path, status) | {"modified": status.st_mtime}


def probe_folder(folder: str, suffix: str) -> dict[str, Any]:
    try:
        return {"has": suffix in "/".join(os.listdir(folder)).lower()}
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
