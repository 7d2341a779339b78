"""Build the dataset that a recorded case describes: build.py CASE.json FOLDER.

Needs numpy and soundfile. The same case always gives the same samples.
README.md beside this file describes the case format.
"""

import io
import json
import math
import pickle
import pickletools
import struct
import sys
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

Spec = dict[str, Any]


def waveform(spec: Spec, seed: int) -> np.ndarray:
    """A voiced, syllable-modulated signal, different for every seed."""
    rate, samples = spec["rate"], spec["samples"]
    rng = np.random.default_rng(seed)
    t = np.arange(samples, dtype=np.float32) / rate
    phase = 2 * np.pi * rng.uniform(100, 260) * t + 6 * np.sin(2 * np.pi * rng.uniform(1, 3) * t)
    voice = np.sin(phase) + np.sin(2 * phase) / 2 + np.sin(3 * phase) / 3
    envelope = np.sin(2 * np.pi * rng.uniform(1.5, 2.5) * t + rng.uniform(0, 3)) ** 2
    signal = (0.15 * voice + 0.004 * rng.standard_normal(samples, dtype=np.float32)) * envelope
    signal *= spec.get("gain", 1.0)
    if spec.get("subtype", "PCM_16") not in ("FLOAT", "DOUBLE"):
        signal = signal.clip(-1, 1)
    if spec.get("nan"):
        signal[samples // 2 : samples // 2 + 10] = np.nan
    return np.repeat(signal[:, None], spec.get("channels", 1), axis=1)


@lru_cache(maxsize=1024)
def audio_file(spec_json: str, seed: int) -> bytes:
    """Most clips are the same in all the cases of a trainer, so each is made once."""
    spec, buffer = json.loads(spec_json), io.BytesIO()
    container = spec.get("format", "WAV")
    subtype = spec.get("subtype", {"MP3": "MPEG_LAYER_III", "OGG": "VORBIS"}.get(container, "PCM_16"))
    soundfile.write(buffer, waveform(spec, seed), spec["rate"], subtype, format=container)
    data = bytearray(buffer.getvalue())
    if padding := spec.get("extra_chunk_bytes"):
        data += b"JUNK" + struct.pack("<I", padding) + bytes(padding)
        data[4:8] = struct.pack("<I", len(data) - 8)
    return bytes(data)


def array(spec: Spec) -> np.ndarray:
    values = np.full(spec["shape"], spec.get("fill", 1), dtype=spec.get("dtype", "float32"))
    if spec.get("nan"):
        values.flat[0] = np.nan
    return values


def write_npy(path: Path, spec: Spec) -> None:
    values = array(spec)
    with path.open("wb") as out:
        np.save(out, values.astype(object) if spec.get("object") else values)


def write_tensor(path: Path, spec: Spec) -> None:
    """One tensor in the zip layout of torch.save, written without torch."""
    values = array(spec)
    storage = {"float32": "Float", "float16": "Half", "int64": "Long"}[values.dtype.name]
    strides = tuple(math.prod(values.shape[i + 1 :]) for i in range(values.ndim))

    def plain(value: object) -> bytes:
        return pickletools.optimize(pickle.dumps(value, protocol=2))[2:-1]

    program = (
        b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(("
        + plain("storage") + f"ctorch\n{storage}Storage\n".encode() + plain("0") + plain("cpu")
        + plain(values.size) + b"tQ" + plain(0) + plain(values.shape) + plain(strides)
        + b"\x89ccollections\nOrderedDict\n)RtR."
    )  # fmt: skip
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", program)
        archive.writestr("archive/byteorder", "little")
        archive.writestr("archive/data/0", values.tobytes())
        archive.writestr("archive/version", "3\n")


def build(case: Spec, root: Path) -> None:
    for spec in case["files"]:
        path = root / spec["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        if "audio" in spec:
            seed = zlib.crc32(spec.get("same_as", spec["path"]).encode())
            path.write_bytes(audio_file(json.dumps(spec["audio"]), seed))
        elif "text" in spec:
            text = spec["text"].replace("{root}", root.resolve().as_posix())
            path.write_bytes(text.encode(spec.get("encoding", "utf-8")))
        elif "json" in spec:
            text = json.dumps(spec["json"], indent=2, ensure_ascii=False)
            path.write_text(text.replace("{root}", root.resolve().as_posix()), encoding="utf-8")
        elif "npy" in spec:
            write_npy(path, spec["npy"])
        elif "tensor" in spec:
            write_tensor(path, spec["tensor"])
        elif spec.get("folder"):
            path.mkdir(exist_ok=True)
        else:
            raise ValueError(f"{spec['path']}: no content given")
        if "truncate_to" in spec:
            path.write_bytes(path.read_bytes()[: spec["truncate_to"]])


if __name__ == "__main__":
    build(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")), Path(sys.argv[2]))
