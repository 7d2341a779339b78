"""Patches libraries as they are imported. Those that open files from native code are handed the overlay's place."""

from __future__ import annotations

import functools
import importlib.abc
import importlib.util
import sys
from typing import Any, Callable, Iterable

from .files import FileHooks, Function

# By module: the function, then the position and the name of its path, then the name and the default of its mode.
# The mode follows the path. A function without one always works in the default. A mode that is true shares the file.
_OPENERS: dict[str, list[Any]] = {
    "torch": [
        ("save", 1, "f", None, "w"),
        ("load", 0, "f", None, "r"),
        ("from_file", 0, "filename", "shared", "r"),
        ("UntypedStorage.from_file", 0, "filename", "shared", "r"),
        ("_C.PyTorchFileWriter.__init__", 1, "file_name", None, "w"),
        ("_C.ScriptModule.save", 1, "filename", None, "w"),
    ],
    "torch.jit": [("save", 1, "f", None, "w"), ("load", 0, "f", None, "r")],
    "torchaudio": [("save", 0, "uri", None, "w"), ("load", 0, "uri", None, "r"), ("info", 0, "uri", None, "r")],
    "soundfile": [("SoundFile.__init__", 1, "file", "mode", "r")],
    "safetensors.torch": [("save_file", 1, "filename", None, "w"), ("load_file", 0, "filename", None, "r")],
    "safetensors.numpy": [("save_file", 1, "filename", None, "w"), ("load_file", 0, "filename", None, "r")],
    "h5py": [("File.__init__", 1, "name", "mode", "r")],
    "torchaudio.io": [("StreamWriter.__init__", 1, "dst", None, "w")],
    "torchcodec.encoders": [("AudioEncoder.to_file", 1, "dest", None, "w")],
    "av": [("open", 0, "file", "mode", "r")],
    "parselmouth": [("Sound.save", 1, "file_path", None, "w")],
    "pyarrow": [("memory_map", 0, "path", "mode", "r"), ("output_stream", 0, "source", None, "w")],
    "pyarrow.parquet": [("write_table", 1, "where", None, "w")],
    "pyarrow.feather": [("write_feather", 1, "dest", None, "w")],
    "faiss": [("write_index", 1, "fname", None, "w"), ("read_index", 0, "fname", None, "r")],
    "cv2": [("imwrite", 0, "filename", None, "w")],
    "sqlite3": [("connect", 0, "database", None, "a")],
}


def patches(files: FileHooks) -> dict[str, Callable[[Any], None]]:
    return {name: functools.partial(_patch, files, openers) for name, openers in _OPENERS.items()}


def _patch(files: FileHooks, openers: list[Any], module: Any) -> None:
    for dotted, *signature in openers:
        *owners, name = dotted.split(".")
        owner = functools.reduce(lambda found, part: getattr(found, part, None), owners, module)
        if owner is not None and hasattr(owner, name):  # each release has some of these
            opener = _redirect(files, getattr(owner, name), *signature)
            setattr(owner, name, staticmethod(opener) if owners and signature[0] == 0 else opener)


def _as_letters(mode: object) -> str:
    if isinstance(mode, str):
        return mode
    return "r+" if mode else ""


def _redirect(
    files: FileHooks, original: Function, index: int, name: str, mode_name: str | None, usual: str
) -> Function:
    @functools.wraps(original)
    def opener(*given: Any, **options: Any) -> Any:
        arguments = list(given)
        mode = (options.get(mode_name) or next(iter(given[index + 1 :]), None)) if mode_name else None

        def place(file: Any) -> Any:
            is_no_file = isinstance(file, str) and file.startswith((":memory:", "file:"))
            return file if is_no_file else files.for_mode(file, _as_letters(mode) or usual)

        if len(arguments) > index:
            arguments[index] = place(arguments[index])
        for key in {name, "filepath"} & options.keys():  # the latter in older releases of torchaudio
            options[key] = place(options[key])
        return original(*arguments, **options)

    return opener


class AfterImport(importlib.abc.MetaPathFinder):
    """Patches a module once the trainer has imported it, since scripts set variables before they do."""

    def __init__(self, patches: Iterable[tuple[str, Callable[[Any], None]]]) -> None:
        self._patches = list(patches)
        self._finding: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        for name in {name for name, _ in self._patches} & sys.modules.keys():
            self._patch(sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self._finding or all(name != wanted for wanted, _ in self._patches):
            return None
        self._finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            spec.loader = _PatchingLoader(spec.loader, self._patch)
        return spec

    def _patch(self, module: Any) -> None:
        for name, patch in self._patches:
            if name == module.__name__:
                patch(module)


class _PatchingLoader:
    """A loader may serve many modules, as that of a zip file does, so it is wrapped and not changed."""

    def __init__(self, loader: Any, patch: Callable[[Any], None]) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)
