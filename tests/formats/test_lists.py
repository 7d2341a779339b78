"""Lists as people really save them."""

import unicodedata
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tts_datacheck
from tests.builders import faults
from tts_datacheck import DatacheckError
from tts_datacheck.core import limits
from tts_datacheck.formats import filelist
from tts_datacheck.formats.filelist import parse, read_lines
from tts_datacheck.formats.layout import Layout

PATH_AND_TEXT = Layout(("path", "text"))
TEXTS = ["yes, it is.", 'she said "no".', "one; two.", '"quoted."', "plain", "a, b, c.", "it's fine.", "last one."]
ROWS = [(f"wavs/{number}.wav", text) for number, text in enumerate(TEXTS, 1)]
CLEAN = "".join(f"{path}|{text}\n" for path, text in ROWS)
EVERY_LINE = list(range(1, 9))


def spreadsheet(separator):
    def cell(text):
        return '"' + text.replace('"', '""') + '"' if separator in text or '"' in text else text

    return "".join(f"{path}{separator}{cell(text)}\r\n" for path, text in ROWS)


FORMS = {
    "crlf": (CLEAN.replace("\n", "\r\n"), []),
    "cr": (CLEAN.replace("\n", "\r"), []),
    "no final newline": (CLEAN[:-1], []),
    "indented": (CLEAN.replace("wavs", "  wavs").replace("\n", " \n"), []),
    "bom": ("\ufeff" + CLEAN, [("byte-order-mark", "FileNotFoundError", [1])]),
    "bom mid-file": (CLEAN.replace("wavs/5", "\ufeffwavs/5"), [("byte-order-mark", "FileNotFoundError", [5])]),
    "utf-16": (CLEAN.encode("utf-16"), [("wrong-encoding", "UnicodeDecodeError", [])]),
    "utf-16 big-endian": (b"\xfe\xff" + CLEAN.encode("utf-16-be"), [("wrong-encoding", "UnicodeDecodeError", [])]),
    "blank rows": (CLEAN.replace("wavs/3", "\n \nwavs/3") + "\n", [("blank-line", "ValueError", [3, 4, 11])]),
    "title": ("My recordings, May\n" + CLEAN, [("non-data-line", "ValueError", [1])]),
    "header": ("path|text\n" + CLEAN, [("non-data-line", "FileNotFoundError", [1])]),
    "comment": (CLEAN.replace("wavs/2", "# second session\nwavs/2"), [("non-data-line", "ValueError", [2])]),
    "commented-out row": (CLEAN + "#wavs/9.wav|gone.\n", [("non-data-line", "FileNotFoundError", [9])]),
    "tabs": (spreadsheet("\t"), [("wrong-separator", "ValueError", EVERY_LINE)]),
    "commas": (spreadsheet(","), [("wrong-separator", "ValueError", EVERY_LINE)]),
    "semicolons": (spreadsheet(";"), [("wrong-separator", "ValueError", EVERY_LINE)]),
    "spaces around the bar": (CLEAN.replace("|", " | "), [("stray-characters", "FileNotFoundError", EVERY_LINE)]),
    "quoted path": (CLEAN.replace("wavs/5.wav", '"wavs/5.wav"'), [("stray-characters", "FileNotFoundError", [5])]),
    "invisible mark": (CLEAN.replace("wavs/2", "\u202awavs/2"), [("stray-characters", "FileNotFoundError", [2])]),
    "trailing bar": (CLEAN.replace("plain", "plain|"), [("wrong-columns", "ValueError", [5])]),
    "a bar after every row": (CLEAN.replace("\n", "|\n"), [("wrong-columns", "ValueError", EVERY_LINE)]),
    "empty columns": (spreadsheet(";").replace("\r", ";;\r"), [("wrong-separator", "ValueError", EVERY_LINE)]),
    "text first": (
        "".join(f"{text}|{path}\n" for path, text in ROWS).replace('"quoted."', '"""quoted."""'),
        [("wrong-columns", "FileNotFoundError", EVERY_LINE)],
    ),
    "line break in a cell": (CLEAN.replace("last one.", '"last\none."'), [("wrong-columns", "ValueError", [9])]),
    "ragged columns": (CLEAN.replace("plain", "plain|0|0|0"), [("wrong-columns", "ValueError", [5])]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows_one_finding_and_the_same_repair(form, vits):
    content, expected = FORMS[form]
    Path("train.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    repair = vits.fix(platform="linux")  # Windows forgives a space after a path
    assert repair.before.rows.filter(split="train").select("path", "text").rows() == ROWS
    assert faults(repair.before) == expected
    assert repair.target.read_bytes() == CLEAN.encode()


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("gbk", ["今天天气很好，我们去公园散步吧。", "请把门关上，谢谢你。"]),
        ("shift_jis", ["今日はとても良い天気ですね。", "駅までの道を教えてください。"]),
        ("cp949", ["오늘은 날씨가 정말 좋습니다.", "문을 닫아 주세요."]),
        ("cp1251", ["Сегодня очень хорошая погода.", "Закройте дверь, пожалуйста."]),
        ("cp1252", ["Où est la bibliothèque, s’il vous plaît ?", "Die Tür ist schön grün."]),
    ],
)
def test_a_code_page_is_read_and_named(encoding, texts, vits):
    Path("train.txt").write_bytes(
        "".join(f"wavs/{n}.wav|{text}\r\n" for n, text in enumerate(texts, 1)).encode(encoding)
    )
    scan = vits.scan(ignore=["unknown-symbol", "no-tokens"])
    assert scan.rows.filter(split="train")["text"].to_list() == texts
    assert faults(scan) == [("wrong-encoding", "UnicodeDecodeError", [])]


def test_a_stray_byte_in_utf8_spoils_one_character_and_not_its_line(vits):
    Path("train.txt").write_bytes("wavs/1.wav|wiː lˈaɪk ɡɹˈiːn".encode() + b"\xff.\n")
    scan = vits.scan()
    assert scan.rows["text"][0] == "wiː lˈaɪk ɡɹˈiːn\ufffd."
    assert faults(scan)[0] == ("wrong-encoding", "UnicodeDecodeError", [1])


def test_an_ambiguous_code_page_is_said_to_be_and_encoding_settles_it(vits):
    Path("train.txt").write_bytes("wavs/1.wav|好\n".encode("gbk"))
    assert "--encoding" in next(item.advice for item in vits.scan().findings if item.rule == "unsure-encoding")
    assert vits.scan(encoding="gbk").rows["text"][0] == "好"


def test_a_bar_in_a_transcript_is_named_and_becomes_a_space(vits):
    vits.set_row(2, "wavs/2.wav|this | that.")
    repair = vits.fix()
    assert faults(repair.before) == [("wrong-columns", "ValueError", [2])]
    assert repair.target.read_text().splitlines()[1] == "wavs/2.wav|this that."


def test_a_line_that_could_mean_two_things_is_set_aside_and_not_guessed(vits):
    vits.set_row(2, "wavs/2.wav|7|wonders.")
    assert [(change.action, change.line) for change in vits.fix().changes] == [("set-aside", 2)]


@pytest.mark.parametrize(("speakers", "rule"), [(0, "wrong-columns"), (2, "speaker-not-a-number")])
def test_transcripts_before_a_column_of_remarks_are_never_taken_for_speakers(speakers, rule, vits):
    vits.configure(data__n_speakers=speakers, model__gin_channels=256)
    vits.write([f"{path}|{text}|checked" for path, text in ROWS])
    repair = vits.fix()
    assert (rule, EVERY_LINE) in [(item.rule, list(item.lines)) for item in repair.before.findings]
    assert repair.target.read_bytes() == Path("train.txt").read_bytes()


def test_a_header_puts_the_columns_in_the_trainers_order(vits):
    vits.with_speakers("01010101")
    vits.write(["file|text|speaker", *(f"{path}|{text}|{number % 2}" for number, (path, text) in enumerate(ROWS))])
    repair = vits.fix()
    assert (repair.before.verdict, repair.after.verdict) == ("crash", "ok")
    assert repair.target.read_text().splitlines()[:2] == ["wavs/1.wav|0|yes, it is.", 'wavs/2.wav|1|she said "no".']


def test_only_real_line_ends_split_a_line():
    text = "a\u2028b\x85c\x0cd " + unicodedata.normalize("NFD", "한é")
    Path("list.txt").write_bytes(f"a.wav|{text}\n".encode())
    assert parse(read_lines(Path("list.txt")), PATH_AND_TEXT)["text"].to_list() == [text]


def test_a_cleaned_list_is_held_against_its_raw_one(vits):
    vits.write(vits.rows[:6], "train.txt.cleaned")
    (finding,) = [
        item
        for item in tts_datacheck.scan("train.txt.cleaned", "config.json").findings
        if item.rule == "stale-cleaned-list"
    ]
    assert "lacks 2 of that list's clips" in finding.message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"x" * (limits.LINE_CHARACTERS + 1), "over the limit"),
        (b"PK\x03\x04\x14\0\0\0\xff\xfe" * 9, "is a zip archive"),
    ],
    ids=["endless line", "workbook"],
)
def test_what_is_no_list_is_refused(content, words, vits):
    Path("train.txt").write_bytes(content)
    with pytest.raises(DatacheckError, match=words):
        vits.scan()


