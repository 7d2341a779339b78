"""Finding the Whisper model that --model names."""

import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import xxhash

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.workspace import Workspace, absolute
from tts_datacheck.measure.models import WEIGHTS, ModelUnavailableError, PublishedModel, keep

SOURCE_FILES = ("config.json", "generation_config.json", "tokenizer.json", WEIGHTS)
CONVERTED_FILES = ("config.json", "vocabulary.json", "tokenizer.json", "model.bin")
_EXTRA = ("anyascii", "ctranslate2", "faster_whisper", "huggingface_hub", "opencc", "safetensors")
_HUB_WORD = r"[._-]*[^\W_][\w.-]*"
_whisper = partial(
    PublishedModel,
    files=SOURCE_FILES,
    advice=Message("--model also takes a folder that holds {files}.", files=", ".join(SOURCE_FILES)),
)
PINNED = {
    size: _whisper(repository=f"openai/whisper-{size}", revision=revision, megabytes=megabytes)
    for size, revision, megabytes in (
        ("tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af", 151),
        ("base", "e37978b90ca9030d5170a5c07aadb050351a65bb", 290),
        ("small", "973afd24965f72e36ca33b3055d56a652f456b4d", 967),
        ("large-v3-turbo", "41f01f3fe87f28c78e2fbf8b568835947dd65ed9", 1618),
    )
}
DEFAULT = "base"  # the limits by which a given text is judged were set on it
# A draft's errors become training text, so it is worth a larger model. docs/results.md has the measurements.
# Japanese trainers learn from a text's reading, which small gets right as often as turbo, in a quarter of the time.
FOR_DRAFTS = {"ja": "small", "zh": "large-v3-turbo"}


def for_drafts(model: str | None, language: str | None) -> str | None:
    """What to use in place of `--model`. It is named in full, as a folder of the same name would win."""
    size = FOR_DRAFTS.get(language or "")
    return model or (size and PINNED[size].repository)


def obtain(model: str | None, workspace: Workspace) -> Path:
    """The folder of the model that `--model` names, ready for `Recogniser`."""
    if not all(map(find_spec, _EXTRA)):
        raise ModelUnavailableError(
            "Recognising speech needs the extra [listen]. In datacheck's folder, run "
            '`python -m pip install ".[listen]"`.'
        )
    source = locate(model)
    if isinstance(source, PublishedModel):
        return source.obtain(workspace, _convert)
    if all((source / name).is_file() for name in CONVERTED_FILES if name != "vocabulary.json"):
        return source
    if lacking := [name for name in SOURCE_FILES if not (source / name).is_file()]:
        raise DatacheckError(
            "--model {path} is not a Whisper model: it lacks {lacking}. Copy them from the model's page, such as"
            " huggingface.co/openai/whisper-base.",
            path=words.shown(source),
            lacking=", ".join(lacking),
        )
    name = f"folder-{xxhash.xxh3_64_hexdigest(identity(model).encode(errors='replace'))}"
    return keep(name, lambda _, target: _convert(source, target), workspace)


def locate(model: str | None) -> PublishedModel | Path:
    """A folder wins over a name, unless none was asked for."""
    if model and absolute(model).is_dir():
        return absolute(model)
    name = (model or DEFAULT).strip()
    size = name.lower().removeprefix("openai/").removeprefix("whisper-")
    size = "large-v3-turbo" if size == "turbo" else size
    if size in PINNED:
        return PINNED[size]
    if size.startswith(("tiny", "base", "small", "medium", "large")) and "/" not in size:
        return _whisper(repository=f"openai/whisper-{size}")
    if not re.fullmatch(f"{_HUB_WORD}/{_HUB_WORD}", name):
        raise DatacheckError(
            "--model {name} is neither a folder nor a model's name. Try {sizes}, or a name on huggingface.co, such as"
            " openai/whisper-medium.",
            name=words.shortened(name),
            sizes=", ".join(PINNED),
        )
    return _whisper(repository=name)


def name_for_workers(model: str | None) -> str:
    """They have another working folder."""
    source = locate(model)
    return str(source) if isinstance(source, Path) else source.repository


def identity(model: str | None) -> str:
    """Changes whenever the weights do, so that what another model heard is not taken from the cache."""
    source = locate(model)
    if isinstance(source, PublishedModel):
        return f"{source.repository}@{source.revision}"
    weights = [storage.stamp(path) for path in (source / WEIGHTS, source / "model.bin") if path.is_file()]
    return f"{source}@{weights}"


def _convert(source: Path, target: Path) -> None:
    from tts_datacheck.speech.convert import convert

    convert(source, target)
