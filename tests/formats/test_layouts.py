"""Today's corpora are read as they come, and shards in place."""

import json
import os
import tarfile
import zipfile
from pathlib import Path

import av
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

import tts_datacheck
from tests import corpora
from tests.builders import RATE, speech, tree, write
from tests.corpora import LAYOUTS, ROWS, expected, held, members, save, tar
from tests.project.visitor import Visitor
from tts_datacheck import DatacheckError
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.measure.runner import _by_shard
from tts_datacheck.scanning.survey import survey

each_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)


def rows_in(layout):
    return [row._replace(split="train") for row in ROWS] if layout is corpora.vctk else ROWS


def rules(scan):
    return {finding.rule: finding.hits.height for finding in scan.findings if finding.severity == "error"}


@each_layout
@pytest.mark.parametrize("quick", [False, True])
def test_a_scan_has_each_clip_with_its_words_speaker_and_split(layout, quick):
    target = layout()
    before = tree()
    scan = tts_datacheck.scan(target, quick=quick)
    assert (scan.verdict, held(scan), tree()) == ("ok", expected(rows_in(layout)), before)


@each_layout
@pytest.mark.parametrize("to", [None, "huggingface"])
def test_a_repair_keeps_them(layout, to):
    target = layout()
    repair = tts_datacheck.fix(target, to=to)
    assert held(tts_datacheck.scan(repair.target)) == expected(rows_in(layout))
    assert tts_datacheck.fix().after.rows["digest"].to_list() == repair.after.rows["digest"].to_list()


@each_layout
def test_a_trainer_is_given_files(layout):
    rows = tts_datacheck.fix(layout(), to="coqui-vits").after.rows
    lengths = {round(soundfile.info(path).duration * 4) / 4: text for path, text in rows["audio", "text"].rows()}
    assert lengths == {row.seconds: row.text for row in ROWS}


@each_layout
def test_the_app_offers_it_and_plays_a_rows_own_sound(layout):
    target = Path(layout()).resolve()
    assert survey(target)[0].path == target
    scan = Visitor().open(target).view.checked.scan
    row = scan.rows.filter(text=ROWS[3].text)["row"].item()
    assert len(tts_datacheck.api.sets.sound(scan, row)) == pytest.approx(2 * RATE * ROWS[3].seconds, rel=0.01)


def test_a_folder_of_corpora_offers_each():
    corpora.vctk()
    assert [item.path.name for item in survey(Path.cwd())] == ["set"]


@pytest.mark.parametrize("form", ["WAV", "FLAC", "MP3", "OGG"])
def test_a_clip_in_a_shard_measures_as_its_file_does(form):
    for name, content in members(ROWS, form):
        save(f"loose/{name}", content)
    measured = ("digest", "samples", "container", "loudness", "bytes")
    inside = tts_datacheck.scan(tar("000.tar", members(ROWS, form))).rows
    assert inside.select(measured).equals(tts_datacheck.scan("loose").rows.select(measured))


def cut_off(path):
    os.truncate(path, os.path.getsize(path) // 2)


def cut_between_members(path):
    with tarfile.open(path) as archive:
        os.truncate(path, archive.getmembers()[4].offset)


def overwrite_a_header(path):
    with tarfile.open(path) as archive, open(path, "r+b") as file:
        file.seek(archive.getmembers()[4].offset)
        file.write(b"damage" * 50)


def overwrite_a_page(path):
    with open(path, "r+b") as file:
        chunk = pq.ParquetFile(path).metadata.row_group(1).column(0)
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * 50)


@pytest.mark.parametrize(
    ("layout", "damage", "left"),
    [
        (corpora.webdataset, cut_off, 5),
        (corpora.webdataset, cut_between_members, 4),
        (corpora.webdataset, overwrite_a_header, 7),
        (corpora.webdataset, lambda path: path.write_bytes(b""), 2),
        (corpora.webdataset, lambda path: path.write_bytes(bytes(512) + path.read_bytes()[512:]), 7),
        (corpora.gzipped_shards, cut_off, 5),
        (corpora.parquet, cut_off, 2),
        (corpora.parquet, overwrite_a_page, 6),
    ],
)
def test_a_damaged_shard_is_one_finding_and_the_rest_is_kept(layout, damage, left):
    target = layout()
    damage(next(path for path in sorted(Path(target).rglob("*.*")) if "train" in path.as_posix()))
    assert list(rules(tts_datacheck.scan(target))) == ["damaged-shard"]
    repair = tts_datacheck.fix(target, to="huggingface", resplit=False, allow_large_drop=True)
    kept = [row[:3] for row in held(repair.after)]
    assert (len(kept), set(kept) <= {row[:3] for row in expected()}) == (left, True)
    assert "damaged-shard" in repair.set_aside.read_text(encoding="utf-8")


