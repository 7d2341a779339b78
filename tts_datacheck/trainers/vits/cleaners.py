"""What the stock text cleaners make of raw text, as far as that can be known without running them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl
from anyascii import anyascii

from tts_datacheck.core.messages import Message
from tts_datacheck.language.espeak import AMERICAN, Reading
from tts_datacheck.language.phonemes import Need, Recipe
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Crash, Step

_KEY, _CLEANED = "data.text_cleaners", "data.cleaned_text"
_ENGLISH = ("english_cleaners", "english_cleaners2", "english_cleaners3")
# What those cleaners write out, in their own spelling.
_IN_FULL = {"capt": "captain", "co": "company", "col": "colonel", "dr": "doctor", "drs": "doctors", "esq": "esquire"}
_IN_FULL |= {"ft": "fort", "gen": "general", "hon": "honorable", "jr": "junior", "lt": "lieutenant", "ltd": "limited"}
_IN_FULL |= {"maj": "major", "mr": "mister", "mrs": "misess", "rev": "reverend", "sgt": "sergeant", "st": "saint"}
_SHORT_FORM = re.compile(rf"\b({'|'.join(_IN_FULL)})\.")
_TIDY = kit.TEXT_AS_READ.str.to_lowercase().str.replace_all(r"[\s\x1c-\x1f]+", " ")
_EXACT = {"basic_cleaners": _TIDY, "lowercase": kit.TEXT_AS_READ.str.to_lowercase()}
# Of what these give, only the part that is certain to come through unchanged.
_PARTIAL = {
    "transliteration_cleaners": _TIDY.str.replace_all(r"[^\x00-\x7f]", ""),
    "english_cleaners2": kit.TEXT_AS_READ.str.replace_all(r"[^()\[\]{}]", ""),
    "english_cleaners3": kit.TEXT_AS_READ.str.replace_all(r"[^()\[\]{}]", ""),
}
_HELPERS = ("expand_abbreviations", "lowercase", "collapse_whitespace", "convert_to_ascii")
STOCK_CLEANERS = ("basic_cleaners", "transliteration_cleaners", "english_cleaners", "english_cleaners2")
_NO_CLEANER = Crash(
    "AttributeError",
    kit.AT_FIRST_ROW,
    says=r"module 'text\.cleaners' has no attribute",
)


@dataclass(frozen=True)
class Cleaning:
    """`text` is what reaches the symbol table. Unless it is `exact`, that is only a part of it."""

    text: pl.Expr
    exact: bool
    need: Need = Need.AS_OTHER_ROWS
    recipe: Recipe | None = None

    def steps(self) -> Iterator[Step]:
        if not self.exact:
            yield kit.unchecked(
                "Most symbols, and tokens against frames: the trainer's cleaners change the text as it loads"
            )


def read_cleaning(reader: kit.SettingsReader, stock: tuple[str, ...]) -> Cleaning:
    names = reader.value(_KEY, ["english_cleaners2"])
    is_english = isinstance(names, list) and len(names) == 1 and names[0] in _ENGLISH
    recipe = _recipe(reader.context, names[0]) if is_english and reader.config else None
    need = Need.FOR_INFERENCE if recipe else Need.AS_OTHER_ROWS
    if not reader.boolean(_CLEANED, False):
        return replace(_read_cleaners(reader, names, stock), need=need, recipe=recipe)
    if names == []:  # as a repair leaves it for another language
        recipe = replace(_recipe(reader.context, _ENGLISH[1]), implied=None)
    if "english_cleaners" in str(names) and not reader.context.source_format:
        need = Need.AS_SET_UP
    return Cleaning(kit.TEXT_AS_READ, exact=True, need=need, recipe=recipe)


def _recipe(context: kit.Context, cleaner: str) -> Recipe:
    """A config that `fix --to` made is no sign of English."""
    is_bare = cleaner == _ENGLISH[0]
    return Recipe(
        reading=Reading(AMERICAN, marks="", with_stress=False) if is_bare else Reading(AMERICAN),
        prepare_english=_as_english,
        implied=None if context.has_first_config else "en",
        edits=_take_phonemes,
    )


def _as_english(text: str) -> str:
    plain = (text if text.isascii() else anyascii(text.replace("—", "--"))).lower()
    return _SHORT_FORM.sub(lambda found: _IN_FULL[found[1]], plain)


def _take_phonemes(voice: str) -> tuple[kit.Edit, ...]:
    """Without cleaners, inference takes phonemes as they are, and cannot read the words as American English."""
    cleaned = kit.Edit.of(_CLEANED, True)
    return (cleaned,) if voice == AMERICAN else (cleaned, kit.Edit.of(_KEY, []))


def _read_cleaners(reader: kit.SettingsReader, names: object, stock: tuple[str, ...]) -> Cleaning:
    unknown = Cleaning(pl.lit(None, pl.String), exact=False)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        right = [names] if isinstance(names, str) else None
        reader.refuse(_NO_CLEANER, _KEY, names, "a list of names", right=right)
        return unknown
    defined = _defined_cleaners(reader)
    must = Message(
        "among the trainer's cleaners ({stock}). If your checkout has more, name it with --root", stock=", ".join(stock)
    )
    wrong = not set(names) <= (defined or {*stock, *_HELPERS})
    reader.refuse(_NO_CLEANER, _KEY, names, "defined in text/cleaners.py" if defined else must, wrong)
    if reader.config is None or len(names) > 1:
        return unknown
    if not names or names[0] in _EXACT:
        return Cleaning(_EXACT[names[0]] if names else kit.TEXT_AS_READ, exact=True)
    return Cleaning(_PARTIAL.get(names[0], unknown.text), exact=False)


def _defined_cleaners(reader: kit.SettingsReader) -> set[str]:
    source = reader.context.source("text/cleaners.py")
    nodes = list(ast.walk(source.tree)) if source else []
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return defined | {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
