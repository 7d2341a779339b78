"""DDSP-SVC's YAML config, in which an absent key is None."""

import filecmp
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import config, features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import find
from tts_datacheck.trainers.ddsp_svc.releases import REFLOW, RELEASES
from tts_datacheck.trainers.kit import AT_START, Crash, crashes
from tts_datacheck.trainers.shared.list_steps import NO_SAMPLES

TRAIN_PATH, VALID_PATH, DURATION = "data.train_path", "data.valid_path", "data.duration"
SPEAKERS, WIDTH, ENDINGS = "model.n_spk", "data.encoder_out_channels", "data.extensions"
RUN_FOLDER = "env.expdir"
TEMPLATES = ("configs/reflow.yaml", "configs/diffusion-fast.yaml", "configs/diffusion-new.yaml")  # newest first
IS_NONE = Crash(
    "TypeError", "The trainer stops with {exception} as soon as it needs the key.", says=r"'NoneType'|not NoneType"
)
_PLAIN_SCRIPT = "train.py"
SCRIPTS = {
    REFLOW: "train_reflow.py",
    **dict.fromkeys(("Diffusion", "DiffusionNew", "DiffusionFast"), "train_diff.py"),
    **dict.fromkeys(("Sins", "CombSub", "CombSubFast", "CombSubSuperFast"), _PLAIN_SCRIPT),
}
_ENCODER_WIDTHS = {
    **dict.fromkeys(("hubertsoft", "hubertbase", "contentvec", "cnhubertsoftfish"), 256),
    **dict.fromkeys(("hubertbase768", "hubertbase768l12", "contentvec768", "contentvec768l12"), 768),
    "hubertlarge1024l24": 1024,
}
NO_TABLE = Crash("FileNotFoundError", AT_START, says=r"pitch_aug_dict\.npy")
_UNKNOWN_MODEL = Crash("ValueError", AT_START, says=r"\[x\] Unknown Model")
_NO_MODEL_FILE = Crash("FileNotFoundError", AT_START, says=r"model_\d+\.pt", inside="load_model")
_RENAME = "Rename a pretrained model to model_0.pt, or move it out of that folder."


@dataclass(frozen=True, kw_only=True)
class DdspSettings:
    rate: int
    block: int
    duration: float
    endings: tuple[str, ...]
    encoder: str
    width: int
    speakers: int
    batch_size: int
    script: str
    caches_all: bool
    counts_frames: bool  # as branch 6.1 does, which never opens the audio

    @property
    def has_mels(self) -> bool:
        return self.script != _PLAIN_SCRIPT

    @property
    def features(self) -> tuple[str, ...]:
        """Their folders, in the order in which the loader opens them."""
        return ("f0", "volume", "aug_vol", "mel", "aug_mel", "units") if self.has_mels else ("f0", "volume", "units")

    @property
    def crop(self) -> int:
        return int(self.duration * self.rate / self.block)

    @property
    def encoder_width(self) -> int | None:
        return _ENCODER_WIDTHS.get(self.encoder)

    def other_width(self) -> kit.Check:
        encoder, width, key, value = self.encoder, self.encoder_width, WIDTH, self.width
        summary = Message(
            "The encoder {encoder} makes units {width} wide, but {key} is {value}",
            encoder=encoder,
            width=width,
            key=key,
            value=value,
        )
        advice = Message("Set it to {width}, as `datacheck fix` does. A pretrained model must be as wide.", width=width)
        differs = self.encoder_width not in (None, self.width)
        return config.inconsistent_keys(summary, advice, differs, kit.Edit.of(WIDTH, width), keys=(key,))


def _offered_models(version: kit.Version) -> tuple[str, ...]:
    """The usual one first."""
    if not version.is_before("6.0"):
        return tuple(SCRIPTS) if version.is_before("6.1") else (REFLOW,)
    return tuple(model for model in dict.fromkeys(("DiffusionFast", *SCRIPTS)) if model != REFLOW)


def usual_files(context: kit.Context) -> tuple[str, str]:
    """The config that the README starts from, and the run's folder that it names."""
    is_release = RELEASES.find(context).is_before("6.0")
    return (TEMPLATES[1], "exp/diffusion-test") if is_release else (TEMPLATES[0], "exp/reflow-test")


def run_folder(context: kit.Context) -> str:
    return str(context.given(RUN_FOLDER) or usual_files(context)[1])


def has_models(context: kit.Context) -> bool:
    return find.newest(context.resolve(run_folder(context)), "**/*.pt") is not None


