"""Gives rows a reference clip that the trainer can use. The user's own, `given`, stays wherever it can."""

import os

import polars as pl
import xxhash

from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, VALIDATION, Action
from tts_datacheck.repair import moves
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.file_index import FileIndex
from tts_datacheck.repair.jobs import NewClip
from tts_datacheck.repair.new_clips import tabulate, write_clips
from tts_datacheck.repair.registry import counted, is_more_than_a_note, repair
from tts_datacheck.repair.repairs import best
from tts_datacheck.repair.repairs.relink import roots
from tts_datacheck.rules import json_lines as rules
from tts_datacheck.rules import speakers
from tts_datacheck.trainers.shared import references
from tts_datacheck.trainers.shared.references import FACTS, REFERENCE

_IDEAL_SECONDS = 5, 10
_CLEAN_SNR = 40  # dB, over which no clip counts as better
_FEWEST_SECONDS = 0.06  # in which a model finds a voice at all
_CHOICES = 8  # for each speaker, so that the model does not learn one reference by heart
_SECONDS = pl.col("samples") / pl.col("rate")
# In about the unit of a decibel of noise. It is rounded, so that no machine's last digit decides.
_FLAWS = pl.sum_horizontal(
    _CLEAN_SNR - pl.col("snr").clip(upper_bound=_CLEAN_SNR).fill_null(_CLEAN_SNR / 2),
    5 * (_IDEAL_SECONDS[0] - pl.coalesce("active_seconds", _SECONDS)).clip(0),
    2 * (_SECONDS - _IDEAL_SECONDS[1]).clip(0),
    (pl.col("clipped") * 10_000).clip(upper_bound=30),
    5 * (pl.max_horizontal("leading_silence", "trailing_silence", "longest_pause") - 0.5).clip(0),
    10 * pl.col("hum_level").is_not_null(),
    (12_000 - pl.coalesce("cutoff", pl.col("rate") / 2)).clip(0) / 500,
).round(1)
_IS_USELESS = pl.any_horizontal(
    references.IS_MISSING, "reference_is_broken", "reference_is_silent", references.SECONDS < _FEWEST_SECONDS
).fill_null(False)
_IS_TRAINED = pl.col("split") == TRAIN


@repair(
    cures={
        "Finds the reference if it has moved, converts it if that helps, and else chooses another.": [
            rules.missing_reference,
            rules.unusable_reference,
        ]
    },
    done={Action.SET_REFERENCE: counted("Set the reference clip of {changed}", "row")},
)
def mend_references(draft: Draft) -> None:
    """Before any row is set aside, as none is lost for its reference."""
    if (want := draft.setup.needs.references) is None:
        return
    draft.rows = references.with_facts(draft.rows, draft.prober).with_columns(given="reference")
    _relink(draft)
    draft.rows = draft.rows.with_columns(given="reference", given_digest="reference_digest")
    _clear(draft, _IS_USELESS, "its reference is missing, silent or unreadable")
    other_rate = pl.col("reference_rate") != want.rate if want.rate else pl.lit(False)
    _convert(draft, other_rate | pl.col("reference_has_nan") | references.NEEDS_FFMPEG)


@repair(
    cures={
        "Gives every row the reference that most have, or else the best.": [rules.uneven_references],
        "Chooses a training clip in its place.": [rules.leaked_reference],
    },
    is_offered=is_more_than_a_note,
)
def choose_references(draft: Draft) -> None:
    """Once it is settled which rows train."""
    if (want := draft.setup.needs.references) is None:
        return
    marked = pl.col("^(listed_)?split$") == VALIDATION
    held_out = [draft.rows.filter(split=VALIDATION)]
    held_out += [] if draft.options.resplit else [draft.before.rows.filter(pl.any_horizontal(marked))]
    sounds = pl.concat(rows.select(pl.col("audio"), "digest") for rows in held_out)
    originals = draft.before.rows.filter(pl.col("id").is_in(held_out[0]["id"].implode())).select("audio", "digest")
    _clear(draft, references.leaks(pl.concat([sounds, originals]), "given"), "its reference is a validation clip")
    _clear_unwanted(draft)
    clips = draft.judge().scan.rows.filter(_IS_TRAINED, USED, _SECONDS >= _FEWEST_SECONDS)
    clips = _best_first(clips.filter(~pl.col("digest").is_in(sounds["digest"].implode()).fill_null(False)))
    if want.share is None:
        _choose_one(draft, clips, want.rate)
    else:
        _choose_some(draft, clips, want.share)


