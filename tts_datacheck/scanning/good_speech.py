"""How much of a set is really good, and which options of a repair would save the most of the rest."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Finding, GoodSpeech, Scan, named_by
from tts_datacheck.rules import RULES, AnyRule, findings_of, is_of, quality
from tts_datacheck.rules.registry import Thresholds

_OF_THE_CLIP = ("quality", "acoustics", "listening")  # the subjects of the rules


@dataclass(frozen=True)
class Remedy:
    """An option, with the rows of each rule that it cures."""

    option: str
    value: object
    cures: dict[AnyRule, pl.Expr]
    least_share: float = 0  # of the set, that it has to save


def cleanable(limits: Thresholds) -> dict[AnyRule, pl.Expr]:
    """Of each rule's rows, those that --clean cures. In the order in which it works."""
    whole = dict.fromkeys((quality.dc_offset, quality.rumble, quality.hum), pl.lit(True))
    return {quality.clipping: quality.is_lightly_clipped(limits), **whole}


def _remedies(limits: Thresholds) -> tuple[Remedy, ...]:
    return (
        Remedy("clean", True, cleanable(limits)),
        Remedy("trim_silence", True, {quality.long_silence: pl.col("longest_pause") <= limits["pause_seconds"]}),
        # It rewrites every clip.
        Remedy("normalize_loudness", -23, {quality.loudness_outlier: pl.lit(True)}, least_share=0.05),
    )


def find_flaws(scan: Scan) -> list[Finding]:
    """The warnings about a clip's sound or words. A copy is counted once, and a low rate of most clips is the set's."""
    warnings = (item for item in scan.findings if item.effect == "advice" and item.severity == "warning")
    own = (item for item in warnings if item.rule in RULES and RULES[item.rule].subject in _OF_THE_CLIP)
    flaws = [item for item in own if not is_of(item, quality.repeated_audio)]
    return [item for item in flaws if not (is_of(item, quality.upsampled) and has_narrow_band(scan))]


def has_narrow_band(scan: Scan) -> bool:
    return 2 * sum(item.hits.height for item in findings_of(scan.findings, quality.upsampled)) > scan.rows.height


def measure_good(scan: Scan, listed: pl.Expr, usable: pl.Expr) -> GoodSpeech | None:
    """No remedy is offered where features were made from the clips, as they would all have to be made again."""
    rows, flaws = scan.rows, find_flaws(scan)
    if not rows["peak"].count():
        return None
    repeats = findings_of(scan.findings, quality.repeated_audio)
    has_rival = rows.select(named_by(repeats) & quality.HAS_RIVAL_TEXT).to_series() if repeats else pl.lit(False)

    def seconds(where: pl.Expr) -> float:
        own = rows.select("identity", "seconds", is_in=listed & where).filter("is_in")
        return float(own["seconds"].filter(own["identity"].is_first_distinct()).sum())

    def flawless_with(remedies: Iterable[Remedy]) -> pl.Expr:
        cures = {rule.name: where for remedy in remedies for rule, where in remedy.cures.items()}
        left = (named_by([item]) & ~cures.get(item.rule, pl.lit(False)) for item in flaws)
        return ~pl.any_horizontal(has_rival.fill_null(False), *left)

    total, offered = seconds(pl.lit(True)), _remedies(scan.thresholds) if flaws and scan.can_cut else ()
    at_best = seconds(flawless_with(offered)) if offered else 0

    def is_worth_it(remedy: Remedy) -> bool:
        without = seconds(flawless_with(item for item in offered if item is not remedy))
        return round(at_best - without, 3) > remedy.least_share * total

    chosen = list(filter(is_worth_it, offered))
    return GoodSpeech(
        seconds=round(seconds(usable & flawless_with(()) & ~quality.TOO_SHORT_TO_JUDGE), 2),
        unjudged_seconds=round(seconds(usable & flawless_with(()) & quality.TOO_SHORT_TO_JUDGE), 2),
        listed_seconds=round(rows.select(pl.col("seconds").filter(listed).sum()).item(), 2),  # as the scan counts them
        savable_seconds=seconds(flawless_with(chosen) & ~flawless_with(())) if chosen else 0,
        options=FixOptions.of({remedy.option: remedy.value for remedy in chosen}),
        listed_of_speakers=tuple(
            rows.lazy().filter(listed).group_by("speaker").agg(pl.sum("seconds")).collect()["seconds"]
        ),
    )
