"""The terminal, the report and the app, in Chinese and Japanese."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.app.pressing import Page
from tests.browsing import browser, choose, watched_page  # noqa: F401
from tests.builders import SAMPLE, TESTS
from tests.catalogues.faults import CODE_PAGES
from tests.catalogues.files import CODES, in_language
from tests.cli.test_commands import SCAN, in_a_process
from tts_datacheck.cli import datacheck as program
from tts_datacheck.core import languages, translation
from tts_datacheck.core.messages import Message
from tts_datacheck.report import columns

ON_THE_SAMPLE = (SAMPLE / "train.txt", "--config", SAMPLE / "config.json")
EDGES = {"{} s at the start": 1.2, "{} s at the end": 1.1}
ENGLISH = re.compile(r"(?<![\w-])(?:the|is|are|and|with|of|has|that|rows?|clips?)(?![\w=-])", re.ASCII)


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({"LANGUAGE": "", "LC_ALL": "ja_JP.UTF-8"}, "ja"),
        ({"LANGUAGE": "de:zh_TW:en"}, "zh_CN"),
        ({"LANGUAGE": "ko"}, "en"),
        ({"LANGUAGE": "ja", "DATACHECK_LANG": "en"}, "en"),
        ({"DATACHECK_LANG": "zh-cn"}, "zh_CN"),
    ],
)
def test_the_language_follows_the_system_unless_it_is_named(variables, code, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert translation.language() == code


@pytest.mark.parametrize("code", CODES)
def test_no_command_leaves_a_sentence_in_english(code, datacheck, monkeypatch):
    monkeypatch.setenv("DATACHECK_LANG", code)
    commands = [
        ("scan", *ON_THE_SAMPLE),
        ("scan", *ON_THE_SAMPLE, "--verbose"),
        ("fix", "--rebucket", "--clean", "--verbose"),
        ("scan", "nowhere.txt"),
        ("scan", "--lisen"),
        ("rules",),
        ("rules", "missing-audio"),
        ("explain", TESTS / "logs/vits2-empty-bucket.log"),
        *((name, "--help") for name in program.commands),
    ]
    for command in commands:
        run = datacheck(*command)
        assert not ENGLISH.findall(re.sub(r'"[^"]*"', "", run.out + run.err)), run


def test_json_and_written_files_stay_english(vits, datacheck, monkeypatch):
    monkeypatch.setenv("DATACHECK_LANG", "ja")
    vits.set_row(1, "gone.wav|gone.")
    assert datacheck(*SCAN, "--json").json["findings"][0]["message"].startswith("Audio files are missing")
    assert not datacheck("fix").out.isascii()
    for name in ("changes.csv", "set-aside.csv"):
        assert Path("datacheck-out", name).read_text("utf-8-sig").isascii()


@pytest.mark.parametrize("code", CODES)
def test_a_console_shows_it_in_its_own_code_page(code, vits):
    if "?" in str(Path.cwd()).encode(CODE_PAGES[code], "replace").decode(CODE_PAGES[code]):
        pytest.skip("this code page cannot spell the folder, so the output is UTF-8")
    vits.set_row(1, "gone.wav|gone.")
    run = in_a_process("-m", "tts_datacheck", *SCAN, "--quick", DATACHECK_LANG=code, PYTHONIOENCODING=CODE_PAGES[code])
    shown = run.stdout.decode(CODE_PAGES[code])
    assert in_language(code, "missing audio") in shown
    assert "\\u" not in shown


def test_a_table_lines_up_with_wide_characters(vits, datacheck, monkeypatch):
    monkeypatch.setenv("DATACHECK_LANG", "zh_CN")
    table = max(datacheck("fix", *SCAN[1:], "--verbose").out.split("\n\n"), key=lambda part: part.count("   "))
    assert len(table.splitlines()) > 4
    assert len(set(map(columns.width, table.splitlines()))) == 1


def test_lines_break_between_wide_characters_but_not_before_a_stop():
    assert list(columns.wrap("一二三。四五 path/to/a/file", 6)) == ["一二", "三。四", "五", "path/to/a/file"]


def test_a_detail_that_arrives_as_english_is_translated_and_the_users_words_are_not():
    known = in_language("ja", Message("{count:,} left out", count=1200))
    assert in_language("ja", "1,200 left out") == known != "1,200 left out"
    edges = (in_language("ja", template).format(seconds) for template, seconds in EDGES.items())
    assert in_language("ja", "1.2 s at the start, 1.1 s at the end") == "、".join(edges)
    assert "missing audio" in in_language("ja", 'heard "missing audio"')
    assert in_language("zh_CN", languages.name("de")) == "德语"


@pytest.mark.parametrize("row", ["wavs/2.wav,probably a few", '"wavs/2.wav"|probably a few'])
def test_a_row_that_is_shown_as_an_example_is_not_translated(row, vits, datacheck, monkeypatch):
    monkeypatch.setenv("DATACHECK_LANG", "zh_CN")
    vits.set_row(1, row)
    assert row in datacheck(*SCAN, "--verbose").out


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("{}", "the kettle is on."),
        ("{}", "yes, it is late"),
        ("{}", "ValueError: the rate is 44100"),
        ('heard "{}"', "Well, yes, it is on. No, thank you"),
        ("a copy of {}", "wavs/this is it.wav"),
        ("a copy of {}", "2024 in review/a.wav"),
        ("a copy of {}", "raw/session 1, 44100 Hz, mono/a.wav"),
        ("probably {}", "4 of 8.wav"),
        ("{} is missing. If it is a.wav, correct the list.", "01 in the rain.wav"),
        ('heard "{}"', 'he said "yes", missing audio, "no"'),
        ('3 columns: "{}"', "a.wav|{laugh} hi|x"),
    ],
)
def test_prose_that_is_not_ours_stays_as_it_is(code, ours, theirs):
    shown = in_language(code, ours.format(theirs))
    assert theirs in shown
    assert shown.isascii() == (ours == "{}")


def test_a_path_in_chinese_is_not_broken():
    assert "/data/我的声音/第一章/列表.txt" in columns.wrap("见 /data/我的声音/第一章/列表.txt", 12)


@pytest.mark.parametrize("typed", ["scna", "scan --gpus", "scan --gpus many"])
def test_a_mistyped_command_is_answered_in_the_users_language(typed, datacheck, monkeypatch):
    monkeypatch.setenv("DATACHECK_LANG", "ja")
    run = datacheck(*typed.split())
    assert run.code == 2
    assert not re.search("[a-z] [a-z]+ [a-z]", run.err)


def test_a_users_path_keeps_its_spaces():
    assert "第1章： 我的 声音" in in_language("zh_CN", Message("See {places}.", places="第1章： 我的 声音"))


def test_the_report_follows_the_browser_and_has_a_switch(vits, datacheck, browser):  # noqa: F811
    vits.set_row(1, "gone.wav|gone.")
    datacheck(*SCAN)
    address, trouble = Path("datacheck-out/report.html").absolute().as_uri(), []
    page = watched_page(browser, trouble, ("file:",), locale="ja-JP")
    page.goto(address)
    expect(page.locator("#verdict")).to_contain_text(in_language("ja", "missing audio"))
    choose(page, "2.wav")
    page.keyboard.press("d")
    page.locator("#language-switch").select_option("zh_CN")
    expect(page.locator("#rows td.flags").first).to_contain_text(in_language("zh_CN", "missing audio"))
    expect(page.locator("#rows td.mark").nth(1)).to_have_text(in_language("zh_CN", "drop"))
    assert (page.locator("html").get_attribute("lang"), trouble) == ("zh-CN", [])


def test_every_rows_detail_is_translated_with_its_own_numbers(vits, datacheck, browser):  # noqa: F811
    vits.write([f"wavs/{number % 8 + 1}.wav|{'a' * (200 + number)}." for number in range(2500)])
    datacheck(*SCAN, "--quick")
    page = watched_page(browser, [], ("file:",), locale="zh-CN")
    page.goto(Path("datacheck-out/report.html").absolute().as_uri())
    (finding,) = (item for item in vits.scan(quick=True).findings if item.rule == "text-too-long")
    details = finding.hits["detail"].gather([0, 1200, -1]).to_list()
    translated = [in_language("zh_CN", detail) for detail in details]
    assert page.evaluate("details => details.map(translateDetail)", details) == translated != details


def test_an_input_method_keeps_its_keys_and_the_shortcuts_work_under_it(vits, datacheck, browser):  # noqa: F811
    datacheck(*SCAN)
    page = watched_page(browser, [], ("file:",))
    page.goto(Path("datacheck-out/report.html").absolute().as_uri())
    choose(page, "2.wav")
    page.locator("#text").fill("")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "にほ", "selectionStart": 2, "selectionEnd": 2})
    page.keyboard.press("Escape")
    expect(page.locator("#text")).to_be_focused()
    keyboard.send("Input.insertText", {"text": "日本"})
    page.keyboard.press("Escape")
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Process", "code": "KeyK"})
    expect(page.locator("#rows td.text").nth(1)).to_have_text("日本")
    expect(page.locator("#rows td.mark").nth(1)).to_have_text("keep, edited")


@pytest.mark.parametrize("code", CODES)
def test_every_page_of_the_app_is_in_the_browsers_language(code, vits, app, monkeypatch):
    vits.set_row(1, "gone.wav|gone.")
    here, request = app.open(vits.root / "train.txt", config=str(vits.root / "config.json")), app.request
    headers = {"Accept-Language": f"ko,{code.replace('_', '-')};q=0.9,en;q=0.8"}
    monkeypatch.setattr(app, "request", lambda path, sent=None: request(path, sent, **headers))
    for step in ("check", "repair", "train", "settings", "explain"):
        text = Page(app, here, step).text("main")
        assert not ENGLISH.findall(re.sub(r'"[^"]*"', "", text)), text
    assert not app.json(f"{here}/explain", {"log": ""})["error"].isascii()
    assert "Explain an error" in request(f"{here}/check", Cookie="datacheck-language=en", **headers).body.decode()
