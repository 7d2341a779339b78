"""Arrays and tensors, read without torch and without unpickling."""

import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import TESTS
from tests.cases.build import write_tensor
from tts_datacheck.measure.tensors.features import probe_values

SHAPES = st.lists(st.integers(1, 6), min_size=1, max_size=3)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@given(SHAPES, st.sampled_from(["float32", "float16", "int64"]), st.integers(-5, 5))
def test_a_tensor_gives_its_shape_and_values(shape, dtype, fill):
    write_tensor(Path("a.pt"), {"shape": shape, "dtype": dtype, "fill": fill})
    facts = probe_values("a.pt")
    assert (facts["shape"], facts["least"], facts["most"]) == (shape, fill, fill)


@given(SHAPES, st.sampled_from(["<f4", ">f8", "i2", "O"]), st.sampled_from("CF"))
def test_an_npy_file_gives_what_numpy_wrote(shape, dtype, order):
    values = np.arange(float(np.prod(shape))).reshape(shape).astype(dtype, order=order)
    np.save("a.npy", values)
    facts = probe_values("a.npy")
    assert (facts["shape"], facts["most"]) == (shape, values.max())


@pytest.mark.parametrize("name", ["zip.pt", "legacy.pt", "transposed-view.pt"])
def test_files_that_torch_itself_wrote(name):
    """Each holds the numbers 0 to 11 in the shape [3, 4]. The view lies inside a larger storage."""
    facts = probe_values(str(TESTS / "tensors" / name))
    assert (facts["shape"], facts["least"], facts["most"]) == ([3, 4], 0, 11)


@given(
    st.sampled_from(["zip.pt", "legacy.pt"]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, 1200),
)
def test_a_damaged_tensor_gives_an_answer_and_never_an_exception(name, changes, cut):
    data = bytearray((TESTS / "tensors" / name).read_bytes())
    for offset, value in changes:
        data[offset % len(data)] = value
    Path("a.pt").write_bytes(data[:cut])
    facts = probe_values("a.pt")
    assert facts.get("error") or facts["opaque"] or "shape" in facts


def test_a_pickle_is_never_run():
    with zipfile.ZipFile("zipped.pt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Trap(), 2))
    Path("bare.pt").write_bytes(pickle.dumps(Trap(), 2))
    np.save("objects.npy", np.array([Trap()], dtype=object))
    for name in ("zipped.pt", "bare.pt", "objects.npy"):
        assert "most" not in probe_values(name)
    assert not Path("sprung").exists()


def test_a_header_that_claims_terabytes_allocates_nothing():
    with open("a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    assert probe_values("a.npy")["error"] == "ValueError"


def test_a_wrong_zip_checksum_is_no_fault_as_torch_does_not_check_it():
    data = (TESTS / "tensors" / "zip.pt").read_bytes()
    Path("a.pt").write_bytes(data.replace(np.float32(11).tobytes(), np.float32(12).tobytes()))
    assert zipfile.ZipFile("a.pt").testzip()
    assert probe_values("a.pt")["most"] == 12
