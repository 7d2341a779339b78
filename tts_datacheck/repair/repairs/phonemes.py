"""Turns words into the phonemes that the trainer wants. The words stay in the column `words`."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from tts_datacheck.core import columns, languages, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Action
from tts_datacheck.language import spoken
from tts_datacheck.language.espeak import name_in_library
from tts_datacheck.language.phonemes import Need, Recipe, find_stand_ins, name_all_sounds
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules import text
from tts_datacheck.scanning.spoken import is_notation
from tts_datacheck.trainers.shared import voices

_TEXT = pl.col("text")
_WHY = "the trainer reads phonemes"


@repair(
    cures={"Makes the phonemes for VITS, VITS2 and StyleTTS2, and keeps the words beside them.": [text.not_phonemes]},
    done={Action.MAKE_PHONEMES: counted("Made the phonemes of {changed}", "transcript")},
)
def make_phonemes(draft: Draft) -> None:
    if "has_new_words" in draft.rows:
        edited = pl.when(pl.col("has_new_words") & ~_has_new_text(draft)).then("words")
        draft.change("text", edited, Action.CORRECT_TEXT, "You corrected its words")
    if "words" in draft.rows:
        draft.rows = draft.rows.with_columns(words=pl.when(~_has_new_text(draft)).then("words"))
    recipe, spelt = draft.setup.needs.phonemes, find_spelt(draft)
    if recipe is None or not spelt.any():
        return
    try:
        voice = _choose_voice(draft, recipe.implied if _is_most(spelt) else None)
        if _reads_phonemes(draft) or languages.code(voice) != "en":  # or else the trainer's own cleaner is right
            _make(draft, recipe, voice, spelt)
    except DatacheckError as error:
        if _is_most(spelt):
            raise
        draft.todo.append(error.message)


def find_spelt(draft: Draft) -> pl.Series:
    """The rows that hold words, and are to hold phonemes."""
    rows, needs = draft.rows, draft.setup.needs
    is_left = draft.is_fork or draft.is_assumed or text.not_phonemes.name in draft.dataset.ignored
    if needs.phonemes is None or is_left or rows.is_empty():
        return pl.repeat(False, rows.height, eager=True)
    is_spelt = _TEXT.str.contains(r"[\p{L}\d]") & ~_TEXT.str.contains(text.ONLY_IN_IPA) & ~pl.col("unclear")
    spelt = pl.lit(False)
    for (name,), part in rows.group_by("split"):
        own = is_spelt & (pl.col("split") == name)
        if text.are_phonemes(part):
            spelt |= own & (text.IS_SPELLING | _has_new_text(draft))
        elif not is_notation(part) and (needs.phoneme_need is not Need.AS_OTHER_ROWS or text.are_phonemes(rows)):
            spelt |= own
    return rows.select((spelt & pl.col("split").is_in(draft.editable)).fill_null(False)).to_series()


def _has_new_text(draft: Draft) -> pl.Expr:
    corrected = [item.row_id for item in draft.changes if item.action is Action.CORRECT_TEXT]
    return pl.col("id").is_in(corrected) | pl.col("is_piece")


def _reads_phonemes(draft: Draft) -> bool:
    """If not, the user's own config has the trainer make them."""
    return bool(draft.setup.needs.wants_phonemes or draft.context.source_format or text.are_phonemes(draft.rows))


def _is_most(spelt: pl.Series) -> bool:
    return 2 * spelt.sum() > len(spelt)


def _choose_voice(draft: Draft, implied: str | None) -> str:
    """A config's cleaner implies nothing for phonemes that were made elsewhere."""
    rows = columns.completed(draft.rows, {"words": pl.String})
    said = rows.with_columns(text=pl.coalesce("words", pl.when(~_TEXT.str.contains(text.ONLY_IN_IPA)).then(_TEXT)))
    language = spoken.of_rows(said.drop_nulls("text"), draft.context.options.language) or implied
    if language is None:
        raise DatacheckError(languages.QUESTION)
    if voice := languages.among(language, voices.well_read()):
        return voice
    refusal = Message(
        "{title} needs phonemes, and eSpeak NG cannot make those of {language}.",
        title=draft.before.title,
        language=languages.name(languages.code(language) or language),
    )
    raise DatacheckError(sentences(refusal, voices.OTHERWISE))


def _make(draft: Draft, recipe: Recipe, voice: str, spelt: pl.Series) -> None:
    said = draft.rows.select(pl.when(spelt).then(_TEXT)).to_series()
    prepare = recipe.prepare_english if languages.code(voice) == "en" else recipe.prepare
    reading = replace(recipe.reading, voice=voice)
    made, unnamed = name_all_sounds(reading.make(_for_each(prepare, said), draft.prober), voice)
    made = _for_each(recipe.finish, made)
    stand_ins = find_stand_ins(made, table) if (table := draft.setup.needs.symbols) else {}
    if stand_ins:
        made = made.str.replace_many(stand_ins).str.replace_all(" +", " ").str.strip_chars()
    draft.rows = columns.completed(draft.rows, {"words": pl.String}).with_columns(words=pl.coalesce(said, "words"))
    draft.change("text", pl.lit(made), Action.MAKE_PHONEMES, _WHY)
    if _is_most(spelt):
        for edit in recipe.edits(voice):
            draft.edit(edit, _WHY)
        draft.on_inference = tuple(
            _about_inference(voice, unnamed | stand_ins) if voice != recipe.reading.voice else ()
        )


def _for_each(change: Callable[[str], str], texts: pl.Series) -> pl.Series:
    return pl.Series([None if item is None else change(item) for item in texts], dtype=pl.String)


def _about_inference(voice: str, stand_ins: dict[str, str]) -> list[str]:
    how = Message(
        "The trainer's own inference reads American English. To make the model speak, give it the phonemes that"
        " `phonemizer` makes with the voice {voice}, stress marks and punctuation.",
        voice=name_in_library(voice),
    )
    pairs = ", ".join(f'{words.symbol_name(symbol)} → "{other}"' for symbol, other in stand_ins.items())
    also = Message("Replace these, as the lists do: {pairs}.", pairs=pairs)
    return [sentences(how, also if pairs else "")]
