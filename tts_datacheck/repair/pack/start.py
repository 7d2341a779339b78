"""Sets this set's paths for the place where it now lies, and starts the trainer.

Run it with the trainer's Python. Further arguments go to the trainer:

    python start.py [--trainer-folder FOLDER] [ARGUMENT ...]

datacheck wrote it. It needs only the standard library of Python 3.8, and start.json beside it.
"""

from __future__ import annotations

import argparse
import ast
import filecmp
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
RECORD = HERE / "start.json"
OWNERS = "datacheck-sets.json"  # in the trainer's folder: which set was copied to which place
AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")


class Pack:
    def __init__(self) -> None:
        self.record: dict[str, Any] = json.loads(RECORD.read_text(encoding="utf-8"))
        self.name: str = self.record["folder"]  # every path in the set starts with it
        self.place = (HERE / self.name).as_posix()

    def note(self, **facts: object) -> None:
        self.record.update(facts)
        write(RECORD, json.dumps(self.record, indent=2).encode())

    def placed(self, text: str) -> str:
        return text.replace(self.name, self.place)

    def set_paths(self) -> None:
        """In place, so that the user's edits stay. An earlier place is noted first, so a run may stop anywhere."""
        if self.record["files"] and set(self.place) & set('|"\t\n'):
            sys.exit(f'No list can name {self.place}. Move it to a folder whose name has no | or ".')
        self.note(places=sorted({*self.record["places"], self.place}, key=len, reverse=True))
        for path in (HERE / name for name in self.record["files"]):
            text = before = path.read_bytes().decode("utf-8", "surrogateescape")
            for place in self.record["places"]:
                text = text.replace(spelt(place, path), self.name)
            text = text.replace(self.name, spelt(self.place, path))
            if text != before:
                write(path, text.encode("utf-8", "surrogateescape"))

    def clips(self) -> list[Path]:
        return [path for name in self.record["clip_folders"] for path in clips_in(HERE / name)]

    def forget_if_edited(self) -> None:
        """A cache does not notice that a text or a clip has changed, and neither does a step that has run."""
        cache = self.record["cache"] and HERE / self.record["cache"]
        lists = [path.read_bytes() for path in (HERE / name for name in self.record["lists"]) if path.is_file()]
        clips = self.clips()
        stamps = [(path.relative_to(HERE).as_posix(), stamp_of(path)) for path in clips]
        digest = hashlib.sha256(ascii((lists, stamps)).encode()).hexdigest()
        if digest != self.record["digest"]:
            if cache:
                shutil.rmtree(cache, ignore_errors=True)
            for path in (clip.with_suffix(suffix) for clip in clips for suffix in self.record["spectrograms"]):
                path.unlink(missing_ok=True)
            self.note(digest=digest, done=[])

    def find_trainer(self, named: str | None) -> Path:
        """A trainer that is installed as a package starts here."""
        marks = self.record["marks"]
        if not marks:
            return HERE
        near = [Path.cwd(), HERE, *HERE.parents]
        for folder in [Path(named)] if named else near:
            if all((folder / mark).exists() for mark in marks):
                return folder.resolve()
        again = shown([sys.executable, str(HERE / "start.py"), "--trainer-folder", "FOLDER"])
        sys.exit(f"The folder of {self.record['title']}, with {' and '.join(marks)}, was not found. Name it:\n{again}")

    def claim_places(self, trainer: Path) -> None:
        """Those where the trainer looks in its own folder. Another set's files are never replaced or added to."""
        copies = {place: HERE / source for place, source in self.record["copies"].items()}
        owners = json.loads((trainer / OWNERS).read_text()) if (trainer / OWNERS).exists() else {}
        for place, source in copies.items():
            is_own = owners.get(place) == self.name
            strays = set(map(str, other_clips(trainer / place, source))).difference(
                self.record["copied"] if is_own else ()
            )
            if strays or (not is_own and is_taken(trainer / place, source)):
                refuse(trainer / place)
        if copies:
            write(trainer / OWNERS, json.dumps({**owners, **dict.fromkeys(copies, self.name)}, indent=2).encode())

    def copy_into(self, trainer: Path) -> None:
        """What has changed in the set since the last start."""
        earlier = {copy: stamp for copy, stamp in self.record["copied"].items() if trainer in Path(copy).parents}
        copied = {}
        for place, name in self.record["copies"].items():
            for file in files_of(HERE / name):
                copy = trainer / place / file.relative_to(HERE / name)
                copied[str(copy)] = stamp_of(file)
                if not copy.exists() or has_changed(file, copy, earlier.get(str(copy))):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, copy)
        for gone in map(Path, earlier.keys() - copied.keys()):
            if gone.is_file() and stamp_of(gone) == earlier[str(gone)]:
                gone.unlink()
        self.note(
            copied={**{copy: stamp for copy, stamp in self.record["copied"].items() if copy not in earlier}, **copied}
        )

    def with_boundaries(self, command: list[str], trainer: Path) -> list[str]:
        """The script has its buckets in its code, so a copy with this set's runs in its place."""
        script, boundaries = self.record["script"], self.record["boundaries"]
        if script not in command:
            return command
        source = (trainer / script).read_bytes()
        changed = replace_boundaries(source, boundaries)
        if changed == source:
            return command
        copy = f"{script[:-3]}_datacheck.py"
        write(trainer / copy, changed)
        return [copy if part == script else part for part in command]

    def run_steps(self, trainer: Path) -> None:
        """Each once."""
        own = identify(trainer) if self.record["steps"] else ""
        for command in ([*map(self.placed, step)] for step in self.record["steps"]):
            if [own, *command] not in self.record["done"]:
                self.claim_experiment(trainer)
                run(command, trainer)
                self.note(done=[*self.record["done"], [own, *command]])

    def claim_experiment(self, trainer: Path) -> None:
        """No step runs on top of what was made of other clips. Their dates change with each unpacking."""
        if not self.record["experiment"]:
            return
        folder, digest = trainer / self.record["experiment"], hashlib.sha256()
        for clip in self.clips():
            digest.update(ascii(clip.relative_to(HERE).as_posix()).encode() + clip.read_bytes())
        mark = folder / ".datacheck-clips"
        if folder.exists() and not (mark.exists() and mark.read_text() == digest.hexdigest()):
            refuse(folder)
        folder.mkdir(parents=True, exist_ok=True)
        write(mark, digest.hexdigest().encode())


