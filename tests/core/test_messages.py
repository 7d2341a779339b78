"""Messages keep their templates and values, so that they can be translated."""

import ast
import copy
import gettext
import pickle
import re
import string
from functools import cache

import pytest
import yaml

from tests.builders import CASES, build_case, keywords
from tests.catalogues.details import left_in_english
from tests.catalogues.extraction import PROSE, called, is_text, modules
from tts_datacheck.api.run import run_fix, run_scan
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, Plural, sentences, translate, values_in
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.report import enough, repairs, summary
from tts_datacheck.rules import RULES


class Catalogue(gettext.NullTranslations):
    def gettext(self, message):
        known = {"{name} has {rows}.": "{rows} hat {name}.", "Done.": "Fertig.", ", ": "、"}
        return known.get(message, message)

    def ngettext(self, one, many, number):
        return {"{count:,} row": "{count} Zeilen"}[one]


SAID = sentences(Message("{name} has {rows}.", name=words.some(["Done.", "{b}"]), rows=words.count(2, "row")), "Done.")


def test_a_message_is_its_english_text():
    assert SAID == "Done., {b} has 2 rows. Done."
    assert Plural("One is {what}", "{count} are {what}", 1, what="lost") == "One is lost"


@pytest.mark.parametrize("carried", [SAID, copy.deepcopy(SAID), pickle.loads(pickle.dumps(SAID))])
def test_our_words_are_translated_and_the_users_are_not(carried):
    assert translate(carried, Catalogue()) == "2 Zeilen hat Done.、{b}. Fertig."


def test_a_message_gives_its_values_whatever_its_wording():
    assert list(values_in(SAID)) == ["Done.", "{b}", 2]


def test_an_error_keeps_the_message():
    assert translate(DatacheckError(SAID).message, Catalogue()) == "2 Zeilen hat Done.、{b}. Fertig."


# By file, a part of the text in it that is put together for a program, or in Python's own words.
NOT_SENTENCES = {
    "__init__.py": "has no attribute",
    "api/__init__.py": "unexpected keyword",
    "app/shortcut.py": "",
    "diagnose/source_faults.py": "is_nccl_available",
    "report/page.py": "use strict",
    "trainers/bert_vits2/bert_lists.py": "local variable",
    "trial/tracing.py": "item {index}",
}


@cache
def nodes():
    return [(name, node) for name, tree in modules().items() for node in ast.walk(tree)]


def is_prose(node):
    if isinstance(node, ast.IfExp):
        return is_prose(node.body) or is_prose(node.orelse)
    return called(node) in ("Message", "Plural", "sentences") or (is_text(node) and PROSE.search(node.value))


def pieces(node):
    """What the node joins into one text, if it does."""
    if isinstance(node, ast.JoinedStr):
        return [getattr(part, "value", part) if isinstance(part, ast.FormattedValue) else part for part in node.values]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult | ast.Mod):
        return [node.left, node.right]
    if isinstance(node, ast.AugAssign):
        return [node.value]
    return [node.func.value] if called(node) in ("format", "join") and isinstance(node.func, ast.Attribute) else []


def test_no_sentence_is_joined_from_pieces():
    joined = [(name, node.lineno, ast.unparse(node)) for name, node in nodes() if any(map(is_prose, pieces(node)))]
    assert not [
        (name, line, code)
        for name, line, code in joined
        if name not in NOT_SENTENCES or NOT_SENTENCES[name] not in code
    ]


def test_each_message_names_its_values():
    given_anyway = {"Message": set(), "Plural": {"count"}, "with_details": {"details"}}
    given_anyway |= dict.fromkeys(("DatacheckError", "ModelUnavailableError"), frozenset())
    for name, node in nodes():
        if called(node) in given_anyway and is_text(node.args[0]):
            templates = [argument.value for argument in node.args if is_text(argument)]
            named = {field for text in templates for _, field, _, _ in string.Formatter().parse(text)} - {None}
            assert named - given_anyway[called(node)] == {item.arg for item in node.keywords}, (name, node.lineno)
            assert all(re.fullmatch("[a-z_]+", field) for field in named), (name, node.lineno)


@cache
def literals():
    return {node.value for _, node in nodes() if is_text(node)} | {rule.title for rule in RULES.values()}


class Marking(gettext.NullTranslations):
    """Marks what it is asked for, and notes any words that a translator would not find in the source."""

    def __init__(self):
        super().__init__()
        self.unknown = set()

    def gettext(self, message):
        if PROSE.search(message) and message not in literals():
            self.unknown.add(message)
        return f"«{message}»"

    def ngettext(self, one, many, number):
        noun = one.removeprefix("{count:,} ")  # `words.count` has an entry for each noun
        self.gettext(noun if noun in literals() else one)
        return f"«{one if number == 1 else many}»"


def said_of(scan):
    yield from (summary.verdict_sentence(scan), summary.next_words(scan), repairs.outlook(scan))
    yield from (*scan.remarks, *scan.not_checked)
    yield from (text for finding in scan.findings for text in (finding.message, finding.advice))
    if scan.enough:
        yield enough.in_brief(scan.enough)


@pytest.mark.parametrize("name", CASES[::8])
def test_all_that_a_scan_and_a_repair_say_can_be_translated(name):
    case = build_case(name)
    options = ScanOptions.of(case | keywords(case) | {"trainer": keywords(case).get("trainer")})
    scan, fix = run_scan(options), run_fix(options, FixOptions(rebucket=True))
    catalogue = Marking()
    details = [
        detail for item in (*scan.findings, *fix.after.findings) if item.row_ids for detail in item.hits["detail"]
    ]
    for text in (*said_of(scan), *said_of(fix.after), *fix.todo, *repairs.change_lines(fix), repairs.fix_sentence(fix)):
        assert re.sub("[«»]", "", translate(text, catalogue)) == text
        # A phrase of ours that is a plain value would stay in English.
        plain = {value for value in values_in(text) if isinstance(value, str) and PROSE.search(value)}
        assert plain & literals() <= {scan.title, *details}, text
    assert not catalogue.unknown - set(details)
    assert not left_in_english(scan) | left_in_english(fix.after)


def test_the_public_results_hold_plain_strings(vits):
    vits.set_row(1, "wavs/gone.wav|it is gone.")
    for result in (vits.scan().findings[0], vits.fix().after.findings[0]):
        assert yaml.safe_load(yaml.safe_dump(result.to_json()))["message"] == result.message
    assert {type(text) for text in (*vits.fix().todo, *vits.scan().not_checked)} <= {str}
