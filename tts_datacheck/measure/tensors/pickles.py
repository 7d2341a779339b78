"""Reads a pickle's opcodes as data. Nothing is imported or called: a call becomes an inert `Call`."""

import pickletools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO


class UnreadablePickleError(Exception):
    """The pickle is damaged."""


class ForeignPickleError(Exception):
    """The pickle may be valid, but uses opcodes that no tensor or array needs."""


@dataclass(eq=False)
class Call:
    name: Any
    arguments: Any
    state: Any = field(default=None, repr=False)
    items: list[Any] = field(default_factory=list, repr=False)  # what was put into it, as into a `PickledDict`


class PickledDict(list[Any]):
    """A dict's keys and values in turn. A real dict would hash its keys, which a damaged file can make endless."""


_MOST_OPCODES = 4_000_000
_LITERALS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_PLAIN = ("INT", "LONG", "FLOAT", "STRING", "UNICODE", "BYTE", "GLOBAL")
_OPERANDS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_SET": list, "EMPTY_DICT": PickledDict}


def read_pickle(stream: BinaryIO) -> Any:
    """The next pickle in the stream, as tuples, lists, numbers, strings and `Call`s."""
    machine = _Machine()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes in a damaged string
        for count, (name, argument) in enumerate(_opcodes(stream)):
            if count > _MOST_OPCODES:
                raise ForeignPickleError
            machine.step(name, argument)
    return machine.top()


def _opcodes(stream: BinaryIO) -> Iterator[tuple[str, Any]]:
    try:
        for opcode, argument, _ in pickletools.genops(stream):
            yield opcode.name, argument
    except ValueError as error:
        raise UnreadablePickleError from error


def calls_in(pickled: object) -> Iterator[Call]:
    """Every call at any depth, once."""
    waiting, seen = [pickled], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, Call | list | tuple) and id(node) not in seen:
            seen.add(id(node))
            if isinstance(node, Call):
                yield node
            waiting += (node.arguments, node.state, node.items) if isinstance(node, Call) else node


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        if name in _LITERALS:
            self.stack.append(_LITERALS[name])
        elif name.endswith("GET"):
            _require(argument in self.memo)
            self.stack.append(self.memo[argument])
        elif name.endswith("PUT") or name == "MEMOIZE":
            self.memo[len(self.memo) if argument is None else argument] = self.top()
        elif name == "MARK":
            self.marks.append(len(self.stack))
        elif argument is not None and any(kind in name for kind in _PLAIN):
            self.stack.append(argument)
        elif name not in ("PROTO", "FRAME", "STOP"):
            self.combine(name)

    def combine(self, name: str) -> None:
        if name in _EMPTY:
            self.stack.append(_EMPTY[name]())
        elif name in ("TUPLE", "FROZENSET") or name in _OPERANDS:
            self.stack.append(tuple(self.take(_OPERANDS.get(name))))
        elif name in ("APPEND", "SETITEM", "APPENDS", "SETITEMS", "ADDITEMS"):
            items, target = self.take({"APPEND": 1, "SETITEM": 2}.get(name)), self.top()
            _require(isinstance(target, Call | list))
            (target.items if isinstance(target, Call) else target).extend(items)
        elif name == "STACK_GLOBAL":
            names = self.take(2)
            _require(all(isinstance(part, str) for part in names))
            self.stack.append(" ".join(names))
        elif name in ("REDUCE", "NEWOBJ"):
            self.stack.append(Call(*self.take(2)))
        elif name == "BINPERSID":
            self.stack.append(Call("persistent", *self.take(1)))
        elif name == "BUILD":
            (state,) = self.take(1)
            _require(isinstance(self.top(), Call | PickledDict))
            self.top().state = state
        else:
            raise ForeignPickleError

    def top(self) -> Any:
        _require(bool(self.stack))
        return self.stack[-1]

    def take(self, count: int | None) -> list[Any]:
        """The top items: `count` of them, or all since the last mark."""
        _require(bool(self.marks) if count is None else len(self.stack) >= count)
        start = self.marks.pop() if count is None else len(self.stack) - count
        items = self.stack[start:]
        del self.stack[start:]
        return items


def _require(is_valid: bool) -> None:
    if not is_valid:
        raise UnreadablePickleError
