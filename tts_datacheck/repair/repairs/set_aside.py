"""Sets aside the rows that nothing saved, and those that the user asked to."""

from collections.abc import Iterator

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import TRAIN, Action, Finding, named_by
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import clipped_share, still_flagged
from tts_datacheck.repair.registry import CURED_BY, counted, repair
from tts_datacheck.repair.repairs.new_set import HAS_RIVAL
from tts_datacheck.rules import (
    RULES,
    AnyRule,
    audio,
    batches,
    features,
    findings_of,
    is_of,
    lists,
    quality,
    splits,
    text,
    timings,
)
from tts_datacheck.scanning.forks import holds_for_any_trainer

_ROUNDS = 10
_MADE_BY_A_STEP: tuple[AnyRule, ...] = (
    features.repeated_key,
    features.missing_feature,
    features.broken_feature,
    features.wrong_feature_shape,
    features.stale_feature,
    features.bad_feature_values,
    text.bad_numbers,
)
# Their rows can come back, once the user has done what the advice says.
_WORTH_DOING: tuple[AnyRule, ...] = (*_MADE_BY_A_STEP, text.unknown_symbol, text.unknown_language, text.garbled_text)
_WORTH_DOING += (audio.damaged_shard, audio.unusable_name)


@repair(
    cures={
        "Sets the row aside.": [
            audio.unreadable_audio,
            audio.damaged_shard,
            audio.silent_audio,
            audio.truncated_audio,
            batches.under_buckets,
            batches.over_buckets,
            batches.shifts_lengths,
            features.superseded_row,
            lists.command_for_clip,
            timings.bad_durations,
            text.empty_text,
            text.garbled_text,
            text.too_many_tokens,
            text.no_tokens,
            text.more_tokens_than_frames,
            text.phoneme_rate,
        ],
        "Sets the row aside, and names the step to run again.": _MADE_BY_A_STEP,
    },
    done={Action.SET_ASIDE: counted("Set aside {changed} (see set-aside.csv)", "row")},
)
def set_aside(draft: Draft) -> None:
    """More than half points to a wrong root or config, and then no row is set aside."""
    snapshot, start = draft.snapshot(), draft.aside.height
    causes: list[Finding] = []
    _set_aside_requested(draft)
    for _ in range(_ROUNDS):
        faults = [item for item in _row_faults(draft) if not _is_spared(draft, item)]
        needed = _needed_rows(draft, faults)
        is_needed = pl.col("row").is_in(list(needed))
        acted = [item for item in sorted(faults, key=_root_causes_first) if _set_aside_finding(draft, item, is_needed)]
        if not acted:
            break
        causes += acted
    lost = draft.aside.slice(start)
    if _too_many(snapshot.rows, lost) and not draft.options.allow_large_drop:
        draft.restore(snapshot)
        draft.refuse(_refusal(lost, snapshot.rows.height))
        return
    if spared := [item.rule for item in _row_faults(draft) if _is_spared(draft, item)]:
        draft.todo.append(
            Message(
                "No row was set aside for {rules}, as it is not known that your trainer has these limits of {title}. If"
                " it has, add --trainer {trainer}.",
                rules=words.some(dict.fromkeys(spared)),
                title=draft.before.title,
                trainer=draft.before.trainer,
            )
        )
    draft.todo += _describe_needed(draft, faults, needed)
    for finding in causes:
        if is_of(finding, *_WORTH_DOING):
            draft.say_how_to_bring_back(finding.hits.height, finding.rule, finding.advice)


def _row_faults(draft: Draft) -> list[Finding]:
    """Garbled text trains, and so is only a warning. It is still nothing to write into a list."""
    faults = (item for item in draft.trusted() if item.is_fault or is_of(item, text.garbled_text))
    faults = (item for item in faults if not is_of(item, text.misread_script))  # it is the settings that are wrong
    return [item for item in faults if item.hits.height and item.rule in CURED_BY]


def _needed_rows(draft: Draft, faults: list[Finding]) -> dict[int, list[str]]:
    """Faulty rows that stay, each with the phonemes that no other row has: without them the trainer would stop."""
    if (coverage := draft.setup.needs.coverage) is None:
        return {}
    rows = draft.judge().scan.rows.with_columns(covers=coverage).drop_nulls("covers")
    covered, needed = set(rows.filter(~named_by(faults))["covers"].explode()), {}
    harmless = rows.filter(named_by(faults), ~named_by(item for item in faults if item.effect == "crash"))
    for row, phonemes in harmless["row", "covers"].rows():
        if own := sorted(set(phonemes) - covered):
            needed[row] = own
            covered.update(own)
    return needed