def _clear_unwanted(draft: Draft) -> None:
    """A reference that is a clip of the set follows its own rows: those with its file or its sound."""
    asked = ("decision", "where", best.RULE, speakers.several_voices.name, *draft.options.drop)
    dropped = draft.aside.filter(pl.col("rule").is_in(asked))["id"].implode()
    now = draft.rows.unique("id").select("id", "speaker")
    own = draft.before.rows.select("id", "audio", "digest", "speaker").update(now, on="id")
    own = own.select("audio", "digest", owner="speaker", is_dropped=pl.col("id").is_in(dropped))
    given = draft.rows.select("given", "given_digest", "speaker").unique()
    pairs = pl.concat(
        given.join(own, left_on=mine, right_on=theirs).select("given", "speaker", "owner", "is_dropped")
        for mine, theirs in (("given", "audio"), ("given_digest", "digest"))
    )
    unwanted = pairs.filter(pl.col("is_dropped").all().over("given"))["given"]
    _clear(draft, pl.col("given").is_in(unwanted.implode()), "its reference is a clip that you left out")
    if not draft.context.options.one_speaker:
        differs = pl.col("speaker").str.to_lowercase() != pl.col("owner").str.to_lowercase()
        foreign = pairs.filter(differs.fill_null(False).all().over("given", "speaker"))
        rows = draft.rows.join(foreign, on=("given", "speaker"), how="semi")["row"]
        _clear(draft, pl.col("row").is_in(rows.implode()), "its reference is a clip of another speaker")


def _best_first(clips: pl.DataFrame) -> pl.DataFrame:
    """A hash of the sound settles ties, so the list's order plays no part."""
    return clips.sort(_FLAWS, "digest", "audio").unique("audio", keep="first", maintain_order=True)


def _choose_one(draft: Draft, clips: pl.DataFrame, rate: int | None) -> None:
    """A choice of the user's is kept if it trains: several references of one length, or any at a batch size of 1."""
    own = draft.rows.filter(REFERENCE.is_not_null())
    is_uneven = any(item.is_fault for item in draft.findings(rules.uneven_references))
    wanting = pl.lit(True) if is_uneven else REFERENCE.is_null()
    if draft.rows.filter(wanting).is_empty():
        return
    if own.height:
        commonest = own.filter(pl.len().over("reference") == pl.len().over("reference").max())
        ranks = {path: rank for rank, path in enumerate(clips["original_audio"])}
        rank = pl.col("given").replace_strict(ranks, default=-1, return_dtype=pl.Int64)
        best = commonest.sort(rank, "reference").select("reference", *FACTS).head(1)
        _take(draft, draft.rows.filter(wanting).select("row").join(best, how="cross"), "all rows need the same one")
    elif clips.height:
        best = clips.select(reference="audio", **FACTS).head(1)
        _take(draft, draft.rows.select("row").join(best, how="cross"), "the clip with the best sound and length")
        _convert(draft, (pl.col("reference_rate") != rate) | references.NEEDS_FFMPEG)
        chosen = words.shown(clips["original_audio"][0])
        draft.todo.append(Message("Listen to {path}: it is the reference, from which the voice is saved.", path=chosen))


