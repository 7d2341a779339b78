"""VITS, and any fork of it that has no module of its own."""

from itertools import chain
from pathlib import Path

from tts_datacheck.config.read import Config
from tts_datacheck.trainers.base import LIKELY, NO, RELATIVE, Setup, Trainer
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.shared import vits_family as family
from tts_datacheck.trainers.shared.cleaners import STOCK_CLEANERS
from tts_datacheck.trainers.shared.settings import SettingsReader
from tts_datacheck.trainers.vits2 import has_vits2_keys


def setup(context: Context) -> Setup:
    reader = SettingsReader(context)
    settings = family.read_settings(reader, STOCK_CLEANERS, skips_unknown=False)
    validation = chain(family.start_up(settings), family.validating(settings))
    return family.assemble(reader, settings, (family.training(settings), validation))


def config_fit(config: Config) -> int:
    descends = config.has("data.training_files") or config.has("data.hop_length") or config.has("data.text_cleaners")
    if not descends or has_vits2_keys(config):
        return NO
    foreign = any(map(config.has, ("symbols", "speakers", "model.gen_istft_hop_size")))
    return LIKELY if config.has("data.text_cleaners") and not foreign else RELATIVE


def data_fit(target: Path, sample: list[list[str]]) -> int:
    fitting = sum(len(row) == 2 or (len(row) == 3 and not row[2].strip().isdigit()) for row in sample)
    return LIKELY if fitting * 2 > len(sample) else RELATIVE if fitting else NO


VITS = Trainer(
    "vits",
    "VITS",
    "jaywalnut310/vits",
    "2e561ba",
    setup,
    config_fit,
    data_fit,
    scripts=(family.SINGLE, family.MULTI),
    programs=(family.SINGLE, family.MULTI),
    marks=("configs/ljs_base.json", "configs/vctk_base.json"),
)
