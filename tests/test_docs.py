"""The manual holds together."""

import json
import re
import subprocess
import sys

import pytest

from tests.builders import TESTS

PAGES = sorted([TESTS.parent / "README.md", *(TESTS.parent / "docs").glob("*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_rule_in_the_source_has_its_page_whatever_was_imported():
    """In a process of its own, since this one has imported everything."""
    names = set()
    for path in (TESTS.parent / "tts_datacheck").rglob("*.py"):
        for given, function in re.findall(
            r"(?ms)^@rule\((.*?)\)(?:  #[^\n]*)?\ndef (\w+)", path.read_text(encoding="utf-8")
        ):
            shared = re.search(r'\bname="(.+?)"', given)
            names.add(shared[1] if shared else function.replace("_", "-"))
    command = [sys.executable, "-c", "from tts_datacheck.cli import run; run()", "rules", "--json"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True, cwd=TESTS.parent).stdout)["rules"]
    in_manual = re.findall(r"(?m)^\| `([\w-]+)`", (TESTS.parent / "docs/rules.md").read_text(encoding="utf-8"))
    assert {rule["name"] for rule in listed} == set(in_manual) == names
