"""Symbols that a trainer lacks, by what is lost with them, and spelling where phonemes belong."""

from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, lines_of, tree
from tts_datacheck.rules.text import replacement
from tts_datacheck.trainers import vits as vits_trainer
from tts_datacheck.trainers.shared.texts import stock_symbols

IPA = "ðə dˈoːɹ ɪz ɹˈɛd."


def symbol_findings(scan):
    return [(item.effect, item.severity) for item in scan.findings if item.rule == "unknown-symbol"]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("route 66.", [("damage", "error")]),
        ("ten € each.", [("damage", "error")]),
        ("you & me.", [("damage", "error")]),
        ("да, now.", [("damage", "error")]),
        ("well-known.", [("damage", "error")]),
        ("well\xa0known.", [("damage", "error")]),
        ("well - known.", [("advice", "note")]),
        ("(a) 「word」 ‘or’ *.", [("advice", "note")]),
        ("dobr\u031de.", [("advice", "warning")]),
        ("(t\u032aa 4)", [("damage", "error"), ("advice", "warning"), ("advice", "note")]),
    ],
)
def test_a_skipped_symbol_weighs_as_much_as_is_lost_with_it(text, want, vits):
    vits.set_row(2, f"wavs/2.wav|{text}")
    assert symbol_findings(vits.scan()) == want


@pytest.mark.parametrize("text", ["(a) 「word」 ‘or’ - so.", "dobr\u031de."])
def test_marks_that_are_merely_skipped_cost_no_row_and_no_byte(text, vits):
    vits.set_row(2, f"wavs/2.wav|{text}")
    originals = tree()
    assert vits.fix(apply=True).after.training.rows_trained == 8
    assert tree() == originals


def test_a_combining_mark_is_to_be_added_to_the_table(vits):
    vits.set_row(2, "wavs/2.wav|dobr\u031de.")
    (advice,) = (item.advice for item in vits.scan().findings if item.rule == "unknown-symbol")
    assert advice.startswith("Keep the rows, and add the symbols to text/symbols.py: combining up tack below (U+031D)")


@pytest.mark.parametrize("crashes", [False, True])
def test_a_hyphen_becomes_a_space_and_the_row_stays(crashes, vits):
    if crashes:
        vits.as_vits()
    vits.set_row(2, "wavs/2.wav|a well-known 「song」.")
    after = vits.fix().after
    assert (after.verdict, after.training.rows, after.rows["text"][1]) == ("ok", 8, 'a well known "song".')


@pytest.mark.parametrize(
    ("symbol", "want"), [("-", " "), ("–", " "), ("“", ""), ("’", ""), ("ﬁ", "fi"), ("2", None), ("(", None)]
)
def test_a_replacement_says_the_same(symbol, want):
    assert replacement(symbol, frozenset("fi ")) == want
    assert replacement("–", stock_symbols(vits_trainer.SYMBOLS)) == "—"


def test_one_row_of_spelling_among_phonemes_is_found_and_left_to_the_trainers_own_step(vits):
    vits.write(
        [f"wavs/{number}.wav|{IPA}" for number in range(1, 7)] + ["wavs/7.wav|The door is red.", "wavs/8.wav|hm."]
    )
    repair = vits.fix()
    (finding,) = (item for item in repair.after.findings if item.rule == "not-phonemes")
    assert (finding.lines, finding.severity, repair.changes) == ((7,), "warning", ())
    assert "preprocess.py" in finding.advice


@pytest.mark.parametrize(
    ("cleaner", "cleaned", "count"),
    [("english_cleaners2", True, 8), ("english_cleaners2", False, 0), ("basic_cleaners", True, 0)],
)
def test_a_whole_list_of_spelling_is_found_where_the_config_says_phonemes(cleaner, cleaned, count, vits):
    vits.configure(data__text_cleaners=[cleaner], data__cleaned_text=cleaned)
    assert len(lines_of(vits.scan(), "not-phonemes")) == count


def test_a_language_that_is_spelt_with_a_schwa_is_not_taken_for_phonemes(vits):
    vits.write([f"wavs/{number}.wav|mən gəlirəm." for number in range(1, 8)] + ["wavs/8.wav|salam dostum."])
    assert lines_of(vits.scan(), "not-phonemes") == []


def test_a_corpus_in_spelling_gets_phonemes_for_styletts2():
    case = build_case("styletts2/healthy")
    Path("metadata.csv").write_text("".join(f"c{number}|The door is red.\n" for number in range(1, 9)))
    after = tts_datacheck.fix("metadata.csv", case["config"], language="en").after
    assert (
        lines_of(after, "not-phonemes"),
        after.rows.filter(split="train")["text"].str.ends_with("ɹˈɛd .").all(),
    ) == ([], True)
