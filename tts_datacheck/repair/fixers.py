"""Phases that mend the lists' form, the config and the text."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import VALIDATION, Change, Edit, Scan
from tts_datacheck.repair.draft import Draft
from tts_datacheck.rules import RULES

_CONFIG_ROUNDS = 4
_FORMS = {
    "separator": "separated by tabs, commas or semicolons",
    "columns": "extra bars",
    "bom": "a byte order mark",
    "stray": "quotes, spaces or invisible characters around the path",
    "padding": "spaces or a spreadsheet's quotes around a column",
}
# What sounds the same, best first. Hyphens, digits and brackets have no equivalent: they are said, or not.
_EQUIVALENTS = {
    "‘’‚‛ʼ´`′": ("'",),
    "“”„‟«»″「」『』": ('"',),
    "–―": ("—", "-"),
    "‐‑": ("-",),
    "。｡": (".",),
    "、､": (",",),
    "\u200b\u2060\ufeff\xad\u200e\u200f": ("",),
}
_LANGUAGES = (
    ("ZH", "CN", "CHINESE", "MANDARIN", "CMN", "ZHO"),
    ("JA", "JP", "JAPANESE", "JPN"),
    ("EN", "ENGLISH", "ENG"),
    ("KO", "KR", "KOREAN", "KOR"),
    ("YUE", "CANTONESE"),
    ("ES", "SPANISH"),
    ("FR", "FRENCH"),
)


def rewrite(draft: Draft, before: Scan) -> None:
    """From here on, the rows are as they will be written: in UTF-8, with bars, and without junk."""
    for finding in before.findings:
        if RULES[finding.rule].cure == "rewrite" and (not finding.hits.height or finding.rule == "bad-table"):
            draft.changes.append(Change("rewrite", finding.summary, finding.file))
    editable, form = pl.col("split").is_in(draft.editable), pl.col("form")
    junk = draft.rows.filter(editable & ~pl.col("is_row"))
    draft.log(
        junk,
        "remove-line",
        pl.when(form == "non-data").then(pl.lit("a title, header or comment")).otherwise(pl.lit("blank")),
        pl.col("raw"),
    )
    rows = draft.rows.filter(~editable | pl.col("is_row"))
    draft.log(rows.filter(form.is_not_null() & ~pl.col("unclear")), "mend-line", form.replace(_FORMS), pl.col("raw"))
    draft.rows = rows.with_columns(
        form=pl.when("unclear").then(form), path_intact=True, text_as_read=pl.lit(None, pl.String), rewritten=True
    )
    context = draft.dataset.found.context
    makes_validation = context.config or context.foreign or context.options.min_val or draft.options.resplit
    loaded = {
        name: replace(item, gates=(), exists=True)
        if name in draft.editable and (item.exists or (name == VALIDATION and makes_validation))
        else item
        for name, item in draft.dataset.loaded.items()
    }
    draft.dataset = replace(draft.dataset, loaded=loaded)
    draft.editable = tuple(name for name in draft.editable if loaded[name].exists)


def store_batch_size(draft: Draft) -> None:
    """Boundaries hold for one batch size, so the config must have the one that they were made for."""
    config = draft.context.config
    for setting in draft.setup.reading.settings:
        if setting.origin == "--batch-size" and config and config.get(setting.name) != setting.value:
            draft.edit(Edit.of(setting.name, setting.value), "--batch-size")


def correct_config(draft: Draft, final: bool = False) -> None:
    """One correction can uncover another. Those that depend on the number of rows wait until that is `final`."""
    for _ in range(_CONFIG_ROUNDS):
        findings = [
            item
            for item in draft.judge().scan.findings
            if item.edits and (final or item.split is None or item.rule == "raw-text")
        ]
        fresh = [
            (edit, item) for item in findings for edit in item.edits if draft.edits.get(edit.key, (None,))[0] != edit
        ]
        if not fresh:
            return
        for edit, finding in fresh:
            draft.edit(edit, finding.summary)


def replace_symbols(draft: Draft) -> None:
    table = draft.setup.needs.symbols
    picked = draft.picked(item for item in draft.findings("text") if item.rule == "unknown-symbol")
    if table is None:
        return
    unknown = draft.judge().scan.rows.filter(picked)["unknown_symbols"].explode().drop_nulls().unique().sort()
    for symbol in unknown:
        if (plain := plain_equivalent(symbol, table)) is not None:
            replaced = pl.col("text").str.replace_all(symbol, plain, literal=True)
            draft.change("text", replaced, "replace-symbol", f"the trainer lacks {words.symbol_name(symbol)}")


def plain_equivalent(symbol: str, table: frozenset[str]) -> str | None:
    candidates = [plain for group, options in _EQUIVALENTS.items() if symbol in group for plain in options]
    if symbol.isspace():
        candidates.append(" ")
    # Full-width forms, ligatures and composed letters are spellings of the same thing. "²" and "ʰ" are not.
    if not unicodedata.decomposition(symbol).startswith(("<super>", "<sub>", "<fraction>", "<circle>", "<square>")):
        candidates += [unicodedata.normalize(form, symbol) for form in ("NFKC", "NFKD")]
    return next((plain for plain in candidates if set(plain) <= table), None)


def correct_languages(draft: Draft) -> None:
    known = draft.setup.needs.languages
    if not known:
        return
    spelt = {code: _language(code, known) for code in draft.rows["language"].drop_nulls().unique() if code not in known}
    value = pl.col("language").replace_strict(spelt, default=None, return_dtype=pl.String)
    if spelt:
        draft.change("language", value, "correct-language", "the trainer spells this language another way")


def _language(code: str, known: tuple[str, ...]) -> str | None:
    tidy = code.strip().upper()
    family = next((names for names in _LANGUAGES if re.split("[-_]", tidy)[0] in names), ())
    return next((name for name in (tidy, *family) if name in known), None)


def raise_text_limit(draft: Draft) -> int | None:
    """Let every long text in, to see which fit their audio. Returns the limit as it was."""
    key, findings = draft.setup.needs.text_limit_key, draft.findings("limit")
    if not (key and findings and draft.context.config):
        return None
    before = next(setting.value for setting in draft.setup.reading.settings if setting.name == key)
    longest = draft.judge().scan.rows.select(pl.col("text_length").max()).item()
    draft.edit(Edit.of(key, longest), "longer texts fit their audio")
    return int(float(str(before)))


def settle_text_limit(draft: Draft, before: int, earlier: tuple[Edit, str] | None) -> None:
    """Lower the limit again, to the longest text that stayed."""
    key = draft.setup.needs.text_limit_key or ""
    longest = draft.judge().scan.rows.select(pl.col("text_length").max()).item() or 0
    if longest > before:
        draft.edit(Edit.of(key, longest), "longer texts fit their audio")
    elif earlier:
        draft.edit(*earlier)
    else:
        draft.forget(tuple(key.split(".")))
