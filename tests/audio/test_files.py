"""What a file named .wav may really be."""

import io
import os
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from tests.builders import RATE, faults, speech
from tts_datacheck.audio.header import probe_header

SIGNAL = speech(3)


def encoded(signal=SIGNAL, subtype="PCM_16", container="WAV", rate=RATE, **keywords):
    buffer = io.BytesIO()
    soundfile.write(buffer, signal, rate, subtype, format=container, **keywords)
    return buffer.getvalue()


PLAIN = encoded()


def patched(data=PLAIN, **fields):
    data = bytearray(data)
    for name, value in fields.items():
        form, offset = {"riff": ("<I", 4), "byte_rate": ("<I", 28), "align": ("<H", 32), "size": ("<I", 40)}[name]
        struct.pack_into(form, data, offset, value)
    return bytes(data)


def with_chunk(chunk, at=36):
    return patched(PLAIN[:at] + chunk + PLAIN[at:], riff=len(PLAIN) + len(chunk) - 8)


# Each file, what VITS2 does with it, and whether a repair keeps the row.
STRESS = {
    "extensible": (encoded(container="WAVEX"), None, True),
    "rf64": (encoded(container="RF64"), None, True),
    "padded odd chunk": (with_chunk(b"LIST\x03\0\0\0abc\0"), None, True),
    "trailing chunk": (with_chunk(b"LIST\x04\0\0\0INFO", len(PLAIN)), None, True),
    "64 kB of junk": (with_chunk(b"JUNK\0\0\1\0" + bytes(65536)), None, True),
    "piped by ffmpeg": (patched(riff=2**32 - 1, size=2**32 - 1), None, True),
    "piped by sox": (patched(riff=0x7FFFF024, size=0x7FFFF000), None, True),
    "big-endian": (encoded(endian="BIG"), None, True),
    "truncated": (PLAIN[:60000], ("truncated-audio", "damage"), False),
    "truncated rf64": (encoded(container="RF64")[:60000], ("truncated-audio", "damage"), False),
    "claims gigabytes": (patched(riff=3 * 10**9, size=3 * 10**9), ("truncated-audio", "damage"), False),
    "killed writer": (patched(riff=8, size=0), ("broken-header", "UnboundLocalError"), True),
    "riff size 0": (patched(riff=0), ("broken-header", "UnboundLocalError"), True),
    "data size 0": (patched(riff=36, size=0), ("broken-header", "RuntimeError"), True),
    "wrong byte rate": (patched(byte_rate=1000), ("broken-header", "ValueError"), True),
    "wrong block size": (patched(byte_rate=4 * RATE, align=4), ("broken-header", "damage"), True),
    "id3 prefix": (b"ID3\x03\0\0\0\0\0\x0a" + bytes(10) + PLAIN, ("broken-header", "ValueError"), True),
    "odd chunk without its pad": (with_chunk(b"LIST\x03\0\0\0abc"), ("unreadable-audio", "UnboundLocalError"), False),
    "flac": (encoded(container="FLAC"), ("not-wav", "ValueError"), True),
    "mp3": (encoded(speech(6), "MPEG_LAYER_III", "MP3"), ("not-wav", "ValueError"), True),
    "mu-law": (encoded(subtype="ULAW"), ("not-wav", "ValueError"), True),
    "24-bit": (encoded(subtype="PCM_24"), ("wrong-sample-type", "damage"), True),
    "32-bit": (encoded(subtype="PCM_32"), ("wrong-sample-type", "damage"), True),
    "float": (encoded(subtype="FLOAT"), ("wrong-sample-type", "damage"), True),
    "8-bit": (encoded(subtype="PCM_U8"), ("wrong-sample-type", "damage"), True),
    "float on the 16-bit scale": (encoded(SIGNAL * 32768, "FLOAT"), None, True),
    "empty": (b"", ("unreadable-audio", "drop"), False),
    "header only": (encoded(SIGNAL[:0]), ("too-short", "drop"), False),
    "text": (b"not audio " * 9000, ("unreadable-audio", "ValueError"), False),
    "silent": (encoded(SIGNAL * 0), ("silent-audio", "damage"), False),
}


