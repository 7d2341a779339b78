import os
import pickle
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import TESTS
from tests.checkpoint_files import Instance, save, save_safetensors, tensors
from tts_datacheck.measure.tensors.checkpoints import (
    BrokenCheckpointError,
    Damage,
    OpaqueCheckpointError,
    read_checkpoint,
)

SHAPES = {"enc_p.emb.weight": (68, 192), "dec.bias": (7,)}
FORMS = {
    "zip": lambda: save("G.pth", tensors(SHAPES)),
    "legacy": lambda: save("G.pth", tensors(SHAPES), legacy=True),
    "safetensors": lambda: save_safetensors("G.safetensors", SHAPES),
}
_NUMBERS = count()


def damage_of(path):
    with pytest.raises(BrokenCheckpointError) as caught:
        read_checkpoint(Path(path).absolute())
    return caught.value.damage


@pytest.mark.parametrize("form", FORMS)
def test_shapes_are_read(form):
    assert read_checkpoint(Path(FORMS[form]()).absolute()).shapes() == SHAPES


@pytest.mark.parametrize("name", ["zip.pt", "legacy.pt"])
def test_what_torch_itself_wrote_is_whole_and_plain(name):
    assert read_checkpoint(TESTS / "tensors" / name).foreign_classes() == []


@pytest.mark.parametrize("kept", [0.005, 0.5, 0.9999])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_cut_anywhere_is_called_cut_off(form, kept):
    path = FORMS[form]()
    os.truncate(path, int(os.path.getsize(path) * kept))
    assert damage_of(path) is Damage.CUT_OFF


@pytest.mark.parametrize(
    ("data", "damage"),
    [
        (b"", Damage.EMPTY),
        (b"\n<!doctype html><html>", Damage.WEB_PAGE),
        (b'<?xml version="1.0"?><Error>', Damage.WEB_PAGE),
        (b"Entry not found", Damage.WEB_PAGE),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", Damage.POINTER),
        (b"05\x03\x04", Damage.RELABELLED),
        (bytes(100), Damage.OTHER),
    ],
)
def test_what_is_no_checkpoint_is_named(data, damage):
    Path("G.pth").write_bytes(data)
    assert damage_of("G.pth") is damage


def test_a_zip_of_a_checkpoint_is_no_checkpoint():
    with zipfile.ZipFile("voice.zip", "w") as archive:
        archive.write(FORMS["zip"]())
    assert damage_of("voice.zip") is Damage.ARCHIVE


def test_settings_are_read_through_objects_and_nothing_is_run():
    class Command:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with zipfile.ZipFile("run.pth", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"a": Command(), "b": {1, 2}}))
    assert [name.rpartition(".")[2] for name in read_checkpoint(Path("run.pth").absolute()).foreign_classes()] == [
        "mkdir"
    ]
    assert not os.path.exists("ran")
    save("G.pth", {"config": Instance("utils.HParams", data={"rate": 32000})})
    assert read_checkpoint(Path("G.pth").absolute()).get("config", "data", "rate") == 32000


@pytest.mark.parametrize("form", FORMS)
@given(changes=st.lists(st.tuples(st.integers(0, 500), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_shapes_or_a_reason(form, changes):
    data = bytearray(Path(FORMS[form]()).read_bytes())
    for place, byte in changes:
        data[place] = byte
    path = Path(f"{next(_NUMBERS)}.pth").absolute()
    path.write_bytes(data)
    with suppress(BrokenCheckpointError, OpaqueCheckpointError):
        checkpoint = read_checkpoint(path)
        assert all(side >= 0 for shape in checkpoint.shapes().values() for side in shape)
        assert all(checkpoint.foreign_classes())
