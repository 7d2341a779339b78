"""What is heard besides the voice. Levels are in dB against the clip's mean power."""

import numpy as np

from tts_datacheck.measure.audio.frames import Spectra, decibels, percentile

_OCTAVES = (500, 1000, 2000, 4000, 7000)
_HALF_OCTAVES = (94, 180, 250, 350, 500, 700, 1000, 1400, 2000, 2800, 4000)
_STEP_FRAMES = 8  # 80 ms
_LOWEST_NOTE_HERTZ = 35
_CLEAN_PAUSE_DB, _DIGITAL_SILENCE_DB = -50, -90


def echo(brief: Spectra) -> dict[str, float]:
    """The steepest falls and rises of the level. A room slows the falls alone, and noise flattens both."""
    bands = brief.bands(_OCTAVES)
    levels = decibels(bands + brief.levels.mean() * 1e-7)
    # An octave with nothing in it, as at a low sample rate, never falls.
    levels = levels[:, bands.mean(axis=0) >= bands.mean(axis=0).max() * 1e-4]
    falls = levels[:-_STEP_FRAMES] - levels[_STEP_FRAMES:]
    return {
        "steepest_fall": float(percentile(falls, 99).mean()),
        "steepest_rise": float(percentile(-falls, 99).mean()),
    }


def floor_level(brief: Spectra) -> float:
    """A voice leaves each band empty for a part of the time. What stays is behind it."""
    return float(decibels(percentile(brief.bands(_HALF_OCTAVES), 10).sum() / brief.levels.mean()))


def has_clean_pause(brief: Spectra) -> bool:
    """Digital silence is padding or a gate, and says nothing of what is behind the voice."""
    levels = decibels(brief.levels / brief.levels.mean())
    return bool(np.mean((levels < _CLEAN_PAUSE_DB) & (levels > _DIGITAL_SILENCE_DB)) > 0.05)


def notes_level(fine: Spectra) -> float:
    """The notes that sound in the clip's quietest moments: narrow peaks that are held, but not for all of the clip.

    A hum never stops. The voice's own notes are far louder just before or after, as they swell and fade.
    """
    power, levels = fine.power[::2], fine.power[2:-2:2, fine.bin(150) :].sum(axis=1)
    quiet = np.flatnonzero(levels <= percentile(levels, 30))
    quiet = quiet[quiet + 2 < len(power)]
    held = np.minimum.reduce([power[quiet + step] for step in range(3)])
    around = (np.roll(held, 1, axis=1) + held + np.roll(held, -1, axis=1)) / 3
    beside = np.maximum(np.roll(around, 3, axis=1), np.roll(around, -3, axis=1))
    steady = percentile(power, 15)
    steady = np.maximum.reduce([np.roll(steady, step) for step in (-1, 0, 1)])
    nearby = np.maximum(power[np.maximum(quiet - 2, 0)], power[np.minimum(quiet + 4, len(power) - 1)])
    is_note = (held > 6 * beside) & (held > 8 * steady) & (held > nearby / 8)
    notes = (held * is_note)[:, fine.bin(_LOWEST_NOTE_HERTZ) :]
    return float(decibels(np.median(notes.sum(axis=1)) / fine.levels.mean()))
