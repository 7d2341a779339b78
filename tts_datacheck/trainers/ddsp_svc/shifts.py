"""pitch_aug_dict.npy: a pickled table of the semitones by which each clip's second mel file was shifted."""

import io
import pickle
from pathlib import Path
from typing import Any

from tts_datacheck.core import limits, storage
from tts_datacheck.measure.tensors.pickles import (
    Call,
    ForeignPickleError,
    PickledDict,
    UnreadablePickleError,
    read_pickle,
)

FILE = "pitch_aug_dict.npy"


def read_shifts(path: Path) -> dict[str, float] | None:
    """By its opcodes, so that nothing in it is run. None if it is no such table."""
    import numpy as np

    stream = io.BytesIO(storage.read_bytes(path, "table of pitch shifts", limits.LIST_BYTES))
    try:
        np.lib.format.read_magic(stream)
        stream.seek(int.from_bytes(stream.read(2), "little"), io.SEEK_CUR)
        array = read_pickle(stream)
    except (ForeignPickleError, UnreadablePickleError, ValueError):
        return None
    match array:
        case Call(state=[*_, [PickledDict() as items]]) | Call(arguments=[PickledDict() as items, *_]):
            if len(items) % 2 == 0 and all(isinstance(shift, int | float) for shift in items[1::2]):
                return {str(name): float(shift) for name, shift in zip(items[::2], items[1::2], strict=True)}
    return None


class _ObjectArray:
    """Pickled as a call of numpy.array. An array's own pickle names modules that differ between numpy 1 and 2."""

    def __init__(self, content: object) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        import numpy as np

        return np.array, (self.content, "O")


def write_shifts(shifts: dict[str, float]) -> bytes:
    import numpy as np

    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "|O", "fortran_order": False, "shape": ()})
    pickle.dump(_ObjectArray(shifts), stream, protocol=3)
    return stream.getvalue()
