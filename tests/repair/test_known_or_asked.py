"""What is not understood is never written, and nothing never passes."""

import csv
import gzip
import io
import json
import os
import sys
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pytest

import tts_datacheck
from tests.builders import faults, speech, tree, write
from tts_datacheck import DatacheckError
from tts_datacheck.core import limits
from tts_datacheck.core.decoding import decode
from tts_datacheck.trainers import TRAINERS

SAID = [f"This is the {name} clip of a small set." for name in ("first", "next", "third", "fourth", "fifth", "last")]
PEOPLE = ["Mary Jane Watson", "J. R. Smith", "Tom Jr.", "Ludwig van Beethoven", "The old man", "Bo"]
PAGES = {
    "cp874": "วันนี้อากาศดีมาก เราจึงออกไปเดินเล่นที่สวนสาธารณะใกล้บ้าน",
    "cp1256": "اشترت أمي الخضار والفاكهة من السوق لتحضير العشاء",
    "cp1253": "Η μητέρα αγόρασε λαχανικά και φρούτα από την αγορά.",
    "cp1254": "Çocuklar okulun kütüphanesinde sessizce kitap okuyorlardı, dışarıda yağmur yağıyordu.",
    "cp1255": "הילדים קוראים ספרים בספרייה של בית הספר",
    "cp1257": "Vaikai skaitė knygas mokyklos bibliotekoje, o lauke lijo ir pūtė vėjas.",
    "cp866": "Вчера весь день шёл дождь, и мы читали дома.",
    "koi8-r": "Вчера весь день шёл дождь, и мы читали дома.",
    "cp850": "Il a plu toute la journée, alors nous avons lu à la maison, près de la fenêtre.",
    "gbk": "今天的天气真不错，我们去公园走走吧。",
}


@pytest.fixture(autouse=True)
def clips():
    for number in range(6):
        write(f"wavs/{number}.wav", speech(3 + number / 10, number))


def table(line, header=None, name="metadata.csv", encoding="utf-8"):
    lines = [line(number) if callable(line) else line.format(number, text) for number, text in enumerate(SAID)]
    Path(name).write_bytes("".join(f"{item}\n" for item in (*filter(None, [header]), *lines)).encode(encoding))
    return name


def written():
    return [path.name for path in Path("datacheck-out").glob("*.*") if path.suffix in (".csv", ".txt", ".list")]


@pytest.mark.parametrize("page", PAGES)
def test_every_usual_code_page_is_read(page):
    repair = tts_datacheck.fix(table(lambda number: f"{number}|{PAGES[page]}", encoding=page))
    assert set(repair.after.rows["text"]) == {PAGES[page]}


@pytest.mark.parametrize("page", ["cp1252", "gbk", "cp932", "cp949", "cp950"])
def test_english_with_curly_quotes_is_read_rightly_or_doubted(page):
    text = "".join(f"{number}.wav|It’s a “fine” day for the walk that we planned.\n" for number in range(8))
    decoded = decode(text.encode(page), Path("list"))
    assert decoded.text == text or (decoded.rivals and page != "cp1252")


@pytest.mark.parametrize("to", [None, "f5-tts"])
def test_an_unsure_code_page_is_asked_for(to):
    source = table(lambda number: f"{number}|{'好' if number == 0 else 'ok'}", encoding="gbk")
    with pytest.raises(DatacheckError, match="--encoding"):
        tts_datacheck.fix(source, to=to)
    assert written() == []
    assert tts_datacheck.fix(source, to=to, encoding="gbk").before.rows["text"][0] == "好"


def test_short_transcripts_beside_their_clips_share_one_code_page():
    texts = ["好", "是的", "今天的天气真不错。", "我们去公园走走吧。", "明天早上八点在车站门口见面。", "对"]
    for number, text in enumerate(texts):
        Path(f"wavs/{number}.TXT").write_bytes(text.encode("gbk"))
    assert tts_datacheck.fix("wavs").after.rows["text"].to_list() == texts


@pytest.mark.parametrize(
    ("line", "options", "named"),
    [
        (
            lambda n: f"wavs/{n}.wav|{SAID[n]}|{'redo' if n % 3 else 'checked'}",
            {"trainer": "piper"},
            '"checked", "redo"',
        ),
        (lambda n: f"{n}|{SAID[n]}|{'redo' if n % 3 else 'checked'}", {"to": "vits"}, "--columns path,text,other"),
        ("{0}|{1}|Aufnahme Nummer {0}, bitte noch einmal prüfen.", {"to": "f5-tts"}, "--columns path,text,other"),
        ("{}|ana|happy|{}", {"to": "melotts"}, "--columns path,speaker,other,text"),
        ("{0}|utt{0}|{1}", {"to": "piper"}, "--columns path,other,text"),
    ],
    ids=["notes", "notes, converted", "remarks", "moods", "ids"],
)
def test_a_column_that_could_be_two_things_is_asked_about(line, options, named):
    source = table(line)
    assert "unsure-column" in {
        item.rule for item in tts_datacheck.scan(source, trainer=options.get("trainer")).findings
    }
    with pytest.raises(DatacheckError, match=named):
        tts_datacheck.fix(source, **options)
    assert written() == []


