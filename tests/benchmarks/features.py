"""Each feature beside the fastest thing that a user could do instead. `run.py` runs these parts."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from timing import DATACHECK, HERE, RIVAL, earlier, scan, side_by_side

CLIPS = (100, 1000)
FORMS = ("flac", "mp3", "stereo")
FFMPEG = ("ffmpeg", "-nostdin", "-i", "IN")


def fix(name, *flags):
    return (*DATACHECK, "fix", "--config", f"{name}.json", *flags)


def forms():
    for name in (f"{form}-{clips}" for form in FORMS for clips in CLIPS):
        loop = (*RIVAL, "loudness_loop", f"{name}.txt")
        side_by_side({f"scan {name}": scan(name), **earlier(scan(name)), "soundfile + pyloudnorm": loop}, rounds=1)


def conversion():
    """Ours also scans the set before, and every copy after."""
    for name in (f"{form}-{clips}" for form in FORMS for clips in CLIPS):
        ffmpeg = (*RIVAL, "on_each", name, *FFMPEG, "-ar", "22050", "-ac", "1", "OUT")
        sox = {} if "mp3" in name else {"sox": (*RIVAL, "on_each", name, "sox", "IN", "-r22050", "-c1", "OUT")}
        side_by_side({f"convert {name}": fix(name), "ffmpeg": ffmpeg, **sox}, rounds=1)


def cleaning():
    for name in (f"hum-{clips}" for clips in CLIPS):
        filters = (*RIVAL, "on_each", name, *FFMPEG, "-af", "highpass=50,bandreject=100,bandreject=150", "OUT")
        side_by_side({f"--clean {name}": fix(name, "--clean"), "ffmpeg's filters": filters}, rounds=1)


def packing():
    for name in (f"hum-{clips}" for clips in CLIPS):
        archive = ("sh", "-c", f"mkdir datacheck-out && {RIVAL[0]} -m zipfile -c datacheck-out/set.zip {name}")
        side_by_side({f"--pack {name}": fix(name, "--pack", "datacheck-out/set.zip"), "a zip": archive}, rounds=1)


def cutting():
    for name in ("recording-1.wav", "recording-10.wav"):
        silence = "silence 1 0.05 1% 1 0.3 1% : newfile : restart"
        sox = ("sh", "-c", f"mkdir datacheck-out && sox {name} -r 40000 datacheck-out/clip.wav {silence}")
        ours = (*DATACHECK, "prepare", name, "--trainer", "rvc")
        commands = {f"prepare {name}": ours, "--ignore two-voices": (*ours, "--ignore", "two-voices"), "sox": sox}
        side_by_side(commands, rounds=1)


def feature_files():
    for name in (f"logs/rvc-{clips}" for clips in CLIPS):
        loop = (*RIVAL, "load_features", f"{name}/filelist.txt")
        side_by_side({f"scan {name}": (*DATACHECK, "scan", name), "a loop that only loads them": loop}, rounds=1)


def _through_each(name, function, keywords, steps=(), **form):
    """The app is already running, but it always plans a repair before it makes one."""
    flags = [part for key, value in keywords.items() if key != "target" for part in _flag(key, value)]
    python = {
        ("recordings" if (function, key) == ("prepare", "target") else key): item for key, item in keywords.items()
    }
    commands = {
        name: (*DATACHECK, function, keywords["target"], *flags),
        "from Python": (*RIVAL, "in_python", function, json.dumps(python)),
    }
    first = side_by_side(commands, rounds=1)[0]
    form |= {key: os.path.abspath(keywords[key]) for key in ("target", "config") if key in keywords}
    outs = ("datacheck-out", Path(form["target"]).parent / "datacheck-out")
    for out in outs:
        shutil.rmtree(out, ignore_errors=True)
    seconds = float(subprocess.check_output((*RIVAL, "in_app", json.dumps(form), json.dumps(steps))))
    print(f"  {'in the app':<34}{seconds:7.2f} s {seconds / first:17.2f}x", flush=True)


def _flag(key, value):
    return (f"--{key}",) if value is True else (f"--{key}", value)


def interfaces():
    def listed(name):
        return {"target": f"{name}.txt", "config": f"{name}.json"}

    copy = ("repair", {"action": "copy", "clean": ""})  # the app would tick it
    _through_each("scan full", "scan", listed("full"))
    for clips, size in zip(CLIPS, (1, 10), strict=True):
        hum = listed(f"hum-{clips}")
        for form in FORMS:
            _through_each(f"scan {form}-{clips}", "scan", listed(f"{form}-{clips}"))
        _through_each(f"scan rvc-{clips}", "scan", {"target": f"logs/rvc-{clips}"})
        _through_each(f"convert flac-{clips}", "fix", listed(f"flac-{clips}"), [copy])
        _through_each(
            f"--clean hum-{clips}", "fix", hum | {"clean": True}, [("repair", {"action": "copy", "clean": "on"})]
        )
        _through_each(f"--pack hum-{clips}", "fix", hum | {"pack": "datacheck-out/set.zip"}, [copy, ("pack", {})])
        recording = {"target": f"recording-{size}.wav", "trainer": "rvc"}
        _through_each(f"prepare recording-{size}", "prepare", recording, [copy], from_recordings="on", trainer="rvc")
    _through_each("scan shards", "scan", {"target": "shards/tar"})


def rounds():
    """A repair in place, its undoing, and a rebuild after one decision."""
    for size in (1, 10):
        print(f"  toy-{size}: --apply, undo, and a copy again after one decision")
        for interface in ("command", "python", "app"):
            shutil.rmtree(f"toy-{size}/datacheck-out", ignore_errors=True)
            seconds = subprocess.check_output((RIVAL[0], HERE / "rounds.py", interface), cwd=f"toy-{size}", text=True)
            print(f"  {interface:<34}{seconds.strip()}", flush=True)


PARTS = (forms, feature_files, conversion, cleaning, packing, cutting, interfaces, rounds)
