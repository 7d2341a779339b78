"""Charts as shapes for the template to draw. Data is binned, so a million rows cost no more than a hundred."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import TRAIN, Scan, named_by
from tts_datacheck.rules import batches, findings_of, quality, text

LEFT, RIGHT, TOP, BOTTOM = 48, 508, 22, 186
_BINS, _MOST_SPEAKERS = 46, 10


@dataclass(frozen=True)
class Mark:
    """A bar, or a dot of radius `width` if it has no height. `picks` is the table's filter for it."""

    x: float
    y: float
    width: float
    height: float | None
    kind: str
    label: str
    picks: dict[str, Any]


@dataclass
class Chart:
    name: str
    title: str
    caption: str
    x_label: str
    y_label: str
    legend: dict[str, str] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    boundaries: list[tuple[float, str]] = field(default_factory=list)
    empty_span: tuple[float, float] | None = None

    def add(self, shape: tuple[float, float, float, float | None], kind: str, label: str, **picks: Any) -> None:
        self.marks.append(Mark(*shape, kind, label, {"label": label, **picks}))

    def x_axis(self, low: float, high: float) -> Callable[[float], float]:
        scale = _scale(low, high, LEFT, RIGHT)
        self.x_ticks = [(scale(value), f"{value:,g}") for value in _ticks(low, high, 7)]
        return scale

    def y_axis(self, high: float, whole: bool = True) -> Callable[[float], float]:
        scale = _scale(0, high or 1, BOTTOM, TOP)
        self.y_ticks = [
            (scale(value), _short(value)) for value in _ticks(0, high or 1, 4) if not whole or value == int(value)
        ]
        return scale


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def _ticks(low: float, high: float, most: int) -> list[float]:
    magnitude = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(size * magnitude for size in (1, 2, 5, 10) if (high - low) / (size * magnitude) <= most)
    return [round(index * step, 6) for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _short(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:,g}"


def length_of(scan: Scan) -> pl.Expr:
    """In seconds, as the sampler sees it where there is one."""
    return pl.col("sampler_length") * scan.frame_seconds if scan.frame_seconds else pl.col("seconds")


def _training(scan: Scan, **values: pl.Expr) -> pl.DataFrame:
    return scan.rows.select("split", **values).filter(pl.col("split") == TRAIN).drop("split").drop_nulls()


def _bin(column: str, low: float, high: float, bins: int) -> pl.Expr:
    return ((pl.col(column) - low) / (high - low) * bins).floor().clip(0, bins - 1).cast(pl.Int32)


def _span(index: int, low: float, high: float, bins: int) -> list[float | None]:
    """The outer bins are open, as they also hold whatever lies beyond the axis."""
    width = (high - low) / bins
    return [low + index * width if index else None, low + (index + 1) * width if index < bins - 1 else None]


def _histogram(
    chart: Chart, rows: pl.DataFrame, column: str, limits: tuple[float, float], unit: str
) -> Callable[[float], float]:
    """Stacks the rows whose `odd` is true on the others."""
    bins = _BINS if rows.height > 150 else _BINS // 2
    table = rows.group_by(_bin(column, *limits, bins)).agg(total=pl.len(), odd=pl.col("odd").sum()).sort(column)
    x, y = chart.x_axis(*limits), chart.y_axis(table.select(pl.col("total").max()).item())
    width = (limits[1] - limits[0]) / bins
    for index, total, odd in table.rows():
        low = limits[0] + index * width
        high, counted = low + width, words.count(total, "row")
        label = Message("{low:.1f} to {high:.1f} {unit}: {rows}", rows=counted, low=low, high=high, unit=unit)
        for kind, start, end in (("good", 0, total - odd), ("odd", total - odd, total)):
            if end > start:
                bar = x(low) + 0.5, y(end), x(high) - x(low) - 1, max(y(start) - y(end), 1.5)
                chart.add(bar, kind, label, ranges={column: _span(index, *limits, bins)})
    return x


def length_limit(*scans: Scan) -> float:
    """Where the axis ends, so that a before and an after can share it."""
    ends = [1.0]
    for scan in scans:
        lengths = _training(scan, length=length_of(scan))["length"]
        longest = min(float(lengths.max() or 0), 2 * (lengths.quantile(0.98) or 0))  # type: ignore[arg-type]
        edges = [edge * (scan.frame_seconds or 0) for edge in scan.stock_boundaries]
        ends.append(next((edge for edge in edges if edge >= longest), longest))
    return max(ends) * 1.04


def lengths(scan: Scan, limit: float, title: str = "Clip lengths") -> Chart | None:
    rows = _training(scan, length=length_of(scan), odd=~USED)
    if rows.is_empty():
        return None
    chart = Chart("lengths", title, "How long the training clips are.", Message("seconds"), Message("rows"))
    chart.legend = {"good": Message("kept"), "odd": "left out"}
    if seconds := scan.frame_seconds:
        chart.x_label = "seconds, as the trainer counts them"
        chart.caption = (
            "The trainer sorts clips into buckets of similar length, and trains on one bucket at a time. The dashed"
            " lines are the buckets' edges, in frames."
        )
    x = _histogram(chart, rows, "length", (0, limit), Message("seconds"))
    labelled = -math.inf
    for edge in (edge for edge in scan.stock_boundaries if seconds and edge * seconds <= limit):
        place = x(edge * (seconds or 0))
        chart.boundaries.append((place, str(edge) if place - labelled > 26 else ""))
        labelled = place if chart.boundaries[-1][1] else labelled
    if findings_of(scan.findings, batches.empty_first_bucket) and len(chart.boundaries) > 1:
        chart.empty_span = (chart.boundaries[0][0], chart.boundaries[1][0])
    return chart


def bucket_fill(scan: Scan) -> Chart | None:
    buckets, seconds = (scan.batching.buckets if scan.batching else None) or (), scan.frame_seconds or 0
    if not any(bucket.rows for bucket in buckets):
        return None
    caption = "Each bucket is filled up to whole batches by repeating its own clips. Fewer repeats are better."
    chart = Chart("buckets", "Bucket fill", caption, "bucket, up to seconds", "rows an epoch")
    chart.legend = {"good": Message("rows"), "faint": Message("repeats")}
    y, slot = chart.y_axis(max(bucket.rows + bucket.repeats for bucket in buckets)), (RIGHT - LEFT) / len(buckets)
    for index, bucket in enumerate(buckets):
        label = Message(
            "{low:.1f} to {high:.1f} s: {rows}, {repeats}",
            low=bucket.low * seconds,
            high=bucket.high * seconds,
            rows=words.count(bucket.rows, "row"),
            repeats=words.count(bucket.repeats, "repeat"),
        )
        ranges = {"length": [(bucket.low + 0.5) * seconds, (bucket.high + 0.5) * seconds]}
        for kind, start, end in (("good", 0, bucket.rows), ("faint", bucket.rows, bucket.rows + bucket.repeats)):
            bar = LEFT + (index + 0.15) * slot, y(end), 0.7 * slot, y(start) - y(end)
            chart.add(bar, kind, label, ranges=ranges, equals={"fate": "used"})
        if index % (len(buckets) // 12 + 1) == 0:
            chart.x_ticks.append((LEFT + (index + 0.5) * slot, f"{bucket.high * seconds:.1f}"))
    return chart


def text_against_duration(scan: Scan) -> Chart | None:
    misfits = findings_of(scan.findings, quality.speech_rate_outlier, text.more_tokens_than_frames, text.phoneme_rate)
    rows = _training(scan, seconds=pl.col("seconds"), text_length=pl.col("text_length"), odd=named_by(misfits))
    if rows.is_empty():
        return None
    caption = "Clips of one voice lie along a line. One far from it may have the wrong transcript."
    chart = Chart("pace", "Text against duration", caption, Message("seconds"), Message("characters"))
    chart.legend = {"good": Message("fits"), "odd": "does not fit"}
    longest, wordiest = (
        max(rows.select(pl.min_horizontal(pl.col(name).max(), 3 * pl.col(name).quantile(0.98))).item(), 1) * 1.05
        for name in ("seconds", "text_length")
    )
    x, y = chart.x_axis(0, longest), chart.y_axis(wordiest)
    cells = rows.group_by(_bin("seconds", 0, longest, 56), _bin("text_length", 0, wordiest, 24)).agg(
        total=pl.len(), odd=pl.col("odd").any()
    )
    fullest = cells.select(pl.col("total").max()).item()
    for across, up, total, odd in cells.sort("odd", "seconds", "text_length").rows():
        seconds, characters = (across + 0.5) * longest / 56, (up + 0.5) * wordiest / 24
        label = Message(
            "about {seconds:.1f} s and {characters:.0f} characters: {rows}",
            seconds=seconds,
            characters=characters,
            rows=words.count(total, "row"),
        )
        ranges = {"seconds": _span(across, 0, longest, 56), "text_length": _span(up, 0, wordiest, 24)}
        radius = 4 if odd else round(2.2 + 2 * math.sqrt(total / fullest), 1)
        chart.add((x(seconds), y(characters), radius, None), "odd" if odd else "good", label, ranges=ranges)
    return chart


def loudness(scan: Scan) -> Chart | None:
    outliers = findings_of(scan.findings, quality.loudness_outlier)
    rows = _training(scan, loudness=pl.col("loudness"), odd=named_by(outliers))
    if rows.is_empty():
        return None
    caption = "How loud the clips sound. One narrow heap is best."
    chart = Chart("loudness", Message("Loudness"), caption, "LUFS: louder to the right", Message("rows"))
    chart.legend = {"good": Message("usual"), "odd": "stands out"}
    quietest, loudest = rows.select(low=pl.col("loudness").min(), high=pl.col("loudness").max()).row(0)
    _histogram(chart, rows, "loudness", (math.floor(quietest) - 2, math.ceil(loudest) + 2), "LUFS")
    return chart


def speakers(scan: Scan) -> Chart | None:
    table = scan.speakers.drop_nulls("speaker")
    if table.height < 2:
        return None
    caption = "How much audio each speaker has."
    if table.height > _MOST_SPEAKERS:
        rest = Message("The {shown} largest of {total:,} are shown.", shown=_MOST_SPEAKERS, total=table.height)
        caption = sentences(caption, rest)
    chart = Chart("speakers", Message("Speakers"), caption, Message("speaker"), Message("minutes"))
    top = table.head(_MOST_SPEAKERS).select("speaker", "rows", "seconds").rows()
    y, slot = chart.y_axis(top[0][2] / 60, whole=False), (RIGHT - LEFT) / len(top)
    for index, (name, rows, seconds) in enumerate(top):
        label = Message(
            "speaker {name}: {rows}, {duration}",
            name=words.shortened(name, 40),
            rows=words.count(rows, "row"),
            duration=words.duration(seconds),
        )
        height = max(BOTTOM - y(seconds / 60), 1.5)
        bar = LEFT + (index + 0.15) * slot, BOTTOM - height, 0.7 * slot, height
        chart.add(bar, "good", label, equals={"speaker": name})
        chart.x_ticks.append((LEFT + (index + 0.5) * slot, words.shortened(name, max(int(slot / 7), 6))))
    return chart
