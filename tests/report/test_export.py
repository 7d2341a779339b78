"""`--export`."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import tts_datacheck
from tts_datacheck.report.export import export
from tts_datacheck.speech.probes import WORDS


def test_what_was_heard_is_exported(vits):
    scan = tts_datacheck.scan(config="config.json")
    heard = scan.rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in WORDS.fills.items())
    export(replace(scan, rows=heard.with_columns(heard=pl.lit("the kettle"))), Path("rows.parquet"))
    table = pl.read_parquet("rows.parquet")
    assert (table["heard"][0], {"heard_distance", "words_verdict"} <= set(table.columns)) == ("the kettle", True)


@pytest.mark.parametrize("name", ["metadata.csv", "clips.parquet"])
def test_only_an_earlier_export_is_replaced(name, vits, datacheck):
    Path(name).write_text("a.wav|mine\n")
    scan = ("scan", "--config", "config.json", "--quick", "--export", name)
    assert (datacheck(*scan).code, Path(name).read_text()) == (2, "a.wav|mine\n")
    Path(name).unlink()
    assert [datacheck(*scan).code for _ in range(2)] == [0, 0]
