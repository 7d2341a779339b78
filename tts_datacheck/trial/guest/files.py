"""Puts the overlay behind Python's file functions, and notes what the trainer reads and writes."""

from __future__ import annotations

import builtins
import errno
import functools
import glob
import io
import os
import pathlib
import shutil
import stat
import sys
from typing import Any, Callable, Iterator

from .overlay import Overlay, failure, mode_of

Function = Callable[..., Any]
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_LOOKING = ((os, "stat lstat access chdir"), (os.path, "exists lexists isdir isfile islink"))
_ATTRIBUTES = "chmod lchmod chown lchown utime chflags setxattr removexattr"


def absolute(file: object) -> str | None:
    """None for a descriptor or an open file."""
    if isinstance(file, (str, bytes, os.PathLike)) and os.fspath(file):
        return os.path.abspath(os.fsdecode(file))
    return None


def replace(owner: object, name: str, wrapper: Function) -> None:
    """The wrapper is given the original first. As a partial, it gains no `self` when a class keeps it."""
    original = getattr(owner, name, None)
    if original is None:
        return
    patched = functools.update_wrapper(functools.partial(wrapper, original), original)
    setattr(owner, name, patched)
    # pathlib keeps references of its own: in the first up to Python 3.10, and in the others from 3.13.
    for module, holder in ((pathlib, "_NormalAccessor"), (glob, "_Globber"), (glob, "_StringGlobber")):
        if getattr(getattr(module, holder, None), name, None) is original:
            setattr(getattr(module, holder), name, staticmethod(patched))


class FileHooks:
    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay
        self.on_read: Callable[[str], None] = lambda path: None
        self.on_write: Callable[[str], None] = lambda path: None

    def install(self) -> None:
        for owner in (builtins, io):
            replace(owner, "open", self._open)
        for module, names in _LOOKING:
            for name in names.split():
                replace(module, name, self._look)
        for name in _ATTRIBUTES.split():
            replace(os, name, self._set_attribute)
        for names, wrapper in (
            ("open", self._open_descriptor),
            ("listdir", self._list),
            ("scandir", self._scan),
            ("mkdir", self._make_folder),
            ("remove unlink", self._remove),
            ("rmdir", self._remove_folder),
            ("rename replace", self._move),
            ("link symlink", self._link),
            ("truncate", self._truncate),
        ):
            for name in names.split():
                replace(os, name, wrapper)
        replace(shutil, "rmtree", self._remove_tree)
        vars(sys.modules.get("_winapi", self)).pop("CopyFile2", None)  # without it, shutil copies through `open`

    def for_reading(self, file: Any) -> Any:
        path = absolute(file)
        if path is None:
            return file
        place = self.overlay.place(path)
        if place == path:
            self.on_read(path)
        return file if place == path else place

    def for_writing(self, file: Any, keep: bool = False) -> Any:
        path = absolute(file)
        if path is None:
            return file
        self.on_write(path)
        return self.overlay.writable(path, keep)

    def for_creating(self, file: Any) -> Any:
        if os.path.lexists(file):
            raise failure(errno.EEXIST, file)
        return self.for_writing(file)

    def for_mode(self, file: Any, mode: str) -> Any:
        if "x" in mode and absolute(file):
            return self.for_creating(file)
        return self.for_writing(file, keep="w" not in mode) if set(mode) & set("wax+") else self.for_reading(file)

    def _is_folder(self, file: Any) -> bool:
        return stat.S_ISDIR(mode_of(self.overlay.place(absolute(file) or "")))

    def _open(self, original: Function, file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
        if options.get("opener") and self._is_folder(file):  # tempfile, whose opener picks the name
            return original(self.overlay.scratch, mode, *rest, **options)
        return original(self.for_mode(file, mode), mode, *rest, **options)

    def _open_descriptor(self, original: Function, path: Any, flags: int, *rest: Any, **options: Any) -> Any:
        if options.get("dir_fd") is not None:
            place = path
        elif not flags & WRITING:
            place = self.for_reading(path)
        elif self._is_folder(path):  # a file without a name
            place = self.overlay.scratch
        elif flags & os.O_EXCL:
            place = self.for_creating(path)
        else:
            place = self.for_writing(path, keep=not flags & os.O_TRUNC)
        return original(place, flags, *rest, **options)

    def _look(self, original: Function, path: Any, *rest: Any, **options: Any) -> Any:
        full = absolute(path) if options.get("dir_fd") is None else None
        place = full and self.overlay.place(full)
        return original(path if place == full else place, *rest, **options)

    def _set_attribute(self, original: Function, path: Any, *rest: Any, **options: Any) -> None:
        """Dates and permissions make no difference to a loader."""

    def _list(self, original: Function, path: Any = ".") -> Any:
        folder = absolute(path)
        return self.overlay.names(folder) if folder and self.overlay.has_changes_in(folder) else original(path)

    def _scan(self, original: Function, path: Any = ".") -> Any:
        folder = absolute(path)
        if folder and self.overlay.has_changes_in(folder):
            return _Listing(os.fsdecode(path), self.overlay.names(folder))
        return original(path)

    def _make_folder(self, original: Function, path: Any, *rest: Any, **options: Any) -> None:
        self.overlay.make_folder(_require_path(path))

    def _remove(self, original: Function, path: Any, **options: Any) -> None:
        self.overlay.remove(_require_path(path))

    def _remove_folder(self, original: Function, path: Any, **options: Any) -> None:
        if self.overlay.names(_require_path(path)):
            raise failure(errno.ENOTEMPTY, path)
        self.overlay.remove(_require_path(path))

    def _remove_tree(self, original: Function, path: Any, ignore_errors: bool = False, *rest: Any, **_: Any) -> None:
        if self._is_folder(path) or not ignore_errors:
            self.overlay.remove(_require_path(path))

    def _move(self, original: Function, src: Any, dst: Any, **options: Any) -> None:
        self.overlay.move(_require_path(src), _require_path(dst))

    def _link(self, original: Function, src: Any, dst: Any, *rest: Any, **options: Any) -> None:
        self.overlay.link(
            os.fsdecode(src) if original.__name__ == "symlink" else _require_path(src), _require_path(dst)
        )

    def _truncate(self, original: Function, path: Any, length: int) -> None:
        original(self.for_writing(path, keep=True), length)


def _require_path(file: Any) -> str:
    path = absolute(file)
    if path is None:
        raise failure(errno.ENOENT, file)
    return path


class _Entry:
    """Like `os.DirEntry`, of which Python makes none on request."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path)

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class _Listing:
    """Like what `os.scandir` returns."""

    def __init__(self, folder: str, names: list[str]) -> None:
        self._entries = (_Entry(folder, name) for name in names)

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries.close()
