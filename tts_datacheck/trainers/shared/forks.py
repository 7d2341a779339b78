"""Where forks of VITS depart from it, so that its habits are not held against them."""

import os

from tts_datacheck.config.checkout import find_boundaries
from tts_datacheck.config.read import Config
from tts_datacheck.trainers.context import Context

_OTHER_NAMES = {
    "data.sampling_rate": "data.sample_rate",
    "data.filter_length": "data.n_fft",
    "data.n_mel_channels": "data.n_mels",
    "data.mel_fmin": "data.f_min",
    "data.mel_fmax": "data.f_max",
}
_NAMES_OF_A_REWRITE = 3
_MOST_SCRIPTS = 20


def renamed_keys(config: Config | None) -> dict[str, str]:
    """A fork's own names for the trainer's keys. One or two such names are more likely slips."""
    names = {key: other for key, other in _OTHER_NAMES.items() if config and config.has(other) and not config.has(key)}
    return names if len(names) >= _NAMES_OF_A_REWRITE else {}


def script_in_checkout(context: Context, script: str, stock: tuple[str, ...]) -> str:
    """`script`, unless the checkout has none of the `stock` ones, and just one other that makes a sampler."""
    if any(os.path.exists(context.root / name) for name in stock):
        return script
    names = sorted(path.name for path in context.root.glob("train*.py"))[:_MOST_SCRIPTS]
    training = [name for name in names if (source := context.source(name)) and find_boundaries(source)]
    return training[0] if len(training) == 1 else script
