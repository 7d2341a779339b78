"""How much audio each trainer's own documentation asks for. docs/sound.md names the sources."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Amount:
    says: str
    minutes: float | None = None  # for each speaker, where the documentation gives a least or a usual figure
    clips: int | None = None


_UNSTATED = "The trainer's documentation names no amount"
_FROM_SCRATCH = Amount(f"{_UNSTATED}, and trains from scratch on LJ Speech, which is 24 hours")
_GPT_SOVITS = Amount("The trainer's README says that 1 minute is enough for fine-tuning", minutes=1)

AMOUNTS = {
    "vits": _FROM_SCRATCH,
    "vits2": _FROM_SCRATCH,
    "vits-fast": Amount("The trainer's guide asks for at least 10 clips of each speaker, and recommends 20", clips=10),
    "bert-vits2": Amount(_UNSTATED),
    "melotts": Amount(_UNSTATED),
    "so-vits-svc": Amount(_UNSTATED),
    "gpt-sovits-s1": _GPT_SOVITS,
    "gpt-sovits-s2": _GPT_SOVITS,
    "rvc": Amount("The trainer's FAQ recommends 10 to 50 minutes, or 5 of a very clean and distinct voice", minutes=10),
    "styletts2": Amount("The trainer's README fine-tunes on 1 hour, and trains from scratch on 24", minutes=60),
    "fullsubnet": Amount(f"{_UNSTATED}, and trains on 65,000 clips of 30 s from many speakers"),
    "generic": Amount("Name a trainer with --trainer to see how much it asks for"),
    "piper": Amount(f"{_UNSTATED}, and recommends starting from a checkpoint"),
    "coqui-vits": Amount("The trainer's guide speaks of a couple of hours for fine-tuning", minutes=120),
    "coqui-xtts": Amount("The trainer's fine-tuning demo asks for at least 2 minutes", minutes=2),
    "f5-tts": Amount(_UNSTATED),
    "applio": Amount("The trainer's guide asks for 10 to 30 minutes", minutes=10),
    "style-bert-vits2": Amount("The trainer's FAQ sets no least amount, but reports that a few minutes can do"),
    "ddsp-svc": Amount("The trainer's README recommends about 1,000 clips in all, of 2 s or more"),
}
