"""Gives each row its language, as the trainer spells it. Where that is not known, the row waits, or `fix` asks."""

from collections.abc import Sequence

import polars as pl

from tts_datacheck.core import languages, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Action, Edit, worded
from tts_datacheck.language import spoken
from tts_datacheck.language.identification import MOST, language_of_each
from tts_datacheck.measure.memo import Memo, make_key
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.repair.repairs.symbols import WRONG_SYMBOLS
from tts_datacheck.rules import text
from tts_datacheck.trainers.base import Needs, OneLanguage, Stage

_LANGUAGE = pl.col("language")
_LANGUAGES_NAMED = 20
_SPELT_OTHERWISE = "the trainer spells this language another way"
_IN_ANOTHER = "the text is in another language than the row said"


@repair(
    cures={
        "Corrects the code's case and spelling, and else sets the row aside.": [text.unknown_language],
        "Takes `--language`, or the language that the text plainly is, and else sets the row aside.": [
            text.missing_language
        ],
        "Before preprocessing, gives the row the language that its text plainly is.": [text.wrong_script],
    },
    done={Action.CORRECT_LANGUAGE: counted("Corrected the language of {changed}", "row")},
    suspect=WRONG_SYMBOLS,
)
def correct_languages(draft: Draft) -> None:
    needs = draft.setup.needs
    if draft.is_fork or draft.rows.is_empty():
        return
    if needs.one_language and not needs.one_language.given:
        _settle_one_language(draft, needs.one_language)
    if needs.languages and draft.context.source_format:
        _name_languages(draft, needs.languages)
    if needs.languages and draft.setup.stage is Stage.RAW:
        _correct_by_script(draft, needs.languages)
    if needs.languages:
        own = _as_the_trainer_spells(draft.rows["language"], needs.languages)
        draft.change("language", pl.lit(own), Action.CORRECT_LANGUAGE, _SPELT_OTHERWISE)


def require_supported(needs: Needs, title: str, language: str | None) -> None:
    """Refuses a language that the trainer lacks."""
    one = needs.one_language
    known = needs.languages or (one.known if one and not one.given else ())
    if language and known and not languages.among(language, known):
        names = dict.fromkeys(languages.name(code) for word in known if (code := languages.code(word)))
        name, others = languages.name(languages.code(language) or language), words.some(names, _LANGUAGES_NAMED)
        refusal = Message(
            "{title} cannot train on {language}. It reads {others}.", language=name, title=title, others=others
        )
        raise DatacheckError(sentences(refusal, one.otherwise if one else OneLanguage.otherwise))


def _settle_one_language(draft: Draft, setting: OneLanguage) -> None:
    """The trainer's own list can be repaired without it, unless a config has to be written."""
    context, asked = draft.context, draft.context.options.language
    language = spoken.of_list(context, draft.setup.training.path) or setting.implied
    is_needed = context.source_format or draft.setup.launch.new_config is not None
    if not (is_needed or languages.among(language or "", setting.known)):
        return
    require_supported(draft.setup.needs, draft.before.title, language)
    if language is None:
        raise _question(spoken.of_each_row(draft.rows, None))
    if asked and languages.code(asked) != languages.code(language):
        draft.todo.append(
            Message(
                "--language {asked} was not used, as every row names {language}. If they are wrong, correct them.",
                asked=asked,
                language=language,
            )
        )
    if text.wrong_script.name not in draft.dataset.ignored:
        _set_other_languages_aside(draft, language)
    if context.source_format and setting.key:
        draft.edit(Edit.of(setting.key, languages.among(language, setting.known)), "the language of the set")


def _identify_rows(draft: Draft, asked: str | None) -> pl.Series:
    memo, key = Memo(draft.prober, "languages-1"), make_key()
    known = memo.get(key) or {}
    count, each = len(known), spoken.of_each_row(draft.rows, asked, known)
    if len(known) > count:
        memo.add({key: known})
    return each


def _set_other_languages_aside(draft: Draft, language: str) -> None:
    asked, code = draft.context.options.language, languages.code(language)
    each = spoken.codes(_identify_rows(draft, asked))
    others = (each != code).fill_null(False)
    if not asked and others.any() and others.sum() + each.null_count() > (1 - MOST) * len(each):
        raise _question(each)
    reason = Message(
        "The row is not in {language}, and the trainer reads all rows in one language",
        language=languages.name(code or language),
    )
    draft.set_aside(pl.lit(others) & ~pl.col("kept"), text.wrong_script.name, reason)


def _name_languages(draft: Draft, known: Sequence[str]) -> None:
    """A new list needs a code for each row. A label counts as changed unless it was that language's code."""
    asked = draft.context.options.language
    each = _identify_rows(draft, asked)
    if asked and text.wrong_script.name in draft.dataset.ignored:
        each = draft.rows["language"].fill_null(asked)
    if 2 * each.null_count() > len(each):
        raise DatacheckError(languages.QUESTION)
    spelt = _as_the_trainer_spells(each.str.to_uppercase(), known)
    if 2 * spelt.count() <= each.count() - spelt.count():
        require_supported(
            draft.setup.needs, draft.before.title, each.filter(spelt.is_null()).drop_nulls().mode().sort()[0]
        )
    meant, labelled = pl.lit(spoken.codes(each)), pl.lit(spoken.codes(draft.rows["language"]))
    reason = pl.when(labelled == meant).then(pl.lit(_SPELT_OTHERWISE)).otherwise(pl.lit(_IN_ANOTHER))
    is_code = _LANGUAGE.str.to_lowercase() == meant
    draft.change("language", pl.when(~is_code).then(pl.lit(spelt)), Action.CORRECT_LANGUAGE, reason)
    draft.rows = draft.rows.with_columns(language=spelt.fill_null(each))
    unknown = text.missing_language()
    if count := draft.set_aside(_LANGUAGE.is_null() & ~pl.col("unclear"), unknown.rule, worded(unknown.summary)):
        draft.say_how_to_bring_back(count, unknown.rule, worded(unknown.advice))


def _correct_by_script(draft: Draft, known: Sequence[str]) -> None:
    """A row whose text fits neither --language nor any other plainly keeps its fault, and is set aside for it."""
    rows, asked = draft.rows, draft.context.options.language
    is_wrong = spoken.is_mislabelled(rows)
    if text.wrong_script.name in draft.dataset.ignored or not rows.select(is_wrong.any()).item():
        return
    meant = pl.lit(language_of_each(rows["text"]))
    if asked:
        fits = ~text.is_in_another_script(pl.lit(asked), [asked])
        meant = pl.when(fits).then(pl.lit(spoken.of_each_row(rows, asked))).otherwise(meant)
    own = _as_the_trainer_spells(rows.select(pl.when(is_wrong).then(meant)).to_series().str.to_uppercase(), known)
    draft.change("language", pl.lit(own), Action.CORRECT_LANGUAGE, _IN_ANOTHER)


def _as_the_trainer_spells(labels: pl.Series, known: Sequence[str]) -> pl.Series:
    own = {label: label if label in known else languages.among(label, known) for label in labels.drop_nulls().unique()}
    return labels.cast(pl.String).replace_strict(own, default=None, return_dtype=pl.String)


def _question(labels: pl.Series) -> DatacheckError:
    found = spoken.codes(labels).drop_nulls().unique(maintain_order=True)
    if len(found) < 2:
        return DatacheckError(languages.QUESTION)
    return DatacheckError(
        "The rows are in {languages}, and the trainer reads all in one language. Which is to train? Name it with"
        " --language, as in --language {code}.",
        languages=words.some(map(languages.name, found)),
        code=found[0],
    )
