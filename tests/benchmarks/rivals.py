"""What datacheck is measured against or inside, each as a process of its own: rivals.py NAME [ARGUMENT...]."""

import functools
import json
import os
import shutil
import sys
import tempfile
import time


def lhotse(folder):
    from lhotse import RecordingSet, validate

    validate(RecordingSet.from_dir(folder, "*.wav"))


def loudness_loop(*lists):
    import pyloudnorm
    import soundfile

    results, meter_at = {}, functools.cache(pyloudnorm.Meter)
    for name in lists:
        with open(name, encoding="utf-8") as file:
            for path in (line.split("|")[0] for line in file):
                samples, rate = soundfile.read(path)
                results[path] = meter_at(rate).integrated_loudness(samples)
    with open("loudness.json", "w") as file:
        json.dump(results, file)


def on_each(folder, *command):
    """A program for each file, on all cores. In its `command`, IN stands for the file and OUT for a new WAV."""
    import subprocess
    from concurrent.futures import ThreadPoolExecutor

    def run(name):
        paths = {"IN": f"{folder}/{name}", "OUT": f"datacheck-out/{name}.wav"}
        subprocess.run([paths.get(word, word) for word in command], check=True, capture_output=True)

    os.mkdir("datacheck-out")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, os.listdir(folder)))


def load_features(listed):
    """What a user's own check would do: open every file of an RVC experiment, and look for NaN."""
    import numpy as np
    import soundfile

    with open(listed, encoding="utf-8") as file:
        for clip, *features, _ in (line.split("|") for line in file):
            assert all(np.isfinite(values).all() for values in (soundfile.read(clip)[0], *map(np.load, features)))


def in_python(function, keywords):
    import tts_datacheck

    getattr(tts_datacheck, function)(**json.loads(keywords), out="datacheck-out")


def in_app(form, steps):
    """Prints the seconds from opening a set in the running app until the page after the last of the `steps`."""
    from tests.app.pressing import Page
    from tests.serving import App

    with tempfile.TemporaryDirectory(dir=".") as home:
        running, start = App(os.path.abspath(home)), time.perf_counter()
        try:
            page = Page(running, running.open(**json.loads(form)), "check")
            for step, fields in json.loads(steps):
                page = Page(running, page.here, "repair")
                page = page.repair(**fields) if step == "repair" else page.post(f"{page.here}/{step}", fields)
            print(time.perf_counter() - start)
            assert '"notice error" role="alert"' not in page.html, "The app refused a step"
        finally:
            running.kill()


def slow_storage(*arguments):
    """datacheck, where each open or stat of a clip or its cache first waits 2 ms."""

    def delayed(call):
        def wait_and_call(path, *rest, **keywords):
            if isinstance(path, str) and "wavs/" in path:
                time.sleep(0.002)
            return call(path, *rest, **keywords)

        return wait_and_call

    os.open, os.stat = delayed(os.open), delayed(os.stat)
    from tts_datacheck.cli import main

    sys.exit(main(list(arguments)))


def row_keys():
    """Five rows of the current set, as a decision names them."""
    from pathlib import Path

    import msgspec

    from tts_datacheck.api.checking import check
    from tts_datacheck.core.workspace import Workspace
    from tts_datacheck.project import store
    from tts_datacheck.project.keys import key_of

    keys = check(store.current(Path("datacheck-out").absolute()), Workspace()).keys
    print(msgspec.json.encode([key_of(row) for row in keys.slice(100, 5).to_dicts()]).decode())


def cluster():
    """Two workers on loopback, until standard input closes."""
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        print(started.scheduler_address, flush=True)
        sys.stdin.read()


def app(folder):
    """datacheck's app, as a browser uses it: open a set, and load the page of each step."""
    from tests.serving import App

    with tempfile.TemporaryDirectory() as home:
        running = App(home)
        try:
            here = running.open(os.path.abspath(f"{folder}/train.txt"), config=os.path.abspath(f"{folder}/train.json"))
            pages = [running.request(f"{here}/{step}").status for step in ("check", "review", "repair", "train")]
        finally:
            running.kill()
    shutil.rmtree(f"{folder}/datacheck-out")
    sys.exit(0 if set(pages) == {200} else 2)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
