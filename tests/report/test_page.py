"""The HTML report: as text, and in real Chromium."""

import json
import os
import re
import shlex
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import polars as pl
import pytest
import soundfile
from playwright.sync_api import expect

from tests.browsing import MARKUP, browser, choose, clips, next_sound, plays, seek, watched_page  # noqa: F401
from tests.builders import speech, write
from tests.repair.test_cleaning import hummed
from tts_datacheck.report.home import home_in_any_spelling
from tts_datacheck.report.page import write_report

SCAN = ("scan", "train.txt", "--config", "config.json")
REPORT = Path("datacheck-out/report.html")


def test_the_report_has_its_content_without_javascript(vits, datacheck):
    datacheck(*SCAN, "--boundaries", "32,50,700")
    html = REPORT.read_text(encoding="utf-8")
    for part in (
        "VITS2 will crash",
        "<code>datacheck fix --rebucket</code>",
        "empty bucket</text>",
        "0.6 to 8.1 s",
        "--boundaries",
    ):
        assert part in html
    assert not re.search(r"https?://", html)
    datacheck("fix", "--rebucket")
    assert {"Clip lengths, before", "Clip lengths, after"} <= set(
        re.findall("<h3>(.*?)</h3>", REPORT.read_text(encoding="utf-8"))
    )


def test_a_report_that_is_not_ours_is_not_overwritten(vits, datacheck):
    Path("report.html").write_text("my thesis")
    assert datacheck(*SCAN, "--out", ".").code == 2
    assert Path("report.html").read_text() == "my thesis"


def test_decisions_of_version_1_are_applied_to_a_reordered_list(vits, datacheck):
    rows = [
        {"path": "wavs/2.wav", "text": "this is clip c.", "split": "train", "occurrence": 0, "mark": "drop"},
        {
            "path": "wavs/3.wav",
            "text": "this is clip d.",
            "split": "train",
            "occurrence": 0,
            "mark": "keep",
            "new_text": "now | right.",
        },
        {"path": "wavs/gone.wav", "text": "", "split": "train", "occurrence": 0, "mark": "drop"},
    ]
    Path("decisions.json").write_text(json.dumps({"version": 1, "rows": rows}))
    write("wavs/3.wav", speech() + 0.1)
    vits.write(vits.rows[::-1])
    repair = datacheck("fix", *SCAN[1:], "--decisions", "decisions.json", "--drop", "dc-offset", "--json").json
    assert Path(repair["target"]).read_text().splitlines()[-2:] == ["wavs/3.wav|now right.", vits.rows[0]]
    assert "wavs/gone.wav" in repair["todo"][0]


