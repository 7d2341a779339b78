"""Short lists take short cuts, which must not change what a scan says."""

import pytest

import tts_datacheck
from tests.builders import CASES, build_case, keywords
from tts_datacheck.core import columns
from tts_datacheck.measure import runner
from tts_datacheck.route import walk
from tts_datacheck.scanning import enough


@pytest.mark.parametrize("name", CASES[::12])
def test_a_short_list_is_judged_as_a_long_one_would_be(name, monkeypatch):
    case = build_case(name)
    short = tts_datacheck.scan(case["target"], case["config"], **keywords(case))
    monkeypatch.setattr(columns, "_ROWS_WORTH_SPARING", 0)
    monkeypatch.setattr(enough, "_ROWS_WORTH_STREAMING", 0)
    monkeypatch.setattr(runner, "_FILES_WORTH_THREADS", 0)
    monkeypatch.setattr(walk, "_ROWS_WORTH_OWN_QUERY", 0)
    long = tts_datacheck.scan(case["target"], case["config"], **keywords(case))
    assert short.to_json() == long.to_json()
    assert short.rows.equals(long.rows)
