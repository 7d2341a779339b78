"""Trims, splits and joins the clips that the user marked so in review. The results are copies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import polars as pl

from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.results import Action
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.measure.runner import compare_with_header
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.decisions import Cut, Decision, Place, tidy
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import SourceSegment, Splice
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.repair.repairs.convert import job_for, staged_as

if TYPE_CHECKING:
    from tts_datacheck.repair.dividing import Divider

Row = dict[str, Any]
_PLACE = pl.format("{}:{}", "origin", "line")
_WITHOUT_SPACES = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]$")


@dataclass
class _Piece:
    """A row to be. It takes the place of `row`, in which it starts."""

    row: Row
    text: str | None
    stretches: list[SourceSegment]


@repair(done={Action.CUT: counted("Trimmed, split or joined {}, as you decided", "clip")})
def cut_clips(draft: Draft) -> None:
    from tts_datacheck.repair.splice import splice

    cuts, draft.cuts = draft.cuts, {}
    if not cuts:
        return
    if not draft.before.can_cut:
        draft.todo.append("No clip was cut, as features were made from them. Cut the clips before preprocessing.")
        return
    worded = list(_with_pieces(draft, cuts))
    if not worded:
        return
    chains, pieces = zip(*worded, strict=True)
    places = iter(_places(draft, [piece for own in pieces for piece in own]))
    splices = [_splice(draft, number, own) for number, own in enumerate(pieces)]
    sources = [row["original_audio"] for chain in chains for row in chain]
    finished = dict(draft.prober.map("Cutting clips", splice, splices, sources))
    made, replaced = list[Row](), list[Row]()
    for chain, own, work in zip(chains, pieces, splices, strict=True):
        results, own_places = finished[work], [next(places) for _ in own]
        if error := next((result.error for result in results if result.error), None):
            _leave_whole(draft, chain, error)
            continue
        replaced += chain
        for piece, (job, _), result, place in zip(own, work.clips, results, own_places, strict=True):
            files = staged_as(draft, job, result, place).pieces.items()
            made += [facts | {"row": piece.row["row"], "text": piece.text, "audio": name} for name, facts in files]
    if made:
        _replace_rows(draft, replaced, made, cuts)


def _with_pieces(draft: Draft, cuts: dict[Place, Cut]) -> Iterator[tuple[list[Row], list[_Piece]]]:
    """The chains in which the words of every piece are known."""
    from tts_datacheck.audio.decode import DECODE_ERRORS
    from tts_datacheck.audio.waveform import UnusableError
    from tts_datacheck.cutting.dividing import NoDivisionError
    from tts_datacheck.repair.dividing import Divider

    divider = Divider(draft)
    for chain in _chains(draft, cuts):
        try:
            yield chain, _pieces(chain, cuts, divider)
        except NoDivisionError as error:
            _correct_whole_texts(draft, chain, cuts)
            _leave_whole(draft, chain, f"{error}. In review, click the first word of each piece")
        except (UnusableError, *DECODE_ERRORS) as error:
            _leave_whole(draft, chain, storage.reason(error))


def _correct_whole_texts(draft: Draft, chain: list[Row], cuts: dict[Place, Cut]) -> None:
    """A correction that was not shared out among the pieces is true of the uncut clip too."""
    for row in chain:
        own = _decision(row, cuts)
        if own.new_text and not (own.start or own.end) and all(split.text is None for split in own.splits):
            text = pl.when(pl.col("row") == row["row"]).then(pl.lit(tidy(own.new_text)))
            draft.change("text", text, Action.CORRECT_TEXT, "You corrected it")


def _leave_whole(draft: Draft, chain: list[Row], why: str) -> None:
    draft.failed_conversions += 1
    draft.todo.append(f"Could not cut {words.some(words.shown(row['original_audio']) for row in chain)}: {why}.")


def _chains(draft: Draft, cuts: dict[Place, Cut]) -> list[list[Row]]:
    """Each clip that joins no other, followed by those that are added to its end."""
    named = [f"{origin}:{line}" for origin, line in (*cuts, *filter(None, (cut.joins for cut in cuts.values())))]
    found = draft.rows.filter(_PLACE.is_in(named) & columns.ON_DISK & pl.col("split").is_in(draft.editable))
    rows = {_place(row): row for row in found.iter_rows(named=True)}
    follower: dict[Place, Place] = {}
    for place in filter(cuts.__contains__, rows):
        if (before := cuts[place].joins) in rows and before < place and before not in follower:
            follower[before] = place
        elif cuts[place].decision.joins:
            draft.todo.append(f"{rows[place]['path']} was not joined, as the clip before it is no longer there.")
    chains, following = [], set(follower.values())
    for place in (place for place in rows if place not in following):
        chain = [rows[place]]
        while (last := _place(chain[-1])) in follower:
            chain.append(rows[follower[last]])
        own = _decision(chain[0], cuts)
        chains += [chain] if chain[1:] or own.start or own.end or own.splits else []
    return chains


def _place(row: Row) -> Place:
    return row["origin"], row["line"]


def _decision(row: Row, cuts: dict[Place, Cut]) -> Decision:
    return cuts[_place(row)].decision if _place(row) in cuts else Decision(row["path"])


def _pieces(chain: list[Row], cuts: dict[Place, Cut], divider: "Divider") -> list[_Piece]:
    pieces: list[_Piece] = []
    for row in chain:
        first, *rest = _pieces_of(row, _decision(row, cuts), divider)
        if pieces:
            pieces[-1].text = _one_text(pieces[-1].text, first.text)
            pieces[-1].stretches += first.stretches
        pieces += rest if pieces else [first, *rest]
    return pieces


def _pieces_of(row: Row, decision: Decision, divider: "Divider") -> Iterator[_Piece]:
    """A split without a text shares that of the piece before it, which has the words of both."""
    times = [split.at for split in decision.splits]
    first = decision.new_text if times and decision.new_text is not None else row["text"]
    texts = [first, *(split.text for split in decision.splits)]
    spans = zip([decision.start or 0, *times], [*times, decision.end], strict=True)
    stretches = [SourceSegment(row["original_audio"], start, end) for start, end in spans]
    if row["text"] is None:
        yield from (_Piece(row, None, [stretch]) for stretch in stretches)
        return
    for start, stop in pairwise([*(at for at, text in enumerate(texts) if text is not None), len(texts)]):
        own, text = stretches[start:stop], tidy(texts[start] or "")
        shares = divider.texts_of(own, text) if own[1:] and text else [text] * len(own)
        yield from (_Piece(row, share, [stretch]) for share, stretch in zip(shares, own, strict=True))


def _one_text(first: str | None, second: str | None) -> str | None:
    gap = "" if _WITHOUT_SPACES.search(first or "") else " "
    return None if first is None else f"{first}{gap}{second or ''}".strip()


def _places(draft: Draft, pieces: list[_Piece]) -> list[str]:
    """A name tells where the piece starts and ends, so another cut of the clip is another file."""
    names = []
    for piece in pieces:
        times = (piece.stretches[0].start, piece.stretches[-1].end)
        span = "-".join("end" if time is None else f"{time * 1000:.0f}" for time in times)
        joined = f"+{len(piece.stretches) - 1}" if piece.stretches[1:] else ""
        names.append(f"{re.sub(AUDIO_NAME, '', piece.row['original_audio'])}{joined}_{span}.wav")
    wanted = pl.DataFrame(
        {
            "path": pl.Series(names, dtype=pl.String),
            "speaker": pl.Series([piece.row["speaker"] for piece in pieces], dtype=pl.String),
        }
    )
    return destinations(
        draft, wanted.with_columns(as_listed(pl.col("path"), draft.context.root)), draft.output, set(draft.clips)
    )


def _splice(draft: Draft, number: int, pieces: list[_Piece]) -> Splice:
    folder = draft.staging or draft.output.folder
    jobs = (
        job_for(draft, "", folder / f"cut-{number}-{at}.wav", needed=True, reshaped=True) for at in range(len(pieces))
    )
    return Splice(tuple(zip(jobs, (tuple(piece.stretches) for piece in pieces), strict=True)))


def _replace_rows(draft: Draft, replaced: list[Row], made: list[Row], cuts: dict[Place, Cut]) -> None:
    schema = {name: columns.ALL[name] for name in ("row", "text", "audio", *columns.MEASURED)}
    reasons = {row["row"]: _reason(_decision(row, cuts)) for row in replaced}
    is_replaced = pl.col("row").is_in(list(reasons))
    old = draft.rows.filter(is_replaced)
    draft.log(old, Action.CUT, pl.col("row").replace_strict(reasons, return_dtype=pl.String), pl.col("path"))
    new = old.drop("text", "audio", *columns.MEASURED).join(
        compare_with_header(pl.DataFrame(made, schema=schema)), on="row", maintain_order="left_right"
    )
    path = draft.setup.training.format.listed(draft.context, pl.col("audio"))
    new = new.with_columns(path=path, path_in_place=pl.lit(None, pl.String), invalidated=True, is_piece=True)
    # A clip that --split-long has cut is several rows by now.
    others = draft.rows.filter(~_PLACE.is_in(old.select(_PLACE).to_series().implode()))
    rows = pl.concat([others, new.select(draft.rows.columns)]).sort("row", maintain_order=True)
    draft.rows = rows.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int32))


def _reason(decision: Decision) -> str:
    done = {
        "trimmed it": decision.start or decision.end,
        f"split it into {len(decision.splits) + 1}": decision.splits,
        "joined it to the one before": decision.joins,
    }
    return f"You {' and '.join(what for what, was in done.items() if was) or 'joined the next one to it'}"
