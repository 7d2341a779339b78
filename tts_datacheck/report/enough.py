"""Words for "Is it enough?", which the terminal and the report share."""

from typing import Any

from tts_datacheck.core import words
from tts_datacheck.core.results import BatchFit, Enough

_MOST_NAMED = 4


def in_brief(enough: Enough) -> str:
    """The speakers with the least come first."""
    speakers = enough.speakers.head(_MOST_NAMED).to_dicts()
    amounts = [f"{name(item)}: {amount(item)}" for item in speakers] if speakers[1:] else list(map(amount, speakers))
    if others := enough.speakers.height - len(speakers):
        amounts.append(f"{others:,} more in the report")
    return f"{'; '.join(amounts)}. {judgement(enough)}"


def name(speaker: dict[str, Any]) -> str:
    return words.shortened(speaker["speaker"] or "unnamed", 30)


def amount(speaker: dict[str, Any]) -> str:
    clips = words.count(speaker["clips"], "clip")
    if speaker["minutes"] is None:  # the trainer reads no audio
        return clips
    usable, listed = (f"{speaker[key]:,.1f}" for key in ("minutes", "listed_minutes"))
    return f"{usable}{'' if usable == listed else f' of {listed}'} min ({clips})"


def judgement(enough: Enough) -> str:
    reached, short = enough.speakers["enough"], enough.speakers["enough"].not_().sum()
    if not reached.count():
        verdict = ""
    elif len(reached) == 1:
        verdict = ", so this is too little" if short else ", so this is enough"
    else:
        verdict = f", so {short:,} of {len(reached):,} speakers have too little" if short else ", so each has enough"
    return f"{enough.documentation}{verdict}. {_batch(enough.batch) if enough.batch else ''}".strip()


def _batch(fit: BatchFit) -> str:
    rows = words.count(fit.rows, "row")
    if fit.suits:
        return f"Batch size {fit.size} suits {rows}."
    remedy = f"{fit.better_size} would suit" if fit.better_size else "add clips"
    return f"Batch size {fit.size} is large for {rows}: {remedy}."
