"""--listen on the words, with the real whisper-tiny."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import ctranslate2
import huggingface_hub
import numpy as np
import pytest
from distributed import LocalCluster

import tts_datacheck
from sample_data.synthesise import SENTENCES
from tests.builders import RATE, lines_of, write
from tests.voice import phonemes, spoken
from tts_datacheck import DatacheckError
from tts_datacheck.api.run import run_scan
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.workspace import CancelledError, Workspace
from tts_datacheck.measure import runner
from tts_datacheck.speech import models, numbers, reliability, worker
from tts_datacheck.speech.probes import TranscriptMatch
from tts_datacheck.speech.recogniser import Heard, Recogniser
from tts_datacheck.speech.shifts import find_shifts
from tts_datacheck.speech.transcript_check import judge

pytestmark = pytest.mark.model
SAID = [SENTENCES[number] for number in (4, 5, 8, 11, 14, 15, 16, 18)]
RULES = {"wrong-transcript", "shifted-transcripts", "invented-transcript", "wrong-language"}


def make(texts, name="list.txt"):
    for number in range(len(texts)):
        write(f"wavs/{number}.wav", spoken(SAID[number]))
    Path(name).write_text("".join(f"wavs/{at}.wav|{text}\n" for at, text in enumerate(texts)), encoding="utf-8")


def scan(**options):
    return tts_datacheck.scan("list.txt", **{"listen": True, "model": "tiny", "out": "out", **options})


def found(result):
    return {item.rule: list(item.lines) for item in result.findings if item.rule in RULES}


def unheard_words(result):
    return [message for message in result.not_checked if message.startswith("The words")]


def details(result, rule):
    (finding,) = (item for item in result.findings if item.rule == rule)
    return finding.hits.sort("line")["detail"].to_list()


@pytest.fixture
def heard(monkeypatch):
    """The names of the clips that were given to the recogniser."""
    names, hear = [], worker.check_rows

    def counting(batch, device):
        names.extend(Path(row[0]).name for row in batch)
        return hear(batch, device)

    monkeypatch.setattr(worker, "check_rows", counting)
    return names


def test_a_number_is_offered_as_it_was_spoken_and_one_that_was_not_said_is_left():
    write("wavs/0.wav", spoken(SENTENCES[13]))
    texts = [f"[EN]{SENTENCES[13].replace('three', digits)}" for digits in ("3", "57")]
    Path("list.txt").write_text("".join(f"wavs/0.wav|{text}\n" for text in texts))
    result = scan(language="en")
    assert (lines_of(result, "digits-in-text"), result.rows["heard"][0]) == ([1, 2], f"[EN]{SENTENCES[13]}")
    assert ["⟦" in marked for marked in result.rows["heard_marked"]] == [True, False]


@pytest.mark.parametrize(
    ("number", "language", "reading"),
    [
        ("1462", "en", "fourteen sixty-two"),
        ("1,462", "en", "one thousand four hundred and sixty-two"),
        ("1990s", "en", "nineteen nineties"),
        ("21st", "en", "twenty-first"),
        ("3.5", "en", "three point five"),
        ("007", "en", "oh oh seven"),
        ("$5", "en", "five dollars"),
        ("5%", "en", "five percent"),
        ("10:30", "en", "ten thirty"),
        ("1962", "de", "neunzehnhundertzweiundsechzig"),
        ("200", "es", "doscientas"),
        ("2011", "zh", "二〇一一"),
    ],
)
def test_a_number_has_the_readings_of_its_language(number, language, reading):
    assert reading in numbers.list_readings(number, language)


def test_right_transcripts_pass_however_they_are_written(heard):
    make([SAID[0], SAID[1].upper(), SAID[2].lower().replace(",", ""), f"[laughs] {SAID[3]}"])
    result = scan()
    assert (found(result), unheard_words(result)) == ({}, [])
    assert result.remarks[-1] == "Listened to the words of 4 clips."
    assert "village" in result.rows["heard"][0]
    assert scan().rows["heard"].equals(result.rows["heard"])
    assert len(heard) == 4


def test_each_kind_of_wrong_transcript_is_shown_as_heard_and_can_be_dropped():
    texts = [SAID[0].replace("village", "government"), SAID[1].removesuffix(" way."), SAID[2], SENTENCES[0]]
    make([*texts, f"{SAID[5]} Yesterday."])
    write("wavs/4.wav", spoken(SAID[5]))  # what whisper-tiny hears at the end of SAID[4] depends on the processor
    result, unheard = scan(), scan(listen=False)
    assert found(result) == {"wrong-transcript": [1, 2, 4, 5]}
    wrong, short, other, long = details(result, "wrong-transcript")
    assert wrong.startswith("other words") and "in the ⟦village⟧" in wrong
    assert short.startswith("words are missing") and "⟦way" in short
    assert other.startswith("another text") and "library" in other
    assert long.startswith("words that are not said") and "⟦⟧" in long
    assert (result.verdict, result.certain) == (unheard.verdict, unheard.certain)
    asked = {"listen": True, "model": "tiny", "out": "out"}
    assert tts_datacheck.fix("list.txt", dry_run=True, **asked).rows_set_aside == 0
    dropped = tts_datacheck.fix("list.txt", drop=["wrong-transcript"], allow_large_drop=True, **asked)
    assert dropped.after.rows["text"].to_list() == [SAID[2]]


def test_a_clip_too_short_to_tell_is_not_called_silence():
    make(["Grandmother."])
    write("wavs/0.wav", np.random.default_rng(0).normal(0, 0.02, RATE // 2))
    assert "no speech" not in scan().rows["words_verdict"]
    write("wavs/0.wav", np.random.default_rng(0).normal(0, 0.02, 3 * RATE))
    assert details(scan(), "wrong-transcript") == ["no speech"]


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        ("加快发展保险业", TranscriptMatch.FITS),
        ("加快发展保险业零点", TranscriptMatch.UNSPOKEN_WORDS),
        ("加快零点保险业", TranscriptMatch.FITS),
    ],
)
def test_words_against_silence_need_less_proof_than_words_against_words(given, verdict):
    """The scores are those that whisper-base gives two Chinese characters that are not said."""
    said = "加快發展保險業"
    clip = SimpleNamespace(scores=lambda texts, *_: [[-14.0 if "零点" in text else -1.0] for text in texts])
    assert judge(clip, given, Heard(text=said, language="zh", confidence=-0.3, no_speech=0)).verdict is verdict


def test_a_shifted_run_is_one_finding_and_is_moved_back_on_request(datacheck):
    make([SAID[0], *SAID[2:6], SAID[5]])
    result = datacheck("scan", "list.txt", "--listen", "--model", "tiny", "--json").json
    (finding,) = (item for item in result["findings"] if item["rule"] in RULES)
    assert (finding["rule"], finding["lines"]) == ("shifted-transcripts", [2, 3, 4, 5])
    assert "1 line too high" in finding["message"]
    assert "Moved 3 transcripts back" in datacheck("fix", "--unshift").text
    rows = tts_datacheck.scan("datacheck-out/train.txt").rows
    assert [(Path(path).stem, text) for path, text in rows.select("path", "text").rows()] == [
        (str(number), SAID[number]) for number in (0, 2, 3, 4, 5)
    ]
    with pytest.raises(DatacheckError, match="Add --listen"):
        tts_datacheck.fix("list.txt", unshift=True, out="other")


@pytest.mark.parametrize(("last", "source"), [("She said it like this.", 3), ("She sent it like a list.", None)])
def test_a_lost_transcript_is_not_replaced_by_one_that_is_merely_alike(last, source):
    heard = ["She said it like this.", *SAID[:3]]
    (shift,) = find_shifts([*SAID[:3], last], heard, [False] * 4)
    assert shift.sources == {0: source, 1: 0, 2: 1, 3: 2}


def test_made_up_phrases_are_found_over_noise_and_after_speech():
    make([f"{SAID[0]} Subtitles by the Amara.org community", "Thanks for watching!"])
    write("wavs/1.wav", np.random.default_rng(0).normal(0, 0.02, 3 * RATE))
    result = scan()
    assert found(result) == {"invented-transcript": [1, 2]}
    assert details(result, "invented-transcript")[1] == '"Thanks for watching"; no speech was heard'


def test_speech_in_another_language_than_its_row_says():
    make(SAID[:2])
    rows = f"path|speaker|language|text\nwavs/0.wav|a|JP|{SAID[0]}\nwavs/1.wav|a|EN|{SAID[1]}\n"
    Path("list.txt").write_text(rows, encoding="utf-8")
    result = scan(language="de")
    assert found(result) == {"wrong-language": [2]}
    assert details(result, "wrong-language")[0].startswith("English, not Japanese")


def test_phonemes_are_checked_against_the_raw_list_or_said_not_to_be():
    make([phonemes(sentence) for sentence in SAID[:2]])
    assert "2 rows, which hold phonemes" in scan().not_checked[-1]
    make([SAID[0], SENTENCES[0]], "raw.txt")
    result = scan()
    assert lines_of(result, "wrong-transcript") == [2]
    assert "against raw.txt" in result.remarks[-1]


def test_what_cannot_be_heard_is_named():
    make(SAID[:2])
    write("wavs/1.wav", np.tile(spoken(SAID[1]), 9))
    result = scan(language="klingon")
    assert found(result) == {}
    assert "1 clip of over 30 s: wavs/1.wav" in unheard_words(result)[0]
    assert "1 clip in Klingon" in unheard_words(result)[1]
    assert "not checked whether the words are right" in result.remarks[-1]


def test_a_language_in_which_the_model_is_not_reliable_is_not_judged(monkeypatch):
    monkeypatch.setitem(reliability._ERRORS, "en", reliability._ERRORS["th"])
    make([SAID[0], SAID[1], SAID[2], SENTENCES[0]])
    result = scan()
    assert (found(result), result.rows["heard"].count()) == ({}, 0)
    assert unheard_words(result) == [
        "The words of 4 clips in English, in which this model is not reliable. That needs --model small or a larger one"
    ]


def test_a_models_size_is_told_from_its_weights():
    tiny = Recogniser(models.obtain("tiny", Workspace()))
    assert [tiny.is_reliable_in(language) for language in ("en", "de", "fr", "th", "bn")] == [True] * 2 + [False] * 3
    assert [reliability.reliable_sizes(language)[:1] for language in ("zh", "th", "bn")] == [["base"], ["small"], []]


def test_a_language_that_is_not_clear_is_not_taken_for_english(monkeypatch):
    monkeypatch.setattr(Recogniser, "languages", lambda _, clips: [{"en": 0.4, "fr": 0.3}] * len(clips))
    make([SAID[0], SENTENCES[0]])
    result = scan()
    assert found(result) == {} and "2 clips whose language is not clear" in unheard_words(result)[0]
    assert found(scan(language="en")) == {"wrong-transcript": [2]}


def test_a_stopped_run_keeps_what_it_heard(heard, monkeypatch):
    make(SAID[:4])
    monkeypatch.setattr(runner, "_MODEL_BATCH", 1)
    done = []
    workspace = Workspace(
        on_progress=lambda progress: done.append(progress.label == "Listening to the words" and progress.done >= 2),
        cancelled=lambda: any(done),
    )
    with pytest.raises(CancelledError):
        run_scan(ScanOptions(target=Path("list.txt"), listen=True, model="tiny", out=Path("out"), jobs=1), workspace)
    heard.clear()
    assert scan().rows["heard"].null_count() == 0
    assert len(heard) == 2


def test_a_cluster_listens_with_a_model_from_a_folder(heard):
    make([SAID[0], SENTENCES[0]])
    shutil.copytree(models.obtain("tiny", Workspace()), "my 模型")
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        result = scan(model="my 模型", scheduler=cluster.scheduler_address)
    assert (found(result), heard) == ({"wrong-transcript": [2]}, [])


def _offline(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


def _disk_full(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5_000_000))


def _no_extra(monkeypatch):
    monkeypatch.setattr(models, "_EXTRA", ("a_module_that_is_not_installed",))


@pytest.mark.parametrize(
    ("lack", "says"),
    [(_offline, "could not be reached"), (_disk_full, "needs 211 MB, and 5 MB are free"), (_no_extra, '".[listen]"')],
)
def test_without_a_recogniser_the_other_checks_still_run(vits, monkeypatch, tmp_path, lack, says):
    for name in ("HF_ASSETS_CACHE", "HF_HUB_CACHE"):
        monkeypatch.setattr(huggingface_hub.constants, name, str(tmp_path / name))
    lack(monkeypatch)
    os.remove("wavs/1.wav")
    result = vits.scan(listen=True, model="tiny")
    assert says in result.not_checked[0]
    assert lines_of(result, "missing-audio") == [1]
    assert result.certain


def test_a_model_in_the_hubs_own_cache_needs_no_network(monkeypatch, tmp_path):
    tiny = models.PINNED["tiny"]
    for name in models.SOURCE_FILES:
        huggingface_hub.hf_hub_download(tiny.repository, name, revision=tiny.revision)
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    _offline(monkeypatch)
    assert Recogniser(models.obtain("tiny", Workspace())).size == "tiny"


@pytest.fixture(params=["HEAD", "GET"])
def stalling_hub(request, tmp_path):
    """The environment for a hub that falls silent before its answer or within a file, and the event of that."""
    stalled, over = threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            if (self.command, request.param) != ("HEAD", "HEAD"):
                self.send_response(200)
                for header in (("ETag", "a" * 40), ("X-Repo-Commit", "b" * 40), ("Content-Length", "1000")):
                    self.send_header(*header)
                self.end_headers()
            if self.command == request.param and "/resolve/" in self.path:
                stalled.set()
                over.wait()

        do_HEAD = do_GET = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        patience = {"HF_HUB_ETAG_TIMEOUT": "600", "HF_HUB_DOWNLOAD_TIMEOUT": "600", "NO_PROXY": "127.0.0.1"}
        place = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        yield os.environ | patience | place | {"PYTHONPATH": str(Path(tts_datacheck.__file__).parents[1])}, stalled
        over.set()
        server.shutdown()


_CTRL_C = """
import signal, sys, tts_datacheck.cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it ignored
sys.exit(tts_datacheck.cli.main(["scan", "train.txt", "--listen", "--model", "tiny"]))
"""
_STOP_BUTTON = """
import os, sys, tts_datacheck
from tts_datacheck.core.workspace import CancelledError, Workspace
try:
    workspace = Workspace(cancelled=lambda: os.path.exists("stop"))
    tts_datacheck.scan("train.txt", listen=True, model="tiny", workspace=workspace)
