"""The disk as the trainer sees it: its changes are there when it looks, but all of them lie in a scratch folder."""

from __future__ import annotations

import errno
import itertools
import os
import re
import shutil
import stat
from io import FileIO
from os import listdir, mkdir, unlink  # the real ones, whatever `files` puts in their place
from os import stat as real_stat

from .channel import Channel

# Not all of /dev, since people keep their sets in /dev/shm.
_DEVICE = re.compile(r"/dev/(null|zero|tty\w*|std(out|err)|fd/[12]|pts/\d+)|(?i:\\\\\.\\(nul|con\w*\$?|pipe\\.*))")


def failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def mode_of(place: str) -> int:
    """0 if nothing is there."""
    try:
        return real_stat(place).st_mode
    except (OSError, ValueError):
        return 0


class Overlay:
    """A *path* is absolute, and is what the trainer names. Its *place* is where that really is."""

    def __init__(self, scratch: str, channel: Channel) -> None:
        self.scratch, self._channel = scratch, channel
        self._nowhere = os.path.join(scratch, "removed", "removed")
        self._numbers = itertools.count()
        # By folder, then by name, both in normal case: the name as it was spelt, and its place.
        self._changes: dict[str, dict[str, tuple[str, str]]] = {}

    def is_free(self, place: str) -> bool:
        """Whether it may really be written."""
        is_scratch = os.path.normcase(place + os.sep).startswith(os.path.normcase(self.scratch + os.sep))
        return is_scratch or bool(_DEVICE.fullmatch(place))

    def place(self, path: str) -> str:
        folder, below = path, ""
        while self._changes:
            folder, name = os.path.split(folder)
            if not name:
                break
            change = self._changes.get(os.path.normcase(folder), {}).get(os.path.normcase(name))
            if change:
                return change[1] + below
            below = os.sep + name + below
        return path

    def has_changes_in(self, folder: str) -> bool:
        return os.path.normcase(folder) in self._changes or self.place(folder) != folder

    def names(self, folder: str) -> list[str]:
        changes = self._changes.get(os.path.normcase(folder), {})
        kept = [name for name in listdir(self.place(folder)) if os.path.normcase(name) not in changes]
        return kept + [name for name, place in changes.values() if mode_of(place)]

    def writable(self, path: str, keep: bool) -> str:
        """The place to write to. With `keep`, it starts as a copy."""
        place = self.place(path)
        mode = mode_of(place)
        if stat.S_ISDIR(mode):
            raise failure(errno.EISDIR, path)
        if not mode:
            self._require_folder_of(path)
        if self._is_ready(place):
            return place
        if not mode:
            return self._stand_in("create", path)
        stand_in = self._stand_in("change" if keep else "overwrite", path)
        if keep:
            with FileIO(place) as old, FileIO(stand_in, "w") as new:
                shutil.copyfileobj(old, new)
        else:
            FileIO(stand_in, "w").close()
        return stand_in

    def make_folder(self, path: str) -> None:
        place = self.place(path)
        if mode_of(place):
            raise failure(errno.EEXIST, path)
        self._require_folder_of(path)
        mkdir(place if self._is_ready(place) else self._stand_in("create", path))

    def remove(self, path: str) -> None:
        place = self._existing(path)
        if place == path and self.is_free(path) and stat.S_ISREG(mode_of(path)):
            unlink(path)
            return
        if not self.is_free(place):
            self._withhold("remove", path)
        self._take_changes_below(path)
        self._redirect(path, self._nowhere)

    def move(self, source: str, target: str) -> None:
        place = self._existing(source)
        self._require_folder_of(target)
        if not self.is_free(place):
            self._withhold("move", source)
        self._withhold("overwrite" if mode_of(self.place(target)) else "create", target)
        below = self._take_changes_below(source)
        self._changes.update({os.path.normcase(target) + rest: changes for rest, changes in below.items()})
        self._redirect(source, self._nowhere)
        self._redirect(target, place)

    def link(self, source: str, target: str) -> None:
        """A real link in the scratch folder would let writes through to the original."""
        if mode_of(self.place(target)):
            raise failure(errno.EEXIST, target)
        self._withhold("create", target)
        self._redirect(target, self.place(os.path.abspath(os.path.join(os.path.dirname(target), source))))

    def forget(self, path: str) -> None:
        """Undo the writing of one file, to free its space."""
        place = self.place(path)
        if self.is_free(place) and stat.S_ISREG(mode_of(place)):
            unlink(place)
            folder, name = os.path.split(os.path.normcase(path))
            self._changes.get(folder, {}).pop(name, None)

    def _is_ready(self, place: str) -> bool:
        """Whether it needs no stand-in."""
        return self.is_free(place) and not place.startswith(self._nowhere)

    def _existing(self, path: str) -> str:
        place = self.place(path)
        if not mode_of(place):
            raise failure(errno.ENOENT, path)
        return place

    def _require_folder_of(self, path: str) -> None:
        if not stat.S_ISDIR(mode_of(self.place(os.path.dirname(path)))):
            raise failure(errno.ENOENT, path)

    def _stand_in(self, action: str, path: str) -> str:
        """The name keeps its ending, by which libraries choose a format."""
        self._withhold(action, path)
        place = os.path.join(self.scratch, f"{next(self._numbers)}-{os.path.basename(path)[-60:]}")
        self._redirect(path, place)
        return place

    def _redirect(self, path: str, place: str) -> None:
        folder, name = os.path.split(path)
        self._changes.setdefault(os.path.normcase(folder), {})[os.path.normcase(name)] = (name, place)

    def _take_changes_below(self, path: str) -> dict[str, dict[str, tuple[str, str]]]:
        top = os.path.normcase(path)
        folders = [folder for folder in self._changes if (folder + os.sep).startswith(top + os.sep)]
        return {folder[len(top) :]: self._changes.pop(folder) for folder in folders}

    def _withhold(self, action: str, path: str) -> None:
        if not self.is_free(path):
            self._channel.send("withheld", action=action, path=path)
