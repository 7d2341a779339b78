"""Has Linux's kernel forbid writing outside the scratch folder, to native code and to child processes too."""

from __future__ import annotations

import os
import struct
import sys
from typing import Any

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
# Writing, removing and making files of each kind. Version 2 adds moving between folders, and version 3 truncating.
_RIGHTS_BY_VERSION = (0x1FF2, 0x3FF2, 0x7FF2)
_DEVICES = "/dev"  # with /dev/shm, where semaphores are made

_restricted: list[str] = []


def is_in_force() -> bool:
    return bool(_restricted)


def forbid_writing_outside(scratch: str) -> None:
    """Does nothing on another system, or on a kernel without Landlock. Call it before any thread is started."""
    if sys.platform != "linux":
        return
    try:
        import ctypes
    except ImportError:  # a Python that was built without libffi
        return
    library = ctypes.CDLL(None)

    def call(function: Any, *arguments: int | bytes) -> int:
        return int(function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)))

    version = call(library.syscall, _CREATE_RULESET, 0, 0, _ASK_VERSION)
    if version < 1:
        return
    rights = _RIGHTS_BY_VERSION[:version][-1]
    rules = call(library.syscall, _CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    results = []
    for folder in (scratch, _DEVICES):
        opened = os.open(folder, os.O_PATH)
        results.append(call(library.syscall, _ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, opened), 0))
        os.close(opened)
    results.append(call(library.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    if not any(results) and call(library.syscall, _RESTRICT_SELF, rules, 0) == 0:
        _restricted.append(scratch)
    if rules >= 0:
        os.close(rules)
