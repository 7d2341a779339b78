"""The engine's progress, as a bar in the terminal."""

import sys
from typing import Any

import click

from tts_datacheck.api import Progress, Workspace, localised


class _Bar:
    """One stage at a time."""

    def __init__(self) -> None:
        self.bar: Any = None

    def show(self, progress: Progress) -> None:
        if self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(
                desc=localised(progress.label),
                total=progress.total,
                unit=f" {localised(progress.unit)}",
                leave=False,
                delay=0.3,
            )
        self.bar.update(progress.done - self.bar.n)
        if progress.done == progress.total:
            self.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None


def terminal_workspace() -> Workspace:
    if not (sys.stderr and sys.stderr.isatty()):
        return Workspace()
    bar = _Bar()
    click.get_current_context().call_on_close(bar.close)  # so that an error is not printed over a bar
    return Workspace(on_progress=bar.show)