def _choose_some(draft: Draft, clips: pl.DataFrame, share: float) -> None:
    """For rows that lost theirs, and for a share of a new set that brings none. No clip is its own reference."""
    rows = draft.rows.filter(_IS_TRAINED)
    is_new = draft.setup.training.source_format is not None and not rows["given"].count()
    has_names = bool(rows["speaker"].count())
    if not (is_new or has_names):  # the user's rows may be anybody's, but those with one reference are one person's
        rows, clips = (part.with_columns(speaker=pl.col("given").replace("", None)) for part in (rows, clips))
    luck = [xxhash.xxh32_intdigest(f"{draft.options.seed} {text}".encode()) for text in rows["text"]]
    rows = rows.with_columns(luck=pl.Series(luck, dtype=pl.Int64)).sort("luck", "digest")
    wanting = rows.filter(REFERENCE.is_null(), pl.lit(is_new) | pl.col("given").is_not_null())
    best = clips.filter(pl.int_range(pl.len()).over("speaker") < (pl.len().over("speaker") // 4).clip(2, _CHOICES))
    best = best.filter(pl.col("speaker").is_not_null() | (is_new and not has_names))
    offers = best.select("speaker", place=pl.int_range(pl.len()), reference="audio", **FACTS)
    pairs = wanting.select("row", "speaker", "luck", "audio", "digest").join(offers, on="speaker", nulls_equal=True)
    is_itself = (pl.col("audio") == REFERENCE) | (pl.col("reference_digest") == pl.col("digest")).fill_null(False)
    pairs = pairs.filter(~is_itself).sort("luck", "digest", "row", "place")
    pairs = pairs.filter(pl.int_range(pl.len()).over("row") == pl.col("luck") % pl.len().over("row"))
    pairs = _those_that_fit(draft, pairs.select("row", "reference", *FACTS))
    pairs = pairs.head(round(share * rows.height)) if is_new else pairs
    _take(draft, pairs, "one of the best clips of its speaker")
    if pairs.height and is_new and not has_names and not draft.context.options.one_speaker:
        draft.notes.append("The set names no speakers, so its references were chosen as if all rows were one person's.")


def _those_that_fit(draft: Draft, pairs: pl.DataFrame) -> pl.DataFrame:
    """A reference counts towards a row's length, and must not take it over the trainer's limit."""
    tried = draft.setup.derive(draft.rows.update(pairs, on="row").with_columns(seconds=_SECONDS), draft.prober)
    return pairs.filter(~pl.col("row").is_in(tried.filter("may_be_too_long")["row"].implode()))


def _relink(draft: Draft) -> None:
    lost = dict.fromkeys(draft.rows.filter(references.IS_MISSING, REFERENCE != "")["reference"])
    if not lost:
        return
    namesakes = FileIndex(roots(draft), draft.out).namesakes(lost)
    found = dict(namesakes) if draft.options.relink else moves.respelt(namesakes)
    for moved in moves.moved_folders(namesakes, lost, set(), roots(draft)):
        found |= moved
    # As clips do, where the list counts its paths from its own folder.
    home = (draft.setup.training.path or draft.context.root).parent
    beside = {
        path: (home / os.path.relpath(path, draft.context.root)).as_posix()
        for path in lost
        if path.startswith(draft.context.root.as_posix())
    }
    found |= {path: place for path, place in beside.items() if os.path.isfile(place)}
    facts = references.facts_of(pl.Series(list(found.values()), dtype=pl.String), draft.prober)
    rows = draft.rows.filter(REFERENCE.is_in(list(found))).select("row", REFERENCE.replace(found))
    _take(draft, rows.join(facts, on="reference"), "the file was found elsewhere")


def _convert(draft: Draft, where: pl.Expr) -> None:
    sources = draft.rows.filter(where).select(path=REFERENCE.unique(maintain_order=True))
    if sources.is_empty():
        return
    draft.watch(sources["path"])
    named = sources.select(path=pl.concat_str(pl.lit("reference/"), pl.col("path").str.extract(r"[^/]*$", 0)))
    places = destinations(draft, named, draft.output, set(draft.clips))
    groups = [
        [NewClip(sources=[AudioSource(path)], place=place)] for path, place in zip(sources["path"], places, strict=True)
    ]
    outcomes = zip(sources["path"], write_clips(draft, "Converting references", groups), strict=True)
    made = {path: outcome.clips[0] for path, outcome in outcomes if outcome.clips}
    _clear(draft, where & ~REFERENCE.is_in(list(made)), "its reference could not be converted")
    if made:
        copies = tabulate(list(made.values())).select(source=pl.Series(list(made)), reference="audio", **FACTS)
        rows = draft.rows.select("row", source=REFERENCE).join(copies, on="source").drop("source")
        _take(draft, rows, "its reference was converted into a copy")


def _clear(draft: Draft, where: pl.Expr, reason: str) -> None:
    nothing = (pl.lit(None, draft.rows.schema[name]).alias(name) for name in ("reference", *FACTS))
    _take(draft, draft.rows.filter(where).select("row", *nothing), reason)


def _take(draft: Draft, new: pl.DataFrame, reason: str) -> None:
    """`new` has a `reference` and its facts for each `row`. A row's earlier change of reference is logged no more."""
    rows = draft.rows.join(new.select("row", new=REFERENCE), on="row", maintain_order="left")
    rows = rows.filter(REFERENCE.ne_missing(pl.col("new")))
    if rows.is_empty():
        return
    again = set(rows["id"])
    draft.changes = [
        item for item in draft.changes if not (item.action is Action.SET_REFERENCE and item.row_id in again)
    ]
    before, after = (draft.setup.training.format.listed(draft.context, pl.col(name)) for name in ("given", "new"))
    draft.log(rows, Action.SET_REFERENCE, reason, before, after)
    draft.rows = draft.rows.update(new, on="row", include_nulls=True)
