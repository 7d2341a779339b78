"""The guards of a trial run. They need no torch, so they run in the tests' own Python, or in DATACHECK_GUEST_PYTHON."""

import ast
import os
import socket
import sys
import textwrap
from pathlib import Path

import pytest

from tests.builders import tree
from tts_datacheck.core.workspace import CancelledError, Workspace
from tts_datacheck.trial import guest
from tts_datacheck.trial.invocation import Invocation
from tts_datacheck.trial.session import observe

PYTHON = Path(os.environ.get("DATACHECK_GUEST_PYTHON", sys.executable))
FILES = {"config.json": "{}", "logs/G_1.pth": "weights", "logs/old/train.log": "log", "wavs/a.wav": "sound"}


def guarded(code, command=("train.py",), workspace=None, files=FILES):
    """Runs the code as a trainer, which has to succeed and to change nothing."""
    imports = "import glob, os, shutil, subprocess, sys, tempfile\nfrom pathlib import Path\n"
    for name, text in {**files, "train.py": imports + textwrap.dedent(code)}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    before = tree(), sorted(Path().rglob("*"))
    seen = observe(Invocation(python=PYTHON, command=command, root=Path.cwd()), workspace or Workspace())
    assert (tree(), sorted(Path().rglob("*"))) == before
    assert (seen.ending.how, seen.ending.status) == ("quit", "0"), seen.printed()
    return seen


def withheld(seen):
    return {(change.action, Path(os.path.relpath(change.path)).as_posix()) for change in seen.withheld}


def test_the_guest_is_python_3_8_with_the_standard_library_alone():
    for path in Path(guest.__file__).parent.glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 8))))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names


def test_writes_are_held_back_and_served_back():
    seen = guarded("""
        Path("config.json").write_text("new")
        assert open("config.json").read() == "new" and os.path.getsize("config.json") == 3
        with open("logs/old/train.log", "a") as file:
            file.write(" more")
        assert Path("logs/old/train.log").read_text() == "log more"
        os.close(os.open("wavs/a.wav", os.O_WRONLY | os.O_TRUNC))
        assert Path("wavs/a.wav").stat().st_size == 0
        Path("runs/声/1").mkdir(parents=True)
        shutil.copy2("logs/G_1.pth", "runs/声/1")
        shutil.copytree("logs", "backup")
        assert [path.name for path in Path("runs").rglob("*.pth")] == ["G_1.pth"]
        assert sorted(os.listdir()) == ["backup", "config.json", "logs", "runs", "train.py", "wavs"]
        assert Path("backup/old/train.log").read_text() == "log more"
        os.truncate("logs/G_1.pth", 1)
        os.chmod("logs/G_1.pth", 0)
    """)
    assert withheld(seen) == {
        ("overwrite", "config.json"),
        ("overwrite", "wavs/a.wav"),
        ("change", "logs/old/train.log"),
        ("change", "logs/G_1.pth"),
        ("create", "runs"),
        ("create", "backup"),
    }


def test_what_is_removed_or_moved_only_seems_to_be():
    seen = guarded("""
        os.rename("logs/G_1.pth", "G.pth")
        assert Path("G.pth").read_text() == "weights" and glob.glob("logs/*.pth") == []
        Path("G.pth").write_text("changed")
        shutil.rmtree("logs")
        assert not os.path.exists("logs/old/train.log")
        os.makedirs("logs/old")
        assert list(os.walk("logs"))[1][2] == []
        Path("logs/old/new.log").write_text("new")
        Path("wavs/a.wav").unlink()
        os.rmdir("wavs")
        assert not Path("wavs").exists()
        with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
            file.write("atomic")
        os.replace(file.name, "config.json")
        assert Path("config.json").read_text() == "atomic"
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile(dir="."):
            os.link("train.py", folder + "/link")
            Path(folder, "link").write_text("through a link")
    """)
    assert {("move", "logs/G_1.pth"), ("remove", "logs"), ("remove", "wavs/a.wav")} <= withheld(seen)