def _check_run_folder(reader: kit.SettingsReader) -> None:
    """The trainer has no argument for a checkpoint: it loads the latest model in its run's folder."""
    context, listed = reader.context, run_folder(reader.context)
    if (start := find.named(context)) is None or not has_models(context):
        return
    folder = context.resolve(listed) or context.root
    own = filter(None, (find.existing(folder / "model_0.pt"), find.newest(folder, "model_[0-9]*.pt")))
    fresh = kit.unused_name(listed, lambda name: [context.resolve(name)])
    summary = Message("{folder} holds another model than that of --checkpoint", folder=listed)
    advice = Message("Set {key} to {folder}, as `datacheck fix` does.", key=RUN_FOLDER, folder=fresh)
    is_other = not any(os.path.isfile(start) and filecmp.cmp(start, path) for path in own)
    check = config.inconsistent_keys(summary, advice, is_other, kit.Edit.of(RUN_FOLDER, fresh))
    reader.add(kit.warns(check, "The trainer goes on from that one."))


def read_settings(reader: kit.SettingsReader) -> DdspSettings:
    version = RELEASES.find(reader.context)
    offered = _offered_models(version)
    model = reader.value("model.type", offered[0])
    must = Message("one of {choices}", choices=", ".join(offered))
    reader.refuse(_UNKNOWN_MODEL, "model.type", model, must, str(model) not in offered)
    is_later = not version.is_before("6.1")
    settings = DdspSettings(
        rate=reader.integer("data.sampling_rate", 44100),
        block=reader.integer("data.block_size", 512),
        duration=reader.number(DURATION, 2),
        endings=_read_endings(reader),
        encoder=reader.text("data.encoder"),
        width=reader.integer(WIDTH, 768, required=False),
        speakers=reader.integer(SPEAKERS, 1, required=False, least=0) if reader.context.given(SPEAKERS) else 1,
        batch_size=reader.batch_size("train.batch_size", 48),
        script=SCRIPTS.get(str(model), SCRIPTS[offered[0]]),
        caches_all=reader.boolean("train.cache_all_data", reader.config is None),
        counts_frames=is_later or (reader.context.given("model.n_aux_layers") is not None and model == REFLOW),
    )
    reader.accept(SPEAKERS, "model.n_aux_layers")
    _check_checkpoints(reader)
    _check_run_folder(reader)
    _check_vocoder(reader, settings)
    return settings


def _read_endings(reader: kit.SettingsReader) -> tuple[str, ...]:
    endings = reader.value(ENDINGS, ["wav"])
    given = endings if isinstance(endings, list) else [endings or "wav"]
    meant = [str(ending).lstrip("*.") for ending in given]
    is_wrong = not any(map(given.__contains__, meant)) or given is not endings
    raises = IS_NONE if endings is None else NO_SAMPLES
    reader.refuse(raises, ENDINGS, endings, "a list of endings without dots", is_wrong, meant or ["wav"])
    return tuple(meant or ["wav"])


def named_folder(reader: kit.SettingsReader, key: str, default: str) -> Path:
    named = reader.value(key, kit.MISSING if reader.context.target else default, reader.context.target is None, False)
    return reader.context.resolve(named) or reader.context.root / default


def _check_checkpoints(reader: kit.SettingsReader) -> None:
    """Any .pt file makes it load model_<the highest number>.pt, and 0 if no name holds a number."""
    folder = reader.context.resolve(reader.peek("env.expdir", ""))
    files = sorted(folder.rglob("*.pt")) if folder and os.path.isdir(folder) else []
    is_named = any(file.parent == folder and re.fullmatch(r"model_\d+\.pt", file.name) for file in files)
    path = (folder or Path()) / "model_0.pt"
    summary = (
        Message("{path} does not exist, though {other} does", path=words.shown(path), other=words.shown(files[0]))
        if files
        else ""
    )
    general = "env.expdir holds a .pt file, so the trainer loads a model_N.pt, and none has such a name"
    check = kit.Check(summary, _RENAME, bool(files) and not is_named, file=path, general=general)
    reader.add(crashes(replace(check, rule=features.missing_step.name), _NO_MODEL_FILE))


def _check_vocoder(reader: kit.SettingsReader, settings: DdspSettings) -> None:
    model = reader.context.resolve(reader.peek("vocoder.ckpt", ""))
    vocoder = kit.read_if_valid(model.parent / "config.json") if model and settings.has_mels else None
    if vocoder is None:
        return
    rate, block = vocoder.get("sampling_rate", settings.rate), vocoder.get("hop_size", settings.block)
    summary = Message(
        "The vocoder is for {rate} Hz and blocks of {block}, but the config has {config_rate} and {config_block}",
        rate=rate,
        block=block,
        config_rate=settings.rate,
        config_block=settings.block,
    )
    advice = "Set data.sampling_rate and data.block_size to the vocoder's, and run preprocess.py again."
    check = config.inconsistent_keys(summary, advice, (rate, block) != (settings.rate, settings.block))
    then = "Preprocessing prints one line, and writes no mel files."
    reader.add(crashes(check, NO_TABLE, then), "data.sampling_rate")
