"""Sets this set's paths for the place where it now lies, and starts the trainer.

Run it with the trainer's Python. Further arguments go to the trainer:

    python start.py [--trainer-folder FOLDER] [ARGUMENT ...]

datacheck wrote it. It needs only the standard library of Python 3.8, and start.json beside it.
"""

from __future__ import annotations

import argparse
import ast
import filecmp
import functools
import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
RECORD = HERE / "start.json"
# What it has done is noted in files that no archive holds, so unpacking again changes nothing.
STATE = ".datacheck-state.json"  # in the set's folder: where that has lain, and what it held
LOG = "datacheck-sets.json"  # in the trainer's folder: what was copied there, and which steps have run
KEPT = "datacheck-replaced"  # likewise: the files that a copy took the place of
AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")


class Pack:
    def __init__(self) -> None:
        self.record: dict[str, Any] = json.loads(RECORD.read_text(encoding="utf-8"))
        self.name: str = self.record["folder"]  # every path in the set starts with it
        self.place = (HERE / self.name).as_posix()
        self.state = {"places": [], "files": {}, "digest": None, **read(HERE / self.name / STATE)}

    def note(self, **facts: object) -> None:
        self.state.update(facts)
        write(HERE / self.name / STATE, json.dumps(self.state).encode())

    def placed(self, text: str) -> str:
        return text.replace(self.name, self.place)

    def set_paths(self) -> None:
        """In place, so that the user's edits stay. An earlier place is noted first, so a run may stop anywhere."""
        if self.record["files"] and set(self.place) & set('|"\t\n'):
            sys.exit(f'No list can name {self.place}. Move it to a folder whose name has no | or ".')
        if self.record["refuses_spaces"] and len(self.place.split()) > 1:
            sys.exit(f"{self.record['title']} cuts a path short at a space. Move {HERE} to a path without one.")
        self.note(places=sorted({*self.state["places"], self.place}, key=len, reverse=True))
        for path in (HERE / name for name in self.record["files"]):
            text = before = path.read_bytes().decode("utf-8", "surrogateescape")
            for place in self.state["places"]:
                text = text.replace(spelt(place, path), self.name)
            text = text.replace(self.name, spelt(self.place, path))
            if text != before:
                write(path, text.encode("utf-8", "surrogateescape"))

    def digest_of(self, file: Path) -> str:
        """Of its content, as dates change with each unpacking. It is read again only once it has been touched."""
        name, status = (file.relative_to(HERE) if HERE in file.parents else file).as_posix(), file.stat()
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self.state["files"].get(name, [])[1:] != stamp:
            digest = hashlib.sha256()
            with file.open("rb") as source:
                while block := source.read(1 << 20):
                    digest.update(block)
            self.state["files"][name] = [digest.hexdigest()[:32], *stamp]
        return str(self.state["files"][name][0])

    def digest_of_all(self, files: list[Path]) -> str:
        contents = [(file.relative_to(HERE).as_posix(), self.digest_of(file)) for file in files]
        return hashlib.sha256(ascii(contents).encode()).hexdigest()

    def clips(self) -> list[Path]:
        return [path for name in self.record["clip_folders"] for path in clips_in(HERE / name)]

    def forget_if_edited(self) -> None:
        """A cache does not notice that a text or a clip has changed, and neither does a step that has run."""
        lists, clips = [HERE / name for name in self.record["lists"] if (HERE / name).is_file()], self.clips()
        digest = self.digest_of_all([*lists, *clips])
        if digest != self.state["digest"]:
            if self.record["cache"]:
                shutil.rmtree(HERE / self.record["cache"], ignore_errors=True)
            for path in (clip.with_suffix(suffix) for clip in clips for suffix in self.record["spectrograms"]):
                path.unlink(missing_ok=True)
            self.state["cleared"] = os.urandom(8).hex()
        self.note(digest=digest)

    def find_trainer(self, named: str | None) -> Path:
        """A trainer that is installed as a package starts here."""
        marks = self.record["marks"]
        if not marks:
            return HERE
        near = [Path.cwd(), HERE, *HERE.parents]
        for folder in [Path(named), *Path(named).glob("*/")] if named else near:  # MeloTTS starts in a subfolder
            if all((folder / mark).exists() for mark in marks):
                return folder.resolve()
        again = shown([sys.executable, str(HERE / "start.py"), "--trainer-folder", "FOLDER"])
        sys.exit(f"The folder of {self.record['title']}, with {' and '.join(marks)}, was not found. Name it:\n{again}")

    def claim_places(self, trainer: TrainerFolder) -> None:
        """Those where the trainer looks in its own folder. Another set's files are never replaced or added to."""
        for place, name in self.record["copies"].items():
            earlier, path = trainer.log["places"].get(place, {}), trainer.folder / place
            is_own = earlier.get("set") == self.name
            copied = earlier["files"] if is_own else {}
            strays = {clip.relative_to(path).as_posix() for clip in other_clips(path, HERE / name)} - copied.keys()
            if strays or (not is_own and is_taken(path, HERE / name)):
                refuse(path)
            trainer.log["places"][place] = {"set": self.name, "files": copied}

    def copy_into(self, trainer: TrainerFolder) -> None:
        """Only what has changed in the set since it was copied, so edits to the copy stay."""
        for place, name in self.record["copies"].items():
            trainer.save()  # the claim, should the copying be stopped
            source, own = HERE / name, trainer.log["places"][place]
            files = {file.relative_to(source).as_posix(): self.digest_of(file) for file in files_of(source)}
            emptied = {
                folder for folder in {(trainer.folder / place / file).parent for file in files} if not clips_in(folder)
            }
            for file in sorted({*files, *own["files"]}):
                copy = trainer.folder / place / file
                is_weeded_out = copy.suffix.lower() in AUDIO and copy.parent not in emptied
                if files.get(file) != own["files"].get(file) or not (copy.exists() or is_weeded_out):
                    trainer.replace(copy, source / file)
            own["files"] = files
            trainer.save()
        self.note()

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

    def preprocess(self, trainer: TrainerFolder) -> None:
        command = [*map(self.placed, self.record["command"])]
        named = [value for flag, value in zip(command, command[1:]) if flag == "-c" and value.endswith(".json")]
        if not (named and self.record["steps"]):
            self.run_steps(trainer)
            return
        config = MadeConfig(trainer.folder / named[0])
        usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that `finally` runs
        try:
            self.run_steps(trainer)
            self.carry_run_on(config.path, trainer)
        finally:
            signal.signal(signal.SIGTERM, usual)
            config.note()
        config.restore_edits()

    def run_steps(self, trainer: TrainerFolder) -> None:
        """Each once for these lists and clips. Any step may also write into the set, unless its products are known."""
        earlier, done = trainer.log["steps"].get(self.name, []), []
        inputs = self.state["digest"] + self.digest_of_copies(trainer.folder)
        for step, product in zip(self.record["steps"], self.record["products"]):
            done.append([inputs if product else self.state["cleared"] + self.place, *step])
            made = product and trainer.folder / self.placed(product["pattern"])
            if done == earlier[: len(done)] and (not made or any(made.parent.glob(made.name))):
                continue
            self.claim_experiment(trainer.folder)
            if product:
                self.make_way(product, trainer)
            earlier = trainer.log["steps"][self.name] = done[:-1]
            began, command = trainer.save(), [*map(self.placed, step)]
            run(command, trainer.folder)
            if made and (absent := find_unmade(trainer.folder, began, made, product["suffix"])):
                sys.exit(f"{shown(command)} did not make {absent}. Cure what it reports above, and start again.")
            trainer.log["steps"][self.name] = [*done]
            trainer.save()

    def make_way(self, product: dict[str, Any], trainer: TrainerFolder) -> None:
        """For a step that runs again."""
        for path in (trainer.folder / self.placed(name) for name in product["lists"]):
            if path.is_file():
                trainer.keep(path)
        for path in (path for pattern in product["caches"] for path in trainer.folder.glob(pattern)):
            path.unlink()
        if product["models"] and any((trainer.folder / product["models"]).glob("*.pth")):
            kept = {"from": product["models"], "in": str(trainer.keep(trainer.folder / product["models"]))}
            trainer.log["runs"].insert(
                0, {**kept, "set": self.name, "speakers": trainer.log["speakers"].get(self.name, {})}
            )

    def carry_run_on(self, config: Path, trainer: TrainerFolder) -> None:
        """A step numbers the speakers as it meets them, and the checkpoints know them by their old numbers."""
        made = read(config)
        names = made.get("data", {}).get("spk2id", {})
        numbers = trainer.put_run_back(self.name, names) or dict(trainer.log["speakers"].get(self.name, {}))
        for name in names:
            numbers.setdefault(name, len(numbers))
        if names and numbers != names:
            made["data"].update(spk2id=numbers, n_speakers=len(numbers))
            write(config, json.dumps(made, indent=2).encode())
        trainer.log["speakers"][self.name] = numbers
        trainer.save()

    def digest_of_copies(self, trainer: Path) -> str:
        """Of the lists and clips in the trainer's folder. The steps read those, so an edit there makes them due."""
        packed = [*(HERE / name for name in self.record["lists"]), *self.clips()]
        copies = (
            trainer / place / file.relative_to(HERE / name)
            for place, name in self.record["copies"].items()
            for file in packed
            if HERE / name in file.parents
        )
        contents = [self.digest_of(copy) if copy.is_file() else None for copy in copies]
        self.note()
        return hashlib.sha256(ascii(contents).encode()).hexdigest()

    def claim_experiment(self, trainer: Path) -> None:
        """No step runs on top of what was made of other clips."""
        if not self.record["experiment"]:
            return
        folder, digest = trainer / self.record["experiment"], self.digest_of_all(self.clips())
        mark = folder / ".datacheck-clips"
        if folder.exists() and not (mark.exists() and mark.read_text() == digest):
            refuse(folder)
        folder.mkdir(parents=True, exist_ok=True)
        write(mark, digest.encode())


