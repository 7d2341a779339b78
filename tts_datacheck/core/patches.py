"""Patches to a checkout, exact to the byte so that they apply to CRLF files too."""

import difflib


def unified(name: str, before: bytes, after: bytes) -> bytes:
    """A diff that `git apply` and `patch -p1 --binary` take in the checkout."""
    old, new = (_lines(data) for data in (before, after))
    diff = difflib.diff_bytes(difflib.unified_diff, old, new, f"a/{name}".encode(), f"b/{name}".encode())
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in diff)


def _lines(data: bytes) -> list[bytes]:
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])
