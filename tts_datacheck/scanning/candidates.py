"""A list that names no trainer can belong to several. This works out what each would do with it."""

from collections.abc import Iterable
from dataclasses import replace

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import Scan
from tts_datacheck.measure.runner import Prober
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.discover import Found, discover
from tts_datacheck.trainers import TRAINERS
from tts_datacheck.trainers.base import Fit, Trainer


def of_a_table(found: Found, prober: Prober) -> tuple[Scan, ...]:
    """Nothing, once the user has named a trainer or given it settings."""
    context = found.context
    is_table = context.target is not None and context.target.suffix.lower() == ".csv" and context.target.is_file()
    if context.options.trainer or context.is_configured or not is_table:
        return ()
    unowned = replace(context, source_format=None)
    readers = (trainer for trainer in TRAINERS.values() if trainer.detect.own_corpus(unowned) >= Fit.LIKELY)
    is_known = found.trainer.detect.own_corpus(unowned) is Fit.CERTAIN
    return () if is_known else scans_by(readers, context.options, prober)


def scans_by(trainers: Iterable[Trainer], options: ScanOptions, prober: Prober) -> tuple[Scan, ...]:
    return tuple(filter(None, (_scan_by(trainer, options, prober) for trainer in trainers)))


def _scan_by(trainer: Trainer, options: ScanOptions, prober: Prober) -> Scan | None:
    """With the settings that the trainer's users would have to give, so that their absence is no false alarm."""
    options = replace(options, trainer=trainer.name, checkpoint=None)
    try:
        settings = {**trainer.detect.evident_settings(discover(options).context), **options.settings}
        dataset = pipeline.load(replace(options, settings=settings), prober)
        return pipeline.judge(dataset, prober, with_advice=False).scan
    except DatacheckError:  # a flag that only another of them takes
        return None