def _describe_needed(draft: Draft, faults: list[Finding], needed: dict[int, list[str]]) -> Iterator[str]:
    for row, phonemes in needed.items():
        fault = next(item for item in faults if row in item.row_ids)
        kept = Message(
            "{path} stays despite {rule}, as no other row has {phonemes} and the trainer would stop without it.",
            path=draft.rows.filter(row=row)["path"][0],
            rule=fault.rule,
            phonemes=words.some(phonemes),
        )
        yield sentences(kept, fault.advice)


def _is_spared(draft: Draft, finding: Finding) -> bool:
    """No row is lost to the limits of a trainer that was only assumed."""
    is_plain = (
        holds_for_any_trainer(finding)
        or is_of(finding, text.empty_text, text.garbled_text)
        or RULES[finding.rule].subject == "lists"
    )
    return draft.is_assumed and not is_plain


def _root_causes_first(finding: Finding) -> tuple[bool, bool]:
    """A file that is empty or cut off is also too short, but that is not the reason to give."""
    return is_of(finding, batches.under_buckets, batches.over_buckets), finding.unreached


def _set_aside_finding(draft: Draft, finding: Finding, spared: pl.Expr) -> int:
    where = draft.picked([finding])
    if is_of(finding, *_MADE_BY_A_STEP):
        where &= ~pl.col("invalidated")
    detail = pl.col("row").replace_strict(
        finding.hits["row"], finding.hits["detail"], default=None, return_dtype=pl.String
    )
    reason = pl.concat_str(pl.lit(finding.headline), detail, separator=": ", ignore_nulls=True)
    return draft.set_aside(where & ~spared, finding.rule, reason)


def _set_aside_requested(draft: Draft) -> None:
    options = draft.options
    if not (options.drop or options.dedupe):
        return
    scan, duplicate = draft.judge(with_advice=True).scan, quality.repeated_audio
    if options.dedupe or duplicate.name in options.drop:
        repeated = draft.picked(findings_of(scan.findings, duplicate))
        rows = scan.rows.filter(repeated).sort("kept", descending=True, maintain_order=True)
        rows = rows if options.best is None else rows.filter(~HAS_RIVAL)  # --best keeps none of those
        first = pl.col("line").first().over("split", "identity")
        later = rows.with_columns(first=first).filter(
            ~pl.struct("split", "identity").is_first_distinct() & ~pl.col("kept")
        )
        twin = pl.col("row").replace_strict(later["row"], later["first"], default=None, return_dtype=pl.Int32)
        draft.set_aside(twin.is_not_null(), duplicate.name, pl.format("The same audio as line {}", twin))
    for finding in scan.findings:
        if finding.rule in options.drop and not is_of(finding, duplicate) and finding.hits.height:
            is_about_twins = options.best is not None and is_of(finding, splits.validation_leak)
            _set_aside_finding(draft, finding, pl.col("kept") | (is_about_twins & HAS_RIVAL))
    if quality.clipping.name in options.drop:
        _set_aside_clipped_originals(draft)
    _set_aside_heard_originals(draft)


def _set_aside_heard_originals(draft: Draft) -> None:
    """A copy cannot be listened to before it is written."""
    is_copy = (pl.col("audio") != pl.col("original_audio")) & ~pl.col("kept")
    for finding in (item for item in draft.before.findings if item.rule in draft.options.drop):
        if RULES[finding.rule].needs_listen or RULES[finding.rule].subject == "listening":
            draft.set_aside(is_copy & still_flagged(draft, finding), finding.rule, finding.headline)


def _set_aside_clipped_originals(draft: Draft) -> None:
    for finding in findings_of(draft.before.findings, quality.clipping)[:1]:
        is_clipped = clipped_share(draft) > draft.before.thresholds["clipped_share"]
        draft.set_aside(is_clipped & ~pl.col("kept"), finding.rule, finding.headline)


def _too_many(rows: pl.DataFrame, lost: pl.DataFrame) -> bool:
    return any(
        2 * part.height > whole.height
        for part, whole in ((lost, rows), (lost.filter(origin=TRAIN), rows.filter(origin=TRAIN)))
    )


def _refusal(lost: pl.DataFrame, total: int) -> str:
    rule = lost["rule"].mode().sort()[0]
    suspect = CURED_BY[rule].suspect if rule in CURED_BY else ""
    if any(rule == item.name for item in _MADE_BY_A_STEP):
        suspect = "Preprocessing probably failed, or was run with another config."
    suspect = suspect or "The config probably does not belong to this data: check --config."
    refusal = Message(
        "No row was set aside, because {count:,} of {total:,} would have gone, most of them for {rule}.",
        count=lost.height,
        total=total,
        rule=rule,
    )
    return sentences(refusal, suspect, "If they really should go, add --allow-large-drop.")