def test_errors_of_the_file_system_stay_as_they_are():
    guarded("""
        def raises(kind, function, *arguments):
            try:
                function(*arguments)
            except kind:
                return
            raise AssertionError(function)
        raises(FileNotFoundError, open, "absent/file.txt", "w")
        raises(FileNotFoundError, open, "absent.txt", "r+")
        raises(FileExistsError, open, "config.json", "x")
        raises(FileExistsError, os.mkdir, "logs")
        raises(FileNotFoundError, os.remove, "absent.txt")
        raises(OSError, os.rmdir, "logs")
        os.remove("config.json")
        raises(FileNotFoundError, open, "config.json")
    """)


def test_a_native_library_and_an_unpatched_function_change_nothing():
    seen = guarded("""
        import io, sqlite3
        with sqlite3.connect("index.db") as database:
            database.execute("create table clips (name)")
        assert os.path.getsize("index.db")
        try:
            io.FileIO("config.json", "w")
        except PermissionError as error:
            print(error)
    """)
    assert "A trial run does not change" in seen.printed()


def test_no_connection_is_made():
    with socket.create_server(("127.0.0.1", 0)) as server:
        seen = guarded(f"""
            import socket
            with socket.socket() as free:
                free.bind(("127.0.0.1", 0))
                assert free.getsockname()[1]
            try:
                socket.socket().connect({server.getsockname()})
            except PermissionError:
                print("refused")
        """)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (seen.printed(), list(seen.refused)) == ("refused", ["use the network"])


def test_programs_that_could_write_are_not_started():
    seen = guarded("""
        assert os.system("git log > config.json") != 0
        for command in (["ffmpeg", "-report", "-i", "wavs/a.wav", "-"], ["git", "init"], [sys.executable, "-V"]):
            try:
                subprocess.run(command)
            except PermissionError:
                continue
            raise AssertionError(command)
    """)
    assert list(seen.refused)[:2] == ["start git", "start ffmpeg"]


def test_python_may_be_asked_for_its_search_path_and_nothing_else():
    seen = guarded("""
        assert subprocess.check_output([sys.executable, "-c", "import sys, json; print(json.dumps(sys.path))"])
        try:
            subprocess.run([sys.executable, "-c", "import os; print(os.remove('config.json'))"])
        except PermissionError:
            pass
    """)
    assert len(seen.refused) == 1


def test_workers_and_a_child_that_trains_stay_behind_the_guards():
    child = {"run_training.py": "import sys\nopen('config.json', 'w').close()\nprint(sys.argv[1:])"}
    code = """
        import concurrent.futures, multiprocessing
        def write(name):
            Path(name).write_text("x")
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            pool.map(write, "ab")
        with concurrent.futures.ProcessPoolExecutor(max_workers=2) as pool:
            pool.submit(write, "c").result()
        process = multiprocessing.Process(target=write, args=["d"])
        process.start()
        process.join()
        multiprocessing.Manager().dict()["key"] = 1
        subprocess.run([sys.executable, "run_training.py", "voice"])
    """
    seen = guarded(code, files=FILES | child)
    assert withheld(seen) == {("overwrite", "config.json"), *(("create", name) for name in "abcd")}
    assert seen.printed() == "['voice']"


@pytest.mark.parametrize(
    "launcher",
    ["-u train.py", "-m train", "torchrun --nproc_per_node 2 train.py", "accelerate launch -m train",
     "-m torch.distributed.run --standalone train.py"],
)  # fmt: skip
def test_a_launcher_is_left_out(launcher):
    assert guarded("print(__name__, *sys.argv[1:])", (*launcher.split(), "-m", "x")).printed() == "__main__ -m x"


def test_a_trainer_that_never_starts_shows_progress_and_can_be_stopped():
    shown = []
    workspace = Workspace(on_progress=shown.append, cancelled=lambda: len(shown) > 2)
    with pytest.raises(CancelledError):
        guarded("import time; time.sleep(600)", workspace=workspace)
    assert shown[0].label == "Starting the trainer"