@pytest.mark.parametrize(("last", "speakers"), [("other", {None}), ("speaker", {"redo", "checked"})])
def test_columns_answers_it(last, speakers):
    source = table(lambda n: f"{n}|{SAID[n]}|{'redo' if n % 3 else 'checked'}")
    rows = tts_datacheck.fix(source, trainer="piper", columns=["path", "text", last]).after.rows
    assert (rows["text"].to_list(), set(rows["speaker"])) == (SAID, speakers)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (None, "{}|{}|"),
        (None, "wavs/{}.wav,{},"),
        ("file,text,notes", "{}.wav,{},"),
        ("file,text,speaker", "{}.wav,{},"),
        ("file,text,", "{}.wav,{},"),
        ("file\ttext\tnotes", "{}.wav\t{}\t"),
        ("audio_file|text|speaker_name", "wavs/{}.wav|{}|"),
        (None, "{0}|{1}|{1}|"),
        (None, "{0}|3.{0}5|{1}"),
        ("id,path,text", "u{0},{0}.wav,{1}"),
        ("file,phonemes,text", "{}.wav,d i s,{}"),
        ("file,words,score", "{}.wav,{},0.5"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"to": "piper"}, {"trainer": "xtts"}], ids=str)
def test_a_plain_table_just_works(header, line, options):
    repair = tts_datacheck.fix(table(line, header), **options)
    rows = repair.after.rows
    assert (repair.after.verdict, rows["text"].to_list(), any(rows["speaker"])) == ("ok", SAID, False)


def test_a_row_with_a_space_for_its_separator_is_accounted_for():
    repair = tts_datacheck.fix(table(lambda n: f"{n}{' ' if n == 3 else '|'}{SAID[n]}"), to="piper")
    assert (repair.after.training.rows, repair.rows_set_aside) == (5, 1)


def test_a_misspelt_column_is_refused():
    with pytest.raises(DatacheckError, match="--columns needs a name"):
        tts_datacheck.scan(table("{}|ana|{}"), columns=["path", "speakr", "text"])


def test_durations_never_become_transcripts():
    with pytest.raises(DatacheckError, match="would be numbers"):
        tts_datacheck.fix(table("{0}|0.{0}1 0.25 1.5"), to="piper", language="zh")


def parquet():
    pl.DataFrame({"text": SAID}).write_parquet(data := io.BytesIO())
    return data.getvalue()


def tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.add("wavs/0.wav")
        archive.add("wavs/1.wav", "metadata.csv")
    return data.getvalue()


def workbook():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("data/train.parquet", parquet, "Parquet"),
        ("data/00000.tar", tar, "tar archive"),
        ("data/cuts.jsonl.gz", lambda: gzip.compress(b"{}\n"), "gzip"),
        ("clips.txt", lambda: "".join(f"u{n} wavs/{n}.wav\n" for n in range(6)).encode(), "Kaldi"),
        ("set.xlsx", workbook, "spreadsheet"),
        (
            "labels.csv",
            lambda: b"name,ph_seq,ph_dur\n0,SP n i,0.2 0.1 1.7\n1,SP m a,0.2 0.1 1.7\n",
            "DiffSinger",
        ),
    ],
)
def test_a_form_that_is_not_read_is_named_and_left_alone(name, content, named):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content())
    originals = tree()
    for target in {name, name.split("/")[0]}:
        with pytest.raises(DatacheckError, match=named):
            tts_datacheck.fix(target, apply=True)
    assert tree() == originals


@pytest.mark.parametrize("trainer", ["vits", "piper", "generic"])
def test_a_list_in_which_most_lines_do_not_fit_is_never_rewritten(trainer, datacheck):
    prose = "".join(f"Line {number} of some notes\n" for number in range(9))
    Path("list.txt").write_text(f"wavs/0.wav|{SAID[0]}\nwavs/1.wav|{SAID[1]}\n{prose}")
    originals = tree()
    run = datacheck("fix", "list.txt", "--trainer", trainer, "--apply", "--allow-large-drop", "--no-audio")
    assert (run.code > 0, "Nothing was written" in run.text + run.err, tree(), written()) == (True, True, originals, [])


@pytest.mark.parametrize("trainer", [None, *TRAINERS])
@pytest.mark.parametrize(
    "content", ["", "\n\n", "Some words.|EN|Ana|wavs/0.wav\n" * 4], ids=["empty", "blank", "no clip"]
)
def test_no_fault_is_never_said_of_nothing(trainer, content, datacheck):
    Path("voice.list").write_text(content)
    assert datacheck("scan", "voice.list", "--no-audio", *(["--trainer", trainer] if trainer else [])).code > 0


