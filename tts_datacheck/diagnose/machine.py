"""Facts about this machine, with a way to get them on each system."""

import ctypes
import ctypes.util
import os
import shutil
import sys
from pathlib import Path


def memory_bytes() -> int | None:
    """On Windows, memory and page file together, which is what its limit counts."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, whose first field is its size
        return int(status[3]) if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else None
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (ValueError, OSError):
        return None


def allows_long_paths() -> bool:
    if sys.platform != "win32":
        return False
    import winreg

    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\FileSystem") as key:
            return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
    except OSError:
        return False


def has_espeak() -> bool:
    """As phonemizer looks for it: the library, and not the program."""
    named = os.environ.get("PHONEMIZER_ESPEAK_LIBRARY")
    return os.path.isfile(named) if named else any(map(ctypes.util.find_library, ("espeak-ng", "espeak")))


def has_ffmpeg(root: Path, python: str | None) -> bool:
    """Windows bundles keep it in the checkout, and conda beside its Python."""
    folders = [str(root), *([os.path.dirname(python)] if python else []), os.environ.get("PATH", "")]
    return shutil.which("ffmpeg", path=os.pathsep.join(folders)) is not None
