"""Which of the trainers' gates, and which known errors, fit an exception in a log."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from tts_datacheck.core.results import Check, Crash, Gate
from tts_datacheck.diagnose.known_errors import KnownError, shared_pattern
from tts_datacheck.diagnose.logs import Failure
from tts_datacheck.rules import RULES, audio, batches, features, is_of, lists, splits
from tts_datacheck.trainers import TRAINERS, stock_gates
from tts_datacheck.trainers.base import Trainer

# Messages that any program can raise, so that they say nothing without the function that raised them.
_ORDINARY = re.compile(
    r"No such file|cannot find the|values to unpack|codec can't|by zero|out of range$|invalid literal|missing \d+"
    r" required|unexpected keyword|Is a directory|size of tensor|not int|stack expects|num_samples should|recursion"
    r"|need at least one array|all the input array|mat1 and mat2|NoneType|'(str|float)'|Permission denied"
    r"|Dimension out of range|^'[^']*'$"
)
# Their messages leave little doubt, so they come before faults that raise the same exception.
_SHARPEST = (
    lists.byte_order_mark,
    lists.stray_characters,
    lists.blank_line,
    audio.overwrites_audio,
    audio.not_mono,
    audio.wrong_rate,
    features.missing_feature,
    splits.bad_twin,
)
_TRAINS = r"(^|/)\w*(train|finetun|preprocess)\w*\.py:|torch/utils/data/"
_OPENS_CLIPS = r":(_filter|__getitem__|get_audio\w*|load_(wav|audio)\w*) "
# A file of such a name, or one that is absent, is not what the rule is about.
_OTHER_FILES = {
    audio.missing_audio.name: r"\.(jsonl?|ya?ml|toml|txt|csv|tsv|list|scp|cleaned|log|pth|ckpt|np[yz]|pt|index|bin)'",
    audio.unreadable_audio.name: r"No such file",
    lists.missing_list.name: r"(?i)\.(json|ya?ml|toml|log|pth|ckpt|npy|pt|wav|flac|mp3|ogg)'",
}


@dataclass(frozen=True)
class GateMatch:
    trainer: Trainer
    gate: Gate
    score: int  # 1 is a guess. Line numbers play no part
    is_its_log: bool = True  # else the log may be another trainer's, to which this one's steps and keys mean nothing


def fits(item: KnownError, failure: Failure) -> bool:
    innermost = failure.own_frames[-1:]
    return bool(
        re.search(item.pattern, str(failure))
        and re.search(item.goes_on, f"{failure} {failure.sequel}")
        and item.may_follow(failure.prelude)
        and (not item.within or failure.has_frame(item.within))
        and not (item.outside and failure.has_frame(item.outside))
        and (not item.innermost or any(re.search(item.innermost, str(frame)) for frame in innermost))
    )


@cache
def crash_gates() -> list[tuple[Trainer, Gate, Crash]]:
    return [
        (trainer, gate, gate.raises)
        for trainer, gate in stock_gates()
        if gate.raises and (gate.raises.says or gate.raises.inside)
    ]


def matches(failure: Failure) -> Iterator[GateMatch]:
    named = _named_in(failure)
    gates = [item for item in crash_gates() if _could_raise(item[1].check, item[2], failure)]
    # Where several rules share a crash, a symptom picks among them. If none shows its symptom, any may be the cause.
    told = {raises for _, gate, raises in gates if _shows_symptom(gate.check, failure)}
    for trainer, gate, raises in gates:
        if raises in told and not _shows_symptom(gate.check, failure):
            continue
        if _is_loose(gate.check, raises, failure):
            is_its_own = trainer in named if trainer.detect.traces else is_from_trainer(failure)
            if is_its_own:
                yield GateMatch(trainer, gate, 1)
        elif score := _score(failure, gate.check, raises):
            has_no_rival = _is_telling(raises, failure) and len({item[0].upstream for item in gates}) == 1
            is_its_log = trainer in named or not trainer.detect.traces or has_no_rival
            yield GateMatch(trainer, gate, score + 2 * (trainer in named), is_its_log)


def is_from_trainer(failure: Failure) -> bool:
    """An ordinary exception counts only if it passed through code that some trainer has."""
    code = "|".join(pattern for trainer in TRAINERS.values() for pattern in trainer.detect.code)
    return any(re.fullmatch(code, frame.names[1]) for frame in failure.own_frames) or bool(_named_in(failure))


def may_be_about_speech(failure: Failure) -> bool:
    """A last line that was pasted alone is taken to be a trainer's."""
    return (
        not failure.frames
        or is_from_trainer(failure)
        or failure.has_frame(shared_pattern("prepares"))
        or failure.has_frame(_TRAINS)
    )


