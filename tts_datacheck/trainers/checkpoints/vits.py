"""VITS and the descendants that kept its G_*.pth and D_*.pth."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tts_datacheck.formats.context import Context
from tts_datacheck.trainers.base import Setup
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import (
    NOT_STRICT,
    PARTS,
    RESETS,
    SIZES,
    STALE_OPTIMIZER,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
    Expectation,
    Misfit,
    MisfitKind,
    Reaction,
    Start,
    Weights,
)
from tts_datacheck.trainers.checkpoints.expect import number

SYMBOLS, SPEAKERS = "enc_p.emb.weight", "emb_g.weight"
_TABLE = "text/symbols.py"
COUNTERS = ("iteration", "learning_rate")
HOPS = {
    (16, 16, 4, 4): "a hop of 256",
    (16, 16, 8): "a hop of 256",
    (16, 16, 8, 2, 2): "a hop of 512",
    (16, 16, 4, 4, 4): "a hop of 512",
}
STARTS_OVER = Reaction("damage", "The trainer hides the error, and starts at epoch 1 without these weights.")
NO_PRETRAINED = Reaction("damage", "The trainer then starts from nothing, which takes far more data and time.")
# The optimizer is loaded first, and compares only the number of parameters.
OPTIMIZER_FIRST = {**dict.fromkeys(PARTS, STARTS_OVER), **dict.fromkeys(SIZES, STALE_OPTIMIZER)}
_HALF_LOADED = Reaction(
    "damage", "The trainer hides the error, and starts at epoch 1 with those layers and the discriminator untrained."
)
_VITS = CheckpointLoader(
    needs=COUNTERS,
    needs_filled=("optimizer",),
    reactions={**dict.fromkeys(PARTS, STARTS_OVER), **dict.fromkeys(SIZES, _HALF_LOADED)},
    with_optimizer=OPTIMIZER_FIRST,
    on_error=STARTS_OVER,
)
_FAST = CheckpointLoader(
    needs=COUNTERS,
    reactions=NOT_STRICT,
    on_no_file=Reaction("crash", exception="AssertionError"),
)
FORGIVING = CheckpointLoader(needs=COUNTERS, reactions=TAKES_WHAT_FITS, on_error=STARTS_OVER)
RESUMES = replace(FORGIVING, needs=(*COUNTERS, "optimizer"), with_optimizer=OPTIMIZER_FIRST)
_SO_VITS = replace(RESUMES, reactions={**TAKES_WHAT_FITS, MisfitKind.ABSENT: replace(RESETS, effect="advice")})
_MELO = CheckpointLoader(
    reactions={**TAKES_WHAT_FITS, MisfitKind.SYMBOLS: replace(RESETS, effect="advice")},
    on_no_file=_FAST.on_no_file,
)


def generator(
    context: Context, bands: int | None = None, hops: Mapping[expect.Kernels, str] = HOPS, rate: int | None = None
) -> list[Expectation]:
    """What the whole family has in common. Give `rate` where users choose that, and the hop follows from it."""
    hop = number(context, "data.hop_length")
    purpose = f"{rate} Hz" if rate else f"a hop of {hop}" if hop else ""
    kernels, fft = "model.upsample_kernel_sizes", "data.filter_length"
    return [
        expect.model("enc_p.", "enc_q.", "dec.", "emb_g."),
        expect.spectrum("enc_q.pre.weight", number(context, fft), "the config" if bands else fft, bands),
        expect.upsampling("dec.ups", context.given(kernels), kernels, purpose, hops),
        expect.width(context, "enc_q.pre.weight", 0, "model.hidden_channels"),
        expect.width(context, "dec.conv_pre.weight", 0, "model.upsample_initial_channel"),
        expect.width(context, "dec.cond.weight", 1, "model.gin_channels"),
        expect.noted_beside(context, "data.sampling_rate", "{} Hz"),
        expect.noted_beside(context, "data.hop_length", "a hop of {}"),
    ]


def table(context: Context, stock: int, copied: object = None) -> Expectation:
    """A symbol that is listed twice has two rows. Some forks have `copied` their table into the config."""
    source = context.source(_TABLE)
    listed = source.constants().get("symbols") if source else copied
    if isinstance(listed, list | tuple | str):
        return expect.symbols(SYMBOLS, len(listed), f"{_TABLE} has" if source else "the config has")
    return expect.symbols(SYMBOLS, None if source else stock, f"the stock {_TABLE} has")


def voices(context: Context, fewest: int = 1) -> Expectation:
    return expect.speakers(SPEAKERS, number(context, "data.n_speakers"), "data.n_speakers", fewest)


def mels(context: Context) -> int | None:
    uses_mels = context.given("model.use_mel_posterior_encoder") is True
    return 80 if uses_mels else None


def in_folder(
    context: Context, folder: Path | None, loader: CheckpointLoader, expects: list[Expectation]
) -> CheckpointPlan:
    """For trainers whose one way to fine-tune is to resume from files that the user puts into the run's folder."""
    if path := find.named(context):
        return CheckpointPlan(pretrained=Start(path, loader, tuple(expects)))
    if (path := find.newest(folder, "G_*.pth")) is None:
        return CheckpointPlan()
    partners = tuple(filter(None, [find.newest(folder, "D_*.pth")])) or find.discriminator_of(path)
    return CheckpointPlan(Start(path, loader, tuple(expects), partners))


