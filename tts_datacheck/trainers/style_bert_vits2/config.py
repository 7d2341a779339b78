"""The config as pydantic reads it: an absent key takes its default, and a number or a switch may be in quotes."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash

INVALID = Crash("ValidationError", AT_START, says=r"validation errors? for HyperParameters")


class PydanticReader(kit.SettingsReader):
    def value(self, key: str, default: Any, required: bool = True, shown: bool = True) -> Any:
        found = super().value(key, default, required=False, shown=shown)
        if isinstance(found, str) and isinstance(default, int | float):
            try:
                found = json.loads(found.lower())
            except (ValueError, RecursionError):
                return found
        return int(found) if type(default) is int and isinstance(found, float) and found.is_integer() else found

    def require(self, usual: Mapping[str, Any], raises: Crash | None = None) -> None:
        for key, default in usual.items():
            if type(default) in (int, float) and isinstance(self.value(key, default, shown=False), str):
                self.number(key, default)
            self.accept(key)

    def add(self, gate: kit.Gate, key: str | tuple[str, ...] | None = None) -> None:
        is_type = gate.raises and gate.raises.exception in ("TypeError", "JSONDecodeError")
        super().add(replace(gate, raises=INVALID) if is_type else gate, key)
