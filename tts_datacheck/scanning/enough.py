"""Is there enough speech, and does the batch size suit it? The answer is no finding, and changes no exit code.

Each trainer's `Amount` is from its own repository: the README of GPT-SoVITS, VoxCPM, StyleTTS2 and DDSP-SVC; Coqui's
xtts_demo.py and docs/source/training/finetuning.md; RVC's docs/en/faq_en.md; VITS-fast's DATA_EN.MD; Style-Bert-VITS2's
docs/FAQ.md; and Guides/Datasets/Create-Datasets.md in IAHispano/Applio-Docs, June 2024.
"""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import TRAIN, BatchFit, Enough, Scan, named_by
from tts_datacheck.rules.audio import SILENT
from tts_datacheck.scanning.good_speech import measure_good
from tts_datacheck.trainers import TRAINERS
from tts_datacheck.trainers.base import Amount, Setup

# A rule of thumb: with fewer batches an epoch, every step sees much the same clips.
_FEWEST_BATCHES, _SMALLEST_BATCH = 4, 4
_SECONDS_FROM_SCRATCH = 5 * 3600  # another; LJ Speech, on which most models were tuned, has 24 hours
_ROWS_WORTH_STREAMING = 10_000  # it saves memory, but takes a while to start


def measure_amount(scan: Scan, setup: Setup) -> Enough:
    """A training clip is usable if it reaches the model without a fault. It counts once, however often it is listed."""
    amount, rows = TRAINERS[scan.trainer].amount, scan.rows
    meant = pl.col("split").is_in([split.name for split in setup.splits] if setup.joint_route else [TRAIN])
    usable = USED & ~named_by(item for item in scan.findings if item.effect != "advice")
    usable &= ~SILENT.fill_null(False)
    clip = pl.coalesce("identity", pl.col("row").hash())
    clips = rows.lazy().filter(meant).select("speaker", "seconds", clip=clip, usable=usable)
    if rows["identity"].n_unique() < rows.height:  # grouping a million clips that are all different takes 150 MB
        clips = clips.group_by("speaker", "clip").agg(pl.col("seconds").first(), pl.col("usable").any())
    if_known = pl.when(pl.col("seconds").count() > 0).then
    speakers = clips.group_by("speaker").agg(
        seconds=if_known(pl.col("seconds").filter("usable").sum().round(6)),
        listed_seconds=if_known(pl.col("seconds").sum().round(6)),
        clips=pl.col("usable").sum(),
    )
    speakers = speakers.with_columns(
        seconds_of_all=pl.sum("listed_seconds"),
        minutes=(pl.col("seconds") / 60).round(3),
        listed_minutes=(pl.col("listed_seconds") / 60).round(3),
    )
    has, asked = ("clips", amount.clips) if amount.clips else ("minutes", amount.minutes)
    table = speakers.with_columns(enough=pl.col(has) >= pl.lit(asked, pl.Float64)).sort("minutes", "speaker")
    return Enough(
        with_seconds=table.collect(engine="in-memory" if rows.height < _ROWS_WORTH_STREAMING else "auto"),
        documentation=amount.says,
        minutes_asked=amount.minutes,
        clips_asked=amount.clips,
        batch=batch_fit(scan, setup),
        start=_recommend_start(scan, amount),
        good=measure_good(scan, meant, usable),
    )


def _recommend_start(scan: Scan, amount: Amount) -> str | None:
    seconds, has_one = scan.training.seconds, any(item.name == "checkpoint" for item in scan.settings)
    if has_one or not amount.start or seconds >= _SECONDS_FROM_SCRATCH:
        return None
    little = Message("{length} is too little to train on from nothing.", length=words.duration(seconds))
    return sentences(little, amount.start, "Name it with --checkpoint.")


def batch_fit(scan: Scan, setup: Setup) -> BatchFit | None:
    rows = scan.rows.select((USED & (pl.col("split") == TRAIN)).sum()).item()
    values = {item.name.rpartition(".")[2]: item.value for item in setup.resolved.settings}
    size, gpus = values.get("batch_size"), values.get("gpus")
    if not rows or not isinstance(size, int) or size < 1:
        return None
    largest = rows // (_FEWEST_BATCHES * (gpus if isinstance(gpus, int) else 1))
    suits = size <= largest
    better = 1 << (largest.bit_length() - 1) if not suits and largest >= _SMALLEST_BATCH else None
    return BatchFit(size=size, rows=rows, suits=suits, better_size=better)
