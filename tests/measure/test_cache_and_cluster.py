"""The cache, and measuring on a real Dask cluster."""

import asyncio
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
from distributed import Client, LocalCluster
from filelock import FileLock, Timeout
from polars.testing import assert_frame_equal

import tts_datacheck
from tests.builders import TESTS, VitsSet, speech, tree, write
from tests.cli.test_commands import in_a_process
from tts_datacheck import DatacheckError
from tts_datacheck.audio.compiling import alone_at_first
from tts_datacheck.core.workspace import CancelledError, Workspace
from tts_datacheck.measure import cluster as cluster_module
from tts_datacheck.measure import executors
from tts_datacheck.measure import runner as probing
from tts_datacheck.measure.audio import signal


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that were decoded. Add "stop" to interrupt the fifth."""
    names, probe = [], signal.probe_signal

    def counting(path):
        if "stop" in names and len(names) == 5:
            raise KeyboardInterrupt
        names.append(Path(path).name)
        return probe(path)

    monkeypatch.setattr(signal, "probe_signal", counting)
    return names


@pytest.mark.skipif(os.name == "nt", reason="Windows gives no time of change")
def test_a_rescan_decodes_only_an_edited_file_even_if_its_size_and_date_are_the_same(vits, decoded):
    vits.scan(out="out")
    decoded.clear()
    status = os.stat("wavs/3.wav")
    time.sleep(0.02)  # the file system's clock is coarse
    write("wavs/3.wav", speech(1.15) * 0)
    os.utime("wavs/3.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert os.path.getsize("wavs/3.wav") == status.st_size
    assert (vits.scan(out="out").verdict, decoded) == ("damaged", ["3.wav"])


def test_ctrl_c_exits_cleanly_and_the_next_scan_carries_on(vits, decoded, datacheck):
    decoded.append("stop")
    run = datacheck("scan", "--config", "config.json", "--jobs", "1")
    assert (run.code, "Stopped" in run.err) == (130, True)
    decoded.clear()
    assert datacheck("scan", "--config", "config.json").code == 0
    assert 6 <= len(decoded) <= 8


def test_a_damaged_cache_is_rebuilt(vits, decoded):
    before = vits.scan(out="out")
    for shard in Path("out/cache").iterdir():
        shard.write_bytes(shard.read_bytes()[:-40] + bytes(40))
    assert_frame_equal(vits.scan(out="out").rows, before.rows)
    vits.scan(out="out")
    assert len(decoded) == 20


def test_runs_at_once_share_a_cache(vits):
    with ThreadPoolExecutor(4) as pool:
        scans = list(pool.map(lambda _: vits.scan(out="out"), range(12)))
    assert all(scan == vits.scan() for scan in scans)


def test_worker_processes_measure_the_same_as_threads(vits, monkeypatch):
    vits.set_row(5, "gone.wav|gone.")
    in_turn = vits.scan(jobs=1)
    for name in ("_FILES_WORTH_THREADS", "_FILES_WORTH_PROCESSES", "_HEADERS_WORTH_PROCESSES"):
        monkeypatch.setattr(probing, name, 1)
    monkeypatch.setattr(probing, "_ROWS_PER_FRAME", 1)
    monkeypatch.setattr(probing, "_SLOW_SECONDS_PER_FILE", 1000)
    monkeypatch.setattr(signal, "probe_signal", None)  # only a new process still has it
    assert_frame_equal(vits.scan(jobs=2).rows, in_turn.rows)


def test_a_batch_that_waits_for_its_files_is_shared_among_threads_and_keeps_its_order():
    def read(batch):
        time.sleep(0.02)
        return [(item, threading.get_ident()) for item in batch]

    items, readers = zip(*executors.despite_waits(read, 4, range(20)), strict=True)
    assert (items, len(set(readers)) > 1) == (tuple(range(20)), True)


def test_a_script_without_a_main_guard_runs_once_beside_worker_processes(vits):
    lines = (
        "import tts_datacheck, tts_datacheck.measure.runner as runner",
        "runner._FILES_WORTH_THREADS = runner._FILES_WORTH_PROCESSES = 1",
        "print('started', tts_datacheck.scan(config='config.json', jobs=2).verdict)",
    )
    Path("script.py").write_text("\n".join(lines))
    run = in_a_process("script.py")
    assert (run.stdout.split(), run.stderr) == ([b"started", b"ok"], b"")


def test_no_worker_runs_a_module_that_lies_beside_the_set(vits, monkeypatch):
    Path("logging.py").write_text("open('ran', 'w')")
    for name in ("_FILES_WORTH_THREADS", "_FILES_WORTH_PROCESSES"):
        monkeypatch.setattr(probing, name, 1)
    assert (vits.scan(jobs=2).verdict, Path("ran").exists()) == ("ok", False)


def scan_beside_processes(_):
    probing._FILES_WORTH_THREADS = probing._FILES_WORTH_PROCESSES = 1
    return tts_datacheck.scan(config="config.json", jobs=2).verdict


def test_a_worker_of_the_callers_own_pool_can_scan(vits):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(scan_beside_processes, [None]) == ["ok"]


def test_workers_end_with_a_parent_that_is_killed():
    script = (
        "import os, time; from tts_datacheck.measure.executors import processes\n"
        "with processes(1) as pool: print(pool.submit(os.getpid).result(), flush=True); time.sleep(600)"
    )
    environment = os.environ | {"PYTHONPATH": str(TESTS.parent)}
    parent = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment)
    assert int(parent.stdout.readline()) != parent.pid
    parent.kill()
    assert parent.communicate(timeout=120)[0] == b""  # which returns only when the worker has closed the pipe too


def test_the_caller_hears_of_progress_and_can_cancel_without_losing_what_was_measured(vits, decoded):
    reports = []
    with pytest.raises(CancelledError):
        vits.scan(workspace=Workspace(cancelled=lambda: len(decoded) > 0), out="out", jobs=1)
    vits.scan(workspace=Workspace(on_progress=reports.append), out="out")
    last = {report.label: (report.done, report.total) for report in reports}
    assert last["Reading headers"] == (10, 10)
    assert 0 < last["Decoding audio"][0] == last["Decoding audio"][1] < 10


def test_paths_and_messages_count_from_the_workspace_and_not_from_the_process(tmp_path):
    VitsSet("elsewhere")
    write("elsewhere/wavs/3.wav", speech(1), 16000)
    repair = tts_datacheck.fix("train.txt", "config.json", workspace=Workspace(cwd=tmp_path / "elsewhere"))
    assert (repair.before.findings[0].file, repair.after.verdict) == ("train.txt", "ok")
    assert os.listdir() == ["elsewhere"]
    assert Path("elsewhere/datacheck-out/train.txt").exists()


def test_librosas_first_use_keeps_others_waiting_and_later_ones_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    other = FileLock(tmp_path / "datacheck-librosa.lock", timeout=0)
    with alone_at_first(str(tmp_path)), pytest.raises(Timeout):
        other.acquire()
    with alone_at_first(str(tmp_path)), other:
        assert other.is_locked


def test_only_a_bounded_number_of_batches_is_in_flight():
    taken, ahead = [], []
    batches = (taken.append(number) or [number] for number in range(50))
    with executors.threads(2) as pool:
        for done, _ in enumerate(executors.map_batches(pool, list, batches, in_flight=4)):
            ahead.append(len(taken) - done)
    assert (max(ahead), len(ahead)) == (4, 50)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_measures_and_converts_as_this_machine_does(client, vits, decoded):
    write("wavs/1.wav", speech(), 16000)
    remote = vits.fix(scheduler=client.scheduler.address, out="remote")
    assert decoded == []
    local = vits.fix(out="local")
    assert_frame_equal(remote.before.rows, local.before.rows)
    assert tree("remote/audio") == tree("local/audio") != {}


def test_results_are_the_same_when_a_worker_is_killed_mid_run(client, tmp_path, monkeypatch):
    built, workers = VitsSet(tmp_path, rows=60), client.run(os.getpid)
    killed, map_batches = threading.Event(), executors.map_batches

    def killing_after_the_first(*arguments):
        for result in map_batches(*arguments):
            if not killed.is_set():
                os.kill(min(workers.values()), 9)
                killed.set()
            yield result

    local = built.scan()
    monkeypatch.setattr(executors, "map_batches", killing_after_the_first)
    assert_frame_equal(built.scan(scheduler=client.scheduler.address).rows, local.rows)
    assert killed.is_set()
    client.wait_for_workers(2)


def test_workers_must_run_the_same_version(client, vits, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99")
    with pytest.raises(DatacheckError, match="Install version 99 on every worker"):
        vits.scan(scheduler=client.scheduler.address)


def test_workers_must_see_the_files(client, vits, monkeypatch):
    monkeypatch.setattr(os.path, "getsize", lambda path: 1)  # in this process only
    with pytest.raises(DatacheckError, match="does not see wavs/1"):
        vits.scan(scheduler=client.scheduler.address)


def test_an_unreachable_scheduler_is_a_clear_error(vits, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(DatacheckError, match="No Dask scheduler answers"):
            vits.scan(scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_scheduler_without_workers_is_named_also_where_asyncio_has_its_own_timeout(monkeypatch):
    monkeypatch.setattr(asyncio, "TimeoutError", type("TimeoutError", (Exception,), {}))  # as on Python 3.10
    client = Mock(**{"wait_for_workers.side_effect": asyncio.TimeoutError})
    with pytest.raises(DatacheckError, match="has no workers"):
        cluster_module.Cluster(client, "the-scheduler").require_same_version()
