"""The weights that a run starts from."""

from collections.abc import Sequence
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.damage import Damage
from tts_datacheck.core.messages import Message, phrases, sentences
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule

_AGAIN = "Download or copy it again, and compare its size with the original's."
_CURES = {
    Damage.CUT_OFF: sentences(
        _AGAIN, "If a run was stopped while it saved this file, move it away, and use the one before."
    ),
    Damage.WEB_PAGE: "Download it again with the site's download button. On Hugging Face, the link has /resolve/.",
    Damage.POINTER: "Install Git LFS and run `git lfs pull`, or download the file from the repository's page.",
    Damage.ARCHIVE: "Unpack it, and name the checkpoint that is inside.",
    Damage.EXPORT: "Use the checkpoint that it was exported from.",
    Damage.RELABELLED: "Use a pretrained model, or a G_*.pth from the experiment's folder.",
}


@rule()
def checkpoint_mismatch(file: Path, differences: Sequence[str], advice: str) -> Check:
    """The checkpoint was made with other settings: symbols, speakers, rate and hop, feature width or model version."""
    return Check(phrases(". ", differences), advice, file=file)


@rule()
def broken_checkpoint(file: Path, damage: Damage) -> Check:
    """The checkpoint is cut off or empty, or is a web page or a Git LFS pointer under a checkpoint's name."""
    return Check(Message(damage.value, name=file.name), _CURES.get(damage, _AGAIN), file=file)


@rule()
def incomplete_checkpoint(file: Path, lacking: Sequence[str]) -> Check:
    """The checkpoint lacks an entry that the trainer reads, as do models that were exported or shrunk to share."""
    entries = words.some(f"`{name}`" for name in lacking)
    summary = Message("The checkpoint {name} has no entry {entries}", name=file.name, entries=entries)
    advice = "Use a checkpoint as this trainer saves it while it trains, not an exported model."
    return Check(summary, advice, file=file)


@rule()
def missing_checkpoint(file: Path) -> Check:
    """A checkpoint that the trainer looks for is not there."""
    advice = "Put the file there before you train, or name the one that you will use with --checkpoint."
    return Check(Message("The checkpoint {file} does not exist", file=words.shown(file)), advice, file=file)


@rule()
def refused_checkpoint(file: Path, classes: Sequence[str], advice: str) -> Check:
    """The checkpoint holds Python objects, which torch refuses to load under `weights_only`."""
    held = words.some(map(words.shortened, classes), 3)
    summary = Message("The checkpoint {name} holds {classes}, which weights_only forbids", name=file.name, classes=held)
    return Check(summary, advice, file=file)


@rule()
def unused_checkpoint(file: Path, earlier: Path) -> Check:
    """The trainer resumes an earlier run, whatever checkpoint is named."""
    summary = Message(
        "{name} will not be used, because an earlier run left {earlier}", name=file.name, earlier=words.shown(earlier)
    )
    return Check(summary, "To start from the one that you named, move the earlier run's checkpoints away.", file=file)
