"""Predicts what a speech or singing-voice trainer will do with a dataset, and repairs it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.version import __version__ as __version__
from tts_datacheck.core.workspace import Workspace

if TYPE_CHECKING:
    from tts_datacheck.api import fix, prepare, scan, undo
    from tts_datacheck.core.results import Change, Finding, Fix, Scan

__all__ = ["Change", "DatacheckError", "Finding", "Fix", "Scan", "Workspace", "fix", "prepare", "scan", "undo"]


def __getattr__(name: str) -> Any:
    """The rest is imported on first use, so that `datacheck --help` never loads Polars."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'core.results' if name[0].isupper() else 'api'}"), name)
