"""From a log to its causes. Causes in the data come from the trainers' own gates."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, Plural, as_sentence, sentences
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Check, Finding, Scan
from tts_datacheck.diagnose import matching
from tts_datacheck.diagnose.error_details import describe_details
from tts_datacheck.diagnose.evidence import Evidence, named_path, weigh
from tts_datacheck.diagnose.known_errors import KnownError, PrintedLine, known_errors, likely_errors
from tts_datacheck.diagnose.logs import PRELUDE_LENGTH, Failure, failures, plain_text
from tts_datacheck.diagnose.matching import GateMatch
from tts_datacheck.repair.repairs import CURED_BY
from tts_datacheck.rules import RULES, AnyRule, audio, batches, config, features, is_of, lists, speakers, splits

_SCAN, _DOCTOR = ("scan",), ("doctor",)
_MOST_CAUSES = 4
_LAST_LINES, _LONGEST_ERROR = 10, 300
_IN_THE_SET = ("data", "config")
_RED_HERRING = r"has no attribute '_(shutdown|workers_status)'"
# What a page that was closed, or a process that ends, leaves in a log.
_NOISE = re.compile(rf"{_RED_HERRING}|^(ConnectionResetError|BrokenPipeError|SystemExit(: \d+)?$)")
_KEY = re.compile(r"[a-z]\w*_\w+")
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
_DIVERGENCE = KnownError(
    "divergence",
    "training",
    "",
    "The model's weights were already NaN when this step began, so the failing batch is not the culprit. After the "
    "first epoch every row has been seen, which leaves numerical divergence. No scan of the data predicts that.",
    "Resume from the last good checkpoint with a lower learning rate, and consider clipping gradients.",
    certain=False,
)


@dataclass(frozen=True)
class Cause:
    id: str
    kind: str
    certain: bool
    summary: str
    advice: str
    next_step: tuple[str, ...]  # the words after `datacheck`, if a command helps
    error: str | None  # the line of the log that points to it
    findings: tuple[Finding, ...] = ()  # those of the scan that confirm it
    dataset: tuple[str, ...] = ("--config", "YOUR_CONFIG")  # the flags that name it

    @property
    def command(self) -> str | None:
        arguments = ("--python", "YOUR_PYTHON") if self.next_step == _DOCTOR else self.dataset
        return words.command(["datacheck", *self.next_step, *arguments]) if self.next_step else None

    def to_json(self) -> dict[str, Any]:
        names = ("id", "kind", "certain", "summary", "advice", "command", "error")
        return {name: getattr(self, name) for name in names} | {"findings": [item.to_json() for item in self.findings]}


@dataclass(frozen=True)
class _Clue:
    """An exception or a printed line, with what it points to."""

    message: str
    failure: Failure | None  # None for a printed line
    causes: tuple[Cause, ...] = ()
    rules: tuple[str, ...] = ()  # under which a scan of any trainer would report it
    gates: tuple[GateMatch, ...] = ()  # each counts only for its own trainer


def explain(log: str) -> list[Cause]:
    """Likeliest first within each failure. Failures that name their cause come before those that do not."""
    return _distinct([cause for clue in _clues(log) for cause in clue.causes])


def last_error(log: str) -> str | None:
    """The last error that has no cause, if there is one."""
    unknown = _unknown(_clues(log))
    return words.shortened(unknown[-1].message, _LONGEST_ERROR) if unknown else None


def _distinct(causes: list[Cause]) -> list[Cause]:
    return [cause for index, cause in enumerate(causes) if all(cause.id != other.id for other in causes[:index])]


@lru_cache(maxsize=1)  # each public function asks, and a long log takes seconds
def _clues(log: str) -> Sequence[_Clue]:
    text, found = plain_text(log), failures(log)
    signs = {sign: list(_from_signs(text, sign)) for sign in PrintedLine}
    named = [_from_failure(failure) for failure in found if not _holds_a_sign(failure)]
    rest = [_last_resort(clue.failure) for clue in named if clue.failure and not clue.causes]
    # What a step prints about the data is nearer to the fault than the exception that follows from it.
    sharp = [clue for clue in signs[PrintedLine.FAILURE] if clue.causes[0].kind == "data"]
    printed = [clue for clue in signs[PrintedLine.FAILURE] if clue not in sharp]
    clues = [*sharp, *(clue for clue in named if clue.causes), *printed, *rest]
    if _unknown(clues):  # a warning or an echo would be taken for its cause
        return clues
    if any(clue.causes for clue in clues):
        return [*clues, *signs[PrintedLine.WARNING]]
    if not found and (bare := _bare_message(text)):
        return [bare, *signs[PrintedLine.WARNING]]
    herrings = [_behind_red_herring(failure) for failure in found if re.search(_RED_HERRING, failure.message)]
    return [*clues, *(herrings or signs[PrintedLine.ECHO])[:1], *signs[PrintedLine.WARNING]]


def _unknown(clues: Sequence[_Clue]) -> list[_Clue]:
    return [
        clue
        for clue in clues
        if clue.failure and not (clue.causes or clue.failure.was_handled or _NOISE.search(clue.message))
    ]


def _from_signs(text: str, sign: PrintedLine) -> Iterator[_Clue]:
    for item in known_errors():
        match = re.search(item.pattern, text, re.MULTILINE) if item.sign is sign else None
        if match and item.may_follow(text[max(match.start() - PRELUDE_LENGTH, 0) : match.start()]):
            yield _from_known(item, " ".join(match.group().split()))


def _bare_message(text: str) -> _Clue | None:
    """A message that was pasted, or printed by a web page, without the name of its exception."""
    items = [item for item in known_errors() if item.certain and not item.sign]
    for line in text.rstrip().split("\n")[-_LAST_LINES:]:
        if item := next((item for item in items if matching.fits(item, Failure("", line, (), None))), None):
            return _from_known(item, line)
    return None


def _holds_a_sign(failure: Failure) -> bool:
    """Such an exception says no more than that sign does."""
    signs = (item for item in known_errors() if item.sign in (PrintedLine.FAILURE, PrintedLine.ECHO))
    return any(re.search(item.pattern, str(failure)) and item.may_follow(failure.prelude) for item in signs)


def _from_failure(failure: Failure) -> _Clue:
    gates = tuple(matching.matches(failure))
    item = next((item for item in known_errors() if not item.sign and matching.fits(item, failure)), None)
    if item:
        clue = _from_known(item, str(failure), failure)
        return replace(clue, gates=gates) if item.kind in _IN_THE_SET or not item.certain else clue
    causes = _from_gates(failure, gates)
    is_in_the_set = any(cause.kind in _IN_THE_SET for cause in causes)
    return _Clue(str(failure), failure, tuple(causes), gates=gates if is_in_the_set else ())


def _last_resort(failure: Failure) -> _Clue:
    items = likely_errors() if matching.may_be_about_speech(failure) and not failure.was_handled else ()
    item = next((item for item in items if matching.fits(item, failure)), None)
    return _from_known(item, str(failure), failure) if item else _Clue(str(failure), failure)


def _from_known(item: KnownError, message: str, failure: Failure | None = None) -> _Clue:
    command = {"machine": _DOCTOR, "data": _SCAN}.get(item.kind, ())
    advice = sentences(item.advice, "`datacheck doctor` writes that as a patch." if item.patched else "")
    summary = sentences(item.summary, describe_details(item.id, f"{message} {failure.sequel if failure else ''}"))
    cause = Cause(item.id, item.kind, item.certain, summary, advice, command, words.shortened(message, _LONGEST_ERROR))
    return _Clue(message, failure, (cause,), (item.id, *item.confirmed_by))


def _from_rule(name: str, message: str, summary: str, advice: str) -> Cause:
    """As it stands until a scan confirms it."""
    kind = "config" if RULES[name].subject == "config" else "data"
    command = _fix_command(name) if name in CURED_BY and CURED_BY[name].option else _SCAN
    return Cause(name, kind, False, summary, advice, command, words.shortened(message, _LONGEST_ERROR))


def _from_gates(failure: Failure, gates: tuple[GateMatch, ...]) -> list[Cause]:
    scored = sorted(gates, key=lambda match: (-match.score, _commonness(match.gate.check), not match.is_its_log))
    best: dict[str, GateMatch] = {}
    for match in scored:
        best.setdefault(match.gate.check.rule, match)
    rivals = [match for match in best.values() if match.score > scored[0].score - 2][:_MOST_CAUSES]
    causes = [_from_match(match, failure, is_alone=len(rivals) == 1) for match in rivals]
    in_spline = failure.has_frame("rational_quadratic_spline") or not failure.frames
    data = next((cause for cause in causes if cause.id == audio.non_finite_audio.name), None)
    return _nan_weights(failure, data) if data and in_spline and "finite" not in failure.message else causes


def _commonness(check: Check) -> int:
    return next((rank for rank, rule in enumerate(_COMMONEST) if is_of(check, rule)), len(_COMMONEST))


def _fix_command(rule: str) -> tuple[str, ...]:
    repair = CURED_BY.get(rule)
    return ("fix", *FixOptions.of({repair.option: True}).as_flags()) if repair else ()


def _from_match(match: GateMatch, failure: Failure, is_alone: bool) -> Cause:
    if match.is_its_log:
        return replace(_from_check(match.gate.check, failure), certain=is_alone and match.score >= 2)
    return _from_check(replace(match.gate.check, advice="", general_advice=""), failure)


def _from_check(check: Check, failure: Failure) -> Cause:
    """In general words, without the values of the stock config from which the check was built."""
    rule = RULES[check.rule]
    fault = as_sentence(check.general) if check.general else rule.doc
    summary = sentences(fault, describe_details(rule.name, f"{failure} {failure.sequel}"))
    own = check.advice if isinstance(check.advice, str) and rule.subject != "config" else ""
    then = "A scan names the key and its line." if rule.subject == "config" else "A scan names the rows."
    advice = check.general_advice or own or sentences(then, "`datacheck fix` repairs what it can.")
    return _from_rule(rule.name, str(failure), summary, advice)


def _nan_weights(failure: Failure, data: Cause) -> list[Cause]:
    """Every row is drawn in every epoch, so non-finite data strikes in the first or not at all."""
    summary = (
        "The model's weights were already NaN when this step began. NaN or infinite numbers in a clip or its cache do"
        " that, within the first epoch of a run."
    )
    data = replace(data, certain=False, summary=summary)
    (divergence,) = _from_known(_DIVERGENCE, str(failure)).causes
    if failure.epoch is None:
        unknown = "The log does not show the epoch: if it was the first, suspect the data."
        return [replace(divergence, summary=sentences(divergence.summary, unknown), next_step=_SCAN), data]
    if failure.epoch <= 1:
        return [data, divergence]
    epoch = Message("This was epoch {epoch}.", epoch=failure.epoch)
    return [replace(divergence, summary=sentences(divergence.summary, epoch))]


def _behind_red_herring(failure: Failure) -> _Clue:
    gate = next(gate for _, gate, _ in matching.crash_gates() if is_of(gate.check, batches.empty_first_bucket))
    cause = _from_check(gate.check, failure)
    summary = Message(
        "This error is a side effect; the real one follows it in the full log. Most often it is this: {cause}",
        cause=cause.summary,
    )
    return _Clue(str(failure), None, (replace(cause, summary=summary),), (cause.id,))


def confirm(causes: list[Cause], log: str, scan: Scan) -> list[Cause]:
    """Compare the causes with a scan of the set, which can name the rows or rule a cause out."""
    faults = [finding for finding in scan.findings if finding.effect != "advice"]
    proven: list[Cause] = []
    settled: list[Cause] = []
    for clue in _clues(log):
        hits = [finding for finding in faults if _explains(finding, clue, scan)]
        for rule in dict.fromkeys(finding.rule for finding in hits):
            proven.append(_from_findings([finding for finding in hits if finding.rule == rule], clue))
        settled += clue.causes if hits else ()
    rest = [cause for cause in causes if cause not in settled]
    unproven = [_mark_unproven(cause, faults) for cause in rest if cause.id in RULES and cause.kind in _IN_THE_SET]
    others = [cause for cause in rest if cause.id not in RULES or cause.kind not in _IN_THE_SET]
    return _distinct([*proven, *others, *unproven])


def _explains(finding: Finding, clue: _Clue, scan: Scan) -> bool:
    """Whether the finding gives this very message. The same type of exception is not enough."""
    evidence = weigh(clue.message, finding, scan)
    if evidence is Evidence.AGAINST:
        return False
    if clue.failure is None:
        return finding.rule in clue.rules
    # NaN weights fail in the next step or in validation, whichever comes first.
    is_predicted = finding.raises == clue.failure.exception or is_of(finding, audio.non_finite_audio)
    if finding.rule in clue.rules and _has_same_key(finding, clue):  # a row that is dropped raises nothing
        return is_predicted or evidence is Evidence.FOR or (finding.raises is None and finding.effect != "drop")
    gates = (match.gate for match in clue.gates if match.trainer.name == scan.trainer)
    if is_predicted and any(
        gate.check.rule == finding.rule and _has_same_key(finding, clue, *gate.check.keys) for gate in gates
    ):
        return True
    # A path tells by itself. A symbol does so only where no traceback puts the error elsewhere.
    is_placed_elsewhere = bool(clue.failure.own_frames) and named_path(clue.message) is None
    is_open = all(cause.kind in _IN_THE_SET for cause in clue.causes)
    return is_predicted and is_open and evidence is Evidence.FOR and not is_placed_elsewhere


def _has_same_key(finding: Finding, clue: _Clue, *of_gate: str) -> bool:
    """One rule covers many keys of a config, so there the key must be the same too."""
    keys, named = (
        {key for name in names for key in _KEY.findall(name)} for names in (finding.keys, (clue.message, *of_gate))
    )
    is_about_keys = is_of(finding, config.wrong_value, config.inconsistent_keys) and keys and named
    return not is_about_keys or not keys.isdisjoint(named)


def _mark_unproven(cause: Cause, faults: list[Finding]) -> Cause:
    if any(finding.rule == cause.id for finding in faults):
        remark = "The scan finds a fault of this kind, but not the one that the log shows."
    else:
        remark = "The scan finds no such fault in the files as they are now."
    return replace(cause, certain=False, summary=sentences(cause.summary, remark))


def _from_findings(findings: list[Finding], clue: _Clue) -> Cause:
    first = findings[0]
    file, lines = first.file, words.some(first.lines, 10)
    where = Plural("See {file}, line {lines}.", "See {file}, lines {lines}.", len(first.lines), file=file, lines=lines)
    cause = _from_rule(first.rule, clue.message, sentences(first.message, where if first.lines else ""), first.advice)
    return replace(cause, certain=True, next_step=_fix_command(first.rule), findings=tuple(findings))
