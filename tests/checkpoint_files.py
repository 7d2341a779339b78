"""Checkpoints in the forms that torch and safetensors write, made without either."""

import io
import json
import math
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path


class Tensor:
    def __init__(self, *shape):
        self.shape = shape


class Instance:
    """Of a class that is not installed here."""

    def __init__(self, name, **attributes):
        self.name, self.attributes = name, attributes


class _Storage:
    def __init__(self, count):
        self.count = count


class _Pickler(pickle._Pickler):
    def __init__(self, file):
        super().__init__(file, 2)
        self.counts = []

    def named(self, name):
        self.write(pickle.GLOBAL + "\n".join([*name.rsplit(".", 1), ""]).encode())

    def save(self, value, save_persistent_id=True):
        if isinstance(value, Tensor):
            self.named("torch._utils._rebuild_tensor_v2")
            self.save((_Storage(math.prod(value.shape)), 0, value.shape, (1,) * len(value.shape), False, OrderedDict()))
            self.write(pickle.REDUCE)
        elif isinstance(value, _Storage):
            self.write(pickle.MARK)
            self.save("storage")
            self.named("torch.ByteStorage")
            for item in (str(len(self.counts)), "cpu", value.count):
                self.save(item)
            self.write(pickle.TUPLE + pickle.BINPERSID)
            self.counts.append(value.count)
        elif isinstance(value, Instance):
            self.named(value.name)
            self.write(pickle.EMPTY_TUPLE + pickle.NEWOBJ)
            self.save(value.attributes)
            self.write(pickle.BUILD)
        else:
            super().save(value)


def tensors(shapes):
    return OrderedDict((name, Tensor(*shape)) for name, shape in shapes.items())


def save(path, content, legacy=False):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pickler = _Pickler(pickled := io.BytesIO())
    pickler.dump(content)
    if legacy:
        head = b"".join(pickle.dumps(item, 2) for item in (0x1950A86A20F9469CFC6C, 1001, {}))
        keys = pickle.dumps([str(key) for key in range(len(pickler.counts))], 2)
        data = b"".join(count.to_bytes(8, "little") + bytes(count) for count in pickler.counts)
        Path(path).write_bytes(head + pickled.getvalue() + keys + data)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", pickled.getvalue())
            for key, count in enumerate(pickler.counts):
                archive.writestr(f"archive/data/{key}", bytes(count))
    return path


def save_safetensors(path, shapes):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "U8", "shape": shape, "data_offsets": [end, end := end + math.prod(shape)]}
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + bytes(end))
    return path
