"""What a trial run found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from tts_datacheck.core import words
from tts_datacheck.core.results import SCHEMA_VERSION, Finding, Scan, Verdict
from tts_datacheck.diagnose.explain import Cause
from tts_datacheck.trial.events import Withheld


@dataclass(frozen=True, kw_only=True)
class LoaderSummary:
    split: str
    list: str | None  # None if its items come from no list, as with a folder
    rows: int | None  # of that list
    items: int | None  # of its dataset, which may filter or repeat rows
    loaded: int
    steps: int | None  # of one GPU in one epoch


@dataclass(frozen=True, kw_only=True)
class Trial:
    scan: Scan  # in the form that the reports take
    loaders: tuple[LoaderSummary, ...]
    withheld: tuple[Withheld, ...]
    refused: tuple[str, ...]
    causes: tuple[Cause, ...]  # of a crash at start-up
    log: Path
    configs: tuple[Path, ...] = field(repr=False)  # those that the trainer read

    @property
    def verdict(self) -> Verdict:
        return self.scan.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.scan.findings

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA_VERSION,
            "verdict": self.verdict,
            "findings": [finding.to_json() for finding in self.findings],
            "loaders": [dict(vars(loader)) for loader in self.loaders],
            "withheld": list(map(msgspec.structs.asdict, self.withheld)),
            "refused": list(self.refused),
            "causes": [cause.to_json() for cause in self.causes],
            "not_checked": list(self.scan.not_checked),
            "log": words.shown(self.log),
        }
