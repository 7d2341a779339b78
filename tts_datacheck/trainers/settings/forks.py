"""Where forks of VITS depart from it, so that they are not faulted by its rules."""

import os

from tts_datacheck.config.checkout import find_boundaries
from tts_datacheck.formats.context import Context

_MOST_SCRIPTS = 20


def script_in_checkout(context: Context, script: str, stock: tuple[str, ...]) -> str:
    """`script`, unless the checkout has none of the `stock` ones, and just one other that makes a sampler."""
    if any(os.path.exists(context.root / name) for name in stock):
        return script
    names = sorted(path.name for path in context.root.glob("train*.py"))[:_MOST_SCRIPTS]
    training = [name for name in names if (source := context.source(name)) and find_boundaries(source)]
    return training[0] if len(training) == 1 else script