@pytest.fixture
def opened(browser):  # noqa: F811
    """Opens the report. Any console error, dialog or request beyond this machine fails the test."""
    trouble = []
    page = watched_page(browser, trouble, ["file:", "http://127.0.0.1:"])

    def open_report(address=None):
        page.goto(address or REPORT.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert trouble == []


def test_from_a_finding_to_listening_deciding_and_fix(vits, datacheck, opened):
    write("wavs/3.wav", (speech() * 6).clip(-1, 1) / 5)
    datacheck(*SCAN)
    page = opened()
    page.click('[data-rule="clipping"] [data-finding]')
    expect(clips(page)).to_have_text(["3.wav"])
    expect(page.locator("#spectrogram")).to_be_visible()
    assert plays(page)
    page.keyboard.press("d")
    page.click("#clear")
    clips(page).nth(4).click()
    page.fill("#text", "a better text.")

    page = opened()
    expect(page.locator("#decided")).to_have_text("0 to keep, 1 to drop, 1 corrected.")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("decisions.json")
    assert datacheck("fix", "--decisions", "decisions.json").code == 0
    assert Path("datacheck-out/train.txt").read_text().splitlines()[2:4] == [vits.rows[3], "wavs/5.wav|a better text."]


def test_a_decision_made_in_a_repairs_report_finds_the_converted_row(vits, datacheck, opened):
    write("wavs/1.wav", np.stack([speech()] * 2, axis=1))
    datacheck("fix", *SCAN[1:])
    page = opened()
    clips(page).first.click()
    page.click("#drop")
    with page.expect_download() as download:
        page.click("#save")
    repair = datacheck("fix", "--decisions", download.value.path(), "--json").json
    assert (repair["after"]["training"]["rows"], repair["todo"]) == (7, [])


def test_search_sort_charts_and_keyboard(vits, datacheck, opened):
    write("wavs/6.wav", speech(5))
    datacheck(*SCAN)
    page = opened()
    page.keyboard.press("/")
    page.keyboard.type("CLIP c.")
    expect(clips(page)).to_have_text(["2.wav"])
    page.fill("#search", "")
    page.click('[data-sort="seconds"]')
    page.click('[data-sort="seconds"]')
    expect(clips(page).first).to_have_text("6.wav")
    page.locator('[data-chart="lengths"] [data-picks]').last.click()
    expect(clips(page)).to_have_text(["6.wav"])
    page.focus('[data-chart="buckets"] svg')
    for key in ("ArrowRight", "Enter", "ArrowDown", "k"):
        page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text("7 of 10 rows")
    expect(page.locator("#rows td.mark").nth(1)).to_have_text("keep")


def test_a_clip_that_is_not_embedded_plays_from_disk_and_gets_its_picture_from_a_chosen_folder(vits, datacheck, opened):
    os.rename("wavs/1.wav", "wavs/a #1 100%.wav")
    vits.set_row(1, "wavs/a #1 100%.wav|an odd name.")
    datacheck(*SCAN, "--quick")
    page = opened()
    clips(page).first.click()
    assert plays(page)
    page.set_input_files("#folder", Path("wavs").resolve())
    expect(page.locator("#spectrogram")).to_be_visible()


def test_users_text_stays_text_in_any_script_and_on_a_narrow_screen(vits, datacheck, opened):
    vits.set_row(1, f"{MARKUP}.wav|{MARKUP}")
    vits.set_row(2, "wavs/2.wav|مرحبا بالعالم")
    vits.set_row(3, "wavs/3.wav|" + "今日は" * 40)
    datacheck(*SCAN)
    page = opened()
    page.set_viewport_size({"width": 360, "height": 700})
    clips(page).first.click()
    expect(page.locator("#text")).to_have_value(MARKUP)
    expect(page.locator("#rows td.text").nth(1)).to_have_css("direction", "rtl")
    assert (page.locator("img").count(), page.evaluate("document.documentElement.scrollWidth")) == (0, 360)
    light = page.evaluate("getComputedStyle(document.body).color")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("color", light)


def test_no_audio_holds_no_sound_and_no_home_folder(vits, datacheck, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    vits.set_row(1, f"{tmp_path}/gone.wav|missing.")
    datacheck(*SCAN, "--no-audio")
    page = opened()
    clips(page).nth(1).click()
    expect(page.locator("#player")).to_be_hidden()
    assert str(tmp_path) not in page.content()
    assert json.loads(page.locator("#page").text_content())["clips"] == {}


def test_more_rows_than_the_table_holds_keep_their_findings_and_a_small_page(vits, datacheck, opened):
    vits.write([f"wavs/{index % 8 + 1}.wav|row" for index in range(120_500)] + ["wavs/last.wav|missing."])
    datacheck(*SCAN, "--quick", "--ignore", "duplicate-audio")
    page = opened()
    expect(page.locator("#review")).to_contain_text("503 are left out")
    page.focus("#scroller")
    page.keyboard.press("End")
    expect(page.locator("#chosen-path")).to_have_text("wavs/last.wav")
    expect(clips(page).last).to_be_in_viewport()
    assert clips(page).count() < 50


@pytest.mark.parametrize("applies", [[], ["--apply"]], ids=["in --out", "in place"])
def test_rounds_of_review_add_up(applies, vits, datacheck, opened):
    write("wavs/1.wav", np.concatenate([np.zeros(22050), speech()]))
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    datacheck("fix", *SCAN[1:], "--drop", "clipping", "--trim-silence", "--no-audio", *applies)
    for number, text in enumerate(["a first try.", "a second try.", "a first try.", "the last try."]):
        page = opened()
        page.locator("#rows td.path", has_text=re.compile(r"^1\.wav")).click()
        expect(page.locator("#audio-note")).to_have_text("This report was made without audio.")
        page.fill("#text", text)
        if number < 2:
            page.locator("#rows td.path", has_text=f"{4 + number}.wav").click()
            page.click("#drop")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as("decisions.json")
        if number == 1:
            page.evaluate("localStorage.clear()")  # the next round is in another browser
        repair = datacheck(*shlex.split(page.inner_text(".save code"))[1:], "--json").json
        rows = [line.split("|") for line in Path(repair["target"]).read_text().splitlines()]
        assert (rows[0][1], repair["todo"], repair["applied"]) == (text, [], bool(applies))
        assert soundfile.info(rows[0][0]).duration < 1.5
    assert [Path(path).stem for path, _ in rows] == ["1", "2", "6", "7", "8"]


def test_corrections_of_corrections_apply_from_a_file_without_rounds(vits):
    texts = ["this is clip b.", "one.", "two.", "three."]
    rows = [{"path": "wavs/1.wav", "text": old, "new_text": new} for old, new in pairwise(texts)]
    Path("decisions.json").write_text(json.dumps({"version": 1, "rows": rows}))
    repair = vits.fix(decisions="decisions.json")
    assert (repair.target.read_text().splitlines()[0], repair.todo) == ("wavs/1.wav|three.", ())


def download(page):
    with page.expect_download() as saved:
        page.click("#save")
    saved.value.save_as("decisions.json")
    return "decisions.json"


def test_a_long_flagged_clip_is_embedded_whole_and_plays_from_its_finding(vits, datacheck, opened):
    write("wavs/3.wav", (speech(20) * 6).clip(-1, 1) / 5)
    datacheck(*SCAN)
    os.rename("wavs", "gone")
    page = opened()
    page.click('[data-rule="clipping"] [data-play]')
    while not page.evaluate("example.currentTime"):
        page.wait_for_timeout(50)
    assert page.evaluate("example.duration") == pytest.approx(20, abs=0.2)


def test_rows_that_were_set_aside_are_heard_corrected_and_brought_back(vits, datacheck, opened):
    vits.set_row(2, "wavs/2.wav|")
    Path("decisions.json").write_text('{"version": 1, "rows": [{"path": "wavs/3.wav", "mark": "drop"}]}')
    datacheck("fix", *SCAN[1:], "--decisions", "decisions.json")
    page = opened()
    page.select_option("#show", "aside")
    expect(clips(page)).to_have_text(["2.wav", "3.wav"])
    choose(page, "2.wav")
    assert plays(page)
    page.fill("#text", "now it has words.")
    choose(page, "3.wav")
    page.keyboard.press("k")
    repair = datacheck("fix", "--decisions", download(opened()), "--json").json
    assert Path(repair["target"]).read_text().splitlines()[1:3] == ["wavs/2.wav|now it has words.", vits.rows[2]]


def test_decisions_are_searched_listed_and_cleared_and_keys_work_after_a_click(vits, datacheck, opened):
    datacheck(*SCAN)
    page = opened()
    choose(page, "1.wav")
    page.click("#keep")
    assert plays(page)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#chosen-path")).to_have_text("wavs/2.wav")
    page.fill("#text", "a zebra.")
    page.fill("#search", "ZEBRA")
    expect(clips(page)).to_have_text(["2.wav"])
    page.click("#list-decisions")
    expect(page.locator("#decision-list li")).to_contain_text(["2.wavediteda zebra.", "1.wavkeep"])
    page.click("#clear-decisions")
    expect(opened().locator("#decided")).to_have_text("0 to keep, 0 to drop, 0 corrected.")


def test_a_clip_is_split_in_the_report(vits, datacheck, opened):
    write("wavs/1.wav", speech(2))
    datacheck(*SCAN)
    page = opened()
    choose(page, "1.wav")
    seek(page, 1)
    page.keyboard.press("s")
    expect(page.locator("#text")).to_have_value("this is clip b.")
    assert json.loads(Path(download(page)).read_bytes())["rows"][0]["splits"] == [{"at": 1, "text": None}]
    page.click("#pieces .words >> text=is >> nth=1")
    page.click("#pieces .piece button")
    expect(page.locator("#decided")).to_have_text("0 to keep, 0 to drop, 0 corrected.")
    page.keyboard.press("s")
    page.click("#pieces .words >> text=clip")
    expect(page.locator("#pieces textarea")).to_have_value("clip b.")
    repair = datacheck("fix", "--decisions", download(page), "--json").json
    assert [line.split("|")[1] for line in Path(repair["target"]).read_text().splitlines()[:2]] == [
        "this is",
        "clip b.",
    ]


def test_what_was_heard_is_shown_and_accepted_with_one_key(vits, opened):
    scan, first = vits.scan(), pl.col("row") == 0
    heard = {"heard": "this is clip bee.", "heard_marked": "this is clip ⟦bee.⟧"}
    rows = scan.rows.with_columns(
        spoken_text="text", **{name: pl.when(first).then(pl.lit(text)) for name, text in heard.items()}
    )
    write_report(replace(scan, rows=rows), REPORT.parent, None)
    page = opened()
    choose(page, "1.wav")
    expect(page.locator("#heard mark")).to_have_text("bee.")
    page.keyboard.press("a")
    expect(page.locator("#rows td.text").first).to_have_text("this is clip bee.")


def test_a_wrong_folder_a_server_and_a_share_are_each_told_apart(vits, datacheck, opened):
    write("other/x.wav", speech())
    datacheck(*SCAN, "--quick")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=REPORT.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = opened(f"http://127.0.0.1:{server.server_port}/report.html")
        clips(page).first.click()
        expect(page.locator("#audio-note")).to_contain_text("a page that comes from a server")
        server.shutdown()
    page.set_input_files("#folder", Path("other").resolve())
    expect(page.locator("#audio-note")).to_contain_text("The folder other does not hold wavs/1.wav")
    url_of = "([path, onWindows]) => Object.assign(page, { onWindows }) && new DiskClips().urlOf(path)"
    assert page.evaluate(url_of, ["//nas/voices/a b.wav", True]) == "file://nas/voices/a%20b.wav"
    assert page.evaluate(url_of, ["//nas/voices/a.wav", False]) == "file:///nas/voices/a.wav"


def test_a_repairs_report_has_the_ranking_and_the_sound_before_cleaning(vits, datacheck, opened):
    write("wavs/3.wav", hummed(speech(3, 3) / 2))
    datacheck("fix", *SCAN[1:], "--clean", "--best", "5")
    os.remove("wavs/3.wav")
    page = opened()
    expect(page.locator("#ranking tbody tr")).to_have_count(8)
    choose(page, "3.wav")
    expect(page.locator("#compared")).to_have_text("After cleaning")
    next_sound(page, "b")
    expect(page.locator("#compared")).to_have_text("Before cleaning")
    assert plays(page)


def test_no_badge_is_cut_off_and_no_setting_breaks_inside_a_word(vits, datacheck, opened):
    write("wavs/3.wav", np.stack([(speech() * 6).clip(-1, 1) / 5] * 2, axis=1), 16000)
    datacheck(*SCAN)
    page = opened()
    page.set_viewport_size({"width": 1280, "height": 800})
    whole = (
        "(all) => all.map((badge) => badge.scrollWidth <= badge.clientWidth && badge.getBoundingClientRect().right <= "
    )
    assert page.eval_on_selector_all("#rows .badge", whole + "badge.closest('td').getBoundingClientRect().right)")[
        :2
    ] == [True, True]
    page.set_viewport_size({"width": 390, "height": 800})
    assert set(page.eval_on_selector_all(".settings code", "(all) => all.map((name) => name.offsetHeight < 25)")) == {
        True
    }


@pytest.mark.parametrize("spelt", [r"C:\Users\Ann", "C:/Users/Ann", r"c:\users/ANN", r"C:\\Users\\Ann"])
def test_the_home_folder_is_found_in_every_spelling(spelt):
    assert home_in_any_spelling(PureWindowsPath(r"C:\Users\Ann")).sub("~", f"at {spelt}/a.wav") == "at ~/a.wav"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("x|/home/alice.wo", "x|~"),
        ('"/home/alice.wo...me/alice.wonder/a.wav"', '"~~/a.wav"'),
        ("...ice.wonder/a.wav", "~/a.wav"),
        ("/home/alice/a.wav", "/home/alice/a.wav"),
    ],
)
def test_the_home_folder_is_found_where_a_text_was_cut(text, shown):
    assert home_in_any_spelling(PurePosixPath("/home/alice.wonder")).sub("~", text) == shown