def test_a_shard_that_was_never_downloaded_is_named_so():
    corpora.parquet()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"
    save("set/data/train-00000-of-00001.parquet", pointer)
    assert rules(tts_datacheck.scan("set")) == {"lfs-pointer": 1}


def test_no_members_name_steers_a_file(tmp_path):
    names = {"c0": "../../up", "c1": f"{tmp_path}/whole", "c2": "a\\..\\..\\back"}
    saved = [(names[name[:2]] + name[2:], content) for name, content in members(ROWS[:3])]
    Path("a/b").mkdir(parents=True)
    repair = tts_datacheck.fix(tar("a/b/000.tar", saved), to="coqui-vits", out="a/b/out")
    assert {path.parts[:3] for path in Path().rglob("*.wav")} == {("a", "b", "out")}
    assert repair.after.rows["digest"].n_unique() == 3


def test_transcripts_beside_the_clips_are_read_and_folders_name_the_speakers():
    def files(row):
        name = {"19": "Ana", "26": "Bo"}[row.speaker]
        return (f"{name}/{row.name}.0.wav", row.encoded("WAV")), (f"{name}/{row.name}.0.txt", row.text.encode("utf-16"))

    rows = tts_datacheck.scan(tar("000.tar", (item for row in ROWS[:2] for item in files(row)))).rows
    assert rows["text", "speaker"].rows() == [(ROWS[0].text, "Ana"), (ROWS[1].text, "Bo")]


def test_a_corpus_that_was_merely_packed_is_refused_and_a_backup_is_not_the_set():
    tar("set/backup.tar", [("wavs/c0.wav", ROWS[0].encoded()), ("metadata.csv", "c0|Hello.")])
    with pytest.raises(DatacheckError, match="Unpack it"):
        tts_datacheck.scan("set")
    write("set/1.wav", speech(2))
    assert tts_datacheck.scan("set").rows["path"].to_list() == ["set/1.wav"]


@pytest.mark.parametrize("name", ["backup-2024.tar.gz", "20240101.tar", "logs/step_0100.pth.tar", "retakes.xlsx"])
def test_an_archive_or_a_sheet_beside_clips_with_transcripts_is_not_the_set(name):
    for row in ROWS:
        write(f"set/{row.name}.wav", row.sound)
        save(f"set/{row.name}.txt", row.text)
    if name.endswith(".xlsx"):
        corpora.xlsx(
            f"set/{name}", {"notes": [["file", "comment"], *([row.name, "A door slams here."] for row in ROWS)]}
        )
    else:
        tar(f"set/{name}", members(ROWS[:1]))
    assert tts_datacheck.scan("set").rows["text"].to_list() == [row.text for row in ROWS]


def test_a_stray_archive_a_second_clip_and_folders_of_splits_inside():
    inside = [(f"{row.split}/{name}", content) for row in ROWS for name, content in members([row])]
    tar("set/000.tar", [*inside, ("train/c0.ref.flac", ROWS[5].encoded("WAV"))])
    tar("set/001.tar", [])
    tar("set/train_transcripts.tar.gz", [("all.tsv", "c0\tHello.")])
    tar("set/docs.tar.gz", [("notes.md", "Hello.")])
    assert [row for row in held(tts_datacheck.scan("set")) if row[1]] == expected()


@pytest.mark.parametrize(
    "columns",
    [
        {"text_original": "No. 1", "text_normalized": "Number one."},
        {"the_text": "Number one.", "style": "A calm, slow voice.", "offset": 99.0},
        {"said": "Number one.", "start": 160000, "end": 190000, "speaker": float("nan")},
    ],
)
def test_parquets_transcripts_are_found_and_its_times_cut_nothing(columns):
    pq.write_table(pa.Table.from_pylist([{"audio": ROWS[0].encoded(), **columns}]), "a.parquet")
    assert held(tts_datacheck.scan("a.parquet")) == [(1.5, "Number one.", None, "train")]


@pytest.mark.parametrize(
    ("header", "first"), [(["Done", "File", "Text"], ["", "x"]), (["No.", "File", "Line"], ["1", "2"])]
)
def test_a_sheet_may_start_with_a_column_of_its_own(header, first):
    for row in ROWS:
        write(f"set/{row.name}.wav", row.sound)
    corpora.xlsx(
        "set/a.xlsx", {"a": [header, *([first[at % 2], f"{row.name}.wav", row.text] for at, row in enumerate(ROWS))]}
    )
    assert tts_datacheck.scan("set").rows["text"].to_list() == [row.text for row in ROWS]


