"""Style-Bert-VITS2, a descendant of Bert-VITS2 that adds a style vector to each clip."""

import os
from pathlib import Path

from tts_datacheck.config.read import read_config
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.context import Context
from tts_datacheck.trainers.base import Amount, Detect, Fit, Setup, Trainer, config_beside, mostly
from tts_datacheck.trainers.steps import lists
from tts_datacheck.trainers.steps.phoneme_lists import CLIP_LENGTHS
from tts_datacheck.trainers.style_bert_vits2 import checkpoint, esd, preprocessing, training

KEYS = ([training.JP_EXTRA], ["model_name", "data.spk2id", "train.freeze_style"], ["data.style2id"])


def setup(context: Context) -> Setup:
    target = context.target
    if target and not context.source_format and target.is_dir():
        is_prepared = os.path.exists(target / training.LIST) or not os.path.exists(target / esd.LIST)
        target = target / (training.LIST if is_prepared else esd.LIST)
    sample = context.sample(target)
    is_raw = target and (target.name == esd.LIST or mostly(sample, lambda row: len(row) == 4))
    if target and context.resolve(context.given(lists.LISTS[0])) == target:
        is_raw = False
    return (
        preprocessing.setup(context, target)
        if context.source_format or is_raw
        else training.setup(context, target, preprocessing.IDLE_GATES)
    )


def data_fit(target: Path, sample: list[list[str]]) -> Fit:
    """Its parent has lists of the same names and columns, so the config, the checkout or the layout has to tell."""
    home = target if target.is_dir() else target.parent
    if target.is_dir() and not any(os.path.isfile(home / name) for name in (esd.LIST, training.LIST)):
        return Fit.NO
    if not target.is_dir() and target.suffix != ".list" and not any(len(row) in (4, 7) for row in sample):
        return Fit.NO
    try:
        config = read_config(config_beside(target))
        return Fit.CERTAIN if any(all(map(config.has, group)) for group in KEYS) else Fit.NO
    except DatacheckError:
        checkout = home.parent.parent
    if os.path.isfile(checkout / "bert_gen.py"):
        return Fit.CERTAIN if os.path.isfile(checkout / training.STYLE_STEP) else Fit.NO
    # The parent's rows name whole paths.
    counts_from_inside = not mostly(
        sample, lambda row: os.path.isfile(checkout / row[0]) or os.path.isabs(row[0])
    ) 
    is_raw = (home / esd.RAW).is_dir() and os.path.isfile(home / esd.LIST) and counts_from_inside
    return Fit.CERTAIN if is_raw or (any(home.glob("wavs/*.wav.npy")) and any(home.glob("wavs/*.bert.pt"))) else Fit.NO


STYLE_BERT_VITS2 = Trainer(
    name="style-bert-vits2",
    title="Style-Bert-VITS2",
    upstream="litagin02/Style-Bert-VITS2",
    commit="66de777",
    setup=setup,
    checkpoints=checkpoint.plan,
    config_keys=Path(__file__).with_name("keys.json"),
    amount=Amount("The trainer's FAQ sets no least amount, but reports that a few minutes can do"),
    clip_lengths=CLIP_LENGTHS,
    programs=training.SCRIPTS,
    scripts=training.SCRIPTS,
    detect=Detect(
        keys=KEYS,
        data=data_fit,
        marks=(training.STYLE_STEP, "style_bert_vits2"),
        traces=r"style.bert.vits|train_ms_jp_extra|default_style\.py",
        own_config=config_beside,
    ),
    aliases=("sbv2",),
    only_flags=training.SWITCHES,
)
