"""How many tokens a row makes, which depends on the version of the model and on its tokenizer."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tts_datacheck.core import limits, storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.json_lines import stated
from tts_datacheck.trainers.shared import references
from tts_datacheck.trainers.shared.model_folders import ModelFolder

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_HANZI = "\u4e00-\u9fff"


@dataclass(frozen=True)
class Model:
    rate: int = 16000  # of its encoder
    hop: int = 640
    patch: int = 4  # frames in a token
    longest: int = 8192
    takes_references: bool = True
    tokenizer: Path | None = None

    @staticmethod
    def read(folder: ModelFolder, rate: int) -> "Model":
        """A folder that is not at hand is known by its name, or else by the rate that the user set for it."""
        if not folder.is_here:
            return _STOCK.get(folder.path.name) or _STOCK["VoxCPM1.5" if rate == 44100 else "VoxCPM2"]
        saved = folder.config
        usual = _STOCK["VoxCPM2" if str(saved.get("architecture")).lower() == "voxcpm2" else "VoxCPM-0.5B"]
        strides = saved.get("audio_vae_config.encoder_rates")
        values = {
            "rate": saved.get("audio_vae_config.sample_rate"),
            "hop": isinstance(strides, list) and all(type(item) is int for item in strides) and math.prod(strides),
            "patch": saved.get("patch_size"),
            "longest": saved.get("max_length"),
        }
        known = {name: value for name, value in values.items() if type(value) is int and 0 < value < 2**31}
        return replace(usual, tokenizer=folder.path / "tokenizer.json", **known)  # type: ignore[arg-type]

    @staticmethod
    def repository(folder: ModelFolder) -> str | None:
        return f"openbmb/{folder.path.name}" if folder.path.name in _STOCK else None

    def count(self, clip: pl.Expr, reference: pl.Expr) -> pl.Expr:
        """The tokens of these seconds. Each sound has one more at either end."""
        own, other = (((part * (self.rate / self.hop)).ceil() / self.patch).ceil() + 2 for part in (clip, reference))
        return own + pl.when(reference > 0).then(other).otherwise(0)


_STOCK = {
    "VoxCPM2": Model(),
    "VoxCPM1.5": Model(44100, 1764, takes_references=False),
    "VoxCPM-0.5B": Model(patch=2, longest=4096, takes_references=False),
}


def with_lengths(rows: pl.DataFrame, model: Model, most: int | None) -> pl.DataFrame:
    """`most` is the filter's limit. `fewest_tokens` are those of the text."""
    measured = {"duration": pl.col("seconds"), "ref_duration": references.SECONDS}
    said = {key: stated(key).str.strip_chars('"').cast(pl.Float64, strict=False) for key in measured}
    believed = (pl.when(said[key].is_not_null().any()).then(said[key]).otherwise(measured[key]) for key in said)
    fewest, at_most = _count_text(rows["text"].fill_null(""), model.tokenizer)
    rows = rows.with_columns(
        fewest_tokens=fewest,
        sound_tokens=model.count(*measured.values()),
        believed_tokens=model.count(*believed),
        is_misstated=pl.any_horizontal((said[key] - measured[key]).abs() > limits.STATED_SLACK_SECONDS for key in said),
    )
    is_filtered = pl.col("believed_tokens") + at_most > (math.inf if most is None else most)
    is_cut = pl.col("sound_tokens") + at_most > model.longest
    return rows.with_columns(may_be_too_long=is_cut | (is_filtered & (pl.col("split") == "train")))


def _count_text(texts: pl.Series, path: Path | None) -> tuple[pl.Series, pl.Series]:
    """The fewest and the most tokens. Without the tokenizer, a word has at least one, and a byte at most one."""
    tokenizer = _load(path, storage.stamp(path)) if path else None
    if tokenizer is None:
        return texts.str.count_matches(rf"[{_HANZI}]|[^\s{_HANZI}]+"), texts.str.len_bytes() + 1

    def count(token: str) -> int:
        """The trainer takes a token of several Chinese characters apart."""
        bare = token.replace("\u2581", "")
        return len(bare) if re.fullmatch(f"[{_HANZI}]+", bare) and tokenizer.token_to_id(bare) is not None else 1

    encoded = tokenizer.encode_batch(texts.to_list(), add_special_tokens=False)
    exact = pl.Series([sum(map(count, item.tokens)) for item in encoded], dtype=pl.Int64)
    return exact, exact


@lru_cache(maxsize=1)
def _load(path: Path, stamp: storage.Stamp) -> "Tokenizer | None":
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_buffer(storage.read_bytes(path, "vocabulary", limits.LIST_BYTES))
    except (DatacheckError, ValueError):
        return None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
