import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import tts_datacheck
from tests.builders import build_case, edit_json, faults
from tts_datacheck import DatacheckError
from tts_datacheck.config.read import read_config
from tts_datacheck.config.write import render
from tts_datacheck.core.results import Edit


def rules(scan):
    return [
        (item.rule, item.raises) for item in scan.findings if item.file == "config.json" and item.severity != "note"
    ]


@pytest.mark.parametrize(
    ("old", "new", "raises"),
    [
        ("{\n", "\ufeff{\n", "JSONDecodeError"),
        ('"seed": 1234,', '"seed": 1234, // mine', "JSONDecodeError"),
        ('"c_kl": 1.0', '"c_kl": 1.0,', "JSONDecodeError"),
        ('"fp16_run": false', '"fp16_run": False', "JSONDecodeError"),
        ('"seed": 1234,', '"seed": 1234, "home": "D:\\my voice\\data",', "JSONDecodeError"),
        ('"seed": 1234,', '"seed": 1, "seed": 1234,', None),
    ],
)
def test_a_flaw_of_form_is_named_at_its_line_and_repaired(old, new, raises, vits):
    text = Path("config.json").read_text()
    Path("config.json").write_text(text.replace(old, new, 1), encoding="utf-8")
    repair = vits.fix()
    assert rules(repair.before) == [("config-syntax", raises)]
    assert repair.before.findings[0].lines[0] - text[: text.index(old)].count("\n") in (1, 2)
    assert repair.before.training.rows_trained == 8
    assert json.loads(repair.config.read_bytes())["train"]["seed"] == 1234


@pytest.mark.parametrize(
    ("changes", "found", "cured"),
    [
        ({"data__hop_length": "256"}, ("wrong-value", "TypeError"), ("data", "hop_length", 256)),
        ({"data__sampling_rate": "22050"}, ("wrong-value", "IndexError"), ("data", "sampling_rate", 22050)),
        ({"train__learning_rate": "2e-4"}, ("wrong-value", "TypeError"), ("train", "learning_rate", 0.0002)),
        ({"train__batch_size": 4.0}, ("wrong-value", "TypeError"), ("train", "batch_size", 4)),
        ({"train__segment_size": 8193}, ("wrong-value", "RuntimeError"), ("train", "segment_size", 8192)),
        ({"data__win_length": 2048}, ("wrong-value", "RuntimeError"), ("data", "win_length", 1024)),
        (
            {"data__hop_length": ..., "data__hop_lenght": 256},
            ("misspelt-key", "AttributeError"),
            ("data", "hop_length", 256),
        ),
        ({"data__max_text_length": 300}, ("misspelt-key", None), ("data", "max_text_len", 300)),
        ({"train__max_text_len": 300}, ("misplaced-key", None), ("data", "max_text_len", 300)),
        ({"data__add_blank": ...}, ("missing-key", "AttributeError"), ("data", "add_blank", True)),
        (
            {"model__use_mel_posterior_encoder": ...},
            ("missing-key", "AttributeError"),
            ("model", "use_mel_posterior_encoder", True),
        ),
        (
            {"model__transformer_flow_type": ...},
            ("missing-key", "AttributeError"),
            ("model", "transformer_flow_type", "pre_conv"),
        ),
    ],
)
def test_a_fault_with_a_certain_cure(changes, found, cured, vits):
    vits.configure(**changes)
    repair = vits.fix()
    assert rules(repair.before) == [found]
    section, key, value = cured
    assert repr(json.loads(repair.config.read_bytes())[section][key]) == repr(value)
    assert rules(repair.after) == faults(repair.after) == []


@pytest.mark.parametrize("key", ["data__hop_length", "train__batch_size", "data__sampling_rate", "data__filter_length"])
@pytest.mark.parametrize("value", [0, -4, None, "many", [], 1e300, float("nan")])
def test_an_unusable_size_is_one_finding_that_names_its_key(key, value, vits, datacheck):
    vits.configure(**{key: value})
    (finding,) = [
        item
        for item in datacheck("scan", "--config", "config.json", "--quick", "--json").json["findings"]
        if item["effect"] == "crash"
    ]
    assert key.replace("__", ".") in finding["message"]


def test_a_list_path_with_a_single_backslash(vits):
    Path("config.json").write_text(Path("config.json").read_text().replace('"train.txt"', '".\\train.txt"'))
    scan = tts_datacheck.scan(config="config.json", platform="windows")
    assert (rules(scan), scan.training.rows) == ([("config-syntax", "OSError")], 8)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("c.json", '{"hidden_size": 768}', "not the config of a trainer"),
        ("c.json", "wavs/1.wav|hello", "line 1"),
        ("c.json", "[1, 2]", "holds no settings"),
        ("c.json", "[" * 100_000, "nests"),
        ("c.yml", "a: b\n c: d", "line 2"),
        ("c.yml", "a: !!python/object/apply:os.getcwd []", "line 1"),
        (
            "c.yml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
            "expands",
        ),
        ("c.toml", "a = [", "line 1"),
    ],
    ids=range(8),
)
def test_the_wrong_file_is_refused_with_the_reason(name, text, words):
    Path(name).write_text(text)
    with pytest.raises(DatacheckError, match=words):
        tts_datacheck.scan(config=name)


