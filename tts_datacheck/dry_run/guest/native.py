"""Libraries that open files from native code, past Python's own functions. Each is handed the overlay's place."""

from __future__ import annotations

import functools
from typing import Any, Callable

from .files import Files, Function

# By module: the function, then the position and the name of its path, then the name and the default of its mode.
# The mode follows the path. A function without one always works in the default.
_OPENERS: dict[str, list[Any]] = {
    "torch": [("save", 1, "f", None, "w"), ("load", 0, "f", None, "r")],
    "torch.jit": [("save", 1, "f", None, "w"), ("load", 0, "f", None, "r")],
    "torchaudio": [("save", 0, "uri", None, "w"), ("load", 0, "uri", None, "r"), ("info", 0, "uri", None, "r")],
    "soundfile": [("SoundFile.__init__", 1, "file", "mode", "r")],
    "safetensors.torch": [("save_file", 1, "filename", None, "w"), ("load_file", 0, "filename", None, "r")],
    "safetensors.numpy": [("save_file", 1, "filename", None, "w"), ("load_file", 0, "filename", None, "r")],
    "h5py": [("File.__init__", 1, "name", "mode", "r")],
    "cv2": [("imwrite", 0, "filename", None, "w")],
    "sqlite3": [("connect", 0, "database", None, "a")],
}


def patches(files: Files) -> dict[str, Callable[[Any], None]]:
    return {name: functools.partial(_patch, files, openers) for name, openers in _OPENERS.items()}


def _patch(files: Files, openers: list[Any], module: Any) -> None:
    for dotted, *signature in openers:
        *owners, name = dotted.split(".")
        owner = functools.reduce(getattr, owners, module)
        if hasattr(owner, name):
            setattr(owner, name, _redirected(files, getattr(owner, name), *signature))


def _redirected(files: Files, original: Function, index: int, name: str, mode_name: str | None, usual: str) -> Function:
    @functools.wraps(original)
    def opener(*given: Any, **options: Any) -> Any:
        arguments = list(given)
        mode = (options.get(mode_name) or next(iter(given[index + 1 :]), None)) if mode_name else None

        def place(file: Any) -> Any:
            is_no_file = isinstance(file, str) and file.startswith((":memory:", "file:"))
            return file if is_no_file else files.for_mode(file, mode or usual)

        if len(arguments) > index:
            arguments[index] = place(arguments[index])
        for key in {name, "filepath"} & options.keys():  # the latter in older releases of torchaudio
            options[key] = place(options[key])
        return original(*arguments, **options)

    return opener
