"""Every format reads back what it wrote."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tts_datacheck
from tests.builders import CASES, build_case, keywords, speech, write
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.formats.base import Context, Format
from tts_datacheck.formats.delimited import Delimited, FileList
from tts_datacheck.formats.json_lines import JsonLines
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.plain import FORMATS, Manifest, PlainFormat, PlainTable
from tts_datacheck.trainers import TRAINERS

SAVED = {
    "list.txt": (FileList(layout=Layout(("path", "speaker", "text"))), "a.wav|7|One.\nb.wav|8|Two.\n"),
    "bars.csv": (PlainTable(), "a|amy|One.\nb|bob|Two.\n"),
    "commas.csv": (PlainTable(), "text,file_name,speaker,mood\r\nOne.,a.wav,amy,calm\r\nTwo.,b.wav,bob,sad\r\n"),
    "tabs.tsv": (PlainTable(), "path\tsentence\na.wav\tOne.\nb.wav\tTwo.\n"),
    "lines.jsonl": (Manifest(), '{"audio": "a.wav", "text": "One."}\n{"audio": "b.wav", "text": "Two."}\n'),
    "train.jsonl": (JsonLines(), '{"audio": "a.wav", "text": "One."}\n{"audio": "b.wav", "text": "Two."}\n'),
    "array.json": (Manifest(), '[{"audio": "a.wav", "text": "One."}, {"audio": "b.wav", "text": "Two."}]'),
}
ONLY_READ = ("CommonVoice", "Lhotse", "LibriTts", "Parquet", "SplitFolders", "Vctk", "WebDataset", "Workbook")
ONLY_READ += ("SplitManifests",)
# Bars are what trainers cannot escape.
TRANSCRIPTS = st.text(st.sampled_from("ab é好ˈ,;'\"#\\{}1."), min_size=1, max_size=12).map(lambda text: f"x{text}x")


def read(form, path):
    context = Context(ScanOptions(), Path.cwd(), target=path)
    return context, form.read(context, path).rows


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("folder", [".", "out"])
@settings(max_examples=25)
@given(texts=st.lists(TRANSCRIPTS, min_size=2, max_size=2))
def test_a_list_reads_back_with_its_new_transcripts(name, folder, texts):
    form, content = SAVED[name]
    original, written = Path(name).absolute(), Path(folder, name).absolute()
    written.parent.mkdir(exist_ok=True)
    for clip in ("a.wav", "b.wav"):
        Path(clip).touch()
    original.write_bytes(content.encode())
    context, rows = read(form, original)
    rows = rows.with_columns(text=pl.Series(texts), seconds=1.0, split=pl.lit("train"))
    written.write_bytes(form.write(context, rows, written, original)[written].encode())
    kept = ("audio", "speaker", "text")
    assert read(form, written)[1].select(kept).rows() == rows.select(kept).rows()


def content(scan):
    columns = [name for name in ("split", "speaker", "language", "text", "frames") if name in scan.rows.columns]
    rows = scan.rows.with_columns(text=pl.coalesce("^words$", "text"))  # a repair may have made phonemes of them
    return sorted(rows.select(columns).rows(), key=str)


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy")])
def test_a_trainers_set_reads_back_from_its_repair(name):
    case = build_case(name)
    repair = tts_datacheck.fix(case["target"], case["config"], **keywords(case))
    flags = keywords(case) | {"settings": repair.settings}
    assert content(tts_datacheck.scan(repair.target, repair.config, **flags)) == content(repair.before)


@pytest.mark.parametrize(
    "trainer", [name for name, trainer in TRAINERS.items() if not trainer.needs_text and name != "diffsinger"]
)
def test_a_folder_of_clips_reads_back_from_its_repair(trainer):
    for seed, name in enumerate(("amy/a", "amy/b", "bob/a")):
        write(f"voice/{name}.wav", speech(3 + seed, seed))
    repair = tts_datacheck.fix("voice", trainer=trainer, batch_size=3, one_speaker=trainer == "rvc")
    shutil.rmtree("voice")
    seconds = tts_datacheck.scan(repair.target, trainer=trainer, batch_size=3).rows["seconds"]
    assert sorted(seconds) == pytest.approx([3, 4, 5], abs=0.001)


def test_no_shared_format_is_left_out():
    """A trainer's own format is covered by its healthy case."""
    forms = {*Format.__subclasses__(), *Delimited.__subclasses__(), *map(type, FORMATS.values())}
    forms -= {Delimited, PlainFormat}
    shared = {form for form in forms if form.__module__.startswith("tts_datacheck.formats")}
    listless = {form.__name__ for form in shared - {type(form) for form, _ in SAVED.values()}}
    assert listless == {"AudioFolder", "KaldiFolder", "SpeakerFolders", *ONLY_READ}
