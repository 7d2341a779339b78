"""GPT-SoVITS. Both stages train from an experiment folder, which preprocessing makes from a raw list."""

from dataclasses import replace
from pathlib import Path

from tts_datacheck.config.read import Config
from tts_datacheck.trainers.base import CERTAIN, LIKELY, NO, RELATIVE, Setup, Trainer
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.gpt_sovits import experiment, raw_list, s1, s2

_UPSTREAM = ("RVC-Boss/GPT-SoVITS", "48b1a01")
_MARKS = ("GPT_SoVITS/s2_train.py",)


def _is_raw(context: Context) -> bool:
    target = context.target
    return context.corpus or (target is not None and target.is_file() and not experiment.is_experiment(target))


def _setup_s1(context: Context) -> Setup:
    return raw_list.setup(replace(context, config=None)) if _is_raw(context) else s1.setup(context)


def _setup_s2(context: Context) -> Setup:
    if _is_raw(context):
        return raw_list.setup(context)
    # A repair answers for the stage that it was asked about.
    both = context.options.config is None and context.options.trainer is None and not context.repairing
    return s2.setup(context, s1.on_the_side(context) if both else None)


def _s1_fit(config: Config) -> int:
    return CERTAIN if any(map(config.has, ("train_semantic_path", "train_phoneme_path", "model.EOS"))) else NO


def _s2_fit(config: Config) -> int:
    own = any(map(config.has, ("s2_ckpt_dir", "content_module", "model.semantic_frame_rate")))
    return CERTAIN if own and not config.has("data.training_files") else NO


def _data_fit(target: Path, sample: list[list[str]]) -> int:
    if experiment.is_experiment(target):
        return CERTAIN
    raw = sum(len(row) == 4 and len(row[2].strip()) <= 10 for row in sample)
    return LIKELY if raw * 2 > len(sample) else RELATIVE if raw else NO


S1 = Trainer(
    "gpt-sovits-s1",
    "GPT-SoVITS (GPT stage)",
    *_UPSTREAM,
    _setup_s1,
    _s1_fit,
    marks=_MARKS,
    programs=("GPT_SoVITS/s1_train.py", "s1_train.py"),
    traces=r"s1_train|\bAR/",
    data_keys=s1.PATH_KEYS,
)
S2 = Trainer(
    "gpt-sovits-s2",
    "GPT-SoVITS (SoVITS stage)",
    *_UPSTREAM,
    _setup_s2,
    _s2_fit,
    _data_fit,
    marks=_MARKS,
    programs=("GPT_SoVITS/s2_train.py", "s2_train.py"),
    traces=r"s2_train|gpt.sovits.*/module/",
    data_keys=(s2.FOLDER_KEY,),
    own_config=lambda target: target / "config.json",
)
