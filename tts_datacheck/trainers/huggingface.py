"""What `datasets.load_dataset` opens, which is what Unsloth's notebooks take. A repair writes its shards."""

from dataclasses import dataclass, replace
from pathlib import Path

from tts_datacheck.core.messages import Message
from tts_datacheck.formats.parquet import Parquet
from tts_datacheck.trainers import generic, kit

_FOLDER = "huggingface"


@dataclass(frozen=True, kw_only=True)
class HubFolder(Parquet):
    folder: str | None = _FOLDER
    needs_files: bool = False


def setup(context: kit.Context) -> kit.Setup:
    plain = generic.setup(context)
    splits = (
        replace(split, format=HubFolder(), source_format=split.source_format or split.format, output=_FOLDER)
        for split in plain.splits
    )
    folder = context.named(context.once_written(Path(_FOLDER), _FOLDER))
    loads = Message('Open it in Python with datasets.load_dataset("{folder}").', folder=folder)
    return replace(plain, splits=tuple(splits), launch=kit.Launch(reminders=(loads,)), remarks=())


HUGGING_FACE = replace(
    generic.GENERIC,
    name="huggingface",
    title="Hugging Face",
    upstream="huggingface/datasets",
    setup=setup,
    starts_anywhere=True,
)
