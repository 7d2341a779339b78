"""Trims, splits and joins the clips that the user marked so in review. The results are copies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import polars as pl

from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.messages import Message, phrases, sentences
from tts_datacheck.core.results import Action
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.project.decisions import Decision, tidy
from tts_datacheck.repair.clip_paths import destinations
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.jobs import NewClip, WrittenClip
from tts_datacheck.repair.new_clips import replace_rows, reshaping, tabulate, write_clips
from tts_datacheck.repair.registry import counted, repair

if TYPE_CHECKING:
    from tts_datacheck.repair.dividing import Divider

Row = dict[str, Any]
_WITHOUT_SPACES = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]$")


@dataclass
class _NewRow:
    """A row to be. It takes the place of `row`, in which it starts."""

    row: Row
    text: str | None
    sources: list[AudioSource]


@repair(done={Action.CUT: counted("Trimmed, split or joined {changed}, as you decided", "clip")})
def cut_clips(draft: Draft) -> None:
    cuts, draft.cuts = draft.cuts, {}
    if not cuts:
        return
    if draft.before.can_cut:
        _make_cuts(draft, cuts)
    elif not draft.dataset.found.trainer.upstream:
        draft.todo.append("No clip was cut, as these rows are stretches of recordings. With --to they become clips.")
    else:
        draft.todo.append("No clip was cut, as features were made from them. Cut the clips before preprocessing.")
    _restore_whole_texts(draft, cuts)


def _restore_whole_texts(draft: Draft, cuts: dict[int, Decision]) -> None:
    """A text that was shortened to go with a trim is not true of the whole clip."""
    done = {change.row_id for change in draft.changes if change.action is Action.CUT}
    trims = {own: item for own, item in cuts.items() if (item.start or item.end) and own not in done}
    if texts := {own: item.text for own, item in trims.items() if item.new_text is not None}:
        own_text = pl.col("id").replace_strict(texts, default=None, return_dtype=pl.String)
        draft.rows = draft.rows.with_columns(text=pl.coalesce(own_text, "text"))
        draft.changes = [
            item for item in draft.changes if not (item.action is Action.CORRECT_TEXT and item.row_id in texts)
        ]


def _make_cuts(draft: Draft, cuts: dict[int, Decision]) -> None:
    worded = list(_plan_chains(draft, cuts))
    if not worded:
        return
    places = iter(_name_clips(draft, [piece for _, pieces in worded for piece in pieces]))
    reshape = reshaping(draft)
    groups = [[reshape(NewClip(sources=piece.sources, place=next(places))) for piece in pieces] for _, pieces in worded]
    made, replaced = list[tuple[_NewRow, WrittenClip]](), list[Row]()
    for (chain, pieces), outcome in zip(worded, write_clips(draft, "Cutting clips", groups), strict=True):
        if outcome.error:
            _leave_whole(draft, chain, outcome.error)
        else:
            replaced += chain
            made += zip(pieces, outcome.clips, strict=True)
    if made:
        _take_pieces(draft, {row["row"]: _reason(_decision(row, cuts)) for row in replaced}, made)


def _plan_chains(draft: Draft, cuts: dict[int, Decision]) -> Iterator[tuple[list[Row], list[_NewRow]]]:
    """The chains in which the words of every piece are known."""
    from tts_datacheck.audio.track import UnusableError
    from tts_datacheck.cutting.long_clips import NoDivisionError
    from tts_datacheck.repair.dividing import Divider

    divider = Divider(draft)
    for chain in _find_chains(draft, cuts):
        try:
            yield chain, _plan_chain(chain, cuts, divider)
        except NoDivisionError as error:
            _correct_whole_texts(draft, chain, cuts)
            _leave_whole(draft, chain, storage.reason(error), "In review, click the first word of each piece.")
        except UnusableError as error:
            _leave_whole(draft, chain, storage.reason(error))


def _correct_whole_texts(draft: Draft, chain: list[Row], cuts: dict[int, Decision]) -> None:
    """A correction that was not shared out among the pieces is true of the uncut clip too."""
    for row in chain:
        own = _decision(row, cuts)
        if own.new_text and not (own.start or own.end) and all(split.text is None for split in own.splits):
            text = pl.when(pl.col("row") == row["row"]).then(pl.lit(tidy(own.new_text)))
            draft.change("text", text, Action.CORRECT_TEXT, "You corrected it")


def _leave_whole(draft: Draft, chain: list[Row], reason: str, advice: str = "") -> None:
    draft.failed_conversions += 1
    paths = words.some(words.shown(row["original_audio"]) for row in chain)
    draft.todo.append(sentences(Message("Could not cut {paths}: {reason}.", paths=paths, reason=reason), advice))


def _find_chains(draft: Draft, cuts: dict[int, Decision]) -> list[list[Row]]:
    """Each clip that joins no other, followed by those that are added to its end."""
    joins = {own: draft.decided.joined.get(item.joins) for own, item in cuts.items() if item.joins}
    named = [*cuts, *(own for own in joins.values() if own is not None)]
    found = draft.rows.filter(pl.col("id").is_in(named) & columns.ON_DISK & pl.col("split").is_in(draft.editable))
    rows = {row["id"]: row for row in found.iter_rows(named=True)}
    follower: dict[int, int] = {}
    for own in filter(joins.__contains__, rows):
        before = joins[own]
        if before is not None and before in rows and before not in follower and before != _last_after(own, follower):
            follower[before] = own
        else:
            path = rows[own]["path"]
            draft.todo.append(Message("{path} was not joined, as the clip before it is no longer there.", path=path))
    chains, following = [], set(follower.values())
    for first in (row for row in rows.values() if row["id"] not in following):
        chain, decision = [first], _decision(first, cuts)
        while chain[-1]["id"] in follower:
            chain.append(rows[follower[chain[-1]["id"]]])
        if chain[1:] or decision.start or decision.end or decision.splits:
            chains.append(chain)
    return chains


def _last_after(own: int, follower: dict[int, int]) -> int:
    """The end of its chain, to which it cannot be added itself."""
    while own in follower:
        own = follower[own]
    return own


def _decision(row: Row, cuts: dict[int, Decision]) -> Decision:
    return cuts.get(row["id"]) or Decision(row["path"])


def _plan_chain(chain: list[Row], cuts: dict[int, Decision], divider: "Divider") -> list[_NewRow]:
    pieces: list[_NewRow] = []
    for row in chain:
        first, *rest = _plan_row(row, _decision(row, cuts), divider)
        if pieces:
            pieces[-1].text = _join_texts(pieces[-1].text, first.text)
            pieces[-1].sources += first.sources
        pieces += rest if pieces else [first, *rest]
    return pieces


def _plan_row(row: Row, decision: Decision, divider: "Divider") -> Iterator[_NewRow]:
    """A split without a text shares that of the piece before it, which has the words of both."""
    times = [split.at for split in decision.splits]
    first = decision.new_text if times and decision.new_text is not None else row["text"]
    texts = [first, *(split.text for split in decision.splits)]
    spans = zip([decision.start or 0, *times], [*times, decision.end], strict=True)
    sources = [AudioSource(row["original_audio"], start, end) for start, end in spans]
    if row["text"] is None:
        yield from (_NewRow(row, None, [source]) for source in sources)
        return
    for start, stop in pairwise([*(at for at, text in enumerate(texts) if text is not None), len(texts)]):
        own, text = sources[start:stop], tidy(texts[start] or "")
        shares = divider.share_text(own, text) if own[1:] and text else [text] * len(own)
        yield from (_NewRow(row, share, [source]) for share, source in zip(shares, own, strict=True))


def _join_texts(first: str | None, second: str | None) -> str | None:
    gap = "" if _WITHOUT_SPACES.search(first or "") else " "
    return None if first is None else f"{first}{gap}{second or ''}".strip()


def _name_clips(draft: Draft, pieces: list[_NewRow]) -> list[str]:
    """A name tells where the piece starts and ends, so another cut of the clip is another file."""
    names = []
    for piece in pieces:
        times = (piece.sources[0].start, piece.sources[-1].end)
        span = "-".join("end" if time is None else f"{time * 1000:.0f}" for time in times)
        joined = f"+{len(piece.sources) - 1}" if piece.sources[1:] else ""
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


def _take_pieces(draft: Draft, reasons: dict[int, str], made: list[tuple[_NewRow, WrittenClip]]) -> None:
    """`reasons` are those of the rows that go, by number."""
    old = draft.rows.filter(pl.col("row").is_in(list(reasons)))
    draft.log(old, Action.CUT, pl.col("row").replace_strict(reasons, return_dtype=pl.String), pl.col("path"))
    clips = tabulate([clip for _, clip in made]).with_columns(
        row=pl.Series([piece.row["row"] for piece, _ in made], dtype=pl.Int32),
        own_text=pl.Series([piece.text for piece, _ in made], dtype=pl.String),
        path_in_place=pl.lit(None, pl.String),
        invalidated=True,
        is_piece=True,
    )
    # A clip that --split-long has cut is several rows by now.
    replace_rows(draft, pl.col("id").is_in(old["id"].implode()), clips)


def _reason(decision: Decision) -> str:
    done = {
        "You trimmed it": decision.start or decision.end,
        Message("You split it into {count}", count=len(decision.splits) + 1): decision.splits,
        "You joined it to the one before": decision.joins,
    }
    return phrases(". ", (what for what, was in done.items() if was)) or "You joined the next one to it"
