"""Patches to a checkout, exact to the byte so that they apply to CRLF files too."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

_CONTEXT_LINES = 3


class _Matcher(difflib.SequenceMatcher[bytes]):
    """difflib's own search takes time with the square of the changes, so it only groups them."""

    def __init__(self, old: Sequence[bytes], new: Sequence[bytes]) -> None:
        super().__init__(None, (), ())
        self.old, self.new = old, new

    def get_opcodes(self) -> list[Any]:
        from rapidfuzz.distance import Levenshtein

        return list(Levenshtein.opcodes(self.old, self.new).as_list())


def unified(name: str, before: bytes, after: bytes) -> bytes:
    """A diff that `git apply` and `patch -p1 --binary` take in the checkout."""
    hunks = b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in _hunks(_lines(before), _lines(after))
    )
    return hunks and f"--- a/{name}\n+++ b/{name}\n".encode() + hunks


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in _Matcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n".encode()
        for kind, old_from, old_to, new_from, new_to in group:
            yield from ((b" " if kind == "equal" else b"-") + line for line in old[old_from:old_to])
            yield from (b"+" + line for line in new[new_from:new_to] if kind != "equal")


def _span(start: int, end: int) -> str:
    """Lines count from 1, and an empty span names the line before it."""
    return f"{start + (end > start)},{end - start}"


def _lines(data: bytes) -> list[bytes]:
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])