def identify(trainer: Path) -> str:
    """A notebook gets a fresh copy of the trainer each time that it starts, at the same path."""
    path = trainer / ".datacheck-id"
    if not path.exists():
        write(path, os.urandom(8).hex().encode())
    return path.read_text()


def files_of(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def clips_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in AUDIO)


def stamp_of(file: Path) -> list[float]:
    return [file.stat().st_size, file.stat().st_mtime]


def has_changed(file: Path, copy: Path, as_copied: list[float] | None) -> bool:
    """A new unpacking has no record of what was copied."""
    return stamp_of(file) != as_copied if as_copied else file.stat().st_mtime > copy.stat().st_mtime


def refuse(place: Path) -> None:
    sys.exit(f"{place} holds another set or version, and maybe its models. Rename it, and start again.")


def other_clips(place: Path, source: Path) -> list[Path]:
    """Beside the set's own. Preprocessing may have made more in other folders."""
    folders = {file.parent.relative_to(source) for file in source.rglob("*") if file.suffix.lower() in AUDIO}
    return [clip for own in folders for clip in clips_in(place / own) if not (source / own / clip.name).exists()]


def is_taken(place: Path, source: Path) -> bool:
    """Whether it holds another version of one of the set's files, or other clips."""
    for file in files_of(place):
        own = source / file.relative_to(place)
        if not filecmp.cmp(own, file, shallow=False) if own.is_file() else file.suffix.lower() in AUDIO:
            return True
    return False


def spelt(place: str, file: Path) -> str:
    return json.dumps(place)[1:-1] if file.suffix in (".json", ".jsonl") else place


def write(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(data)
    draft.replace(path)


def replace_boundaries(source: bytes, boundaries: list[int]) -> bytes:
    lines = source.splitlines(keepends=True)
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and "BucketSampler" in ast.dump(call.func):
            for node in (*call.args, *(keyword.value for keyword in call.keywords)):
                if isinstance(node, ast.List) and [getattr(item, "value", 0) for item in node.elts] != boundaries:
                    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
                    end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
                    return source[:start] + str(boundaries).encode() + source[end:]
    return source


def shown(command: list[str]) -> str:
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def run(command: list[str], folder: Path) -> None:
    """With this Python and its programs, reading lists as UTF-8 on Windows too."""
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ.get("PATH", "")))
    program = sys.executable if command[0] == "python" else shutil.which(command[0], path=path)
    if program is None:
        sys.exit(f"{command[0]} was not found. Run start.py with the trainer's own Python.")
    print(shown(command), flush=True)
    modules = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(folder))))  # GPT-SoVITS imports from it
    environment = {"PYTHONUTF8": "1", **os.environ, "PATH": path, "PYTHONPATH": modules}
    if code := subprocess.run([program, *command[1:]], cwd=folder, env=environment, check=False).returncode:
        raise SystemExit(code)


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--trainer-folder")
    own, further = parser.parse_known_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    pack = Pack()
    pack.set_paths()
    pack.forget_if_edited()
    for note in pack.record["notes"]:
        print(pack.placed(note), end="\n\n")
    if pack.record["command"]:
        trainer = pack.find_trainer(own.trainer_folder)
        pack.claim_places(trainer)
        pack.copy_into(trainer)
        pack.run_steps(trainer)
        run([*pack.with_boundaries(list(map(pack.placed, pack.record["command"])), trainer), *further], trainer)


if __name__ == "__main__":
    try:
        main()
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing. Unpack the whole archive first.")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}. Unpack the archive in a folder that you can write to.")
    except KeyboardInterrupt:
        sys.exit(130)
