"""Times whole processes side by side: python tests/benchmarks/run.py FOLDER [PART...].

FOLDER gets 4.2 GB of data on the first run. It needs Linux or macOS, the extra `test`, and Lhotse, which brings torch.
"""

import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import features
from timing import DATACHECK, HERE, LHOTSE, RIVAL, earlier, measure, scan, side_by_side

SIZES = (1, 10)


def quick():
    for name, clips, folder in (("full", "13,100", "wavs"), ("large/tenfold", "131,000", "tenfold")):
        command = scan(name, "--quick")
        side_by_side({f"--quick, {clips} clips": command, **earlier(command), "Lhotse": (*LHOTSE, folder)})


def full():
    for name, clips in (("small", "2,000"), ("full", "13,100")):
        side_by_side(
            {
                f"full scan, {clips} clips": scan(name),
                "from Python": (*RIVAL, "in_python", "scan", json.dumps({"config": f"{name}.json"})),
                **earlier(scan(name)),
                "soundfile + pyloudnorm": (*RIVAL, "loudness_loop", f"{name}.txt", "val.txt"),
            }
        )
    measure(scan("full", "--export", "rows.csv"))
    import polars as pl

    theirs = json.loads(Path("loudness.json").read_text())
    ours = pl.read_csv("rows.csv").select("path", "loudness").rows()
    print(f"  worst difference: {max(abs(theirs[path] - value) for path, value in ours):.1e} LU")


def shards():
    for flags in ((), ("--quick",)):
        side_by_side(
            {
                " ".join((name, *flags)): (*DATACHECK, "scan", f"shards/{name}", *flags)
                for name in ("loose", "tar", "parquet")
            }
        )


def rescan():
    measure(scan("full"))
    side_by_side({"--quick": scan("full", "--quick"), "rescan": scan("full")}, rounds=5, cached=True)


def latency():
    slow = (*RIVAL, "slow_storage", *scan("full", "--quick")[3:])
    side_by_side({"2 ms a file": slow, "2 ms a file, --jobs 1": (*slow, "--jobs", "1")}, rounds=1)


def million():
    side_by_side(
        {
            "--quick, 100,000 rows": scan("large/tenth", "--quick"),
            "--quick, 1,000,000 rows": scan("large/million", "--quick"),
        }
    )
    print(f"  report: {os.path.getsize('datacheck-out/report.html') / 1e6:.1f} MB")


def long():
    side_by_side({"one 2-hour file": (*DATACHECK, "scan", "long")})


