"""Tables and manifests keep every row and column that holds data."""

import json
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import faults, speech, write
from tts_datacheck import DatacheckError

ROWS = [("wavs/1.wav", "Yes, it is."), ("wavs/2.wav", 'She said "no".'), ("wavs/3.wav", "The last one.")]
RECORDS = [{"audio": path, "text": text, "mood": "calm"} for path, text in ROWS]
WITH_SECONDS = ["file_name;text;seconds", *(f"{path};{text};1.0" for path, text in ROWS)]


def saved(name, lines):
    for seed, (path, _) in enumerate(ROWS):
        write(path, speech(1, seed))
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return Path(name)


FORMS = {
    "text first": (
        "metadata.csv",
        ["text,file_name", '"Yes, it is.",wavs/1.wav', '"She said ""no"".",wavs/2.wav', "The last one.,wavs/3.wav"],
    ),
    "text first, unquoted": ("metadata.csv", ["text,file_name", *(f"{text},{path}" for path, text in ROWS)]),
    "an array on one line": ("rows.json", [json.dumps(RECORDS)]),
    "an indented array": ("rows.json", [json.dumps(RECORDS, indent=2)]),
    "an array in a code fence": ("rows.json", ["```json", json.dumps(RECORDS, indent=2), "```"]),
    "records with a comment and commas": ("rows.jsonl", ["// May", *(f"{json.dumps(item)}," for item in RECORDS)]),
    "records with the clip as an object": (
        "rows.jsonl",
        [json.dumps({"audio": {"bytes": None, "path": path}, "sentence": text}) for path, text in ROWS],
    ),
    "a total": ("metadata.csv", [*WITH_SECONDS, "Total;;3.0"]),
    "a total in the second column": ("metadata.csv", [*WITH_SECONDS, ";Summe:;3.0"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_rows_that_it_holds_and_is_left_alone(form):
    target = saved(*FORMS[form])
    original = target.read_bytes()
    scan = tts_datacheck.fix(target, apply=True).before
    assert (scan.rows.select("path", "text").rows(), faults(scan)) == (ROWS, [])
    assert target.read_bytes() == original


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("metadata.csv", ["file,speaker,text", "wavs/1.wav, 7 ,One.", "wavs/2.wav,7,Two."]),
        ("rows.jsonl", ['{"audio": "wavs/1.wav", "speaker": 7.0}', '{"audio": "wavs/2.wav", "speaker": 7}']),
    ],
)
def test_one_speaker_typed_in_two_ways_is_one(name, lines):
    assert tts_datacheck.scan(saved(name, lines)).rows["speaker"].to_list() == ["7", "7"]


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#NAME?", "#DIV/0!"])
def test_a_spreadsheets_error_is_a_lost_clip_and_no_comment(error):
    target = saved("metadata.csv", ["1|One.", f"{error}|Two.", "3|Three."])
    assert faults(tts_datacheck.scan(target)) == [("missing-audio", "crash", [2])]


def test_a_repaired_array_is_an_array_with_its_other_keys():
    target = saved("rows.json", [json.dumps([*RECORDS, {"audio": "wavs/gone.wav", "text": "Gone."}])])
    tts_datacheck.fix(target, apply=True)
    assert json.loads(target.read_text()) == RECORDS


def test_a_broken_array_is_refused_with_the_place():
    with pytest.raises(DatacheckError, match=r"starts as a JSON array.*line 1"):
        tts_datacheck.scan(saved("rows.json", [json.dumps(RECORDS)[:-1] + ",]"]))


@pytest.mark.parametrize("lacking", [{"text": None}, {}], ids=["null", "absent"])
def test_a_record_without_text_has_an_empty_transcript(lacking):
    target = saved("rows.jsonl", map(json.dumps, [*RECORDS[:2], {"audio": "wavs/3.wav", **lacking}]))
    assert faults(tts_datacheck.scan(target)) == [("empty-text", "damage", [3])]


def test_a_manifests_broken_line_is_quoted_to_its_end_with_the_rules_of_json():
    write("a.wav", speech())
    line = json.dumps({"audio_filepath": "a.wav", "text": "Some words. " * 9})
    Path("m.jsonl").write_text(f"{line}\n{line[:-1]},}}\n")
    finding = tts_datacheck.scan("m.jsonl").findings[0]
    assert (finding.rule, finding.lines, "no comma before the closing" in finding.advice) == (
        "wrong-columns",
        (2,),
        True,
    )
    assert finding.hits["detail"][0] == f"{line[:40]}...{line[-29:-1]},}}"


def test_texts_that_are_all_null_are_empty_but_a_manifest_may_list_audio_alone():
    nulls = saved("nulls.jsonl", [json.dumps({"audio": path, "text": None}) for path, _ in ROWS])
    assert faults(tts_datacheck.scan(nulls)) == [("empty-text", "damage", [1, 2, 3])]
    assert faults(tts_datacheck.scan(saved("audio.jsonl", [json.dumps({"audio": path}) for path, _ in ROWS]))) == []


def test_a_clip_given_as_an_object_stays_one_in_a_repair():
    target = saved(*FORMS["records with the clip as an object"])
    clip = json.loads(tts_datacheck.fix(target).target.read_text("utf-8").splitlines()[0])["audio"]
    assert clip["bytes"] is None
    assert Path(clip["path"]).samefile("wavs/1.wav")


@pytest.mark.parametrize(
    ("name", "lines"), [("metadata.csv", ["file_name,text"]), ("list.txt", []), ("list.txt", [""]), ("a.json", ["[]"])]
)
def test_a_list_without_rows_is_an_error(name, lines):
    assert faults(tts_datacheck.scan(saved(name, lines))) == [("nothing-to-train", "crash", [])]


def test_a_validation_list_of_only_a_header_is_empty():
    scan = tts_datacheck.scan(saved("metadata.csv", WITH_SECONDS), val=saved("val.csv", WITH_SECONDS[:1]))
    assert faults(scan) == [("empty-validation", "crash", [])]


def test_fix_says_that_it_turned_commas_into_bars():
    (change,) = tts_datacheck.fix(saved("metadata.csv", map(",".join, ROWS)), apply=True).changes
    assert "commas" in change.reason
    assert Path("metadata.csv").read_text().splitlines() == list(map("|".join, ROWS))


def test_a_tables_other_columns_survive_a_repair():
    lines = [f"{path}|amy|EN|{text}|{number}" for number, (path, text) in enumerate(ROWS)]
    target = saved("metadata.csv", [*lines, "wavs/gone.wav|amy|EN|Gone.|9"])
    tts_datacheck.fix(target, apply=True)
    assert target.read_text().splitlines() == lines


def test_repairing_a_trainers_list_never_cuts_off_a_column_that_varies(vits):
    lines = [f"{row}|{number % 3}|0" for number, row in enumerate(vits.rows)]
    vits.write(lines)
    repair = vits.fix(trainer="vits2")
    assert all(line.count("|") == 3 for line in repair.target.read_text().splitlines())
    assert "mend-line" not in {change.action for change in repair.changes}


def test_a_table_with_columns_of_its_own_is_never_replaced_by_a_trainers_list(vits):
    vits.write(["path|text|mood", *(f"{row}|{number % 3}" for number, row in enumerate(vits.rows))])
    assert vits.fix().target.read_text().splitlines() == vits.rows
    with pytest.raises(DatacheckError, match="no list to replace"):
        vits.fix(apply=True)
