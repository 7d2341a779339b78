"""VITS and the descendants that kept its G_*.pth and D_*.pth."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core.messages import Message
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import (
    PARTS,
    SIZES,
    STALE_OPTIMIZER,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
    Expectation,
    Reaction,
    Start,
)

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
ASSERTS_FILE = Reaction("crash", exception="AssertionError")
BACK_TO_PRETRAINED = Reaction(
    "damage", "The trainer hides the error, and starts again at epoch 1, from its pretrained model if it has one."
)
# The optimizer is loaded first, and compares only the number of parameters.
OPTIMIZER_FIRST = {**dict.fromkeys(PARTS, STARTS_OVER), **dict.fromkeys(SIZES, STALE_OPTIMIZER)}
FORGIVING = CheckpointLoader(needs=COUNTERS, reactions=TAKES_WHAT_FITS, on_error=STARTS_OVER)
RESUMES = replace(FORGIVING, needs=(*COUNTERS, "optimizer"), with_optimizer=OPTIMIZER_FIRST)


def expect_generator(
    context: Context, bands: int | None = None, hops: Mapping[expect.Kernels, str] = HOPS, rate: int | None = None
) -> list[Expectation]:
    """What the whole family has in common. Give `rate` where users choose that, and the hop follows from it."""
    hop = expect.number(context, "data.hop_length")
    for_hop = Message("a hop of {hop}", hop=hop) if hop else ""
    purpose = Message("{rate} Hz", rate=rate) if rate else for_hop
    kernels, fft = "model.upsample_kernel_sizes", "data.filter_length"
    return [
        expect.model("enc_p.", "enc_q.", "dec.", "emb_g."),
        expect.spectrum(
            "enc_q.pre.weight", expect.number(context, fft), Message("the config") if bands else fft, bands
        ),
        expect.upsampling("dec.ups", context.given(kernels), kernels, purpose, hops),
        expect.width(context, "enc_q.pre.weight", 0, "model.hidden_channels"),
        expect.width(context, "dec.conv_pre.weight", 0, "model.upsample_initial_channel"),
        expect.width(context, "dec.cond.weight", 1, "model.gin_channels"),
        expect.noted_beside(context, "data.sampling_rate", "{found} Hz"),
        expect.noted_beside(context, "data.hop_length", "a hop of {found}"),
    ]


def expect_symbols(context: Context, stock: int, copied: object = None) -> Expectation:
    """A symbol that is listed twice has two rows. Some forks have `copied` their table into the config."""
    source = context.source(_TABLE)
    listed = source.constants().get("symbols") if source else copied
    if isinstance(listed, list | tuple | str):
        count = len(listed)
        setting = (
            Message("{file} has {count}", file=_TABLE, count=count)
            if source
            else Message("the config has {count}", count=count)
        )
        return expect.symbols(SYMBOLS, count, setting)
    return expect.symbols(
        SYMBOLS, None if source else stock, Message("the stock {file} has {count}", file=_TABLE, count=stock)
    )


def expect_speakers(context: Context, key: str = "data.n_speakers", fewest: int = 1) -> Expectation:
    return expect.speakers(SPEAKERS, expect.number(context, key), key, fewest)


def count_mels(context: Context) -> int | None:
    uses_mels = context.given("model.use_mel_posterior_encoder") is True
    return 80 if uses_mels else None


def plan_in_folder(
    context: Context, folder: Path | None, loader: CheckpointLoader, expects: list[Expectation]
) -> CheckpointPlan:
    """For trainers whose one way to fine-tune is to resume from files that the user puts into the run's folder."""
    if path := find.named(context):
        return CheckpointPlan(pretrained=loader.start(path, expects))
    path = find.newest(folder, "G_*.pth")
    return CheckpointPlan(loader.start(path, expects, find.newest(folder, "D_*.pth") or find.partner_of(path)))


def choose_loader(context: Context, skips_optimizer: bool = True) -> CheckpointLoader:
    """`skips_optimizer` is the trainer's default."""
    return FORGIVING if context.given("train.skip_optimizer", skips_optimizer) else RESUMES


def find_earlier_run(
    folders: Iterable[Path], loader: CheckpointLoader, expects: tuple[Expectation, ...]
) -> Start | None:
    """The discriminator is loaded first, so without one there is no resuming."""
    for folder in folders:
        if (generator := find.newest(folder, "G_*.pth")) and (discriminator := find.newest(folder, "D_*.pth")):
            return loader.start(generator, expects, discriminator)
    return None


def start_from(
    context: Context, usual: Path | None, loader: CheckpointLoader, expects: Iterable[Expectation]
) -> Start | None:
    """The file of --checkpoint, or else the `usual` one with its discriminator."""
    if path := find.named(context):
        return loader.start(path, expects)
    return loader.start(usual, expects, find.partner_of(usual))