@pytest.mark.parametrize("name", ["set/a.tsv", "set/a.xlsx"])
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["", "file", "text"], lambda at, file, text: [str(at), file, text]),  # as pandas writes it
        (["text", "file", ""], lambda at, file, text: [text, file, str(at)]),
        (["done", "file", "text"], lambda at, file, text: ["x" * (at % 2), file, text]),
        ([], lambda at, file, text: [text, file]),
        ([], lambda at, file, text: [str(at), file, text]),
        ([], lambda at, file, text: [str(at), text, file]),
    ],
)
def test_the_path_need_not_come_first(name, header, cells):
    table = [header, *(cells(at, f"{row.name}.wav", row.text) for at, row in enumerate(ROWS))]
    for row in ROWS:
        write(f"set/{row.name}.wav", row.sound)
    if name.endswith("xlsx"):
        corpora.xlsx(name, {"a": table})
    else:
        save(name, "".join("\t".join(row) + "\n" for row in table if row))
    for scan in (tts_datacheck.scan(name), tts_datacheck.fix(name).after):
        rows = scan.rows.filter("is_row").select("text", pl.col("seconds").round(2)).rows()
        assert sorted(rows) == sorted((row.text, row.seconds) for row in ROWS)


def test_a_row_of_dashes_is_no_header():
    write("a.wav", ROWS[0].sound)
    save("a.tsv", "no\tfile\ttext\n-\t\t\n1\ta.wav\tGood day.\n")
    assert tts_datacheck.scan("a.tsv").rows.select("text", "state").rows() == [("Good day.", "ok")]


def test_a_speaker_in_merged_cells_is_that_of_each_of_their_rows():
    for row in ROWS[:4]:
        write(f"set/{row.name}.wav", row.sound)
    rows = [[name, row.name, row.text] for name, row in zip(("ana", "", "bo", ""), ROWS, strict=False)]
    corpora.xlsx("set/a.xlsx", {"a": [["speaker", "file", "text"], *rows]}, merged=("A2:A3", "A4:A5"))
    assert tts_datacheck.scan("set").rows["speaker"].to_list() == ["ana", "ana", "bo", "bo"]


def test_a_sheets_empty_cells_stay_empty_and_in_place():
    for name in "ab":
        write(f"set/{name}.wav", ROWS[0].sound)
    rows = [["file", "text", "speaker"], ["a.wav", "你好", "ana"], ["b.wav", "", "ana"], ["", "No clip yet.", "bo"]]
    corpora.xlsx("set/a.xlsx", {"a": rows}, merged=("B2:B3",))
    assert tts_datacheck.scan("set/a.xlsx").rows["text", "speaker"].rows() == [tuple(row[1:]) for row in rows[1:]]


def test_an_open_document_sheet_is_read():
    write("a.wav", ROWS[0].sound)
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = f"<table:table-row>{cell.format('a.wav')}{cell.format('Good day.')}</table:table-row>"
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<office:body><table:table table:name="a">{row}</table:table></office:body>')
    assert tts_datacheck.scan("a.ods").rows["text", "state"].rows() == [("Good day.", "ok")]


def test_notes_beside_a_sheet_without_a_header_hide_none_of_its_transcripts():
    texts = [f"One; two, and {row.text}" for row in ROWS]
    for row in ROWS:
        write(f"set/{row.name}.wav", row.sound)
    save("set/notes.txt", "Buy a microphone.")
    corpora.xlsx("set/a.xlsx", {"a": [[row.name, text] for row, text in zip(ROWS, texts, strict=True)]})
    assert tts_datacheck.scan("set").rows["text"].to_list() == texts


def test_a_header_may_name_ids_in_its_second_column():
    for row in ROWS:
        write(f"set/wavs/{row.name}.wav", row.sound)
    save(
        "set/metadata.csv",
        "No\tFile\tWords\n" + "".join(f"{at}\t{row.name}\t{row.text}\n" for at, row in enumerate(ROWS)),
    )
    assert [row[:2] for row in held(tts_datacheck.scan("set"))] == [row[:2] for row in expected()]


def test_a_first_transcript_that_could_name_a_column_is_no_header():
    for name in ("c0", "c1", "c2"):
        write(f"set/wavs/{name}.wav", speech(1))
    save("set/metadata.csv", "c0|anna|sound\nc1|anna|cat\nc2|anna|dog\n")
    assert tts_datacheck.scan("set").rows["text"].to_list() == ["sound", "cat", "dog"]


