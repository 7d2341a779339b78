"""Style-Bert-VITS2, a descendant of Bert-VITS2 that adds a style vector to each clip."""

import os
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.bert_vits2 import BERT_VITS2
from tts_datacheck.trainers.bert_vits2.bert_lists import CLIP_LENGTHS
from tts_datacheck.trainers.checkpoints import expect, find, generators
from tts_datacheck.trainers.shared import list_steps
from tts_datacheck.trainers.style_bert_vits2 import esd, preprocessing, training

KEYS = ([training.JP_EXTRA], ["model_name", "data.spk2id", "train.freeze_style"], ["data.style2id"])


def setup(context: kit.Context) -> kit.Setup:
    target = context.target
    if target and not context.source_format and target.is_dir():
        is_prepared = os.path.exists(target / training.LIST) or not os.path.exists(target / esd.LIST)
        target = target / (training.LIST if is_prepared else esd.LIST)
    sample = context.sample(target)
    is_raw = target and (target.name == esd.LIST or kit.mostly(sample, lambda row: len(row) == 4))
    if target and context.resolve(context.given(list_steps.LISTS[0])) == target:
        is_raw = False
    return preprocessing.setup(context, target) if context.source_format or is_raw else training.setup(context, target)


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    """Its parent has lists of the same names and columns, so the config, the checkout or the layout has to tell."""
    home = kit.folder_at(target)
    if target.is_dir() and not any(os.path.isfile(home / name) for name in (esd.LIST, training.LIST)):
        return kit.Fit.NO
    if not target.is_dir() and target.suffix != ".list" and not any(len(row) in (4, 7) for row in sample):
        return kit.Fit.NO
    if config := kit.read_if_valid(kit.config_beside(target)):
        return kit.Fit.CERTAIN.when(any(all(map(config.has, group)) for group in KEYS))
    checkout = home.parent.parent
    if os.path.isfile(checkout / "bert_gen.py"):
        return kit.Fit.CERTAIN.when(os.path.isfile(checkout / training.STYLE_STEP))
    # The parent's rows name whole paths.
    counts_from_inside = not kit.mostly(sample, lambda row: os.path.isfile(checkout / row[0]) or os.path.isabs(row[0]))
    is_raw = (home / esd.RAW).is_dir() and os.path.isfile(home / esd.LIST) and counts_from_inside
    return kit.Fit.CERTAIN.when(is_raw or (any(home.glob("wavs/*.wav.npy")) and any(home.glob("wavs/*.bert.pt"))))


_GOES_ON = kit.Reaction("damage", "The trainer only warns, and starts without these weights.")
_HALF_LOADED = kit.Reaction(
    "damage", "The trainer only warns, and leaves those layers and the discriminators untrained."
)
_PRETRAINED = kit.CheckpointLoader(
    weights=(), reactions={**kit.NOT_STRICT, **dict.fromkeys(kit.SIZES, _HALF_LOADED)}, on_error=_GOES_ON
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """It resumes from any G_*.pth in the model's folder, and else loads G_0.safetensors there."""
    expects = (
        generators.expect_speakers(context),
        expect.symbols(generators.SYMBOLS, 112, "this version has 112"),
        expect.switched_part(
            context, "enc_p.en_bert_proj.", training.JP_EXTRA, "layer for English (JP-Extra has none)", False
        ),
        *generators.expect_generator(context, generators.count_mels(context)),
    )
    resumes = generators.choose_loader(context, skips_optimizer=False)
    folder = find.subfolder(context, setup, "models")
    earlier, named = find.newest(folder, "G_*.pth"), find.named(context)
    resumed = resumes.start(earlier, expects)
    if named and named.suffix == ".pth":
        return kit.CheckpointPlan(resumed, resumes.start(named, expects))
    usual = folder / "G_0.safetensors" if folder else None
    return kit.CheckpointPlan(resumed, generators.start_from(context, usual, _PRETRAINED, expects))


def _in_checkout(context: kit.Context) -> str | None:
    stated = kit.stated_in(context.root / "style_bert_vits2/constants.py", r'^VERSION = "([\w.]{1,40})"')
    return kit.in_git(training.STYLE_STEP)(context) or stated


STYLE_BERT_VITS2 = kit.Trainer(
    name="style-bert-vits2",
    title="Style-Bert-VITS2",
    upstream="litagin02/Style-Bert-VITS2",
    commit="66de777",
    parent=BERT_VITS2,
    releases=kit.Releases(("66de777", "2.7.0"), _in_checkout),
    setup=setup,
    keys_file=Path(__file__).with_name("style-bert-vits2.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(training.NOT_JSON, *preprocessing.GATES),
    amount=kit.Amount("The trainer's FAQ sets no least amount, but reports that a few minutes can do"),
    clip_lengths=CLIP_LENGTHS,
    programs=training.SCRIPTS,
    scripts=training.SCRIPTS,
    detect=kit.Detect(
        keys=KEYS,
        data=data_fit,
        data_keys=list_steps.LISTS,
        marks=(training.STYLE_STEP, "style_bert_vits2"),
        traces=r"style.bert.vits|train_ms_jp_extra|default_style\.py",
        own_config=kit.config_beside,
    ),
    aliases=("sbv2",),
    only_flags=training.SWITCHES,
)