@given(
    st.lists(
        st.text(
            st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from('||"\t,;\r\n #'),
            max_size=30,
        ),
        max_size=6,
    )
)
def test_lines_and_columns_are_counted_as_the_trainers_own_loop_counts_them(lines):
    Path("list.txt").write_bytes("\n".join(["a.wav|first", *lines]).encode())
    with open("list.txt", encoding="utf-8") as file:
        theirs = [line.strip().split("|") for line in file]
    rows = parse(read_lines(Path("list.txt")), PATH_AND_TEXT)
    assert rows["field_count"].to_list() == [len(cells) for cells in theirs]
    assert [raw.split("|") for raw in rows["raw"]] == theirs


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="|"), min_size=1, max_size=30).filter(
            lambda text: text == text.strip() and '""' not in text
        ),
        min_size=1,
        max_size=5,
    )
)
def test_transcripts_stay_exactly_as_typed(texts):
    Path("list.txt").write_bytes("".join(f"{number}.wav|{text}\n" for number, text in enumerate(texts)).encode())
    rows = parse(read_lines(Path("list.txt")), PATH_AND_TEXT)
    assert rows["text"].to_list() == texts
    assert rows["form"].null_count() == len(texts)


def test_any_number_of_empty_columns_is_dropped():
    Path("list.txt").write_text("a.wav|hello" + "|" * 900_000)
    assert parse(read_lines(Path("list.txt")), PATH_AND_TEXT)["text"].to_list() == ["hello"]


@given(st.lists(st.lists(st.text("aé好 \t", max_size=20), min_size=3, max_size=3).map("|".join), min_size=1))
def test_a_large_list_is_split_as_a_small_one_is(lines):
    Path("list.txt").write_text("".join(f"x{line}\n" for line in lines), encoding="utf-8")
    layout = Layout(("path", "speaker", "text"))
    small = parse(read_lines(Path("list.txt"), None), layout)
    with mock.patch.object(filelist, "_LINES_WORTH_SHARING", 1):
        assert parse(read_lines(Path("list.txt"), None), layout).equals(small)
