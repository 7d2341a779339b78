"""From a log to its causes. Causes in the data come from the trainers' own gates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from tts_datacheck.core import words
from tts_datacheck.core.results import Check, Crash, Finding, Gate, Scan
from tts_datacheck.diagnose import known
from tts_datacheck.diagnose.loading import LAST_RESORTS
from tts_datacheck.diagnose.logs import Failure, failures
from tts_datacheck.diagnose.particulars import particulars
from tts_datacheck.repair.repairs import CURED_BY
from tts_datacheck.rules import RULES, AnyRule, audio, batches, config, features, is_of, lists, speakers, splits
from tts_datacheck.trainers import TRAINERS, stock_gates
from tts_datacheck.trainers.base import Trainer
from tts_datacheck.trainers.mishaps import PREPARING, Known

SCAN = "datacheck scan --config YOUR_CONFIG"
_MOST_CAUSES = 4
_ORDINARY = re.compile(
    r"No such file|cannot find the|values to unpack|codec can't|by zero|out of range$|invalid literal|missing \d+"
    r" required|unexpected keyword|Is a directory|size of tensor|not int|stack expects|num_samples should|recursion"
    r"|need at least one array|all the input array|mat1 and mat2|NoneType"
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
# A file of such a name is not what the rule is about.
_OTHER_FILES = {
    audio.missing_audio.name: r"\.(json|ya?ml|toml|txt|csv|list|log|pth|ckpt|npy|pt)'",
    lists.missing_list.name: r"(?i)\.(json|ya?ml|toml|log|pth|ckpt|npy|pt|wav|flac|mp3|ogg)'",
}
# Among equals, in the order of public reports.
_COMMONEST: tuple[AnyRule, ...] = (
    features.missing_step,
    splits.empty_validation,
    batches.nothing_to_train,
    lists.wrong_columns,
    batches.under_seconds,
    speakers.speaker_out_of_range,
    features.stale_cache,
    features.stale_feature,
    config.inconsistent_keys,
)


@dataclass(frozen=True)
class Cause:
    id: str
    kind: str
    certain: bool
    summary: str
    advice: str
    command: str | None
    error: str | None  # the line of the log that points to it
    findings: tuple[Finding, ...] = ()  # those of the scan that confirm it

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"findings": [finding.to_json() for finding in self.findings]}


def explain(log: str) -> list[Cause]:
    """Likeliest first within each failure. Failures that name their cause come before those that do not."""
    found = failures(log)
    causes = [_in_particular(cause, f"{failure} {failure.sequel}") for failure in found for cause in _causes(failure)]
    causes += _from_signs(log)
    causes = causes or [cause for failure in found for cause in _last_resort(failure)]
    if not causes and (
        herring := next(
            (item for item in found if re.search("has no attribute '_(shutdown|workers_status)'", item.message)), None
        )
    ):
        causes = _behind_red_herring(herring)
    return list({cause.id: cause for cause in reversed(causes)}.values())[::-1]


def _from_signs(log: str) -> Iterator[Cause]:
    for item in known.KNOWN:
        if item.sign and (match := re.search(item.pattern, log)):
            yield _in_particular(_from_known(item, match.group()), match.group())


def _in_particular(cause: Cause, message: str) -> Cause:
    return replace(cause, summary=" ".join([cause.summary, *particulars(cause.id, message)]))


def _last_resort(failure: Failure) -> Iterator[Cause]:
    if _is_from_trainer(failure) or _has_frame(failure, PREPARING):
        for item in [item for item in LAST_RESORTS if _fits(item, failure)][:1]:
            yield _in_particular(_from_known(item, str(failure)), str(failure))


def _has_frame(failure: Failure, pattern: str) -> bool:
    return any(re.search(pattern, str(frame)) for frame in failure.frames)


def _fits(item: Known, failure: Failure) -> bool:
    return bool(
        re.search(item.pattern, str(failure))
        and re.search(item.goes_on, f"{failure} {failure.sequel}")
        and (not item.within or _has_frame(failure, item.within))
        and not (item.outside and _has_frame(failure, item.outside))
    )


def last_error(log: str) -> str | None:
    return next((words.shortened(str(failure), 300) for failure in reversed(failures(log))), None)


def _from_known(item: Known, error: str) -> Cause:
    command = {"machine": known.DOCTOR, "data": SCAN}.get(item.kind)
    advice = f"{item.advice} `datacheck doctor` writes that as a patch." if item.patched else item.advice
    return Cause(item.id, item.kind, item.certain, item.summary, advice, command, words.shortened(error, 300))


def _causes(failure: Failure) -> list[Cause]:
    for item in known.KNOWN:
        if not item.sign and _fits(item, failure):
            return [_from_known(item, str(failure))]
    scored = sorted(_matches(failure), key=lambda match: (-match[0], _commonness(match[1].check)))
    best: dict[str, tuple[int, Gate]] = {}
    for score, gate in scored:
        best.setdefault(gate.check.rule, (score, gate))
    rivals = [(score, gate) for score, gate in best.values() if score > scored[0][0] - 2][:_MOST_CAUSES]
    causes = [_from_gate(gate, failure, certain=len(rivals) == 1 and score >= 2) for score, gate in rivals]
    in_spline = any("rational_quadratic_spline" in frame.function for frame in failure.frames) or not failure.frames
    return _nan_weights(failure, causes) if in_spline and audio.non_finite_audio.name in best else causes


def _commonness(check: Check) -> int:
    return next((rank for rank, rule in enumerate(_COMMONEST) if is_of(check, rule)), len(_COMMONEST))


@cache
def _crash_gates() -> list[tuple[Trainer, Gate, Crash]]:
    return [
        (trainer, gate, gate.raises)
        for trainer, gate in stock_gates()
        if gate.raises and (gate.raises.says or gate.raises.inside)
    ]


def _named_in(failure: Failure) -> list[Trainer]:
    paths = " ".join(frame.file for frame in failure.own_frames)
    return [
        trainer
        for trainer in TRAINERS.values()
        if trainer.detect.traces and re.search(trainer.detect.traces, paths, re.IGNORECASE)
    ]


def _matches(failure: Failure) -> Iterator[tuple[int, Gate]]:
    named = _named_in(failure)
    gates = [item for item in _crash_gates() if _could_raise(item[1].check, item[2], failure)]
    # Where several rules share a crash, a symptom picks among them. If none shows its symptom, any may be the cause.
    told = {raises for _, gate, raises in gates if _shows_symptom(gate.check, failure)}
    for trainer, gate, raises in gates:
        if (raises not in told or _shows_symptom(gate.check, failure)) and (
            score := _score(failure, gate.check, raises)
        ):
            yield score + 2 * (trainer in named), gate


def _could_raise(check: Check, raises: Crash, failure: Failure) -> bool:
    if raises.exception != failure.exception or is_of(check, lists.plain_corpus):
        return False
    if check.rule in _OTHER_FILES and re.search(_OTHER_FILES[check.rule], failure.message):
        return False
    is_about_a_path = failure.exception == "FileNotFoundError"
    return bool(re.search(raises.says, failure.message)) and (not is_about_a_path or _shows_symptom(check, failure))


def _shows_symptom(check: Check, failure: Failure) -> bool:
    return bool(re.search(RULES[check.rule].symptom, failure.message))


def _score(failure: Failure, check: Check, raises: Crash) -> int:
    """0 for no match. Line numbers play no part."""
    telling = len(raises.says) > 12 and bool(failure.message) and not _ORDINARY.search(failure.message)
    own = failure.own_frames
    if not own:  # only the last line was pasted
        if telling:
            return 1 if raises.inside else 2
        return int("integer division" in failure.message and is_of(check, batches.empty_first_bucket))
    in_place = bool(raises.inside) and any(re.fullmatch(raises.inside, name) for name in own[-1].names)
    if (raises.inside and not in_place) or not (
        _is_from_trainer(failure) or telling or (in_place and ".py" in raises.inside)
    ):
        return 0
    if raises.code and own[-1].code and not re.search(raises.code, own[-1].code):
        return 0
    sharp = is_of(check, *_SHARPEST) and bool(failure.message) and _shows_symptom(check, failure)
    return 2 + 2 * in_place + 2 * sharp + 2 * bool(raises.code and own[-1].code)


def _is_from_trainer(failure: Failure) -> bool:
    """An ordinary exception counts only if it passed through code that some trainer has."""
    code = "|".join(pattern for trainer in TRAINERS.values() for pattern in trainer.detect.code)
    return any(re.fullmatch(code, frame.names[1]) for frame in failure.own_frames) or bool(_named_in(failure))


def _fix_command(rule: str) -> str | None:
    repair = CURED_BY.get(rule)
    return " ".join(filter(None, ["datacheck fix", repair.flag, "--config YOUR_CONFIG"])) if repair else None


def _in_general(check: Check) -> str:
    """Without the values of the stock config, from which the gate was built."""
    if (
        is_of(check, batches.nothing_to_train)
        and isinstance(check.summary, str)
        and not re.search(r"\d", check.summary)
    ):
        return f"{check.summary}."  # each trainer has its own way to end up with nothing
    return f"{check.general}." if check.general else RULES[check.rule].doc


def _from_gate(gate: Gate, failure: Failure, certain: bool) -> Cause:
    check, rule = gate.check, RULES[gate.check.rule]
    advice = check.advice if isinstance(check.advice, str) and rule.subject != "config" else ""
    then = "A scan names the key and its line." if rule.subject == "config" else "A scan names the rows."
    return Cause(
        rule.name,
        "config" if rule.subject == "config" else "data",
        certain,
        _in_general(check),
        advice or f"{then} `datacheck fix` repairs what it can.",
        _fix_command(rule.name) if rule.name in CURED_BY and CURED_BY[rule.name].flag else SCAN,
        words.shortened(str(failure), 300),
    )


def _nan_weights(failure: Failure, causes: list[Cause]) -> list[Cause]:
    """Every row is drawn in every epoch, so non-finite data strikes in the first or not at all."""
    data = next(cause for cause in causes if cause.id == audio.non_finite_audio.name)
    summary = (
        "The model's weights were already NaN when this step began. NaN or infinite numbers in a clip or its cache do"
        " that, within the first epoch of a run."
    )
    data = replace(data, certain=False, summary=summary)
    divergence = _from_known(known.DIVERGENCE, str(failure))
    if failure.epoch is None:
        unknown = f"{divergence.summary} The log does not show the epoch: if it was the first, suspect the data."
        return [replace(divergence, summary=unknown, command=SCAN), data]
    return (
        [data, divergence]
        if failure.epoch <= 1
        else [replace(divergence, summary=f"{divergence.summary} This was epoch {failure.epoch}.")]
    )


def _behind_red_herring(failure: Failure) -> list[Cause]:
    gate = next(gate for _, gate, _ in _crash_gates() if is_of(gate.check, batches.empty_first_bucket))
    cause = _from_gate(gate, failure, certain=False)
    return [
        replace(
            cause,
            summary=(
                "This error is a side effect; the real one follows it in the full log. Most often it is this:"
                f" {cause.summary}"
            ),
        )
    ]


def confirmed(causes: list[Cause], log: str, scan: Scan) -> list[Cause]:
    """Hold the causes against a scan of the set, which can name the rows or rule a cause out."""
    raised = {failure.exception: failure for failure in failures(log)}
    crashes = [finding for finding in scan.findings if finding.effect != "advice"]
    named = {cause.id for cause in causes}
    from_trainer = {name for name, failure in raised.items() if _is_from_trainer(failure)}
    hits = [item for item in crashes if item.rule in named] or [item for item in crashes if item.raises in from_trainer]
    proven = [
        _from_findings([item for item in hits if item.rule == rule], causes, raised)
        for rule in dict.fromkeys(item.rule for item in hits)
    ]
    explained = {cause.error for cause in proven}
    rest = [cause for cause in causes if cause.id not in {item.id for item in proven} and cause.error not in explained]
    unproven = [
        replace(
            cause, certain=False, summary=f"{cause.summary} The scan finds no such fault in the files as they are now."
        )
        for cause in rest
        if cause.kind in ("data", "config")
    ]
    return [*proven, *(cause for cause in rest if cause.kind not in ("data", "config")), *unproven]


def _from_findings(findings: list[Finding], causes: list[Cause], raised: dict[str, Failure]) -> Cause:
    first, rule = findings[0], RULES[findings[0].rule]
    error = next((cause.error for cause in causes if cause.id == rule.name), None) or words.shortened(
        str(raised.get(first.raises or "", "")), 300
    )
    noun = "lines" if len(first.lines) > 1 else "line"
    where = f" See {first.file}, {noun} {words.some(first.lines, 10)}." if first.lines else ""
    command = _fix_command(rule.name)
    return Cause(
        rule.name,
        "config" if rule.subject == "config" else "data",
        True,
        first.message + where,
        first.advice,
        command,
        error,
        tuple(findings),
    )
