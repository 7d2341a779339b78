"""The manual holds together, and stays short."""

import re

import pytest

from tests.builders import TESTS

README, DOCS = TESTS.parent / "README.md", TESTS.parent / "docs"
PAGES = sorted([README, *DOCS.glob("*.md")])
NOTES = [TESTS / "cases/README.md", TESTS / "benchmarks/README.md"]
TRANSLATIONS = [DOCS / "README.zh_CN.md", DOCS / "README.ja.md"]
MOST_WORDS = 14_000


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [(page.parent / name if name else page, anchor) for name, anchor in found]


@pytest.mark.parametrize("page", PAGES + NOTES, ids=lambda page: page.relative_to(TESTS.parent).as_posix())
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}


def test_the_manual_is_short():
    """Words are counted as by `wc -w`. The generated rules and the translations do not count."""
    counted = [page for page in PAGES if page not in [DOCS / "rules.md", *TRANSLATIONS]]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in counted) <= MOST_WORDS
