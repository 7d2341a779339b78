"""Piper, whose two generations read one kind of list."""

from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.piper import checkpoint, current, installation, launch, older
from tts_datacheck.trainers.shared import tables


def setup(context: kit.Context) -> kit.Setup:
    return older.setup(context) if older.is_meant(context) else current.setup(context)


def _own_corpus(context: kit.Context) -> kit.Fit:
    """The list by itself proves nothing, but a cache of numbered rows beside it does."""
    if (source := tables.table_of(context)) is None:
        return kit.Fit.NO
    header = source.dialect.header
    if None in header and header[-1] != "text":
        return kit.Fit.NO  # to keep such columns, a repair would have to put them where Piper looks for the speaker
    return kit.Fit.CERTAIN if any(source.path.parent.glob("*cache*/1_*.phonemes.pt")) else kit.Fit.LIKELY


PIPER = kit.Trainer(
    name="piper",
    title="Piper",
    upstream="OHF-Voice/piper1-gpl",
    commit="b275826",
    releases=installation.RELEASES,
    foresee=installation.foresee,
    starts_anywhere=True,
    setup=setup,
    checkpoints=checkpoint.plan,
    errors_file=Path(__file__).with_name("errors.toml"),
    amount=kit.Amount(
        "The trainer's documentation names no amount, and recommends starting from a checkpoint",
        start="Piper's documentation recommends a medium checkpoint of any language, from"
        " https://huggingface.co/datasets/rhasspy/piper-checkpoints.",
    ),
    programs=("src/piper/train/__main__.py", older.PROGRAM),
    detect=kit.Detect(
        keys=[[launch.LIST], ["data.espeak_voice"], ["data.voice_name"]],
        own_corpus=_own_corpus,
        evident_settings=current.evident_settings,
        marks=("src/piper/train", older.PROGRAM),
        traces=r"piper[/_.]train",
        code=(r"dataset\.py:prepare_data", r"preprocess\.py:(ljspeech_dataset|batched)"),
        data_keys=(launch.LIST, launch.AUDIO),
        base_key=launch.AUDIO,
    ),
    aliases=("piper1", "piper-tts"),
    scripts=(launch.SCRIPT, older.SCRIPT),
    example_flag="data.audio_dir=wavs",
)