@pytest.mark.parametrize("name", STRESS)
def test_each_file_has_one_finding_and_is_saved_if_it_can_be(name, vits):
    data, fault, saved = STRESS[name]
    Path("wavs/3.wav").write_bytes(data)
    repair = vits.fix()
    assert faults(repair.before) == ([(*fault, [3])] if fault else [])
    assert (faults(repair.after), repair.after.training.rows) == ([], 7 + saved)
    assert not saved or repair.after.rows["seconds"][2] >= 3


@pytest.mark.parametrize(("container", "subtype"), [("FLAC", "PCM_16"), ("MP3", "MPEG_LAYER_III")])
def test_converting_never_hides_that_a_compressed_file_is_cut_off(container, subtype, vits):
    data = encoded(speech(10), subtype, container)
    Path("wavs/3.wav").write_bytes(data[: len(data) // 2])
    assert [(change.action, change.line) for change in vits.fix().changes] == [("set-aside", 3)]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no FIFOs, and links need a privilege")
@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (lambda path: os.mkfifo(path), "unreadable-audio"),
        (os.mkdir, "unreadable-audio"),
        (lambda path: os.symlink("gone", path), "missing-audio"),
        (lambda path: os.symlink("3.wav", path), "missing-audio"),
    ],
    ids=["fifo", "folder", "broken link", "link to itself"],
)
def test_what_is_no_file_is_one_finding_and_stops_nothing(make, rule, vits):
    os.remove("wavs/3.wav")
    make("wavs/3.wav")
    repair = vits.fix()
    assert [(item.rule, item.lines) for item in repair.before.findings if item.lines] == [(rule, (3,))]
    assert repair.after.training.rows_trained == 7


def test_a_file_that_may_not_be_read(vits, monkeypatch):
    real_open = os.open

    def deny(path, *arguments, **keywords):
        if str(path).endswith("/3.wav"):
            raise PermissionError(13, "Permission denied")
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(os, "open", deny)
    assert faults(vits.scan()) == [("unreadable-audio", "PermissionError", [3])]


@pytest.mark.parametrize(("platform", "missing"), [("windows", []), ("macos", [1]), ("linux", [1, 2])])
def test_paths_follow_the_platform(platform, missing, vits):
    vits.set_row(1, "wavs\\1.wav|a backslash.")
    vits.set_row(2, "WAVS/2.wav|another case.")
    assert faults(vits.scan(platform=platform)) == (
        [("missing-audio", "FileNotFoundError", missing)] if missing else []
    )


@given(
    st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
    st.sampled_from(["WAV", "WAVEX", "RF64"]),
    st.integers(1, 4),
    st.integers(0, 300),
    st.sampled_from([8000, 22050, 96000]),
)
def test_a_sound_header_is_read_as_soundfile_reads_it(subtype, container, channels, samples, rate):
    Path("a.wav").write_bytes(encoded(np.zeros((samples, channels)), subtype, container, rate))
    facts, info = probe_header("a.wav"), soundfile.info("a.wav")
    assert [facts[key] for key in ("rate", "channels", "samples", "sample_type")] == [
        info.samplerate,
        info.channels,
        info.frames,
        info.subtype,
    ]


@given(
    st.sampled_from(["PCM_16", "PCM_24", "FLOAT"]),
    st.lists(st.tuples(st.integers(0, 43), st.sampled_from([0, 1, 2, 3, 8, 16, 40])), max_size=2),
    st.none() | st.integers(0, 200),
)
def test_a_damaged_header_fails_here_exactly_if_it_fails_in_scipy(subtype, changes, cut):
    data = bytearray(encoded(SIGNAL[:60], subtype))
    for offset, value in changes:
        data[offset] = value
    Path("a.wav").write_bytes(data[:cut])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = len(wavfile.read("a.wav")[1])
    except Exception as error:
        theirs = type(error).__name__
    facts = probe_header("a.wav")
    assert bool(facts.get("wav_error")) == isinstance(theirs, str)
    assert facts.get("header_fault") or not facts["decodes"] or facts["samples"] == theirs
