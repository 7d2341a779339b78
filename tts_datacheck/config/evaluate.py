"""The constants of a Python file, worked out from its syntax tree. None of the file's code runs."""

import ast
import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from tts_datacheck.core import limits


class UnknownValueError(Exception):
    """The value depends on something other than literals."""


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": len,
    "list": list,
    "range": range,
    "set": set,
    "sorted": sorted,
    "tuple": tuple,
}
_SIZED = (str, list, tuple, set, dict, range)


class Evaluator:
    """Follows assignments in order. A name that is changed in a way it cannot follow becomes unknown."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {}
        self._steps_left = limits.EVALUATOR_STEPS

    def run(self, statements: Iterable[ast.stmt]) -> "Evaluator":
        for statement in statements:
            try:
                self._execute(statement)
            except UnknownValueError:
                self._forget(statement)
        return self

    def value(self, node: ast.AST) -> Any:
        method = getattr(self, f"_value_of_{type(node).__name__.lower()}", None)
        if method is None:
            raise UnknownValueError
        try:
            result = method(node)
            # Paying by size bounds the memory too.
            self._spend(len(result) + 1 if isinstance(result, _SIZED) else 1)
        except (TypeError, ValueError, LookupError, ArithmeticError, RecursionError):
            raise UnknownValueError from None
        if isinstance(result, int) and abs(result) > limits.CONFIG_NUMBER:
            raise UnknownValueError
        return result

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise UnknownValueError

    def _execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self.names[name] = self.value(value)
            case ast.AugAssign(ast.Name(name), ast.Add(), value):
                self._extend(name, self.value(value))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" as method), [argument])):
                added = self.value(argument)
                self._extend(name, [added] if method == "append" else added)
            case ast.If(ast.Compare(ast.Name("__name__"))) | ast.FunctionDef() | ast.ClassDef():
                pass
            case _:
                raise UnknownValueError

    def _extend(self, name: str, added: Any) -> None:
        try:
            current = self.names[name]
            self.names[name] = current + (list(added) if isinstance(current, list) else added)
        except (KeyError, TypeError):
            raise UnknownValueError from None
        self._spend(len(current) if isinstance(current, _SIZED) else 1)

    def _forget(self, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            match node:
                case ast.Name(name, ast.Store() | ast.Del()) | ast.Subscript(
                    ast.Name(name), _, ast.Store() | ast.Del()
                ):
                    self.names.pop(name, None)
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
                    self.names.pop(name, None)

    def _value_of_constant(self, node: ast.Constant) -> Any:
        return node.value

    def _value_of_name(self, node: ast.Name) -> Any:
        return self.names[node.id]

    def _value_of_list(self, node: ast.List | ast.Tuple | ast.Set) -> list[Any]:
        items: list[Any] = []
        for item in node.elts:
            items += self.value(item.value) if isinstance(item, ast.Starred) else [self.value(item)]
        return items

    _value_of_tuple = _value_of_list

    def _value_of_set(self, node: ast.Set) -> set[Any]:
        return set(self._value_of_list(node))

    def _value_of_dict(self, node: ast.Dict) -> dict[Any, Any]:
        pairs = zip(node.keys, node.values, strict=True)
        return {self.value(key or ast.AST()): self.value(value) for key, value in pairs}

    def _value_of_unaryop(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.USub):
            raise UnknownValueError
        return -self.value(node.operand)

    def _value_of_binop(self, node: ast.BinOp) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        match node.op:
            case ast.Add():
                return left + right
            case ast.Sub():
                return left - right
            case ast.Mult() if isinstance(left, int) and isinstance(right, int):
                return left * right
            case ast.FloorDiv():
                return left // right
        raise UnknownValueError

    def _value_of_call(self, node: ast.Call) -> Any:
        arguments = [self.value(argument) for argument in node.args]
        match node.func:
            case ast.Name(name) if name in _FUNCTIONS and not node.keywords:
                if name == "sorted" and not all(isinstance(item, str | int) for item in arguments[0]):
                    raise UnknownValueError  # comparing nested lists can take exponential time
                return _FUNCTIONS[name](*arguments)
            case ast.Attribute(owner, "split") if isinstance(text := self.value(owner), str):
                return text.split(*arguments)
        raise UnknownValueError

    def _value_of_listcomp(self, node: ast.ListComp) -> list[Any]:
        match node.generators:
            case [ast.comprehension(ast.Name(name), source, [])]:
                outer, items = dict(self.names), []
                try:
                    for item in self.value(source):
                        self.names[name] = item
                        items.append(self.value(node.elt))
                finally:
                    self.names = outer
                return items
        raise UnknownValueError

    def maybe(self, node: ast.AST) -> Any:
        with contextlib.suppress(UnknownValueError):
            return self.value(node)
        return None
