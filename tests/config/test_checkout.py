"""What people edit in a checkout is read from its source, and the patch fits it."""

import shutil
import subprocess
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import faults
from tts_datacheck.config.checkout import read_source

SCRIPT = """\
import os
os.mkdir("imported")

def run(rank, n_gpus, hps):  # 训练
    sampler = DistributedBucketSampler(
        dataset,
        hps.train.batch_size,
        [32, 50, 700],
        rank=rank)
    print(hps.data)"""
LOADER = """\
class DistributedBucketSampler:
    def _create_buckets(self):
        for i in range(len(buckets) - 1, {stop}, -1):
            if len(buckets[i]) == 0:
                buckets.pop(i)
"""


def origin(scan, name):
    return next((setting.value, setting.origin) for setting in scan.settings if setting.name == name)


def test_boundaries_come_from_a_flag_then_the_checkout_then_the_config(vits):
    assert origin(vits.scan(), "boundaries")[1] == "trainer's default"
    vits.configure(data__boundaries=[32, 900])
    assert origin(vits.scan(), "boundaries") == ([32, 900], "config")
    assert "needs-patch" in {item.rule for item in vits.scan().findings}
    Path("train.py").write_text(SCRIPT, encoding="utf-8")
    assert origin(vits.scan(), "boundaries") == ([32, 50, 700], "checkout, train.py:8")
    assert "unpatched-script" in {item.rule for item in vits.scan().findings}
    assert origin(vits.scan(boundaries=[1, 999]), "boundaries") == ([1, 999], "--boundaries")
    assert not Path("imported").exists()


@pytest.mark.parametrize(("stop", "verdict", "buckets"), [(0, "crash", [0, 8]), (-1, "ok", [8])])
def test_whether_the_first_bucket_is_pruned_is_read_from_the_sampler(stop, verdict, buckets, vits):
    Path("train.py").write_text(SCRIPT, encoding="utf-8")
    Path("data_utils.py").write_text(LOADER.format(stop=stop))
    scan = vits.scan()
    assert (scan.verdict, scan.training.buckets) == (verdict, buckets)


def test_an_edited_symbol_table_is_used(vits):
    vits.set_row(1, "wavs/1.wav|да, 7")
    Path("text").mkdir()
    Path("text/symbols.py").write_text(
        "_letters = 'abcdefghijklmnopqrstuvwxyz' + 'да'\nsymbols = ['_'] + list(', .') + list(_letters)\n",
        encoding="utf-8",
    )
    scan = vits.scan()
    assert scan.rows["unknown_symbols"][0].to_list() == ["7"]
    assert '"7" (U+0037) in 1 row' in scan.findings[0].advice


@pytest.mark.parametrize(
    "source",
    ["symbols = load_them()", "symbols = ['a'] * 10**12", "symbols = [x for x in range(10**12)]", "def broken(:"],
)
def test_a_table_that_cannot_be_worked_out_is_reported_as_not_checked(source, vits):
    Path("text").mkdir()
    Path("text/symbols.py").write_text(source)
    scan = vits.scan()
    assert scan.verdict == "ok"
    assert "text/symbols.py" in scan.not_checked[0]


def test_the_evaluator_stops_a_table_that_doubles_for_ever():
    Path("symbols.py").write_text("a = 'xx'\n" + "a = a + a\n" * 200 + "symbols = list(a)\n")
    assert "symbols" not in read_source(Path(), "symbols.py").constants()


@pytest.mark.skipif(not shutil.which("git"), reason="git applies the patch")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_patch_applies_and_cures_the_empty_first_bucket(line_end, vits):
    original = SCRIPT.replace("\n", line_end).encode()
    Path("train.py").write_bytes(original)
    repair = vits.fix(rebucket=True)
    assert faults(repair.before) == [("empty-first-bucket", "ZeroDivisionError", [])]
    assert tts_datacheck.scan(config=repair.config).verdict == "crash"
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "apply", repair.patch], check=True)
    assert Path("train.py").read_bytes() == original.replace(
        b"[32, 50, 700]", b'getattr(hps.data, "boundaries", [32, 50, 700])'
    )
    scan = tts_datacheck.scan(config=repair.config)
    assert (scan.verdict, scan.training.boundaries) == ("ok", repair.boundaries)
    assert tts_datacheck.fix(config=repair.config, rebucket=True, out="again").patch is None


def test_rows_are_not_held_against_the_stock_symbols_when_the_checkout_computes_its_own(vits):
    vits.set_row(1, "wavs/1.wav|да, “нет”")
    Path("text").mkdir()
    Path("text/symbols.py").write_text("symbols = load_them()")
    repair = vits.fix()
    assert (repair.before.verdict, repair.changes) == ("ok", ())


def test_a_forks_only_training_script_is_read_and_patched_whatever_its_name(vits):
    Path("train_latest.py").write_text(SCRIPT, encoding="utf-8")
    repair = vits.fix(rebucket=True)
    assert origin(repair.before, "boundaries") == ([32, 50, 700], "checkout, train_latest.py:8")
    assert b"+++ b/train_latest.py" in repair.patch.read_bytes()
    assert repair.train_command[1] == "train_latest.py"


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [("len(text) <= self.max_text_len", "damaged"), ("text.count(' ') <= self.max_text_len", "ok"), ("text", "ok")],
)
def test_the_text_limit_holds_only_if_the_loader_still_counts_characters(condition, verdict, vits):
    vits.write([*vits.rows, "wavs/1.wav|" + "a" * 40])
    vits.configure(data__max_text_len=30)
    Path("data_utils.py").write_text(
        "class TextAudioLoader:\n"
        "    def _filter(self):\n"
        f"        if {condition}:\n"
        "            lengths.append(os.path.getsize(path))\n"
    )
    scan = vits.scan()
    assert (scan.verdict, any("text limit" in item for item in scan.not_checked)) == (verdict, verdict == "ok")


def test_a_fork_with_its_own_names_for_the_keys_is_read_by_them_and_left_as_it_is(vits):
    vits.as_vits()
    vits.configure(data__sampling_rate=..., data__filter_length=..., data__n_mel_channels=..., data__add_blank=...)
    vits.configure(data__sample_rate=22050, data__n_fft=1024, data__n_mels=80)
    vits.set_row(1, "wavs/1.wav|2\t30\t51")
    repair = vits.fix()
    assert (repair.before.verdict, repair.changes) == ("ok", ())
    assert repair.before.fork_signs
    vits.configure(data__sample_rate=16000)
    assert [rule for rule, _, _ in faults(vits.scan())] == ["wrong-rate"] * 2
