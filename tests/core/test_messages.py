"""Messages keep their templates and values, so that they can be translated."""

import copy
import gettext
import pickle

import pytest

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, Plural, sentences, translate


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