def test_a_table_that_is_in_no_split_is_named():
    corpora.audio_folder()
    save("set/data/other/metadata.csv", "file_name,text\n")
    assert any("other" in item for item in tts_datacheck.scan("set").not_checked)


def test_a_changed_shard_is_measured_again():
    def seconds(rows):
        pq.write_table(pa.table({"audio": [row.encoded() for row in rows]}), "a.parquet")
        return tts_datacheck.scan("a.parquet", out="out").rows["seconds"].round(2).to_list()

    assert (seconds(ROWS[:2]), seconds(ROWS[2:4])) == ([1.5, 1.75], [2.0, 2.25])


@pytest.mark.parametrize(
    "cell",
    [lambda: {"array": ROWS[0].sound.tolist(), "sampling_rate": RATE}, lambda: {"bytes": None, "path": "wavs/a.wav"}],
)
def test_parquet_may_hold_samples_or_only_paths(cell):
    kinds = {"array": pa.list_(pa.float32()), "sampling_rate": pa.int64(), "bytes": pa.binary(), "path": pa.string()}
    stored = cell()
    write("wavs/a.wav", ROWS[0].sound)
    pq.write_table(pa.table({"audio": pa.array([stored], pa.struct({key: kinds[key] for key in stored}))}), "a.parquet")
    assert tts_datacheck.scan("a.parquet").rows["seconds"].round(2).to_list() == [1.5]


def test_parquet_may_mix_bytes_and_paths():
    write("wavs/a.wav", ROWS[1].sound)
    cells = [{"bytes": ROWS[0].encoded(), "path": "gone.flac"}, {"bytes": None, "path": "wavs/a.wav"}]
    pq.write_table(pa.table({"audio": cells}), "a.parquet")
    assert tts_datacheck.scan("a.parquet").rows["seconds"].round(2).to_list() == [1.5, 1.75]


def test_a_cluster_gets_whole_shards():
    files = ["a.tar", "b.parquet", "a.tar", "1.wav", "b.parquet"]
    assert sorted(_by_shard(range(5), files, 4)) == [[0, 2], [1, 4], [3]]


def test_what_lhotse_would_make_of_a_file_is_held_back():
    write("long.flac", speech(9))
    command = [{"type": "command", "channels": [0], "source": "touch ran"}]
    stereo = [{"type": "file", "channels": [0, 1], "source": "long.flac"}]
    changes = ({}, {"sources": command}, {"sources": stereo}, {"transforms": [{"name": "Speed"}]})
    cuts = [corpora.cut(row, at, **own) for at, (row, own) in enumerate(zip(ROWS, changes, strict=False))]
    repair = tts_datacheck.fix(corpora.gzipped("cuts.jsonl.gz", cuts), to="huggingface")
    assert (repair.after.rows["text"].to_list(), Path("ran").exists()) == ([ROWS[0].text], False)


def test_a_stretch_is_judged_by_its_own_sound():
    sounds = [speech(2, 1), np.zeros(2 * RATE), speech(2, 2)]
    write("long.wav", np.concatenate(sounds))
    records = (
        {"audio_filepath": "long.wav", "offset": start, "duration": 2, "text": "Hello."} for start in (0, 2, 4, 9)
    )
    save("all.jsonl", "\n".join(map(json.dumps, records)))
    scan = tts_datacheck.scan("all.jsonl")
    faults = {item.rule: item.lines for item in scan.findings if item.severity == "error"}
    assert (scan.training.seconds, {rule: list(lines) for rule, lines in faults.items()}) == (
        6,
        {"silent-audio": [2], "bad-stretch": [4]},
    )


def test_a_stretch_is_found_in_a_file_that_libsndfile_cannot_read():
    sound = np.concatenate([np.zeros(3 * RATE), speech(1), np.zeros(RATE)]).astype(np.float32)
    with av.open("long.m4a", "w") as container:
        stream = container.add_stream("aac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    whole, stretch = (AudioSource(name).read(9)[0] for name in ("long.m4a", "long.m4a#t=3.0,4.0"))
    assert np.corrcoef(stretch[:, 0], whole[3 * RATE : 4 * RATE, 0])[0, 1] > 0.99


def test_a_spreadsheet_is_never_written():
    corpora.workbook()
    before = tree()
    with pytest.raises(DatacheckError):
        tts_datacheck.fix("set/script.xlsx", apply=True)
    assert tree() == before


def test_an_audio_folder_may_have_its_table_in_parquet():
    write("set/a.wav", speech(2))
    pl.DataFrame({"file_name": ["a.wav"], "text": ["Hello."]}).write_parquet("set/metadata.parquet")
    assert tts_datacheck.scan("set").rows["path", "text"].rows() == [("set/a.wav", "Hello.")]