@pytest.mark.parametrize("name", ["styletts2/empty-validation", "fullsubnet/batch-size-two"])
def test_an_edited_config_keeps_its_comments_and_order(name):
    case = build_case(name)
    config = Path(case["config"])
    config.write_text("# my notes\n" + config.read_text(encoding="utf-8"), encoding="utf-8")
    repair = tts_datacheck.fix(case["target"], config)
    assert repair.config.read_text(encoding="utf-8").startswith("# my notes\n")
    assert list(read_config(repair.config).keys()) == list(read_config(config).keys())


def test_a_fork_with_an_istft_decoder_is_checked_as_vits_and_said_to_be_a_fork(vits):
    vits.as_vits()
    edit_json(
        "config.json",
        model__upsample_rates=[4, 4],
        model__upsample_kernel_sizes=[16, 16],
        model__gen_istft_hop_size=4,
        model__subbands=4,
        model__mb_istft_vits=True,
    )
    scan = vits.scan()
    assert (scan.trainer, scan.verdict) == ("vits", "ok")
    assert scan.fork_signs and not scan.certain


def test_a_path_that_ends_in_a_backslash_is_read_and_reported(vits):
    vits.configure(note="FOLDER")
    Path("config.json").write_text(Path("config.json").read_text().replace("FOLDER", "D:\\voice\\"))
    scan = vits.scan()
    assert (rules(scan), scan.training.rows) == ([("config-syntax", "JSONDecodeError")], 8)


@pytest.mark.parametrize("folder", ["\0", "\ud800"], ids=["nul", "half a surrogate pair"])
def test_a_path_that_no_file_can_have_is_only_missing(folder):
    case = build_case("gpt-sovits-s2/healthy")
    edit_json(case["config"], data__exp_dir=folder)
    assert tts_datacheck.scan(case["target"], case["config"]).training.rows == 6
    assert {item.rule for item in tts_datacheck.scan(config=case["config"]).findings} == {"missing-step"}


JSON_AS_SAVED = (
    '{\r\n\t"train": {"batch_size": "4", "rate": 2e-4, "most": Infinity},\r\n\t"names": {\r\n\t\t"派蒙": 0\r\n\t}\r\n}'
)
YAML_AS_SAVED = (
    "train:\r\n    batch_size:  '4'  # four\r\n    rate: 2.0e-4\r\n    off: null\r\nnames:\r\n    派蒙: 0\r\n# end\r\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize(
    ("name", "saved", "edit", "old", "new"),
    [
        ("c.json", JSON_AS_SAVED, ("train.batch_size", 4), '"4"', "4"),
        ("c.json", JSON_AS_SAVED, ("train.seed", 1), "Infinity", 'Infinity, "seed": 1'),
        ("c.json", JSON_AS_SAVED, ("names", {"派蒙": 0, "bo": 1}), ": 0", ': 0,\r\n\t\t"bo": 1'),
        ("c.json", JSON_AS_SAVED.replace(": 0", ": 0, // first"), ("names.派蒙", 0), ", // first", ""),
        ("c.yaml", YAML_AS_SAVED, ("train.batch_size", 4), "'4'", "4"),
        ("c.yaml", YAML_AS_SAVED, ("names.bo", "on"), ": 0", ": 0\r\n    bo: 'on'"),
    ],
)
def test_an_edit_changes_its_own_value_and_no_other_character(name, saved, edit, old, new, encoding):
    Path(name).write_bytes(saved.encode(encoding))
    edited = read_config(Path(name), encoding).edited([Edit.of(*edit)])
    assert render(edited) == saved.replace(old, new).encode(encoding)


KEYS = st.text('ab/~"\\派 ', min_size=1, max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a#:/,}"\\派 ', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, min_size=1), st.lists(KEYS, min_size=1, max_size=2), VALUES, st.booleans())
def test_any_edit_reads_back(data, key, value, is_yaml):
    path = Path("c.yaml" if is_yaml else "c.json")
    path.write_text(yaml.safe_dump(data, allow_unicode=True) if is_yaml else json.dumps(data, indent=1), "utf-8")
    edited = read_config(path).edited([Edit(tuple(key), value)])
    assert (yaml.safe_load if is_yaml else json.loads)(render(edited)) == edited.data
