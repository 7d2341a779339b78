"""Words into phonemes, through `phonemizer` and eSpeak NG. Both are optional, and load only for a text that is new."""

import atexit
import json
import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE
from weakref import WeakKeyDictionary, WeakSet

import polars as pl
import xxhash

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import Progress
from tts_datacheck.measure.cache import Cache
from tts_datacheck.measure.runner import Prober

AMERICAN = "en-us"  # trainers' own English models mostly are, and eSpeak's plain `en` is British
USUAL_MARKS = ';:,.!?¡¿—…"«»“”(){}[]'
_SCHEMA = pl.Schema({"text": pl.String, "phonemes": pl.String, "version": pl.String})
_AT_ONCE, _LONGEST_TEXT = 1000, 5000
_SECONDS_TO_END = 2
_KNOWN: WeakKeyDictionary[Prober, dict["Reading", pl.DataFrame]] = WeakKeyDictionary()  # a repair asks many times
_WITHOUT: WeakSet[Prober] = WeakSet()
_INSTALL = (
    'Phonemes need the extra [phonemes]: in datacheck\'s folder, run `python -m pip install ".[phonemes]"`. They also'
    " need the program eSpeak NG: `apt install espeak-ng`, `brew install espeak-ng`, or on Windows its installer, with"
    " its folder on PATH."
)
_OWN_NAMES = {"en": "en-gb", "fr": "fr-fr"}  # phonemizer knows a voice by its first language


class _NotInstalledError(DatacheckError):
    """The extra, eSpeak or the voice is not installed."""


@dataclass(frozen=True)
class Reading:
    """How eSpeak is asked."""

    voice: str
    marks: str = USUAL_MARKS  # the punctuation that stays among the phonemes
    with_stress: bool = True
    foreign_words: str = "remove-flags"  # or remove-utterance

    def make(self, texts: pl.Series, prober: Prober) -> pl.Series:
        """As the eSpeak that is installed now reads them. Null for a text that it cannot read."""
        version = _find_version(self)
        known = self._known(prober).filter(version=version)
        new = _lacking(texts, known)
        for start in range(0, len(new), _AT_ONCE):
            prober.workspace.stop_if_cancelled()
            part = new.slice(start, _AT_ONCE)
            made = [(text, _read(self, text), version) for text in part]
            known = pl.concat([known, pl.DataFrame(made, _SCHEMA, orient="row")])
            prober.workspace.on_progress(Progress(label="Making phonemes", done=start + len(part), total=len(new)))
        if len(new) and (stored := self._cache(prober)):
            stored.add(known.tail(len(new)))
        _KNOWN[prober][self] = known
        return _look_up(texts, known)

    def recall(self, texts: pl.Series, prober: Prober) -> pl.Series:
        """For a scan, which does without: all null with --quick, or if eSpeak is not at hand."""
        if not (prober.options.quick or prober in _WITHOUT):
            known = self._known(prober)
            try:
                return self.make(texts, prober) if len(_lacking(texts, known)) else _look_up(texts, known)
            except _NotInstalledError:
                _WITHOUT.add(prober)
        return pl.Series(dtype=pl.String).extend_constant(None, len(texts))

    def _known(self, prober: Prober) -> pl.DataFrame:
        known = _KNOWN.setdefault(prober, {})
        if self not in known:
            stored = self._cache(prober)
            known[self] = stored.load(_SCHEMA) if stored else pl.DataFrame(schema=_SCHEMA)
        return known[self]

    def _cache(self, prober: Prober) -> Cache | None:
        name = f"phonemes-1-{xxhash.xxh32_hexdigest(ascii(self).encode())}"
        return Cache(prober.cache_folder, name, ("text",)) if prober.cache_folder else None


def name_in_library(voice: str) -> str:
    return _OWN_NAMES.get(voice.lower(), voice.lower())


def _lacking(texts: pl.Series, known: pl.DataFrame) -> pl.Series:
    return texts.filter(~texts.is_in(known["text"].implode())).unique(maintain_order=True)


def _look_up(texts: pl.Series, known: pl.DataFrame) -> pl.Series:
    return texts.to_frame("text").join(known, on="text", how="left", maintain_order="left")["phonemes"]


class _Worker:
    """One for the whole program. It is started when it is first asked, and again after a crash."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def ask(self, reading: Reading, text: str | None) -> str | None:
        """None if it crashed."""
        settings = (name_in_library(reading.voice), reading.marks, reading.with_stress, reading.foreign_words)
        with self._lock:
            line = b""
            try:
                line = self._exchange(json.dumps([settings, text]).encode() + b"\n")
            except OSError:
                pass
            finally:
                if not line:  # after Ctrl-C too, or its answer would be taken for the next one
                    self.stop()
            return json.loads(line) if line else None

    def _exchange(self, question: bytes) -> bytes:
        if self._process is None:
            command = (sys.executable, Path(__file__).with_name("espeak_worker.py"))
            self._process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd=Path(sys.prefix))
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(question)
        self._process.stdin.flush()
        return self._process.stdout.readline()

    def stop(self) -> None:
        """It ends with its input."""
        process, self._process = self._process, None
        if process:
            try:
                process.communicate(timeout=_SECONDS_TO_END)
            except (OSError, subprocess.TimeoutExpired):
                process.kill()


_WORKER = _Worker()


def _read(reading: Reading, text: str) -> str | None:
    printable = re.sub(r"[\x00-\x1f]", " ", text).strip()
    return _WORKER.ask(reading, printable) if len(printable) <= _LONGEST_TEXT else None


def _find_version(reading: Reading) -> str:
    version = _WORKER.ask(reading, None) if find_spec("phonemizer") else None
    if version is None:
        raise _NotInstalledError(_INSTALL)
    if not version:
        raise _NotInstalledError(
            "The eSpeak NG that is installed has no voice {voice}. Install a newer one.", voice=reading.voice
        )
    return version