@pytest.mark.parametrize("text", ["wavs/R&B/1.wav", "pan it L/R", r"he said \"wait...t\"", "kanga/roo"])
def test_a_text_that_only_has_some_of_its_letters_stays(text):
    assert home_in_any_spelling(PurePosixPath("/root")).sub("~", text) == text


def test_the_home_folder_is_found_among_the_escapes_of_json():
    home = PurePosixPath("/home/𠮷田")
    assert home_in_any_spelling(home).sub("~", json.dumps(f"{home}/a.wav")) == '"~/a.wav"'


def test_the_home_folder_is_hidden_from_a_folder_above_it(datacheck, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "zelda")
    write("zelda/set/1.wav", speech())
    Path("a.txt").write_text("./zelda/set/1.wav|one.\nzelda\\set\\2.wav|two.\n")
    for target, out in (("zelda/set", "zelda"), ("a.txt", "other")):
        datacheck("scan", target, "--no-audio", "--out", out)
        assert "zelda" not in Path(out, "report.html").read_text("utf-8")


def test_accepting_all_that_was_heard_spares_corrections(vits, opened):
    scan = vits.scan()
    rows = scan.rows.with_columns(spoken_text="text", heard=pl.lit("heard."), heard_marked=pl.lit("⟦heard.⟧"))
    write_report(replace(scan, rows=rows), REPORT.parent, None)
    page = opened()
    choose(page, "1.wav")
    page.fill("#text", "my own.")
    page.select_option("#show", "train")
    page.click("#accept-all")
    expect(page.locator("#rows td.text")).to_have_text(["my own.", *["heard."] * 7])


