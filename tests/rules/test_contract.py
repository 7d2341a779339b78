"""Every rule of the registry fires in some test."""

import re
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import TESTS, VitsSet, build_case, speech, write
from tts_datacheck.rules import RULES

RECORDED = {
    "bad-table": "gpt-sovits-s1/semantic-header-missing",
    "bad-twin": "fullsubnet/validation-clean-name",
    "broken-feature": "gpt-sovits-s2/corrupt-hubert-becomes-zeros",
    "empty-bucket": "rvc/healthy",
    "lost-to-shift": "vits2/multi-short-clip-shifts-lengths",
    "missing-speaker": "styletts2/missing-speaker-column",
    "never-learns": "gpt-sovits-s1/optimizer-never-steps",
    "phoneme-rate": "gpt-sovits-s1/phoneme-rate-drops",
    "raw-text": "vits-fast/raw-text-flag",
    "shifts-lengths": "vits2/multi-short-clip-shifts-lengths",
    "unlisted-clips": "gpt-sovits-s2/no-name-in-common",
    "wasteful-buckets": "vits2/healthy",
}


def recorded(name):
    case = build_case(name)
    return tts_datacheck.scan(case["target"], case["config"], gpus=case["gpus"])


def clips_at(*rates, **options):
    for seed, rate in enumerate(rates):
        write(f"voice/{seed}.wav", speech(2, seed), rate)
    return tts_datacheck.scan("voice", **options)


def a_float_clip_at_the_integer_scale():
    write("a.wav", speech(2) * 32768, subtype="FLOAT")
    Path("voice.list").write_text("a.wav|me|EN|One.\n")
    return tts_datacheck.scan("voice.list")


def a_name_twice(change):
    case = build_case("gpt-sovits-s2/healthy")
    table = Path("logs/voice/2-name2text.txt")
    lines = table.read_text(encoding="utf-8").splitlines()
    name, phones, *rest = lines[0].split("\t")
    table.write_text("\n".join([*lines, "\t".join([name, change(phones), *rest])]) + "\n", encoding="utf-8")
    return tts_datacheck.scan(case["target"], case["config"])


def a_copy_of_the_list():
    vits = VitsSet(Path.cwd())
    vits.write(vits.rows, "copy.txt")
    return tts_datacheck.scan("copy.txt", "config.json")


def a_space_after_every_bar():
    vits = VitsSet(Path.cwd())
    vits.write([row.replace("|", "| ") for row in vits.rows])
    return vits.scan()


def a_text_of_unknown_symbols():
    vits = VitsSet(Path.cwd())
    vits.configure(train__batch_size=1, data__add_blank=False)
    vits.set_row(1, "wavs/1.wav|你好")
    return vits.scan()


def a_pointer_in_place_of_a_clip():
    Path("a.wav").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 44144\n")
    return tts_datacheck.scan(".")


MADE = {
    "lfs-pointer": a_pointer_in_place_of_a_clip,
    "mixed-rates": lambda: clips_at(22050, 22050, 16000),
    "no-tokens": a_text_of_unknown_symbols,
    "other-list": a_copy_of_the_list,
    "over-full-scale": a_float_clip_at_the_integer_scale,
    "padding": a_space_after_every_bar,
    "plain-corpus": lambda: clips_at(22050, trainer="vits"),
    "repeated-key": lambda: a_name_twice(lambda phones: f"{phones} ."),
    "superseded-row": lambda: a_name_twice(lambda phones: phones),
}


@pytest.mark.parametrize("rule", [*RECORDED, *MADE])
def test_a_rule_that_no_other_test_shows_fires(rule):
    scan = recorded(RECORDED[rule]) if rule in RECORDED else MADE[rule]()
    assert rule in {finding.rule for finding in scan.findings}


def test_every_rule_is_expected_by_some_test():
    """A new rule needs a test of its own, or a dataset above."""
    code = "".join(path.read_text(encoding="utf-8") for path in TESTS.rglob("test_*.py"))
    assert set(RULES) - set(re.findall(r'"([a-z0-9-]+)"', re.sub(r"ignore=\[.*?\]", "", code))) == set()
