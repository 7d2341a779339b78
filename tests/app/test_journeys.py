"""Whole journeys through the app, in Chromium against the real server."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.browsing import MARKUP, browser, choose, clips, next_sound, plays, seek, watched_page  # noqa: F401
from tests.builders import TESTS, build_case, speech, tree, write
from tests.repair.test_cleaning import hummed
from tests.serving import App

PROJECT = Path("datacheck-out/train-txt/project.json")


@pytest.fixture
def new_tab(browser):  # noqa: F811
    pages, trouble = [], []

    def opened(address):
        pages.append(watched_page(browser, trouble, ["http://127.0.0.1:", "file:"]))
        pages[-1].goto(address)
        return pages[-1]

    yield opened
    for page in pages:
        page.close()
    assert trouble == []


def use_folder(page, folder="."):
    page.fill("#place", f'"{Path(folder).resolve()}"')
    press(page, "Use this folder")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).first.click()


def checked(page):
    press(use_folder(page), "Check")
    page.wait_for_selector("#verdict")
    return page


def step(page, name):
    page.locator("nav a", has_text=name).click()
    page.wait_for_selector(
        {"Review": "body[data-ready]", "Train": ".train-page h1"}.get(name, f".{name.lower()}-page #verdict")
    )


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def listed(path="train.txt"):
    return [line.split("|") for line in Path(path).read_text(encoding="utf-8").splitlines()]


def test_rounds_of_review_and_repair_add_up_and_are_undone_in_turn(vits, app, new_tab):
    write("wavs/1.wav", np.stack([speech()] * 2, axis=1))
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    write("wavs/4.wav", speech(3, 4))
    originals = tree()
    page = use_folder(new_tab(app.address))
    expect(page.locator(".candidate")).to_have_text([re.compile("List for VITS2 · 8 lines · with config.json")])
    press(page, "Check")
    expect(page.locator("#verdict")).to_contain_text("VITS2 will crash: ")
    expect(page.locator("#next")).to_have_text("See the repair")

    page.click('[data-rule="clipping"] [data-finding]')
    expect(clips(page)).to_have_text(["3.wav"])
    assert plays(page)
    press(page, "Drop these")
    page.click("#clear")
    choose(page, "4.wav")
    for seconds, key in ((0.5, "i"), (2, "s")):
        seek(page, seconds)
        page.keyboard.press(key)
    page.click("#pieces .words >> text=clip")
    choose(page, "6.wav")
    page.keyboard.press("j")
    saved(page)
    step(page, "Repair")
    expect(page.locator("#repair")).to_contain_text("Trimmed, split or joined 3 clips")
    assert tree() == originals
    press(page, "Repair my files")
    expect(page.locator(".eyebrow")).to_have_text("The repair is in place.")
    first = listed()
    assert [text for _, text in first[2:5]] == ["this is", "clip e.", "this is clip f. this is clip g."]
    assert [round(soundfile.info(path).duration, 2) for path, _ in first[2:5]] == [1.5, 1.0, 2.55]

    step(page, "Review")
    expect(page.locator("#decided")).to_have_text("0 to keep, 0 to drop, 0 corrected.")
    choose(page, "4_500-2000.wav")
    seek(page, 1.25)
    page.keyboard.press("o")
    page.fill("#text", "this.")
    saved(page)
    step(page, "Train")
    expect(page.locator(".notice")).to_contain_text("latest decisions or changes are not in this set yet")
    step(page, "Repair")
    press(page, "Repair my files")
    press(page, "How to train")
    expect(page.locator(".steps")).to_contain_text("python train.py -c config.json -m my_voice")
    assert (listed()[2][1], soundfile.info(listed()[2][0]).duration) == ("this.", pytest.approx(1.25, abs=0.001))

    step(page, "Check")
    press(page, "Undo the last repair")
    page.wait_for_selector("text=Undo the repair")
    assert listed() == first
    press(page, "Undo the repair")
    expect(page.locator("#verdict")).to_contain_text("VITS2 will crash: ")
    assert tree() == originals
    step(page, "Review")
    expect(page.locator("#rows td.mark:not(:empty)")).to_have_text(["drop", "trim, split", "join"])


def test_two_tabs_a_closed_tab_and_a_killed_server_lose_no_decision(vits, new_tab, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    app = App(home)
    try:
        one = checked(new_tab(app.address))
        step(one, "Review")
        two = new_tab(one.url)
        for page in (one, two):
            choose(page, "2.wav")
        one.keyboard.press("k")
        two.fill("#text", "from the other tab.")
        for page in (one, two):
            expect(page.locator("#decided")).to_have_text("1 to keep, 0 to drop, 1 corrected.")
        choose(two, "5.wav")
        two.keyboard.press("d")
        two.close()
        expect(one.locator("#decided")).to_have_text("1 to keep, 1 to drop, 1 corrected.")
    finally:
        app.kill()
    one.keyboard.press("d")
    expect(one.locator("#alert")).to_contain_text("Not saved: 1 decision. datacheck is not running.")

    app = App(home)
    try:
        page = new_tab(app.address)
        page.click(".recent button")
        page.wait_for_selector("#verdict")
        step(page, "Review")
        press(page, "All decisions")
        expect(page.locator("#decision-list li")).to_contain_text(["5.wavdrop", "2.wavkeepeditedfrom the other tab."])
        press(page, "Take back")
        saved(page)
        assert [row["path"] for row in json.loads(PROJECT.read_bytes())["decisions"]] == ["wavs/2.wav"]
        page.keyboard.press("Escape")
        press(page, "Quit")
        expect(page.locator("h1")).to_contain_text("has stopped")
        assert app.process.wait() == 0
    finally:
        app.kill()


def test_from_a_folder_of_clips_to_what_to_press_in_the_web_ui(app, new_tab):
    for name in "abc":
        write(f"singer/{name}.flac", speech(2, ord(name)), 44100, format="FLAC")
    page = use_folder(new_tab(app.address))
    page.select_option('[name="trainer"]', "rvc")
    press(page, "Check")
    page.wait_for_selector("#verdict")
    step(page, "Review")
    page.keyboard.press("d")
    saved(page)
    step(page, "Repair")
    press(page, "Hear and correct the 1 row set aside")
    expect(page.locator("#chosen-findings")).to_contain_text("You marked it to drop")
    step(page, "Repair")
    assert page.locator("text=Repair my files").count() == 0
    press(page, "Write the repaired set")
    press(page, "How to train")
    expect(page.locator(".steps")).to_contain_text('click "Process data"')
    assert sorted(path.name for path in Path(page.inner_text(".steps code")).iterdir()) == ["b.wav", "c.wav"]


def test_recordings_are_prepared_and_reviewed(app, new_tab):
    write("talk/take.wav", np.concatenate([np.r_[speech(4, seed), np.zeros(22050)] for seed in range(10)]))
    page = use_folder(new_tab(app.address))
    press(page, "Cut into clips")
    expect(page.locator("#alert")).to_contain_text("Choose the trainer first")
    page.select_option('[name="trainer"]', "rvc")
    press(page, "Cut into clips")
    page.wait_for_selector("#verdict")
    step(page, "Review")
    count = clips(page).count()
    page.keyboard.press("d")
    saved(page)
    step(page, "Repair")
    press(page, "Write the repaired set")
    press(page, "How to train")
    assert len(list(Path(page.inner_text(".steps code")).iterdir())) == count - 1 > 2
    step(page, "Review")
    assert plays(page)  # the clip that was dropped


def test_a_set_is_converted_with_its_decisions(vits, app, new_tab):
    page = checked(new_tab(app.address))
    step(page, "Review")
    page.keyboard.press("d")
    page.keyboard.press("ArrowDown")
    page.fill("#text", "a better text.")
    saved(page)
    step(page, "Repair")
    page.select_option("#to", "piper")
    press(page, "Update the plan")
    expect(page.locator("#verdict")).to_contain_text("Piper")
    press(page, "Write the repaired set")
    press(page, "How to train")
    rows = listed(page.inner_text(".steps code"))
    assert (rows[0][-1], len(rows)) == ("a better text.", 7)


def test_a_clip_is_heard_before_and_after_cleaning_and_a_slider_keeps_the_best(vits, app, new_tab):
    write("wavs/3.wav", hummed(speech(1.5, 3)))
    page = checked(new_tab(app.address))
    step(page, "Review")
    choose(page, "2.wav")
    expect(page.locator("#compare-tools")).to_be_hidden()
    choose(page, "3.wav")
    expect(page.locator("#compared")).to_have_text("Before cleaning")
    seek(page, 1)
    with page.expect_response(re.compile("cleaned=1")):
        next_sound(page, "b")
    expect(page.locator("#compared")).to_have_text("After cleaning")
    assert page.locator("#player").evaluate("player => player.currentTime") == 1

    step(page, "Repair")
    expect(page.locator("#repair")).to_contain_text("Took the hum out of 1 clip")
    listed = re.search(r"([\d.]+ s) are good", page.locator("#plan .hero").inner_text())[1]
    expect(page.locator("#minutes-left")).to_contain_text(f"All {listed} stay")
    page.locator("#best").fill("0.13")
    expect(page.locator("#minutes-left")).to_contain_text(f"About 7.8 s of {listed}")
    press(page, "Update the plan")
    expect(page.locator("#ranking summary")).to_contain_text("of 8 clips stay")
    expect(page.locator("#best")).to_have_value("0.13")


def test_failures_are_sentences_that_point_to_controls(vits, app, new_tab):
    page = use_folder(new_tab(app.address), "nowhere")
    expect(page.locator(".notice")).to_contain_text("There is nothing at")
    Path("empty").mkdir()
    expect(use_folder(page, "empty").locator("h1")).to_have_text("Nothing to check was found here")
    press(page, "Choose another folder")
    press(checked(page), "Settings")
    page.fill("#batch_size", "many")
    press(page, "Save and check")
    expect(page.locator("#alert")).to_have_text("“Batch size” takes a whole number, and not many.")
    Path("other.json").write_text('{"a": 1}')
    page.fill("#batch_size", "")
    page.fill("#config", "other.json")
    press(page, "Save and check")
    expect(page.locator(".notice")).to_contain_text("name its nearest relative with “Trainer”")
    assert page.locator("#verdict").count() == 0
    page.click(".notice a")
    expect(page.locator("#trainer")).to_be_focused()


def test_a_pasted_log_is_held_against_the_open_set(app, new_tab):
    build_case("vits2/seed-empty-first-bucket")
    page = checked(new_tab(app.address))
    press(page, "Explain an error")
    page.fill("#log", f"ValueError: {MARKUP}")
    press(page, "Find the cause")
    expect(page.locator("#answer pre")).to_have_text(f"ValueError: {MARKUP}")
    page.fill("#log", (TESTS / "logs/vits2-empty-bucket.log").read_text(encoding="utf-8"))
    press(page, "Find the cause")
    expect(page.locator('[data-cause="empty-first-bucket"]')).to_contain_text("confirmed in your set")


def test_users_text_stays_text_on_every_page_of_a_narrow_screen(vits, app, new_tab):
    vits.set_row(1, f"{MARKUP}.wav|{MARKUP}")
    vits.set_row(2, f"wavs/2.wav|{MARKUP}")
    page = new_tab(app.address)
    page.set_viewport_size({"width": 360, "height": 700})
    checked(page)
    for name in ("Review", "Repair", "Train", "Check"):
        step(page, name)
        page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
        assert (page.locator("main img").count(), page.evaluate("document.documentElement.scrollWidth")) == (0, 360)
    expect(page.locator('[data-rule="missing-audio"]')).to_contain_text(MARKUP)


def test_long_work_survives_a_reload_and_can_be_stopped(vits, app, new_tab):
    write("long.wav", speech(300))
    for number in range(200):
        Path(f"wavs/long{number}.wav").hardlink_to("long.wav")
    Path("long.wav").unlink()
    vits.write([f"wavs/long{number}.wav|text." for number in range(200)])
    page = use_folder(new_tab(app.address))
    press(page, "Check")
    expect(page.locator("#stage")).to_contain_text("of 202 files")
    page.reload()
    press(page, "Stop")
    expect(page.locator(".notice")).to_contain_text("Stopped.")
    expect(page.locator("h1")).to_have_text("This set is not checked yet")


def test_a_hundred_thousand_rows_are_reviewed_in_a_small_page(vits, app, new_tab):
    shutil.copy("wavs/1.wav", "wavs/last.wav")
    vits.write([f"wavs/{index % 8 + 1}.wav|row {index}" for index in range(100_000)] + ["wavs/last.wav|the end."])
    page = checked(new_tab(app.address))
    step(page, "Review")
    page.fill("#search", "row 9")
    press(page, "Drop these")
    expect(page.locator("#decided")).to_contain_text("40,951 to drop")
    page.fill("#search", "the end")
    choose(page, "last.wav")
    page.keyboard.press("k")
    saved(page)
    assert len(json.loads(PROJECT.read_bytes())["decisions"]) == 40_952
    page.keyboard.press("z")
    page.keyboard.press("z")
    saved(page)
    assert (json.loads(PROJECT.read_bytes())["decisions"], clips(page).count() < 50) == ([], True)


def test_a_saved_report_plays_shows_the_decisions_and_its_command_works_anywhere(
    vits, app, new_tab, datacheck, monkeypatch, tmp_path_factory
):
    write("wavs/8.wav", speech(250))  # too long to be packed into it
    datacheck("scan", "train.txt", "--config", "config.json")
    other_report = Path("datacheck-out/report.html").read_bytes()
    page = checked(new_tab(app.address))
    step(page, "Review")
    page.keyboard.press("d")
    saved(page)
    step(page, "Check")
    with page.expect_download() as download:
        press(page, "Save a report")
    assert download.value.suggested_filename == f"datacheck-{Path.cwd().name}-train.txt.html"
    assert Path("datacheck-out/report.html").read_bytes() == other_report
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    download.value.save_as("saved.html")

    page = new_tab(Path("saved.html").resolve().as_uri())
    expect(page.locator("#decided")).to_have_text("0 to keep, 1 to drop, 0 corrected.")
    for name in ("8.wav", "2.wav"):
        choose(page, name)
        assert plays(page)
    for text in ("a first try.", "a second try."):
        page.fill("#text", text)
        with page.expect_download() as download:
            page.click("#save")
        command = shlex.split(page.inner_text(".save code"))
        decisions = Path(command[command.index("--decisions") + 1])
        assert (decisions.parts[-2:], decisions.exists()) == (("Downloads", download.value.suggested_filename), False)
        download.value.save_as(decisions)
        repair = datacheck(*command[1:], "--json").json
        assert listed(repair["target"])[0] == ["wavs/2.wav", text]


def test_review_opens_on_the_rows_that_were_clicked_and_a_reload_keeps_the_search(vits, app, new_tab):
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    write("wavs/5.wav", speech(seed=5) + 0.1)
    page = checked(new_tab(app.address))
    press(page, "Review the flagged clips")
    expect(clips(page)).to_have_text(["3.wav", "5.wav"])
    page.fill("#search", "clip f")
    shown = clips(page).all_inner_texts()
    page.reload()
    expect(page.locator("#search")).to_have_value("clip f")
    expect(clips(page)).to_have_text(shown)
    write("wavs/7.wav", speech(20))
    step(page, "Check")
    press(page, "1 left out")
    expect(clips(page)).to_have_text(["7.wav"])


def test_the_transcript_is_in_view_in_a_low_window(vits, app, new_tab):
    write("wavs/1.wav", np.stack([(speech() * 6).clip(-1, 1) / 5] * 2, axis=1), 16000)
    page = new_tab(app.address)
    page.set_viewport_size({"width": 1280, "height": 640})
    step(checked(page), "Review")
    choose(page, "1.wav")
    text, marks = (page.locator(name).bounding_box() for name in ("#text", ".marks"))
    assert text["y"] + text["height"] <= marks["y"] < 640 - marks["height"]