def test_after_a_split_tab_leads_to_the_next_pieces_text(vits, datacheck, opened):
    datacheck(*SCAN)
    page = opened()
    choose(page, "3.wav")
    seek(page, 0.5)
    for key in ("s", "Enter", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("is clip d.")
    (row,) = json.loads(Path(download(page)).read_bytes())["rows"]
    assert (row["new_text"], row["splits"]) == ("this", [{"at": 0.5, "text": "is clip d."}])
    assert not {"mark", "start", "end"} & row.keys()


def test_a_trim_reminds_of_its_text_and_nothing_joins_a_dropped_clip(vits, datacheck, opened):
    datacheck(*SCAN)
    page = opened()
    choose(page, "1.wav")
    page.keyboard.press("d")
    choose(page, "2.wav")
    page.keyboard.press("j")
    expect(page.locator("#audio-note")).to_contain_text("You dropped the clip before")
    seek(page, 0.5)
    page.keyboard.press("o")
    expect(page.locator("#rows td.mark:not(:empty)")).to_have_text(["drop", "trim"])
    expect(page.locator(".reminder")).to_be_visible()
    page.fill("#text", "this.")
    expect(page.locator(".reminder")).to_have_count(0)


def test_clips_sort_in_counting_order_and_no_rows_are_an_empty_bar(vits, datacheck, opened):
    datacheck(*SCAN, "--boundaries", "32,50,700")
    page = opened()
    page.click('[data-sort="path"]')
    expect(clips(page)).to_have_text([f"{number}.wav" for number in range(1, 11)])
    track = page.locator(".track").last
    assert track.locator("div").bounding_box()["width"] == 0
    expect(track).to_have_css("background-color", "rgb(223, 227, 234)")
