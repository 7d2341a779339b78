"""The HTML report: as text, and in real Chromium."""

import json
import os
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from tests.builders import speech, write

SCAN = ("scan", "train.txt", "--config", "config.json")
REPORT = Path("datacheck-out/report.html")
MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"


def test_the_report_has_its_content_without_javascript(vits, datacheck):
    datacheck(*SCAN, "--boundaries", "32,50,700")
    html = REPORT.read_text(encoding="utf-8")
    for part in (
        "VITS2 will crash",
        "<code>datacheck fix --rebucket</code>",
        "empty bucket</text>",
        "51 to 700",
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


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        assert not os.environ.get("DATACHECK_NEEDS_BROWSER"), "Chromium is not on PATH"
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            args=["--disable-background-networking", "--disable-component-update", "--disable-sync"],
        )


@pytest.fixture
def opened(browser):
    """Opens the report. Any console error, dialog or request beyond the disk fails the test."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or trouble.append(request.url)
    )

    def open_report():
        page.goto(REPORT.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert trouble == []


def clips(page):
    return page.locator("#rows td.path")


def plays(page):
    page.keyboard.press(" ")
    while not page.locator("#player").evaluate("player => player.currentTime > 0 || Boolean(player.error)"):
        page.wait_for_timeout(50)
    return page.locator("#player").evaluate("player => !player.error")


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
