"""What people edit in a trainer's checkout, read from its source without importing it."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

from tts_datacheck.config.evaluate import Evaluator
from tts_datacheck.core import limits, storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import are_boundaries

EmptyBuckets = Literal["first-crashes", "pruned", "skipped"]


@dataclass(frozen=True)
class PythonFile:
    """One Python file. `name` is its path inside the checkout."""

    path: Path
    name: str
    data: bytes = field(repr=False)
    tree: ast.Module = field(repr=False)

    def constants(self) -> dict[str, Any]:
        return Evaluator().run(self.tree.body).names

    def definition(self, name: str, inside: str | None = None) -> ast.AST | None:
        """The function or class of that name. As in Python, the last definition wins."""
        scope = self.definition(inside) if inside else self.tree
        found = [
            node
            for node in (ast.walk(scope) if scope else ())
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name
        ]
        return found[-1] if found else None

    @cached_property
    def _line_starts(self) -> list[int]:
        text = self.data.removeprefix(b"\xef\xbb\xbf")
        return list(accumulate(map(len, text.splitlines(keepends=True)), initial=len(self.data) - len(text)))

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """A node's offsets in `data`."""
        starts = self._line_starts
        return starts[node.lineno - 1] + node.col_offset, starts[(node.end_lineno or 1) - 1] + (
            node.end_col_offset or 0
        )


@dataclass(frozen=True)
class BoundarySite:
    """Where a training script hands boundaries to its sampler."""

    source: PythonFile
    node: ast.expr
    literal: tuple[int, ...] | None
    reads_config: bool
    settings_name: str = "hps"


def read_source(root: Path, name: str) -> PythonFile | None:
    """None if the file is absent. One that is there but cannot be parsed raises DatacheckError."""
    path = root / name
    if not path.is_file():
        return None
    data = storage.read_bytes(path, "script", limits.SOURCE_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the script's own invalid escapes
            return PythonFile(path, name, data, ast.parse(data))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if isinstance(error, SyntaxError) and error.lineno:
            raise DatacheckError("{name} is not valid Python at line {line}", line=error.lineno, name=name) from None
        raise DatacheckError("{name} is not valid Python", name=name) from None


def calls(scope: ast.AST, suffix: str) -> Iterator[ast.Call]:
    """Calls of anything whose name ends in `suffix`."""
    for node in ast.walk(scope):
        if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")).endswith(suffix):
            yield node


def find_boundaries(script: PythonFile) -> BoundarySite | None:
    for function in (node for node in ast.walk(script.tree) if isinstance(node, ast.FunctionDef)):
        for call in calls(function, "BucketSampler"):
            named = {keyword.arg: keyword.value for keyword in call.keywords}
            if node := named.get("boundaries") or (call.args[2] if len(call.args) > 2 else None):
                return _boundary_site(script, function, node)
    return None


def _boundary_site(script: PythonFile, function: ast.FunctionDef, node: ast.expr) -> BoundarySite:
    earlier = [statement for statement in function.body if (statement.end_lineno or 0) < node.lineno]
    fallback = _resolve_name(node, earlier)
    reads_config = "boundaries" in {getattr(part, "attr", getattr(part, "value", None)) for part in _leaves(fallback)}
    if reads_config and isinstance(fallback, ast.Call) and fallback.args:
        fallback = fallback.args[-1]
    value = Evaluator().run(script.tree.body).run(earlier).maybe(fallback if reads_config else node)
    owners = (part.value for part in ast.walk(function) if isinstance(part, ast.Attribute) and part.attr == "data")
    settings_name = next((owner.id for owner in owners if isinstance(owner, ast.Name)), "hps")
    return BoundarySite(script, node, tuple(value) if are_boundaries(value) else None, reads_config, settings_name)


def _resolve_name(node: ast.expr, statements: list[ast.stmt]) -> ast.expr:
    """What a plain name was last set to."""
    for statement in reversed(statements):
        match statement, node:
            case ast.Assign([ast.Name(target)], value), ast.Name(name) if target == name:
                return value
    return node


def _leaves(node: ast.AST) -> Iterator[ast.AST]:
    return (part for part in ast.walk(node) if isinstance(part, ast.Attribute | ast.Constant))


def find_empty_bucket_policy(loader: PythonFile) -> EmptyBuckets | None:
    """Whether the sampler survives an empty first bucket: by removing it, or by stepping over it."""
    create = loader.definition("_create_buckets")
    if create is None:
        return None
    if any(_prunes_first(node) for node in ast.walk(create)):
        return "pruned"
    iterate = loader.definition("__iter__")
    guards = (node for node in (ast.walk(iterate) if iterate else ()) if isinstance(node, ast.If | ast.IfExp))
    return "skipped" if any("bucket" in ast.unparse(guard.test) for guard in guards) else "first-crashes"


def _prunes_first(node: ast.AST) -> bool:
    match node:
        case ast.For(iter=ast.Call(ast.Name("range"), [_, stop, _])) if any(calls(node, "pop")):
            return bool(Evaluator().maybe(stop) == -1)
        case ast.For(iter=ast.Call(ast.Name("reversed"), [ast.Call(ast.Name("range"), [_])])):
            return any(calls(node, "pop"))
        case ast.Call(ast.Attribute(ast.Name("buckets"), "pop"), [ast.Constant(0)]):
            return True
        case ast.Assign([ast.Name("buckets")], ast.ListComp(generators=[ast.comprehension(ifs=[_, *_])])):
            return True
    return False


def find_getattr_default(scope: ast.AST, key: str) -> Any:
    """The fallback in `getattr(hparams, key, fallback)`."""
    for call in calls(scope, "getattr"):
        match call.args:
            case [_, ast.Constant(name), fallback] if name == key:
                return Evaluator().maybe(fallback)
    return None


def limits_characters(loader: PythonFile, dataset: str) -> bool | None:
    """Whether the dataset class compares a text's `len` with `max_text_len`. None if it has no filter to read."""
    body = loader.definition("_filter", inside=dataset)
    if body is None or not any(calls(body, "getsize")):
        return None
    comparisons = (node for node in ast.walk(body) if isinstance(node, ast.Compare))
    return any("max_text_len" in ast.unparse(node) and any(calls(node, "len")) for node in comparisons)


def skips_unknown_symbols(text_module: PythonFile, function: str) -> bool | None:
    """Whether a text-to-ids function tests or catches a symbol that the table lacks."""
    body = text_module.definition(function)
    if body is None:
        return None
    return any(isinstance(node, ast.In | ast.NotIn | ast.Try) for node in ast.walk(body))
