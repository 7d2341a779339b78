"""Defects, by subject. A rule says what is true of a row or a set, and knows no trainer."""

from tts_datacheck.rules import (
    acoustics,
    audio,
    batches,
    checkpoints,
    config,
    features,
    listening,
    lists,
    loader,
    quality,
    review,
    speakers,
    splits,
    text,
)
from tts_datacheck.rules.registry import RULES, AnyRule, findings_of, is_of, require_known

__all__ = [
    "RULES",
    "AnyRule",
    "acoustics",
    "audio",
    "batches",
    "checkpoints",
    "config",
    "features",
    "findings_of",
    "is_of",
    "listening",
    "lists",
    "loader",
    "quality",
    "require_known",
    "review",
    "speakers",
    "splits",
    "text",
]