def test_a_folder_stands_for_its_list():
    records = ({"file_name": f"wavs/{n}.wav", "transcription": "" if n == 1 else SAID[n]} for n in range(6))
    Path("metadata.jsonl").write_text("\n".join(map(json.dumps, records)))
    os.remove("wavs/3.wav")
    assert faults(tts_datacheck.scan(".")) == [("missing-audio", "crash", [4]), ("empty-text", "damage", [2])]


@pytest.mark.skipif(os.name == "nt", reason="its paths are not that long")
def test_folders_that_nest_too_deep_are_refused():
    Path("wavs", *"a" * (limits.FOLDER_DEPTH + 2)).mkdir(parents=True)
    with pytest.raises(DatacheckError, match="nest over"):
        tts_datacheck.scan("wavs")


def test_no_row_is_lost_to_the_limits_of_an_assumed_trainer():
    write("wavs/0.wav", speech(15))
    source = table(lambda n: f"wavs/{n}.wav|{SAID[n] * (9 if n == 1 else 1)}", name="train.txt")
    os.remove("wavs/5.wav")
    repair = tts_datacheck.fix(source)
    assert (pl.read_csv(repair.set_aside)["rule"].to_list(), "--trainer vits" in repair.todo[0]) == (
        ["missing-audio"],
        True,
    )
    assert tts_datacheck.fix(source, trainer="vits").rows_set_aside == 3


@pytest.mark.parametrize("lost", ["it was café au lait, très très bon".encode() + b"\xe9", b"???? ??."])
def test_a_transcript_that_has_lost_letters_waits(lost):
    lines = [f"{number}|".encode() + (lost if number == 2 else SAID[number].encode()) for number in range(6)]
    Path("metadata.csv").write_bytes(b"\n".join(lines).replace(b"lait", "«lait»".encode()))
    repair = tts_datacheck.fix("metadata.csv", to="piper")
    assert pl.read_csv(repair.set_aside)["rule"].to_list() == ["garbled-text"]


def test_timed_phonemes_beside_a_clip_are_no_transcript():
    for number in range(6):
        Path(f"wavs/{number}.lab").write_text("0 1250000 sil\n1250000 2400000 n\n2400000 9000000 i\n")
    with pytest.raises(DatacheckError, match="no transcripts"):
        tts_datacheck.fix("wavs", to="piper", language="zh")


def test_durations_never_become_speakers():
    with pytest.raises(DatacheckError, match="speakers would be numbers"):
        tts_datacheck.fix(table("wavs/{0}.wav|3.{0}5|{1}", name="list.txt"), to="piper")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_clip_that_no_list_can_name_does_not_vanish():
    os.rename("wavs/0.wav", b"wavs/\xc4\xe3.wav")
    with pytest.raises(DatacheckError, match="broken letters"):
        tts_datacheck.fix("wavs", trainer="rvc")


@pytest.mark.parametrize("saved", ["split at commas", "in one column", "with an empty column"])
@pytest.mark.parametrize("options", [{"to": "piper"}, {"trainer": "piper"}], ids=str)
def test_a_list_of_bars_that_a_spreadsheet_saved_has_its_own_words(saved, options):
    said = ['Well, he said "no", and the rest, too.', *SAID[1:]]
    table = [line.split(",") if "commas" in saved else [line] for line in map("wavs/{}.wav|{}".format, range(6), said)]
    width = len(table[0]) + ("empty" in saved)
    with open("list.csv", "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows(row + [""] * (width - len(row)) for row in table)
    assert tts_datacheck.fix("list.csv", **options).after.rows["text"].to_list() == said


@pytest.mark.parametrize(
    ("name", "line", "speaker"),
    [
        ("train.txt", "wavs/{}.wav|{}|narrator", "narrator"),
        ("train.txt", "wavs/{}.wav|{}|ana|en", "ana"),
        ("metadata.csv", "{}|en|{}", "speaker"),
        ("metadata.csv", "{}|JP|{}", "JP"),
    ],
)
def test_other_orders_of_columns_convert(name, line, speaker):
    rows = tts_datacheck.fix(table(line, name=name), to="gpt-sovits").after.rows
    assert rows["speaker", "language", "text"].rows() == [(speaker, "EN", text) for text in SAID]


@pytest.mark.parametrize(
    ("values", "speakers"), [("aabbbb", {"a", "b"}), (PEOPLE, set(PEOPLE)), ("你好吗我很棒", {"speaker"})]
)
def test_a_column_named_character_holds_speakers_unless_it_is_read_aloud(values, speakers):
    source = table(lambda n: f"{n}.wav,{values[n]},{SAID[n]}", "file,character,text")
    assert set(tts_datacheck.fix(source, to="gpt-sovits").after.rows["speaker"]) == speakers


@pytest.mark.parametrize(
    ("header", "options"), [("path,speaker,text", {}), (None, {"columns": ["path", "speaker", "text"]})]
)
def test_long_names_are_speakers_if_the_user_says_so(header, options):
    source = table(lambda n: f"{n}.wav,{PEOPLE[n]},{SAID[n]}", header)
    assert tts_datacheck.fix(source, to="gpt-sovits", **options).after.rows["speaker"].to_list() == PEOPLE
