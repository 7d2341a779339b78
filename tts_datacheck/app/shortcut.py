"""A launcher to double-click. Its window stays open while the app runs."""

import re
import shlex
import sys
from pathlib import Path

import platformdirs

from tts_datacheck.api import THIS_PLATFORM, DatacheckError, storage

_ICON = Path(__file__).parent / "assets" / "icon.svg"
_MODULE = "tts_datacheck"


def make_shortcut(folder: Path | None) -> list[Path]:
    """On the desktop, and on Linux in the menu too. It opens `folder`, if there is one."""
    name, text = launcher(THIS_PLATFORM, [sys.executable, "-m", _MODULE, "app", *([str(folder)] if folder else [])])
    menu = [platformdirs.user_data_path() / "applications"] if THIS_PLATFORM == "linux" else []
    paths = [place / name for place in (platformdirs.user_desktop_path(), *menu)]
    for path in paths:
        if path.exists() and _MODULE.encode() not in path.read_bytes():
            raise DatacheckError("{path} exists, and datacheck did not write it. Rename it, and try again.", path=path)
        storage.write_bytes(path, text.encode("utf-8", "surrogateescape"))
        path.chmod(0o755)
    return paths


def launcher(platform: str, command: list[str]) -> tuple[str, str]:
    """The file's name and text."""
    if platform == "windows":
        # A backslash before the closing mark would escape it.
        quoted = " ".join('"{}"'.format(re.sub(r"\\$", r"\\\\", part).replace("%", "%%")) for part in command)
        return "datacheck.cmd", f'@echo off\r\nchcp 65001 >nul\r\ncd /d "%USERPROFILE%"\r\n{quoted} || pause\r\n'
    if platform == "macos":
        return "datacheck.command", f"#!/bin/sh\ncd && exec {shlex.join(command)}\n"
    entry = {
        "Type": "Application",
        "Name": "datacheck",
        "Comment": "Check and repair a voice dataset",
        "Exec": " ".join(map(_for_desktop_entry, command)),
        "Icon": _ICON,
        "Terminal": "true",
        "Categories": "AudioVideo;Audio;",
    }
    return "datacheck.desktop", "[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in entry.items())


def _for_desktop_entry(argument: str) -> str:
    """The specification escapes twice: once as an argument, and once as a string."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", argument)
    return '"{}"'.format(quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%"))
