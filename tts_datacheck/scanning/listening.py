"""--listen, with the models: which rows are heard, what is found, and what could not be checked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, languages, words
from tts_datacheck.core.columns import own_sound
from tts_datacheck.core.messages import Message, Omission, sentences
from tts_datacheck.core.results import Scan
from tts_datacheck.formats.base import Context
from tts_datacheck.language.identification import east_asian_languages
from tts_datacheck.language.spoken import codes
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.walk import Walk, warns
from tts_datacheck.rules import findings_of, listening, text
from tts_datacheck.scanning import spoken
from tts_datacheck.scanning.advice import is_speech
from tts_datacheck.speech import models, reliability, writing
from tts_datacheck.speech.probes import LANGUAGE, LONGEST_SECONDS, MISFITS, VOICES, WORDS, TranscriptMatch
from tts_datacheck.speech.reliability import INVENTED
from tts_datacheck.trainers.base import Setup

_VERDICT, _TEXT, _LANGUAGE = pl.col("words_verdict"), pl.col("spoken_text"), pl.col("spoken_language")
_CLIPS_FOR_LANGUAGE = 3
_NEARLY_RIGHT = 0.3  # share of the letters
_SHIFT: columns.Schema = {"shift": pl.Int32, "shift_offset": pl.Int32, "text_row": pl.Int32, "text_line": pl.Int32}


@dataclass(frozen=True, kw_only=True)
class Listened:
    rows: pl.DataFrame
    remark: str = Omission.of(
        "It was not checked whether the words and the voice are right. For that, use --listen.",
        "the words and the voice (--listen)",
    )
    not_checked: tuple[str, ...] = ()  # all advice, so none of it makes the verdict less certain

    def add_to(self, scan: Scan) -> Scan:
        return replace(scan, remarks=(*scan.remarks, self.remark), not_checked=(*scan.not_checked, *self.not_checked))


def listen_for_second_voices(heard: Listened, setup: Setup, prober: Prober) -> Listened:
    if not prober.options.listen:
        return heard
    from tts_datacheck.speech import voices

    if why := prober.explain_lack("voices", voices.obtain):
        return replace(heard, not_checked=(*heard.not_checked, sentences("Second voices.", why, "Scan again then")))
    clips = heard.rows.select(
        pl.when(columns.IS_AUDIO & is_speech(setup)).then(own_sound(heard.rows)), pl.coalesce("stamp", "digest")
    )
    return replace(heard, rows=heard.rows.with_columns(prober.measure(VOICES, clips).drop(VOICES.status)))


def listen(rows: pl.DataFrame, setup: Setup, context: Context, prober: Prober) -> Listened:
    """Add what is heard in each row that has a transcript."""
    if not prober.options.listen:
        return Listened(rows=rows)
    eligible = columns.IS_AUDIO & is_speech(setup) & pl.col("text").str.contains(r"\w")
    rows = rows.with_columns(spoken_text=pl.when(eligible).then("text"))
    if not rows["spoken_text"].count():
        return Listened(rows=rows, remark="Listened to the sound. There are no transcripts to check.")
    rows, sources, lacking = _with_raw_texts(rows, setup, context)
    unheard = "Listened to the sound, but it was not checked whether the words are right."
    if not rows["spoken_text"].count():
        return Listened(rows=rows, remark=unheard, not_checked=lacking)
    if why := prober.explain_lack("words", partial(models.obtain, prober.options.model)):
        return Listened(
            rows=rows, remark=unheard, not_checked=(*lacking, sentences("The words.", why, "Scan again then"))
        )
    rows = _with_faults(_with_shifts(_unless_beyond_model(_check_words(rows, prober))))
    checked = rows.select(_VERDICT.is_in([TranscriptMatch.FITS, TranscriptMatch.OTHER_LANGUAGE, *MISFITS]).sum()).item()
    clips, lists = words.count(checked, "clip"), words.some(sources, 2)
    remark = Message("Listened to the words of {clips}.", clips=clips)
    if sources:
        remark = Message(
            "Listened to the words of {clips}, against {lists}: the phonemes themselves were not checked.",
            clips=clips,
            lists=lists,
        )
    return Listened(rows=rows, remark=remark if checked else unheard, not_checked=(*lacking, *_name_unchecked(rows)))


def word_gates(state: Walk) -> None:
    """Each row gets one finding at most, that of the likeliest cause."""
    if "words_fault" not in state.rows:
        return
    for run, offset in state.rows.select("shift", "shift_offset").drop_nulls().unique(maintain_order=True).rows():
        state.meet(warns(listening.shifted_transcripts(run, offset), "The model learns wrong words for all of them."))
    is_alone, is_invented = pl.col("shift").is_null(), pl.col("invented").is_not_null()
    state.meet(warns(listening.invented_transcript(is_alone & is_invented), "The model learns to skip words."))
    by_script = [row for finding in findings_of(state.findings, text.wrong_script) for row in finding.hits["row"]]
    is_alone &= ~is_invented & ~pl.col("row").is_in(by_script)
    foreign, wrong = is_alone & (_VERDICT == TranscriptMatch.OTHER_LANGUAGE), is_alone & _VERDICT.is_in(MISFITS)
    state.meet(warns(listening.wrong_language(foreign), "The model learns wrong sounds for their words."))
    state.meet(warns(listening.wrong_transcript(wrong), "The model learns to mumble, skip or add words."))


def _with_raw_texts(
    rows: pl.DataFrame, setup: Setup, context: Context
) -> tuple[pl.DataFrame, list[str], tuple[str, ...]]:
    """Also the lists that the texts came from, and a word on the rows that are in none."""
    if not spoken.is_notation(rows.filter(_TEXT.is_not_null())):
        return rows, [], ()
    raw = spoken.find_raw_texts(rows, [split.path for split in setup.splits if split.path], context)
    count = (rows["spoken_text"].is_not_null() & raw["text"].is_null()).sum()
    sources = [words.shown(Path(source)) for source in raw["source"].drop_nulls().unique(maintain_order=True)]
    rows = rows.with_columns(spoken_text=pl.when(_TEXT.is_not_null()).then(raw["text"]))
    lacking = Message(
        "The words of {rows}, which hold phonemes. Put the list with their plain text beside this one",
        rows=words.count(int(count), "row"),
    )
    return rows, sources, (lacking,) if count else ()


def _check_words(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
    model, asked = prober.options.model, languages.code(prober.options.language or "")
    stated = pl.coalesce(pl.lit(codes(rows["language"])), pl.lit(asked, pl.String))
    inputs = rows.select(
        "row",
        "seconds",
        "spoken_text",
        audio=pl.when(_TEXT.is_not_null() & (pl.col("seconds") <= LONGEST_SECONDS)).then(own_sound(rows)),
        stamp=pl.coalesce("stamp", "digest"),
        spoken_language=pl.coalesce(stated, pl.lit(east_asian_languages(rows["spoken_text"]))),
        is_language_stated=stated.is_not_null(),
        model=pl.lit(models.name_for_workers(model)),
        weights=pl.lit(models.identity(model)),
    )
    inputs = inputs.with_columns(_LANGUAGE.fill_null(pl.lit(_detect_language(inputs, prober), pl.String)))
    inputs = inputs.with_columns(audio=pl.when(_LANGUAGE.is_not_null()).then("audio"))
    inputs = inputs.sort("seconds", descending=True)  # clips of like length are heard together
    heard = prober.measure(WORDS.using(device=prober.options.device), inputs.select(*WORDS.inputs, "stamp"))
    # Its status goes, as a clip that could not be heard leaves the verdict no less certain.
    heard = heard.drop(WORDS.status).with_columns(inputs["row"], inputs["spoken_language"])
    return _as_written(rows.join(heard, on="row", how="left", maintain_order="left"), prober.options.language)


def _as_written(rows: pl.DataFrame, asked: str | None) -> pl.DataFrame:
    """What was heard may replace a transcript, so its Chinese is in that one's script, or else in the set's."""
    is_own_text = (_VERDICT == TranscriptMatch.FITS) & pl.col("heard_marked").str.contains("⟦")  # with its numbers said
    own = rows.filter(pl.col("heard_language").is_in(writing.LANGUAGES) & pl.col("heard").is_not_null() & ~is_own_text)
    if own.is_empty():
        return rows
    counts = [
        writing.count_traditional(text) if code == "zh" else 0 for text, code in own.select(_TEXT, _LANGUAGE).rows()
    ]
    is_asked, in_all = languages.is_traditional(asked), sum(counts)
    scripts = [is_asked or (count or in_all) > 0 for count in counts]
    written = {
        name: list(map(writing.write, own[name], own["heard_language"], scripts)) for name in ("heard", "heard_marked")
    }
    return rows.update(pl.DataFrame({"row": own["row"], **written}), on="row")


def _detect_language(inputs: pl.DataFrame, prober: Prober) -> str | None:
    """Of the rows that give no sign of theirs. A row in another one is noticed later, at a greater cost."""
    unknown = inputs.filter(pl.col("audio").is_not_null() & _LANGUAGE.is_null())
    longer = unknown.filter(pl.col("seconds") >= pl.col("seconds").median())
    sample = longer.gather_every(longer.height // _CLIPS_FOR_LANGUAGE or 1).head(_CLIPS_FOR_LANGUAGE)
    votes = prober.measure(
        LANGUAGE.using(device=prober.options.device), sample.select(*LANGUAGE.inputs, "stamp")
    ).drop_nulls()
    votes = votes.filter(pl.col("language_odds") >= reliability.LEAST_ODDS)
    total = votes.group_by("likeliest_language").agg(pl.col("language_odds").sum()).sort("language_odds")
    return str(total["likeliest_language"][-1]) if total.height else None


def _unless_beyond_model(rows: pl.DataFrame) -> pl.DataFrame:
    """Published rates are of other speech. If most rows fit badly where we measured nothing, suspect the model."""
    fits = (_VERDICT == TranscriptMatch.FITS) & (pl.col("heard_distance") < _NEARLY_RIGHT)
    is_beyond = ~_LANGUAGE.is_in(reliability.WELL_HEARD) & (fits.mean().over(_LANGUAGE) < 0.5)
    is_beyond &= _VERDICT.is_not_null() & (_VERDICT != TranscriptMatch.NO_SPEECH)
    is_beyond &= ~pl.col("heard_language").is_in(reliability.WELL_HEARD) | (_VERDICT != TranscriptMatch.OTHER_LANGUAGE)
    return rows.with_columns(
        pl.when(~is_beyond.fill_null(False)).then(pl.col("heard", "heard_marked")).name.keep(),
        words_verdict=pl.when(is_beyond).then(pl.lit(TranscriptMatch.UNKNOWN_LANGUAGE.value)).otherwise(_VERDICT),
    )


def _with_shifts(rows: pl.DataFrame) -> pl.DataFrame:
    from tts_datacheck.speech.shifts import find_shifts

    fits = (_VERDICT == TranscriptMatch.FITS) | (pl.col("heard_distance") < _NEARLY_RIGHT)
    listed = rows.filter("is_row").select(
        "split", "row", "line", "heard", text=pl.coalesce(_TEXT, "text", pl.lit("")), fits=fits.fill_null(False)
    )
    found = []
    for part in listed.partition_by("split"):
        ids, lines = part["row"].to_list(), part["line"].to_list()
        for shift in find_shifts(part["text"].to_list(), part["heard"].to_list(), part["fits"].to_list()):
            run = ids[min(shift.sources)]
            found += [
                (ids[at], run, shift.offset, *((None, None) if source is None else (ids[source], lines[source])))
                for at, source in shift.sources.items()
            ]
    shifts = pl.DataFrame(found, {"row": pl.Int32, **_SHIFT}, orient="row").unique("row", keep="first")
    return rows.join(shifts, on="row", how="left", maintain_order="left")


def _with_faults(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each fault in words."""
    heard, meant = (
        pl.col(column).replace_strict(
            {code: languages.name(code) for code in rows[column].drop_nulls().unique()},
            default=None,
            return_dtype=pl.String,
        )
        for column in ("heard_language", "spoken_language")
    )
    is_unsaid = _VERDICT.is_in([TranscriptMatch.OTHER_LANGUAGE, *MISFITS])
    is_unsaid &= ~pl.col("heard").str.contains(INVENTED).fill_null(False)
    return rows.with_columns(
        words_fault=pl.when(_VERDICT == TranscriptMatch.OTHER_LANGUAGE)
        .then(pl.format("{}, not {}", heard, meant))
        .otherwise(_VERDICT),
        invented=pl.when(is_unsaid).then(_TEXT.str.extract(INVENTED, 0)),
    )


