"""What a scan predicts, `explain` knows."""

import ast
import re
import string
import sys
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import CASES, build_case, keywords, read_case, scan_with_values
from tts_datacheck.diagnose.explain import confirm, explain
from tts_datacheck.diagnose.known_errors import expand, known_errors, likely_errors, read_data
from tts_datacheck.diagnose.logs import failures
from tts_datacheck.diagnose.matching import matches
from tts_datacheck.rules import RULES
from tts_datacheck.trainers import TRAINERS, stock_gates

if sys.version_info >= (3, 11):
    from re import _parser as parser
else:
    import sre_parse as parser

PACKAGE = Path(tts_datacheck.__file__).parent
GATES = [(trainer, gate) for trainer, gate in stock_gates() if gate.raises]
# What stands after "No such file" and the like, where a pattern leaves it open.
PATHS = {"missing-list": "train.txt", "wrong-value": "voice.txt"}


def example(pattern):
    """The shortest text that the pattern's first alternative matches."""

    def spelt(nodes):
        return "".join(part(str(kind), value) for kind, value in nodes)

    def part(kind, value):
        if kind == "MAX_REPEAT":
            return spelt(value[2]) * value[0]
        if kind in ("BRANCH", "SUBPATTERN", "IN"):
            return spelt(
                {"BRANCH": lambda: value[1][0], "SUBPATTERN": lambda: value[3], "IN": lambda: value[:1]}[kind]()
            )
        if kind == "CATEGORY":
            return {"CATEGORY_DIGIT": "7", "CATEGORY_NOT_WORD": '"'}.get(str(value), "a")
        return chr(value) if kind == "LITERAL" else chr(value[0]) if kind == "RANGE" else "." * (kind == "ANY")

    return spelt(parser.parse(pattern))


def log_of(trainer, gate, message=None):
    """A traceback as that trainer would print it for that gate."""
    raises = gate.raises
    if message is None:
        message = example(raises.says)
        if message == "No such file":
            message = f"[Errno 2] No such file or directory: '{PATHS.get(gate.check.rule, 'wavs/a.wav')}'"
    if raises.exception == "SystemExit" and not raises.inside:
        return f"usage: train.py\ntrain.py: error: argument {message}\n"
    place = example(raises.inside) or "data_utils.py:__getitem__"
    file, _, function = (
        place.rpartition(":") if ":" in place else (place, "", "f") if ".py" in place else ("a.py", "", place)
    )
    folder = example(trainer.detect.traces.replace(r"\b", "")) or "vits"
    return (
        f'Traceback (most recent call last):\n  File "/{folder}/train.py", line 1, in train_and_evaluate\n    step()\n'
        f'  File "/{folder}/{file}", line 1, in {function}\n    {example(raises.code) or "load()"}\n'
        f"{raises.exception}: {message}\n"
    )


def crash_calls():
    for path in (PACKAGE / "trainers").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Crash":
                given = dict(zip(("exception", "when", "says", "inside"), node.args, strict=False))
                yield f"{path.name}:{node.lineno}", given | {word.arg: word.value for word in node.keywords}


def test_every_crash_in_the_source_has_a_message_and_reaches_explain():
    """One whose exception is a variable passes on what a library raised, and is tested below."""
    known = {(gate.raises.exception, gate.raises.says, gate.raises.inside) for _, gate in GATES}
    for place, given in crash_calls():
        parts = [given.get(name, ast.Constant("")) for name in ("exception", "says", "inside")]
        if all(isinstance(part, ast.Constant) for part in parts):
            exception, says, inside = (part.value for part in parts)
            assert (says or inside) and (exception, says, inside) in known, place


def test_no_gate_has_a_gap_where_a_name_belongs():
    texts = (text for _, gate in GATES for text in (gate.check.general, gate.check.advice) if isinstance(text, str))
    assert [text for text in texts if "  " in text] == []


def test_every_gates_message_is_explained_without_a_set():
    unknown = {}
    for trainer, gate in GATES:
        if gate.raises.says or gate.raises.inside:
            log = log_of(trainer, gate)
            (failure,) = failures(log)
            if not (
                explain(log) and any(match.gate.raises.exception == failure.exception for match in matches(failure))
            ):
                unknown[trainer.name, str(failure)] = gate.check.rule
    assert unknown == {}


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        *(
            (function, error, "broken-feature")
            for function in ("__getitem__", "get_data_loaders", "save_neutral_vector")
            for error in (
                "EOFError: No data left in file",
                "_pickle.UnpicklingError: invalid load key, 'x'.",
                "RuntimeError: PytorchStreamReader failed reading zip archive",
                "OSError: [Errno 22] Invalid argument",
                "ValueError: Cannot load file containing pickled data when allow_pickle=False",
                "ValueError: cannot reshape array of size 10 into shape (256,)",
            )
        ),
        ("get_hparams", "json.decoder.JSONDecodeError: Expecting value: line 3 column 1 (char 9)", "config-syntax"),
        ("load_config", "toml.decoder.TomlDecodeError: Invalid group name (line 1 column 1 char 0)", "config-syntax"),
        ("get_hparams", "UnicodeDecodeError: 'utf-8' codec can't decode byte 0xff in position 0", "wrong-encoding"),
        ("_filter", "ValueError: embedded null byte", "wrong-encoding"),
        ("_filter", r"OSError: [Errno 22] Invalid argument: 'lists\train.txt'", "config-syntax"),
        ("load_dataset", "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)", "broken-json"),
    ],
)
def test_what_a_library_raises_for_a_damaged_file_is_explained(function, error, cause):
    log = f'Traceback (most recent call last):\n  File "/tts/loading.py", line 1, in {function}\n{error}\n'
    assert [item.id for item in explain(log)][:1] == [cause]


@pytest.mark.parametrize("name", [name for name in CASES if read_case(name)["observed"]["outcome"] == "crash"])
def test_the_real_trainers_message_is_explained_and_its_set_confirms_it(name):
    case = build_case(name)
    error, message = case["observed"]["error"], (case["observed"]["message"] or "").replace("{root}", "/voice")
    scan = scan_with_values(case["target"], case["config"], **keywords(case))
    rules = {finding.rule for finding in scan.findings if finding.effect == "crash" and finding.raises == error}
    logs = [
        log_of(trainer, gate, message)
        for trainer, gate in GATES
        if (trainer.name, gate.raises.exception) == (scan.trainer, error)
        and gate.check.rule in rules
        and re.search(gate.raises.says, message)
    ]
    log = next(filter(explain, logs if error else [message]))
    first = confirm(explain(log), log, scan)[0]
    assert (first.id in rules, bool(first.findings)) == (True, True), log


def test_every_known_error_has_valid_patterns_and_names_real_rules():
    for error in (*known_errors(), *likely_errors()):
        for pattern in (error.pattern, error.within, error.outside, error.innermost, error.goes_on, error.after):
            assert "<<" not in re.compile(pattern).pattern
        assert RULES.keys() >= set(error.confirmed_by)


def test_each_detail_is_of_a_rule_and_finds_the_values_that_it_names():
    for detail in read_data("details")["detail"]:
        named = {field for _, field, _, _ in string.Formatter().parse(detail["says"])} - {None}
        assert named == set(re.compile(expand(detail["pattern"])).groupindex), detail
        assert detail.keys() - {"cause"} == {"pattern", "says"} and detail.get("cause") in (None, *RULES), detail


def test_each_file_of_errors_is_named_by_a_trainer():
    named = {trainer.errors_file for trainer in TRAINERS.values()} - {None}
    assert named == set(PACKAGE.glob("trainers/*/errors.toml"))
