"""Defects, by subject. A rule says what is true of a row or a set, and knows no trainer."""

import importlib
import pkgutil

from tts_datacheck.rules.registry import RULES, AnyRule, findings_of, is_of, require_known

__all__ = ["RULES", "AnyRule", "findings_of", "is_of", "require_known"]

# A rule registers when its module is imported, so the registry is whole only once they all are.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