def _name_unchecked(rows: pl.DataFrame) -> Iterator[str]:
    is_long = pl.col("seconds") > LONGEST_SECONDS
    is_unknown, is_broken = ~is_long & _LANGUAGE.is_null(), ~is_long & _LANGUAGE.is_not_null() & _VERDICT.is_null()
    is_unclear = (_VERDICT == TranscriptMatch.UNCLEAR) & pl.col("shift").is_null()
    for where, template in (
        (is_long, "The words of {clips} of over {seconds} s: {paths}"),
        (is_unknown, "The words of {clips} whose language is not clear (name it with --language): {paths}"),
        (is_broken, "The words of {clips} that could not be decoded: {paths}"),
        (is_unclear, "The words of {clips} that the recogniser could not make out: {paths}"),
    ):
        if paths := rows.filter(_TEXT.is_not_null() & where)["path"].to_list():
            clips = words.count(len(paths), "clip")
            yield Message(template, clips=clips, seconds=LONGEST_SECONDS, paths=words.some(paths, 3))
    unknown = rows.filter(_VERDICT == TranscriptMatch.UNKNOWN_LANGUAGE)
    for code, count in unknown.group_by(pl.coalesce("heard_language", _LANGUAGE), maintain_order=True).len().rows():
        clips, language = words.count(count, "clip"), languages.name(code)
        unreliable = Message(
            "The words of {clips} in {language}, in which this model is not reliable.", clips=clips, language=language
        )
        yield sentences(unreliable, reliability.advice(code))