except CancelledError:
    sys.exit(130)
"""


@pytest.mark.parametrize("by", ["stop", "ctrl-c"])
def test_a_download_that_stalls_can_be_stopped(by, vits, stalling_hub):
    if by == "ctrl-c" and os.name == "nt":
        pytest.skip("Windows has no SIGINT to send")
    environment, stalled = stalling_hub
    command = [sys.executable, "-c", _STOP_BUTTON if by == "stop" else _CTRL_C]
    with subprocess.Popen(command, env=environment) as process:
        try:
            assert stalled.wait(120)
            Path("stop").touch() if by == "stop" else process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()


@pytest.mark.parametrize(("model", "says"), [("wavs", "is not a Whisper model"), ("C:\\gone", "neither a folder")])
def test_a_model_that_is_none_is_refused(vits, model, says):
    with pytest.raises(DatacheckError, match=says):
        vits.scan(listen=True, model=model)


@pytest.mark.skipif(ctranslate2.get_cuda_device_count() > 0, reason="There is a GPU")
@pytest.mark.parametrize(("gpus", "said"), [(0, "found no NVIDIA GPU"), (1, "does not run on the GPU (")])
def test_a_gpu_that_cannot_be_used_is_explained(gpus, said, datacheck, monkeypatch):
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: gpus)
    write("wavs/0.wav", spoken(SENTENCES[13]))
    Path("list.txt").write_text(f"wavs/0.wav|{SENTENCES[13]}\n")
    run = datacheck("scan", "list.txt", "--listen", "--model", "tiny", "--device", "cuda")
    assert (run.code, said in run.err, "--device cpu" in " ".join(run.err.split())) == (2, True, True)


def test_the_gpu_is_asked_for_and_what_it_heard_is_not_heard_again(heard, monkeypatch):
    """The processor stands in for it."""
    devices, whisper = [], ctranslate2.models.Whisper
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2.models, "Whisper", lambda at, on, **rest: devices.append(on) or whisper(at, **rest))
    write("wavs/0.wav", spoken(SENTENCES[13]))
    Path("list.txt").write_text(f"wavs/0.wav|{SENTENCES[13]}\n")
    for device in ("cuda", "cpu"):
        scan = tts_datacheck.scan("list.txt", listen=True, model="tiny", language="en", device=device, out="out")
    worker._load.cache_clear()
    assert (devices, heard, scan.rows["words_verdict"].to_list()) == (["cuda"], ["0.wav"], ["fits"])
