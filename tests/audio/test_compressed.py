"""Compressed recordings are scanned and converted whole, and long ones in blocks."""

import io
import os
import pickle
import tracemalloc
from functools import partial
from pathlib import Path

import av
import numpy as np
import pyloudnorm
import pytest
import soundfile

import tts_datacheck
from tests.builders import RATE, faults, lines_of, speech, write
from tts_datacheck.audio import transcode, transforms
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track
from tts_datacheck.repair.clip_writer import run_job
from tts_datacheck.repair.jobs import ClipJob, NewClip

VOICE = speech(6)
ID3 = b"ID3\x03\0\0\0\0\0\x0a" + bytes(10)


class Pipe:
    """An encoder cannot go back in it to write the length."""

    def __init__(self, file):
        self.write = file.write


def encoded(container, codec, signal=VOICE, piped=False, **tags):
    file = io.BytesIO()
    with av.open(Pipe(file) if piped else file, "w", container) as output:
        output.metadata.update(tags)
        # The MP3s have a variable bit rate, which is what misleads a guess at their length.
        options = {"flags": "+qscale", "global_quality": "472"} if codec == "libmp3lame" else {}
        stream = output.add_stream(codec, RATE, options, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.rint(signal * 32767).astype(np.int16)[None], "s16", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def mp3(signal=VOICE, piped=False):
    return encoded("mp3", "libmp3lame", signal, piped)


def noisy_start():
    return np.r_[np.random.default_rng(0).uniform(-0.3, 0.3, RATE // 2), VOICE[RATE // 2 :]]


# Each holds six seconds.
FILES = {
    "piped.mp3": lambda: mp3(noisy_start(), piped=True),
    "silent-start.mp3": lambda: mp3(np.r_[np.zeros(RATE // 2), VOICE[RATE // 2 :]], piped=True),
    "joined.mp3": lambda: mp3(VOICE[: 3 * RATE]) + mp3(VOICE[3 * RATE :]),
    "leading-zeros.mp3": lambda: bytes(700) + mp3(),
    "piped.flac": lambda: encoded("flac", "flac", piped=True),
    "tagged.aac": lambda: ID3 + encoded("adts", "aac"),
    "flac.ogg": lambda: encoded("ogg", "flac"),
    "wavpack.wv": lambda: encoded("wv", "wavpack"),
    "phone.m4a": lambda: encoded("ipod", "aac"),
}


@pytest.mark.parametrize("name", FILES)
def test_it_is_measured_and_converted_whole_with_no_ffmpeg_on_path(name, vits, monkeypatch):
    monkeypatch.setenv("PATH", "")
    Path(name).write_bytes(FILES[name]())
    vits.set_row(3, f"{name}|a recording.")
    repair = vits.fix()
    before, after = (scan.rows.row(2, named=True) for scan in (repair.before, repair.after))
    assert not lines_of(repair.before, "truncated-audio") + lines_of(repair.before, "unreadable-audio")
    assert (faults(repair.after), repair.after.training.rows_trained) == ([], 8)
    assert 6 <= before["seconds"] <= after["seconds"] < 6.2  # an encoder pads the ends
    assert before["loudness"] == pytest.approx(after["loudness"], abs=0.05)


@pytest.mark.parametrize("name", ["piped.mp3", "joined.mp3"])
def test_what_libsndfile_returns_is_kept_apart_from_what_the_file_holds(name):
    Path("clips").mkdir()
    Path("clips", name).write_bytes(FILES[name]())
    row = tts_datacheck.scan("clips").rows.row(0, named=True)
    assert row["samples"] == len(soundfile.read(f"clips/{name}")[0]) < 5.5 * RATE < row["held_samples"]


@pytest.mark.parametrize(("container", "codec"), [("ipod", "aac"), ("matroska", "aac"), ("mp3", "libmp3lame")])
def test_tags_in_a_code_page_do_no_harm(container, codec):
    data = encoded(container, codec, title="four")
    assert b"four" in data
    Path("a.bin").write_bytes(data.replace(b"four", "你好".encode("gbk")))
    assert copy_of("a.bin").error is None
    assert 6 <= soundfile.info("copy.wav").duration < 6.2


@pytest.mark.parametrize("fault", [TypeError, ValueError, RuntimeError])
@pytest.mark.parametrize("name", ["phone.m4a", "joined.mp3"])
def test_a_fault_of_ours_is_not_blamed_on_the_file(name, fault, monkeypatch):
    def changed(*arguments, **keywords):
        raise fault("the library has changed")

    Path("clips").mkdir()
    Path("clips", name).write_bytes(FILES[name]())
    monkeypatch.setattr(av, "open", changed)
    for command in (tts_datacheck.scan, tts_datacheck.fix, tts_datacheck.prepare):
        with pytest.raises(fault, match="has changed"):
            command("clips", trainer="rvc")


def test_a_silent_m4a_is_found():
    write("clips/a.wav", VOICE)
    Path("clips/b.m4a").write_bytes(encoded("ipod", "aac", VOICE * 0))
    assert lines_of(tts_datacheck.scan("clips"), "silent-audio") == [2]


def copy_of(source, **options):
    Path("staging").mkdir(exist_ok=True)
    clip = NewClip(sources=[AudioSource(source)], place="copy.wav", **options)
    outcome = run_job(ClipJob(clips=[clip], rate=RATE, sample_type="PCM_16", staging=Path("staging")))
    for written in outcome.clips:
        written.staged.replace(written.place)
    return outcome


def test_a_long_mp3_has_no_glitch_where_its_pieces_meet(monkeypatch):
    monkeypatch.setattr(Track, "BLOCK", 2**15)
    Path("a.mp3").write_bytes(mp3())
    assert copy_of("a.mp3").error is None
    assert np.abs(soundfile.read("copy.wav")[0] - soundfile.read("a.mp3")[0]).max() < 0.001


def test_a_copy_of_another_length_is_an_error_and_is_not_written(monkeypatch):
    write("a.wav", VOICE, 44100)
    monkeypatch.setattr(transcode, "resample", lambda blocks, *_: (block[:RATE] for block in blocks))
    assert (copy_of("a.wav").error, any(Path("staging").iterdir())) == ("its copy came out at another length", False)


def test_running_out_of_memory_is_an_error(monkeypatch):
    write("a.wav", VOICE)
    monkeypatch.setattr(transcode, "mix_down", lambda block: bytes(2**62))
    assert copy_of("a.wav").error == "there is not enough memory"


def test_a_playlist_under_an_audio_name_is_not_followed():
    write("elsewhere.wav", VOICE)
    Path("a.m4a").write_text("ffconcat version 1.0\nfile elsewhere.wav\n")
    assert copy_of("a.m4a").error == "it cannot be decoded"


def test_memory_does_not_grow_with_length_and_blocks_leave_no_mark(monkeypatch):
    signal = np.stack([speech(120), speech(120) / 2], axis=1)
    write("long.wav", signal, 24000)
    options = {
        "transforms": [partial(transforms.normalize, lufs=-26.0)],
        "split": partial(transforms.split_where_quiet, longest_seconds=15.0),
    }
    whole = np.concatenate([soundfile.read(clip.place)[0] for clip in copy_of("long.wav", **options).clips])
    monkeypatch.setattr(Track, "BLOCK", 2**16)
    monkeypatch.setattr(transcode, "_SCRATCH_IN_MEMORY", 2**16)
    monkeypatch.setattr("tts_datacheck.measure.audio.signal._PIECE_VALUES", 2**16)
    tracemalloc.start()
    pieces = copy_of("long.wav", **options).clips
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    streamed = np.concatenate([soundfile.read(clip.place)[0] for clip in pieces])
    assert peak < len(signal) * 4  # one channel of it
    assert len(streamed) == pytest.approx(len(signal) * RATE / 24000, abs=1)
    assert np.abs(streamed - whole).max() <= 1 / 32768
    assert pyloudnorm.Meter(RATE).integrated_loudness(streamed) == pytest.approx(-26, abs=0.05)


@pytest.mark.parametrize(("start", "end"), [(0, 1.5), (1.25, 4), (2.5, None), (5, 60)])
@pytest.mark.parametrize("name", ["joined.mp3", "wavpack.wv"])
def test_a_stretch_is_those_samples_of_its_file(name, start, end):
    Path(name).write_bytes(FILES[name]())
    source = pickle.loads(pickle.dumps(AudioSource(name, start, end)))
    with source.whole.open() as audio:
        blocks = list(audio.blocks(1000))
    assert {len(block) for block in blocks[:-1]} == {1000}
    with transcode.decode_track(source.whole, None, None) as track:
        whole, part = track.read(0, track.length), track.excerpt(source.start, source.end)
        assert np.array_equal(
            part.read(0, part.length), whole[round(start * track.rate) : end and round(end * track.rate)]
        )


def test_a_files_fingerprint_follows_its_bytes_and_not_its_name_or_date():
    write("a.wav", VOICE)
    first, status = AudioSource("a.wav").fingerprint(), Path("a.wav").stat()
    Path("a.wav").rename("b.wav")
    write("a.wav", VOICE[::-1])
    os.utime("a.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert AudioSource("a.wav").fingerprint() != first == AudioSource("b.wav").fingerprint()
