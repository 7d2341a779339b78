"""--set, and the names of trainers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tts_datacheck
from tests.builders import build_case
from tts_datacheck.config.read import as_config
from tts_datacheck.core.options import parse_settings, setting_text
from tts_datacheck.trainers import TRAINERS


def test_values_are_typed_as_people_write_them():
    typed = ["a=4", "--b=0.5", "++c=False", "d=None", "e=en-us", r"f=C:\new\wavs", "g=[1, 2]", "h=", "i=a=b", "j=NaN"]
    values = [4, 0.5, False, None, "en-us", r"C:\new\wavs", [1, 2], "", "a=b", "NaN"]
    assert parse_settings(typed) == dict(zip("abcdefghij", values, strict=True))


@given(st.one_of(st.integers(), st.booleans(), st.none(), st.text().map(str.strip)))
def test_a_printed_setting_reads_back(value):
    assert parse_settings([f"key={setting_text(value)}"]) == {"key": value}


@pytest.mark.parametrize("typed", ["batch_size", "=4", "a..b=1"])
def test_a_malformed_setting_is_refused(typed, datacheck):
    assert datacheck("scan", ".", "--set", typed).code == 2


def test_keys_index_lists():
    config = as_config({"datasets.0.path": "a", "datasets.1.path": "b", "datasets.0.language": "en"})
    assert config.data == {"datasets": [{"path": "a", "language": "en"}, {"path": "b"}]}
    assert (config.get("datasets.1.path"), config.get("datasets.2.path")) == ("b", None)


def test_a_setting_overrides_the_config_and_says_so():
    case = build_case("vits/healthy")
    scan = tts_datacheck.scan(config=case["config"], settings={"data.sampling_rate": 16000})
    assert "wrong-rate" in {finding.rule for finding in scan.findings}
    assert next(item.origin for item in scan.settings if item.name == "data.sampling_rate") == "--set"


def test_a_misspelt_setting_is_named_and_leaves_the_verdict_unsure():
    case = build_case("vits/healthy")
    scan = tts_datacheck.scan(case["target"], trainer="vits", settings={"batch_size": 2})
    assert not scan.certain
    assert any("Did you mean train.batch_size?" in remark for remark in scan.remarks)


@pytest.mark.parametrize("stage", ["gpt-sovits-s1", "gpt-sovits-s2"])
def test_a_familys_name_leads_to_the_stage_of_the_config(stage):
    case = build_case(f"{stage}/healthy")
    assert tts_datacheck.scan(case["target"], case["config"], trainer="GPT_SoVITS").trainer == stage


def test_the_help_names_every_trainer(datacheck):
    shown = "".join(datacheck("scan", "--help").out.split())
    assert all(name in shown for name in TRAINERS)
