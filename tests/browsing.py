"""Real Chromium, for the tests of the report and of the app."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"
PATIENCE_MS = 120_000  # for a busy machine


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        assert not os.environ.get("DATACHECK_NEEDS_BROWSER"), "Chromium is not on PATH"
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            args=["--disable-background-networking", "--disable-component-update", "--disable-sync"],
        )


def watched_page(browser, trouble, allowed, locale="en-US"):
    """A script's error, an alert, or a request to an address that is not `allowed` goes into `trouble`."""
    page = browser.new_page(locale=locale)
    page.set_default_timeout(PATIENCE_MS)
    # Where a test makes a request fail, it checks the sentence that the page shows.
    page.on(
        "console",
        lambda said: said.type == "error" and "to load resource" not in said.text and trouble.append(said.text),
    )
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: trouble.append(dialog) if dialog.type == "alert" else dialog.accept())
    page.on(
        "request", lambda request: request.url.startswith((*allowed, "blob:", "data:")) or trouble.append(request.url)
    )
    return page


def clips(page):
    return page.locator("#rows td.path")


def choose(page, name):
    """Clicks a row, and waits for its sound."""
    page.locator("#rows").get_by_role("cell", name=name, exact=True).click()
    while not page.locator("#player").evaluate("player => player.readyState > 0"):
        page.wait_for_timeout(50)


def plays(page):
    page.keyboard.press(" ")
    while not page.locator("#player").evaluate("player => player.currentTime > 0 || Boolean(player.error)"):
        page.wait_for_timeout(50)
    return page.locator("#player").evaluate("player => !player.error")


def next_sound(page, key):
    """Presses a key, and waits for the player to have another sound."""
    earlier = page.locator("#player").evaluate("player => player.src")
    page.keyboard.press(key)
    while not page.locator("#player").evaluate("(player, old) => player.src !== old && player.readyState > 0", earlier):
        page.wait_for_timeout(50)


def seek(page, seconds):
    page.locator("#player").evaluate("(player, seconds) => { player.currentTime = seconds; }", seconds)
