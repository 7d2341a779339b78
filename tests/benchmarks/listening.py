"""`scan --listen` against faster-whisper on each clip: python tests/benchmarks/listening.py LIST [MODEL].

LIST has `path|text` rows of real speech, with paths from its own folder. Both sides are whole processes that use the
same 8-bit weights. It needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def clips(listed):
    return [str(listed.parent / line.split("|")[0]) for line in listed.read_text(encoding="utf-8").splitlines()]


def each_clip(listed, model, beam_size):
    """A beam of 5 is the library's default. It is told the language, which spares it a pass."""
    from drafts import read  # its own reader fails with PyAV 19
    from faster_whisper import WhisperModel

    whisper = WhisperModel(model, device="cpu", compute_type="int8", cpu_threads=os.cpu_count())
    for clip in clips(Path(listed)):
        list(whisper.transcribe(read(clip), language="en", beam_size=int(beam_size))[0])


def measure(*command):
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 0:
        raise SystemExit(f"Failed: {command}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def compare(listed, model="base"):
    import soundfile

    from tts_datacheck.core.workspace import Workspace
    from tts_datacheck.speech import models

    listed, folder = Path(listed).resolve(), models.obtain(model, Workspace())
    hours = sum(soundfile.info(clip).duration for clip in clips(listed)) / 3600
    with tempfile.TemporaryDirectory() as out:
        commands = {
            "scan --listen": ("-m", "tts_datacheck", "scan", listed, "--listen", "--model", model, "--out", out),
            "faster-whisper": (__file__, "--rival", listed, folder, 5),
            "faster-whisper, greedy": (__file__, "--rival", listed, folder, 1),
        }
        ours = None
        for name, command in commands.items():
            wall, cpu, megabytes = result = measure(*command)
            ours = ours or result
            print(
                f"{name:<24}{wall:7.1f} s {wall / ours[0]:5.2f}x {cpu:7.1f} CPU s {cpu / ours[1]:5.2f}x"
                f"{cpu / hours:7.0f} CPU s an audio hour {megabytes:6.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    each_clip(*sys.argv[2:]) if sys.argv[1] == "--rival" else compare(*sys.argv[1:])
