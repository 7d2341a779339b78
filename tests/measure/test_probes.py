"""A rule's columns choose the probes, and a row that was not measured neither passes nor fails."""

import struct
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.io import wavfile

import tts_datacheck
from tests.builders import RATE, build_case, faults, speech, write
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import TRAIN, Check
from tts_datacheck.measure import probes
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.walk import damages, list_unchecked, walk

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 441044\n"
MISHEARD = damages(Check("Clips say something else", "Listen.", pl.col("heard") != pl.col("text")), "That is learnt.")


@pytest.fixture
def model(monkeypatch):
    """A probe that hears every text but that of clip 2, and cannot read clip 4. It notes what it is asked."""
    log = {"loads": 0, "rows": []}

    @cache
    def load():
        log["loads"] += 1

    def run(batch):
        load()
        log["rows"] += [(Path(path).name, text, language) for path, text, language in batch]
        special = {"2.wav": {"heard": "other words"}, "4.wav": None}
        return [special.get(Path(path).name, {"heard": text}) for path, text, _ in batch]

    inputs = ("audio", "text", "language")
    probe = probes.Probe(name="ear", label="Hearing", cost="model", inputs=inputs, fills={"heard": pl.String}, run=run)
    monkeypatch.setattr(probes, "OF_CLIPS", [*probes.OF_CLIPS, probe])
    return log


def walked(rows, steps, **options):
    with Prober(ScanOptions(out=Path("out"), **options)) as prober:
        return walk(TRAIN, None, rows.filter(split=TRAIN), steps, prober)


def test_a_probe_runs_only_for_a_rule_that_names_its_column(vits, model):
    rows = vits.scan().rows
    assert model == {"loads": 0, "rows": []}
    state = walked(rows, [MISHEARD, MISHEARD])
    assert [finding.lines for finding in state.findings] == [(2,), (2,)]
    assert (model["loads"], len(model["rows"]), model["rows"][0]) == (1, 8, ("1.wav", "this is clip b.", None))
    assert state.rows["ear_status"].to_list() == ["measured"] * 3 + ["failed"] + ["measured"] * 4
    assert list(list_unchecked([state])) == ["Files that could not be read or measured: wavs/4.wav (1 row)"]


def test_a_probe_runs_again_only_where_the_file_or_text_changed_or_it_failed(vits, model):
    walked(vits.scan().rows, [MISHEARD])
    model["rows"].clear()
    write("wavs/6.wav", speech(2))
    vits.set_row(7, "wavs/7.wav|corrected.")
    walked(vits.scan().rows, [MISHEARD])
    assert sorted(name for name, *_ in model["rows"]) == ["4.wav", "6.wav", "7.wav"]


def test_a_skipped_probe_leaves_a_gap_and_no_finding(vits, model):
    state = walked(vits.scan().rows, [MISHEARD], quick=True)
    assert (state.findings, model["rows"], state.rows["ear_status"].unique().to_list()) == ([], [], ["skipped"])
    assert "--quick" in state.gaps[0]


def test_a_read_error_is_not_checked_and_is_not_remembered(vits, monkeypatch):
    real = AudioSource.open

    def failing(source):
        if source.path.endswith("/3.wav"):
            raise OSError(5, "Input/output error")
        return real(source)

    with monkeypatch.context() as patch:
        patch.setattr(AudioSource, "open", failing)
        scan = vits.scan(out="out")
    assert faults(scan) == []
    assert "Files that could not be read or measured: wavs/3.wav (1 row)" in scan.not_checked
    assert vits.scan(out="out").rows["peak"].null_count() == 0


def test_quick_cannot_tell_the_scale_of_float_samples(vits):
    write("wavs/3.wav", speech() * 32768, subtype="FLOAT")
    scan = vits.scan(quick=True)
    assert faults(scan) == faults(vits.scan()) == []
    assert any("wrong-sample-type" in line for line in scan.not_checked)


def test_64_bit_integers_are_judged_and_converted(vits):
    wavfile.write("wavs/3.wav", RATE, (speech() * 2.0**62).astype(np.int64))
    repair = vits.fix()
    assert (faults(repair.before), faults(repair.after)) == ([("wrong-sample-type", "damage", [3])], [])
    assert repair.after.rows["peak"][2] == pytest.approx(np.abs(speech()).max() / 2, abs=0.001)


@pytest.mark.parametrize("offsets", [(40,), (4, 40)], ids=["data size", "both sizes"])
def test_a_header_that_says_one_second_of_three_is_a_fault_and_the_copy_is_whole(offsets, vits):
    write("wavs/3.wav", speech(3))
    data = bytearray(Path("wavs/3.wav").read_bytes())
    for offset in offsets:
        struct.pack_into("<I", data, offset, 2 * RATE + 40 - offset)
    Path("wavs/3.wav").write_bytes(data)
    repair = vits.fix()
    assert (faults(repair.before), faults(repair.after)) == ([("broken-header", "damage", [3])], [])
    assert repair.after.rows["samples"][2] == 3 * RATE


@pytest.mark.parametrize("form", [{"subtype": "PCM_24"}, {"format": "RF64"}], ids=str)
def test_what_only_a_new_scipy_reads_is_said_to_depend_on_its_version(form, vits):
    vits.as_vits()
    write("wavs/3.wav", speech(), **form)
    assert any("scipy version" in line and "(1 row)" in line for line in vits.scan().not_checked)


def test_a_git_lfs_pointer_is_named_and_its_row_stays(vits):
    Path("wavs/3.wav").write_text(POINTER)
    repair = vits.fix()
    assert faults(repair.before) == [("lfs-pointer", "crash", [3])]
    assert "git lfs pull" in repair.before.findings[0].advice
    assert (repair.after.training.rows, repair.after.findings[0].rule) == (8, "lfs-pointer")


@pytest.mark.parametrize("pattern", ["*.wav", "*.wav.pt"])
def test_an_experiment_full_of_pointers_has_that_one_fault(pattern):
    case = build_case("gpt-sovits-s2/healthy")
    for path in Path().rglob(pattern):
        path.write_text(POINTER)
    scan = tts_datacheck.scan(case["target"], case["config"])
    assert [item.rule for item in scan.findings if item.severity != "note"] == ["lfs-pointer"]
