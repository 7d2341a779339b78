"""A set's decisions on disk, where every tab and every run of the app finds them."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from tts_datacheck.repair import journal
from tts_datacheck.repair.decisions import Decision, RowKey, read_decisions, tidy, write_decisions

_NAME = "decisions.json"


class Patch(msgspec.Struct):
    """Only these fields change, so two tabs can decide different things about one row."""

    row: RowKey
    set: dict[str, Any]


@dataclass(frozen=True)
class DecisionFile:
    """Each repair that is in place has a file of its own, beside its backup.

    So the decisions that it carried out leave with it and return with its undoing, whenever the process dies.
    """

    path: Path
    earlier: "DecisionFile | None" = None

    @classmethod
    def of(cls, out: Path) -> "DecisionFile":
        decision_file = cls(out / _NAME)
        for run in journal.runs(out):
            decision_file = cls(run.folder / _NAME, decision_file)
        return decision_file

    @property
    def stamp(self) -> str:
        """It changes whenever the decisions do."""
        with contextlib.suppress(FileNotFoundError):
            status = self.path.stat()
            return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
        return ""

    def read(self) -> list[Decision]:
        with self._locked():
            return self._read()

    def change(self, patches: list[Patch]) -> tuple[str, str]:
        """Returns the stamps before and after."""
        with self._locked():
            before, rows = self.stamp, {item.key: item for item in self._read()}
            for patch in patches:
                fields = msgspec.to_builtins(rows.pop(patch.row, patch.row))
                rows[patch.row] = msgspec.convert(fields | patch.set, Decision)
            self._write(list(rows.values()))
            return before, self.stamp

    def take_over(self, undone: "DecisionFile") -> None:
        """What was decided since a repair holds after its undoing too."""
        with self._locked():
            rows = {_as_repaired(item): item for item in self._read()}
            for later in undone._read():
                earlier = rows.get(later.key, later)
                changes = {name: getattr(later, name) for name in msgspec.to_builtins(later)}
                rows[later.key] = msgspec.structs.replace(earlier, **changes | msgspec.structs.asdict(earlier.key))
            self._write(list(rows.values()))

    def _read(self) -> list[Decision]:
        if self.path.exists():
            return read_decisions(self.path)
        # Of what a repair was given, only a mark to keep has anything left to do.
        kept = (
            item for item in (self.earlier._read() if self.earlier else ()) if item.mark == "keep" and not item.cuts
        )
        return [Decision(**msgspec.structs.asdict(_as_repaired(item)), mark="keep") for item in kept]

    def _write(self, rows: list[Decision]) -> None:
        write_decisions(self.path, [item for item in rows if item.mark or item.new_text is not None or item.cuts])

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """For readers too, as Windows cannot replace a file that is open."""
        with FileLock(self.path.with_name(f".{_NAME}.lock"), timeout=20):
            yield


def _as_repaired(item: Decision) -> RowKey:
    return item.key if item.new_text is None else msgspec.structs.replace(item.key, text=tidy(item.new_text))
