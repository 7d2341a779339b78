"""Defects, by subject. A rule says what is true of a row or a set, and knows no trainer."""

from tts_datacheck.rules.registry import RULES, AnyRule, findings_of, is_of, require_known

__all__ = ["RULES", "AnyRule", "findings_of", "is_of", "require_known"]