def _named_in(failure: Failure) -> list[Trainer]:
    paths = " ".join(frame.file for frame in failure.own_frames)
    return [
        trainer
        for trainer in TRAINERS.values()
        if trainer.detect.traces and re.search(trainer.detect.traces, paths, re.IGNORECASE)
    ]


def _could_raise(check: Check, raises: Crash, failure: Failure) -> bool:
    if raises.exception != failure.exception or is_of(check, lists.plain_corpus):
        return False
    if check.rule in _OTHER_FILES and re.search(_OTHER_FILES[check.rule], failure.message):
        return False
    is_about_a_path = failure.exception == "FileNotFoundError"
    return bool(re.search(raises.says, failure.message)) and (not is_about_a_path or _shows_symptom(check, failure))


def _shows_symptom(check: Check, failure: Failure) -> bool:
    return bool(re.search(RULES[check.rule].symptom, failure.message))


def _is_loose(check: Check, raises: Crash, failure: Failure) -> bool:
    """A value of the wrong type can fail anywhere, with the words of any other bug."""
    is_about_a_type = failure.exception == "TypeError" and re.search("NoneType|'(str|float)'", failure.message)
    return bool(is_about_a_type) and RULES[check.rule].subject == "config" and not raises.inside


def _is_telling(raises: Crash, failure: Failure) -> bool:
    return len(raises.says) > 12 and bool(failure.message) and not _ORDINARY.search(failure.message)


def _score(failure: Failure, check: Check, raises: Crash) -> int:
    """0 for no match."""
    telling = _is_telling(raises, failure)
    sharp = is_of(check, *_SHARPEST) and bool(failure.message) and _shows_symptom(check, failure)
    own = failure.own_frames
    if not own:  # only the last line was pasted
        if telling:
            return (1 if raises.inside else 2) + (sharp and is_of(check, audio.wrong_rate))
        return int("integer division" in failure.message and is_of(check, batches.empty_first_bucket))
    in_place = bool(raises.inside) and any(re.fullmatch(raises.inside, name) for name in own[-1].names)
    if (raises.inside and not in_place) or not (
        is_from_trainer(failure) or telling or (in_place and ".py" in raises.inside)
    ):
        return 0
    if raises.code and own[-1].code and not re.search(raises.code, own[-1].code):
        return 0
    if not (telling or in_place) and _is_out_of_place(check, failure):
        return 0
    return 2 + 2 * in_place + 2 * sharp + 2 * bool(raises.code and own[-1].code)


def _is_out_of_place(check: Check, failure: Failure) -> bool:
    """A model unpacks values too, and a trainer opens other files than lists and clips."""
    place = str(failure.own_frames[-1])
    if is_of(check, lists.missing_list):
        return not re.search(r"(?i)\.(txt|[ct]sv|list|jsonl|cleaned)'", failure.message)
    if is_of(check, audio.missing_audio):
        return not re.search(r"(?i)\.(wav|flac|mp3|ogg)", failure.message) and not re.search(_OPENS_CLIPS, place)
    return "values to unpack" in failure.message and not re.search(shared_pattern("reads rows"), place)