class TrainerFolder:
    """Its folder keeps the log, as a notebook gets a fresh copy each time that it starts, at the same path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = {"places": {}, "steps": {}, "speakers": {}, "runs": [], **read(folder / LOG)}

    def save(self) -> float:
        """Returns the time, by the clock of its disk."""
        write(self.folder / LOG, json.dumps(self.log).encode())
        return (self.folder / LOG).stat().st_mtime

    def replace(self, copy: Path, source: Path) -> None:
        if copy.is_file():
            if source.is_file() and filecmp.cmp(source, copy, shallow=False):
                return
            self.keep(copy)
        if source.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, copy)

    def keep(self, path: Path) -> Path:
        """Moves aside what is about to be replaced, as it may hold an edit that nothing else does."""
        name = path.relative_to(self.folder) if self.folder in path.parents else path.name
        kept = self.folder / KEPT / f"{name}.{os.urandom(3).hex()}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(path), kept)
        print(f"{path} is made anew. The earlier one is now {kept}.")
        return kept

    def put_run_back(self, name: str, speakers: dict[str, int]) -> dict[str, int]:
        """Of the runs that were moved aside, the one that fits these speakers best. Returns its numbers for them."""
        own = [run for run in self.log["runs"] if run["set"] == name]
        if not own or any((self.folder / own[0]["from"]).glob("*.pth")):
            return {}
        fitting = [run for run in own if speakers.keys() <= run["speakers"].keys()]
        if not fitting:
            print(f"There is a new speaker, so training begins anew. The checkpoints stay in {own[0]['in']}.")
            return {}
        run = min(fitting, key=lambda run: len(run["speakers"]))
        for path in Path(run["in"]).glob("*"):
            path.replace(self.folder / run["from"] / path.name)
        self.log["runs"].remove(run)
        print(f"The checkpoints are back in {run['from']}, and training goes on from them.")
        return dict(run["speakers"])


class MadeConfig:
    """The JSON file that the command takes with -c. A step may make it anew, and the user may have edited it."""

    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, path.with_name(f".datacheck-{path.name}")
        earlier = {"seen": {}, "edits": {}, **read(self.notes)}
        self.edits: dict[str, list[Any]] = earlier["edits"]  # for each key, the value that was made and the user's
        for key, value in values_in(read(path)).items():
            if earlier["seen"] and earlier["seen"].get(key) != value:
                self.edits[key] = [self.edits.get(key, [earlier["seen"].get(key)])[0], value]
        self._save({})  # should a step be killed, nothing that it wrote is taken for an edit

    def note(self) -> None:
        """Whatever differs from this at the next start is an edit."""
        self._save(values_in(read(self.path)))

    def _save(self, seen: dict[str, Any]) -> None:
        if self.path.exists():
            write(self.notes, json.dumps({"seen": seen, "edits": self.edits}).encode())

    def restore_edits(self) -> None:
        """A value that the steps now make otherwise is newer than the edit to it."""
        config = read(self.path)
        now = values_in(config)
        self.edits = {key: both for key, both in self.edits.items() if now.get(key) in both}
        for key, (_, value) in self.edits.items():
            *tables, name = json.loads(key)
            functools.reduce(lambda table, inner: table.setdefault(inner, {}), tables, config)[name] = value
        if now and values_in(config) != now:
            write(self.path, json.dumps(config, indent=2).encode())
        self.note()


def values_in(table: dict[str, Any], *above: str) -> dict[str, Any]:
    """Each by the keys that lead to it, as JSON."""
    values = {}
    for key, value in table.items():
        values.update(values_in(value, *above, key) if isinstance(value, dict) else {json.dumps([*above, key]): value})
    return values


def find_unmade(trainer: Path, since: float, pattern: Path, suffix: str) -> Path | None:
    """Some steps end with 0 when they fail. What an earlier run left does not count."""

    def is_made(path: Path) -> bool:
        return path.is_file() and path.stat().st_mtime >= since and path.stat().st_size > 0

    made = [*filter(is_made, sorted(pattern.parent.glob(pattern.name)))]
    rows = (row for path in made if suffix for row in path.read_text("utf-8", "replace").split("\n") if "|" in row)
    features = (trainer / (row.partition("|")[0] + suffix) for row in rows)
    return next((path for path in features if not is_made(path)), None) if made else pattern


def files_of(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def clips_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in AUDIO)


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


def read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError as error:
        sys.exit(f"{path} is not valid JSON: {error}.")


def write(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(data)
    draft.replace(path)


def replace_boundaries(source: bytes, boundaries: list[int]) -> bytes:
    """datacheck's own edit needs the script's text, which only this machine has."""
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
        trainer = TrainerFolder(pack.find_trainer(own.trainer_folder))
        pack.claim_places(trainer)
        pack.copy_into(trainer)
        pack.preprocess(trainer)
        command = pack.with_boundaries([*map(pack.placed, pack.record["command"])], trainer.folder)
        run([*command, *further], trainer.folder)


if __name__ == "__main__":
    try:
        main()
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing. Unpack the whole archive first.")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}. Unpack the archive in a folder that you can write to.")
    except KeyboardInterrupt:
        sys.exit(130)
