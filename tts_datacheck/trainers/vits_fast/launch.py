"""VITS-fast's commands."""

import os
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core.messages import Message
from tts_datacheck.measure.tensors.checkpoints import BrokenCheckpointError, OpaqueCheckpointError, read_checkpoint
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import find, runs

SCRIPT, RAW_LIST, _LONG_LIST = "finetune_speaker_v2.py", "short_character_anno.txt", "long_character_anno.txt"
_EPOCHS = 50  # its default
# Preprocessing reads one name. An earlier list stays beside it, with its date added to that.
_PUT_IN_PLACE = (
    "import os,shutil,sys;a,b=sys.argv[1:];"
    "os.path.exists(b) and os.rename(b,b+os.extsep+str(os.stat(b).st_mtime_ns));shutil.copyfile(a,b)"
)
_STOP_IF_FILLED = "import os,sys;a,refusal=sys.argv[1:];os.path.exists(a) and os.path.getsize(a) and sys.exit(refusal)"
_STOCK_D = "pretrained_models/D_0.pth"
# The trainer counts on from the discriminator's epoch, which in a plain copy may lie past the last.
_FROM_EPOCH_ONE = (
    "import os,sys;a,b=sys.argv[1:];(os.path.exists(b) or not os.path.exists(a)) and sys.exit();"
    "import torch;torch.save(dict(torch.load(a,lambda s,_:s,weights_only=True),iteration=1),b)"
)
_STOCK_CONFIG = "configs/finetune_speaker.json"
_UNTAGGED = "Wrap each text in its language tags, as in [EN]Hello.[EN], or its letters are taken for phonemes."


def training(context: kit.Context, config: str) -> kit.Launch:
    """Every run shares pretrained_models, so --checkpoint is given as the run's own latest weights.

    With --cont, a new run starts from the stock weights, and one that has trained is not overwritten.
    """
    name, files = runs.name(context), find.with_partners(find.named(context))
    command: tuple[str, ...] = ("python", SCRIPT, "-c", config, "-m", name, "--cont", "True")
    if files:
        command += ("--train_with_pretrained_model", "False")
    launch = kit.Launch(command, steps=runs.starting(context.beside(SCRIPT), name, "latest"))
    if "D" in files:
        return replace(launch, command=(*command, "--max_epochs", str(_epoch_of(files["D"]) + _EPOCHS)))
    if not files:
        return launch
    alone = Message(
        "No discriminator lies beside {name}, so the run takes the trainer's {stock}. Without that file, it starts"
        " from a random one.",
        name=files["G"].name,
        stock=_STOCK_D,
    )
    stock = ("python", "-c", _FROM_EPOCH_ONE, _STOCK_D, f"{name}/D_latest.pth")
    return replace(launch, steps=(*launch.steps, stock), reminders=(alone,))


def _epoch_of(path: Path) -> int:
    """The trainer counts on from it."""
    try:
        epoch = read_checkpoint(path).get("iteration")
    except (BrokenCheckpointError, OpaqueCheckpointError):
        return 0
    return epoch if type(epoch) is int else 0


def raw(context: kit.Context, has_tags: bool) -> kit.Launch:
    name, written = runs.name(context), context.once_written(context.target or context.out / RAW_LIST, RAW_LIST)
    launch = training(context, f"{name}/config.json")
    steps = [("python", "preprocess_v2.py"), runs.keeping_lists("configs/modified_finetune_speaker.json", name)]
    if os.path.realpath(written) != os.path.realpath(context.root / RAW_LIST):
        steps.insert(0, ("python", "-c", _PUT_IN_PLACE, context.beside(SCRIPT).named(written), RAW_LIST))
    mixes = Message("Move {name} out of this folder, or its clips train too.", name=_LONG_LIST)
    if not context.knows_root or not (context.root / SCRIPT).is_file() or os.path.exists(context.root / _LONG_LIST):
        steps.insert(0, ("python", "-c", _STOP_IF_FILLED, _LONG_LIST, str(mixes)))
    reminders = [*launch.reminders, *(() if has_tags else (_UNTAGGED,))]
    if not os.path.isfile(context.root / _STOCK_CONFIG):
        needs = "Preprocessing needs the config that comes with the pretrained model, saved as {path}."
        reminders.append(Message(needs, path=_STOCK_CONFIG))
    return replace(launch, steps=(*steps, *launch.steps), reminders=tuple(reminders))
