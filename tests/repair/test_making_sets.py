"""A set from others: merged, filtered, chosen in Python, or written for Hugging Face."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
import soundfile

import tts_datacheck
from tests import corpora
from tests.builders import RATE, speech, write
from tests.corpora import ROWS, expected, held, save
from tts_datacheck import DatacheckError


def table(folder, rows, speakers=None):
    """Every set numbers its files from 0."""
    for at, row in enumerate(rows):
        write(f"{folder}/wavs/{at}.wav", row.sound)
    cells = ([f"wavs/{at}.wav", *([speakers[at]] if speakers else []), row.text] for at, row in enumerate(rows))
    header = "path|speaker|text" if speakers else "path|text"
    save(f"{folder}/metadata.csv", "\n".join([header, *map("|".join, cells)]))
    return folder


def said(scan):
    return [row[:2] for row in held(scan)]


def drop(row, **more):
    save("decisions.json", json.dumps({"version": 1, "rows": [{"split": "train", "mark": "drop"} | row | more]}))
    return "decisions.json"


@pytest.mark.parametrize("to", ["huggingface", "coqui-vits", "style-bert-vits2", "f5-tts"])
def test_merged_clips_of_one_name_keep_their_own_words(to):
    repair = tts_datacheck.fix([table("Ana", ROWS[:4]), table("Bo", ROWS[4:])], to=to, language="en")
    lengths = {round(seconds * 4) / 4: text for seconds, text in repair.after.rows["seconds", "text"].rows()}
    assert lengths == {row.seconds: row.text for row in ROWS}


@pytest.mark.parametrize(
    ("first", "second", "speakers"),
    [
        (("Ana", None), ("Bo", None), {"Ana", "Bo"}),
        (("day1", None), ("day2", None), {None}),
        (("a", ["0", "12"]), ("b", ["0", "12"]), {"a_0", "a_12", "b_0", "b_12"}),
        (("a", ["Ana", "Bo"]), ("b", ["Ana", "p225"]), {"Ana", "Bo", "p225"}),
        (("a", ["Ana", "Bo"]), ("day1", None), {"Ana", "Bo", "day1"}),
    ],
)
def test_who_speaks_in_a_merger(first, second, speakers):
    targets = [table(first[0], ROWS[:2], first[1]), table(second[0], ROWS[2:4], second[1])]
    assert set(tts_datacheck.fix(targets, to="huggingface").after.rows["speaker"]) == speakers


def test_sets_that_may_be_one_persons_are_asked_about():
    targets = [table("poems", ROWS[:2]), table("news", ROWS[2:4])]
    with pytest.raises(DatacheckError, match="--one-speaker"):
        tts_datacheck.fix(targets, to="piper")
    assert tts_datacheck.fix(targets, to="piper", one_speaker=True).after.rows["speaker"].n_unique() == 1


def test_a_copy_in_another_set_counts_once_and_stays_in_validation():
    rival = ROWS[1]._replace(text="Other words.")
    repair = tts_datacheck.fix([table("Ana", [ROWS[0], rival, ROWS[7]]), corpora.lhotse()], to="huggingface")
    assert [(row[0], row[3]) for row in held(repair.after)] == [
        (row.seconds, row.split) for row in ROWS if row != ROWS[1]
    ]


def test_a_merger_carries_on_from_its_sets_as_they_are_with_each_ones_decisions(datacheck):
    table("Ana", ROWS[:3])
    tts_datacheck.fix(table("Bo", ROWS[3:6]), decisions=drop({"path": "Bo/wavs/0.wav", "text": ROWS[3].text}))
    assert datacheck("fix", "Ana", "Bo", "--to", "huggingface", "--no-audio").code == 0
    table("Bo", ROWS[3:])
    assert said(tts_datacheck.fix().after) == [row[:2] for row in expected() if row[1] != ROWS[3].text]


def test_phonemes_are_not_merged_with_words():
    spoken = [row._replace(text="ðɪs ɪz ɐ lˈaɪn tədˈeɪ.") for row in ROWS[:3]]
    with pytest.raises(DatacheckError, match="holds phonemes"):
        tts_datacheck.fix([table("Ana", spoken), table("Bo", ROWS[3:])], to="piper")


@pytest.mark.parametrize("layout", [corpora.parquet, corpora.nemo])
def test_where_goes_by_each_clips_own_measurements(layout):
    repair = tts_datacheck.fix(
        layout(), to="huggingface", where="seconds < 2.6 and speaker = '19' and findings not like '%hum%'"
    )
    assert (held(repair.after), repair.rows_set_aside) == (expected(ROWS[0:5:2]), 5)
    assert held(tts_datacheck.fix().after) == expected(ROWS[0:5:2])
    assert held(tts_datacheck.fix(reset=True).after) == expected()


def test_where_spares_a_row_that_was_marked_to_keep():
    kept = drop({"path": "Ana/wavs/2.wav", "text": ROWS[2].text}, mark="keep")
    repair = tts_datacheck.fix(table("Ana", ROWS[:3]), where="line = 2", decisions=kept)
    assert repair.after.rows["text"].to_list() == [ROWS[0].text, ROWS[2].text]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("secnds < 3", "Did you mean seconds"),
        ('speaker = "Ana"', "single quotes"),
        ("seconds <", "--where failed"),
        ("seconds", "true or false"),
        ("text > 3", "--where failed"),
        ("seconds > 99", "no row meets"),
    ],
)
def test_a_condition_that_cannot_be_used_is_named(condition, message):
    with pytest.raises(DatacheckError, match=message):
        tts_datacheck.fix(table("Ana", ROWS[:2]), where=condition)
    assert not list(Path("datacheck-out").glob("*.csv"))


@pytest.mark.parametrize("layout", [corpora.parquet, corpora.nemo, corpora.libritts])
def test_rows_that_were_filtered_in_python_become_a_set(layout):
    rows = tts_datacheck.scan(layout()).rows.filter(pl.col("seconds") > 2.1)
    assert held(tts_datacheck.fix(rows, to="huggingface").after) == expected(ROWS[3:])


def test_hugging_face_gets_the_clips_own_bytes_and_no_shard_of_an_earlier_build():
    folder = tts_datacheck.fix(corpora.webdataset(), to="huggingface").target
    table = pq.read_table(folder / "data/validation-00000-of-00001.parquet")
    assert table.column_names == ["audio", "text", "speaker", "language"]
    assert json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]["audio"] == {"_type": "Audio"}
    assert [cell["bytes"] for cell in table["audio"].to_pylist()] == [row.encoded() for row in ROWS[6:]]
    tts_datacheck.fix(where="split = 'train'")
    assert [path.name for path in folder.rglob("*.*")] == ["train-00000-of-00001.parquet"]


def test_a_whole_file_is_a_copy_of_the_same_stretch():
    files = [row._replace(seconds=1.2345) for row in ROWS[:1]]
    write("set/long.wav", np.concatenate([ROWS[1].sound, files[0].sound]))
    stretch = {"offset": len(ROWS[1].sound) / RATE, "duration": len(files[0].sound) / RATE, "text": files[0].text}
    save("set/all.jsonl", json.dumps({"audio_filepath": "long.wav"} | stretch))
    assert tts_datacheck.fix(["set/all.jsonl", table("Ana", files)], to="huggingface").after.rows.height == 1


@pytest.mark.parametrize("layout", [corpora.parquet, corpora.nemo])
def test_a_trim_counts_in_the_rows_own_sound(layout):
    target = layout()
    path = tts_datacheck.scan(target).rows.filter(text=ROWS[3].text)["path"].item()
    save(
        "cuts.json",
        json.dumps({"version": 2, "rows": [{"path": path, "text": ROWS[3].text, "split": "train", "start": 1}]}),
    )
    rows = tts_datacheck.fix(target, to="coqui-vits", decisions="cuts.json").after.rows
    heard, _ = soundfile.read(rows.filter(text=ROWS[3].text)["audio"].item())
    assert heard[500:-500] == pytest.approx(ROWS[3].sound[RATE + 500 : -500], abs=0.001)


def test_the_splits_of_one_corpus_keep_their_speakers_and_their_validation_rows():
    targets = [table("data/train", ROWS[:2], ["0", "1"]), table("data/dev", ROWS[2:4], ["0", "1"])]
    rows = tts_datacheck.fix(targets, to="huggingface", merge=table("more/dev-clean", ROWS[4:5], ["Cy"])).after.rows
    assert rows["speaker", "split"].rows() == [
        ("0", "train"),
        ("1", "train"),
        *((name, "validation") for name in ("0", "1", "Cy")),
    ]


def test_clips_in_shards_keep_their_bytes_beside_stretches():
    shard = corpora.tar("Ana/000.tar", corpora.members([ROWS[0]._replace(name="c9")], "MP3"))
    rows = tts_datacheck.fix([shard, corpora.nemo()], to="huggingface").after.rows
    assert rows["container"][0] == "MP3"


def test_where_hides_no_damaged_shard():
    corpora.parquet()
    save("set/data/train-00001-of-00002.parquet", "cut off")
    repair = tts_datacheck.fix("set", to="huggingface", where="seconds < 2")
    assert (repair.after.verdict, any("damaged-shard" in item for item in repair.todo)) == ("ok", True)


def test_chosen_rows_are_not_looked_up_in_a_shard_that_has_changed():
    tts_datacheck.fix(tts_datacheck.scan(corpora.tar("000.tar", corpora.members(ROWS))).rows, to="huggingface")
    corpora.tar("000.tar", corpora.members(ROWS[1:]))
    with pytest.raises(DatacheckError, match="has changed since"):
        tts_datacheck.fix()


def test_a_dry_run_or_a_failure_leaves_the_chosen_rows():
    rows = tts_datacheck.scan(corpora.libritts()).rows
    tts_datacheck.fix(rows, to="huggingface")
    tts_datacheck.fix(rows.head(2), to="huggingface", dry_run=True)
    with pytest.raises(DatacheckError):
        tts_datacheck.fix(rows.head(3), to="nobody")
    assert held(tts_datacheck.fix().after) == expected()


def test_a_manifest_of_stretches_says_that_their_sound_stays():
    assert any("left as it is" in item for item in tts_datacheck.fix(corpora.nemo(), trim_silence=True).todo)


def test_parquet_is_not_packed_again():
    with pytest.raises(DatacheckError, match="Leave out --pack"):
        tts_datacheck.fix(corpora.nemo(), to="huggingface", pack="set.zip")


def test_chosen_rows_of_a_shard_are_repaired_without_a_trainer():
    assert held(tts_datacheck.fix(tts_datacheck.scan(corpora.webdataset()).rows).after) == expected()


@pytest.mark.parametrize(
    ("names", "held_out"),
    [(("ana/mic_test", "bo/take1"), 0), (("dev-clean", "test-clean"), 2), (("Ana", "more/dev-clean"), 2)],
)
def test_which_of_the_merged_sets_are_for_validation(names, held_out):
    targets = [table(names[0], ROWS[:3], ["Ana"] * 3), table(names[1], ROWS[3:5], ["Bo"] * 2)]
    assert tts_datacheck.scan(targets[0], merge=targets[1:]).rows["listed_split"].count() == held_out


def test_a_dry_run_writes_no_shard():
    repair = tts_datacheck.fix(corpora.nemo(), to="huggingface", dry_run=True)
    assert (repair.after.rows.height, repair.disk_bytes > 500_000, list(Path().rglob("*.parquet"))) == (8, True, [])


def test_the_log_of_a_conversion_speaks_of_the_users_own_list():
    for number in range(1, 6):
        write(f"wavs/{number}.flac", speech(0.2 if number == 5 else 2, number))
    rows = [f"wavs/{n}.flac|小明|中文|{'これはテストです' if n == 2 else '今天天气很好'}。" for n in range(1, 6)]
    Path("a.list").write_text("\n".join(rows), "utf-8")
    repair = tts_datacheck.fix("a.list", to="gpt-sovits")
    log = pl.read_csv("datacheck-out/changes.csv")
    assert log["action"].to_list() == [item.action for item in repair.changes]
    assert set(log["file"]) == {"a.list"}
    assert log.filter(action="correct-language")["line", "before", "after", "reason"].sort("line").rows()[:2] == [
        (1, "中文", "ZH", "the trainer spells this language another way"),
        (2, "中文", "JA", "the text is in another language than the row said"),
    ]
    assert pl.read_csv(repair.set_aside)["file", "line", "row"].rows() == [("a.list", 5, rows[4])]
    assert log.filter(action="set-aside")["line", "before"].rows() == [(5, "wavs/5.flac")]
