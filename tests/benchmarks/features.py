"""Each feature beside the fastest thing that a user could do instead. `run.py` runs these parts."""

import shutil
import statistics
import subprocess

from timing import DATACHECK, RIVAL, ROUNDS, earlier, scan, side_by_side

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
        side_by_side({f"prepare {name}": (*DATACHECK, "prepare", name, "--trainer", "rvc"), "sox": sox}, rounds=1)


def app():
    for name in ("hum-100", "full"):
        times = []
        for _ in range(ROUNDS):
            shutil.rmtree("datacheck-out", ignore_errors=True)
            times.append(float(subprocess.check_output((*RIVAL, "app_scan", f"{name}.json"))))
        print(f"  {f'{name}.txt in the app':<34}{statistics.median(times):7.2f} s")
        side_by_side({"by the command": scan(name)})


PARTS = (forms, conversion, cleaning, packing, cutting, app)