def dask():
    with subprocess.Popen((*RIVAL, "cluster"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        address = cluster.stdout.readline().strip()
        side_by_side(
            {"two processes": scan("full", "--jobs", "2"), "two Dask workers": scan("full", "--scheduler", address)}
        )


def config():
    side_by_side({"strict JSON": scan("val", "--quick"), "256 KiB, with comments": scan("loose", "--quick")})


def scaling():
    """Each command at a usual size, and at ten times that."""
    toy = ("--python", sys.executable, "--", "train.py", "-c", "train.json")
    sized = {
        "scan": lambda size: scan(f"clips-{size}"),
        "scan --listen": lambda size: (*DATACHECK, "scan", f"spoken-{size}/list.txt", "--listen"),
        "fix": lambda size: (*DATACHECK, "fix", "--config", f"clips-{size}.json", "--rebucket", "--dedupe"),
        "fix --to": lambda size: (*DATACHECK, "fix", "--config", f"clips-{size}.json", "--to", "rvc"),
        "prepare": lambda size: (*DATACHECK, "prepare", f"recording-{size}.wav", "--trainer", "rvc"),
        "prepare, scripted": lambda size: (*DATACHECK, "prepare", f"spoken-{size}/all.wav", "--trainer", "piper"),
        "try": lambda size: (*DATACHECK, "try", "--root", f"toy-{size}", *toy),
        "explain": lambda size: (*DATACHECK, "explain", f"train-{size}.log"),
        "doctor": lambda size: (*DATACHECK, "doctor", "--root", f"checkout-{size}"),
        "app": lambda size: (*RIVAL, "app", f"toy-{size}"),
    }
    subprocess.run(sized["scan --listen"](1), capture_output=True)  # fetches the model
    for name, command in sized.items():
        side_by_side({f"{name}, x{size}": command(size) for size in SIZES}, rounds=1)
    in_place = ("--apply", "--normalize-loudness", "-30")  # this changes every clip
    applying = {f"fix --apply, x{size}": ("fix", "--config", f"toy-{size}/train.json", *in_place) for size in SIZES}
    for commands in (applying, {f"undo, x{size}": ("undo",) for size in SIZES}):
        outs = zip(commands.items(), SIZES, strict=True)
        side_by_side({name: (*DATACHECK, *words, "--out", f"out-{size}") for (name, words), size in outs}, rounds=1)


def rebuild():
    """A build after one changed decision, with its report, on 1,000 clips."""
    first_builds = {
        "VITS, all at the wrong rate": ("fix", "--config", "rounds.json"),
        "a folder to RVC": ("fix", "rounds", "--to", "rvc"),
        "a list to Piper": ("fix", "rounds-spelt.txt", "--to", "piper", "--language", "en"),
        "made by prepare, for RVC": ("prepare", "rounds.wav", "--trainer", "rvc"),
    }
    for name, words in first_builds.items():
        shutil.rmtree("datacheck-out", ignore_errors=True)
        first, times = measure((*DATACHECK, *words))[0], []
        for key in json.loads(subprocess.check_output((*RIVAL, "row_keys"))):
            Path("decisions.json").write_text(json.dumps({"version": 3, "rows": [key | {"mark": "drop"}]}))
            times.append(measure((*DATACHECK, "fix", "--decisions", "decisions.json"))[0])
        dropped = Path("datacheck-out/set-aside.csv").read_text(encoding="utf-8").count("You marked it to drop")
        assert dropped == len(times)
        print(f"  {name:<34}{statistics.median(times):7.2f} s, at most {max(times):.2f} s; first {first:.1f} s")


def waste():
    """Padding and repeats with each way of choosing boundaries, and the time that ours takes."""
    import numpy as np
    from lhotse.dataset.sampling.dynamic_bucketing import estimate_duration_buckets
    from lhotse.testing.dummies import dummy_cut

    import tts_datacheck
    from tts_datacheck.repair.rebucket import best_boundaries
    from tts_datacheck.route.samplers import Buckets, length_counts
    from tts_datacheck.trainers.shared.buckets import VITS_BOUNDARIES

    rows = tts_datacheck.scan(config="large/million.json", quick=True).rows
    start = time.perf_counter()
    best_boundaries(length_counts(rows), VITS_BOUNDARIES, 32, 64, 4)
    print(f"  --rebucket, 1,000,000 rows: {time.perf_counter() - start:.2f} s")
    for size, batch, gpus in ((12_500, 64, 1), (12_500, 64, 4), (200, 16, 2)):
        counts, lengths = length_counts(rows.head(size)), rows["sampler_length"].head(size).to_list()
        cuts = [dummy_cut(index, duration=float(length)) for index, length in enumerate(lengths)]
        inner = {"quantiles": np.quantile(lengths, np.arange(1, 8) / 8), "Lhotse": estimate_duration_buckets(cuts, 8)}
        ways = {"ours": best_boundaries(counts, VITS_BOUNDARIES, 32, batch, gpus), "default": VITS_BOUNDARIES}
        ways |= {name: (32, *sorted(set(map(int, edges))), 1000) for name, edges in inner.items()}
        figures = (
            f"{name} {Buckets(edges, batch, gpus, 'pruned').epoch(counts).waste:.1%}" for name, edges in ways.items()
        )
        print(f"  {size} clips, batch {batch}, {gpus} GPUs: {', '.join(figures)}")


# `full` and `waste` load data into this process, whose size its children would inherit as their peak.
PARTS = (quick, shards, rescan, latency, million, long, dask, config, scaling, rebuild, *features.PARTS, full, waste)

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    os.environ["PYTHONPATH"] = str(HERE.parents[1])
    subprocess.run(
        [sys.executable, "-c", "import corpus, pathlib, sys; corpus.make_all(pathlib.Path(sys.argv[1]))", folder],
        cwd=HERE,
        check=True,
    )
    # As pip does when it installs. Without bytecode, whichever side lacks it spends its time on compiling.
    for code in (HERE.parents[1] / "tts_datacheck", sysconfig.get_path("purelib")):
        compileall.compile_dir(code, quiet=2, workers=0)
    os.chdir(folder)
    for part in (part for part in PARTS if part.__name__ in sys.argv[2:] or len(sys.argv) == 2):
        print(part.__name__, flush=True)
        part()
