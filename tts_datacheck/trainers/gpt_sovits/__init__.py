"""GPT-SoVITS. Both stages train from an experiment folder, which preprocessing makes from a raw list."""

from dataclasses import replace
from pathlib import Path

from tts_datacheck.core.messages import Message
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.gpt_sovits import experiment, raw_list, s1, s2

_UPSTREAM, _COMMIT = "RVC-Boss/GPT-SoVITS", experiment.COMMIT
_MARKS = ("GPT_SoVITS/s2_train.py",)
_AMOUNT = kit.Amount("The trainer's README says that 1 minute is enough for fine-tuning", minutes=1)
_CLIP_LENGTHS = kit.Lengths(good=3.0)  # a clip of 3 to 10 s can serve as the reference too


def _is_raw(context: kit.Context) -> bool:
    target = context.target
    return bool(context.source_format) or (
        target is not None and target.is_file() and not experiment.is_experiment(target)
    )


def _setup_s1(context: kit.Context) -> kit.Setup:
    return raw_list.setup(replace(context, config=None)) if _is_raw(context) else s1.setup(context)


def _setup_s2(context: kit.Context) -> kit.Setup:
    if _is_raw(context):
        return raw_list.setup(context)
    if context.options.config or context.options.trainer == "gpt-sovits-s2":
        return s2.setup(context, None)
    return replace(s2.setup(context, s1.on_the_side(context)), title="GPT-SoVITS")


def _data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    if experiment.is_experiment(target):
        return kit.Fit.CERTAIN
    return kit.fit_by_share(sample, lambda row: len(row) == 4 and len(row[2].strip()) <= 10)


S1 = kit.Trainer(
    name="gpt-sovits-s1",
    title=Message("GPT-SoVITS (GPT stage)"),
    upstream=_UPSTREAM,
    commit=_COMMIT,
    releases=experiment.RELEASES,
    setup=_setup_s1,
    keys_file=Path(__file__).with_name("gpt-sovits-s1.keys.json"),
    checkpoints=s1.checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(*raw_list.GATES, s1.RELEASE_GATE),
    amount=_AMOUNT,
    clip_lengths=_CLIP_LENGTHS,
    programs=("GPT_SoVITS/s1_train.py", "s1_train.py"),
    aliases=("gpt-sovits",),
    detect=kit.Detect(
        keys=[["train_semantic_path"], ["train_phoneme_path"], ["model.EOS"]],
        marks=_MARKS,
        traces=r"s1_train|\bAR/",
        code=(r"s1_train\w*\.py:.*", ".*:init_batch"),
        data_keys=s1.PATH_KEYS,
    ),
)
S2 = kit.Trainer(
    name="gpt-sovits-s2",
    title=Message("GPT-SoVITS (SoVITS stage)"),
    upstream=_UPSTREAM,
    commit=_COMMIT,
    releases=experiment.RELEASES,
    setup=_setup_s2,
    keys_file=Path(__file__).with_name("gpt-sovits-s2.keys.json"),
    checkpoints=s2.checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(kit.NOT_JSON, *raw_list.GATES),
    amount=_AMOUNT,
    clip_lengths=_CLIP_LENGTHS,
    programs=("GPT_SoVITS/s2_train.py", "s2_train.py"),
    aliases=("gpt-sovits",),
    detect=kit.Detect(
        keys=[["s2_ckpt_dir"], ["content_module"], ["model.semantic_frame_rate"]],
        not_keys=["data.training_files"],
        data=_data_fit,
        marks=_MARKS,
        traces=r"s2_train|gpt.sovits.*/module/",
        code=(r"s2_train\w*\.py:.*",),
        data_keys=(s2.FOLDER_KEY,),
        own_config=lambda target: target / "config.json",
    ),
)