def _run_folder(context: Context) -> Path | None:
    """The -m of the command is not known. A folder in logs/ is this run's unless its config names another list."""
    if context.config is None:
        return None
    if context.config.path.parent.parent.name == "logs":
        return context.config.path.parent
    folders = list(_own_folders(context))
    return folders[0] if len(folders) == 1 else None


def _own_folders(context: Context) -> Iterator[Path]:
    key = "data.training_files"
    for folder in {path.parent for path in context.root.glob("logs/*/G_*.pth")}:
        copy = folder / "config.json"
        if not os.path.exists(copy) or expect.config_value(copy, key) == context.given(key):
            yield folder


def _layout(context: Context) -> Expectation:
    """Settings that change the number of parameters, on which the optimizer fails before any size is compared."""
    sdp, flows = context.given("model.use_sdp", True), context.given("model.use_transformer_flows")
    layers = number(context, "model.n_layers")

    def misfits(weights: Weights) -> Iterator[Misfit]:
        if isinstance(sdp, bool) and weights.has("dp."):
            setting = f"model.use_sdp is {str(sdp).lower()}"
            yield from expect.part("dp.flows.", sdp, "stochastic duration predictor", setting)(weights)
        attends = any(name.startswith("flow.") and "attn_layers." in name for name in weights.shapes)
        if isinstance(flows, bool) and weights.has("flow.") and attends != flows:
            found = f"has {'' if attends else 'no '}transformers in its flows"
            difference = f"{found}, but model.use_transformer_flows is {str(flows).lower()}"
            yield Misfit(MisfitKind.ABSENT if flows else MisfitKind.EXTRA, difference)
        depth = len(expect.kernels_of(weights, "enc_p.encoder.ffn_layers", "conv_1.weight"))
        if depth and layers and depth != layers:
            difference = f"has a text encoder of {depth} layers, but model.n_layers is {layers}"
            yield Misfit(MisfitKind.ABSENT if depth < layers else MisfitKind.EXTRA, difference)

    return misfits


def vits(context: Context, setup: Setup) -> CheckpointPlan:
    expects = [table(context, 178, context.given("symbols")), *generator(context, mels(context)), _layout(context)]
    if setup.script == "train_ms.py":
        expects.append(voices(context, fewest=2))
    elif context.config:
        expects.append(expect.speakers(SPEAKERS, 1, "the number of speakers of train.py", fewest=2))
    return in_folder(context, _run_folder(context), _VITS, expects)


def vits_fast(context: Context, setup: Setup) -> CheckpointPlan:
    listed = context.given("symbols")
    symbols = expect.symbols(SYMBOLS, len(listed) if isinstance(listed, list) else None, "the config has")
    expects = (symbols, *generator(context))  # a table of speakers of any size is accepted
    path = find.named(context) or context.root / "pretrained_models" / "G_0.pth"
    return CheckpointPlan(
        pretrained=Start(path, _FAST, expects, () if find.named(context) else find.discriminator_of(path))
    )


def skipping_optimizer(context: Context) -> CheckpointLoader:
    return FORGIVING if context.given("train.skip_optimizer", True) else RESUMES


def bert_vits2(context: Context, setup: Setup) -> CheckpointPlan:
    folders = (home / "models" for home in find.homes(context, setup))
    expects = [
        table(context, 112),
        voices(context),
        expect.side("enc_p.ja_bert_proj.weight", 1, 1024, "Japanese BERT features {} wide", "this version's are"),
        *generator(context, mels(context)),
    ]
    return in_folder(context, next(filter(os.path.isdir, folders), None), skipping_optimizer(context), expects)


def melotts(context: Context, setup: Setup) -> CheckpointPlan:
    """Its pretrained model is downloaded at the start. A run's own checkpoints are then loaded over it."""
    expects = [table(context, 219), voices(context), *generator(context)]
    if path := find.named(context) or context.resolve(context.given("pretrain_G")):
        return CheckpointPlan(pretrained=Start(path, _MELO, tuple(expects)), keys=("pretrain_G",))
    folder = context.root / "logs" / context.config.path.parent.name if context.config else None
    return in_folder(context, folder, skipping_optimizer(context), expects)


def so_vits_svc(context: Context, setup: Setup) -> CheckpointPlan:
    volume = context.given("model.vol_embedding")
    expects = [
        expect.width(context, "pre.weight", 1, "model.ssl_dim", "features {} wide"),
        expect.speakers(SPEAKERS, number(context, "model.n_speakers"), "model.n_speakers"),
        expect.part(
            "emb_vol.",
            volume if isinstance(volume, bool) else None,
            "volume embedding",
            f"model.vol_embedding is {str(volume).lower()}",
        ),
        *generator(context),
    ]
    return in_folder(context, context.root / "logs" / "44k", _SO_VITS, expects)
