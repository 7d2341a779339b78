"""What turns Piper's texts into phonemes: a voice of eSpeak NG, or for four languages a phonemiser of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.language import spoken
from tts_datacheck.language.espeak import AMERICAN as AMERICAN
from tts_datacheck.language.espeak import Reading
from tts_datacheck.rules import config, text
from tts_datacheck.rules.text import HAN
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.piper import installation
from tts_datacheck.trainers.shared.voices import every

_TYPE, _VOICE, _ESPEAK = "data.phoneme_type", "data.espeak_voice", "espeak"
_MARKS = ",.;:!?"  # it keeps the one that ends each clause
_NO_SUCH_TYPE = kit.Crash("ValueError", kit.AT_START, says="is not a valid PhonemeType")
_SLACK = 1.05  # Piper has an eSpeak of its own, whose counts differ a little from another version's


@dataclass(frozen=True)
class _OwnType:
    name: str
    since: str  # the release
    package: str
    misread: str = ""  # the letters that eSpeak cannot read
    also: str = ""


_OWN_TYPES = {
    "ja": _OwnType("japanese", "1.7.0", "piper-tts[ja]", HAN),
    "zh": _OwnType("pinyin", "1.4.0", "piper-tts[zh]", also="It downloads its model of Chinese when it starts."),
    "he": _OwnType("hebrew", "1.6.0", "piper-tts", r"\p{Hebrew}"),
    "th": _OwnType("thai", "1.8.0", "piper-tts[th]", r"\p{Thai}"),
}


@dataclass(frozen=True)
class Choice:
    voice: str | None  # None if the language is not known
    kind: str  # the phoneme type
    is_ours: bool = False  # the user named neither, and the language has a type of its own

    @property
    def uses_espeak(self) -> bool:
        return self.kind == _ESPEAK

    def flags(self) -> dict[str, object]:
        return {_VOICE: self.voice, **({_TYPE: self.kind} if self.is_ours else {})}

    def reminders(self) -> Iterator[str]:
        for language, own in _OWN_TYPES.items():
            if own.name == self.kind:
                install = Message(
                    'For {language}, Piper needs `pip install "{package}>={release}"`.',
                    language=languages.name(language),
                    package=own.package,
                    release=own.since,
                )
                yield sentences(install, own.also)

    def steps(self) -> Iterator[kit.Step]:
        if self.uses_espeak:
            yield from misreading_steps(self.voice)
            yield _leave_near_limit_open


def check_release(reader: kit.SettingsReader, choice: Choice) -> None:
    since = next((own.since for own in _OWN_TYPES.values() if own.name == choice.kind), "")
    is_lacking = bool(since) and installation.RELEASES.find(reader.context).is_before(since)
    check = replace(
        config.wrong_value(_TYPE, choice.kind, "a type that this release of Piper has", is_lacking),
        advice=Message('Upgrade it: `pip install "piper-tts>={release}"`.', release=since or "1.8.0"),
    )
    reader.add(kit.crashes(check, _NO_SUCH_TYPE))


def choose(reader: kit.SettingsReader, training: kit.Split, has_ids: bool) -> Choice:
    """A voice is asked for even where eSpeak is not used. Piper stores it with the model."""
    given, kind = reader.text(_VOICE), "ids" if has_ids else reader.text(_TYPE)
    if kind not in ("", _ESPEAK):
        language = next((language for language, own in _OWN_TYPES.items() if own.name == kind), "en")
        return Choice(given or languages.among(language, every()), kind)
    voice = given or of_set(reader.context, training)
    own = None if given or kind else _OWN_TYPES.get(languages.code(voice or "") or "")
    return Choice(voice, own.name, is_ours=True) if own else Choice(voice, _ESPEAK)


def misreading_steps(voice: str | None, can_change: bool = True) -> Iterator[kit.Step]:
    """Piper's older trainer has no other phonemiser."""
    language = languages.code((voice or "").partition("+")[0].rpartition("/")[2]) or ""
    own = _OWN_TYPES.get(language)
    if own and own.misread:
        advice = Message(
            "Train with --{key} {name}, which Piper has from {release} on.", key=_TYPE, name=own.name, release=own.since
        )
        edits = (kit.Edit.of(_TYPE, own.name),) if can_change else ()
        check = text.misread_script(language, pl.col("text").str.contains(own.misread), advice, *edits)
        yield kit.damages(check, "The trainer learns other sounds than are spoken, with no error.")


def with_phonemes(rows: pl.DataFrame, voice: str, prober: kit.Prober) -> pl.DataFrame:
    return rows.with_columns(phonemes=Reading(voice, _MARKS).recall(rows["text"], prober))


def count_tokens(table: Path) -> pl.Expr:
    """Each known symbol is followed by a pad. A sentence has three tokens more, and no space before it."""
    known = "".join(f"\\x{{{ord(symbol):x}}}" for symbol in sorted(kit.stock_symbols(table)) if len(symbol) == 1)
    phonemes = pl.col("phonemes").str.normalize("NFD")
    return 2 * phonemes.str.count_matches(f"[{known}]") + phonemes.str.count_matches(r"[.!?] ") + 3


def _leave_near_limit_open(state: kit.Walk) -> None:
    if "phonemes" in state.rows:
        tokens, frames = pl.col("tokens"), pl.col("spec_frames")
        is_near = kit.USED & pl.col("phonemes").is_not_null() & (tokens <= frames) & (tokens * _SLACK > frames)
        state.leave_unchecked("Whether the tokens fit the frames, as Piper's own eSpeak may make a few more", is_near)


def setting(key: str | None, given: str) -> kit.OneLanguage:
    return kit.OneLanguage(key, every(), given)


def of_set(context: kit.Context, training: kit.Split) -> str | None:
    language = spoken.of_list(context, training.path)
    return languages.among(language, every()) if language else None


def without_command(key: str) -> kit.Launch:
    ask = Message(
        "For the training command, name the language with --language, or a voice of eSpeak NG with --set {key}=NAME.",
        key=key,
    )
    return kit.Launch(reminders=(ask,))
